"""A failing derivative as a test that is also a plain program."""

import math
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from harness.fuzz import frames
from harness.fuzz.batch import Trial
from harness.fuzz.frames import Frame, Mismatch
from harness.languages.rust.files import parse

DERIVATIVE = "d_f"
_WIDTH = 72
_BRACED = ("block", "match_block")


def test(trial: Trial, frame: Frame, comments: Sequence[str], directives: Sequence[str]) -> str:
    subject, program = trial.subject, trial.subject.program
    directives = ("edition: 2021", "autodiff: Enable", f"opt-level: {program.level}", *directives)
    lines = [
        *(f"// {comment}" for comment in comments),
        *(f"//@ {directive}" for directive in directives),
        "#![feature(autodiff)]",
        "use std::hint::black_box;",
        "",
        subject.attribute(DERIVATIVE),
        "#[inline(never)]",
        _laid_out(parse(program.definition("f").encode())[0]).strip(),
        "",
        "fn main() {",
        *(f"    {statement}" for statement in _main(trial, frame)),
        "}",
    ]
    return "\n".join(lines) + "\n"


def gradcheck(trial: Trial, frame: Frame) -> str:
    """The directive that checks the derivative at `frame`."""
    arguments = trial.subject.program.arguments
    return f"gradcheck: {DERIVATIVE}({', '.join(f'{a}={_literal(frame, a)}' for a in arguments)})"


def describe(trial: Trial) -> str:
    if trial.failure:
        return trial.failure.summary
    if found := trial.mismatch:
        return f"{found.place} is {_rounded(found.got, found)}, not {_rounded(found.right, found)}"
    return f"the derivative {'never returns' if trial.hung else 'dies'}, where its function returns"


def _main(trial: Trial, frame: Frame) -> Iterator[str]:
    passed = trial.subject.passed()
    for group in ([p for p in passed if p[1].startswith("d") is d] for d in (False, True)):
        names = ", ".join(f"{'mut ' * ('mut' in borrow)}{name}" for borrow, name in group)
        values = ", ".join(_literal(frame, name) for _, name in group)
        if group:
            names, values = (f"({text})" if group[1:] else text for text in (names, values))
            yield f"let {names} = black_box({values});"
    yield trial.subject.call(DERIVATIVE)
    if found := trial.mismatch:
        # The compiler may assume that what it lent has not been written to.
        is_lent = ("&", found.variable) in passed
        place = found.place.replace(
            found.variable, f"black_box(&{found.variable})" if is_lent else found.variable
        )
        right = _rounded(found.right, found)
        gap = f"{place} + {right[1:]}" if right.startswith("-") else f"{place} - {right}"
        allowed = f"1e{_exponent(found)}"
        yield f'assert!(({gap}).abs() < {allowed}, "{found.place} is {{}}, not {right}", {place});'
    elif returned := trial.subject.returned():
        yield f"black_box({returned[-1]});"


def _literal(frame: Frame, variable: str) -> str:
    values = frames.values(frame, variable)
    if variable == "n":
        return str(int(values[0]))
    return repr(list(values) if values[1:] else values[0])


def _exponent(found: Mismatch) -> int:
    return math.floor(math.log10(found.allowed))


def _rounded(number: float, found: Mismatch) -> str:
    return repr(round(number, 2 - _exponent(found)) + 0.0)


def _laid_out(node: Node, indent: str = "") -> str:
    """`node` is on one line. Each block gets lines of its own, if it is long or has statements."""
    text = (node.text or b"").decode()
    parts = node.named_children
    if (
        node.type in _BRACED
        and parts
        and (len(text) + len(indent) > _WIDTH or not indent or (node.type == "block" and parts[1:]))
    ):
        inner = indent + "    "
        return "{\n" + "".join(f"{inner}{_laid_out(p, inner)}\n" for p in parts) + indent + "}"
    pieces, done = [], 0
    for child in node.children:
        pieces += [text[done : child.start_byte - node.start_byte], _laid_out(child, indent)]
        done = child.end_byte - node.start_byte
    return "".join(pieces) + text[done:]

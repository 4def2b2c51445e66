"""A module's derivatives, without what varies from one machine or compiler build to the next.

This runs for every codegen case, so it is text work alone.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harness.base import files, limits
from harness.base.errors import FileError
from harness.ir import text as ir_text
from harness.ir.text import NAME, Function
from harness.pipelines.build import Build

# Enzyme's arithmetic is `fast`, its shadows end in an apostrophe, and its reverse blocks are these.
_FAST = re.compile(r"= f(?:add|sub|mul|div|neg) fast ")
_SHADOW = re.compile(r"""\n(?:  %"[^"\n']*'[^"\n]*" = |invert\w*:)""")
_BOOKKEEPING = re.compile(
    r"#dbg_|@llvm\.(?:dbg\.|lifetime\.|experimental\.noalias\.scope\.decl|assume\()"
)
_PARENTHESES = r"\((?:[^()]|\([^()]*\))*\)"
_ATTRIBUTE = (
    r'(?:"[^"\n]*"="[^"\n]*"|"enzyme\w*"|align \d+|#\d+'
    r"|(?:captures|dereferenceable|dereferenceable_or_null|range|initializes|nofpclass|sret|byval"
    rf"|elementtype|dead_on_return){_PARENTHESES}"
    r"|(?:noundef|nonnull|noalias|nocapture|nofree|readonly|readnone|writeonly|writable|returned"
    r"|signext|zeroext|inreg|immarg|dead_on_unwind|dead_on_return|allocptr|allocalign|internal"
    r"|private|hidden|dso_local|fastcc|unnamed_addr|local_unnamed_addr|tail|notail|inbounds|nuw"
    r"|nsw|nusw|nneg|disjoint|exact|samesign))(?![\w.])"
)
# One pass tells names and strings, in which anything may stand, from what is to go.
TOKEN = re.compile(
    rf"(?P<local>%{NAME})|(?P<symbol>@{NAME})"
    rf"|(?P<tail>(?: *;|,? ![\w.]+ !| personality |, align \d+(?:$|(?=,))).*)"
    rf"|(?P<attributes>(?: {_ATTRIBUTE})+)"
    r'|(?P<string>"[^"\n]*")'
)
LABEL = re.compile(rf"({NAME}):")
_ASSIGNED = re.compile(rf"^ *%({NAME}) = ", re.M)
_LABELS = re.compile(rf"^({NAME}):", re.M)


def of_build(build: Build, test: str) -> str | None:
    """None where the build left no IR to read. `test` is the test's text."""
    if build.output is None or (ir := read(build.output)) is None:
        return None
    text = "\n\n".join(sorted(map(normalise, select(ir, build, test))))
    if len(text) > limits.DERIVATIVE_IR_CHARACTERS:
        from hashlib import sha256

        kept = text[: limits.DERIVATIVE_IR_CHARACTERS].rpartition("\n")[0]
        # So that a change beyond the cut still shows as a change.
        rest = text[len(kept) :]
        digest = sha256(rest.encode()).hexdigest()[:16]
        text = f"{kept}\n; {rest.count(chr(10))} more lines, with the digest {digest}"
    return f"{text}\n" if text else ""


def read(path: Path) -> str | None:
    try:
        return files.read_bytes(path, limits.CHECKED_IR_BYTES).decode(errors="replace")
    except FileError:
        return None


def select(ir: str, build: Build, test: str) -> list[Function]:
    """The derivatives, and the functions that they were inlined into, in the module's order."""
    functions = ir_text.functions(ir)
    trusts_fast = not _FAST.search(re.sub(r"(?:;|//).*", "", test))
    chosen = [
        function
        for function in functions
        if ir_text.is_derivative(function, test)
        or (trusts_fast and _FAST.search(function.body))
        or _SHADOW.search(function.body)
    ]
    if chosen or not build.enzyme_input:
        return chosen
    # Folded until no trace is left: go by where the derivative was asked for.
    holders = _holders(read(build.enzyme_input.path) or "", {f.name for f in functions})
    return [function for function in functions if function.name in holders]


def _holders(before: str, survivors: set[str]) -> set[str]:
    """The functions that call an Enzyme marker; for each that is gone, its callers."""
    uses = {function.name: set(function.symbols) for function in ir_text.functions(before)}
    reached = {name for name, used in uses.items() if any(map(ir_text.is_marker, used))}
    gone = reached - survivors
    while gone:
        callers = {name for name, used in uses.items() if used & gone} - reached
        reached |= callers
        gone = callers - survivors
    return reached & survivors


def lines(function: Function) -> Iterator[str | None]:
    """The body's lines, with None for each that computes nothing."""
    for line in function.body.split("\n"):
        is_blank = line.lstrip()[:1] in ("", ";")
        yield None if is_blank or _BOOKKEEPING.search(line) else line


def locals_of(function: Function) -> tuple[list[str], list[str], list[str]]:
    """Its parameters, values and labels. Any other name after `%` is a type's."""
    signature = "@" + function.header.partition("@")[2]
    parameters = [
        token[0][1:]
        for token in TOKEN.finditer(signature)
        if token.lastgroup == "local" and signature.startswith((",", ")"), token.end())
    ]
    labels = _LABELS.findall(function.body)
    if not LABEL.match(function.body):  # the entry block has a number, but no line
        labels.insert(0, str(sum(map(str.isdigit, parameters))))
    return parameters, _ASSIGNED.findall(function.body), labels


def normalise(function: Function) -> str:
    parameters, values, labels = locals_of(function)
    names = {
        **{name: f"a{at}" for at, name in enumerate(parameters) if name.isdigit()},
        **_numbered("v", values),
        **_numbered("b", labels),
    }
    rewrite = _rewriter(names)
    kept = [TOKEN.sub(rewrite, function.header).removesuffix(" {") + " {"]
    for line in filter(None, lines(function)):
        if not (label := LABEL.match(line)):
            kept.append(TOKEN.sub(rewrite, line))
        elif label[1] != labels[0]:  # the entry's is printed only if it has a name
            kept.append(f"{names[label[1]]}:")
    return "\n".join([*kept, "}"])


def _numbered(letter: str, names: Sequence[str]) -> dict[str, str]:
    return {name: f"{letter}{at}" for at, name in enumerate(names)}


def _rewriter(names: dict[str, str]) -> Callable[[re.Match[str]], str]:
    def rewrite(token: re.Match[str]) -> str:
        text = token[0]
        match token.lastgroup:
            case "local":
                return f"%{names.get(text[1:], text[1:])}"
            case "symbol":
                return "@" + ir_text.VOLATILE.sub("_", ir_text.readable(text[1:].strip('"')))
            case "string":
                return text
        return ""

    return rewrite

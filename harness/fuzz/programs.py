"""A drawn function, one of its derivatives, and the Rust that declares and calls them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from harness.fuzz import grammar
from harness.fuzz.grammar import Node
from harness.model.signatures import Activity, Mode

LENGTH = 4
WIDEST = 4
SEQUENCES = ("&[f64]", "&[f64; 4]", "&mut [f64]", "&mut [f64; 4]")
# x is the active sequence and a the active float; w and c are their constant twins. n is below 4.
ARGUMENTS = ("x", "a", "w", "c", "n")
# The function's result, whether it is returned or stored.
RESULT = "y"
_FLOAT_TYPE = re.compile(r"f(?:32|64)\b")
_LITERAL = re.compile(r"(?<![\w.])(?:(?<=[ (\[])-)?[0-9]+\.[0-9]+(?:f64)?")


@dataclass(frozen=True)
class Program:
    """The defaults are the simplest choices."""

    # Of `grammar.BODY`.
    tree: Node
    level: str
    sequence: str = SEQUENCES[0]
    is_f32: bool = False
    width: int = 1
    # x or a, if it is to be Const although it need not be.
    constant: str = ""
    # The result goes to a `&mut` argument.
    stores: bool = False
    # The derivative does not give the function's own result.
    drops_result: bool = False

    @cached_property
    def _parts(self) -> tuple[str, str]:
        """Its statements and its result, in terms of f64."""
        block, result = self.tree.children
        assert isinstance(block, Node)
        *first, last = [*map(grammar.text, block.children)] or [""]
        # Nothing after it could see its names.
        last = last[2:-2] if last.startswith("{") else last
        named = grammar.words(" ".join((*first, last, grammar.text(result))))
        state = [f"let mut {n} = {s.value};" for n, s in grammar.STATE.items() if n in named]
        return " ".join(filter(None, (*state, *first, last))), grammar.text(result)

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(grammar.words(" ".join(self._parts)))

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        named = self.names if self.names & {"x", "a"} else {"a", *self.names}
        return tuple(name for name in ARGUMENTS if name in named)

    @property
    def is_mutable(self) -> bool:
        return "x" in self.names and "mut" in self.sequence

    @cached_property
    def has_f32(self) -> bool:
        return self.is_f32 or "f32" in "".join(self._parts)

    @property
    def result_is_stored(self) -> bool:
        return self.stores and "return" not in self._parts[0]

    @cached_property
    def constructs(self) -> frozenset[str]:
        """Those beyond the core."""
        used = {node.construct for node in grammar.nodes(self.tree)} - {*grammar.CORE}
        return frozenset(construct.name for construct in used if construct and construct.name)

    def definition(self, name: str) -> str:
        types = {"x": self.sequence, "w": "&[f64]", "n": "usize"}
        parameters = ", ".join(f"{a}: {types.get(a, 'f64')}" for a in self.arguments)
        statements, result = self._parts
        if self.result_is_stored:
            text = f"({parameters}, {RESULT}: &mut f64) {{ {statements} *{RESULT} = {result}; }}"
        else:
            is_bare_block = not statements and result.startswith("{ ") and result.endswith(" }")
            result = result[2:-2] if is_bare_block else result
            text = f"({parameters}) -> f64 {{ {statements} {result} }}"
        return f"fn {name}{self._typed(text)}"

    def over_duals(self, name: str) -> str:
        """The same text where f64 and f32 name dual numbers, with the signature of all."""
        body = _LITERAL.sub(lambda m: f"f64::of({m[0].removesuffix('f64')})", " ".join(self._parts))
        body = re.sub(r" as (\w+)", r".cast::<\1>()", body)
        head = "(x: &mut [f64; 4], a: f64, w: &[f64], c: f64, n: usize) -> f64"
        return f"fn {name}{self._typed(f'{head} {{ {body} }}')}"

    def _typed(self, text: str) -> str:
        if not self.is_f32:
            return text
        return _FLOAT_TYPE.sub(lambda found: "f32" if found[0] == "f64" else "f64", text)


def shadow(name: str, lane: int) -> str:
    return f"d{name}{lane + 1}" if lane else f"d{name}"


@dataclass(frozen=True)
class Subject:
    """One derivative of a program."""

    program: Program
    mode: Mode

    @cached_property
    def active(self) -> tuple[str, ...]:
        program = self.program
        if "x" not in program.arguments:
            return ("a",)
        # Reverse mode returns one gradient of a float, however many lanes there are.
        if "a" not in program.arguments or (self.mode is Mode.REVERSE and program.width > 1):
            return ("x",)
        # Active data that is written to a Const argument is lost, by no fault of the compiler.
        constant = "" if program.constant == "x" and program.is_mutable else program.constant
        return tuple(name for name in ("x", "a") if name != constant)

    @property
    def width(self) -> int:
        return 1 if self.mode is Mode.REVERSE and "a" in self.active else self.program.width

    @cached_property
    def features(self) -> frozenset[str]:
        """All that sets it apart from the simplest derivative: its constructs and its signature."""
        program = self.program
        traits = {
            "f32": program.is_f32,
            "width": self.width > 1,
            "stored": program.result_is_stored,
            "only": program.drops_result,
            "const_slice": any(n in program.arguments and n not in self.active for n in "xw"),
        }
        state = (state.feature for name, state in grammar.STATE.items() if name in program.names)
        signature = (f"signature.{name}" for name, has in traits.items() if has)
        return program.constructs.union(filter(None, state), signature)

    def attribute(self, name: str) -> str:
        is_forward, program = self.mode is Mode.FORWARD, self.program
        by_value = Activity.DUAL if is_forward else Activity.ACTIVE
        by_reference = Activity.DUAL if is_forward else Activity.DUPLICATED
        activities = [
            Activity.CONST if a not in self.active else by_value if a == "a" else by_reference
            for a in program.arguments
        ]
        result = by_reference if program.result_is_stored else by_value
        words = [name, *[str(self.width)] * (self.width > 1), *activities]
        words.append(f"{result}Only" if program.drops_result else result)
        return f"#[std::autodiff::autodiff_{self.mode}({', '.join(words)})]"

    def passed(self) -> list[tuple[str, str]]:
        """The variables of a call, in order, each after its `&` or `&mut `."""
        program, passed = self.program, []
        for name in (*program.arguments, *[RESULT] * program.result_is_stored):
            own = {"x": "&mut " if program.is_mutable else "&", "w": "&", RESULT: "&mut "}
            passed.append((borrow := own.get(name, ""), name))
            if name in (*self.active, RESULT) and (borrow or self.mode is Mode.FORWARD):
                borrow = borrow if self.mode is Mode.FORWARD else "&mut "
                passed += [(borrow, shadow(name, lane)) for lane in range(self.width)]
        return passed

    def returned(self) -> list[str]:
        """The variables that take what a call returns."""
        program = self.program
        names = [] if program.result_is_stored or program.drops_result else [RESULT]
        if self.mode is Mode.REVERSE:
            return names + [shadow("a", 0)] * ("a" in self.active)
        lanes = 0 if program.result_is_stored else self.width
        return names + [shadow(RESULT, lane) for lane in range(lanes)]

    def call(self, name: str, owner: str = "") -> str:
        """A statement. The variables are fields of `owner`; without one, it declares results."""
        arguments = [f"{borrow}{owner}{variable}" for borrow, variable in self.passed()]
        if self.mode is Mode.REVERSE and not self.program.result_is_stored:
            arguments.append("1.0")
        call = f"{name}({', '.join(arguments)});"
        if self.program.result_is_stored and self.program.drops_result:
            call = f"unsafe {{ {call[:-1]} }};"
        if not (names := [owner + variable for variable in self.returned()]):
            return call
        pattern = ", ".join(names)
        if len(names) > 1:
            is_array = self.mode is Mode.FORWARD and self.width > 1
            pattern = f"[{pattern}]" if is_array else f"({pattern})"
        return f"{'' if owner else 'let '}{pattern} = {call}"


def by_program(subjects: Mapping[int, Subject]) -> dict[Program, list[int]]:
    """The numbers of each program's derivatives."""
    grouped: dict[Program, list[int]] = {}
    for at, subject in subjects.items():
        grouped.setdefault(subject.program, []).append(at)
    return grouped

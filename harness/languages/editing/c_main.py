"""A `main`, in both C and C++, that makes the one call which shows a bug."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.base.errors import Unsupported
from harness.job import Job
from harness.languages import editing
from harness.languages.c import describing
from harness.languages.editing.nodes import words
from harness.languages.llvm import shapes
from harness.model import signatures as model
from harness.model.drafts import Showing
from harness.model.signatures import Activity, Mode, Scalar, Type
from harness.pipelines.build import Build

_TYPES = {
    "double": "double",
    "float": "float",
    "x86_fp80": "long double",
    "i1": "char",
    "i8": "char",
    "i16": "short",
    "i32": "int",
    "i64": "long",
}
_MARKERS = {Activity.CONST: "enzyme_const", Activity.ACTIVE: "enzyme_out"}


def write(job: Job, build: Build, showing: Showing, name: str, code: str) -> str:
    """`name` is the function's, in `code`. Raises Unsupported."""
    function, derivative, claim = showing.function, showing.derivative, showing.claim
    if function.returns != model.UNIT and type(function.returns) is not Scalar:
        raise Unsupported("its result is no number, and has no plain spelling in C")
    main = _Main({name, "got", "out"})
    switches = describing.derivatives(job, build).sites[function.name].switches[derivative.name]
    markers = [*dict.fromkeys([*switches, *["enzyme_primal_return"] * derivative.returns_primal])]
    passed = [("int", marker) for marker in markers]
    if derivative.width > 1:
        markers.append("enzyme_width")
        passed += [("int", "enzyme_width"), ("int", str(derivative.width))]

    # By owner and lane: each number's place after the call; and the type of each that is returned.
    places: dict[tuple[int | None, int | None], list[str]] = {}
    returned: dict[tuple[int | None, int | None], str] = {}
    if isinstance(function.returns, Scalar):
        lanes = derivative.width * (
            derivative.mode is Mode.FORWARD and derivative.result.has_shadow
        )
        for each in (*[None] * derivative.returns_primal, *range(lanes)):
            returned[None, each] = _scalar(function.returns)
    for at, (parameter, given) in enumerate(
        zip(function.parameters, showing.arguments, strict=True)
    ):
        how = derivative.activities[at]
        markers.append(_MARKERS.get(how, "enzyme_dupnoneed" if how.drops_primal else "enzyme_dup"))
        passed.append(("int", markers[-1]))
        own = "_".join(words(parameter.name))
        own = own if own.isidentifier() else f"argument{at}"
        for each, numbers in ((None, given.values), *enumerate(given.shadows)):
            main.numbers, main.places = iter(numbers), []
            passed.append(
                main.argument(parameter.type, own if each is None else f"d{own}{each or ''}")
            )
            places[at, each] = main.places
        if how is Activity.ACTIVE:
            returned |= {(at, lane): passed[-1][0] for lane in range(derivative.width)}

    head, result = [], next(iter(returned.values()), "void")
    places |= {
        key: [f"out.v{at}" if len(returned) > 1 else "out"] for at, key in enumerate(returned)
    }
    if len(returned) > 1:
        fields = " ".join(f"{spelt} v{at};" for at, spelt in enumerate(returned.values()))
        head, result = [f"struct results {{ {fields} }};"], "struct results"
    callee = f"__enzyme_{'fwddiff' if derivative.mode is Mode.FORWARD else 'autodiff'}_once"
    head.append(f"{result} {callee}({', '.join(['void *', *(spelt for spelt, _ in passed)])});")
    if undeclared := [marker for marker in dict.fromkeys(markers) if marker not in words(code)]:
        head.insert(0, f"int {', '.join(undeclared)};")
    call = f"{callee}((void *){', '.join([name, *(value for _, value in passed)])});"
    lines = [*main.lines, f"{result} out = {call}" if returned else call]
    if returned and not claim:
        lines.append(f"volatile double kept = {places[[*returned][-1]][0]};")
    if claim:
        lines += [
            f"double got = {places[claim.owner, claim.lane][claim.index]};",
            f'printf("got %.12g, and it should be {claim.spelt}\\n", got);',
            f"return !(__builtin_fabs({claim.gap('got')}) < {claim.margin});",
        ]
    return "\n".join([*head, "", "int main(void) {", *lines, "}\n"])


def _scalar(of: Scalar) -> str:
    if (spelt := shapes.spelling(of)) not in _TYPES:
        raise Unsupported(f"`{spelt}` has no plain spelling in C")
    return _TYPES[spelt]


@dataclass
class _Main:
    """Declares values from their numbers, in the layout that the function's IR expects."""

    taken: set[str]
    lines: list[str] = field(default_factory=list)
    numbers: Iterator[float] = field(default_factory=lambda: iter(()))
    # An expression for each number that has been read.
    places: list[str] = field(default_factory=list)
    # Just past the last sequence.
    end: str = "0"

    def argument(self, of: Type, name: str) -> tuple[str, str]:
        """Its type, and the expression to pass."""
        if isinstance(of, Scalar):
            name = editing.fresh_name(name, self.taken)
            # So that the compiler knows no more of it than a caller would.
            self.lines.append(f"volatile {_scalar(of)} {name} = {self._value(of, name)};")
            return _scalar(of), name
        if isinstance(of, model.Record | model.Array):
            raise Unsupported(f"`{name}` is an aggregate in registers, with no plain spelling in C")
        return "void *", self._value(of, name)

    def _value(self, of: Type, place: str) -> str:
        match of:
            case Scalar():
                self.places.append(place)
                number = next(self.numbers)
                return editing.number(number, of) if of.is_float else str(int(number))
            case model.Array():
                return self._list(of.element, of.length, place)
            case model.Record():
                return (
                    f"{{{', '.join(self._value(t, f'{place}.{_field(n)}') for n, t in of.fields)}}}"
                )
            case model.Slice() | model.Pointer():
                (target,), length = model.parts(of), 1
                if isinstance(of, model.Slice):
                    self.places.append("0")
                    length = int(next(self.numbers))
                name = editing.fresh_name("_".join(words(place)), self.taken)
                listed = self._list(target, length, name)
                self.lines.append(
                    f"{_declaration(target, f'{name}[{max(length, 1)}]')} = {listed};"
                )
                self.end = f"{name} + {length}"
                return f"{{{name}, {self.end}}}" if isinstance(of, shapes.Range) else name
        if of == shapes.END:
            return self.end
        assert isinstance(of, model.Opaque)
        if of == shapes.UNUSED:
            self.lines.append(f"char {(name := editing.fresh_name('unused', self.taken))}[256];")
            return name
        return f"(void *){of.spelling[1:]}" if of.spelling.startswith("@") else "0"

    def _list(self, of: Type, length: int, place: str) -> str:
        return f"{{{', '.join([self._value(of, f'{place}[{at}]') for at in range(length)])}}}"


def _field(name: str) -> str:
    return name if name.isidentifier() else f"field{name}"


def _declaration(of: Type, name: str) -> str:
    match of:
        case Scalar():
            return f"{_scalar(of)} {name}"
        case model.Array():
            return _declaration(of.element, f"{name}[{of.length}]")
        case shapes.Range():
            return f"void *{name}[{of.size // 8}]"
        case shapes.Struct():
            members, end = [], 0
            for (own, inner), offset in zip(of.fields, of.offsets, strict=True):
                members += [*_gap(offset - end), f"{_declaration(inner, _field(own))};"]
                end = offset + shapes.bytes_of(inner)
            return f"struct {{ {' '.join([*members, *_gap(of.size - end)])} }} {name}"
    return f"void *{name}"


def _gap(size: int) -> list[str]:
    """An initializer passes over a bit-field with no name."""
    return ["long : 64;"] * (size // 8) if size % 8 == 0 else ["char : 8;"] * size

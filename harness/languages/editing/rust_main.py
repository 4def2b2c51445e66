"""A Rust `main` that makes the one call which shows a bug, as a person would write it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from harness.job import Job
from harness.languages import editing
from harness.languages.editing.nodes import words
from harness.languages.rust import driver, source, values
from harness.languages.rust.access import OWN, raw
from harness.languages.rust.files import Edit, edited, tree
from harness.model import signatures as model
from harness.model.drafts import Showing
from harness.model.signatures import Activity, Mode, Parameter, Passing, Type
from harness.pipelines.build import Build

# The driver's ways to make a value, and a plain program's.
_PLAINLY = {
    values.BORROWED: "vec![{}].leak()",
    values.OWNED: "vec![{}]",
    values.BARE: "vec![{}].leak().as_mut_ptr()",
    f"{OWN}::one({{}})": "Box::leak(Box::new({}))",
    f"{OWN}::heap": "std",
    f"{OWN}::core": "std",
    "std::option::Option::": "",
    "std::boxed::": "",
}
_KEYWORD = re.compile(
    "abstract|as|async|await|become|box|break|const|continue|do|dyn|else|enum|extern|false|final|fn"
    "|for|gen|if|impl|in|let|loop|macro|match|mod|move|mut|override|priv|pub|ref|return|static"
    "|struct|trait|true|try|type|typeof|unsafe|unsized|use|virtual|where|while|yield"
)
_INNER = "makes_the_call"


def prepared(job: Job, build: Build, showing: Showing) -> str:
    """The test's code. The call is made in there, if `main` cannot see the function."""
    found = source.of_build(job, build)
    site = found.sites[showing.function.name]
    edits = [edit for _, edit in site.access.edits] if site.access else []
    if _is_nested(found, site):
        body = _block(site, showing, found.code.decode())
        edits.append(
            Edit(site.offset, site.offset, f"\n#[unsafe(no_mangle)]\nfn {_INNER}() {body}")
        )
    return edited(found.code, edits).decode()


def main(job: Job, build: Build, showing: Showing) -> str:
    found = source.of_build(job, build)
    if _is_nested(found, site := found.sites[showing.function.name]):
        declared = f'unsafe extern "Rust" {{ fn {_INNER}(); }}'
        return f"fn main() {{\n{declared}\nunsafe {{ {_INNER}() }}\n}}\n"
    return f"fn main() {_block(site, showing, found.code.decode())}"


def _is_nested(found: source.Source, site: source.Site) -> bool:
    items = tree(found.code).named_children
    return any(item.start_byte < site.offset < item.end_byte for item in items)


def _block(site: source.Site, showing: Showing, code: str) -> str:
    function, derivative, claim = showing.function, showing.derivative, showing.claim
    taken = {"self", "_", site.own_name, driver.own_name(derivative)}
    lines, passed = ["use std::hint::black_box;"], []
    # By owner and lane: each number's place after the call.
    places: dict[tuple[int | None, int | None], list[str]] = {}
    gradients = []

    def declare(
        name: str, parameter: Parameter, length: int, numbers: Sequence[float], mutable: bool
    ) -> list[str]:
        name = editing.fresh_name(name, taken)
        is_lent = parameter.passing is not Passing.VALUE and not mutable
        # The compiler may assume that what it lent has not been written to.
        value = _Value(iter(numbers))
        literal = value.argument(parameter, length, f"black_box(&{name})" if is_lent else name)
        is_written = mutable and parameter.passing is not Passing.VALUE
        lines.append(f"let {'mut ' * is_written}{name} = black_box({literal});")
        passed.append(_passed(parameter, name, mutable))
        return value.places

    def receive(name: str, of: Type, numbers: Sequence[float]) -> tuple[str, list[str]]:
        (value := _Value(iter(numbers))).literal(of, name := editing.fresh_name(name, taken))
        return name, value.places

    for at, (parameter, given) in enumerate(
        zip(function.parameters, showing.arguments, strict=True)
    ):
        name, activity = (
            "_".join(words(parameter.name.replace("self", "this"))),
            derivative.activities[at],
        )
        name = name if name.isidentifier() and not _KEYWORD.fullmatch(name) else f"argument{at}"
        places[at, None] = declare(name, parameter, given.length, given.values, parameter.mutable)
        is_written = derivative.yields(at, parameter)
        if activity.packs_lanes:
            numbers = [number for shadow in given.shadows for number in shadow]
            every = declare(
                f"d{name}", parameter, given.length * derivative.width, numbers, is_written
            )
            places |= {(at, n): every[n * len(given.values) :] for n in range(derivative.width)}
            continue
        for lane, shadow in enumerate(given.shadows):
            own = f"d{name}{lane or ''}"
            places[at, lane] = declare(own, parameter, given.length, shadow, is_written)
        if activity is Activity.ACTIVE and derivative.mode is Mode.REVERSE:
            own, places[at, 0] = receive(f"d{name}", parameter.type, given.values)
            gradients.append(own)
    if derivative.has_dret:
        passed.append(_Value(iter(showing.dret)).literal(function.returns, ""))

    has_tangents = derivative.mode is Mode.FORWARD and derivative.result is not Activity.CONST
    returned = []
    for each in (*[None] * derivative.returns_primal, *range(derivative.width * has_tangents)):
        own = "value" if each is None else f"dvalue{each or ''}"
        own, places[None, each] = receive(own, function.returns, showing.dret)
        returned.append(own)
    returned += gradients
    place = places[claim.owner, claim.lane][claim.index] if claim else ""
    pattern = ", ".join(name if name in words(place) else "_" for name in returned)
    if returned[1:]:
        pattern = f"[{pattern}]" if has_tangents and derivative.width > 1 else f"({pattern})"

    path = _plainly(site.path, raw(driver.own_name(derivative)))
    call = f"{path}({', '.join(passed)})"
    if (
        "unsafe fn" in code
        or "ptr::read" in call
        or any(how.has_shadow and how.drops_primal for how in derivative.activities)
    ):
        call = f"unsafe {{ {call} }}"
    if set(returned) & set(words(place)):
        lines.append(f"let {pattern} = {call};")
    else:
        lines.append(f"black_box({call});" if returned else f"{call};")
    if claim:
        lines.append(
            f"let got = {place};" if claim.lane is not None else f"let got = {place} as f64;"
        )
        holds = f"({claim.gap('got')}).abs() < {claim.margin}".replace("(got)", "got")
        lines.append(f'assert!({holds}, "got {{}}, not {claim.spelt}", got);')
    return re.sub(rf"\br#(?!(?:{_KEYWORD.pattern})\b)", "", "\n".join(["{", *lines, "}\n"]))


def _passed(parameter: Parameter, name: str, mutable: bool) -> str:
    match parameter.passing:
        case Passing.POINTER:
            return f"{name}.as_mut_ptr()" if mutable else f"{name}.as_ptr() as _"
        case Passing.VALUE:
            # The call gets a copy, and this one is for reading what it wrote.
            return f"std::ptr::read(&{name})" if parameter.mutable else name
    return f"&{'mut ' * mutable}{name}"


@dataclass
class _Value:
    """Spells a value from its numbers, and notes an expression that reaches each."""

    numbers: Iterator[float]
    places: list[str] = field(default_factory=list)
    assignments: list[str] = field(default_factory=list)

    def argument(self, parameter: Parameter, length: int, place: str) -> str:
        if not parameter.is_sequence:
            return self.literal(parameter.type, place)
        listed = self._listed(parameter.type, length, place)
        return f"vec![{listed}]" if parameter.passing is Passing.VECTOR else f"[{listed}]"

    def _listed(self, of: Type, length: int, place: str) -> str:
        return ", ".join(self.literal(of, f"{place}[{at}]") for at in range(length))

    def _next(self, place: str) -> float:
        self.places.append(place)
        return next(self.numbers, 0.0)

    def literal(self, of: Type, place: str) -> str:
        match of:
            case model.Scalar():
                spelt = editing.number(self._next(place), of)
                self.assignments += [f"{place} = {spelt};"] * of.is_float
                return spelt
            case model.Array():
                return f"[{self._listed(of.element, of.length, place)}]"
            case values.Struct():
                fields = (f"{raw(n)}: {self.literal(t, f'{place}.{raw(n)}')}" for n, t in of.fields)
                return _plainly(of.path).removeprefix("crate::") + f" {{ {', '.join(fields)} }}"
            case model.Record():
                parts = [self.literal(one, f"{place}.{name}") for name, one in of.fields]
                return f"({', '.join(parts)}{',' * (len(parts) == 1)})"
            case model.Slice():
                length = int(self._next(f"{place}.len()"))
                whole = (
                    place
                    if of.sized
                    else f"unsafe {{ std::slice::from_raw_parts({place}, {length}) }}"
                )
                return _plainly(of.spelling, self._listed(of.element, length, whole))
            case model.Pointer():
                return _plainly(of.spelling, self.literal(of.target, f"(*{place})"))
            case model.Choice():
                return self._variant(of.variants[int(self._next("0"))], place)
            case model.Built():
                return self._constructed(of, place)
        return _plainly(of.spelling)

    def _variant(self, variant: model.Record, place: str) -> str:
        assert isinstance(variant, values.Struct)
        path, fields = _plainly(variant.path), []
        for name, of in variant.fields:
            arm = f"{path} {{ {raw(name)}: held, .. }} => held"
            inner = self.literal(of, f"(*match &{place} {{ {arm}, _ => panic!() }})")
            fields.append(inner if name.isdigit() else f"{raw(name)}: {inner}")
        if variant.fields and variant.fields[0][0].isdigit():
            return f"{path}({', '.join(fields)})"
        return f"{path} {{ {', '.join(fields)} }}"

    def _constructed(self, of: model.Built, place: str) -> str:
        assert isinstance(of, values.Constructed)
        given = ", ".join(self.literal(one, "") for _, one in of.arguments.fields)
        (made := _Value(self.numbers)).literal(of.value, "\0")
        self.places += [inner.replace("\0", place) for inner in made.places]
        stores = " ".join(made.assignments).replace("\0", "made")
        return f"{{ let mut made = {_plainly(of.call, given)}; {stores} made }}"


def _plainly(spelling: str, inside: str = "{}") -> str:
    spelling = re.sub(r"\br#(?=[A-Z])", "", spelling)
    for own, plain in _PLAINLY.items():
        spelling = spelling.replace(own, plain)
    return spelling.replace("{}", inside)

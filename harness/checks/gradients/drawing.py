"""Making a point from what a directive gives, numbers to keep, and draws for the rest."""

import math
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from harness.base import limits
from harness.base.errors import did_you_mean
from harness.checks.gradients.values import Point, has_numbers, length_label, rounded, variant_label
from harness.model import signatures as model
from harness.model.request_values import Call, Formula, Free, Listed, Named, Range, Value
from harness.model.requests import Request
from harness.model.signatures import Array, Built, Choice, Function, Record, Scalar, Slice, Type

_LARGEST_INTEGER = 2**53
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_INDEX = re.compile(r"\[\d+\]")
FREE = Free()


class Misfit(ValueError):
    """What a directive gives does not fit the function, or the numbers that were drawn."""


class _Later(Exception):
    """A formula names a number that is not yet drawn."""


class Source(Protocol):
    """Where the numbers come from that nothing else decides."""

    def begin(self, argument: str) -> None: ...

    def number(self, label: str, of: Scalar) -> float: ...

    def within(self, low: float, high: float, of: Scalar) -> float: ...

    def length(self, label: str) -> int: ...

    def room(self, depth: int) -> int:
        """For a bare pointer, in an argument where they nest `depth` deep."""

    def variant(self, label: str, count: int) -> int: ...


def assemble(
    function: Function, request: Request, source: Source, kept: Mapping[str, float]
) -> Point:
    """A number in `kept` is used where the request allows it; an infinite one stands for that end
    of a range. Raises Misfit."""
    settled: dict[str, float] = {}
    while True:
        before, draft = len(settled), _Draft(request, source, kept, settled)
        values = tuple(draft.argument(parameter) for parameter in function.parameters)
        if not draft.waiting:
            return Point(function, values, draft.is_sketch)
        if len(settled) == before:
            named = draft.waiting[0]
            wanted = "sequence" if named.length else "number"
            raise Misfit(f"`{named.path}` is no {wanted} that can be drawn before what it decides")


def check_paths(function: Function, request: Request) -> None:
    """Raises Misfit for one that leads nowhere."""
    known = [path for p in function.parameters for path in _paths(p.type, p.name)]
    for path in (*request.arguments, *request.types.keys() - {"return"}):
        if path not in known:
            hint = did_you_mean(path, known) or f"; it has {', '.join(known[:40])}"
            raise Misfit(f"`{function.name}` has no argument `{path}`{hint}")


def _paths(of: Type, path: str) -> dict[str, None]:
    steps: Sequence[tuple[str, Type]]
    match of:
        case Record():
            steps = [(f".{name}", inner) for name, inner in of.fields]
        case Choice():
            steps = [(f".{variant.name}", variant) for variant in of.variants]
        case _:
            inside = (of.arguments,) if isinstance(of, Built) else model.parts(of)
            steps = [("", inner) for inner in inside]
    return dict.fromkeys([path, *(p for step, inner in steps for p in _paths(inner, path + step))])


def _pointer_depth(of: Type) -> int:
    own = isinstance(of, Slice) and not of.sized
    return own + max(map(_pointer_depth, model.parts(of)), default=0)


class _Draft:
    """One pass over the arguments. What it draws stays in `settled` for the next."""

    def __init__(
        self, request: Request, source: Source, kept: Mapping[str, float], settled: dict[str, float]
    ) -> None:
        self._given, self._source = request.arguments, source
        self._kept, self._settled = kept, settled
        self._numbers: list[float] = []
        self._spare, self._depth = limits.GRADCHECK_VALUES, 0
        self._constant_ends: dict[tuple[int, str], tuple[float, float]] = {}
        self.waiting: list[Named] = []
        self.is_sketch = False

    def argument(self, parameter: model.Parameter) -> tuple[float, ...]:
        sized = parameter.passing is not model.Passing.POINTER
        of = Slice(parameter.type, sized=sized) if parameter.is_sequence else parameter.type
        self._numbers, self._depth = [], _pointer_depth(of)
        self._source.begin(parameter.name)
        self._step(of, parameter.name, FREE)
        self._spare -= len(self._numbers)
        return tuple(self._numbers[parameter.is_sequence :])

    def _step(self, of: Type, label: str, given: Value) -> None:
        """Into an argument or a field, for which the directive may have a path."""
        given = self._given.get(_INDEX.sub("", label), given) if self._given else given
        try:
            self._value(of, label, given)
        except _Later:
            return

    def _value(self, of: Type, label: str, given: Value) -> None:
        match of:
            case Scalar():
                self._numbers.append(self._scalar(of, label, given))
            case Array() | Slice():
                self._sequence(of, label, given)
            case Record():
                self._record(of, label, given)
            case Choice():
                self._choice(of, label, given)
            case Built():
                self.is_sketch = True
                self._record(of.arguments, label, given)
            case model.Pointer():
                self._value(of.target, label, given)

    def _scalar(self, of: Scalar, label: str, given: Value) -> float:
        if label in self._settled:
            return self._settled[label]
        if isinstance(given, tuple):
            (given,) = self._flat(given, label, 1)
        kept = self._kept.get(label, math.nan)
        if isinstance(given, Free):
            number = kept if label in self._kept and _holds(of, kept) else None
            number = self._source.number(label, of) if number is None else number
        elif isinstance(given, Call | tuple):
            raise Misfit(f"`{label}` is a number, and cannot be given a name or a list")
        elif isinstance(given, Range):
            number = self._within(of, label, given, kept)
        else:
            number = self._held(of, label, given)
        self._settled[label] = number = rounded(float(number), of)
        return number

    def _within(self, of: Scalar, label: str, span: Range, kept: float) -> float:
        low, high = self._constant_ends.get((id(span), of.name)) or self._ends(of, label, span)
        if math.isnan(kept):
            return self._source.within(low, high, of)
        if math.isinf(kept):
            kept = low if kept < 0 else high
            if of.is_float and not (low <= rounded(kept, of) < high or span.closed):
                inward = max(4 * model.EPSILONS[of.name] * abs(kept), 1e-9 * (high - low))
                kept += inward if kept == low else -inward
        kept = rounded(kept, of)
        if (
            low <= kept <= high
            and (kept < high or span.closed or not of.is_float)
            and _holds(of, kept)
        ):
            return kept
        return self._source.within(low, high, of)

    def _ends(self, of: Scalar, label: str, span: Range) -> tuple[float, float]:
        is_open = not (of.is_float or span.closed)
        low = self._held(of, label, span.low)
        high = self._held(of, label, self._evaluate(span.high, label, of.is_float) - is_open)
        if high < low:
            raise Misfit(f"the range of `{label}` is empty")
        if isinstance(span.low, float) and isinstance(span.high, float):
            self._constant_ends[id(span), of.name] = low, high
        return low, high

    def _held(self, of: Scalar, label: str, formula: Formula) -> float:
        if not _holds(of, number := self._evaluate(formula, label, of.is_float)):
            raise Misfit(f"`{_INDEX.sub('', label)}` is given a number that no {of.name} can hold")
        return number

    def _evaluate(self, formula: Formula, label: str, is_float: bool = False) -> float:
        if isinstance(formula, float | int):
            return float(formula)
        if isinstance(formula, Named):
            # A field of the same struct comes first, and an argument last.
            scopes = [label[: dot.end()] for dot in re.finditer(r"\.", label)]
            for scope in (*reversed(scopes), ""):
                name = scope + formula.path
                if (name := length_label(name) if formula.length else name) in self._settled:
                    return self._settled[name]
            self.waiting.append(formula)
            raise _Later
        left, right = (self._evaluate(x, label, is_float) for x in (formula.left, formula.right))
        if formula.operator != "/":
            return float(_OPERATORS[formula.operator](left, right))
        if not right:
            raise Misfit(f"the formula for `{label}` divides by zero")
        return left / right if is_float else left // right

    def _count(self, formula: Formula, label: str) -> int:
        if not ((count := self._evaluate(formula, label)) >= 0 and count.is_integer()):
            raise Misfit(f"`{label}` cannot have {count:g} elements")
        return self._afforded(int(count))

    def _afforded(self, count: int) -> int:
        if count > self._spare - len(self._numbers) + 1:
            raise Misfit(f"its arguments hold over {limits.GRADCHECK_VALUES:,} numbers")
        return count

    def _members(self, given: tuple[Value, ...], label: str) -> list[Value]:
        if not isinstance(given, Listed):
            return list(given)
        members: list[Value] = []
        for member, count in given.members:
            members += [member] * self._count(count, label)
            self._afforded(len(members))
        return members

    def _flat(self, given: tuple[Value, ...], label: str, wanted: int | None) -> list[Value]:
        """A list's items, one for each scalar."""
        items: list[Value] = []
        for member in self._members(given, label):
            items += self._flat(member, label, None) if isinstance(member, tuple) else (member,)
            self._afforded(len(items))
        if wanted is not None and len(items) != wanted:
            raise Misfit(f"`{label}` holds {wanted} numbers, not {len(items)}")
        return items

    def _sequence(self, of: Array | Slice, label: str, given: Value) -> None:
        key, each = length_label(label), model.size(of.element)
        length = of.length if isinstance(of, Array) else None
        elements: Sequence[Value] | None = None
        if isinstance(given, tuple) and model.is_fixed(of.element):
            items = self._flat(given, label, None if length is None else length * each)
            if items and (not each or len(items) % each):
                raise Misfit(f"`{label}` holds a multiple of {each} numbers, not {len(items)}")
            elements = items if isinstance(of.element, Scalar) else list(_cut(items, each))
        elif isinstance(given, tuple):
            elements = self._members(given, label)
            if length not in (None, len(elements)):
                raise Misfit(f"`{label}` holds {length} elements, not {len(elements)}")
        if length is None:
            assert isinstance(of, Slice)
            length = len(elements) if elements is not None else self._length(of, key)
            self._numbers.append(float(length))
        self._settled[key] = float(length)
        self._afforded(length * each * model.is_fixed(of.element))
        for index in range(self._afforded(length) if has_numbers(of.element) else 0):
            self._value(of.element, f"{label}[{index}]", elements[index] if elements else given)

    def _length(self, of: Slice, key: str) -> int:
        if 0 <= (known := self._settled.get(key, self._kept.get(key, -1))) < math.inf:
            return int(known)
        return self._source.length(key) if of.sized else self._source.room(self._depth)

    def _record(self, of: Record, label: str, given: Value) -> None:
        names = [name for name, _ in of.fields]
        own: dict[str, Value]
        if isinstance(given, Call):
            positions = {str(at): name for at, name in enumerate(names)}
            own = {positions.get(key, key): value for key, value in given.arguments.items()}
            if unknown := next((key for key in own if key not in names), None):
                hint = did_you_mean(unknown, names) or f"; it has {', '.join(names) or 'none'}"
                raise Misfit(f"`{given.name}` has no argument `{unknown}`{hint}")
        elif isinstance(given, tuple) and model.is_fixed(of):
            items = iter(self._flat(given, label, model.size(of)))
            own = {n: tuple(next(items) for _ in range(model.size(t))) for n, t in of.fields}  # type: ignore[misc]
        elif isinstance(given, tuple):
            if len(members := self._members(given, label)) != len(names):
                raise Misfit(f"`{label}` has {len(names)} fields, not {len(members)}")
            own = dict(zip(names, members, strict=True))
        else:
            own = dict.fromkeys(names, given)
        for name, inner in of.fields:
            self._step(inner, f"{label}.{name}", own.get(name, FREE))

    def _choice(self, of: Choice, label: str, given: Value) -> None:
        key, names = variant_label(label), [variant.name for variant in of.variants]
        if isinstance(given, Named) and not given.length and given.path[:1].isupper():
            given = Call(given.path, {})
        if isinstance(given, Call):
            if (name := given.name.rpartition("::")[2]) not in names:
                raise Misfit(f"`{label}` has no variant `{name}`; it has {', '.join(names)}")
            at = names.index(name)
        elif isinstance(given, tuple):
            raise Misfit(f"`{label}` is an enum: give a variant, such as `{names[-1]}(...)`")
        elif 0 <= (known := self._settled.get(key, self._kept.get(key, -1))) < len(names):
            at = int(known)
        else:
            at = self._source.variant(key, len(names))
        self._settled[key] = float(at)
        self._numbers.append(float(at))
        self._step(of.variants[at], f"{label}.{names[at]}", given)


def _cut(items: Sequence[Value], each: int) -> Iterator[Value]:
    for start in range(0, len(items), each or 1):
        yield tuple(items[start : start + each])  # type: ignore[arg-type]


def _holds(of: Scalar, number: float) -> bool:
    if of.is_float:
        return math.isfinite(rounded(number, of))
    bits = 1 if of.name == "bool" else int(of.name[1:].replace("size", "64"))
    low = -(2 ** (bits - 1)) if of.name[0] == "i" else 0
    in_range = low <= number < low + 2**bits and abs(number) <= _LARGEST_INTEGER
    return bool(in_range and float(number).is_integer())

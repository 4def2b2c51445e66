"""Points that bugs like, each made from an ordinary point in the domain."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, combinations, islice, product, zip_longest
from random import Random

from harness.checks.gradients.values import Leaf, Point, Role

# Around the widths to which loops are unrolled and vectorised. The long ones come first, since a
# large point gets only the first few of each kind.
_SIZES = (33, 0, 1, 2, 8, 9, 4, 16, 64, 131)
# An integer may be the depth of a recursion, or the side of a cube.
_LARGEST_INTEGER = 33
_SINGLED_OUT = 4
_MOST_COMBINATIONS = 64
_MIXTURES = 4


class Kind(Enum):
    """How far the differences alone are believed at a point."""

    ORDINARY = auto()
    # Inputs are 0, ±1 or equal, where a kink may show only across several inputs.
    TIED = auto()
    # Inputs are large enough for a step of a right derivative to overflow.
    LARGE = auto()
    # Inputs are so small or so large that the function may round them away.
    EXTREME = auto()


_FACTORS = {
    1e-3: Kind.ORDINARY,
    30.0: Kind.LARGE,
    170.0: Kind.LARGE,  # as far as exp goes
    1e-9: Kind.EXTREME,
    1e3: Kind.LARGE,
    1e7: Kind.EXTREME,
}


@dataclass(frozen=True)
class Edge:
    # By label.
    numbers: Mapping[str, float]
    kind: Kind = Kind.ORDINARY

    @property
    def is_of_ranges(self) -> bool:
        """Whether it stands for the ends of the ranges that a directive gives."""
        return math.isinf(next(iter(self.numbers.values()), 0.0))


def edges(base: Point, is_constrained: bool, random: Random) -> Iterator[Edge]:
    """`is_constrained` says that ordinary draws fell outside the domain."""
    by_role = {role: _drawn(base, role) for role in Role}
    floats = {leaf.label: base.drawn[leaf.label] for leaf in by_role[Role.FLOAT]}
    integers = _lone(by_role[Role.INTEGER])
    kinds = (
        _ties(floats, by_role[Role.FLOAT], random),
        _spreads(floats),
        _sizes(base, by_role[Role.LENGTH], integers, is_constrained),
        _integers(base, by_role[Role.INTEGER], integers),
        _combinations([*by_role[Role.FLAG], *by_role[Role.VARIANT]], random),
    )
    return filter(None, chain.from_iterable(zip_longest(*kinds)))


def of_floats(base: Point) -> Iterator[Edge]:
    """The chief ones alone, for a point that differs from another in its `setting`."""
    floats = {leaf.label: base.drawn[leaf.label] for leaf in _drawn(base, Role.FLOAT)}
    return chain(_all_alike(floats), _spreads(floats))


def setting(point: Point) -> tuple[float, ...]:
    """Its flags, variants and lone integers, which may each choose another formula."""
    leaves = (x for role in (Role.FLAG, Role.VARIANT, Role.INTEGER) for x in _drawn(point, role))
    return tuple(point.drawn[leaf.label] for leaf in _lone(leaves))


def _drawn(point: Point, role: Role) -> list[Leaf]:
    return [leaf for leaf in point.taken if leaf.role is role and not leaf.is_made]


def _lone(leaves: Iterable[Leaf]) -> list[Leaf]:
    return [leaf for leaf in leaves if "[" not in leaf.label]


def _all_alike(floats: Mapping[str, float]) -> Iterator[Edge]:
    first = next(iter(floats.values()), 0.0)
    return (Edge(dict.fromkeys(floats, n), Kind.TIED) for n in (0.0, 1.0, -1.0, first, -first))


def _few(leaves: Sequence[Leaf]) -> list[str]:
    """The first of each argument or field, then the last, then the second."""
    groups: dict[str, list[str]] = {}
    for leaf in leaves:
        groups.setdefault(leaf.label.partition("[")[0], []).append(leaf.label)
    firsts = [own[0] for own in groups.values()]
    others = (own[at] for at in (-1, 1, 2) for own in groups.values() if at < len(own))
    return list(dict.fromkeys([*firsts, *others]))[: max(_SINGLED_OUT, min(len(firsts), 8))]


def _ties(floats: Mapping[str, float], leaves: Sequence[Leaf], random: Random) -> Iterator[Edge]:
    few = _few(leaves)
    first = next(iter(floats.values()), 0.0)
    changes: Iterator[dict[str, float]] = chain(
        ({label: number} for number in (0.0, 1.0, -1.0) for label in few),
        ({b: floats[a]} for a, b in islice(combinations(few, 2), 10)),
        ({b: -floats[a]} for a, b in islice(combinations(few, 2), 3)),
        (dict.fromkeys(floats, end) for end in (-math.inf, math.inf)),
        ({label: end} for end in (-math.inf, math.inf) for label in few),
        (
            {x: random.choice((0.0, 1.0, -1.0, first)) for x in floats if random.random() < 0.4}
            for _ in range(_MIXTURES if len(floats) > len(few) else 0)
        ),
    )
    return chain(_all_alike(floats), (Edge(numbers, Kind.TIED) for numbers in changes))


def _spreads(floats: Mapping[str, float]) -> Iterator[Edge]:
    for sign in (1, -1):
        yield Edge({label: sign * abs(number) for label, number in floats.items()})
    for factor, sign in product(_FACTORS, (1, -1)):
        scaled = {label: float(f"{sign * factor * n:.6g}") for label, n in floats.items()}
        yield Edge(scaled, _FACTORS[factor])
    for is_falling in (False, True) if len(floats) > 2 else ():
        yield Edge(dict(zip(floats, sorted(floats.values(), reverse=is_falling), strict=True)))


def _sizes(
    base: Point, lengths: Sequence[Leaf], integers: Sequence[Leaf], is_constrained: bool
) -> Iterator[Edge]:
    old = {leaf.label: int(base.drawn[leaf.label]) for leaf in (*lengths, *integers)}
    unit = min((size for size in old.values() if size > 1), default=0)
    outer = [leaf.label for leaf in lengths if "[" not in leaf.label]
    for size in _SIZES:
        resized = dict.fromkeys((leaf.label for leaf in lengths), size)
        if len(outer) < len(lengths) and size > 16:
            yield Edge({label: size for label in resized if label not in outer})
            resized = dict.fromkeys(outer, size)
        yield Edge(resized)
        if integers and size <= _LARGEST_INTEGER:
            yield Edge(resized | dict.fromkeys((leaf.label for leaf in integers), size))
        if is_constrained and unit and size <= _LARGEST_INTEGER:
            yield Edge({label: _in_step(n, unit, size) for label, n in old.items()})
    for label in outer[:_SINGLED_OUT] if len(outer) > 1 else ():
        yield Edge({label: old[label] + 3})


def _in_step(number: int, unit: int, size: int) -> int:
    """What `number` becomes if it is a formula in `unit`, and that becomes `size`."""
    if number <= 1 or number == unit**2:
        return number if number <= 1 else size**2
    times, rest = divmod(number, unit)
    return times * size + rest


def _integers(base: Point, every: Sequence[Leaf], lone: Sequence[Leaf]) -> Iterator[Edge]:
    signed = [leaf.label for leaf in every if leaf.type.name[0] == "i"]
    yield from (Edge(dict.fromkeys(signed, number)) for number in (-1, -2, -3))
    yield from (Edge({leaf.label: end for leaf in every}) for end in (-math.inf, math.inf))
    for leaf in lone[:_SINGLED_OUT]:
        yield from (Edge({leaf.label: number}) for number in (0, 1, 5, 8))
        if leaf.label in signed:
            yield Edge({leaf.label: -2})


def _combinations(switches: Sequence[Leaf], random: Random) -> Iterator[Edge]:
    labels, choices = [x.label for x in switches], [range(x.choices) for x in switches]
    rows: Iterator[Sequence[int]] = product(*choices)
    if len(choices) > 16 or math.prod(map(len, choices)) > _MOST_COMBINATIONS:
        alike = ([min(at, own[-1]) for own in choices] for at in range(max(map(len, choices))))
        mixed = ([random.choice(own) for own in choices] for _ in range(_MOST_COMBINATIONS // 2))
        rows = chain(alike, mixed)
    return (Edge(dict(zip(labels, row, strict=True))) for row in rows)

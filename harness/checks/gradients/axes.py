"""The rows and columns of the Jacobian that is checked at a point.

At a small point these are its outputs and inputs. At a large one, the numbers of an argument are
blended with random weights, so that an entry is `w' J v` and the cost does not grow with `J`.
"""

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import mul
from random import Random

from harness.checks.gradients.values import RETURN, Leaf, Point
from harness.model.signatures import Activity, Derivative

_MOST_INPUTS, _MOST_ENTRIES = 36, 400
# An argument of so few floats is never blended.
_FEW = 3
_PARTS = 4
# Of 5 bits each, so that a seed times one is exact in f32.
_WEIGHTS = tuple(sign * n / 32 for n in range(16, 32) for sign in (1, -1))


@dataclass(slots=True, eq=False)
class Blend(Leaf):
    """A weighted sum of some floats of one owner, which stands in for a leaf."""

    members: Sequence[Leaf] = ()
    weights: Sequence[float] = ()

    @staticmethod
    def of(members: Sequence[Leaf], weights: Sequence[float]) -> Leaf:
        first, last = members[0], members[-1]
        if first is last:
            return first
        coarsest = min(members, key=lambda leaf: leaf.type.name).type
        label = f"{first.label}..{last.label}"
        return Blend(first.owner, -1, label, coarsest, members=members, weights=weights)

    def parts(self) -> list[Leaf]:
        step = math.ceil(len(self.members) / _PARTS)
        cuts = (slice(at, at + step) for at in range(0, len(self.members), step))
        return [Blend.of(self.members[cut], self.weights[cut]) for cut in cuts]


def terms(axis: Leaf) -> Iterable[tuple[Leaf, float]]:
    if isinstance(axis, Blend):
        return zip(axis.members, axis.weights, strict=True)
    return ((axis, 1.0),)


def overlap(output: Leaf, moved: Leaf) -> float:
    """The entry's value for a function that changes nothing."""
    weights = dict(terms(moved)) if output.owner == moved.owner else {}
    return sum(weight * weights.get(x, 0.0) for x, weight in terms(output)) if weights else 0.0


def picked(axis: Blend, numbers: Sequence[float], start: int) -> Sequence[float]:
    """Its members' numbers, where what is given of its owner begins at `start`."""
    first, last = axis.members[0].shown or 0, axis.members[-1].shown or 0
    if last - first == len(axis.members) - 1:
        return numbers[start + first : start + last + 1]
    return [numbers[start + (leaf.shown or 0)] for leaf in axis.members]


def projected(axis: Leaf, numbers: Sequence[float], start: int) -> float:
    if isinstance(axis, Blend):
        return float(sum(map(mul, picked(axis, numbers, start), axis.weights)))
    return numbers[start + (axis.shown or 0)]


def moved(point: Point, axis: Blend, steps: Iterable[float]) -> Iterator["array[float]"]:
    """The point's call, moved along `axis` by each step."""
    start, own = point.starts[axis.owner], point.values[axis.owner]
    first, last = axis.members[0].index, axis.members[-1].index
    weights = [0.0] * (last + 1 - first)
    for leaf, weight in terms(axis):
        weights[leaf.index - first] = weight
    pairs = list(zip(own[first : last + 1], weights, strict=True))
    for step in steps:
        call = point.call[:]
        call[start + first : start + last + 1] = array("d", [x + step * v for x, v in pairs])
        yield call


def input_owners(derivative: Derivative) -> list[int]:
    return list(filter(derivative.varies, range(len(derivative.activities))))


def output_owners(derivative: Derivative, point: Point) -> list[int]:
    active = [*input_owners(derivative), *[RETURN] * (derivative.result is not Activity.CONST)]
    return [owner for owner in point.output_owners if owner in active]


@dataclass(frozen=True)
class Axes:
    outputs: Sequence[Leaf]
    inputs: Sequence[Leaf]

    @staticmethod
    def whole(point: Point, derivatives: Sequence[Derivative]) -> "Axes":
        outputs = {at for d in derivatives for at in output_owners(d, point)}
        inputs = {at for d in derivatives for at in input_owners(d)}
        rows, columns = (
            [x for at in sorted(o) for x in point.floats[at]] for o in (outputs, inputs)
        )
        return Axes(rows, columns)

    @property
    def is_small(self) -> bool:
        inputs = len(self.inputs)
        return inputs <= _MOST_INPUTS and inputs * len(self.outputs) <= _MOST_ENTRIES

    def blended(self, point: Point, answer: Sequence[float], random: Random) -> "Axes":
        """Each argument's last float stays apart: a loop's end is where it goes wrong."""

        def blends(leaves: Sequence[Leaf], is_output: bool) -> Iterator[Leaf]:
            owners: dict[int, list[Leaf]] = {}
            for leaf in leaves:
                owners.setdefault(leaf.owner, []).append(leaf)
            for owner, own in owners.items():
                if len(own) <= _FEW:
                    yield from own
                    continue
                # Each input moves by a share of itself, and no output drowns the others.
                if is_output:
                    start = point.output_starts[owner]
                    sizes = [1 / max(abs(answer[start + (x.shown or 0)]), 1.0) for x in own[:-1]]
                else:
                    sizes = [point.values[owner][x.index] or 1.0 for x in own[:-1]]
                powers = [max(math.frexp(size)[1] - 1, -60) for size in sizes]
                weights = random.choices(_WEIGHTS, k=len(powers))
                yield Blend.of(own[:-1], list(map(math.ldexp, weights, powers)))
                yield own[-1]

        return Axes(list(blends(self.outputs, True)), list(blends(self.inputs, False)))

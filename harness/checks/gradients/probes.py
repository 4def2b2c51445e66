"""The calls that measure a derivative at a point, and what their answers say."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.checks.gradients.points import RETURN, Leaf, Point
from harness.model.signatures import Activity, Derivative, Mode

# An output and an input.
Entry = tuple[Leaf, Leaf]
# What one lane's shadows hold. A leaf that is left out holds zero.
Shadows = Mapping[Leaf, float]
# One call: each lane's seeds and starts.
Lanes = Sequence[tuple[Shadows, Shadows]]

# Exact in f32. None is 1 or -1, so a seed that is dropped, or is another lane's, shows.
_SEEDS = (1.5, -0.75, 2.5, 0.625, -1.75, 1.25, -2.25, 0.875, 3.0, -1.125, 0.375)


@dataclass(frozen=True)
class Reading:
    """One lane of one call."""

    lane: int
    seeds: Shadows
    # What the shadows of `&` arguments held before a call in reverse mode.
    starts: Shadows
    results: Shadows


@dataclass(frozen=True)
class Measurement:
    # For each call, the function's own outputs as the derivative left them.
    primals: Sequence[Mapping[Leaf, float]]
    # With one seed each: a column in forward mode, and a row in reverse.
    single: Sequence[Reading]
    # With every seed at once, and shadows that do not start at zero.
    combined: Sequence[Reading]
    # With a `dret` other than 1.
    scaled: Sequence[Reading] = ()


@dataclass(frozen=True)
class Probes:
    derivative: Derivative
    point: Point

    @cached_property
    def inputs(self) -> list[Leaf]:
        owners = filter(self.derivative.varies, range(len(self.point.values)))
        return [leaf for at in owners for leaf in self.point.leaves[at] if leaf.type.is_float]

    @cached_property
    def outputs(self) -> list[Leaf]:
        derivative = self.derivative
        active = {leaf.owner for leaf in self.inputs}
        active |= set() if derivative.result is Activity.CONST else {RETURN}
        return [leaf for leaf in self.point.outputs if leaf.owner in active and leaf.type.is_float]

    @cached_property
    def entries(self) -> list[Entry]:
        return [(output, moved) for output in self.outputs for moved in self.inputs]

    def entry(self, seeded: Leaf, result: Leaf) -> Entry:
        return (result, seeded) if self.derivative.mode is Mode.FORWARD else (seeded, result)

    @cached_property
    def returned(self) -> Leaf | None:
        """The return value, if it is active in reverse mode.

        `__enzyme_autodiff` always seeds it with 1, and so does rustc, whatever `dret` is. So its
        seed is 1 in every call, and its row is subtracted from the others. One last call tries
        another `dret`.
        """
        first = self.outputs[0]
        return first if self.derivative.mode is Mode.REVERSE and first.owner == RETURN else None

    def plan(self, scale: float) -> list[Lanes]:
        """`scale` is a power of two near the gradients."""
        forward = self.derivative.mode is Mode.FORWARD
        seeded = [
            leaf for leaf in (self.inputs if forward else self.outputs) if leaf != self.returned
        ]
        summed = [] if forward else [leaf for leaf in self.inputs if self._accumulates(leaf)]
        lanes = range(self.derivative.width)
        unit = {self.returned: 1.0} if self.returned else {}
        # Each lane meets every seed, but never in the same call as its neighbour.
        calls: list[Lanes] = [
            [({seeded[(at + lane) % len(seeded)]: _seed(at + 3 * lane)}, {}) for lane in lanes]
            for at in range(len(seeded))
        ]
        combined: Lanes = [
            (
                {leaf: _seed(1 + at + 3 * lane) for at, leaf in enumerate(seeded)} | unit,
                {leaf: scale * _seed(5 + at + lane) for at, leaf in enumerate(summed)},
            )
            for lane in lanes
        ]
        if not self.returned:
            return [*calls, combined]
        scaled: Lanes = [({self.returned: _seed(2)}, {}) for _ in lanes]
        own_row: Lanes = [(unit, {}) for _ in lanes]
        return [own_row, *calls, combined, *([scaled] if self.derivative.has_dret else [])]

    def _accumulates(self, leaf: Leaf) -> bool:
        has_shadow = self.derivative.activities[leaf.owner].has_shadow
        return has_shadow and not self.point.function.parameters[leaf.owner].mutable

    def call(self, lanes: Lanes) -> list[float]:
        derivative, point = self.derivative, self.point
        filled = [{**seeds, **starts} for seeds, starts in lanes]
        numbers = []
        for at, activity in enumerate(derivative.activities):
            numbers += point.argument(at)
            for shadows in filled if activity.has_shadow else ():
                numbers += [
                    shadows.get(leaf, 0.0) if leaf.type.is_float else value
                    for leaf, value in zip(point.leaves[at], point.values[at], strict=True)
                ]
        if derivative.has_dret:
            numbers.append(filled[0].get(point.leaves[RETURN][0], 1.0))
        return numbers

    def read(self, plan: Sequence[Lanes], answers: Sequence[Sequence[float]]) -> Measurement | None:
        """None if an answer has another shape than the point, as when a Vec has grown."""
        layout = list(self._layout())
        primals, calls = [], []
        for lanes, answer in zip(plan, answers, strict=True):
            if len(answer) != len(layout):
                return None
            found: dict[int | None, dict[Leaf, float]] = {None: {}}
            for (lane, leaf), number in zip(layout, answer, strict=True):
                if leaf.type.is_float if lane is not None else self._keeps_primal(leaf):
                    found.setdefault(lane, {})[leaf] = number
            primals.append(found[None])
            calls.append([Reading(at, *lanes[at], found[at]) for at in range(len(lanes))])
        scaled = calls.pop() if self.derivative.has_dret else []
        combined = calls.pop()
        if self.returned:
            calls[1:] = [list(map(_without, call, calls[0])) for call in calls[1:]]
        return Measurement(primals, [lane for call in calls for lane in call], combined, scaled)

    def _keeps_primal(self, leaf: Leaf) -> bool:
        return leaf.owner == RETURN or not self.derivative.activities[leaf.owner].drops_primal

    def _layout(self) -> Iterator[tuple[int | None, Leaf]]:
        """For each number of an answer, its lane (None for the primal) and its leaf."""
        derivative, point = self.derivative, self.point
        for leaf in point.outputs:
            if leaf.owner != RETURN or derivative.returns_primal:
                yield None, leaf
        owners = [at for at, p in enumerate(point.function.parameters) if derivative.yields(at, p)]
        if derivative.mode is Mode.FORWARD and derivative.result is not Activity.CONST:
            owners.insert(0, RETURN)
        for owner in owners:
            for lane in range(derivative.width):
                yield from ((lane, leaf) for leaf in point.leaves[owner])


def _without(reading: Reading, part: Reading) -> Reading:
    rest = {leaf: result - part.results[leaf] for leaf, result in reading.results.items()}
    return replace(reading, results=rest)


def _seed(index: int) -> float:
    return _SEEDS[index % len(_SEEDS)]

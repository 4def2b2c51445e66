"""The calls that measure a derivative at a point, and what their answers say."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.checks.gradients import axes
from harness.checks.gradients.axes import Axes, Blend
from harness.checks.gradients.values import RETURN, Leaf, Point, rounded
from harness.model.signatures import Activity, Derivative, Mode, Scalar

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
class Write:
    """To something that the derivative may only read."""

    leaf: Leaf
    before: float
    after: float
    in_shadow: bool


@dataclass(frozen=True)
class Measurement:
    # The function's own outputs, in each way in which the calls left them.
    primals: Sequence[Mapping[Leaf, float]]
    # With one seed each: a column in forward mode, and a row in reverse.
    single: Sequence[Reading]
    # With every seed at once and with none, and shadows that do not start at zero.
    combined: Sequence[Reading]
    # With a `dret` other than 1.
    scaled: Sequence[Reading] = ()
    writes: Sequence[Write] = ()


@dataclass(frozen=True)
class Probes:
    derivative: Derivative
    point: Point
    # By default, the whole Jacobian.
    along: Axes | None = None

    @cached_property
    def _axes(self) -> Axes:
        return self.along or Axes.whole(self.point, [self.derivative])

    @cached_property
    def inputs(self) -> list[Leaf]:
        owners = axes.input_owners(self.derivative)
        return [leaf for leaf in self._axes.inputs if leaf.owner in owners]

    @cached_property
    def outputs(self) -> list[Leaf]:
        owners = axes.output_owners(self.derivative, self.point)
        return [leaf for leaf in self._axes.outputs if leaf.owner in owners]

    def _positions(self, owners: Iterable[int]) -> frozenset[int]:
        point = self.point
        return frozenset(
            point.starts[at] + leaf.index for at in owners for leaf in point.floats[at]
        )

    @cached_property
    def active(self) -> frozenset[int]:
        """The positions in the point's call that the derivative varies."""
        return self._positions(axes.input_owners(self.derivative))

    @cached_property
    def scratch(self) -> frozenset[int]:
        """Those in mutable arguments that it does not."""
        mutable = self.point.output_owners[1:]
        return self._positions(at for at in mutable if not self.derivative.varies(at))

    @cached_property
    def entries(self) -> list[Entry]:
        return [(output, moved) for output in self.outputs for moved in self.inputs]

    def entry(self, seeded: Leaf, result: Leaf) -> Entry:
        return (result, seeded) if self.derivative.mode is Mode.FORWARD else (seeded, result)

    @cached_property
    def returned(self) -> Leaf | None:
        """The return value, if it is one float, and active in reverse mode.

        `__enzyme_autodiff` always seeds it with 1, and so does rustc, whatever `dret` is. So its
        seed is 1 in every call, and its row is subtracted from the others. The last two calls
        try other values of `dret`.
        """
        if self.derivative.mode is Mode.FORWARD or not self.outputs:
            return None
        is_lone = isinstance(self.point.function.returns, Scalar) or not self.derivative.has_dret
        return self.outputs[0] if is_lone and self.outputs[0].owner == RETURN else None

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
        unseeded: Lanes = [(unit, starts) for _, starts in combined]
        if not self.returned:
            return [*calls, combined, unseeded]
        own_row: Lanes = [(unit, {}) for _ in lanes]
        drets = (_seed(2), 0.0) if self.derivative.has_dret else ()
        scaled: list[Lanes] = [[({self.returned: dret}, {}) for _ in lanes] for dret in drets]
        return [own_row, *calls, combined, unseeded, *scaled]

    def _accumulates(self, leaf: Leaf) -> bool:
        has_shadow = self.derivative.activities[leaf.owner].has_shadow
        return has_shadow and not self.point.function.parameters[leaf.owner].mutable

    @cached_property
    def _blanks(self) -> dict[int, "array[float]"]:
        """By owner, a shadow of zeros."""
        point, blanks = self.point, {}
        for owner, leaves in point.leaves.items():
            own = point.values[owner] if owner != RETURN else point.returned or [0.0] * len(leaves)
            blanks[owner] = blank = array("d", own)
            for leaf in point.floats[owner]:
                blank[leaf.index] = 0.0
        return blanks

    def _shadow(self, owner: int, seeds: Shadows, starts: Shadows) -> "array[float]":
        shadow = self._blanks[owner][:]
        for axis, number in (*seeds.items(), *starts.items()):
            if axis.owner != owner:
                continue
            if isinstance(axis, Blend) and axis in starts:  # so that it is read back as `number`
                number /= sum(weight * weight for weight in axis.weights)
            for leaf, weight in axes.terms(axis):
                shadow[leaf.index] = number * weight
        return shadow

    def call(self, lanes: Lanes) -> list[float]:
        derivative, numbers = self.derivative, []
        for at, activity in enumerate(derivative.activities):
            numbers += self.point.argument(at)
            for seeds, starts in lanes if activity.has_shadow else ():
                numbers += self._shadow(at, seeds, starts)
        if derivative.has_dret:
            numbers += self._shadow(RETURN, lanes[0][0], {})
        return numbers

    def read(self, plan: Sequence[Lanes], answers: Sequence[Sequence[float]]) -> Measurement | None:
        """None if an answer has another shape than the point, as when a Vec has grown."""
        layout, derivative = self._layout, self.derivative
        if any(len(answer) != layout.size for answer in answers):
            return None
        results = self.outputs if derivative.mode is Mode.FORWARD else self.inputs
        calls = [
            [
                Reading(at, *lane, {x: axes.projected(x, answer, own[x.owner]) for x in results})
                for at, (lane, own) in enumerate(zip(lanes, layout.results, strict=True))
            ]
            for lanes, answer in zip(plan, answers, strict=True)
        ]
        kept = [
            (leaf, start + (leaf.shown or 0))
            for owner, start in layout.primals.items()
            if owner == RETURN or not derivative.activities[owner].drops_primal
            for leaf in self.point.given[owner]
        ]
        end = kept[-1][1] + 1 if kept else 0
        distinct = {array("d", answer[:end]).tobytes(): answer for answer in answers}
        primals = [{leaf: answer[at] for leaf, at in kept} for answer in distinct.values()]
        writes = next(filter(None, (list(w) for w in map(self._writes, plan, answers))), [])
        scaled = [*calls.pop(-2), *calls.pop()] if self.returned and derivative.has_dret else []
        combined = [*calls.pop(-2), *calls.pop()]
        if self.returned:
            calls[1:] = [list(map(_without, call, calls[0])) for call in calls[1:]]
        single = [lane for call in calls for lane in call]
        return Measurement(primals, single, combined, scaled, writes)

    def _writes(self, lanes: Lanes, answer: Sequence[float]) -> Iterator[Write]:
        for owner, lane, start in self._layout.watched:
            leaves = self.point.given[owner]
            before = self.point.values[owner] if lane is None else self._shadow(owner, *lanes[lane])
            if array("d", before) == (after := answer[start : start + len(leaves)]):
                continue
            for leaf, found in zip(leaves, after, strict=True):
                if found != rounded(before[leaf.index], leaf.type):
                    yield Write(leaf, before[leaf.index], found, lane is not None)

    @cached_property
    def _layout(self) -> "_Layout":
        derivative, point = self.derivative, self.point
        parameters, lanes = point.function.parameters, range(derivative.width)
        layout = _Layout({}, [{} for _ in lanes], [])

        def place(owner: int) -> int:
            layout.size += len(point.given[owner])
            return layout.size - len(point.given[owner])

        for owner in point.output_owners[not derivative.returns_primal :]:
            layout.primals[owner] = place(owner)
        owners = [at for at, p in enumerate(parameters) if derivative.yields(at, p)]
        if derivative.mode is Mode.FORWARD and derivative.result is not Activity.CONST:
            owners.insert(0, RETURN)
        for owner in owners:
            for lane in lanes:
                layout.results[lane][owner] = place(owner)
        for at, activity in enumerate(derivative.activities):
            shadows = lanes if derivative.mode is Mode.FORWARD and activity.has_shadow else ()
            for each in (None, *shadows) if parameters[at].watched else ():
                start = place(at)
                layout.watched += [] if activity.drops_primal else [(at, each, start)]
        return layout


@dataclass
class _Layout:
    """Where each owner's numbers begin in an answer."""

    primals: dict[int, int]
    # By lane.
    results: list[dict[int, int]]
    # An owner, the lane of its shadow or None for itself, and the start.
    watched: list[tuple[int, int | None, int]]
    size: int = 0


def _without(reading: Reading, part: Reading) -> Reading:
    rest = {leaf: result - part.results[leaf] for leaf, result in reading.results.items()}
    return replace(reading, results=rest)


def _seed(index: int) -> float:
    return _SEEDS[index % len(_SEEDS)]

"""What the chain rule gives for one interpreted run, and how far that can be trusted."""

import math
from collections.abc import Mapping
from functools import cached_property

from harness.checks.gradients.exact.program import Run
from harness.ir.interpreter import slopes
from harness.ir.interpreter.values import Mark, Node, Test

# For f64, and for f32. A derivative's own rounding, as a share of the sum of its terms' sizes:
_ROUNDING = (1e-9, 2e-4)
# How near, for their size, two numbers are if another order of operations could make them equal:
_NEARLY_EQUAL = (2.0**-48, 2.0**-21)
# The number whose square overflows, and nearly the one whose reciprocal's square underflows:
_HUGE = (2.0**510, 2.0**62)
# A search by halving leaves several comparisons that so small a share of the input would turn.
_NEAR, _SEVERAL = 1e-3, 3
_SMALL = 2.0**-12


class Gradient:
    """Of a weighted sum of the outputs."""

    def __init__(self, run: Run, weights: Mapping[int, float]) -> None:
        self._inputs = run.inputs
        self._seeds: dict[Node, float] = {}
        for at, weight in weights.items():
            if weight and type(output := run.outputs[at]) is Node:
                self._seeds[output] = self._seeds.get(output, 0.0) + weight
        self._nodes = slopes.history(self._seeds)
        self._adjoints = slopes.backward(self._nodes, self._seeds)
        self.is_f32 = any(node.is_f32 for node in self._adjoints)
        self.rounding = _ROUNDING[self.is_f32]
        self.underflow = _HUGE[self.is_f32] ** -2

    @cached_property
    def _sizes(self) -> dict[Node, float]:
        return slopes.sizes(self._nodes, self._seeds)

    def by(self, position: int) -> float:
        return self._adjoints.get(self._inputs[position], 0.0)

    def along(self, direction: Mapping[int, float]) -> tuple[float, float]:
        """The slope, and the sum of the sizes of its terms."""
        moved = [(at, step) for at, step in direction.items() if step]
        size = sum(abs(step) * self._sizes.get(self._inputs[at], 0.0) for at, step in moved)
        return sum(step * self.by(at) for at, step in moved) + 0.0, size

    @property
    def error_of_value(self) -> float:
        """How far another order of operations may move the sum itself."""
        terms = (abs(adjoint * node.value) for node, adjoint in self._adjoints.items())
        return 4 * _NEARLY_EQUAL[self.is_f32] * sum(filter(math.isfinite, terms))

    @cached_property
    def is_strained(self) -> bool:
        """Whether a number on the way is so large or small that a product of two may be lost."""
        for node, adjoint in self._adjoints.items():
            huge = _HUGE[node.is_f32]
            for number in (node.value, adjoint, *(slope for _, slope in node.edges)):
                if number and not 1 / huge < abs(number) < huge:
                    return True
        return False

    @cached_property
    def _kinks(self) -> list[Node]:
        return [node for node in self._adjoints if node.mark is Mark.KINK]

    def spread_at_kinks(self, tangents: "Tangents") -> float:
        """How far the slope can be moved by the choice of a side at each `abs`, `min` and `max`."""
        return sum(
            self._sizes[kink] * sum(abs(tangents.of.get(x, 0.0)) for x, _ in kink.edges) * share
            for kink in self._kinks
            if (share := kink.edges[0][1] or 1.0)
        )


class Tangents:
    """Of every number in a run, along one direction."""

    def __init__(self, run: Run, direction: Mapping[int, float]) -> None:
        self._run = run
        self._seeds = {run.inputs[at]: step for at, step in direction.items() if step}
        self._length = max(map(abs, self._seeds.values()), default=1.0)
        self._size = max((abs(x.value) for x in self._seeds), default=0.0)
        self.of = slopes.forward(run.history, self._seeds)
        self._ramped = {math.inf: self.of}

    def slope(self, weights: Mapping[int, float], steep: float = math.inf) -> float:
        """With each staircase that climbs `steep` steps for a unit of an input taken as a ramp.

        It takes more where the input is small, as the steps are then wide beside it.
        """
        if steep not in self._ramped:
            least = steep * self._length / min(max(self._size, _SMALL), 1.0)
            self._ramped[steep] = slopes.forward(self._run.history, self._seeds, least)
        tangents, outputs = self._ramped[steep], self._run.outputs
        return sum(
            weight * tangents.get(outputs[at], 0.0) for at, weight in weights.items() if weight
        )

    @cached_property
    def _moving(self) -> list[Test]:
        return [test for test in self._run.compared if any(x in self.of for x in test.operands)]

    @cached_property
    def meets_tie(self) -> bool:
        """Whether the least move might take another path."""
        return any(map(_is_tie, self._moving)) or any(x in self.of for x in self._run.jumps)

    @cached_property
    def is_on_staircase(self) -> bool:
        near = _NEAR * self._size / self._length
        distances = set()
        for test in self._moving:
            (a, b), (da, db) = test.sides, (self.of.get(x, 0.0) for x in test.operands)
            if 0 < abs(a - b) < near * abs(da - db):
                distances.add(abs((a - b) / (da - db)))
        return len(distances) >= _SEVERAL


def _is_tie(test: Test) -> bool:
    a, b = test.sides
    if test.bits:  # a test of a float's bits, such as its sign
        return abs(a - b) <= 1
    is_f32 = any(type(x) is Node and x.is_f32 for x in test.operands)
    return a == b or abs(a - b) <= _NEARLY_EQUAL[is_f32] * min(abs(a), abs(b))

"""From a comparison that a run made to inputs at which it should come out the other way."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.ir.interpreter import slopes
from harness.ir.interpreter.values import Decision, Node, Test, Value

# New numbers for some positions of a call.
Move = dict[int, float]
_OPPOSITES = {"lt": "ge", "ge": "lt", "le": "gt", "gt": "le", "eq": "ne", "ne": "eq"}
# Where the left side should be, from the right: for integers, and for floats.
_SIDES = {"lt": (-1, -1), "le": (0, -1), "gt": (1, 1), "ge": (0, 1), "eq": (0, 0), "ne": (1, 1)}
_DEEPEST = 10


@dataclass(frozen=True)
class Effort:
    # How far past a threshold a float should land, as a share of the threshold.
    margin: float = 0.1
    # By how much to multiply Newton's step.
    boost: float = 1.0
    # Whether to take the step for the logarithms of the two sides.
    is_logarithmic: bool = False
    # Which float to move alone, by the rank of its slope. With None, all move together.
    alone: int | None = None

    def again(self, panicked: bool) -> "Effort":
        """After a step that fell short: of a loop's last index, a square's root or an exponent."""
        if panicked or (self.boost == 1 and not self.is_logarithmic):
            return replace(self, boost=2 * self.boost)
        return replace(self, boost=1, is_logarithmic=not self.is_logarithmic)


def nearest(decisions: Sequence[Decision], way: int) -> Test | None:
    """The comparison that is easiest to turn, for one of the decisions to go that way."""
    found = []
    for site, _, on in decisions:
        if site.cases and type(on) is Node:
            on = Test(0, "eq", (on, site.cases[way]), site.bits)
        found.append(_easiest(on, _DEEPEST))
    return min(found, key=lambda each: each[0])[1] if found else None


def _easiest(condition: Value, depth: int) -> tuple[float, Test | None]:
    """How far the condition is from turning, and the comparison to begin with."""
    if type(condition) is not Test or not depth:
        return math.inf, None
    if not condition.is_logic:
        a, b = condition.sides
        return abs(a - b) if math.isfinite(a - b) else 1e300, condition
    if condition.relation == "not":
        return _easiest(condition.operands[0], depth - 1)
    holding = [x for x in condition.operands if getattr(x, "value", x) == condition.value]
    parts = sorted((_easiest(x, depth - 1) for x in holding), key=lambda each: each[0])
    if condition.value == (condition.relation == "and"):
        return parts[0]
    # All of them must turn.
    return (math.inf, None) if int in map(type, holding) else (parts[-1][0], parts[0][1])


def moves(
    test: Test,
    inputs: Sequence[Node],
    whole: Collection[int],
    lengths: Collection[int],
    spared: Collection[int],
    effort: Effort,
) -> Iterator[Move]:
    """By one step of Newton's method, the most promising first. `spared` inputs come last."""
    seeds = {x: sign for x, sign in zip(test.operands, (1.0, -1.0), strict=True) if type(x) is Node}
    adjoints = slopes.backward(slopes.history(seeds), seeds, stops=())
    by = {at: s for at, x in enumerate(inputs) if (s := adjoints.get(x)) and math.isfinite(s)}
    left, right = test.sides
    relation = _OPPOSITES[test.relation] if test.value else test.relation
    side = _SIDES[relation][not test.bits]
    if not math.isfinite(gap := left - right):
        return
    threshold = left if type(test.operands[0]) is not Node else right
    past = side if test.bits else side * effort.margin * (abs(threshold) or abs(gap) or 1.0)
    needed = (past - gap) * (effort.boost if relation != "eq" or not test.bits else 1)
    if effort.is_logarithmic and not test.bits and left * (right + past) > 0:
        logarithm = math.log(abs(right + past)) - math.log(abs(left))
        needed = logarithm * (left if type(test.operands[0]) is Node else right)

    def for_floats(chosen: Sequence[int]) -> Move:
        """The shortest step, in numbers that have no more digits than the margin calls for."""
        length = math.hypot(*(by[at] for at in chosen))
        move = {}
        for at in chosen:
            share = by[at] / length / length
            move[at] = inputs[at].value + needed * share
            if 0 < (room := abs(past * share)) < math.inf and math.isfinite(move[at]):
                move[at] = round(move[at], 2 - math.floor(math.log10(room)))
        return move

    def rank(at: int) -> tuple[bool, bool, bool, float, int]:
        is_inexact = relation == "eq" and needed % by[at] != 0
        return is_inexact, at in spared, at not in lengths, abs(by[at]), -at

    floats = sorted(
        (at for at in by if at not in whole), key=lambda at: (at in spared, -abs(by[at]))
    )
    free = [at for at in floats if at not in spared] or floats
    groups = [free] if relation != "eq" and len(free) > 1 else []
    if effort.alone is not None and free:
        groups = [[free[effort.alone]]]
    found = [for_floats(group) for group in (*groups, *([at] for at in floats[:4]))]
    for at in sorted((at for at in by if at in whole), key=rank)[:4]:
        if math.isfinite(step := needed / by[at]):
            step = math.copysign(math.ceil(abs(step)), step)
            found += [
                {at: inputs[at].value + way * step} for way in (1, -1)[: 1 + (relation == "ne")]
            ]
    yield from (move for move in found if all(map(math.isfinite, move.values())))

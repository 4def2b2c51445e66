"""The ratio of two sums of minimum times, and how far noise could have moved it.

A bootstrap is known to be wrong about a minimum, so the interval comes from a permutation test.
If the new times are the old ones multiplied by r, then once they are divided by r it is chance
which of a round's two times belongs to which toolchain. The interval holds each r for which
swapping times within rounds often gives as large a gap as the one that was seen.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

CONFIDENCE = 0.99
_SWAPS = 999
# A ratio further than this from the estimate is not looked for.
_WIDEST = math.log(1000)
_FIRST_STEP = 0.02
_HALVINGS = 5

# For each round of one test, the old toolchain's seconds and the new one's.
Rounds = Sequence[tuple[float, float]]


@dataclass(frozen=True, slots=True)
class Ratio:
    """New over old. A bound is None where there were too few rounds to find it."""

    value: float
    low: float | None
    high: float | None

    @property
    def measurable(self) -> bool:
        return (self.low is not None and self.low > 1) or (self.high is not None and self.high < 1)


def estimate(tests: Sequence[Rounds]) -> Ratio:
    old_total = sum(min(old for old, _ in rounds) for rounds in tests)
    value = sum(min(new for _, new in rounds) for rounds in tests) / old_total
    return Ratio(value, _bound(tests, value, -1), _bound(tests, value, +1))


def _bound(tests: Sequence[Rounds], value: float, direction: int) -> float | None:
    def fits(distance: float) -> bool:
        return is_plausible(tests, value * math.exp(direction * distance))

    inside, outside = 0.0, _FIRST_STEP
    while fits(outside):
        if outside > _WIDEST:
            return None
        inside, outside = outside, 2 * outside
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if fits(middle) else (inside, middle)
    return value * math.exp(direction * outside)


def is_plausible(tests: Sequence[Rounds], ratio: float) -> bool:
    chance = random.Random(0)
    seen, swapped = 0.0, [0.0] * _SWAPS
    for rounds in tests:
        times = sorted(
            (seconds, number, is_new)
            for number, (old, new) in enumerate(rounds)
            for is_new, seconds in enumerate((old, new / ratio))
        )
        seen += _gap(times, 0)
        swapped = [gap + _gap(times, chance.getrandbits(len(rounds))) for gap in swapped]
    as_large = 1 + sum(abs(gap) >= abs(seen) for gap in swapped)
    return as_large / (1 + _SWAPS) > 1 - CONFIDENCE


def _gap(times: Sequence[tuple[float, int, int]], swaps: int) -> float:
    """The new minimum less the old one, after swapping the rounds whose bits are set."""
    least, number, is_new = times[0]
    side = is_new ^ (swaps >> number & 1)
    for seconds, number, is_new in times:
        if is_new ^ (swaps >> number & 1) != side:
            return least - seconds if side else seconds - least
    raise AssertionError("each round has a time on each side")

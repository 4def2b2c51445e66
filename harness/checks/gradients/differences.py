"""One partial derivative from function values alone, with a bound on its error.

Central differences are taken on a ladder of steps, and each three neighbours are extrapolated to
a step of zero (Richardson). Long steps suffer from curvature and short ones from rounding, so the
rung with the smallest error is chosen. A rung's error is the largest of:

- its distance from the next rung;
- the gap between the one-sided derivatives, which stays wide at a kink;
- the noise in the function, as seen on all shorter rungs, over its step.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from harness.checks.gradients.values import rounded
from harness.model.signatures import EPSILONS, Scalar

# No power of two, so that the rungs neither share their rounding nor alias a periodic function.
_RATIOS = {"f32": 1.83, "f64": 2.71}
_SHORTEST = {"f32": 1e-4, "f64": 1e-8}
_LONGEST = 0.25
_MOST_RUNGS = 64
_RUNGS_OF_A_GIVEN_STEP = 8
# Three to extrapolate from, one to compare with, and two that show the noise.
_FEWEST_RUNGS = 6
_SMALLEST_NORMAL = {EPSILONS["f32"]: 2.0**-126, EPSILONS["f64"]: 2.0**-1022}


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    error: float
    # How far a right derivative could lie from the truth through rounding that no rung can see.
    doubt: float = 0.0
    # Values, with their errors, on which other rungs settled: the slope at another scale.
    rivals: tuple[tuple[float, float], ...] = ()
    at_kink: bool = False


UNKNOWN = Estimate(math.nan, math.inf, math.inf)


def ladder(x: float, of: Scalar, longest: float | None = None) -> list[tuple[float, float]]:
    """The numbers below and above `x` at which to evaluate, from the farthest."""
    ratio, size = _RATIOS[of.name], abs(x)
    step = longest or _LONGEST * max(size, 1.0)
    shortest = 0.0 if longest else _SHORTEST[of.name] * min(size or 1.0, 1.0)
    shortest = max(shortest, 2 * EPSILONS[of.name] * size)
    rungs: list[tuple[float, float]] = []
    previous = math.inf
    for _ in range(_RUNGS_OF_A_GIVEN_STEP if longest else _MOST_RUNGS):
        exact = rounded(size + step, of) - size
        if step >= shortest and 0 < exact < previous / 1.2:
            rungs.append((rounded(x - exact, of), rounded(x + exact, of)))
            previous = exact
        step /= ratio
    return rungs


def estimate(
    x: float,
    rungs: Sequence[tuple[float, float]],
    centre: float,
    below: Sequence[float],
    above: Sequence[float],
    epsilon: float,
) -> Estimate:
    """`below` and `above` are the function's values on the rungs: NaN outside its domain."""
    rounding = epsilon * (abs(centre) + _SMALLEST_NORMAL[epsilon])
    # Terms of size 1 may have cancelled, as in 1 - tanh(x) far out.
    flat_doubt = 64 * epsilon * max(abs(centre), 1.0)
    if below.count(centre) == above.count(centre) == len(rungs) >= _FEWEST_RUNGS:
        return Estimate(0.0, rounding / (rungs[0][1] - x), flat_doubt)  # most of a sparse Jacobian
    outside = [at for at in range(len(rungs)) if not math.isfinite(above[at] - below[at])]
    first = outside[-1] + 1 if outside else 0
    if len(rungs) - first < _FEWEST_RUNGS:
        return UNKNOWN
    steps = [(high - low) / 2 for low, high in rungs[first:]]
    falls, rises = ([value - centre for value in side[first:]] for side in (below, above))
    if not any(falls) and not any(rises):
        return Estimate(0.0, rounding / steps[0], flat_doubt)

    slopes = [(rise - fall) / (2 * h) for fall, rise, h in zip(falls, rises, steps, strict=True)]
    bends = [(rise + fall) / h / h for fall, rise, h in zip(falls, rises, steps, strict=True)]
    values = _extrapolated(_extrapolated(slopes, steps, 1), steps, 2)
    bends = _extrapolated(bends, steps, 1)
    count = len(values) - 1
    gaps = [abs(bends[at + 1] - bends[at]) * steps[at + 2] for at in range(count)]
    spreads = [max(abs(values[at + 1] - values[at]), gaps[at]) for at in range(count)]
    if not math.isfinite(sum(spreads)):
        return UNKNOWN

    noise, stair_slope = _staircase(falls, rises, steps)
    errors, own_errors = [math.inf] * count, [math.inf] * count
    for at in reversed(range(count)):
        # Rounding the argument, as in 3 * x, is noise too.
        least = rounding + epsilon * (abs(x * values[at]) + abs(rises[at + 2]))
        own_errors[at] = max(spreads[at], least / steps[at + 2])
        if at < count - 2:
            errors[at] = max(own_errors[at], noise / steps[at + 2])
        noise = max(noise, spreads[at] * steps[at + 3])
    best = min(range(count), key=errors.__getitem__)
    value, error = values[best], errors[best]
    rivals = tuple(
        (other, own)
        for other, own in zip(values, own_errors, strict=False)
        if abs(other - value) > 2 * (own + error)
    )
    # A derivative's terms are about as large as f/x, and may cancel, as in sin(x)/x near 0.
    doubt = 16 * epsilon * abs(centre / (x or 1.0)) + 2 * stair_slope
    at_kink = min(gaps[-3:]) > 8 * rounding / steps[-1]
    return Estimate(value, error, doubt, rivals, at_kink)


def _extrapolated(values: Sequence[float], steps: Sequence[float], span: int) -> list[float]:
    """One column of Neville's table, in the square of the step."""
    return [
        short + (short - long) / ((steps[at] / steps[at + span]) ** 2 - 1)
        for at, (long, short) in enumerate(pairwise(values))
    ]


def _staircase(
    falls: Sequence[float], rises: Sequence[float], steps: Sequence[float]
) -> tuple[float, float]:
    """For a function that is flat on the shortest rung: the noise, and a slope that may be hidden.

    One that moves on both sides is taken for a smooth one, coarsely rounded. One that moves on one
    side may as well be max(x, 0) beside its kink.
    """
    if falls[-1] or rises[-1]:
        return 0.0, 0.0
    moves = [(abs(m), h) for side in (falls, rises) for m, h in zip(side, steps, strict=True) if m]
    height, step = min(moves)
    return (height, 0.0) if any(falls) and any(rises) else (0.0, height / step)

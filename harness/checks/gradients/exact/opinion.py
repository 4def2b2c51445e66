"""The second opinion: the chain rule, applied to the function's own IR along the path it takes.

That is what a correct compiler computes. It is also the true derivative, unless the path meets a
tie or a float that becomes an integer.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from functools import cache, cached_property, partial
from random import Random

from harness.base import limits
from harness.checks.gradients.exact.chain_rule import Gradient, Tangents
from harness.checks.gradients.exact.program import Program, Run
from harness.ir import text as ir_text
from harness.ir.interpreter.memory import OutOfBounds
from harness.ir.interpreter.values import Trapped, plain

# Steps for each unit of an input. So fine a staircase is a ramp to anyone who calls the function;
# and so coarse a one is plainly flat between its steps.
_RAMP, _FLAT = 2.0**24, 2.0**4
_GARBAGE = b"\x45"
_MIXED_NEIGHBOURS = 10
# A custom rule may differ by this share from code that only approximates its function.
_APPROXIMATION = 0.01
_Key = tuple[tuple[int, float], ...]


class Verdict(Enum):
    RIGHT = auto()
    WRONG = auto()
    # A kink, a pole or an overflow: no value is wrong here, and none is shown to be right.
    EXCUSED = auto()
    # The differences must decide alone.
    DECLINED = auto()


class Blame(StrEnum):
    COMPILER = "compiler"
    SOURCE = "source"
    TEST = "test"


@dataclass(frozen=True)
class Claim:
    """That `weights' J direction` is `found`.

    An input is a position in the numbers that the entry takes, and an output one in those it gives.
    """

    direction: Mapping[int, float]
    weights: Mapping[int, float]
    found: float
    # What the differences give, if they are conclusive and differ from `found`.
    measured: float | None = None
    # The inputs that the derivative varies, and those in the mutable arguments that it does not.
    active: frozenset[int] = frozenset()
    scratch: frozenset[int] = frozenset()
    # A directive's, which is relative.
    tolerance: float | None = None
    # The error that `found` may have from how it was read, as by subtracting another row.
    residue: float = 0.0
    # Its inputs are so large that any staircase looks like a ramp, and differences are fooled.
    is_extreme: bool = False


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reason: str = ""
    expected: float = math.nan
    allowed: float = math.nan
    blame: Blame | None = None


_CAST = "a float becomes an integer on the way, and takes its derivative with it"
_SPECIAL_CASE = "the function is smooth here, but its code takes a special case at a tie"
_STAIRCASE = "the value follows its input through comparisons, which carry no derivative"
_KINK = Ruling(Verdict.EXCUSED, "there is a kink or a jump")
_OVERFLOW = Ruling(Verdict.EXCUSED, "a right derivative may overflow or underflow on the way")


class Oracle:
    """For one function."""

    def __init__(self, program: Program, entry: int) -> None:
        self._program, self._entry = program, entry
        self._spent = 0

    def at(self, call: Sequence[float], answer: Sequence[float]) -> "Opinion":
        """`answer` is what the compiled entry gave. Nothing is run until a claim is put."""
        return Opinion(self, call, answer)

    def undefined_behaviour(self, call: Sequence[float]) -> str:
        """What the function does that it may not, at a point where it happens to return."""
        if isinstance((run := self.run(call)).stop, OutOfBounds):
            return "reads or writes outside its memory"
        if not run.stop:
            other = self._program.run(self._entry, call, limits.INTERPRETED_STEPS, filler=_GARBAGE)
            ours, theirs = ([repr(plain(y)) for y in each.outputs] for each in (run, other))
            if isinstance(other.stop, Trapped) or (not other.stop and ours != theirs):
                return "reads memory that was never written"
        return ""

    @property
    def is_spent(self) -> bool:
        return self._spent > limits.SECOND_OPINION_STEPS

    def run(self, call: Sequence[float], watched: frozenset[int] = frozenset()) -> Run:
        run = self._program.run(self._entry, call, limits.INTERPRETED_STEPS, watched)
        self._spent += run.steps
        return run


class Opinion:
    """At one point."""

    def __init__(self, oracle: Oracle, call: Sequence[float], answer: Sequence[float]) -> None:
        self._oracle, self._call, self._answer = oracle, call, answer
        self._gradients: dict[tuple[Run, _Key], Gradient] = {}
        self._tangents: dict[_Key, Tangents] = {}
        self._neighbours = cache(self._run_neighbours)
        self._watching = cache(partial(oracle.run, call))

    @cached_property
    def _run(self) -> Run:
        return self._oracle.run(self._call)

    @cached_property
    def _obstacle(self) -> str:
        if self._run.stop:
            return str(self._run.stop)
        ours = [plain(output) for output in self._run.outputs]
        if len(ours) == len(self._answer):
            pairs = enumerate(zip(ours, self._answer, strict=True))
            if all(
                a == b
                or (math.isnan(a) and math.isnan(b))
                or abs(a - b) <= self._gradient({at: 1.0}).error_of_value
                for at, (a, b) in pairs
            ):
                return ""
        return "its IR gives another value than the compiled function does"

    def _gradient(self, weights: Mapping[int, float], run: Run | None = None) -> Gradient:
        if (key := (run or self._run, tuple(weights.items()))) not in self._gradients:
            self._gradients[key] = Gradient(key[0], weights)
        return self._gradients[key]

    def _along(self, direction: Mapping[int, float]) -> Tangents:
        if (key := tuple(direction.items())) not in self._tangents:
            self._tangents[key] = Tangents(self._run, direction)
        return self._tangents[key]

    def rule(self, claim: Claim) -> Ruling:
        if claim.measured is None and self._oracle.is_spent and "_run" not in vars(self):
            return Ruling(Verdict.DECLINED, "it has used up its steps")
        if self._obstacle:
            return Ruling(Verdict.DECLINED, self._obstacle)
        gradient, tangents = self._gradient(claim.weights), self._along(claim.direction)
        slope, size = gradient.along(claim.direction)
        if not math.isfinite(size):
            return Ruling(Verdict.EXCUSED, "a slope on the way is infinite, or overflows")
        share = max(gradient.rounding, claim.tolerance or 0.0)
        exact = Ruling(Verdict.WRONG, "", slope, share * size + gradient.underflow + claim.residue)
        if abs(claim.found - slope) <= exact.allowed + gradient.spread_at_kinks(tangents):
            return self._follows_the_code(claim, exact, tangents)
        could_be_lost = abs(claim.found - slope) <= size + exact.allowed
        if (could_be_lost or not math.isfinite(claim.found)) and gradient.is_strained:
            return _OVERFLOW
        if math.isnan(tangents.slope(claim.weights)):
            return Ruling(Verdict.DECLINED, "it computes with the bits of a float")
        if self._run.ruled and claim.measured is None:
            is_smooth = tangents.slope(claim.weights, 0) == tangents.slope(claim.weights)
            if not is_smooth or abs(claim.found - slope) <= _APPROXIMATION * size:
                return Ruling(Verdict.DECLINED, "the source gives Enzyme a rule")
        if tangents.meets_tie:
            # Enzyme's own passes may have turned the tie the other way.
            if claim.measured is None or self._is_kink(claim, claim.measured):
                return _KINK
            exact = replace(exact, expected=claim.measured)
        return self._departs_from_the_code(claim, exact)

    def _follows_the_code(self, claim: Claim, exact: Ruling, tangents: Tangents) -> Ruling:
        def differs(steep: float) -> bool:
            return not abs(tangents.slope(claim.weights, steep) - exact.expected) <= exact.allowed

        if differs(_FLAT):
            ramp = tangents.slope(claim.weights, _RAMP)
            if claim.measured is not None:
                ramp = claim.measured
            elif not differs(_RAMP):
                ramp = math.nan
            if claim.is_extreme or not math.isfinite(ramp):
                verdict = Verdict.EXCUSED if claim.is_extreme else Verdict.DECLINED
                return Ruling(verdict, "a float becomes an integer on the way")
            return replace(exact, expected=ramp, blame=Blame.SOURCE, reason=_CAST)
        if tangents.is_on_staircase or tangents.meets_tie:
            if claim.measured is None or claim.is_extreme:
                return _KINK
            source = replace(exact, expected=claim.measured, blame=Blame.SOURCE)
            if tangents.is_on_staircase:
                return replace(source, reason=_STAIRCASE)
            is_kink = self._is_kink(claim, claim.measured)
            return _KINK if is_kink else replace(source, reason=_SPECIAL_CASE)
        return replace(exact, verdict=Verdict.RIGHT)

    def _departs_from_the_code(self, claim: Claim, exact: Ruling) -> Ruling:
        if claim.scratch and not (watched := self._watching(claim.scratch)).stop:
            whole = self._gradient(claim.weights).along(claim.direction)[0]
            cut = self._gradient(claim.weights, watched)
            if abs(cut.along(claim.direction)[0] - whole) > exact.allowed:
                reason = "an active value is stored in a `Const` argument, and read back from it"
                return replace(exact, blame=Blame.TEST, reason=reason)
        if self._run.ruled:
            name = ir_text.readable(self._run.ruled[0])
            reason = (
                f"the source gives Enzyme a rule for `{name}`, or marks it or a part as inactive"
            )
            return replace(exact, blame=Blame.SOURCE, reason=reason)
        reason = "the derivative does not follow the chain rule through the function's IR"
        return replace(exact, blame=Blame.COMPILER, reason=reason)

    def _is_kink(self, claim: Claim, measured: float) -> bool:
        """Whether the gradients just off the tie differ, or do not bear the differences out.

        Differences along one input cannot tell: the median of three equal numbers is flat in each.
        """
        gap = abs(claim.found - measured) / 4
        gap = gap if math.isfinite(gap) else 0.01 * max(abs(measured), 1.0)
        inputs = claim.active or frozenset(claim.direction)
        runs = self._neighbours(inputs)
        if any(run.stop for run in runs):
            return True
        gradients = [self._gradient(claim.weights, run) for run in runs]
        length = max(map(abs, claim.direction.values()))
        return not all(
            abs(gradient.along(claim.direction)[0] - measured) <= gap
            and all(length * abs(gradient.by(at) - gradients[0].by(at)) <= gap for at in inputs)
            for gradient in gradients
        )

    def _run_neighbours(self, inputs: frozenset[int]) -> list[Run]:
        """With every input a little larger, a little smaller, and then either."""
        random, runs = Random(0), []
        reach = 1e-3 if any(node.is_f32 for node in self._run.history) else 1e-5
        affordable = limits.SECOND_OPINION_STEPS // self._run.steps
        for signs in [(1,), (-1,), *[(1, -1)] * min(_MIXED_NEIGHBOURS, affordable)]:
            call = list(self._call)
            for at in sorted(inputs):
                shift = random.choice(signs) * random.uniform(0.3, 1)
                call[at] += shift * reach * (abs(call[at]) or 1.0)
            runs.append(self._oracle.run(call))
        return runs

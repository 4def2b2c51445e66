"""Timing two toolchains against each other, on only the work that both of them do."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.gate import ratio
from harness.gate.ratio import Ratio
from harness.gate.standing import Standing, State
from harness.model.results import Result, ToolchainInfo, Verdict

if TYPE_CHECKING:
    from harness.cases import Case
    from harness.runner import Runner

# With fewer, two sets of times too often lie apart by chance.
_ROUNDS_TO_SINGLE_OUT = 8
_ASSERTIONS = "enzyme-assertions"


@dataclass(frozen=True, slots=True)
class Timed:
    id: str
    # Seconds, one for each round.
    old: tuple[float, ...]
    new: tuple[float, ...]

    @property
    def ratio(self) -> float:
        return min(self.new) / min(self.old)

    @property
    def stands_out(self) -> bool:
        """Every time on one toolchain is below every time on the other."""
        apart = max(self.old) < min(self.new) or max(self.new) < min(self.old)
        return apart and len(self.old) >= _ROUNDS_TO_SINGLE_OUT


@dataclass(frozen=True, slots=True)
class Timing:
    old: ToolchainInfo
    new: ToolchainInfo
    rounds: int
    tests: tuple[Timed, ...]
    # For each id that was not timed, why.
    left_out: Mapping[str, str]
    # None where no test passes on both.
    ratio: Ratio | None
    warnings: tuple[str, ...]


def measure(
    old: "Runner",
    new: "Runner",
    selected: "Sequence[Case]",
    rounds: int,
    on_round: Callable[[int], None],
) -> Timing:
    """One case at a time. Round 0 warms both toolchains up, and its times are dropped."""
    # Going first or second may matter, and the interval assumes that chance decides it.
    chance = random.Random(0)
    times: dict[str, list[tuple[float, float]]] = {case.id: [] for case in selected}
    left_out = {}
    for number in range(rounds + 1):
        if not times:
            break
        on_round(number)
        for case in [case for case in selected if case.id in times]:
            if chance.getrandbits(1):
                before, after = old.run(case), new.run(case)
            else:
                after, before = new.run(case), old.run(case)
            if reason := _unlike(before, after):
                left_out[case.id] = reason
                del times[case.id]
            elif number:
                times[case.id].append((before.seconds, after.seconds))
    sides = old.toolchain.info, new.toolchain.info
    warnings = list(unlike_builds(*sides))
    if old.filecheck_label != new.filecheck_label:
        warnings.append(f"the times include {old.filecheck_label} against {new.filecheck_label}")
    return Timing(
        *sides,
        rounds,
        tuple(Timed(name, *zip(*pairs, strict=True)) for name, pairs in times.items()),
        left_out,
        ratio.estimate(list(times.values())) if times else None,
        tuple(warnings),
    )


def _unlike(old: Result, new: Result) -> str:
    """A failure ends early or late, so its time says nothing of speed."""
    if old.verdict is new.verdict is Verdict.PASS and Standing.of(new).state is State.FAILS:
        return "it passes by crashing"
    if {old.verdict, new.verdict} <= {Verdict.PASS, Verdict.XPASS}:
        return "" if old.checks == new.checks else "the two ran different checks"
    return f"{old.verdict} on the old toolchain, {new.verdict} on the new"


def unlike_builds(old: ToolchainInfo, new: ToolchainInfo) -> Iterator[str]:
    """Why the ratio may measure how the two were built, and not what changed in them."""
    for one, other in ((old, new), (new, old)):
        if one.origin == "local" and other.origin != "local":
            yield (
                f"`{one.name}` is a local build and `{other.name}` a CI build; CI builds are "
                "commonly optimised with PGO and LTO, and that alone makes them faster"
            )
        if _ASSERTIONS in one.features and _ASSERTIONS not in other.features:
            yield f"only `{one.name}` has Enzyme's assertions on"
    if old.kind != new.kind:
        yield f"a {old.kind} toolchain and a {new.kind} one do not run the same steps"

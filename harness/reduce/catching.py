"""Running a test until it fails in a way that can be reduced, and choosing among its failures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness import runner
from harness.base import limits
from harness.base.errors import Unsupported, UsageError
from harness.base.process import Ending
from harness.cases import Case
from harness.job import Findings, Job, wanted_for_all
from harness.model.directive_values import known_failure
from harness.model.drafts import last_name
from harness.model.registry import Extra
from harness.model.results import CheckState, Failure, Judged, Kind
from harness.pipelines.build import Build
from harness.reduce.crash import TRIES, Crash
from harness.running import verdicts
from harness.triage.classify import CRASH_KINDS

_OF_A_BUILD = CRASH_KINDS | {Kind.ENZYME_ERROR, Kind.TIMEOUT}
_OF_A_RUN = {Kind.WRONG_GRADIENT, Kind.RUN_FAILURE, Kind.TIMEOUT}


@dataclass(frozen=True)
class Caught:
    job: Job
    failure: Failure
    # The derivative at fault, where the gradient check names one.
    judged: Judged | None = None
    # None where it fails as it runs.
    build: Build | None = None
    # How it was chosen, where that is not plain, in a sentence.
    remark: str = ""

    @property
    def crash(self) -> Crash | None:
        return Crash(self.job, self.build, self.failure) if self.build else None

    @property
    def is_pinned(self) -> bool:
        pins = (known_failure(item.value) for item in self.job.case.directives.all("xfail"))
        return any(pin.matches(self.failure) for pin in pins)


def catch(
    tests: runner.Runner, cases: Sequence[Case], derivative: str = "", *, only_crashes: bool = False
) -> Caught:
    """The first failure that no `xfail` knows, or else the first. Raises UsageError for none."""
    outcomes: dict[str, str] = {}
    for _ in range(TRIES):
        known = None
        for case in cases:
            found, outcomes[case.id] = _attempt(tests, case, derivative)
            for caught in (one for one in found if one.build or not only_crashes):
                if not caught.is_pinned:
                    return caught
                known = known or caught
        if known:
            return known
    what = "".join(f"\n  {name}: {outcome}" for name, outcome in outcomes.items())
    sought = (
        f"failure of `{derivative}`"
        if derivative
        else "crash, hang, Enzyme error or wrong gradient"
    )
    raise UsageError(f"nothing to reduce: no {sought} on `{tests.toolchain.name}`{what}")


def _attempt(tests: runner.Runner, case: Case, derivative: str) -> tuple[list[Caught], str]:
    """With what came of the case, in words."""
    if case.error:
        raise case.error
    if reason := tests.reason_to_skip(case):
        return [], f"skipped, {reason}"
    try:
        job, findings = _judged(tests, case, *[Extra.GRADCHECK] * bool(derivative))
        found = list(_failures(job, findings))
        if found and not (found[0].judged or found[0].build):
            return _behind_main(tests, found[0], findings)
    except Unsupported as error:
        return [], f"skipped, {error}"
    if derivative:
        named = [one for one in found if one.judged and _is_named(one.judged, derivative)]
        states = ", ".join(f"{one.name} {one.state}" for one in findings.derivatives)
        # With no verdict on any, the test's own build has failed.
        return (named, states) if states else (found, _in_words(job, findings))
    return found, _in_words(job, findings)


def _is_named(judged: Judged, name: str) -> bool:
    whole = f"::{judged.name}"
    return name == last_name(judged.name) or any(
        spelt.endswith(f"::{name}") for spelt in (whole, whole.partition("::<")[0])
    )


def _in_words(job: Job, findings: Findings) -> str:
    if failure := verdicts.leading_failure(findings):
        return f"{failure.kind}: {failure.summary}"
    if unchecked := [check for check in findings.checks if check.state is CheckState.UNCHECKED]:
        return f"skipped, {unchecked[0].reason}"
    if findings.derivatives:
        return "it compiles, and the gradient check finds nothing wrong"
    may_check = job.case.mode.row.runs_checks and not job.wants(Extra.GRADCHECK)
    return "it compiles" + "; --gradcheck checks its numbers too" * may_check


def _judged(tests: runner.Runner, case: Case, *extras: Extra) -> tuple[Job, Findings]:
    def once(timeout: float | None) -> tuple[Job, Findings]:
        job = tests.job(case)
        # With no build folder of its own, Cargo keeps the dependencies that it has built.
        options = replace(job.options, build_dir=None, extras=(*job.options.extras, *extras))
        job = replace(job, options=replace(options, timeout=timeout))
        return job, runner.judge(job)

    runs = {Extra.EXECUTE, Extra.GRADCHECK}
    is_run = case.directives.has(*runs) or runs & {*extras, *wanted_for_all(case, tests.options)}
    is_timed = tests.options.timeout or case.place.config.timeout or case.directives.has("timeout")
    if is_run and case.mode.row.by_folder and not is_timed:
        # A derivative that hangs where its function returns at once shows it in seconds.
        job, findings = once(limits.HANG_SAMPLE_SECONDS)
        is_slow = any(build.outcome.ending is Ending.TIMED_OUT for build in job.builds)
        own = next(_failures(job, findings), None)
        if not is_slow and (not own or own.judged or own.failure.kind is not Kind.TIMEOUT):
            return replace(job, options=replace(job.options, timeout=None)), findings
    return once(tests.options.timeout)


def _failures(job: Job, findings: Findings) -> Iterator[Caught]:
    """The derivatives' own come first, since a `main` that fails is most often their symptom."""
    broken = [build for build in reversed(job.builds) if not build.ok]

    def build_of(failure: Failure) -> Build | None:
        if failure.kind not in _OF_A_BUILD:
            return None
        if failure.kind is Kind.TIMEOUT:
            is_of_a_build = (b for b in broken if b.outcome.ending is Ending.TIMED_OUT)
            return next(is_of_a_build, None) if "compiler" in failure.signature else None
        same = (b for b in broken if broken[1:] and job.explain(b).signature == failure.signature)
        return next(same, broken[0] if broken else None)

    told = set()
    for judged in findings.derivatives:
        failure = judged.failure
        if failure and ((build := build_of(failure)) or failure.kind in _OF_A_RUN):
            told.add(failure.signature)
            yield Caught(job, failure, judged, build)
    for failure in filter(None, (findings.failure, *(check.failure for check in findings.checks))):
        if failure.signature in told:
            continue
        is_of_main = failure.kind in _OF_A_RUN and not told and job.case.mode.row.runs_checks
        if (build := build_of(failure)) or is_of_main:
            told.add(failure.signature)
            yield Caught(job, failure, None, build)
    # The test may expect it. A module that a whole program has replaced is no failure.
    if broken and not told and not any(build.ok and build.linker for build in job.builds):
        failure = job.explain(broken[0])
        yield from [Caught(job, failure, None, broken[0])] * (failure.kind in _OF_A_BUILD)


def _behind_main(
    tests: runner.Runner, main: Caught, findings: Findings
) -> tuple[list[Caught], str]:
    """An assertion fails after almost any edit, so it takes the gradient check to be the judge."""
    job, said = main.job, f"{main.failure.kind}: {main.failure.summary}"
    if not job.wants(Extra.GRADCHECK):
        job, findings = _judged(tests, job.case, Extra.GRADCHECK)
    remark = "its `main` fails, and the gradient check finds this"
    if found := [replace(one, remark=remark) for one in _failures(job, findings) if one.judged]:
        return found, said
    states = {judged.state for judged in findings.derivatives}
    has_died = main.failure.kind is Kind.TIMEOUT or " died by " in main.failure.signature
    if states <= {CheckState.PASSED} and not (has_died and states):
        return [], f"{said}; but the gradient check finds no derivative wrong, so suspect the test"
    return [main], said

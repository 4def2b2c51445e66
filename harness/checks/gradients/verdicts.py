"""From a function's surveys to a verdict on each of its derivatives."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import directives
from harness.base.text import count
from harness.checks import execute
from harness.checks.gradients import diagnosis
from harness.checks.gradients.compare import Fault
from harness.checks.gradients.coverage import Coverage, Reach
from harness.checks.gradients.orders import Order
from harness.checks.gradients.survey import POINTS, Crash, Survey
from harness.job import Job
from harness.model.requests import Request
from harness.model.results import CheckState, Failure, Judged
from harness.model.signatures import Derivative
from harness.toolchains.model import Feature

Surveys = Sequence[tuple[Order, Survey]]
# With more inconclusive points than this for each conclusive one, most of the domain is unseen.
_MOST_DOUBT = 2
_MOST_NAMED = 5
_SEED_IGNORED = (
    "this rustc ignores `dret`, the seed of an Active return, so gradients are right for dret=1 "
    "only; `gradcheck: dret=any` fails on that"
)


def of_derivative(job: Job, derivative: Derivative, surveys: Surveys) -> tuple[Judged, list[str]]:
    """With the notes on it."""
    found = [survey for _, survey in surveys]
    sizes = [size for survey in found for size in survey.sizes.get(derivative, ())]
    judged = Judged(
        derivative.name,
        CheckState.PASSED,
        points=sum(survey.conclusive[derivative] for survey in found),
        path=derivative.path,
        line=derivative.line,
        inconclusive=sum(survey.inconclusive[derivative] for survey in found),
        sizes=(min(sizes), max(sizes)) if sizes else (),
    )
    problems = [(s.problems[derivative], o.request) for o, s in surveys if derivative in s.problems]
    notes = []
    for order, survey in surveys:
        if (fault := survey.wrong_drets.get(derivative)) and not problems:
            if _is_this_rustc_s_habit(job, fault, order.request):
                notes = [_SEED_IGNORED]
            else:
                problems.append((fault, order.request))
    if problems:
        problem, asked = problems[0]
        blame = isinstance(problem, Fault) and diagnosis.blame(problem)
        return replace(failed(judged, failure_of(job, problem, asked)), blame=str(blame or "")), []
    if reason := _why_unchecked(derivative, surveys, judged.points):
        return replace(judged, state=CheckState.UNCHECKED, reason=reason), notes
    judged = replace(judged, all_zero=not any(derivative in s.lively for s in found))
    return judged, [*notes, *_reservations(derivative, found, judged)]


def failed(judged: Judged, failure: Failure) -> Judged:
    return replace(judged, state=CheckState.FAILED, reason=failure.summary, failure=failure)


def _why_unchecked(derivative: Derivative, surveys: Surveys, points: int) -> str:
    for order, survey in surveys:
        # Each directive that names a derivative must itself reach a conclusion.
        if points and not (order.request.name and order.covers(derivative)):
            continue
        if not survey.conclusive[derivative]:
            return f"no point was conclusive for {derivative.name}: {survey.reason(derivative)}"
    for order, survey in surveys:
        drawn = survey.drawn.get(derivative, [])
        if order.covers(derivative) and drawn.count(False) > _MOST_DOUBT * sum(drawn) > 0:
            share = f"only {sum(drawn)} of {len(drawn)} points were conclusive"
            return f"{share} for {derivative.name}: {survey.reason(derivative)}"
    return ""


def _reservations(derivative: Derivative, surveys: Sequence[Survey], judged: Judged) -> list[str]:
    """What a pass should not keep silent about."""
    name, notes = derivative.name, []
    if judged.all_zero:
        notes.append(f"the Jacobian of {name} is all zeros at every point, which shows little")
    for survey in surveys:
        drawn = survey.drawn.get(derivative, [])
        if survey.cut_short:
            notes.append(f"the check of {name} ended early: {survey.cut_short}")
        elif survey.reach and (drawn.count(False) > sum(drawn) or judged.points < POINTS // 2):
            share = f"only {sum(drawn)} of {count(len(drawn), 'ordinary point')} were conclusive"
            if not all(drawn) or None in survey.reasons:
                notes.append(f"{share} for {name}: {survey.reason(derivative)}")
    return notes


def reach(surveys: Surveys) -> Reach | None:
    reaches = [survey.reach for _, survey in surveys if survey.reach]
    for other in reaches[1:]:
        reaches[0].absorb(other)
    return next(iter(reaches), None)


def covered(judged: Judged, found: Coverage) -> Judged:
    if found.unmeasured and not found.total:
        return judged
    unreached = tuple(map(str, found.unreached))
    return replace(judged, branches=(found.reached, found.total), unreached=unreached)


def unreached_note(function: str, found: Coverage) -> list[str]:
    if found.reached == found.total:
        return []
    places = [str(branch) for branch in found.unreached]
    more = f", and {len(places) - _MOST_NAMED} more" if len(places) > _MOST_NAMED else ""
    where = f": {', '.join(places[:_MOST_NAMED])}{more}" if places else ""
    where += f" ({found.unmeasured})" if found.unmeasured else ""
    return [f"no point reached {found.total - found.reached} of the branches of {function}{where}"]


def _is_this_rustc_s_habit(job: Job, fault: Fault, asked: Request) -> bool:
    """A bug that every reverse-mode test would report, and so hide all others behind it."""
    known = Feature.RETURN_SEED not in job.toolchain.features
    return known and not asked.any_dret and diagnosis.ignores_dret(fault)


def failure_of(job: Job, problem: Fault | Crash, asked: Request) -> Failure:
    derivative = problem.witness.derivative if isinstance(problem, Fault) else problem.derivative
    comment = directives.leader(Path(derivative.path) if derivative.path else job.case.path)
    if isinstance(problem, Fault):
        return diagnosis.failure(problem, asked, comment)
    point = problem.point
    failure = execute.died(job, problem.death.command, problem.death.outcome)
    summary = failure.summary.replace("the test program", derivative.name, 1)
    return replace(
        failure,
        summary=f"{summary}, at a point where {point.function.name} returns",
        evidence=(*failure.evidence, diagnosis.replay(derivative.name, point, asked, comment)),
        line=derivative.line,
    )

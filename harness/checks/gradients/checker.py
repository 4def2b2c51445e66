"""From a test's directives and derivatives to the one `gradcheck` check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness import directives
from harness.base.errors import Unsupported, did_you_mean
from harness.checks import execute
from harness.checks.gradients import diagnosis, driver, points, request, survey
from harness.checks.gradients.compare import Fault
from harness.checks.gradients.driver import Driver, Source
from harness.checks.gradients.request import Request
from harness.checks.gradients.survey import Crash, Survey
from harness.directives import Directive
from harness.job import Failed, Findings, Job, wanted_for_all
from harness.model.registry import Extra
from harness.model.results import Check, Failure, Kind
from harness.model.signatures import Derivative, Function, Undriven
from harness.pipelines.build import Build
from harness.toolchains.model import Feature
from harness.triage.classify import classify

NAME = Extra.GRADCHECK.value
_SEED_IGNORED = (
    "this rustc ignores `dret`, the seed of an Active return, so gradients are right for dret=1 "
    "only; `gradcheck: dret=any` fails on that"
)


@dataclass(frozen=True)
class Order:
    request: Request
    # None where a flag or `checks:` asked.
    directive: Directive | None

    def covers(self, derivative: Derivative | Undriven) -> bool:
        return self.request.name is None or self.request.name in derivative.names


def check(job: Job, build: Build) -> Findings:
    try:
        return _check(job, build)
    except Unsupported as error:
        return Findings((Check.unchecked(NAME, str(error)),))
    except Failed as failed:
        return Findings((Check.of(NAME, failed.failure),))


def _check(job: Job, build: Build) -> Findings:
    source, orders = driver.read(job, build), orders_of(job)
    functions = chosen(job, source, orders)
    undriven = [item for item in source.undriven if any(order.covers(item) for order in orders)]
    drivers = []
    for built in _build(job, build, source, functions, job.folder / NAME) if functions else ():
        if isinstance(built, Driver):
            drivers.append(built)
        else:
            undriven.append(built)
    _refuse_undriven(job, orders, undriven, [f for built in drivers for f in built.functions])
    notes = [f"{NAME}: {item.name} is unchecked: {item.reason}" for item in undriven]
    if not drivers:
        return Findings(not_applicable=(NAME,), notes=tuple(notes))
    found = examine(job, drivers, orders)
    return replace(found, notes=(*notes, *found.notes))


def orders_of(job: Job) -> list[Order]:
    orders = [Order(request.parse(item.value), item) for item in job.case.directives.all(NAME)]
    if Extra.GRADCHECK in wanted_for_all(job.case, job.options) and all(
        order.request.name for order in orders
    ):
        orders.append(Order(Request(), None))
    return orders


def chosen(job: Job, source: Source, orders: Sequence[Order]) -> list[Function]:
    """The functions, each with those of its derivatives that are asked for. Raises FileError."""
    known: list[Derivative | Undriven] = [d for f in source.functions for d in f.derivatives]
    known += source.undriven
    for order in orders:
        if order.directive is None:
            continue
        try:
            if not known:
                raise ValueError("the test declares no derivative")
            if (name := order.request.name) and not any(map(order.covers, known)):
                hint = did_you_mean(name, {name for item in known for name in item.names})
                listed = f"; there are {', '.join(item.name for item in known)}"
                raise ValueError(f"no derivative is called `{name}`{hint or listed}")
            for function in source.functions:
                if any(map(order.covers, function.derivatives)):
                    points.validate(function, order.request)
        except ValueError as error:
            raise job.case.directives.error(order.directive, f"`{NAME}`: {error}") from None
    functions = (
        replace(f, derivatives=tuple(d for d in f.derivatives if any(o.covers(d) for o in orders)))
        for f in source.functions
    )
    return [function for function in functions if function.derivatives]


def _build(
    job: Job, build: Build, source: Source, functions: Sequence[Function], folder: Path
) -> Iterator[Driver | Undriven]:
    """One driver for all. If that does not compile, one for each, to learn which is at fault."""
    compiled = driver.compile(job, build, source, functions, folder)
    if compiled.ok:
        try:
            yield Driver.link(job, compiled, functions)
            return
        except Failed as failed:
            if failed.failure.kind is not Kind.COMPILE_ERROR:
                raise
            reason = failed.failure.summary
    elif len(functions) > 1:
        for at, function in enumerate(functions):
            yield from _build(job, build, source, [function], folder / str(at))
        return
    else:
        stage = compiled.stages[-1]
        if (refusal := classify(stage.outcome, stage.program)).kind is not Kind.COMPILE_ERROR:
            failure = job.explain(compiled)
            summary = f"in the driver for {functions[0].name}: {failure.summary}"
            raise Failed(replace(failure, summary=summary, line=functions[0].derivatives[0].line))
        reason = f"its driver does not compile: {refusal.summary}"
    yield from (Undriven(d.name, reason, d.names) for f in functions for d in f.derivatives)


def _refuse_undriven(
    job: Job, orders: Sequence[Order], undriven: Sequence[Undriven], driven: Sequence[Function]
) -> None:
    for order in orders:
        # A generic function need not take both floats, unless the directive names the instance.
        generics = {_generic(d.name) for f in driven for d in f.derivatives if order.covers(d)}
        for item in undriven:
            if order.directive and order.covers(item) and _generic(item.name) not in generics:
                cause = f"`{NAME}` cannot drive `{item.name}`: {item.reason}"
                raise job.case.directives.error(order.directive, cause)


def _generic(name: str) -> str:
    return name.partition("::<")[0]


def surveys(built: Driver, orders: Sequence[Order]) -> Iterator[tuple[Function, Order, Survey]]:
    """A point serves all of its function's derivatives, so that each is a witness to the others."""
    for function in built.functions:
        own = [order for order in orders if any(map(order.covers, function.derivatives))]
        named = [order for order in own if order.request.name]
        # A directive that says where to draw knows the domain better than the defaults do.
        if not all(points.is_pinned(function, order.request) for order in named):
            own = named
        for order in sorted(own, key=lambda order: order.request.name is None):
            yield function, order, survey.run(built, function, order.request)


def examine(job: Job, drivers: Sequence[Driver], orders: Sequence[Order]) -> Findings:
    proved: set[Derivative] = set()
    owed: list[str] = []
    doubted: list[str] = []
    wrong_dret = None
    habits: tuple[str, ...] = ()
    for function, order, found in (each for built in drivers for each in surveys(built, orders)):
        if found.problem:
            return Findings((Check.of(NAME, failure_of(job, found.problem, order.request)),))
        if found.wrong_dret and _is_this_rustc_s_habit(job, found.wrong_dret, order.request):
            habits = (_SEED_IGNORED,)
        elif found.wrong_dret:
            wrong_dret = wrong_dret or failure_of(job, found.wrong_dret, order.request)
        proved |= set(+found.conclusive)
        for derivative in filter(order.covers, function.derivatives):
            # Each directive that names a derivative must itself reach a conclusion.
            if found.conclusive[derivative] or (derivative in proved and not order.request.name):
                continue
            remark = f"no point was conclusive for {derivative.name}: {found.reason(derivative)}"
            (owed if order.directive else doubted).append(remark)
    if not wrong_dret and (owed or not proved):
        return Findings((Check.unchecked(NAME, "; ".join(owed + doubted)),))
    notes = tuple(f"{NAME}: {remark}" for remark in (*owed, *doubted, *habits))
    return Findings((Check.of(NAME, wrong_dret),), notes=notes)


def _is_this_rustc_s_habit(job: Job, fault: Fault, asked: Request) -> bool:
    """A bug that every reverse-mode test would report, and so hide all others behind it."""
    known = Feature.RETURN_SEED not in job.toolchain.features
    return known and not asked.any_dret and diagnosis.ignores_dret(fault)


def failure_of(job: Job, problem: Fault | Crash, asked: Request) -> Failure:
    comment = directives.leader(job.case.path)
    if isinstance(problem, Fault):
        return diagnosis.failure(problem, asked, comment)
    derivative, point = problem.derivative, problem.point
    failure = execute.died(job, problem.death.command, problem.death.outcome)
    summary = failure.summary.replace("the test program", derivative.name, 1)
    return replace(
        failure,
        summary=f"{summary}, at a point where {point.function.name} returns",
        evidence=(*failure.evidence, diagnosis.replay(derivative.name, point, asked, comment)),
        line=derivative.line,
    )

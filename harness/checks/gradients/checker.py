"""From a test's directives and derivatives to the `gradcheck` check, and a verdict on each."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from harness.base.errors import Unsupported
from harness.checks.gradients import building, driver, survey, verdicts
from harness.checks.gradients.coverage import Reach
from harness.checks.gradients.driver import Driver
from harness.checks.gradients.orders import NAME as NAME
from harness.checks.gradients.orders import Order as Order
from harness.checks.gradients.orders import chosen as chosen
from harness.checks.gradients.orders import for_function, waiver
from harness.checks.gradients.orders import orders_of as orders_of
from harness.checks.gradients.survey import Survey
from harness.checks.gradients.verdicts import failure_of as failure_of
from harness.job import Failed, Findings, Job
from harness.model.results import Check, CheckState, Failure, Judged
from harness.model.signatures import Derivative, Function, Undriven
from harness.pipelines.build import Build

_GUESSED = re.compile(r"::<f(32|64)>$")
Found = Derivative | Undriven


@dataclass
class _Ledger:
    # Twins are equal, so they are told apart by identity.
    judged: dict[int, Judged] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Each after whether it is in `dret` alone. The first of the others is the check's own.
    failures: list[tuple[bool, Failure]] = field(default_factory=list)

    def leave(self, item: Found, reason: str, *, waived: bool = False) -> None:
        judged = replace(_unchecked(item, reason), waived=waived)
        self.judged[id(item)] = judged
        self.notes.append(f"{item.name} is unchecked: {reason}")

    def fail(self, item: Found, failure: Failure) -> None:
        self.judged[id(item)] = verdicts.failed(_unchecked(item, ""), failure)
        self.failures.append((False, failure))

    def findings(self, listed: Sequence[Found]) -> Findings:
        seen: Counter[str] = Counter()
        derivatives = []
        for judged in filter(None, (self.judged.get(id(item)) for item in listed)):
            seen[name := judged.name] += 1
            derivatives.append(
                replace(judged, name=f"{name}#{seen[name]}" if seen[name] > 1 else name)
            )
        notes = tuple(f"{NAME}: {note}" for note in dict.fromkeys(self.notes))
        found = Findings(notes=notes, derivatives=tuple(derivatives))
        if self.failures:
            _, failure = min(self.failures, key=lambda each: each[0])
            return replace(found, checks=(Check.of(NAME, failure),))
        if owed := [d for d in derivatives if d.state is CheckState.UNCHECKED and not d.waived]:
            reasons = (d.reason if d.name in d.reason else f"{d.name}: {d.reason}" for d in owed)
            return replace(found, checks=(Check.unchecked(NAME, "; ".join(reasons)),))
        if all(judged.waived for judged in derivatives):
            return replace(found, not_applicable=(NAME,))
        return replace(found, checks=(Check.of(NAME, None),))


def _unchecked(item: Found, reason: str) -> Judged:
    return Judged(item.name, CheckState.UNCHECKED, reason=reason, path=item.path, line=item.line)


def check(job: Job, build: Build) -> Findings:
    try:
        source = driver.read(job, build)
    except Unsupported as error:
        return Findings((Check.unchecked(NAME, str(error)),))
    except Failed as failed:
        return Findings((Check.of(NAME, failed.failure),))
    orders, ledger = orders_of(job), _Ledger()
    functions = chosen(job, source, orders)
    listed: list[Found] = [d for function in source.functions for d in function.derivatives]
    listed += source.undriven
    for item in listed:
        if reason := waiver(orders, item):
            ledger.leave(item, reason, waived=True)
    undriven: list[tuple[Found, str]] = [
        (item, item.reason) for item in source.undriven if id(item) not in ledger.judged
    ]
    drivers = []
    try:
        folder = job.folder / NAME
        for built in building.drivers(job, build, source, functions, folder) if functions else ():
            if isinstance(built, Driver):
                drivers.append(built)
            elif isinstance(built.cause, Failure):
                ledger.fail(built.derivative, built.cause)
            else:
                undriven.append((built.derivative, built.cause))
        _leave_undriven(job, orders, undriven, drivers, ledger)
        _examine(job, drivers, orders, ledger)
    except Unsupported as error:
        for item in listed:
            ledger.judged.setdefault(id(item), _unchecked(item, str(error)))
        if not ledger.failures:
            return replace(ledger.findings(listed), checks=(Check.unchecked(NAME, str(error)),))
    return ledger.findings(listed)


def _leave_undriven(
    job: Job,
    orders: Sequence[Order],
    undriven: Sequence[tuple[Found, str]],
    drivers: Sequence[Driver],
    ledger: _Ledger,
) -> None:
    """A directive that asks for one of them is at fault."""
    driven = [d for built in drivers for function in built.functions for d in function.derivatives]
    for item, reason in undriven:
        own = [order for order in orders if order.covers(item)]
        siblings = [d for d in driven if _generic(d.name) == _generic(item.name)]
        is_guessed = _GUESSED.search(item.name) or (isinstance(item, Undriven) and item.guessed)
        # A generic function need not take both floats, unless a directive names the instance.
        if is_guessed and all(any(map(order.covers, siblings)) for order in own):
            continue
        ledger.leave(item, reason)
        if directive := next(filter(None, (order.directive for order in own)), None):
            cause = f"`{NAME}` cannot drive `{item.name}`: {reason}"
            ledger.failures.append(
                (False, Failure.of_file(job.case.directives.error(directive, cause)))
            )


def _generic(name: str) -> str:
    return name.partition("::<")[0]


def surveys(built: Driver, orders: Sequence[Order]) -> Iterator[tuple[Function, Order, Survey]]:
    for function in built.functions:
        for order in for_function(function, orders):
            yield function, order, survey.run(built, function, order.request)


def examine(job: Job, drivers: Sequence[Driver], orders: Sequence[Order]) -> Findings:
    _examine(job, drivers, orders, ledger := _Ledger())
    return ledger.findings([d for built in drivers for f in built.functions for d in f.derivatives])


def _examine(job: Job, drivers: Sequence[Driver], orders: Sequence[Order], ledger: _Ledger) -> None:
    """Branches are named last, so that the copy which that takes is built meanwhile."""
    reaches = []
    with ThreadPoolExecutor(1) as aside:
        for built, function in ((each, f) for each in drivers for f in each.functions):
            if (reach := _judge(job, built, function, orders, ledger)) and built.lines:
                test, copy = built.lines
                if reach.needs_lines(test):
                    copy.prepare(aside)
                reaches.append((function, reach, built.lines))
    for function, reach, lines in reaches:
        coverage = reach.coverage(*lines)
        ledger.notes += verdicts.unreached_note(function.name, coverage)
        for key in map(id, function.derivatives):
            if ledger.judged[key].state is CheckState.PASSED:
                ledger.judged[key] = verdicts.covered(ledger.judged[key], coverage)


def _judge(
    job: Job, built: Driver, function: Function, orders: Sequence[Order], ledger: _Ledger
) -> Reach | None:
    """Gives what the points reached, if a derivative passed."""
    own: list[tuple[Order, Survey]] = []
    judged: dict[Derivative, Judged] = {}
    for order in for_function(function, orders):
        own.append((order, survey.run(built, function, order.request)))
        if {d for _, found in own for d in found.problems} >= {*function.derivatives}:
            break
    for derivative in function.derivatives:
        judged[derivative], notes = verdicts.of_derivative(job, derivative, own)
        ledger.notes += notes
    wrong = dict.fromkeys(d for _, found in own for d in found.problems)
    for derivative in wrong | dict.fromkeys(function.derivatives):
        if failure := judged[derivative].failure:
            ledger.failures.append((derivative not in wrong, failure))
    ledger.judged |= {id(d): judged[d] for d in function.derivatives}
    has_passed = any(one.state is CheckState.PASSED for one in judged.values())
    return verdicts.reach(own) if has_passed else None

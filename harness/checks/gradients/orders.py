"""Which of a test's derivatives its directives and the flags ask for, and at which points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.base.errors import did_you_mean
from harness.checks.gradients import points
from harness.directives import Directive
from harness.job import Job, wanted_for_all
from harness.model import requests
from harness.model.registry import Extra
from harness.model.request_values import canonical
from harness.model.requests import Request
from harness.model.signatures import Derivative, Function, Undriven
from harness.seams import Source

NAME = Extra.GRADCHECK.value


@dataclass(frozen=True)
class Order:
    request: Request
    # None where a flag or `checks:` asked.
    directive: Directive | None

    def covers(self, derivative: Derivative | Undriven) -> bool:
        name = self.request.name
        return name is None or name in map(canonical, (derivative.name, *derivative.names))


def orders_of(job: Job) -> list[Order]:
    orders = [Order(requests.parse(item.value), item) for item in job.case.directives.all(NAME)]
    is_for_all = Extra.GRADCHECK in wanted_for_all(job.case, job.options)
    only_waives = all(order.request.waiver for order in orders)
    if (is_for_all or only_waives) and all(order.request.name for order in orders):
        orders.append(Order(Request(), None))
    return orders


def waiver(orders: Sequence[Order], derivative: Derivative | Undriven) -> str:
    """Why the test leaves it unchecked, if it does."""
    own = [order for order in orders if order.covers(derivative)]
    if not own:
        return "the test's directives name only other derivatives"
    return next(filter(None, (order.request.waiver for order in own)), "")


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
        replace(f, derivatives=tuple(d for d in f.derivatives if not waiver(orders, d)))
        for f in source.functions
    )
    return [function for function in functions if function.derivatives]


def for_function(function: Function, orders: Sequence[Order]) -> list[Order]:
    """A point serves all of its function's derivatives, so that each is a witness to the others."""
    own = [o for o in orders if any(map(o.covers, function.derivatives)) and not o.request.waiver]
    named = [order for order in own if order.request.name]
    # A directive that says where to draw knows the domain better than the defaults do.
    if not all(points.is_pinned(function, order.request) for order in named):
        own = named
    return sorted(own, key=lambda order: order.request.name is None)

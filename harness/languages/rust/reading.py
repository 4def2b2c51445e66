"""From a crate's declarations, and what directives say of them, to the functions to drive."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

from tree_sitter import Node

from harness import cases
from harness.languages.rust import instances, names
from harness.languages.rust.access import Access, raw
from harness.languages.rust.declarations import Declaration
from harness.languages.rust.instances import Instance
from harness.languages.rust.names import Item, name_of
from harness.languages.rust.shapes import Shapes
from harness.languages.rust.written import Written, generics, parts
from harness.model.requests import Request
from harness.model.signatures import (
    UNIT,
    Activity,
    CannotDrive,
    Derivative,
    Function,
    Mode,
    Passing,
    Scalar,
    Undriven,
)

_UNREADABLE = "it is declared in a macro that rustc cannot expand, or the parser cannot read it"
_TOO_DEEP = "its types nest too deeply"
_Found = TypeVar("_Found", Derivative, Undriven)


@dataclass(frozen=True)
class Site:
    """Where and how a function's entries can call it: from its own scope, private or not."""

    # The byte after the item that holds the function.
    offset: int
    # With `{}` for the function's name, or a derivative's.
    path: str
    own_name: str
    access: Access | None = None


class Reader:
    def __init__(self, requests: Sequence[Request]) -> None:
        self.functions: list[Function] = []
        self.sites: dict[str, Site] = {}
        self.undriven: list[Undriven] = []
        self._requests = requests

    def read(self, declared: Sequence[Declaration], prefix: Sequence[str]) -> None:
        """`prefix` begins the names of its derivatives."""
        for item, group in groupby(declared, lambda one: one.function):
            own = [replace(one, scopes=(*prefix, *one.scopes)) for one in group]
            try:
                if item is None:
                    raise CannotDrive(_UNREADABLE)
                self._read_function(item, own)
            except (CannotDrive, RecursionError) as error:
                reason = str(error) if isinstance(error, CannotDrive) else _TOO_DEEP
                for one in own:
                    spellings = _spellings(one.scopes, [one.name], [""])
                    self.undriven.append(_placed(Undriven(_name(one), reason, spellings), one))

    def _read_function(self, item: Item, declared: Sequence[Declaration]) -> None:
        function, scopes = Written(item.crate, item.node), declared[0].scopes
        holder = item.node.parent.parent if item.node.parent else None
        owner = holder if holder and holder.type in ("impl_item", "trait_item") else None
        own_names = [name_of(item.node), *(one.name for one in declared)]
        spellings = _spellings(scopes, own_names, [""])
        asked = [r for r in self._requests if "::".join(names.segments(r.name or "")) in spellings]
        general = [r for r in self._requests if r.name is None or (r in asked and not r.instance)]
        guesses = instances.guessed(function, owner)
        named: dict[str, tuple[Instance, list[Request]]] = {}
        for request in (request for request in asked if request.instance):
            label, name = instances.label(request.instance), request.name or ""
            try:
                instance = next((one for one in guesses if label in one.labels), None)
                instance = instance or instances.named(function, owner, request.instance)
                named.setdefault(instance.labels[0], (instance, []))[1].append(request)
            except CannotDrive as reason:
                self.undriven.append(Undriven(name, str(reason), frozenset({name})))
        # A test that names its instances, and asks for no more, has no others.
        for instance in guesses if general or not asked else ():
            if (label := instance.labels[0]) not in named:
                self._read_instance(function, owner, declared, instance, general, bool(label))
        for instance, its in named.values():
            self._read_instance(function, owner, declared, instance, [*general, *its], False)

    def _read_instance(
        self,
        written: Written,
        owner: Node | None,
        declared: Sequence[Declaration],
        instance: Instance,
        requests: Sequence[Request],
        is_guess: bool,
    ) -> None:
        bound = dict(instance.bound)
        if owner and owner.type == "impl_item":
            bound["Self"] = replace(written, node=owner, bound=instance.bound)["type"]
        written, own = replace(written, bound=bound), name_of(written.node)
        scopes, label = declared[0].scopes, instance.labels[0]
        signature: tuple[Function, Site] | CannotDrive
        try:
            signature = _signature(written, owner, declared, requests)
        except CannotDrive as reason:
            signature = reason
        derivatives = []
        for one in declared:
            spellings = _spellings(scopes, [one.name, own], ["", *instance.labels])
            spellings |= {
                request.name
                for request in requests
                if request.name and names.segments(request.name)[-1] in (one.name, own)
            }
            try:
                if isinstance(signature, CannotDrive):
                    raise signature
                derivative = _derivative(one, signature[0], _name(one) + label, spellings)
                derivatives.append(_placed(derivative, one))
            except CannotDrive as reason:
                undriven = Undriven(_name(one) + label, str(reason), spellings, is_guess)
                self.undriven.append(_placed(undriven, one))
        if derivatives and not isinstance(signature, CannotDrive):
            name = "::".join((*scopes, own)) + label
            while name in self.sites:  # as in two impls of one generic type
                name += "'"
            self.functions.append(replace(signature[0], name=name, derivatives=tuple(derivatives)))
            self.sites[name] = signature[1]


def _name(declared: Declaration) -> str:
    return "::".join((*declared.scopes, declared.name))


def _spellings(scopes: Sequence[str], own: Sequence[str], labels: Sequence[str]) -> frozenset[str]:
    return frozenset(
        "::".join((*scopes[start:], name)) + label
        for start in range(len(scopes) + 1)
        for name in own
        for label in labels
    )


def _placed(derivative: _Found, declared: Declaration) -> _Found:
    if declared.offset is None or declared.function is None:
        return derivative
    crate = declared.function.crate.original
    path, line = crate.joined.line(declared.offset)
    is_the_test = path == crate.joined.path and not crate.alias
    return replace(derivative, line=line, path="" if is_the_test else str(cases.shown(path)))


def _activities(declared: Declaration, count: int) -> tuple[int, list[Activity]]:
    """Its width; and the activity of each argument, and then of the result."""
    words = list(declared.words)
    width = int(words.pop(0)) if words and re.fullmatch("[0-9]{1,9}", words[0]) else 1
    try:
        activities = [Activity("Const" if word == "None" else word) for word in words]
    except ValueError:
        raise CannotDrive(f"the driver does not know all of {', '.join(words)}") from None
    if len(activities) not in (count, count + 1):
        raise CannotDrive("its activities do not match its arguments")
    return width, [*activities, Activity.CONST][: count + 1]


def _signature(
    written: Written, owner: Node | None, declared: Sequence[Declaration], asked: Sequence[Request]
) -> tuple[Function, Site]:
    access = Access(Item(written.crate, owner or written.node))
    constructors: dict[str, str] = {}
    for path, name in (pair for request in asked for pair in request.constructors.items()):
        if constructors.setdefault(path, name) != name:
            raise CannotDrive(f"`{path}` is made by both `{constructors[path]}` and `{name}`")
    shapes = Shapes(access, constructors, [name for request in asked for name in request.builders])
    nodes = [*filter(written.crate.configuration.keeps, parts(written["parameters"].node))]
    rows = [_activities(one, len(nodes))[1] for one in declared]
    *active, is_used = (set(column) != {Activity.CONST} for column in zip(*rows, strict=True))
    parameters = tuple(
        replace(shapes, is_active=active[at]).parameter(written.at(node), at)
        for at, node in enumerate(nodes)
    )
    returned = written.get("return_type")
    returns = Shapes(access, is_read=True, is_active=is_used).value(returned) if returned else UNIT
    return Function("", parameters, returns, ()), _site(written, owner, access)


def _site(written: Written, owner: Node | None, access: Access) -> Site:
    given = [access.spell(written.bound[name_of(p)]) for p in generics(written.node)]
    path = "{}" + (f"::<{', '.join(given)}>" if given else "")
    item, offset = access.site, (owner or written.node).end_byte
    if owner:
        sides = [access.spell(written.bound["Self"])]
        if owner.type == "trait_item":
            its = [access.spell(written.bound[name_of(p)]) for p in generics(owner)]
            sides.append(f"{access.path(item)}<{', '.join(its)}>")
        elif trait := written.at(owner).get("trait"):
            sides.append(access.spell(trait))
        path = f"<{' as '.join(sides)}>::{path}"
    if item.crate.written:
        # A macro wrote it, so its entries go at the end of the nearest module that is written out.
        if item.is_local:
            raise CannotDrive("a macro declares it inside a function")
        module, rest = names.module_at(item.crate.written, item.modules)
        offset = module.body.end_byte - 1 if module.node.parent else len(module.crate.joined.code)
        path = path if owner else "::".join((*map(raw, rest), path))
    return Site(offset, path, raw(name_of(written.node)), access)


def _derivative(
    declared: Declaration, function: Function, name: str, spellings: frozenset[str]
) -> Derivative:
    width, (*activities, result) = _activities(declared, len(function.parameters))
    for parameter, activity in zip(function.parameters, activities, strict=True):
        if activity.packs_lanes and parameter.passing is not Passing.SLICE:
            raise CannotDrive(f"{activity} has no room for its lanes in `{parameter.name}`")
        if activity is Activity.ACTIVE and parameter.passing is not Passing.VALUE:
            raise CannotDrive(f"`{parameter.name}` is Active, but is not passed by value")
        if activity is Activity.ACTIVE and width > 1:
            raise CannotDrive(f"it returns one gradient of `{parameter.name}` for {width} lanes")
    if result.startswith("Active") and not isinstance(function.returns, Scalar):
        raise CannotDrive(f"only a float can be an {result} return value")
    if result.packs_lanes and width > 1:
        raise CannotDrive(f"{result} has no room for its lanes in the return value")
    derivative = Derivative(
        name,
        declared.mode,
        width,
        tuple(activities),
        result,
        returns_primal=function.returns != UNIT and not result.drops_primal,
        names=spellings,
        has_dret=declared.mode is Mode.REVERSE and result is not Activity.CONST,
    )
    function.refuse_if_empty(derivative)
    return derivative

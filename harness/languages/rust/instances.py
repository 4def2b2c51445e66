"""The instances at which a generic function is checked: those guessed, and those named."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from harness.languages.rust import names
from harness.languages.rust.cfg import text
from harness.languages.rust.names import Item, name_of
from harness.languages.rust.written import Written, generics, parts
from harness.model.request_values import canonical
from harness.model.signatures import CannotDrive

_REALS = ("f64", "f32")
_CONSTANT = "3"
_MOST_GUESSES = 8


@dataclass(frozen=True)
class Instance:
    bound: Mapping[str, Written]
    # What follows the function's name: as it is shown, and then in the other ways of saying it.
    labels: tuple[str, ...]


def parameters(function: Node, owner: Node | None) -> list[tuple[str, Node]]:
    """The impl's and then the function's own. A trait's default method has `Self` first."""
    own = [(name_of(p), p) for item in filter(None, (owner, function)) for p in generics(item)]
    return [("Self", owner), *own] if owner and owner.type == "trait_item" else own


def guessed(function: Written, owner: Node | None) -> list[Instance]:
    """A type is each that has the crate's traits which it needs, or else each float."""
    declared = parameters(function.node, owner)
    choices = [_choices(function, owner, name, node) for name, node in declared]
    found = []
    for row in range(min(max(map(len, choices), default=1), _MOST_GUESSES)):
        given = [options[row % len(options)] for options in choices]
        full = label([text(one.node) for one in given])
        types = {str(one) for one in given} - {_CONSTANT}
        short = label(sorted(types)) if len(types) <= 1 else full
        bound = {name: one for (name, _), one in zip(declared, given, strict=True)}
        found.append(Instance(bound, (short, full)))
    return found


def named(function: Written, owner: Node | None, arguments: Sequence[str]) -> Instance:
    declared = [name for name, _ in parameters(function.node, owner)]
    if len(arguments) != len(declared):
        listed = f": {', '.join(declared)}" if declared else ""
        plural = "s" * (len(declared) != 1)
        raise CannotDrive(f"it takes {len(declared)} generic argument{plural}{listed}")
    given = map(function.parse, arguments)
    return Instance(dict(zip(declared, given, strict=True)), (label(arguments),))


def label(arguments: Sequence[str]) -> str:
    return canonical(f"::<{', '.join(arguments)}>") if arguments else ""


def _choices(function: Written, owner: Node | None, name: str, node: Node) -> list[Written]:
    if node.type == "const_parameter":
        return [function.parse(_CONSTANT)]
    if node.type == "trait_item":
        traits = [function.at(node)["name"]]
    else:
        traits = [function.at(bound) for bound in _bounds(function.node, owner, name, node)]
    found = implementors(traits)
    reals = [real for real in _REALS if real in map(str, found)]
    return found if found and not reals else [function.parse(real) for real in reals or _REALS]


def _bounds(function: Node, owner: Node | None, name: str, parameter: Node) -> Iterator[Node]:
    holders = [parameter]
    for item in filter(None, (owner, function)):
        for clause in (child for child in item.children if child.type == "where_clause"):
            holders += [p for p in parts(clause) if text(p.child_by_field_name("left")) == name]
    for holder in holders:
        yield from parts(holder.child_by_field_name("bounds"))


def implementors(traits: Sequence[Written]) -> list[Written]:
    """The types, not generic themselves, that have each of those traits whose source is known."""
    lists = [found for trait in traits if (found := list(_having(trait)))]
    return [
        one
        for one in (lists[0] if lists else ())
        if all(any(map(one.is_like, others)) for others in lists[1:])
    ]


def _having(written: Written) -> Iterator[Written]:
    trait = written.meaning()[1]
    if not isinstance(trait, Item):
        return
    own = written.crate
    if b"macro_rules" in own.joined.code:
        own = own.expanded or own
    for crate in [own] if own.original is trait.crate.original else [own, trait.crate]:
        for item in names.everywhere(names.root(crate), "impl_item"):
            impl = written.enter(item, {})
            its = impl.get("trait")
            if its and not generics(item.node) and its.is_like(written):
                yield impl["type"]

"""The functions that a directive names to make a value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from harness.languages.rust import names
from harness.languages.rust.access import Access, raw
from harness.languages.rust.cfg import text
from harness.languages.rust.files import ancestors
from harness.languages.rust.names import Item, name_of
from harness.languages.rust.written import Written, generics, parts
from harness.model.signatures import CannotDrive

_CONTAINERS = ("Vec", "VecDeque", "Box", "Rc", "Arc", "Option", "Result")
_CONTAINER_NODES = ("reference_type", "pointer_type", "array_type")
# A point at which a constructor fails is outside the domain.
_UNWRAPPING = {"Option": ".unwrap()", "Result": ".ok().unwrap()"}


@dataclass(frozen=True)
class Constructor:
    # As the directive has it.
    name: str
    returns: Written
    # None for one whose source is unknown, such as std's. It is called with no arguments.
    definition: Written | None = None
    unwrapping: str = ""

    @property
    def parameters(self) -> list[tuple[str, Written]]:
        if self.definition is None:
            return []
        found = [self.definition.at(node) for node in parts(self.definition["parameters"].node)]
        if any(one.node.type != "parameter" for one in found):
            raise CannotDrive(f"`{self.name}` takes `self`, so it cannot make the first value")
        return [(names.segments(text(one["pattern"].node))[0], one["type"]) for one in found]

    def call(self, access: Access) -> str:
        """With `{}` for the arguments."""
        if (function := self.definition) is None:
            return f"{self.name}()"
        item = Item(function.crate, function.node)
        impl = next((node for node in ancestors(item.node) if node.type == "impl_item"), None)
        if impl is None:
            path = access.path(item)
        else:
            sides = [function.at(impl).get(side) for side in ("type", "trait")]
            path = f"<{' as '.join(map(access.spell, filter(None, sides)))}>"
            path += f"::{raw(name_of(item.node))}"
            if sides[1] is None:
                access.open(item)
        return f"{path}({{}}){self.unwrapping}"


def find(name: str, seen_from: Written, wanted: Written | None = None) -> Constructor:
    """`wanted` is the type that it is to make, from which its generic arguments follow."""
    *owner, own = names.segments(name)
    spelt = name.rpartition("::")[0]
    directive = seen_from.parse(spelt or "()")
    found = directive.find(name, names.FUNCTIONS)
    if isinstance(found, Item):
        return _of(name, directive.enter(found, {}), wanted)
    of_type = directive
    if wanted and owner and isinstance(item := wanted.meaning()[1], Item):
        # The function's module need not have imported the type.
        is_its_own = owner[-1] == name_of(item.node) or directive.is_like(wanted)
        of_type = wanted if is_its_own else directive
    if member := of_type.member(own, "function_item") if owner else None:
        return _of(name, member, wanted)
    is_foreign = owner and not isinstance(of_type.meaning()[1], Item)
    if wanted and (is_foreign or own == "default"):
        return Constructor(name, wanted)
    others = _candidates(of_type) if owner else []
    hint = f"; its type has {', '.join(others[:8])}" if others else ""
    raise CannotDrive(f"there is no function `{name}`{hint}")


def _of(name: str, function: Written, wanted: Written | None) -> Constructor:
    if (returns := function.get("return_type")) is None:
        raise CannotDrive(f"`{name}` returns nothing")
    unwrapping = _UNWRAPPING.get(_std_name(returns), "")
    if unwrapping and not (wanted and wanted.is_like(returns)):
        returns = returns.meaning()[0].arguments[0]
    else:
        unwrapping = ""
    if wanted:
        unknown = [name_of(parameter) for parameter in generics(function.node)]
        function = replace(function, bound={**function.bound, **returns.inferred(wanted, unknown)})
        returns = wanted if returns.is_like(wanted) else returns
    return Constructor(name, returns, function, unwrapping)


def choose(
    written: Written, named: str | None, builders: Sequence[str], site: Written, outermost: bool
) -> Constructor | None:
    """The one that makes this type. If `named` makes its elements instead, that is left to them.

    An argument's `outermost` type may be one that the constructor's only leads to, as a Vec does.
    """
    meant, item = written.meaning()
    if named:
        made = find(named, site, written)
        is_container = _std_name(meant) in _CONTAINERS or meant.node.type in _CONTAINER_NODES
        derefs = outermost and meant.node.type == "array_type" and _std_name(made.returns) == "Vec"
        if made.returns.is_like(written) or derefs or not is_container:
            return made
    for name in builders if isinstance(item, Item) else ():
        if find(name, site).returns.is_like(written):
            return find(name, site, written)
    return None


def needed(written: Written) -> str:
    """Why a type cannot be made without one."""
    example = [*_candidates(written), "make"][0]
    return (
        f"`{written}` is another crate's, and its private fields may have an invariant; "
        f"name a function that makes one, as in `build={example}`"
    )


def _candidates(written: Written) -> list[str]:
    meant, item = written.meaning()
    if not isinstance(item, Item):
        return []
    own = name_of(item.node)
    return [
        f"{own}::{name_of(function.node)}"
        for impl in meant.impls()
        if not impl.get("trait")
        for function in Item(impl.crate, impl.node).members("function_item")
        if _makes(function.node, own)
    ]


def _makes(function: Node, name: str) -> bool:
    returned = text(function.child_by_field_name("return_type"))
    takes = parts(function.child_by_field_name("parameters"))
    return ("Self" in returned or name in returned) and all(p.type == "parameter" for p in takes)


def _std_name(written: Written) -> str:
    found = written.meaning()[1]
    return found.rpartition("::")[2] if isinstance(found, str) else ""

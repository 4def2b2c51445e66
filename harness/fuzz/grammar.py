"""The constructs of grammar.toml, the trees that are made of them, and a tree's text."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cached_property
from importlib import resources

_HOLE = re.compile(r"<([EPQCBKIVSM])(?::([a-z,]+))?>")
_BRACKETED = re.compile(r"\([^()\[\]]*\)|\[[^()\[\]]*\]|<[\w, <>]*>")
# Between these, an operand needs no brackets of its own.
_OPENS = re.compile(r"(?:^|[(\[]|(?:[,;{}=]|=>|\S\||\bif|\bmatch|\breturn) )$")
_CLOSES = re.compile(r"$|[)\],;]| [{}]")
FLOATS, INDICES = ("t", "u"), ("i", "j")


class Sort(StrEnum):
    FLOAT = "E"
    CONDITION = "C"
    BLOCK = "B"
    CONSTANT = "K"
    INDEX = "I"
    VARIABLE = "V"
    SLICE = "S"
    MUTABLE_SLICE = "M"
    STATEMENT = "statement"


class Sight(Enum):
    """How much of the function a hole may use."""

    ALL = auto()
    NO_SLICES = auto()
    OWN_NAMES = auto()


@dataclass(frozen=True, slots=True)
class Scope:
    names: frozenset[str] = frozenset()
    sight: Sight = Sight.ALL

    def enter(self, hole: "Hole") -> "Scope":
        if hole.sight is Sight.OWN_NAMES:
            return Scope(hole.names, hole.sight)
        return Scope(self.names | hole.names, hole.sight if self.sight is Sight.ALL else self.sight)

    def admits(self, construct: "Construct") -> bool:
        return self.sight is Sight.ALL or not construct.uses_arguments


@dataclass(frozen=True, slots=True)
class Hole:
    sort: Sort
    names: frozenset[str] = frozenset()
    sight: Sight = Sight.ALL
    # An operator or a method would take only a part of what fills it.
    is_tight: bool = False


@dataclass(frozen=True, eq=False)
class Construct:
    name: str
    sort: Sort
    holes: tuple[Hole, ...]
    # The text around the holes.
    pieces: tuple[str, ...]

    @cached_property
    def family(self) -> str:
        return self.name.partition(".")[0]

    @cached_property
    def uses_arguments(self) -> bool:
        slices = any(hole.sort in (Sort.SLICE, Sort.MUTABLE_SLICE) for hole in self.holes)
        return slices or "n" in words("".join(self.pieces))


@dataclass(frozen=True, slots=True)
class Node:
    # None for a block, whose children are its statements.
    construct: Construct | None
    children: "tuple[Tree, ...]" = ()

    @property
    def holes(self) -> tuple[Hole, ...]:
        return self.construct.holes if self.construct else (_STATEMENT,) * len(self.children)


# A leaf is its own text.
Tree = Node | str
_STATEMENT = Hole(Sort.STATEMENT)


@dataclass(frozen=True, slots=True)
class State:
    value: str
    terms: list[str]
    # What the tables and the findings call it, where it may matter to a failure.
    feature: str = ""


def words(text: str) -> set[str]:
    """The names of one letter, which are those of the arguments and variables."""
    return set(re.findall(r"(?<![\w'])(?<!\w\.)[a-z]\b", text))


def _construct(name: str, sort: Sort, template: str) -> Construct:
    holes = []
    for found in _HOLE.finditer(template):
        sight = {"P": Sight.NO_SLICES, "Q": Sight.OWN_NAMES}.get(found[1], Sight.ALL)
        names = frozenset(found[2].split(",") if found[2] else ())
        is_loose = _OPENS.search(template[: found.start()]) and _CLOSES.match(template, found.end())
        hole_sort = Sort(found[1]) if sight is Sight.ALL else Sort.FLOAT
        is_operand = hole_sort in (Sort.FLOAT, Sort.INDEX)
        holes.append(Hole(hole_sort, names, sight, is_operand and not is_loose))
    return Construct(name, sort, tuple(holes), tuple(_HOLE.split(template)[::3]))


_DATA = tomllib.loads(resources.files(__package__).joinpath("grammar.toml").read_text("utf-8"))
_TABLES = {"condition": Sort.CONDITION, "expression": Sort.FLOAT, "statement": Sort.STATEMENT}
CONSTRUCTS = {
    f"{family}.{name}": _construct(f"{family}.{name}", sort, template)
    for table, sort in _TABLES.items()
    for family, members in _DATA[table].items()
    for name, template in members.items()
}
CORE = tuple(CONSTRUCTS[name] for name in _DATA["core"])
STATE = {name: State(**row) for name, row in _DATA["state"].items()}
# A function's statements, and its result.
BODY = _construct("", Sort.FLOAT, "{ <B> ; <E> }")


def text(tree: Tree) -> str:
    if isinstance(tree, str):
        return tree
    if tree.construct is None:
        return " ".join(map(text, tree.children))
    parts = [tree.construct.pieces[0]]
    for hole, child, after in zip(
        tree.holes, tree.children, tree.construct.pieces[1:], strict=True
    ):
        inner = text(child)
        parts += [f"({inner})" if hole.is_tight and not _is_atom(inner) else inner, after]
    return "".join(parts)


def _is_atom(expression: str) -> bool:
    count = 1
    while count:
        expression, count = _BRACKETED.subn("", expression)
    return " " not in expression and not expression.startswith(("-", "*"))


def nodes(tree: Tree) -> Iterator[Node]:
    if isinstance(tree, Node):
        yield tree
        for child in tree.children:
            yield from nodes(child)


def fits(tree: Tree, scope: Scope) -> bool:
    """Whether all that it names is in sight."""
    if isinstance(tree, str):
        named = words(tree)
        is_closed = scope.sight is Sight.OWN_NAMES
        return (named if is_closed else named & {*FLOATS, *INDICES}) <= scope.names
    if tree.construct and not scope.admits(tree.construct):
        return False
    pairs = zip(tree.holes, tree.children, strict=True)
    return all(fits(child, scope.enter(hole)) for hole, child in pairs)

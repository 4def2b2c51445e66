"""The ways to make a program smaller, on a tree-sitter tree of any language like C or Rust.

An edit need not compile: the compiler is the judge of that, and is quick to refuse.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from tree_sitter import Language, Node, Parser

from harness.languages.editing import nodes as tree
from harness.languages.editing.nodes import Change, below, field, is_field, span, swap, text, words
from harness.model.drafts import Draft, Edit

_RUNS = (64, 16, 8, 4, 2, 1)
_MOST_PARAMETERS = 3
_FEW = 4
_TOKEN = re.compile(r"\d[\w.]*|\w+|\S")
_PLAIN_NUMBERS = ("0", "0.0", "1.0", "2.0")
Changes = Iterator[list[Change]]
# An item or a statement, after its attributes.
Unit = Sequence[Node]


def weight(code: str) -> int:
    """Every edit lowers it, so the search ends. A name weighs more than a number."""
    tokens = _TOKEN.findall(code)
    names = sum(token.isidentifier() for token in tokens)
    odd = sum(token[0].isdigit() and token not in _PLAIN_NUMBERS for token in tokens)
    return 4 * len(tokens) + 2 * names + odd


class Syntax(ABC):
    """The sets hold the names of node types."""

    language: Language
    # They hold items or statements, any of which may go.
    lists: frozenset[str]
    # Of those, the ones that hold statements.
    blocks: frozenset[str]
    # In a list, they belong to what follows them.
    prefixes: frozenset[str] = frozenset()
    # They hold elements with commas between.
    commas: frozenset[str]
    # They may go wherever they stand.
    optional: frozenset[str]
    expressions: frozenset[str]
    # Those that can stand for a variable, with no brackets around them.
    operands: frozenset[str]
    # A float, and then an integer.
    literals: tuple[str, str]
    # No edit takes away the last match of it, though a crash might not notice.
    essential: re.Pattern[str]

    @abstractmethod
    def is_closed(self, node: Node) -> bool:
        """Whether what is inside it must stay as it is."""

    @abstractmethod
    def defined(self, unit: Unit) -> set[str] | None:
        """The names for which an item is needed. None if that cannot be told."""

    @abstractmethod
    def binding(self, statement: Node) -> tuple[Node, Node] | None:
        """The one variable that it declares, and its first value."""

    @abstractmethod
    def parameters(self, function: Node) -> list[tuple[Node, str]] | None:
        """Each with its name. None if `function` defines none."""

    @abstractmethod
    def with_parameter(self, function: Node, at: int, calls: Sequence[Node]) -> Iterator[Change]:
        """What must go if that parameter does, besides the argument in each of its own calls."""

    @abstractmethod
    def inlined(self, function: Node, arguments: dict[str, str]) -> str | None:
        """An expression to stand for a call."""

    def members(self, item: Node) -> Node | None:
        """The list of items within an item, if each is needed for itself."""
        return None

    def unwrapped(self, node: Node) -> Changes:
        """Ways to keep what is inside a statement or an item, and drop the rest of it."""
        for block in self._nearest(node, self.blocks):
            yield [swap(node, text(block)[1:-1].strip())]

    def costly(self, nodes: Sequence[Node]) -> Changes:
        """Ways to be rid of what makes each probe slow."""
        return iter(())

    def others(self, nodes: Sequence[Node]) -> Changes:
        """What only this language allows."""
        return iter(())

    def parse(self, code: str) -> Node:
        return Parser(self.language).parse(code.encode()).root_node

    def units(self, holder: Node) -> list[list[Node]]:
        found: list[list[Node]] = [[]]
        for child in holder.named_children:
            found[-1].append(child)
            if child.type not in self.prefixes:
                found.append([])
        return [unit for unit in found if unit]

    def without_comments(self, code: str) -> str:
        def is_comment(node: Node) -> bool:
            return node.type.endswith("comment")

        comments = filter(is_comment, below(self.parse(code), is_comment))
        spans = (
            (n.start_byte, n.end_byte - text(n).endswith("\n"), " " * text(n).startswith("/*"))
            for n in comments
        )
        return re.sub(r"(?m)[ \t]+$", "", tree.changed(code, spans))

    def without_main(self, code: str) -> str:
        mains = (u for u in self.units(self.parse(code)) if self.defined(u) == {"main"})
        return tree.changed(code, map(span, mains)).rstrip() + "\n\n"

    def pruned(self, code: str, roots: Iterable[str]) -> str:
        """Without the items that no name in `roots` leads to."""
        return tree.changed(code, map(span, self._unneeded(self.parse(code), roots)))

    def _unneeded(self, root: Node, roots: Iterable[str]) -> list[Unit]:
        waiting: list[Unit] = [*self.units(root)]
        reached = set(roots)
        unneeded: list[Unit] = []
        while waiting:
            known, inner = len(reached), []
            for unit in waiting:
                if (names := self.defined(unit)) is not None and reached.isdisjoint(names):
                    unneeded.append(unit)
                    continue
                members = self.members(unit[-1])
                inner += self.units(members) if members else []
                reached.update(*(words(text(node).removesuffix(text(members))) for node in unit))
            waiting = [*inner]
            if len(reached) > known:
                waiting, unneeded = waiting + unneeded, []
        return unneeded

    def edits(self, draft: Draft) -> list[Iterator[Edit]]:
        root, roots = self.parse(draft.code), {"main", *draft.roots}
        nodes = self._open(root)
        data, before = draft.code.encode(), weight(draft.code)
        kept = roots.intersection(words(draft.code))
        # What is unused and still there may be a part of the bug.
        is_swept = not self._dead(nodes, roots)

        def apply(changes: list[Change], sweeps: bool) -> str | None:
            code = tree.changed(draft.code, changes)
            if self.parse(code).has_error and not root.has_error:
                return None
            while sweeps and (dead := self._dead(self._open(self.parse(code)), roots)):
                code = tree.changed(code, dead)
            is_whole = self.essential.search(code) or not self.essential.search(draft.code)
            return code if is_whole and kept <= {*words(code)} and weight(code) < before else None

        def as_edits(phase: Callable[[list[Node]], Changes]) -> Iterator[Edit]:
            for changes in filter(None, phase(nodes)):
                start, end, _ = changes[0]
                # The line's start tells apart two like pieces of one program.
                key = (data[data.rfind(b"\n", 0, start) + 1 : end], *(c[2] for c in changes))
                yield Edit(key, partial(apply, changes, is_swept))

        phases: list[Callable[[list[Node]], Changes]] = [
            *(partial(self._unused, roots), self._results),
            *(partial(self._runs, length) for length in _RUNS),
            *(self._unwrappings, self._operands, self._inlinings, self._calls, self._elements),
            *(self._parameters, self._constants, self.others, _unparsed),
        ]
        return [as_edits(phase) for phase in phases]

    def _open(self, root: Node) -> list[Node]:
        """The nodes that an edit may be of."""
        nodes = below(root, self.is_closed)
        return [n for n in nodes if self.parameters(n) is None or not self.is_closed(n)]

    def _dead(self, nodes: list[Node], roots: set[str]) -> list[Change]:
        dead = [*map(span, self._unneeded(nodes[0], roots))]
        for block in (node for node in nodes if node.type in self.blocks):
            later: set[str] = set()
            for statement in reversed(block.named_children):
                is_let = "const" not in statement.type  # an item is seen before it too
                if is_let and (bound := self.binding(statement)) and text(bound[0]) not in later:
                    dead.append(swap(statement))
                else:
                    later.update(words(text(statement)))
        return dead

    def _unused(self, roots: set[str], nodes: list[Node]) -> Changes:
        yield self._dead(nodes, roots)
        yield from self.costly(nodes)

    def _results(self, nodes: list[Node]) -> Changes:
        """A long function's value is often a sum, of which one term leaves most of it unused."""
        for function in (node for node in nodes if self.parameters(node) is not None):
            if len(body := (field(function, "body") or function).named_children) > _FEW:
                inner = body[-1].named_children[:1] if "return" in body[-1].type else body[-1:]
                for value in (node for node in inner if node.type in self.expressions):
                    names = (n for n in below(value) if n.type == "identifier" and not _is_name(n))
                    yield from ([swap(value, name)] for name in dict.fromkeys(map(text, names)))

    def _runs(self, length: int, nodes: list[Node]) -> Changes:
        """From the end, since what is used later cannot go first."""
        counts = Counter(words(text(nodes[0])))
        for holder in (node for node in nodes if node.type in self.lists):
            units = self.units(holder)
            is_block = holder.type in self.blocks
            # The last statement of a block is most often its result.
            for end in range(len(units) - (length > 1 and is_block), length // 2, -length):
                run = units[max(0, end - length) : end]
                if is_block or not self._is_used(run, counts):
                    yield [span([*run[0], *run[-1]]), *self._bypass(holder, run)]

    def _is_used(self, run: Sequence[Unit], counts: Counter[str]) -> bool:
        """Whether it holds a function that something else seems to call."""
        own = Counter(word for unit in run for node in unit for word in words(text(node)))
        functions = (unit[-1:] for unit in run if self.parameters(unit[-1]) is not None)
        is_free = not (holder := run[0][0].parent) or not holder.parent
        return is_free and any(counts[n] > own[n] for f in functions for n in self.defined(f) or ())

    def _bypass(self, holder: Node, run: Sequence[Unit]) -> Iterator[Change]:
        """Later uses of what a run declares take an operand of its value in its place."""
        stand_ins: dict[str, str] = {}
        for name, value in filter(None, (self.binding(unit[-1]) for unit in run)):
            operands = (n for n in below(value) if n.type in self.operands and not _is_name(n))
            first = text(next(operands, None)) or self.literals[0]
            stand_ins[text(name)] = tree.substituted(first, stand_ins)
        for node in _later(holder, run[-1][-1]) if stand_ins else ():
            if text(node) in stand_ins:
                yield swap(node, stand_ins[text(node)])

    def _unwrappings(self, nodes: list[Node]) -> Changes:
        for node in nodes:
            if node.parent and node.parent.type in self.lists:
                yield from self.unwrapped(node)

    def _operands(self, nodes: list[Node]) -> Changes:
        for node in nodes:
            is_whole = node.type not in self.blocks or node.named_child_count == 1
            if node.type in self.expressions and is_whole and not _is_name(node):
                inner = [*self._nearest(node, self.expressions)]
                for one in inner[:1] if node.type in self.operands else inner:
                    yield [swap(node, text(one))]

    def _nearest(self, node: Node, types: frozenset[str]) -> Iterator[Node]:
        """The outermost of those types within it."""

        def is_end(inner: Node) -> bool:
            is_apart = self.is_closed(inner) or is_field(inner, "condition")
            return inner != node and (is_apart or (inner.type in types and not _is_name(inner)))

        for inner in filter(is_end, below(node, is_end)):
            if inner.type in types and not is_field(inner, "condition"):
                yield inner

    def _inlinings(self, nodes: list[Node]) -> Changes:
        for statement in reversed(nodes):
            if statement.parent and (bound := self.binding(statement) or _assignment(statement)):
                name, value = map(text, bound)
                uses = [node for node in _later(statement.parent, statement) if text(node) == name]
                for spelt in (value, f"({value})") if uses else ():
                    yield [swap(statement), *(swap(use, spelt) for use in uses)]

    def _calls(self, nodes: list[Node]) -> Changes:
        """A function that is called once is written in."""
        for function in nodes:
            if (parameters := self.parameters(function)) is None:
                continue
            calls = self.calls_of(self.defined([function]) or (), nodes)
            if (
                len(calls) == 1
                and calls[0].parent
                and calls[0].named_child_count == len(parameters)
            ):
                names, given = (name for _, name in parameters), map(text, calls[0].named_children)
                if new := self.inlined(function, dict(zip(names, given, strict=True))):
                    unit = next(u for u in self.units(function.parent or function) if function in u)
                    yield [span(unit), swap(calls[0].parent, new)]

    def calls_of(self, names: Iterable[str], nodes: Sequence[Node]) -> list[Node]:
        """The list of arguments of each."""
        called = re.compile(rf"\b(?:{'|'.join(map(re.escape, names)) or '$^'})(?:(?:::)?<.*>)?$")
        calls = (node for node in nodes if node.type == "call_expression")
        found = (field(c, "arguments") for c in calls if called.search(text(field(c, "function"))))
        return [*filter(None, found)]

    def _elements(self, nodes: list[Node]) -> Changes:
        for node in reversed(nodes):
            if node.type in self.optional or node.type in self.prefixes:
                end = node.next_sibling.start_byte if node.next_sibling else node.end_byte
                yield [(node.start_byte, end, "")]
            elif node.type in self.commas:
                parts = node.named_children
                if len(parts) > 4:
                    yield [tree.without_elements(*parts[len(parts) // 2 :])]
                yield from ([tree.without_elements(part)] for part in reversed(parts))

    def _constants(self, nodes: list[Node]) -> Changes:
        for function in nodes:
            if (parameters := self.parameters(function)) is None:
                continue
            for node in below(field(function, "body") or function, self.is_closed):
                if node.type not in self.expressions - self.blocks or not _is_read(node):
                    continue
                if node.type.endswith("literal"):
                    yield [swap(node, self.literals["." not in text(node)])]
                    continue
                # Only one that it holds, so that what was active may stay so.
                held = [name for _, name in parameters if name in words(text(node))]
                for new in (*dict.fromkeys(self.literals), *held[:_MOST_PARAMETERS]):
                    yield [swap(node, new)]

    def _parameters(self, nodes: list[Node]) -> Changes:
        every = [node for node in nodes if node.type == "call_expression"]
        for function in nodes:
            if not (parameters := self.parameters(function)):
                continue
            calls = self.calls_of(self.defined([function]) or (), every)
            for at, (parameter, name) in enumerate(parameters):
                if name in words(text(field(function, "body"))):
                    continue
                # From the end, since a method's receiver is no argument.
                back = len(parameters) - at
                given = (
                    call.named_children[-back] for call in calls if call.named_child_count >= back
                )
                dropped = map(tree.without_elements, (parameter, *given))
                yield [*dropped, *self.with_parameter(function, at, every)]


def _unparsed(nodes: list[Node]) -> Changes:
    """Line by line, where the grammar does not know an extension of the language."""
    root = nodes[0]
    for line in reversed([*re.finditer(rb"(?m)^.*;$", root.text or b"")] * root.has_error):
        yield [(root.start_byte + line.start(), root.start_byte + line.end(), "")]


def _later(holder: Node, statement: Node) -> Iterator[Node]:
    """The names that follow it."""
    for sibling in holder.named_children:
        if sibling.start_byte >= statement.end_byte:
            yield from (node for node in below(sibling) if node.type == "identifier")


def _assignment(statement: Node) -> tuple[Node, Node] | None:
    inner = statement.named_children[:1] if statement.type == "expression_statement" else ()
    for node in (node for node in inner if "assignment" in node.type):
        name, value = field(node, "left"), field(node, "right")
        return (name, value) if name and value and name.type == "identifier" else None
    return None


def _is_name(node: Node) -> bool:
    return is_field(node, "function", "macro", "name", "path", "declarator", "pattern")


def _is_read(node: Node) -> bool:
    above = node.parent.type if node.parent else ""
    is_target = "assignment" in above and is_field(node, "left")
    return not (_is_name(node) or is_target or above == "expression_statement")

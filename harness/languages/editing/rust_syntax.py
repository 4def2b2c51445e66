"""What a Rust syntax tree allows."""

import re
from collections.abc import Iterator, Sequence

import tree_sitter_rust
from tree_sitter import Language, Node

from harness.languages.editing import nodes as tree
from harness.languages.editing.nodes import Change, below, field, swap, text, words
from harness.languages.editing.trees import Changes, Syntax, Unit

DERIVATIVE = re.compile(r"autodiff_(?:forward|reverse)\s*\(\s*(?:r#)?(\w+)")
_ACTIVITY = re.compile("Const|Du|Active")
_HEAP = re.compile(r"\b(?:vec!|Vec|Box|Rc|String|collect|to_vec)")
_POSTFIX = ("index_expression", "field_expression", "call_expression")
_SPELT_OUT = ("tuple_expression", "array_expression")
_CLOSED = frozenset(
    {"attribute_item", "inner_attribute_item", "token_tree", "macro_definition", "type_arguments"}
    | {"parameters", "closure_parameters", "match_pattern", "scoped_identifier", "tuple_pattern"}
)
_COMPOUND = (
    *("binary", "unary", "call", "field", "parenthesized", "type_cast", "reference"),
    *("if", "match", "array", "tuple", "struct", "try"),
)


class Rust(Syntax):
    language = Language(tree_sitter_rust.language())
    blocks = frozenset({"block"})
    lists = blocks | {"source_file", "declaration_list", "match_block"}
    prefixes = frozenset({"attribute_item"})
    commas = frozenset({"array_expression", "enum_variant_list", "use_list", "tuple_expression"})
    optional = frozenset(
        {"else_clause", "visibility_modifier", "mutable_specifier", "where_clause"}
    )
    operands = frozenset({"identifier", "index_expression"})
    expressions = (
        operands
        | {"block", "macro_invocation", "float_literal", "integer_literal"}
        | {f"{kind}_expression" for kind in _COMPOUND}
    )
    literals = ("1.0", "0")
    # The feature, and a derivative with an active argument before its result.
    essential = re.compile(
        r"(?s)feature\([^)]*autodiff.*autodiff_\w+\s*\([^)]*\b(?:Du|Active)\w*\s*,"
    )

    def is_closed(self, node: Node) -> bool:
        return node.type in _CLOSED

    def defined(self, unit: Unit) -> set[str] | None:
        *attributes, item = unit
        said = " ".join(map(text, attributes))
        if re.search("global_allocator|panic_handler|macro_use", said):
            return None
        if item.type == "use_declaration":
            # A trait is used with no word of its name, and so is what `*` brings.
            names = set(re.findall(r"(\w+)\s*[,;}]", text(item)))
            is_told = not re.search(r"\*|\bself\b", text(item)) and all(map(str.islower, names))
            return names if is_told else None
        if members := self.members(item):
            return {name for one in self.units(members) for name in self.defined(one) or ()}
        if item.type == "impl_item":
            # One for a type of std's is needed for its trait.
            own = words(text(field(item, "type")).partition("<")[0])[-1:]
            return {*own} if own and own[0][0].isupper() and len(own[0]) > 1 else None
        name = text(field(item, "name")).removeprefix("r#")
        if item.type == "trait_item":
            return {name, *re.findall(r"\bfn\s+(\w+)", text(item)), *DERIVATIVE.findall(text(item))}
        return {name, *DERIVATIVE.findall(f"{said} {text(item)}")} if name else None

    def members(self, item: Node) -> Node | None:
        is_own = item.type in ("mod_item", "impl_item") and not field(item, "trait")
        return field(item, "body") if is_own else None

    def binding(self, statement: Node) -> tuple[Node, Node] | None:
        if statement.type not in ("let_declaration", "const_item"):
            return None
        name = field(statement, "pattern") or field(statement, "name")
        value = field(statement, "value")
        return (name, value) if name and value and name.type == "identifier" else None

    def parameters(self, function: Node) -> list[tuple[Node, str]] | None:
        if function.type != "function_item" or not (listed := field(function, "parameters")):
            return None
        typed = (node for node in listed.named_children if node.type == "parameter")
        return [(node, text(field(node, "pattern"))) for node in typed]

    def inlined(self, function: Node, arguments: dict[str, str]) -> str | None:
        body = text(field(function, "body"))
        if "self" in words(text(function)) or any(self._derivatives(function)):
            return None
        lets = "".join(f" let {n} = {value};" for n, value in arguments.items() if n != value)
        return f"{{{lets}{body[1:]}"

    def unwrapped(self, node: Node) -> Changes:
        inner = node.named_children[0] if node.type == "expression_statement" else node
        inside = text(body := field(inner, "body"))[1:-1].strip()
        if inner.type == "for_expression":
            counters = words(text(field(inner, "pattern")))
            # Its first turn, with a count or with the first element of what it goes over.
            over = re.match(
                r"&?(?:mut )?([^\W\d][\w.]*?)(?:$|\.\w*iter)", text(field(inner, "value"))
            )
            for first in [f"{over[1]}[0]"] if over else ("0", "1"):
                yield [swap(node, tree.substituted(inside, dict.fromkeys(counters, first)))]
        elif inner.type == "mod_item" and body and node.parent:
            name = text(field(inner, "name"))
            path = re.compile(rf"\buse (?:\w+::)*{name}::[^;]*;|\b(?:crate::)?{name}::")
            others = (n for n in node.parent.named_children if n != node and path.search(text(n)))
            items = path.sub("", re.sub(r"\buse (?:super|crate)::[^;]*;|\bsuper::", "", inside))
            yield [swap(node, items), *(swap(n, path.sub("", text(n))) for n in others)]
        elif inner.type == "block":
            yield [swap(node, text(inner)[1:-1].strip())]
        elif node.parent and node.parent.type == "block" and inner.type != "function_item":
            yield from super().unwrapped(node)

    def _derivatives(self, function: Node) -> Iterator[tuple[str, list[Node]]]:
        """Each one's name, with the words that follow it in its attribute."""
        attribute = function.prev_named_sibling
        while attribute and attribute.type in self.prefixes:
            if found := DERIVATIVE.search(text(attribute)):
                listed = [node for node in below(attribute) if node.type == "token_tree"][-1]
                yield found[1], listed.named_children[1:]
            attribute = attribute.prev_named_sibling

    def with_parameter(self, function: Node, at: int, calls: Sequence[Node]) -> Iterator[Change]:
        has_self = "self" in words(text(field(function, "parameters")))
        for name, listed in self._derivatives(function):
            activities = [word for word in listed if _ACTIVITY.match(text(word))][has_self:]
            if at >= len(activities):
                continue
            yield tree.without_elements(activities[at])
            width = next((int(text(word)) for word in listed if text(word).isdecimal()), 1)
            taken = [1 + width * text(word).startswith("Du") for word in activities]
            for call in self.calls_of([name], calls):
                if run := call.named_children[sum(taken[:at]) : sum(taken[: at + 1])]:
                    yield tree.without_elements(*run)

    def costly(self, nodes: Sequence[Node]) -> Changes:
        """A variable on the heap, for which the whole program is built, with all that uses it."""
        for node in nodes:
            if not (node.parent and (bound := self.binding(node)) and _HEAP.search(text(node))):
                continue
            changes = [swap(node)]
            for later in (n for n in node.parent.named_children if n.start_byte > node.start_byte):
                for use in (n for n in below(later) if text(n) == text(bound[0])):
                    while use.parent and use.parent.type in _POSTFIX:
                        use = use.parent
                    is_value = self.binding(later) or later.type in self.expressions
                    changes.append(swap(use, self.literals[0]) if is_value else swap(later))
            yield changes

    def others(self, nodes: Sequence[Node]) -> Changes:
        for node in nodes:
            if node.type == "function_item":
                widths = (word for _, listed in self._derivatives(node) for word in listed[:1])
                yield [tree.without_elements(word) for word in widths if text(word).isdecimal()]
            elif node.type == "block" and node.named_child_count > 1:
                yield _hoisted(node)
            elif node.type in _POSTFIX and node.named_children[0].type in _SPELT_OUT:
                yield from ([swap(node, text(n))] for n in node.named_children[0].named_children)
            elif node.type == "field_declaration":
                name = words(text(field(node, "name")))
                made = (n for n in nodes if n.type.endswith("field_initializer"))
                its = (n for n in made if words(text(n))[:1] == name)
                yield [*map(tree.without_elements, (node, *its))]
            elif node.type == "let_declaration":
                name_end, spelt = field(node, "pattern"), field(node, "type")
                if name_end and spelt:
                    yield [(name_end.end_byte, spelt.end_byte, "")]
                yield self._projections(node)
            elif node.type == "use_declaration" and re.fullmatch(r"use [\w:]+;", text(node)):
                path = text(node)[4:-1]
                uses = (n for n in below(nodes[0]) if n.start_byte > node.end_byte)
                named = (n for n in uses if n.child_count == 0 and text(n) == words(path)[-1])
                yield [swap(node), *(swap(one, path) for one in named)]

    def _projections(self, statement: Node) -> list[Change]:
        """Each `p.f` or `p[1]` of a struct, tuple or array that is spelt out, by that element."""
        if not (statement.parent and (bound := self.binding(statement))):
            return []
        name, value = text(bound[0]), bound[1]
        if value.type not in ("struct_expression", *_SPELT_OUT):
            return []
        elements: dict[str, str] = {}
        for at, one in enumerate((field(value, "body") or value).named_children):
            given = field(one, "value") if one.type == "field_initializer" else one
            own = "".join(words(text(one))[:1]) if value.type == "struct_expression" else at
            spelt = text(given) if given and given.type in self.operands else f"({text(given)})"
            elements |= dict.fromkeys((f"{name}.{own}", f"{name}[{own}]"), spelt)
        uses = (node for node in below(statement.parent) if node.type in _POSTFIX)
        return [swap(use, elements[text(use)]) for use in uses if text(use) in elements]


def _hoisted(block: Node) -> list[Change]:
    """A block inside an expression leaves its value there, and its statements before it."""
    if tree.is_field(block, "body", "consequence"):
        return []
    statement = block
    while statement.parent and statement.parent.type != "block":
        statement = statement.parent
    *before, value = map(text, block.named_children)
    start, spelt = statement.start_byte, text(statement).encode()
    head, tail = spelt[: block.start_byte - start], spelt[block.end_byte - start :]
    return [swap(statement, "\n".join([*before, head.decode() + value + tail.decode()]))]

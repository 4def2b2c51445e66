"""What a C or C++ syntax tree allows."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from tree_sitter import Language, Node

from harness.languages.editing import nodes as tree
from harness.languages.editing.nodes import Change, below, field, span, swap, text, words
from harness.languages.editing.trees import Changes, Syntax, Unit

_NAMED = (
    *("struct_specifier", "union_specifier", "class_specifier", "alias_declaration"),
    *("preproc_def", "preproc_function_def"),
)
_CONDITIONALS = ("preproc_if", "preproc_ifdef", "preproc_else", "preproc_elif")
_CLOSED = (
    "parameter_list",
    "template_argument_list",
    "qualified_identifier",
    "attribute_specifier",
)
_COMPOUND = ("binary", "unary", "call", "field", "parenthesized", "cast", "pointer", "conditional")
_RULE = re.compile(r"__enzyme_register_[^;]*")
_REQUEST = re.compile(r"__enzyme_|enzyme::")


class C(Syntax):
    blocks = frozenset({"compound_statement"})
    lists = blocks | {
        *("translation_unit", "declaration_list", "field_declaration_list", "case_statement"),
        *_CONDITIONALS,
    }
    commas = frozenset({"initializer_list", "field_initializer_list", "enumerator_list"})
    optional = frozenset(
        {"else_clause", "storage_class_specifier", "attribute_specifier", "type_qualifier"}
    )
    operands = frozenset({"identifier", "subscript_expression"})
    expressions = operands | {"number_literal"} | {f"{kind}_expression" for kind in _COMPOUND}
    literals = ("1.0", "0")
    essential = _REQUEST

    def __init__(self, grammar: object) -> None:
        self.language = Language(grammar)

    def is_closed(self, node: Node) -> bool:
        if node.type == "function_definition":
            # Almost any edit would make a rule wrong.
            rules = _RULE.findall(text(node.parent))
            return any(_declared(node) in words(rule) for rule in rules)
        # With other arguments, a request would be for another derivative, or for none.
        return node.type in _CLOSED or (node.type == "argument_list" and _is_request(node.parent))

    def defined(self, unit: Unit) -> set[str] | None:
        item = unit[-1]
        if item.type == "template_declaration":
            return self.defined(item.named_children[-1:])
        if item.type in _NAMED:
            return {text(name)} if (name := field(item, "name")) else None
        names = {_declared(one) for one in item.children_by_field_name("declarator")}
        # Enzyme itself looks for those that register a rule, and a type may be declared alongside.
        is_sought = re.search(r"__enzyme_(?!autodiff|fwddiff)", " ".join(names))
        has_type = (spelt := field(item, "type")) and field(spelt, "body")
        asks = (
            item.type == "function_definition"
            and "main" not in names
            and _REQUEST.search(text(item))
        )
        if not names or is_sought or has_type or asks or not all(map(str.isidentifier, names)):
            return None
        return names

    def binding(self, statement: Node) -> tuple[Node, Node] | None:
        declarators = statement.children_by_field_name("declarator")
        if statement.type != "declaration" or len(declarators) != 1:
            return None
        name, value = field(declarators[0], "declarator"), field(declarators[0], "value")
        if not (name and value) or _REQUEST.search(text(value)):
            return None
        return (name, value) if name.type == "identifier" else None

    def parameters(self, function: Node) -> list[tuple[Node, str]] | None:
        if function.type != "function_definition":
            return None
        listed = next((node for node in below(function) if node.type == "parameter_list"), None)
        named = ((node, _declared(node)) for node in (listed.named_children if listed else ()))
        return [(node, name) for node, name in named if name != text(node)]

    def inlined(self, function: Node, arguments: dict[str, str]) -> str | None:
        only = re.fullmatch(r"\{\s*return\b([^;]*);\s*\}", text(field(function, "body")))
        given = {n: value if value.isalnum() else f"({value})" for n, value in arguments.items()}
        return f"({tree.substituted(only[1].strip(), given)})" if only else None

    def with_parameter(self, function: Node, at: int, calls: Sequence[Node]) -> Iterator[Change]:
        name, parameters = _declared(function), self.parameters(function) or []
        for call in filter(_is_request, calls):
            first, *given = (field(call, "arguments") or call).named_children or [call]
            if name not in words(text(first)):
                continue
            for parameter, _ in parameters[: at + 1]:
                marker = text(given[0]) if given else ""
                is_float = "fwd" in text(call) and re.search("double|float", text(parameter))
                taken = 1 + bool(re.search(r"[*&\[]", text(parameter)) or is_float)
                if marker.startswith("enzyme_"):
                    taken = 3 if "dup" in marker else 2
                run, given = given[:taken], given[taken:]
            if run:
                yield tree.without_elements(*run)

    def unwrapped(self, node: Node) -> Changes:
        body, start = field(node, "body"), field(node, "initializer")
        inside = text(body).removeprefix("{").removesuffix("}").strip()
        if node.type == "for_statement":
            yield [swap(node, f"{text(start).rstrip(';')};\n{inside}".lstrip(";\n"))]
        elif node.type == "compound_statement":
            yield [swap(node, text(node)[1:-1].strip())]
        elif node.type in _CONDITIONALS:
            branch: Node | None = node
            while branch:
                others = [field(branch, name) for name in ("name", "condition", "alternative")]
                if items := [child for child in branch.named_children if child not in others]:
                    start_byte = node.start_byte
                    kept = (node.text or b"")[
                        items[0].start_byte - start_byte : span(items)[1] - start_byte
                    ]
                    yield [swap(node, kept.decode())]
                branch = others[-1]
        elif node.type == "namespace_definition" and node.parent:
            path = re.compile(
                rf"\busing namespace {(name := text(field(node, 'name')))};|\b{name}::"
            )
            users = (n for n in node.parent.named_children if n != node and path.search(text(n)))
            yield [swap(node, inside), *(swap(n, path.sub("", text(n))) for n in users if name)]
        elif node.type.endswith("statement"):
            yield from super().unwrapped(node)
            for inner in node.named_children:
                if inner.type.endswith("statement") and inner.type not in self.blocks:
                    yield [swap(node, text(inner))]

    def costly(self, nodes: Sequence[Node]) -> Changes:
        """A C++ header that nothing seems to need."""
        said = words(text(nodes[0]))
        for node in nodes[0].named_children:
            header = words(text(field(node, "path"))) if node.type == "preproc_include" else ()
            if len(header) == 1 and said.count(header[0]) == 1:
                yield [(node.start_byte, node.end_byte - 1, "")]

    def others(self, nodes: Sequence[Node]) -> Changes:
        for node in nodes:
            declarators = node.children_by_field_name("declarator")
            yield from ([tree.without_elements(one)] for one in declarators if declarators[1:])


@cache
def of_suffix(suffix: str) -> C:
    if suffix == ".c":
        import tree_sitter_c

        return C(tree_sitter_c.language())
    import tree_sitter_cpp

    return C(tree_sitter_cpp.language())


def _is_request(call: Node | None) -> bool:
    return bool(call and _REQUEST.search(text(field(call, "function"))))


def _declared(node: Node) -> str:
    while True:
        is_wrapper = node.type.endswith("_declarator") and node.named_child_count
        if not (
            inner := field(node, "declarator") or (node.named_children[-1] if is_wrapper else None)
        ):
            return text(node)
        node = inner

"""From a type as Rust source spells it to the scalars that it holds."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from harness.base import limits
from harness.base.text import one_line
from harness.languages.rust.cfg import Configuration, text
from harness.model import signatures as model
from harness.model.signatures import Array, CannotDrive, Parameter, Passing, Record, Scalar, Type

_SCALAR = re.compile(r"f32|f64|bool|[iu](8|16|32|64|128|size)")
_C_SCALARS = {"c_double": "f64", "c_float": "f32", "c_int": "i32", "c_uint": "u32"}
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv}
_NOT_PARTS = ("attribute_item", "line_comment", "block_comment", "lifetime", "lifetime_parameter")
_DEEPEST = 24


def parts(node: Node | None) -> list[Node]:
    """Its children, without comments, attributes and lifetimes."""
    return [child for child in node.named_children if child.type not in _NOT_PARTS] if node else []


def field(node: Node, name: str) -> Node:
    if (child := node.child_by_field_name(name)) is None:
        raise CannotDrive(f"the parser cannot read `{one_line(text(node), 60)}`")
    return child


@dataclass(frozen=True)
class Types:
    configuration: Configuration
    # The file's aliases, structs and constants, by name.
    definitions: Mapping[str, Sequence[Node]]
    # `Self`, and the generic parameters.
    bound: Mapping[str, Type | int]
    depth: int = 0

    def parameter(self, node: Node, position: int) -> Parameter:
        if node.type == "self_parameter":
            tokens = {child.type for child in node.children}
            if not isinstance(own := self.bound.get("Self"), Scalar | Array | Record):
                raise CannotDrive("its `self` is not made of floats and integers")
            if "&" not in tokens:
                return Parameter("self", own)
            return Parameter("self", own, Passing.REFERENCE, "mutable_specifier" in tokens)
        name = text(field(node, "pattern")).removeprefix("r#")
        return self._passed(name if name.isidentifier() and name != "_" else f"_{position}", node)

    def _passed(self, name: str, node: Node) -> Parameter:
        types, written = self._unaliased(field(node, "type"))
        if written.type not in ("reference_type", "pointer_type"):
            return Parameter(name, types.value(written))
        mutable = any(child.type == "mutable_specifier" for child in written.children)
        types, target = types._unaliased(field(written, "type"))
        is_slice = target.type == "array_type" and not target.child_by_field_name("length")
        if is_slice:
            return Parameter(name, types.value(field(target, "element")), Passing.SLICE, mutable)
        if written.type == "pointer_type":
            return Parameter(name, types.value(target), Passing.POINTER, mutable)
        if _last_name(target) == "Vec" and "Vec" not in self.definitions:
            element = parts(field(target, "type_arguments"))[0]
            return Parameter(name, types.value(element), Passing.VECTOR, mutable)
        return Parameter(name, types.value(target), Passing.REFERENCE, mutable)

    def value(self, node: Node) -> Type:
        types, node = self._unaliased(node)
        found = types._value(node)
        if model.size(found) > limits.GRADCHECK_VALUES:
            raise CannotDrive(f"`{text(node)}` holds over {limits.GRADCHECK_VALUES} numbers")
        return found

    def _value(self, node: Node) -> Type:
        name = _last_name(node)
        if isinstance(known := self.bound.get(text(node)), Scalar | Array | Record):
            return known
        if _SCALAR.fullmatch(scalar := _C_SCALARS.get(name, name)):
            return Scalar(scalar)
        if node.type == "array_type" and (length := node.child_by_field_name("length")):
            return Array(self.value(field(node, "element")), self._constant(length))
        if node.type in ("tuple_type", "unit_type"):
            return Record("", tuple((str(at), self.value(n)) for at, n in enumerate(parts(node))))
        if struct := self._definition(node, "struct_item"):
            path = text(node.child_by_field_name("type") or node)
            return Record(path, tuple(self._inside(struct, node)._fields(struct)))
        raise CannotDrive(f"the driver cannot make a `{one_line(text(node), 60)}`")

    def _fields(self, struct: Node) -> Iterator[tuple[str, Type]]:
        members = parts(struct.child_by_field_name("body"))
        kept = [
            m for m in members if m.type != "visibility_modifier" and self.configuration.keeps(m)
        ]
        for at, member in enumerate(kept):
            if member.type == "field_declaration":
                yield text(field(member, "name")), self.value(field(member, "type"))
            else:
                yield str(at), self.value(member)

    def _unaliased(self, node: Node) -> tuple["Types", Node]:
        if text(node) not in self.bound and (alias := self._definition(node, "type_item")):
            return self._inside(alias, node)._unaliased(field(alias, "type"))
        if node.type == "tuple_type" and all(child.type != "," for child in node.children):
            return self._unaliased(parts(node)[0])
        return self, node

    def _inside(self, definition: Node, use: Node) -> "Types":
        """The scope of `definition`, with the generic arguments that `use` gives it."""
        if self.depth == _DEEPEST:
            raise CannotDrive(f"`{text(use)}` is defined too deeply")
        bound: dict[str, Type | int] = {}
        declared = parts(definition.child_by_field_name("type_parameters"))
        given = parts(use.child_by_field_name("type_arguments"))
        for parameter, argument in zip(declared, given, strict=False):
            read = self._constant if parameter.type == "const_parameter" else self.value
            bound[text(field(parameter, "name"))] = read(argument)
        return replace(self, bound=bound, depth=self.depth + 1)

    def _definition(self, use: Node, kind: str) -> Node | None:
        """The nearest in scope; or else, as for an import, the only one of its name."""
        named = self.definitions.get(_last_name(use), ())
        found = [node for node in named if node.type == kind and self.configuration.reaches(node)]
        scope = None if "::" in text(use).partition("<")[0] else use.parent
        while scope:
            if here := [node for node in found if node.parent == scope]:
                return here[0]
            scope = scope.parent
        return found[0] if len(found) == 1 else None

    def _constant(self, node: Node) -> int:
        if digits := re.fullmatch(r"([0-9][0-9_]{0,20})(usize)?", text(node)):
            return int(digits[1].replace("_", ""))
        if isinstance(known := self.bound.get(text(node)), int):
            return known
        if node.type in ("parenthesized_expression", "block", "type_cast_expression"):
            return self._constant(parts(node)[0])
        if apply := _OPERATORS.get(text(node.child_by_field_name("operator"))):
            left, right = (self._constant(field(node, side)) for side in ("left", "right"))
            return int(apply(left, right))
        if constant := self._definition(node, "const_item"):
            return self._inside(constant, node)._constant(field(constant, "value"))
        raise CannotDrive(f"the driver cannot work out the length `{one_line(text(node), 60)}`")


def _last_name(node: Node) -> str:
    if node.type == "generic_type":
        return _last_name(field(node, "type"))
    return text(node.child_by_field_name("name") or node)

"""From a type as Rust source spells it to the shape of its values, and how a driver makes one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from tree_sitter import Node

from harness.base import limits
from harness.languages.rust import constructors, instances
from harness.languages.rust.access import OWN, Access, raw
from harness.languages.rust.cfg import text
from harness.languages.rust.names import Item, name_of
from harness.languages.rust.values import BARE, BORROWED, OWNED, Constructed, Struct
from harness.languages.rust.written import Written, parts
from harness.model import signatures as model
from harness.model.signatures import (
    Array,
    CannotDrive,
    Choice,
    Opaque,
    Parameter,
    Passing,
    Pointer,
    Record,
    Scalar,
    Slice,
    Type,
)

_SCALAR = re.compile(r"f32|f64|bool|[iu](8|16|32|64|128|size)")
_C_SCALARS = {
    "c_double": "f64",
    "c_float": "f32",
    "size_t": "usize",
    "ssize_t": "isize",
    "c_schar": "i8",
    "c_short": "i16",
    "c_int": "i32",
    "c_long": "i64",
    "c_longlong": "i64",
    "c_uchar": "u8",
    "c_ushort": "u16",
    "c_uint": "u32",
    "c_ulong": "u64",
    "c_ulonglong": "u64",
}
_KNOWN_CRATES = ("std", "core", "alloc", "libc")
_DEFAULT = Opaque(f"{OWN}::core::default::Default::default()")
# They hold no float.
_DEFAULTED = ("PhantomData", "PhantomPinned", "String", "char", "PathBuf", "Duration")
_BOXES = {"Box": "boxed::Box", "Rc": "rc::Rc", "Arc": "sync::Arc"}
_ENUMS: dict[str, tuple[str, dict[str, int | None]]] = {
    "Option": ("option", {"None": None, "Some": 0}),
    "Result": ("result", {"Ok": 0, "Err": 1}),
}
_REFERENCES = ("reference_type", "pointer_type")
_WRITABLE = ("&mut ", BARE)
_ANY_IMPLEMENTOR = ("dynamic_type", "abstract_type")
# How often a type may hold itself.
_RECURSION = 3
# In one signature, however the types nest. Each is some code in the driver.
_MOST_PARTS = 5000


class _TooDeep(CannotDrive):
    """The enum or the sequence around it does without."""


@dataclass(frozen=True)
class Shapes:
    """For one function."""

    access: Access
    # By path, as in a directive.
    constructors: Mapping[str, str] = field(default_factory=dict)
    builders: Sequence[str] = ()
    # Whether the value is made by other code, so that the driver only reads it.
    is_read: bool = False
    # Whether its floats matter: it has a shadow, or it is a result.
    is_active: bool = True
    trail: tuple[Item, ...] = ()
    counter: Iterator[int] = field(default_factory=count)

    def parameter(self, written: Written, position: int) -> Parameter:
        node = written.node
        if node.type == "self_parameter":
            tokens = {token.type for token in node.children}
            own = self.value(written.parse("Self"), "self")
            passing = Passing.REFERENCE if "&" in tokens else Passing.VALUE
            return _passed("self", own, passing, tokens >= {"&", "mutable_specifier"})
        name = text(written["pattern"].node).removeprefix("mut ").removeprefix("r#")
        name = name if name.isidentifier() and name != "_" else f"_{position}"
        outer, _ = written["type"].meaning()
        if outer.node.type not in _REFERENCES:
            return _passed(
                name, self.value(self._concrete(outer, name), name), Passing.VALUE, False
            )
        mutable, target = _is_mutable(outer), self._concrete(outer["type"], name)
        if made := self._constructed(target, name, outermost=True):
            return _passed(name, made, Passing.REFERENCE, mutable)
        if element := _element(target):
            return _passed(name, self.value(element, name), Passing.SLICE, mutable)
        if text(target.meaning()[0].node) == "str":
            return Parameter(name, self.value(outer, name))
        found = self.value(target, name)
        if outer.node.type == "pointer_type":
            return _passed(name, found, Passing.POINTER, mutable)
        # A `&mut Vec` may come back with another length.
        if isinstance(found, Slice) and found.spelling == OWNED and not mutable:
            return _passed(name, found.element, Passing.VECTOR, mutable)
        return _passed(name, found, Passing.REFERENCE, mutable)

    def _concrete(self, written: Written, path: str) -> Written:
        """For `impl Trait` and `dyn Trait`, a type that has that trait."""
        meant, _ = written.meaning()
        if meant.node.type not in _ANY_IMPLEMENTOR or path in self.constructors:
            return written
        return next(iter(instances.implementors([meant["trait"]])), written)

    def value(self, written: Written, path: str = "") -> Type:
        if next(self.counter) == _MOST_PARTS:
            raise CannotDrive(f"its types have over {_MOST_PARTS} parts")
        found = self._constructed(written, path) or self._value(written, path)
        if model.size(found) > limits.GRADCHECK_VALUES:
            raise CannotDrive(f"`{written}` holds over {limits.GRADCHECK_VALUES} numbers")
        return found

    def _value(self, written: Written, path: str) -> Type:
        written, found = written.meaning()
        node = written.node
        if isinstance(found, Item) and found.node.type in ("struct_item", "enum_item"):
            return self._defined(written, found, path)
        if isinstance(found, str) and (known := self._of_std(written, found, path)):
            return known
        if node.type == "array_type" and (length := written.get("length")):
            return Array(self.value(written["element"], path), length.constant())
        if node.type in ("tuple_type", "unit_type"):
            fields = ((str(at), written.at(part)) for at, part in enumerate(parts(node)))
            return Record("", tuple((n, self.value(one, f"{path}.{n}")) for n, one in fields))
        if node.type in _REFERENCES and not (self.is_read and node.type == "pointer_type"):
            return self._borrowed(written, path)
        if self.is_read and (not self.is_active or node.type == "function_type"):
            return Opaque()
        if self.is_read:
            raise CannotDrive(f"the driver cannot read a `{written}`")
        advice = f"; name a function that does, as in `{path.partition('.')[0]}=make()`"
        raise CannotDrive(f"the driver cannot make a `{written}`{advice * bool(path)}")

    def _borrowed(self, written: Written, path: str) -> Type:
        target = written["type"]
        borrow = "&mut " if _is_mutable(written) else "&"
        if text(target.meaning()[0].node) == "str":
            return Opaque('""')
        if written.node.type == "reference_type":
            return self._behind(target, path, f"{borrow}*{BORROWED}", f"{borrow}*{OWN}::one({{}})")
        made = BARE if _is_mutable(written) else f"({BARE} as *const _)"
        return self._sequence(target, path, made, sized=False)

    def _behind(self, target: Written, path: str, for_many: str, for_one: str) -> Type:
        if element := _element(target):
            return self._sequence(element, path, for_many)
        return Pointer(self.value(target, path), for_one)

    def _sequence(self, element: Written, path: str, spelling: str, sized: bool = True) -> Type:
        try:
            return Slice(self.value(element, path), spelling, sized)
        except _TooDeep:
            return _DEFAULT if sized else Opaque(f"{OWN}::core::ptr::null_mut()")

    def _of_std(self, written: Written, found: str, path: str) -> Type | None:
        *modules, name = found.split("::")
        if modules and modules[0] not in _KNOWN_CRATES:
            return None
        if _SCALAR.fullmatch(scalar := _C_SCALARS.get(name, name)):
            return Scalar(scalar)
        if name in _DEFAULTED:
            return _DEFAULT
        if not (given := written.arguments):
            return None
        if name in ("Vec", "VecDeque"):
            deque = f"{OWN}::heap::collections::VecDeque::from({OWNED})"
            return self._sequence(given[0], path, OWNED if name == "Vec" else deque)
        if name in _BOXES:
            box = f"{OWN}::heap::{_BOXES[name]}"
            return self._behind(given[0], path, f"{box}::<[_]>::from({OWNED})", f"{box}::new({{}})")
        if name == "Range":
            ends = ((end, self.value(given[0], f"{path}.{end}")) for end in ("start", "end"))
            return Struct(name, tuple(ends), f"{OWN}::core::ops::Range")
        if name not in _ENUMS or len(given) < len(set(_ENUMS[name][1].values()) - {None}):
            return None
        module, variants = _ENUMS[name]
        payloads = {v: [] if at is None else [("0", given[at])] for v, at in variants.items()}
        return self._choice(name, f"{OWN}::core::{module}::{name}", payloads, path)

    def _choice(
        self,
        name: str,
        spelt: str,
        variants: Mapping[str, Sequence[tuple[str, Written]]],
        path: str,
    ) -> Choice:
        kept = []
        for variant, fields in variants.items():
            try:
                made = tuple((n, self.value(one, f"{path}.{n}")) for n, one in fields)
            except _TooDeep:
                continue
            kept.append(Struct(variant, made, f"{spelt}::{raw(variant)}"))
        if not kept:
            raise _TooDeep(f"`{name}` has no variant that the driver can make")
        return Choice(name, tuple(kept))

    def _defined(self, written: Written, item: Item, path: str) -> Type:
        inside, name = written.inside(item), name_of(item.node)
        if self.trail.count(item) == _RECURSION:
            raise _TooDeep(f"a `{name}` always holds another")
        inner, spelt = replace(self, trail=(*self.trail, item)), self.access.path(item)
        self.access.complete(item)
        if item.node.type == "enum_item":
            variants = {}
            for variant in item.members("enum_variant"):
                self.access.complete(variant)
                variants[name_of(variant.node)] = [
                    (n, inside.at(node)) for n, _, node in _fields(variant)
                ]
            return inner._choice(name, spelt, variants, path)
        fields, is_guarded = [], False
        for own, declared, node in _fields(item):
            fields.append((own, inner.value(inside.at(node), f"{path}.{own}")))
            is_guarded |= not self.access.can_see(declared) and _has_integers(fields[-1][1])
            self.access.open(declared)
        is_foreign = item.crate.original is not self.access.site.crate.original
        if is_guarded and is_foreign and not self.is_read:
            raise CannotDrive(constructors.needed(written))
        return Struct(name, tuple(fields), spelt)

    def _constructed(self, written: Written, path: str, outermost: bool = False) -> Type | None:
        if self.is_read:
            return None
        site = Written(self.access.site.crate, self.access.site.node)
        named = self.constructors.get(path)
        chosen = constructors.choose(written, named, self.builders, site, outermost)
        if chosen is None:
            return None
        # Its own arguments are made as they would be without it.
        others = {key: name for key, name in self.constructors.items() if key != path}
        builders = [one for one in self.builders if one != chosen.name]
        plain = replace(self, constructors=others, builders=builders)
        arguments = tuple((n, plain.value(one, f"{path}.{n}")) for n, one in chosen.parameters)
        reader = replace(self, is_read=True)
        value = reader.value(chosen.returns, path) if self.is_active else Opaque()
        return Constructed(chosen.name, Record("", arguments), value, chosen.call(self.access))


def _passed(name: str, of: Type, passing: Passing, mutable: bool) -> Parameter:
    inner = [node for node in model.nodes(of) if isinstance(node, Slice | Pointer)]
    writes = any(node.spelling.startswith(_WRITABLE) for node in inner)
    if passing is not Passing.VALUE:
        mutable |= any(node.spelling == BARE for node in inner)
        return Parameter(name, of, passing, mutable, watched=not mutable)
    if writes and any("::heap" in node.spelling for node in inner):
        raise CannotDrive(f"the call may write through `{name}`, and then drops it")
    return Parameter(name, of, passing, writes)


def _is_mutable(reference: Written) -> bool:
    return any(token.type == "mutable_specifier" for token in reference.node.children)


def _element(written: Written) -> Written | None:
    """That of a slice."""
    meant, _ = written.meaning()
    return meant["element"] if meant.node.type == "array_type" and not meant.get("length") else None


def _has_integers(of: Type) -> bool:
    """Such as a length, which only the type's own code can keep true."""
    return any(
        (isinstance(node, Scalar) and not node.is_float)
        or (isinstance(node, Slice) and not node.sized)
        for node in model.nodes(of)
    )


def _fields(holder: Item) -> Iterator[tuple[str, Item, Node]]:
    """Each one's name, its declaration and its type."""
    members = [] if holder.body == holder.node else parts(holder.body)
    keeps = holder.crate.configuration.keeps
    for at, node in enumerate(m for m in members if m.type != "visibility_modifier" and keeps(m)):
        declared = node.child_by_field_name("type") if node.type == "field_declaration" else None
        yield name_of(node) if declared else str(at), Item(holder.crate, node), declared or node

"""Finding a Rust test's `#[autodiff_forward]` and `#[autodiff_reverse]`, with tree-sitter."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tree_sitter import Node

from harness.job import Job
from harness.languages.rust import building
from harness.languages.rust import files as rust_files
from harness.languages.rust.cfg import Configuration, Meta, text
from harness.languages.rust.files import ancestors, parse
from harness.languages.rust.types import Types, field, parts
from harness.model.signatures import (
    UNIT,
    Activity,
    CannotDrive,
    Derivative,
    Function,
    Mode,
    Passing,
    Scalar,
    Type,
    Undriven,
)
from harness.pipelines import rustc_flags
from harness.pipelines.build import Build

_ATTRIBUTES = {"autodiff_forward": Mode.FORWARD, "autodiff_reverse": Mode.REVERSE}
_DEFINITIONS = ("type_item", "struct_item", "const_item")
_CONST_GENERIC = 3


@dataclass(frozen=True)
class Site:
    """Where and how a function's entries can call it: from its own scope, private or not."""

    # The byte after the item that holds the function.
    offset: int
    # With `{}` for the function's name, or a derivative's.
    path: str
    own_name: str


@dataclass(frozen=True)
class Source:
    # As one file, which compiles in any folder.
    code: bytes
    functions: tuple[Function, ...]
    # By the function's name.
    sites: Mapping[str, Site]
    undriven: tuple[Undriven, ...]

    def build_driver(
        self,
        job: Job,
        build: Build,
        functions: Sequence[Function],
        folder: Path,
        *,
        lines: bool = False,
    ) -> Build:
        from harness.languages.rust import driver

        folder.mkdir(parents=True, exist_ok=True)
        (path := folder / job.case.path.name).write_bytes(driver.write(self, functions))
        added = ["-Cdebuginfo=line-tables-only"] if lines else []
        assert build.call
        if not any(rustc_flags.values(build.call.arguments, "--cap-lints")):
            added.append("--cap-lints=allow")
        if b"no_main" not in self.code and building.NO_MAIN not in build.call.arguments:
            added.append(building.NO_MAIN)  # then nothing that only `main` uses is compiled
        return building.to_driver(job, build, path, added)


def read(code: str, folder: Path, cfg: Callable[[], Sequence[str]]) -> Source:
    """`folder` holds the crate's root. `cfg` gives the lines of rustc's `--print cfg`."""
    configuration = Configuration(cfg)
    whole = rust_files.as_one(code.encode(), folder, configuration)
    reader = _Reader(parse(whole), configuration, has_lines=whole.count(b"\n") == code.count("\n"))
    return Source(whole, tuple(reader.functions), reader.sites, tuple(reader.undriven))


def _name(item: Node) -> str:
    if item.type == "impl_item":
        return re.sub(r"<.*|.*::|\W", "", text(item.child_by_field_name("type")).partition("<")[0])
    return text(item.child_by_field_name("name")).removeprefix("r#")


def _spellings(scopes: Sequence[str], name: str, instance: str) -> set[str]:
    paths = {"::".join((*scopes[start:], name)) for start in range(len(scopes) + 1)}
    return paths | {path + instance for path in paths}


class _Reader:
    def __init__(self, nodes: list[Node], configuration: Configuration, has_lines: bool) -> None:
        self.functions: list[Function] = []
        self.sites: dict[str, Site] = {}
        self.undriven: list[Undriven] = []
        self._configuration = configuration
        self._has_lines = has_lines
        self._modes = dict(_ATTRIBUTES)
        self._definitions: dict[str, list[Node]] = {}
        for node in nodes:
            if node.type in _DEFINITIONS:
                self._definitions.setdefault(_name(node), []).append(node)
            elif node.type == "use_as_clause":
                imported = text(node.child_by_field_name("path")).rpartition("::")[2]
                if imported in _ATTRIBUTES:
                    self._modes[text(node.child_by_field_name("alias"))] = _ATTRIBUTES[imported]
        self._read_attributes(nodes)

    def _read_attributes(self, nodes: list[Node]) -> None:
        functions: dict[int, Node] = {}
        for node in nodes:
            if node.type != "identifier" or text(node) not in self._modes:
                continue
            head = node.parent if node.parent and node.parent.type == "scoped_identifier" else node
            if not (arguments := head.next_named_sibling) or arguments.type != "token_tree":
                continue
            item = next((n for n in ancestors(node) if n.type == "attribute_item"), None)
            while item and item.type in ("attribute_item", "line_comment", "block_comment"):
                item = item.next_named_sibling
            if item and item.type == "function_item":
                functions[item.id] = item
            elif self._configuration.reaches(item or node):
                name = re.split("[,)]", text(arguments)[1:])[0].strip()
                reason = "it is declared in a macro, or in syntax that the parser cannot read"
                self.undriven.append(Undriven(name, reason, frozenset({name})))
        for function in functions.values():
            if self._configuration.reaches(function):
                self._read_function(function)

    def _read_function(self, node: Node) -> None:
        metas = [m for m in self._configuration.attributes(node) if m.name in self._modes]
        holder = node.parent.parent if node.parent else None
        owner = holder if holder and holder.type in ("impl_item", "trait_item") else None
        generics = [
            parameter
            for item in filter(None, (owner, node))
            for parameter in parts(item.child_by_field_name("type_parameters"))
        ]
        is_generic = any(parameter.type == "type_parameter" for parameter in generics)
        for real in ("f64", "f32") if is_generic else ("f64",):
            bound: dict[str, Type | int] = {
                _name(p): _CONST_GENERIC if p.type == "const_parameter" else Scalar(real)
                for p in generics
            }
            self._read_instance(node, owner, metas, bound, f"::<{real}>" if is_generic else "")

    def _read_instance(
        self,
        node: Node,
        owner: Node | None,
        metas: Sequence[Meta],
        bound: Mapping[str, Type | int],
        instance: str,
    ) -> None:
        kinds = ("mod_item", "impl_item", "trait_item", "function_item")
        scopes = [_name(outer) for outer in ancestors(node) if outer.type in kinds]
        derivatives = []
        for meta in metas:
            own = meta.arguments[0].name if meta.arguments else "?"
            name = "::".join((*scopes, own)) + instance
            names = frozenset(
                _spellings(scopes, own, instance) | _spellings(scopes, _name(node), instance)
            )
            try:
                function = self._signature(node, owner, bound)
                derivatives.append(self._derivative(meta, function, name, names))
            except CannotDrive as reason:
                self.undriven.append(Undriven(name, str(reason), names))
        if derivatives:
            name = "::".join((*scopes, _name(node))) + instance
            while name in self.sites:  # as in two impls of one generic type
                name += "'"
            self.functions.append(replace(function, name=name, derivatives=tuple(derivatives)))
            own = text(field(node, "name"))
            self.sites[name] = Site((owner or node).end_byte, _path(node, owner, bound), own)

    def _signature(
        self, node: Node, owner: Node | None, bound: Mapping[str, Type | int]
    ) -> Function:
        if owner and owner.type == "trait_item":
            raise CannotDrive("it is a trait's default method, with no one type to call it on")
        types = Types(self._configuration, self._definitions, bound)
        if owner:
            # An associated function that takes no `self` needs no value of its type.
            with contextlib.suppress(CannotDrive):
                types = replace(types, bound={**bound, "Self": types.value(field(owner, "type"))})
        written = filter(self._configuration.keeps, parts(field(node, "parameters")))
        parameters = tuple(types.parameter(child, at) for at, child in enumerate(written))
        returned = node.child_by_field_name("return_type")
        return Function("", parameters, types.value(returned) if returned else UNIT, ())

    def _derivative(
        self, meta: Meta, function: Function, name: str, names: frozenset[str]
    ) -> Derivative:
        words = [argument.name for argument in meta.arguments[1:]]
        width = int(words.pop(0)) if words and words[0].isdecimal() else 1
        try:
            activities = [Activity("Const" if word == "None" else word) for word in words]
        except ValueError:
            raise CannotDrive(f"the driver does not know all of {', '.join(words)}") from None
        count = len(function.parameters)
        if len(activities) not in (count, count + 1):
            raise CannotDrive("its activities do not match its arguments")
        result = [*activities, Activity.CONST][count]
        for parameter, activity in zip(function.parameters, activities, strict=False):
            if activity.packs_lanes and parameter.passing is not Passing.SLICE:
                raise CannotDrive(f"{activity} has no room for its lanes in `{parameter.name}`")
            if activity is Activity.ACTIVE and parameter.passing is not Passing.VALUE:
                raise CannotDrive(f"`{parameter.name}` is Active, but is not passed by value")
            if activity is Activity.ACTIVE and width > 1:
                raise CannotDrive(
                    f"it returns one gradient of `{parameter.name}` for {width} lanes"
                )
        if result.startswith("Active") and not isinstance(function.returns, Scalar):
            raise CannotDrive(f"only a float can be an {result} return value")
        if result.packs_lanes and width > 1:
            raise CannotDrive(f"{result} has no room for its lanes in the return value")
        derivative = Derivative(
            name,
            self._modes[meta.name],
            width,
            tuple(activities[:count]),
            result,
            returns_primal=function.returns != UNIT and not result.drops_primal,
            names=names,
            line=meta.line if self._has_lines else None,
            has_dret=self._modes[meta.name] is Mode.REVERSE and result is not Activity.CONST,
        )
        function.refuse_if_empty(derivative)
        return derivative


def _path(node: Node, owner: Node | None, bound: Mapping[str, Type | int]) -> str:
    def spelt(word: str) -> str:
        value = bound.get(word, word)
        return value.name if isinstance(value, Scalar) else str(value)

    own = [spelt(_name(p)) for p in parts(node.child_by_field_name("type_parameters"))]
    path = "{}" + (f"::<{', '.join(own)}>" if own else "")
    if owner is None:
        return path
    sides = [text(owner.child_by_field_name(side)) for side in ("type", "trait")]
    qualifier = re.sub(r"'\w+", "'_", " as ".join(filter(None, sides)))
    qualifier = re.sub(r"\w+", lambda word: spelt(word[0]), qualifier)
    return f"<{' '.join(qualifier.split())}>::{path}"

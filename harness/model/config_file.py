"""Parsing one harness.yaml, with the line of whatever is wrong in it."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

import yaml

from harness.base import files, limits
from harness.base.errors import FileError, did_you_mean
from harness.model.registry import Extra, Mode
from harness.model.settings import CHANNELS, MATCHERS, Config, ToolchainEntry

_KEYS = (
    *("default-toolchain", "toolchains", "checks", "mode", "timeout", "filecheck", "channel"),
    *("substitutions", "features"),
)
_TOOLCHAIN_KEYS = ("rustc", "sysroot", "enzyme", "llvm-bin")
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


def parse(path: Path) -> Config:
    reader = _Reader(path)
    top = reader.mapping(reader.compose(), "the file", _KEYS)
    mode = reader.choice(top.get("mode"), "mode", list(Mode))
    listed = _items(top.get("checks"))
    return Config(
        default_toolchain=reader.text(top.get("default-toolchain"), "default-toolchain"),
        default_toolchain_base=path.parent,
        toolchains={
            name: reader.toolchain(name, node)
            for name, node in reader.mapping(top.get("toolchains"), "`toolchains`").items()
        },
        checks=tuple(Extra(reader.choice(node, "checks", list(Extra)) or "") for node in listed),
        mode=Mode(mode) if mode else None,
        timeout=reader.seconds(top.get("timeout")),
        filecheck=reader.choice(top.get("filecheck"), "filecheck", MATCHERS),
        channel=reader.choice(top.get("channel"), "channel", CHANNELS),
        substitutions=reader.substitutions(top.get("substitutions")),
        features=tuple(reader.text(node, "features") for node in _items(top.get("features"))),
    )


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else [node] if node else []


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path

    def _refuse(self, at: yaml.Node | yaml.Event, cause: str) -> NoReturn:
        raise FileError(self._path, at.start_mark.line + 1 if at.start_mark else None, cause)

    def compose(self) -> yaml.Node | None:
        text = files.read_text(self._path, limits.CONFIG_BYTES)
        # PyYAML refuses a tab even where YAML allows one: anywhere but in the indentation.
        text = re.sub(r"(?m)(?<=:)\t[ \t]*|[ \t]+$|[ \t]+(?=#)", " ", text)
        # YAML wants a `%` at the start of a key or a value quoted, which nobody expects.
        text = re.sub(r"(?m)^( +)(%[^\s']+):(?= |$)", r"\1'\2':", text)
        text = re.sub(r"(?m)^( +['\"]%\S+: +)(%[^'\n]*?)( #.*)?$", r"\1'\2'", text)
        try:
            self._check_size(yaml.parse(text, yaml.SafeLoader))
            document: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            cause = " ".join(filter(None, (error.context, error.problem)))
            if "'\\t'" in cause:
                cause = "a tab where YAML needs spaces"
            raise FileError(self._path, line, f"not valid YAML: {cause}") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise FileError(self._path, line, f"not valid YAML: {error.reason}") from None
        return document

    def _check_size(self, events: Iterable[yaml.Event]) -> None:
        aliases = depth = 0
        for event in events:
            aliases += isinstance(event, yaml.AliasEvent)
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if aliases > limits.CONFIG_ALIASES:
                self._refuse(event, f"more than the limit of {limits.CONFIG_ALIASES} aliases")
            if depth > limits.CONFIG_DEPTH:
                self._refuse(event, f"nested deeper than the limit of {limits.CONFIG_DEPTH}")

    def mapping(
        self, node: yaml.Node | None, what: str, known: Sequence[str] = (), merges: int = 4
    ) -> dict[str, yaml.Node]:
        if node is None or node.tag == _NULL:
            return {}
        if not isinstance(node, yaml.MappingNode):
            self._refuse(node, f"{what} must hold `key: value` pairs")
        merged: dict[str, yaml.Node] = {}
        found: dict[str, yaml.Node] = {}
        for key, value in node.value:
            name = self.text(key, "key")
            if name in found or (key.tag == _MERGE and (merged or not merges)):
                self._refuse(key, f"`{name}` is given twice")
            if key.tag == _MERGE:
                merged = self.mapping(value, "`<<`", known, merges - 1)
            elif known and name not in known:
                hint = did_you_mean(name, known) or f"; the keys are {', '.join(known)}"
                self._refuse(key, f"unknown key `{name}`{hint}")
            else:
                found[name] = value
        if known:
            found = {name: value for name, value in found.items() if value.tag != _NULL}
        return merged | found

    def text(self, node: yaml.Node | None, key: str) -> str:
        if node is not None and not isinstance(node, yaml.ScalarNode):
            self._refuse(node, f"`{key}` takes one value, not a list or a mapping")
        if node and "\0" in node.value:
            self._refuse(node, f"`{key}` holds a NUL")
        return str(node.value).strip() if node else ""

    def choice(self, node: yaml.Node | None, key: str, known: Sequence[str]) -> str | None:
        if node is None:
            return None
        if (value := self.text(node, key)) not in known:
            hint = did_you_mean(value, known) or f"; choose from {', '.join(known)}"
            self._refuse(node, f"`{key}` cannot be `{value}`{hint}")
        return value

    def seconds(self, node: yaml.Node | None) -> float | None:
        try:
            return limits.parse_seconds(self.text(node, "timeout")) if node else None
        except ValueError as error:
            assert node
            self._refuse(node, f"`timeout` {error}")

    def substitutions(self, node: yaml.Node | None) -> dict[str, str]:
        entries = self.mapping(node, "`substitutions`")
        for name, value in entries.items():
            if not re.fullmatch(r"%[^\s%]+", name):
                self._refuse(value, f"`{name}` is no substitution: write `%` and a name")
        return {name: self.text(value, name) for name, value in entries.items()}

    def toolchain(self, name: str, node: yaml.Node) -> ToolchainEntry:
        entries = self.mapping(node, f"toolchain `{name}`", _TOOLCHAIN_KEYS)
        given = {key: text for key, value in entries.items() if (text := self.text(value, key))}
        if not given.keys() - {"llvm-bin"}:
            self._refuse(node, f"toolchain `{name}` needs `rustc`, `sysroot` or `enzyme`")
        paths = {key: self._path.parent / os.path.expanduser(text) for key, text in given.items()}

        def name_or_path(key: str) -> str:
            text = given.get(key, "")
            is_path = "/" in text or text.endswith((".so", ".dylib"))
            is_folder = text not in ("", "rustc", "bundled") and paths[key].is_dir()
            return str(paths[key]) if is_path or is_folder else text

        return ToolchainEntry(
            name_or_path("rustc"),
            paths.get("sysroot"),
            name_or_path("enzyme"),
            paths.get("llvm-bin"),
        )

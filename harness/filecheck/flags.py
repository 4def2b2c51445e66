"""FileCheck's command line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import FileError, Unsupported
from harness.filecheck.scan import COMMENT_PREFIXES, as_bytes

_VALUED = frozenset({
    "check-prefix", "check-prefixes", "comment-prefixes", "implicit-check-not", "D",
    "dump-input", "dump-input-context", "dump-input-filter",
})  # fmt: skip
_SWITCHES = frozenset({
    "strict-whitespace", "match-full-lines", "ignore-case", "enable-var-scope", "allow-empty",
    "allow-deprecated-dag-overlap",
})  # fmt: skip
# Options that change no verdict, each with the values that it takes.
_COSMETIC = {
    "allow-unused-prefixes": "|true|1",
    "color": "|true|false|1|0",
    "dump-input": "always|fail|never",
    "dump-input-context": "[0-9]{1,9}",
    "dump-input-filter": "all|annotation-full|annotation|error",
    "v": "",
    "vv": "",
}


@dataclass(frozen=True, slots=True)
class Settings:
    prefixes: Sequence[str]
    comments: Sequence[str]
    implicit_nots: Sequence[str]
    variables: Mapping[str, str]
    strict_whitespace: bool = False
    match_full_lines: bool = False
    ignore_case: bool = False
    enable_var_scope: bool = False
    allow_empty: bool = False
    allow_deprecated_dag_overlap: bool = False


def split(arguments: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Each option's name and value. What is no option has the name ""."""
    remaining = iter(arguments)
    for argument in remaining:
        if len(argument) > 2 and argument.startswith("-D"):
            yield "D", argument[2:]
        elif option := re.fullmatch(r"--?([^=]+)(?:=(.*))?", argument, re.DOTALL):
            name, value = option.groups()
            yield name, next(remaining, None) if value is None and name in _VALUED else value
        else:
            yield "", argument


def prefixes_in(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The check prefixes that `arguments` name, and the comment prefixes in force."""
    checks: list[str] = []
    comments: list[str] = []
    for name, value in split(arguments):
        if value is not None and name in ("check-prefix", "check-prefixes"):
            checks += value.split(",")
        elif value is not None and name == "comment-prefixes":
            comments += value.split(",")
    return checks, comments or list(COMMENT_PREFIXES)


def interpret(arguments: Sequence[str], test: Path) -> Settings:
    """Raises Unsupported for any option whose effect is not known."""
    prefixes, comments = prefixes_in(arguments)
    implicit_nots: list[str] = []
    variables: dict[str, str] = {}
    switches: dict[str, bool] = {}
    for name, value in split(arguments):
        if name in _VALUED and value is None:
            raise FileError(test, None, f"the FileCheck flag `--{name}` needs a value")
        if name in _SWITCHES and value in (None, "true", "1", "false", "0"):
            switches[name.replace("-", "_")] = value not in ("false", "0")
        elif name == "implicit-check-not":
            implicit_nots.append(value or "")
        elif name == "D" and (
            defined := re.fullmatch(r"(\$?[A-Za-z_]\w*)=(.*)", value or "", re.A)
        ):
            variables.setdefault(defined[1], as_bytes(defined[2]))
        elif name in _COSMETIC and re.fullmatch(_COSMETIC[name], value or ""):
            continue
        elif name not in ("check-prefix", "check-prefixes", "comment-prefixes"):
            spelt = {"": value, "D": f"-D{value}"}.get(name, f"--{name}")
            raise Unsupported(f"it does not know the flag `{spelt}`")
    seen: set[str] = set()
    for prefix in (*prefixes, *comments):
        if prefix in seen or not re.fullmatch(r"[\w-]+", prefix, re.ASCII):
            fault = "is given twice" if prefix in seen else "may hold only letters, digits, - and _"
            raise FileError(test, None, f"the FileCheck prefix `{prefix}` {fault}")
        seen.add(prefix)
    return Settings(prefixes or ["CHECK"], comments, implicit_nots, variables, **switches)

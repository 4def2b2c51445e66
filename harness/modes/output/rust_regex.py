"""Regular expressions as Rust's `regex` crate reads them, run by the `regex` package."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from harness.base import limits

if TYPE_CHECKING:
    from regex import Match

_TOKEN = re.compile(
    r"\\[xuU]\{(?P<code>[0-9a-fA-F]{1,8})\}|\\[pPb]\{[^}]{1,80}\}|\\."
    r"|\[:\^?[a-z]+:\]|\[\^?\]?|\(\?(?P<flags>[a-zA-Z-]*)[:)]|\(\?<?[=!>]|.",
    re.DOTALL,
)
_RESPELT = {
    r"\z": r"\Z",
    r"\<": r"\m",
    r"\>": r"\M",
    r"\b{start}": r"\m",
    r"\b{end}": r"\M",
    r"\b{start-half}": r"(?<!\w)",
    r"\b{end-half}": r"(?!\w)",
}
_NOT_IN_RUST = re.compile(r"\(\?<?[=!>]|\\[1-9ZKG]")
_REFERENCE = re.compile(r"\$(?:(\$)|\{([^}]*)\}|(\w+))", re.ASCII)


class RustRegex:
    """Raises ValueError, with the cause, for a pattern that is invalid or takes too long."""

    def __init__(self, pattern: str) -> None:
        import regex

        if len(pattern) > limits.PATTERN_CHARACTERS:
            raise ValueError(f"is longer than the limit of {limits.PATTERN_CHARACTERS} characters")
        if any(int(n[:9]) > limits.PATTERN_REPEATS for n in re.findall(r"\{([0-9]+)[,}]", pattern)):
            raise ValueError(f"repeats more often than the limit of {limits.PATTERN_REPEATS}")
        try:
            # Version 1 has Rust's nested classes, and its flags that end with their group.
            self._compiled = regex.compile(_translate(pattern), regex.VERSION1)
        except (regex.error, RecursionError, OverflowError) as error:
            raise ValueError(f"is invalid: {getattr(error, 'msg', error)}") from None

    def is_in(self, text: str) -> bool:
        with _in_time():
            return bool(self._compiled.search(text, timeout=limits.PATTERN_SECONDS))

    def replace_all(self, text: str, replacement: str) -> str:
        last_end, last_was_empty = -1, False

        def expand(found: "Match[str]") -> str:
            nonlocal last_end, last_was_empty
            # Rust has no empty match at the end of another, and none at the place of an empty one.
            if found.start() == last_end and (last_was_empty or not found[0]):
                return found[0]
            last_end, last_was_empty = found.end(), not found[0]
            return _REFERENCE.sub(
                lambda name: name[1] or _group(found, name[2] or name[3]), replacement
            )

        with _in_time():
            return self._compiled.sub(expand, text, timeout=limits.PATTERN_SECONDS)


@contextmanager
def _in_time() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise ValueError(f"took over {limits.PATTERN_SECONDS:g} s to match; simplify it") from None


def _group(found: "Match[str]", name: str | None) -> str:
    """Empty for a group that does not exist, as in Rust."""
    try:
        return found[int(name) if name and name.isdecimal() else name or ""] or ""
    except (IndexError, OverflowError):
        return ""


def _translate(pattern: str) -> str:
    parts = []
    class_depth = 0
    # Whether `(?m)` is on, for each open group.
    multiline = [False]
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if token["code"]:
            text = f"\\U{token['code']:0>8}"
        elif text.startswith("[") and not (class_depth and text.endswith(":]")):
            class_depth += not text.endswith(":]")
        elif class_depth:
            class_depth -= text == "]"
            text = r"\|" if text == "|" else text
        elif _NOT_IN_RUST.match(text):
            raise ValueError(f"has `{text}`, which Rust's regular expressions lack")
        elif text.startswith("("):
            text = _enter_group(text, token["flags"] or "", multiline)
        elif text == ")" and len(multiline) > 1:
            multiline.pop()
        elif text == "$" and not multiline[-1]:
            text = r"\Z"  # Python's `$` also matches before a last newline
        parts.append(_RESPELT.get(text, text))
    return "".join(parts)


def _enter_group(text: str, flags: str, multiline: list[bool]) -> str:
    if unknown := set(flags) - set("imsxu-"):
        raise ValueError(f"has the flag `{min(unknown)}`, which the harness does not implement")
    on, _, off = flags.replace("u", "").partition("-")
    is_on = ("m" in on or multiline[-1]) and "m" not in off
    if text.endswith(")"):
        multiline.pop()
    multiline.append(is_on)
    if not flags:
        return text
    kept = f"{on}-{off}".rstrip("-")
    return f"(?{kept}{text[-1]}" if kept or text.endswith(":") else ""

"""Keeping text from a test or a compiler harmless and short."""

import re

# Controls but for tab and newline, bidirectional overrides, and what UTF-8 or XML cannot carry.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """`text` with each character that a terminal or a parser would act on spelt as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def for_log(text: str) -> str:
    """`printable`, and with nothing that GitHub Actions would take for a command in its log."""
    return re.sub(r"(?m)^(\s*):(?=:)", r"\1:\\", printable(text)).replace("##[", "##\\[")


def one_line(text: str, width: int = 240) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 3] + "..."


def head_and_tail(text: str, head: int = 20, tail: int = 40, width: int = 400) -> str:
    """At most `head` + `tail` lines of `text`, each cut to `width`."""
    lines = text.rstrip("\n").split("\n")
    if (left_out := len(lines) - head - tail) > 1:
        lines[head : head + left_out] = [f"[... {left_out} lines left out ...]"]
    return "\n".join(line if len(line) <= width else line[:width] + "..." for line in lines)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"

"""Taking off what a terminal, a CI service or a paste has put around a log's lines."""

import re
from collections.abc import Iterator
from typing import TextIO

from harness.base import limits

_CHUNK = limits.MIB
# The escape character may be spelt out, or lost, in a paste.
_COLOUR = re.compile(
    r"\x1b(?:\[[0-9;?]*[A-Za-z]|[\]_][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\(B)"
    r"|(?:\^\[|[\u241b\ufffd]|\\x1b|\\e|\\033|\\u001b)\[[0-9;]*[mK]|\[(?:\d{1,3};){0,8}\d{1,3}m"
)
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
# What may stand before a line, in any order and any number of times; each with its example.
PREFIXES = {
    r"[ \t\xa0\ufeff]+": "    ",
    rf"\d{{4}}-\d\d-\d\d[T ]{_TIME}(?:Z|[+-]\d\d:?\d\d)?(?: \d\d[OE]\+?)?": "2026-01-05T10:00:00Z ",
    rf"\[(?:\d{{4}}-\d\d-\d\d[T ])?{_TIME}Z?\]|{_TIME}": "[10:00:01] ",
    rf"[A-Z][a-z]{{2}}, \d\d [A-Z][a-z]{{2}} \d{{4}} {_TIME} GMT": "Mon, 05 Jan 2026 10:00:00 GMT ",
    rf"[A-Z][a-z]{{2}} [ \d]\d {_TIME}(?: \S+ [\w.-]+\[\d+\]:)?": "Jan 05 10:00:00 ci run[7]: ",
    r"[^\t\n]{1,200}\t[^\t\n]{1,200}\t\ufeff?(?=\d{4}-)": "job\tstep\t2026-01-05T10:00:00.1Z ",
    r"##\[\w+\]": "##[error]",
    r"(?:#\d+ )?\d+\.\d{1,3}(?= |\n)|#\d+ (?=ERROR|DONE|CACHED)": "#12 3.456 ",  # Docker
    r"(?:[a-z][\w.-]{2,60} +|\[[^\]\n]{1,80}\] +)\|(?= |\n)": "build-1  | ",  # Compose, act
    r">|&gt;": "> ",  # Markdown
    r"# \|(?= |\n)": "# | ",  # lit
    r"[\u2502\u250c\u2514\u2503]|From worker \d+:": "\u2502 ",  # Julia
    r"\[[\w-]+ \d+\.\d+\.\d+\]|\[ *\d+%\]": "[demo 0.1.0] ",  # cargo -vv, CMake
    r"[a-z][\w.+-]{1,60}(?<!julia)>(?= |\n)": "enzyme-0.0.1> ",  # Nix
}
_PREFIX = re.compile(rf"\n(?:{'|'.join(PREFIXES)})++")
# CTest's number looks like a frame's, but for being the same from line to line.
_CTEST = re.compile(r"\n(\d{1,5}):(?: .*)?(?:\n\1:(?: .*)?(?=\n))++")
_CODE = re.compile(r"\n(?:```\w*(?=\n)|```(.+?)(?:```)?(?=\n)|`([^`\n]+)`(?=\n))")
_TERMINAL_WIDTHS = (80, 100, 120, 132)
_NEW_LINE = re.compile(
    r"$|#\d+ +\w|\d+: +\w|\[\d+\] |(?:error|warning|note)\b\S*: |thread '|test \S+ \.\.\.|---+ "
    r"|[Ss]tack (?:backtrace|dump)|%\S+ = |\S+ at \S+(?::\d+| \(unknown line\))|PLEASE |LLVM ERROR"
)
# How a line begins, and how it must end if it was not broken.
_BROKEN = tuple(
    (re.compile(opening), re.compile(whole))
    for opening, whole in (
        (r"(?:\S+: )?\S+\.(?:cpp|cc|c|h|hpp|inc):\d+:(?: |$)", r"Assertion .*' failed"),
        (r"Assertion failed:", r"line \d+|: \d+\)$"),
        (r"#\d+ ", r"\) (?:at|from) \S+$"),
        (r"thread '", r"panicked at (?:.+:\d+:\d+:|'.*', .+:\d+)$"),
        (r"(?:\S+: )?error: \S+ in function", r"Enzyme: \S"),
    )
)
_OPENING = re.compile("|".join(opening.pattern for opening, _ in _BROKEN))
_MOST_PIECES = 12


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def unwrapped(log: TextIO) -> Iterator[tuple[int, str]]:
    """Each line as its tool printed it, less its indentation, with the number of its first part."""
    start = 1
    while chunk := log.read(_CHUNK):
        rest = log.readline(_CHUNK)
        chunk += rest
        while rest and not rest.endswith("\n"):
            rest = log.readline(_CHUNK)  # nobody reads the rest of so long a line
        raw = without_colour(chunk).removesuffix("\n").split("\n")
        numbers: range | list[int] = range(start, start + len(raw))
        start += len(raw)
        if kept := _join_full_lines(raw):
            numbers, raw = [numbers[at] for at in kept], [raw[at] for at in kept]
        lines = _bare(raw)
        joined_up_to = 0
        for at, line in enumerate(lines):
            if at >= joined_up_to:
                if _OPENING.match(line):
                    line, pieces = _mended(lines[at : at + _MOST_PIECES])
                    joined_up_to = at + pieces
                yield numbers[at], line


def _bare(lines: list[str]) -> list[str]:
    text = _PREFIX.sub("\n", "\n" + "\n".join(lines) + "\n")
    text, blocks = _CTEST.subn(lambda block: block[0].replace(f"\n{block[1]}:", "\n"), text)
    text = _PREFIX.sub("\n", text) if blocks else text
    text = _CODE.sub(lambda code: "\n" + (code[1] or code[2] or ""), text)
    return [line.rstrip() for line in text[1:-1].split("\n")]


def _join_full_lines(raw: list[str]) -> list[int]:
    """Undoes a terminal's wrapping in place. Returns where the whole lines are, if it did."""
    width = max(map(len, raw))
    if not 60 <= width <= 300:
        return []
    full = [at for at, line in enumerate(raw[:-1]) if len(line) == width]
    # A prefix that came after the wrapping is on every piece.
    sample = [raw[at + step].rstrip() for at in full[:50] for step in (0, 1)] + raw[:50]
    margin = min(
        (
            len(line.rstrip()) - len(bare)
            for line, bare in zip(sample, _bare(sample), strict=True)
            if bare
        ),
        default=0,
    )
    heads, tails = (_bare([raw[at + step] for at in full]) for step in (0, 1))
    cut = {
        at
        for at, head, tail in zip(full, heads, tails, strict=False)
        if not _NEW_LINE.match(tail) and head[:6] != tail[:6] and not re.search(r":\d+:\d+:$", head)
    }
    if width - margin not in _TERMINAL_WIDTHS and not any(at + 1 in cut for at in cut):
        return []
    kept: list[int] = []
    pieces: list[str] = []
    for at, line in enumerate(raw):
        pieces.append(line[margin:] if pieces else line)
        if at not in cut:
            kept.append(at + 1 - len(pieces))
            raw[kept[-1]], pieces = "".join(pieces), []
    return kept


def _mended(lines: list[str]) -> tuple[str, int]:
    """The first line with those that complete it, and how many that makes."""
    whole = next(whole for opening, whole in _BROKEN if opening.match(lines[0]))
    # A terminal breaks a line anywhere, and all else at a space.
    is_full = len(lines[0]) in _TERMINAL_WIDTHS and not lines[0].endswith(",")
    for count in range(1, len(lines) + 1):
        if count > 1 and (not lines[count - 1] or _OPENING.match(lines[count - 1])):
            break
        for joint in ("", " ") if is_full and count > 2 and len(lines[1]) == len(lines[0]) else " ":
            if whole.search((text := joint.join(lines[:count]))[:4000]):
                return text, count
    return lines[0], 1

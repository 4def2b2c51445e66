"""Taking off what a terminal, a CI service or a paste has put around a log's lines."""

import re
from collections.abc import Callable, Iterator
from typing import TextIO

from harness.base import limits

_CHUNK = limits.MIB
# The escape character may be spelt out, or lost, in a paste.
_COLOUR = re.compile(
    r"\x1b(?:\[[0-9;?]*[A-Za-z]|[\]_][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\(B)"
    r"|(?:\^\[|[\u241b\ufffd]|\\x1b|\\e|\\033|\\u001b)\[[0-9;]*[mK]|\[(?:\d{1,3};){0,8}\d{1,3}m"
)
_COLOUR_END = re.compile(r"\[[0-9;]{0,40}[mK]")
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
# What may stand before a line, in any order and any number of times; each with its example.
PREFIXES = {
    r"[ \t\xa0\ufeff]+": "    ",
    rf"\d{{4}}-\d\d-\d\d[T ]{_TIME}(?:Z|[+-]\d\d:?\d\d)?(?: \d\d[OE]\+?)?": "2026-01-05T10:00:00Z ",
    rf"\[(?:\d{{4}}-\d\d-\d\d[T ])?{_TIME}Z?\]|{_TIME}": "[10:00:01] ",
    rf"[A-Z][a-z]{{2}}, \d\d [A-Z][a-z]{{2}} \d{{4}} {_TIME} GMT": "Mon, 05 Jan 2026 10:00:00 GMT ",
    rf"[A-Z][a-z]{{2}} [ \d]\d {_TIME}(?: \S+ [\w.-]+\[\d+\]:)?": "Jan 05 10:00:00 ci run[7]: ",
    r"[^\t\n]{1,200}\t[^\t\n]{1,200}\t\ufeff?(?=\d{4}-)": "job\tstep\t2026-01-05T10:00:00.1Z ",
    r"##\[\w+\]|::error(?: [^\n]{0,500}?)?::": "##[error]",
    r"<(?:details|pre|code)>|<summary>[^<\n]*</summary>": "<pre>",
    # Docker's, whose number looks like a frame's.
    r"(?:#\d+ )?\d+\.\d{1,3}(?= |\n)|#\d+ (?=ERROR|DONE|CACHED|[a-z]+[ :][^(\n]{0,300}\n)": (
        "#12 3.456 "
    ),
    # Docker Compose, and act.
    r"(?:[a-z][\w.-]{2,60} +|\[[^\]\n/]{1,80}/[^\]\n]{1,80}\] +)\|(?= |\n)": "build-1  | ",
    r">|&gt;": "> ",  # Markdown
    r"# \|(?= |\n)": "# | ",  # lit
    r"[\u2502\u250c\u2514\u2503]|From worker \d+:": "\u2502 ",  # Julia
    r"\[[\w-]+ \d+\.\d+\.\d+\]|\[ *\d+%\]": "[demo 0.1.0] ",  # cargo -vv, CMake
    r"[a-z][\w.+-]{1,60}(?<!julia)>(?= |\n)": "enzyme-0.0.1> ",  # Nix
}
_PREFIX = re.compile(rf"\n(?:{'|'.join(PREFIXES)})++")
# CTest's number looks like a frame's, but for being the same from line to line.
_CTEST = re.compile(r"\n(\d{1,5}):(?: .*)?(?:\n\1:(?: .*)?(?=\n))++")
_CODE = re.compile(r"\n(?:```\w*(?=\n)|```(.+?)(?:```)?(?=\n)|(?:[-*] )?`([^`\n]+)`(?=\n))")
_TERMINAL_WIDTHS = (80, 100, 120, 132)
_ENDED = re.compile(r"\.rs:\d+:\d+:$")
_BEGUN = re.compile(
    r"$|#\d+ +\w|\[\d+\] |(?:error\S*|warning|note|help): |stack backtrace:|%\S+ = .* .* "
)
_MAYBE_BEGUN = re.compile(
    r"(?!file: )[A-Za-z][\w+.-]*(?:\[\d+\])?:(?: |$)|[A-Z][a-z]+ [a-z]|[-;/|=<$^]"
    r"|in expression|at \S+$|at con"
)
# How a line begins, and how it must end if it was not broken.
_BROKEN = tuple(
    (re.compile(opening), re.compile(whole))
    for opening, whole in (
        (r"(?:\S+: )?\S+\.(?:cpp|cc|c|h|hpp|inc):\d+:(?: |$)", r"Assertion .*' failed"),
        (r"Assertion failed:", r", line \d+|: \d+\)$"),
        (r"#\d+ ", r"\) (?:at|from) \S+$"),
        (r"thread '", r"panicked at (?:.+:\d+:\d+:|'.*', .+:\d+)$"),
        (r"(?:\S+: )?error: \S+ in function", r"Enzyme: \S"),
    )
)
_OPENING = re.compile("|".join(opening.pattern for opening, _ in _BROKEN))
_MOST_PIECES = 12


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text or _COLOUR_END.search(text) else text


def unwrapped(log: TextIO, is_known: Callable[[str], bool]) -> Iterator[tuple[int, str]]:
    """Each line as its tool printed it, less its indentation, with the number of its first part.

    A line that `is_known` by itself is never taken for the end of the one above it.
    """
    start = 1
    while chunk := log.read(_CHUNK):
        rest = log.readline(_CHUNK)
        chunk += rest
        while rest and not rest.endswith("\n"):
            rest = log.readline(_CHUNK)  # nobody reads the rest of so long a line
        raw = without_colour(chunk).removesuffix("\n").split("\n")
        numbers: range | list[int] = range(start, start + len(raw))
        start += len(raw)
        if kept := _join_full_lines(raw, is_known):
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
    text = _PREFIX.sub("\n", "\n" + "\n".join(map(str.rstrip, lines)) + "\n")
    text, blocks = _CTEST.subn(lambda block: block[0].replace(f"\n{block[1]}:", "\n"), text)
    text = _PREFIX.sub("\n", text) if blocks else text
    text = _CODE.sub(lambda code: "\n" + (code[1] or code[2] or ""), text)
    return text[1:-1].split("\n")


def _join_full_lines(raw: list[str], is_known: Callable[[str], bool]) -> list[int]:
    """Undoes a terminal's wrapping in place. Returns where the whole lines are, if it did."""
    width = max(map(len, raw))
    if not 70 <= width <= 300:
        return []
    full = [at for at, line in enumerate(raw[:-1]) if len(line) == width]
    heads, tails = (_bare([raw[at + step] for at in full]) for step in (0, 1))
    cuts, doubtful = set(), set()
    for at, head, tail in zip(full, heads, tails, strict=False):
        if head[:6] == tail[:6] or _ENDED.search(head) or _BEGUN.match(tail):
            continue
        if _is_unfinished(head, tail):
            cuts.add(at)
        elif not is_known(tail):
            cuts.add(at)
            doubtful |= {at} if _MAYBE_BEGUN.match(tail) else set()
    # A prefix that came after the wrapping is on every piece.
    sample = [line.rstrip() for line in (*raw[:50], *(raw[at + 1] for at in full[:50]))]
    pairs = zip(sample, _bare(sample), strict=True)
    margin = min((len(line) - len(bare) for line, bare in pairs if bare), default=0)
    if not any(at + 1 in cuts for at in cuts):
        if width - margin not in _TERMINAL_WIDTHS:
            return []
        if len({raw[at][margin:] for at in cuts}) < 2:
            # The longest line may have this width by chance.
            cuts -= doubtful
    kept: list[int] = []
    pieces: list[str] = []
    for at, line in enumerate(raw):
        pieces.append(line[margin:] if pieces else line)
        if at not in cuts:
            kept.append(at + 1 - len(pieces))
            raw[kept[-1]], pieces = "".join(pieces), []
    return kept


def _is_unfinished(head: str, tail: str) -> bool:
    """Whether `tail` closes what `head` left open, or goes on with a library's path."""
    closes = any(head.count(a) > head.count(b) and b in tail for a, b in ("()", "<>", "{}"))
    quotes = any(head.count(quote) % 2 and tail.count(quote) % 2 for quote in "'\"")
    return closes or quotes or bool("/" in head[-40:] and re.match(r"\S*\.(?:so|dylib)\b", tail))


def _mended(lines: list[str]) -> tuple[str, int]:
    """The first line with those that complete it, and how many that makes."""
    whole = next(whole for opening, whole in _BROKEN if opening.match(lines[0]))
    # A terminal breaks a line anywhere, and all else at a space.
    is_full = len(lines[0]) in _TERMINAL_WIDTHS and not lines[0].endswith((",", ":"))
    for count in range(1, len(lines) + 1):
        if count > 1 and (not lines[count - 1] or _OPENING.match(lines[count - 1])):
            break
        for joint in ("", " ") if is_full else (" ",):
            if whole.search((text := joint.join(lines[:count]))[: limits.LOG_LINE_CHARACTERS]):
                return text, count
    return lines[0], 1

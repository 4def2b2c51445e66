"""Finding the failures in a stream of lines, in one pass and in bounded memory."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

from harness.base.text import one_line
from harness.model.results import Kind
from harness.triage import frames as traces
from harness.triage.frames import Frame
from harness.triage.rules import IR_LINE, RULES, Role, Rule, Sighting

LONGEST_LINE = 4000
_MOST_LINES = 5000
# Past this many lines of a failure's text, IR is not kept.
_LINES_WITH_IR = 40
# An echo or a backtrace that comes after this many lines of other text belongs to something else.
_NEAR = 30
_CRASHES = (Kind.ASSERTION, Kind.LLVM_FATAL, Kind.ICE, Kind.SIGNAL)
# How compiletest and lit begin a test's output.
_NEXT_TEST = re.compile(r"---- .* ----$|\*{10,} TEST ")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    signature: str
    summary: str
    frames: tuple[Frame, ...]
    # Unrelated bugs would share this signature.
    vague: bool
    # Where it starts in the stream, from 1, and its text from there.
    line: int
    text: tuple[str, ...]


@dataclass(slots=True)
class _Passage:
    """The lines from one rule's match up to the next failure."""

    rule: Rule
    match: re.Match[str]
    line: int
    before: tuple[str, ...]
    after: list[str] = field(default_factory=list)
    # Lines of prose since the last that belonged to this failure.
    distance: int = 0
    has_frames: bool = False

    def add(self, line: str, is_ir: bool) -> None:
        if self.distance > _NEAR or len(self.after) >= _MOST_LINES:
            self.distance += not is_ir
        elif not is_ir:
            self.after.append(line)
            is_frame = traces.looks_like_frame(line)
            self.has_frames |= is_frame
            self.distance = 0 if is_frame else self.distance + 1
        elif len(self.after) < _LINES_WITH_IR or line == "Stacktrace:":
            self.after.append(line)

    def absorbs(self, rule: Rule, line: str) -> bool:
        """Whether `line`, which matched `rule`, is only more news of this failure."""
        kind = self.rule.kind
        if rule.role in (Role.CAUSE, Role.HERALD) or self.distance > _NEAR or kind not in _CRASHES:
            return False
        if rule.kind is Kind.ICE:
            # `bug!` prints its message and then panics.
            return kind is Kind.ICE and self.rule.role is Role.CAUSE and len(self.after) < 12
        aborts = bool(re.search(r"ABRT|Abort|assert|signal \(?6|Stack dump", line))
        if rule.role is Role.EPITAPH:
            return self.rule.role is not Role.EPITAPH and (kind is Kind.SIGNAL or aborts)
        if "stop reason" in line.lower():
            return kind is Kind.SIGNAL or aborts
        return not self.has_frames and (line == "Stack dump:" if kind is Kind.SIGNAL else aborts)

    def heralds(self, rule: Rule) -> bool:
        """Whether this is only the status line above the output that `rule` matched."""
        return self.rule.role is Role.HERALD and rule.role is not Role.HERALD

    def finding(self, names: frozenset[str], traced: tuple[Frame, ...]) -> Finding:
        text = (self.match.string, *self.after)
        frames = traced or (traces.crashing_thread(text) if self.has_frames else ())
        cause = self.rule.read(Sighting(self.match, self.before, self.after, frames, names))
        kind = cause.kind or self.rule.kind
        signature, summary = f"{kind}: {cause.identity}", one_line(cause.summary, 300)
        return Finding(kind, signature, summary, frames, cause.vague, self.line, text)


def findings(
    lines: Iterable[str], names: frozenset[str] = frozenset(), traced: tuple[Frame, ...] = ()
) -> Iterator[Finding]:
    """Each failure in `lines`, with the test's own `names` kept out of its signature.

    Frames that a debugger `traced` take the place of any that were printed.
    """
    hint, patterns = _compiled()
    before: deque[str] = deque(maxlen=4)
    passage = None
    for number, whole in enumerate(lines, 1):
        for line in rendered(whole) if whole.startswith('{"') else (whole,):
            line = line[:LONGEST_LINE].rstrip()
            is_ir = bool(IR_LINE.match(line))
            hit = _first_match(line, patterns) if hint.search(line) else None
            if hit and not (passage and passage.absorbs(hit[0], line)):
                if passage and not passage.heralds(hit[0]):
                    yield passage.finding(names, traced)
                passage = _Passage(*hit, number, tuple(before))
            elif passage and (hit[0].role is Role.EPITAPH if hit else _NEXT_TEST.match(line)):
                yield passage.finding(names, traced)
                passage = None
            elif passage:
                passage.add(line, is_ir)
            if not is_ir:
                before.append(line)
    if passage:
        yield passage.finding(names, traced)


def rendered(line: str) -> list[str]:
    """A line of rustc's or cargo's JSON as the lines that a person would have been shown."""
    try:
        record = json.loads(line)
        record = record["message"] if "reason" in record else record
        text = record.get("rendered") or f"{record['level']}: {record['message']}"
        return without_colour(text).rstrip("\n").split("\n")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return [line]


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def _first_match(
    line: str, patterns: list[tuple[Rule, re.Pattern[str]]]
) -> tuple[Rule, re.Match[str]] | None:
    # Frames and string constants quote messages without being them.
    if re.match(r"\s*(?:#\d+ |frame #|@|\d* *\| )", line):
        return None
    for rule, pattern in patterns:
        if any(hint in line for hint in rule.hints) and (found := pattern.search(line)):
            return rule, found
    return None


@cache
def _compiled() -> tuple[re.Pattern[str], list[tuple[Rule, re.Pattern[str]]]]:
    hints = sorted({re.escape(hint) for rule in RULES for hint in rule.hints})
    return re.compile("|".join(hints)), [(rule, re.compile(rule.pattern)) for rule in RULES]

"""Finding the failures in a stream of lines, in one pass and in bounded memory."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby

from harness.base import limits
from harness.base.text import one_line
from harness.model.results import Kind
from harness.triage import frames as traces
from harness.triage.dumps import IR_LINE, TABLE_LINE
from harness.triage.frames import Frame
from harness.triage.rules import RULES, Role, Rule, Sighting, enzyme
from harness.triage.rules.signals import BACKTRACE
from harness.triage.wrappers import without_colour as without_colour

LONGEST_LINE = limits.LOG_LINE_CHARACTERS
_MOST_LINES = 5000
# Past this many lines of a failure's text, IR is not kept.
_LINES_WITH_IR = 40
# An echo or a backtrace that comes after this many lines of other text belongs to something else.
_NEAR = 30
CRASH_KINDS = frozenset({Kind.ICE, Kind.LLVM_FATAL, Kind.ASSERTION, Kind.SIGNAL})
_MAY_ABORT = CRASH_KINDS | {Kind.TOOLCHAIN, Kind.RUN_FAILURE, Kind.NOT_DIFFERENTIATED}
_NO_FRAMES = (Kind.COMPILE_ERROR, Kind.CHECK_MISMATCH)
_ABORTS = re.compile(
    r"ABRT|BUFFER_OVERRUN|(?i:abort|0xc0000409|0x80000003)|assert|IOT|signal \(?6|Stack dump"
)
# Frames, string constants, snippets of source and check lines quote messages without being them.
_QUOTATION = re.compile(r"\s*(?:#\d+ |frame #|@|\d* *\| |(?:;|//)+ *[A-Z][\w-]*:)")
# A message may land in the middle of a line of IR, which is printed to another buffer.
_AMID_IR = re.compile(r"Assertion|LLVM ERROR|error: |UNREACHABLE| signal ")
_EXPLAINED = re.compile(r"\berror: | panicked at ")

_Hit = tuple[Rule, re.Match[str]]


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
    role: Role = Role.CAUSE
    # The test that failed, where the message itself names it.
    test: str = ""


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
    # What ran the process has summed it up, so no more of its output is to come.
    is_summed_up: bool = False

    def add(self, line: str, is_ir: bool) -> None:
        if self.distance > _NEAR or len(self.after) >= _MOST_LINES:
            self.distance += not is_ir
        elif TABLE_LINE.match(line):
            if not (self.after and TABLE_LINE.match(self.after[-1])):
                self.after.append(line)
        elif not is_ir:
            self.after.append(line)
            is_frame = self.rule.kind not in _NO_FRAMES and traces.looks_like_frame(line)
            self.has_frames |= is_frame
            self.distance = 0 if is_frame else self.distance + 1
        elif len(self.after) < _LINES_WITH_IR or line == "Stacktrace:":
            self.after.append(line)

    def absorbs(self, rule: Rule, line: str) -> bool:
        """Whether `line`, which matched `rule`, is only more news of this failure."""
        own, kind = self.rule, self.rule.kind
        if self.distance > _NEAR:
            return False
        is_over = self.is_summed_up and self._is_explained()
        if own.absorbs and not is_over and re.search(own.absorbs, line):
            return True
        if rule.role is Role.RUMOUR:
            return not self.is_summed_up
        if rule.role is Role.TROUBLE:
            # A panic's message has the line below its place.
            is_message = kind is Kind.ICE and not self.after and self.match.string.endswith(":")
            return is_message or (own.role is Role.HERALD and not is_over)
        if rule is BACKTRACE:
            return self._takes_frame(line)
        if kind is rule.kind is Kind.ENZYME_ERROR:
            return enzyme.is_more_of([self.match.string, *self.after], line)
        if rule.role not in (Role.ECHO, Role.EPITAPH) or kind not in _MAY_ABORT:
            return False
        if rule.kind is Kind.ICE:
            # `bug!` prints its message and then panics.
            return kind is Kind.ICE and own.role is Role.CAUSE and len(self.after) < 12
        aborts = rule.kind is Kind.SIGNAL and bool(_ABORTS.search(line))
        if rule.role is Role.EPITAPH:
            return own.role is not Role.EPITAPH and (kind is Kind.SIGNAL or aborts)
        if "stop reason" in line.lower() or line.startswith("Exception Code"):
            return kind is Kind.SIGNAL or aborts
        return not self.has_frames and (line == "Stack dump:" if kind is Kind.SIGNAL else aborts)

    def _takes_frame(self, line: str) -> bool:
        if self.rule.kind in _NO_FRAMES:
            return False
        return self.rule is not BACKTRACE or not traces.restarts(
            self.match.string, self.after, line
        )

    def gives_way(self, line: str) -> bool:
        """Whether the failure at `line` is this one, better told."""
        rule = self.rule
        if not rule.gives_way or self.has_frames or not re.search(rule.gives_way, line):
            return False
        if rule.kind is Kind.SIGNAL and rule.role is Role.HERALD:
            return True
        return self.distance <= _NEAR and not self._is_explained()

    def _is_explained(self) -> bool:
        """Whether this is a heading whose own output has said what went wrong."""
        return self.rule.role is Role.HERALD and any(map(_EXPLAINED.search, self.after[:_NEAR]))


class Scanner:
    """Reads lines, and leaves each failure in `found` once the whole of it has been read.

    The test's own `names` are kept out of signatures. Frames that a debugger `traced` take the
    place of any that were printed. With `former`, the signatures are the first release's.
    """

    def __init__(
        self,
        names: frozenset[str] = frozenset(),
        traced: tuple[Frame, ...] = (),
        *,
        former: bool = False,
    ) -> None:
        self.found: list[Finding] = []
        self._names, self._traced, self._former = names, traced, former
        self._hint, self._rules = _table(former)
        self._before: deque[str] = deque(maxlen=4)
        self._passage: _Passage | None = None

    def read(self, number: int, line: str) -> None:
        line = line[:LONGEST_LINE].rstrip()
        is_ir, passage = bool(IR_LINE.match(line)), self._passage
        is_code = is_ir and ("%" in line or "!" in line or "@" in line)
        hit = None if is_code and not _AMID_IR.search(line) else self.first_match(line)
        if hit is None:
            pass
        elif passage and hit[0].role is not Role.SUMMARY and passage.absorbs(hit[0], line):
            if hit[0].role is Role.EPITAPH:
                self.finish()
                passage = None
        elif hit[0].role.is_aside:
            self.found.append(self._finding(_Passage(*hit, number, ())))
            if passage and hit[0].role is Role.SUMMARY:
                passage.is_summed_up = True
        else:
            if not (passage and passage.gives_way(line)):
                self.finish()
            passage = None
            self._passage = _Passage(*hit, number, tuple(self._before))
            self._passage.has_frames = hit[0] is BACKTRACE
        if passage:
            passage.add(line, is_ir)
        if not is_ir:
            self._before.append(line)

    def finish(self) -> None:
        """What comes next is no part of the failure being read."""
        if self._passage:
            self.found.append(self._finding(self._passage))
            self._passage = None

    def knows(self, line: str) -> bool:
        """Whether `line` tells of a failure by itself, as no mere end of a line would."""
        hit = self.first_match(line[:LONGEST_LINE])
        # A loader's message quotes another's.
        return hit is not None and hit[0].kind not in (Kind.UNRECOGNISED, Kind.TOOLCHAIN)

    def first_match(self, line: str) -> _Hit | None:
        if not self._former and (frame := traces.starts_backtrace(line)):
            return BACKTRACE, frame
        if self._hint.search(line) and not _QUOTATION.match(line):
            for rule, hint, pattern in self._rules:
                if hint.search(line) and (found := pattern.search(line)):
                    return rule, found
        return None

    def _finding(self, passage: _Passage) -> Finding:
        rule, text = passage.rule, (passage.match.string, *passage.after)
        frames = self._traced or (traces.crashing_thread(text) if passage.has_frames else ())
        seen = Sighting(passage.match, passage.before, passage.after, frames, self._names)
        cause = rule.read(seen)
        kind = cause.kind or rule.kind
        signature = f"{kind}: {(self._former and cause.former) or cause.identity}"
        summary = one_line(cause.summary, 300)
        return Finding(
            kind, signature, summary, frames, cause.vague, passage.line, text, rule.role, cause.test
        )


def findings(
    lines: Iterable[str],
    names: frozenset[str] = frozenset(),
    traced: tuple[Frame, ...] = (),
    *,
    former: bool = False,
) -> Iterator[Finding]:
    """Each failure in the output of one process. The arguments are `Scanner`'s."""
    scanner = Scanner(names, traced, former=former)
    for number, whole in enumerate(lines, 1):
        for line in rendered(whole) if whole.startswith('{"') else (whole,):
            scanner.read(number, line)
        while scanner.found:
            if not (finding := scanner.found.pop(0)).role.is_aside:
                yield finding
    scanner.finish()
    yield from scanner.found


def rendered(line: str) -> list[str]:
    """A line of rustc's or cargo's JSON as the lines that a person would have been shown."""
    try:
        record = json.loads(line)
        record = record["message"] if "reason" in record else record
        text = record.get("rendered") or f"{record['level']}: {record['message']}"
        return without_colour(text).rstrip("\n").split("\n")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return [line]


@cache
def _table(
    former: bool,
) -> tuple[re.Pattern[str], list[tuple[Rule, re.Pattern[str], re.Pattern[str]]]]:
    rules = [rule for rule in RULES if rule.first_release or not former]
    rows = [(rule, _any_of(rule.hints), re.compile(rule.pattern)) for rule in rules]
    return _any_of([hint for rule in rules for hint in rule.hints]), rows


def _any_of(texts: Sequence[str]) -> re.Pattern[str]:
    """Grouped by first letter, so that `re` tries few alternatives at each place."""
    needed = sorted(text for text in {*texts} if not any(o in text for o in texts if o != text))
    groups = (
        f"{re.escape(first)}(?:{'|'.join(re.escape(text[1:]) for text in group)})"
        for first, group in groupby(needed, lambda text: text[0])
    )
    return re.compile("|".join(groups))

"""A row of the table, what its reader is given, and what that gives back."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from harness.model.results import Kind
from harness.triage.frames import Frame
from harness.triage.signature import readable, stable


@dataclass(frozen=True, slots=True)
class Sighting:
    """A line that a rule matched, with what surrounds it."""

    match: re.Match[str]
    # The last lines before it that are not IR.
    before: Sequence[str]
    after: Sequence[str]
    frames: tuple[Frame, ...]
    # What the test defines.
    names: frozenset[str]


@dataclass(frozen=True, slots=True)
class Cause:
    summary: str
    # The signature, less its kind.
    identity: str
    # Unrelated bugs would share this identity; only a backtrace tells them apart.
    vague: bool = False
    # Replaces the rule's kind.
    kind: Kind | None = None
    # The identity that the first release gave. A reader that changes one must keep the old here.
    former: str = ""
    # The test that failed, where the message itself names it.
    test: str = ""


class Role(Enum):
    CAUSE = auto()
    # It may only follow from the failure before it, as SIGABRT does from an assertion.
    ECHO = auto()
    # How a process ended, told by what ran it: above its output, or below.
    HERALD = auto()
    EPITAPH = auto()
    # The rest are single lines, which interrupt no failure and matter in a log alone.
    # It says that something failed, and not why.
    SUMMARY = auto()
    # A failure in words that no other rule knows; and words that only may be one.
    TROUBLE = auto()
    RUMOUR = auto()

    @property
    def is_aside(self) -> bool:
        return self in (Role.SUMMARY, Role.TROUBLE, Role.RUMOUR)


@dataclass(frozen=True, slots=True)
class Rule:
    kind: Kind
    # Text that each matching line holds. Looking for it first keeps a long log quick.
    hints: tuple[str, ...]
    pattern: str
    read: Callable[[Sighting], Cause]
    role: Role = Role.CAUSE
    example: str = ""
    # Matches the lines soon after it that are more of this failure, whatever else they look like.
    absorbs: str = ""
    # Matches a failure soon after it that tells this one better, and takes its place.
    gives_way: str = ""
    # The first release had this row. Those rows alone give a failure's former signature.
    first_release: bool = False


def message(seen: Sighting) -> Cause:
    """The reader for a row whose `text`, or else whole line, is the cause."""
    return said(seen.match.groupdict().get("text") or seen.match.string, seen)


def said(text: str, seen: Sighting, kind: Kind | None = None) -> Cause:
    return Cause(readable(text), stable(text, seen.names), kind=kind)

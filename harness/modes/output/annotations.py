"""`//~` annotations: reading them, and matching them with what the compiler said."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import FileError
from harness.base.text import count, one_line
from harness.model.results import Evidence, Failure, Kind, Style
from harness.modes.output.diagnostics import Level, Message
from harness.triage.signature import stable

LEVELS = {
    **{level.value: level for level in Level},
    **{level.lower(): level for level in (Level.ERROR, Level.WARN, Level.NOTE, Level.HELP)},
    "WARNING": Level.WARN,
    "warning": Level.WARN,
}
_MARK = re.compile(r"//(?:\[(?P<revisions>[\w,-]+)\])?~(?P<position>[?|]|[v^]*)\s*")
_WORD = re.compile(r"[A-Za-z_]*")
_MOST_ROWS = 50


@dataclass(frozen=True, slots=True)
class Annotation:
    # None if it names none. It then never matches.
    level: Level | None
    text: str
    # The line that it is about. None for `//~?`.
    line: int | None
    written_at: int

    def matches(self, message: Message) -> bool:
        return (self.line, self.level) == (
            message.line,
            message.level,
        ) and self.text in message.text


def parse(text: str, path: Path, selectors: Collection[str] = ()) -> list[Annotation]:
    """Those that apply to a case with these revision and opt level names. Raises FileError."""
    found: list[Annotation] = []
    for number, line in enumerate(text.split("\n"), 1):
        if "~" not in line or not (mark := _MARK.search(line)):
            continue
        if revisions := mark["revisions"]:
            if not selectors:
                cause = f"`//[{revisions[:80]}]~` names a revision, and this test has none"
                raise FileError(path, number, cause)
            if not any(name in selectors for name in revisions.split(",")):
                continue
        try:
            target = _target(mark["position"], number, found[-1].line if found else None)
        except ValueError as error:
            raise FileError(path, number, str(error)) from None
        rest = line[mark.end() :]
        word = first[0] if (first := _WORD.match(rest)) else ""
        said = rest[len(word) :] if word in LEVELS else rest
        found.append(Annotation(LEVELS.get(word), said.removeprefix(":").strip(), target, number))
    return found


def _target(position: str, number: int, previous: int | None) -> int | None:
    if position == "?":
        return None
    if position == "|":
        if previous is None:
            raise ValueError("`//~|` must follow an annotation that points at a line")
        return previous
    if position.startswith("v"):
        return number + len(position)
    if len(position) >= number:
        raise ValueError("this annotation points above the first line")
    return number - len(position)


def compare(
    annotations: Sequence[Annotation], messages: Sequence[Message], optional: Collection[Level] = ()
) -> Failure | None:
    """Messages of the `optional` levels may go without an annotation."""
    required = {Level.ERROR, Level.WARN, *(one.level for one in annotations)} - set(optional)
    missing = list(annotations)
    unmatched = []
    for message in messages:
        if annotation := next((one for one in missing if one.matches(message)), None):
            missing.remove(annotation)
        else:
            unmatched.append(message)
    unexpected = [one for one in unmatched if one.needs_annotation and one.level in required]
    return _mismatch(missing, unexpected, unmatched) if missing or unexpected else None


def _mismatch(
    missing: Sequence[Annotation], unexpected: Sequence[Message], unmatched: Sequence[Message]
) -> Failure:
    evidence = []
    if missing:
        rows = [(one, _hint(one, unmatched)) for one in missing[: _MOST_ROWS + 1]]
        evidence.append(_table("annotated, but not reported", rows))
    if unexpected:
        evidence.append(_table("reported, but not annotated", [(one, "") for one in unexpected]))
    # What the compiler newly says names a regression better than what one test misses.
    first = unexpected[0] if unexpected else missing[0]
    what = f"{'unexpected' if unexpected else 'missing'} {first.level or 'message'}"
    others = len(missing) + len(unexpected) - 1
    place = f" at line {first.line}" if first.line else ""
    more = f" (and {count(others, 'other difference')})" if others else ""
    return Failure(
        Kind.ANNOTATION_MISMATCH,
        f"{Kind.ANNOTATION_MISMATCH}: {what}: {stable(first.text)}",
        f"{what}{place}: {one_line(first.text, 160)}{more}",
        evidence=tuple(evidence),
        line=first.written_at if isinstance(first, Annotation) else first.line,
    )


def _hint(annotation: Annotation, unmatched: Sequence[Message]) -> str:
    if annotation.level is None:
        return f"it needs a kind: {', '.join(Level)}"
    near = [one for one in unmatched if annotation.text and annotation.text in one.text]
    if not near:
        return ""
    best = max(near, key=lambda one: (one.level is annotation.level, one.line == annotation.line))
    place = f"at line {best.line}" if best.line else "with no line (`//~?`)"
    return f"reported as {best.level} {place}"


def _table(title: str, rows: Sequence[tuple[Annotation | Message, str]]) -> Evidence:
    lines = ["line\tkind\tmessage"]
    for one, hint in rows[:_MOST_ROWS]:
        text = one_line(one.text) + (f"  <- {hint}" if hint else "")
        lines.append(f"{one.line or '?'}\t{one.level or '?'}\t{text}")
    if len(rows) > _MOST_ROWS:
        lines.append("...\t\tand more")
    return Evidence(title, "\n".join(lines), Style.TABLE)

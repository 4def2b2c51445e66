"""What is known of one failure: frames, diffs, tables and text."""

from harness.base.text import head_and_tail
from harness.model.results import Evidence, Result, Style
from harness.reports import derivatives
from harness.reports.markup import Markup, join, table, tag

_DIFF_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}
_MOST_LINES = 400
# A longer command is for copying, not for reading, and starts folded.
_READABLE_COMMAND = 200


def of_result(test: Result) -> Markup:
    failure = test.failure
    said = [test.reason, failure.summary if failure else ""]
    path, line = derivatives.place_of_failure(test)
    said += [f"at {path or test.id}:{line}"] if line else []
    said += [f"note: {note}" for note in test.notes]
    return join(
        (tag("p", head_and_tail(text, width=2000)) for text in said if text),
        _frames(failure.frames) if failure and failure.frames else None,
        map(block, failure.evidence) if failure else None,
    )


def _frames(frames: tuple[str, ...]) -> Markup:
    listed = tag("ol", (tag("li", frame) for frame in frames[:_MOST_LINES]), start=0)
    return tag("figure", tag("figcaption", "backtrace, innermost first"), listed)


def block(evidence: Evidence) -> Markup:
    text = head_and_tail(evidence.text, _MOST_LINES // 2, _MOST_LINES // 2, width=2000)
    lines = text.split("\n")
    if evidence.style is Style.TABLE:
        heading, *rows = (line.split("\t") for line in lines)
        body = table(heading, rows)
    elif evidence.style is Style.DIFF:
        spans = (tag("span", f"{line}\n", class_=_DIFF_CLASSES.get(line[:1])) for line in lines)
        body = tag("pre", spans, class_="diff")
    elif evidence.style is Style.COMMAND:
        body = tag("pre", evidence.text, class_="command")
        if len(text) > _READABLE_COMMAND:
            return tag("figure", tag("details", tag("summary", evidence.title), body))
    else:
        body = tag("pre", text)
    return tag("figure", tag("figcaption", evidence.title), body)

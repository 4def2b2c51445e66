"""Reading rustc's JSON: the text that a person would see, and the messages that tests annotate."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import PurePath
from typing import Any

# rustc's own records, which are read here and go no further.
_Record = dict[str, Any]


class Level(StrEnum):
    ERROR = "ERROR"
    WARN = "WARN"
    NOTE = "NOTE"
    HELP = "HELP"
    SUGGESTION = "SUGGESTION"
    # A line that is not a diagnostic in JSON.
    RAW = "RAW"


_LEVELS = {"error": Level.ERROR, "warning": Level.WARN, "help": Level.HELP}
_TALLY = re.compile(r"aborting due to \d+ previous error|\d+ warnings? emitted")
_ENZYME_ERROR = re.compile(r"error: (?:.*: )?Enzyme: ")
_DIAGNOSTIC_FIELDS = {"message": str, "level": str, "spans": list, "children": list}


@dataclass(frozen=True, slots=True)
class Message:
    level: Level
    text: str
    # In the test file.
    line: int | None = None
    # False if a test may leave it without an annotation, whatever its level.
    needs_annotation: bool = True


def rendered(stderr: str) -> str:
    return "".join(_render(line) for line in lines(stderr))


def messages(stderr: str, test: PurePath) -> list[Message]:
    """In the order of their emission. `test` is the file's name as rustc gives it."""
    found: list[Message] = []
    in_enzyme_error = False
    for line in lines(stderr):
        if diagnostic := _diagnostic_messages(_record(line), test):
            found += diagnostic
            in_enzyme_error = False
            continue
        found.append(Message(Level.RAW, line, needs_annotation=False))
        # LLVM prints Enzyme's errors itself, past rustc's JSON. compiletest asks no annotation
        # for them, so they are optional here.
        in_enzyme_error = in_enzyme_error or bool(_ENZYME_ERROR.match(line))
        if in_enzyme_error and line:
            found.append(Message(Level.ERROR, line.removeprefix("error: "), needs_annotation=False))
    return found


def lines(text: str) -> list[str]:
    """As Rust splits them: at LF and CRLF alone."""
    return re.split(r"\r?\n", text)[: -1 if not text or text.endswith("\n") else None]


def _record(line: str) -> _Record:
    try:
        record: _Record = json.loads(line) if line.startswith("{") else {}
    except (ValueError, RecursionError):
        return {}
    return record


def _is_diagnostic(record: _Record) -> bool:
    return all(isinstance(record.get(name), kind) for name, kind in _DIAGNOSTIC_FIELDS.items())


def _render(line: str) -> str:
    record = _record(line)
    if _is_diagnostic(record):
        return str(record.get("rendered") or "")
    if "artifact" in record or "unused_extern_names" in record:
        return ""
    try:
        texts = [item["diagnostic"]["rendered"] for item in record["future_incompat_report"]]
    except (KeyError, TypeError):
        return f"{line}\n"
    report = "".join(f"Future breakage diagnostic:\n{text or 'Not rendered'}" for text in texts)
    return report and f"Future incompatibility report: {report}"


def _diagnostic_messages(record: _Record, test: PurePath) -> list[Message]:
    try:
        return list(_flatten(record, None, test)) if _is_diagnostic(record) else []
    except (KeyError, TypeError, AttributeError, RecursionError):
        return []  # a macro printed something that only looks like one


def _flatten(diagnostic: _Record, inherited: _Record | None, test: PurePath) -> Iterator[Message]:
    located = [(span["is_primary"], _site_in(test, span)) for span in diagnostic["spans"]]
    primary = next((site for is_primary, site in located if is_primary and site), inherited)
    yield from _own_lines(diagnostic, primary["line_start"] if primary else None)
    if primary:
        for offset, text in enumerate(lines(primary.get("suggested_replacement") or "")):
            yield Message(Level.SUGGESTION, text, primary["line_start"] + offset, bool(text))
        for expansion in _expansions(primary):
            if PurePath(expansion["span"]["file_name"]) == test:
                text = f"in this expansion of {expansion['macro_decl_name']}"
                yield Message(Level.NOTE, text, expansion["span"]["line_start"])
    for _, site in located:
        if site and (label := site.get("label")) is not None:
            yield Message(Level.NOTE, label, site["line_start"], bool(label))
    for child in diagnostic["children"]:
        yield from _flatten(child, primary, test)


def _own_lines(diagnostic: _Record, line: int | None) -> Iterator[Message]:
    level = _LEVELS.get(diagnostic["level"].partition(":")[0], Level.NOTE)
    code = f" [{diagnostic['code']['code']}]" if diagnostic.get("code") else ""
    first, *further = lines(diagnostic["message"]) or [""]
    is_footer = line is None and (diagnostic["level"] == "failure-note" or _TALLY.search(first))
    message = Message(level, first + code, line, not is_footer)
    yield message
    yield from (replace(message, text=text + code, needs_annotation=False) for text in further)


def _expansions(span: _Record) -> Iterator[_Record]:
    """The macro calls that led to `span`, innermost first."""
    while expansion := span.get("expansion"):
        yield expansion
        span = expansion["span"]


def _site_in(test: PurePath, span: _Record) -> _Record | None:
    sites = (span, *(expansion["span"] for expansion in _expansions(span)))
    return next((site for site in sites if PurePath(site["file_name"]) == test), None)

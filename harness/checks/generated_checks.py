"""`generate-checks`: the block of CHECK lines that --bless keeps in a test for each case."""

import codecs
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import cases
from harness.base import files, memo
from harness.base.errors import FileError
from harness.cases import Case
from harness.ir import check_writer, derivative_ir
from harness.pipelines.build import Build

_BEGIN = "--- written by --bless for `{}`"
_END = "--- end of what --bless wrote"
_COMMENT = r"[^\w\s]{1,3}"
_MARKER = re.compile(rf"\s*{_COMMENT} *(?:{_BEGIN.format('([^`]+)')}|{_END})\s*")


@dataclass(frozen=True)
class _Block:
    prefix: str
    # The indices of its two markers.
    first: int
    last: int


def prefix(case: Case) -> str:
    """The FileCheck prefix that this case obeys, and no other case of its file."""
    return re.sub("[,=]", "-", case.label or "CHECK")


def is_written(case: Case) -> bool:
    return _BEGIN.format(prefix(case)) in case.text


def block(case: Case, build: Build) -> list[str]:
    """Empty where the IR holds no derivative."""
    ir = derivative_ir.read(build.output) if build.output else None
    if not (functions := derivative_ir.select(ir or "", build, case.text)):
        return []
    own = prefix(case)
    checks = [
        f"{own}{suffix}:".ljust(len(own) + len("-LABEL: ")) + pattern
        for function in functions
        for suffix, pattern in check_writer.checks_for(function)
    ]
    return [f"{case.language.comment} {line}" for line in (_BEGIN.format(own), *checks, _END)]


def write(case: Case, lines: Sequence[str]) -> tuple[str, bool]:
    """Puts a case's block into its file. Returns the file's text, and whether it changed.

    The file's other cases do the same at the same time, from other threads and processes.
    """
    from filelock import FileLock

    shown = case.directives.path
    key = memo.digest(os.path.realpath(case.path))[:2]
    (locks := files.cache_dir() / "locks").mkdir(parents=True, exist_ok=True)
    with FileLock(locks / f"bless-{key}"):
        saved = files.read_bytes(shown)
        files.decode(saved, shown)
        order = [prefix(sibling) for sibling in cases.of_file(case.path, case.place)]
        if prefix(case) not in order:
            raise FileError(shown, None, "its directives changed while it ran; bless it again")
        bom = codecs.BOM_UTF8 if saved.startswith(codecs.BOM_UTF8) else b""
        # Each line keeps its own ending.
        old = re.findall(r".*\n|.+", saved.removeprefix(bom).decode())
        ending = "\r\n" if old[0].endswith("\r\n") else "\n"
        new = _merged(old, [line + ending for line in lines], prefix(case), order, shown)
        content = bom + "".join(new).encode()
        if content != saved:
            files.write_atomically(case.path, content)
    return files.decode(content, shown), content != saved


def _merged(
    lines: list[str], fresh: list[str], own: str, order: Sequence[str], path: Path
) -> list[str]:
    ending = fresh[0][len(fresh[0].rstrip("\r\n")) :]
    blocks = _blocks(lines, path)
    if not any(found.prefix == own for found in blocks):
        # In the order of the cases, whichever of them finishes first.
        later = [found.first for found in blocks if found.prefix in order[order.index(own) :]]
        if later:
            lines = [*lines[: later[0]], *fresh, ending, *lines[later[0] :]]
        else:
            at = blocks[-1].last + 1 if blocks else len(lines)
            last = lines[at - 1] if lines[at - 1].endswith("\n") else lines[at - 1] + ending
            gap = [ending] if last.strip() else []
            lines = [*lines[: at - 1], last, *gap, *fresh, *lines[at:]]
        blocks = _blocks(lines, path)
    kept = next(found for found in blocks if found.prefix == own)
    for found in reversed(blocks):
        if found.prefix == own or found.prefix not in order:
            written = re.compile(
                rf"\s*{_COMMENT} *{re.escape(found.prefix)}(?:-LABEL|-SAME|-NEXT)?:"
            )
            users = [
                line for line in lines[found.first + 1 : found.last] if not written.match(line)
            ]
            replacement = [*fresh, *users] if found is kept else users
            # A block that goes takes its gap along.
            gap_before = not replacement and found.first and not lines[found.first - 1].strip()
            lines = [
                *lines[: found.first - bool(gap_before)],
                *replacement,
                *lines[found.last + 1 :],
            ]
    return lines


def _blocks(lines: Sequence[str], path: Path) -> list[_Block]:
    blocks: list[_Block] = []
    opened: tuple[str, int] | None = None
    for at, line in enumerate(lines):
        if not (marker := _MARKER.fullmatch(line)):
            continue
        if marker[1] and opened:
            break
        if marker[1]:
            opened = (marker[1], at)
        elif opened:
            blocks.append(_Block(*opened, at))
            opened = None
        else:
            raise FileError(
                path, at + 1, "the end of a generated block that never began; remove it"
            )
    if opened:
        raise FileError(path, opened[1] + 1, f"this generated block lacks its line `{_END}`")
    return blocks

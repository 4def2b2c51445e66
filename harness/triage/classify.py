"""From how a process ended and what it printed, to a Failure."""

import re
import signal
from dataclasses import replace
from pathlib import Path

from harness.process import Ending, Outcome, signal_name
from harness.results import Evidence, Failure, Kind
from harness.text import head_and_tail, one_line
from harness.triage import frames as traces
from harness.triage import scan
from harness.triage.rules import IR_LINE, signal_cause
from harness.triage.signature import own_names, readable, stable

CRASH_KINDS = frozenset({Kind.ICE, Kind.LLVM_FATAL, Kind.ASSERTION, Kind.SIGNAL})
_PROGRAM = "the test program"


def classify(
    outcome: Outcome, program: str, *, source: str = "", line_of: Path | None = None
) -> Failure:
    """Why the compiler `program` failed. `source` is the test's text, and `line_of` its path."""
    lines = _lines(outcome.stderr)
    if failure := _stopped(outcome, program, "the compiler", lines):
        return failure
    names = own_names(source)
    found = list(scan.findings(lines, names))
    finding = _decisive([f for f in found if f.kind is not Kind.RUN_FAILURE], outcome)
    if finding is None:
        return _unexplained(outcome, program, lines, names)
    summary = finding.summary
    if outcome.signal and finding.kind is Kind.SIGNAL:
        # LLVM's stack dump does not name the signal.
        summary = summary.replace("a crash", signal_name(outcome.signal), 1)
    return Failure(
        finding.kind,
        finding.signature,
        summary,
        traces.shown(finding.frames),
        _evidence(program, lines, bool(finding.frames)),
        _line_in(finding, line_of) if line_of else None,
    )


def classify_program(outcome: Outcome, *, source: str = "") -> Failure:
    """Why a compiled test failed when it ran. Whatever it printed, the compiler did not crash."""
    lines = _lines(outcome.stderr)
    if failure := _stopped(outcome, _PROGRAM, _PROGRAM, lines):
        if failure.kind is Kind.TIMEOUT:
            return failure
        identity = failure.signature.partition(": ")[2]
        return replace(failure, kind=Kind.RUN_FAILURE, signature=f"{Kind.RUN_FAILURE}: {identity}")
    frames = traces.shown(traces.crashing_thread(lines))
    what = identity = outcome.describe()
    if panic := re.search(r"^thread .* panicked at .*:\n(.*)", "\n".join(lines), re.MULTILINE):
        what = f"panicked: {readable(panic[1])}"
        identity = f"panicked: {stable(panic[1], own_names(source))}"
    elif any("has overflowed its stack" in line for line in lines):
        what = identity = f"overflowed its stack and {what}"
    return Failure(
        Kind.RUN_FAILURE,
        f"{Kind.RUN_FAILURE}: {_PROGRAM} {identity}",
        f"{_PROGRAM} {what}",
        frames,
        _evidence(_PROGRAM, lines, bool(frames)),
    )


def _lines(output: str) -> list[str]:
    lines = scan.without_colour(output).replace("\r\n", "\n").split("\n")
    return [part for s in lines for part in (scan.rendered(s) if s.startswith('{"') else [s])]


def _stopped(outcome: Outcome, program: str, role: str, lines: list[str]) -> Failure | None:
    """The endings that say all there is to say, whatever was printed."""
    summary = one_line(f"{program} {outcome.describe()}")
    if outcome.ending is Ending.NOT_STARTED:
        return Failure(Kind.TOOLCHAIN, f"{Kind.TOOLCHAIN}: {stable(summary)}", summary)
    if outcome.ending is Ending.TIMED_OUT:
        frames = traces.crashing_thread([line[: scan.LONGEST_LINE] for line in lines])
        summary += f", in {frame}" if (frame := traces.culprit(frames)) else ""
        # Where a hang is caught differs from run to run, so the signature does not say.
        signature = f"{Kind.TIMEOUT}: {role} did not finish"
        evidence = _evidence(program, lines, bool(frames))
        return Failure(Kind.TIMEOUT, signature, summary, traces.shown(frames), evidence)
    if outcome.ending is Ending.FLOODED or outcome.signal == signal.SIGKILL:
        # Neither is a crash, so neither may satisfy a test that expects one.
        signature = f"{Kind.UNRECOGNISED}: {role} {outcome.describe()}"
        return Failure(Kind.UNRECOGNISED, signature, summary, (), _evidence(program, lines, False))
    return None


def _decisive(found: list[scan.Finding], outcome: Outcome) -> scan.Finding | None:
    """A crash outranks the errors before it, and Enzyme's error outranks rustc's."""
    for kinds in ({Kind.TOOLCHAIN}, CRASH_KINDS):
        for finding in found:
            if finding.kind in kinds and not (finding.kind is Kind.SIGNAL and finding.vague):
                return finding
    if outcome.signal:
        return None
    ranks = {Kind.ENZYME_ERROR: 0, Kind.SIGNAL: 1}
    return min(found, key=lambda finding: ranks.get(finding.kind, 2), default=None)


def _unexplained(
    outcome: Outcome, program: str, lines: list[str], names: frozenset[str]
) -> Failure:
    prose = [line[: scan.LONGEST_LINE] for line in lines if not IR_LINE.match(line)]
    if outcome.signal:
        frames = traces.crashing_thread(prose)
        cause = signal_cause(signal_name(outcome.signal), frames, prose[-8:])
        kind, summary = cause.kind or Kind.SIGNAL, f"{program} died by {cause.summary}"
        evidence = _evidence(program, lines, bool(frames))
        return Failure(kind, f"{kind}: {cause.identity}", summary, traces.shown(frames), evidence)
    last = f": {prose[-1].strip()}" if prose else ", and printed no message"
    return Failure(
        Kind.UNRECOGNISED,
        f"{Kind.UNRECOGNISED}: {outcome.describe()}{stable(last, names)}",
        readable(f"{program} {outcome.describe()}{last}"),
        evidence=_evidence(program, lines if prose else _lines(outcome.stdout), False),
    )


def _evidence(program: str, lines: list[str], has_frames: bool) -> tuple[Evidence, ...]:
    """The output in short: long runs of IR are cut, and frames are shown elsewhere."""
    from itertools import groupby

    kept: list[str] = []
    lines = [line[: scan.LONGEST_LINE] for line in lines]
    if has_frames:
        lines = [s for s in lines if not traces.looks_like_frame(s) and not re.match(r"\s+at ", s)]
    for is_ir, group in groupby(lines, lambda line: bool(IR_LINE.match(line))):
        run = list(group)
        if is_ir and len(run) > 8:
            run[2:-3] = [f"[... {len(run) - 5} lines of IR left out ...]"]
        kept += run
    text = "\n".join(kept).strip("\n")
    return (Evidence(f"output of {program}", head_and_tail(text, 20, 15, 240)),) if text else ()


def _line_in(finding: scan.Finding, test: Path) -> int | None:
    place = re.compile(rf"(?:^|[\s/]){re.escape(test.name)}:([1-9]\d{{0,8}}):\d+")
    return next((int(found[1]) for s in finding.text[:4] if (found := place.search(s))), None)

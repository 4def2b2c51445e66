"""From how a process ended and what it printed, to a Failure."""

import re
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from harness.base.process import Ending, Outcome, signal_name
from harness.base.text import head_and_tail, one_line
from harness.model.results import Evidence, Failure, Kind
from harness.triage import frames as traces
from harness.triage import scan
from harness.triage.frames import Frame
from harness.triage.rules import IR_LINE, hang_cause, signal_cause
from harness.triage.scan import CRASH_KINDS as CRASH_KINDS
from harness.triage.signature import own_names, readable, stable

_PROGRAM = "the test program"


@dataclass(frozen=True, slots=True)
class Diagnosis:
    failure: Failure
    frames: tuple[Frame, ...] = ()
    # Unrelated bugs would share this signature.
    vague: bool = False


def classify(
    outcome: Outcome, program: str, *, source: str = "", line_of: Path | None = None
) -> Failure:
    """Why the compiler `program` failed. `source` is the test's text, and `line_of` its path."""
    return diagnose(outcome, program, source=source, line_of=line_of).failure


def classify_program(outcome: Outcome, *, source: str = "") -> Failure:
    """Why a compiled test failed when it ran. Whatever it printed, the compiler did not crash."""
    return diagnose_program(outcome, source=source).failure


def diagnose(
    outcome: Outcome,
    program: str,
    *,
    source: str = "",
    line_of: Path | None = None,
    traced: tuple[Frame, ...] = (),
) -> Diagnosis:
    """`classify` in more detail, and with the frames that a debugger `traced`, if any."""
    lines = _lines(outcome.stderr)
    if stopped := _stopped(outcome, program, "the compiler", lines, traced):
        return stopped
    names = own_names(source) | ({line_of.stem.replace("-", "_")} if line_of else set())
    finding, former = (
        _decisive(list(scan.findings(lines, names, traced, former=former)), outcome)
        for former in (False, True)
    )
    if former is None:
        diagnosis = _unexplained(outcome, program, lines, names, traced)
        former_signature = diagnosis.failure.former_signature or diagnosis.failure.signature
    else:
        former_signature = former.signature
    if finding is None:
        diagnosis = _unexplained(outcome, program, lines, names, traced)
    else:
        diagnosis = _explained(finding, outcome, program, lines, line_of)
    if former_signature == diagnosis.failure.signature:
        former_signature = ""
    return replace(diagnosis, failure=replace(diagnosis.failure, former_signature=former_signature))


def _explained(
    finding: scan.Finding, outcome: Outcome, program: str, lines: list[str], line_of: Path | None
) -> Diagnosis:
    summary = finding.summary
    if outcome.signal and finding.kind is Kind.SIGNAL:
        # LLVM's stack dump does not name the signal.
        summary = summary.replace("a crash", signal_name(outcome.signal), 1)
    failure = Failure(
        finding.kind,
        finding.signature,
        summary,
        traces.shown(finding.frames),
        _evidence(program, lines, bool(finding.frames)),
        _line_in(finding, line_of) if line_of else None,
    )
    return Diagnosis(failure, finding.frames, finding.vague)


def diagnose_program(
    outcome: Outcome, *, source: str = "", traced: tuple[Frame, ...] = ()
) -> Diagnosis:
    lines = _lines(outcome.stderr)
    if outcome.ending is Ending.TIMED_OUT:
        return _timed_out(outcome, _PROGRAM, _PROGRAM, lines, traced)
    frames = traced or traces.crashing_thread(lines)
    what = identity = outcome.describe()
    panic = re.search(r"^thread .* panicked at .*:\n(.*)", "\n".join(lines), re.MULTILINE)
    if outcome.ending is Ending.NOT_STARTED:
        identity = stable(what)
    elif panic:
        what = f"panicked: {readable(panic[1])}"
        identity = f"panicked: {stable(panic[1], own_names(source))}"
    elif any("has overflowed its stack" in line for line in lines):
        what = identity = f"overflowed its stack and {what}"
    elif outcome.signal and (frame := traces.telling(frames)):
        # The frame is the test's own function, so it stays out of the signature.
        what += f" in {frame}"
    failure = Failure(
        Kind.RUN_FAILURE,
        f"{Kind.RUN_FAILURE}: {_PROGRAM} {identity}",
        one_line(f"{_PROGRAM} {what}"),
        traces.shown(frames),
        _evidence(_PROGRAM, lines, bool(frames)),
    )
    return Diagnosis(failure, frames, vague=True)


def _lines(output: str) -> list[str]:
    lines = scan.without_colour(output).replace("\r\n", "\n").split("\n")
    parts = (part for s in lines for part in (scan.rendered(s) if s.startswith('{"') else [s]))
    return [part[: scan.LONGEST_LINE] for part in parts]


def _stopped(
    outcome: Outcome, program: str, role: str, lines: list[str], traced: tuple[Frame, ...]
) -> Diagnosis | None:
    """The endings that say all there is to say, whatever was printed."""
    summary = one_line(f"{program} {outcome.describe()}")
    if outcome.ending is Ending.NOT_STARTED:
        return Diagnosis(Failure(Kind.TOOLCHAIN, f"{Kind.TOOLCHAIN}: {stable(summary)}", summary))
    if outcome.ending is Ending.TIMED_OUT:
        return _timed_out(outcome, program, role, lines, traced)
    if outcome.ending is Ending.FLOODED or outcome.killed_from_outside:
        # Neither is a crash, so neither may satisfy a test that expects one.
        signature = f"{Kind.UNRECOGNISED}: {role} {outcome.describe()}"
        evidence = _evidence(program, lines, False)
        return Diagnosis(Failure(Kind.UNRECOGNISED, signature, summary, evidence=evidence))
    return None


def _timed_out(
    outcome: Outcome, program: str, role: str, lines: list[str], traced: tuple[Frame, ...]
) -> Diagnosis:
    frames = traced or traces.crashing_thread(lines)
    where = f", in {frame}" if (frame := traces.telling(frames)) else ""
    failure = Failure(
        Kind.TIMEOUT,
        f"{Kind.TIMEOUT}: {hang_cause(frames, role).identity}",
        one_line(f"{program} {outcome.describe()}{where}"),
        traces.shown(frames),
        _evidence(program, lines, bool(frames)),
    )
    return Diagnosis(failure, frames, vague=True)


def _decisive(found: list[scan.Finding], outcome: Outcome) -> scan.Finding | None:
    """A crash outranks the errors before it, and Enzyme's error outranks rustc's."""
    # What is killed from outside has not crashed.
    found = [f for f in found if f.kind is not Kind.RUN_FAILURE and "SIGKILL" not in f.signature]
    for kinds in ({Kind.TOOLCHAIN}, CRASH_KINDS):
        for finding in found:
            if finding.kind in kinds and (finding.frames or finding.kind is not Kind.SIGNAL):
                return finding
    if outcome.signal:
        return None
    ranks = {Kind.ENZYME_ERROR: 0, Kind.SIGNAL: 1}
    return min(found, key=lambda finding: ranks.get(finding.kind, 2), default=None)


def _unexplained(
    outcome: Outcome,
    program: str,
    lines: list[str],
    names: frozenset[str],
    traced: tuple[Frame, ...],
) -> Diagnosis:
    prose = [line for line in lines if not IR_LINE.match(line)]
    if outcome.signal:
        frames = traced or traces.crashing_thread(prose)
        cause = signal_cause(signal_name(outcome.signal), frames, prose[-8:])
        kind = cause.kind or Kind.SIGNAL
        evidence = _evidence(program, lines, bool(frames))
        signature = f"{kind}: {cause.identity}"
        failure = Failure(kind, signature, cause.summary, traces.shown(frames), evidence)
        failure = replace(failure, former_signature=cause.former and f"{kind}: {cause.former}")
        return Diagnosis(failure, frames, cause.vague)
    last = f": {prose[-1].strip()}" if prose else ", and printed no message"
    failure = Failure(
        Kind.UNRECOGNISED,
        f"{Kind.UNRECOGNISED}: {outcome.describe()}{stable(last, names)}",
        readable(f"{program} {outcome.describe()}{last}"),
        evidence=_evidence(program, lines if prose else _lines(outcome.stdout), False),
    )
    return Diagnosis(failure)


def _evidence(program: str, lines: list[str], has_frames: bool) -> tuple[Evidence, ...]:
    """The output in short: long runs of IR are cut, and frames are shown elsewhere."""
    kept: list[str] = []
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

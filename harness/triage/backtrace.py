"""Classifying a death or a hang, with a debugger's help where the process printed no backtrace."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import limits
from harness.process import Command, Ending, Outcome
from harness.results import Evidence, Failure, Kind
from harness.triage import debugger, symbols
from harness.triage import frames as traces
from harness.triage.classify import FROM_OUTSIDE, Diagnosis, diagnose, diagnose_program
from harness.triage.debugger import Trace

# A crash may be a memory error, which does not strike in every run.
_ATTEMPTS = 2


class Tracer:
    """Runs a debugger once for each distinct crash. Threads may share it; toolchains may not."""

    def __init__(self) -> None:
        self._traces: dict[str, Trace] = {}
        self._locks: dict[str, threading.Lock] = {}

    def compiler(
        self,
        command: Command,
        outcome: Outcome,
        program: str,
        *,
        source: str = "",
        line_of: Path | None = None,
    ) -> Failure:
        """As `classify`. It may run `command` again, so the command's inputs must still exist."""
        outcome = replace(outcome, stderr=symbols.name_frames(outcome.stderr))
        judge = partial(diagnose, outcome, program, source=source, line_of=line_of)
        return self._traced(command, outcome, judge)

    def program(self, command: Command, outcome: Outcome, *, source: str = "") -> Failure:
        """As `classify_program`, and likewise."""
        return self._traced(command, outcome, partial(diagnose_program, outcome, source=source))

    def _traced(
        self, command: Command, outcome: Outcome, judge: Callable[..., Diagnosis]
    ) -> Failure:
        first = judge()
        if not _wants_trace(outcome, first):
            return first.failure
        # A vague signature, such as a bare SIGSEGV's, does not say that two crashes are one.
        key = "" if first.vague else first.failure.signature
        with self._locks.setdefault(key, threading.Lock()) if key else threading.Lock():
            if borrowed := self._traces.get(key):
                trace = borrowed
            else:
                trace = _trace(command, outcome)
                if key and trace.frames:
                    self._traces[key] = trace
        if not trace.frames:
            return _noted(first.failure, f"none: {trace.remark}")
        whose = "an earlier test with this signature" if borrowed else "a second run"
        return _noted(judge(traced=trace.frames).failure, f"from {whose}, under {trace.remark}")


def _wants_trace(outcome: Outcome, first: Diagnosis) -> bool:
    if first.failure.kind is Kind.TOOLCHAIN or traces.culprit(first.frames):
        return False
    died = outcome.ending is Ending.SIGNALLED and outcome.signal not in FROM_OUTSIDE
    return died or outcome.ending is Ending.TIMED_OUT


def _trace(command: Command, outcome: Outcome) -> Trace:
    if outcome.ending is Ending.TIMED_OUT:
        return debugger.trace(command, min(outcome.seconds, limits.HANG_SAMPLE_SECONDS), hangs=True)
    for _ in range(_ATTEMPTS):
        if not (trace := debugger.trace(command, 3 * outcome.seconds)).survived:
            break
    return trace


def _noted(failure: Failure, remark: str) -> Failure:
    return replace(failure, evidence=(*failure.evidence, Evidence("backtrace", remark)))

"""Classifying a death or a hang, with a second run where the first left no usable backtrace."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.base import limits, process
from harness.base.process import Command, Ending, Outcome
from harness.model.results import Evidence, Failure, Kind
from harness.triage import debugger, symbols
from harness.triage import frames as traces
from harness.triage.classify import Diagnosis, diagnose, diagnose_program
from harness.triage.debugger import Trace

# A memory error does not strike in every run, and at times it wrecks the stack as well.
_DEBUGGER_RUNS = 2
_PLAIN_RUNS = 5
_OWN_BACKTRACE = ("backtrace:", "printing backtrace", "Stack dump:")


class Tracer:
    """Runs a debugger once for each distinct crash. Threads may share it; toolchains may not."""

    def __init__(self, *, may_debug: bool = True) -> None:
        self._may_debug = may_debug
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
        judge = partial(diagnose, _named(outcome), program, source=source, line_of=line_of)
        first = judge()
        if _is_cut(first) and any(mark in outcome.stderr for mark in _OWN_BACKTRACE):
            # Far cheaper than a debugger. A new process, unlike a fork, has a new layout of memory.
            for _ in range(_PLAIN_RUNS):
                rerun = process.run(replace(command, warm_prefix=0), 10 + 3 * outcome.seconds)
                again = diagnose(_named(rerun), program)
                if again.failure.kind is Kind.SIGNAL and not _is_cut(again):
                    remark = "from a second run, since the first one's was cut short"
                    return _noted(judge(traced=again.frames).failure, remark)
        if not _is_cut(first) and traces.culprit(first.frames):
            return first.failure
        return self._debugged(command, outcome, first, judge)

    def program(self, command: Command, outcome: Outcome, *, source: str = "") -> Failure:
        """As `classify_program`, and likewise."""
        judge = partial(diagnose_program, outcome, source=source)
        first = judge()
        if traces.culprit(first.frames):
            return first.failure
        return self._debugged(command, outcome, first, judge)

    def _debugged(
        self, command: Command, outcome: Outcome, first: Diagnosis, judge: Callable[..., Diagnosis]
    ) -> Failure:
        died = outcome.ending is Ending.SIGNALLED and not outcome.killed_from_outside
        is_traceable = died or outcome.ending is Ending.TIMED_OUT
        if not (self._may_debug and is_traceable) or first.failure.kind is Kind.TOOLCHAIN:
            return first.failure
        # A vague signature, such as a bare SIGSEGV's, does not say that two crashes are one.
        key = "" if first.vague or _is_cut(first) else first.failure.signature
        with self._locks.setdefault(key, threading.Lock()) if key else threading.Lock():
            if borrowed := self._traces.get(key):
                trace = borrowed
            else:
                trace = _trace(command, outcome)
                if key and trace.frames:
                    self._traces[key] = trace
        if not trace.frames:
            how = "cut short" if first.frames else "none"
            return _noted(first.failure, f"{how}: {trace.remark}")
        whose = "an earlier test with this signature" if borrowed else "a second run"
        return _noted(judge(traced=trace.frames).failure, f"from {whose}, under {trace.remark}")


def _named(outcome: Outcome) -> Outcome:
    return replace(outcome, stderr=symbols.name_frames(outcome.stderr))


def _is_cut(diagnosis: Diagnosis) -> bool:
    """Whether the signature rests on a backtrace that ends before it comes to the cause."""
    return diagnosis.failure.kind is Kind.SIGNAL and not traces.is_whole(diagnosis.frames)


def _trace(command: Command, outcome: Outcome) -> Trace:
    if outcome.ending is Ending.TIMED_OUT:
        return debugger.trace(command, min(outcome.seconds, limits.HANG_SAMPLE_SECONDS), hangs=True)
    for _ in range(_DEBUGGER_RUNS):
        if not (trace := debugger.trace(command, 3 * outcome.seconds)).survived:
            break
    return trace


def _noted(failure: Failure, remark: str) -> Failure:
    return replace(failure, evidence=(*failure.evidence, Evidence("about the backtrace", remark)))

"""Running many cases at once, and stopping cleanly."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness import __version__
from harness.base import process
from harness.base.text import count
from harness.cases import Case
from harness.model.results import Result, Run, Shard
from harness.runner import Runner
from harness.running.history import History


@dataclass
class CutShort(BaseException):
    """A run ended by Ctrl-C, a signal or a fault. Report `run`, then raise `cause`."""

    run: Run
    cause: BaseException


def default_jobs() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(
    runner: Runner,
    selected: Sequence[Case],
    *,
    jobs: int | None = None,
    on_result: Callable[[Result], None] = lambda result: None,
    fail_fast: bool = False,
    shard: Shard | None = None,
) -> Run:
    """The results come in the order of `selected`. One thread at a time calls `on_result`."""
    started = time.perf_counter()
    history = History(selected)
    waiting = deque(history.slowest_first())
    results: dict[str, Result] = {}
    faults: list[BaseException] = []
    lock = threading.Lock()

    def stop() -> None:
        waiting.clear()
        runner.cancellation.set()

    def take() -> Case | None:
        with lock:
            return waiting.popleft() if waiting else None

    def work(done: threading.Event) -> None:
        try:
            while case := take():
                result = runner.run(case)
                with lock:
                    results[case.id] = result
                    on_result(result)
                    if fail_fast and result.verdict.fails_run:
                        stop()
        except process.Cancelled:
            pass
        except BaseException as fault:
            faults.append(fault)
            stop()
        finally:
            done.set()

    # Events, since Thread.join loses track of a thread when Ctrl-C interrupts it.
    unfinished: list[threading.Event] = []
    to_start = min(jobs or default_jobs(), len(selected))
    while to_start or unfinished:
        try:
            while to_start:
                to_start -= 1
                threading.Thread(target=work, args=(done := threading.Event(),)).start()
                unfinished.append(done)
            # The kernel may hand a signal to another thread, which does not wake this one.
            if unfinished[-1].wait(0.1):
                unfinished.pop()
        except KeyboardInterrupt as interrupt:
            faults.append(interrupt)
            stop()
    runner.cancellation.clear()

    history.record(results.values())
    stopped = ""
    if left := len(selected) - len(results):
        why = "stopped at the first failure"
        if faults:
            why = (
                "interrupted" if isinstance(faults[0], KeyboardInterrupt) else "stopped by a fault"
            )
        stopped = f"{why}, with {count(left, 'case')} not run"
    run = Run(
        runner.toolchain.info,
        tuple(results[case.id] for case in selected if case.id in results),
        harness=__version__,
        filecheck=runner.filecheck_label,
        shard=shard,
        seconds=round(time.perf_counter() - started, 3),
        stopped=stopped,
        deny_skips=runner.options.deny_skips,
    )
    if faults:
        raise CutShort(run, faults[0])
    return run

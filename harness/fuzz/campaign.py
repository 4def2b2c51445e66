"""A whole run: batches and inquiries on every core, with their results taken in a fixed order.

Only this thread changes the ledger and the summary, in the order of the programs' numbers. So the
findings of a seed do not depend on which worker was quicker.
"""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.base import files, limits, process
from harness.fuzz import batch, bugs, drawing, frames, inquiry, writing
from harness.fuzz.batch import Bench, State, Trial
from harness.fuzz.bugs import Bug, Ledger, Needs
from harness.fuzz.inquiry import Inquiry, Outcome
from harness.fuzz.programs import Subject
from harness.fuzz.summary import Finding, Summary
from harness.model.registry import Mode as TestMode
from harness.model.signatures import Mode
from harness.running.conditions import Conditions
from harness.running.workspace import Workspace
from harness.toolchains.model import Toolchain

# Of the derivatives that have what a known bug needs, one in so many is still tried.
_STILL_TRIED = 4
_MOST_WAITING = 200
_TICK_SECONDS = 0.25


@dataclass(frozen=True)
class Plan:
    seed: int
    output: Path
    known: Sequence[Path] = ()
    seconds: float = math.inf
    programs: float = math.inf
    jobs: int = 1
    timeout: float = limits.FUZZ_TIMEOUT_SECONDS


@dataclass(frozen=True)
class _Batch:
    numbers: range
    # Each after its program's number.
    trials: list[tuple[int, Trial]]
    calls: list[frames.Frame]


class Campaign:
    def __init__(self, toolchain: Toolchain, plan: Plan) -> None:
        """Raises FileError for a bad path among the known."""
        self._toolchain, self._plan = toolchain, plan
        self._tests = plan.output / TestMode.CODEGEN
        paths = [*plan.known, *[self._tests] * self._tests.is_dir()]
        expects = Conditions(toolchain).expects
        known = bugs.read(paths, lambda pin: expects(pin, "nightly") is not False)
        self._avoided = [needs for bug in known for needs in bug.needs]
        self._ledger = Ledger(known)
        self._workspace = Workspace(None)
        self._batches: deque[Future[_Batch]] = deque()
        self._failures: deque[tuple[Trial, Future[Outcome | None]]] = deque()
        self._started = time.monotonic()
        self.summary = Summary(toolchain.info, plan.seed, stopped="cut short")

    def run(self, on_progress: Callable[[Summary], None]) -> None:
        """Whatever it raises, `summary` and the findings' files hold all that was settled."""
        batch.oracle(self._toolchain)
        self._started = time.monotonic()
        pool = ThreadPoolExecutor(self._plan.jobs)
        try:
            self._drive(pool, on_progress)
            self.summary.stopped = ""
        finally:
            finished = {future for _, future in self._failures if future.done()}
            process.cancel()
            pool.shutdown(cancel_futures=True)
            process.resume()
            self._workspace.close()
            self._conclude(finished)

    def _conclude(self, finished: set[Future[Outcome | None]]) -> None:
        """An inquiry that only waited for a slower one before it is not lost."""
        for trial, future in self._failures:
            outcome = future.result() if future in finished and not future.exception() else None
            if outcome or self._ledger.explanation(trial):
                self._settle(trial, outcome)
            else:
                self.summary.unexamined += 1
                self.summary.count(trial, State.UNJUDGED)

    def _drive(self, pool: ThreadPoolExecutor, on_progress: Callable[[Summary], None]) -> None:
        plan, summary, drawn = self._plan, self.summary, 0
        while summary.seconds < plan.seconds + limits.FUZZ_GRACE_SECONDS:
            while drawn < plan.programs and summary.seconds < plan.seconds and self._has_room():
                numbers = range(drawn, drawn := int(min(drawn + drawing.BATCH, plan.programs)))
                self._batches.append(pool.submit(self._judge, numbers))
            if not (self._batches or self._failures):
                return
            wait(self._unfinished(), _TICK_SECONDS, FIRST_COMPLETED)
            while self._batches and self._batches[0].done():
                self._take(self._batches.popleft().result(), pool)
            while self._failures and self._failures[0][1].done():
                trial, future = self._failures[0]
                self._settle(trial, future.result())
                self._failures.popleft()
            summary.seconds = round(time.monotonic() - self._started, 2)
            on_progress(summary)

    def _unfinished(self) -> list[Future[Any]]:
        futures: list[Future[Any]] = [*self._batches, *(future for _, future in self._failures)]
        return [future for future in futures if not future.done()]

    def _has_room(self) -> bool:
        jobs = self._plan.jobs
        is_backed_up = len(self._batches) > 2 * jobs or len(self._failures) > _MOST_WAITING
        return not is_backed_up and len(self._unfinished()) < jobs

    @contextlib.contextmanager
    def _bench(self, name: str) -> Iterator[Bench]:
        folder = self._workspace.fresh(name)
        try:
            yield Bench(self._toolchain, self._plan.timeout, folder)
        finally:
            self._workspace.release(folder, keep=False)

    def _judge(self, numbers: range) -> _Batch:
        programs = {number: drawing.program(self._plan.seed, number) for number in numbers}
        drawn = [(n, Subject(program, mode)) for n, program in programs.items() for mode in Mode]
        tried = [(number, subject) for number, subject in drawn if self._is_tried(number, subject)]
        calls = frames.drawn(f"{self._plan.seed}/{numbers.start}")
        with self._bench(f"batch-{numbers.start}") as bench:
            trials = bench.judge([subject for _, subject in tried], calls) if tried else []
        return _Batch(numbers, [(n, t) for (n, _), t in zip(tried, trials, strict=True)], calls)

    def _is_tried(self, number: int, subject: Subject) -> bool:
        if len(subject.program.constructs) < 2 or number % _STILL_TRIED == 0:
            return True
        return not any(needs.are_met_by(subject) for needs in self._avoided)

    def _take(self, done: _Batch, pool: ThreadPoolExecutor) -> None:
        self.summary.programs += len(done.numbers)
        self.summary.steered += len(done.numbers) * len(Mode) - len(done.trials)
        for number, trial in done.trials:
            if trial.state not in (State.WRONG, State.CRASHED):
                self.summary.count(trial, trial.state)
            elif self._ledger.explanation(trial):
                self._settle(trial, None)
            else:
                self._failures.append((trial, pool.submit(self._pursue, number, trial, done.calls)))

    def _pursue(self, number: int, trial: Trial, calls: list[frames.Frame]) -> Outcome | None:
        origin = f"program {number} of `harness fuzz --seed {self._plan.seed}`"
        with self._bench(f"inquiry-{number}-{trial.subject.mode}") as bench:
            return Inquiry(bench, self._ledger, trial, calls, origin).pursue()

    def _settle(self, trial: Trial, outcome: Outcome | None) -> None:
        if bug := self._ledger.explanation(trial):
            culprits = [name for needs in bug.needs for name in needs.features]
        elif outcome and (bug := self._ledger.likeness(outcome.smallest) or self._keep(outcome)):
            culprits = list(outcome.smallest.subject.features)
            # So that the next of its spelling is known without being shrunk.
            needs = Needs.of(outcome.smallest.subject)
            self._ledger.bugs.append(Bug(bug.path, (needs,), inquiry.crashes(trial)))
        else:
            self.summary.unconfirmed += 1
            self.summary.count(trial, State.UNJUDGED)
            return
        self.summary.sightings[bug.path] += 1
        self.summary.count(trial, trial.state, culprits)

    def _keep(self, outcome: Outcome) -> Bug | None:
        trial, pinned = outcome.smallest, outcome.pinned
        if pinned is None:
            return None
        path = self._tests / pinned.name
        files.write_atomically(path, pinned.text)
        needs = Needs.of(trial.subject)
        finding = Finding(
            path,
            trial.state,
            writing.describe(trial),
            pinned.failure.signature,
            str(needs),
            trial.subject.program.level,
            pinned.text,
            pinned.linked.fails,
        )
        self.summary.findings.append(finding)
        self._ledger.bugs.append(bug := Bug(path, (needs,), inquiry.crashes(trial)))
        return bug

"""Making a draft smaller, an edit at a time, for as long as the bug is seen in it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice

from harness.base import process
from harness.model.drafts import Draft
from harness.reduce import probing
from harness.reduce.numbers import NumberBug
from harness.reduce.probing import Bench, Pinned, Step
from harness.seams import Editor

# Without one of these, a test would take a default, and not be any simpler.
_SETTINGS = ("edition", "autodiff", "opt-level", "lto", "passes", "min-llvm-version")
# Seconds. A trial of a point needs no compiler.
_FOR_THE_POINT = 2.0
_Candidate = tuple[Hashable, Draft]


def lines_of(code: str) -> int:
    return sum(bool(line.strip()) for line in code.split("\n"))


class Search:
    """Of the edits under trial the first to hold is taken, so `jobs` does not alter the result."""

    def __init__(self, bench: Bench, first: Step, jobs: int, on_probe: Callable[[], None]) -> None:
        self.bench, self.steps, self.probes = bench, [first], 0
        self._jobs, self._on_probe = jobs, on_probe
        self._deadline = float("inf")
        self._refused: set[int] = set()
        self._tried: set[Hashable] = set()
        # Those are tried again too: what failed in a larger program may hold now.
        self._is_thorough = False

    @property
    def best(self) -> Step:
        return self.steps[-1]

    def has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def shrink(self, editor: Editor, seconds: float) -> bool:
        """False if the time ran out."""
        self._deadline = time.monotonic() + seconds
        self.shrink_point(floats=False)
        phases = range(1, len(editor.edits(self.best.draft)))
        with ThreadPoolExecutor(self._jobs) as pool:
            while self.has_time():
                before = len(self.steps)
                for phase in phases:
                    while self._take_first(pool, partial(self._edits, editor, phase)):
                        pass
                while self._take_first(pool, self._fewer_directives):
                    pass
                self.shrink_point(floats=False)
                if len(self.steps) == before:
                    if self._is_thorough:
                        break
                    self._is_thorough = True
        finished = self.has_time()
        self._deadline = max(self._deadline, time.monotonic() + _FOR_THE_POINT)
        draft = self.best.draft
        any(self.attempt(replace(draft, code=code)) for code in editor.tidied(draft))
        self.shrink_point(floats=True)
        return finished

    def shrink_point(self, *, floats: bool) -> None:
        if isinstance(bug := self.best.bug, NumberBug):
            plainer = bug.at_plainer_point(floats=floats, may_go_on=self.has_time)
            if plainer is not bug:
                self.steps.append(replace(self.best, bug=plainer))

    def attempt(self, draft: Draft) -> bool:
        return draft == self.best.draft or self._note(self.bench.probe(draft, self.best.bug))

    def pinned(self) -> Pinned | None:
        """The latest step that holds as a test, in ever longer strides back to the first."""
        back = (2**power for power in range(len(self.steps).bit_length()))
        order = dict.fromkeys([*(len(self.steps) - stride for stride in back), 0])
        return next(filter(None, (self.bench.pin(self.steps[at]) for at in order)), None)

    def _note(self, step: Step | None) -> bool:
        self.probes += 1
        if step:
            probing.discard(self.best.job)
            self.steps.append(step)
            if self._is_thorough:
                self._is_thorough, self._tried = False, set()
        self._on_probe()
        return step is not None

    def _edits(self, editor: Editor, phase: int) -> Iterator[_Candidate]:
        phases = editor.edits(draft := self.best.draft)
        for edit in (edit for edits in (phases[0], phases[phase]) for edit in edits):
            is_new = self._is_thorough or edit.key not in self._tried
            if is_new and (code := edit.apply()) is not None:
                yield edit.key, replace(draft, code=code)

    def _fewer_directives(self) -> Iterator[_Candidate]:
        draft = self.best.draft
        spare = [line for line in draft.directives if line.partition(":")[0] not in _SETTINGS]
        for gone in [spare, *([line] for line in spare)] if spare else ():
            kept = tuple(line for line in draft.directives if line not in gone)
            yield tuple(gone), replace(draft, directives=kept)

    def _take_first(
        self, pool: ThreadPoolExecutor, make: Callable[[], Iterator[_Candidate]]
    ) -> bool:
        """Later candidates are tried meanwhile, since most fail."""
        bug, stale, queued = self.best.bug, threading.Event(), set[Hashable]()

        def fresh() -> Iterator[_Candidate]:
            for key, draft in make():
                if not self.has_time():
                    return
                is_new = draft not in queued and (self._is_thorough or key not in queued)
                if is_new and hash(draft) not in self._refused:
                    queued.update((key, draft))
                    yield key, draft

        def probe(draft: Draft) -> Step | None:
            with process.cancelled_by(stale):
                return self.bench.probe(draft, bug)

        candidates = fresh()
        running: deque[tuple[_Candidate, Future[Step | None]]] = deque()
        try:
            while True:
                for one in islice(candidates, 2 * self._jobs - 1 - len(running)):
                    running.append((one, pool.submit(probe, one[1])))
                if not running:
                    return False
                (key, draft), future = running.popleft()
                if self._note(future.result()):
                    return True
                self._tried.add(key)
                self._refused.add(hash(draft))
        finally:
            stale.set()
            for _, future in running:
                future.cancel()

"""One reduction: the source, then the IR, and the files that say how far it got."""

import contextlib
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from harness.base import files, limits
from harness.base.errors import Exit, FileError, ToolchainError, Unsupported
from harness.base.text import count
from harness.discovery import IGNORE_MARKER, Finder
from harness.job import Failed, Job
from harness.model import config, registry
from harness.model.drafts import Draft
from harness.reduce import builds, crash, modules, plain, probing, report, shrink, source, telling
from harness.reduce.builds import BuildBug, MainBug
from harness.reduce.catching import Caught
from harness.reduce.crash import Crash
from harness.reduce.numbers import NumberBug
from harness.reduce.plain import Plain
from harness.reduce.probing import Bench, Bug, Pinned
from harness.reduce.report import Story
from harness.reduce.shrink import Shrinker
from harness.reduce.source import Search

# Of the budget. The IR has the rest.
_FOR_THE_SOURCE = 0.8
_INTERRUPTED = "It was interrupted; this is the best so far."
_UNJUDGED = (
    "The gradient check finds no derivative at fault, so nothing could tell a right edit from a "
    "wrong one: only what `main` does not use was removed."
)


class Listener(Protocol):
    def say(self, line: str) -> None: ...

    def progress(self, probes: int, size: str) -> None: ...


@dataclass(frozen=True)
class Wishes:
    folder: Path
    budget: float
    jobs: int
    reducer: Path | None = None


@dataclass
class Session:
    caught: Caught
    wishes: Wishes
    listener: Listener
    _status: Exit = Exit.OK
    _written: dict[Path, None] = field(default_factory=dict)
    # The source, as a test and as a program.
    _pinned: Pinned | None = None
    _plain: Plain | None = None
    _remarks: list[str] = field(default_factory=list)

    def run(self) -> Exit:
        caught, say = self.caught, self.listener.say
        self._refuse_to_overwrite()
        self._is_fresh = not (self.wishes.folder.is_dir() and any(self.wishes.folder.iterdir()))
        self._deadline = time.monotonic() + self.wishes.budget
        # A smaller program may hang where the whole one did not.
        slowest = max((s.outcome.seconds for b in caught.job.builds for s in b.stages), default=0)
        self._bench = Bench(caught.job, min(caught.job.timeout, 10 + 5 * slowest))
        say(f"{caught.job.case.id}: {caught.failure.summary}")
        say(f"signature: {caught.failure.signature}")
        if caught.remark:
            say(caught.remark)
        if found := caught.crash:
            self._reduce_crash(found)
        else:
            self._reduce_run(NumberBug.of(caught) if caught.judged else MainBug.of(caught))
        for path in self._written:
            say(f"wrote {path}")
        for path in (self.wishes.folder / name for name in (report.TEST, telling.PLAIN)):
            if path.exists() and not any(own.is_relative_to(path) for own in self._written):
                say(f"{path} was there before, and is no part of this result")
        if self._pinned:
            say(f"to run it: {self._command_line(self._pinned)}")
        return self._status

    def _refuse_to_overwrite(self) -> None:
        test = self.caught.job.case.path
        own = self.wishes.folder / f"{probing.STEM}{test.suffix}"
        if self._has_editor and own.exists() and own.samefile(test):
            raise FileError(own, None, "the result would overwrite the test; choose another folder")

    @property
    def _has_editor(self) -> bool:
        row = registry.language_of(self.caught.job.case.path)
        return bool(row and row.editor)

    @property
    def _time_left(self) -> float:
        return self._deadline - time.monotonic()

    def _remark(self, sentence: str) -> None:
        if sentence:
            self._remarks.append(sentence)
            self.listener.say(sentence)

    # The source.

    def _drafts(self) -> Iterator[Draft]:
        job, judged = self.caught.job, self.caught.judged
        drafter = registry.load_editor(job.case.language)
        with contextlib.suppress(Failed, FileError, Unsupported):
            yield from dict.fromkeys(drafter.drafts(job, judged.name if judged else ""))

    def _search(self, drafts: Iterator[Draft], bugs: Sequence[Bug], unit: str) -> Search | None:
        def show() -> None:
            size = source.lines_of(search.best.draft.code)
            self.listener.progress(search.probes, f"{size} lines of {unit}")

        for draft, bug in ((draft, bug) for draft in drafts for bug in bugs):
            if first := self._bench.probe(draft, bug):
                return (search := Search(self._bench, first, self.wishes.jobs, show))
        return None

    def _shrink_source(self, bugs: Sequence[Bug]) -> None:
        if not self._has_editor:
            return
        drafts, limit = list(self._drafts()), limits.REDUCED_SOURCE_BYTES
        small = [draft for draft in drafts if len(draft.code.encode()) <= limit]
        if not (search := self._search(iter(small), bugs, "source")):
            why = "as a test in one file, it does not fail in the same way"
            if len(small) < len(drafts):
                why = f"it is over the limit of {limits.in_units(limit)}"
            return self._remark(f"The source was not shrunk: {why}.")
        editor, remark = probing.editor_of(search.best.job), _UNJUDGED
        assert editor
        if not isinstance(search.best.bug, MainBug):
            seconds = _FOR_THE_SOURCE * self._time_left
            self.listener.say(f"shrinking the source for up to {max(seconds, 0):.0f} s")
            try:
                remark = "" if search.shrink(editor, seconds) else "Its time ran out."
            except KeyboardInterrupt:
                remark, self._status = "", Exit.INTERRUPTED
        if not (pinned := search.pinned()):
            return self._remark("The source was not shrunk: it does not fail alike in every run.")
        before = source.lines_of(search.steps[0].draft.code)
        if self.caught.job.case.path.suffix == pinned.job.case.path.suffix:
            before = max(before, source.lines_of(self.caught.job.case.text))
        sizes = f"{before} lines of source to {source.lines_of(pinned.step.draft.code)}"
        self._remark(f"Reduced from {sizes} in {count(search.probes, 'probe')}. {remark}".strip())
        self._remark(telling.blame(pinned))
        self._keep(pinned)
        bug = pinned.step.bug
        needs_main = isinstance(bug, NumberBug) or (isinstance(bug, BuildBug) and bug.derivative)
        if needs_main and self._status is Exit.OK:
            with self._interruptible():
                self._make_plain(pinned)

    def _keep(self, pinned: Pinned) -> None:
        self._pinned = pinned
        self._write(pinned.job.case.path.name, pinned.text)
        # Settings in a folder of the user's own would make tests of the files there.
        if self._is_fresh and not Finder().place(self.wishes.folder.absolute()):
            self._write(config.FILE_NAME, f"mode: {pinned.step.bug.mode}\n")

    def _make_plain(self, pinned: Pinned) -> None:
        if isinstance(made := plain.program(self._bench, pinned), str):
            return self._remark(f"There is no plain program: {made}.")
        self._plain = made
        self._remark(made.linked.remark.replace("Its `main`", "The plain program"))
        self._write(f"{telling.PLAIN}/{made.job.case.path.name}", made.code)
        files.write_atomically(self.wishes.folder / telling.PLAIN / IGNORE_MARKER, "")

    def _write(self, name: str, text: str) -> None:
        files.write_atomically(self.wishes.folder / name, text)
        self._written[self.wishes.folder / name] = None

    def _command_line(self, pinned: Pinned) -> str:
        place, mode = Finder().place(self.wishes.folder.absolute()), pinned.step.bug.mode
        words = ["harness", "run", str(self.wishes.folder / pinned.job.case.path.name)]
        words += [] if place and place.mode is mode else ["--mode", mode]
        toolchain = self.caught.job.options.toolchain
        return shlex.join([*words, *(["--toolchain", toolchain] if toolchain else [])])

    @contextlib.contextmanager
    def _interruptible(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self._status = Exit.INTERRUPTED

    # A compiler that fails.

    def _reduce_crash(self, found: Crash) -> None:
        shrinker = self._module_of(found)
        lines = 0 if isinstance(shrinker, Exception) else shrink.lines_of(shrinker.original)
        with self._interruptible():
            if isinstance(shrinker, Shrinker):
                # From here on there is a reproducer, whatever becomes of the reduction.
                self._save(found, shrinker, lines, "The reduction did not finish.")
                shrinker.prune()
            self._shrink_source(builds.ways_to_build(self.caught))
            if (smaller := self._crash_of_source()) and self._status is Exit.OK:
                if isinstance(again := self._module_of(smaller), Shrinker):
                    again.prune()
                if isinstance(again, Shrinker) or not isinstance(shrinker, Shrinker):
                    found, shrinker = smaller, again
        if isinstance(shrinker, Shrinker):
            lines = lines or shrink.lines_of(shrinker.original)
            remark = self._shrink_module(shrinker)
            self.listener.say(self._save(found, shrinker, lines, remark))
            return
        self.listener.say(f"no module to reduce: {shrinker}")
        found, story = self._crash_of_source() or found, self._story()
        paths = report.write_source(found, str(shrinker), self.wishes.folder, story)
        given = self.caught.job
        if story and not given.case.language.owns_folder and given.case.path.stem != probing.STEM:
            paths.append(report.copy_test(given, self.wishes.folder))
        self._written |= dict.fromkeys(paths)
        if self._status is Exit.OK and not (story or isinstance(shrinker, crash.BeforeEnzyme)):
            self._status = Exit.FAILED

    def _module_of(self, found: Crash) -> Shrinker | crash.NoReplay:
        try:
            return Shrinker(*crash.replay(found), self._show_module)
        except crash.NoReplay as why:
            return why

    def _show_module(self, shrinker: Shrinker) -> None:
        self.listener.progress(shrinker.probes, f"{shrink.lines_of(shrinker.best)} lines of IR")

    def _crash_of_source(self) -> Crash | None:
        if not (pinned := self._pinned):
            return None
        broken = [build for build in pinned.job.builds if not build.ok]
        return Crash(pinned.job, broken[-1], pinned.failure) if broken else None

    def _story(self) -> Story | None:
        if not (pinned := self._pinned):
            return None
        sections = [*telling.sections(pinned, self._plain)]
        if not self._plain and (found := self._crash_of_source()):
            sections = report.source_sections(found, "To reproduce", pinned.step.draft.code)
        return Story(" ".join(self._remarks), tuple(sections))

    def _run_reducer(self, shrinker: Shrinker, seconds: float) -> str:
        """Why it stopped early, if it did."""
        self.listener.say(f"shrinking the module for up to {max(seconds, 0):.0f} s")
        reducer = self.wishes.reducer or shrink.find_reducer(shrinker.replay.toolchain)
        stopped = shrinker.shrink(reducer.absolute(), seconds)
        if shrinker.reducer_failed:
            self._status = Exit.FAILED
        elif stopped and self._time_left <= 0:
            stopped = f"the budget of {self.wishes.budget:g} s ran out"
        elif stopped:
            stopped = "its time ran out"
        return stopped and f"It stopped early: {stopped}. "

    def _shrink_module(self, shrinker: Shrinker) -> str:
        with self._interruptible():
            if self._status is Exit.OK:
                remark = self._run_reducer(shrinker, self._time_left)
                if shrinker.finish(lambda ir: report.as_test(shrinker.replay, ir)):
                    return f"{remark}The result failed in the same way each time it was run afresh."
                runs = f"all of {crash.TRIES} runs"
                return f"{remark}The result does not always fail: it did not in {runs}."
        return _INTERRUPTED

    def _save(self, found: Crash, shrinker: Shrinker, lines: int, remark: str) -> str:
        sizes = f"{lines} lines of IR to {shrink.lines_of(shrinker.best)}"
        sentence = f"Reduced from {sizes} in {count(shrinker.probes, 'probe')}. {remark}"
        reduction = report.Reduction(found, shrinker.replay, shrinker.best, sentence, self._story())
        report.write_reduction(reduction, self.wishes.folder.absolute())
        names = (report.TEST, report.SCRIPT, report.REPORT)
        self._written |= dict.fromkeys(self.wishes.folder / name for name in names)
        return sentence

    # A derivative or a program that fails as it runs.

    def _reduce_run(self, bug: NumberBug | MainBug) -> None:
        self._shrink_source([bug])
        module = None
        if isinstance(bug, NumberBug) and self._status is Exit.OK:
            self._save_run(None)
            with self._interruptible():
                module = self._shrink_wrong_module(bug)
        if self._status is Exit.INTERRUPTED:
            self._remark(_INTERRUPTED)
        elif isinstance(bug, MainBug) or not (self._pinned or module):
            self._status = Exit.FAILED
        self._save_run(module)

    def _shrink_wrong_module(self, bug: NumberBug) -> tuple[Pinned, modules.Judge] | None:
        job, seconds, bugs = self.caught.job, self._time_left, [bug, bug.elsewhere()]
        if (pinned := self._pinned) and isinstance(seen := pinned.step.bug, NumberBug):
            if bug.hangs:  # each of llvm-reduce's many small steps would be waited for
                return None
            job, bugs = pinned.job, [seen.elsewhere()]
            seconds = min(seconds, limits.REDUCE_WRONG_IR_SECONDS)
        for draft, module in modules.drafts(job):
            if not (search := self._search(iter([draft]), bugs, "IR")):
                continue
            judge = modules.Judge(job.toolchain, module, bug.failure, job.timeout, search=search)
            search.shrink_point(floats=False)
            shrinker, remark = Shrinker(judge, draft.code.encode(), lambda _: None), ""
            with self._interruptible(), self._optional(bool(pinned)):
                remark = self._run_reducer(shrinker, seconds)
                search.shrink_point(floats=True)
            if not (found := search.pinned()):
                return None
            before, after = (source.lines_of(d.code) for d in (draft, found.step.draft))
            probes = count(search.probes, "probe")
            self._remark(
                f"Reduced from {before} lines of IR to {after} in {probes}. {remark}".strip()
            )
            self._remark("" if pinned else telling.blame(found))
            self._write(report.TEST, found.text)
            return found, judge
        self.listener.say("no module to reduce: as a test in LLVM IR, it does not fail in that way")
        return None

    @contextlib.contextmanager
    def _optional(self, is_optional: bool) -> Iterator[None]:
        """With the source reduced, a toolchain that has no llvm-reduce has done enough."""
        try:
            yield
        except ToolchainError as why:
            if not is_optional:
                raise
            self.listener.say(str(why))

    def _save_run(self, module: tuple[Pinned, modules.Judge] | None) -> None:
        lead = self._pinned or (module[0] if module else None)
        job: Job = lead.job if lead else self.caught.job
        sections = [*telling.sections(lead, self._plain)] if lead else []
        script = f"{self.caught.job.command_line()}\n"
        if self._pinned:
            name, mode = self._pinned.job.case.path.name, self._pinned.step.bug.mode
            script = f'harness run "$here"/{name} --mode {mode} --no-cache\n'
        if module:
            own, listed = report.of_module(module[1], module[0].step.draft.code.encode())
            sections, script = sections + listed, script if self._pinned else own
        if self._plain:
            script = telling.script(self._plain)
        failure = lead.failure if lead else self.caught.failure
        story = Story(" ".join(self._remarks), tuple(sections))
        self._written |= dict.fromkeys(
            report.write(self.wishes.folder, job, failure, story, script)
        )

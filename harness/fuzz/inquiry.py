"""From one failure in a batch to a finding: confirmed alone, shrunk, and pinned as a test."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness import cases
from harness.base.text import one_line
from harness.fuzz import bugs, frames, shrinking, writing
from harness.fuzz.batch import Bench, State, Trial
from harness.fuzz.bugs import Ledger, Needs
from harness.fuzz.frames import Frame
from harness.model.directive_values import KnownFailure
from harness.model.options import Options
from harness.model.registry import Mode
from harness.model.results import Failure, Result, Verdict
from harness.model.settings import Config
from harness.reduce import pinning
from harness.runner import Runner

# Programs to try as a test, from the smallest back, and the runs in which one must be `xfail`.
_STEPS_BACK = 3
_RUNS = 2
# For a test whose derivative never returns, each run of which costs this much.
_HANG_SECONDS = 10


@dataclass(frozen=True)
class Pinned:
    name: str
    text: str
    failure: Failure
    linked: pinning.Linked


@dataclass(frozen=True)
class Outcome:
    # With the failure as `harness run` names it, where that was asked.
    smallest: Trial
    # None where it is like a bug in the ledger.
    pinned: Pinned | None = None


@dataclass(frozen=True)
class Inquiry:
    bench: Bench
    ledger: Ledger
    trial: Trial
    calls: Sequence[Frame]
    # Which program of which seed it is.
    origin: str

    def pursue(self) -> Outcome | None:
        """None if it is not confirmed, or if the ledger has come to explain it meanwhile."""
        if self._is_explained():
            return None
        (alone,) = self.bench.judge([self.trial.subject], self.calls)
        if not shrinking.is_alike(alone, self.trial):
            return None
        steps = shrinking.shrink(self.bench, alone, self.calls, self._is_explained)
        for step in steps[::-1][:_STEPS_BACK]:
            if self._is_explained() or self.ledger.likeness(step):
                return Outcome(step)
            if outcome := self._pin(step):
                return outcome
        return None

    def _is_explained(self) -> bool:
        return self.ledger.explanation(self.trial) is not None

    def _pin(self, step: Trial) -> Outcome | None:
        calls = frames.plainer(step.frame or self.calls[1], step.subject)
        (trial,) = self.bench.judge([step.subject], calls)
        if trial.state is not step.state:
            return None
        frame = trial.frame or calls[0]
        versions = ", ".join(f"{tool} {v}" for tool, v in self.bench.toolchain.versions.items())
        # It is tried under the name that it will have, since that is in every symbol.
        name = _name(trial, versions)
        options = Options(cache=False, build_dir=self.bench.folder / "build")
        with Runner(self.bench.toolchain, options) as runner:

            def run(*directives: str) -> Result:
                limit = [f"timeout: {_HANG_SECONDS}"] * trial.hung
                text = writing.test(trial, frame, (), (*directives, *limit))
                return runner.run(self._case(name, text))

            checks = [writing.gradcheck(trial, frame)]
            if (result := run(*checks)).verdict is Verdict.SKIP:
                # `gradcheck` cannot judge this point, as at `0f64.asinh()`, and `main` can.
                result = run(*(checks := ["skip-filecheck", "execute"]))
            if (failure := result.failure) is None or not _agrees(failure, trial):
                return None
            named = replace(trial, failure=trial.failure and failure)
            if self.ledger.likeness(named):
                return Outcome(named)
            checks.append(f"xfail: {pinning.xfail(failure)}")
            if any(run(*checks).verdict is not Verdict.XFAIL for _ in range(_RUNS)):
                return None
            # The build is slow, and is not to be cut short as a hang would be.
            job = runner.job(self._case(name, writing.test(trial, frame, (), ())))
            linked = pinning.try_linked(job, in_compiler=trial.state is State.CRASHED)
        comments = (
            f"{one_line(writing.describe(named))}. {linked.remark}",
            f"From {self.origin}, with {versions}.",
            f"Needs: {Needs.of(trial.subject)}",
        )
        checks += [f"timeout: {_HANG_SECONDS}"] * trial.hung
        text = writing.test(trial, frame, comments, checks)
        return Outcome(named, Pinned(name, text, failure, linked))

    def _case(self, name: str, text: str) -> cases.Case:
        (path := self.bench.folder / name).write_text(text)
        (case,) = cases.of_file(path, cases.Place(Mode.CODEGEN, path.parent, Config()))
        return case


def _name(trial: Trial, versions: str) -> str:
    """With a checksum, so that the folders of several machines can be poured into one."""
    subject, program = trial.subject, trial.subject.program
    whole = "".join((subject.attribute(""), program.definition(""), program.level, versions))
    words = [trial.state, *(sorted(program.constructs) or sorted(subject.features))[:2]]
    return f"{'_'.join(words).replace('.', '_')}_{zlib.crc32(whole.encode()) & 0xFFFF:04x}.rs"


def _agrees(failure: Failure, trial: Trial) -> bool:
    """Whether `harness run`, whose judge is another, sees a failure of the same sort."""
    if bugs.is_crash(failure.kind, failure.signature):
        return trial.state is State.CRASHED
    return trial.state is State.WRONG and failure.kind in bugs.OF_A_RUN


def crashes(*trials: Trial) -> tuple[KnownFailure, ...]:
    return tuple(pinning.xfail(trial.failure) for trial in trials if trial.failure)

"""Building many derivatives at once, and judging each against its program's dual numbers.

rustc takes all the programs in one go. Enzyme stops at its first error, so it gets each program
alone, and then each derivative of one that fails. One executable then holds the objects and
the oracle.
"""

import re
import signal
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from importlib import resources
from pathlib import Path

from harness.base import limits, memo, process
from harness.base.command import Command
from harness.base.errors import ToolchainError
from harness.base.text import one_line
from harness.fuzz import frames, programs
from harness.fuzz.cutting import Cutter
from harness.fuzz.frames import Frame, Mismatch
from harness.fuzz.programs import Subject
from harness.model.results import Failure, Kind
from harness.pipelines import handoff, llvm, rust
from harness.pipelines.build import Call, Stage
from harness.reduce.pinning import POISON
from harness.toolchains import store
from harness.toolchains.model import Toolchain, ToolchainKind
from harness.triage.backtrace import Tracer

_FLAGS = ("--edition=2021", "--cap-lints=allow", "-Cdebuginfo=0", "-Ccodegen-units=1")
_AUTODIFF_FLAGS = (
    *("--crate-type=cdylib", "--emit=llvm-ir", "-Zautodiff=Enable", "-Clto=fat"),
    *("-Cdebug-assertions=no", "-Zmerge-functions=disabled", "-Zshare-generics=no"),
)
# With the allocator in the crate, its IR holds what Enzyme needs of the heap. A real link would
# take longer than all the rest, and each finding gets one.
_ALLOCATOR = "#[global_allocator] static HEAP: std::alloc::System = std::alloc::System;"
_DEATH = re.compile(r"^(\d+) (\d+)$", re.M)


class State(StrEnum):
    RIGHT = "right"
    REFUSED = "refused"
    # The compiler crashed or hung.
    CRASHED = "crashed"
    # The derivative gave a wrong number, died or hung.
    WRONG = "wrong"
    # No point was usable, or the failure was not confirmed.
    UNJUDGED = "unjudged"


@dataclass(frozen=True, slots=True)
class Trial:
    subject: Subject
    state: State
    # The compiler's.
    failure: Failure | None = None
    # Where it is wrong. With no mismatch, the call did not return.
    frame: Frame = ()
    mismatch: Mismatch | None = None
    hung: bool = False


@dataclass(frozen=True)
class Bench:
    toolchain: Toolchain
    timeout: float
    # Its files are overwritten by each batch.
    folder: Path

    def judge(self, subjects: Sequence[Subject], calls: Sequence[Frame]) -> list[Trial]:
        """The subjects have one opt level."""
        numbered = dict(enumerate(subjects))
        built = dict(self._objects(numbered))
        objects = {at: made for at, made in built.items() if isinstance(made, Path)}
        trials = dict(self._run({at: numbered[at] for at in objects}, objects, calls))
        return [
            _failed(subjects[at], made) if isinstance(made, Failure) else trials[at]
            for at, made in sorted(built.items())
        ]

    def _objects(self, subjects: dict[int, Subject]) -> Iterator[tuple[int, Path | Failure]]:
        """Where Enzyme is inside rustc, that is what is tested, at one rustc for each group."""
        is_apart = self.toolchain.kind is ToolchainKind.HANDOFF
        groups = _groups(subjects)
        if is_apart or len(groups) == 1:
            (self.folder / "batch.rs").write_text(_derivatives(subjects))
            level = f"-Copt-level={next(iter(subjects.values())).program.level}"
            output = self.folder / "batch.ll"
            arguments = ("batch.rs", *_FLAGS, *_AUTODIFF_FLAGS, level, "-o", output.name)
            call = Call(arguments, self.folder, output)
            if is_apart:
                stage, module = handoff.stop_before_enzyme(self.toolchain, call, self.timeout)
            else:
                stage, module = rust.run_rustc(self.toolchain, call, self.timeout), None
            if stage.outcome.ok:
                cutter = Cutter((module.path if module else output).read_text())
                for group in groups:
                    yield from self._cut(group, cutter, call, module)
                return
            if len(subjects) == 1:
                yield next(iter(subjects)), _explained(stage)
                return
        for half in _halves(subjects):
            yield from self._objects(half)

    def _cut(
        self, group: list[int], cutter: Cutter, call: Call, module: llvm.Module | None
    ) -> Iterator[tuple[int, Path | Failure]]:
        output = self.folder / f"{group[0]}.o"
        stage = self._compile(cutter.cut({f"entry_{at}" for at in group}), output, call, module)
        for at in group:
            if stage.outcome.ok:
                yield at, output
            elif len(group) == 1:
                yield at, _explained(stage)
            else:
                yield from self._cut([at], cutter, call, module)

    def _compile(self, ir: str, output: Path, call: Call, module: llvm.Module | None) -> Stage:
        """The last stage that ran."""
        (path := self.folder / "cut.ll").write_text(ir)
        passes: Sequence[str] = ()
        if module:
            module, path = replace(module, path=path), self.folder / "derivative.ll"
            build = llvm.differentiate(self.toolchain, module, path, self.timeout)
            if not build.ok:
                return build.stages[-1]
            passes = handoff.passes_after_enzyme(self.toolchain, call)
        return llvm.emit_object(self.toolchain, path, output, self.timeout, 0, passes)

    def _run(
        self, subjects: dict[int, Subject], objects: dict[int, Path], calls: Sequence[Frame]
    ) -> Iterator[tuple[int, Trial]]:
        if not subjects:
            return
        if self._link(subjects, objects).outcome.ok:
            yield from self._trials(subjects, calls)
        elif not (empty := self._link({}, {}).outcome).ok:
            raise ToolchainError(one_line(f"cannot link: rustc {empty.describe()}. {empty.stderr}"))
        elif len(subjects) == 1:
            # The judge's own build says nothing sure about the compiler under test.
            yield from ((at, Trial(subject, State.UNJUDGED)) for at, subject in subjects.items())
        else:
            for half in _halves(subjects):
                yield from self._run(half, objects, calls)

    def _link(self, subjects: dict[int, Subject], objects: dict[int, Path]) -> Stage:
        (self.folder / "judge.rs").write_text(_oracles(subjects))
        arguments = (
            *("judge.rs", *_FLAGS, "-Cprefer-dynamic", "-Crpath", "-Cstrip=debuginfo"),
            *("-Cdebug-assertions=no", f"--extern=oracle={oracle(self.toolchain)}"),
            *dict.fromkeys(f"-Clink-arg={objects[at].name}" for at in subjects),
        )
        return rust.run_rustc(self.toolchain, Call(arguments, self.folder), self.timeout)

    def _trials(
        self, subjects: dict[int, Subject], calls: Sequence[Frame]
    ) -> Iterator[tuple[int, Trial]]:
        (self.folder / "frames").write_bytes(array("d", [v for c in calls for v in c]).tobytes())
        patience = round(limits.FUZZ_CALL_SECONDS * 1e6)
        argv = (str(self.folder / "judge"), "frames", str(frames.SIZE), str(patience), "answers")
        env = {"RUST_BACKTRACE": "0", **POISON}
        outcome = process.run(Command(argv, env, self.folder), limits.TIMEOUT_SECONDS)
        if not outcome.ok:
            raise ToolchainError(one_line(f"the judge {outcome.describe()}. {outcome.stderr}"))
        deaths = {int(at): int(status) for at, status in _DEATH.findall(outcome.stdout)}
        for at, subject in subjects.items():
            answers = array("d", (self.folder / f"answers{at}").read_bytes())
            yield at, _trial(subject, calls, answers, deaths.get(at, 0))


def _trial(
    subject: Subject, calls: Sequence[Frame], answers: Sequence[float], status: int
) -> Trial:
    """`status` is that of the process that gave the answers."""
    head = 1 + frames.EXACT_SIZE
    frame: Frame = ()
    for start in range(0, len(answers), head + frames.SIZE):
        record = answers[start : start + head + frames.SIZE]
        frame, exact, after = calls[int(record[0])], record[1:head], record[head:]
        if after and (mismatch := frames.mismatch(subject, frame, exact, after)):
            return Trial(subject, State.WRONG, frame=frame, mismatch=mismatch)
    if not frame:
        return Trial(subject, State.UNJUDGED)
    # A call that wrecks the heap may return, and leave the death to what comes next.
    if status:
        hung = status in (signal.SIGPROF, signal.SIGALRM)
        return Trial(subject, State.WRONG, frame=frame, hung=hung)
    return Trial(subject, State.RIGHT)


def _explained(stage: Stage) -> Failure:
    failure = Tracer(may_debug=False).compiler(stage.command, stage.outcome, stage.program)
    if failure.kind is Kind.TOOLCHAIN:
        raise ToolchainError(failure.summary)
    return replace(failure, evidence=(), frames=())


def _failed(subject: Subject, failure: Failure) -> Trial:
    states = {
        Kind.ENZYME_ERROR: State.REFUSED,
        Kind.COMPILE_ERROR: State.REFUSED,
        Kind.UNRECOGNISED: State.UNJUDGED,
    }
    return Trial(subject, states.get(failure.kind, State.CRASHED), failure)


def _groups(subjects: dict[int, Subject]) -> list[list[int]]:
    """What Enzyme is first given together: a program's modes, but at O0, where one often fails."""
    if next(iter(subjects.values())).program.level == "0":
        return [[at] for at in subjects]
    return list(programs.by_program(subjects).values())


def _halves(subjects: dict[int, Subject]) -> list[dict[int, Subject]]:
    groups = _groups(subjects)
    parts = groups if len(groups) > 1 else [[at] for at in subjects]
    halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    return [{at: subjects[at] for part in half for at in part} for half in halves]


def _real(subject: Subject) -> str:
    return "f32" if subject.program.is_f32 else "f64"


def _derivatives(subjects: dict[int, Subject]) -> str:
    fields = (f"{name}: {'T' if size == 1 else [size]}" for name, size in frames.VARIABLES.items())
    lines = [
        "#![feature(autodiff)]",
        _ALLOCATOR,
        f"#[repr(C)] pub struct Frame<T> {{ {', '.join(fields).replace('[', '[T; ')} }}",
    ]
    for program, own in programs.by_program(subjects).items():
        lines += [subjects[at].attribute(f"d_{at}") for at in own]
        lines.append(f"#[inline(never)] {program.definition(f'f_{own[0]}')}")
        for at in own:
            call = subjects[at].call(f"d_{at}", "frame.").replace("frame.n", "frame.n as usize")
            head = f'extern "C-unwind" fn entry_{at}(frame: &mut Frame<{_real(subjects[at])}>)'
            lines.append(f"#[no_mangle] pub {head} {{ {call} }}")
    return "\n".join(lines)


def _oracles(subjects: dict[int, Subject]) -> str:
    functions, entries, tests = [], [], []
    for program, own in programs.by_program(subjects).items():
        functions.append(f"pub {program.over_duals(f'f_{own[0]}')}")
        for at in own:
            real = _real(subjects[at])
            entries.append(f"fn entry_{at}(frame: *mut {real});")
            tests.append(f"oracle::{real.upper()}::test({at}, duals::f_{own[0]}, entry_{at});")
    return "\n".join(
        (
            *("mod duals { use oracle::{Cast, F32 as f32, F64 as f64};", *functions, "}"),
            *('extern "C-unwind" {', *entries, "}"),
            *("fn main() {", *tests, "}"),
        )
    )


def oracle(toolchain: Toolchain) -> Path:
    """The library of dual numbers, built once for each compiler."""
    compiler = rust.require_rustc(toolchain)
    source = resources.files(__package__).joinpath("oracle.rs").read_bytes()

    def fill(draft: Path) -> None:
        (draft / "oracle.rs").write_bytes(source)
        arguments = ("oracle.rs", *_FLAGS, "-O", "--crate-type=rlib")
        outcome = rust.run_rustc(toolchain, Call(arguments, draft), limits.TIMEOUT_SECONDS).outcome
        if not outcome.ok:
            cause = one_line(f"rustc {outcome.describe()}. {outcome.stderr}")
            raise ToolchainError(f"cannot build the dual numbers: {cause}")

    key = memo.digest(toolchain.fingerprint, compiler.version, source)
    return store.ensure(f"_oracle-{key[:12]}", fill) / "liboracle.rlib"

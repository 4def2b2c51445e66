"""Running Cargo, with every file that it writes kept away from the sources."""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness import cases
from harness.base import limits, memo, process
from harness.base.command import Command
from harness.base.text import head_and_tail, one_line
from harness.job import Failed, Job
from harness.languages import cargo as language
from harness.languages.cargo import reading, records, workspace
from harness.languages.cargo.records import Record
from harness.languages.cargo.workspace import Target, Workspace
from harness.model.results import Evidence, Failure, Kind, Style
from harness.pipelines import shims
from harness.pipelines.build import Build, Stage
from harness.toolchains import store
from harness.triage.classify import CRASH_KINDS, classify
from harness.triage.signature import stable

_CRASHES = CRASH_KINDS | {Kind.ENZYME_ERROR}
_DEFAULT_PROFILE = "release"
_LOCK = "Cargo.lock"
_MESSAGE = re.compile(rb'\{"reason":.*\}')
_PROGRESS = re.compile(r"(?m)^ +(Compiling|Locking|Updating|Adding|Download\w+|Blocking) .*\n")
_FIRST_ERROR = re.compile(r"(?m)^error(?:\[\w+\])?: (.*)(?:\n *--> (.*):(\d+):\d+$)?")


@dataclass(frozen=True)
class Built:
    build: Build
    # Of the local crates that Cargo came to, whether they compiled or not.
    records: tuple[Record, ...]
    # The root of each crate that compiled, and whether as a test.
    compiled: frozenset[tuple[Path, bool]]
    failure: Failure | None

    def is_sound(self, target: Target, as_test: bool) -> bool:
        """The compiler may have crashed over one derivative, which a driver can leave out."""
        if self.failure is None or self.failure.kind in _CRASHES:
            return True
        return (target.root, as_test or target.kind in ("test", "bench")) in self.compiled


@contextlib.contextmanager
def session(job: Job, manifest: Path) -> Iterator["Cargo"]:
    """Dependencies stay built from one run to the next, unless the run is to reuse nothing."""
    if not job.options.cache or job.options.build_dir:
        yield Cargo(job, manifest, job.folder / "target")
        return
    from filelock import FileLock

    (kept := store.root() / "_cargo").mkdir(parents=True, exist_ok=True)
    target = kept / memo.digest(str(manifest), job.toolchain.fingerprint)[:16]
    with FileLock(target.with_suffix(".lock")):
        target.mkdir(exist_ok=True)
        os.utime(target)
        _forget_oldest(kept)
        yield Cargo(job, manifest, target)


def _forget_oldest(kept: Path) -> None:
    from filelock import FileLock

    with contextlib.suppress(OSError):
        folders = sorted(filter(Path.is_dir, kept.iterdir()), key=os.path.getmtime)
        for folder in folders[: -limits.KEPT_TARGET_FOLDERS]:
            with contextlib.suppress(OSError), FileLock(folder.with_suffix(".lock"), timeout=0):
                shutil.rmtree(folder)


@dataclass(frozen=True)
class Cargo:
    job: Job
    manifest: Path
    target: Path

    @cached_property
    def workspace(self) -> Workspace:
        """Raises Failed."""
        chunks: list[bytes] = []
        command = self._command("metadata", "--no-deps", "--format-version=1")
        outcome = process.run(command, self._timeout, chunks.append)
        if not outcome.ok:
            raise Failed(self.explain(Build((Stage("cargo", command, outcome),))))
        found = workspace.read(json.loads(b"".join(chunks)), self.job.options.package)
        used, was_given = self.target / _LOCK, self.target / "lock-was-given"
        if (lock := found.root / _LOCK).is_file():
            was_given.touch()
            shutil.copyfile(lock, used)
        elif was_given.exists():
            used.unlink(missing_ok=True)
            was_given.unlink()
        return found

    @property
    def as_asked(self) -> list[str]:
        options = self.job.options
        return [*(f"--package={name}" for name in options.package), *options.feature_flags]

    def build(self, flags: Sequence[str], *, tests: bool = False) -> Built:
        """Libraries are built, and programs only checked."""
        known = self.workspace
        (folder := self.job.folder / "calls").mkdir(exist_ok=True)
        command = self._command(
            *(("test", "--no-run") if tests else ("build", "--keep-going")),
            f"--profile={self.job.options.profile or _DEFAULT_PROFILE}",
            "--message-format=json-render-diagnostics",
            *flags,
        )
        chunks: list[bytes] = []
        recording = replace(command, env={**command.env, shims.RECORDS: str(folder)})
        try:
            outcome = process.run(recording, self._timeout, chunks.append)
        finally:
            made = records.take(folder, command.env)
        errors = outcome.stderr.replace(str(self.target / _LOCK), str(known.root / _LOCK))
        said = replace(outcome, stdout="", stderr=_PROGRESS.sub("", errors))
        lines = b"".join(chunks).splitlines()
        messages = [json.loads(line) for line in lines if _MESSAGE.fullmatch(line)]
        reads = reading.of_build(known, self.manifest, made, messages)
        build = self.job.record(Build((Stage("cargo", command, said),), reads=reads))
        compiled = frozenset(
            (Path(message["target"]["src_path"]), message["profile"]["test"])
            for message in messages
            if message["reason"] == "compiler-artifact"
        )
        return Built(build, tuple(made), compiled, None if build.ok else self.explain(build))

    def explain(self, build: Build) -> Failure:
        """Why Cargo failed, in its own words."""
        stage = build.stages[-1]
        error = _FIRST_ERROR.search(stage.outcome.stderr)
        failure = classify(stage.outcome, "cargo")
        command = Evidence("the command that failed", self._by_hand(stage.command), Style.COMMAND)
        if not error or ("could not compile" in error.string and failure.kind in _CRASHES):
            return replace(failure, evidence=(*failure.evidence, command))
        said = error.string[error.start() :]
        was_built = "could not compile" in said or "custom build command" in said
        kind = Kind.COMPILE_ERROR if was_built else Kind.BAD_TEST
        # rustc names files from the workspace's root, and Cargo from its own folder.
        start = self.workspace.root if was_built else self.manifest.parent
        path = Path(os.path.normpath(start / error[2])) if error[2] else self.manifest
        place = f"{cases.shown(path)}:{error[3]}" if error[3] else cases.shown(path)
        what = re.sub(r" \(/.*\)`", "`", error[1])  # a package's name is followed by its folder
        what = what.replace(f" at `{self.manifest}`", "").replace(f"{self.manifest.parent}/", "")
        causes = re.findall(r"(?m)^Caused by:\n +(?!process didn't)(.*)", said)
        if "custom build command" in said and failure.kind is Kind.TOOLCHAIN:
            causes = [failure.summary]
        return Failure(
            kind,
            failure.signature if failure.kind is kind else f"{kind}: {stable(what)}",
            one_line(": ".join([str(place), what, *causes[-2:]]), 600),
            evidence=(Evidence("Cargo says", head_and_tail(said, 30, 20)), command),
            line=int(error[3]) if error[3] and path == self.manifest else None,
        )

    def _by_hand(self, command: Command) -> str:
        chosen = ["--toolchain", name] if (name := self.job.options.toolchain) else []
        words = [word for word in command.argv[1:] if not word.startswith("--message-format")]
        argv = ("harness", "exec", *chosen, "--", "cargo", *words)
        return Command(argv, cwd=self.manifest.parent).shell_line()

    def _command(self, *words: str) -> Command:
        self.target.mkdir(exist_ok=True)
        env = {
            **shims.environment(self.job.toolchain),
            "CARGO_TARGET_DIR": str(self.target),
            "CARGO_BUILD_BUILD_DIR": str(self.target),
            "CARGO_UNSTABLE_LOCKFILE_PATH": "true",
            "CARGO_RESOLVER_LOCKFILE_PATH": str(self.target / _LOCK),
            "CARGO_INCREMENTAL": "0",
            "CARGO_TERM_COLOR": "never",
            # A compiler cache would answer in rustc's place.
            "RUSTC_WRAPPER": "",
            "RUSTC_WORKSPACE_WRAPPER": "",
        }
        (program,) = language.tools(self.job.toolchain)
        # Cargo looks for its settings from the working directory, not from the manifest.
        return Command((str(program), *words), env, self.manifest.parent)

    @property
    def _timeout(self) -> float:
        job = self.job
        is_given = job.case.directives.has("timeout") or job.options.timeout
        return job.timeout if is_given or job.case.place.config.timeout else limits.CARGO_SECONDS

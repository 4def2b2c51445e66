"""From a case and a toolchain to a result. All three fronts call this."""

import errno
import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Self

from harness import cases, enzyme_env, filecheck
from harness.base import process
from harness.base.errors import FileError, HarnessError, ToolchainError, Unsupported
from harness.cases import Case
from harness.job import Failed, Findings, Job, new_tracer, wanted_for_all
from harness.model import config, registry
from harness.model.directive_values import KnownFailure
from harness.model.options import Options
from harness.model.results import Evidence, Failure, Kind, Result, Style, Verdict
from harness.model.settings import Config
from harness.running import verdicts
from harness.running.conditions import Conditions
from harness.running.inputs import Inputs, Scanner
from harness.running.result_cache import ResultCache, is_worth_keeping
from harness.running.workspace import Workspace
from harness.seams import Format
from harness.toolchains import store
from harness.toolchains.model import Toolchain

# A test's own flags can bring these about. Any other is the machine's fault, and stops the run.
_OF_ONE_PATH = (errno.ENOENT, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG)


def settings_for(selected: Sequence[Case]) -> Config:
    """The harness.yaml that chooses the toolchain: the first test's, then the one here."""
    return config.load(*[case.path.parent for case in selected[:1]], Path())


class Runner:
    """Safe to call from several threads. Close it, or use it in a `with`."""

    def __init__(self, toolchain: Toolchain, options: Options) -> None:
        self.toolchain = toolchain
        self.options = options
        self._conditions = Conditions(toolchain)
        self._workspace = Workspace(options.build_dir)
        self._scanner = Scanner()
        self._cache = ResultCache(toolchain, options)
        runs_all = options.bless or options.build_dir or options.repeat > 1
        self._reuses = options.cache and not runs_all
        self._matchers: dict[str | None, filecheck.Matcher] = {}
        self._tracer = cache(new_tracer)
        self._lock = threading.Lock()
        # Set it to end this runner's processes, and no other's.
        self.cancellation = threading.Event()

    @classmethod
    def for_cases(cls, selected: Sequence[Case], options: Options) -> Self:
        """Raises ToolchainError if the toolchain cannot serve them."""
        config, seconds = settings_for(selected), options.probe_timeout
        runner = cls(enzyme_env.resolve(options.toolchain, config, timeout=seconds), options)
        runner.prepare(selected)
        return runner

    def prepare(self, selected: Sequence[Case]) -> None:
        """Refuses an unusable toolchain, and finds the tools now so that none is found missing."""
        if self.toolchain.problem and any(case.needs_enzyme for case in selected):
            raise ToolchainError(self.toolchain.problem)
        for case in selected:
            if case.mode.row.uses_filecheck:
                self._matcher(case)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._workspace.close()

    @property
    def filecheck_label(self) -> str:
        return ", ".join(sorted({matcher.label for matcher in self._matchers.values()}))

    def _matcher(self, case: Case) -> filecheck.Matcher:
        preference = self.options.filecheck or case.place.config.filecheck
        with self._lock:
            if preference not in self._matchers:
                folders = self.toolchain.tool_folders
                self._matchers[preference] = filecheck.choose(preference, folders)
            return self._matchers[preference]

    def reason_to_skip(self, case: Case) -> str:
        """Empty when the case is to run."""
        return self._conditions.reason_to_skip(case, self._channel(case))

    def _channel(self, case: Case) -> str:
        return self.options.channel or case.place.config.channel or "nightly"

    def run(self, case: Case) -> Result:
        """Raises OSError where the machine is at fault, as with a full disk."""
        inputs = self._scanner.of(case)
        blank = _blank_result(case, inputs)
        if case.error:
            return replace(blank, verdict=Verdict.FAIL, failure=Failure.of_file(case.error))
        if reason := self.reason_to_skip(case):
            return replace(blank, reason=reason)

        key = self._key(case, inputs)
        if key and self._reuses and (kept := self._cache.get(key)):
            return replace(kept, path=blank.path)
        started = time.time_ns()
        job, first = self._attempt(case, blank)
        attempts = [first]
        while len(attempts) < self.options.repeat or (
            len(attempts) <= self.options.retries and attempts[-1].verdict is Verdict.FAIL
        ):
            attempts.append(self._attempt(case, blank, len(attempts))[1])
        result = verdicts.of_attempts(attempts)
        if key and not is_worth_keeping(result):
            self._cache.forget(key)
        # The files may have been edited while the case ran.
        elif key and self._reuses and self._scanner.of(case) == inputs:
            own = (*inputs.files, job.folder, job.shared_folder, store.root())
            if surroundings := self._cache.observer.after(job.reads, own, started):
                self._cache.put(key, result, surroundings)
        return result

    def _key(self, case: Case, inputs: Inputs) -> str | None:
        tools = self._conditions.tools(case)
        if not case.mode.row.uses_filecheck:
            return self._cache.key(case, inputs, "", tools)
        matcher = self._matcher(case)
        return self._cache.key(
            case, inputs, repr(matcher), [*tools, *filter(None, [matcher.binary])]
        )

    def job(self, case: Case, attempt: int = 0) -> Job:
        """With a fresh build folder, which is kept."""
        folder = self._workspace.fresh(f"{case.id}.{attempt + 1}" if attempt else case.id)
        shared = self._workspace.shared
        matcher = partial(self._matcher, case)
        return Job(case, self.toolchain, self.options, folder, shared, matcher, tracer=self._tracer)

    def _attempt(self, case: Case, blank: Result, attempt: int = 0) -> tuple[Job, Result]:
        started = time.perf_counter()
        job = self.job(case, attempt)
        expects = partial(self._conditions.expects, channel=self._channel(case))
        try:
            with process.cancelled_by(self.cancellation):
                result = _conclude(job, judge(job), blank, expects)
        except Unsupported as error:
            result = replace(blank, reason=str(error))
        self._workspace.release(job.folder, keep=result.verdict.fails_run)
        return job, replace(result, seconds=round(time.perf_counter() - started, 4))


def judge(job: Job) -> Findings:
    """Runs the case's mode once. Raises Unsupported for a skip."""
    mode: Format = registry.load(job.case.mode.row)
    try:
        _refuse_wrong_mode(job.case)
        return mode.judge(job)
    except Failed as failed:
        return Findings(failure=failed.failure)
    except FileError as error:
        return Findings(failure=Failure.of_file(error))
    except (Unsupported, HarnessError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in _OF_ONE_PATH:
            raise
        import traceback

        summary = f"a bug in the harness; please report it: {error!r}"
        where = (Evidence("where", traceback.format_exc()),)
        signature = f"unrecognised: {type(error).__name__} in the harness"
        return Findings(failure=Failure(Kind.UNRECOGNISED, signature, summary, evidence=where))


def _refuse_wrong_mode(case: Case) -> None:
    language = registry.language_of(case.path)
    if language and case.mode.row.by_folder and case.mode not in language.modes:
        fitting = " or ".join(f"a {mode}" for mode in language.modes)
        cause = f"a {case.path.suffix} file is {fitting} test, not a {case.mode} test"
        raise FileError(case.directives.path, None, cause)


def _blank_result(case: Case, inputs: Inputs) -> Result:
    return Result(
        case.id,
        Verdict.SKIP,
        path=str(case.directives.path),
        test_hash=inputs.test_hash,
        needs_enzyme=case.needs_enzyme,
        opt_level=case.opt_level,
    )


def _conclude(
    job: Job, findings: Findings, blank: Result, expects: Callable[[KnownFailure], bool | None]
) -> Result:
    case = job.case
    verdict, failure, reason = verdicts.decide(case, findings, expects)
    if failure and verdict is Verdict.FAIL:
        rerun = Evidence("to run it again", job.command_line(), Style.COMMAND)
        failure = replace(failure, evidence=(*failure.evidence, rerun))
    not_applicable = findings.not_applicable
    if not case.mode.row.runs_checks:
        not_applicable = tuple(map(str, wanted_for_all(case, job.options)))
    return replace(
        blank,
        verdict=verdict,
        checks={check.name: check.state for check in findings.checks},
        failure=failure,
        reason=reason,
        not_applicable=not_applicable,
        notes=(*findings.notes, *_ignored_run_lines(case)),
        blessed=tuple(str(cases.shown(path)) for path in findings.blessed),
        derivative_ir=findings.derivative_ir,
        inverted=_in_brief(verdicts.leading_failure(findings)) if verdict is Verdict.PASS else None,
        derivatives=tuple(
            replace(one, failure=_in_brief(one.failure)) for one in findings.derivatives
        ),
    )


def _ignored_run_lines(case: Case) -> list[str]:
    if case.mode.row.by_folder and "RUN:" in case.text and re.search(r"(?m)^\W*RUN:", case.text):
        return [f"its RUN lines are ignored, since it is a {case.mode} test"]
    return []


def _in_brief(failure: Failure | None) -> Failure | None:
    return failure and replace(failure, evidence=())

"""The lit front. A project's lit.cfg.py needs only:

from harness.lit_format import configure
configure(config, lit_config, __file__)

In a suite of RUN lines, that stands in for `config.test_format = lit.formats.ShTest()`.
"""

import atexit
import contextlib
import io
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import lit.formats
import lit.Test

from harness import discovery, enzyme_env
from harness.base import files, memo
from harness.base.errors import Exit, HarnessError, UsageError, did_you_mean
from harness.base.text import for_log
from harness.cases import Case, Place
from harness.model import front_options
from harness.model.config import load
from harness.model.options import Options
from harness.model.registry import Mode
from harness.model.results import Verdict
from harness.model.settings import LitSuite, ToolchainEntry
from harness.reports import terminal
from harness.runner import Runner, settings_for
from harness.toolchains.model import Toolchain

_CODES = {
    Verdict.PASS: lit.Test.PASS,
    Verdict.FAIL: lit.Test.FAIL,
    Verdict.SKIP: lit.Test.UNSUPPORTED,
    Verdict.XFAIL: lit.Test.XFAIL,
    Verdict.XPASS: lit.Test.XPASS,
    # lit's own FLAKYPASS would not fail the run.
    Verdict.FLAKY: lit.Test.FAIL,
}
_PLUGIN = re.compile(r"-load(?:-pass-plugin)?[= ](/\S*LLVMEnzyme-\d+\.(?:so|dylib))")
# In lit's main process. Its workers get each test, with its format, by pickle.
_discovered: list["HarnessTest"] = []
_starts: dict[Path, Path] = {}


def configure(config: Any, lit_config: Any, config_file: str) -> None:
    """Options come as lit's parameters, such as `-Dtoolchain=+nightly` and `-Dbless`."""
    root = Path(os.path.abspath(config_file)).parent
    known = [*front_options.SWITCHES, *front_options.VALUED]
    try:
        for name in lit_config.params.keys() - known:
            if hint := did_you_mean(name, known):
                raise UsageError(f"unknown parameter `{name}`{hint}")
        options = front_options.parse(lit_config.params)
    except HarnessError as error:
        _stop(error)
    # A suite of RUN lines keeps its name and its folders.
    was_suite = config.suffixes or config.substitutions
    config.test_format = HarnessFormat(options)
    if not was_suite or config.name == "<unnamed>":
        config.name = "autodiff"
    if not (was_suite and config.test_source_root):
        config.test_source_root = str(root)
    # lit writes its timings there, and the suite may be read-only.
    if not (was_suite and config.test_exec_root):
        config.test_exec_root = str(files.cache_dir() / "lit" / memo.digest(str(root))[:16])
    with contextlib.suppress(OSError):
        os.makedirs(config.test_exec_root, exist_ok=True)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    atexit.register(_correct_the_status, options.deny_skips)


class HarnessTest(lit.Test.Test):  # type: ignore[misc]
    def __init__(self, suite: Any, path_in_suite: tuple[str, ...], config: Any, case: Case) -> None:
        name = case.id[case.id.rindex(case.path.name) :]
        shown = tuple(map(_on_one_line, (*path_in_suite[:-1], name)))
        super().__init__(suite, shown, config, _on_one_line(str(case.path)))
        self.case = case
        # lit sorts by this machine's history before it shards, and the shards would overlap.
        if "LIT_NUM_SHARDS" in os.environ or any(word.startswith("--num-s") for word in sys.argv):
            self.previous_failure, self.previous_elapsed = False, 0.0

    def getFullName(self) -> str:
        return f"{self.suite.config.name} :: {_on_one_line(self.case.id)}"


class HarnessFormat(lit.formats.TestFormat):  # type: ignore[misc]
    def __init__(self, options: Options) -> None:
        self._options = options
        self._toolchain: Toolchain | None = None

    def getTestsInDirectory(
        self, suite: Any, path_in_suite: tuple[str, ...], lit_config: Any, config: Any
    ) -> Iterator[HarnessTest]:
        root = Path(suite.source_root)
        folders = [root.joinpath(*path_in_suite[: at + 1]) for at in range(len(path_in_suite))]
        if any(map(discovery.is_ignored_folder, folders)):
            return
        folder = root.joinpath(*path_in_suite)
        # lit lists a folder before those in it, and does not say which one the user named.
        start = _starts[folder] = _starts.get(folder.parent, folder)
        for name in sorted(os.listdir(folder)):
            if (folder / name).is_file():
                yield from self._tests(suite, (*path_in_suite, name), config, start)

    def getTestsForPath(
        self, suite: Any, path_in_suite: tuple[str, ...], lit_config: Any, config: Any
    ) -> Iterator[HarnessTest]:
        return self._tests(suite, path_in_suite, config, None)

    def _tests(
        self, suite: Any, path_in_suite: tuple[str, ...], config: Any, start: Path | None
    ) -> Iterator[HarnessTest]:
        path, finder = Path(suite.getSourcePath(path_in_suite)), _finder(self._options)
        try:
            found = _cases(finder, path, start, Path(suite.source_root), config)
            if found and self._toolchain is None:
                runner = _first_runner(found, self._options, config)
                self._toolchain, self._options = runner.toolchain, runner.options
                line = terminal.describe_toolchain(runner.toolchain.info, runner.filecheck_label)
                print(line, file=sys.stderr)
            elif found:
                self._runner().prepare(found)
        except HarnessError as error:
            _stop(error)
        for case in found:
            _discovered.append(HarnessTest(suite, path_in_suite, config, case))
            yield _discovered[-1]

    def _runner(self) -> Runner:
        assert self._toolchain
        key = os.getpid(), self._toolchain.fingerprint, self._options
        if key not in _runners:
            _runners[key] = Runner(self._toolchain, self._options)
        return _runners[key]

    def execute(self, test: HarnessTest, lit_config: Any) -> Any:
        if test.config.unsupported:
            return lit.Test.Result(lit.Test.UNSUPPORTED, "lit's configuration turns it off")
        if own := test.case.place.config.lit:
            # A warm program has these from the process that starts it.
            os.environ.update({k: v for k, v in own.environment.items() if k.startswith("LD_")})
        try:
            result = self._runner().run(test.case)
        except (HarnessError, OSError) as error:
            return lit.Test.Result(lit.Test.UNRESOLVED, for_log(str(error)))
        for path in result.blessed:
            print(for_log(f"blessed: {path}"), flush=True)
        output = f"{terminal.result_line(result)}\n{terminal.details(result)}".rstrip()
        return lit.Test.Result(_CODES[result.verdict], output)


_runners: dict[tuple[int, str, Options], Runner] = {}


def _first_runner(found: list[Case], options: Options, config: Any) -> Runner:
    """Where nothing names a toolchain, it is the plugin that the suite's own lines load."""
    settings, defined = settings_for(found), dict(config.substitutions)
    plugin = _PLUGIN.search(" ".join(map(str, defined.values())))
    opt = shutil.which(defined.get("%opt", "opt"), path=config.environment.get("PATH"))
    if not (plugin and opt) or enzyme_env.choose(options.toolchain, settings):
        return Runner.for_cases(found, options)
    entry = ToolchainEntry(enzyme=plugin[1], llvm_bin=Path(opt).parent)
    settings = replace(settings, toolchains={plugin[1]: entry})
    toolchain = enzyme_env.resolve(plugin[1], settings, timeout=options.probe_timeout)
    (runner := Runner(toolchain, replace(options, toolchain=plugin[1]))).prepare(found)
    return runner


def _cases(
    finder: discovery.Finder, path: Path, start: Path | None, root: Path, config: Any
) -> list[Case]:
    """`start` is None for a file that the user named."""
    place = finder.met(path, start or path.parent, root)
    if config.suffixes and (not place or place.mode is Mode.LIT):
        is_test = path.name.endswith(tuple(config.suffixes)) and path.name not in config.excludes
        if start and (not is_test or path.name.startswith(".")):
            return []
        place = Place(Mode.LIT, root, load(path.parent))
    elif start is None:
        ((_, place),) = finder.files(path)
    if not place:
        return []
    if config.suffixes or config.substitutions or config.available_features:
        own = LitSuite(
            tuple(config.substitutions),
            tuple(sorted(config.available_features)),
            config.environment,
            config.pipefail,
            config.recursiveExpansionLimit,
        )
        place = replace(place, config=replace(place.config, lit=own))
    return discovery.cases_of(path, place)


@cache
def _finder(options: Options) -> discovery.Finder:
    return discovery.Finder(options.mode)


def _on_one_line(name: str) -> str:
    return for_log(name).replace("\n", "\\n")


def _stop(error: HarnessError) -> NoReturn:
    print(f"harness: error: {for_log(str(error))}", file=sys.stderr)
    sys.exit(error.status)


def _correct_the_status(deny_skips: bool) -> None:
    """lit would exit 0, after Ctrl-C too, and has no hook at the end of a run."""
    codes = {test.result.code for test in _discovered if test.result} - {lit.Test.EXCLUDED}
    if any(code.isFailure for code in codes):
        return
    if deny_skips and lit.Test.UNSUPPORTED in codes:
        status, cause = Exit.FAILED, "error: a test was skipped, and deny-skips is on"
    elif codes == {lit.Test.UNSUPPORTED}:
        status, cause = Exit.NO_TEST_RAN, "error: no test ran: all were skipped"
    elif lit.Test.SKIPPED in codes:
        status, cause = Exit.INTERRUPTED, "interrupted"
    else:
        return
    sys.stdout.flush()
    print(f"harness: {cause}", file=sys.stderr, flush=True)
    os._exit(status)

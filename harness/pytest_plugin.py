"""The pytest front. A project's conftest.py needs only:

pytest_plugins = ["harness.pytest_plugin"]
"""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import discovery
from harness.base.errors import HarnessError
from harness.base.text import for_log, one_line
from harness.cases import Case
from harness.model import front_options
from harness.model.options import Options
from harness.model.results import Verdict
from harness.reports import terminal
from harness.runner import Runner

# Other plugins and pytest itself own names such as --timeout and --strict.
_PREFIX = "--harness-"
_SHORT_NAMES = ("toolchain", "bless", "execute", "gradcheck", "lint-ir", "filecheck", "deny-skips")
_VERDICT, _BLESSED, _TOOLCHAIN = "harness-verdict", "harness-blessed", "harness-toolchain"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("harness", "autodiff harness")
    for name, text in {**front_options.VALUED, **front_options.SWITCHES}.items():
        flags = [_PREFIX + name, *([f"--{name}"] if name in _SHORT_NAMES else [])]
        form: dict[str, Any] = {"metavar": name.upper()}
        if name in front_options.SWITCHES:
            form = {"action": "store_const", "const": "on"}
        group.addoption(*flags, dest=f"harness_{name}", help=text, **form)


def pytest_configure(config: pytest.Config) -> None:
    names = (*front_options.VALUED, *front_options.SWITCHES)
    given = {name: value for name in names if (value := config.getoption(f"harness_{name}", None))}
    try:
        config.pluginmanager.register(Front(front_options.parse(given)), "harness-front")
    except HarnessError as error:
        raise pytest.UsageError(str(error)) from None


class Front:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._finder = discovery.Finder(options.mode)
        self._selected: list[Case] = []
        self._runner: Runner | None = None
        self._error: HarnessError | None = None
        # From the reports, so that they are whole under xdist too.
        self._verdicts: set[object] = set()
        self._remarks: dict[str, None] = {}

    def runner(self) -> Runner:
        if self._error:
            raise self._error
        try:
            self._runner = self._runner or Runner.for_cases(self._selected, self._options)
        except HarnessError as error:
            self._error = error
            raise
        return self._runner

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> "CaseFile | None":
        try:
            found = self._cases(file_path, parent.session)
        except HarnessError as error:
            raise pytest.UsageError(for_log(str(error))) from None
        if not found:
            return None
        made = CaseFile.from_parent(parent, path=file_path, found=found, front=self)
        if (shown := _on_one_line(made.nodeid)) == made.nodeid:
            return made
        # pytest prints the id, and puts it in its XML.
        return CaseFile.from_parent(parent, path=file_path, nodeid=shown, found=found, front=self)

    def _cases(self, path: Path, session: pytest.Session) -> list[Case]:
        if session.isinitpath(path):
            # A file in no language may be another plugin's test.
            is_ours = discovery.is_test_name(path.name) or self._finder.met(path, path.parent)
            return self._finder.discover([path]) if is_ours else []
        for folder in path.parents:
            if (folder / discovery.IGNORE_MARKER).exists():
                return []
            if session.isinitpath(folder):
                place = self._finder.met(path, folder)
                return discovery.cases_of(path, place) if place else []
            if discovery.is_ignored_folder(folder):
                break
        return []

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._selected = [item.case for item in session.items if isinstance(item, CaseItem)]
        is_xdist_worker = hasattr(session.config, "workerinput")
        if self._selected and not (session.config.option.collectonly or is_xdist_worker):
            try:
                self.runner()
            except HarnessError as error:
                pytest.exit(for_log(str(error)), int(error.status))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, CaseItem):  # its folders' names are among these, and xdist sends them
            report.keywords = {for_log(name): 1 for name in report.keywords}
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call":
            properties = dict(report.user_properties)
            self._verdicts.add(properties.get(_VERDICT))
            for name, value in report.user_properties:
                if name in (_BLESSED, _TOOLCHAIN):
                    self._remarks[str(value)] = None

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        if self._runner:
            self._runner.close()
        is_clean = session.exitstatus == pytest.ExitCode.OK
        if is_clean and self._options.deny_skips and Verdict.SKIP in self._verdicts:
            self._remarks["a test was skipped, and deny-skips is on"] = None
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif is_clean and self._verdicts == {Verdict.SKIP}:
            self._remarks["no test ran: all were skipped"] = None
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
        return (yield)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for remark in self._remarks:
            terminalreporter.write_line(for_log(remark))


class CaseFile(pytest.File):
    def __init__(self, *, found: list[Case], front: Front, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._found, self._front = found, front

    def collect(self) -> Iterator["CaseItem"]:
        for case in self._found:
            name = _on_one_line(case.id)
            yield CaseItem.from_parent(self, name=name, case=case, front=self._front)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, front: Front, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case, self._front = case, front

    def runtest(self) -> None:
        try:
            runner = self._front.runner()
            result = runner.run(self.case)
        except (HarnessError, OSError) as error:
            # The toolchain or the machine is at fault, and every later case would say the same.
            self.session.shouldfail = one_line(for_log(str(error)))
            raise pytest.fail.Exception(for_log(str(error)), pytrace=False) from None
        self.user_properties += [
            (_VERDICT, result.verdict.value),
            (
                _TOOLCHAIN,
                terminal.describe_toolchain(runner.toolchain.info, runner.filecheck_label),
            ),
            *((_BLESSED, f"blessed: {path}") for path in result.blessed),
        ]
        if result.verdict is Verdict.SKIP:
            raise pytest.skip.Exception(for_log(result.reason), _use_item_location=True)
        if result.verdict is Verdict.XFAIL and result.failure:
            pytest.xfail(for_log(result.failure.signature))
        if result.verdict.fails_run:
            pytest.fail(
                f"{terminal.result_line(result)}\n{terminal.details(result)}", pytrace=False
            )

    def reportinfo(self) -> tuple[Path, int, str]:
        return Path(_on_one_line(str(self.path))), 0, self.name


def _on_one_line(name: str) -> str:
    return for_log(name).replace("\n", "\\n")

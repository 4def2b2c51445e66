"""What each seam promises, held over every row of the registry."""

import ast
import inspect
import re
from pathlib import Path

import pytest

from harness import api, checks, runner, seams
from harness.base import memo
from harness.model import directive_table, front_options, registry
from harness.model.registry import Extra, Mode
from harness.tests.support import samples
from harness.tests.support.project import CHECKOUT

ROWS = [
    *((row, seams.Language) for row in registry.LANGUAGES),
    *((mode.row, seams.Format) for mode in Mode),
    *((extra.row, seams.Checker) for extra in Extra),
]


@pytest.mark.parametrize(("row", "protocol"), ROWS, ids=[row.module for row, _ in ROWS])
def test_each_module_fits_its_protocol(row, protocol):
    module = registry.load(row)
    for name, wanted in inspect.getmembers(protocol, inspect.isfunction):
        if not name.startswith("_"):
            names = list(inspect.signature(wanted).parameters)[1:]
            assert list(inspect.signature(getattr(module, name)).parameters) == names, name
    added = getattr(module, "DIRECTIVES", {})
    assert all(isinstance(spec, directive_table.Spec) for spec in added.values())


@pytest.mark.parametrize("row", [r for r in registry.LANGUAGES if r.editor], ids=lambda r: r.name)
def test_each_editor_fits_its_protocol(row):
    module, protocol = registry.load_editor(row), seams.Drafter if row.owns_folder else seams.Editor
    for name, wanted in inspect.getmembers(protocol, inspect.isfunction):
        if not name.startswith("_"):
            names = list(inspect.signature(wanted).parameters)[1:]
            assert list(inspect.signature(getattr(module, name)).parameters) == names, name


def first_test(row):
    """The first of the project's own tests in this language that is checked and passes."""
    found = api.discover([CHECKOUT / "suites/codegen"])
    return next(
        case
        for case in found
        if registry.language_of(case.path) is row
        and case.directives.has("gradcheck")
        and not case.directives.has("xfail")
    )


@pytest.mark.parametrize(
    "row", [row for row in registry.LANGUAGES if Mode.CODEGEN in row.modes], ids=lambda r: r.name
)
def test_each_language_builds_records_and_explains(row, bundled):
    case = first_test(row)
    with api.Runner(bundled, api.Options()) as tests:
        job = tests.job(case)
        language = job.language
        assert all(path.exists() for path in (*language.tools(bundled), *language.inputs(case)))
        build = language.build(job, api.Goal.IR)
        assert build.ok and job.builds[-1] == build
        ir = build.output.read_bytes()
        assert b"__enzyme_" in language.enzyme_input(job, build).path.read_bytes()
        assert not language.intent(job, build).obstacle
        assert case.path.name in language.recipe(job, build)

        source = language.derivatives(job, build)
        driver = source.build_driver(job, build, source.functions, job.folder / "driver")
        assert source.functions and driver.ok and job.builds[-1].output == driver.output
        assert build.output.read_bytes() == ir


@pytest.mark.parametrize("mode", [mode for mode in Mode if mode.row.by_folder])
def test_no_format_passes_what_is_no_program(mode, project, bundled):
    suffixes = [row.suffixes[0] for row in registry.LANGUAGES if mode in row.modes]
    paths = [project.write(f"{mode}/t{end}", "CHECK: (((") for end in suffixes if end[0] == "."]
    with api.Runner(bundled, api.Options(cache=False)) as tests:
        for case in api.discover(paths):
            assert runner.judge(tests.job(case)).failure or tests.run(case).failure, case.id


@pytest.mark.parametrize("extra", Extra)
def test_each_check_is_a_flag_and_a_directive_and_fails_what_is_not_differentiated(
    extra, project, bundled
):
    assert front_options.parse({extra: "on"}).extras == (extra,)
    main = "define i32 @main() {\n  %d = call double @slope(double 0.0)\n  ret i32 0\n}\n"
    states = []
    for passes in ("enzyme", "verify"):
        test = project.write(
            "codegen/t.ll", f";@ {extra}\n;@ passes: {passes}\n{samples.LLVM}{main}"
        )
        with api.Runner(bundled, api.Options()) as tests:
            job = tests.job(*api.discover([test]))
            (check,) = checks.run(job, job.language.build(job, api.Goal.IR), extra).checks
            states.append((check.name, check.state))
    assert states == [(extra, "passed"), (extra, "failed")]


def test_nothing_outside_languages_asks_which_language_a_case_is_in():
    asks = re.compile(r"\.is_rust\b|language\.name (==|!=|in) ")
    for path in memo.PACKAGE.rglob("*.py"):
        top = path.relative_to(memo.PACKAGE).parts[0]
        if top not in ("languages", "tests", "_moved.py") and path != Path(registry.__file__):
            assert not asks.search(ast.unparse(ast.parse(path.read_text()))), path

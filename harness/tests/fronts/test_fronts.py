"""lit, pytest and `harness run` are one runner."""

import os
import re
import shutil
import socket
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest

from harness.tests.support.project import CHECKOUT, Project
from harness.tests.support.samples import BROKEN_LLVM, LLVM, RUST

ON_BUNDLED = {"HARNESS_TOOLCHAIN": "bundled"}
LIT_WORDS = {"UNSUPPORTED": "skip"}


def under_lit(project, *arguments):
    ran = project.command("lit", "-j2", *arguments, env=ON_BUNDLED)
    found = re.findall(r"(?m)^([A-Z]+): autodiff :: (.*) \(\d+ of \d+\)$", ran.out)
    return ran, {name: LIT_WORDS.get(word, word.lower()) for word, name in found}


def under_pytest(project, *arguments):
    report = project.root / "pytest.xml"
    flags = (f"--junitxml={report}", "-p", "no:cacheprovider")
    ran = project.command("pytest", *flags, *arguments, env=ON_BUNDLED)
    cases = ET.parse(report).iter("testcase") if report.exists() else ()
    properties = ((case.get("name"), case) for case in cases if case.get("name"))
    return ran, {name: _pytest_verdict(case) for name, case in properties}


def _pytest_verdict(case):
    if (failure := case.find("failure")) is not None:
        return failure.text.split()[0].lower()
    if (skipped := case.find("skipped")) is not None:
        return "xfail" if skipped.get("type") == "pytest.xfail" else "skip"
    return "pass"


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("outside é"))
    assert project.harness("init").status == 0
    project.write("suites/mixed/harness.yaml", "mode: codegen")
    project.write("suites/mixed/codegen/rust.rs", "//@ revisions: a b\n" + RUST + "// b: never\n")
    for name, text in {
        "broken.ll": BROKEN_LLVM,
        "bad.ll": ";@ nonsense\n",
        "skipped.ll": ";@ only-windows\n" + LLVM,
        "xfail.ll": ";@ xfail: check-mismatch\n" + BROKEN_LLVM,
        "xpass.ll": ";@ xfail: check-mismatch\n" + LLVM,
        "sub folder/good.ll": LLVM,
        "auxiliary/no_test.rs": "",
    }.items():
        project.write(f"suites/mixed/codegen/{name}", text)
    return project


def test_init_gives_a_first_test_that_passes_from_each_front(outside):
    expected = {"codegen/first.rs#O0": "pass", "codegen/first.rs#O3": "pass"}
    ran = outside.run("suites/codegen")
    assert (ran.status, ran.verdicts) == (0, expected)
    assert set(ran.tests["codegen/first.rs#O3"]["checks"].values()) == {"passed"}
    for front in (under_lit, under_pytest):
        ran, verdicts = front(outside, "suites/codegen")
        assert (ran.status, verdicts) == (0, expected), ran.text
        assert "toolchain: bundled" in ran.text


def test_init_changes_no_existing_file(project):
    project.write("conftest.py", "import mine\n")
    ran = project.harness("init")
    assert (project.root / "conftest.py").read_text() == "import mine\n"
    assert "harness.pytest_plugin" in ran.out


def test_the_fronts_agree_on_every_verdict(outside):
    expected = outside.run("suites/mixed").verdicts
    assert set(expected.values()) == {"pass", "fail", "skip", "xfail", "xpass"}
    for front, flags in (under_lit, ["-v"]), (under_pytest, []), (under_pytest, ["-n2"]):
        ran, verdicts = front(outside, "suites/mixed", *flags)
        assert (ran.status, verdicts) == (1, expected), ran.text
        assert "CHECK: @llvm.tan.f64" in ran.out


@pytest.mark.tools
def test_lit_and_pytest_find_the_same_cases_in_the_project_s_own_suite():
    checkout = Project(CHECKOUT)
    listed = checkout.command("lit", "--show-tests", "suites").out
    by_lit = re.findall(r"autodiff :: (.*)", listed)
    collected = checkout.command(
        "pytest", "--collect-only", "-q", "-p", "no:cacheprovider", "suites"
    )
    assert sorted(by_lit) == sorted(re.findall(r"::(.*)", collected.out))
    assert sum(name.startswith("codegen/") for name in by_lit) >= 40


def test_shards_make_up_the_whole(outside):
    expected = outside.run("suites/mixed").verdicts
    parts = [under_lit(outside, "suites/mixed", "--num-shards=2", f"--run-shard={n}") for n in "12"]
    assert parts[0][1] | parts[1][1] == expected and parts[0][1] and parts[1][1]
    for index in "123":
        outside.run("suites/mixed", "--shard", f"{index}/3")
        (outside.root / "results.json").rename(outside.root / f"{index}.json")
    assert outside.harness("merge", "3.json", "1.json", "2.json", "-o", "all.json").status == 1
    merged = re.findall(
        r'"id": "(.*?)", "verdict": "(\w+)"', (outside.root / "all.json").read_text()
    )
    assert dict(merged) == expected


def test_two_socket_workers_on_loopback(outside, tmp_path):
    servers, specs = [], []
    try:
        for machine in (tmp_path / "one", tmp_path / "two"):
            machine.mkdir()
            with socket.create_server(("127.0.0.1", 0)) as probe:
                address = f"127.0.0.1:{probe.getsockname()[1]}"
            argv = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
            servers.append(subprocess.Popen(argv, cwd=machine, stdout=subprocess.PIPE))
            assert any(b"Entering Accept loop" in line for line in servers[-1].stdout)
            specs += ["--tx", f"socket={address}"]
        flags = ("-d", *specs, "--rsyncdir=.", "--toolchain=bundled")
        ran, verdicts = under_pytest(outside, *flags, outside.root / "suites/mixed")
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    assert verdicts == outside.run("suites/mixed").verdicts, ran.text


def test_an_unusable_toolchain_is_an_error_with_the_remedy(outside, stock_sysroot):
    runs = [
        outside.run("suites/codegen", "--toolchain", stock_sysroot),
        under_lit(outside, "suites/codegen", f"-Dtoolchain={stock_sysroot}")[0],
        under_pytest(outside, "suites/codegen", f"--toolchain={stock_sysroot}")[0],
    ]
    assert [ran.status for ran in runs] == [3, 3, 3]
    runs.append(under_pytest(outside, "suites/codegen", "-n2", f"--toolchain={stock_sysroot}")[0])
    for ran in runs:
        assert ran.status and "--component enzyme" in ran.text and "skipped" not in ran.text


def test_no_front_passes_by_skipping(outside):
    path = "suites/mixed/codegen/skipped.ll"
    assert under_lit(outside, path)[0].status == 4
    assert under_pytest(outside, path)[0].status == pytest.ExitCode.NO_TESTS_COLLECTED


def test_options_are_checked_in_each_front(outside):
    ran, _ = under_lit(outside, "suites/codegen", "-Dtoolchian=x")
    assert ran.status == 2 and "did you mean `toolchain`?" in ran.err
    ran, _ = under_pytest(outside, "suites/codegen", "--filecheck=perl")
    assert ran.status == pytest.ExitCode.USAGE_ERROR and "choose from llvm, python" in ran.err


def test_the_fronts_agree_on_run_lines_and_recipes(outside):
    shutil.copytree(CHECKOUT / "suites/lit", outside.root / "own/lit")
    for name in ("no-type-trees", "type-trees"):
        shutil.copytree(CHECKOUT / "suites/run-make" / name, outside.root / "own/run-make" / name)
    outside.write("own/lit/fails.jl", "# RUN: false")
    outside.write("own/lit/known.jl", "# RUN: false\n# XFAIL: *")
    expected = outside.run("own").verdicts
    assert set(expected.values()) == {"pass", "fail", "skip", "xfail"} and len(expected) == 9
    assert under_lit(outside, "own")[1] == under_pytest(outside, "own")[1] == expected


def test_one_line_swaps_shtest_and_keeps_what_the_suite_defines(project):
    config = """
        import lit.formats
        config.name = "autodiff"
        config.test_format = lit.formats.ShTest()
        config.suffixes = [".test"]
        config.excludes = ["off.test"]
        config.substitutions.append(("%gr[e]et", "echo hello"))
        config.available_features.add("mine")
        config.environment["WHO"] = "you"
        import harness.lit_format; harness.lit_format.configure(config, lit_config, __file__)
        """
    for name, text in {
        "lit.cfg.py": config,
        "a.test": "Prose.\nREQUIRES: mine\nRUN: %greet | grep hello && printenv WHO | grep you",
        "b.test": "REQUIRES: shell\nRUN: false",
        "c.test": "no line",
        "off.test": "RUN: false",
        "other.ll": "; RUN: false",
        "sub/lit.local.cfg": "config.substitutions.insert(0, ('%greet', 'false'))",
        "sub/d.test": "RUN: %greet",
        "gpu/lit.local.cfg": "config.unsupported = True",
        "gpu/e.test": "RUN: false",
    }.items():
        project.write(name, text)
    assert under_lit(project, ".")[1] == {
        "a.test": "pass",
        "b.test": "skip",
        "c.test": "fail",
        "sub/d.test": "fail",
        "gpu/e.test": "skip",
    }


def test_denied_skips_fail_the_run(outside):
    paths = [f"suites/mixed/codegen/{name}" for name in ("skipped.ll", "sub folder")]
    for front, flag in (under_lit, "-Ddeny-skips"), (under_pytest, "--deny-skips"):
        assert front(outside, *paths)[0].status == 0
        ran, verdicts = front(outside, *paths, flag)
        assert (ran.status, sorted(verdicts.values())) == (1, ["pass", "skip"])
        assert "deny-skips" in ran.text


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_any_file_name_stays_text(outside, encoding, tmp_path):
    for name in ("\x1b[31m\n::error::a.ll", os.fsdecode(b"caf\xe9/\xe9.ll"), "é.ll"):
        outside.write(f"odd/codegen/{name}", BROKEN_LLVM + "; é\n")
    env = {**ON_BUNDLED, "PYTHONIOENCODING": f"{encoding}:strict"}
    report = tmp_path / "report.xml"
    for command in (
        ("lit", "-v", "--time-tests", f"--xunit-xml-output={report}"),
        ("pytest", "-v", "-rA", "-p", "no:cacheprovider", f"--junitxml={report}"),
        ("pytest", "-n1", "-p", "no:cacheprovider", f"--junitxml={report}"),
    ):
        ran = outside.command(*command, "odd", env=env)
        assert ran.status == 1 and "\x1b" not in ran.text and "\n::error" not in ran.text, ran.text
        assert len(list(ET.parse(report).iter("failure"))) == 3
        report.unlink()

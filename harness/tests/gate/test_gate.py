import json
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from harness.base.errors import Exit
from harness.gate import rules
from harness.gate.compare import compare
from harness.model.results import Failure, Kind, write_run
from harness.tests.support import samples
from harness.tests.support.dist_server import dist_server, real_build  # noqa: F401
from harness.tests.support.project import DATA, PROGRAMS
from harness.tests.support.runs import result, run, run_of

BROKEN, FIXED = "enzyme-ad==0.0.14", "enzyme-ad==0.0.16"
SCRATCH = (DATA / "const_scratch.ll").read_text()


def gate(project, *arguments, toolchain="bundled", env=None):
    flags = ("--toolchain", toolchain, "--baseline", "base.json")
    return project.harness("gate", *arguments, *flags, env=env)


def test_the_scratch_buffer_crash_is_new_in_0_0_14(project):
    project.write("codegen/scratch.rs", (DATA / "const_scratch.rs").read_text())
    project.write("codegen/known.ll", samples.BROKEN_LLVM)
    project.write("crashes/pinned.ll", ';@ xfail: signal "CacheUtility::erase"\n' + SCRATCH)
    project.write("crashes/unpinned.ll", SCRATCH)
    assert gate(project, "--update-baseline", toolchain=FIXED).status == Exit.OK
    baseline = (project.root / "base.json").read_bytes()

    reports = ("--json", "now.json", "--junit", "r.xml", "--html", "r.html")
    ran = gate(project, *reports, toolchain=BROKEN)
    assert ran.status == Exit.FAILED
    assert "enzyme-ad: 0.0.16 -> 0.0.14" in ran.out
    new = ran.out.partition("== newly failing: 3\n")[2]
    assert new.startswith("  * signal: in CacheUtility::erase\n  - codegen/scratch.rs\n")
    assert "- crashes/pinned.ll" in new and "- crashes/unpinned.ll" in new
    assert "known.ll" not in new
    assert (project.root / "base.json").read_bytes() == baseline
    failed = ElementTree.parse(project.root / "r.xml").findall(".//testcase[failure]")
    assert len(failed) == 3 and "codegen/known.ll" not in [case.get("name") for case in failed]
    assert "gate failed: 3 newly failing" in (project.root / "r.html").read_text()

    back = project.harness("gate", "--results", "base.json", "--baseline", "now.json")
    assert back.status == Exit.OK and "== fixed: 3" in back.out


def test_the_life_of_a_baseline(project):
    first = project.write("codegen/a.ll", samples.LLVM)
    project.write("codegen/b.ll", samples.BROKEN_LLVM)
    missing = gate(project)
    assert missing.status == Exit.USAGE and "no such baseline" in missing.err
    assert project.harness("gate", "--toolchain", "bundled").status == Exit.FAILED
    assert gate(project, "--update-baseline").status == Exit.OK

    project.run(cache=True)
    again = gate(project, "--json", "now.json")
    assert again.status == Exit.OK and "with 1 known failure" in again.out
    assert not any(
        t["cached"] for t in json.loads((project.root / "now.json").read_text())["tests"]
    )

    first.write_text(";@ ignore-test\n" + samples.LLVM)
    skipped = gate(project)
    assert skipped.status == Exit.FAILED and "1 newly skipped" in skipped.out
    first.unlink()
    gone = gate(project, "--partial")
    assert gone.status == Exit.FAILED and "1 removed" in gone.out
    assert "accepting 1 removed" in gate(project, "--update-baseline").out
    assert gate(project).status == Exit.OK


def test_a_check_that_is_dropped_blocks(project):
    project.write("codegen/a.ll", samples.LLVM)
    assert gate(project, "--lint-ir", "--update-baseline").status == Exit.OK
    ran = gate(project)
    assert ran.status == Exit.FAILED and "codegen/a.ll (lint-ir used to run)" in ran.out


@pytest.mark.parametrize("subset", [["codegen/a.ll"], ["--filter", "a.ll"]])
def test_a_subset_passes_only_when_asked_and_never_becomes_the_baseline(project, subset):
    for name in "ab":
        project.write(f"codegen/{name}.ll", samples.LLVM)
    gate(project, "--update-baseline")
    baseline = (project.root / "base.json").read_bytes()
    assert gate(project, *subset).status == Exit.FAILED
    partial = gate(project, *subset, "--partial")
    assert partial.status == Exit.OK and "leaves out 1 test of the baseline" in partial.out
    assert gate(project, *subset, "--update-baseline").status == Exit.USAGE
    assert (project.root / "base.json").read_bytes() == baseline


def test_it_fails_when_no_test_needs_enzyme(project):
    project.write("codegen/plain.rs", samples.PLAIN_RUST)
    project.write("codegen/off.ll", ";@ ignore-test\n" + samples.LLVM)
    ran = gate(project, "--update-baseline", "--junit", "r.xml")
    assert ran.status == Exit.NO_TEST_RAN and "no test that needs Enzyme ran" in ran.out
    assert not (project.root / "base.json").exists()
    assert ElementTree.parse(project.root / "r.xml").getroot().get("errors") == "1"


@pytest.mark.parametrize("kind", [Kind.TOOLCHAIN, Kind.BAD_TEST])
def test_a_test_that_never_reached_enzyme_does_not_count(kind):
    both = run(result("a", "fail", failure=Failure(kind, "S", "s")))
    assert rules.of_gate(compare(both, both)).status is Exit.NO_TEST_RAN


@pytest.mark.parametrize("named_in_yaml", [False, True])
def test_a_stock_rustc_is_unusable_and_borrows_nothing(project, stock_sysroot, named_in_yaml):
    project.write("codegen/plain.rs", samples.PLAIN_RUST)
    project.write("harness.yaml", f"toolchains: {{stock: {{rustc: '{stock_sysroot}'}}}}")
    summary = project.root / "summary.md"
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    toolchain = "stock" if named_in_yaml else stock_sysroot
    ran = gate(project, "--update-baseline", toolchain=toolchain, env=env)
    assert ran.status == Exit.TOOLCHAIN
    assert "lib/rustlib/" in ran.out and "libEnzyme-22" in summary.read_text()
    assert ran.out.splitlines()[-1].startswith("::error title=gate failed")
    assert not (project.root / "base.json").exists()


def test_artifacts_that_cannot_differentiate(project, dist_server, real_build, own_cache):  # noqa: F811
    project.write("codegen/a.rs", samples.RUST)
    dist_server.publish_nightly("2026-05-20", real_build)
    dist_server.publish_nightly("2026-05-21", real_build.without_enzyme())
    for name, cause in (("nightly-2026-05-20", "undifferentiated"), ("nightly", "Enzyme")):
        ran = project.harness("gate", "--toolchain", name, env=dist_server.env)
        assert ran.status == Exit.TOOLCHAIN and cause in ran.text, ran.text
    assert "2026-05-21" in ran.err
    project.harness("toolchain", "remove", "nightly-2026-05-20")


def test_an_interrupted_gate_leaves_the_baseline(project):
    project.write("codegen/a.ll", samples.LLVM)
    project.write("codegen/hang.rs", samples.HANGING_RUST)
    write_run(run_of(a="pass"), baseline := project.root / "base.json")
    before = baseline.read_bytes()
    command = "gate --toolchain bundled -j2 --baseline base.json --update-baseline --json now.json"
    argv = [PROGRAMS / "harness", *command.split()]
    with subprocess.Popen(argv, cwd=project.root, stdout=subprocess.PIPE, text=True) as child:
        assert any(line.startswith("PASS") for line in child.stdout)
        child.send_signal(signal.SIGTERM)
        child.communicate()
    assert child.returncode == Exit.INTERRUPTED and baseline.read_bytes() == before
    assert "interrupted" in project.harness("gate", "--results", "now.json").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "give --toolchain"),
        ("--toolchain bundled --update-baseline", "needs --baseline"),
        ("--toolchain bundled --baseline b --update-baseline --partial", "cannot become"),
        ("--toolchain bundled --shard 1/2", "not judged alone"),
        ("--toolchain bundled --shard 1/2 --json j --baseline b", "not judged alone"),
        ("--toolchain bundled --baseline b --json ./b", "would overwrite"),
        ("--results cached.json --filter a", "runs nothing"),
        ("--results cached.json", "came from the cache"),
    ],
)
def test_bad_usage(project, arguments, cause):
    write_run(run(result("a", "pass", cached=True)), project.root / "cached.json")
    ran = project.harness("gate", *arguments.split())
    assert ran.status == Exit.USAGE and cause in ran.err

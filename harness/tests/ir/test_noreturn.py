"""A wrapper wrongly marked `noreturn`: the derivative is right, and only release builds die."""

import os

import pytest

from harness.tests.support.project import DATA

HEADER = ";@ opt-level: 0 2\n; CHECK: define {{.*}}@wrapper(\n"


@pytest.fixture(params=["bundled", "plugin"])
def run(request, project):
    source = (DATA / "noreturn_wrapper.ll").read_text()
    project.write("codegen/wrong.ll", HEADER + source)
    project.write("codegen/mended.ll", HEADER + source.replace(" noreturn", ""))
    toolchain = request.getfixturevalue("plugin") if request.param == "plugin" else "bundled"
    return lambda *flags: project.run("codegen", "--toolchain", toolchain, *flags)


def test_filecheck_alone_sees_nothing(run):
    assert set(run().verdicts.values()) == {"pass"}


def test_execution_passes_at_o0_and_traps_at_o2(run):
    ran = run("--execute")
    assert ran.kinds == {
        "codegen/wrong.ll#O0": "pass",
        "codegen/wrong.ll#O2": "run-failure",
        "codegen/mended.ll#O0": "pass",
        "codegen/mended.ll#O2": "pass",
    }
    # The trap instruction is SIGILL on x86, and SIGTRAP on Arm.
    summary = ran.tests["codegen/wrong.ll#O2"]["failure"]["summary"]
    assert ("SIGILL" if os.uname().machine == "x86_64" else "SIG") in summary
    assert "codegen/wrong.ll fails only at O2; it passes at O0" in ran.out


def test_the_lint_names_the_attribute_at_both_levels_and_leads(run):
    ran = run("--lint-ir", "--execute")
    for level in ("O0", "O2"):
        assert ran.verdicts[f"codegen/mended.ll#{level}"] == "pass"
        failure = ran.tests[f"codegen/wrong.ll#{level}"]["failure"]
        assert failure["kind"] == "invalid-ir"
        assert "`wrapper` is marked `noreturn`" in failure["summary"]
    release = ran.tests["codegen/wrong.ll#O2"]
    assert release["checks"] == {"filecheck": "passed", "lint-ir": "failed", "execute": "failed"}
    assert "also run-failure" in [item["title"] for item in release["failure"]["evidence"]]

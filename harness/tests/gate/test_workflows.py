"""The workflows are linted, and the nightly one's own scripts are run here under bash."""

import os
import shutil
import subprocess

import pytest
import yaml

from harness.base.errors import Exit
from harness.tests.support import samples
from harness.tests.support.dist_server import dist_server, small_build  # noqa: F401
from harness.tests.support.project import CHECKOUT, DATA, PROGRAMS
from harness.toolchains import conda

WORKFLOWS = CHECKOUT / ".github/workflows"
NIGHTLY = yaml.safe_load((WORKFLOWS / "nightly.yml").read_text())
STEPS = [step for job in NIGHTLY["jobs"].values() for step in job["steps"]]


def actionlint(*paths):
    program = conda.environment(conda.ACTIONLINT) / "bin/actionlint"
    shellcheck = conda.environment(conda.SHELLCHECK) / "bin/shellcheck"
    argv = [program, "-shellcheck", shellcheck, *paths]
    return subprocess.run(argv, capture_output=True, text=True, timeout=120)


def step(project, name, **env):
    (found,) = (one for one in STEPS if one.get("id") == name)
    assert found.get("env", {}).keys() <= env.keys()
    env = {**os.environ, **{key: str(value) for key, value in NIGHTLY["env"].items()}, **env}
    env |= {"PATH": f"{PROGRAMS}:{env['PATH']}", "GITHUB_OUTPUT": str(project.root / "output")}
    argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", found["run"]]
    return subprocess.run(argv, cwd=project.root, env=env, capture_output=True, text=True)


@pytest.mark.tools
def test_actionlint_finds_nothing_and_would_find_something(tmp_path):
    linted = actionlint(*WORKFLOWS.glob("*.yml"))
    assert (linted.returncode, linted.stdout) == (0, "")
    unquoted = (WORKFLOWS / "nightly.yml").read_text().replace('"$GITHUB_OUTPUT"', "$GITHUB_OUTPUT")
    (tmp_path / "bad.yml").write_text(unquoted)
    assert "SC2086" in actionlint(tmp_path / "bad.yml").stdout


def test_values_reach_scripts_only_through_the_environment():
    scripts = [one["run"] for one in STEPS if "run" in one]
    assert scripts and not any("${{" in script for script in scripts)


def test_the_plan_pins_the_nightly(project, dist_server, own_cache):  # noqa: F811
    dist_server.publish_nightly("2026-05-20", small_build(project.root / "build"))
    step(project, "plan", COMMIT="", SYSTEMS="", ACCEPT="", **dist_server.env)
    assert (project.root / "output").read_text().splitlines() == [
        "toolchain=nightly-2026-05-20",
        'systems=["ubuntu-24.04", "macos-15"]',
        "shards=[1,2]",
    ]


@pytest.mark.parametrize(
    ("commit", "accept", "status"),
    [("a" * 40, "false", 0), ("a" * 40, "true", 2), ("a" * 40 + "\nx=y", "", 2), ("abc", "", 2)],
)
def test_the_plan_for_a_try_build(project, commit, accept, status):
    assert step(project, "plan", COMMIT=commit, SYSTEMS="macos", ACCEPT=accept).returncode == status
    output = project.root / "output"
    assert not output.exists() if status else f"toolchain=ci-{commit}\n" in output.read_text()


def test_shards_are_judged_together_against_the_kept_baseline(project):
    project.write("suites/codegen/known.ll", samples.BROKEN_LLVM)
    scratch = (DATA / "const_scratch.ll").read_text() + "; CHECK: @diffeenergy\n"
    project.write("suites/codegen/scratch.ll", scratch)

    def night(toolchain):
        for shard in "12":
            assert step(project, "shard", TOOLCHAIN=toolchain, SHARD=shard).returncode == Exit.OK

    night("enzyme-ad==0.0.14")
    assert "no such baseline" in step(project, "judge", ACCEPT="").stderr
    assert step(project, "judge", ACCEPT="true").returncode == Exit.OK
    night("enzyme-ad==0.0.16")
    assert "== fixed: 1" in step(project, "judge", ACCEPT="").stdout
    assert step(project, "advance").returncode == Exit.OK
    night("enzyme-ad==0.0.14")
    judged = step(project, "judge", ACCEPT="false")
    assert judged.returncode == Exit.FAILED and "gate failed: 1 newly failing" in judged.stdout
    assert len(list(project.root.glob("reports/*"))) == 3

    (project.root / "shards/2.json").unlink()
    assert step(project, "judge", ACCEPT="true").returncode == Exit.USAGE


def test_a_new_bug_is_attached_once_and_fails_nothing(project):
    (project.root / "suites").mkdir()
    night = {"TOOLCHAIN": "bundled", "SEED": "330", "FUZZ_BUDGET": "--programs=1"}
    first = step(project, "fuzz", **night)
    assert first.returncode == 0 and "::warning::" in first.stdout
    assert len(list(project.root.glob("fuzz-new/codegen/*.rs"))) == 1

    shutil.rmtree(project.root / "fuzz-new")
    second = step(project, "fuzz", **night)
    assert second.returncode == 0 and "::warning::" not in second.stdout
    assert not (project.root / "fuzz-new/codegen").exists()
    assert step(project, "fuzz", **{**night, "TOOLCHAIN": "none"}).returncode == Exit.USAGE

"""Ways in which a run or the gate could pass what it did not check."""

import json
import os
import shutil
import subprocess
import threading
import uuid

import pytest

from harness import api
from harness.model import config
from harness.tests.support.processes import marked
from harness.tests.support.project import DATA, PROGRAMS
from harness.tests.support.samples import BROKEN_LLVM, LLVM, RUST

NEW = {"RUST_NEW": "1"}


def copy(project, *names, mode="codegen"):
    for name in names:
        project.write(f"{mode}/{name}", (DATA / "verdicts" / name).read_bytes())


def gate(project, *arguments, env=None):
    flags = ("--toolchain", "bundled", "--baseline", "base.json", "--gradcheck")
    return project.harness("gate", *flags, *arguments, env=env)


def states(result):
    return {one["name"]: one["state"] for one in result["derivatives"]}


def test_a_second_wrong_derivative_does_not_hide_behind_a_pin(project):
    copy(project, "xfail_two.rs")
    assert gate(project, "--update-baseline").status == 0
    ran = project.run(env=NEW)
    assert ran.status == 1 and "d_other" in ran.only["failure"]["signature"]
    assert states(ran.only) == {"d_known": "failed", "d_other": "failed"}
    assert gate(project, env=NEW).status == 1

    path = project.root / "codegen/xfail_two.rs"
    path.write_text('//@ xfail: wrong-gradient "d_other"\n' + path.read_text())
    blocked = gate(project, "--json", "now.json", env=NEW)
    assert blocked.status == 1 and "d_other went wrong" in blocked.out
    assert json.loads((project.root / "now.json").read_text())["tests"][0]["verdict"] == "xfail"


def test_a_derivative_that_is_no_longer_checked_blocks(project):
    copy(project, "lost_derivative.rs")
    assert gate(project, "--update-baseline").status == 0
    ran = project.run("--gradcheck", env=NEW)
    assert ran.only["checks"] == {"gradcheck": "unchecked"}
    assert states(ran.only) == {"d_a": "passed", "d_b": "unchecked"}
    assert project.harness("compare", "base.json", "results.json").status == 1
    assert gate(project, env=NEW).status == 1

    path = project.root / "codegen/lost_derivative.rs"
    path.write_text('//@ gradcheck: d_b waive="it is NaN"\n' + path.read_text())
    assert project.run("--gradcheck", env=NEW).only["verdict"] == "pass"
    blocked = gate(project, env=NEW)
    assert blocked.status == 1 and "d_b used to be checked" in blocked.out


def test_a_baseline_of_the_first_release_still_gates(project):
    copy(project, "xfail_two.rs", "lost_derivative.rs", "sf_wrong_gradient.ll")
    project.write("codegen/sf_error.ll", ";@ should-fail\n;@ skip-filecheck\nnot IR\n")
    shutil.copy(DATA / "format-1/verdicts-baseline.json", project.root / "base.json")
    assert (ran := gate(project)).status == 0, ran.out
    assert "1 failing differently, 1 newly skipped" in gate(project, env=NEW).out

    path = project.root / "codegen/lost_derivative.rs"
    path.write_text('//@ gradcheck: d_b waive="it is slow"\n' + path.read_text())
    assert "d_b used to be checked" in gate(project).out


def test_the_gate_looks_through_should_fail(project):
    broken = (DATA / "verdicts/sf_wrong_gradient.ll").read_text()
    right = broken.replace(";@ should-fail\n", "").replace(
        "double 0.0, double %c", "double %c, double %c"
    )
    project.write("codegen/t.ll", right)
    assert gate(project, "--update-baseline").status == 0
    project.write("codegen/t.ll", broken)
    assert project.run().only["inverted"]["kind"] == "wrong-gradient"
    ran = gate(project)
    assert ran.status == 1 and "1 newly failing" in ran.out

    assert gate(project, "--update-baseline").status == gate(project).status == 0
    project.write("codegen/t.ll", broken + "not IR\n")
    assert "1 failing differently" in gate(project).out
    project.write("codegen/t.ll", ";@ should-fail\n" + right)
    ran = gate(project)
    assert ran.status == 0 and "fixed: 1" in ran.out


@pytest.mark.parametrize("flags", [(), ("--strict",)])
def test_what_passes_and_what_is_a_bad_test(project, flags):
    copy(project, "no_main.rs", "no_check_line.rs", "strict.rs", "size_levels.ll")
    copy(project, "sf_bad_gradcheck.ll")
    project.write("codegen/sf_no_main.ll", ";@ should-fail\n;@ execute\n" + BROKEN_LLVM)
    mistyped = (DATA / "verdicts/no_main.rs").read_text() + "// CHECK @llvm.tan\n"
    project.write("codegen/sf_free_typo.rs", mistyped)
    ran = project.run(*flags)
    assert ran.kinds == {name: "bad-test" if "/sf_" in name else "pass" for name in ran.kinds}
    assert len(ran.kinds) == 9
    for name in ("no_main.rs", "no_check_line.rs", "strict.rs"):
        assert ran.tests[f"codegen/{name}"]["checks"]["gradcheck"] == "passed"


def test_one_tests_odd_flags_never_stop_the_run(project):
    os.mkfifo(pipe := project.root / "pipe")
    odd = ["--emit=asm", "--emit=obj", "--emit=llvm-bc", "--emit=dep-info", "--print=sysroot"]
    odd += [f"-o '{pipe}'", "-o no/such/folder.ll", "--out-dir=elsewhere", "-Zno-codegen", "-V"]
    for number, flags in enumerate(odd):
        project.write(f"codegen/{number}.rs", f"//@ compile-flags: {flags}\n{RUST}")
    project.write("codegen/verify.ll", ";@ enzyme-flags: -version\n" + LLVM)
    ran = project.run("--strict")
    assert (ran.status, len(ran.tests)) == (1, len(odd) + 1)
    assert "a bug in the harness" not in ran.out
    assert pipe.is_fifo()


def test_deny_skips(project):
    project.write("codegen/a.ll", LLVM)
    assert project.run("--deny-skips").status == 0
    project.write("codegen/b.ll", ";@ only-windows\n" + LLVM)
    assert project.run().status == gate(project, "--update-baseline").status == 0
    ran = project.run("--deny-skips")
    assert ran.status == 1 and "--deny-skips, and 1 skipped" in ran.out
    assert gate(project, "--deny-skips").status == 1


def test_shards_that_ran_different_checks_do_not_merge(project):
    project.write("codegen/a.ll", LLVM)
    project.write("codegen/b.ll", LLVM)

    def merged(*flags):
        for index, own in ((1, ("--gradcheck",)), (2, flags)):
            arguments = ("--shard", f"{index}/2", "--json", index, "--toolchain", "bundled")
            project.harness("run", *arguments, *own)
        return project.harness("merge", "1", "2", "-o", "all.json")

    assert merged("--gradcheck").status == 0
    ran = merged()
    assert ran.status == 2 and "mixed checks: none here, gradcheck in 1" in ran.err


@pytest.mark.parametrize(
    "name",
    [
        "harness.yml",
        "Harness.yaml",
        ".harness.yaml",
        "harness.yaml.txt",
        "harnes.yaml",
        "harness.ymal",
    ],
)
def test_a_near_miss_of_the_settings_name(tmp_path, name):
    for innocent in ("harness.json", "harness.yaml~", "harness-ci.yaml", "shares.yaml.bak"):
        (tmp_path / innocent).touch()
    assert config.read(tmp_path) is None
    (tmp_path / name).write_text("checks: [gradcheck]")
    with pytest.raises(api.FileError, match=f"{name}: settings are read only from"):
        config.load(tmp_path / "codegen")


def test_a_pin_for_some_toolchains(project, plugin):
    provisos = {
        "enzyme-ad>=0.0.14, hand-off": ("xfail", "xpass", "fail", "pass"),
        "enzyme-ad>0.0.14": ("fail", "pass", "xfail", "pass"),
        "llvm==15, enzyme-assertions": ("fail", "pass", "xfail", "xpass"),
        "not plugin, linux": ("xfail", "xpass", "fail", "pass"),
        "llvm=15": ("fail",) * 4,
        "asertions": ("fail",) * 4,
    }
    for number, proviso in enumerate(provisos):
        for name, text in (("broken", BROKEN_LLVM), ("sound", LLVM)):
            pin = f';@ xfail: check-mismatch "tan" if {proviso}\n'
            project.write(f"codegen/{number}-{name}.ll", pin + text)
    runs = [
        list(project.run("--toolchain", name).verdicts.values()) for name in ("bundled", plugin)
    ]
    for at, (proviso, wanted) in enumerate(provisos.items()):
        assert (*runs[0][2 * at : 2 * at + 2], *runs[1][2 * at : 2 * at + 2]) == wanted, proviso


def test_two_runs_on_one_build_folder(project, bundled):
    copy(project, "race.rs")
    (case,) = api.discover([project.root / "codegen"])
    options = api.Options(build_dir=project.root / "build")
    with api.Runner(bundled, options) as one, api.Runner(bundled, options) as other:
        (held := one.job(case).folder / "mine").touch()
        assert other.job(case).folder != held.parent and held.exists()

    def run(value, verdicts):
        flags = ("--toolchain", "bundled", "--build-dir", "build", "--repeat", "15")
        verdicts[value] = project.harness("run", *flags, env={"RUST_V": value}).out.split("\n")[1]

    verdicts = {}
    threads = [threading.Thread(target=run, args=(v, verdicts)) for v in ("seventh", "six")]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert {v: line.split()[0] for v, line in verdicts.items()} == {
        "seventh": "PASS",
        "six": "FAIL",
    }


def test_no_child_of_a_test_outlives_the_run(project):
    copy(project, "child_group.rs", mode="ui")
    hangs = (DATA / "verdicts/child_group.rs").read_text().replace("unwrap();", "unwrap(); loop {}")
    project.write("ui/hangs.rs", hangs.replace("timeout: 6", "timeout: 4"))
    ran = project.run(env={"MARK": (mark := uuid.uuid4().hex)})
    assert ran.kinds == {"ui/child_group.rs": "pass", "ui/hangs.rs": "timeout"}
    assert "under gdb" in ran.out
    assert marked(mark) == {}


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_a_standard_output_that_is_not_utf_8(project, encoding):
    project.write("codegen/é∂.ll", LLVM + "; CHECK: ∂\n")
    project.write(os.fsdecode(b"codegen/\xe9.ll"), LLVM)
    for command in (("run", "--toolchain", "bundled"), ("lint",)):
        done = subprocess.run(
            [PROGRAMS / "harness", *command],
            cwd=project.root,
            env={**os.environ, "PYTHONIOENCODING": encoding},
            capture_output=True,
        )
        assert b"Traceback" not in done.stderr
        assert command[0] == "lint" or b"\\u2202.ll" in done.stdout


def test_a_crash_in_the_gradient_driver_reduces(project):
    copy(project, "driver_crash.rs")
    flags = ("-o", "bug", "--toolchain", "bundled", "--budget", "3")
    assert project.harness("reduce", "codegen/driver_crash.rs", *flags).status == 0
    assert project.run("bug/reduced.ll").only["verdict"] == "xfail"

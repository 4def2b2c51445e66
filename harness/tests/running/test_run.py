"""`harness run` on codegen tests, with real rustc and real Enzyme."""

import codecs
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness.tests.support.project import DATA, Project
from harness.tests.support.samples import (
    BROKEN_LLVM,
    HANGING_RUST,
    LLVM,
    LLVM_BODY,
    PLAIN_RUST,
    RUST,
    RUST_BODY,
)

ATOMIC = (DATA / "atomic_xchg.ll").read_text()
NOT_RUN = "// CHECK: call {{.*}}@__enzyme_autodiff\n"
COS = "// CHECK: call {{.*}}@llvm.cos.f64\n"
# rustc merges identical functions only after Enzyme.
TWINS = """\
fn left_twin(x: u8) -> u8 { x ^ 7 }
fn right_twin(x: u8) -> u8 { x ^ 7 }
#[used] static BOTH: [fn(u8) -> u8; 2] = [left_twin, right_twin];
// CHECK: define {{.*}}_twin(
// CHECK-NOT: define {{.*}}_twin(
"""

# Each file, and its verdict or its failure's kind.
CASES = {
    "rust.rs": (RUST, "pass"),
    "llvm.ll": (LLVM, "pass"),
    "broken.ll": (BROKEN_LLVM, "check-mismatch"),
    "no_checks.ll": (LLVM_BODY, "bad-test"),
    "crlf.rs": (RUST.replace("\n", "\r\n").encode(), "pass"),
    "bom.rs": (codecs.BOM_UTF8 + RUST.encode(), "pass"),
    "bom_crlf.ll": (
        codecs.BOM_UTF8 + f";@ timeout: 60\n{LLVM}".replace("\n", "\r\n").encode(),
        "pass",
    ),
    "bom_broken.ll": (codecs.BOM_UTF8 + BROKEN_LLVM.encode(), "check-mismatch"),
    "dossier é, x/naïve.rs": (RUST, "pass"),
    "dossier é, x/with space.ll": (LLVM, "pass"),
    "dossier é, x/folder_unseen.ll": ("; CHECK-NOT: dossier\n" + LLVM, "pass"),
    "dossier é, x/folder_unseen.rs": ("// CHECK-NOT: dossier\n" + RUST, "pass"),
    "binary.rs": (b"\x7fELF\0\0", "bad-test"),
    "latin1.rs": (b"\n// caf\xe9", "bad-test"),
    "utf16.rs": (RUST.encode("utf-16"), "bad-test"),
    "unknown.rs": ("//@ needs-enzime\n" + RUST, "bad-test"),
    "refused.rs": ("//@ add-minicore\n" + RUST, "skip"),
    "syntax.rs": ("fn main( {}\n// CHECK: x", "compile-error"),
    "syntax.ll": ("define x\n; CHECK: x", "compile-error"),
    "bad_pass.ll": (";@ passes: enzime\n" + LLVM, "compile-error"),
    "bad_option.ll": (";@ enzyme-flags: -enzyme-nonsense\n" + LLVM, "compile-error"),
    "enzyme_error.ll": (ATOMIC, "enzyme-error"),
    "segfault.ll": ((DATA / "const_scratch.ll").read_text(), "signal"),
    # compiletest's command line
    "edition_2015.rs": (PLAIN_RUST + "pub fn f() { let async = 1; }", "pass"),
    "edition_2021.rs": ("//@ edition: 2021\n" + PLAIN_RUST + "pub async fn f() {}", "pass"),
    "env.rs": (
        "//@ rustc-env: A=b c\n" + PLAIN_RUST + 'const _: [u8; 3] = [0; env!("A").len()];',
        "pass",
    ),
    "unset_env.rs": (
        "//@ unset-rustc-env: HOME\n" + PLAIN_RUST + 'const H: &str = env!("HOME");',
        "compile-error",
    ),
    "check_flags.rs": (
        "//@ filecheck-flags: --check-prefix=MORE\n" + PLAIN_RUST + "// MORE: never",
        "check-mismatch",
    ),
    "prefers_dynamic.rs": (
        "//@ compile-flags: -Zautodiff=Enable -Clto=fat\n" + RUST_BODY + COS,
        "compile-error",
    ),
    "static.rs": (
        "//@ compile-flags: -Zautodiff=Enable -C lto\n//@ no-prefer-dynamic\n" + RUST_BODY + COS,
        "pass",
    ),
    # conditions
    "needs_assertions.ll": (";@ needs-enzyme-assertions\n" + LLVM, "skip"),
    "needs_post_opt.ll": (";@ needs-post-enzyme-opt\n" + LLVM, "pass"),
    "ignore_enzyme.ll": (";@ ignore-enzyme\n" + LLVM, "skip"),
    "only_linux.ll": (
        ";@ only-linux\n;@ only-64bit\n;@ only-elf\n;@ ignore-apple\n" + LLVM,
        "pass",
    ),
    "only_windows.ll": (";@ only-windows\n" + LLVM, "skip"),
    "only_triple.ll": (";@ only-wasm32-unknown-unknown\n" + LLVM, "skip"),
    "ignore_unix.ll": (";@ ignore-unix\n" + LLVM, "skip"),
    "ignore_test.ll": (";@ ignore-test until it is mended\n" + LLVM, "skip"),
    "only_nightly.ll": (";@ only-nightly\n" + LLVM, "pass"),
    "only_stable.ll": (";@ only-stable\n" + LLVM, "skip"),
    "llvm_within.ll": (
        ";@ min-llvm-version: 22.1\n;@ max-llvm-major-version: 22\n"
        ";@ exact-llvm-major-version: 22\n;@ ignore-llvm-version: 22\n" + LLVM,
        "pass",
    ),
    "llvm_min.ll": (";@ min-llvm-version: 22.1.3\n" + LLVM, "skip"),
    "llvm_max.ll": (";@ max-llvm-major-version: 21\n" + LLVM, "skip"),
    "llvm_exact.ll": (";@ exact-llvm-major-version: 23\n" + LLVM, "skip"),
    "llvm_range.ll": (";@ ignore-llvm-version: 21 - 22.1.2\n" + LLVM, "skip"),
    "rust_within.ll": (";@ min-rust-version: 1.95\n;@ max-rust-version: 1.95\n" + LLVM, "pass"),
    "rust_min.ll": (";@ min-rust-version: 1.96\n" + LLVM, "skip"),
    "rust_max.ll": (";@ max-rust-version: 1.94.1\n" + LLVM, "skip"),
    # when Enzyme runs, and what follows it
    "rlib.rs": (
        '//@ autodiff: Enable\n#![crate_type = "rlib"]\n'
        + RUST_BODY.replace("fn main", "pub fn main")
        + NOT_RUN,
        "pass",
    ),
    "staticlib.rs": (
        '//@ autodiff: Enable\n#![crate_type = "staticlib"]\n'
        + RUST_BODY.replace("fn main", "#[no_mangle] pub fn go")
        + COS,
        "pass",
    ),
    "linker_lto.rs": (
        "//@ autodiff: Enable\n//@ compile-flags: -Clinker-plugin-lto\n" + RUST_BODY + COS,
        "pass",
    ),
    "thin.rs": ("//@ lto: thin\n" + RUST, "compile-error"),
    "post_opt.rs": (
        "//@ autodiff: Enable\n" + RUST_BODY + "// CHECK-NOT: @enzyme_out\n// CHECK: attributes #0",
        "pass",
    ),
    "merged.rs": ("//@ autodiff: Enable\n" + RUST_BODY + TWINS, "pass"),
    "unmerged.rs": (
        "//@ compile-flags: -Zmerge-functions=disabled\n//@ autodiff: Enable\n" + RUST_BODY + TWINS,
        "check-mismatch",
    ),
    "no_post_opt.rs": (
        "//@ autodiff: Enable,NoPostopt\n" + RUST_BODY + "// CHECK: @enzyme_out",
        "pass",
    ),
    "comments.rs": (
        "//@ autodiff: Enable\n//@ opt-level: 0\n"
        + RUST_BODY
        + "// CHECK: ; comments::main\n// CHECK: ; call comments::d_wave\n// CHECK-NEXT: call",
        "pass",
    ),
    "printing.rs": (
        "//@ autodiff: PrintTA,PrintTAFn=wave,PrintAA,PrintPerf,PrintSteps,LooseTypes,Inline\n"
        + RUST,
        "pass",
    ),
    "print_passes.rs": ("//@ autodiff: PrintPasses\n" + RUST, "skip"),
    # expectations
    "xfail.ll": (';@ xfail: enzyme-error "Active atomic"\n' + ATOMIC, "xfail"),
    "xfail_other_text.ll": (';@ xfail: enzyme-error "another"\n' + ATOMIC, "enzyme-error"),
    "xfail_other_kind.ll": (';@ xfail: signal "Active atomic"\n' + ATOMIC, "enzyme-error"),
    "xpass.ll": (';@ xfail: signal "x"\n' + LLVM, "xpass"),
    "should_fail.ll": (";@ should-fail\n" + BROKEN_LLVM, "pass"),
    "should_fail_passes.ll": (";@ should-fail\n" + LLVM, "unexpected-success"),
    "hang.rs": ("//@ timeout: 1\n//@ should-fail\n" + HANGING_RUST, "timeout"),
}

MATRIX = """\
//@ revisions: Odd-one even
//@ opt-level: 0 3
//@[O3] compile-flags: --cfg fast --check-cfg cfg(fast)
#![crate_type = "lib"]
#[no_mangle]
pub static REVISION: u8 = if cfg!(odd_one) { b'o' } else { b'e' };
#[no_mangle]
pub static SPEED: u8 = if cfg!(fast) { b'f' } else { b's' };
// Odd-one: @REVISION = {{.*}}c"o"
// even: @REVISION = {{.*}}c"e"
// O0: @SPEED = {{.*}}c"s"
// O3: @SPEED = {{.*}}c"never"
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("a projèct"))
    for name, (text, _) in CASES.items():
        project.write(f"codegen/{name}", text)
    project.write("codegen/matrix.rs", MATRIX)
    before = set(project.root.rglob("*"))
    ran = project.run("codegen")
    assert set(project.root.rglob("*")) - before == {project.root / "results.json"}
    ran.project = project
    return ran


def evidence(test, title):
    return next(e["text"] for e in test["failure"]["evidence"] if e["title"] == title)


@pytest.mark.parametrize("name", CASES)
def test_verdict(ran, name):
    test = ran.tests[f"codegen/{name}"]
    found = test["failure"]["kind"] if test["verdict"] == "fail" else test["verdict"]
    assert found == CASES[name][1], test


def test_the_run_fails_and_says_what_it_used(ran):
    assert (ran.status, ran.json["format"], ran.json["toolchain"]["name"]) == (1, 1, "bundled")
    assert ran.json["toolchain"]["versions"]["enzyme-ad"] == "0.0.14"
    assert ran.json["filecheck"] in ran.out.splitlines()[0]
    assert "\x1b" not in ran.out


def test_revisions_and_levels_are_cfgs_prefixes_and_selectors(ran):
    found = {name.partition("#")[2]: kind for name, kind in ran.kinds.items() if "matrix" in name}
    assert found == {
        "Odd-one,O0": "pass",
        "Odd-one,O3": "check-mismatch",
        "even,O0": "pass",
        "even,O3": "check-mismatch",
    }
    assert "codegen/matrix.rs#even fails only at O3; it passes at O0" in ran.out
    assert re.search(r"== check-mismatch: O3: .*\[2 tests\]", ran.out)


def test_a_mismatch_shows_the_check_the_ir_and_how_to_rerun(ran):
    test = ran.tests["codegen/matrix.rs#even,O3"]
    assert (test["checks"], test["failure"]["line"]) == ({"filecheck": "failed"}, 12)
    assert 'c"f"' in Path(evidence(test, "the full IR")).read_text()
    assert re.search('@SPEED = .*c"f"', ran.out)
    again = ran.project.run(*shlex.split(evidence(test, "to run it again"))[2:])
    assert again.verdicts == {"codegen/matrix.rs#even,O3": "fail"}


def test_the_command_that_failed_fails_alike_by_hand(ran):
    test = ran.tests["codegen/enzyme_error.ll"]
    assert test["checks"] == {"filecheck": "unchecked"}
    line = evidence(test, "the command that failed")
    by_hand = subprocess.run(["sh", "-c", line], capture_output=True, text=True)
    assert by_hand.returncode == 1 and "Active atomic inst" in by_hand.stderr


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("binary.rs", "codegen/binary.rs:1: a binary file"),
        ("latin1.rs", "codegen/latin1.rs:2: byte 0xe9 is not UTF-8"),
        ("unknown.rs", "unknown.rs:1: unknown directive `needs-enzime`; did you mean"),
        ("refused.rs", "add-minicore: the harness does not implement it"),
        ("print_passes.rs", "cannot honour -Zautodiff=PrintPasses"),
        ("ignore_test.ll", "until it is mended"),
        ("enzyme_error.ll", "Active atomic inst not yet handled"),
        ("segfault.ll", "SIGSEGV in CacheUtility::erase"),
        ("hang.rs", "timed out after 1 s"),
        ("xpass.ll", 'remove `xfail: signal "x"` at codegen/xpass.ll:1'),
    ],
)
def test_its_line_says_what_happened(ran, name, said):
    assert said in next(line for line in ran.out.splitlines() if f" codegen/{name} " in line)


def test_another_failure_than_the_known_one_shows_both(ran):
    both = evidence(ran.tests["codegen/xfail_other_kind.ll"], "not the known failure")
    assert 'expected: signal "Active atomic"' in both and "found:    enzyme-error" in both
    assert ran.tests["codegen/xfail.ll"]["failure"]["kind"] == "enzyme-error"


def test_serial_cold_and_python_runs_agree(ran):
    again = ran.project.run("codegen", "-j1", "--filecheck", "python", env={"HARNESS_WARM": "0"})
    assert again.kinds == ran.kinds
    assert "Python" in again.json["filecheck"]


def test_the_channel_can_be_told(ran):
    again = ran.project.run("codegen", "--filter", "only_(stable|nightly)", "--channel", "stable")
    assert again.verdicts == {"codegen/only_nightly.ll": "skip", "codegen/only_stable.ll": "pass"}


def test_nothing_ran_is_not_a_pass(ran):
    assert ran.project.run("codegen/only_windows.ll").status == 4
    assert ran.project.run("codegen", "--filter", "no such id").status == 4


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nowhere"], "nowhere: no such file or folder"),
        (["codegen", "--toolchain", "bundeld"], "did you mean `bundled`?"),
        (["codegen", "--filter", "("], "no regular expression"),
        (["codegen", "--shard", "3/2"], "takes I/N"),
        (["codegen", "-j", "0"], "whole number from 1"),
    ],
)
def test_bad_usage_exits_2(ran, arguments, said):
    again = ran.project.run(*arguments)
    assert again.status == 2 and said in again.err


def test_an_error_message_is_no_command_to_ci(project):
    ran = project.run("gone\n ::error::x ##[error]y \x1b[2J")
    assert ran.err.endswith("gone\n :\\:error::x ##\\[error]y \\x1b[2J: no such file or folder\n")


def test_bad_settings_get_one_line(project):
    project.write("harness.yaml", "mode: ui\ntoolchain: x\n")
    ran = project.run(project.write("codegen/a.ll", LLVM))
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert "harness.yaml:2: unknown key `toolchain`" in ran.err


def test_a_real_abort_fails_its_test_alone_on_the_plugin(project, plugin):
    project.write("codegen/mpi.ll", (DATA / "mpi_inactive_request.ll").read_text())
    project.write("codegen/typed.ll", ";@ needs-enzyme-assertions\n" + LLVM)
    project.write("codegen/opaque.ll", LLVM.replace("double (double)*", "ptr"))
    project.write("codegen/level.ll", f";@ opt-level: 2\n{LLVM}; O2-NOT: invert\n")
    project.write("codegen/rust.rs", RUST)
    ran = project.run("codegen", "--toolchain", plugin)
    assert list(ran.kinds.values()) == ["pass", "assertion", "pass", "skip", "pass"]
    warm = ran.tests["codegen/mpi.ll"]["failure"]
    assert "handleMPI" in warm["summary"]
    cold = project.run("codegen", "--toolchain", plugin, env={"HARNESS_WARM": "0"})
    assert cold.kinds == ran.kinds
    assert cold.tests["codegen/mpi.ll"]["failure"]["frames"] == warm["frames"]


FLOOD = """\
//@ execute
use std::io::Write;
fn main() {
    let block = vec![b'x'; 1 << 20];
    for _ in 0..1024 { std::io::stderr().write_all(&block).unwrap(); }
}
// CHECK: @main
"""


def test_a_flood_fails_its_test_alone(project):
    project.write("codegen/flood.rs", FLOOD)
    project.write("codegen/quiet.ll", LLVM)
    ran = project.run("codegen")
    assert list(ran.verdicts.values()) == ["fail", "pass"]
    assert "printing over 256 MiB" in ran.tests["codegen/flood.rs"]["failure"]["summary"]
    assert len(ran.out) < 20_000


FAILS_THE_FIRST_TIME = """\
//@ execute
fn main() {
    let seen = std::env::var("SEEN").unwrap();
    assert!(std::fs::create_dir(seen).is_err());
}
// CHECK: @main
"""


@pytest.mark.parametrize("flag", ["--retries", "--repeat"])
def test_a_result_that_changes_is_flaky(project, flag):
    project.write("codegen/flaky.rs", FAILS_THE_FIRST_TIME)
    project.write("codegen/steady.ll", LLVM)
    project.write("codegen/wrong.ll", BROKEN_LLVM)
    ran = project.run("codegen", flag, "2", env={"SEEN": str(project.root / "seen")})
    assert list(ran.verdicts.values()) == ["flaky", "pass", "fail"]
    flaky = ran.tests["codegen/flaky.rs"]
    assert (flaky["reason"], flaky["failure"]["kind"]) == (
        "1 fail, 1 pass in 2 runs",
        "run-failure",
    )


def test_build_dir_keeps_each_case_apart_and_is_no_suite(project):
    project.write("codegen/a.ll", ";@ opt-level: 0 3\n" + LLVM)
    for _ in range(2):
        assert len(project.run(".", "--build-dir", "codegen/out").tests) == 2
    assert len(list(project.root.glob("codegen/out/codegen/*.build/a.ll"))) == 2

import codecs
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.tests.support.project import Project

LLVM = """\
;@ generate-checks
;@ execute
declare double @__enzyme_autodiff(...)
declare double @llvm.sin.f64(double)
define double @f(double %x) noinline {
  %"an, odd) name" = call double @llvm.sin.f64(double %x)
  %c = fcmp ogt double %x, 9.0
  br i1 %c, label %far, label %near
far:
  %y = fmul double %"an, odd) name", %x
  ret double %y
near:
  ret double %"an, odd) name"
}
@point = global double 0.0
define i32 @main() {
  %x = load volatile double, ptr @point
  %d = call double (...) @__enzyme_autodiff(ptr @f, double %x)
  %wrong = fcmp ogt double %d, 1.5
  %status = zext i1 %wrong to i32
  ret i32 %status
}
"""
RUST = """\
//@ generate-checks
//@ execute
//@ autodiff: Enable
#![feature(autodiff)]
use std::hint::black_box;
#[std::autodiff::autodiff_reverse(d_pick, Duplicated, Const, Active)]
#[inline(never)]
fn pick(x: &[f64], i: usize) -> f64 { x[i] * x[i] }
fn main() {
    let mut dx = [0.0; 2];
    d_pick(black_box(&[1.0, 2.0]), &mut dx, black_box(1), 1.0);
    assert_eq!(dx, [0.0, 4.0]);
}
"""
MATRIX = ";@ revisions: a b\n;@ opt-level: 0 2\n" + LLVM
STALE = "\n; --- written by --bless for `gone`\n; gone: x\n; --- end of what --bless wrote\n"
BLESSED = {
    "plain.ll": LLVM.encode(),
    "matrix.ll": MATRIX.encode(),
    "saved on Windows é.ll": codecs.BOM_UTF8 + LLVM.rstrip().replace("\n", "\r\n").encode(),
    "own_lines.ll": (LLVM + "; CHECK-LABEL: define double @f(\n; a remark\n").encode(),
    "stale.ll": (LLVM + STALE).encode(),
    "t.rs": RUST.encode(),
}
REFUSED = {
    "wrong_number.ll": (LLVM.replace("1.5", "0.5"), "run-failure", "not blessed: execute"),
    "invalid.ll": (
        f";@ lint-ir\n{LLVM}define void @g() noreturn {{ ret void }}\n",
        "invalid-ir",
        "not blessed: lint-ir",
    ),
    "no_numbers.ll": (LLVM.replace(";@ execute\n", ""), "bad-test", "add `gradcheck` or `execute`"),
    "no_derivative.ll": (
        ";@ generate-checks\n;@ execute\ndefine i32 @main() { ret i32 0 }\n",
        "bad-test",
        "no derivative in the IR",
    ),
    "cut_block.ll": (LLVM + STALE.rpartition("; ---")[0], "bad-test", "cut_block.ll:24: "),
    "skipped.ll": (";@ skip-filecheck\n" + LLVM, "bad-test", "turns off"),
    "full_lines.ll": (
        ";@ filecheck-flags: --match-full-lines\n" + LLVM,
        "bad-test",
        "the new checks fail",
    ),
    "not_opted_in.ll": (
        LLVM.replace(";@ generate-checks", "; CHECK: absent"),
        "check-mismatch",
        "absent",
    ),
}


def contents(project):
    return {path.name: path.read_bytes() for path in (project.root / "codegen").iterdir()}


@pytest.fixture(scope="module")
def blessed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("bless"))
    for name, content in BLESSED.items():
        project.write(f"codegen/{name}", content)
    ran = project.run("codegen", "--bless", "-j", "4")
    assert ran.status == 0, ran.text
    return project, ran, contents(project)


def test_each_file_is_reported_and_keeps_what_the_user_wrote(blessed):
    _, ran, after = blessed
    for name, before in BLESSED.items():
        assert f"blessed: codegen/{name}" in ran.out
        assert after[name].startswith(before.removesuffix(STALE.encode()))


def test_blessing_twice_changes_nothing(blessed):
    project, _, after = blessed
    ran = project.run("codegen", "--bless", "--filecheck", "python")
    assert set(ran.verdicts.values()) == {"pass"}
    assert "blessed" not in ran.out
    assert contents(project) == after


def test_the_checks_hold_no_name_attribute_or_hash(blessed):
    checks = blessed[2]["t.rs"].decode().removeprefix(RUST)
    assert "fadd fast double" in checks
    assert "panic_bounds_check" in checks
    assert "label %[[BB" in checks
    assert not re.search(r"%(?!\[\[)|[#!]\d|align|noundef|nonnull|[0-9a-f]{16}|_R[A-Z]", checks)


def test_line_ends_and_the_byte_order_mark_are_kept(blessed):
    after = blessed[2]
    assert after["saved on Windows é.ll"] == codecs.BOM_UTF8 + after["plain.ll"].replace(
        b"\n", b"\r\n"
    )


def test_a_block_for_a_revision_that_is_gone_goes(blessed):
    assert blessed[2]["stale.ll"] == blessed[2]["plain.ll"]


def test_processes_that_bless_one_file_at_once_lose_nothing(blessed, project):
    expected = blessed[2]["matrix.ll"]
    assert re.findall(rb"--bless for `(.*)`", expected) == [b"a-O0", b"a-O2", b"b-O0", b"b-O2"]
    path = project.write("codegen/matrix.ll", MATRIX)

    def bless(label):
        flags = ("--toolchain", "bundled", "--bless", "--filter", label)
        return project.harness("run", "codegen", *flags).status

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(bless, ["b,O2", "b,O0", "a,O2", "a,O0"])) == [0] * 4
    assert path.read_bytes() == expected
    assert project.run("codegen", "--strict", "--filter", "a,O0").status == 0


def test_checks_survive_a_new_hash_but_not_a_new_derivative(blessed, project):
    rust, llvm = blessed[2]["t.rs"].decode(), blessed[2]["plain.ll"].decode()
    project.write("codegen/moved.rs", "//@ compile-flags: -Cmetadata=new --crate-name=t\n" + rust)
    project.write("codegen/renamed.ll", llvm.replace("%y", "%z").replace("far", "away"))
    # A line of the user's inside the block, and one after it.
    edited = llvm.replace("; --- end", "; mine\n; --- end") + "; the end\n"
    path = project.write("codegen/changed.ll", edited.replace("%y = fmul", "%y = fdiv"))
    ran = project.run("codegen")
    assert ran.kinds == {
        "codegen/moved.rs": "pass",
        "codegen/renamed.ll": "pass",
        "codegen/changed.ll": "check-mismatch",
    }
    assert re.search(r"\$ harness run codegen/changed.ll .*--bless", ran.out)
    assert project.run(path, "--bless").status == 0
    assert "fdiv fast" in path.read_text()
    assert path.read_text().endswith("wrote\n; mine\n; the end\n")


def test_a_case_without_its_block_does_not_pass_on_the_users_checks(project):
    project.write("codegen/t.ll", BLESSED["own_lines.ll"])
    ran = project.run("codegen")
    assert "t.ll:1: --bless has not written" in ran.only["failure"]["summary"]
    assert re.search(r"\$ harness run codegen/t.ll .*--bless", ran.out)


@pytest.fixture(scope="module")
def refused(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("refuse"))
    for name, (text, *_) in REFUSED.items():
        project.write(f"codegen/{name}", text)
    return project.run("codegen", "--bless"), contents(project)


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_says_why_and_writes_nothing(refused, name):
    ran, after = refused
    text, kind, says = REFUSED[name]
    test = ran.tests[f"codegen/{name}"]
    assert test["failure"]["kind"] == kind, test
    assert says in " ".join([test["failure"]["summary"], *test.get("notes", [])])
    assert after[name] == text.encode()

import re
import subprocess
import sys

import pytest

from harness.base import limits
from harness.ir import derivative_ir
from harness.pipelines.build import Build
from harness.tests.support.project import Project

RUST = """\
//@ autodiff: Enable
//@ skip-filecheck
#![feature(autodiff)]
use std::hint::black_box;
#[std::autodiff::autodiff_reverse(d_pick, Duplicated, Const, Active)]
#[inline(never)]
fn pick(x: &[f64], i: usize) -> f64 { x[i].sin() }
#[no_mangle]
#[inline(never)]
fn difference(a: f64) -> f64 { a - 1.0 }
fn main() {
    let (x, mut dx) = black_box(([1.0, 2.0], [0.0, 0.0]));
    black_box(difference(d_pick(black_box(&x), &mut dx, black_box(1), 1.0)));
}
"""
LLVM = """\
;@ skip-filecheck
declare double @__enzyme_autodiff(...)
declare double @llvm.sin.f64(double)
define double @f(double %x) {
  %y = call double @llvm.sin.f64(double %x)
  ret double %y
}
define internal double @wrapper(double %x) {
  %d = call double (...) @__enzyme_autodiff(ptr @f, double %x)
  ret double %d
}
define double @outer(double %x) {
  %d = call double @wrapper(double %x)
  ret double %d
}
"""
FILES = {
    "base/t.rs": RUST,
    "moved/t.rs": "//@ compile-flags: -Cmetadata=other\n\n\n" + RUST,
    "legacy/t.rs": "//@ compile-flags: -Zunstable-options -Csymbol-mangling-version=legacy\n"
    + RUST,
    "debuginfo/t.rs": "//@ compile-flags: -g\n" + RUST,
    "changed/t.rs": RUST.replace("sin", "cos"),
    "inlined/t.rs": RUST.replace("#[inline(never)]\nfn pick", "#[inline(always)]\nfn pick"),
    "broken/t.rs": RUST + "nonsense",
    "base.ll": LLVM,
    "renamed.ll": LLVM.replace("%y", "%0").replace("%x) {\n  %0", "%x) {\nentry:\n  %0"),
    "inlined.ll": ";@ opt-level: 2\n" + LLVM,
    "none.ll": ";@ skip-filecheck\ndefine void @differ() { ret void }\n",
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("derivatives"))
    for name, text in FILES.items():
        project.write(f"codegen/{name}", text)
    tests = project.run("codegen").tests
    return {name: tests[f"codegen/{name}"].get("derivative_ir") for name in FILES}


def defined(ir):
    return re.findall(r"^define [^@]*@(\w*(?:\([\w:]+::\w+\))?)", ir, re.M)


def test_it_holds_the_derivative_alone(recorded):
    ir = recorded["base/t.rs"]
    assert defined(ir) == ["diffe(t::pick)"]
    assert "@llvm.cos.f64(" in ir
    assert "panic_bounds_check" in ir
    assert not re.search(r"[#!;]|%\d|align|noundef|[0-9a-f]{16}", ir)


@pytest.mark.parametrize("name", ["moved/t.rs", "legacy/t.rs", "debuginfo/t.rs"])
def test_hashes_paths_and_metadata_leave_no_trace(recorded, name):
    assert recorded[name] == recorded["base/t.rs"]


def test_value_names_leave_no_trace(recorded):
    assert defined(recorded["base.ll"]) == ["diffef"]
    assert recorded["renamed.ll"] == recorded["base.ll"]


def test_another_derivative_differs(recorded):
    assert "call fast double @llvm.sin.f64(" in recorded["changed/t.rs"]
    assert "call fast double @llvm.cos.f64(" in recorded["base/t.rs"]


@pytest.mark.parametrize("name", ["inlined.ll", "inlined/t.rs"])
def test_an_inlined_derivative_is_found_in_what_holds_it(recorded, name):
    (holder,) = defined(recorded[name])
    assert holder in ("outer", "(t::main)", "(t::d_pick)")
    assert "@llvm.cos.f64(" in recorded[name]


def test_no_derivative_is_empty_and_no_ir_is_none(recorded):
    assert recorded["none.ll"] == ""
    assert recorded["broken/t.rs"] is None


def of_text(tmp_path, ir):
    (tmp_path / "t.ll").write_text(ir)
    return derivative_ir.of_build(Build((), tmp_path / "t.ll"), "")


def test_names_that_look_like_attributes_or_comments_survive(tmp_path):
    ir = """\
define internal fastcc noundef double @diffef(ptr noalias sret(%T) align 8 %0, double %tail) #3 {
  %"a; b !c" = tail call double @"odd; nonnull #1"(double noundef %tail) #4, !dbg !7
  %nuw = getelementptr inbounds nuw %T, ptr %0, i64 1 ; a remark
  br label %2

2:                                                ; preds = %1
  %3 = phi double [ %"a; b !c", %1 ]
  store atomic double %3, ptr %nuw seq_cst, align 8, !tbaa !1
  ret double %3
}
"""
    assert of_text(tmp_path, ir).split("\n") == [
        "define double @diffef(ptr %a0, double %tail) {",
        "  %v0 = call double @odd; nonnull #1(double %tail)",
        "  %v1 = getelementptr %T, ptr %a0, i64 1",
        "  br label %b1",
        "b1:",
        "  %v2 = phi double [ %v0, %b0 ]",
        "  store atomic double %v2, ptr %v1 seq_cst",
        "  ret double %v2",
        "}",
        "",
    ]


def test_it_is_bounded_and_a_change_beyond_the_cut_still_shows(tmp_path):
    body = "".join(f"  %t{at} = fadd double %x, %x\n" for at in range(4000))
    one, other = (
        of_text(tmp_path, f"define double @diffef(double %x) {{\n{body}  ret double {last}\n}}\n")
        for last in ("%x", "%t1")
    )
    assert len(one) < limits.DERIVATIVE_IR_CHARACTERS + 100
    assert "more lines" in one
    assert one != other


def test_codegen_mode_imports_only_what_every_case_needs():
    script = "import sys; before = set(sys.modules); import harness.modes.codegen; "
    script += "print(*(set(sys.modules) - before))"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"harness"}
    optional = {
        name for name in loaded if re.match(r"harness\.(checks|ir|languages|triage)\.", name)
    }
    assert optional == {"harness.checks.drift", "harness.ir.derivative_ir", "harness.ir.text"}

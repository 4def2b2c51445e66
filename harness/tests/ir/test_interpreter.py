"""The interpreter on IR as people write it, and on what it must decline."""

import math

import pytest

from harness.checks.gradients.exact.chain_rule import Gradient
from harness.checks.gradients.exact.opinion import Oracle
from harness.checks.gradients.exact.program import Program
from harness.ir.interpreter.values import Declined, Trapped, plain

ENTRY = """
define void @gradcheck_entry_0() {
  %x = call double @gradcheck_take()
  %y = call double @f(double %x)
  call void @gradcheck_give(double %y)
  ret void
}
"""


def run(tmp_path, ir, x):
    (tmp_path / "t.ll").write_text(ir + ENTRY)
    return Program(lambda: tmp_path / "t.ll").run(0, [x], 10_000)


def function(body, before=""):
    return f"{before}\ndefine double @f(double %x) {{\n{body.replace('; ', chr(10))}\n}}\n"


TYPED_POINTERS = """
%struct.node = type { i8, %struct.node*, [2 x double] }
@table = internal constant [2 x double] [double 1.5, double 0x4008000000000000], align 8
define internal fastcc void @square(%struct.node* byval(%struct.node) %n, double* %out) #0 {
  %p = getelementptr inbounds %struct.node, %struct.node* %n, i64 0, i32 2, i64 1
  %v = load double, double* %p, align 8, !tbaa !1
  %w = fmul fast double %v, %v
  store double 0.0, double* %p
  store double %w, double* %out
  ret void
}
define double @f(double %x) {
entry:
  %raw = tail call noalias i8* @malloc(i64 32)
  %n = bitcast i8* %raw to %struct.node*
  %p = getelementptr %struct.node, %struct.node* %n, i32 0, i32 2, i32 1
  store double %x, double* %p
  %out = alloca double, i32 2
  call fastcc void (%struct.node*, double*) @square(%struct.node* byval(%struct.node) %n,
                                                    double* nonnull %out)
  %k = load double, double* getelementptr ([2 x double], [2 x double]* @table, i64 0, i64 1)
  %a = load double, double* %out
  %b = load double, double* %p
  %ab = call double @llvm.fmuladd.f64(double %a, double %k, double %b)
  ret double %ab
}
"""
UNNAMED = """
define double @f(double)
{
  %2 = fcmp ogt double %0, 0.0   ; a comment with { and "
  br i1 %2, label %3, label %"the end"
; <label>:3:
  %4 = invoke double @"a name"(double %0)
          to label %"the end" unwind label %pad
pad: %e = landingpad { ptr, i32 }
          cleanup
  resume { ptr, i32 } %e
"the end":
  %r = phi double [ %4, %3 ],
                  [ 0.0, %1 ]
  ret double %r
}
define "enzyme_type"="{[-1]:Float@double}" double @"a name"(double %x) { ret double %x }
"""
VECTORS = function(
    "%a = insertelement <2 x double> <double poison, double 3.0>, double %x, i64 0; "
    "%b = shufflevector <2 x double> %a, <2 x double> poison, <2 x i32> zeroinitializer; "
    "%c = fmul <2 x double> %a, %b; "
    "%m = fcmp olt <2 x double> %c, splat (double 5.0); "
    "%d = select <2 x i1> %m, <2 x double> %c, <2 x double> %b; "
    "%r = call double @llvm.vector.reduce.fadd.v2f64(double 1.0, <2 x double> %d); ret double %r"
)


@pytest.mark.parametrize(
    ("ir", "value", "slope"),
    [
        (TYPED_POINTERS, 14.0, 13.0),
        (UNNAMED, 2.0, 1.0),
        (VECTORS, 7.0, 5.0),
        (function("%y = call double @erf(double %x); ret double %y"), math.erf(2), 0.020666985354),
        (function("%y = call double @lgamma(double %x); ret double %y"), 0.0, 0.422784335098),
    ],
    ids=["typed pointers", "unnamed values", "vectors", "erf", "lgamma"],
)
def test_value_and_slope(tmp_path, ir, value, slope):
    ran = run(tmp_path, ir, 2.0)
    assert ran.stop is None
    assert plain(ran.outputs[0]) == value
    assert Gradient(ran, {0: 1.0}).by(0) == pytest.approx(slope, rel=1e-10)


LOOP = "br label %l; l:; %c = fcmp oeq double %x, 0.0; br i1 %c, label %e, label %l; e:"


@pytest.mark.parametrize(
    ("body", "kind", "says"),
    [
        ("%y = call double @unknown(double %x)", Declined, "calls `unknown`, which is not in"),
        ("%y = load double, ptr @outside", Declined, "reads `outside`, which is not in"),
        ('%y = call double asm "nop", "=x"()', Declined, "assembly"),
        ("%y = fpext double %x to x86_fp80", Declined, "`x86_fp80`"),
        ("%y = va_arg ptr null, double", Declined, "`va_arg`"),
        ("%y = fadd double %x", Declined, "cannot read"),
        ("%y = fadd double %x, %undefined", Declined, "does not understand"),
        (LOOP, Declined, "too many steps"),
        ("%y = call double @f(double %x)", Declined, "nest too deeply"),
        ("%p = call ptr @malloc(i64 1000000000000)", Declined, "16 MiB of memory"),
        ("%p = load [99999999999 x double], ptr @huge", Declined, "16 MiB of memory"),
        ("%p = alloca i32; %y = load double, ptr %p", Trapped, "outside its memory"),
        (
            "%p = getelementptr i8, ptr @huge, i64 -8; %y = load double, ptr %p",
            Trapped,
            "outside its memory",
        ),
        ("%y = load double, ptr null", Trapped, "outside its memory"),
        ("%n = udiv i32 1, 0", Trapped, "divides by zero"),
        ("call void @abort()", Trapped, "aborts"),
    ],
)
def test_it_stops_and_says_why(tmp_path, body, kind, says):
    before = "@outside = external global double\n@huge = global [99999999999 x i8] zeroinitializer"
    stop = run(tmp_path, function(f"{body}; ret double %x", before), 2.0).stop
    assert isinstance(stop, kind)
    assert says in str(stop)


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("%p = alloca double; %y = load double, ptr %p", "reads memory that was never written"),
        ("%p = alloca i32; %y = load double, ptr %p", "reads or writes outside its memory"),
        ("%p = call ptr @calloc(i64 1, i64 8); %y = load double, ptr %p", ""),
        ("%p = alloca double; %unused = load double, ptr %p; %y = fneg double %x", ""),
        ("%y = call double @unknown()", ""),
    ],
)
def test_undefined_behaviour(tmp_path, body, says):
    (tmp_path / "t.ll").write_text(function(f"{body}; ret double %y") + ENTRY)
    assert Oracle(Program(lambda: tmp_path / "t.ll"), 0).undefined_behaviour([2.0]) == says


def test_what_is_not_run_is_not_declined(tmp_path):
    body = "%c = fcmp olt double %x, 0.0; br i1 %c, label %odd, label %e; odd:; "
    body += "%y = call double @unknown(); br label %e; e:; ret double %x"
    assert run(tmp_path, function(body), 2.0).stop is None

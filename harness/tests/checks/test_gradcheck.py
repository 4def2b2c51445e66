"""Gradient checks from the command line, on the real compilers."""

import re
from dataclasses import replace

import pytest

from harness import discovery
from harness.model.options import Options
from harness.model.registry import Extra
from harness.runner import Runner
from harness.tests.support.project import Project
from harness.toolchains.model import Feature


def rust(body, *directives, main=True):
    head = "".join(f"//@ {line}\n" for line in ("skip-filecheck", "autodiff: Enable", *directives))
    uses = "#![feature(autodiff)]\n#![allow(unused)]\nuse std::autodiff::*;\n"
    return head + uses + body + ("\nfn main() {}\n" if main else "\n")


CUBE = "#[autodiff_forward(d_cube, Dual, Dual)] fn cube(x: f64) -> f64 { x * x * x }\n"
RELU = "#[autodiff_forward(d_relu, Dual, Dual)] fn relu(x: f64) -> f64 { x.max(0.0) }\n"
OPAQUE = "#[autodiff_forward(d_apply, Const, Dual, Dual)]\n"
OPAQUE += "fn apply(f: fn(f64) -> f64, x: f64) -> f64 { x * x }\n"
# The volatile read keeps the optimiser from forwarding the stored value.
LEAK = """
#[autodiff_reverse(d_leak, Duplicated, Const, Active)]
#[autodiff_forward(t_leak, Dual, Const, Dual)]
#[inline(never)]
fn leak(x: &[f64; 3], scratch: &mut f64) -> f64 {
    *scratch = x[1] * x[1];
    x[0].sin() + unsafe { std::ptr::read_volatile(scratch) } + 3.0 * x[2]
}
"""
SIGNATURES = """
#[autodiff_reverse(r_mixed, Active, Active, Const, Active)]
#[autodiff_reverse(r_mixed_only, Const, Active, Const, ActiveOnly)]
#[autodiff_forward(f_mixed, Dual, DualOnly, Const, DualOnly)]
#[autodiff_forward(f_mixed_3, 3, Dual, Const, Const, Dual)]
fn mixed(x: f64, y: f64, n: i32) -> f64 { x.powi(n) * y.sin() }

#[autodiff_reverse(r_scale, Duplicated, Active, Duplicated)]
#[autodiff_reverse(r_scale_only, Duplicated, Const, DuplicatedOnly)]
#[autodiff_reverse(r_scale_2, 2, Duplicated, Const, Duplicated)]
#[autodiff_forward(f_scale, Dual, Dual, Dual)]
#[autodiff_forward(f_scale_v, 2, Dualv, Const, Dualv)]
fn scale(x: &[f32], by: f32, out: &mut [f32]) {
    let mut i = 0;
    while i < x.len() { out[i] = by * x[i] * x[0]; i += 1; }
}

#[autodiff_reverse(r_both, Duplicated, Duplicated, Active)]
fn both(x: &[[f64; 2]; 2], out: &mut f64) -> f64 { *out *= x[0][1] * x[1][0]; x[0][0] * x[1][1] }

#[autodiff_reverse(r_raw, Duplicated, Const, Active)]
unsafe fn raw(x: *const f64, n: usize) -> f64 { unsafe { *x * *x.add(2 * n) } }
"""
ITEMS = """
const SIDE: usize = 2;
type Real = f64;
type Square<T> = [T; SIDE * SIDE];
struct Spring { stiffness: Real, rest: Real, coils: u32 }
trait Energy { fn energy(&self, x: f64) -> f64; fn d_energy(&self, x: f64, t: f64) -> f64; }
impl Energy for Spring {
    #[autodiff_forward(d_energy, Const, Dual, DualOnly)]
    fn energy(&self, x: f64) -> f64 { self.stiffness * (x - self.rest).powi(2) }
}
trait Load {
    fn load(&self) -> f64;
    fn d_load(&self, shadow: &mut Self, seed: f64) -> f64;
    fn unit(x: f64) -> f64;
    fn d_unit(x: f64, t: f64) -> (f64, f64);
}
impl Load for Spring {
    #[autodiff_forward(d_unit, Dual, Dual)]
    fn unit(x: f64) -> f64 { x.exp() }
    #[autodiff_reverse(d_load, Duplicated, Active)]
    fn load(&self) -> f64 { self.stiffness * self.rest * self.coils as f64 }
}
mod outer { mod inner {
    use std::autodiff::autodiff_forward as forward;
    /// A comment between attributes.
    #[forward(d_det, Dual, Dual)]
    // And another.
    fn det(m: &crate::Square<crate::Real>) -> f64 { m[0] * m[3] - m[1] * m[2] }
} }
#[path = "auxiliary/apart.rs"] mod apart;
include!("auxiliary/included.rs");
fn holder() {
    #[std::autodiff::autodiff_forward(d_nested, Dual, Dual)]
    fn nested(x: f32) -> f32 { x * include!("auxiliary/factor.rs") }
}
#[autodiff_reverse(d_square, Duplicated, Active)]
fn square<T: std::ops::Mul<Output = T> + Copy>(x: &T) -> T { *x * *x }
#[autodiff_forward(d_first, Dual, Dual)]
fn first<const N: usize>(x: &[f64; N]) -> f64 { x[0] * x[N - 1] }
#[autodiff_reverse(d_vector, Duplicated, Active)]
fn vector(x: &Vec<f64>) -> f64 { x[0] * x[1] }
#[autodiff_forward(d_pair, Dual, Dual)]
fn pair(x: f64) -> (f64, f64) { (x * x, x.sin()) }
"""
ITEM_NAMES = """Spring::d_energy d_load unit outer::inner::d_det apart::d_apart d_nested
    d_square::<f32> d_square::<f64> d_first d_vector d_pair d_cube""".split()  # noqa: SIM905
DOMAINS = """
#[autodiff_forward(d_logs, Dual, Dual)]
fn logs(x: &[f64; 5]) -> f64 { x[0].ln() + x[1].ln() + x[2].ln() + x[3].ln() + x[4].ln() }
#[autodiff_forward(d_trace, Dual, Const, Dual)]
fn trace(m: &[f64], n: usize) -> f64 { assert!(n > 1 && m.len() == n * n); m[0] * m[n + 1] }
#[autodiff_forward(d_halve, Dual, Dual)]
fn halve(mut x: f64) -> f64 { while x < 3.0 { x *= 1.5 } x }
"""
HARD = """
#[autodiff_forward(d_steep, Dual, Dual)] fn steep(x: f64) -> f64 { (3.0 * x).exp() }
#[autodiff_forward(d_single, Dual, Dual)] fn single(x: f32) -> f32 { x * x.sin() }
"""
SCALARS_LL = """;@ skip-filecheck
;@ gradcheck
@enzyme_const = global i32 0
declare double @__enzyme_fwddiff(...)
declare { double, float } @__enzyme_autodiff(...)
declare [2 x double] @__enzyme_fwddiff2(...)
define internal fastcc double @f(double %x, float %y, i32 %n) {
  %wide = fpext float %y to double
  %count = sitofp i32 %n to double
  %xy = fmul double %x, %wide
  %xxy = fmul double %xy, %x
  %r = fmul double %xxy, %count ; a comment with @__enzyme_autodiff( in it
  ret double %r
}
define double @tangent(double %x, float %y) {
  %const = load i32, i32* @enzyme_const
  %r = call double (...) @__enzyme_fwddiff(double (double, float, i32)* @f, double %x,
      double 1.0, i32 %const, float %y, i32 2)
  %w = call [2 x double] (...) @__enzyme_fwddiff2(double (double, float, i32)* @f,
      metadata !"enzyme_width", i64 2, double %x, double 1.0, double 2.0,
      float %y, float 1.0, float 0.0, i32 2)
  ret double %r
}
define i32 @main() {
  %g = call { double, float } (...) @__enzyme_autodiff(double (double, float, i32)* @f,
      double 1.0, float 2.0, i32 3)
  ret i32 0
}
"""
MARKERS_LL = """;@ skip-filecheck
;@ gradcheck
declare { float, float } @__enzyme_autodiff(...)
declare { [2 x float], [2 x float] } @__enzyme_autodiff2(...)
define float @"a quotient"(float %0, float %1) {
  %r = fdiv float %0, %1
  ret float %r
}
define void @both() {
  %g = call { float, float } (...) @__enzyme_autodiff(ptr @"a quotient",
      metadata !"enzyme_primal_return", metadata !"enzyme_const", float 1.0, float 2.0)
  %h = call { [2 x float], [2 x float] } (...) @__enzyme_autodiff2(ptr @"a quotient",
      metadata !"enzyme_width", i64 2, float 1.0, float 2.0)
  ret void
}
"""
# Enzyme trusts the annotation, and takes the call for a constant.
INACTIVE_LL = """;@ skip-filecheck
;@ gradcheck: slope(x=2)
declare double @__enzyme_autodiff(...)
define double @square(double %x) noinline "enzyme_inactive" {
  %y = fmul double %x, %x
  ret double %y
}
define double @f(double %x) {
  %y = call double @square(double %x)
  %z = fadd double %y, %x
  ret double %z
}
define double @slope(double %x) {
  %r = call double (...) @__enzyme_autodiff(double (double)* @f, double %x)
  ret double %r
}
"""
SEEDED = "#[autodiff_reverse(d_square, Active, Active)] fn square(x: f64) -> f64 { x * x }\n"
TESTS = {
    "signatures.rs": rust(SIGNATURES, "gradcheck", "opt-level: 1 3"),
    "items.rs": rust(ITEMS, "edition: 2024", *(f"gradcheck: {n}" for n in ITEM_NAMES)),
    "auxiliary/apart.rs": "#[std::autodiff::autodiff_forward(d_apart, Dual, Dual)]\n"
    "fn apart(x: f64) -> f64 { x.cos() }",
    "auxiliary/included.rs": CUBE,
    "auxiliary/factor.rs": "2.5",
    "domains.rs": rust(DOMAINS, "gradcheck"),
    "hard.rs": rust(
        HARD + RELU,
        "gradcheck: d_steep(x=20)",
        "gradcheck: d_single(x=999..1001) points=30",
        "gradcheck: d_relu(x=1e-9)",
        "gradcheck: d_relu(x=-1e-9)",
        "opt-level: 0",
    ),
    "cdylib.rs": rust(CUBE, "gradcheck", "compile-flags: --crate-type=cdylib", main=False),
    "rlib.rs": rust(CUBE, "gradcheck", "compile-flags: --crate-type=rlib", main=False),
    "own main.rs": rust(
        CUBE + '#[no_mangle] extern "C" fn main() -> i32 { 9 }',
        "compile-flags: -Zcrate-attr=no_main --crate-name own -Cpanic=abort -g",
        main=False,
    ),
    "crlf.rs": b"\xef\xbb\xbf" + rust("// é\n" + CUBE, "gradcheck").replace("\n", "\r\n").encode(),
    "cfg.rs": rust(
        f"#[cfg(any(wrong, not(unix)))] mod bad {{ use super::*; {LEAK} }}"
        """
        #[cfg_attr(all(right, target_family = "unix"), inline, autodiff_forward(d, Dual, Dual))]
        fn f(x: f64) -> f64 { x * x }""",
        "revisions: right wrong none",
    ),
    "leak.rs": rust(LEAK, "gradcheck"),
    "replayed.rs": rust(LEAK, "gradcheck: d_leak(x=[0.5, 1.5, -1], scratch=0) step=0.01"),
    "seeded.rs": rust(SEEDED, "gradcheck: dret=any"),
    "seeded_with_1.rs": rust(SEEDED),
    "seeded_and_wrong.rs": rust(SEEDED + LEAK),
    "tuple.rs": rust("#[autodiff_forward(d, Dual, Dual)] fn f(x: (f64, f64)) -> f64 { x.0 * x.1 }"),
    "nan.rs": rust(
        "#[autodiff_forward(d, Dual, Dual, Dual)] fn f(x: f64, y: f64) -> f64 { x.max(y.ln()) }",
        "gradcheck: d(x=2, y=-1)",
    ),
    "stateful.rs": rust(
        """static mut CALLS: f64 = 0.0;
        #[autodiff_forward(d, Dual, Dual)] fn f(x: f64) -> f64 {
            unsafe { CALLS += 1.0; x * CALLS }
        }""",
        "gradcheck",
    ),
    "kink.rs": rust(RELU, "gradcheck", "gradcheck: d_relu(x=0)"),
    "nowhere.rs": rust(
        "#[autodiff_forward(d, Dual, Dual)] fn f(x: f64) -> f64 { assert!(x > 3.0); x }",
        "gradcheck: d(x=1)",
    ),
    "partly.rs": rust(
        CUBE
        + OPAQUE
        + """macro_rules! declare { () => {
            #[autodiff_forward(d_hidden, Dual, Dual)] fn hidden(x: f64) -> f64 { x } } }
        declare!();
        #[autodiff_forward(d_whole, Dual, Dual)]
        fn whole<T: Into<u64>>(x: T) -> T { x }"""
    ),
    "opaque.rs": rust(OPAQUE),
    "opaque_asked.rs": rust(CUBE + OPAQUE, "gradcheck"),
    "nothing.rs": rust(""),
    "nothing_asked.rs": rust("", "gradcheck"),
    "misnamed.rs": rust(CUBE, "gradcheck: d_cub"),
    "misfit.rs": rust(LEAK, "gradcheck: d_leak(x=[1, 2])"),
    "malformed.rs": rust(CUBE, "gradcheck: d_cube(x=)"),
    "scalars.ll": SCALARS_LL,
    "markers.ll": MARKERS_LL,
    "inactive.ll": INACTIVE_LL,
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory, bundled):
    project = Project(tmp_path_factory.mktemp("with a space"))
    for name, text in TESTS.items():
        project.write(f"codegen/{name}", text)
    return project.run("codegen", "--gradcheck")


def evidence(test):
    return {block["title"]: block["text"] for block in test["failure"]["evidence"]}


@pytest.mark.parametrize(
    "name",
    [
        "signatures.rs#O1",
        "signatures.rs#O3",
        "items.rs",
        "domains.rs",
        "hard.rs",
        "cdylib.rs",
        "own main.rs",
        "crlf.rs",
        "cfg.rs#right",
        "scalars.ll",
        "markers.ll",
    ],
)
def test_right_derivatives_pass(ran, name):
    test = ran.tests[f"codegen/{name}"]
    notes = [note for note in test["notes"] if "ignores `dret`" not in note]
    found = (test["verdict"], test["checks"], notes)
    assert found == ("pass", {"gradcheck": "passed"}, []), test["failure"] or test["reason"]


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("leak.rs", "wrong-gradient", "d_leak gives d(return)/d(x[1]) = 0,"),
        ("replayed.rs", "wrong-gradient", "d(return)/d(x[1]) = 0, but differences give 3"),
        ("cfg.rs#wrong", "wrong-gradient", "bad::d_leak gives"),
        (
            "inactive.ll",
            "wrong-gradient",
            "diffef gives d(return)/d(x) = 1, but differences give 5",
        ),
        ("seeded.rs", "wrong-gradient", "right for dret=1, but ignores any other seed"),
        ("seeded_and_wrong.rs", "wrong-gradient", "d_leak gives d(return)/d(x[1]) = 0,"),
        ("tuple.rs", "wrong-gradient", "as the primal value of return"),
        ("nan.rs", "wrong-gradient", "d(return)/d(x) = 0, but differences give 1"),
        ("rlib.rs", "not-differentiated", "__enzyme_fwddiff"),
        ("opaque_asked.rs", "bad-test", ".rs:3: `gradcheck` cannot drive `d_apply`"),
        ("nothing_asked.rs", "bad-test", "declares no derivative"),
        ("misnamed.rs", "bad-test", "did you mean `d_cube`?"),
        ("misfit.rs", "bad-test", "misfit.rs:3: `gradcheck`: `x` holds 3 numbers, not 2"),
        ("malformed.rs", "bad-test", "malformed.rs:3: `gradcheck` needs a number at `)`"),
    ],
)
def test_a_failure_names_its_cause(ran, name, kind, words):
    failure = ran.tests[f"codegen/{name}"]["failure"]
    assert (failure["kind"], words in failure["summary"]) == (kind, True), failure["summary"]


def test_a_wrong_gradient_shows_its_witnesses_and_its_cause(ran):
    test = ran.tests["codegen/leak.rs"]
    table = test["failure"]["evidence"][0]
    head, *rows = (line.split("\t") for line in table["text"].split("\n"))
    assert (table["style"], table["title"][:8]) == ("table", "leak(x=[")
    assert head[:4] == ["entry", "differences", "d_leak (reverse)", "t_leak (forward)"]
    assert [row[0] for row in rows if row[-1] == "wrong"] == ["d(return)/d(x[1])"]
    assert "Const argument `scratch`" in evidence(test)["the likely cause"]
    assert "differences are the odd one out" in evidence(test)["the likely cause"]
    assert TESTS["leak.rs"].split("\n")[test["failure"]["line"] - 1].startswith("#[autodiff_rev")


def test_the_replay_directive_gives_the_same_failure(ran, project):
    test = ran.tests["codegen/leak.rs"]
    directive = evidence(test)["a directive that replays it"]
    project.write("codegen/leak.rs", rust(LEAK, directive.removeprefix("//@ ")))
    again = project.run("codegen").only["failure"]
    assert again["summary"] == test["failure"]["summary"]
    assert again["evidence"][0] == test["failure"]["evidence"][0]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("kink.rs", "at (x=0.0), there is a kink"),
        ("nowhere.rs", "at (x=1.0), f panicked"),
        ("stateful.rs", "two values for the same arguments"),
    ],
)
def test_a_directive_with_no_conclusive_point_does_not_pass(ran, name, words):
    test = ran.tests[f"codegen/{name}"]
    assert (test["verdict"], test["checks"]) == ("skip", {"gradcheck": "unchecked"})
    assert words in test["reason"]


def unchecked_names(test):
    return {re.match(r"gradcheck: (\S+) is unchecked", note)[1] for note in test["notes"]}


def test_under_a_flag_what_cannot_be_driven_is_named(ran):
    partly, opaque = ran.tests["codegen/partly.rs"], ran.tests["codegen/opaque.rs"]
    assert (partly["verdict"], partly["checks"]) == ("skip", {"gradcheck": "unchecked"})
    assert unchecked_names(partly) == {"d_apply", "d_whole::<f32>", "d_whole::<f64>"}
    assert (opaque["checks"], unchecked_names(opaque)) == ({"gradcheck": "unchecked"}, {"d_apply"})


@pytest.mark.parametrize("name", ["nothing.rs", "cfg.rs#none"])
def test_a_flag_does_not_apply_where_there_is_no_derivative(ran, name):
    test = ran.tests[f"codegen/{name}"]
    assert (test["checks"], test["not_applicable"]) == ({}, ["gradcheck"])


def test_the_plugin_checks_typed_pointer_ir(project, plugin):
    project.write("codegen/scalars.ll", SCALARS_LL)
    project.write("codegen/inactive.ll", INACTIVE_LL)
    ran = project.run("codegen", "--toolchain", plugin)
    assert ran.kinds == {"codegen/scalars.ll": "pass", "codegen/inactive.ll": "wrong-gradient"}


def test_an_ignored_seed_is_a_note_only_where_the_probe_found_it(ran, project, bundled):
    test = ran.tests["codegen/seeded_with_1.rs"]
    assert test["verdict"] == "pass" and "ignores `dret`" in test["notes"][0]
    assert "ignores `dret`" in ran.out

    (case,) = discovery.discover([project.write("codegen/t.rs", rust(SEEDED))])
    passes_it_on = replace(bundled, features=(*bundled.features, Feature.RETURN_SEED))
    with Runner(passes_it_on, Options(extras=(Extra.GRADCHECK,), cache=False)) as runner:
        assert "`dret`, is ignored" in runner.run(case).failure.signature

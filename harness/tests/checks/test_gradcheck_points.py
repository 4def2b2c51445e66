"""Derivatives that are wrong only somewhere, and right ones that look wrong."""

import pytest

from harness.tests.support.project import DATA, Project

HEAD = """//@ autodiff: Enable
//@ edition: 2021
//@ opt-level: 3
#![feature(autodiff)]
#![allow(unused)]
use std::autodiff::*;
// v, with its derivative dropped.
fn stop(v: f64) -> f64 { (v * 1125899906842624.0) as i64 as f64 / 1125899906842624.0 }
fn square(v: f64, wrongly: bool) -> f64 { if wrongly { stop(v) * v } else { v * v } }
"""
SUM = "let mut s = 0.0; for i in 0..x.len() {{ s += {}; }} s"
# Each is named for where it is wrong: its parameters, its body, and the entry that is reported.
HIDDEN = {
    "zero": ("x: f64, y: f64", "square(x, y == 0.0) + y", "x"),
    "minus_one": ("x: f64, y: f64", "square(x, y == -1.0) * y", "x"),
    "tie": ("x: f64, y: f64, z: f64", "square(x, y == z) + y * z", "x"),
    "tiny": ("x: f64", "if x.abs() < 1e-6 { stop(x) } else { x.sin() }", "x"),
    "large": ("x: f64", "square(x, x < -500.0)", "x"),
    "negative": ("x: f64, n: i32", "square(x, n < 0)", "x"),
    "flags": ("x: f64, a: bool, b: bool, c: bool, d: bool", "square(x, a && !b && c && d)", "x"),
    "empty": ("w: &[u8], x: f64", "square(x, w.is_empty())", "x"),
    "single": ("x: &[f64]", "square(x[0], x.len() == 1)", "x[0]"),
    "long": ("x: &[f64]", SUM.format("square(x[i], i == 32)"), "x[32]"),
    "faint": (
        "x: &[f64]",
        SUM.format("x[i] + if i == 40 { 1e-4 * stop(x[i]) } else { 0.0 }"),
        "x[40]",
    ),
    "uneven": ("x: &[f64], y: &[f64]", "square(x[0], x.len() > y.len())", "x[0]"),
    "positive": ("x: &[f64; 12]", "square(x[5], x.iter().all(|v| *v > 0.0))", "x[5]"),
    "sorted": ("x: &[f64; 9]", "square(x[5], (1..9).all(|i| x[i - 1] < x[i]))", "x[5]"),
    "cube": (
        "x: &[f64], n: usize",
        "assert!(n > 1 && x.len() == n * n * n); square(x[0], n > 2)",
        "x[0]",
    ),
    "ragged": (
        "x: &Vec<Vec<f64>>",
        SUM.format("if x[i].len() > 8 { square(x[i][8], true) } else { 0.0 }"),
        "x[0][8]",
    ),
    "variant": ("x: &Option<f64>", "match x { Some(v) => square(*v, true), _ => 1.0 }", "x.Some.0"),
}
AWKWARD = {
    "norm": ("x: &[f64]", "let t: f64 = {" + SUM.format("x[i] * x[i]") + "}; t.sqrt()"),
    "relu": ("x: &[f64], w: &[f64]", SUM.format("(x[i] * w[i]).max(0.0)")),
    "median": ("x: f64, y: f64, z: f64", "x.min(y).max(x.max(y).min(z))"),
    "cancelling": ("x: f64", "(1.0 - x.cos()) / (x * x)"),
    "saturated": ("x: f32", "x.sinh() / x.cosh()"),
    "power": ("x: f64, y: f64", "x.powf(y)"),
}


def functions(table):
    lines = []
    for name, (parameters, body, *_) in table.items():
        types = [parameter.split(": ")[1] for parameter in parameters.split(", ")]
        kinds = ["Const" if "f" not in t else "Duplicated" if "&" in t else "Active" for t in types]
        lines += [f"#[autodiff_reverse(d_{name}, {', '.join(kinds)}, Active)]"]
        real = "f32" if "f32" in types else "f64"
        lines += [f"fn {name}({parameters}) -> {real} {{ {body} }}"]
    return "\n".join(lines)


def source(body, *directives):
    return "".join(f"//@ gradcheck{': ' * bool(line)}{line}\n" for line in directives) + HEAD + body


RIGHT = {"right": ("x: f64", "x * x")}
WRONG = {"wrong": ("x: f64", "square(x, true)")}
OPAQUE = "\n#[autodiff_forward(d_apply, Const, Dual, Dual)]\n"
OPAQUE += "fn apply(f: &dyn Fn(), x: f64) -> f64 { x * x }\n"
CRASHES = """
#[autodiff_forward(d_swap, Dual, Dual)]
fn swap(x: &mut f64) -> f64 {
    let cell = unsafe { std::sync::atomic::AtomicU64::from_ptr((x as *mut f64).cast()) };
    f64::from_bits(cell.swap((*x * 2.0).to_bits(), std::sync::atomic::Ordering::SeqCst))
}
"""
SIZES = {
    "many": ("x: &[f64]", SUM.format("x[i] * x[i].sin()")),
    "one_of_many": ("x: &[f64]", SUM.format("square(x[i], i == 2777)")),
}
RANGES = {
    "inside": ("x: f64, n: i32", "square(x, x < 2.0 || x >= 3.0 || n < 1 || n > 40)"),
    "at_the_end": ("x: f64, n: i32", "square(x, n == 4000)"),
    "related": ("x: &[f64], n: usize", "square(x[0], x.len() != 2 * n + 1)"),
}
TESTS = {
    "hidden.rs": source(functions(HIDDEN), ""),
    "awkward.rs": source(functions(AWKWARD), ""),
    "sizes.rs": source(functions(SIZES), *(f"{name}(x=[-1..1; 4096])" for name in SIZES)),
    "ranges.rs": source(
        functions(RANGES),
        "inside(x=2..3, n=1..=40)",
        "at_the_end(n=0..=4000)",
        "related(x=[_; 2 * n + 1])",
    ),
    "crash.rs": source(functions(RIGHT) + CRASHES + functions(WRONG), ""),
    "waived.rs": source(
        functions(RIGHT | WRONG) + OPAQUE, 'd_wrong waive="known"', 'apply waive="dyn"'
    ),
    "named.rs": source(functions(RIGHT | WRONG), "d_right"),
    "flat.rs": source(functions({"flat": ("x: f64", "x.floor()")}), ""),
    "unreached.rs": source(
        functions({"far": ("x: f64", "if x > 9.0 { x.sin() } else { x }")}), "far(x=1..2)"
    ),
    # The IR declines at a call out of the module, and the differences are mostly swamped.
    "doubtful.rs": source(
        functions({"rare": ("x: f64", "opaque(); if x > -1.5 { 1e15 + stop(x) } else { x * x }")})
        + "\n#[inline(never)] fn opaque() { unsafe { getpid() }; }"
        + '\nextern "C" { fn getpid() -> i32; }',
        "",
    ),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory, bundled):
    project = Project(tmp_path_factory.mktemp("points"))
    for name, text in TESTS.items():
        project.write(f"codegen/{name}", text)
    by_derivative = (DATA / "verdicts" / name for name in ("xfail_two.rs", "lost_derivative.rs"))
    for path in (*(DATA / "points").iterdir(), *by_derivative):
        project.write(f"codegen/{path.name}", path.read_bytes())
    return project


@pytest.fixture(scope="module")
def ran(project):
    return project.run("codegen", env={"HARNESS_DEBUGGER": "none"})


def derivatives(ran, name):
    return {each["name"]: each for each in ran.tests[f"codegen/{name}"]["derivatives"]}


def states(ran, name):
    return {key: each["state"] for key, each in derivatives(ran, name).items()}


@pytest.mark.parametrize(
    ("name", "signatures", "blame"),
    [
        ("chunks.rs", ["d_blocks, d(return)/d(a[0])"], "test"),
        ("guarded.rs", ["d_guarded, d(return)/d(a[0])"], "test"),
        ("both_flags.rs", ["d, d(return)/d(x)"], "source"),
        ("near_zero.ll", ["fwddiffef, d(return)/d(x)"], "source"),
        ("special_points.rs", ["d_soft, d(return)/d(a)", "t_softplus, d(return)/d(x)"], "source"),
        ("rare_conclusive.rs", ["d, d(return)/d(x)"], "source"),
        ("const_slice_is_written.rs", ["d_f, a write to w[0]"], ""),
        ("odd_one_out.rs", ["t_dose, d(return)/d(c)", "d_dose, d(return)/d(n)"], "compiler"),
    ],
)
def test_each_wrong_derivative_is_named_and_blamed(ran, name, signatures, blame):
    failed = [each for each in derivatives(ran, name).values() if each["state"] == "failed"]
    found = [(each["failure"]["signature"], each["blame"]) for each in failed]
    assert found == [(f"wrong-gradient: {signature}", blame) for signature in signatures]


def test_where_both_modes_are_wrong_neither_is_the_odd_one_out(ran):
    said = str(ran.tests["codegen/odd_one_out.rs"]["failure"]["evidence"])
    assert "Both modes are wrong" in said and "the differences agree" not in said


def test_a_read_of_unwritten_memory_shows(ran):
    assert ran.kinds["codegen/unwritten_cache.rs"] == "run-failure"


@pytest.mark.parametrize("name", ["matvec.rs", "ripple.rs", "sigmoid32.rs", "awkward.rs"])
def test_right_derivatives_raise_no_alarm(ran, name):
    assert set(states(ran, name).values()) == {"passed"}, derivatives(ran, name)


@pytest.mark.parametrize("name", HIDDEN)
def test_a_derivative_that_is_wrong_in_one_place_is_found(ran, name):
    failure = derivatives(ran, "hidden.rs")[f"d_{name}"]["failure"] or {}
    assert failure.get("signature") == f"wrong-gradient: d_{name}, d(return)/d({HIDDEN[name][2]})"


def test_a_large_point_is_narrowed_to_one_entry(ran):
    many, one = derivatives(ran, "sizes.rs").values()
    assert (many["state"], many["sizes"]) == ("passed", [4096, 4096])
    assert one["failure"]["signature"].endswith("d(return)/d(x[2777])")


def test_a_range_is_never_left_and_its_ends_are_tried(ran):
    expected = {"d_inside": "passed", "d_at_the_end": "failed", "d_related": "passed"}
    assert states(ran, "ranges.rs") == expected


def test_a_compiler_crash_hides_no_other_derivative(ran):
    found = derivatives(ran, "crash.rs")
    kinds = {name: each["failure"] and each["failure"]["kind"] for name, each in found.items()}
    assert kinds == {"d_right": None, "d_swap": "enzyme-error", "d_wrong": "wrong-gradient"}


@pytest.mark.parametrize(("name", "reason"), [("waived.rs", "known"), ("named.rs", "only other")])
def test_what_a_test_leaves_out_is_listed(ran, name, reason):
    right, wrong, *_ = derivatives(ran, name).values()
    assert (ran.verdicts[f"codegen/{name}"], right["state"]) == ("pass", "passed")
    assert (wrong["state"], wrong["waived"], reason in wrong["reason"]) == ("unchecked", True, True)


def test_a_pass_says_what_it_did_not_see(ran):
    assert derivatives(ran, "flat.rs")["d_flat"]["all_zero"]
    assert "the Jacobian of d_flat is all zeros" in ran.out
    far = derivatives(ran, "unreached.rs")["d_far"]
    line = TESTS["unreached.rs"].count("\n") + 1
    assert (far["branches"], far["unreached"]) == ([1, 2], [f"unreached.rs:{line} in far"])


def test_a_few_conclusive_points_among_many_do_not_pass(ran):
    test = ran.tests["codegen/doubtful.rs"]
    assert test["verdict"] == "skip" and "points were conclusive for d_rare" in test["reason"]


def test_a_known_failure_hides_no_other_and_a_lost_derivative_does_not_pass(ran, project):
    names = ["codegen/xfail_two.rs", "codegen/lost_derivative.rs"]
    assert ran.verdicts[names[0]] == "xfail"
    new = project.run(*names, "--gradcheck", env={"RUST_NEW": "1"})
    assert new.verdicts == dict(zip(names, ("fail", "skip"), strict=True))
    assert states(new, "xfail_two.rs") == {"d_known": "failed", "d_other": "failed"}
    assert states(new, "lost_derivative.rs") == {"d_a": "passed", "d_b": "unchecked"}

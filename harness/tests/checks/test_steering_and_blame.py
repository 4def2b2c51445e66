"""What the function's own IR adds to a gradient check: steering, coverage and blame."""

import re

import pytest

from harness.tests.support.project import DATA, Project

LEVELS = ("O0", "O3")
HIDDEN, OPINIONS = (
    (DATA / f"steering/{name}.rs").read_text() for name in ("hidden", "second_opinion")
)
UNREACHED_RUST = """
//@ autodiff: Enable
//@ edition: 2021
//@ opt-level: 0 3
//@ gradcheck
//@ gradcheck: bounded(x=1..2)
#![feature(autodiff)]
use std::autodiff::*;
#[inline(never)]
fn helper(x: f64) -> f64 {
    if x.sin() * x.cos() > 0.75 { x.exp() } else { x * x } // impossible
}
#[autodiff_forward(d_caller, Dual, Dual)]
fn caller(x: f64) -> f64 { helper(x) + x }
#[autodiff_forward(d_bounded, Dual, Dual)]
fn bounded(x: f64) -> f64 {
    if x > 3.0 { ((x * 1e12) as i64 as f64).sin() } else { x * x } // out of range
}
#[autodiff_forward(d_tidy, Dual, Const, Dual)]
fn tidy(a: &[f64], n: usize) -> f64 {
    assert!(n < 50);
    if a[n] > 80.0 { a[0].sin() } else { a[n].clamp(-90.0, 70.0) * a.len().min(900) as f64 }
}
fn main() {}
""".lstrip()
UNREACHED_C = """
//@ gradcheck
#include <math.h>
double __enzyme_autodiff(void *, ...);
double f(double x) {
  if (x > 700 && x < 701) return sin(x);
  if (sin(x) * cos(x) > 0.75) return exp(x); // impossible
  return x * x;
}
double df(double x) { return __enzyme_autodiff((void *)f, x); }
""".lstrip()
LLVM = """
;@ gradcheck
declare double @__enzyme_fwddiff(...)
declare double @llvm.sin.f64(double)
declare double @llvm.cos.f64(double)
define double @df(double %x) {
  %d = call double (...) @__enzyme_fwddiff(ptr @f, double %x, double 1.0)
  ret double %d
}
""".lstrip()
UNREACHED_LLVM = """
define double @f(double %x) {
  %s = call double @llvm.sin.f64(double %x)
  %c = fcmp ogt double %s, 2.0
  %y = select i1 %c, double %x, double %s ; impossible
  ret double %y
}
"""
RULE = """
define double @f(double %x) {
  %y = call double @g(double %x)
  ret double %y
}
define double @g(double %x) noinline !enzyme_derivative !0 {
  %y = call double @llvm.sin.f64(double %x)
  ret double %y
}
define { double, double } @dg(double %x, double %dx) {
  %y = call double @llvm.sin.f64(double %x)
  %slope = call double @llvm.cos.f64(double %x)
  %above = fcmp ogt double %x, 61.0
  %below = fcmp olt double %x, 61.5
  %within = and i1 %above, %below
  %given = select i1 %within, double 0.0, double %slope
  %d = fmul double %given, %dx
  %half = insertvalue { double, double } undef, double %y, 0
  %both = insertvalue { double, double } %half, double %d, 1
  ret { double, double } %both
}
!0 = !{ptr @dg}
"""
DECLINED = """
declare i32 @getpid()
define double @f(double %x) {
  %unused = call i32 @getpid() nofree nounwind "enzyme_inactive"
  %big = fmul double %x, 1.0e12
  %whole = fptosi double %big to i64
  %y = sitofp i64 %whole to double
  ret double %y
}
""".lstrip()


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ir"))
    sources = {
        "hidden.rs": HIDDEN,
        "opinions.rs": OPINIONS,
        "unreached.rs": UNREACHED_RUST,
        "unreached.c": UNREACHED_C,
        "unreached.ll": LLVM + UNREACHED_LLVM,
        "rule.ll": LLVM + RULE,
        "declined.ll": LLVM + DECLINED,
    }
    for name, source in sources.items():
        project.write(f"codegen/{name}", source)
    return project.run("codegen")


def derivatives(ran, test):
    return {each["name"]: each for each in ran.tests[f"codegen/{test}"]["derivatives"]}


def only(ran, test):
    (derivative,) = derivatives(ran, test).values()
    return derivative


def line_of(source, comment):
    return source[: source.index(comment)].count("\n") + 1


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", re.findall(r"\((d_\w+),", HIDDEN))
def test_a_branch_that_no_usual_point_takes_is_found(ran, name, level):
    found = derivatives(ran, f"hidden.rs#{level}")[name]
    assert (found["state"], found["blame"]) == ("failed", "source")


def sections():
    """Each derivative, with the blame that the comment above it names."""
    for section in re.split(r"^// (?=Right|Wrong)", OPINIONS, flags=re.M)[1:]:
        blame = re.match(r"Wrong, through the (\w+)|", section)[1]
        yield from ((name, blame) for name in re.findall(r"\(([dt]_\w+),", section))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("name", "blame"), list(sections()))
def test_the_second_opinion_acquits_or_blames(ran, name, blame, level):
    found = derivatives(ran, f"opinions.rs#{level}")[name]
    assert (found["state"], found.get("blame") or None) == ("failed" if blame else "passed", blame)


@pytest.mark.parametrize("level", LEVELS)
def test_an_unreached_branch_is_named_but_not_a_panic_or_a_branch_of_std(ran, level):
    found = derivatives(ran, f"unreached.rs#{level}")
    assert {each["state"] for each in found.values()} == {"passed"}
    assert {name: each.get("unreached") or [] for name, each in found.items()} == {
        "d_caller": [f"unreached.rs:{line_of(UNREACHED_RUST, 'impossible')} in helper"],
        "d_bounded": [f"unreached.rs:{line_of(UNREACHED_RUST, 'out of range')} in bounded"],
        "d_tidy": [],
    }
    assert found["d_caller"]["branches"] == [1, 2]
    assert found["d_tidy"]["branches"][0] == found["d_tidy"]["branches"][1] >= 2


@pytest.mark.parametrize(
    ("test", "source"), [("unreached.c", UNREACHED_C), ("unreached.ll", LLVM + UNREACHED_LLVM)]
)
def test_an_unreached_branch_is_named_in_other_languages(ran, test, source):
    assert only(ran, test)["unreached"] == [f"{test}:{line_of(source, 'impossible')} in f"]


def test_the_branches_of_a_custom_rule_are_reached_and_it_is_blamed(ran):
    assert only(ran, "rule.ll")["blame"] == "source"
    assert "a rule for `g`" in str(ran.tests["codegen/rule.ll"]["failure"])


def test_where_the_interpreter_declines_the_differences_decide(ran):
    found = only(ran, "declined.ll")
    assert (found["state"], found.get("blame", "")) == ("failed", "")
    assert "but differences give" in found["reason"]

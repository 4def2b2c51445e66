"""`harness reduce` on derivatives that are wrong, or die, with the real compilers."""

import re
import subprocess
from textwrap import dedent

import pytest

from harness import cli
from harness.base import limits
from harness.tests.support import samples

POSITIVE = """
    #[inline(never)]
    pub fn positive(t: f64) -> Option<f64> { if t > 0.1 { Some(t) } else { None } }
"""
# `d_known` is pinned already, and `d_energy` is wrong in one revision.
MODEL = f"""
    //@ edition: 2021
    //@ autodiff: Enable
    //@ revisions: safe risky
    //@ gradcheck: points=2
    //@ xfail: wrong-gradient "d_known"
    #![feature(autodiff)]
    {POSITIVE}
    #[std::autodiff::autodiff_reverse(d_known, Active, Active)]
    fn known(a: f64) -> f64 {{ positive(a).unwrap_or(0.0) }}

    mod physics {{
        pub struct World {{ masses: Vec<f64>, steps: usize }}

        #[std::autodiff::autodiff_reverse(d_energy, Duplicated, Active, Active)]
        fn energy(world: &World, drag: f64) -> f64 {{
            let loss = drag * world.steps as f64;
            #[cfg(safe)]
            let mass = world.masses[1];
            #[cfg(risky)]
            let mass = super::positive(world.masses[1]).unwrap_or(0.0);
            mass - loss
        }}
    }}
    fn main() {{}}
"""
COMPLEX = """
    //@ opt-level: 2
    #include "quotient.h"
    double __enzyme_autodiff(void *, ...);
    struct Cell { char tag; double mass; };
    double cost(const Cell *cell) {
      double mass;
      mass = cell->mass;
      return QUOTIENT(mass) + cell->tag;
    }
    //@ skip-filecheck
    void gradient(Cell *cell, Cell *slope) { __enzyme_autodiff((void *)cost, cell, slope); }
"""
RULE_DIES = """
    //@ gradcheck
    double __enzyme_fwddiff(void *, ...);
    double square(double x) { return x * x; }
    struct dual { double value, tangent; };
    struct dual rule(double x, double dx) { __builtin_trap(); }
    void *__enzyme_register_derivative_square[] = {square, rule};
    double f(double x, double y) { return square(x) - y; }
    double slope(double x) { return __enzyme_fwddiff(f, x, 1.0, x, 0.0); }
"""
WRONG_RULE = """
    ;@ gradcheck
    declare double @__enzyme_fwddiff(...)
    define double @g(double %x) !enzyme_derivative !0 {
      %y = fmul double %x, %x
      ret double %y
    }
    define { double, double } @dg(double %x, double %dx) {
      %y = fmul double %x, %x
      %t = fmul double %x, %dx
      %half = insertvalue { double, double } zeroinitializer, double %y, 0
      %both = insertvalue { double, double } %half, double %t, 1
      ret { double, double } %both
    }
    define i32 @bystander() {
      ret i32 4
    }
    define double @slope(double %x) {
      %d = call double (...) @__enzyme_fwddiff(ptr @g, double %x, double 1.0)
      ret double %d
    }
    !0 = !{ptr @dg}
"""


@pytest.fixture
def reduce(project, monkeypatch, capsys):
    """In this process, so that the IR of a reduced source is only pruned."""
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(limits, "REDUCE_WRONG_IR_SECONDS", 0.0)
    monkeypatch.setenv("HARNESS_DEBUGGER", "none")

    def run(*arguments):
        status = cli.main(["reduce", "-o", "a bug", "--toolchain", "bundled", *arguments])
        return status, "".join(capsys.readouterr())

    return run


def code_of(text):
    return [line for line in text.splitlines() if line.strip() and not line.startswith("//")]


def reproduce(project):
    done = subprocess.run([project.root / "a bug/reproduce.sh"], cwd="/", capture_output=True)
    return done.returncode, (done.stdout + done.stderr).decode()


def test_a_wrong_gradient_becomes_a_test_a_program_and_a_report(project, reduce):
    project.write("codegen/model.rs", dedent(MODEL).replace("\n", "\r\n").encode())
    status, said = reduce("codegen/model.rs")
    assert status == 0, said
    assert "model.rs#risky: physics::d_energy gives" in said
    assert "The plain program fails in a linked build." in said
    reduced = (project.root / "a bug/reduced.rs").read_text()
    assert len(code_of(reduced)) <= 14
    assert not re.search("known|drag|steps|cfg|physics", reduced)
    assert "//@ gradcheck: d_energy(world=[[1.0]])\n" in reduced
    ran = project.run("a bug")
    assert ran.verdicts == {"reduced.rs": "xfail", "reduced.ll": "xfail"}
    assert [one["blame"] for one in ran.tests["reduced.rs"]["derivatives"]] == ["compiler"]
    report = (project.root / "a bug/report.md").read_text()
    plain = (project.root / "a bug/plain/main.rs").read_text()
    parts = (plain, "got 0, not 1.0", "right:  1\ngot:    0", "enzyme-ad: 0.0.14", "rustc main.rs")
    assert all(part in report for part in parts)
    assert "harness-reduce-" not in report


def test_cpp_keeps_what_makes_its_function_defined(project, reduce):
    project.write("quotient.h", "#define QUOTIENT(x) __real__(2.0 / __builtin_complex(1.0, x))\n")
    project.write("t.cpp", COMPLEX)
    status, said = reduce("t.cpp")
    assert (status, "--gradcheck checks its numbers too" in said) == (2, True)
    assert reduce("t.cpp", "--gradcheck")[0] == 0
    reduced = (project.root / "a bug/reduced.cpp").read_text()
    assert "QUOTIENT(cell->mass)" in reduced
    assert "include" not in reduced
    assert project.run("a bug/reduced.cpp").only["verdict"] == "xfail"
    status, printed = reproduce(project)
    assert status == 1
    assert re.fullmatch(r"got \S+, and it should be -1\.0\n", printed)


def test_a_derivative_that_dies_goes_on_dying_where_its_function_returns(project, reduce):
    project.write("t.c", RULE_DIES)
    assert reduce("t.c")[0] == 0
    reduced = (project.root / "a bug/reduced.c").read_text()
    assert '//@ xfail: run-failure "the test program died by SIG' in reduced
    assert "double f(double x) { return square(x); }" in reduced
    assert project.run("a bug/reduced.c").only["verdict"] == "xfail"
    assert reproduce(project)[0] > 128


def test_in_ir_a_wrong_rule_is_not_made_wrong_in_another_way(project, reduce):
    project.write("t.ll", WRONG_RULE)
    status, said = reduce("t.ll", "--budget", "2")
    assert (status, "The source is at fault" in said) == (0, True)
    reduced = (project.root / "a bug/reduced.ll").read_text()
    assert ("bystander" in reduced, "fmul double %x, %dx" in reduced) == (False, True)
    assert project.run("a bug/reduced.ll").only["verdict"] == "xfail"


def test_a_package_s_derivative_becomes_one_file(project, reduce):
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    project.write(
        "orbit/Cargo.toml", package.format("orbit") + '[dependencies]\ndep.path = "dep"\n'
    )
    project.write("orbit/dep/Cargo.toml", package.format("dep"))
    project.write("orbit/dep/src/lib.rs", POSITIVE)
    project.write("orbit/src/lib.rs", "#![feature(autodiff)]\npub mod pull;\npub fn spare() {}\n")
    project.write(
        "orbit/src/pull.rs",
        """
        #[std::autodiff::autodiff_reverse(d_pull, Active, Active)]
        pub fn pull(r: f64) -> f64 { dep::positive(r).unwrap_or(0.0) }
        """,
    )
    status, said = reduce("orbit", "--budget", "0.001")
    assert status == 0, said
    assert "spare" not in (project.root / "a bug/reduced.rs").read_text()
    (project.root / "orbit").rename(project.root / ".gone")
    assert project.run("a bug/reduced.rs").only["verdict"] == "xfail"
    # The call is made inside the module, which no edit had time to unwrap.
    assert "The plain program fails in a linked build." in said


def test_a_main_that_fails_is_laid_to_its_derivative_or_else_to_the_test(project, reduce):
    main = "//@ execute\n//@ skip-filecheck\n{}\nint main(void) {{ return slope(3) != 7; }}\n"
    dies = dedent(RULE_DIES).replace("//@ gradcheck", "")
    project.write("dies.c", main.format(dies))
    status, said = reduce("dies.c", "--budget", "0.001")
    assert (status, "its `main` fails, and the gradient check finds this" in said) == (0, True)
    project.write("right.c", main.format(re.sub(".*__enzyme_register.*", "", dies)))
    status, said = reduce("right.c")
    assert (status, "finds no derivative wrong, so suspect the test" in said) == (2, True)


def test_what_is_right_or_would_be_overwritten_is_refused(project, reduce):
    project.write("t.ll", samples.LLVM)
    status, said = reduce("t.ll", "--derivative", "d_absent")
    assert (status, "no failure of `d_absent`" in said, "diffewave passed" in said) == (
        2,
        True,
        True,
    )
    project.write("a bug/reduced.c", RULE_DIES)
    status, said = reduce("a bug/reduced.c")
    assert (status, "would overwrite the test" in said) == (2, True)

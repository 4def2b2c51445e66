"""Real derivatives, damaged in their IR: each kind of fault is found, and named."""

import re
from dataclasses import replace

import pytest

from harness import discovery
from harness.checks.gradients import checker, driver, request
from harness.model.options import Options
from harness.model.results import CheckState, Kind
from harness.modes import codegen
from harness.runner import Runner

TEST = """//@ autodiff: Enable,NoPostopt
//@ gradcheck
#![feature(autodiff)]
use std::autodiff::*;
#[autodiff_reverse(d_wave, Duplicated, Active)]
#[autodiff_forward(t_wave, Dual, Dual)]
#[no_mangle] #[inline(never)] fn wave(x: &f64) -> f64 { x.sin() }
#[autodiff_forward(t_lanes, 2, Dual, DualOnly)]
#[no_mangle] #[inline(never)] fn lanes(x: f64) -> f64 { x.exp() }
#[autodiff_reverse(d_swamped, Active, Active)]
#[autodiff_forward(t_swamped, Dual, Dual)]
#[no_mangle] #[inline(never)] fn swamped(x: f32) -> f32 { 1e9 + x.sin() }
fn main() {}
"""


@pytest.fixture(scope="module")
def damaged(tmp_path_factory, bundled):
    """Gives the check's result with one substitution made in one function."""
    path = tmp_path_factory.mktemp("damage") / "codegen" / "test.rs"
    path.parent.mkdir()
    path.write_text(TEST)
    with Runner(bundled, Options()) as runner:
        job = runner.job(*discovery.discover([path]))
        build = codegen.build_ir(job)
        source = driver.read(job, build)
        compiled = driver.compile(job, build, source, source.functions, job.folder / "driver")
        sound = compiled.output.read_text()

        def check(asked, function, pattern, replacement, second_opinion=True):
            body = re.search(rf"^define [^\n]*@{function}\(.*?^}}", sound, re.M | re.S)[0]
            changed, count = re.subn(pattern, replacement, body, count=1)
            assert count, body
            compiled.output.write_text(sound.replace(body, changed))
            (order,) = checker.orders_of(job)
            order = replace(order, request=request.parse(asked))
            built = driver.Driver.link(job, compiled, source.functions)
            built = built if second_opinion else replace(built, program=None)
            (found,) = checker.examine(job, [built], [order]).checks
            return found

        yield check


COS = r"(%\S+) = (.*@llvm.cos.(f\d\d)\((float|double) .*)"


def scaled(factor):
    return COS, rf"%true = \2\n\1 = fmul \4 %true, {factor}"


@pytest.mark.parametrize(
    ("asked", "function", "damage", "summary", "cause"),
    [
        ("wave", "diffewave", scaled("-1.0"), "d_wave gives d(return)/d(x)", "sign is flipped"),
        ("wave", "diffewave", scaled("2.0"), "d_wave gives", "are 2 times"),
        ("wave", "diffewave", scaled("1.000001"), "d_wave gives", "agree with t_wave"),
        ("wave", "fwddiffewave", scaled("0.0"), "t_wave gives", "All is zero"),
        (
            "wave",
            "fwddiffewave",
            (r'(%"[^"]*\'ipl") = load.*', r"\1 = fadd double 1.0, 0.0"),
            "t_wave gives",
            "seed is ignored",
        ),
        (
            "wave",
            "diffewave",
            (r'= load double, ptr %"x\'".*', "= fadd double 0.0, 0.0"),
            "in the shadow of x",
            "stored in the shadow, not added",
        ),
        (
            "lanes",
            "fwddiffe2lanes",
            (r'(extractvalue \[2 x double\] %"x\'"), 1', r"\1, 0"),
            "lane 1 of t_lanes",
            "Only 1 of 2 lanes",
        ),
        ("wave", "diffewave", ("llvm.sin", "llvm.cos"), "as the primal value of return", None),
        ("swamped", "diffeswamped", scaled("-1.0"), "but the function's IR gives", "flipped"),
    ],
)
def test_the_fault_is_named(damaged, asked, function, damage, summary, cause):
    failure = damaged(asked, function, *damage).failure
    assert failure.kind is Kind.WRONG_GRADIENT
    assert summary in failure.summary
    causes = [block.text for block in failure.evidence if block.title == "the likely cause"]
    assert cause in causes[0] if cause else not causes


def test_a_tolerance_admits_an_error_below_it_and_no_other(damaged):
    assert damaged("wave tolerance=1e-2", "diffewave", *scaled("1.001")).state is CheckState.PASSED
    assert damaged("wave tolerance=1e-4", "diffewave", *scaled("1.001")).state is CheckState.FAILED


def test_with_no_second_opinion_the_modes_are_held_against_each_other(damaged):
    found = damaged("swamped", "diffeswamped", *scaled("-1.0"), second_opinion=False)
    assert "but the other mode gives" in found.failure.summary


def test_modes_that_agree_do_not_pass_where_differences_are_blind(damaged):
    found = damaged("swamped", "diffeswamped", *scaled("1.0"), second_opinion=False)
    assert (found.state, "too noisy" in found.reason) == (CheckState.UNCHECKED, True)


def test_a_derivative_that_dies_is_a_run_failure_with_a_replay(damaged, monkeypatch):
    monkeypatch.setenv("HARNESS_DEBUGGER", "none")
    failure = damaged("wave(x=0.5)", "diffewave", r"ret .*", "unreachable").failure
    assert failure.kind is Kind.RUN_FAILURE
    assert failure.summary.startswith("d_wave died by SIG")
    assert failure.evidence[-1].text == "//@ gradcheck: d_wave(x=0.5)"

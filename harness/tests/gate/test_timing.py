"""The statistics are tested on seeded numbers. No test here asserts how fast anything ran."""

import json
import random
from dataclasses import replace

import pytest

from harness.base.errors import Exit
from harness.gate import ratio
from harness.gate.ratio import Ratio
from harness.gate.timing import Timed, Timing, unlike_builds
from harness.reports import timing
from harness.tests.support import samples
from harness.tests.support.project import DATA
from harness.tests.support.runs import TOOLCHAIN


def noisy(seed, slowdown, tests=4, rounds=10):
    """Times with a floor, a long tail, and rounds in which the whole machine is busy."""
    chance = random.Random(seed)
    load = [chance.choice((1, 1, 1.5)) for _ in range(rounds)]

    def times(floor):
        return [
            tuple(floor * busy * by * (1 + chance.expovariate(10)) for by in (1, slowdown))
            for busy in load
        ]

    return [times(chance.uniform(0.05, 0.5)) for _ in range(tests)]


@pytest.mark.parametrize("truth", [1, 1.3])
def test_the_true_ratio_is_rarely_rejected(truth):
    rejected = sum(not ratio.is_plausible(noisy(seed, truth), truth) for seed in range(300))
    assert rejected <= 8


@pytest.mark.parametrize("truth", [0.5, 1, 1.3, 3])
def test_the_interval_holds_the_truth_and_is_of_use(truth):
    found = ratio.estimate(noisy(1, truth, tests=10))
    assert truth / 1.15 < found.low < truth < found.high < truth * 1.15
    assert found.measurable == (truth != 1)


def test_too_few_rounds_prove_nothing():
    found = ratio.estimate(noisy(1, 3, tests=1, rounds=4))
    assert (found.low, found.high, found.measurable) == (None, None, False)


def test_equal_times_are_no_change():
    assert not ratio.estimate([[(0.1, 0.1)] * 10] * 3).measurable


@pytest.mark.parametrize(
    ("found", "new", "said"),
    [
        (Ratio(1.05, 0.98, 1.1), 1, "no measurable change (ratio 1.050, 99% interval 0.980 to"),
        (Ratio(3, None, None), 1, "no measurable change (ratio 3.000, too few rounds"),
        (Ratio(1.01, 0.98, 1.1), 3, "in the total, but see 1 marked test"),
        (Ratio(1.3, 1.2, 1.4), 1, "slower: one takes 1.300 times as long"),
        (Ratio(0.5, 0.4, 0.6), 1, "faster"),
    ],
)
def test_conclusions(found, new, said):
    tests = (Timed("t", (1,) * 10, (new,) * 10),)
    assert said in timing.conclusion(Timing(TOOLCHAIN, TOOLCHAIN, 10, tests, {}, found, ()))


def test_unlike_builds_are_warned_of():
    local = replace(TOOLCHAIN, name="stage1", origin="local")
    assert not list(unlike_builds(local, local)) + list(unlike_builds(TOOLCHAIN, TOOLCHAIN))
    for pair in ((local, TOOLCHAIN), (TOOLCHAIN, local)):
        (warning,) = unlike_builds(*pair)
        assert "`stage1` is a local build and `one` a CI build" in warning


def test_only_what_passes_on_both_is_timed(project):
    project.write("codegen/both.ll", samples.LLVM)
    project.write("codegen/neither.ll", samples.BROKEN_LLVM)
    scratch = (DATA / "const_scratch.ll").read_text()
    project.write("codegen/one.ll", scratch + "; CHECK: @diffeenergy\n")
    project.write("crashes/crash.ll", scratch)
    toolchains = ("--toolchains", "enzyme-ad==0.0.14", "enzyme-ad==0.0.16")
    ran = project.harness("timing", *toolchains, "--json", "t.json", "--html", "t.html")
    assert ran.status == Exit.OK and "warning" not in ran.out
    measured = json.loads((project.root / "t.json").read_text())
    (both,) = measured["tests"]
    assert (both["id"], len(both["old"]), len(both["new"])) == ("codegen/both.ll", 10, 10)
    assert measured["ratio"]["value"] == pytest.approx(min(both["new"]) / min(both["old"]))
    assert measured["left_out"]["codegen/one.ll"] == "fail on the old toolchain, pass on the new"
    assert (project.root / "t.html").read_text().count("<circle") == 20

    same = ("--toolchains", "bundled", "bundled")
    nothing = project.harness("timing", "crashes", *same)
    assert nothing.status == Exit.NO_TEST_RAN and "passes by crashing" in nothing.out
    few = project.harness("timing", "codegen/both.ll", *same, "--rounds", 2, "--fail-above", 2)
    assert few.status == Exit.USAGE and "raise --rounds" in few.err


def test_a_local_plugin_against_a_release(project, plugin):
    project.write("codegen/both.ll", samples.LLVM)
    ran = project.harness("timing", "--toolchains", plugin, "bundled", "--rounds", 2)
    assert "is a local build" in ran.out and "assertions on" in ran.out

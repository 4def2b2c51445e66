import json
from dataclasses import replace

import pytest

from harness.base import limits
from harness.base.errors import Exit
from harness.cli import main
from harness.gate import rules
from harness.gate.compare import Change, compare
from harness.model.results import CheckState, write_run
from harness.tests.support import samples
from harness.tests.support.runs import TOOLCHAIN, result, run, run_of

PASSED, FAILED, UNCHECKED = CheckState.PASSED, CheckState.FAILED, CheckState.UNCHECKED
STEADY = result("steady", "pass")


def judged(old, new):
    """The change of one test beside a steady one, and whether compare and the gate refuse it."""
    found = compare(*(run(STEADY, *filter(None, [side])) for side in (old, new)))
    change = found.differences[0].change if found.differences else None
    return change, bool(rules.of_comparison(found).status), bool(rules.of_gate(found).status)


@pytest.mark.parametrize(
    ("old", "new", "change", "is_regression", "blocks"),
    [
        ("pass", "pass", None, False, False),
        ("pass", "xpass", None, False, False),
        ("fail A", "fail A", None, False, False),
        ("fail A", "xfail A", None, False, False),
        ("xfail A", "fail A", None, False, False),
        ("flaky A", "fail A", None, False, False),
        ("fail A", "flaky A", None, False, False),
        ("skip", "skip", None, False, False),
        ("pass", "fail A", Change.NEWLY_FAILING, True, True),
        ("pass", "xfail A", Change.NEWLY_FAILING, True, True),
        ("xpass", "xfail A", Change.NEWLY_FAILING, True, True),
        ("pass", "flaky A", Change.NEWLY_FAILING, True, True),
        ("pass", "flaky", Change.NEWLY_FAILING, True, True),
        ("skip", "fail A", Change.NEWLY_FAILING, True, True),
        (None, "fail A", Change.NEWLY_FAILING, True, True),
        (None, "flaky A", Change.NEWLY_FAILING, True, True),
        ("fail A", "fail B", Change.FAILING_DIFFERENTLY, True, True),
        ("xfail A", "xfail B", Change.FAILING_DIFFERENTLY, True, True),
        ("pass", "skip", Change.NEWLY_SKIPPED, False, True),
        ("xfail A", "skip", Change.NEWLY_SKIPPED, False, True),
        ("pass", None, Change.REMOVED, False, True),
        ("fail A", None, Change.REMOVED, False, True),
        ("skip", None, Change.REMOVED, False, False),
        ("fail A", "pass", Change.FIXED, False, False),
        ("xfail A", "xpass", Change.FIXED, False, False),
        ("flaky A", "pass", Change.FIXED, False, False),
        (None, "xpass", Change.FIXED, False, False),
        ("skip", "pass", Change.NEWLY_RUN, False, False),
        ("skip", "xfail A", Change.NEWLY_RUN, False, False),
        (None, "pass", Change.ADDED, False, False),
        (None, "xfail A", Change.ADDED, False, False),
        (None, "skip", Change.ADDED, False, False),
    ],
)
def test_each_pair_of_verdicts(old, new, change, is_regression, blocks):
    sides = (state and result("t", state) for state in (old, new))
    assert judged(*sides) == (change, is_regression, blocks)


@pytest.mark.parametrize(
    ("old", "before", "new", "after", "change"),
    [
        ("pass", PASSED, "pass", None, Change.CHECK_LOST),
        ("fail A", FAILED, "pass", None, Change.CHECK_LOST),
        ("fail A", PASSED, "fail A", UNCHECKED, Change.CHECK_LOST),
        ("skip", PASSED, "skip", None, Change.CHECK_LOST),
        ("fail A", PASSED, "fail A", FAILED, Change.FAILING_DIFFERENTLY),
        ("pass", None, "pass", PASSED, None),
        ("fail A", UNCHECKED, "fail A", None, None),
    ],
)
def test_a_check_that_goes_or_breaks_blocks(old, before, new, after, change):
    found, _, blocks = judged(
        result("t", old, checks={"gradcheck": before} if before else {}),
        result("t", new, checks={"gradcheck": after} if after else {}),
    )
    assert (found, blocks) == (change, bool(change))


@pytest.fixture
def compared(tmp_path, capsys):
    def call(old, new, *flags):
        write_run(old, tmp_path / "old.json")
        write_run(new, tmp_path / "new.json")
        status = main(["compare", f"{tmp_path}/old.json", f"{tmp_path}/new.json", *map(str, flags)])
        return status, "".join(capsys.readouterr())

    return call


def test_three_failures_each_but_not_the_same_three(compared, tmp_path):
    old = run_of(a="fail A", b="fail A", c="fail A", d="pass")
    new = run_of(a="fail A", b="fail A", c="pass", d="fail A")
    status, text = compared(old, new, "--json", tmp_path / "out.json")
    assert status == Exit.FAILED
    assert "== newly failing: 1\n  * A\n  - d\n" in text
    assert "== fixed: 1\n  * was A\n  - c\n" in text
    written = json.loads((tmp_path / "out.json").read_text())
    listed = [(d["id"], d["change"], d["blocks"]) for d in written["differences"]]
    assert listed == [("d", "newly failing", True), ("c", "fixed", False)]
    assert written["still_failing"] == ["a", "b"]


def test_skipping_is_never_a_clean_result(compared):
    status, text = compared(run_of(a="pass", b="pass"), run_of(a="pass", b="skip"))
    assert status == Exit.OK
    assert text.endswith("no regression in what ran, but 1 newly skipped\n")
    for new in (run_of(a="skip"), run_of(other="pass"), run()):
        assert compared(run_of(a="pass"), new)[0] == Exit.NO_TEST_RAN


def test_says_what_changed_in_the_toolchain_and_the_tests(compared):
    other = replace(TOOLCHAIN, fingerprint="f2", versions={"rustc": "1.96.0"}, features=())
    old = run(result("a", "pass", test_hash="1"), result("b", "pass", test_hash="1"), filecheck="X")
    tests = result("a", "fail A", test_hash="2"), result("b", "pass", test_hash="1")
    _, text = compared(old, run(*tests, toolchain=other, filecheck="Y", harness="9"))
    for said in (
        "rustc: 1.95.0 -> 1.96.0",
        "enzyme: yes -> no",
        "fingerprint: f1 -> f2",
        "- a (the test was edited)",
        "warning: the runs used different versions of 1 test: a\n",
        "harness 0.1.0 and 9",
        "used X, and the new one Y",
    ):
        assert said in text
    assert "warning" not in compared(old, old)[1]


def test_a_huge_derivative_is_diffed_in_part_and_says_so():
    same = "".join(f"line {number}\n" for number in range(limits.DIFFED_IR_LINES))
    old, new = (run(result("a", "pass", derivative_ir=same + end)) for end in "xy")
    assert "only the first" in compare(old, new).differences[0].ir_diff()


def test_a_report_never_overwrites_an_input(compared, tmp_path):
    status, text = compared(run(STEADY), run(STEADY), "--json", tmp_path / "new.json")
    assert status == Exit.USAGE and "would overwrite" in text
    assert "tests" in json.loads((tmp_path / "new.json").read_text())


def test_real_runs_show_the_diff_of_the_derivative(project):
    for name, function in (("old.json", "sin"), ("new.json", "exp")):
        project.write("codegen/wave.ll", samples.LLVM.replace("llvm.sin", f"llvm.{function}"))
        project.harness("run", "--toolchain", "bundled", "--json", name)
    ran = project.harness("compare", "old.json", "new.json")
    assert ran.status == Exit.FAILED
    diff = ran.out.partition("the derivative's IR in codegen/wave.ll")[2].splitlines()
    assert any(line.startswith("  | -") and "@llvm.cos" in line for line in diff)
    assert any(line.startswith("  | +") and "@llvm.exp" in line for line in diff)
    assert "different versions of 1 test" in ran.out

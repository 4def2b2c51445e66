"""Telling bugs apart, and counting them."""

import json
from pathlib import Path

import pytest

from harness.base.errors import Exit, FileError
from harness.fuzz import bugs, grammar
from harness.fuzz.batch import State, Trial
from harness.fuzz.bugs import Ledger
from harness.fuzz.grammar import CONSTRUCTS, Node
from harness.fuzz.programs import Program, Subject
from harness.fuzz.summary import Finding, Summary
from harness.model.results import Failure, Kind, ToolchainInfo
from harness.model.signatures import Mode
from harness.reports import fuzz
from harness.reports.html import fuzz as page

WRONG = '//@ xfail: wrong-gradient "d_f"\n'
REVERSE = Node(CONSTRUCTS["swap.reverse"], ("x",))
ZERO = Node(CONSTRUCTS["update.zero"], ("x",))
BY_HAND = f"""{WRONG}//@ gradcheck
#[std::autodiff::autodiff_reverse(d_f, Duplicated, Active)]
fn flip(v: &mut [f64]) -> f64 {{ v.reverse(); v[0].sin() }}
fn main() {{ for _ in 0..2 {{ assert!(true); }} }}
"""


def trial(*statements, mode=Mode.REVERSE, level="3", state=State.WRONG, failure=None):
    tree = Node(grammar.BODY, (Node(None, statements), "a"))
    return Trial(Subject(Program(tree, level, "&mut [f64]"), mode), state, failure)


def crash(signature):
    return trial(ZERO, state=State.CRASHED, failure=Failure(Kind.SIGNAL, signature, "died"))


@pytest.fixture
def ledger(tmp_path):
    def read(text):
        (tmp_path / "a test.rs").write_bytes(text.encode())
        return Ledger(bugs.read([tmp_path], lambda pin: not pin.provisos))

    return read


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_wrong_result_is_known_by_what_it_needs(ledger, ending):
    known = ledger(f"// Needs: reverse mode, swap.reverse\n{WRONG}".replace("\n", ending))
    assert known.explanation(trial(ZERO, REVERSE)) and known.explanation(trial(REVERSE, level="0"))
    assert not known.explanation(trial(ZERO))
    assert not known.explanation(crash("signal: in f"))
    forward = trial(REVERSE, mode=Mode.FORWARD)
    assert not known.explanation(forward) and known.likeness(forward)


def test_a_bug_of_debug_builds_hides_none_of_release(ledger):
    known = ledger(f"// Needs: reverse mode, debug, swap.reverse\n{WRONG}")
    assert known.explanation(trial(REVERSE, level="0"))
    assert not known.likeness(trial(REVERSE))


def test_a_bug_that_needs_nothing_does_not_hide_all_others(ledger):
    known = ledger(f"// Needs: reverse mode\n{WRONG}")
    assert known.explanation(trial())
    assert not known.likeness(trial(REVERSE))


def test_a_crash_is_known_by_its_signature(ledger):
    known = ledger('// Needs: reverse mode, update.zero\n//@ xfail: signal "in erase"\n')
    assert known.explanation(crash("signal: in erase"))
    assert not known.likeness(crash("signal: in insert"))
    assert not known.likeness(trial(ZERO))


def test_the_most_exact_pin_gets_the_count(ledger, tmp_path):
    (exact := tmp_path / "z.rs").write_text('//@ xfail: signal "in erase"\n')
    assert ledger("//@ xfail: signal\n").explanation(crash("signal: in erase")).path == exact


def test_each_pin_of_a_test_counts_where_it_applies(ledger):
    text = f'// Needs: reverse mode, update.zero\n{WRONG}//@ xfail: signal "in erase"'
    assert ledger(text).explanation(crash("signal: in erase"))
    assert ledger(text).explanation(trial(ZERO))
    assert not ledger(f"{text} if native").explanation(crash("signal: in erase"))


def test_a_test_written_by_hand_is_known_by_the_rust_that_it_uses(ledger):
    known = ledger(BY_HAND)
    assert known.likeness(trial(REVERSE))
    for other in (trial(REVERSE, ZERO), trial(), trial(REVERSE, mode=Mode.FORWARD)):
        assert not known.likeness(other)
    assert not ledger(f"//@ opt-level: 0\n{BY_HAND}").likeness(trial(REVERSE))
    assert not ledger(BY_HAND.replace(WRONG, "")).bugs


def test_a_branch_alone_is_no_likeness(ledger):
    known = ledger(BY_HAND.replace("v.reverse();", "if v[0] > 0.0 {}"))
    condition = Node(CONSTRUCTS["compare.index"], ("n",))
    assert not known.likeness(trial(Node(CONSTRUCTS["branch.then"], (condition, Node(None)))))


def test_a_bad_pin_is_named_with_its_line(ledger):
    with pytest.raises(FileError, match=r"a test\.rs:2"):
        ledger("\n//@ xfail: wrong-gradiant\n")


@pytest.fixture
def summary():
    return Summary(ToolchainInfo("bundled", ""), 1)


def test_a_failure_counts_against_its_culprit_alone(summary):
    summary.count(trial(ZERO, REVERSE), State.WRONG, ["swap.reverse"])
    summary.count(trial(ZERO), State.REFUSED)
    summary.count(trial(ZERO, REVERSE), State.REFUSED)
    summary.count(trial(ZERO, REVERSE), State.RIGHT)
    rows = {row["construct"]: row for row in json.loads(summary.as_json())["table"]}
    counts = {name: [row[state] for state in fuzz.STATES] for name, row in rows.items()}
    assert counts["swap.reverse"] == counts["swap"] == [1, 0, 0, 1]
    assert counts["update.zero"] == [1, 2, 0, 0]
    assert counts["all"] == [1, 2, 0, 1]
    assert "swap.reverse  1/0/0/1" in fuzz.render(summary)


def test_a_run_that_judged_nothing_or_left_failures_does_not_look_clean(summary):
    summary.count(trial(), State.REFUSED)
    assert summary.status is Exit.NO_TEST_RAN
    assert fuzz.conclusion(summary) == "no derivative could be judged"
    summary.count(trial(), State.RIGHT)
    summary.unexamined = 2
    assert fuzz.conclusion(summary) == "no new bug; 2 failures not yet examined"


def test_a_compilers_text_stays_text(summary):
    text = "<img src=x>\x1b[2J"
    summary.findings.append(Finding(Path("a.rs"), State.CRASHED, text, text, "", "3", text, False))
    summary.refusals[text] += 1
    html, terminal = page.render(summary), fuzz.render(summary)
    assert "<img" not in html and "&lt;img" in html and "\x1b" not in html + terminal
    assert "not seen in a linked build" in terminal

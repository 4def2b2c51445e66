"""What is drawn, and the judge of it."""

import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from harness.fuzz import batch, drawing, frames, grammar, shrinking
from harness.fuzz.batch import Bench, State
from harness.fuzz.grammar import CONSTRUCTS, CORE, Node, Scope
from harness.fuzz.programs import SEQUENCES, Program, Subject
from harness.model.results import Kind
from harness.model.signatures import Mode

CALLS = frames.drawn("tests")
SPECIAL = {name for name, construct in CONSTRUCTS.items() if construct not in CORE}
_LISTING = """
from harness.fuzz import drawing, frames
print([drawing.program(7, n).definition("f") for n in range(0, 600, 7)], frames.drawn("7/0"))
"""


def returning(name, *operands, **choices):
    tree = Node(grammar.BODY, (Node(None), Node(CONSTRUCTS[name], operands)))
    return Program(tree, "3", **choices)


def test_a_seed_gives_the_same_programs_in_any_process():
    def listing(hash_seed):
        env = {**os.environ, "PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-c", _LISTING], env=env)

    assert listing("1") == listing("2")


def test_seeds_differ():
    one, other = ({drawing.program(seed, n) for n in range(200, 300)} for seed in (1, 2))
    assert len(one | other) > 190


def test_every_construct_comes_alone_first_and_every_choice_later():
    first = drawing.FIRST_BATCHES * drawing.BATCH
    assert set().union(*(drawing.program(3, n).constructs for n in range(first))) == SPECIAL
    later = [drawing.program(3, n) for n in range(first, first + 480)]
    assert {program.level for program in later} == set("0123")
    assert {program.width for program in later} == {1, 2, 3, 4}
    assert {program.sequence for program in later} == set(SEQUENCES)
    assert {program.is_f32 for program in later} == {False, True}
    attributes = " ".join(Subject(p, mode).attribute("d") for p in later for mode in Mode)
    for activity in ("Const", "Dual", "Active", "Duplicated"):
        assert f" {activity}," in attributes
        assert activity == "Const" or f" {activity}Only)" in attributes


def test_a_smaller_program_names_only_what_is_in_sight():
    for number in range(200, 206):
        candidates = list(shrinking._candidates(Subject(drawing.program(5, number), Mode.REVERSE)))
        assert candidates
        assert all(grammar.fits(one.subject.program.tree, Scope()) for one in candidates)


def test_a_part_is_tried_by_itself_though_it_names_a_closures_argument():
    inner = Node(CONSTRUCTS["libm.tanh"], ("t",))
    statement = Node(CONSTRUCTS["loop.iter"], ("x", "s", inner))
    subject = Subject(
        Program(Node(grammar.BODY, (Node(None, (statement,)), "s")), "3"), Mode.FORWARD
    )
    tried = {candidate.subject.program for candidate in shrinking._candidates(subject)}
    assert returning("libm.tanh", "a") in tried


def test_what_a_call_promises():
    """a * a at 3, with a seed of 1."""
    subject = Subject(returning("arith.mul", "a", "a"), Mode.FORWARD)
    (before, *_) = frames.plainer(CALLS[0], subject)
    exact = [0.0] * (frames.EXACT_SIZE - 11) + [9.0, 0, 0, 0, 0, 6.0, 0, 0, 0, 0, 6.0]

    def judged(y, dy, status=0, returns=True):
        after = list(before)
        after[frames._STARTS["y"]], after[frames._STARTS["dy"]] = y, dy
        return batch._trial(subject, [before], [0, *exact, *after * returns], status)

    assert judged(9.0, 6.0 + 1e-9).state is State.RIGHT
    assert judged(9.0, 6.001).mismatch.place == "dy"
    assert judged(9.0, float("nan")).mismatch.place == "dy"
    assert judged(8.0, 6.0).mismatch.place == "y"
    assert judged(9.0, 6.0, signal.SIGABRT).state is State.WRONG
    hung = judged(0, 0, signal.SIGPROF, returns=False)
    assert (hung.state, hung.hung, hung.frame) == (State.WRONG, True, before)
    assert batch._trial(subject, [before], [], 0).state is State.UNJUDGED


@pytest.fixture
def bench(bundled, tmp_path):
    return Bench(bundled, 60, tmp_path)


def test_the_dual_numbers_and_enzyme_agree_on_each_construct_but_for_its_bugs(bench):
    programs = [drawing.program(1, number) for number in range(len(SPECIAL))]
    trials = bench.judge([Subject(program, Mode.FORWARD) for program in programs], CALLS)
    assert not [t.failure for t in trials if t.failure and t.failure.kind is Kind.COMPILE_ERROR]
    failed = [t for t in trials if t.state in (State.WRONG, State.UNJUDGED)]
    culprits = {min(trial.subject.program.constructs) for trial in failed}
    assert culprits == {"closure.pointer", "vec.nested"}
    assert sum(trial.state is State.RIGHT for trial in trials) > 0.9 * len(trials)


def test_every_signature_is_called_as_rustc_declares_it(bench):
    plain = returning("arith.mul", Node(CONSTRUCTS["slice.index"], ("x", "n")), "a")
    choices = (
        *({"sequence": sequence} for sequence in SEQUENCES),
        *({"is_f32": True}, {"width": 3}, {"constant": "x"}, {"constant": "a"}),
        *({"stores": True}, {"drops_result": True}, {"stores": True, "drops_result": True}),
        *({"width": 2, "stores": True}, {"width": 2, "drops_result": True}),
    )
    subjects = [Subject(replace(plain, **one), mode) for one in choices for mode in Mode]
    trials = bench.judge(subjects, CALLS)
    assert [t.subject.attribute("d") for t in trials if t.state is not State.RIGHT] == []


def test_a_program_that_the_judge_cannot_build_spoils_no_other(bench):
    """The dual numbers have no `to_degrees`."""
    programs = [returning("arith.add", "a", operand) for operand in ("a.to_degrees()", "a")]
    trials = bench.judge([Subject(p, mode) for p in programs for mode in Mode], CALLS)
    assert [trial.state for trial in trials] == [State.UNJUDGED] * 2 + [State.RIGHT] * 2


def test_a_mix_shrinks_to_the_construct_at_fault(bench):
    element = Node(CONSTRUCTS["slice.index"], ("x", "n"))
    statements = (
        Node(CONSTRUCTS["assign.mul"], ("s", Node(CONSTRUCTS["libm.tanh"], (element,)))),
        Node(CONSTRUCTS["swap.reverse"], ("x",)),
        Node(CONSTRUCTS["assign.add"], ("s", Node(CONSTRUCTS["iter.product"], ("x",)))),
    )
    tree = Node(grammar.BODY, (Node(None, statements), "s"))
    program = Program(tree, "3", "&mut [f64; 4]", stores=True)
    (trial,) = bench.judge([Subject(program, Mode.REVERSE)], CALLS)
    smallest = shrinking.shrink(bench, trial, CALLS, lambda: False)[-1]
    assert (smallest.state, smallest.subject.features) == (State.WRONG, {"swap.reverse"})

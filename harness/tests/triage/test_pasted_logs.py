"""Logs in the words of many tools, in every wrapping that a paste may give them."""

import random
import re
from functools import cache

import pytest

from harness.tests.support.pasted import PASTED, entries, failures
from harness.tests.support.project import LOGS
from harness.triage import frames, runners, scan, wrappers
from harness.triage.rules import RULES, Role
from harness.triage.rules.signals import BACKTRACE

BY_TITLE = {one.title: one.text for one in PASTED}
EVERY_LOG = {**BY_TITLE, **{path.stem: path.read_text() for path in sorted(LOGS.glob("*.log"))}}


@pytest.mark.parametrize("log", PASTED, ids=lambda log: log.title)
def test_each_log_gives_its_failures(log):
    assert failures(log.text) == log.failures
    assert bool(log.failures) != log.title.startswith("passing")
    assert all(entry.count == max(1, len(entry.tests)) for entry in entries(log.text))


@pytest.mark.parametrize(
    ("title", "words"),
    [
        ("nested_name", "found for __enzyme_autodiff_demo::d_step"),
        ("nested_name", "argument 2, found ptr %0, type ptr - to arg 1, i64"),
        ("filecheck_ci", "autodiff/pair.rs: expected string not found"),
        ("windows_access", "STATUS_ACCESS_VIOLATION"),
        ("option_twice", "'enzyme-inline'"),
    ],
)
def test_a_summary_keeps_what_a_signature_drops(title, words):
    assert any(words in entry.failure.summary for entry in entries(BY_TITLE[f"reports: {title}"]))


@pytest.mark.parametrize("rule", [*RULES, BACKTRACE], ids=lambda rule: rule.example[:40])
def test_each_rule_is_the_first_to_match_its_example(rule):
    scanner = scan.Scanner()
    lines = rule.example.split("\n")
    assert next(filter(None, map(scanner.first_match, lines)))[0] is rule
    assert [entry.failure.kind for entry in entries(rule.example)] == [rule.kind]


@pytest.mark.parametrize("heading", runners.HEADINGS, ids=lambda heading: heading.example[:40])
def test_each_heading_is_the_first_to_match_its_example(heading):
    assert next(h for h in runners.HEADINGS if re.match(h.pattern, heading.example)) is heading
    assert runners.news(heading.example).act is heading.act


@cache
def unwrapped():
    return {title: failures(text) for title, text in EVERY_LOG.items()}


def each_line(form):
    return lambda text: "".join(f"{form.format(line)}\n" for line in text.splitlines())


def folded(width):
    def fold(text):
        lines = text.splitlines()
        cut = (line[at : at + width] for line in lines for at in range(0, len(line) or 1, width))
        return "".join(f"{piece}\n" for piece in cut)

    return fold


PREFIXES = {example: each_line(example + "{}") for example in wrappers.PREFIXES.values()}
DRESSINGS = {
    "colours": each_line("\x1b[1;31m{}\x1b[0m\x1b[K"),
    "colours, spelt out": each_line("^[[1;31m{}^[[0m"),
    "colours without their escape": each_line("[1;31m{}[0m"),
    "Buildkite": each_line("\x1b_bk;t=1767607200000\x07{}"),
    "CRLF and trailing spaces": each_line("{}  \r"),
    "a code fence": lambda text: f"It says:\n\n```text\n{text}```\n\nAny ideas?\n",
    "no indentation": lambda text: re.sub(r"(?m)^[ \t]+", "", text),
    "CTest": lambda text: each_line("12: {}")(f"Test timeout computed to be: 1500\n{text}"),
}
FOLDS = {f"a terminal of {width} columns": folded(width) for width in (80, 100, 120)}


@pytest.mark.parametrize("name", [*PREFIXES, *DRESSINGS, *FOLDS])
def test_no_wrapper_changes_a_signature(name):
    wrap = {**PREFIXES, **DRESSINGS, **FOLDS}[name]
    assert {title: failures(wrap(text)) for title, text in EVERY_LOG.items()} == unwrapped()


def test_wrappers_nest_in_any_order():
    chance = random.Random(16)
    for title, plain in EVERY_LOG.items():
        for _ in range(3):
            names = chance.sample([*PREFIXES, *[*DRESSINGS][:5]], 3)
            text = plain
            for name in names:
                text = {**PREFIXES, **DRESSINGS}[name](text)
            assert failures(text) == unwrapped()[title], (title, names)


def test_no_failure_hides_another():
    chance = random.Random(16)
    # A bare backtrace, or a shell's word for a signal, is rightly laid to the crash above it.
    whole = [
        log
        for log in PASTED
        if not any(failure.startswith(("signal", "ice: a panic")) for failure in log.failures)
        and not re.search("gdb|vague|tally|stack trace", log.title)
    ]
    for _ in range(400):
        pair = chance.sample(whole, 2)
        found = {entry.failure.signature for entry in entries("".join(log.text for log in pair))}
        wanted = {failure.partition(" <- ")[0] for log in pair for failure in log.failures}
        # A verifier's complaint is told by its `!` alone, so one may be borrowed from above.
        hidden = {one for one in wanted if not any(other.startswith(one) for other in found)}
        assert not hidden, [log.title for log in pair]


def test_a_line_number_is_the_log_s_own_after_wrapped_lines():
    text = FOLDS["a terminal of 80 columns"]("x" * 70 + "y" * 130 + "\nLLVM ERROR: no registers\n")
    assert [entry.line for entry in entries(text)] == [4]


def test_every_summary_alone_is_a_failure_and_beside_a_cause_is_none():
    cause = "opt: a.cpp:1: void f(): Assertion `x' failed."
    for rule in RULES:
        if rule.role is Role.SUMMARY and rule.kind != "toolchain":
            assert failures(f"{cause}\n{rule.example}\n") == ["assertion: `x` in f"], rule.example


def test_a_trace_that_reaches_julia_s_source_is_whole():
    lines = ["abort at /lib/libc.so.6 (unknown line)", "solve at /lib/libfast.so (unknown line)"]
    assert not frames.is_whole(frames.crashing_thread(lines))
    assert frames.is_whole(frames.crashing_thread([*lines, "step at /demo/model.jl:2"]))

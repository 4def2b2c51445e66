"""The Python matcher against LLVM's, on seeded random checks.

For a longer run: python -m harness.tests.filecheck.test_filecheck_fuzz FIRST_SEED COUNT
"""

import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from harness import filecheck
from harness.model.results import CheckState
from harness.toolchains import conda

WORDS = [
    "a",
    "b",
    "ab",
    "A",
    "ba",
    "aab",
    "%1",
    "%12",
    "1",
    "2",
    "-3",
    "0f",
    "x.y",
    "[a]",
    "é",
    "=",
]
ATOMS = [
    "a", "b", "a", "b", ".", ".", " ", "%", "1", "[ab]", "[^a]", "[^ ]", "[0-9]", "[a-b1]", "[]a]",
    "[a-]", "[[:alpha:]]", "[[:space:]]", "[^[:digit:]]", "[[:punct:]]", r"\.", r"\d", r"[\d]", "^",
    "$", "()",
]  # fmt: skip
DENSE_ATOMS = [
    *"aaaaabbbbb......",
    "[ab]",
    "[^a]",
    "(a|ab)",
    "(ab)",
    "(a|b)",
    "[[:space:]]",
    "^",
    "$",
]
REPEATS = ["", "", "", "", "*", "*", "+", "+", "?", "{2} ?", "{0,2}a?", "{1,}b?"]
NUMBERS = [
    "#", "#N:", "#N:", "#N", "#N+1", "#N - 2", "#M:N+1", "#M", "#%x,H:", "#H", "#%d,D:", "#D+4",
    "#%.2u,P:", "#%d,N-5", "@LINE", "@LINE+1", "#@LINE-1", "#N+H",
]  # fmt: skip
SUFFIXES = ["", "", "", "-NEXT", "-SAME", "-NOT", "-DAG", "-DAG", "-LABEL", "-COUNT-2", "{LITERAL}"]
ODD_LINES = [
    "CHECK-EMPTY:", "CHECK-EMPTY:", "COM: CHECK: zzz", "RUN CHECK: a", "XCHECK: zzz", "1CHECK: zzz",
    "CHECK-NXT: zzz", "CHECK : zzz", "CHECK-COUNT-0: a", "CHECK-NOT-DAG: a", "CHECK:", "rev: b",
    "rev-NOT: ab", "CHECK-rev: zzz", "CHECK-DAG{LITERAL}: [a]", "CHECK CHECK: a", "CHECK-EMPTY: a",
]  # fmt: skip
FLAGS = [
    "--strict-whitespace", "--match-full-lines", "--ignore-case", "--enable-var-scope", "-DV=a",
    "--implicit-check-not=ba", "--implicit-check-not={{a+b}}", "--allow-deprecated-dag-overlap",
]  # fmt: skip


def expression(rng, atoms=ATOMS, depth=0):
    def piece():
        nested = rng.random() < 0.25 - depth / 8
        atom = f"({expression(rng, atoms, depth + 1)})" if nested else rng.choice(atoms)
        if atom == "^" or (atom == "$" and rng.random() < 0.8):
            return atom
        return atom + rng.choice(REPEATS)

    branches = rng.choice([1, 1, 1, 2])
    return "|".join("".join(piece() for _ in range(rng.randint(1, 2))) for _ in range(branches))


def part(rng, word):
    """A piece of a pattern, which often matches `word`."""
    roll, name = rng.random(), rng.choice(["V", "V", "W", "$G"])
    loose = rng.choice([".*", ".+", "[^ ]*", "a|ab|.", expression(rng), expression(rng)])
    if roll < 0.5:
        return word
    if roll < 0.68:
        return "{{" + loose + "}}"
    if roll < 0.84:
        return f"[[{name}:{loose}]]"
    if roll < 0.9:
        return f"[[{name}]]"
    if roll < 0.99:
        return f"[[{rng.choice(NUMBERS)}]]"
    return "".join(rng.choices("{{}}[[]]()|*\\-^:a,1", k=rng.randint(1, 8)))


def random_case(seed):
    rng = random.Random(seed)
    return (regex_case, order_case, mixed_case)[seed % 3](rng)


def regex_case(rng):
    """Ambiguous expressions on dense text. The last check fails, showing what was captured."""
    ir = "".join(rng.choices("aaaabbbb1 \n", k=rng.randint(3, 24))) + "\n"
    shapes = ["{{%s}}", "[[V:%s]]", "[[W:%s]]", "{{%s}}"]
    parts = [shape % expression(rng, DENSE_ATOMS) for shape in shapes]
    parts = [one for one in parts if one.startswith("[[V") or rng.random() < 0.6]
    parts += rng.choice([[], [], [], ["[[V]]"], ["b"]])
    last = "CHECK: <[[V]]|[[W]]|[[R]]>"
    checks = [*rng.choice([[], ["CHECK: a"]]), "CHECK: " + "".join(parts), "CHECK: [[R:.*]]", last]
    return "\n".join(checks), ir, ["-DW=none"]


def order_case(rng):
    """Plain patterns that occur often, so that the verdict hangs on the directives."""
    ir = "".join(rng.choices("aabbcd \n\n", k=rng.randint(20, 50)))
    often = ["a", "b", "c", "ab", "{{a+}}", "{{.}}", "{{^}}", "{{$}}", "{{^b}}", "{{a$}}", "{{b*}}"]
    checks = [f"CHECK: {rng.choice(often)}"]
    for suffix in rng.choices([*SUFFIXES, "-DAG", "-NOT", "-EMPTY"], k=rng.randint(1, 6)):
        patterns = {"-EMPTY": [""], "-NOT": ["d", "c", "ab", "{{^a}}", "{{b$}}"]}.get(suffix, often)
        checks.append(f"CHECK{suffix}: {rng.choice(patterns)}")
    flags = [flag for flag in FLAGS if rng.random() < 0.04]
    return "\n".join(checks[rng.random() < 0.2 :]), ir, flags


def mixed_case(rng):
    lines = [rng.choices(WORDS, k=rng.choice([0, 1, 2, 3, 4, 6])) for _ in range(rng.randint(1, 9))]
    ir = "\n".join(rng.choice([" ", " ", "  ", "\t", ""]).join(line) for line in lines)
    checks = []
    for line in lines:
        if rng.random() < 0.07:
            checks.append(rng.choice(ODD_LINES))
        elif line and rng.random() < 0.55:
            start = rng.randrange(len(line))
            parts = [part(rng, word) for word in line[start : start + rng.randint(1, 3)]]
            suffix = rng.choice(SUFFIXES) if checks or rng.random() < 0.3 else ""
            checks.append(f"CHECK{suffix}: {rng.choice(['', ' ', ' ', '  ']).join(parts)}")
    flags = [flag for flag in FLAGS if rng.random() < 0.07]
    return "".join(f"// {check}\n" for check in checks), ir + rng.choice(["\n", "\n", ""]), flags


def verdict(matcher, case, folder):
    checks, ir, flags = case
    (folder / "out.ll").write_bytes(ir.encode())
    found = filecheck.check(
        matcher, Path("t.rs"), checks, folder / "out.ll",
        prefixes=("CHECK", "rev"), flags=flags, folder=folder, timeout=5,
    )  # fmt: skip
    if not (failure := found.failure):
        return (found.state,)
    evidence = [one.text for one in failure.evidence if one.title == "nearest IR"]
    if "<[[V]]|" in failure.signature:
        captured = re.findall(r'equal to "(.*)"', failure.evidence[0].text)
        evidence += [re.sub(r"\\n|\s", "", value) for value in captured]
    return failure.kind, failure.line, failure.signature, evidence


def compare(seeds, folder):
    """How many cases came to each of LLVM's verdicts or were refused, and those that differ."""
    # The pinned release, since older ones have further bugs in back-references.
    llvm = filecheck.Matcher("llvm", "22", conda.llvm_tool("FileCheck"))
    python = filecheck.choose("python", [])
    tally, differing = Counter(), []
    for seed in seeds:
        case = random_case(seed)
        expected, found = verdict(llvm, case, folder), verdict(python, case, folder)
        refused = found == (CheckState.UNCHECKED,)
        tally["refused" if refused else str(expected[0])] += 1
        if found != expected and not refused:
            differing.append((seed, case, expected, found))
    return tally, differing


@pytest.mark.tools
def test_both_matchers_agree_on_random_checks(tmp_path):
    tally, differing = compare(range(600), tmp_path)
    assert differing == []
    assert min(tally["passed"], tally["check-mismatch"], tally["bad-test"]) > 40
    assert tally["refused"] < 150


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        tally, differing = compare(range(first, first + count), Path(scratch))
    print(*differing, dict(tally), f"{len(differing)} differ", sep="\n")
    sys.exit(bool(differing))

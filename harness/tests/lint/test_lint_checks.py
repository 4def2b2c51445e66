"""The lints that read only a test's check lines."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.filecheck.check_lines import misspelt
from harness.filecheck.scan import scan
from harness.lint.patterns import asserts_something, brittle

PREFIXES = ("CHECK", "forward", "release", "x86-sse", "O0", "O3")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("// CHECK-NXT: ret", "did you mean `CHECK-NEXT:`"),
        ("// CHECk: anything", "did you mean `CHECK:`"),
        ("; CHCEK-NEXT: x", "did you mean `CHECK-NEXT:`"),
        ("// check: ret void", "did you mean `CHECK:`"),
        ("// check-next: x", "did you mean `CHECK-NEXT:`"),
        ("// CHECK-DAg: x", "did you mean `CHECK-DAG:`"),
        ("// CHECK-LABLE: @f", "did you mean `CHECK-LABEL:`"),
        ("// CHECK NEXT: x", "did you mean `CHECK-NEXT:`"),
        ("// CHECKNEXT: x", "did you mean `CHECK-NEXT:`"),
        ("// NOT: x", "did you mean `CHECK-NOT:`"),
        ("    f(); // CHEK: call", "did you mean `CHECK:`"),
        ("/* CHECK-SMAE: x */", "did you mean `CHECK-SAME:`"),
        ("   CHECK-NXT: in a block comment", "did you mean `CHECK-NEXT:`"),
        ("// CHECK_NEXT: x", "`_` stands for `-`"),
        ("// CHECK-COUNT: x", "`CHECK-COUNT-2:`"),
        ("// CHECK-LABEL-NOT: x", "one suffix"),
        ("// CHECK{LITERL}: x", "`{LITERAL}`"),
        ("// CHECK : x", "remove the space"),
        ("// CHECK-NEXT %a = fmul", "without a colon"),
        ("// CHECK define double @f", "without a colon"),
        ("// CHECK-NOT fmul", "without a colon"),
        ("// CHECK; x", "without a colon"),
        ("// CHECK-EMPTY", "without a colon"),
        ("// release call void @f", "without a colon"),
        ("// relase: ret void", "did you mean `release:`"),
        ("// RELEASE-NEXT: x", "did you mean `release-NEXT:`"),
        ("// CHECK-release: x", "did you mean `release:`"),
        ("// x86-sse-NXT: x", "did you mean `x86-sse-NEXT:`"),
        ("// reverse-NEXT: x", "`reverse` names no revision"),
        ("// reverse: call void @f", "`reverse` names no revision"),
        ("// O2: fmul", "`O2` names no revision"),
    ],
)
def test_a_line_that_filecheck_would_skip_is_found(line, said):
    (finding,) = misspelt(f"// CHECK: a\n{line}\n", PREFIXES)
    assert finding.line == 2
    assert said in finding.message


@pytest.mark.parametrize(
    "line",
    [
        "// CHECK-COUNT-2: x",
        "// CHECK-DAG{LITERAL}: [[x]]",
        "// x86-sse-NOT: x",
        "; CHECK: loop: ; CHEK: preds",
        "// NOTE: call void @f is gone",
        "// SAFETY: the pointer is valid",
        "// FIXME: ret double %x",
        "// Check that the call is gone",
        "// Check: the derivative is inlined",
        "// Checks: two things",
        "// CHECK-NEXT would be too strict here",
        "// CHECK lines follow the function",
        "// forward mode needs no tape",
        "// forward call to the primal",
        "// forward-mode: no tape",
        "// Reverse: the tape is freed",
        "// COM: CHECK-NXT: off for now",
        "// TODO-CHECK-NEXT: off for now",
        "; RUN: opt < %s ; CHEK: x",
        "//@ revisions: forward release",
        "// see https://example.org/CHECK",
        "    check: bool,",
        "release:",
        "; Function Attrs: nounwind",
    ],
)
def test_checks_prose_and_code_raise_no_alarm(line):
    assert misspelt(line, PREFIXES) == []


MISSPELT = ["// CHECK-NXT: ret", "; CHECK : fmul", "// CHECK_NEXT: ret", "; relase-NOT: é"]
SOUND = ["", "\r", "// CHECK: {{.*}}", "; O3-COUNT-2: fmul", "// é: CHECK", "ret void", "}"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(MISSPELT + SOUND)))
def test_in_any_text_the_misspelt_lines_are_found_and_no_others(lines):
    found = [finding.line for finding in misspelt("\n".join(lines), PREFIXES)]
    assert found == [number for number, line in enumerate(lines, 1) if line in MISSPELT]


def checks(line):
    return list(scan(line, ["CHECK"]))


@pytest.mark.parametrize(
    ("pattern", "culprit"),
    [
        ("@_ZN1t6square17h0123456789abcdefE(", "h0123456789abcdef"),
        ("@_RNvCs4fqI2P2rA04_1t6square", "Cs4fqI2P2rA04_"),
        (f"@alloc_{'5f' * 16}", "5f" * 16),
        ("fmul double %12, %x", "%12"),
        ("[[A:%.+]] = load ptr, ptr %0", "%0"),
    ],
)
def test_a_hash_or_an_ssa_number_is_found(pattern, culprit):
    (finding,) = brittle(checks(f"// CHECK: {pattern}"))
    assert f"`{culprit}`" in finding.message


def test_attributes_are_found():
    line = "// CHECK: define internal fastcc void @d(ptr noundef align 8 captures(none) %dx) #2"
    (finding,) = brittle(checks(line))
    assert "`fastcc`, `noundef`, `align 8`, `captures(none)`, `#2`;" in finding.message
    for line in ("-NOT: noundef", ": {{noundef}} %noalias @nonnull", ': c"align 8" [[#N]]'):
        assert list(brittle(checks(f"// CHECK{line}"))) == []


@pytest.mark.parametrize(
    "pattern",
    ["fmul double %x1, 0x3FF921FB54442D18", "[[A:%[0-9]+]] %{{[0-9]+}}", 'c"%5d"', "17h{{.*}}E"],
)
def test_constants_and_wildcards_are_not_brittle(pattern):
    assert list(brittle(checks(f"// CHECK: {pattern}"))) == []


def test_a_check_that_any_module_passes_asserts_nothing():
    empty = [": ;", ": define", ": {{.*}}", "-LABEL: define {{[a-z]+}} @", ": [[ALL:.+]]", ": }"]
    real = [": @square", "-NOT: define", ": {{fmul|fadd}}", ": ret void", "-COUNT-3: define"]
    verdicts = [asserts_something(*checks(f"CHECK{rest}")) for rest in empty + real]
    assert verdicts == [False] * len(empty) + [True] * len(real)

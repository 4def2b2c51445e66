"""Both matchers through `check`, and how one is chosen. LLVM's is the real one."""

import json
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import pytest

from harness import filecheck
from harness.base import limits
from harness.base.errors import ToolchainError, UsageError
from harness.model.results import CheckState, Kind
from harness.tests.support.project import DATA

CASES = [json.loads(line) for line in (DATA / "filecheck.jsonl").read_text().splitlines()]
IR = """\
define double @square(double %x) {
  %0 = fmul double %x, %x
  ret double %0
}

declare void @a()
declare void @b()
declare void @c()

define double @d_square(double %x, double %dx) {
  %0 = fadd fast double %x, %x
  %1 = fmul fast double %0, %dx
  ret double %1
}
"""


@pytest.fixture(scope="module")
def llvm():
    return filecheck.choose("llvm", [])


@pytest.fixture
def python():
    return filecheck.choose("python", [])


@pytest.fixture(params=["llvm", "python"])
def matcher(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def check(tmp_path):
    folder = tmp_path / "caf\u00e9 a:1:2"
    folder.mkdir()

    def run(matcher, text, ir=IR, prefixes=("CHECK",), flags=(), timeout=20):
        (folder / "out.ll").write_bytes(ir.encode())
        return filecheck.check(
            matcher, Path("suite/t.rs"), text, folder / "out.ll",
            prefixes=prefixes, flags=flags, folder=folder, timeout=timeout,
        )  # fmt: skip

    return run


def identity(found):
    return found.failure and (found.failure.kind, found.failure.line, found.failure.signature)


def evidence(found):
    return {one.title: one.text for one in found.failure.evidence}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_edge_cases_get_llvms_verdict_from_both(case, llvm, python, check):
    # `check` always allows unused prefixes, as compiletest does.
    status = 0 if case["name"] == "unused-prefix" else case["llvm_exit"]
    real, ours = (
        check(matcher, case["checks"], case["input"], flags=case["flags"])
        for matcher in (llvm, python)
    )
    assert (real.failure and real.failure.kind) == [None, Kind.CHECK_MISMATCH, Kind.BAD_TEST][
        status
    ]
    assert (ours.state, identity(ours)) == (real.state, identity(real))


def test_a_mismatch_shows_the_check_and_the_nearest_ir(matcher, check):
    found = check(matcher, "fn f() {}\n// CHECK: @square(\n// CHECK: %1 = fdiv fast double %0, %dx")
    assert found.name == "filecheck"
    assert identity(found) == (
        Kind.CHECK_MISMATCH,
        3,
        "check-mismatch: CHECK: %N = fdiv fast double %N, %dx",
    )
    assert found.failure.summary == "no match for `CHECK: %1 = fdiv fast double %0, %dx`"
    assert evidence(found)["check"] == "t.rs:3: CHECK: %1 = fdiv fast double %0, %dx"
    nearest = evidence(found)["nearest IR"]
    assert " 1 | define double @square(double %x) {\n   ^ the search began here" in nearest
    assert "12 |   %1 = fmul fast double %0, %dx\n   ^ the likeliest intended match" in nearest
    assert "@b" not in nearest


@pytest.mark.parametrize(
    ("second", "summary", "marked"),
    [
        ("CHECK-NOT: fadd", "the IR has what is forbidden", "%x, %x\n   ^ the match"),
        ("CHECK-NEXT: ret", "the match is on the wrong line", "ret double %0\n  ^ the match"),
        ("CHECK: ret [[X]]!", "no match", 'with "X" equal to "x"'),
        ("CHECK: [[Y]]", "an undefined variable", "CHECK: [[Y]]"),
    ],
)
def test_each_way_to_fail_is_named(matcher, check, second, summary, marked):
    found = check(matcher, f"; CHECK: @square(double %[[X:.]])\n; {second}\n")
    assert identity(found) == (Kind.CHECK_MISMATCH, 2, f"check-mismatch: {second}")
    assert found.failure.summary.startswith(summary)
    assert marked in "\n".join(evidence(found).values())


def test_only_the_given_prefixes_count(matcher, check):
    text = "// CHECK: @square\n// O0: alloca\n// rev-NEXT: fmul\n// X: nothing\n"
    assert check(matcher, text, prefixes=("CHECK", "rev", "O3")).state is CheckState.PASSED
    assert check(matcher, text, prefixes=("CHECK", "rev", "O0")).failure.line == 2
    assert check(matcher, text, flags=("--check-prefix", "X")).failure.line == 4


@pytest.mark.parametrize(
    "second", ["CHECK: {{(}}", "CHECK: [[V", "CHECK:", "CHECK-COUNT-0: a", "CHECK-LABEL: [[V:a]]"]
)
def test_a_malformed_check_is_a_bad_test(matcher, check, second):
    found = check(matcher, f"// CHECK: define\n// {second}")
    assert identity(found) == (Kind.BAD_TEST, 2, f"bad-test: {second}")
    assert found.failure.summary.startswith("suite/t.rs:2: ")


def test_a_test_with_no_checks_is_a_bad_test(matcher, check):
    found = check(matcher, "// CHCEK: define\n")
    assert found.failure.kind is Kind.BAD_TEST
    assert found.failure.summary.startswith("suite/t.rs:1: the test has no check line")


def test_empty_ir_is_a_mismatch(matcher, check):
    assert check(matcher, "CHECK-NOT: a", ir="").failure.summary == "the IR is empty"


@pytest.mark.parametrize("flag", ["--check-prefix=CHECK", "--implicit-check-not={{(}}"])
def test_a_bad_flag_is_a_bad_test(matcher, check, flag):
    found = check(matcher, "CHECK: define", flags=[flag])
    assert identity(found) == (Kind.BAD_TEST, None, "bad-test: FileCheck's flags")


@pytest.mark.parametrize("flag", ["--version", "--help", "--no-such-flag"])
def test_a_flag_that_stops_the_check_is_never_a_pass(llvm, python, check, flag):
    assert check(llvm, "CHECK: define", flags=[flag]).failure.kind is Kind.BAD_TEST
    assert flag in check(python, "CHECK: define", flags=[flag]).reason


def test_the_environment_cannot_loosen_a_check(matcher, check, monkeypatch):
    monkeypatch.setenv("FILECHECK_OPTS", "--ignore-case")
    assert check(matcher, "CHECK: DEFINE").state is CheckState.FAILED


def test_python_refuses_what_it_cannot_judge(llvm, python, check):
    text = "CHECK: %[[#N:]] = fadd\nCHECK: %[[#add(N,1)]] = fmul\n"
    assert check(llvm, text).state is CheckState.PASSED
    found = check(python, text)
    assert found.state is CheckState.UNCHECKED
    assert "on line 2" in found.reason and "--filecheck llvm" in found.reason


def test_python_gives_up_on_an_endless_search(python, check, monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.05)
    text = "CHECK: [[A:.*]][[B:.*]][[C:.*]][[D:.*]][[A]][[B]][[C]][[D]]{{[yz]}}"
    found = check(python, text, ir="ab" * 2000)
    assert found.state is CheckState.UNCHECKED
    assert "takes too long" in found.reason


def test_threads_do_not_mix_and_nothing_is_printed(matcher, tmp_path, capfd):
    def run(number):
        folder = tmp_path / str(number)
        folder.mkdir()
        (folder / "out.ll").write_text(f"a {number}\nb {number - number % 2};\n")
        text = "CHECK-DAG: a [[N:[0-9]+]][[NOTHING:x*]]\nCHECK: b [[N]];"
        return filecheck.check(
            matcher, Path("t.rs"), text, folder / "out.ll",
            prefixes=["CHECK"], flags=[], folder=folder, timeout=20,
        ).state  # fmt: skip

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(40))) == [CheckState.PASSED, CheckState.FAILED] * 20
    assert capfd.readouterr() == ("", "")


def test_labels_name_the_real_versions(llvm, python):
    assert python.label == f"filecheck {version('filecheck')} (Python)"
    assert llvm.label == f"LLVM FileCheck {llvm.version}"
    assert int(llvm.version.split(".")[0]) >= 12


def test_the_variable_comes_first_then_the_toolchains_folders(llvm, tmp_path, monkeypatch):
    for name in ("named", "toolchain"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "FileCheck").symlink_to(llvm.binary)
    folders = [tmp_path / "absent", tmp_path / "toolchain"]
    monkeypatch.delenv("HARNESS_FILECHECK_BINARY", raising=False)
    assert filecheck.choose(None, folders).binary == tmp_path / "toolchain/FileCheck"
    monkeypatch.setenv("HARNESS_FILECHECK_BINARY", str(tmp_path / "named/FileCheck"))
    assert filecheck.choose(None, folders).binary == tmp_path / "named/FileCheck"
    assert filecheck.choose("python", folders).binary is None


def test_another_program_of_that_name_is_passed_over(llvm, tmp_path, monkeypatch):
    (tmp_path / "FileCheck").write_text("#!/bin/sh\necho filecheck 1.0\n")
    (tmp_path / "FileCheck").chmod(0o755)
    monkeypatch.delenv("HARNESS_FILECHECK_BINARY", raising=False)
    assert filecheck.choose(None, [tmp_path]).binary != tmp_path / "FileCheck"
    for name, cause in (("FileCheck", "is not LLVM's"), ("absent", "could not be started")):
        monkeypatch.setenv("HARNESS_FILECHECK_BINARY", str(tmp_path / name))
        with pytest.raises(ToolchainError, match=f"{cause}.*HARNESS_FILECHECK_BINARY"):
            filecheck.choose(None, [])


def test_an_unknown_preference_is_a_usage_error():
    with pytest.raises(UsageError, match="`gnu`"):
        filecheck.choose("gnu", [])

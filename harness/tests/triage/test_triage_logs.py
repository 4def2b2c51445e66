"""`harness triage`, on logs as people paste them and as CI keeps them."""

import gzip
import io
import json
import random
import subprocess
import sys
import tracemalloc

import pytest

from harness import cli
from harness.tests.support.project import CHECKOUT, DATA, LOGS, log
from harness.triage import logs


@pytest.fixture
def triage(tmp_path):
    def run(content):
        path, output = tmp_path / "a log.txt", tmp_path / "out.json"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        assert cli.main(["triage", str(path), "--json", str(output)]) == 0
        return json.loads(output.read_text())

    return run


def essence(entries):
    return [[entry[key] for key in ("kind", "signature", "summary", "frames")] for entry in entries]


KINDS = {
    "enzyme-error": "rustc-no-derivative rustc-cannot-deduce-type rustc-atomic-xchg "
    "field-julia-atomic-forward",
    "assertion": "rustc-enzyme-assert opt-mpi-assert field-macos-assert-lldb gdb-all-threads",
    "llvm-fatal": "rustc-llvm-fatal-error",
    "ice": "rustc-ice field-dlopen-ice",
    "signal": "rustc-segv field-release-sigill-gdb field-julia-mpi-abort",
    "toolchain": "rustc-second-llvm-shared rustc-libenzyme-missing rustc-libenzyme-missing-symbol "
    "rustc-libenzyme-missing-llvm-symbol",
    "compile-error": "rustc-missing-lto rustc-missing-enable",
}
FAILING = [(name, kind) for kind, names in KINDS.items() for name in names.split()]


@pytest.mark.parametrize(("name", "kind"), FAILING)
def test_each_log_holds_one_failure_however_it_was_saved(triage, name, kind):
    plain = triage(log(name))
    assert [entry["kind"] for entry in plain] == [kind]
    lines = log(name).splitlines()
    for prefix in (
        "2026-01-05T10:00:00.1234567Z ",
        "test\tRun it\t2026-01-05T10:00:00.1Z ",
        "[10:00:01] ",
    ):
        coloured = "".join(f"{prefix}\x1b[1;31m{line}\x1b[0m\r\n" for line in lines)
        assert essence(triage("\ufeff" + coloured)) == essence(plain)
    assert essence(triage(log(name).encode("utf-16"))) == essence(plain)


def test_lldb_s_one_thread_that_matters(triage):
    (entry,) = triage(log("field-macos-assert-lldb"))
    assert "was not registered prior to being queried" in entry["summary"]
    assert entry["frames"][:2] == ["TypeAnalyzer::TypeAnalyzer", "TypeAnalysis::analyzeFunction"]
    assert not any("pthread" in frame or "join" in frame for frame in entry["frames"])


def test_gdb_s_and_julia_s_frames(triage):
    assert triage(log("gdb-all-threads"))[0]["frames"][0] == "GradientUtils::invertPointerM (x2)"
    assert triage(log("field-julia-mpi-abort"))[0]["frames"][0] == "handleMPI"
    assert triage(log("field-release-sigill-gdb"))[0]["summary"] == "SIGILL in enzyme_sandbox::main"
    assert "_atomic_xchg!" in triage(log("field-julia-atomic-forward"))[0]["summary"]


def test_a_ci_log_groups_one_panic_and_keeps_the_rest_apart(triage):
    def test(name, status):
        return f"---- [codegen] t.rs stdout ----\nstatus: {status}\n--- stderr ---\n{log(name)}\n"

    entries = triage(
        7 * test("field-dlopen-ice", "exit status: 101")
        + test("rustc-enzyme-assert", "signal: 6 (SIGABRT) (core dumped)")
        + test("rustc-segv", "signal: 11 (SIGSEGV) (core dumped)")
        + test("opt-mpi-assert", "signal: 6 (SIGABRT)").replace(
            "---", "\n\nerror: compilation failed!\n---", 1
        )
    )
    assert [(entry["kind"], entry["count"]) for entry in entries] == [
        ("ice", 7),
        ("assertion", 1),
        ("signal", 1),
        ("assertion", 1),
    ]
    assert entries[1]["frames"] == []


def test_two_bare_crashes_are_not_merged(triage):
    text = "a.sh: line 3:  41 Segmentation fault      (core dumped) opt a.ll\n"
    assert [entry["line"] for entry in triage(f"{text}next test\n{text}")] == [1, 3]


def test_no_failure_and_an_unknown_one(triage, capsys):
    assert triage(log("rustc-success-with-stderr") + "test result: ok. 3 passed; 0 failed\n") == []
    assert "no failure found" in capsys.readouterr().out
    (entry,) = triage("building\nlink step FAILED with \x07 code 9\n")
    assert (entry["kind"], entry["line"]) == ("unrecognised", 2)
    assert "\x07" not in capsys.readouterr().out


def test_standard_input():
    command = [sys.executable, "-m", "harness", "triage", "-"]
    done = subprocess.run(command, input=log("rustc-ice"), text=True, capture_output=True)
    assert done.stdout.startswith("-:2: ice: ")


def test_unreadable_logs_are_named(tmp_path, capsys):
    (tmp_path / "log.gz").write_bytes(gzip.compress(b"error: x"))
    for name, cause in [("absent", "cannot read"), (".", "cannot read"), ("log.gz", "unpack it")]:
        assert cli.main(["triage", str(tmp_path / name)]) == 2
        assert cause in capsys.readouterr().err


def test_damaged_logs_never_raise():
    chance = random.Random(5)
    texts = [path.read_bytes()[-3000:] for path in sorted(LOGS.glob("*.log"))]
    kinds = set()
    for _ in range(300):
        data = bytearray(b"".join(chance.sample(texts, 2)))
        for _ in range(8):
            start = chance.randrange(len(data) + 1)
            data[start : start + chance.randrange(40)] = chance.randbytes(chance.randrange(4))
        for entry in logs.triage(io.BufferedReader(io.BytesIO(data))).entries:
            assert "\n" not in entry.failure.summary + entry.failure.signature
            kinds.add(entry.failure.kind)
    assert len(kinds) >= 6


@pytest.mark.tools
def test_memory_does_not_grow_with_the_log(tmp_path):
    def peak(megabytes):
        path = tmp_path / "big.log"
        filler = (b"x" * 999 + b"\n") * 500 * megabytes + b"y" * 500_000 * megabytes + b"\n"
        path.write_bytes(log("rustc-ice").encode() + filler + log("rustc-segv").encode())
        tracemalloc.start()
        with path.open("rb") as file:
            assert [e.failure.kind for e in logs.triage(file).entries] == ["ice", "signal"]
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(32) < 1.5 * peak(8)


def test_the_harness_s_own_output_gives_back_its_results(project, triage):
    project.write("codegen/stale.ll", "define void @f() {\n  ret void\n}\n; CHECK: ret i8 %0\n")
    for name in ("one", "two"):
        project.write(f"codegen/{name}.ll", (DATA / "const_scratch.ll").read_bytes())
    project.write("codegen/error.ll", "define void @f() {\n  ret void\n}\n; CHECK: ret void\n")
    ran = project.run()
    told = {test: entry["signature"] for entry in triage(ran.out) for test in entry["tests"]}
    failed = {name: test["failure"] for name, test in ran.tests.items() if test["failure"]}
    assert told == {name: failure["signature"] for name, failure in failed.items()}
    assert sorted(entry["count"] for entry in triage(ran.out)) == [1, 2]
    # A pinned crash is no failure of the run.
    assert (
        triage(project.run("codegen/error.ll", CHECKOUT / "suites/crashes/vec_push.rs").out) == []
    )

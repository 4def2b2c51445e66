"""Kinds, summaries and signatures, on what the real tools printed."""

import json
import re
import signal

import pytest

from harness.base.process import Ending, Outcome
from harness.model.results import Kind
from harness.tests.support.project import LOGS, log
from harness.triage.classify import classify, classify_program


def exited(stderr, status=1):
    return Outcome(Ending.EXITED, exit_code=status, stderr=stderr)


def died(stderr, number=signal.SIGSEGV):
    return Outcome(Ending.SIGNALLED, signal=number, stderr=stderr)


def signature(outcome, **options):
    return classify(outcome, "rustc", **options).signature


def worker_trace(*symbols, number=11):
    frames = (f"#{i} 0x7f12{i:04x} {s} (enzyme_call.so+0x{i}f0)" for i, s in enumerate(symbols))
    return f"Enzyme worker: fatal signal {number}; backtrace:\n" + "\n".join(frames) + "\n"


ERASE = "_ZN12CacheUtility5eraseEPN4llvm11InstructionE"
SEGV, ABRT = -signal.SIGSEGV, -signal.SIGABRT


@pytest.mark.parametrize(
    ("name", "status", "kind", "cause"),
    [
        ("rustc-no-derivative", 1, "enzyme-error", "No augmented forward pass found for mystery"),
        ("rustc-cannot-deduce-type", 1, "enzyme-error", "Cannot deduce type of copy (llvm.memcpy)"),
        ("rustc-atomic-xchg", 1, "enzyme-error", "Active atomic inst not yet handled"),
        ("rustc-enzyme-assert", ABRT, "assertion", "cannot find deal with ptr that isnt arg"),
        ("rustc-llvm-fatal-error", 101, "llvm-fatal", "cannot find deal with ptr that isnt arg"),
        ("rustc-ice", 101, "ice", "has escaping bound vars"),
        ("field-dlopen-ice", 101, "ice", "EnzymeWrapper not initialized"),
        ("rustc-segv", SEGV, "signal", "in injected_null_deref"),
        ("rustc-second-llvm-shared", SEGV, "toolchain", "a second LLVM"),
        ("rustc-libenzyme-missing", 1, "toolchain", "autodiff backend not found"),
        ("rustc-libenzyme-missing-symbol", 1, "toolchain", "EnzymeTypeTreeInsertEq"),
        ("rustc-libenzyme-missing-llvm-symbol", 127, "toolchain", "llvm::verifyFunctioX"),
        ("rustc-missing-lto", 1, "compile-error", 'lto="fat"'),
        ("rustc-missing-enable", 1, "compile-error", "-Z autodiff=Enable"),
        ("opt-mpi-assert", ABRT, "assertion", "isConstantValue(call.getOperand(6))"),
    ],
)
def test_a_compiler_s_output_names_its_cause(name, status, kind, cause):
    outcome = died(log(name), -status) if status < 0 else exited(log(name), status)
    failure = classify(outcome, "rustc")
    assert failure.kind == kind
    assert failure.signature.startswith(f"{kind}: ")
    assert cause in failure.summary
    assert cause in failure.signature
    assert "\n" not in failure.summary
    assert 0 < len(failure.evidence[0].text.split("\n")) <= 36


def test_frames_start_at_the_fault_and_are_demangled():
    assert classify(died(log("rustc-segv")), "rustc").frames[:2] == (
        "injected_null_deref",
        "PreProcessCache::preprocessForClone",
    )
    frames = classify(died(log("opt-mpi-assert"), signal.SIGABRT), "opt").frames
    assert (frames[0], frames[-1]) == ("AdjointGenerator::handleMPI", "main")
    frames = classify(exited(log("rustc-ice"), 101), "rustc").frames
    assert frames[0] == "rustc_trait_selection::traits::type_known_to_meet_bound_modulo_regions"


@pytest.mark.parametrize("name", sorted(path.stem for path in LOGS.glob("*.log")))
def test_signatures_ignore_what_differs_between_machines(name):
    moved = log(name)
    for pattern, replacement in [
        (r"0x7f", "0x6a"),
        (r"/opt/(?=rust|sysroot|enzyme)", "/srv/ci/x1/"),
        (r"(\.(?:rs|cpp|h):|line )\d+", r"\g<1>777"),
        (r"'rustc' \(\d+\)", "'rustc' (4)"),
        (r"\[[0-9a-f]{16}\]", "[0123456789abcdef]"),
        (r"%_?\d+", "%99"),
        (r"libEnzyme-22", "libEnzyme-23"),
    ]:
        moved = re.sub(pattern, replacement, moved)
    if name == "rustc-success-with-stderr":
        assert classify(exited(moved), "rustc").kind is Kind.UNRECOGNISED
    else:
        assert signature(exited(moved)) == signature(exited(log(name)))


def test_signatures_differ_between_bugs():
    twins = {"gdb-all-threads"}  # gdb on rustc-enzyme-assert
    names = [path.stem for path in LOGS.glob("*.log") if path.stem not in twins]
    assert len({signature(exited(log(name))) for name in names}) == len(names)


def test_an_assertion_reads_the_same_from_glibc_apple_musl_and_gdb():
    claim = '0 && "cannot find deal with ptr that isnt arg"'
    apple = f"Assertion failed: ({claim}), function invertPointerM, file GradientUtils.cpp, line 9."
    musl = f"Assertion failed: {claim} (../GradientUtils.cpp: invertPointerM: 9)"
    texts = (log("rustc-enzyme-assert"), log("gdb-all-threads"), apple, musl)
    assert {signature(died(text, signal.SIGABRT)) for text in texts} == {
        f"assertion: `{claim}` in invertPointerM",
        # gdb's log alone has frames.
        f"assertion: `{claim}` in invertPointerM, under DiffeGradientUtils::addToInvertedPtrDiffe",
    }


def test_an_assertion_in_a_cast_is_named_by_its_caller():
    message = (
        "opt: /llvm/Support/Casting.h:578: decltype(auto) llvm::cast(From*) [with To = Instruction;"
        ' From = Value]: Assertion `isa<To>(Val) && "incompatible type!"\' failed.\nStack dump:\n'
    )
    one, other = (
        signature(died(f"{message} #0 0x1 {name}(int) (/x/LLVMEnzyme-15.so+0x1)", signal.SIGABRT))
        for name in ("GradientUtils::lookupM", "TypeAnalyzer::run")
    )
    assert one.endswith("in cast, under GradientUtils::lookupM")
    assert other.endswith("in cast, under TypeAnalyzer::run")


def test_a_memory_error_keeps_its_signature_as_it_wanders():
    wanderings = [
        died(worker_trace("_ZN4llvm5Value13stripPointersEv", ERASE)),
        died(worker_trace("_ZN12_GLOBAL__N_18Verifier5visitEv", "_ZL9knownBitsv", ERASE)),
        died("free(): invalid pointer\n" + worker_trace("abort", "free", ERASE, number=6), 6),
        died(worker_trace("??", ERASE, number=5), signal.SIGTRAP),
    ]
    assert {signature(outcome) for outcome in wanderings} == {"signal: in CacheUtility::erase"}
    assert "free(): invalid pointer" in classify(wanderings[2], "enzyme").summary


def test_enzyme_s_free_functions_are_its_frames_too():
    trace = worker_trace("_ZN4llvm5Value4typeEv", "_Z13getBaseObjectPN4llvm5ValueE", ERASE)
    assert signature(died(trace)) == "signal: in getBaseObject"


def test_json_and_human_output_agree(tmp_path):
    human = "error[E0425]: cannot find value `speed` in this scope\n --> dir/my test.rs:7:13\n"
    record = json.dumps({"$message_type": "diagnostic", "level": "error", "rendered": human})
    failures = [
        classify(exited(s), "rustc", line_of=tmp_path / "my test.rs") for s in (human, record)
    ]
    assert failures[0] == failures[1]
    assert failures[0].line == 7
    assert failures[0].summary == "E0425: cannot find value `speed` in this scope"
    text = log("rustc-atomic-xchg")
    assert signature(exited(json.dumps({"rendered": text}))) == signature(exited(text))


def test_a_test_s_names_go_only_where_they_stand_as_names():
    def error(name):
        text = f"error: in function preprocess_{name}: Enzyme: No derivative found for {name}"
        return signature(exited(text), source=f"fn {name}() {{}}")

    assert error("energy") == error("found") == "enzyme-error: No derivative found for _"
    copy = signature(exited(log("rustc-cannot-deduce-type")), source="fn copy() {} fn deduce() {}")
    assert copy == "enzyme-error: Cannot deduce type of copy (llvm.memcpy)"
    foreign = 'extern "C" { fn mystery(x: f64) -> f64; }'
    assert signature(exited(log("rustc-no-derivative")), source=foreign).endswith("for mystery")


def test_a_mangled_name_of_the_test_s_is_dropped_without_the_source():
    text = "error: Enzyme: No reverse pass found for _RNvCsbh3n5Wvsz9O_4demo4fill (demo::fill)"
    assert signature(exited(text)) == "enzyme-error: No reverse pass found for _"


def test_the_verifier_s_complaint_tells_broken_functions_apart():
    text = "{}\n  %3 = fadd double %1, %2\nLLVM ERROR: function failed verification (4)\n"
    complaints = ("Instruction does not dominate all uses!", "PHI nodes not grouped at top!")
    for complaint in complaints:
        assert signature(exited(text.format(complaint), 101)).endswith(complaint)


def test_a_crash_outranks_the_error_before_it():
    failure = classify(died(log("rustc-no-derivative")), "rustc")
    assert failure.signature == "signal: SIGSEGV, with no backtrace"
    assert "No augmented forward pass" in failure.evidence[0].text


def test_a_compiler_bug_and_its_panic_are_one_failure():
    text = (
        "error: internal compiler error: compiler/rustc_middle/src/ty/layout.rs:40:9: no `Foo`\n\n"
        "thread 'rustc' (7) panicked at compiler/rustc_middle/src/ty/layout.rs:40:9:\n"
        "Box<dyn Any>\nstack backtrace:\n   0: std::panicking::begin_panic\n   1: rustc_x::layout\n"
    )
    failure = classify(exited(text, 101), "rustc")
    assert failure.signature == "ice: no `_` in rustc_middle/src/ty/layout.rs"
    assert failure.frames == ("rustc_x::layout",)


@pytest.mark.parametrize(
    ("outcome", "kind", "words"),
    [
        (Outcome(Ending.TIMED_OUT, seconds=5), Kind.TIMEOUT, "opt timed out after 5 s"),
        (Outcome(Ending.NOT_STARTED, stderr="opt: gone"), Kind.TOOLCHAIN, "could not be started"),
        (Outcome(Ending.FLOODED, stderr="LLVM ERROR: x"), Kind.UNRECOGNISED, "printing over"),
        (died("", signal.SIGKILL), Kind.UNRECOGNISED, "killed from outside"),
        (died("", signal.SIGBUS), Kind.SIGNAL, "SIGBUS, with no backtrace"),
        (exited("", 3), Kind.UNRECOGNISED, "status 3, and printed no message"),
        (exited("out of cheese\n  %1 = add i8 1, 2\n"), Kind.UNRECOGNISED, ": out of cheese"),
    ],
)
def test_every_ending_is_told_as_it_was(outcome, kind, words):
    failure = classify(outcome, "opt")
    assert failure.kind is kind
    assert words in failure.summary


def test_a_test_program_s_failure_is_never_the_compiler_s():
    panic = "thread 'main' (12) panicked at src/t.rs:4:5:\nassertion failed: d_sq(3.0) == 6.0\n"
    failure = classify_program(exited(panic, 101), source="#[autodiff_reverse(d_sq, Active)]")
    assert failure.summary == "the test program panicked: assertion failed: d_sq(3.0) == 6.0"
    assert failure.signature.endswith("panicked: assertion failed: _(N) == N")
    failure = classify_program(died(log("opt-mpi-assert"), signal.SIGILL))
    assert failure.signature == "run-failure: the test program died by SIGILL"
    assert classify_program(Outcome(Ending.TIMED_OUT, seconds=1)).kind is Kind.TIMEOUT

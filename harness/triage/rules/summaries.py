"""What a runner or a build tool says of a failure whose cause is told elsewhere, if at all."""

from harness.model.results import Kind
from harness.triage.rules import signals
from harness.triage.rules.model import Role, Rule, message

_ERROR = r"^error(?: in revision `[^`]*`)?: "


def _summary(kind: Kind, hints: tuple[str, ...], pattern: str, example: str) -> Rule:
    return Rule(kind, hints, pattern, message, Role.SUMMARY, example)


RULES = (
    Rule(
        Kind.SIGNAL,  # a shell's 128 + N, Python's -N, and Julia's own words
        ("xit code", "xit status", "Exit Code", "Error 13", "returned", "ProcessSignaled"),
        r"(?:[Ee]xit (?:[Cc]ode|status):? |\] Error |returned:? |ProcessSignaled\((?=\d))"
        r"(?P<signal>13[24569]|-(?:[468]|11)|(?<=\()\d+)\b(?! \(interrupted)",
        signals.named,
        Role.SUMMARY,
        "clang-18: error: clang frontend command failed with exit code 139 (use -v)",
    ),
    Rule(
        Kind.SIGNAL,  # make and CTest
        ("***",),
        rf"\*\*\*(?: \[.*\] |Exception: )(?P<signal>{signals.WORDS})",
        signals.named,
        Role.SUMMARY,
        "make: *** [Makefile:2: all] Segmentation fault (core dumped)",
    ),
    Rule(
        Kind.SIGNAL,  # LLVM and Julia
        ("submit a bug report",),
        r"^(?:PLEASE submit a bug report to|Please submit a bug report with steps)",
        signals.named,
        Role.SUMMARY,
        "PLEASE submit a bug report to the authors, and include the crash backtrace.",
    ),
    _summary(
        Kind.ICE,
        ("compiler unexpectedly",),
        r"the compiler unexpectedly panicked",
        "error: the compiler unexpectedly panicked. this is a bug.",
    ),
    _summary(
        Kind.TOOLCHAIN,
        ("command not found",),
        r"(?P<text>(?<![^\s:])[^\s:]+: command not found$|command not found: \S+)",
        "bash: line 1: opt-18: command not found",
    ),
    _summary(
        Kind.CHECK_MISMATCH,
        ("FileCheck",),
        rf"(?:{_ERROR}|^)(?P<text>verification with 'FileCheck' failed|FileCheck error: .*)",
        "error: verification with 'FileCheck' failed",
    ),
    _summary(
        Kind.SNAPSHOT_MISMATCH,  # compiletest, as are the next four
        ("occurred comparing", "pretty-printed source does"),
        rf"{_ERROR}(?P<text>\S+ errors? occurred comparing .*|pretty-printed source does not m.*)",
        "error: 1 errors occurred comparing output.",
    ),
    _summary(
        Kind.ANNOTATION_MISMATCH,
        ("unexpected", "error pattern"),
        rf"{_ERROR}(?P<text>\d+ unexpected \w+ (?:found|reported).*|.*error pattern.* not found.*)",
        "error: 1 unexpected diagnostics reported, 0 expected diagnostics not reported",
    ),
    _summary(
        Kind.UNEXPECTED_SUCCESS,
        ("no longer crashes", "did not "),
        rf"{_ERROR}(?P<text>crashtest no longer crashes|.* did not (?:emit|return) an error)",
        "error: ui test did not emit an error",
    ),
    _summary(
        Kind.RUN_FAILURE,
        ("test run failed!", "test did not", "rmake recipe", "Test executable failed"),
        rf"{_ERROR}(?P<text>test run failed!|test did not .*|rmake recipe .*)|^Test executable f",
        "error in revision `debug`: test run failed!",
    ),
    _summary(
        Kind.COMPILE_ERROR,
        ("compil", "aborting due"),
        rf"{_ERROR}(?P<text>(?:test )?compilation failed(?:!| although).*|auxiliary build of .*"
        r"|could not compile `.*|aborting due to .*)",
        "error: could not compile `demo` (lib) due to 1 previous error",
    ),
    _summary(
        Kind.UNRECOGNISED,  # Cargo and Rust's bootstrap
        ("test failed", "failed:", "didn't exit", "tests failed", "unsuccessfully"),
        r"^error: (?:(?:doc)?test failed|\d+ targets? failed:)|^Some tests failed"
        r"|process didn't exit successfully: (?!.*(?:SIG|0x|STATUS_)\w+[:,)])"
        r"|^Build completed unsuccessfully|^(?:Command .* )?did not execute successfully",
        "error: test failed, to rerun pass `--lib`",
    ),
    _summary(
        Kind.UNRECOGNISED,  # compiletest's own panic, which only ends a test
        ("tools/compiletest/",),
        r"panicked at .*src/tools/compiletest/",
        "thread '[ui] tests/ui/a.rs' panicked at src/tools/compiletest/src/runtest.rs:2138:9:",
    ),
    _summary(
        Kind.UNRECOGNISED,  # the drivers of clang and gcc, and lit
        ("command failed", "ld returned", "generated.", "symbol(s) not found"),
        r"error: (?:[\w+ ]+ )?command failed (?:with|due)|ld returned \d+ exit status"
        r"|^(?:\d+ warnings? and )?\d+ errors? generated\.|^ld: symbol\(s\) not found",
        "clang: error: linker command failed with exit code 1 (use -v to see invocation)",
    ),
    _summary(
        Kind.UNRECOGNISED,  # make, ninja and pytest
        ("***", "FAILED", "build stopped"),
        r"^g?make(?:\[\d+\])?: \*\*\* (?:\[|Waiting)|^FAILED:? \S|^ninja: build stopped",
        "make[2]: *** [Makefile:9: demo] Error 1",
    ),
    _summary(
        Kind.UNRECOGNISED,  # CI services and Docker
        ("Process completed", "not complete", "failed to solve", "Job failed", "non-zero code"),
        r"Process completed with exit code [1-9]|did not complete successfully|failed to solve: "
        r"|^ERROR: Job failed|returned a non-zero code",
        "Error: Process completed with exit code 1.",
    ),
    _summary(
        Kind.UNRECOGNISED,  # Julia
        ("ERROR:",),
        r"^ERROR:(?: LoadError:)*$|^ERROR: (?:LoadError: )*(?:TaskFailedException$"
        r"|Some tests did not pass|There was an error during testing"
        r"|Package \S+ errored during testing|Test run finished with errors|Failed to precompile)",
        "ERROR: LoadError: Some tests did not pass: 3 passed, 0 failed, 1 errored, 0 broken.",
    ),
)

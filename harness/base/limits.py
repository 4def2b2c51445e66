"""Every bound on what a test may bring or do. docs/limits.md says what happens past each."""

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

TEST_BYTES = 16 * MIB
CASES_PER_FILE = 256
RUN_LINES = 2000
RUN_LINE_BYTES = 1 * MIB
RUN_LINE_RETRIES = 20
RUN_MAKE_FILES = 10_000
RUN_MAKE_BYTES = 1 * GIB
RUN_MAKE_STEPS = 2000
AUXILIARY_DEPTH = 16
CONFIG_BYTES = 256 * KIB
CONFIG_ALIASES = 100
CONFIG_DEPTH = 20
TIMEOUT_SECONDS = 120.0
LONGEST_TIMEOUT_SECONDS = 86_400.0
# How long a command that hung runs again before a debugger looks where it is.
HANG_SAMPLE_SECONDS = 10.0
# For one run of Cargo, which builds every dependency, where no timeout is given.
CARGO_SECONDS = 1800.0
# The source files of one package, and the packages whose built dependencies are kept.
PACKAGE_FILES = 20_000
KEPT_TARGET_FOLDERS = 8
# For each process of a toolchain's probe, which takes under a second. A run's --timeout is meant
# for its tests, so it may not bring this below the least.
PROBE_SECONDS = 30.0
LEAST_PROBE_SECONDS = 5.0
DOCTOR_SECONDS = 10.0
REDUCE_SECONDS = 600.0
# Of the source that `reduce` shrinks. A larger one is reduced as IR alone.
REDUCED_SOURCE_BYTES = 1 * MIB
# For the IR of a wrong gradient whose source has been reduced.
REDUCE_WRONG_IR_SECONDS = 15.0
FUZZ_SECONDS = 60.0
# For each compiler that `fuzz` starts, and the CPU time after which a derivative is taken to hang.
FUZZ_TIMEOUT_SECONDS = 60.0
FUZZ_CALL_SECONDS = 0.2
# How long the work in hand may go on, once `fuzz --seconds` is up.
FUZZ_GRACE_SECONDS = 30.0
# Of each stream, half from its head and half from its tail. compiletest keeps as much.
KEPT_OUTPUT_BYTES = 512 * KIB
FLOOD_BYTES = 256 * MIB
# What the Python FileCheck reads, and how long it searches for one pattern.
CHECKED_IR_BYTES = 256 * MIB
PATTERN_SECONDS = 5.0
PATTERN_CHARACTERS = 3000
# Of the normalised derivatives that each codegen result carries.
DERIVATIVE_IR_CHARACTERS = 32 * KIB
PATTERN_REPEATS = 10_000
# A gradient check's points, and the numbers in one of them.
GRADCHECK_POINTS = 10_000
GRADCHECK_VALUES = 1_000_000
# The CPU time after which a function is taken to loop for ever at a point.
GRADCHECK_CALL_SECONDS = 0.1
# Instructions that the IR interpreter runs: in one call; for all of a function's second opinions on
# inconclusive points; and for each of finding its domain, counting its branches and steering.
INTERPRETED_STEPS = 1_000_000
SECOND_OPINION_STEPS = 400_000
STEERING_STEPS = 60_000
INTERPRETED_BYTES = 16 * MIB
# Of a driver for IR, C or C++: pointers behind pointers, and the scalars of one struct.
POINTER_DEPTH = 4
POINTER_FIELDS = 4096
# After so many, calls to one function are no longer told apart in finding what pointers lead to.
POINTER_USAGE_INSTRUCTIONS = 50_000
CHILD_MEMORY_BYTES = 8 * GIB
RESULT_CACHE_BYTES = 256 * MIB
# Of each side of a derivative's diff: difflib's time grows faster than its input.
DIFFED_IR_LINES = 3000
# GitHub drops a step's whole summary if it is over 1 MiB.
STEP_SUMMARY_BYTES = 512 * KIB
# Of one log that is triaged.
LOG_LINE_CHARACTERS = 4000
LOG_FAILURES = 1000
LOG_TESTS = 20_000
# Of Rust's artifacts.
MANIFEST_BYTES = 16 * MIB
TARBALL_BYTES = 4 * GIB
UNPACKED_BYTES = 16 * GIB
TARBALL_ENTRIES = 1_000_000
DOWNLOAD_RETRIES = 3
STALL_SECONDS = 60.0


def in_units(size: int) -> str:
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{size / unit:.4g} {name}"
    return f"{size} bytes"


def parse_seconds(text: str) -> float:
    """A timeout as a user wrote it. The ValueError's message follows the setting's name."""
    try:
        if 0 < (seconds := float(text)) <= LONGEST_TIMEOUT_SECONDS:
            return seconds
    except ValueError:
        pass
    raise ValueError(f"takes seconds, above 0 and up to {LONGEST_TIMEOUT_SECONDS:g}, not `{text}`")

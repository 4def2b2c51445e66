"""Ui mode's rules for statuses, programs and patterns, each on a right and a wrong file."""

import pytest

from harness.tests.support.rules import MAIN, QUIET, Rule, Table, each

ERROR = QUIET + 'compile_error!("no"); //~ ERROR no\n' + MAIN
# A generic constant is evaluated only when code is generated.
LATE_ERROR = f"""{QUIET}//@ edition: 2021
fn late<T>() {{ const {{ panic!("late") }} }}
fn main() {{ late::<u8>() }}
"""
LATE = LATE_ERROR.replace("} }\n", "} } //~ ERROR late\n", 1)
ICE = f"""{QUIET}//@ compile-flags: -Ztreat-err-as-bug
//@ rustc-env: RUST_BACKTRACE=0
//@ known-bug: unknown
compile_error!("no");
{MAIN}"""
ABORT = "fn main() { std::process::abort() }"
SPEAKS = 'fn main() { println!("to-out"); eprintln!("to-err 42") }'
NO_DERIVATIVE = f"""//@ autodiff: Enable
//@ compile-flags: -Cpanic=abort
//@ build-fail
{QUIET}#![feature(autodiff)]
#![crate_type = "staticlib"]
#![no_std]
extern "C" {{ fn opaque(x: f64) -> f64; }}
#[core::autodiff::autodiff_forward(df, Dual, Dual)]
fn f(x: f64) -> f64 {{ unsafe {{ opaque(x) }} }}
#[no_mangle]
pub fn slope(x: f64) -> f64 {{ df(x, 1.0).1 }}
#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {{ loop {{}} }}
"""


def exits(status):
    return f"fn main() {{ std::process::exit({status}) }}"


def demands(*names):
    """A revision for each."""
    revisions = [name.replace("-", "_") for name in names]
    lines = [f"//@[{revision}] {name}\n" for revision, name in zip(revisions, names, strict=True)]
    return f"//@ revisions: {' '.join(revisions)}\n{''.join(lines)}"


def by_demand(source, **outcomes):
    return outcomes, demands(*(name.replace("_", "-") for name in outcomes)) + source


SUCCESS, RUN = "unexpected-success", "run-failure"
RULES = [
    Rule("default-fails", "pass", ERROR),
    Rule("default-compiles", SUCCESS, MAIN, says="unless it has check-, build- or run-pass"),
    Rule("two-demands", "bad-test", "//@ check-pass\n//@ run-fail\n" + MAIN, says="t.rs:2"),
    Rule(
        "early-error",
        *by_demand(
            ERROR,
            check_fail="pass",
            check_pass="compile-error",
            build_fail="compile-error",
            run_fail="compile-error",
        ),
        says="must pass a check build",
    ),
    Rule("late-error", *by_demand(LATE, build_fail="pass", check_fail=SUCCESS)),
    Rule("late-unseen", *by_demand(LATE_ERROR, check_pass="pass", build_pass="compile-error")),
    Rule(
        "exit-0",
        *by_demand(MAIN, run_pass="pass", run_fail=SUCCESS, run_fail_or_crash=SUCCESS),
    ),
    Rule("builds", *by_demand(exits(3), build_pass="pass", build_fail=SUCCESS)),
    Rule(
        "exit-127",
        *by_demand(
            exits(127), run_pass=RUN, run_fail="pass", run_crash=RUN, run_fail_or_crash="pass"
        ),
        says="that is `run-fail`, not `run-crash`",
    ),
    Rule("exit-128", *by_demand(exits(128), run_fail=RUN, run_crash="pass")),
    Rule("signal", *by_demand(ABORT, run_crash="pass", run_fail_or_crash="pass")),
    Rule("panic", RUN, '//@ run-pass\nfn main() { panic!("slope") }', says="panicked: slope"),
    Rule(
        "killed-is-no-crash",
        RUN,
        '//@ run-crash\nextern "C" { fn raise(n: i32); }\nfn main() { unsafe { raise(9) } }',
    ),
    Rule(
        "std-never-loaded",
        RUN,
        "//@ run-fail\n//@ compile-flags: -Crpath=no\n//@ unset-exec-env: LD_LIBRARY_PATH\n" + MAIN,
        says="libstd-",
    ),
    Rule("ice", "ice", ICE, says="the test wants status 1"),
    Rule("ice-expected", "pass", "//@ failure-status: 101\n" + ICE),
    Rule("ice-any-status", "pass", "//@ dont-check-failure-status\n" + ICE),
    Rule("other-status", "compile-error", "//@ failure-status: 101\n" + ERROR, says="status 101"),
    Rule("any-status-but-0", SUCCESS, "//@ dont-check-failure-status\n" + MAIN),
    Rule("status-is-the-compilers", "pass", "//@ run-fail\n//@ failure-status: 5\n" + exits(3)),
    Rule("should-fail", "pass", "//@ should-fail\n" + MAIN),
    Rule("should-fail-passes", SUCCESS, "//@ should-fail\n" + ERROR),
    Rule(
        "only-run-pass-is-optimised",
        {"run_pass": "pass", "run_fail": "pass"},
        demands("run-pass", "run-fail") + exits("cfg!(debug_assertions) as i32"),
    ),
    Rule(
        "own-opt-level",
        RUN,
        "//@ run-pass\n//@ compile-flags: -Copt-level=0\n" + exits("cfg!(debug_assertions) as i32"),
    ),
    Rule(
        "only-run-pass-warns-of-unused",
        *by_demand(
            QUIET + "fn idle() {}\n" + MAIN, check_pass="pass", run_pass="annotation-mismatch"
        ),
    ),
    Rule(
        "program-surroundings",
        "pass",
        """//@ run-pass
        //@ run-flags: one 'two three'
        //@ exec-env: GIVEN=a=b
        //@ unset-exec-env: HOME
        use std::env;
        fn main() {
            assert_eq!(env::args().skip(1).collect::<Vec<_>>(), ["one", "two three"]);
            assert_eq!(env::var("GIVEN").unwrap(), "a=b");
            assert!(env::var("HOME").is_err() && env::var("RUST_BACKTRACE").is_err());
            assert_eq!(env::current_exe().unwrap(), env::current_dir().unwrap().join("a"));
        }""",
    ),
    Rule(
        "incremental",
        {"on": "pass", "off": RUN},
        """//@ revisions: on off
        //@ run-pass
        //@[on] incremental
        fn main() { assert!(std::path::Path::new("incremental.cache").is_dir()) }""",
    ),
    Rule(
        "program-patterns",
        {
            **dict.fromkeys(("found", "with_out", "regex", "spaced"), "pass"),
            **dict.fromkeys(("absent", "out", "no_regex", "forbidden"), "check-mismatch"),
        },
        r"""//@ revisions: found with_out regex spaced absent out no_regex forbidden
        //@ run-pass
        //@[found] error-pattern:   to-err
        //@[with_out] error-pattern: to-out
        //@[with_out] check-stdout
        //@[regex] regex-error-pattern: err \p{Nd}+\n\z
        //@[spaced] forbid-output: to-err
        //@[absent] error-pattern: to-nowhere
        //@[out] error-pattern: to-out
        //@[no_regex] regex-error-pattern: 42$
        //@[forbidden] forbid-output:to-err
        """
        + SPEAKS,
    ),
    Rule("pattern-in-source-excerpt", "pass", "//@ error-pattern: compile_error!\n" + ERROR),
    Rule("pattern-absent", "check-mismatch", "//@ error-pattern: gradient\n" + ERROR),
    Rule("forbidden", "check-mismatch", "//@ forbid-output: aborting\n" + ERROR),
    Rule(
        "pattern-in-message",
        "annotation-mismatch",
        "//@ error-pattern: aborting due\n" + ERROR,
        says="write `//~? ERROR aborting due`",
    ),
    Rule("bad-regex", "bad-test", "//@ regex-error-pattern: (\n" + ERROR, says="t.rs:1"),
    Rule("known-bug", "pass", f'//@ known-bug: #1, chalk#2\n{QUIET}compile_error!("");\n{MAIN}'),
    Rule("known-bug-annotated", "bad-test", "//@ known-bug: unknown\n" + ERROR, says="line 3"),
    Rule("known-bug-status", SUCCESS, "//@ known-bug: unknown\n" + MAIN),
    Rule("known-bug-snapshot", "snapshot-mismatch", "//@ known-bug: #1\nfn main() { 1 }"),
    Rule("known-bug-value", "bad-test", "//@ known-bug: soon\n" + MAIN),
    # Each of these has two faults, and must report the earlier stage's.
    Rule("status-before-snapshot", SUCCESS, MAIN, {"t.stderr": "stale\n"}),
    Rule(
        "snapshot-before-run", "snapshot-mismatch", "//@ run-pass\n" + exits(1), {"t.stdout": "x"}
    ),
    Rule("run-before-annotations", RUN, "//@ run-pass\n//~ WARN none\n" + exits(1)),
    Rule(
        "annotations-before-patterns",
        "annotation-mismatch",
        "//@ error-pattern: gradient\n//~ WARN none\n" + ERROR,
    ),
    Rule(
        "enzyme-error",
        {"error": "pass", "raw": "pass", "bare": "pass", "wrong": "annotation-mismatch"},
        NO_DERIVATIVE
        + """//@ revisions: error raw bare wrong
        //[error]~? ERROR Enzyme: No forward mode derivative found for opaque
        //[error]~? ERROR at context
        //[raw]~? RAW Enzyme: No forward mode derivative
        //[wrong]~? ERROR Enzyme: Cannot deduce type
        """,
        says="found for opaque",
    ),
    Rule(
        "enzyme-error-unwanted", "enzyme-error", NO_DERIVATIVE.replace("build-fail", "build-pass")
    ),
]


@pytest.fixture(scope="module")
def table(tmp_path_factory, bundled):
    return Table(tmp_path_factory, "ui", RULES)


@each(RULES)
def test_rule(table, rule):
    table.verify(rule)


def test_a_result_names_the_checks_that_ran(table):
    ran = ("status", "snapshot", "run", "annotations", "patterns")
    assert table.result("program-patterns", "found")["checks"] == dict.fromkeys(ran, "passed")
    assert table.result("default-compiles")["checks"] == {"status": "failed"}


def test_a_compiler_that_cannot_load_enzyme_neither_passes_nor_blesses(project, stock_sysroot):
    # `ignore-enzyme` gets it past the refusal at the start of the run.
    test = "//@ ignore-enzyme\n//@ known-bug: unknown\n//@ compile-flags: -Zautodiff=Enable\n"
    project.write("ui/plain.rs", test + MAIN)
    project.write("ui/any-status.rs", "//@ dont-check-failure-status\n" + test + MAIN)
    ran = project.run("ui", "--bless", "--toolchain", stock_sysroot)
    assert set(ran.kinds.values()) == {"toolchain"}
    assert not list(project.root.glob("ui/*.stderr"))


def test_a_compiler_that_hangs_has_not_failed_as_wanted(project, bundled):
    source = "#![allow(long_running_const_eval)]\nconst _: () = loop {};\n"
    project.write("ui/t.rs", f"//@ dont-check-failure-status\n{QUIET}{source}{MAIN}")
    assert project.run("ui", "--timeout", "0.5").kinds == {"ui/t.rs": "timeout"}

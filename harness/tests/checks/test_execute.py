"""Running the checked IR, on the real compilers."""

from dataclasses import replace

import pytest

from harness import discovery
from harness.checks import execute
from harness.model.options import Options
from harness.model.results import CheckState
from harness.modes import codegen
from harness.runner import Runner
from harness.tests.support.project import DATA, Project

PLAIN = "//@ skip-filecheck\n//@ edition: 2021\n"
CUBE = """//@ skip-filecheck
//@ autodiff: Enable
#![feature(autodiff)]
#[std::autodiff::autodiff_reverse(d_cube, Active, Active)]
#[inline(never)]
pub fn cube(x: f64) -> f64 { x * x * x }
"""
CUBE_MAIN = "fn main() { assert_eq!(d_cube(std::hint::black_box(2.0), 1.0).1, %s); }\n"
NORETURN = ";@ skip-filecheck\n;@ opt-level: 0 2\n" + (DATA / "noreturn_wrapper.ll").read_text()
TESTS = {
    "right.rs": CUBE + CUBE_MAIN % "12.0",
    "wrong.rs": CUBE + CUBE_MAIN % "13.0",
    "rlib.rs": CUBE.replace("]\n", ']\n#![crate_type = "rlib"]\n', 1)
    + '#[no_mangle] pub extern "C" fn main() -> i32 { d_cube(0.0, 1.0).1 as i32 }',
    "status.rs": PLAIN + 'fn main() { println!("so far"); std::process::exit(7) }',
    "segv.rs": PLAIN + "fn main() { unsafe { (8 as *mut u8).write_volatile(1) } }",
    "hang.rs": PLAIN + "//@ timeout: 3\nfn main() { loop { std::thread::park() } }",
    "environment.rs": PLAIN
    + """//@ exec-env: SET=a b
        //@ unset-exec-env: INHERITED
        //@ run-flags: one 'two three'
        fn main() {
            assert_eq!(std::env::var("SET").unwrap(), "a b");
            assert!(std::env::var("INHERITED").is_err());
            assert_eq!(std::env::args().skip(1).collect::<Vec<_>>(), ["one", "two three"]);
        }""",
    "strategy.rs": PLAIN
    + """//@ revisions: unwinds aborts
        //@[aborts] compile-flags: -Cpanic=abort
        //@ no-prefer-dynamic
        fn main() { assert!(std::panic::catch_unwind(|| panic!("caught")).is_err()) }""",
    "allocator.rs": PLAIN
    + """//@ no-prefer-dynamic
        use std::alloc::*;
        use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
        static USED: AtomicBool = AtomicBool::new(false);
        struct Own;
        unsafe impl GlobalAlloc for Own {
            unsafe fn alloc(&self, of: Layout) -> *mut u8 {
                USED.store(true, Relaxed);
                System.alloc(of)
            }
            unsafe fn dealloc(&self, at: *mut u8, of: Layout) { System.dealloc(at, of) }
        }
        #[global_allocator] static OWN: Own = Own;
        fn main() { std::env::current_dir().unwrap(); assert!(USED.load(Relaxed)) }""",
    "crates.rs": PLAIN
    + """//@ revisions: shared linked
        //@[linked] lto: fat
        //@ aux-build: helper.rs
        extern crate helper;
        fn main() { assert_eq!(helper::label(3), "n=3") }""",
    "auxiliary/helper.rs": '#[inline(never)] pub fn label(n: u32) -> String { format!("n={n}") }',
    "library.rs": PLAIN + '#![crate_type = "lib"]\npub fn f() {}',
    "asked.rs": PLAIN + '//@ execute\n#![crate_type = "lib"]\npub fn f() {}',
    "noreturn.ll": NORETURN,
    "undefined.ll": """;@ skip-filecheck
        declare i32 @nowhere()
        define i32 @main() {
          %r = call i32 @nowhere()
          ret i32 %r
        }""",
    "foreign.ll": """;@ skip-filecheck
target triple = "s390x-unknown-linux-gnu"
define i32 @main() {
  ret i32 0
}""",
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory, bundled):
    project = Project(tmp_path_factory.mktemp("with a space"))
    for name, text in TESTS.items():
        project.write(f"codegen/{name}", text)
    env = {"INHERITED": "1", "HARNESS_DEBUGGER": "none"}
    return project.run("codegen", "--execute", env=env)


@pytest.mark.parametrize(
    "name",
    [
        "right.rs",
        "environment.rs",
        "strategy.rs#unwinds",
        "crates.rs#shared",
        "crates.rs#linked",
        "allocator.rs",
        "noreturn.ll#O0",
    ],
)
def test_a_sound_program_passes(ran, name):
    test = ran.tests[f"codegen/{name}"]
    assert (test["verdict"], test["checks"]) == ("pass", {"execute": "passed"}), test


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("wrong.rs", "run-failure", "panicked: assertion `left == right` failed"),
        ("status.rs", "run-failure", "exited with status 7"),
        ("segv.rs", "run-failure", "the test program died by SIGSEGV"),
        ("strategy.rs#aborts", "run-failure", "panicked: caught"),
        ("noreturn.ll#O2", "run-failure", "the test program died by SIGILL"),
        ("hang.rs", "timeout", "the test program timed out"),
        ("rlib.rs", "not-differentiated", "__enzyme_autodiff"),
        ("undefined.ll", "compile-error", "nothing defines nowhere"),
        ("asked.rs", "bad-test", "asked.rs:3: `execute` needs a `main`"),
    ],
)
def test_a_failure_says_how_it_ended(ran, name, kind, words):
    failure = ran.tests[f"codegen/{name}"]["failure"]
    assert failure["kind"] == kind
    assert words in failure["summary"]


def test_a_failure_has_its_line_and_its_output(ran):
    assert ran.tests["codegen/wrong.rs"]["failure"]["line"] == 7
    assert "so far" in str(ran.tests["codegen/status.rs"]["failure"]["evidence"])


def test_what_was_not_run_is_not_passed(ran):
    library, foreign = ran.tests["codegen/library.rs"], ran.tests["codegen/foreign.ll"]
    assert (library["checks"], library["not_applicable"]) == ({}, ["execute"])
    assert (foreign["verdict"], foreign["checks"]) == ("skip", {"execute": "unchecked"})
    assert "s390x" in foreign["reason"]


def test_the_plugin_runs_typed_pointers_with_its_llc(project, plugin):
    project.write("codegen/noreturn.ll", NORETURN)
    ran = project.run("codegen", "--execute", "--toolchain", plugin)
    assert ran.kinds == {"codegen/noreturn.ll#O0": "pass", "codegen/noreturn.ll#O2": "run-failure"}
    assert "SIGILL" in ran.tests["codegen/noreturn.ll#O2"]["failure"]["summary"]


def test_llvmlite_stands_in_where_there_is_no_shared_llvm(project, bundled):
    project.write("codegen/right.rs", TESTS["right.rs"])
    project.write("codegen/noreturn.ll", NORETURN)
    with Runner(bundled, Options()) as runner:
        found = {}
        for case in discovery.discover([project.root / "codegen"]):
            job = runner.job(case)
            build = codegen.build_ir(job)
            job = replace(job, toolchain=replace(bundled, backend=None))
            (found[case.id],) = execute.check(job, build).checks
        with build.output.open("a") as file:
            file.write("declare void @later() attribute_from_a_later_llvm\n")
        (unreadable,) = execute.check(job, build).checks
    assert found["codegen/right.rs"].state is CheckState.PASSED
    assert found["codegen/noreturn.ll#O0"].state is CheckState.PASSED
    assert "SIGILL" in found["codegen/noreturn.ll#O2"].failure.summary
    assert unreadable.state is CheckState.UNCHECKED
    assert "llvmlite cannot read" in unreadable.reason

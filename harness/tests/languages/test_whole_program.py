"""`execute` and `gradcheck` judge what a real link computes, and link only where they must."""

import subprocess

import pytest

from harness.languages.rust import reach
from harness.pipelines import rust
from harness.pipelines.build import Call
from harness.tests.support.project import Project

HEAD = "//@ autodiff: Enable\n//@ edition: 2021\n//@ opt-level: 3\n"
FEATURE = "#![feature(autodiff)]\nuse std::autodiff::*;\nuse std::hint::black_box;\n"
SQUARE = "#[autodiff_reverse(d_f, Active, Active)] fn f(x: f64) -> f64 { x * x }\n"
HEAP = """
#[autodiff_reverse(d_f, Duplicated, Active)]
fn f(x: &[f64]) -> f64 {
    let mut t = vec![0.0f64; x.len()];
    for i in 1..x.len() { t[i] = t[i - 1].sin() + x[i]; }
    t.iter().map(|v| v * v).sum()
}
fn main() {
    let mut g = [0.0; 2];
    d_f(black_box(&[1.0, 3.0]), &mut g, 1.0);
    assert_eq!(g, [0.0, 6.0]);
}
"""
TESTS = {
    "heap.rs": f"//@ gradcheck\n//@ execute\n{FEATURE}{HEAP}",
    "checked.rs": f"//@ execute\n{FEATURE}{HEAP}// CHECK: @diffe\n",
    "unasked.rs": f"//@ skip-filecheck\n{FEATURE}{HEAP}",
    "dependency.rs": f"""//@ aux-crate: cube=cube.rs\n//@ gradcheck\n{FEATURE}
        #[autodiff_reverse(d_f, Active, Active)] fn f(x: f64) -> f64 {{ cube::cube(x) }}""",
    "in_auxiliary.rs": f"//@ aux-build: leaky.rs\n//@ gradcheck\n{FEATURE}{SQUARE}",
    "quick.rs": f"""//@ gradcheck\n//@ execute\n{FEATURE}{SQUARE}
        fn main() {{ println!("{{:?}}", vec![d_f(black_box(1.0), 1.0)]) }}""",
    "elsewhere.rs": f"//@ gradcheck\n//@ compile-flags: -o other.ll\n{FEATURE}{SQUARE}",
    "assembly.rs": f"//@ gradcheck\n//@ compile-flags: --emit=asm\n{FEATURE}{SQUARE}",
    "no_main.rs": f"//@ skip-filecheck\n{FEATURE}{SQUARE}",
    "unwritten.rs": f"""//@ execute\n//@ skip-filecheck\n{FEATURE}
        fn main() {{
            let fresh: Vec<u8> = black_box(Vec::with_capacity(24));
            assert_eq!(unsafe {{ fresh.as_ptr().add(20).read_volatile() }}, 0);
        }}""",
}
CUBE = "#[inline(never)] pub fn cube(x: f64) -> f64 { x * x * x }\n"
LEAKY = """//@ edition: 2021
//@ compile-flags: -Zautodiff=Enable
#![feature(autodiff)]
#[std::autodiff::autodiff_reverse(d_leak, Duplicated, Const, Active)]
fn leak(x: &[f64; 2], kept: &mut f64) -> f64 { put(kept, x[0] * x[1]); get(kept) }
#[inline(never)] fn put(to: &mut f64, value: f64) { *to = value }
#[inline(never)] fn get(from: &f64) -> f64 { unsafe { std::ptr::read_volatile(from) } }
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return tmp_path_factory.mktemp("built here")


@pytest.fixture(scope="module")
def tests(tmp_path_factory, built, bundled):
    project = Project(tmp_path_factory.mktemp("with a space"))
    for name, text in TESTS.items():
        project.write(f"codegen/{name}", (HEAD + text).encode())
    project.write("codegen/auxiliary/cube.rs", CUBE)
    project.write("codegen/auxiliary/leaky.rs", LEAKY)
    ran = project.run("codegen", "--build-dir", built, env={"HARNESS_DEBUGGER": "none"})
    return {name[len("codegen/") :].partition("#")[0]: test for name, test in ran.tests.items()}


def states(test):
    return {one["name"]: one["state"] for one in test["derivatives"]}


@pytest.mark.parametrize("name", ["heap.rs", "dependency.rs", "quick.rs", "elsewhere.rs"])
def test_a_right_derivative_passes_wherever_its_callees_are(tests, name):
    assert (tests[name]["verdict"], states(tests[name])) == ("pass", {"d_f": "passed"}), tests[name]


def test_only_a_derivative_that_leaves_its_module_costs_a_link(tests, built):
    linked = {path.relative_to(built).parts[1].split(".")[0] for path in built.rglob("*.whole")}
    assert linked == {"heap", "checked", "dependency", "in_auxiliary"}


def test_check_lines_fail_as_under_compiletest_and_the_program_still_runs(tests):
    test = tests["checked.rs"]
    assert test["checks"] == {"filecheck": "failed", "execute": "passed"}
    assert test["failure"]["kind"] == "enzyme-error"
    assert "merges no other crate" in str(test["failure"])


@pytest.mark.parametrize(
    ("name", "kind"), [("unasked.rs", "enzyme-error"), ("no_main.rs", "compile-error")]
)
def test_without_a_numeric_check_the_verdict_is_compiletests(tests, name, kind):
    assert tests[name]["failure"]["kind"] == kind


def test_an_auxiliary_crates_derivative_is_checked_and_placed(tests):
    test = tests["in_auxiliary.rs"]
    assert states(test) == {"d_f": "passed", "leaky::d_leak": "failed"}
    assert test["failure"]["kind"] == "wrong-gradient"
    (leak,) = (one for one in test["derivatives"] if one["state"] == "failed")
    assert (leak["path"], leak["line"]) == ("codegen/auxiliary/leaky.rs", 4)


def test_an_output_that_a_hand_off_cannot_make_is_a_skip(tests):
    assert tests["assembly.rs"]["verdict"] == "skip"
    assert "--emit=asm" in tests["assembly.rs"]["reason"]


def test_memory_that_was_never_written_is_not_zero(tests):
    assert tests["unwritten.rs"]["failure"]["kind"] == "run-failure"


def test_a_linked_hand_off_unwinds_and_prints_its_backtrace(bundled, tmp_path):
    (tmp_path / "t.rs").write_text(
        f"""{FEATURE}{SQUARE}
        static CALLS: std::sync::Mutex<u32> = std::sync::Mutex::new(0);
        #[cold] #[inline(never)] fn give_up() -> ! {{
            *CALLS.lock().unwrap() += 1;
            panic!("slope {{}}", d_f(black_box(3.0), 1.0).1)
        }}
        fn main() {{
            assert!(std::panic::catch_unwind(|| give_up()).is_err());
            println!("{{}} {{}}", CALLS.lock().unwrap(), d_f(black_box(2.0), 1.0).1);
        }}"""
    )
    flags = ("t.rs", "--edition=2021", "-O", "-g", "-Clto=fat", "-Zautodiff=Enable", "-o", "t")
    build = rust.compile(bundled, Call(flags, tmp_path, tmp_path / "t"), 600)
    assert build.ok, build.outcome.stderr
    done = subprocess.run(
        [build.output], env={"RUST_BACKTRACE": "1"}, capture_output=True, text=True
    )
    assert done.stdout == "1 4\n"
    assert "slope 6" in done.stderr
    assert "t::give_up" in done.stderr and "t.rs:9" in done.stderr.partition("backtrace")[2]


MODULE = """
@table = constant ptr @_RNvC3dep6tabled
define double @f(double %x) {
  BODY
}
define void @main() {
  call void @_RNvC3std5print()
  call double (...) @__enzyme_autodiff(ptr @f, ptr @enzyme_out, double 1.0)
}
@enzyme_out = external global ptr
declare void @_RNvC3std5print() #0
declare void @_RNvC4core5panic() #1
declare void @_RNvC3dep6tabled() #0
declare double @tanh(double) #0
attributes #0 = { nounwind }
attributes #1 = { cold noreturn }
"""


@pytest.mark.parametrize(
    ("body", "has_crates", "found"),
    [
        ("call void @_RNvC4core5panic()", True, None),
        ("call double @tanh(double %x)", False, None),
        ("call double @tanh(double %x)", True, "tanh"),
        ("load ptr, ptr @table", False, "_RNvC3dep6tabled"),
        ("call void @_RNvC3std5print()", False, "_RNvC3std5print"),
    ],
)
def test_what_counts_as_leaving_the_module(body, has_crates, found):
    assert reach.first_foreign(MODULE.replace("BODY", body), has_crates=has_crates) == found

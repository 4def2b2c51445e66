"""Auxiliary crates on real rustc."""

import pytest

from harness.base import limits
from harness.tests.support.rules import MAIN, Rule, Table, each

TWO = "pub fn two() -> u8 { 2 }\n"
ONE = {"auxiliary/one.rs": TWO}
RLIB = {"auxiliary/one.rs": '//@ no-prefer-dynamic\n#![crate_type = "rlib"]\n' + TWO}
USES_ONE = "extern crate one;\npub use one::two;\n"
RUN = "//@ run-pass\n//@ edition: 2021\n"
CHECK = "//@ check-pass\n//@ edition: 2021\n"
BUILD_ONE = "//@ aux-build: one.rs\n"
# Counts, in the file that COUNT names, how often rustc expands it.
MACRO = """//@ edition: 2021
use proc_macro::TokenStream;
use std::io::Write;
#[proc_macro]
pub fn two(_: TokenStream) -> TokenStream {
    if let Ok(path) = std::env::var("COUNT") {
        let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
        file.write_all(b"x").unwrap();
    }
    "pub fn two() -> u8 { 2 }".parse().unwrap()
}
"""
CALLS_ONE = MACRO.replace("    if let", "    one::two();\n    if let")
CHAIN = {
    f"auxiliary/c{depth}.rs": f"//@ aux-build: c{depth + 1}.rs\n"
    for depth in range(limits.AUXILIARY_DEPTH + 1)
}


def calls(name, library):
    return f"""fn main() {{
        assert_eq!({name}::two(), 2);
        assert!(std::path::Path::new("auxiliary/{library}").exists());
    }}"""


RULES = [
    Rule("dylib", "pass", f"{RUN}{BUILD_ONE}extern crate one;\n{calls('one', 'libone.so')}", ONE),
    Rule("no-extern", "compile-error", CHECK + BUILD_ONE + calls("one", ""), ONE),
    Rule("undeclared", "compile-error", CHECK + USES_ONE + MAIN, ONE),
    Rule("named", "pass", f"{RUN}//@ aux-crate: uno=one.rs\n{calls('uno', 'libone.so')}", ONE),
    Rule("misnamed", "compile-error", f"{CHECK}//@ aux-crate: uno=one.rs\n{calls('one', '')}", ONE),
    Rule("nameless", "bad-test", "//@ aux-crate: one.rs\n" + MAIN, ONE, "NAME=FILE"),
    Rule("rlib", "pass", f"{RUN}//@ aux-crate: one=one.rs\n{calls('one', 'libone.rlib')}", RLIB),
    Rule(
        "no-crate-type",
        "compile-error",
        CHECK + BUILD_ONE + MAIN,
        {"auxiliary/one.rs": "//@ no-prefer-dynamic\n" + TWO},
        "`main` function not found",
    ),
    Rule(
        "proc-macro",
        "pass",
        f"{CHECK}//@ proc-macro: make-two.rs\nmake_two::two!();\nfn main() {{ two(); }}",
        {"auxiliary/make-two.rs": MACRO},
    ),
    Rule(
        "proc-macro-needs-a-dylib",
        "pass",
        f"{CHECK}//@ proc-macro: make.rs\nmake::two!();\n{MAIN}",
        {**ONE, "auxiliary/make.rs": f"{BUILD_ONE}extern crate one;\n{CALLS_ONE}"},
    ),
    Rule(
        "not-a-proc-macro",
        "compile-error",
        f"{CHECK}//@ aux-build: make.rs\n{MAIN}",
        {"auxiliary/make.rs": MACRO},
    ),
    Rule(
        "bin",
        "pass",
        f"""{RUN}//@ aux-bin: tool.rs
        fn main() {{
            let said = std::process::Command::new("auxiliary/bin/tool").output().unwrap();
            assert_eq!(said.stdout, b"hello");
        }}""",
        {"auxiliary/tool.rs": 'fn main() { print!("hello") }'},
    ),
    Rule("not-a-bin", "compile-error", f"{CHECK}//@ aux-bin: one.rs\n{MAIN}", ONE),
    Rule(
        "nested",
        "pass",
        f"{RUN}//@ aux-crate: outer=deep/outer.rs\n{calls('outer', 'libone.so')}",
        {**ONE, "auxiliary/deep/outer.rs": BUILD_ONE + USES_ONE},
    ),
    Rule(
        "sees-earlier-crates",
        "pass",
        f"{CHECK}{BUILD_ONE}//@ aux-build: outer.rs\nextern crate outer;\n{MAIN}",
        {**ONE, "auxiliary/outer.rs": USES_ONE},
    ),
    Rule(
        "not-later-ones",
        "compile-error",
        f"{CHECK}//@ aux-build: outer.rs\n{BUILD_ONE}{MAIN}",
        {**ONE, "auxiliary/outer.rs": USES_ONE},
    ),
    Rule(
        "revision",
        {"a": "compile-error", "b": "pass", "c": "compile-error"},
        f"{CHECK}//@ revisions: a b c\n{BUILD_ONE}{MAIN}",
        {"auxiliary/one.rs": '//@[c] compile-flags: --cfg a\n#[cfg(a)]\ncompile_error!("in a");'},
        "the auxiliary crate ui/revision/auxiliary/one.rs failed: in a",
    ),
    Rule(
        "inherits-nothing",
        "pass",
        f"{CHECK}//@ compile-flags: --cfg test\n{BUILD_ONE}{MAIN}",
        {"auxiliary/one.rs": '#[cfg(test)]\ncompile_error!("flag");\npub fn async() {}'},
    ),
    Rule(
        "failure-is-not-the-tests",
        "compile-error",
        BUILD_ONE + MAIN,
        {"auxiliary/one.rs": 'compile_error!("boom");'},
    ),
    Rule("missing", "bad-test", CHECK + BUILD_ONE + MAIN, says="t.rs:3: the auxiliary crate"),
    Rule("bad-directive", "bad-test", BUILD_ONE, {"auxiliary/one.rs": "\n//@ nope"}, "one.rs:2"),
    Rule(
        "two-levels", "bad-test", BUILD_ONE, {"auxiliary/one.rs": "//@ opt-level: 0 3"}, "one.rs:1"
    ),
    Rule("refused", "skip", BUILD_ONE, {"auxiliary/one.rs": "//@ add-minicore"}, "one.rs"),
    Rule(
        "circle",
        "bad-test",
        BUILD_ONE + MAIN,
        {"auxiliary/one.rs": "//@ aux-build: other.rs", "auxiliary/other.rs": BUILD_ONE},
        "one.rs -> other.rs -> one.rs",
    ),
    Rule("too-deep", "bad-test", "//@ aux-build: c0.rs\n" + MAIN, CHAIN, "deeper than the limit"),
]


@pytest.fixture(scope="module")
def table(tmp_path_factory, bundled):
    return Table(tmp_path_factory, "ui", RULES)


@each(RULES)
def test_rule(table, rule):
    table.verify(rule)


def test_tests_that_run_at_once_share_one_build(project, bundled):
    project.write("ui/auxiliary/make.rs", MACRO)
    project.write(
        "ui/auxiliary/one.rs", "//@ edition: 2021\n//@ proc-macro: make.rs\nmake::two!();"
    )
    for number in range(4):
        project.write(f"ui/t{number}.rs", CHECK + BUILD_ONE + USES_ONE + MAIN)
    ran = project.run("ui", "-j4", env={"COUNT": str(project.root / "count")})
    assert list(ran.verdicts.values()) == ["pass"] * 4
    assert (project.root / "count").read_text() == "x"


def test_an_edit_to_a_nested_crate_is_seen_by_the_cache(project, own_cache):
    project.write("ui/auxiliary/one.rs", TWO)
    project.write("ui/auxiliary/deep/outer.rs", BUILD_ONE + USES_ONE)
    project.write("ui/t.rs", f"{CHECK}//@ aux-build: deep/outer.rs\n{MAIN}")
    assert project.run("ui", cache=True).only["verdict"] == "pass"
    project.write("ui/auxiliary/one.rs", "")
    assert project.run("ui", cache=True).kinds == {"ui/t.rs": "compile-error"}


def test_a_codegen_test_differentiates_a_generic_function_from_another_crate(project, bundled):
    library = """
        //@ autodiff: Enable
        #![feature(autodiff)]
        #[std::autodiff::autodiff_reverse(d_square, Duplicated, Active)]
        pub fn square<T: Copy + std::ops::Mul<Output = T>>(x: &T) -> T { *x * *x }
    """
    test = """
        //@ autodiff: Enable
        //@ edition: 2021
        //@ aux-crate: shapes=shapes.rs
        // CHECK-NOT: call {{.*}}@__enzyme_autodiff
        // CHECK: fmul double {{.*}}, 2.0
        fn main() {
            let mut slope = 0.0;
            shapes::d_square::<f64>(&std::hint::black_box(3.0), &mut slope, 1.0);
            std::hint::black_box(slope);
        }
    """
    project.write("codegen/auxiliary/shapes.rs", library)
    project.write("codegen/t.rs", test)
    ran = project.run("codegen")
    assert ran.verdicts == {"codegen/t.rs": "pass"}, ran.text

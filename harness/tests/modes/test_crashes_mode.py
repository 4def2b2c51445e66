"""Crashes mode's rules on real rustc."""

import pytest

from harness.tests.support.rules import MAIN, Rule, Table, each

AS_BUG = "//@ compile-flags: -Ztreat-err-as-bug\n"
ERROR = 'compile_error!("boom");\n' + MAIN
LATE_ERROR = "fn late<T>() { const { panic!() } }\nfn main() { late::<u8>() }\n"
CALLS_MACRO = "//@ proc-macro: ends.rs\nextern crate ends;\nends::now!();\n" + MAIN
SUCCESS = "unexpected-success"


def ends_rustc(how):
    source = f"""use proc_macro::TokenStream;
    #[proc_macro]
    pub fn now(_: TokenStream) -> TokenStream {{ std::process::{how} }}"""
    return {"auxiliary/ends.rs": "//@ edition: 2021\n" + source}


RULES = [
    Rule("ice", "pass", AS_BUG + ERROR),
    Rule("compiles", SUCCESS, MAIN, says="no longer crashes"),
    Rule("error", "compile-error", ERROR, says="an error, not a crash"),
    Rule("signal", "pass", CALLS_MACRO, ends_rustc("abort()")),
    Rule("status-2", "pass", CALLS_MACRO, ends_rustc("exit(2)")),
    Rule("full-compile", "pass", AS_BUG + LATE_ERROR),
    Rule("check-pass-only-checks", SUCCESS, "//@ check-pass\n" + AS_BUG + LATE_ERROR),
    Rule("output-is-ignored", "pass", AS_BUG + "//~ ERROR none\n" + ERROR, {"t.stderr": "stale"}),
    Rule("known-bug", "pass", "//@ known-bug: #1\n" + AS_BUG + ERROR),
    Rule("no-rustc-env", "pass", f'//@ rustc-env: A_B=1\n{AS_BUG}fn main() {{ env!("A_B"); }}'),
    Rule("optimised", SUCCESS, f"{AS_BUG}#[cfg(debug_assertions)]\n{ERROR}"),
    Rule(
        "auxiliary-crash-is-not-the-tests",
        "ice",
        "//@ aux-build: bad.rs\n" + MAIN,
        {"auxiliary/bad.rs": AS_BUG + ERROR},
    ),
]


@pytest.fixture(scope="module")
def table(tmp_path_factory, bundled):
    return Table(tmp_path_factory, "crashes", RULES)


@each(RULES)
def test_rule(table, rule):
    table.verify(rule)

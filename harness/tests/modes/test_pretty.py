"""Pretty mode's rules on real rustc."""

import pytest

from harness.tests.support.rules import MAIN, Rule, Table, each

WRONG = "snapshot-mismatch"
EXACT, NAMED = "//@ pp-exact\n", "//@ pp-exact:t.pp\n"
UNTIDY = "fn   main ( ) { }\n"
ILL_TYPED = 'const A: u8 = "";\n' + MAIN
# Each expansion injects the prelude once more.
EXPANDED = "//@ pretty-mode:expanded\n//@ pretty-compare-only\n"
ONLY_IN_A = '#[cfg(a)]\ncompile_error!("in a");\n'

RULES = [
    Rule("exact", "pass", EXACT + MAIN),
    Rule("not-exact", WRONG, EXACT + UNTIDY, says="+fn main() {}"),
    Rule("named", "pass", NAMED + UNTIDY, {"t.pp": NAMED + MAIN}),
    Rule("directives-remain", WRONG, NAMED + UNTIDY, {"t.pp": MAIN}, "+//@ pp-exact"),
    Rule("named-missing", WRONG, NAMED + MAIN, says="--bless"),
    Rule(
        "name-untrimmed", "bad-test", "//@ pp-exact: t.pp\n" + MAIN, {"t.pp": ""}, "pp-exact:t.pp"
    ),
    Rule("crlf-source", "pass", f"\ufeff{EXACT}{MAIN}".replace("\n", "\r\n")),
    Rule("crlf-pp", "pass", NAMED + UNTIDY, {"t.pp": f"\ufeff{NAMED}{MAIN}".replace("\n", "\r\n")}),
    Rule("converges", "pass", UNTIDY, {"t.pp": "unused"}),
    Rule("diverges", WRONG, EXPANDED + "//@ edition: 2021\n" + MAIN, says="printed again"),
    Rule("cannot-print", "compile-error", "fn main( {}", says="cannot be printed"),
    Rule("unknown-style", "compile-error", "//@ pretty-mode:fancy\n" + MAIN),
    Rule("ill-typed", "compile-error", ILL_TYPED, says="does not compile"),
    Rule("ill-typed-compared", "pass", "//@ pretty-compare-only\n" + ILL_TYPED),
    Rule("stderr-is-ignored", "pass", EXACT + "fn idle() {}\n" + MAIN),
    Rule("never-inverted", WRONG, "//@ should-fail\n" + EXACT + UNTIDY),
    Rule(
        "cfg-when-compiling",
        {"a": "compile-error", "b": "pass"},
        "//@ revisions: a b\n" + ONLY_IN_A + MAIN,
        says="does not compile",
    ),
    # Both print, so neither has the cfg; and then they differ from the source.
    Rule(
        "no-cfg-when-printing",
        {"a": WRONG, "b": WRONG},
        "//@ revisions: a b\n" + EXACT + EXPANDED + ONLY_IN_A + MAIN,
    ),
    Rule("not-optimised", "pass", '#[cfg(not(debug_assertions))]\ncompile_error!("-O");\n' + MAIN),
    Rule("own-flags", "compile-error", "//@ compile-flags: --cfg a\n" + ONLY_IN_A + MAIN),
    Rule(
        "with-enzyme",
        "pass",
        """//@ autodiff: Enable
        #![feature(autodiff)]
        #[std::autodiff::autodiff_forward(df, Dual, Dual)]
        fn f(x: f64) -> f64 { x }
        fn main() { df(1.0, 1.0); }""",
    ),
    Rule(
        "with-auxiliary",
        "pass",
        "//@ aux-build: one.rs\nextern crate one;\nfn main() { one::f() }\n",
        {"auxiliary/one.rs": "pub fn f() {}"},
    ),
]


@pytest.fixture(scope="module")
def table(tmp_path_factory, bundled):
    return Table(tmp_path_factory, "pretty", RULES)


@each(RULES)
def test_rule(table, rule):
    table.verify(rule)


def test_a_result_names_the_checks_that_ran(table):
    assert table.result("exact")["checks"] == {"pretty": "passed", "typecheck": "passed"}
    assert table.result("ill-typed-compared")["checks"] == {"pretty": "passed"}

"""`//~` annotations against real rustc's JSON, and the parser against any text."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.base.errors import FileError
from harness.modes.output import annotations, diagnostics
from harness.tests.support.rules import MAIN, QUIET, Rule, Table, each

WRONG = "annotation-mismatch"
E = 'compile_error!("boom");'
MISMATCH = 'const A: u8 = "";'
WARNS = "#[warn(dead_code)] fn idle() {}"
SUGGESTS = "const A = 1u8;"
MACRO = 'macro_rules! bad { () => { const A: u8 = ""; } } //~ ERROR mismatched\n'


def rule(name, outcome, body, files=None, says=""):
    return Rule(name, outcome, f"{QUIET}{body}\n{MAIN}", files or {}, says)


RULES = [
    rule("here", "pass", f"{E} //~ ERROR boom"),
    rule("unannotated", WRONG, E, says="2\tERROR\tboom"),
    rule("other-text", WRONG, f"{E} //~ ERROR bang", says="2\tERROR\tbang"),
    rule("other-kind", WRONG, f"{E} //~ WARN boom", says="reported as ERROR at line 2"),
    rule("no-kind", WRONG, f"{E} //~ boom", says="it needs a kind"),
    rule("no-text", "pass", f"{E} //~ ERROR"),
    rule("lower-case-and-colon", "pass", f"{E} //~error:  boom  "),
    rule("up", "pass", f"{E}\n\n//~^^ ERROR boom"),
    rule("up-too-little", WRONG, f"{E}\n\n//~^ ERROR boom"),
    rule("above-the-file", "bad-test", f"{E} //~^^ ERROR boom", says="t.rs:2"),
    rule("down", "pass", f"//~vv ERROR boom\n\n{E}"),
    rule("down-too-far", WRONG, f"//~vv ERROR boom\n{E}"),
    rule("space-before-tilde", WRONG, f"{E} // ~ ERROR boom"),
    rule("space-before-position", WRONG, f"{E}\n//~ ^ ERROR boom"),
    rule("in-a-string", WRONG, f'{E} const S: &str = "//~ WARN"; //~ ERROR boom'),
    rule("follows", "pass", f"{E} {E} {E}\n//~^ ERROR boom\n//~| ERROR boom\n//~| ERROR boom"),
    rule("follows-nothing", "bad-test", f"{E} //~| ERROR boom", says="t.rs:2"),
    rule("one-for-two", WRONG, f"{E} {E} //~ ERROR boom"),
    rule("two-for-one", WRONG, f"{E} //~ ERROR boom\n//~| ERROR boom"),
    # The first message takes the first annotation that fits, though the second needs it.
    rule("greedy", WRONG, f'{E} compile_error!("b");\n//~^ ERROR b\n//~| ERROR boom'),
    rule("no-line", "pass", "mod m; //~? ERROR boom", {"m.rs": f"//@ ignore-auxiliary\n{E}"}),
    rule("no-line-claimed", WRONG, f"{E} //~? ERROR boom"),
    rule("has-no-line", WRONG, "mod m; //~ ERROR boom", {"m.rs": f"//@ ignore-auxiliary\n{E}"}),
    rule(
        "revisions",
        {"a": "pass", "b": "pass", "c": WRONG},
        f"//@ revisions: a b c\n{E}\n//[a,b]~^ ERROR boom",
    ),
    rule(
        "follows-within-its-revision",
        {"a": "pass", "b": WRONG},
        f"//@ revisions: a b\n{E} {E} //~ ERROR boom\n//[b]~ ERROR other\n//~| ERROR boom",
    ),
    rule(
        "opt-level-as-revision",
        {"O0": "pass", "O3": WRONG},
        f"//@ opt-level: 0 3\n{E} //[O0]~ ERROR boom",
    ),
    rule("revision-without-any", "bad-test", f"{E} //[a]~ ERROR boom", says="has none"),
    rule("code", "pass", f"{MISMATCH} //~ ERROR mismatched types [E0308]"),
    rule("other-code", WRONG, f"{MISMATCH} //~ ERROR [E0309]"),
    rule("lint-name", "pass", f"//@ check-pass\n{WARNS} //~ WARNING never used [dead_code]"),
    rule("warning-unannotated", WRONG, f"//@ check-pass\n{WARNS}"),
    rule("warning-excused", "pass", f"//@ check-pass\n//@ dont-require-annotations: WARN\n{WARNS}"),
    rule("excused-kind", "bad-test", f"//@ dont-require-annotations: NOTES\n{E}", says="t.rs:2"),
    rule("error-but-compiles", WRONG, "//@ check-pass\n//~ ERROR boom"),
    rule("second-line", "pass", 'compile_error!("a\\nb\\nc"); //~ ERROR a\n//~| ERROR c'),
    rule("second-line-alone", WRONG, 'compile_error!("a\\nb"); //~ ERROR b'),
    rule("label", "pass", f"{MISMATCH} //~ ERROR mismatched\n//~| NOTE expected `u8`"),
    rule(
        "one-note-asks-for-all",
        WRONG,
        f'{MISMATCH} //~ ERROR mismatched\n//~| NOTE expected\nconst B: u8 = ""; //~ ERROR mis',
        says="4\tNOTE",
    ),
    rule(
        "notes-excused",
        "pass",
        f"//@ dont-require-annotations: NOTE\n{MISMATCH} //~ ERROR mismatched\n"
        '//~| NOTE expected\nconst B: u8 = ""; //~ ERROR mis',
    ),
    rule(
        "child-inherits-the-line",
        "pass",
        "const A: f16 = 0.0; //~ ERROR unstable\n//~| HELP add `#![feature(f16)]`",
    ),
    rule("suggestion", "pass", f"{SUGGESTS} //~ ERROR missing type\n//~| SUGGESTION : u8"),
    rule("other-suggestion", WRONG, f"{SUGGESTS} //~ ERROR missing type\n//~| SUGGESTION : i8"),
    rule("call-site-of-foreign-macro", "pass", "fn f() { assert_eq!(1, ()); } //~ ERROR compare"),
    rule(
        "expansion-frame",
        "pass",
        f"//@ dont-require-annotations: NOTE\n{MACRO}bad!(); //~ NOTE in this expansion of bad!",
    ),
    rule("expansion-frame-missed", WRONG, f"{MACRO}//~| NOTE expected\nbad!();", says="of bad!"),
    rule("raw", "pass", f"//@ compile-flags: --error-format=short\n{E} //~? RAW error: boom"),
    rule("not-raw", WRONG, f"//@ compile-flags: --error-format=short\n{E} //~ ERROR boom"),
    rule("built-in-normalisation", "pass", "compile_error!(file!()); //~ ERROR $DIR/t.rs"),
    rule("no-own-rules", WRONG, f'//@ normalize-stderr: "boom" -> "bang"\n{E} //~ ERROR bang'),
    rule("remapped", "pass", f"//@ remap-src-base\n{E} //~ ERROR boom"),
    rule(
        "ice-is-an-error",
        "pass",
        "//@ failure-status: 101\n//@ rustc-env: RUST_BACKTRACE=0\n"
        f"//@ compile-flags: -Ztreat-err-as-bug\n{E} //~ ERROR boom",
    ),
    Rule(
        "crlf-and-bom", "pass", f"\ufeff{QUIET}{E}\n//~^ ERROR boom\n{MAIN}".replace("\n", "\r\n")
    ),
]


@pytest.fixture(scope="module")
def table(tmp_path_factory, bundled):
    return Table(tmp_path_factory, "ui", RULES)


@each(RULES)
def test_rule(table, rule):
    table.verify(rule)


def test_a_signature_is_the_same_on_any_line(table):
    early, late = table.result("unannotated"), table.result("revisions", "c")
    assert (early["failure"]["line"], late["failure"]["line"]) == (2, 3)
    assert early["failure"]["signature"] == late["failure"]["signature"]


PIECES = ["//", "~", "//~", "^", "v", "|", "?", "[", "]", "a", ",", " ", ":", "\n", "ERROR", "\r"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)


@settings(max_examples=500)
@given(TEXTS, st.sampled_from([(), ("a",), ("b", "O3")]))
def test_any_text_gives_annotations_or_a_positioned_error(text, selectors):
    lines = text.split("\n")
    try:
        found = annotations.parse(text, Path("t.rs"), selectors)
    except FileError as error:
        assert error.path == "t.rs" and "~" in lines[error.line - 1]
    else:
        for one in found:
            assert one.line is None or one.line >= 1
            assert one.text in lines[one.written_at - 1]


@given(
    st.integers(-5, 5), st.sampled_from(sorted(annotations.LEVELS)), st.text("ab ~/`", max_size=9)
)
def test_what_is_written_is_read_back(offset, kind, text):
    position = "v" * offset + "^" * -offset
    (found,) = annotations.parse("\n" * 9 + f"x //~{position} {kind} {text}", Path("t.rs"))
    assert found == annotations.Annotation(annotations.LEVELS[kind], text.strip(), 10 + offset, 10)


@pytest.mark.parametrize(
    "line",
    [
        "{",
        '{"message": "m"}',
        '{"future_incompat_report": 3}',
        '{"a":' * 100_000,
    ],
    ids=range(4),
)
def test_what_only_resembles_rustcs_json_stays_raw(line):
    assert diagnostics.rendered(line) == line + "\n"
    assert [one.level for one in diagnostics.messages(line, Path("t.rs"))] == ["RAW"]

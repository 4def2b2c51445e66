"""Ui snapshots on real rustc, and the normalisation that comes before them."""

import pytest

from harness.base import limits
from harness.modes.output.normalise import Normaliser
from harness.modes.output.rust_regex import RustRegex
from harness.tests.support.rules import MAIN, QUIET, Rule, Table, each
from harness.tests.support.snapshots import RESULTS, RUNS, SOURCE, STDERR, STREAMS

WRONG = "snapshot-mismatch"
PRINTS = f"//@ check-pass\n//@ compile-flags: --print=crate-name\n{MAIN}"
BY_LINES = SOURCE + "//@ compare-output-by-lines"
# Keeps only the lines of stderr that begin with one of these words.
ONLY = r'//@ normalize-stderr: "(?m)^(?:( *(?:{}).*\n)|.*\n)" -> "$1"' + "\n"
FLOOD = '//@ run-pass\nfn main() { eprint!("{}", "x\\n".repeat(300_000)) }\n'

PRINTED = [
    (r"a\\b \dir\file.rs\n $DIR\a b", r"a\b /dir/file.rs\n $DIR/a b"),
    ("tab\there\r", r"tab\there"),
    ("code  //[a]~^ ERROR gone", "code"),
    ("(_RNvCs1aB_3foo3barB2_)", "(_RNvCsCRATE_HASH_3foo3barB<REF>_)"),
    ("alloc9 ╾─a7+0x1<imm>─╼ alloc7 malloc3", "ALLOC1 ╾ALLOC0+0x1<imm>╼ ALLOC0 malloc3"),
    ("/rustc/FAKE_PREFIX/library/a.rs:1:2: 3:4", "$SRC_DIR/a.rs:LL:COL"),
    ("/rustc/FAKE_PREFIX/compiler/a.rs:1:2", "$COMPILER_DIR/a.rs:1:2"),
]

RULES = [
    Rule("same", "pass", SOURCE, {"t.stderr": STDERR}),
    Rule(
        "differs", WRONG, SOURCE, {"t.stderr": STDERR.replace(":1:1", ":2:1")}, "+  --> $DIR/t.rs:1"
    ),
    Rule("last-newline", WRONG, SOURCE, {"t.stderr": STDERR[:-2]}, "no newline at the end"),
    Rule("missing", WRONG, SOURCE, says="--bless"),
    Rule("stale", WRONG, "//@ check-pass\n" + MAIN, {"t.stderr": STDERR}, "-error: boom"),
    Rule("crlf-and-bom", "pass", SOURCE, {"t.stderr": "\ufeff" + STDERR.replace("\n", "\r\n")}),
    Rule("utf-16", "bad-test", SOURCE, {"t.stderr": STDERR.encode("utf-16")}, "t.stderr:1"),
    Rule("unchecked", "pass", SOURCE + QUIET, {"t.stderr": "stale"}),
    Rule(
        "revisions-never-fall-back",
        {"a": "pass", "b": WRONG},
        SOURCE + "//@ revisions: a b",
        {"t.a.stderr": STDERR, "t.stderr": STDERR},
    ),
    Rule(
        "opt-levels-do",
        {"O0": "pass", "O3": WRONG},
        SOURCE + "//@ opt-level: 0 3",
        {"t.O3.stderr": "its own\n", "t.stderr": STDERR},
    ),
    Rule("stdout", "pass", PRINTS, {"t.stdout": "t\n"}),
    Rule("stdout-missing", WRONG, PRINTS),
    Rule("stdout-unchecked", "pass", PRINTS + "//@ dont-check-compiler-stdout"),
    Rule("stdout-rule", "pass", PRINTS + '//@ normalize-stdout: "t" -> "u"', {"t.stdout": "u\n"}),
    Rule("other-rule", WRONG, PRINTS + '//@ normalize-stderr: "t" -> "u"', {"t.stdout": "u\n"}),
    Rule("run", "pass", RUNS + RESULTS, STREAMS),
    Rule("run-differs", WRONG, RUNS + RESULTS, {**STREAMS, "t.run.stderr": "e\n"}, "t.run.stderr"),
    Rule("run-unasked", "pass", RUNS, {"t.run.stdout": "stale\n"}),
    Rule("too-long", WRONG, FLOOD + RESULTS, says="too long"),
    Rule("too-long-to-forbid", "skip", FLOOD + "//@ forbid-output:z", says="too long"),
    Rule("bitwidth", "pass", SOURCE + "//@ stderr-per-bitwidth", {"t.64bit.stderr": STDERR}),
    Rule("no-bitwidth", WRONG, SOURCE + "//@ stderr-per-bitwidth", {"t.stderr": STDERR}),
    Rule("by-lines", "pass", BY_LINES, {"t.stderr": "   |\nerror: boom\n"}),
    Rule("by-lines-differs", WRONG, BY_LINES, {"t.stderr": "   |\nerror: bang\n"}),
    Rule(
        "own-format",
        "pass",
        f'compile_error!("boom");\n{MAIN}//@ compile-flags: --error-format=short',
        {"t.stderr": "$DIR/t.rs:1:1: error: boom\nerror: aborting due to 1 previous error\n"},
    ),
    Rule("svg", "skip", SOURCE + "//@ compile-flags: --color=always", says=".svg"),
    Rule(
        "rules-in-order",
        "pass",
        SOURCE
        + r"""//@ normalize-stderr: "(?<a>b)(o+)m" -> "${2}$a$$"
        //@ normalize-stderr-64bit: "oob\$" -> "A\nB"
        //@ normalize-stderr-32bit: "error" -> "never"
        """,
        {"t.stderr": STDERR.replace("boom", "A\nB")},
    ),
    Rule("rule-syntax", "bad-test", SOURCE + '//@ normalize-stderr: "a" => "b"', says="t.rs:3"),
    Rule("rule-regex", "bad-test", SOURCE + '//@ normalize-stderr: "[" -> ""', says="t.rs:3"),
    Rule(
        "std-positions",
        "pass",
        "fn main() { drop(1, 2) } //~ ERROR takes 1\n" + ONLY.format("-->"),
        {"t.stderr": "  --> $DIR/t.rs:1:13\n  --> $SRC_DIR/core/src/mem/mod.rs:LL:COL\n"},
    ),
    Rule(
        "future-breakage",
        "pass",
        "//@ check-pass\n//@ compile-flags: -Zfuture-incompat-test\n"
        + ONLY.format("Future")
        + "fn main() { let idle = 1; }",
        {"t.stderr": "Future incompatibility report: Future breakage diagnostic:\n"},
    ),
    Rule(
        "artifact-notices",
        "pass",
        f"//@ check-pass\n//@ compile-flags: --json=artifacts\n{MAIN}",
    ),
    Rule(
        "built-in-rules",
        "pass",
        f"""//@ run-fail
        {RESULTS}fn main() {{
            print!("{{}}", include_str!("printed.txt").replace("<CR>", "\\r"));
            let here = std::env::current_dir().unwrap();
            println!("{{}}/t.long-type-123.txt", here.display());
            println!("{{}}", here.parent().unwrap().display());
            panic!("boom")
        }}""",
        {
            "printed.txt": "".join(f"{line}\n" for line, _ in PRINTED).replace("\r", "<CR>"),
            "t.run.stdout": "".join(f"{line}\n" for _, line in PRINTED)
            + "$TEST_BUILD_DIR/t.long-type-$LONG_TYPE_HASH.txt\n$BUILD_DIR/ui/built-in-rules\n",
            "t.run.stderr": "\nthread 'main' ($TID) panicked at $DIR/t.rs:8:13:\nboom\n"
            "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace\n",
        },
    ),
]


@pytest.fixture(scope="module")
def table(tmp_path_factory, bundled):
    return Table(tmp_path_factory, "ui", RULES)


@each(RULES)
def test_rule(table, rule):
    table.verify(rule)


def test_a_mismatch_is_a_diff_with_a_signature_free_of_positions(table):
    failure = table.result("differs")["failure"]
    assert [one["style"] for one in failure["evidence"][:2]] == ["diff", "command"]
    assert not {"/", "1"} & set(failure["signature"])


def test_a_build_folder_among_the_tests_keeps_its_own_name():
    normalise = Normaliser({"/s/ui": "$DIR", "/s/ui/out": "$TEST_BUILD_DIR"})
    assert normalise("/s/ui/out/a /s/ui/t.rs") == "$TEST_BUILD_DIR/a $DIR/t.rs"


def test_json_output_and_later_compilers():
    normalise = Normaliser({'/a"b': "$DIR"}, is_json=True, numbers_allocations=False)
    assert normalise(r'"/a\"b/t.rs\nalloc4 alloc5"') == '"$DIR/t.rs\nALLOC$ID ALLOC$ID"'


@pytest.mark.parametrize(
    ("pattern", "replacement", "text", "expected"),
    [
        ("(a)(b)?", "[$2$1]", "a", "[a]"),
        ("(a)", "$1x|${1}x|$9|$$1|$", "a", "|ax||$1|$"),
        ("(?P<n>a)(?<m>b)", "$m${n}", "ab", "ba"),
        ("a", r"\1\g<0>", "a", r"\1\g<0>"),
        ("a$", "b", "a\na\n", "a\na\n"),
        ("(?m)a$", "b", "a\na\n", "b\nb\n"),
        ("(?m:x$)|a$", "b", "x\na\n", "b\na\n"),
        (r"a\z", "b", "a\na", "a\nb"),
        (".*", "x", "ab\ncd", "x\nx"),
        (r"\p{Greek}+\pN", "_", "aβλ1", "a_"),
        (r"[[:digit:]$]|[a-z&&[^b]]", "_", "ab1$", "_b__"),
        (r"[]|]", "_", "a]|", "a__"),
        (r"\x{e9}\<a", "_", "éa", "éa"),
        (r"(?-u)\<a\>", "_", "a ab", "_ ab"),
    ],
)
def test_rust_regex_syntax(pattern, replacement, text, expected):
    assert RustRegex(pattern).replace_all(text, replacement) == expected


@pytest.mark.parametrize(
    "pattern", ["(?=a)", r"(a)\1", "(?R)", "(", "a{99999999}", "a" * 4000], ids=len
)
def test_what_rust_would_refuse_is_refused(pattern):
    with pytest.raises(ValueError):
        RustRegex(pattern)


def test_a_runaway_pattern_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.05)
    with pytest.raises(ValueError, match="took over"):
        RustRegex("(a|aa)+$").replace_all("a" * 200 + "b", "")

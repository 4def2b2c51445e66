"""`harness lint`, through the command line."""

import pytest

from harness import cli
from harness.tests.support.project import CHECKOUT

SUITES = CHECKOUT / "suites"
GOOD = "// CHECK: fmul\n"


@pytest.fixture
def harness_lint(capsys, monkeypatch):
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)

    def run(*arguments):
        status = cli.main(["lint", *map(str, arguments)])
        captured = capsys.readouterr()
        return status, captured.out.splitlines(), captured.err

    return run


@pytest.fixture
def lint(harness_lint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(contents, *arguments):
        for name, content in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode())
        return harness_lint(*arguments)

    return run


def test_the_projects_suites_are_clean(harness_lint):
    assert harness_lint(SUITES)[:2] == (0, [])


@pytest.mark.parametrize(
    ("name", "text", "line", "said"),
    [
        ("codegen/t.rs", GOOD + "// CHECK-NXT: ret\n", 2, "did you mean `CHECK-NEXT:`"),
        ("codegen/t.rs", "// @ needs-enzyme\n" + GOOD, 1, "begin the line with `//@`"),
        ("codegen/t.rs", "// compile-flags: -O\n" + GOOD, 1, "`compile-flags` is in a plain"),
        ("codegen/t.ll", "; CHECK: fmul\n; @passes: enzyme\n", 2, "begin the line with `;@`"),
        ("codegen/t.rs", "//@ needs-enzym\n" + GOOD, 1, "did you mean `needs-enzyme`"),
        ("codegen/t.rs", "//@ revisions: a a\n" + GOOD, 1, "declared twice"),
        ("codegen/t.rs", GOOD + "\0", 2, "a binary file"),
        ("codegen/t.rs", "//@ revisions: debug\n//@[debg] lto: fat\n" + GOOD, 2, "mean `debug`"),
        ("codegen/t.rs", "//@ opt-level: 0 3\n//@[O2] lto: fat\n" + GOOD, 2, "`[O2]` names no"),
        ("codegen/t.rs", "//@ revisions: a\n// b-NOT: x\n" + GOOD, 2, "`b` names no revision"),
        ("ui/t.rs", "//@ revisions: a b\nf(); //[a,c]~ ERROR x\n", 2, "`[c]` names no"),
        ("codegen/t.rs", "fn f() {}\n// CHECK: ;\n", 2, "assert nothing"),
        ("codegen/t.rs", "//@ revisions: a b\n// CHECK: define\n// a: fmul\n", 2, "them (in b)"),
        ("codegen/t.rs", "fn f() {}\n", 1, "no check line applies"),
        ("codegen/t.rs", GOOD + "// CHECK: ret double %3\n", 2, "SSA number `%3`"),
        ("codegen/t.rs", "// CHECK: @_ZN1f17h0123456789abcdefE\n", 1, "the hash"),
        ("codegen/t.rs", GOOD + "// CHECK: {{(a}}\n", 2, "invalid regex"),
        ("codegen/t.rs", "// CHECK-NEXT: fmul\n", 1, "no check before it"),
        ("ui/gone.stderr", "error\n", 1, "there is no gone.rs"),
        ("pretty/gone.pp", "fn f() {}\n", 1, "there is no gone.rs"),
    ],
)
def test_one_mistake_is_one_finding(lint, name, text, line, said):
    status, (finding,), _ = lint({name: text})
    assert status == 1
    assert finding.startswith(f"{name}:{line}: ")
    assert said in finding


def test_right_tests_raise_no_alarm(lint):
    matrix = (
        "//@ revisions: a b\n//@[a] opt-level: 0 3\n//@[O3] compile-flags: -g\n"
        "//@[b] filecheck-flags: --check-prefixes=X,Y\n//@ unused-revision-names: c\n"
        "// timeout: none is needed\n// run-pass would not see this\n"
        "// O0-NOT: fadd\n// Y: call void @f\n// c-NEXT: ret\n//@[c] lto: fat\n"
    )
    assert lint(
        {
            "codegen/matrix.rs": matrix + GOOD,
            "codegen/compiles.rs": "//@ skip-filecheck\n",
            "codegen/auxiliary/helper.rs": "// CHEK: x\n",
            "ui/a.b.rs": "//@ revisions: x y\nf(); //[x,y]~ ERROR\n",
            "ui/a.b.x.stderr": "",
            "ui/a.b.y.run.stdout": "",
            "pretty/p.rs": "//@ pp-exact:other.pp\n",
            "pretty/other.pp": "",
            "logs/build.stderr": "",
        }
    ) == (0, [], "0 findings in 4 test files\n")


def test_snapshots_that_their_test_never_reads(lint):
    names = ("ui/t.stderr", "ui/t.a.stderr", "ui/t.b.stderr", "pretty/p.pp")
    tests = {"ui/t.rs": "//@ revisions: a\n", "pretty/p.rs": ""}
    _, findings, _ = lint({**tests, **dict.fromkeys(names, "")})
    assert [finding.replace(":1: nothing reads this snapshot", "") for finding in findings] == [
        "pretty/p.pp: p.rs has no `pp-exact` that names it",
        "ui/t.b.stderr: t.rs has no revision `b`",
        "ui/t.stderr: each revision of t.rs has its own",
    ]


def test_every_directive_error_in_a_file_is_reported(lint):
    _, findings, _ = lint({"ui/t.rs": "//@ editon: 2021\n\n//@ lto: big\n//@ check-pass: yes\n"})
    assert [finding.split(":")[1] for finding in findings] == ["1", "3", "4"]


def test_files_as_people_save_them(lint):
    saved = "\ufeff// @ needs-enzyme\r\n// CHECK: fmul\r\n\t// CHECk: ret\r\n"
    _, findings, _ = lint({"codegen/caf\u00e9 1.rs": saved}, "codegen/caf\u00e9 1.rs")
    places = [finding.split(": ")[0] for finding in findings]
    assert places == ["codegen/caf\u00e9 1.rs:1", "codegen/caf\u00e9 1.rs:3"]


def test_text_from_a_test_cannot_drive_the_terminal(lint):
    _, (finding,), _ = lint({"ui/t.rs": "//@ \x1b[2J\n"})
    assert "\\x1b[2J" in finding


def test_nothing_to_lint_is_not_a_success(lint):
    assert lint({})[0] == 4
    assert lint({}, "absent")[::2] == (2, "harness: error: absent: no such file or folder\n")
    assert lint({"loose/t.rs": GOOD})[0] == 2
    assert lint({}, "--mode", "codegen")[0] == 0


def test_a_test_that_leaves_it_to_gradcheck_needs_no_check_line(lint):
    assert lint({"codegen/t.rs": "//@ gradcheck\n"})[:2] == (0, [])


def test_guards_that_bash_would_refuse(lint):
    text = """\
# RUN: if [ %llvmver -gte 15 ]; then a; fi
# RUN: if [ %llvmver -ge 15 ] then a; fi
# RUN: if [ %llvmver -ge 15 ]; then if b; then a; fi
# RUN: if [[ 1 = 1 ]] then if (b); then echo if; else a; fi fi; [ ! -f a ] || [ a -nt b ]
"""
    assert lint({"t.test": text})[1] == [
        "t.test:1: the guard `[ %llvmver -gte 15 ]` is malformed: `-gte` is no comparison",
        "t.test:2: an `if` lacks its `; then`",
        "t.test:3: an `if` lacks its `; fi`",
    ]


def test_run_lines(lint):
    text = """\
; RUN: if [ %llvmver -ge 15]; then %opt %s | FileCheck %s --check-prefixes=NEW,GONE; fi
; NEW: fmul double %1, noundef
; OLD-NEXT: fadd
; OLD-NEXT: ret
; CHECK: ret
; NEW-NXT: ret
"""
    clean = "# RUN: julia %s | FileCheck %s\n#@show x\n# CHECK: 1\n"
    status, found, _ = lint({"t.ll": text, "u.jl": clean, "v.c": "\n// RUN: a \\\n"})
    assert (status, found) == (
        1,
        [
            "t.ll:1: a RUN line asks for the prefix `GONE`, and no check line has it",
            "t.ll:1: the guard `[ %llvmver -ge 15]` is malformed: a space is missing before `]`",
            "t.ll:3: no RUN line checks the prefix `OLD`",
            "t.ll:5: no RUN line checks the prefix `CHECK`",
            "t.ll:6: FileCheck ignores `NEW-NXT:`; did you mean `NEW-NEXT:`?",
            "v.c:2: test has unterminated 'RUN:' directive (with '\\')",
        ],
    )

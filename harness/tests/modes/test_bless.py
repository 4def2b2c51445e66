"""--bless for ui and pretty snapshots: what it writes, and what it must leave alone."""

import errno
import os
from pathlib import Path

import pytest

from harness.base.errors import FileError
from harness.modes.output.snapshots import Snapshot
from harness.tests.support.project import CHECKOUT
from harness.tests.support.rules import MAIN, Rule, Table, each
from harness.tests.support.snapshots import RESULTS, RUNS, SOURCE, STDERR, STREAMS

OLD = {"t.stderr": "old\n"}
ICE = "//@ compile-flags: -Ztreat-err-as-bug\n//@ rustc-env: RUST_BACKTRACE=0\n" + SOURCE
SILENCED = '//@ normalize-stderr: "(?s).+" -> "ICE"\n'
REVISIONS = [f"r{number}" for number in range(6)]
NAMED, UNTIDY = "//@ pp-exact:t.pp\n", "fn   main ( ) { }\n"
EXPANDED = "//@ pretty-mode:expanded\n//@ pretty-compare-only\n//@ edition: 2021\n"
PINNED = "//@ xfail: snapshot-mismatch\n"

# Each with the files that are to lie beside the test afterwards.
UI = [
    (Rule("new", "pass", SOURCE), {"t.stderr": STDERR}),
    (Rule("changed", "pass", SOURCE, OLD), {"t.stderr": STDERR}),
    (Rule("unreadable", "pass", SOURCE, {"t.stderr": b"\xff"}), {"t.stderr": STDERR}),
    (Rule("emptied", "pass", "//@ check-pass\n" + MAIN, {**OLD, "t.stdout": ""}), {}),
    (Rule("crlf", "pass", SOURCE, crlf := {"t.stderr": STDERR.replace("\n", "\r\n")}), crlf),
    (Rule("program", "pass", RUNS + RESULTS), STREAMS),
    (
        Rule(
            "revisions",
            dict.fromkeys(REVISIONS, "pass"),
            f"{SOURCE}//@ revisions: {' '.join(REVISIONS)}",
            OLD,
        ),
        {f"t.{revision}.stderr": STDERR for revision in REVISIONS},
    ),
    (
        Rule(
            "one-level-differs",
            {"O0": "pass", "O3": "pass"},
            SOURCE + '//@ opt-level: 0 3\n//@[O3] normalize-stderr: "(?s).+" -> ""',
            {"t.stderr": STDERR},
        ),
        {"t.stderr": STDERR, "t.O3.stderr": ""},
    ),
    (
        Rule("annotations-stay", "annotation-mismatch", SOURCE.replace("ERROR boom", "ERROR x")),
        {"t.stderr": STDERR},
    ),
    (Rule("compiles", "unexpected-success", MAIN, OLD), OLD),
    (Rule("does-not-compile", "compile-error", "//@ check-pass\n" + SOURCE, OLD), OLD),
    (Rule("ice", "ice", ICE, OLD), OLD),
    (Rule("ice-tolerated", "snapshot-mismatch", "//@ dont-check-failure-status\n" + ICE, OLD), OLD),
    (Rule("ice-wanted", "pass", "//@ failure-status: 101\n" + SILENCED + ICE), {"t.stderr": "ICE"}),
    (Rule("panics", "run-failure", f"//@ run-pass\n{RESULTS}fn main() {{ panic!() }}", OLD), OLD),
    (Rule("pinned", "snapshot-mismatch", SOURCE + PINNED, OLD), OLD),
]
PRETTY = [
    (Rule("new", "pass", NAMED + UNTIDY), {"t.pp": NAMED + MAIN}),
    (Rule("changed", "pass", NAMED + UNTIDY, old := {"t.pp": "old"}), {"t.pp": NAMED + MAIN}),
    (Rule("source", "pass", "//@ pp-exact\n" + UNTIDY), {"t.rs": "//@ pp-exact\n" + MAIN}),
    (Rule("converges", "pass", UNTIDY), {}),
    (Rule("never-converges", "snapshot-mismatch", EXPANDED + MAIN), {}),
    (Rule("never-exact", "snapshot-mismatch", "//@ pp-exact\n" + EXPANDED + MAIN), {}),
    (Rule("unprintable", "compile-error", NAMED + "fn (", old), old),
    (Rule("ill-typed", "compile-error", NAMED + "fn main() { 1 }", old), old),
]


def verify(table, rule, after):
    def encoded(files):
        return {n: data if isinstance(data, bytes) else data.encode() for n, data in files.items()}

    table.verify(rule)
    folder = table.folder(rule.name)
    before = encoded({"t.rs": rule.source, **rule.files})
    now = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert now == encoded({"t.rs": rule.source, **after})
    prefix = f"blessed: {table.mode}/{rule.name}/"
    listed = [line[len(prefix) :] for line in table.ran.out.split("\n") if line.startswith(prefix)]
    assert sorted(listed) == sorted(n for n in {*before, *now} if before.get(n) != now.get(n))


@pytest.fixture(scope="module")
def ui(tmp_path_factory, bundled):
    return Table(tmp_path_factory, "ui", [rule for rule, _ in UI], "--bless", "-j6")


@pytest.fixture(scope="module")
def pretty(tmp_path_factory, bundled):
    return Table(tmp_path_factory, "pretty", [rule for rule, _ in PRETTY], "--bless")


@each([rule for rule, _ in UI])
def test_ui(ui, rule):
    verify(ui, *next(pair for pair in UI if pair[0] is rule))


@each([rule for rule, _ in PRETTY])
def test_pretty(pretty, rule):
    verify(pretty, *next(pair for pair in PRETTY if pair[0] is rule))


def test_what_was_blessed_passes(ui):
    ran = ui.project.run("ui/new", "ui/one-level-differs", "ui/program")
    assert list(ran.verdicts.values()) == ["pass"] * 4


def test_revisions_that_disagree_on_one_file_are_told_so(project, bundled):
    headers = "//@ revisions: a b\n//@[b] pretty-mode:expanded\n//@ pretty-compare-only\n"
    project.write("pretty/t.rs", headers + NAMED + MAIN)
    ran = project.run("pretty", "--bless")
    assert sorted(ran.kinds.values()) == ["bad-test", "pass"]
    assert "needs other contents in it" in ran.out


@pytest.mark.parametrize("front", [("lit", "-Dbless"), ("pytest", "--bless")], ids=lambda f: f[0])
def test_the_other_fronts_bless_and_say_so(project, bundled, front):
    for name in ("lit.cfg.py", "conftest.py", "harness.yaml"):
        project.write(name, (CHECKOUT / name).read_bytes())
    project.write("ui/t.rs", SOURCE)
    ran = project.command(*front, "ui")
    assert ran.status == 0 and "blessed: ui/t.stderr" in ran.text, ran.text
    assert (project.root / "ui/t.stderr").read_text() == STDERR


def test_a_read_only_suite_gives_a_clear_message_and_keeps_its_snapshot(tmp_path, monkeypatch):
    # Permissions do not bind root, as whom CI may run.
    def refuse(path, *_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))

    (snapshot := tmp_path / "t.stderr").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", refuse)
    with pytest.raises(FileError, match=r"t\.stderr: cannot bless it: Read-only file system"):
        Snapshot("stderr", "new", snapshot).bless()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

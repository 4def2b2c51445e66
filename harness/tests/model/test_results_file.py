"""Every command that reads a results file refuses a bad one, and takes a minimal one."""

import json
from dataclasses import replace

import pytest

from harness.base.errors import Exit, FileError
from harness.cli import main
from harness.model.results import Shard, read_run, write_run
from harness.tests.support.runs import run_of

WHOLE = run_of(a="pass", b="fail A")
MINIMAL = {
    "format": 1,
    "toolchain": {"name": "bundled", "fingerprint": "f"},
    "tests": [
        {"id": "codegen/a.rs#O3", "verdict": "pass", "seconds": 1, "checks": {}, "failure": None},
        {
            "id": "codegen/scalar.rs#release",
            "verdict": "fail",
            "seconds": 0.21,
            "checks": {"filecheck": "unchecked"},
            "failure": {"kind": "assertion", "signature": "S", "summary": "s"},
        },
    ],
}
READERS = (
    "compare bad.json good.json",
    "compare good.json bad.json",
    "gate --results bad.json --baseline good.json --update-baseline",
    "gate --results good.json --baseline bad.json --update-baseline",
    "gate --toolchain bundled --baseline bad.json",
)


@pytest.fixture(autouse=True)
def good(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_run(WHOLE, tmp_path / "good.json")
    return tmp_path / "good.json"


def assert_refused(good, capsys, cause, commands):
    before = {path: path.read_bytes() for path in good.parent.iterdir()}
    for command in commands:
        assert main(command.split()) == Exit.USAGE
        error = capsys.readouterr().err
        assert "bad.json" in error and cause in error, command
    assert {path: path.read_bytes() for path in good.parent.iterdir()} == before


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2 is newer"),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: "[]", "no `format`"),
        (lambda text: text.replace('"pass"', '"fine"'), "`tests[0].verdict`"),
        (lambda text: text.replace('"id": "b"', '"id": "a"'), "twice"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_written(good, capsys, damage, cause):
    good.with_name("bad.json").write_text(damage(good.read_text()))
    assert_refused(good, capsys, cause, [*READERS, "merge bad.json -o good.json"])


@pytest.mark.parametrize(
    ("part", "cause"),
    [({"stopped": "interrupted"}, "it was interrupted"), ({"shard": Shard(1, 2)}, "shard 1/2")],
)
def test_a_part_of_a_run_is_refused(good, capsys, part, cause):
    write_run(replace(WHOLE, **part), good.with_name("bad.json"))
    assert_refused(good, capsys, cause, READERS)


@pytest.mark.tools
def test_a_file_cut_anywhere_is_refused(good):
    whole = good.read_bytes().rstrip()
    for length in range(len(whole)):
        good.write_bytes(whole[:length])
        with pytest.raises(FileError):
            read_run(good)


def test_the_minimal_keys_are_enough_everywhere(good, capsys):
    text = json.dumps(MINIMAL, indent=1)
    good.with_name("min.json").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    good.with_name("worse.json").write_text(text.replace('"S"', '"T"'))
    reports = "--html r.html --junit r.xml --json r.json --github"
    for new, status in (("min.json", Exit.OK), ("worse.json", Exit.FAILED)):
        assert main(f"compare min.json {new} --html r.html".split()) == status
        assert main(f"gate --results {new} --baseline min.json {reports}".split()) == status
        assert "<th>O3</th>" in good.with_name("r.html").read_text()
    assert "warning" not in capsys.readouterr().out


def test_seconds_that_are_no_number_break_no_report(good):
    for seconds in ("NaN", "Infinity", "-1"):
        text = json.dumps(MINIMAL).replace("0.21", seconds)
        good.with_name("odd.json").write_text(text)
        command = "gate --results odd.json --baseline odd.json --html r.html --junit r.xml"
        assert main(command.split()) == Exit.OK

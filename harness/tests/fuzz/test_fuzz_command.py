"""`harness fuzz`, as a user runs it."""

import json
import os
import signal
import subprocess
import uuid

import pytest

from harness.base.errors import Exit
from harness.tests.support.processes import marked, wait_for
from harness.tests.support.project import CHECKOUT, PROGRAMS, Project

# The first program of this seed is `x.reverse()`. A change to the grammar may need another.
SEEDED = ("fuzz", "--toolchain", "bundled", "--seed", "330", "--json", "summary.json")


def summary_of(project):
    return json.loads((project.root / "summary.json").read_text())


def findings(folder):
    return {path.name: path.read_text() for path in folder.glob("codegen/*.rs")}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("a folder"))
    ran = project.harness(*SEEDED, "--programs", "3", "-j", "1", "-o", "out")
    ran.json = summary_of(project)
    return project, ran


def test_a_seeded_run_finds_a_known_bug(found):
    project, ran = found
    assert ran.status == Exit.FAILED, ran.text
    ((name, text),) = findings(project.root / "out").items()
    assert "x.reverse();" in text and len(text.splitlines()) <= 30
    assert "Its `main` fails in a linked build." in text
    assert f"new: out/codegen/{name}" in ran.out
    assert name in (project.root / "out/report.html").read_text()
    assert {state: n for state, n in ran.json["derivatives"].items() if n} == {
        "right": 5,
        "wrong": 1,
    }
    assert (ran.json["programs"], ran.json["stopped"]) == (3, "")
    assert project.run("out").verdicts == {f"codegen/{name}": "xfail"}


def test_a_finding_may_be_given_a_name_so_long_that_rustc_shortens_it(found, project):
    (text,) = findings(found[0].root / "out").values()
    names = [f"codegen/{'long' * times}.rs" for times in (13, 30)]
    for name in names:
        project.write(name, text)
    assert project.run("codegen").verdicts == dict.fromkeys(names, "xfail")


def test_what_the_output_holds_is_known(found):
    project, _ = found
    before = findings(project.root / "out")
    assert project.harness(*SEEDED, "--programs", "3", "-o", "out").status == Exit.OK
    assert findings(project.root / "out") == before
    assert summary_of(project)["known"] == [{"path": f"out/codegen/{min(before)}", "count": 1}]


def test_the_suites_pin_it(project):
    ran = project.harness(*SEEDED, "--programs", "1", "--known", CHECKOUT / "suites", "-o", "out")
    assert ran.status == Exit.OK and not findings(project.root / "out")
    assert "slice_reverse.rs (1 time)" in ran.out


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=lambda one: one.name)
def test_a_run_that_is_ended_keeps_its_findings_and_leaves_no_process(found, project, ending):
    mark = uuid.uuid4().hex
    argv = [PROGRAMS / "harness", *SEEDED, "--seconds", "600", "-j", "2", "-o", "out"]
    with subprocess.Popen(
        argv, cwd=project.root, env={**os.environ, "MARK": mark}, stdout=subprocess.PIPE, text=True
    ) as running:
        try:
            wait_for((project.root / "summary.json").exists)
            # Once is enough to wait for a finding.
            wait_for(lambda: ending is signal.SIGINT or summary_of(project)["findings"], 300)
            assert "seed: 330\n" in (running.stdout.readline(), running.stdout.readline())
        finally:
            running.send_signal(ending)
        running.communicate()
    wait_for(lambda: not marked(mark))
    assert summary_of(project)["stopped"] == "cut short"
    assert "cut short" in (project.root / "out/report.html").read_text()
    if ending is signal.SIGINT:
        assert running.returncode == Exit.INTERRUPTED
    else:
        # The same file as at another -j.
        assert findings(project.root / "out").items() >= findings(found[0].root / "out").items()


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--seed", "-1"), "--seed"),
        (("--seconds", "nan"), "--seconds"),
        (("--programs", "0"), "--programs"),
        (("-j", "0"), "--jobs"),
        (("--known", "missing"), "missing: no such file or folder"),
        (("--known", "notes.txt"), "notes.txt: not a test"),
        (("-o", "notes.txt"), "notes.txt: not a folder"),
        (("--json", "notes.txt/x.json"), "notes.txt"),
    ],
)
def test_bad_options(project, flags, complaint):
    project.write("notes.txt", "")
    ran = project.harness("fuzz", "--toolchain", "bundled", "-o", "out", *flags)
    assert ran.status == Exit.USAGE and complaint in ran.err


def test_a_toolchain_that_cannot_differentiate_rust(project, plugin, stock_sysroot):
    for toolchain, complaint in ((plugin, "has no rustc"), (stock_sysroot, "Enzyme")):
        ran = project.harness("fuzz", "--toolchain", toolchain, "-o", "out")
        assert ran.status == Exit.TOOLCHAIN and complaint in ran.err, ran.text

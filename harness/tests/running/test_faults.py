"""Signals, kills and disks: a clear message, the finished results, and no process left."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import sys
import uuid

import pytest

from harness.base import children, process
from harness.pipelines import llvm
from harness.tests.support.processes import marked, wait_for
from harness.tests.support.project import PROGRAMS
from harness.tests.support.samples import HANGING_RUST, LLVM, RUST


def start(project, *argv, **streams):
    mark = uuid.uuid4().hex
    env = {**os.environ, "MARK": mark, "HARNESS_TOOLCHAIN": "bundled"}
    streams = streams or {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    argv = [PROGRAMS / argv[0], *argv[1:]]
    return subprocess.Popen(argv, cwd=project.root, env=env, process_group=0, **streams), mark


def hanging_rustc(mark):
    def find():
        # A warm rustc's command line is its server's.
        return [pid for pid in marked(mark) if "z_hang.rs" in os.path.realpath(f"/proc/{pid}/cwd")]

    def find_or_retry():
        with contextlib.suppress(OSError):
            return find()

    return wait_for(find_or_retry)[0]


@pytest.fixture
def hanging(project):
    project.write("codegen/a.ll", LLVM)
    project.write("codegen/z_hang.rs", HANGING_RUST)
    return project


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_in_mid_run(hanging, number):
    run, mark = start(hanging, "harness", "run", "-j1", "--no-cache", "--json", "r.json")
    hanging_rustc(mark)
    run.send_signal(number)
    said = run.communicate()[0]
    assert run.returncode == 130 and "interrupted, with 1 case not run" in said
    written = json.loads((hanging.root / "r.json").read_text())
    assert [(test["id"], test["verdict"]) for test in written["tests"]] == [
        ("codegen/a.ll", "pass")
    ]
    wait_for(lambda: not marked(mark))


@pytest.mark.parametrize("front", ["lit", "pytest"])
def test_ctrl_c_leaves_no_process_under_the_other_fronts(hanging, front):
    hanging.harness("init")
    run, mark = start(hanging, front, "codegen")
    hanging_rustc(mark)
    os.killpg(run.pid, signal.SIGINT)
    run.communicate()
    assert run.returncode
    wait_for(lambda: not marked(mark))


def test_a_compiler_killed_from_outside_fails_its_case_alone(hanging):
    run, mark = start(hanging, "harness", "run", "--no-cache")
    os.kill(hanging_rustc(mark), signal.SIGKILL)
    said = run.communicate()[0]
    assert run.returncode == 1 and "1 passed, 1 failed" in said and "SIGKILL" in said
    wait_for(lambda: not marked(mark))


def test_a_killed_warm_worker_is_replaced(project, bundled, monkeypatch):
    children.close_idle_servers()
    monkeypatch.setenv("MARK", mark := uuid.uuid4().hex)
    module = llvm.Module(project.write("a.ll", LLVM))

    def run(module=module):
        return process.run(llvm.opt_command(bundled, module, project.root / "out.ll"))

    def servers():
        return [pid for pid, line in marked(mark).items() if line.endswith(".json serve ")]

    assert run().ok and run().ok
    (idle,) = servers()
    os.kill(idle, signal.SIGKILL)
    assert run().ok and run().ok

    # Reading from a pipe keeps the fork busy while its server is killed.
    (busy,) = servers()
    os.mkfifo(pipe := project.root / "pipe.ll")
    killer = (
        f"import os, time; pipe = open({str(pipe)!r}, 'w'); os.kill({busy}, 9); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", killer]) as other:
        outcome = run(llvm.Module(pipe))
        other.kill()
    assert outcome.killed_from_outside
    wait_for(lambda: not servers())
    assert run().ok
    children.close_idle_servers()


def test_an_option_touches_its_own_case_alone(project, bundled):
    path = project.write("a.ll", LLVM)
    flags = [(), ("-enzyme-print",), (), ("-enzyme-print",)]
    commands = [
        llvm.opt_command(bundled, llvm.Module(path, flags=f), project.root / "o") for f in flags
    ]
    outcomes = [process.run(command) for command in commands]
    assert [(o.ok, bool(o.stderr)) for o in outcomes] == [(True, False), (True, True)] * 2


def with_own_mounts(project, script, *arguments):
    """Runs `harness` in a mount namespace that `script` has set up."""
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    argv = [*unshare, "sh", "-ec", f'{script}; exec "$@"', "sh", PROGRAMS / "harness", *arguments]
    done = subprocess.run(argv, cwd=project.root, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


def test_a_full_disk_stops_the_run_and_keeps_what_finished(project):
    for number in range(60):
        project.write(f"codegen/{number}.ll", LLVM)
    flags = ("--toolchain", "bundled", "--build-dir", "small", "--json", "r.json")
    done = with_own_mounts(
        project, "mkdir small; mount -t tmpfs -o size=160k x small", "run", *flags
    )
    assert done.returncode == 2 and "No space left on device" in done.stderr, done.stderr
    written = json.loads((project.root / "r.json").read_text())
    assert {test["verdict"] for test in written["tests"]} == {"pass"}
    assert "not run" in written["stopped"]


def test_a_read_only_suite_runs_and_says_why_it_cannot_be_blessed(project):
    project.write("suites/codegen/a.rs", RUST)
    project.write("suites/ui/b.rs", "fn main() { x } //~ ERROR cannot find")
    script = "mount --bind suites suites; mount -o remount,bind,ro suites"
    done = with_own_mounts(project, script, "run", "--toolchain", "bundled", "suites/codegen")
    assert done.returncode == 0, done.stderr
    done = with_own_mounts(project, script, "run", "--toolchain", "bundled", "--bless")
    assert done.returncode and "b.stderr" in done.stdout + done.stderr
    assert "Read-only file system" in done.stdout + done.stderr


def test_results_that_cannot_be_written_are_still_shown(project):
    project.write("codegen/a.ll", LLVM)
    ran = project.harness("run", "--toolchain", "bundled", "--json", "/dev/full")
    assert ran.status == 2 and "1 passed" in ran.out
    assert "/dev/full: No space left on device" in ran.err


def test_a_terminal_gets_live_progress_and_no_escape_from_a_test(project):
    project.write("codegen/a.ll", LLVM)
    project.write("codegen/b\x1b[2J[red].ll", LLVM + "; CHECK: \x1b]0;title\x07\n")
    ours, theirs = pty.openpty()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TERM", "xterm")
        patch.delenv("NO_COLOR", raising=False)
        run, _ = start(project, "harness", "run", stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while chunk := screen.read(4096):
            shown += chunk
    assert run.wait() == 1
    assert b"2/2" in shown and b"\x1b[31m" in shown and b"b\\x1b[2J[red].ll" in shown
    assert b"\x1b[2J" not in shown and b"\x1b]" not in shown

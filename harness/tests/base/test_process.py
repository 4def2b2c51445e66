import os
import pickle
import signal
import subprocess
import sys
import threading
import uuid
from dataclasses import replace

import pytest

from harness.base import limits, process
from harness.base.command import Command
from harness.base.process import Ending
from harness.tests.support.processes import marked, wait_for
from harness.toolchains import workers
from harness.toolchains.model import Tool


def python(program, **fields):
    return Command((sys.executable, "-S", "-c", program), **fields)


def test_exit_status_and_both_streams():
    outcome = process.run(python("import sys; print('out'); sys.exit('err')"))
    assert (outcome.ending, outcome.exit_code, outcome.signal) == (Ending.EXITED, 1, None)
    assert (outcome.stdout, outcome.stderr, outcome.truncated) == ("out\n", "err\n", False)


def test_a_signal_is_not_an_exit_and_leaves_no_core(tmp_path):
    program = "import os, resource; print(resource.getrlimit(4)[0], flush=True); os.abort()"
    outcome = process.run(python(program, cwd=tmp_path))
    assert (outcome.ending, outcome.exit_code) == (Ending.SIGNALLED, None)
    assert (outcome.describe(), outcome.stdout) == ("died by SIGABRT", "0\n")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("argv", [("/no/such/program",), (__file__,), ("true", "nul\0")])
def test_failure_to_start(argv):
    outcome = process.run(Command(argv))
    assert outcome.ending is Ending.NOT_STARTED
    assert outcome.stderr and outcome.stderr in outcome.describe()


def test_environment_changes_and_stdin(tmp_path, monkeypatch):
    monkeypatch.setenv("GONE", "1")
    (tmp_path / "in").write_text("fed")
    program = "import os; print(os.getenv('NEW'), os.getenv('GONE'), input())"
    command = python(program, env={"NEW": "a b;$x", "GONE": None}, stdin=tmp_path / "in")
    assert process.run(command).stdout == "a b;$x None fed\n"
    by_hand = subprocess.run(["sh", "-c", command.shell_line()], capture_output=True, text=True)
    assert by_hand.stdout == "a b;$x None fed\n"


def test_a_hang_gets_term_then_kill_and_so_does_its_child(monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.5)
    mark = uuid.uuid4().hex
    script = "trap 'echo term' TERM; (trap '' TERM; exec sleep 600) & while :; do wait; done"
    outcome = process.run(Command(("sh", "-c", script), {"MARK": mark}), timeout=1.5)
    assert (outcome.ending, outcome.stdout) == (Ending.TIMED_OUT, "term\n")
    wait_for(lambda: not marked(mark))


def test_a_child_left_behind_neither_holds_the_run_nor_survives_it():
    mark = uuid.uuid4().hex
    assert process.run(Command(("sh", "-c", "sleep 600 & echo hi"), {"MARK": mark})).ok
    wait_for(lambda: not marked(mark))


def test_long_output_keeps_its_head_and_tail():
    outcome = process.run(python("print('head' + 'x' * 9_000_000 + 'tail')"))
    assert outcome.ok and outcome.truncated
    assert outcome.stdout.startswith("head") and outcome.stdout.endswith("tail\n")
    assert f"[... {9_000_009 - limits.KEPT_OUTPUT_BYTES} bytes left out ...]" in outcome.stdout
    assert len(outcome.stdout) < limits.KEPT_OUTPUT_BYTES + 100


def test_a_flood_is_stopped():
    outcome = process.run(Command(("head", "-c", "1G", "/dev/zero")))
    assert outcome.ending is Ending.FLOODED
    assert len(outcome.stdout) < limits.KEPT_OUTPUT_BYTES + 100


def test_memory_is_limited(monkeypatch):
    greedy = python("import time; time.sleep(0.2); bytearray(400 << 20)")
    assert process.run(greedy).ok
    monkeypatch.setenv("HARNESS_MEMORY_MIB", "200")
    assert "MemoryError" in process.run(greedy).stderr


def test_a_preloaded_program_is_forked_and_behaves_as_if_started(tmp_path):
    script = 'echo $PPID; printf "[%s]" "$@" "$NEW" "${HOME-gone}" "${LD_PRELOAD-}" "$PWD"; '
    script += 'echo err >&2; [ "$1" = die ] && kill -ABRT $$; [ "$1" = hang ] && sleep 600; exit 7'
    tool = Tool(("sh", "-c", script, "sh"), preload=workers.fork_server())

    def run(*arguments, timeout=60):
        command = tool.command(*arguments, cwd=tmp_path)
        return process.run(replace(command, env={"NEW": "a=é", "HOME": None}), timeout)

    outcome = run("", "two words")
    parent, said = outcome.stdout.split("\n")
    assert (outcome.exit_code, outcome.stderr) == (7, "err\n")
    assert said == f"[][two words][a=é][gone][][{tmp_path}]"
    assert run("die").signal == signal.SIGABRT
    assert run("hang", timeout=0.2).ending is Ending.TIMED_OUT
    assert run().stdout.split()[0] == parent != str(os.getpid())
    assert run("nul\0").ending is Ending.NOT_STARTED


# One child in a group of its own, one in a session of its own, and one that its parent has left.
ESCAPES = """
import os, sys, time
for leave in (os.setpgrp, os.setsid, lambda: (os.setsid(), os.fork() and os._exit(0))):
    gone, going = os.pipe()
    if not os.fork():
        leave()
        os.write(going, b".")
        time.sleep(600)
    os.read(gone, 1)
print("left", flush=True)
time.sleep(float(sys.argv[1]))
"""


def escaping(is_warm, seconds, mark):
    tool = Tool(("env",), preload=workers.fork_server() if is_warm else None)
    return tool.command(f"MARK={mark}", sys.executable, "-S", "-c", ESCAPES, str(seconds))


@pytest.mark.parametrize("is_warm", [False, True])
def test_no_descendant_outlives_its_command(is_warm):
    outcome = process.run(escaping(is_warm, 0, mark := uuid.uuid4().hex))
    assert (outcome.ok, outcome.stdout, marked(mark)) == (True, "left\n", {})

    stop = threading.Event()
    with process.cancelled_by(stop), pytest.raises(process.Cancelled):
        process.run(escaping(is_warm, 600, mark), watch=lambda _: stop.set())
    assert not marked(mark)
    assert process.run(Command(("true",))).ok


@pytest.mark.parametrize("is_warm", [False, True])
def test_no_descendant_outlives_a_harness_that_is_killed(is_warm):
    command = escaping(is_warm, 600, mark := uuid.uuid4().hex)
    program = "import pickle, sys; from harness.process import run; "
    program += "run(pickle.load(sys.stdin.buffer), 600, print)"
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", program], **streams) as parent:
        parent.stdin.write(pickle.dumps(command))
        parent.stdin.close()
        parent.stdout.readline()
        assert len(marked(mark)) >= 4
        parent.kill()
    wait_for(lambda: not marked(mark))


@pytest.mark.parametrize("answer", [0, 1, os.getpid()], ids=["none", "init", "ours"])
def test_the_id_that_a_server_gives_is_never_signalled(answer, monkeypatch):
    signalled = []
    for name in ("kill", "killpg"):
        monkeypatch.setattr(os, name, lambda *arguments: signalled.append(arguments))
    program = f"""
import os
os.write(0, b"%12d" % {answer})
while not os.read(0, 1 << 20).endswith(b"%12d" % 15): pass
os.write(0, b"%12d" % -15)"""
    outcome = process.run(replace(python(program), warm_prefix=4), timeout=0.1)
    assert (outcome.ending, signalled) == (Ending.TIMED_OUT, [])


def test_a_fork_reads_its_standard_input(tmp_path):
    (tmp_path / "in").write_text("fed")
    command = Tool(("cat",), preload=workers.fork_server()).command()
    assert process.run(replace(command, stdin=tmp_path / "in")).stdout == "fed"


def test_cancel_ends_a_running_child():
    mark = uuid.uuid4().hex
    threading.Thread(target=lambda: (wait_for(lambda: marked(mark)), process.cancel())).start()
    try:
        with pytest.raises(process.Cancelled):
            process.run(Command(("sleep", "600"), {"MARK": mark}))
    finally:
        process.resume()
    assert not marked(mark)

"""Running a command again under gdb or lldb, to see where it crashes or hangs."""

import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base import process
from harness.base.errors import UsageError
from harness.base.process import Command
from harness.base.text import one_line
from harness.triage import frames as traces
from harness.triage import scan
from harness.triage.frames import Frame

# For the debugger to start and to read symbols, on a busy machine.
_OWN_SECONDS = 60.0
_DEPTH = 200
_STOPPED = re.compile(r"received signal|stop reason = (?!signal SIGSTOP)")
# A timer lasts through exec, so a program that hangs stops itself, and nothing has to signal it.
_WITH_TIMER = (
    "import os, signal, sys; signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1])); "
    "signal.signal(signal.SIGPIPE, signal.SIG_DFL); os.execv(sys.argv[2], sys.argv[2:])"
)


@dataclass(frozen=True, slots=True)
class Trace:
    frames: tuple[Frame, ...] = ()
    # The debugger's name; or, with no frames, why there are none.
    remark: str = ""
    survived: bool = False


def find() -> str | None:
    """HARNESS_DEBUGGER, else the platform's usual debugger, else the other one."""
    if chosen := os.environ.get("HARNESS_DEBUGGER"):
        if chosen == "none":
            return None
        if found := shutil.which(chosen):
            return os.path.abspath(found)
        raise UsageError(f"HARNESS_DEBUGGER is `{chosen}`; give the path of gdb or lldb, or `none`")
    names = ("lldb", "gdb") if sys.platform == "darwin" else ("gdb", "lldb")
    return next(filter(None, map(shutil.which, names)), None)


def trace(command: Command, seconds: float, *, hangs: bool = False) -> Trace:
    """Where `command` dies within `seconds`; or, if it `hangs`, where it is by then."""
    if (debugger := find()) is None:
        if os.environ.get("HARNESS_DEBUGGER"):
            return Trace(remark="HARNESS_DEBUGGER is `none`")
        return Trace(remark="neither gdb nor lldb is on PATH; install one to get it")
    name = Path(debugger).name
    timer = (sys.executable, "-I", "-S", "-c", _WITH_TIMER, str(seconds)) if hangs else ()
    options = (*_lldb_options(hangs), *timer) if "lldb" in name else _gdb_options(timer)
    program = shutil.which(command.argv[0]) or command.argv[0]
    # gdb starts a program through $SHELL, quoting its arguments for a POSIX one.
    env = {**command.env, "SHELL": "/bin/sh", "DEBUGINFOD_URLS": None, "LC_ALL": "C"}
    argv = (debugger, *options, program, *command.argv[1:])
    outcome = process.run(
        replace(command, argv=argv, env=env, warm_prefix=0), seconds + _OWN_SECONDS
    )
    lines = [line[: scan.LONGEST_LINE] for line in outcome.stdout.split("\n")]
    stop = next((index for index, line in enumerate(lines) if _STOPPED.search(line)), None)
    if stop is not None and (frames := traces.crashing_thread(lines[stop:])):
        return Trace(frames, name)
    if stop is not None:
        return Trace(remark=f"{name} could name none of the frames")
    if re.search(r"\[Inferior \d+ .* exited|Process \d+ exited with status = \d", outcome.stdout):
        return Trace(
            remark=f"it did not {'hang' if hangs else 'crash'} again under {name}", survived=True
        )
    complaint = next((s for s in outcome.stderr.split("\n") if re.search("ptrace|rror", s)), "")
    return Trace(remark=one_line(f"{name} {outcome.describe()}, without one. {complaint}"))


def _gdb_options(timer: tuple[str, ...]) -> tuple[str, ...]:
    settings = (
        "set debuginfod enabled off",
        "set auto-load off",
        # Symbols are read at the stop: reading them sooner would eat into a hang's time.
        "set auto-solib-add off",
        "set width 0",
        "set print thread-events off",
        "set print frame-arguments none",
    )
    steps = (
        # rustc's jobserver wakes its helper thread with SIGUSR1.
        "handle SIGUSR1 SIGUSR2 SIGPIPE nostop noprint pass",
        *(("handle SIGALRM stop", f"set exec-wrapper {shlex.join(timer)}") if timer else ()),
        "run",
        "sharedlibrary",
        f"thread apply all backtrace {_DEPTH}" if timer else f"backtrace {_DEPTH}",
    )
    return (
        *("-nx", "-batch"),
        *(word for setting in settings for word in ("-iex", setting)),
        *(word for step in steps for word in ("-ex", step)),
        "--args",
    )


def _lldb_options(hangs: bool) -> tuple[str, ...]:
    steps = (
        "settings set target.disable-aslr false",
        "settings set target.process.stop-on-exec false",
        "process launch --stop-at-entry",
        "process handle SIGUSR1 SIGUSR2 SIGPIPE --stop false --notify false --pass true",
        *(["process handle SIGALRM --stop true --notify true"] if hangs else []),
        "continue",
    )
    at_the_stop = (f"thread backtrace --count {_DEPTH}{' all' if hangs else ''}", "kill", "quit")
    return (
        *("--no-lldbinit", "--no-use-colors", "--batch"),
        *(word for step in (*steps, *at_the_stop) for word in ("--one-line", step)),
        *(word for step in at_the_stop for word in ("--one-line-on-crash", step)),
        "--",
    )

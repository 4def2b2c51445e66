"""The one place that starts, limits and reaps processes.

Invariants: each child leads a session of its own, under a keeper; its pipes are drained for as long
as it lives; and by the time `run` returns or raises, it has ended, and so has all that it started.
"""

import contextlib
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, NoReturn

from harness.base import limits
from harness.base.command import Command as Command
from harness.base.errors import UsageError

if TYPE_CHECKING:
    from harness.base.children import Child

GRACE_SECONDS = 2.0
_TICK_SECONDS = 0.1
# How long a warm server may take to load, however short the command's own timeout.
_LEAST_PATIENCE = 5.0
_cancelled = threading.Event()
_scope = ContextVar("cancellation", default=_cancelled)


class Cancelled(BaseException):
    """Raised by `run`, in every thread, once `cancel` has been called."""


class Ending(StrEnum):
    EXITED = "exited"
    SIGNALLED = "signalled"
    TIMED_OUT = "timed-out"
    FLOODED = "flooded"
    NOT_STARTED = "not-started"


@dataclass(frozen=True, slots=True)
class Outcome:
    ending: Ending
    # Set for EXITED alone.
    exit_code: int | None = None
    # Set for SIGNALLED alone.
    signal: int | None = None
    stdout: str = ""
    # For NOT_STARTED, the reason.
    stderr: str = ""
    seconds: float = 0.0
    # The middle of a stream was left out.
    truncated: bool = False

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def killed_from_outside(self) -> bool:
        """By a signal that no crash raises."""
        return self.signal in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

    def describe(self) -> str:
        """What happened, to follow the program's name."""
        match self.ending:
            case Ending.EXITED:
                return f"exited with status {self.exit_code}"
            case Ending.SIGNALLED if self.signal == signal.SIGKILL:
                return "was killed from outside by SIGKILL, as the kernel does when out of memory"
            case Ending.SIGNALLED:
                return f"died by {signal_name(self.signal or 0)}"
            case Ending.TIMED_OUT:
                return f"timed out after {self.seconds:.3g} s"
            case Ending.FLOODED:
                return f"was stopped for printing over {limits.in_units(limits.FLOOD_BYTES)}"
            case Ending.NOT_STARTED:
                return f"could not be started: {self.stderr}"


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def cancel() -> None:
    """Ends every running child, and refuses new ones until `resume`."""
    _cancelled.set()


def resume() -> None:
    _cancelled.clear()


@contextlib.contextmanager
def cancelled_by(event: threading.Event) -> Iterator[None]:
    """In here and in this thread, setting `event` does what `cancel` does everywhere."""
    token = _scope.set(event)
    try:
        yield
    finally:
        _scope.reset(token)


def _is_cancelled() -> bool:
    return _cancelled.is_set() or _scope.get().is_set()


def run(
    command: Command,
    timeout: float = limits.TIMEOUT_SECONDS,
    watch: Callable[[bytes], None] | None = None,
    watch_errors: Callable[[bytes], None] | None = None,
    *,
    merged: bool = False,
) -> Outcome:
    """Runs `command` to its end. `watch` sees its standard output as it comes.

    `watch_errors` sees its standard error, unless that is `merged` into the output.
    """
    from harness.base import children, keeper

    if _is_cancelled():
        raise Cancelled
    memory = _memory_limit() if sys.platform == "linux" else 0
    patience = min(max(timeout, _LEAST_PATIENCE), keeper.START_SECONDS)
    stdout, stderr = _Stream(watch), _Stream(watch_errors)
    errors = stdout if merged else stderr
    try:
        try:
            child = children.start(command, stdout.write_end, errors.write_end, memory, patience)
        except (OSError, ValueError) as error:
            cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
            return Outcome(Ending.NOT_STARTED, stderr=str(cause))
        finally:
            os.close(stdout.write_end)
            os.close(stderr.write_end)
        started = time.monotonic()
        try:
            stopped = _supervise(child, (stdout, stderr), started + timeout)
        finally:
            try:
                status = child.kill_and_reap()
            except children.NotStarted:
                status, stopped = 0, Ending.NOT_STARTED
        stdout.drain()
        stderr.drain()
    finally:
        os.close(stdout.read_end)
        os.close(stderr.read_end)
    if _is_cancelled():
        raise Cancelled
    ending = stopped or (Ending.SIGNALLED if status < 0 else Ending.EXITED)
    return Outcome(
        ending,
        exit_code=status if ending is Ending.EXITED else None,
        signal=-status if ending is Ending.SIGNALLED else None,
        stdout=stdout.text(),
        stderr=errors.text(),
        seconds=timeout if ending is Ending.TIMED_OUT else time.monotonic() - started,
        truncated=max(stdout.size, stderr.size) > limits.KEPT_OUTPUT_BYTES,
    )


def become(command: Command) -> NoReturn:
    """Replaces this process, whose terminal and signals the command takes over. Raises OSError."""
    changed = {**os.environ, **command.env}
    sys.stdout.flush()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that is inherited
        signal.signal(number, signal.SIG_DFL)
    environment = {name: value for name, value in changed.items() if value is not None}
    os.execvpe(command.argv[0], command.argv, environment)


def _supervise(child: "Child", streams: tuple["_Stream", ...], deadline: float) -> Ending | None:
    """Reads until the child ends or has outlived SIGTERM. Returns why it was told to stop."""
    unfinished = {stream.read_end: stream for stream in streams}
    poller = select.poll()
    for descriptor in (*unfinished, child.exit_descriptor):
        poller.register(descriptor, select.POLLIN)
    stopped = None
    while True:
        wait = max(0, min(_TICK_SECONDS, deadline - time.monotonic()))
        for descriptor, _ in poller.poll(1000 * wait):
            if descriptor == child.exit_descriptor:
                return stopped
            if not unfinished[descriptor].read():
                poller.unregister(descriptor)
                del unfinished[descriptor]
        late = time.monotonic() >= deadline
        if stopped and late:
            return stopped
        flooded = sum(stream.size for stream in streams) > limits.FLOOD_BYTES
        if not stopped and (late or flooded or _is_cancelled()):
            stopped = Ending.FLOODED if flooded else Ending.TIMED_OUT
            child.signal_group(signal.SIGTERM)
            deadline = time.monotonic() + GRACE_SECONDS


class _Stream:
    """A pipe, of whose contents the head and the tail are kept."""

    _HALF = limits.KEPT_OUTPUT_BYTES // 2

    def __init__(self, watch: Callable[[bytes], None] | None) -> None:
        self.read_end, self.write_end = os.pipe()
        self.size = 0
        self._watch = watch
        self._kept = bytearray()

    def read(self) -> bool:
        chunk = os.read(self.read_end, 64 * limits.KIB)
        self.size += len(chunk)
        self._kept += chunk
        if len(self._kept) > 8 * self._HALF:
            del self._kept[self._HALF : -self._HALF]
        if self._watch:
            self._watch(chunk)
        return bool(chunk)

    def drain(self) -> None:
        # Bounded and without waiting: off Linux, a process that left the group may hold the pipe.
        os.set_blocking(self.read_end, False)
        enough = self.size + 4 * limits.MIB
        with contextlib.suppress(BlockingIOError):
            while self.size < enough and self.read():
                pass

    def text(self) -> str:
        if (left_out := self.size - 2 * self._HALF) > 0:
            self._kept[self._HALF : -self._HALF] = b"\n[... %d bytes left out ...]\n" % left_out
        return self._kept.decode(errors="replace")


def _memory_limit() -> int:
    chosen = os.environ.get("HARNESS_MEMORY_MIB")
    if not chosen:
        return limits.CHILD_MEMORY_BYTES
    if not chosen.isdecimal() or len(chosen) > 9:
        raise UsageError(f"HARNESS_MEMORY_MIB is `{chosen}`; give a number of MiB, or 0 for none")
    return int(chosen) * limits.MIB

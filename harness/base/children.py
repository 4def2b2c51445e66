"""The two ways in which `process` gets a child: a fresh program, or a fork of a warm server."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from pathlib import Path

from harness.base.command import Command


class Child(ABC):
    pid: int
    # Becomes readable when the child has ended. Without one, ask `has_exited`.
    exit_descriptor: int | None = None

    def has_exited(self) -> bool:
        return False

    def signal_group(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def kill_and_reap(self) -> int:
        """The exit code, or minus the signal."""
        self.signal_group(signal.SIGKILL)
        _watchdog.tell(-self.pid)
        return self._reap()

    @abstractmethod
    def _reap(self) -> int: ...


def start(command: Command, stdout: int, stderr: int) -> Child:
    _watchdog.start()
    child: Child | None = None
    if command.warm_prefix and os.environ.get("HARNESS_WARM") != "0":
        with contextlib.suppress(OSError):
            child = _fork_warm(command, stdout, stderr)
    # Where no server comes up, the same command run cold says why.
    child = child or _Program(command, stdout, stderr)
    _watchdog.tell(child.pid)
    return child


class _Program(Child):
    def __init__(self, command: Command, stdout: int, stderr: int) -> None:
        environment = None
        # Copying the environment costs as much as the rest of a start.
        if any(os.environ.get(name) != value for name, value in command.env.items()):
            changed = {**os.environ, **command.env}
            environment = {name: value for name, value in changed.items() if value is not None}
        with open(command.stdin or os.devnull, "rb", buffering=0) as stdin:
            self._popen = subprocess.Popen(
                command.argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=command.cwd,
                env=environment,
                start_new_session=True,
            )
        self.pid = self._popen.pid
        if sys.platform == "linux":
            with contextlib.suppress(OSError, AttributeError):
                self.exit_descriptor = os.pidfd_open(self.pid)

    def has_exited(self) -> bool:
        return self._popen.poll() is not None

    def _reap(self) -> int:
        if self.exit_descriptor is not None:
            os.close(self.exit_descriptor)
        return self._popen.wait()


class _Server:
    """A process that has loaded its libraries, and forks once for each request.

    A request is its size, with the output pipes attached, and then fields that each end in NUL: the
    working directory, changes to the environment (`NAME=value`, or `NAME` to remove it), an empty
    one, and the arguments. The answers are the fork's pid, then its status. Numbers are 12 bytes
    of text. The server leaves when its socket closes.
    """

    _NUMBER_BYTES = 12
    _START_SECONDS = 60

    def __init__(self, argv: tuple[str, ...], preload: Path | None) -> None:
        self.argv = argv
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(self._START_SECONDS)
        with theirs, open(preload or os.devnull, "rb") as library:
            # By descriptor, since the loader splits a path at spaces.
            preloading = {**os.environ, "LD_PRELOAD": f"/proc/self/fd/{library.fileno()}"}
            self._popen = subprocess.Popen(
                [*argv, "serve"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=preloading if preload else None,
                pass_fds=[library.fileno()],
                start_new_session=True,
            )
        _watchdog.tell(self._popen.pid)

    def fork(self, request: bytes, stdout: int, stderr: int) -> int | None:
        try:
            size = b"%*d" % (self._NUMBER_BYTES, len(request))
            socket.send_fds(self.socket, [size], [stdout, stderr])
            self.socket.sendall(request)
        except OSError:
            return None
        pid = self.answer()
        # As a group to kill, 0 is our own and 1 is every process. No fork has either id.
        return pid if pid is not None and pid > 1 else None

    def answer(self) -> int | None:
        try:
            return int(self.socket.recv(self._NUMBER_BYTES))
        except (OSError, ValueError):
            return None

    def close(self) -> None:
        self.socket.close()
        self._popen.kill()
        _watchdog.tell(-self._popen.pid)
        self._popen.wait()


class _Fork(Child):
    def __init__(self, server: _Server, pid: int) -> None:
        self._server = server
        self.pid = pid
        self.exit_descriptor = server.socket.fileno()

    def _reap(self) -> int:
        status = self._server.answer()
        if status is None:  # the server was killed, and we have just killed its fork
            self._server.close()
            return -signal.SIGKILL
        _idle_servers.setdefault(self._server.argv, []).append(self._server)
        return status


def _fork_warm(command: Command, stdout: int, stderr: int) -> Child | None:
    argv = command.argv[: command.warm_prefix]
    changes = (name if value is None else f"{name}={value}" for name, value in command.env.items())
    fields = [str(command.cwd or os.getcwd()), *changes, "", *command.argv[command.warm_prefix :]]
    request = os.fsencode("\0".join([*fields, ""]))
    # A preloaded sanitizer or allocator of the user's must come first, and reach every child.
    if request.count(0) != len(fields) or (command.preload and os.environ.get("LD_PRELOAD")):
        return None
    try:
        server = _idle_servers.get(argv, []).pop()
    except IndexError:
        server = _Server(argv, command.preload)
    if (pid := server.fork(request, stdout, stderr)) is None:
        server.close()
        return None
    return _Fork(server, pid)


def close_idle_servers() -> None:
    while _idle_servers:
        for server in _idle_servers.popitem()[1]:
            server.close()


class _Watchdog:
    """A process that kills our children's groups if we die first, even by SIGKILL."""

    _PROGRAM = """\
import posix, sys
groups = set()
for number in map(int, sys.stdin.buffer):
    groups.add(number) if number > 0 else groups.discard(-number)
for group in groups:
    try: posix.killpg(group, 9)
    except OSError: pass
"""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pipe: int | None = None

    def start(self) -> None:
        with self._lock:
            if self._pipe is not None:
                return
            theirs, self._pipe = os.pipe()
            self._popen = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", self._PROGRAM],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            os.close(theirs)

    def tell(self, group: int) -> None:
        """A group to watch; or, negated, one to forget."""
        if self._pipe is not None:
            with contextlib.suppress(BrokenPipeError):
                os.write(self._pipe, b"%d\n" % group)

    def disown(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe)
        self._lock, self._pipe = threading.Lock(), None


def _disown_after_fork() -> None:
    # lit forks its workers. Each needs servers and a watchdog of its own.
    _watchdog.disown()
    while _idle_servers:
        for server in _idle_servers.popitem()[1]:
            server.socket.close()


_watchdog = _Watchdog()
_idle_servers: dict[tuple[str, ...], list[_Server]] = {}
os.register_at_fork(after_in_child=_disown_after_fork)

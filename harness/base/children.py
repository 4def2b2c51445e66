"""Having a keeper start a process: a fresh program, or a fork of one that is kept warm.

`keeper` has the other end, and the protocol.
"""

import atexit
import contextlib
import os
import resource
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

from harness.base import keeper
from harness.base.command import Command
from harness.base.keeper import NOT_STARTED, NUMBER_BYTES, START_SECONDS

_KEEPER = (sys.executable, "-I", "-S", keeper.__file__)
# These are read as a program loads, which for a fork was long ago.
_AT_LOAD = (b"LD_", b"DYLD_", b"MALLOC_", b"GLIBC_")


class NotStarted(Exception):
    """The program could not be run. Its standard error says why."""


class _Server:
    def __init__(self, argv: tuple[str, ...], preload: Path | None) -> None:
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(START_SECONDS)
        with theirs, open(preload or os.devnull, "rb") as library:
            # By descriptor, since the loader splits a path at spaces.
            preloading = {**os.environ, "LD_PRELOAD": f"/proc/self/fd/{library.fileno()}"}
            self._popen = subprocess.Popen(
                [*argv, "serve"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=preloading if preload else None,
                pass_fds=[library.fileno()] if preload else [],
                start_new_session=True,
            )
        _servers.add(self)

    def fork(self, request: bytes, streams: list[int], patience: float) -> int | None:
        """The fork's id, or None if the server does not serve."""
        try:
            socket.send_fds(self.socket, [b"%*d" % (NUMBER_BYTES, len(request))], streams)
            self.socket.sendall(request)
            self.socket.settimeout(patience)
            return self.answer()
        except OSError:
            return None
        finally:
            self.socket.settimeout(START_SECONDS)

    def answer(self) -> int | None:
        try:
            return int(self.socket.recv(NUMBER_BYTES))
        except (OSError, ValueError):
            return None

    def close(self, seconds: float = 0) -> None:
        """It has that long to end what it keeps, and leave."""
        _servers.discard(self)
        with self.socket, contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)
            self.socket.settimeout(seconds)
            while self.socket.recv(NUMBER_BYTES):
                pass
        self._popen.kill()
        self._popen.wait()


class Child:
    # Becomes readable when the child, and all that it started, have ended.
    exit_descriptor: int = -1

    def __init__(self, server: _Server, pid: int, idle: list[_Server]) -> None:
        self._server, self._idle = server, idle
        # Never to be signalled from here: by now it may be another's.
        self.pid = pid
        self.exit_descriptor = server.socket.fileno()

    def has_exited(self) -> bool:
        poller = select.poll()
        poller.register(self._server.socket, select.POLLIN)
        return bool(poller.poll(0))

    def signal_group(self, number: int) -> None:
        with contextlib.suppress(OSError):
            self._server.socket.sendall(b"%*d" % (NUMBER_BYTES, number))

    def kill_and_reap(self) -> int:
        """The exit code, or minus the signal. Raises NotStarted."""
        if not self.has_exited():
            self.signal_group(signal.SIGKILL)
        first = self._server.answer()
        status = self._server.answer() if first == NOT_STARTED else first
        if status is None:  # the server was killed, and its fork with it
            self._server.close()
            return -signal.SIGKILL
        self._idle.append(self._server)
        if first == NOT_STARTED:
            raise NotStarted
        return status


def start(
    command: Command, stdout: int, stderr: int, memory: int = 0, patience: float = START_SECONDS
) -> Child:
    """`memory` limits its data, in bytes. A warm server has `patience` seconds to come up."""
    inherited = dict(os.environb)
    changes = {os.fsencode(name): value for name, value in command.env.items()}
    environment = {name: value for name, value in inherited.items() if name not in changes}
    environment |= {name: os.fsencode(v) for name, v in changes.items() if v is not None}
    if (most := resource.getrlimit(resource.RLIMIT_DATA)[1]) != resource.RLIM_INFINITY:
        memory = min(memory, most)

    def request(arguments: tuple[str, ...]) -> bytes:
        fields = [os.fsencode(os.path.abspath(command.cwd or ".")), b"%d" % memory]
        fields += [*map(b"=".join, environment.items()), b"", *map(os.fsencode, arguments)]
        if (joined := b"\0".join(fields) + b"\0").count(0) != len(fields):
            raise ValueError("embedded null byte")
        return joined

    with open(command.stdin or os.devnull, "rb", buffering=0) as stdin:
        streams = [stdin.fileno(), stdout, stderr]
        # Where no server comes up, the same command run cold says why.
        if _may_be_warm(command, inherited):
            argv, rest = command.argv[: command.warm_prefix], command.argv[command.warm_prefix :]
            loaded = [item for item in inherited.items() if item[0].startswith(_AT_LOAD)]
            with contextlib.suppress(OSError):
                key = argv, _changed_at(argv[0]), *loaded
                return _fork(key, argv, command.preload, request(rest), streams, patience)
        return _fork((), _KEEPER, None, request(command.argv), streams, START_SECONDS)


def _may_be_warm(command: Command, inherited: dict[bytes, bytes]) -> bool:
    return bool(
        command.warm_prefix
        and inherited.get(b"HARNESS_WARM") != b"0"
        # A preloaded sanitizer or allocator of the user's must come first, and reach every child.
        and not (command.preload and inherited.get(b"LD_PRELOAD"))
        and not any(os.fsencode(name).startswith(_AT_LOAD) for name in command.env)
    )


def _changed_at(program: str) -> int:
    return os.stat(program).st_ctime_ns if "/" in program else 0


def _fork(
    key: tuple[object, ...],
    argv: tuple[str, ...],
    preload: Path | None,
    request: bytes,
    streams: list[int],
    patience: float,
) -> Child:
    idle = _idle_servers.setdefault(key, [])
    while True:
        try:
            server, is_new = idle.pop(), False
        except IndexError:
            server, is_new = _Server(argv, preload), True
        try:
            pid = server.fork(request, streams, patience)
        except BaseException:
            server.close(1)
            raise
        if pid is not None:
            return Child(server, pid, idle)
        server.close()
        if is_new:
            raise OSError(0, "it did not come up to start a process", argv[0])


def close_idle_servers() -> None:
    for idle in list(_idle_servers.values()):
        with contextlib.suppress(IndexError):
            while True:
                idle.pop().close()


def _disown_after_fork() -> None:
    # lit forks its workers. Each needs servers of its own.
    _idle_servers.clear()
    while _servers:
        _servers.pop().socket.close()


_servers: set[_Server] = set()
_idle_servers: dict[tuple[object, ...], list[_Server]] = {}
os.register_at_fork(after_in_child=_disown_after_fork)
atexit.register(close_idle_servers)

"""The parent of every process that the harness runs, and the only one to signal them.

A keeper forks once for each request, and adopts whatever the fork leaves behind. It signals only
children that it has not yet reaped, whose ids cannot be another's. When the fork ends, or the
harness does, it kills them all. Run as a script, its forks become other programs. The worker calls
`serve` with LLVM loaded, and toolchains/support/forkserver.c does the same inside opt or rustc.

Its standard input is a socket, on which numbers are 12 bytes of text. A request is its size, with
standard input, output and error attached, and then fields that each end in NUL: the working
directory, the limit on memory, the environment, an empty field, and the arguments. A number with
nothing attached is a signal for the fork's group. The answers are the fork's id, and its status.

It imports little, and nothing of the harness, since each start waits for it.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket
import os
import resource
import select
import sys

NUMBER_BYTES = 12
# Comes before the status of a fork that could not become the program.
NOT_STARTED = -1000
# A server that takes longer to load is given up.
START_SECONDS = 60
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def serve() -> list[str]:
    """Returns only in a fork, with its arguments."""
    channel, folder, environment, arguments = _fork_for_request()
    channel.close()
    os.chdir(folder)
    for name in os.environb.keys() - environment.keys():
        os.unsetenv(name)
    for name, value in environment.items() - os.environb.items():
        os.putenv(name, value)
    return [os.fsdecode(argument) for argument in arguments]


def _fork_for_request() -> tuple[_socket.socket, bytes, dict[bytes, bytes], list[bytes]]:
    import ctypes

    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: 0
    channel = _socket.socket(fileno=os.dup(0))
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.alarm(0)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    # It outlives the harness's own end by these, to clear up.
    deaf = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE}
    signal.pthread_sigmask(signal.SIG_SETMASK, deaf)
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    while True:
        size, attached, _, _ = channel.recvmsg(NUMBER_BYTES, _socket.CMSG_SPACE(3 * 4))
        if not size:
            os._exit(0)
        if not attached:  # a signal that came too late
            continue
        streams = memoryview(attached[0][2]).cast("i").tolist()
        request = channel.recv(int(size), _socket.MSG_WAITALL)
        if (pid := os.fork()) == 0:
            break
        for stream in streams:
            os.close(stream)
        _pass_signals(channel, pid, woken)
        channel.sendall(b"%*d" % (NUMBER_BYTES, _end(pid)))

    os.setsid()
    prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Python ignores these, and a write past a full disk or a closed pipe would go unseen.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for standard, stream in enumerate(streams):
        os.dup2(stream, standard)
        os.close(stream)
    folder, memory, *fields = request.split(b"\0")[:-1]
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    if int(memory):
        resource.setrlimit(resource.RLIMIT_DATA, (int(memory), int(memory)))
    channel.sendall(b"%*d" % (NUMBER_BYTES, os.getpid()))
    gap = fields.index(b"")
    environment = dict(field.partition(b"=")[::2] for field in fields[:gap])
    return channel, folder, environment, fields[gap + 1 :]


def _pass_signals(channel: _socket.socket, pid: int, woken: int) -> None:
    """Until the fork has ended, or the harness has gone."""
    while True:
        if woken in select.select([woken, channel.fileno()], [], [])[0]:
            os.read(woken, 4096)
            # Where there is no waitid there is no adoption, so no other child has ended.
            if not hasattr(os, "waitid") or _peek(pid):
                return
            continue
        try:
            _signal_group(pid, int(channel.recv(NUMBER_BYTES)))
        except (OSError, ValueError):
            return


def _peek(pid: int) -> object:
    """True for a child that has ended. Raises ChildProcessError for what is no child."""
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)


def _signal_group(pid: int, number: int) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.killpg(pid, number)
    except OSError:
        pass


def _end(pid: int) -> int:
    """Kills and reaps the fork and all that it started. Gives its status."""
    os.kill(pid, signal.SIGKILL)
    _signal_group(pid, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    try:
        # The children of each one that dies are adopted in their turn.
        while os.waitpid(-1, os.WNOHANG)[0] or sum(map(_end_if_ours, os.listdir("/proc"))):
            pass
    except OSError:  # there are no children left
        pass
    return status


def _end_if_ours(name: str) -> bool:
    try:
        _peek(pid := int(name))
        os.kill(pid, signal.SIGKILL)
    except (OSError, ValueError):
        return False
    return bool(os.waitpid(pid, 0))


def _become_programs() -> None:
    import warnings  # noqa: F401 (execvpe would import it in each fork)

    channel, folder, environment, arguments = _fork_for_request()
    culprit = folder
    try:
        os.chdir(folder)
        culprit = arguments[0]
        os.execvpe(arguments[0], arguments, environment)
    except (OSError, ValueError) as error:
        os.write(2, b"%s: %s" % (culprit, str(getattr(error, "strerror", error)).encode()))
        channel.sendall(b"%*d" % (NUMBER_BYTES, NOT_STARTED))
        os._exit(127)


if __name__ == "__main__":
    _become_programs()

"""Making a module smaller with llvm-reduce, for as long as it fails with the same signature."""

import contextlib
import hashlib
import os
import re
import select
import shutil
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.base import process
from harness.base.command import Command
from harness.base.errors import ToolchainError
from harness.base.process import Ending, Outcome
from harness.base.text import one_line
from harness.reduce import crash
from harness.reduce.crash import NoReplay, Replay
from harness.toolchains import conda
from harness.toolchains.model import Toolchain, parse_version
from harness.triage.demangle import bare_name, demangle

_PROBE = Path(__file__).with_name("probe.py")
_BUNDLED_LLVM = 22
# A candidate must fail this many times running, or the reduction drifts towards a rare crash.
_SIGHTINGS = 2
_KEPT_STEPS = 8
_FUNCTION = re.compile(
    rb'^define (?:internal |private )?(.*?@("[^"]*"|[-\w.$]+)\(.*?^\})', re.M | re.S
)
_DEBUG_VERSION = b'!"Debug Info Version", i32 '
_KEPT_ALIVE = re.compile(rb"^@llvm\.(?:used|compiler\.used|global_[cd]tors) = .*", re.M)
_CHATTER = re.compile(rb"^(?:;|source_filename = ).*\n", re.M)
_RUST_SYMBOL = re.compile(rb'@("?)(__enzyme_[a-z]+)?(_R[\w.$]+|_ZN[\w.$]+17h[0-9a-f]{16}E)\1')


def find_reducer(toolchain: Toolchain) -> Path:
    """One whose IR the toolchain's LLVM reads: its own, or else conda-forge's, installed now."""
    major = parse_version(toolchain.llvm_version)[0]
    own = [str(folder / "llvm-reduce") for folder in toolchain.tool_folders]
    if found := next(filter(None, map(shutil.which, [*own, f"llvm-reduce-{major}"])), None):
        return Path(found)
    if major < _BUNDLED_LLVM:
        raise ToolchainError(
            f"`{toolchain.name}` has no llvm-reduce, and its LLVM {major} cannot read what a later "
            f"one writes. Install LLVM {major}'s, or name it with --llvm-reduce."
        )
    return conda.llvm_tool("llvm-reduce")


def lines_of(ir: bytes) -> int:
    return without_comments(ir).count(b"\n")


class Shrinker:
    """At every moment `best` is a module that was seen to fail in the wanted way."""

    def __init__(self, replay: Replay, ir: bytes, on_probe: "Callable[[Shrinker], None]") -> None:
        self.replay = replay
        self.original = ir
        self.probes = 0
        self.reducer_failed = False
        self._steps: deque[bytes] = deque(maxlen=_KEPT_STEPS)
        self._verdicts: dict[bytes, bool] = {}
        self._on_probe = on_probe
        self._folder = replay.module.path.parent

    @property
    def best(self) -> bytes:
        return self._steps[-1] if self._steps else self.original

    def shrink(self, reducer: Path, seconds: float) -> str:
        """Returns why it stopped early, or nothing if llvm-reduce could do no more."""
        deadline = time.monotonic() + seconds
        self.prune()
        while (left := deadline - time.monotonic()) > 0:
            before = len(self.best)
            outcome = self._run_reducer(reducer, left)
            if outcome.ok:
                return ""
            # llvm-reduce crashes at times. It may get further from a smaller module.
            if outcome.ending is not Ending.TIMED_OUT and len(self.best) >= before:
                self.reducer_failed = True
                said = next((s for s in outcome.stderr.split("\n") if "error" in s.lower()), "")
                return one_line(f"llvm-reduce {outcome.describe()}{said and ': '}{said}")
        return f"the budget of {seconds:g} s ran out"

    def finish(self, dress: Callable[[bytes], bytes]) -> bool:
        """Steps back to a module that, `dress`ed as a test, fails in each of several fresh runs.

        If none of the last few does, the smallest stands, and the answer is False.
        """
        self._try(with_plain_names(self.best))
        for ir in list(reversed(self._steps)) or [self.original]:
            if self.replay.is_certain(dress(ir)):
                self._steps.append(ir)
                return True
        return False

    def _try(self, ir: bytes) -> bool:
        if (key := _key(ir)) not in self._verdicts:
            self._verdicts[key] = self.replay.holds(ir, _SIGHTINGS)
            self.probes += 1
            if self._verdicts[key]:
                self._steps.append(ir)
        self._on_probe(self)
        return self._verdicts[key]

    def prune(self) -> None:
        """Drops what Enzyme never sees, which leaves llvm-reduce much less to print each time."""
        roots = []

        def exported(function: re.Match[bytes]) -> bytes:
            if b"@__enzyme_" not in function[0] and b'@"__enzyme_' not in function[0]:
                return function[0]
            roots.append(function[2].strip(b'"').decode(errors="replace"))
            return b"define " + function[1]

        rooted = _KEPT_ALIVE.sub(b"", _FUNCTION.sub(exported, self.best))
        keep = [f"-internalize-public-api-list={name}" for name in roots]
        options = ("internalize,globaldce,strip-dead-prototypes", *keep)
        # LLVM drops debug information of a version that it does not know.
        for ir in dict.fromkeys(
            [rooted.replace(_DEBUG_VERSION + b"3", _DEBUG_VERSION + b"0"), rooted]
        ):
            (path := self._folder / "rooted.ll").write_bytes(ir)
            with contextlib.suppress(NoReplay):
                pruned = crash.as_text(self.replay.toolchain, path, self.replay.timeout, *options)
                if len(pruned) < len(self.best) and self._try(pruned):
                    return

    def _run_reducer(self, reducer: Path, seconds: float) -> Outcome:
        with (
            tempfile.TemporaryDirectory(dir=self._folder) as folder,
            ThreadPoolExecutor(1) as pool,
            _pipe(Path(folder, "questions")) as questions,
            _pipe(Path(folder, "answers")) as answers,
        ):
            Path(folder, "input.ll").write_bytes(self.best)
            running = pool.submit(process.run, self._reducer_command(reducer, folder), seconds)
            try:
                is_input = True
                while not running.done():
                    if select.select([questions], [], [], 0.1)[0]:
                        verdict = self._judge(os.read(questions, 4096), is_input)
                        os.write(answers, b"y" if verdict else b"n")
                        is_input = False
            except BaseException:
                process.cancel()
                running.exception()
                process.resume()
                raise
            return running.result()

    def _judge(self, path: bytes, is_input: bool) -> bool:
        try:
            ir = Path(os.fsdecode(path)).read_bytes()
        except FileNotFoundError:  # llvm-reduce has been stopped, and has removed it
            return False
        if is_input:
            # It has been seen to fail. One lucky run now would make llvm-reduce give up.
            self._verdicts[_key(ir)] = True
            self._on_probe(self)
            return True
        return self._try(ir)

    def _reducer_command(self, reducer: Path, folder: str) -> Command:
        argv = [str(reducer), f"--test={sys.executable}", "input.ll", "-o", "output.ll"]
        argv += [f"--test-arg={word}" for word in ("-IS", _PROBE, folder)]
        argv += [flag for flag in self.replay.command(self.best).argv if flag == "-opaque-pointers"]
        return Command(tuple(argv), {"TMPDIR": folder}, Path(folder))


def _key(ir: bytes) -> bytes:
    return hashlib.sha256(_CHATTER.sub(b"", ir)).digest()


@contextlib.contextmanager
def _pipe(path: Path) -> Iterator[int]:
    os.mkfifo(path)
    descriptor = os.open(path, os.O_RDWR)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def without_comments(ir: bytes) -> bytes:
    """Also without the name of its source, which is a path on this machine."""
    return re.sub(rb"\n{3,}", b"\n\n", _CHATTER.sub(b"", ir)).strip() + b"\n"


def with_plain_names(ir: bytes) -> bytes:
    """`@fill` for `@_RNvCs1_4demo4fill`."""
    taken = set(re.findall(rb"@([\w.$]+)", ir))
    names: dict[bytes, bytes] = {}

    def plain(symbol: re.Match[bytes]) -> bytes:
        if symbol[0] not in names:
            last = bare_name(demangle(symbol[3].decode())).rpartition("::")[2]
            name = symbol[2] or re.sub(rb"\W", b"", last.encode()) or b"f"
            while name in taken:
                name += b"_"
            taken.add(name)
            names[symbol[0]] = b"@" + name
        return names[symbol[0]]

    return _RUST_SYMBOL.sub(plain, ir)

"""Results kept by the content of all that they depend on.

One file for each entry, written atomically and led by its own checksum: concurrent runs need no
lock, and damage is a miss.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base import codec, files, limits, memo
from harness.cases import Case
from harness.job import wanted_for_all
from harness.model.options import Options
from harness.model.results import Kind, Result, Verdict
from harness.running.inputs import Inputs
from harness.running.surroundings import Observer, Surroundings
from harness.toolchains.model import Toolchain

_VARIABLES = re.compile(
    r"RUST|LD_|DYLD_|LLVM|ENZYME|FILECHECK|MALLOC_|GLIBC_|HARNESS_MEMORY|GCC_|CARGO_(?!MAKEFLAGS)"
    r"|(COMPILER_PATH|LIBRARY_PATH|SDKROOT|MACOSX_DEPLOYMENT_TARGET)$"
)
# What lies in these is found without being named.
_SEARCH_PATHS = (
    "LIBRARY_PATH",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "LD_PRELOAD",
    "COMPILER_PATH",
)
_BUCKETS = 256
_WRITES_BETWEEN_TRIMS = 8


@dataclass(frozen=True)
class _Entry:
    result: Result
    surroundings: Surroundings
    # The working directory, if the result names other files than the test's as seen from there.
    seen_from: str | None = None


def is_worth_keeping(result: Result) -> bool:
    """A failure is always run again, so that its build folder is there to look into."""
    if result.verdict is Verdict.XFAIL and result.failure:
        return result.failure.kind not in (Kind.TIMEOUT, Kind.UNRECOGNISED)
    return result.verdict is Verdict.PASS


class ResultCache:
    def __init__(self, toolchain: Toolchain, options: Options) -> None:
        self._folder = files.cache_dir() / "results"
        self._options = options
        self._writes: dict[Path, int] = {}
        self.observer = Observer()
        searched = [
            folder for name in _SEARCH_PATHS for folder in os.environ.get(name, "").split(":")
        ]
        self._common = memo.digest(
            memo.harness_fingerprint(),
            (toolchain.fingerprint, toolchain.kind, toolchain.features),
            [
                self.observer.state(str(path))
                for path in (toolchain.cc, shutil.which("ld"), *searched)
                if path
            ],
            sorted(item for item in os.environ.items() if _VARIABLES.match(item[0])),
            replace(
                options,
                toolchain=None,
                cache=True,
                bless=False,
                build_dir=None,
                retries=0,
                repeat=1,
                deny_skips=False,
                extras=(),
                filecheck=None,
                mode=None,
            ),
        )

    def key(
        self, case: Case, inputs: Inputs, matcher: str, tools: Sequence[Path] = ()
    ) -> str | None:
        if inputs.exact_hash is None:
            return None
        config = case.place.config
        return memo.digest(
            self._common,
            (case.id, str(case.path), case.mode, inputs.exact_hash, matcher),
            [self.observer.state(str(tool)) for tool in tools],
            (wanted_for_all(case, self._options), config.timeout, config.channel),
            (config.substitutions, config.features, config.lit),
            os.getcwd() if "{{cwd}}" in case.text else "",
        )

    def get(self, key: str) -> Result | None:
        entry = self._entry(key)
        with contextlib.suppress(OSError, ValueError):
            checksum, _, body = entry.read_bytes().partition(b"\n")
            if checksum == _checksum(key, body):
                kept = codec.decode(_Entry, json.loads(body))
                if kept.seen_from not in (None, os.getcwd()):
                    return None
                if not self.observer.still_holds(kept.surroundings):
                    return None
                with contextlib.suppress(OSError):
                    os.utime(entry)  # the least recently used go first
                return replace(kept.result, cached=True)
        return None

    def put(self, key: str, result: Result, surroundings: Surroundings | None = None) -> None:
        """It is given back only while `surroundings` are as they were."""
        names_files = any(one.path for one in result.derivatives)
        kept = _Entry(result, surroundings or Surroundings(), os.getcwd() if names_files else None)
        entry, body = self._entry(key), json.dumps(codec.encode(kept)).encode()
        writes = self._writes[entry.parent] = self._writes.get(entry.parent, 0) + 1
        with contextlib.suppress(OSError):
            files.write_atomically(entry, _checksum(key, body) + b"\n" + body)
            if writes % _WRITES_BETWEEN_TRIMS == 1 or len(body) > 64 * limits.KIB:
                _trim(entry.parent)

    def forget(self, key: str) -> None:
        """So that a pass that a later run contradicts is not shown again."""
        with contextlib.suppress(OSError):
            self._entry(key).unlink()

    def _entry(self, key: str) -> Path:
        return self._folder / key[:2] / key[2:]


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()


def _trim(bucket: Path) -> None:
    """Keys are spread evenly, so each bucket keeps to its share and none scans the whole cache."""
    room = limits.RESULT_CACHE_BYTES // _BUCKETS
    entries = [(entry.stat(), entry.path) for entry in os.scandir(bucket)]
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        room -= max(status.st_size, 4 * limits.KIB)
        if room < 0:
            os.unlink(path)

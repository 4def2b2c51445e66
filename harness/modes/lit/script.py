"""A test's RUN lines and conditions, read and substituted by lit."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lit.Test
import lit.TestRunner

from harness.base import limits
from harness.base.errors import FileError, Unsupported
from harness.base.text import one_line
from harness.cases import Case
from harness.job import Job
from harness.model.settings import LitSuite
from harness.modes.lit import substitutions
from harness.modes.lit.words import PERCENT, UNKNOWN, Verbatim
from harness.toolchains.model import parse_version

_PLACE = re.compile(r"%dbg\([^)]*?(\d+)\)\s*(.*)", re.DOTALL)
# `%s.out` and `%S/out`, each with what says that it is written.
_BESIDE = re.compile(
    r"(>|-o|\btee|\btouch)?[\s'\"=]*(%s(?=[-._]\w)|%[Sp](?=/))([-\w./]+)(?![^\s;|&'\"])"
)
_MAY_BE_BESIDE = re.compile(r"%s[-._]|%[Sp]/")
_BACKENDS = {"x86_64": "x86", "arm64": "aarch64"}


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    text: str


@dataclass(frozen=True)
class _Config:
    """As much of lit's TestingConfig and TestSuite as reading a test needs."""

    path: Path
    available_features: frozenset[str]
    substitutions: tuple[()] = ()
    limit_to_features: tuple[()] = ()
    test_times: tuple[()] = ()
    test_retry_attempts: int = 0

    def getSourcePath(self, _: object) -> str:
        return str(self.path)


class Script:
    def __init__(self, case: Case, features: frozenset[str] | None) -> None:
        """Raises FileError; and Unsupported, unless `features` is None for not knowing them."""
        self._case, self._features = case, features or frozenset()
        config = _Config(case.path, self._features)
        self._test = lit.Test.Test(config, (case.path.name,), config)
        if features is None:
            self._test.getMissingRequiredFeatures = self._test.getUnsupportedFeatures = list
        try:
            self._parsed: Any = lit.TestRunner.parseIntegratedTestScript(self._test)
        except (ValueError, IndexError) as error:
            raise self._error(str(error)) from None
        if isinstance(self._parsed, lit.Test.Result):
            if self._parsed.code is lit.Test.UNSUPPORTED:
                raise Unsupported(self._parsed.output.replace("Test", "it", 1))
            raise self._error(self._parsed.output)
        if len(self._parsed) > limits.RUN_LINES:
            raise self._error(f"more than the limit of {limits.RUN_LINES} RUN and DEFINE lines")

    @property
    def retries(self) -> int:
        return min(int(self._test.allowed_retries), limits.RUN_LINE_RETRIES)

    @property
    def xfail_line(self) -> int | None:
        """Where it says XFAIL, if that holds here."""
        if not self._test.isExpectedToFail():
            return None
        return self._case.text.count("\n", 0, self._case.text.index("XFAIL:")) + 1

    def as_written(self) -> list[Line]:
        """With continuations joined, and DEFINE lines among them."""
        return [
            _line(item.command)
            if hasattr(item, "command")
            else Line(item.start_line_number, f": {item.name} {item.value}")
            for item in self._parsed
        ]

    def substituted(self, job: Job, verbatim: Verbatim) -> list[Line]:
        case, suite = job.case, job.case.place.config.lit or LitSuite()
        own = sorted(case.place.config.substitutions.items(), key=lambda pair: -len(pair[0]))
        named = [*own, *substitutions.of_toolchain(job.toolchain, verbatim, case.text).items()]
        # lit tries every pattern on every line, which would take longer than running most lines.
        others = (*own, *suite.substitutions)
        written = " ".join([*(line.text for line in self.as_written()), *(t for _, t in others)])
        patterns = [(_pattern(name), text) for name, text in named if name in written]
        own = [pair for pair in own if pair[0] in written]
        pairs = [
            *patterns[: len(own)],
            *suite.substitutions,
            *patterns[len(own) :],
            # Or `%python` would be the test's folder, and `ython`.
            *([] if suite.recursion_limit else [("%(?=[sSp][A-Za-z])", UNKNOWN)]),
            *((pattern, verbatim.hide(text)) for pattern, text in self._of_files(job, written)),
            ("#_MARKER_#", PERCENT),  # lit's stand-in for `%%`
        ]
        conditions = dict.fromkeys(self._features, True)
        lines: list[Line] = []
        given = len(pairs)  # lit puts each DEFINE in front of these
        for item in self._parsed:
            try:
                if hasattr(item, "command"):
                    _refuse_growth(item.command, pairs[: len(pairs) - given])
                texts = lit.TestRunner.applySubstitutions(
                    [item], pairs, conditions, suite.recursion_limit
                )
            except (ValueError, re.error) as error:
                raise self._error(str(error), item.start_line_number) from None
            lines += map(_line, texts)
        return lines

    def _of_files(self, job: Job, lines: str) -> list[tuple[str, str]]:
        """lit's own, but that what the test would write beside itself goes to its build folder."""
        path, pairs = job.case.path, []
        mentions = _BESIDE.findall(lines) if _MAY_BE_BESIDE.search(lines) else []
        written = {(base, rest) for verb, base, rest in mentions if verb}
        for base, rest in dict.fromkeys((base, rest) for _, base, rest in mentions):
            name = path.name + rest if base == "%s" else rest[1:]
            source, moved = path.parent / name, job.folder / "beside" / name.replace("..", "up")
            if os.path.isdir(source) or (os.path.exists(source) and (base, rest) not in written):
                continue
            if name.startswith("/") or len(moved.name) > 255:
                continue
            moved.parent.mkdir(parents=True, exist_ok=True)
            if os.path.isfile(source):
                shutil.copy(source, moved)
            pairs.append((re.escape(base + rest) + r"(?![-\w./])", str(moved)))
        if path.suffix in (".ll", ".mlir") and path.stat().st_size != len(job.case.text.encode()):
            (clean := job.folder / path.name).write_bytes(job.case.text.encode())
            pairs.append(("%s", str(clean)))  # LLVM refuses a BOM
        temporary = job.folder / "Output"
        base = str(temporary / path.name)
        standard = lit.TestRunner.getDefaultSubstitutions(self._test, str(temporary), base)
        used = [pair for pair in (*standard, ("%T", str(temporary))) if pair[0] in lines]
        if any("Output" in text for _, text in used):
            temporary.mkdir(exist_ok=True)
        return [*pairs, *used]

    def _error(self, said: str, line: int | None = None) -> FileError:
        place = re.search(r"(?:test|at|from) line (\d+)", said)
        cause = one_line(re.sub(r"\s*(on test|at|from) line \d+( to \d+)?", "", said))
        line = line or (int(place[1]) if place else 1)
        return FileError(self._case.directives.path, line, cause[:1].lower() + cause[1:])


def features_of(job: Job) -> frozenset[str]:
    config, toolchain = job.case.place.config, job.toolchain
    if config.lit:
        return frozenset((*config.lit.features, *config.features))
    machine = os.uname().machine
    system = "apple-darwin" if sys.platform == "darwin" else "unknown-linux-gnu"
    return frozenset((
        *("shell", "native", f"system-{sys.platform}", f"target={machine}-{system}"),
        f"{_BACKENDS.get(machine, machine)}-registered-target",
        f"llvm-{parse_version(toolchain.llvm_version)[0]}",
        *map(str, toolchain.features),
        *config.features,
    ))  # fmt: skip


def _refuse_growth(text: str, defined: list[tuple[str, str]]) -> None:
    """A line may double with each DEFINE."""
    for name, value in defined:
        if len(text) + text.count(name) * len(value) > limits.RUN_LINE_BYTES:
            most = limits.in_units(limits.RUN_LINE_BYTES)
            raise ValueError(f"substituted, the line is longer than the limit of {most}")
        text = text.replace(name, value)


def _line(text: str) -> Line:
    place = _PLACE.match(text)
    assert place
    return Line(int(place[1]), place[2])


def _pattern(name: str) -> str:
    """REDEFINE looks for `%{name}` as it stands."""
    if re.fullmatch(r"%\{[A-Za-z_][-\w:]*\}", name):
        return name
    return re.escape(name) + ("(?![A-Za-z])" if name[-1].isalnum() else "")

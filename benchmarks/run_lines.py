"""`harness run` against stock lit on a suite of RUN lines: their verdicts, and their time.

python -m benchmarks.run_lines [FOLDER...] [--toolchain LLVMEnzyme-N.so] [--suffixes .ll,.c] [-j N]

`make bench ARGS=run_lines` takes the same words from HARNESS_BENCH_LIT. With no folder, the suite
is made of this project's own `.ll` tests.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.measure import cpu_seconds
from harness import discovery, enzyme_env, filecheck, scheduler
from harness.model import config
from harness.model.registry import Mode
from harness.model.results import Kind, Verdict, read_run
from harness.modes.commands import llvm_tools
from harness.modes.lit import substitutions
from harness.modes.lit.words import TOOL, Verbatim
from harness.tests.support import plugin15
from harness.toolchains.model import Toolchain

PROGRAMS = Path(sys.executable).parent
TARGET = 0.4
_OWN_SUITE = Path(__file__).parent.parent / "suites/lit"
_COPIES = 60
_CONFIG = """\
import inspect, lit.formats
config.name = "stock"
insists = "force_execute_external" in inspect.signature(lit.formats.ShTest).parameters
insisting = {{"force_execute_external": True}} if insists else {{}}
config.test_format = lit.formats.ShTest(True, **insisting)
config.test_source_root = {root!r}
config.test_exec_root = {work!r}
config.substitutions = {substitutions!r}
config.suffixes = {suffixes!r}
config.environment["PATH"] = {path!r}
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--toolchain", help="an LLVMEnzyme-N plugin: lit needs a real `opt`")
    parser.add_argument("--suffixes", default=".ll")
    parser.add_argument("-j", dest="jobs", type=int, default=scheduler.default_jobs())
    args = parser.parse_args(sys.argv[1:] or shlex.split(os.environ.get("HARNESS_BENCH_LIT", "")))
    plugin = args.toolchain or str(plugin15.install())
    with tempfile.TemporaryDirectory() as name:
        work, suffixes = Path(name), args.suffixes.split(",")
        found = discovery.discover(args.folders or [_copies(work / "suite")], Mode.LIT)
        tests = [c.path for c in found if c.mode is Mode.LIT and c.path.suffix in suffixes]
        if not tests:
            sys.exit(f"there is no test of RUN lines that ends in {args.suffixes}")
        settings = config.load(tests[0].parent)
        root = Path(os.path.commonpath([path.parent for path in tests]))
        _write_config(work, root, enzyme_env.resolve(plugin, settings), settings, suffixes)
        named = [work / path.relative_to(root) for path in tests]
        theirs = _timed("lit", "-q", f"-j{args.jobs}", "-o", work / "lit.json", *named)
        flags = (f"-j{args.jobs}", "--no-cache", "--mode=lit", f"--toolchain={plugin}")
        ours = _timed("harness", "run", *flags, "--json", work / "ours.json", *tests)
        unexplained = _compare(work, root)
    print(f"\n| {len(tests)} tests, -j{args.jobs} | harness | lit | ratio | target |")
    print("|---|---|---|---|---|")
    for what, mine, other in zip(("wall", "CPU"), ours, theirs, strict=True):
        print(f"| {what} | {mine:.1f} s | {other:.1f} s | {mine / other:.2f} | {TARGET} |")
    return int(bool(unexplained) or ours[1] > TARGET * theirs[1])


def _copies(folder: Path) -> Path:
    folder.mkdir()
    for test in _OWN_SUITE.glob("*.ll"):
        if "%lli" not in (text := test.read_text()) and ";@" not in text:
            for copy in range(_COPIES):
                (folder / f"{test.stem}{copy}.ll").write_text(text)
    return folder


def _write_config(
    work: Path, root: Path, toolchain: Toolchain, settings: config.Config, suffixes: list[str]
) -> None:
    if not (opt := llvm_tools.own(toolchain, "opt")):
        sys.exit(f"`{toolchain.name}` is no plugin, and lit needs a real `opt`")
    matcher, verbatim = filecheck.choose("llvm", toolchain.tool_folders), Verbatim()
    pairs = {**substitutions.of_toolchain(toolchain, verbatim, ""), **settings.substitutions}
    real = {"%opt": shlex.quote(opt), "%lli": "lli --jit-kind=mcjit"}
    spelt = {
        re.escape(name): real.get(name, "")
        if TOOL in text and name in real
        else verbatim.reveal(text.lstrip(TOOL), shlex.quote)
        for name, text in sorted(pairs.items(), key=lambda pair: -len(pair[0]))
    }
    assert matcher.binary
    folders = (*toolchain.tool_folders, matcher.binary.parent, os.environ["PATH"])
    text = _CONFIG.format(
        root=str(root),
        work=str(work / "output"),
        substitutions=list(spelt.items()),
        suffixes=suffixes,
        path=os.pathsep.join(map(str, folders)),
    )
    (work / "lit.cfg.py").write_text(text)


def _timed(program: str, *arguments: str | Path) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), cpu_seconds()
    done = subprocess.run([PROGRAMS / program, *arguments], capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(f"{program} failed:\n{done.stderr[-3000:]}")
    return time.perf_counter() - wall, cpu_seconds() - cpu


def _compare(work: Path, root: Path) -> list[str]:
    """Prints how the verdicts pair up, and gives the tests that differ with no reason to."""
    stock = json.loads((work / "lit.json").read_text())["tests"]
    codes = {root / test["name"].partition(" :: ")[2]: test["code"] for test in stock}
    pairs: Counter[tuple[str, str]] = Counter()
    unexplained = []
    for result in read_run(work / "ours.json").tests:
        theirs, ours = codes[Path(result.path).absolute()], result.verdict.upper()
        if result.verdict is Verdict.SKIP and "guarded off" in result.reason:
            ours = "SKIP, every line guarded off"
        elif (
            result.failure
            and result.failure.kind is Kind.BAD_TEST
            and "guard" in result.failure.summary
        ):
            ours = "FAIL, a malformed guard"
        elif theirs != {"SKIP": "UNSUPPORTED"}.get(ours, ours):
            unexplained.append(f"{result.id}: {theirs} under lit, {ours} here")
        pairs[theirs, ours] += 1
    print("| lit | harness | tests |\n|---|---|--:|")
    for (theirs, ours), number in pairs.most_common():
        print(f"| {theirs} | {ours} | {number} |")
    print(*unexplained, sep="\n")
    return unexplained


if __name__ == "__main__":
    sys.exit(main())

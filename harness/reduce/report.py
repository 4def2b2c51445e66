"""What a reduction leaves behind: a test, a script, and the text of a bug report."""

import platform
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import __version__
from harness.base import files
from harness.base.command import Command
from harness.base.text import printable
from harness.model.directive_values import KnownFailure
from harness.model.results import Failure, Kind
from harness.reduce.crash import Crash, Replay
from harness.reduce.shrink import without_comments
from harness.toolchains.model import parse_version

TEST, SCRIPT, REPORT = "reduced.ll", "reproduce.sh", "report.md"
# GitHub takes 65,536 characters in an issue.
_LONGEST_LISTING = 24_000
_READS_NEIGHBOURS = re.compile(r"\bmod\s+\w+\s*;|\binclude\w*!|#\[path")
_SCRIPT_START = """\
#!/bin/sh
# {signature}
here=$(cd "$(dirname "$0")" && pwd) && out=$(mktemp -d) || exit 2
trap 'rm -rf "$out"' EXIT
"""
_CHOOSE_OPT = """\
# To try another build: ENZYME=/path/to/LLVMEnzyme-N.so OPT=/path/to/opt ./reproduce.sh
if [ -n "$ENZYME" ]; then
    set -- "${{OPT:-opt}}" -load-pass-plugin="$ENZYME" -load="$ENZYME"
else
    set -- {opt}
fi
"$@" "$here/reduced.ll" -o "$out/output.ll" {options}
"""


@dataclass(frozen=True)
class Reduction:
    crash: Crash
    replay: Replay
    ir: bytes
    # How far it got, in whole sentences.
    remark: str


def as_test(replay: Replay, ir: bytes) -> bytes:
    failure, module = replay.failure, replay.module
    known = KnownFailure(failure.kind, failure.signature.removeprefix(f"{failure.kind}: "))
    flags = " ".join(f"'{flag}'" if re.search(r"\s", flag) else flag for flag in module.flags)
    directives = [
        f"xfail: {known}",
        failure.kind is Kind.ASSERTION and "needs-enzyme-assertions",
        failure.kind is Kind.TIMEOUT and f"timeout: {replay.timeout:g}",
        f"min-llvm-version: {parse_version(replay.toolchain.llvm_version)[0]}",
        module.passes != "enzyme" and f"passes: {module.passes}",
        flags and f"enzyme-flags: {flags}",
        "skip-filecheck",
    ]
    header = "".join(f";@ {directive}\n" for directive in directives if directive)
    return header.encode() + b"\n" + without_comments(ir)


def write_reduction(reduction: Reduction, folder: Path) -> None:
    crash, replay = reduction.crash, reduction.replay
    start, spelt, options = replay.parts(reduction.ir)
    files.write_atomically(folder / TEST, as_test(replay, spelt))
    script = _CHOOSE_OPT.format(opt=shlex.join(start), options=shlex.join(options))
    plugin = "LLVMEnzyme.so"
    command = shlex.join(["opt", f"-load-pass-plugin={plugin}", f"-load={plugin}", TEST, *options])
    ir = without_comments(spelt).decode(errors="replace")
    sections = [_section("To reproduce", command, "sh"), _listing(TEST, ir, "llvm")]
    if crash.job.case.path.suffix != Path(TEST).suffix:
        sections += _source_sections(crash, "The source that it came from")
    report = _report(crash, replay.failure, reduction.remark, sections)
    _write(folder, replay.failure, script, report)


def write_source(crash: Crash, why: str, folder: Path) -> list[Path]:
    """For a failure that no module reproduces."""
    job, case = crash.job, crash.job.case
    copy = folder / case.path.name
    if not (copy.exists() and copy.samefile(case.path)):
        files.write_atomically(copy, case.text)
    places = {str(job.folder): '"$out"'}
    if not _READS_NEIGHBOURS.search(case.text):
        places[str(case.path)] = f'"$here"/{shlex.quote(copy.name)}'
    lines = []
    # An auxiliary crate's build comes first, and leaves its files for the test's.
    for build in job.builds[: job.builds.index(crash.build) + 1]:
        folders = {stage.command.cwd for stage in build.stages} | {
            build.output and build.output.parent
        }
        lines += sorted(f"mkdir -p {_word(str(path), places)}" for path in folders if path)
        lines += [_shell_line(stage.command, places) for stage in build.stages]
    script = " &&\n".join(lines) + "\n"
    remark = f"There is no reduced module: {why}."
    report = _report(crash, crash.failure, remark, _source_sections(crash, "To reproduce"))
    return [copy, *_write(folder, crash.failure, script, report)]


def _write(folder: Path, failure: Failure, script: str, report: str) -> list[Path]:
    start = _SCRIPT_START.format(signature=printable(failure.signature))
    files.write_atomically(folder / SCRIPT, start + script)
    (folder / SCRIPT).chmod((folder / SCRIPT).stat().st_mode | 0o111)
    files.write_atomically(folder / REPORT, printable(report))
    return [folder / SCRIPT, folder / REPORT]


def _shell_line(command: Command, places: dict[str, str]) -> str:
    bare = Command(command.argv, command.env, stdin=command.stdin)
    line = " ".join(_word(word, places) for word in shlex.split(bare.shell_line()))
    return f"cd {_word(str(command.cwd), places)} && {line}" if command.cwd else line


def _word(word: str, places: dict[str, str]) -> str:
    """`word` quoted for a shell, with each of `places` in it replaced by its own quoted form."""
    parts = re.split(f"({'|'.join(map(re.escape, sorted(places, key=len, reverse=True)))})", word)
    return "".join(places.get(part) or shlex.quote(part) for part in parts if part) or "''"


def _report(crash: Crash, failure: Failure, remark: str, sections: Sequence[str]) -> str:
    toolchain = crash.job.toolchain
    versions = {
        **toolchain.versions,
        "toolchain": f"{toolchain.kind}, {' '.join(toolchain.features) or 'no features'}",
        "host": f"{platform.system()} {platform.machine()}",
        "autodiff-harness": __version__,
    }
    frames = crash.failure.frames or failure.frames
    output = [e.text for e in crash.failure.evidence if e.title.startswith("output of")]
    parts = [
        f"# {_escaped(crash.failure.summary)}",
        _escaped(remark),
        _section("Signature", failure.signature),
        *sections,
        _section("Backtrace", "\n".join(f"#{i:<2} {frame}" for i, frame in enumerate(frames))),
        _section("Output", _without_paths("\n".join(output), crash)),
        _section("Versions", "\n".join(f"{name}: {value}" for name, value in versions.items())),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _source_sections(crash: Crash, title: str) -> list[str]:
    job, case = crash.job, crash.job.case
    command = job.language.recipe(job, crash.build)
    return [_section(title, command, "sh"), _listing(case.path.name, case.text, case.language.name)]


def _without_paths(text: str, crash: Crash) -> str:
    for folder in (crash.job.folder, crash.job.case.path.parent):
        text = text.replace(f"{folder}/", "")
    return text


def _listing(name: str, text: str, language: str) -> str:
    if len(text) > _LONGEST_LISTING:
        return f"{_escaped(name)} is too long to paste. Attach it."
    return f"{_escaped(name)}:\n\n{_fenced(text, language)}"


def _section(title: str, text: str, language: str = "text") -> str:
    return text and f"## {title}\n\n{_fenced(text, language)}"


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _escaped(text: str) -> str:
    """As Markdown that is only text, and that mentions nobody."""
    return re.sub(r"[\\`*\[\]<>&#~|$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", text).replace("@", "@&#8203;")

"""What a reduction leaves behind: a test, a script, and the text of a bug report."""

import platform
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness import __version__
from harness.base import files
from harness.base.command import Command
from harness.base.text import printable
from harness.job import Job
from harness.languages import program_reads
from harness.model.results import Failure, Kind
from harness.pipelines.build import Build, Module
from harness.reduce import pinning
from harness.reduce.crash import Crash, Replay
from harness.reduce.shrink import without_comments
from harness.toolchains.model import Toolchain, parse_version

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
class Story:
    """What a report tells of the source, once that has been shrunk."""

    # In whole sentences.
    remark: str
    sections: tuple[str, ...]


@dataclass(frozen=True)
class Reduction:
    crash: Crash
    replay: Replay
    ir: bytes
    # How far it got, in whole sentences.
    remark: str
    story: Story | None = None


def module_directives(toolchain: Toolchain, module: Module) -> Iterator[str]:
    yield f"min-llvm-version: {parse_version(toolchain.llvm_version)[0]}"
    if module.passes != "enzyme":
        yield f"passes: {module.passes}"
    if flags := [f"'{flag}'" if re.search(r"\s", flag) else flag for flag in module.flags]:
        yield f"enzyme-flags: {' '.join(flags)}"


def as_test(replay: Replay, ir: bytes) -> bytes:
    failure = replay.failure
    directives = [
        f"xfail: {pinning.xfail(failure)}",
        failure.kind is Kind.ASSERTION and "needs-enzyme-assertions",
        failure.kind is Kind.TIMEOUT and f"timeout: {replay.timeout:g}",
        *module_directives(replay.toolchain, replay.module),
        "skip-filecheck",
    ]
    header = "".join(f";@ {directive}\n" for directive in directives if directive)
    return header.encode() + b"\n" + without_comments(ir)


def write_reduction(reduction: Reduction, folder: Path) -> None:
    crash, replay, story = reduction.crash, reduction.replay, reduction.story
    script, sections = of_module(replay, reduction.ir)
    files.write_atomically(folder / TEST, as_test(replay, replay.parts(reduction.ir)[1]))
    if story:
        sections = [*story.sections, *sections]
    elif crash.job.case.path.suffix != Path(TEST).suffix:
        sections += source_sections(crash, "The source that it came from")
    remark = f"{story.remark} {reduction.remark}" if story else reduction.remark
    failure = replace(
        crash.failure,
        signature=replay.failure.signature,
        frames=crash.failure.frames or replay.failure.frames,
    )
    write(folder, crash.job, failure, Story(remark, tuple(sections)), script)


def of_module(replay: Replay, ir: bytes) -> tuple[str, list[str]]:
    """The script that gives it to Enzyme, and the sections that say how."""
    start, spelt, options = replay.parts(ir)
    plugin = "LLVMEnzyme.so"
    command = shlex.join(["opt", f"-load-pass-plugin={plugin}", f"-load={plugin}", TEST, *options])
    text = without_comments(spelt).decode(errors="replace")
    sections = [section("To reproduce with opt", command, "sh"), listing(TEST, text, "llvm")]
    return _CHOOSE_OPT.format(opt=shlex.join(start), options=shlex.join(options)), sections


def write_source(crash: Crash, why: str, folder: Path, story: Story | None = None) -> list[Path]:
    """For a failure that no module reproduces."""
    job, case = crash.job, crash.job.case
    copy = folder / case.path.name if story else copy_test(job, folder)
    is_alone = not _READS_NEIGHBOURS.search(case.text)
    script = replayed(job, job.builds[: job.builds.index(crash.build) + 1], copy.name * is_alone)
    story = story or Story("", tuple(source_sections(crash, "To reproduce")))
    story = replace(story, remark=f"{story.remark} There is no reduced module: {why}.".strip())
    return [copy, *write(folder, job, crash.failure, story, script)]


def copy_test(job: Job, folder: Path) -> Path:
    copy = folder / job.case.path.name
    if not (copy.exists() and copy.samefile(job.case.path)):
        files.write_atomically(copy, job.case.text)
    return copy


def replayed(job: Job, builds: Sequence[Build], copy: str, *then: Command) -> str:
    """Their commands, on the `copy` of the test that lies beside the script, if there is one."""
    places = {str(job.folder): '"$out"'}
    if copy:
        places[str(job.case.path)] = f'"$here"/{shlex.quote(copy)}'
    lines = []
    # An auxiliary crate's build comes first, and leaves its files for the test's.
    for build in builds:
        folders = {stage.command.cwd for stage in build.stages} | {
            build.output and build.output.parent
        }
        lines += sorted(f"mkdir -p {_word(str(path), places)}" for path in folders if path)
        lines += [_shell_line(stage.command, places) for stage in build.stages]
    return " &&\n".join([*lines, *(_shell_line(command, places) for command in then)]) + "\n"


def write(folder: Path, job: Job, failure: Failure, story: Story, script: str) -> list[Path]:
    start = _SCRIPT_START.format(signature=printable(failure.signature))
    files.write_atomically(folder / SCRIPT, start + script)
    (folder / SCRIPT).chmod((folder / SCRIPT).stat().st_mode | 0o111)
    files.write_atomically(folder / REPORT, printable(_report(job, failure, story)))
    return [folder / SCRIPT, folder / REPORT]


def _shell_line(command: Command, places: dict[str, str]) -> str:
    argv = tuple(word for word in command.argv if word != program_reads.TRACE)
    bare = Command(argv, command.env, stdin=command.stdin)
    line = " ".join(_word(word, places) for word in shlex.split(bare.shell_line()))
    return f"cd {_word(str(command.cwd), places)} && {line}" if command.cwd else line


def _word(word: str, places: dict[str, str]) -> str:
    """`word` quoted for a shell, with each of `places` in it replaced by its own quoted form."""
    parts = re.split(f"({'|'.join(map(re.escape, sorted(places, key=len, reverse=True)))})", word)
    return "".join(places.get(part) or shlex.quote(part) for part in parts if part) or "''"


def _report(job: Job, failure: Failure, story: Story) -> str:
    toolchain = job.toolchain
    versions = {
        **toolchain.versions,
        "toolchain": f"{toolchain.kind}, {' '.join(toolchain.features) or 'no features'}",
        "host": f"{platform.system()} {platform.machine()}",
        "autodiff-harness": __version__,
    }
    frames = (f"#{i:<2} {frame}" for i, frame in enumerate(failure.frames))
    output = [e.text for e in failure.evidence if e.title.startswith("output of")]
    parts = [
        f"# {escaped(failure.summary)}",
        escaped(story.remark),
        section("Signature", failure.signature),
        *story.sections,
        section("Backtrace", "\n".join(frames)),
        section("Output", without_paths("\n".join(output), job)),
        section("Versions", "\n".join(f"{name}: {value}" for name, value in versions.items())),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def source_sections(crash: Crash, title: str, code: str = "") -> list[str]:
    job, case = crash.job, crash.job.case
    command = job.language.recipe(job, crash.build)
    shown = listing(case.path.name, code or case.text, case.language.name)
    return [section(title, command, "sh"), shown]


def without_paths(text: str, job: Job) -> str:
    for folder in (job.folder, job.case.path.parent):
        text = text.replace(f"{folder}/", "")
    return text


def listing(name: str, text: str, language: str) -> str:
    if len(text) > _LONGEST_LISTING:
        return f"{escaped(name)} is too long to paste. Attach it."
    return f"{escaped(name)}:\n\n{_fenced(text, language)}"


def section(title: str, text: str, language: str = "text") -> str:
    return text and f"## {title}\n\n{_fenced(text, language)}"


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def escaped(text: str) -> str:
    """As Markdown that is only text, and that mentions nobody."""
    return re.sub(r"[\\`*\[\]<>&#~|$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", text).replace("@", "@&#8203;")

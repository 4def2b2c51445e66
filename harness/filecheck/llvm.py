"""Running LLVM's FileCheck, and reading its first complaint."""

import re
from dataclasses import replace
from pathlib import Path

from harness.base import process
from harness.base.errors import FileError
from harness.base.text import head_and_tail, one_line
from harness.filecheck.mismatch import Job, Mismatch, Problem, empty_ir, explain
from harness.model.results import Evidence, Failure, Kind
from harness.toolchains import workers
from harness.toolchains.model import Tool

_BAD_FLAG = re.compile(r"command line:\d+:\d+: error:")
_MESSAGE = re.compile(
    r"(?m)^(<checks>|<ir>|command line|Global defines):(\d+):\d+: (error|note|remark): (.*)\n(.*)"
)
# For a check with variables, their values come between the two notes.
_WHOLE_COMPLAINT = re.compile(
    rb"expected string not found in input\n(?!.*\[\[).*\n.*\n.*: note: scanning from here\n"
    rb"|: note: possible intended match here\n"
)
_MOST_HEARD = 1 << 16
_PROBLEMS = {
    "expected string not found": Problem.NOT_FOUND,
    "excluded string found": Problem.FORBIDDEN,
    "the previous match": Problem.WRONG_LINE,
    "same line as previous match": Problem.WRONG_LINE,
    "undefined variable": Problem.UNDEFINED,
    "unable to substitute": Problem.OVERFLOW,
    "unable to represent": Problem.OVERFLOW,
}


def judge(binary: Path, job: Job, folder: Path) -> Failure | None:
    checks = folder.absolute() / "filecheck.txt"
    checks.write_bytes(job.text.encode())
    # compiletest asks for a dump of the input. Only the messages before it are read here.
    arguments = ("--input-file", str(job.ir), str(checks), "--dump-input=never", *job.arguments)
    tool = Tool((str(binary),), preload=workers.fork_server())
    command = replace(tool.command(*arguments), env={"FILECHECK_OPTS": None})
    outcome = _until_it_has_complained(command, job.timeout)
    if outcome.ok and outcome.stdout:
        raise FileError(job.test, None, "with these filecheck-flags FileCheck checks nothing")
    # FileCheck reports a malformed --implicit-check-not, and then goes on without it.
    if outcome.ok and not _BAD_FLAG.match(outcome.stderr):
        return None
    if outcome.exit_code not in (0, 1, 2):
        kind = Kind.TIMEOUT if outcome.ending is process.Ending.TIMED_OUT else Kind.TOOLCHAIN
        evidence = (Evidence("FileCheck's output", head_and_tail(outcome.stderr)),)
        summary = one_line(f"FileCheck {outcome.describe()}")
        return Failure(
            kind, f"{kind}: FileCheck", summary, evidence=evidence if outcome.stderr else ()
        )
    return _read_complaint(outcome, job, checks)


class _Complained(Exception):
    pass


def _until_it_has_complained(command: process.Command, timeout: float) -> process.Outcome:
    """Its guesses at what was meant, which are not used, take longer than all the rest."""
    said = bytearray()

    def listen(chunk: bytes) -> None:
        if len(said) < _MOST_HEARD:
            said.extend(chunk)
            if _WHOLE_COMPLAINT.search(said):
                raise _Complained

    try:
        return process.run(command, timeout, watch_errors=listen)
    except _Complained:
        return process.Outcome(process.Ending.EXITED, 1, stderr=said.decode(errors="replace"))


def _read_complaint(outcome: process.Outcome, job: Job, checks: Path) -> Failure:
    output = re.sub(r"\x1b\[[0-9;]*m", "", outcome.stderr)
    # Under fixed names, one pattern serves every test.
    named = f"\n{output}".replace(f"\n{checks}:", "\n<checks>:").replace(f"\n{job.ir}:", "\n<ir>:")
    messages = list(_MESSAGE.finditer(named))
    error = next((found for found in messages if found[3] == "error"), None)
    if error is None:
        if "no check strings found" in output:
            raise job.no_checks()
        if f"'{job.ir}' is empty" in output:
            return empty_ir()
        cause = output.strip().partition("\n")[0].removeprefix("error: ")
        raise FileError(
            job.test, None, one_line(re.sub(r"^\S*FileCheck\S*: |\s+Try: .*", "", cause))
        )
    line = int(error[2]) if error[1] == "<checks>" else None
    problem = next((_PROBLEMS[words] for words in _PROBLEMS if words in error[4]), None)
    if outcome.exit_code == 2 or problem is None:
        raise FileError(job.test, line, one_line(error[4]))

    scanned_from = found_at = None
    values = []
    for note in messages[messages.index(error) + 1 :]:
        if note[3] != "note":
            break
        if note[4].startswith(("scanning from here", "previous match ended here")):
            scanned_from = int(note[2])
        elif note[4].endswith(("found here", "match was here")):
            found_at = int(note[2])
        elif note[4].startswith('with "'):
            values.append(one_line(note[4]))
    written = job.written(line) if line else error[5]
    return explain(Mismatch(problem, written, line, scanned_from, found_at, tuple(values)), job)

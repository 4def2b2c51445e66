"""What a linked program rests on, for the cache."""

import os
from pathlib import Path

from harness.ir import derivative_ir, purity
from harness.pipelines import reads
from harness.pipelines.build import Build, Reads

# Every linker then prints the files that it reads, one to a line.
TRACE = "-Wl,-t"


def of_program(ir: Path, linked: Build) -> Reads | None:
    """`linked` made a program of `ir`, with TRACE. None if that may read anything when it runs."""
    link = linked.stages[-1]
    if TRACE not in link.command.argv or link.outcome.truncated:
        return None
    if (
        (text := derivative_ir.read(ir)) is None
        or text.startswith("BC")
        or purity.outside_calls(text)
    ):
        return None
    folder = link.command.cwd or Path()
    # An archive's member follows it in brackets.
    names = {
        line.partition("(")[0] if line.endswith(")") else line
        for line in link.outcome.stdout.split("\n")
    }
    found = (folder / name for name in sorted(names) if os.path.isfile(folder / name))
    return Reads((*found, *(folder / path for path in reads.searched(link.command.argv))))

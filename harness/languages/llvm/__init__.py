"""LLVM IR: a module that is handed to Enzyme as it stands."""

from harness.job import Job
from harness.pipelines.build import Module


def module(job: Job) -> Module:
    case = job.case
    passes = item.value if (item := case.directives.last("passes")) else "enzyme"
    if case.level_name:
        passes += f",default<{case.level_name}>"
    path, clean = case.path, case.text.encode()
    if path.stat().st_size != len(clean):  # LLVM refuses a BOM
        (path := job.folder / "source" / path.name).parent.mkdir(exist_ok=True)
        path.write_bytes(clean)
    return Module(path, passes, tuple(case.directives.flags("enzyme-flags", job.expand)))

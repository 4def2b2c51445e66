"""The IR lint: faults that CHECK lines do not look for (docs/codegen.md)."""

import re
from pathlib import Path

from harness.base.errors import Unsupported
from harness.base.text import head_and_tail, one_line
from harness.ir import reader as ir_reader
from harness.ir import text as ir_text
from harness.ir.noreturn import Module
from harness.job import Findings, Job
from harness.model.directive_table import CHECK_SWITCH
from harness.model.registry import Extra
from harness.model.results import Check, Evidence, Failure, Kind
from harness.pipelines.build import Build

_NAME = Extra.LINT_IR.value
DIRECTIVES = {_NAME: CHECK_SWITCH}


def check(job: Job, build: Build) -> Findings:
    """`build` succeeded, and its output is IR."""
    source = module.path if (module := job.language.enzyme_input(job, build)) else None
    try:
        failure = _first_fault(job, build, source)
    except Unsupported as cause:
        return Findings((Check.unchecked(_NAME, str(cause)),))
    is_partial = source is None and job.case.needs_enzyme and not failure
    notes = (f"{_NAME}: only the final IR was linted; Enzyme's input could not be had",)
    return Findings((Check.of(_NAME, failure),), notes=notes if is_partial else ())


def _first_fault(job: Job, build: Build, source: Path | None) -> Failure | None:
    assert build.output
    after = _read(job, build.output, "the IR")
    if isinstance(after, Failure):
        return after
    if failure := _surviving_marker(job, build, after) or _wrongly_unreachable(after, build.output):
        return failure
    # The optimiser acts on a wrong `noreturn` by deleting the evidence.
    if source is None:
        return _nothing_differentiated(job, build, after) if _why_not(job, build) else None
    before = _read(job, source, "Enzyme's input")
    if isinstance(before, Failure):
        return before
    if not any(before.marker_calls()) and (failure := _nothing_differentiated(job, build, after)):
        return failure
    return _wrongly_unreachable(before, source, " in Enzyme's input")


def _read(job: Job, ir: Path, what: str) -> Module | Failure:
    reading = ir_reader.read(job.toolchain, ir, job.folder / "lint-ir.txt", job.timeout)
    if reading.text is not None:
        return Module(reading.text, job.case.text)
    if reading.unreadable:
        raise Unsupported(f"cannot read {what}: {reading.unreadable}")
    rule = one_line(reading.broken.partition("\n")[0], 160)
    anonymous = re.sub(rf"[@%]{ir_text.NAME}|'[^']*'", "_", rule)
    evidence = (
        Evidence("the verifier", head_and_tail(reading.broken, 12, 4)),
        Evidence("the full IR", str(ir)),
    )
    summary = f"{what} fails LLVM's verifier: {rule}"
    return Failure(Kind.INVALID_IR, f"{Kind.INVALID_IR}: {anonymous}", summary, evidence=evidence)


def _wrongly_unreachable(module: Module, ir: Path, where: str = "") -> Failure | None:
    if (fault := next(module.faults(), None)) is None:
        return None
    shown = head_and_tail(f"{fault.function.header}\n{fault.function.body}\n}}", 12, 12, 200)
    evidence = (Evidence(f"the function{where}", shown), Evidence("the full IR", str(ir)))
    signature = f"{Kind.INVALID_IR}: {fault.signature}"
    return Failure(Kind.INVALID_IR, signature, fault.cause, evidence=evidence)


def _surviving_marker(job: Job, build: Build, module: Module) -> Failure | None:
    if (found := next(module.marker_calls(), None)) is None:
        return None
    caller, callee, line = found
    marker = "__enzyme_" + re.split("[^a-z]", callee.partition("__enzyme_")[2])[0]
    summary = f"`{ir_text.readable(caller.name)}` still calls {marker}{_why_not(job, build)}"
    evidence = (
        Evidence("the call", one_line(line, 400)),
        Evidence("the full IR", str(build.output)),
    )
    signature = f"{Kind.NOT_DIFFERENTIATED}: {marker}"
    return Failure(Kind.NOT_DIFFERENTIATED, signature, summary, evidence=evidence)


def _nothing_differentiated(job: Job, build: Build, module: Module) -> Failure | None:
    """For a test that asked Enzyme for nothing, though its source declares a derivative."""
    text = job.case.text
    intent = job.language.intent(job, build)
    # The gradient check makes the call that the test leaves out.
    is_driven = job.case.directives.has(Extra.GRADCHECK) and not intent.obstacle
    if (line := intent.line) is None or is_driven:
        return None
    if any(ir_text.is_derivative(function, text) for function in module.functions.values()):
        return None
    cause = _why_not(job, build) or ": the compiler generates one only where something calls it"
    return Failure(
        Kind.NOT_DIFFERENTIATED,
        f"{Kind.NOT_DIFFERENTIATED}: no derivative",
        f"the IR holds no derivative{cause}",
        evidence=(Evidence("the full IR", str(build.output)),),
        line=line,
    )


def _why_not(job: Job, build: Build) -> str:
    obstacle = job.language.intent(job, build).obstacle
    return obstacle and f": {obstacle}"

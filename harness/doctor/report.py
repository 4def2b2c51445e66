"""What an examination finds, and how that is shown."""

import json
from dataclasses import dataclass
from enum import StrEnum

from harness.base import codec
from harness.base.text import count, for_log
from harness.toolchains.model import Toolchain

_FORMAT = 1


class Status(StrEnum):
    OK = "ok"
    # Worth knowing, and no bar to differentiating.
    NOTE = "note"
    UNCHECKED = "unchecked"
    FAULT = "fault"


class Topic(StrEnum):
    """In the order of the report."""

    RUSTC = "rustc"
    ENZYME = "enzyme"
    LIBRARIES = "libraries"
    LLVM = "llvm"
    SYMBOLS = "symbols"
    LINKER = "linker"
    ASSERTIONS = "assertions"
    OPTIMISATION = "optimisation"
    FILECHECK = "filecheck"
    DEBUGGER = "debugger"
    DERIVATIVE = "derivative"


@dataclass(frozen=True)
class Finding:
    topic: Topic
    status: Status
    summary: str
    remedy: str = ""


@dataclass(frozen=True)
class Report:
    name: str
    # None where its rustc cannot start.
    toolchain: Toolchain | None
    findings: tuple[Finding, ...]

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status is Status.FAULT]

    @property
    def usable(self) -> bool:
        """Only a derivative that ran and was right makes it so."""
        seen = {(finding.topic, finding.status) for finding in self.findings}
        return (Topic.DERIVATIVE, Status.OK) in seen and not self.faults


def render(report: Report) -> str:
    lines = [f"toolchain: {report.name}"]
    for finding in report.findings:
        label = "FAULT" if finding.status is Status.FAULT else finding.status.value
        margin = f"  {label:<9}  {finding.topic:<12}  "
        remedy = f"\nremedy: {finding.remedy}" if finding.remedy else ""
        first, *rest = f"{finding.summary}{remedy}".split("\n")
        # The bar keeps a compiler's line from starting one, where a CI log would obey it.
        lines += [margin + first, *(f"{'| ':>{len(margin) + 2}}{line}" for line in rest)]
    if report.usable:
        verdict = "can differentiate"
    elif report.faults:
        verdict = f"cannot differentiate: {count(len(report.faults), 'fault')}"
    else:
        verdict = "shows no fault, but no derivative was run with it"
    return for_log("\n".join([*lines, f"`{report.name}` {verdict}"]))


def as_json(report: Report) -> str:
    record = {
        "format": _FORMAT,
        "name": report.name,
        "usable": report.usable,
        "toolchain": codec.encode(report.toolchain.info) if report.toolchain else None,
        "findings": codec.encode(report.findings),
    }
    return json.dumps(record, indent=2) + "\n"

"""Asking the doctor, and reading its report."""

from harness import doctor
from harness.doctor import Status
from harness.model.config import Config


def examine(toolchain):
    return doctor.examine(str(toolchain), Config())


def audit(toolchain):
    return doctor.audit(str(toolchain), Config())


def said(report, topic, status=Status.FAULT):
    (found,) = (f for f in report.findings if (f.topic, f.status) == (topic, status))
    return f"{found.summary}\n{found.remedy}"


def faults(report):
    assert not report.usable
    return [finding.topic for finding in report.faults]

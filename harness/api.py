"""The documented Python API (docs/api.md). Other modules keep working, but promise no manual."""

from harness.base.command import Command
from harness.base.errors import (
    Exit,
    FileError,
    HarnessError,
    ToolchainError,
    Unsupported,
    UsageError,
)
from harness.base.process import Ending, Outcome
from harness.cases import Case
from harness.discovery import discover
from harness.enzyme_env import resolve
from harness.gate.compare import compare
from harness.job import Failed, Findings, Job
from harness.model.options import Options
from harness.model.registry import LANGUAGES, Extra, LanguageRow, Mode
from harness.model.results import (
    Check,
    CheckState,
    Evidence,
    Failure,
    Judged,
    Kind,
    Result,
    Run,
    Verdict,
    read_run,
    write_run,
)
from harness.pipelines.build import Build
from harness.runner import Runner
from harness.scheduler import CutShort, run_all
from harness.seams import Checker, Format, Goal, Language
from harness.toolchains.model import Toolchain
from harness.triage.classify import classify

__all__ = [
    "LANGUAGES", "Build", "Case", "Check", "CheckState", "Checker", "Command", "CutShort", "Ending",
    "Evidence", "Exit", "Extra", "Failed", "Failure", "FileError", "Findings", "Format", "Goal",
    "HarnessError", "Job", "Judged", "Kind", "Language", "LanguageRow", "Mode", "Options",
    "Outcome", "Result", "Run", "Runner", "Toolchain", "ToolchainError", "Unsupported",
    "UsageError", "Verdict", "classify", "compare", "discover", "read_run", "resolve", "run_all",
    "write_run",
]  # fmt: skip

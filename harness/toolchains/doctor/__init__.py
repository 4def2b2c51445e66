"""Why a toolchain cannot differentiate, and the remedy. Nothing here writes into a toolchain."""

from harness import enzyme_env
from harness.config import Config
from harness.toolchains.doctor import trial
from harness.toolchains.doctor.report import Finding, Report, Status, Topic, as_json, render

__all__ = ["Finding", "Report", "Status", "Topic", "as_json", "examine", "render"]


def examine(name: str | None, config: Config) -> Report:
    """Raises ToolchainError (or NotPublished) only where there is no toolchain to examine."""
    toolchain = enzyme_env.resolve(name, config, borrow_enzyme=False)
    return Report(toolchain.name, toolchain, (trial.derivative(toolchain),))

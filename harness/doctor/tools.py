"""What bears on which tests can run and what they show, though not on differentiating."""

from harness import filecheck
from harness.base.errors import HarnessError
from harness.doctor.report import Finding, Status, Topic
from harness.model.config import Config
from harness.toolchains.model import Feature, Toolchain
from harness.triage import debugger


def assertions(in_enzyme: bool, in_llvm: bool | None = None) -> Finding:
    summary = f"{'on' if in_enzyme else 'off'} in Enzyme"
    if in_llvm is not None:
        summary += f", {'on' if in_llvm else 'off'} in LLVM"
    if in_enzyme:
        return Finding(Topic.ASSERTIONS, Status.OK, summary)
    summary += ": a bug may pass in silence, and `needs-enzyme-assertions` tests are skipped"
    remedy = "to hunt crashes, use an Enzyme built without NDEBUG"
    return Finding(Topic.ASSERTIONS, Status.NOTE, summary, remedy)


def optimisation(toolchain: Toolchain) -> Finding:
    if Feature.POST_ENZYME_OPT in toolchain.features:
        return Finding(Topic.OPTIMISATION, Status.OK, "LLVM optimises again after Enzyme")
    return Finding(
        Topic.OPTIMISATION,
        Status.NOTE,
        "no optimisation after Enzyme: derivatives are slow, and CHECK lines that were written "
        "for optimised IR fail",
        "use a rustc that was built with `llvm.enzyme = true`, or `--toolchain bundled`",
    )


def matcher(toolchain: Toolchain, config: Config) -> Finding:
    try:
        # Asking for LLVM's outright could install it, which is not for an examination to do.
        preference = "python" if config.filecheck == "python" else None
        chosen = filecheck.choose(preference, toolchain.tool_folders)
    except HarnessError as error:
        return Finding(Topic.FILECHECK, Status.NOTE, str(error))
    if chosen.binary:
        return Finding(Topic.FILECHECK, Status.OK, f"{chosen.label}, {chosen.binary}")
    return Finding(
        Topic.FILECHECK,
        Status.NOTE,
        f"{chosen.label}: a test with a pattern that it cannot judge is skipped",
        "`harness run --filecheck llvm` uses LLVM's, and on Linux installs it",
    )


def backtraces() -> Finding:
    try:
        found = debugger.find()
    except HarnessError as error:
        return Finding(Topic.DEBUGGER, Status.NOTE, str(error))
    if found:
        return Finding(Topic.DEBUGGER, Status.OK, found)
    summary = "none: a crash that prints no backtrace will show no frames"
    return Finding(
        Topic.DEBUGGER, Status.NOTE, summary, "install gdb or lldb; see HARNESS_DEBUGGER"
    )

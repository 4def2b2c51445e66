"""Why a toolchain cannot differentiate, and the remedy. Nothing here writes into a toolchain."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from harness import enzyme_env
from harness.base import limits
from harness.base.errors import ToolchainError, UsageError
from harness.base.text import head_and_tail
from harness.doctor import binaries, linking, loader, sysroot, tools, trial
from harness.doctor.report import Finding, Report, Status, Topic, as_json, render
from harness.doctor.sysroot import Sysroot
from harness.model.config import Config, ToolchainEntry
from harness.toolchains import dist, rustc
from harness.toolchains.model import Feature, Toolchain, ToolchainKind, parse_version

__all__ = ["Finding", "Report", "Status", "Topic", "as_json", "audit", "examine", "render"]

_NOT_RUN = Finding(Topic.DERIVATIVE, Status.UNCHECKED, "none was compiled or run")


def examine(name: str | None, config: Config, timeout: float | None = None) -> Report:
    """Raises ToolchainError (or NotPublished) only where there is no toolchain to examine."""
    chosen = enzyme_env.choose(name, config)
    if not chosen and _has_enzyme_on_path():
        # `harness run` would pass over a broken one, which is the very thing to be examined.
        chosen = enzyme_env.choose(name := "rustc", config)
    if chosen and (files := _files_of(chosen[1])):
        try:
            rustc.examine(files.rustc)
        except ToolchainError as error:
            return _report(chosen[0], None, [*_audit(files, failure=str(error)), _NOT_RUN])

    # A hang shows in the probe, which is quick. Linking takes longer.
    probing, timeout = timeout or limits.DOCTOR_SECONDS, timeout or limits.PROBE_SECONDS
    toolchain = enzyme_env.resolve(name, config, borrow_enzyme=False, timeout=probing)
    findings = [*_parts(toolchain), tools.matcher(toolchain, config), tools.backtraces()]
    if not chosen and toolchain.name == enzyme_env.BUNDLED:
        findings += _why_not_the_rustc_on_path()
    if toolchain.rustc and not toolchain.problem:
        findings.append(tools.optimisation(toolchain))
    if toolchain.rustc:
        findings += trial.linker(toolchain, timeout)
    explained = any((f.topic, f.status) == (Topic.ENZYME, Status.FAULT) for f in findings)
    last = _NOT_RUN if explained and toolchain.problem else trial.derivative(toolchain, timeout)
    if last.status is Status.OK:
        findings = [*map(_overruled, findings)]
    return _report(toolchain.name, toolchain, [*findings, last])


def audit(name: str | None, config: Config) -> Report:
    """From a sysroot's files alone. Nothing of the toolchain is run, so it is never `usable`."""
    chosen = enzyme_env.choose(name, config)
    if not chosen or not (files := _files_of(chosen[1])):
        raise UsageError(
            "only a sysroot with a bin/rustc can be audited from its files: give --toolchain as "
            "+NAME, nightly-YYYY-MM-DD, ci-COMMIT, a sysroot or a folder of tarballs"
        )
    return _report(chosen[0], None, [*_audit(files), _NOT_RUN])


def _report(name: str, toolchain: Toolchain | None, findings: Iterable[Finding]) -> Report:
    ordered = sorted(findings, key=lambda finding: list(Topic).index(finding.topic))
    return Report(name, toolchain, tuple(ordered))


def _files_of(entry: ToolchainEntry) -> Sysroot | None:
    """A rustc that is to load Enzyme itself, installed if need be, and found without running it."""
    if not entry.rustc or (entry.enzyme and not Path(entry.enzyme).name.startswith("libEnzyme")):
        return None
    if dist.accepts(entry.rustc):
        homes = [dist.install(entry.rustc)]
    elif entry.rustc.startswith("+"):
        folders = rustc.rustup_home() / "toolchains"
        named = folders / entry.rustc[1:]
        homes = [named, *folders.glob(f"{named.name}-{dist.host_target()}")]
    else:
        path = Path(entry.rustc)
        homes = [path, *path.parents[1:2]] if path.match("bin/rustc") else [path]
    for home in homes:
        if home.is_absolute() and (home / "bin/rustc").exists() and (home / "lib").is_dir():
            enzyme = Path(entry.enzyme) if entry.enzyme else None
            return Sysroot(entry.sysroot or home, home / "bin/rustc", enzyme=enzyme)
    return None


def _audit(files: Sysroot, failure: str = "") -> list[Finding]:
    try:
        binary, findings = binaries.read(files.rustc), [*sysroot.audit(files)]
    except binaries.Unreadable as cause:
        summary = f"{files.rustc} {cause}\n{head_and_tail(failure, 4, 4)}".rstrip()
        return [Finding(Topic.RUSTC, Status.FAULT, summary, "install the toolchain again")]
    if failure and loader.runs_here(binary):
        summary = f"it cannot start: {head_and_tail(failure, 4, 4)}"
        return [Finding(Topic.RUSTC, Status.FAULT, summary), *findings]
    why = "was not started" if loader.runs_here(binary) else "cannot run on this machine"
    summary = f"{files.rustc} is {binary.system}, and {why}; its files were read"
    return [Finding(Topic.RUSTC, Status.UNCHECKED, summary), *findings]


def _parts(toolchain: Toolchain) -> Iterator[Finding]:
    if compiler := toolchain.rustc:
        summary = f"{compiler.version}, LLVM {compiler.llvm_version}\n{compiler.binary}"
        yield Finding(Topic.RUSTC, Status.OK, summary)
    try:
        if compiler and toolchain.kind is ToolchainKind.NATIVE:
            yield from sysroot.audit(Sysroot.of(compiler))
            return
        if toolchain.kind is ToolchainKind.PLUGIN and toolchain.opt and toolchain.enzyme:
            opt = linking.start(Path(toolchain.opt.argv[0]))
            major = parse_version(toolchain.llvm_version)[0]
            host = linking.Host("opt", opt, major, ("llvmGetPassPluginInfo",))
            yield from linking.audit(host, toolchain.enzyme)
        else:
            version = toolchain.versions["enzyme-ad"]
            yield Finding(Topic.ENZYME, Status.OK, f"enzyme-ad {version}, run beside rustc")
    except binaries.Unreadable as cause:  # a wrapper script, say
        yield Finding(Topic.LIBRARIES, Status.UNCHECKED, f"the compiler {cause}")
    if not toolchain.problem:
        yield tools.assertions(Feature.ENZYME_ASSERTIONS in toolchain.features)


def _has_enzyme_on_path() -> bool:
    """Whether the rustc on PATH was given an Enzyme, whether or not that works."""
    with contextlib.suppress(ToolchainError):
        return any(rustc.find("rustc").enzyme_path.parent.glob("libEnzyme*"))
    return False


def _why_not_the_rustc_on_path() -> Iterator[Finding]:
    with contextlib.suppress(ToolchainError):
        place = rustc.find("rustc").enzyme_path
        summary = f"`bundled` is the default, since the rustc on PATH has no working {place}"
        yield Finding(Topic.RUSTC, Status.NOTE, summary, "`--toolchain rustc` examines that one")


def _overruled(finding: Finding) -> Finding:
    """The real loader outranks the model of it. A missing symbol stays: it is bound when called."""
    if finding.status is not Status.FAULT or finding.topic in (Topic.SYMBOLS, Topic.LINKER):
        return finding
    summary = f"{finding.summary}\nyet a derivative compiles and runs"
    return replace(finding, status=Status.NOTE, summary=summary)

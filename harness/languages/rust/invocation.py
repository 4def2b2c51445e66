"""compiletest's rustc command line."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.cases import Case, cfg_name
from harness.job import Job
from harness.languages.llvm import module as module
from harness.model import directive_values
from harness.model.registry import Mode
from harness.pipelines import rust, rustc_flags
from harness.toolchains.model import Version, parse_version

FAKE_SOURCE_BASE = "fake-test-src-base"
ENVIRONMENT = {
    "RUST_BACKTRACE": "short",
    "RUSTC_LOG_COLOR": None,
    "RUSTC_FORCE_RUSTC_VERSION": "compiletest",
}
# A test's auxiliary crates get its mode's flags too.
CODEGEN_FLAGS = ("-Cdebug-assertions=no", "-Zcodegen-source-order")
UI_FLAGS = (
    "-Ccodegen-units=1",
    "-Zui-testing",
    "-Zdeduplicate-diagnostics=no",
    "-Zwrite-long-types-to-disk=no",
    "-Cstrip=debuginfo",
)


def rustc_call(
    job: Job,
    *,
    case: Case | None = None,
    source: Path | None = None,
    folder: Path | None = None,
    output: Path | None = None,
    optimise: bool = True,
    mode_flags: Sequence[str] = (),
    allow_unused: bool = False,
    auxiliary_flags: Sequence[str] = (),
) -> rust.Call:
    """For the job's case, or for `case`, an auxiliary crate.

    `source` is compiled in place of the case's file. The result is `output` if that is given, and
    otherwise goes into `folder` under rustc's own name for it.
    """
    case, folder = case or job.case, folder or job.folder
    compiler = rust.require_rustc(job.toolchain)
    release = parse_version(compiler.release)
    own = test_flags(job, case)
    cargo_home = os.environ.get("CARGO_HOME") or Path.home() / ".cargo"

    flags = [str(source or case.path), *front_end_flags(release, own)]
    flags += [
        "-Zsimulate-remapped-rust-src-base=/rustc/FAKE_PREFIX",
        "-Ztranslate-remapped-path-to-local-path=no",
        f"-Zignore-directory-in-diagnostics-source-blocks={cargo_home}",
    ]
    if not any(rustc_flags.values(own, "--target")):
        flags.append(f"--target={compiler.host}")
    flags += revision_flags(case)
    if case.directives.has("incremental"):
        flags += [f"-Cincremental={folder / 'incremental.cache'}", "-Zincremental-verify-ich"]
    if optimise:
        flags.append("-O")
    flags += mode_flags
    if case.directives.has("remap-src-base"):
        flags.append(f"--remap-path-prefix={case.suite}={FAKE_SOURCE_BASE}")
    if prefers_dynamic(case):
        flags.append("-Cprefer-dynamic")
    if "-o" in own:
        output = folder / next(rustc_flags.values(own, "-o"))
    else:
        flags += ["-o", str(output)] if output else ["--out-dir", str(folder)]
    if allow_unused:
        flags += ["-Aunused", "-Wunused_attributes"]
    flags += ["-Ainternal_features", "-Aunused_parens", "-Aunused_braces"]
    if release >= (1, 96):
        flags.append("-Aincomplete_features")
    flags += [*run_wide_flags(own), *own, *auxiliary_flags]
    return rust.Call(tuple(flags), folder, output, environment(job, case, auxiliary_flags))


def front_end_flags(release: Version, own: Sequence[str]) -> list[str]:
    """They undo a nightly's defaults, under which messages differ from a release's, or vary."""
    # rustc refuses -Zthreads beside these.
    sets_jobs = any(re.match(r"--jobs(-frontend)?(=|$)|-j", flag) for flag in own)
    flags = [] if sets_jobs else ["-Zthreads=1"]
    return [*flags, "-Znext-solver=coherence"] if release >= (1, 99) else flags


def environment(job: Job, case: Case, auxiliary_flags: Sequence[str] = ()) -> dict[str, str | None]:
    env = dict(ENVIRONMENT)
    if auxiliary_flags:  # rustc loads a procedural macro, which may need a dylib
        env |= loader_path(job, rustc_flags.values(auxiliary_flags, "-L"))
    # compiletest discards `rustc-env` in crashes. It also turns backtraces off, which we need.
    return env if case.mode is Mode.CRASHES else env | job.environment("rustc-env", case)


def loader_path(job: Job, folders: Iterable[Path | str]) -> dict[str, str]:
    """The variable by which the dynamic loader finds std and the libraries in `folders`."""
    name = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
    searched = (rust.require_rustc(job.toolchain).target_libraries, *folders, os.environ.get(name))
    return {name: os.pathsep.join(str(folder) for folder in searched if folder)}


def test_flags(job: Job, case: Case) -> list[str]:
    """What the test's own directives add to the command line."""
    found = case.directives
    flags, given = [], found.flags("compile-flags", job.expand)
    if edition := found.last("edition"):
        flags.append(f"--edition={directive_values.edition(edition.value)}")
    elif not any(rustc_flags.values(rustc_flags.with_files_read(given), "--edition")):
        flags.append("--edition=2015")  # a nightly prints a notice if it has to assume that
    flags += [f"-Zautodiff={''.join(item.value.split())}" for item in found.all("autodiff")]
    if lto := _lto(case):
        flags.append(f"-Clto={lto}")
    if case.opt_level:
        flags.append(f"-Copt-level={case.opt_level}")
    return flags + given


def run_wide_flags(own: Sequence[str]) -> list[str]:
    has_own = "-g" in own or rustc_flags.settings(own, "-C", "debuginfo")
    return ["-Crpath"] if has_own else ["-Crpath", "-Cdebuginfo=0"]


def revision_flags(case: Case) -> list[str]:
    flags = []
    if case.revision:
        name = cfg_name(case.revision)
        if name in rustc_flags.values(case.directives.flags("compile-flags"), "--cfg"):
            cause = f"`--cfg {name}` is already set by the revision; remove it"
            raise case.directives.error(case.directives.all("compile-flags")[-1], cause)
        flags += ["--cfg", name]
    if not case.directives.has("no-auto-check-cfg"):
        names = ",".join(["test", "FALSE", *map(cfg_name, case.revisions)])
        flags += ["--check-cfg", f"cfg({names})"]
    return flags


def _lto(case: Case) -> str | None:
    return case.lto or ("fat" if case.directives.has("autodiff") else None)


def implies_lto(case: Case) -> bool:
    """By our own directives, and not by `compile-flags`."""
    return case.directives.has("autodiff") or case.lto in ("fat", "thin")


def prefers_dynamic(case: Case) -> bool:
    # rustc refuses LTO with dynamic linking, so our directives that ask for the one drop the other.
    return not (case.directives.has("no-prefer-dynamic") or implies_lto(case))

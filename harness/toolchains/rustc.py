"""Finding a rustc, asking it what it is, and giving it another Enzyme without touching it."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from harness.base import memo, process
from harness.base.errors import ToolchainError
from harness.toolchains import store
from harness.toolchains.model import Rustc

ENVIRONMENT = {"RUSTC_BOOTSTRAP": "1", "RUSTUP_AUTO_INSTALL": "0"}
GET_THE_COMPONENT = "rustup toolchain install nightly --component enzyme"


def rustup_home() -> Path:
    return Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")


def find(spec: str) -> Rustc:
    """`spec` is `+NAME`, a sysroot, a path to rustc, or a command on PATH."""
    if spec.startswith("+"):
        return examine(_from_rustup(spec[1:]))
    if "/" in spec and (folder := Path(spec).absolute()).is_dir():
        if not (folder / "lib/rustlib").is_dir():
            raise ToolchainError(f"{spec} is not a sysroot: it has no lib/rustlib")
        # A sysroot of symlinks may have no rustc, or one that thinks it lives elsewhere.
        own = folder / "bin/rustc"
        return replace(examine(own) if own.exists() else find("rustc"), sysroot=folder)
    if not (found := shutil.which(spec)):
        raise ToolchainError(f"no rustc at `{spec}`: it is missing, or not executable")
    return examine(Path(found).absolute())


def _from_rustup(name: str) -> Path:
    folders = rustup_home() / "toolchains"
    # The host follows the name, and no host begins with a digit as a date does.
    candidates = [folders / name, *(f for f in folders.glob("*") if _adds_host(f.name, name))]
    if len(found := [f / "bin/rustc" for f in candidates if (f / "bin/rustc").exists()]) == 1:
        return found[0]
    argv = ("rustup", "which", "--toolchain", name, "rustc")
    outcome = process.run(process.Command(argv, ENVIRONMENT))
    if not outcome.ok:
        raise ToolchainError(
            f"rustup has no toolchain `{name}`. To get it:\n"
            f"  rustup toolchain install {name} --component enzyme"
        )
    return Path(outcome.stdout.strip())


def _adds_host(folder: str, name: str) -> bool:
    return folder.startswith(f"{name}-") and folder[len(name) + 1 :][:1].isalpha()


def examine(binary: Path) -> Rustc:
    # What rustup's proxy starts depends on the working directory and on rustup's settings.
    here = Path.cwd()
    overrides = ("rust-toolchain", "rust-toolchain.toml")
    about = [binary, rustup_home() / "settings.toml"]
    about += [path for up in (here, *here.parents) for n in overrides if (path := up / n).exists()]
    topic = f"sysroot in {here} for {os.environ.get('RUSTUP_TOOLCHAIN')}"

    def ask_home() -> Path:
        return Path(_ask(binary, "--print", "sysroot").strip())

    home = memo.remember(topic, about, Path, ask_home)
    if not home.is_dir():
        home = ask_home()
    real = home / "bin/rustc" if _is_proxy(binary) else binary
    return memo.remember("rustc", [real, *own_files(home)], Rustc, lambda: _describe(real, home))


def _is_proxy(binary: Path) -> bool:
    rustup = binary.with_name("rustup")
    return rustup.exists() and rustup.stat().st_size == binary.stat().st_size


def own_files(home: Path) -> list[Path]:
    """The libraries that are the compiler."""
    return sorted([*home.glob("lib/librustc_driver-*"), *home.glob("lib/libLLVM*")])


def _describe(binary: Path, home: Path) -> Rustc:
    version, *lines = _ask(binary, "-vV").splitlines() or [""]
    facts = {name: value for name, _, value in (line.partition(": ") for line in lines)}
    if not {"host", "release", "LLVM version"} <= facts.keys():
        raise ToolchainError(f"{binary} is not a rustc with LLVM: -vV printed `{version[:80]}`")
    return Rustc(
        binary=binary,
        home=home,
        sysroot=home,
        version=version,
        release=facts["release"],
        commit=facts.get("commit-hash", "unknown"),
        host=facts["host"],
        llvm_version=facts["LLVM version"],
        cfg=tuple(_ask(binary, "--print", "cfg").split("\n")),
    )


def _ask(binary: Path, *arguments: str) -> str:
    outcome = process.run(process.Command((str(binary), *arguments), ENVIRONMENT))
    if not outcome.ok:
        asked = f"{binary} {' '.join(arguments)}"
        raise ToolchainError(f"`{asked}` {outcome.describe()}\n{outcome.stderr}".rstrip())
    return outcome.stdout


def with_enzyme(rustc: Rustc, library: Path) -> Rustc:
    """`rustc` with a sysroot of symlinks to its own, in which `library` is its Enzyme."""
    libraries = sorted(rustc.target_libraries.glob("*"))
    beside = sorted(rustc.sysroot.glob("lib/rustlib/*"))

    def fill(draft: Path) -> None:
        overlay = replace(rustc, sysroot=draft)
        overlay.target_libraries.mkdir(parents=True)
        for original in (*beside, *rustc.target_libraries.parent.glob("*"), *libraries):
            link = draft / original.relative_to(rustc.sysroot)
            if not link.exists() and link != overlay.enzyme_path:
                link.symlink_to(original)
        overlay.enzyme_path.symlink_to(library)

    key = memo.digest(str(library), rustc.llvm_version, [str(p) for p in (*beside, *libraries)])
    return replace(rustc, sysroot=store.ensure(f"_sysroot-{key[:12]}", fill))

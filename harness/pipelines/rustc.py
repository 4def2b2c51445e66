"""Running rustc itself, once, with no regard to where Enzyme is."""

import os
import sys
from pathlib import Path

from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.pipelines import rustc_flags
from harness.pipelines.build import Call, Stage
from harness.toolchains import workers
from harness.toolchains.model import Rustc, Toolchain


def require_rustc(toolchain: Toolchain) -> Rustc:
    if toolchain.rustc is None:
        raise Unsupported(f"`{toolchain.name}` has no rustc, so it runs no Rust")
    return toolchain.rustc


def command(toolchain: Toolchain, call: Call, *added: str) -> Command:
    rustc = require_rustc(toolchain)
    argv = [str(rustc.binary)]
    if not any(rustc_flags.values(call.arguments, "--sysroot")):
        argv += ["--sysroot", str(rustc.sysroot)]
    if toolchain.cc and toolchain.cc.name != "cc":
        argv.append(f"-Clinker={toolchain.cc}")
    env: dict[str, str | None] = {"RUSTC_BOOTSTRAP": "1", "RUSTC_ICE": "0", **call.env}
    if sys.platform == "darwin":
        env = {**_as_under_rustup(rustc), **env}
    warm = workers.fork_server()
    argv += [*call.arguments, *added]
    return Command(tuple(argv), env, call.folder, call.stdin, 1 if warm else 0, warm)


def _as_under_rustup(rustc: Rustc) -> dict[str, str]:
    """rust-objcopy finds libLLVM only by this, which rustup's proxy sets."""
    name = "DYLD_FALLBACK_LIBRARY_PATH"
    # Setting it replaces dyld's defaults.
    defaults = f"{Path.home()}/lib:/usr/local/lib:/usr/lib"
    return {name: f"{rustc.home / 'lib'}:{os.environ.get(name) or defaults}"}


def run_rustc(toolchain: Toolchain, call: Call, timeout: float, *added: str) -> Stage:
    sources = [Path(word) for word in call.arguments if word.endswith(".rs")][:1]
    outputs = [call.output] if call.output else []
    return Stage.run("rustc", command(toolchain, call, *added), timeout, sources, outputs)

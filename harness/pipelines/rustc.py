"""Running rustc itself, once, with no regard to where Enzyme is."""

from pathlib import Path

from harness.base.command import Command
from harness.base.errors import Unsupported
from harness.pipelines import rustc_flags
from harness.pipelines.build import Call, Stage
from harness.toolchains.model import Rustc, Toolchain


def require_rustc(toolchain: Toolchain) -> Rustc:
    if toolchain.rustc is None:
        raise Unsupported(f"`{toolchain.name}` has no rustc; it runs .ll tests only")
    return toolchain.rustc


def command(toolchain: Toolchain, call: Call, *added: str) -> Command:
    rustc = require_rustc(toolchain)
    argv = [str(rustc.binary)]
    if not any(rustc_flags.values(call.arguments, "--sysroot")):
        argv += ["--sysroot", str(rustc.sysroot)]
    if toolchain.cc and toolchain.cc.name != "cc":
        argv.append(f"-Clinker={toolchain.cc}")
    env = {"RUSTC_BOOTSTRAP": "1", "RUSTC_ICE": "0", **call.env}
    return Command((*argv, *call.arguments, *added), env, call.folder, call.stdin)


def run_rustc(toolchain: Toolchain, call: Call, timeout: float, *added: str) -> Stage:
    sources = [Path(word) for word in call.arguments if word.endswith(".rs")][:1]
    outputs = [call.output] if call.output else []
    return Stage.run("rustc", command(toolchain, call, *added), timeout, sources, outputs)

"""Results made by hand, for what judges and renders them."""

from harness.model.results import Failure, Kind, Result, Run, ToolchainInfo, Verdict

TOOLCHAIN = ToolchainInfo("one", "f1", "native", "dist", {"rustc": "1.95.0"}, ("enzyme",))


def result(name, state, **fields):
    """`state` is a verdict, and then perhaps a signature: `pass`, `xfail A`."""
    verdict, _, signature = state.partition(" ")
    failure = Failure(Kind.ASSERTION, signature, f"summary of {signature}") if signature else None
    return Result(name, Verdict(verdict), **{"failure": failure, "needs_enzyme": True, **fields})


def run(*tests, toolchain=TOOLCHAIN, **fields):
    return Run(toolchain, tests, **{"harness": "0.1.0", **fields})


def run_of(**states):
    return run(*(result(name, state) for name, state in states.items()))

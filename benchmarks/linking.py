"""A linked build on `bundled` against rustc's own fat-LTO build."""

from pathlib import Path

from benchmarks.measure import cpu_seconds, race, succeed
from harness import enzyme_env
from harness.model import config
from harness.pipelines import rust
from harness.pipelines.build import Call

_KERNEL = Path(__file__).parent.parent / "suites/programs/scratch_vector.rs"
_MAIN = """
fn main() {
    let mut gradient = [0.0; 3];
    d_smoothed(std::hint::black_box(&[1.0, 2.0, 3.0]), &mut gradient, 1.0);
    assert!(gradient[2] != 0.0, "{gradient:?}");
}
"""


def ours_and_rustcs(folder: Path, rounds: int) -> list[float]:
    """The CPU time of each. rustc has no Enzyme, so it stops before a link that would fail."""
    toolchain = enzyme_env.resolve("bundled", config.Config())
    (folder / "kernel.rs").write_text(_KERNEL.read_text() + _MAIN)
    flags = ("kernel.rs", "--edition=2021", "-O", "-Clto=fat", "-Zautodiff=Enable", "-o", "kernel")
    call = Call(flags, folder, folder / "kernel")

    def ours() -> None:
        assert rust.compile(toolchain, call, 600).ok

    def rustcs() -> None:
        assert rust.run_rustc(toolchain, call, 600, "-Clinker=true").outcome.ok

    times = race(rounds, ours, rustcs, clock=cpu_seconds)
    succeed([folder / "kernel"], folder)
    return times

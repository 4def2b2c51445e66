"""What checking one derivative costs as its inputs grow, as CPU time of a whole `harness run`."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.measure import cpu_seconds, race, succeed

_TEST = """//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: waves(x=[-1..1; SIZE])
#![feature(autodiff)]
#[std::autodiff::autodiff_reverse(d_waves, Duplicated, Active)]
fn waves(x: &[f64]) -> f64 { x.iter().map(|v| v * v.sin()).sum() }
"""


def costs(folder: Path, sizes: Sequence[int], rounds: int) -> list[float]:
    harness = Path(sys.executable).with_name("harness")
    flags = ("--mode=codegen", "--toolchain=bundled", "--no-cache", "--deny-skips")
    runs = []
    for size in sizes:
        (path := folder / f"of_{size}.rs").write_text(_TEST.replace("SIZE", str(size)))
        runs.append(partial(succeed, [harness, "run", path, *flags], None))
    return race(rounds, *runs, clock=cpu_seconds)

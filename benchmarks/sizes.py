"""What checking one derivative costs as its inputs grow, as CPU time of a whole `harness run`."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure import cpu_seconds, race, succeed

SIZES = (4, 4096, 100_000)
# For the second size, against the first.
TARGET = 3
_TEST = """//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: waves(x=[-1..1; SIZE])
#![feature(autodiff)]
#[std::autodiff::autodiff_reverse(d_waves, Duplicated, Active)]
fn waves(x: &[f64]) -> f64 { x.iter().map(|v| v * v.sin()).sum() }
"""


def main() -> int:
    harness = Path(sys.executable).with_name("harness")
    with tempfile.TemporaryDirectory() as folder:
        runs = []
        for size in SIZES:
            (path := Path(folder, f"of_{size}.rs")).write_text(_TEST.replace("SIZE", str(size)))
            flags = ("--mode=codegen", "--toolchain=bundled", "--no-cache", "--deny-skips")
            runs.append(partial(succeed, [harness, "run", path, *flags], None))
        seconds = race(3, *runs, clock=cpu_seconds)
    print("| Inputs | CPU seconds | Ratio |\n|--:|--:|--:|")
    for size, own in zip(SIZES, seconds, strict=True):
        print(f"| {size:,} | {own:.2f} | {own / seconds[0]:.2f} |")
    return int(seconds[1] > TARGET * seconds[0])


if __name__ == "__main__":
    sys.exit(main())

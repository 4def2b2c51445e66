"""A Cargo package of 20 derivatives against one with a single derivative."""

import sys
from functools import partial
from pathlib import Path

from benchmarks.measure import race, succeed
from harness.base import files

_MANIFEST = '[package]\nname = "kernels"\nversion = "0.1.0"\nedition = "2024"\n'
_KERNEL = """
#[std::autodiff::autodiff_reverse(d_kernel_{number}, Duplicated, Active)]
pub fn kernel_{number}(x: &[f64]) -> f64 {{
    let mut scratch = vec![0.0; x.len()];
    for i in 0..x.len() {{
        scratch[i] = (x[i] * 1.{number:02}).sin();
    }}
    let mut total = 0.0;
    for i in 0..x.len() {{
        total += scratch[i] * x[i];
    }}
    total
}}
"""
_PLAIN_KERNEL = """
#[std::autodiff::autodiff_reverse(d_kernel_{number}, Duplicated, Active)]
pub fn kernel_{number}(x: &[f64]) -> f64 {{
    x.iter().map(|v| v * (v * 1.{number:02}).sin()).sum()
}}
"""


def twenty_and_one(folder: Path, rounds: int, *, heap: bool = True) -> list[float]:
    """The time of each. Kernels that use the heap need the whole program; others build sooner."""
    kernel = _KERNEL if heap else _PLAIN_KERNEL
    argv = [
        str(Path(sys.executable).with_name("harness")),
        "run",
        "--toolchain=bundled",
        "--no-cache",
    ]
    works = []
    for size in (20, 1):
        kernels = "".join(kernel.format(number=number) for number in range(size))
        files.write_atomically(folder / f"{size}/Cargo.toml", _MANIFEST)
        files.write_atomically(folder / f"{size}/src/lib.rs", f"#![feature(autodiff)]\n{kernels}")
        works.append(partial(succeed, [*argv, "--deny-skips"], folder / str(size)))
    return race(rounds, *works)

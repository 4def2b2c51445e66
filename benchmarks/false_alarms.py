"""Checks right derivatives at many seeded points, and counts those that are called wrong."""

import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks import subjects
from harness.checks.gradients import checker
from harness.checks.gradients.driver import Driver
from harness.checks.gradients.request import Request

# For each float type, a body, and where to check it.
HARD = {
    "exp(3x) at 20": ("f64 f32", "(3.0 * x).exp()", ["20", "19.9..20.1"]),
    "f32 near 1000": ("f32", "x * x.sin() + x.sqrt()", ["1000", "990..1010"]),
    "max(x, 0) beside its kink": (
        "f64 f32",
        "x.max(0.0)",
        ["1e-3", "-1e-3", "1e-12", "-1e-12", "-1e-2..1e-2", "-1e-7..1e-7"],
    ),
    "ln(x) beside its pole": ("f64 f32", "x.ln()", ["1e-9..1e-6"]),
    "sin(x)/x near 0": ("f64 f32", "x.sin() / x", ["-1e-3..1e-3"]),
    "ln(1 + exp(x)), underflowing": ("f64 f32", "(1.0 + x.exp()).ln()", ["-40..-5"]),
    "sin(1000x)": ("f64 f32", "(1000.0 * x).sin()", ["-2..2"]),
    "a sigmoid from -60 to 60": ("f32", "1.0 / (1.0 + (-x).exp())", ["-60..60"]),
    "f32 inside f64": ("f64", "f64::from((x as f32).sin()) * 3.0", ["-2..2"]),
}
_LOOP = "let mut s: T = 0.0; for i in 0..x.len() {{ {} }}"
_SHIFT = "let mut m = x[0]; for v in x { m = m.max(*v) } " + _LOOP.format("s += (x[i] - m).exp()")
# Functions of a slice `x`, in both float types, at the points that a bare directive tries.
KERNELS = {
    "the 2-norm": _LOOP.format("s += x[i] * x[i]") + " s.sqrt()",
    "the 1-norm": _LOOP.format("s += x[i].abs()") + " s",
    "the maximum norm": _LOOP.format("s = s.max(x[i].abs())") + " s",
    "a ReLU layer": _LOOP.format("s += (x[i] * x[0] - 1.0).max(0.0)") + " s.max(0.0)",
    "Huber's loss": _LOOP.format(
        "let a = x[i].abs(); s += if a <= 1.0 { 0.5 * a * a } else { a - 0.5 }"
    )
    + " s",
    "softmax": _SHIFT + " (x[0] - m).exp() / s",
    "log-sum-exp": _SHIFT + " m + s.ln()",
    "a saturated sigmoid": "1.0 / (1.0 + (-20.0 * x[0]).exp())",
    "a saturated tanh": "(10.0 * x[0]).tanh() * x[1]",
    "the median of three": "x[0].min(x[1]).max(x[0].max(x[1]).min(x[2]))",
}
_HEAD = ("//@ autodiff: Enable", "//@ skip-filecheck", "#![feature(autodiff)]")


def kernel_test(body: str) -> str:
    lines = ["//@ gradcheck", *_HEAD]
    for real in ("f64", "f32"):
        lines += [
            f"#[std::autodiff::autodiff_forward(forward_{real}, Dual, Dual)]",
            f"#[std::autodiff::autodiff_reverse(reverse_{real}, Duplicated, Active)]",
            f"fn in_{real}(x: &[{real}]) -> {real} {{ type T = {real}; {body} }}",
        ]
    return "\n".join(lines)


def hard_test(types: str, body: str, places: Sequence[str]) -> str:
    lines = [*_HEAD]
    for real in types.split():
        lines += [f"//@ gradcheck: in_{real}(x={place})" for place in places]
        lines += [
            f"#[std::autodiff::autodiff_forward(forward_{real}, Dual, Dual)]",
            f"#[std::autodiff::autodiff_reverse(reverse_{real}, Active, Active)]",
            f"fn in_{real}(x: {real}) -> {real} {{ {body} }}",
        ]
    return "\n".join(lines)


def tally(paths: Sequence[Path], toolchain: str, seed: int, points: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    for number, subject in enumerate(subjects.subjects(paths, toolchain)):
        built = Driver.link(subject.job, subject.compiled, subject.functions)
        counts["cases"] += 1
        reseeded = subjects.reseeded(subject.orders, 1000 * seed + number, points)
        for function, _, found in checker.surveys(built, reseeded):
            counts["points"] += found.examined
            counts["conclusive"] += min(found.conclusive[d] for d in function.derivatives)
            for problem in found.problems.values():
                counts["alarms"] += 1
                failure = checker.failure_of(subject.job, problem, Request())
                print(f"{subject.job.case.id}: {failure.summary}\n  {failure.evidence[-1].text}")
    return counts


def main() -> int:
    parser = subjects.parser(__doc__)
    parser.add_argument("--points", type=int, default=50, help="for each function and directive")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rows = {"the suite": tally(args.paths, args.toolchain, args.seed, args.points)}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "codegen", "hard.rs")).parent.mkdir()
        tests = {name: hard_test(*description) for name, description in HARD.items()}
        for name, text in (tests | {name: kernel_test(b) for name, b in KERNELS.items()}).items():
            path.write_text(text)
            rows[name] = tally([path], args.toolchain, args.seed, args.points)
    columns = ("cases", "points", "conclusive", "alarms")
    print(f"{'':30}", *(f"{column:>10}" for column in columns))
    for name, counts in rows.items():
        print(f"{name:30}", *(f"{counts[column]:10}" for column in columns))
    return int(any(counts["alarms"] for counts in rows.values()))


if __name__ == "__main__":
    sys.exit(main())

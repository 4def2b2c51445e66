"""How `harness triage` grows with its log: CPU time and peak memory at 10 MB and at 100 MB."""

import os
import re
import sys
import tempfile
from pathlib import Path

LOGS = Path(__file__).parent.parent / "harness" / "tests" / "data" / "logs"
STAMP = "2026-01-05T10:00:00.1234567Z "


def shapes() -> dict[str, str]:
    """The text that each kind of log repeats."""
    real = "".join(path.read_text() for path in sorted(LOGS.glob("*.log")))
    passing = "test [codegen] tests/codegen-llvm/autodiff/scalar.rs ... ok\n" * 20_000
    runners = (LOGS / "pasted" / "runners.txt").read_text()
    return {
        "a CI job, mostly passing": "".join(STAMP + s for s in (passing + real).splitlines(True)),
        "printed IR": (LOGS / "rustc-enzyme-assert.log").read_text(),
        "nothing but failures": real,
        "test runners' failures": re.sub(r"(?m)^(?:@@@|=>) .*\n", "", runners),
        "one line": "error: Assertion `" * 1000,
    }


def measure(log: Path) -> tuple[float, float]:
    """CPU seconds, and peak memory in MiB."""
    argv = [sys.executable, "-m", "harness", "triage", str(log)]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawn(argv[0], argv, os.environ, file_actions=quiet), 0)
    if status:
        sys.exit(f"harness triage failed on {log}")
    mebibyte = 1 << (20 if sys.platform == "darwin" else 10)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / mebibyte


def main() -> None:
    print(f"{'log':26} {'10 MB':>16} {'100 MB':>16} {'time':>6} {'memory':>7}")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "big.log")
        for name, text in shapes().items():
            figures = []
            for size in (10**7, 10**8):
                with log.open("w") as file:
                    for written in range(0, size, len(text)):
                        file.write(text[: size - written])
                figures.append(measure(log))
            (short, small), (long, large) = figures
            cells = " ".join(f"{seconds:6.2f} s {peak:3.0f} MiB" for seconds, peak in figures)
            print(f"{name:26} {cells} {long / short:5.1f}x {large / small:6.2f}x")


if __name__ == "__main__":
    main()

"""`python -m benchmarks [NAME...]` runs each benchmark named, or all of them."""

import subprocess
import sys

NAMES = ("speed", "run_lines", "triage", "mutants", "false_alarms")


def main() -> int:
    names = sys.argv[1:] or NAMES
    if not set(names) <= set(NAMES):
        sys.exit(f"choose from {', '.join(NAMES)}")
    worst = 0
    for name in names:
        print(f"\n## {name}\n", flush=True)
        worst = max(worst, abs(subprocess.call([sys.executable, "-m", f"benchmarks.{name}"])))
    return worst


sys.exit(main())

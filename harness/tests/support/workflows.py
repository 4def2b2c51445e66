"""Linting GitHub workflows."""

import subprocess

from harness.toolchains import conda


def actionlint(*paths):
    program = conda.environment(conda.ACTIONLINT) / "bin/actionlint"
    shellcheck = conda.environment(conda.SHELLCHECK) / "bin/shellcheck"
    argv = [program, "-shellcheck", shellcheck, *paths]
    return subprocess.run(argv, capture_output=True, text=True, timeout=120)

"""A user's folder of tests, and the installed commands run in it."""

import json
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(sys.executable).parent
CHECKOUT = Path(__file__).parents[3]
DATA = Path(__file__).parents[1] / "data"
LOGS = DATA / "logs"


@dataclass
class Ran:
    status: int
    out: str
    err: str
    # The results file, where the command wrote one.
    json: dict | None = None

    @property
    def text(self):
        return self.out + self.err

    @property
    def tests(self):
        return {test["id"]: test for test in self.json["tests"]}

    @property
    def verdicts(self):
        return {name: test["verdict"] for name, test in self.tests.items()}

    @property
    def kinds(self):
        """For each test, its failure's kind, or else its verdict."""
        return {
            name: test["failure"]["kind"] if test["failure"] else test["verdict"]
            for name, test in self.tests.items()
        }

    @property
    def only(self):
        (test,) = self.json["tests"]
        return test


class Project:
    """A folder of tests outside the checkout, and the installed commands run in it."""

    def __init__(self, root):
        self.root = root

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path.write_bytes(content)
        return path

    def command(self, program, *arguments, env=None):
        done = subprocess.run(
            [PROGRAMS / program, *map(str, arguments)],
            cwd=self.root,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=900,
        )
        assert "Traceback (most recent call last)" not in done.stdout + done.stderr, done.stderr
        return Ran(done.returncode, done.stdout, done.stderr)

    def harness(self, *arguments, env=None):
        return self.command("harness", *arguments, env=env)

    def run(self, *arguments, env=None, cache=False):
        """`harness run`, on `bundled` unless told otherwise, with its results read back."""
        results = self.root / "results.json"
        results.unlink(missing_ok=True)
        flags = ["--json", results, *([] if cache else ["--no-cache"])]
        env = {"HARNESS_TOOLCHAIN": "bundled", **(env or {})}
        ran = self.harness("run", *arguments, *flags, env=env)
        ran.json = json.loads(results.read_text()) if results.exists() else None
        return ran


def log(name):
    return (LOGS / f"{name}.log").read_text()


def settle():
    """A file that was written a moment ago might have been written during the run."""
    time.sleep(0.03)

"""Fixtures on real tools. Whatever is missing is installed, or fails the test: nothing skips."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from harness import config, enzyme_env, files
from harness.tests import plugin15
from harness.toolchains import conda

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

PROGRAMS = Path(sys.executable).parent
CHECKOUT = Path(__file__).parents[2]
DATA = Path(__file__).with_name("data")


@pytest.fixture(scope="session", autouse=True)
def _plain_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if not shutil.which("gdb"):
            folder = tmp_path_factory.mktemp("bin")
            (folder / "gdb").symlink_to(conda.environment(conda.GDB) / "bin/gdb")
            patch.setenv("PATH", str(folder), prepend=os.pathsep)
        for name in ("HARNESS_TOOLCHAIN", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "FORCE_COLOR"):
            patch.delenv(name, raising=False)
        # So that nothing can reach Rust's servers, even by default.
        patch.setenv("RUSTUP_DIST_SERVER", "http://127.0.0.1:9")
        patch.setenv("HARNESS_CI_SERVER", "http://127.0.0.1:9")
        yield


@pytest.fixture(scope="session")
def bundled():
    toolchain = enzyme_env.resolve("bundled", config.Config())
    assert not toolchain.problem
    return toolchain


@pytest.fixture(scope="session")
def plugin():
    """The LLVM 15 plugin, as a value for --toolchain."""
    return str(plugin15.install())


@pytest.fixture(scope="session")
def stock_sysroot(bundled):
    """rustc 1.95.0 without Enzyme, as a value for --toolchain."""
    return str(bundled.rustc.home)


@pytest.fixture
def own_cache(tmp_path_factory, bundled, monkeypatch):
    """An empty cache but for links to the installed toolchains and what is known of them."""
    shared, cache = files.cache_dir(), tmp_path_factory.mktemp("cache")
    (cache / "toolchains").mkdir()
    for installed in (shared / "toolchains").glob("[!.]*"):
        (cache / "toolchains" / installed.name).symlink_to(installed)
    (cache / "memo").symlink_to(shared / "memo")
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(cache))
    return cache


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


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)

"""Fixtures on real tools. Whatever is missing is installed, or fails the test: nothing skips."""

import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from harness import enzyme_env
from harness.base import files
from harness.model import config
from harness.tests.support import plugin15
from harness.tests.support.project import Project
from harness.toolchains import conda

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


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


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)

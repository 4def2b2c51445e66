"""Fixtures on real tools. Whatever is missing is installed, or fails the test: nothing skips."""

import contextlib
import os
import shutil
import uuid

import pytest
from hypothesis import HealthCheck, settings

from harness import enzyme_env
from harness.base import children, files
from harness.model import config
from harness.tests.support import plugin15
from harness.tests.support.processes import marked, wait_for
from harness.tests.support.project import CHECKOUT, Project
from harness.toolchains import conda, store

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A test that uses one of these starts real tools, or the harness itself.
_TOOLS = {"bundled", "plugin", "project", "dist_server"}
_MARK = "HARNESS_TESTS_RUN"


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        os.environ[_MARK] = uuid.uuid4().hex


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        used = getattr(item, "_fixtureinfo", None)
        shared = used.name2fixturedefs.values() if used else ()
        builds_once = any(one[-1].scope == "module" for one in shared)
        if builds_once or _TOOLS & set(getattr(item, "fixturenames", ())):
            item.add_marker("tools")


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    """Every process that a test starts inherits the mark, and none may be left."""
    children.close_idle_servers()
    if hasattr(session.config, "workerinput"):
        return
    mark = f"{_MARK}={os.environ[_MARK]}"
    with contextlib.suppress(AssertionError):
        wait_for(lambda: not marked(mark), 10)
    for pid, line in marked(mark).items():
        print(f"\nthe tests left a process behind: {pid} {line}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def _plain_environment(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        is_quick = request.config.option.markexpr == "not tools"
        cache = tmp_path_factory.mktemp("cache") if is_quick else CHECKOUT / ".pytest_cache/harness"
        # Of the user's cache the tests share only the toolchains, and the quick ones nothing.
        (toolchains := store.root()).mkdir(parents=True, exist_ok=True)
        cache.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (cache / "toolchains").symlink_to(__file__ if is_quick else toolchains)
        patch.setenv("HARNESS_CACHE_DIR", str(cache))
        if not (is_quick or shutil.which("gdb")):
            folder = tmp_path_factory.mktemp("bin")
            (folder / "gdb").symlink_to(conda.environment(conda.GDB) / "bin/gdb")
            patch.setenv("PATH", str(folder), prepend=os.pathsep)
        steering = ("HARNESS_TOOLCHAIN", "PYTEST_ADDOPTS", "FORCE_COLOR")
        for name in (*steering, "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"):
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

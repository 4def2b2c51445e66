"""What is remembered must be forgotten when the harness's own code changes."""

import shutil
from importlib import import_module
from pathlib import Path

import pytest

from harness import enzyme_env
from harness.base import memo
from harness.model import config
from harness.pipelines import probe


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of the package, which the caches take for the code that is running."""
    assert Path(import_module("harness").__file__).parent == memo.PACKAGE
    copy = tmp_path / "harness"
    shutil.copytree(memo.PACKAGE, copy, ignore=shutil.ignore_patterns("tests", "__pycache__"))
    original = memo.PACKAGE
    monkeypatch.setattr(memo, "PACKAGE", copy)
    monkeypatch.setattr(memo, "_SETTLED_NANOSECONDS", 0)

    def edit(module, beside=None):
        path = Path(import_module(module).__file__)
        with (copy / (path.parent / (beside or path.name)).relative_to(original)).open("a") as file:
            file.write("\n")
        memo.harness_fingerprint.cache_clear()

    memo.harness_fingerprint.cache_clear()
    yield edit
    memo.harness_fingerprint.cache_clear()


@pytest.mark.parametrize("module", ["harness.runner", "harness.memo", "harness.modes.codegen"])
def test_an_edit_anywhere_changes_the_fingerprint(package, module):
    before = memo.harness_fingerprint()
    assert memo.harness_fingerprint.__wrapped__() == before
    package(module)
    assert memo.harness_fingerprint() != before


def test_an_edit_to_the_probe_or_the_worker_probes_again(bundled, package, monkeypatch):
    probed = []
    monkeypatch.setattr(probe, "features", lambda one, _: probed.append(one) or bundled.features)

    def probes():
        probed.clear()
        enzyme_env.resolve("bundled", config.Config())
        return len(probed)

    assert (probes(), probes()) == (1, 0)
    for edited in (
        [probe.__name__],
        ["harness.worker.opt"],
        ["harness.toolchains.assemble"],
        ["harness.toolchains.workers", "support/handoff.c"],
    ):
        package(*edited)
        assert (probes(), probes()) == (1, 0), edited

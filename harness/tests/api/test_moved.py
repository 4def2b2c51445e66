import subprocess
import sys
from importlib import import_module

import pytest

from harness._moved import MOVED


@pytest.mark.parametrize("old", [*MOVED, "toolchains.doctor.report", "checks.filecheck.scan"])
def test_an_old_path_gives_the_very_module(old):
    parent, _, last = old.rpartition(".")
    new = MOVED.get(old) or f"{MOVED[parent]}.{last}"
    module = import_module(f"harness.{old}")
    assert module is sys.modules[f"harness.{new}"]
    assert module.__spec__.name == f"harness.{new}"


def test_every_form_of_import_in_a_fresh_process():
    script = """
import harness.toolchains.doctor.report, harness.limits
from harness import config
from harness.modes import invocation
from harness.checks.filecheck import flags
print(harness.toolchains.doctor.report.__name__, harness.limits.KIB, config.Mode.UI, flags.__name__)
"""
    said = subprocess.check_output([sys.executable, "-W", "error", "-c", script], text=True)
    assert said.split() == ["harness.doctor.report", "1024", "ui", "harness.filecheck.flags"]


@pytest.mark.parametrize("name", ["nothing", "checks.filecheck.nothing", "limits.nothing"])
def test_what_never_was_is_still_an_error(name):
    with pytest.raises(ModuleNotFoundError):
        import_module(f"harness.{name}")

"""A program written against a release keeps working."""

import json
from functools import reduce
from importlib import import_module

import pytest

from harness.tests.support.project import DATA
from harness.tests.support.surface import parameters

RELEASED = json.loads((DATA / "format-1/names.json").read_text())


def takes_every_old_call(old, new):
    def positional(names):
        return [name.rstrip("=") for name in names if name[0] not in "*."]

    def bare(names):
        return {name.lstrip("*").rstrip("=") for name in names}

    def required(names):
        return bare(
            name for name in names if not name.endswith("=") and not name.startswith(("...", "**"))
        )

    return (
        positional(new)[: len(positional(old))] == positional(old)
        and bare(old) <= bare(new)
        and required(new) <= required(old)
    )


@pytest.mark.parametrize("path", RELEASED)
def test_every_name_and_signature_is_still_there(path):
    module = import_module(path)
    for name, old in RELEASED[path].items():
        thing = reduce(getattr, name.split("."), module)
        if old is not None:
            assert takes_every_old_call(old, parameters(thing)), name


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        (["a", "b=", "*c="], True),
        (["a", "b=", "d=", "c="], True),
        (["a", "b", "*c="], False),
        (["a", "d=", "b=", "*c="], False),
        (["a", "b="], False),
        (["a", "b=", "*c=", "*d"], False),
    ],
)
def test_what_counts_as_a_break(new, fits):
    assert takes_every_old_call(["a", "b=", "*c="], new) is fits

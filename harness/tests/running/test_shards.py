from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.base.errors import UsageError
from harness.model.results import Result, Run, ToolchainInfo, Verdict
from harness.running import shards

CASES = [SimpleNamespace(id=f"codegen/{number}.ll") for number in range(7)]


def part(index, count=3, selected=CASES, **changes):
    mine, shard = shards.take(selected, index, count)
    tests = tuple(Result(case.id, Verdict.PASS) for case in mine)
    run = Run(ToolchainInfo("bundled", "abc"), tests, shard=shard)
    return Path(f"{index}.json"), replace(run, **changes)


@pytest.mark.parametrize("count", [1, 3, 9])
def test_each_case_is_in_one_shard_whatever_the_order_it_was_found_in(count):
    orders = (CASES, CASES[::-1])
    merged = shards.merge([part(i + 1, count, orders[i % 2]) for i in range(count)])
    assert [test.id for test in merged.tests] == [case.id for case in CASES]
    assert merged.shard is None


@pytest.mark.parametrize(
    ("third", "said"),
    [
        (None, "missing shard 3/3"),
        (part(2), "shard 2/3 is repeated"),
        (part(3, toolchain=ToolchainInfo("bundled", "def")), "mixed toolchains"),
        (part(3, count=4), "other tests, or into other parts"),
        (part(3, selected=CASES[1:]), "other tests, or into other parts"),
        (part(3, shard=None), "not a shard"),
        (part(3, stopped="interrupted"), "not whole"),
    ],
)
def test_merge_refuses(third, said):
    with pytest.raises(UsageError, match=said):
        shards.merge([part(1), part(2), *filter(None, [third])])

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.base.errors import Exit
from harness.gate.bisect import NoChange, NoVerdict, Search, Seen, Sighting, Turn
from harness.tests.support import samples
from harness.tests.support.dist_server import dist_server, small_build  # noqa: F401
from harness.tests.support.project import DATA
from harness.tests.support.runs import result

RELEASES = [f"enzyme-ad==0.0.{number}" for number in (14, 15, 16)]
SCRATCH = (DATA / "const_scratch.ll").read_text() + "; CHECK: @diffeenergy\n"


def search(history, text=""):
    """In `history`, a dot passes, a letter is a signature, and `?` is a missing toolchain."""
    tried = []

    def probe(name, ids):
        tried.append(at := int(name))
        seen = {".": Seen.PASSES, "?": Seen.MISSING}.get(history[at], Seen.FAILS)
        return {"t": Sighting(name, seen, history[at].strip(".?"))}

    going = Search([str(at) for at in range(len(history))], ["t"], probe, text)
    while going.step():
        pass
    assert len(set(tried)) == len(tried)
    found = going.finding
    return found.turn, int(found.before.toolchain), int(found.after.toolchain), len(tried)


@pytest.mark.parametrize(
    ("history", "text", "expected"),
    [
        (".A", "", (Turn.BROKE, 0, 1)),
        ("AAAA..", "", (Turn.FIXED, 3, 4)),
        ("??..AA?", "", (Turn.BROKE, 3, 4)),
        ("..BBB..AA", "", (Turn.BROKE, 6, 7)),
        ("..B?BAA", "", (Turn.BROKE, 1, 5)),
        ("BB...AA", "", (Turn.BROKE, 4, 5)),
        ("BBBAA", "", (Turn.CHANGED, 2, 3)),
        ("AA...BB", "A", (Turn.FIXED, 1, 2)),
        ("AABB", "A", (Turn.CHANGED, 1, 2)),
    ],
)
def test_histories(history, text, expected):
    assert search(history, text)[:3] == expected


@given(st.text(".?B", max_size=30), st.text("A?B", max_size=30), st.booleans())
def test_the_range_is_the_narrowest_that_is_true(before, after, is_fix):
    history = f".{before}{after}A"
    last, first = history.rindex("."), history.index("A")
    if is_fix:
        end = len(history) - 1
        assert search(history[::-1])[:3] == (Turn.FIXED, end - first, end - last)
    else:
        assert search(history)[:3] == (Turn.BROKE, last, first)


@given(st.integers(1, 365), st.integers(1, 365))
def test_the_steps_are_logarithmic(good, bad):
    assert search("." * good + "A" * bad)[3] <= 2 + math.ceil(math.log2(good + bad - 1))


@pytest.mark.parametrize(
    ("history", "text", "error"),
    [
        ("...", "", NoChange),
        ("A.A", "", NoChange),
        (".A", "B", NoChange),
        ("?A?", "", NoVerdict),
        ("??", "", NoVerdict),
    ],
)
def test_nothing_to_bisect(history, text, error):
    with pytest.raises(error):
        search(history, text)


@pytest.mark.parametrize(
    ("state", "seen"),
    [("xfail A", Seen.FAILS), ("flaky A", Seen.FAILS), ("xpass", Seen.PASSES)],
)
def test_expectations_are_looked_through_and_one_failure_counts(state, seen):
    assert Sighting.of("x", result("t", state)).seen is seen


def test_finds_the_release_that_fixed_the_scratch_buffer(project):
    project.write("codegen/scratch.rs", (DATA / "const_scratch.rs").read_text())
    ran = project.harness("bisect", "codegen/scratch.rs", "--toolchains", *RELEASES)
    assert ran.status == Exit.OK
    assert "signature: signal: in CacheUtility::erase" in ran.out
    assert ran.out.endswith(f"was fixed in {RELEASES[2]}; the one before is {RELEASES[1]}\n")


def test_a_break_in_one_revision_behind_toolchains_that_cannot_tell(project, stock_sysroot):
    header = ";@ revisions: off pinned\n;@[off] ignore-test\n;@[pinned] xfail: signal\n"
    project.write("codegen/t.ll", header + SCRATCH)
    toolchains = [RELEASES[2], stock_sysroot, "./absent", RELEASES[1], RELEASES[0]]
    flags = ("--repeat", 2, "--signature", "CacheUtility", "--json", "f.json")
    ran = project.harness("bisect", "codegen/t.ll", *flags, "--toolchains", *toolchains)
    assert ran.status == Exit.OK and "in one of 3 toolchains" in ran.out
    found = json.loads((project.root / "f.json").read_text())
    assert (found["test"], found["turn"]) == ("codegen/t.ll#pinned", "broke")
    assert (found["before"]["toolchain"], found["after"]["toolchain"]) == (RELEASES[2], RELEASES[1])
    assert [step["seen"] for step in found["undecided"]] == ["unusable", "missing"]


def test_over_dates(project, dist_server, own_cache, tmp_path):  # noqa: F811
    project.write("codegen/t.ll", SCRATCH)
    # Only these releases have the bug and its fix, so they stand at the two ends.
    project.write(
        "harness.yaml",
        f"""
        toolchains:
          nightly-2026-05-30: {{enzyme: {RELEASES[0]}}}
          nightly-2026-06-03: {{enzyme: {RELEASES[2]}}}
        """,
    )
    build = small_build(tmp_path / "build")
    dist_server.publish_nightly("2026-06-01", build.without_enzyme())
    dist_server.publish_nightly("2026-06-02", build)
    dates = ("--from", "2026-05-29", "--to", "2026-06-03")
    ran = project.harness("bisect", "codegen/t.ll", *dates, "--discard", env=dist_server.env)
    assert ran.status == Exit.OK, ran.text
    assert "fixed after nightly-2026-05-30 and no later than nightly-2026-06-03" in ran.out
    for step in ("05-31: missing", "06-01: missing", "06-02: unusable"):
        assert f"stepped over nightly-2026-{step}" in ran.out
    assert not list(own_cache.glob("toolchains/nightly-*"))


def test_a_server_that_refuses_ends_the_search(project, dist_server, own_cache):  # noqa: F811
    project.write("codegen/t.ll", samples.LLVM)
    dist_server.fail("", *[401] * 100)
    dates = ("--from", "2026-01-01", "--to", "2026-06-01")
    ran = project.harness("bisect", "codegen/t.ll", *dates, env=dist_server.env)
    assert ran.status == Exit.TOOLCHAIN and "401" in ran.err
    assert len(dist_server.requests) < 10


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("codegen/t.ll", Exit.USAGE, "either --toolchains"),
        ("codegen/t.ll --toolchains bundled", Exit.USAGE, "two names"),
        ("codegen/t.ll --from 2026-02-30 --to 2026-03-01", Exit.USAGE, "YYYY-MM-DD"),
        ("codegen/t.ll --from 2026-03-01 --to 2026-02-01", Exit.USAGE, "must be earlier"),
        ("codegen --toolchains a b", Exit.USAGE, "one test file"),
        ("codegen/bad.ll --toolchains a b", Exit.USAGE, "bad.ll:1"),
        ("codegen/t.ll --filter z --toolchains a b", Exit.USAGE, "no id matches"),
        ("codegen/t.ll --toolchains bundled bundled", Exit.FAILED, "nothing to bisect"),
        ("codegen/t.ll --toolchains bundled ./absent", Exit.TOOLCHAIN, "fewer than two"),
    ],
)
def test_refusals(project, arguments, status, cause):
    project.write("codegen/t.ll", samples.LLVM)
    project.write("codegen/bad.ll", ";@ needs-enzym\n")
    ran = project.harness("bisect", *arguments.split())
    assert ran.status == status and cause in ran.err

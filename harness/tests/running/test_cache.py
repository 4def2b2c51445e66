import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from harness import discovery, enzyme_env
from harness.base import limits, memo
from harness.model import config
from harness.model.options import Options
from harness.model.registry import Extra
from harness.model.results import Result, Verdict
from harness.runner import Runner
from harness.running.result_cache import ResultCache
from harness.tests.support.project import settle
from harness.tests.support.samples import BROKEN_LLVM, HANGING_RUST, LLVM

TEST = """\
//@ aux-build: helper.rs
//@ compile-flags: @{{src-base}}/flags.txt
#![crate_type = "lib"]
extern crate helper;
mod inner { pub mod deep; }
#[path = "elsewhere.in"] mod moved;
const NOTE: &str = include_str!("note.txt");
const SETTING: Option<&str> = option_env!("A_SETTING");
#[no_mangle]
pub fn seven() -> u8 { 7 }
// CHECK: @seven
"""
FILES = {
    "t.rs": TEST,
    "flags.txt": "-Copt-level=1",
    "auxiliary/helper.rs": '//@ no-prefer-dynamic\n#![crate_type = "rlib"]\nmod part;',
    "auxiliary/part.rs": "",
    "inner/deep.rs": "",
    "elsewhere.in": 'const DEEPER: &str = include_str!("deeper.txt");',
    "deeper.txt": "",
    "note.txt": "",
    "t.stderr": "",
}


pytestmark = pytest.mark.usefixtures("own_cache")


def is_cached(path, toolchain, **options):
    settle()
    (case,) = discovery.discover([path])
    with Runner(toolchain, Options(**{"filecheck": "python", **options})) as runner:
        result = runner.run(case)
    assert result.verdict is Verdict.PASS, result
    return result.cached


def test_each_input_in_turn_is_a_miss(project, bundled, monkeypatch):
    for name, text in FILES.items():
        project.write(f"codegen/{name}", text)
    test = project.root / "codegen/t.rs"

    def misses_once(what, toolchain=bundled, **options):
        seen = [is_cached(test, toolchain, **options) for _ in range(2)]
        assert seen == [False, True], what

    misses_once("the first run")
    for name, text in FILES.items():
        project.write(f"codegen/{name}", text + ("\n-Aunused" if name == "flags.txt" else "\n\n//"))
        misses_once(name)
    for name in ("A_SETTING", "RUSTC_LOG", "LD_BIND_NOW"):
        monkeypatch.setenv(name, "off")
        misses_once(name)
    misses_once("a check", extras=(Extra.LINT_IR,))
    misses_once("--strict", strict=True)
    misses_once("the timeout", timeout=99)
    misses_once("the channel", channel="beta")
    misses_once("the FileCheck", filecheck="llvm")
    misses_once("the toolchain", replace(bundled, fingerprint="another"))
    project.write("harness.yaml", "checks: [execute]")
    misses_once("harness.yaml")
    monkeypatch.setattr(memo, "PACKAGE", project.root / "codegen/inner")
    monkeypatch.setattr(memo, "harness_fingerprint", memo.harness_fingerprint.__wrapped__)
    misses_once("the harness")

    project.write("codegen/unrelated.rs", "")
    monkeypatch.setenv("UNRELATED", "1")
    os.utime(test)
    assert is_cached(test, bundled)
    assert not is_cached(test, bundled, cache=False)


def test_a_rebuilt_enzyme_at_the_same_path_is_a_miss(project, plugin):
    home = project.root / "enzyme"
    shutil.copytree(Path(plugin).parents[1], home, symlinks=True)
    library = home / "lib/LLVMEnzyme-15.so"
    test = project.write("codegen/t.ll", LLVM)

    def run():
        return is_cached(test, enzyme_env.resolve(str(library), config.Config()))

    assert [run(), run()] == [False, True]
    before = library.stat()
    library.write_bytes(library.read_bytes().replace(b"GCC: (", b"GCC: ["))
    os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [run(), run()] == [False, True]


def test_a_pass_that_a_later_run_contradicts_is_dropped(project, bundled, monkeypatch):
    test = project.write("codegen/t.ll", LLVM)
    assert [is_cached(test, bundled) for _ in range(2)] == [False, True]
    with (
        monkeypatch.context() as patch,
        Runner(bundled, Options(filecheck="python", cache=False)) as runner,
    ):
        patch.setattr(limits, "TIMEOUT_SECONDS", 0)
        patch.setenv("HARNESS_DEBUGGER", "none")
        assert runner.run(*discovery.discover([test])).verdict is Verdict.FAIL
    assert not is_cached(test, bundled)


def test_damage_is_a_miss(project, bundled, own_cache):
    test = project.write("codegen/t.ll", LLVM)
    assert not is_cached(test, bundled)
    (entry,) = own_cache.glob("results/*/*")
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-9], whole.replace(b'"pass"', b'"fail"'), b"\xff" * 99):
        entry.write_bytes(damaged)
        assert [is_cached(test, bundled) for _ in range(2)] == [False, True]


def test_the_cache_is_bounded(bundled, own_cache, monkeypatch):
    monkeypatch.setattr(limits, "RESULT_CACHE_BYTES", 256 * 40 * limits.KIB)
    cache = ResultCache(bundled, Options())
    for number in range(100):
        cache.put(f"ab{number}", Result("x", Verdict.PASS))
    assert len(list(own_cache.glob("results/ab/*"))) <= 10 + 8
    assert cache.get("ab99") and not cache.get("ab0")


def test_concurrent_runs_agree_and_keep_only_what_is_settled(project):
    for number in range(20):
        project.write(f"codegen/{number}.ll", LLVM)
    project.write("codegen/broken.ll", BROKEN_LLVM)
    project.write("codegen/hang.rs", "//@ timeout: 0.3\n//@ xfail: timeout\n" + HANGING_RUST)

    def run(name):
        project.harness("run", "codegen", "--toolchain", "bundled", "--json", name)
        return json.loads((project.root / name).read_text())["tests"]

    with ThreadPoolExecutor() as pool:
        runs = [*pool.map(run, "abc"), run("d")]
    assert len({tuple(test["verdict"] for test in tests) for tests in runs}) == 1
    assert [t["id"] for t in runs[-1] if not t["cached"]] == [
        "codegen/broken.ll",
        "codegen/hang.rs",
    ]


def test_failed_reruns_the_last_failures_and_fail_fast_stops(project):
    project.write("codegen/a.ll", LLVM)
    project.write("codegen/b.ll", BROKEN_LLVM)
    project.write("codegen/c.ll", ";@ revisions: x y\n;@ nonsense\n" + LLVM)
    ran = project.run("codegen", "--fail-fast", "-j1")
    assert (ran.status, list(ran.verdicts.values())) == (1, ["pass", "fail"])
    assert "1 case not run" in ran.json["stopped"]
    project.run("codegen")
    project.write("codegen/c.ll", ";@ revisions: x y\n" + LLVM)
    assert list(project.run("--failed").tests) == [
        f"codegen/{n}" for n in ("b.ll", "c.ll#x", "c.ll#y")
    ]
    assert list(project.run("--failed").tests) == ["codegen/b.ll"]


def test_the_slowest_case_starts_first(project):
    project.write("codegen/a.ll", LLVM)
    project.write("codegen/z.rs", "//@ timeout: 3\n//@ xfail: timeout\n" + HANGING_RUST)
    orders = [project.run("codegen", "-j1").out.splitlines()[1].split()[1] for _ in range(2)]
    assert orders == ["codegen/a.ll", "codegen/z.rs"]

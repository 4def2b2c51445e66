"""What a compiler that cannot be run here would be given."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from harness import api
from harness.languages import linking
from harness.languages.rust import invocation
from harness.pipelines import llvm, rust
from harness.tests.support.samples import LLVM, RUST


def command(project, bundled, header="", release="1.101.0-nightly"):
    toolchain = replace(bundled, rustc=replace(bundled.rustc, release=release))
    (case,) = api.discover([project.write("ui/t.rs", header + "fn main() {}")])
    with api.Runner(toolchain, api.Options()) as runner:
        return rust.command(toolchain, invocation.rustc_call(runner.job(case)))


def test_a_nightly_gets_an_edition_one_thread_and_the_old_solver(project, bundled):
    argv = command(project, bundled, "//@ compile-flags: -Znext-solver\n").argv
    assert {"--edition=2015", "-Zthreads=1"} <= set(argv)
    assert argv.index("-Znext-solver=coherence") < argv.index("-Znext-solver")
    assert "-Znext-solver=coherence" not in command(project, bundled, release="1.95.0").argv


def test_the_tests_own_choices_stand(project, bundled):
    argv = command(
        project, bundled, "//@ edition: 2021\n//@ compile-flags: --jobs-frontend=4\n"
    ).argv
    assert [w for w in argv if "edition" in w or "threads" in w] == ["--edition=2021"]
    listed = project.write("flags.txt", "--edition=2018")
    assert "--edition=2015" not in command(project, bundled, f"//@ compile-flags: @{listed}\n").argv


def test_on_macos_rustcs_tools_find_its_llvm(project, bundled, monkeypatch):
    name, own = "DYLD_FALLBACK_LIBRARY_PATH", str(bundled.rustc.home / "lib")
    assert name not in command(project, bundled).env
    monkeypatch.setattr(sys, "platform", "darwin")
    defaults = [str(Path.home() / "lib"), "/usr/local/lib", "/usr/lib"]
    assert command(project, bundled).env[name].split(":") == [own, *defaults]
    monkeypatch.setenv(name, "/opt/lib")
    assert command(project, bundled).env[name].split(":") == [own, "/opt/lib"]


@pytest.mark.parametrize(
    "said",
    [
        "t.o: in function `main':\nt.c:(.text+0x5): undefined reference to `lost'",
        "rust-lld: error: undefined symbol: lost\n>>> referenced by t.o",
        'Undefined symbols for architecture arm64:\n  "_lost", referenced from:\n  _main',
    ],
)
def test_each_linkers_words_for_an_undefined_symbol(said):
    assert linking.undefined_symbols(said) == ["lost"]


def test_size_levels_with_an_llvm_that_has_none(project, bundled):
    project.write("codegen/t.rs", "//@ opt-level: s z\n//@ gradcheck\n" + RUST)
    later = replace(bundled, llvm_version="23.1.0")
    with api.Runner(later, api.Options(cache=False)) as runner:
        for case in api.discover([project.root / "codegen"]):
            job = runner.job(case)
            build = job.language.build(job, api.Goal.IR)
            argv = build.stages[-1].command.argv
            assert build.ok and "-passes=lto<O2>" in argv
            # rustc marks the functions itself.
            assert ("minsize" in build.output.read_text()) == (case.opt_level == "z")
    module = llvm.Module(project.write("t.ll", LLVM), "enzyme,default<Oz>")
    assert llvm.differentiate(bundled, module, output := project.root / "out.ll", 60).ok
    assert "minsize" in output.read_text()


def test_the_opt_beside_a_plugin_wins_over_one_on_path(project, plugin):
    project.write("bin/opt-15", "#!/bin/sh\necho LLVM version 15.0.6\n").chmod(0o755)
    project.write("codegen/t.ll", LLVM)
    path = f"{project.root / 'bin'}{os.pathsep}{os.environ['PATH']}"
    assert project.run("--toolchain", plugin, env={"PATH": path}).only["verdict"] == "pass"

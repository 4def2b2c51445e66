import subprocess
import sys
from pathlib import Path

import pytest

from harness import discovery, enzyme_env
from harness.base.errors import ToolchainError
from harness.model import config
from harness.model.options import Options
from harness.pipelines import respell, rust
from harness.runner import Runner, judge
from harness.tests.support.processes import wait_for
from harness.tests.support.project import PROGRAMS
from harness.tests.support.samples import LLVM, PLAIN_RUST, RUST, RUST_BODY
from harness.toolchains import bundled as bundled_halves
from harness.toolchains import rustc, store, wheels, workers
from harness.toolchains.model import Feature, ToolchainKind


def resolve(name, project=None):
    return enzyme_env.resolve(name, config.load(project.root) if project else config.Config())


def test_features_are_probed(bundled, plugin):
    assert bundled.features == (Feature.ENZYME, Feature.POST_ENZYME_OPT)
    assert Feature.ENZYME_ASSERTIONS in resolve(plugin).features


def test_the_order_in_which_a_toolchain_is_chosen(project, plugin, monkeypatch):
    assert resolve(None).name == "bundled"
    entry = f"{{enzyme: {plugin}, llvm-bin: {Path(plugin).parents[1]}/bin}}"
    project.write(
        "harness.yaml",
        f"default-toolchain: a\ntoolchains: {{a: {entry}, b: {entry}, c: {entry}}}",
    )
    assert resolve(None, project).name == "a"
    monkeypatch.setenv("HARNESS_TOOLCHAIN", "b")
    assert [resolve(name, project).name for name in (None, "c")] == ["b", "c"]


def test_either_key_alone_takes_the_other_half(project, stock_sysroot, capsys):
    project.write(
        "harness.yaml",
        f"toolchains:\n r: {{rustc: {stock_sysroot}}}\n e: {{enzyme: enzyme-ad==0.0.14}}",
    )
    assert {resolve(name, project).kind for name in "re"} == {ToolchainKind.HANDOFF}
    assert "using the bundled Enzyme" in capsys.readouterr().err
    assert enzyme_env.resolve("r", config.load(project.root), borrow_enzyme=False).problem


def test_rustup_s_names_are_found(project, stock_sysroot, bundled, monkeypatch):
    toolchains = project.root / "toolchains"
    toolchains.mkdir()
    (toolchains / f"mine-{bundled.rustc.host}").symlink_to(stock_sysroot)
    (toolchains / f"mine-2026-01-01-{bundled.rustc.host}").symlink_to(project.root)
    monkeypatch.setenv("RUSTUP_HOME", str(project.root))
    assert resolve("+mine").rustc.version == bundled.rustc.version
    with pytest.raises(ToolchainError, match="rustup toolchain install absent"):
        resolve("+absent")


def test_a_rustc_without_enzyme_runs_only_what_needs_none(project, stock_sysroot, bundled):
    project.write("codegen/plain.rs", "//@ ignore-enzyme\n" + PLAIN_RUST)
    assert project.run("--toolchain", stock_sysroot).status == 0
    project.write("codegen/needs.rs", RUST)
    ran = project.run("--toolchain", stock_sysroot)
    assert ran.status == 3
    assert f"lib/rustlib/{bundled.rustc.host}/lib/libEnzyme-22.so" in ran.err


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (None, "failed to load our autodiff backend"),
        ("int EnzymeNewTypeTree;", "EnzymeNewTypeTreeCT"),
    ],
)
def test_a_library_that_does_not_load(project, source, said):
    library = project.write("libEnzyme-22.so", "no library")
    if source:
        subprocess.run(["cc", "-shared", project.write("e.c", source), "-o", library], check=True)
    ran = project.run(project.write("codegen/a.rs", RUST), "--toolchain", library)
    assert ran.status == 3 and said in ran.err


def test_enzyme_in_a_sysroot_is_found_and_gets_the_test_s_flags_alone(project, bundled):
    # The hand-off library is the only one to be had that loads. It differentiates nothing.
    stock = rustc.find(str(bundled.rustc.home))
    sysroot = rustc.with_enzyme(stock, workers.handoff_library(bundled.cc)).sysroot
    project.write(
        "harness.yaml", f"toolchains: {{t: {{rustc: {stock.binary}, sysroot: {sysroot}}}}}"
    )
    toolchain = resolve("t", project)
    assert (toolchain.kind, toolchain.enzyme.parents[4]) == (ToolchainKind.NATIVE, sysroot)
    assert "left a test function undifferentiated" in toolchain.problem

    path = project.write("codegen/a.rs", "//@ compile-flags: -Zautodiff=PrintPasses\n" + RUST)
    with Runner(toolchain, Options()) as runner:
        job = runner.job(discovery.discover([path])[0])
        judge(job)
        (stage,) = job.builds[0].stages
        module = rust.enzyme_input(toolchain, job.builds[0], 60)
    argv = stage.command.argv
    assert stage.outcome.ok and argv[:4] == (
        str(stock.binary),
        "--sysroot",
        str(sysroot),
        str(path),
    )
    assert argv[-5:-2] == ("-Zautodiff=Enable", "-Clto=fat", "-Zautodiff=PrintPasses")
    # The rest only lists what was read, for the cache.
    assert argv[-2].startswith("--emit=dep-info=") and argv[-1] == "-Zbinary-dep-depinfo"
    assert "-Csave-temps" not in argv
    assert "@__enzyme_autodiff" in module.path.read_text()


def test_a_staticlib_s_object_is_differentiated(project, bundled):
    source = project.write("lib.rs", RUST_BODY.replace("fn main", "#[no_mangle] pub fn go"))
    flags = ("-Zautodiff=Enable", "-Clto=fat", "-O", "--crate-type=staticlib", "-Cstrip=debuginfo")
    assert rust.compile(bundled, rust.Call((str(source), *flags), project.root), 300).ok
    main = project.write("main.c", "void go(void); int main(void) { go(); }")
    subprocess.run(["cc", main, "liblib.a", "-lm"], cwd=project.root, check=True)
    assert subprocess.check_output([project.root / "a.out"]) == b"(0.0, 1.0)\n"


def test_with_no_rustc_and_no_c_compiler_on_the_machine(project):
    project.harness("init")
    project.write("suites/codegen/a.ll", LLVM)
    ran = project.run(env={"PATH": str(PROGRAMS), "RUSTUP_HOME": str(project.root)})
    assert (ran.status, set(ran.verdicts.values())) == (0, {"pass"}), ran.text


def test_elsewhere_than_linux_it_says_how_to_get_the_component(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(ToolchainError, match="--component enzyme"):
        resolve("bundled")


def test_only_listed_wheels_with_their_own_hash_are_taken(tmp_path):
    with pytest.raises(ToolchainError, match=r"0\.0\.14, 0\.0\.15, 0\.0\.16"):
        bundled_halves.enzyme_library("0.0.13")
    with pytest.raises(ToolchainError, match="Expected sha256"):
        wheels.extract("filecheck==1.0.6", "0" * 64, "filecheck/main.py", tmp_path)


INSTALLER = """
import sys
from harness.toolchains import store
def fill(draft):
    (draft / sys.argv[1]).touch()
    input()
print(*sorted(path.name for path in store.ensure("thing", fill).iterdir()))
"""


def test_an_install_happens_once_and_survives_a_kill(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path))

    def install(name):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([sys.executable, "-c", INSTALLER, name], text=True, **pipes)

    def has_begun(name):
        return wait_for(lambda: list(store.root().glob(f".*/{name}")))

    killed = install("killed")
    has_begun("killed")
    killed.kill()
    killed.communicate()
    assert store.installed() == []
    first = install("first")
    has_begun("first")
    second = install("second")
    assert "waiting for another run" in second.stderr.readline()
    assert first.communicate("\n")[0] == second.communicate()[0] == ".installed first\n"


def test_later_llvms_are_respelt_for_llvm_22(tmp_path):
    lines = {
        "fmul float %x, 3.000000e-01": "fmul float %x, 0x3FD3333340000000",
        "fpext float 3.000000e-01 to double": "fpext float 0x3FD3333340000000 to double",
        "call @f(float 1.500000e+00, double 1.000000e-01)": None,
        "[double +inf, double -inf]": "[double 0x7FF0000000000000, double 0xFFF0000000000000]",
        "float +qnan, half 1.000980e+00": "float 0x7FF8000000000000, half 0xH3C01",
        "double f0x3FB999999999999B": "double 0x3FB999999999999B",
        "float f0x3E99999B": "float 0x3FD3333360000000",
        'store float %"a+inf", c"3.000000e-01" ; 3.000000e-01': None,
        "memory(target_mem: none)": "memory(target_mem0: none, target_mem1: none)",
        '!3 = distinct !{!3, i1 false, !"x"}': '!3 = distinct !{!3, !"x"}',
    }
    (path := tmp_path / "m.ll").write_text("\n".join(lines))
    respell.for_llvm_22(path)
    assert path.read_text().split("\n") == [new or old for old, new in lines.items()]

"""The real rustc, with real ELF libraries that are each built to have one fault."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from harness import doctor
from harness.doctor import Status, Topic, tools, trial
from harness.model.config import Config, ToolchainEntry
from harness.tests.support.dist_server import HOST, dist_server, real_build  # noqa: F401
from harness.tests.support.doctor import audit, examine, faults, said
from harness.toolchains import conda, rustc, workers
from harness.toolchains.model import Feature

HANDOFF = Path(workers.__file__).with_name("support") / "handoff.c"
LIBRARIES = f"lib/rustlib/{HOST}/lib"
ENZYME = f"{LIBRARIES}/libEnzyme-22.so"


@pytest.fixture
def sysroot(tmp_path, bundled, own_cache):
    """Links to the stock rustc, with no Enzyme."""
    folder, home = tmp_path / "a sysroot", bundled.rustc.home
    (folder / LIBRARIES).mkdir(parents=True)
    (folder / "bin").mkdir()
    for path in (home / "bin/rustc", *rustc.own_files(home), *home.glob(f"{LIBRARIES}/*.r*")):
        (folder / path.relative_to(home)).symlink_to(path)
    return folder


@pytest.fixture
def cc(bundled):
    def build(output, *flags, code=""):
        """A library with all that rustc looks up, and no pass."""
        argv = [bundled.cc, "-shared", "-fPIC", HANDOFF, "-xc", "-", "-xnone", "-o", output]
        argv += ["-Wl,--defsym,registerEnzymeAndPassPipeline=0,--no-as-needed", *flags]
        subprocess.run(argv, input=code, text=True, check=True)
        return output

    return build


def test_bundled_ends_with_a_derivative_that_ran(project):
    ran = project.harness("doctor", "--toolchain", "bundled", "--json", "report.json")
    report = json.loads((project.root / "report.json").read_text())
    statuses = {finding["topic"]: finding["status"] for finding in report["findings"]}
    assert (ran.status, report["usable"], report["toolchain"]["name"]) == (0, True, "bundled")
    assert ran.out.endswith("the slope of x^3 + 5x at 2 is 17\n`bundled` can differentiate\n")
    assert (statuses["assertions"], statuses["optimisation"]) == ("note", "ok")


def test_a_real_plugin_shows_no_fault_and_has_assertions(plugin):
    report = examine(plugin)
    assert report.usable
    assert {Topic.LIBRARIES, Topic.LLVM, Topic.SYMBOLS, Topic.ASSERTIONS} <= {
        finding.topic for finding in report.findings if finding.status is Status.OK
    }


@pytest.mark.tools
def test_a_wrong_number_is_a_fault(monkeypatch):
    monkeypatch.setattr(trial, "_RUST", trial._RUST.replace("5.0", "6.0"))
    assert "is 18, and should be 17" in said(examine("bundled"), Topic.DERIVATIVE)


def test_without_a_c_compiler_nothing_is_claimed(plugin):
    toolchain = replace(examine(plugin).toolchain, cc=None)
    report = doctor.Report("plugin", toolchain, (trial.derivative(toolchain),))
    assert (report.findings[0].status, report.usable) == (Status.UNCHECKED, False)


def test_a_stock_rustc_names_the_folder_where_it_looks_and_is_left_alone(project, stock_sysroot):
    def state():
        return {path: path.lstat().st_ctime_ns for path in Path(stock_sysroot, "lib").rglob("*")}

    before = state()
    # An entry would be lent the bundled Enzyme by `harness run`.
    project.write("harness.yaml", f"toolchains: {{stock: {{rustc: {stock_sysroot}}}}}")
    ran = project.harness("doctor", "--toolchain", "stock")
    assert ran.status == 3
    assert f"no libEnzyme-22.so in {stock_sysroot}/{LIBRARIES}, the folder where" in ran.out
    assert "--component enzyme" in ran.out
    assert state() == before


def test_the_default_says_why_it_is_not_the_rustc_on_path(project, stock_sysroot, monkeypatch):
    monkeypatch.setenv("PATH", f"{stock_sysroot}/bin", prepend=":")
    ran = project.harness("doctor")
    assert (ran.status, f"PATH has no working {stock_sysroot}/{ENZYME}" in ran.out) == (0, True)


def test_an_installed_nightly_that_differentiates_nothing(
    project,
    own_cache,
    dist_server,  # noqa: F811
    real_build,  # noqa: F811
):
    dist_server.publish_nightly("2026-05-20", real_build)
    ran = project.harness("doctor", "--toolchain", "nightly", "--json", "r", env=dist_server.env)
    report = json.loads((project.root / "r").read_text())
    (fault,) = (finding for finding in report["findings"] if finding["status"] == "fault")
    assert (ran.status, report["toolchain"]["name"]) == (3, "nightly-2026-05-20")
    assert "loads, but left a test function undifferentiated" in fault["summary"]

    # It is a whole compiler, though, and now needs no server.
    installed = own_cache / "toolchains/nightly-2026-05-20"
    source = project.write("main.rs", "fn main() { std::process::exit(7) }")
    subprocess.run([installed / "bin/rustc", source], cwd=project.root, check=True)
    assert subprocess.run([project.root / "main"]).returncode == 7
    assert project.harness("doctor", "--toolchain", installed.name, "--files-only").status == 0
    shutil.rmtree(installed)


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ("lib/libEnzyme-22.so", "is in the wrong folder\ncopy it to"),
        (f"{LIBRARIES}/LLVMEnzyme-22.so", "has the wrong name\ncopy it to"),
        (f"{LIBRARIES}/libEnzyme-21.so", "is for LLVM 21, but rustc has 22\nrenaming it will not"),
    ],
)
def test_enzyme_elsewhere(sysroot, cc, place, expected):
    cc(sysroot / place)
    report = examine(sysroot)
    assert faults(report) == [Topic.ENZYME]
    assert f"{sysroot / place} {expected}" in said(report, Topic.ENZYME)


def test_enzyme_for_another_llvm_under_the_right_name(sysroot, cc):
    cc(sysroot / ENZYME, conda.environment(conda.LLVM_15) / "lib/libLLVM-15.so")
    assert "built for LLVM 15" in said(audit(sysroot), Topic.ENZYME)


def test_a_symbol_that_rustc_looks_up(sysroot, cc):
    cc(sysroot / ENZYME, "-DEnzymeTypeTreeInsertEq=Renamed")
    report = examine(sysroot)
    assert "lacks EnzymeTypeTreeInsertEq, which rustc" in said(report, Topic.SYMBOLS)
    assert "undefined symbol: EnzymeTypeTreeInsertEq" in said(report, Topic.DERIVATIVE)


def test_symbols_that_llvm_lacks(sysroot, cc):
    code = """
        extern char _ZN4llvm23EnableABIBreakingChecksE;
        void _ZN4llvm4goneEv(void), LLVMGetVersion(void), LLVMOptional(void) __attribute__((weak));
        void *use(void) {
          _ZN4llvm4goneEv(), LLVMGetVersion(), LLVMOptional();
          return &_ZN4llvm23EnableABIBreakingChecksE;
        }
    """
    cc(sysroot / ENZYME, code=code)
    report = examine(sysroot)
    text = said(report, Topic.SYMBOLS)
    assert "llvm::gone" in text
    assert "built for an LLVM with assertions" in text
    assert "LLVMGetVersion" not in text
    assert "LLVMOptional" not in text
    assert "undefined symbol: _ZN4llvm23Enable" in said(report, Topic.DERIVATIVE)


def test_a_needed_library_of_another_nightly(sysroot, cc, tmp_path):
    name = "libLLVM.so.22.1-rust-1.96.0-nightly"
    cc(sysroot / ENZYME, cc(tmp_path / "stub.so", f"-Wl,-soname,{name}"))
    report = examine(sysroot)
    text = said(report, Topic.LIBRARIES)
    assert f"libEnzyme-22.so needs {name}, which does not resolve" in text
    assert "there is only" in text
    assert "libLLVM.so.22.1-rust-1.95.0-stable" in text
    assert f"{name}: cannot open" in said(report, Topic.DERIVATIVE)


@pytest.mark.parametrize("tags", ["enable", "disable"])
def test_the_model_of_the_loader_finds_what_rustc_finds(sysroot, cc, bundled, tags):
    """An RPATH serves a library's own needs too, and a RUNPATH does not."""
    (private := sysroot / LIBRARIES / "private").mkdir()
    inner = cc(private / "libinner.so", "-Wl,-soname,libinner.so")
    outer = cc(private / "libouter.so", "-Wl,-soname,libouter.so", inner)
    # llvm-tools puts a copy of libLLVM here. It is loaded already, so the copy is harmless.
    cc(private / bundled.rustc.libllvm.name, code="void LLVMContextCreate(void) {}")
    flags = f"-Wl,-rpath,$ORIGIN/private,--{tags}-new-dtags"
    cc(sysroot / ENZYME, outer, bundled.rustc.libllvm, flags)
    report = examine(sysroot)
    if tags == "enable":
        assert "libouter.so needs libinner.so" in said(report, Topic.LIBRARIES)
        assert "libinner.so: cannot open" in said(report, Topic.DERIVATIVE)
    else:
        assert faults(report) == [Topic.DERIVATIVE]
        assert "its Enzyme loads" in said(report, Topic.DERIVATIVE)


def test_a_second_shared_llvm(sysroot, cc):
    second = conda.environment(conda.LLVM) / "lib/libLLVM.so"
    cc(sysroot / ENZYME, second, f"-Wl,-rpath,{second.parent}")
    report = examine(sysroot)
    assert faults(report) == [Topic.LLVM, Topic.DERIVATIVE]
    assert f"second copy of LLVM, which is {second.resolve()}" in said(report, Topic.LLVM)


def test_a_second_llvm_linked_in_and_hidden(sysroot, cc):
    support = conda.environment(conda.LLVM) / "lib/libLLVMSupport.a"
    cc(sysroot / ENZYME, "-Wl,-u,LLVMParseCommandLineOptions,--exclude-libs,ALL,-s", support)
    assert "second copy of LLVM, which is linked into it" in said(audit(sysroot), Topic.LLVM)


@pytest.mark.parametrize(("flag", "status"), [("-UNDEBUG", Status.OK), ("-DNDEBUG", Status.NOTE)])
def test_assertions(sysroot, cc, flag, status):
    code = """
        #include <assert.h>
        void check(int ok) { assert(ok && "GradientUtils::invertPointerM("); }
    """
    cc(sysroot / ENZYME, flag, code=code)
    word = "on" if status is Status.OK else "off"
    assert f"{word} in Enzyme, off in LLVM" in said(audit(sysroot), Topic.ASSERTIONS, status)


def test_no_optimisation_after_enzyme_is_a_note(bundled):
    finding = tools.optimisation(replace(bundled, features=(Feature.ENZYME,)))
    assert (finding.status, finding.summary[:28]) == (Status.NOTE, "no optimisation after Enzyme")


@pytest.mark.tools
def test_filecheck_and_a_debugger_are_notes_and_no_bar(monkeypatch):
    monkeypatch.setenv("HARNESS_DEBUGGER", "none")
    report = doctor.examine("bundled", Config(filecheck="python"))
    assert report.usable
    assert "install gdb or lldb" in said(report, Topic.DEBUGGER, Status.NOTE)
    assert "--filecheck llvm" in said(report, Topic.FILECHECK, Status.NOTE)


@pytest.mark.parametrize(
    ("kept", "expected"), [(0, "is empty"), (3, "is neither"), (20, "is cut"), (5000, "is cut")]
)
def test_a_damaged_enzyme(sysroot, cc, kept, expected):
    library = cc(sysroot / ENZYME)
    library.write_bytes(library.read_bytes()[:kept])
    report = examine(sysroot)
    assert faults(report) == [Topic.ENZYME]
    assert f"{library} {expected}" in said(report, Topic.ENZYME)


def test_a_link_to_an_enzyme_that_is_gone(sysroot):
    (sysroot / ENZYME).symlink_to("gone\x1b[2J\n::error::")
    text = doctor.render(audit(sysroot))
    assert "it is a link to gone\\x1b[2J" in text
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())


def test_the_enzyme_that_harness_yaml_names_is_the_one_examined(sysroot, cc, tmp_path):
    library = cc(tmp_path / "libEnzyme-22.so", "-DRustTypeRules=Renamed")
    config = Config(toolchains={"t": ToolchainEntry(rustc=str(sysroot), enzyme=str(library))})
    for report in (doctor.examine("t", config), doctor.audit("t", config)):
        assert "lacks RustTypeRules" in said(report, Topic.SYMBOLS)


def test_a_rustc_that_cannot_start_is_diagnosed_from_its_files(sysroot, cc, bundled):
    # A copy, or it would find its libraries beside the original.
    (sysroot / "bin/rustc").unlink()
    shutil.copy(bundled.rustc.binary, sysroot / "bin/rustc")
    (sysroot / "lib" / bundled.rustc.libllvm.name).rename(sysroot / "lib/libLLVM.so")
    cc(sysroot / "lib/libEnzyme-22.so")
    report = examine(sysroot)
    assert report.toolchain is None
    assert "it cannot start" in said(report, Topic.RUSTC)
    assert f"there is only {sysroot}/lib/libLLVM.so" in said(report, Topic.LIBRARIES)
    assert f"copy it to {sysroot / ENZYME}" in said(report, Topic.ENZYME)


def test_a_sysroot_without_std_or_with_no_program_for_rustc(sysroot):
    shutil.rmtree(sysroot / LIBRARIES)
    assert "rust-std" in said(audit(sysroot), Topic.RUSTC)
    (sysroot / "bin/rustc").unlink()
    (sysroot / "bin/rustc").write_text("text")
    assert "is neither ELF nor Mach-O" in said(examine(sysroot), Topic.RUSTC)


def test_what_is_no_toolchain(project):
    assert project.harness("doctor", "--toolchain", "./nothing").status == 3
    assert project.harness("doctor", "--toolchain", "bundled", "--files-only").status == 2


def test_a_linker_that_lacks_its_library_is_a_fault(project, sysroot, cc, bundled, tmp_path):
    programs = sysroot / f"lib/rustlib/{HOST}/bin"
    shutil.copytree(bundled.rustc.home / f"lib/rustlib/{HOST}/bin/gcc-ld", programs / "gcc-ld")
    gone = cc(tmp_path / "gone.so", "-Wl,-soname,libLLVM-gone.so")
    argv = [
        bundled.cc,
        "-xc",
        "-",
        "-xnone",
        "-Wl,--no-as-needed",
        gone,
        "-o",
        programs / "rust-lld",
    ]
    subprocess.run(argv, input=b"int main(void) { return 0; }", check=True)
    entry = f"{{rustc: '{sysroot}', sysroot: '{sysroot}', enzyme: bundled}}"
    project.write("harness.yaml", f"toolchains: {{t: {entry}}}")
    ran = project.harness("doctor", "--toolchain", "t", "--timeout", "120")
    assert ran.status == 3
    assert "FAULT      linker        rustc cannot build a plain program" in ran.out
    assert "rust-lld needs libLLVM-gone.so, which does not resolve" in ran.out


def test_an_enzyme_that_hangs_is_shown_where_and_when_asked(project, sysroot, bundled):
    code = """
        #include <unistd.h>
        __attribute__((constructor)) void wait_for_ever(void) { for (;;) sleep(1); }
    """
    argv = [bundled.cc, "-shared", "-fPIC", "-xc", "-", "-o", sysroot / ENZYME]
    subprocess.run(argv, input=code, text=True, check=True)
    ran = project.harness("doctor", "--toolchain", sysroot, "--timeout", "3")
    assert ran.status == 3
    assert "rustc timed out after 3 s" in ran.out
    assert "it hangs in wait_for_ever" in ran.out

    project.write("codegen/t.rs", "//@ needs-enzyme\n//@ skip-filecheck\nfn main() {}")
    ran = project.run("--toolchain", sysroot, "--timeout", "6")
    assert (ran.status, "rustc timed out after 6 s" in ran.err) == (3, True)


def test_the_default_is_the_rustc_on_path_when_its_enzyme_is_broken(
    project, sysroot, cc, bundled, monkeypatch
):
    # rustc finds its sysroot from where its own library really is.
    for path in (sysroot / "bin/rustc", *sysroot.glob("lib/librustc_driver-*")):
        real = path.resolve()
        path.unlink()
        shutil.copy(real, path)
    cc(sysroot / ENZYME, "-DEnzymeTypeTreeInsertEq=Renamed")
    monkeypatch.setenv("PATH", f"{sysroot}/bin", prepend=":")
    ran = project.harness("doctor")
    assert (ran.status, ran.out.split("\n")[0]) == (3, "toolchain: rustc")
    assert "lacks EnzymeTypeTreeInsertEq" in ran.out

"""A macOS artifact audited from here: real Mach-O files, from llc and rustc's own linker."""

import shutil
import subprocess

import pytest

from harness.doctor import Status, Topic
from harness.doctor.sysroot import LOOKED_UP
from harness.tests.support.dist_server import HOST, Build, DistServer, pack
from harness.tests.support.doctor import audit, examine, faults, said
from harness.toolchains import conda

MAC = "aarch64-apple-darwin"
LIBRARIES = f"lib/rustlib/{MAC}/lib"
ENZYME = f"{LIBRARIES}/libEnzyme-22.dylib"
LLVM, DRIVER = "lib/libLLVM.dylib", "lib/librustc_driver-0.dylib"
VERSIONED = "libLLVM-22-rust-1.97.0-nightly.dylib"
LLVM_CODE = {"defines": ["LLVMContextCreate", "LLVMVerifyModule"], "text": "22.1.4-rust-1.97.0"}


@pytest.fixture(scope="module")
def link(bundled, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("objects")
    llc, lld = conda.llvm_tool("llc"), bundled.rustc.home / "lib/rustlib" / HOST / "bin/rust-lld"

    def build(output, *words, name=None, defines=(), uses=(), text="", arch="arm64"):
        lines = [f"define void @{symbol}() {{ ret void }}" for symbol in defines]
        for symbol in uses:
            lines += [f"declare void @{symbol}()", f"@use_{symbol} = hidden global ptr @{symbol}"]
        lines.append(f'@text = hidden constant [{len(text)} x i8] c"{text}"')
        argv = [llc, f"-mtriple={arch}-apple-macos11", "-filetype=obj", "-o", scratch / "a.o"]
        subprocess.run(argv, input="\n".join(lines), text=True, check=True)
        output.parent.mkdir(parents=True, exist_ok=True)
        kind = ["-dylib", "-install_name", name or f"@rpath/{output.name}"]
        argv = [lld, "-flavor", "darwin", "-arch", arch, "-platform_version", "macos", "11", "11"]
        argv += [*(kind if output.suffix else []), "-undefined", "dynamic_lookup"]
        subprocess.run([*argv, scratch / "a.o", *words, "-o", output], check=True)
        return output

    return build


@pytest.fixture(scope="module")
def sound(link, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mac")
    system = link(tmp_path_factory.mktemp("sdk") / "a.dylib", name="/usr/lib/libSystem.B.dylib")
    llvm = link(folder / LLVM, system, **LLVM_CODE)
    driver = link(folder / DRIVER, llvm, text="".join(LOOKED_UP))
    link(folder / "bin/rustc", driver, "-rpath", "@loader_path/../lib", defines=["main"])
    link(folder / ENZYME, llvm, system, defines=LOOKED_UP, uses=["LLVMVerifyModule"])
    (folder / LIBRARIES / "libstd-0.rlib").touch()
    return folder


@pytest.fixture
def sysroot(sound, tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path / "cache"))
    return shutil.copytree(sound, tmp_path / "sysroot")


def test_a_sound_artifact_is_fetched_and_audited_but_never_called_usable(sysroot, project):
    def packed(package, *names):
        return pack(project.root / "dist", package, {n: sysroot / n for n in names}, MAC)

    compiler, std = packed("rustc", "bin/rustc", LLVM, DRIVER), f"{LIBRARIES}/libstd-0.rlib"
    build = Build(compiler, packed("rust-std", std), packed("enzyme", ENZYME), MAC)
    with DistServer() as server:
        server.publish_nightly("2026-07-01", build)
        ran = project.harness("toolchain", "install", "nightly", "--target", MAC, env=server.env)
    examined = project.harness("doctor", "--toolchain", ran.out.strip())
    assert examined.status == 3
    assert "aarch64 Mach-O, and cannot run on this machine" in examined.out
    assert "left to its system: /usr/lib/libSystem.B.dylib" in examined.out
    assert "LLVM has the 1 symbol that Enzyme takes" in examined.out
    assert "shows no fault, but no derivative was run" in examined.out
    assert project.harness("doctor", "--toolchain", "dist", "--files-only").status == 0


def test_a_versioned_dylib_name_where_only_the_plain_one_exists(sysroot, link, project):
    link(sysroot / ENZYME, link(project.root / VERSIONED, **LLVM_CODE), defines=LOOKED_UP)
    report = examine(sysroot)
    assert faults(report) == [Topic.LIBRARIES]
    text = said(report, Topic.LIBRARIES)
    assert f"libEnzyme-22.dylib needs @rpath/{VERSIONED}, which does not resolve" in text
    assert f"there is only {sysroot / LLVM}" in text
    assert project.harness("doctor", "--toolchain", sysroot, "--files-only").status == 3

    # The remedy works, and a copy in place of the link is a second LLVM.
    (sysroot / "lib" / VERSIONED).symlink_to("libLLVM.dylib")
    assert faults(audit(sysroot)) == []
    (sysroot / "lib" / VERSIONED).unlink()
    shutil.copy(project.root / VERSIONED, sysroot / "lib")
    assert faults(audit(sysroot)) == [Topic.LLVM]


def test_a_path_of_the_builder_is_a_fault_unless_it_is_weak(sysroot, link, tmp_path):
    zstd = link(tmp_path / "libzstd.1.dylib", name=str(tmp_path / "libzstd.1.dylib"))
    link(sysroot / ENZYME, zstd, defines=LOOKED_UP)
    assert "a path on the builder's machine" in said(audit(sysroot), Topic.LIBRARIES)
    link(sysroot / ENZYME, "-weak_library", zstd, defines=LOOKED_UP)
    assert faults(audit(sysroot)) == []


def test_a_static_llvm_in_rustc_and_a_shared_one_for_enzyme(sysroot, link):
    link(
        sysroot / DRIVER, text=LLVM_CODE["text"] + "".join(LOOKED_UP), defines=LLVM_CODE["defines"]
    )
    text = said(audit(sysroot), Topic.LLVM)
    assert f"which is {sysroot / LLVM}\nrustc's own is in {sysroot / DRIVER}" in text


def test_missing_symbols_on_both_sides(sysroot, link):
    link(sysroot / ENZYME, sysroot / LLVM, defines=LOOKED_UP[1:], uses=["LLVMGone"])
    lacking, needing = (finding.summary for finding in audit(sysroot).faults)
    assert f"lacks {LOOKED_UP[0]}," in lacking
    assert "needs LLVMGone," in needing


def test_a_symbol_that_this_rustc_does_not_name_is_not_asked_for(sysroot, link):
    link(sysroot / ENZYME, sysroot / LLVM, defines=LOOKED_UP[1:])
    link(sysroot / DRIVER, sysroot / LLVM, text="".join(LOOKED_UP[1:]))
    assert faults(audit(sysroot)) == []


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ("lib/libEnzyme-22.dylib", "is in the wrong folder"),
        (f"{LIBRARIES}/libEnzyme-22.so", "has the wrong name"),
        (f"{LIBRARIES}/libEnzyme-21.dylib", "is for LLVM 21, but rustc has 22"),
    ],
)
def test_enzyme_elsewhere(sysroot, place, expected):
    (sysroot / ENZYME).rename(sysroot / place)
    assert expected in said(audit(sysroot), Topic.ENZYME)


def test_an_llvm_of_unknown_version_is_said_to_be_unchecked(sysroot, link):
    link(sysroot / LLVM, defines=LLVM_CODE["defines"])
    assert "do not say which LLVM" in said(audit(sysroot), Topic.LLVM, Status.UNCHECKED)


def test_enzyme_for_another_machine_or_cut_short(sysroot, link):
    library = link(sysroot / ENZYME, defines=LOOKED_UP, arch="x86_64")
    assert "is x86_64 Mach-O, but rustc is aarch64 Mach-O" in said(audit(sysroot), Topic.ENZYME)
    whole = library.read_bytes()
    for damaged in (whole[:-100], whole.replace(b"@rpath", b"\xffrpath")):
        library.write_bytes(damaged)
        assert "is cut or damaged" in said(audit(sysroot), Topic.ENZYME)

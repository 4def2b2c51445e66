"""Folders of tarballs, and archives that are not what they should be."""

import hashlib
import os
import tarfile

import pytest

from harness.base import limits
from harness.base.errors import ToolchainError
from harness.tests.support.dist_server import HOST, pack, small_build
from harness.toolchains import dist, store

TOP = f"rustc-nightly-{HOST}"
MAC = "aarch64-apple-darwin"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path / "cache"))
    small_build(tmp_path / "build dist")
    return tmp_path / "build dist"


def entry(name, kind=tarfile.REGTYPE, to=""):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, to
    return member


def link(name, to, kind=tarfile.SYMTYPE):
    return entry(f"{TOP}/rustc/{name}", kind, to)


def repack(folder, listed="", extra=(), **overrides):
    overrides = {name.replace("_", "-"): content for name, content in overrides.items()}
    overrides["rustc/manifest.in"] = f"file:bin/rustc\r\n{listed}".encode()
    pack(folder, "rustc", {"bin/rustc": b"rustc"}, overrides=overrides, extra=extra)


def refusal(folder, target=None):
    with pytest.raises(ToolchainError) as raised:
        dist.install(str(folder), target)
    left = [path for path in folder.parent.glob("cache/toolchains/*") if path.suffix != ".lock"]
    assert left == []
    assert {path.name for path in folder.parent.iterdir()} <= {"cache", folder.name}
    return str(raised.value)


def test_a_folder_is_keyed_by_its_content(folder, tmp_path):
    first = dist.install(str(folder))
    moved = folder.rename(tmp_path / "moved")
    assert dist.install(str(moved)) == first
    small_build(moved, mark=b" rebuilt")
    assert (dist.install(str(moved)) / "bin/rustc").read_bytes() == b"rustc rebuilt"
    assert (first / "bin/rustc").read_bytes() == b"rustc"


def test_the_rest_of_build_dist_is_passed_over(folder):
    for stem in ("rustc-dev-nightly-{}", "rustc-docs-nightly-{}", "rustc-nightly-src"):
        (folder / f"{stem.format(HOST)}.tar.xz").write_text("never opened")
    small_build(folder, form="gz")
    small_build(folder, MAC, mark=b" for a Mac")
    assert (dist.install(str(folder)) / "bin/rustc").read_bytes() == b"rustc"
    assert (dist.install(str(folder), MAC) / "bin/rustc").read_bytes() == b"rustc for a Mac"


def test_a_folder_for_one_other_system_needs_no_target(folder, tmp_path):
    small_build(tmp_path / "mac", MAC)
    assert dist.receipt(dist.install(str(tmp_path / "mac"))).target == MAC


def test_the_combined_tarball_gives_only_what_is_needed(folder):
    for path in folder.glob("rust*"):
        path.unlink()
    parts = {"rustc": "bin/rustc", f"rust-std-{HOST}": "lib/libstd.rlib", "cargo": "bin/cargo"}
    contents = {"components": "\n".join(parts).encode()}
    for component, name in parts.items():
        contents |= {
            f"{component}/{name}": b"",
            f"{component}/manifest.in": f"file:{name}".encode(),
        }
    pack(folder, "rust", {}, overrides=contents)
    sysroot = dist.install(str(folder))
    assert os.listdir(sysroot / "bin") == ["rustc"]
    assert (sysroot / "lib/libstd.rlib").exists()


def test_trees_links_and_modes_are_kept_and_unlisted_files_are_not(folder):
    program = entry(f"{TOP}/rustc/share/a/tool")
    program.mode = 0o4777
    extra = [
        program,
        entry(f"{TOP}/rustc/unlisted"),
        link("share/soft", "../bin/rustc"),
        link("share/hard", f"{TOP}/rustc/bin/rustc", tarfile.LNKTYPE),
    ]
    repack(folder, "dir:share", extra)
    sysroot = dist.install(str(folder))
    assert (sysroot / "share/a/tool").stat().st_mode & 0o7777 == 0o755
    assert (sysroot / "share/soft").is_symlink()
    assert (
        (sysroot / "share/soft").read_bytes() == (sysroot / "share/hard").read_bytes() == b"rustc"
    )
    assert not (sysroot / "unlisted").exists()


@pytest.mark.parametrize(
    ("listed", "extra", "said"),
    [
        ("", [entry(f"{TOP}/../../../../../out")], "leaves its folder"),
        ("file:../../../out", [], "leaves its folder"),
        ("file:up", [link("up", "../..")], "leaves its folder"),
        ("", [link("hard", "../out", tarfile.LNKTYPE)], "leaves its folder"),
        ("file:a\nfile:a/b", [link("a", "."), link("a/b", "..")], "lies behind a link"),
        ("file:a\nfile:a/b", [link("a", "bin"), entry(f"{TOP}/rustc/a/b")], "another component"),
        ("", [entry(f"{TOP}/pipe", tarfile.FIFOTYPE)], "neither a file"),
        ("file:.installed", [entry(f"{TOP}/rustc/.installed")], "keeps for itself"),
        ("file:bin/rustdoc", [], "lists `bin/rustdoc`, which is not there"),
        ("link:bin/rustc", [], "unknown line"),
    ],
)
def test_a_bad_entry_is_refused(folder, listed, extra, said):
    repack(folder, listed, extra)
    assert said in refusal(folder)


def test_absolute_entries_are_refused(folder):
    outside = str(folder.parent / "out")
    for listed, member in (("", entry(outside)), ("file:out", link("out", outside))):
        repack(folder, listed, [member])
        assert "leaves its folder" in refusal(folder)


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ({"rust_installer_version": b"4\n"}, "installer version is 4"),
        ({"components": None}, "not one of Rust's dist tarballs"),
        ({"components": b"\xff"}, "`components`: byte 0xff"),
        ({"components": b"cargo\n"}, "the component rustc is in none of"),
    ],
)
def test_another_format_is_refused(folder, overrides, said):
    repack(folder, **overrides)
    assert said in refusal(folder)


@pytest.mark.parametrize("form", ["gz", "xz"])
@pytest.mark.parametrize("kept", [0, 100, -4])
def test_a_cut_tarball_is_refused_even_if_only_its_trailer_is_gone(folder, form, kept):
    path = pack(folder, "rustc", {"bin/rustc": b"rustc"}, form=form).path
    path.write_bytes(path.read_bytes()[:kept])
    assert f"{path}: it is cut or damaged" in refusal(folder)


def test_an_archive_that_unpacks_too_far_is_refused(folder, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", limits.MIB)
    pack(folder, "rustc", {"bin/rustc": bytes(limits.MIB)})
    assert "more than any toolchain" in refusal(folder)


def test_a_checksum_beside_a_tarball_counts(folder):
    beside = folder / f"{TOP}.tar.xz.sha256"
    beside.write_text("0" * 64)
    assert f"{beside.name} says 0000" in refusal(folder)
    digest = hashlib.sha256((folder / beside.stem).read_bytes()).hexdigest()
    beside.write_text(f"\ufeff{digest.upper()}  {beside.stem}\r\n")
    tarballs = dist.receipt(dist.install(str(folder))).tarballs
    assert [tarball.verified for tarball in tarballs] == [False, True, False]


def test_what_a_folder_lacks_is_named(folder):
    assert f"--target chooses among {HOST}" in refusal(folder, MAC)
    (twin := folder / f"rustc-1.97.0-dev-{HOST}.tar.xz").touch()
    assert "several builds" in refusal(folder)
    twin.unlink()
    next(folder.glob("rust-std-*")).unlink()
    assert "has no rust-std-nightly" in refusal(folder)
    next(folder.glob("enzyme-*")).unlink()
    with pytest.raises(dist.NotPublished, match=f"no Enzyme for {HOST}"):
        dist.install(str(folder))


def test_tarballs_of_different_builds_are_announced(folder, capsys):
    repack(folder, version=b"1.97.0-dev")
    assert dist.install(str(folder)) in store.installed()
    assert "from different builds" in capsys.readouterr().err

"""Installing from a loopback server, through the faults of a network."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import cli
from harness.base import limits
from harness.base.errors import ToolchainError, UsageError
from harness.tests.support.dist_server import CORRUPT, CUT, HOST, STALL, DistServer, small_build
from harness.tests.support.project import PROGRAMS
from harness.toolchains import dist, store
from harness.toolchains.dist import download, servers

DATE, COMMIT = "2026-05-20", "0123456789" * 4
NIGHTLY, CI = f"nightly-{DATE}", f"ci-{COMMIT}"
MAC = "aarch64-apple-darwin"
STD = f"rust-std-nightly-{HOST}.tar.xz"
MANIFEST = f"/dist/{DATE}/channel-rust-nightly.toml"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return small_build(tmp_path_factory.mktemp("build"))


@pytest.fixture
def server(build, tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path / "a cache"))
    monkeypatch.setattr(download, "_FIRST_PAUSE_SECONDS", 0.0)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    servers.latest_date.cache_clear()
    with DistServer() as server:
        server.publish_nightly(DATE, build)
        server.publish_ci(COMMIT, build)
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


def assert_whole(sysroot, target=HOST):
    found = {str(path.relative_to(sysroot)) for path in sysroot.rglob("*") if path.is_file()}
    libraries = f"lib/rustlib/{target}/lib"
    payload = {"bin/rustc", f"{libraries}/libstd-0.rlib", f"{libraries}/libEnzyme-22.so"}
    assert found == payload | {"receipt.json", ".installed"}


def assert_nothing_installed():
    assert [path.name for path in store.root().glob("*") if path.suffix != ".lock"] == []


def refusal(spec, target=None):
    with pytest.raises(ToolchainError) as raised:
        dist.install(spec, target)
    assert_nothing_installed()
    return raised.value


@pytest.mark.parametrize(("name", "verified"), [(NIGHTLY, True), (CI, False)])
def test_an_installed_toolchain_needs_no_network(server, name, verified):
    sysroot = dist.install(name)
    assert_whole(sysroot)
    assert [tarball.verified for tarball in dist.receipt(sysroot).tarballs] == [verified] * 3
    server.requests.clear()
    assert dist.install(name) == sysroot == store.root() / name
    assert server.requests == []


def test_nightly_is_one_announced_date_for_the_whole_run(server, build, capsys):
    assert dist.resolve_name("nightly") == NIGHTLY
    server.publish_nightly("2026-05-21", build)
    assert dist.install("nightly").name == NIGHTLY
    assert capsys.readouterr().err.count(f"`nightly` is {NIGHTLY}") == 1


def test_nightly_never_steps_back_to_a_date_with_enzyme(server, build, tmp_path):
    server.publish_nightly("2026-05-21", build.without_enzyme(), small_build(tmp_path, MAC))
    error = refusal("nightly")
    assert isinstance(error, dist.NotPublished)
    assert f"no Enzyme for {HOST} on 2026-05-21: that nightly has it for {MAC}" in str(error)
    assert not any(DATE in path or ".tar." in path for path in server.requests)


@pytest.mark.parametrize(
    ("spec", "target", "said"),
    [
        ("nightly-2026-05-19", None, "no nightly was published on 2026-05-19"),
        (NIGHTLY, MAC, f"has no rustc for {MAC}"),
        ("ci-" + "a" * 40, None, "kept for 167 days"),
        ("ci-" + "b" * 40, None, f"no Enzyme for {HOST} in the CI build"),
    ],
)
def test_what_does_not_exist_is_not_published(server, build, spec, target, said):
    server.publish_ci("b" * 40, build.without_enzyme())
    error = refusal(spec, target)
    assert isinstance(error, dist.NotPublished)
    assert said in str(error)


@pytest.mark.parametrize(
    ("name", "file", "faults", "said"),
    [
        (NIGHTLY, STD, [CUT] * 4, "in 4 tries: the download was cut after"),
        (NIGHTLY, STD, [CORRUPT] * 4, "wrong checksum"),
        (NIGHTLY, STD, [403], "403"),
        (NIGHTLY, STD, [404], "404"),
        (NIGHTLY, STD, [503] * 4, "503"),
        (NIGHTLY, ".toml", [403], "403"),
        (NIGHTLY, ".toml", [CORRUPT] * 4, "wrong checksum"),
        (NIGHTLY, ".sha256", [500] * 4, "500"),
        ("nightly", ".toml", [404], "needs no network"),
        (CI, STD, [None, *[CUT] * 4], "cut after"),
        (CI, STD, [None, CORRUPT], "cut or damaged"),
        (CI, STD, [502] * 4, "502"),
    ],
)
def test_a_fault_leaves_nothing_and_the_next_try_works(server, name, file, faults, said):
    server.fail(file, *faults)
    error = refusal(name)
    assert not isinstance(error, dist.NotPublished), "a bisection would step over it"
    assert said in str(error)
    assert_whole(dist.install(name))


def test_passing_faults_are_tried_again(server, monkeypatch, capsys):
    monkeypatch.setattr(limits, "STALL_SECONDS", 1.0)
    server.fail(STD, CUT, STALL, CORRUPT)
    server.fail(".toml", 503, CORRUPT)
    assert_whole(dist.install(NIGHTLY))
    assert capsys.readouterr().err.count("trying again") >= 5


def test_a_ci_checksum_counts_where_there_is_one(server):
    server.files[f"/rustc-builds/{COMMIT}/{STD}.sha256"] = b"0" * 64
    assert "wrong checksum" in str(refusal(CI))


def test_a_server_that_is_down_is_a_fault(server, monkeypatch):
    with DistServer() as gone:
        monkeypatch.setenv("RUSTUP_DIST_SERVER", gone.url)
    monkeypatch.setenv("HARNESS_DOWNLOAD_RETRIES", "1")
    error = refusal(NIGHTLY)
    assert not isinstance(error, dist.NotPublished)
    assert "in 2 tries: Connection refused" in str(error)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b"manifest-version", b"<html>", "not a channel manifest"),
        (b'"2"', b'"3"', "manifest-version '3'"),
        (f'"{DATE}"'.encode(), b'"2026-05-01"', "is the manifest of 2026-05-01"),
        (f'"{DATE}"'.encode(), b'"../x"', "a `date` is '../x'"),
        (b"xz_hash", b"other", "a `xz_hash` is None"),
        (b"https://", b"file://", "a `xz_url` is 'file://"),
    ],
)
def test_a_damaged_manifest_is_refused(server, old, new, said):
    server.publish_checked(MANIFEST, server.files[MANIFEST].replace(old, new))
    assert said in str(refusal(NIGHTLY))


def test_the_proxy_is_used(server, monkeypatch):
    with DistServer() as proxy:
        proxy.files = server.files
        monkeypatch.setenv("http_proxy", proxy.url)
        assert_whole(dist.install(NIGHTLY))
    assert server.requests == []
    assert server.url + MANIFEST in proxy.requests


def test_a_mirrors_password_is_sent_and_never_shown(server, monkeypatch, capsys):
    monkeypatch.setenv("RUSTUP_DIST_SERVER", server.url.replace("//", "//me:secret@") + "/")
    server.fail(STD, 503)
    receipt = (dist.install(NIGHTLY) / "receipt.json").read_text()
    assert server.logins == {"Basic bWU6c2VjcmV0"}
    assert "secret" not in receipt + capsys.readouterr().err


@pytest.mark.parametrize(
    ("spec", "env", "said"),
    [
        ("nightly-2026-02-30", {}, "names no date"),
        ("ci-abc123", {}, "all 40 digits"),
        (NIGHTLY, {"RUSTUP_DIST_SERVER": "127.0.0.1"}, "RUSTUP_DIST_SERVER is `127.0.0.1`"),
        (NIGHTLY, {"HARNESS_DOWNLOAD_RETRIES": "many"}, "HARNESS_DOWNLOAD_RETRIES is `many`"),
    ],
)
def test_bad_usage(server, monkeypatch, spec, env, said):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=said):
        dist.install(spec)
    assert server.requests == []


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_kill_in_mid_install(server, project, number):
    server.fail(STD, STALL)
    command = [PROGRAMS / "harness", "toolchain", "install", NIGHTLY]

    def heed_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=heed_interrupts) as child:
        reached = server.stalled.wait(120)
        child.send_signal(number)
    assert reached
    assert child.returncode == (130 if number == signal.SIGINT else -number)
    assert store.installed() == []
    assert not (store.root() / NIGHTLY).exists()
    assert project.harness("toolchain", "install", NIGHTLY).status == 0
    assert_whole(store.root() / NIGHTLY)
    assert list(store.root().glob("*.draft")) == []


def test_an_install_clears_dead_drafts_and_spares_live_ones(server):
    def fill(draft):
        (dead := store.root() / ".nightly-2020-01-01.draft").mkdir()
        assert_whole(dist.install(NIGHTLY))
        assert (draft.exists(), dead.exists()) == (True, False)

    store.ensure("another", fill)


def test_two_installs_at_once_download_once(server):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(dist.install, [NIGHTLY, NIGHTLY])
    assert first == second
    assert sum(path.endswith(STD) for path in server.requests) == 1


def test_install_list_and_remove(server, build, project):
    server.publish_nightly(DATE, build, small_build(project.root / "mac", MAC))
    build.as_folder(project.root / "my dist")
    store.ensure("_part", lambda draft: None)
    nightly, ci, folder = project.harness(
        "toolchain", "install", "nightly", CI, "my dist"
    ).out.split()
    assert (nightly, ci) == (NIGHTLY, CI)
    mac = project.harness("toolchain", "install", "nightly", "--target", MAC).out.strip()
    assert mac == f"{NIGHTLY}-{MAC}"
    assert_whole(store.root() / mac, MAC)
    assert json.loads((store.root() / mac / "receipt.json").read_text())["target"] == MAC

    rows = project.harness("toolchain", "list").out.splitlines()
    assert [row.split()[0] for row in rows] == [CI, NIGHTLY, mac, folder]
    assert "KiB  rustc 1.95.0-nightly" in rows[2]
    assert rows[2].endswith(f"for {MAC}")
    assert project.harness("toolchain", "remove", CI, mac, folder).status == 0
    assert [path.name for path in store.installed()] == ["_part", NIGHTLY]
    assert project.harness("toolchain", "remove").status == 2
    assert project.harness("toolchain", "remove", "--all").status == 0
    assert_nothing_installed()


@pytest.mark.parametrize("name", ["", "..", "_part", f"../toolchains/{NIGHTLY}", "*", "nightly"])
def test_remove_refuses_odd_names_and_removes_nothing(server, name, capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    kept = [store.ensure("_part", lambda draft: None), dist.install(NIGHTLY)]
    assert cli.main(["toolchain", "remove", NIGHTLY, name]) == 2
    assert "is not installed" in capsys.readouterr().err
    assert store.installed() == kept


def test_the_command_says_what_it_cannot_install(server, project):
    unknown = project.harness("toolchain", "install", "stable")
    assert (unknown.status, "cannot install `stable`" in unknown.err) == (2, True)
    assert project.harness("toolchain", "install", "nightly", "--target", "../x").status == 2
    absent = project.harness("toolchain", "install", "nightly-2020-01-01")
    assert (absent.status, absent.out) == (3, "")


def test_the_bundled_halves_install_and_go_by_their_names(project, own_cache):
    ran = project.harness("toolchain", "install", "bundled", "enzyme-ad==0.0.14")
    assert (ran.status, ran.out) == (0, "bundled\nenzyme-ad==0.0.14\n")
    (link,) = own_cache.glob("toolchains/enzyme-ad-0.0.14-*")
    original = link.resolve()
    assert project.harness("toolchain", "remove", "enzyme-ad==0.0.14").status == 0
    assert list(own_cache.glob("toolchains/*enzyme-ad-0.0.14-*[!k]")) == []
    assert (original / "enzyme_call.so").exists()

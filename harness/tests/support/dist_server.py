"""A loopback server laid out as Rust's are, and tarballs in rust-installer's format.

    from harness.tests.dist_server import dist_server, real_build  # noqa: F401  (fixtures)

    def test_something(project, dist_server, real_build, own_cache):
        dist_server.publish_nightly("2026-05-20", real_build)
        dist_server.publish_nightly("2026-05-21", real_build.without_enzyme())
        dist_server.publish_ci("a" * 40, real_build)
        project.harness("doctor", "--toolchain", "nightly", env=dist_server.env)
        project.harness("doctor", "--toolchain", real_build.as_folder(project.root / "dist"))

`real_build` is rustc 1.95.0 with the hand-off library as its libEnzyme, so it loads and
differentiates nothing. Each install of it writes 450 MB: use `own_cache`, and `small_build` where
nothing is run. For a wider scope than one test, use `with DistServer() as server`.
"""

import contextlib
import hashlib
import io
import os
import shutil
import tarfile
import threading
from collections import defaultdict
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from filelock import FileLock

from harness.toolchains import rustc, workers
from harness.toolchains.dist.tarball import host_target

HOST = host_target()
VERSION = "1.95.0-nightly (59807616e 2026-04-14)"
# Faults for `DistServer.fail`, besides an HTTP status.
CUT, CORRUPT, STALL = "cut", "corrupt", "stall"


@dataclass(frozen=True)
class Packed:
    path: Path
    sha256: str

    @staticmethod
    def of(path):
        with path.open("rb") as file:
            return Packed(path, hashlib.file_digest(file, "sha256").hexdigest())


def pack(folder, package, payload, target=HOST, form="xz", *, overrides=(), extra=()):
    """`payload` maps a path in the sysroot to bytes or to a file.

    `overrides` replaces files beside the payload (None drops one); `extra` is raw TarInfos.
    """
    component = {"enzyme": "enzyme-preview", "rust-std": f"rust-std-{target}"}.get(package, package)
    entries = {
        **{f"{component}/{name}": content for name, content in payload.items()},
        f"{component}/manifest.in": "".join(f"file:{n}\n" for n in sorted(payload)).encode(),
        "components": f"{component}\n".encode(),
        "rust-installer-version": b"3\n",
        "version": VERSION.encode(),
        "install.sh": b"exit 1\n",
        **dict(overrides),
    }
    stem = f"{package}-nightly-{target}"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{stem}.tar.{form}"
    fastest = {"preset": 0} if form == "xz" else {"compresslevel": 0}
    with tarfile.open(path, f"w:{form}", dereference=True, copybufsize=1 << 20, **fastest) as tar:
        for name, content in entries.items():
            if isinstance(content, Path):
                tar.add(content, f"{stem}/{name}")
            elif content is not None:
                member = tarfile.TarInfo(f"{stem}/{name}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        for member in extra:
            tar.addfile(member)
    return Packed.of(path)


@dataclass(frozen=True)
class Build:
    """The tarballs of one build for one target."""

    rustc: Packed
    std: Packed
    enzyme: Packed | None
    target: str = HOST

    @property
    def packages(self):
        return {"rustc": self.rustc, "rust-std": self.std, "enzyme-preview": self.enzyme}

    def without_enzyme(self):
        return replace(self, enzyme=None)

    def with_enzyme(self, library, folder):
        """With the file `library` as libEnzyme, in a tarball that is written into `folder`."""
        payload = {f"lib/rustlib/{self.target}/lib/libEnzyme-22.so": library}
        return replace(self, enzyme=pack(folder, "enzyme", payload, self.target, "gz"))

    def as_folder(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        for packed in filter(None, self.packages.values()):
            (folder / packed.path.name).symlink_to(packed.path)
        return folder


def small_build(folder, target=HOST, mark=b"", form="xz"):
    """The right layout around files that are not programs. `mark` is in each of them."""
    libraries = f"lib/rustlib/{target}/lib"
    return Build(
        pack(folder, "rustc", {"bin/rustc": b"rustc" + mark}, target, form),
        pack(folder, "rust-std", {f"{libraries}/libstd-0.rlib": b"std" + mark}, target, form),
        pack(folder, "enzyme", {f"{libraries}/libEnzyme-22.so": b"enzyme" + mark}, target, form),
        target,
    )


@pytest.fixture(scope="session")
def real_build(tmp_path_factory, bundled):
    """Packed once for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "real-build"
    home = bundled.rustc.home
    target = home / "lib/rustlib" / HOST

    def payload(*paths):
        return {str(path.relative_to(home)): path for path in paths}

    with FileLock(f"{folder}.lock"):
        if not (hashes := folder / "hashes").exists():
            linker = (*target.glob("bin/rust-lld"), *target.glob("bin/gcc-ld/ld.lld"))
            compiler = payload(home / "bin/rustc", *rustc.own_files(home), *linker)
            std = payload(*target.glob("lib/*.rlib"), *target.glob("lib/*.rmeta"))
            both = (
                pack(folder, "rustc", compiler, form="gz"),
                pack(folder, "rust-std", std, form="gz"),
            )
            hashes.write_text("".join(f"{one.path.name} {one.sha256}\n" for one in both))
    rows = map(str.split, hashes.read_text().splitlines())
    build = Build(*(Packed(folder / name, sha256) for name, sha256 in rows), None)
    library = workers.handoff_library(bundled.cc)
    return build.with_enzyme(library, tmp_path_factory.mktemp("enzyme"))


class DistServer(ThreadingHTTPServer):
    """Both of Rust's servers in one. It also answers as a proxy, from its own files."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"RUSTUP_DIST_SERVER": self.url, "HARNESS_CI_SERVER": self.url}
        # From a URL's path to bytes or to a file.
        self.files = {}
        self.requests = []
        self.logins = set()
        self.stalled, self.closing = threading.Event(), threading.Event()
        self._faults = defaultdict(list)
        self._latest = ""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def publish_nightly(self, date, *builds):
        """One build for each target. The latest date is also served as plain `nightly`."""
        lines = ['manifest-version = "2"', f'date = "{date}"']
        lines += ["[renames.enzyme]", 'to = "enzyme-preview"']
        for build in builds:
            for package, packed in build.packages.items():
                lines.append(f"[pkg.{package}.target.{build.target}]")
                lines.append(f"available = {'true' if packed else 'false'}")
                if packed:
                    path = f"/dist/{date}/{packed.path.name}"
                    form = "xz_" if path.endswith(".xz") else ""
                    # As on a mirror, which a client must put in this host's place.
                    lines.append(f'{form}url = "https://static.rust-lang.org{path}"')
                    lines.append(f'{form}hash = "{packed.sha256}"')
                    self.files[path] = packed.path
        manifest = "\n".join(lines).encode()
        self.publish_checked(f"/dist/{date}/channel-rust-nightly.toml", manifest)
        if date >= self._latest:
            self._latest = date
            self.publish_checked("/dist/channel-rust-nightly.toml", manifest)

    def publish_ci(self, commit, *builds):
        for build in builds:
            for packed in filter(None, build.packages.values()):
                self.files[f"/rustc-builds/{commit}/{packed.path.name}"] = packed.path

    def publish_checked(self, path, content):
        checksum = f"{hashlib.sha256(content).hexdigest()}  {path.rpartition('/')[2]}\n"
        self.files |= {path: content, f"{path}.sha256": checksum.encode()}

    def fail(self, ending, *faults):
        """The next requests for paths that end so meet these faults, one each."""
        self._faults[ending] += faults

    def next_fault(self, path):
        due = (left for ending, left in self._faults.items() if left and path.endswith(ending))
        return next(due, [None]).pop(0)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.logins.add(self.headers["Authorization"])
        path = urlsplit(self.path).path
        fault, content = self.server.next_fault(path), self.server.files.get(path)
        if isinstance(fault, int) or content is None:
            absent = 403 if path.startswith("/rustc-builds/") else 404
            return self.send_error(fault if isinstance(fault, int) else absent)
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            self.send_response(200)
            self.send_header("Content-Length", str(size))
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self._send(file, size, fault)

    def _send(self, file, size, fault):
        if fault:
            self.wfile.write(file.read(size // 2))
        if fault == CORRUPT:
            self.wfile.write(bytes([file.read(1)[0] ^ 1]))
        if fault == STALL:
            self.server.stalled.set()
            self.server.closing.wait()
        elif fault != CUT:
            shutil.copyfileobj(file, self.wfile, 1 << 20)

    def log_message(self, *_):
        pass


@pytest.fixture
def dist_server():
    with DistServer() as server:
        yield server

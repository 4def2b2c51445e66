"""Where Rust publishes its nightlies and its CI builds, and which files make one toolchain."""

import datetime
import os
import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from harness.base.errors import ToolchainError, UsageError
from harness.toolchains import store
from harness.toolchains.dist import download
from harness.toolchains.dist.tarball import NotPublished, Tarball, components

_DIST_SERVER = "https://static.rust-lang.org"
_CI_SERVER = "https://ci-artifacts.rust-lang.org"
_MANIFEST = "channel-rust-nightly.toml"
_CI_DAYS_KEPT = 167


def dist_server() -> str:
    return _server("RUSTUP_DIST_SERVER", _DIST_SERVER)


def _server(variable: str, default: str) -> str:
    url = (os.environ.get(variable) or default).strip().rstrip("/")
    if not re.match("https?://[^/]", url):
        raise UsageError(f"{variable} is `{download.shown(url)}`; give an http:// or https:// URL")
    return url


@cache
def latest_date(server: str) -> str:
    try:
        date = _Manifest.fetch(f"{server}/dist/{_MANIFEST}").date
    except ToolchainError as error:
        raise ToolchainError(
            f"{error}\n`nightly` asks RUSTUP_DIST_SERVER for the latest date. An installed "
            "`nightly-YYYY-MM-DD` needs no network: see `harness toolchain list`."
        ) from None
    store.announce(f"`nightly` is nightly-{date}")
    return date


def nightly(date: str, target: str, into: Path) -> list[Tarball]:
    try:
        datetime.date.fromisoformat(date)
    except ValueError as error:
        raise UsageError(f"`nightly-{date}` names no date: {error}") from None
    server = dist_server()
    try:
        manifest = _Manifest.fetch(f"{server}/dist/{date}/{_MANIFEST}")
    except download.Refused as refusal:
        if refusal.code == 404:
            raise NotPublished(f"no nightly was published on {date}\n{refusal}") from None
        raise
    if manifest.date != date:
        raise ToolchainError(f"{manifest.source} is the manifest of {manifest.date}, not of {date}")

    if target not in manifest.targets("rustc"):
        raise NotPublished(f"the nightly of {date} has no rustc for {target}")
    if target not in (shipped := manifest.targets("enzyme")):
        others = f"has it for {', '.join(shipped)}" if shipped else "has it for no target"
        raise NotPublished(
            f"no Enzyme for {target} on {date}: that nightly {others}\n"
            "No other date was tried. Name one, as in `nightly-YYYY-MM-DD`."
        )
    if target not in manifest.targets("rust-std"):
        raise NotPublished(f"the nightly of {date} has no rust-std for {target}")

    store.announce(f"installing nightly-{date} for {target} from {download.shown(server)}")
    listed = [manifest.file(package, target) for package in components(target)]
    # A mirror serves the manifest as it is, with Rust's own server in every URL.
    return [
        download.tarball(server + url.removeprefix(_DIST_SERVER), into, sha256)
        if url.startswith(f"{_DIST_SERVER}/")
        else download.tarball(url, into, sha256)
        for url, sha256 in listed
    ]


def ci_build(commit: str, target: str, into: Path) -> list[Tarball]:
    base = f"{_server('HARNESS_CI_SERVER', _CI_SERVER)}/rustc-builds/{commit}"

    def find(package: str) -> str | None:
        urls = (f"{base}/{package}-nightly-{target}.tar.{form}" for form in ("xz", "gz"))
        return next(filter(download.exists, urls), None)

    urls = {package: find(package) for package in components(target)}
    if not urls["rustc"]:
        raise NotPublished(
            f"no CI build of {commit} for {target} at {download.shown(base)}\n"
            f"Builds are kept for {_CI_DAYS_KEPT} days. For a try build, give the commit that bors "
            "built, not the pull request's head, and have it run this target's dist job."
        )
    if lacking := [package for package, url in urls.items() if not url]:
        name = "Enzyme" if lacking[0] == "enzyme" else lacking[0]
        raise NotPublished(f"no {name} for {target} in the CI build of {commit}")
    store.announce(f"installing the CI build for {target} from {download.shown(base)}")
    tarballs = [download.tarball(url, into) for url in urls.values() if url]
    if not all(tarball.verified for tarball in tarballs):
        store.announce("this CI build has no published checksums; only the archives' own are used")
    return tarballs


@dataclass(frozen=True)
class _Manifest:
    source: str
    content: dict[str, Any]

    @staticmethod
    def fetch(url: str) -> "_Manifest":
        source, text = download.shown(url), download.checked_text(url)
        try:
            content = tomllib.loads(text.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise ToolchainError(f"{source} is not a channel manifest: {error}") from None
        if (version := content.get("manifest-version")) != "2":
            raise ToolchainError(f"{source} has manifest-version {version!r}; only '2' is known")
        return _Manifest(source, content)

    @property
    def date(self) -> str:
        return self._text(self.content, "date", "[0-9]{4}-[0-9]{2}-[0-9]{2}")

    def targets(self, package: str) -> list[str]:
        """Only `available` counts: the lists of extensions name Enzyme for every target."""
        tables = self._targets(package)
        return sorted(name for name in tables if _table(tables, name).get("available") is True)

    def file(self, package: str, target: str) -> tuple[str, str]:
        """Its URL and its SHA-256."""
        table = _table(self._targets(package), target)
        form = "xz_" if "xz_url" in table else ""
        url = self._text(table, f"{form}url", r"https?://\S+/\w[\w.+-]*")
        return url, self._text(table, f"{form}hash", "[0-9a-f]{64}")

    def _targets(self, package: str) -> dict[str, Any]:
        renamed = _table(self.content, "renames", package).get("to")
        names = (str(renamed), package, f"{package}-preview")
        return next(filter(None, (_table(self.content, "pkg", n, "target") for n in names)), {})

    def _text(self, table: dict[str, Any], key: str, pattern: str) -> str:
        if not isinstance(value := table.get(key), str) or not re.fullmatch(pattern, value):
            raise ToolchainError(f"{self.source} is damaged: a `{key}` is {value!r:.100}")
        return value


def _table(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        table = inner if isinstance(inner := table.get(key), dict) else {}
    return table

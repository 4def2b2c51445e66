"""Installing Rust's own artifacts: a nightly, a CI build, or a folder of their tarballs."""

import contextlib
import json
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.base import codec, memo
from harness.base.errors import UsageError
from harness.toolchains import store
from harness.toolchains.dist import folder
from harness.toolchains.dist.tarball import NotPublished, Tarball, host_target

__all__ = [
    "NotPublished",
    "Receipt",
    "accepts",
    "host_target",
    "install",
    "is_name",
    "receipt",
    "resolve_name",
]

_NAME = re.compile(r"nightly(-[0-9]{4}-[0-9]{2}-[0-9]{2})?|ci-[0-9a-f]+")
_RECEIPT = "receipt.json"


@dataclass(frozen=True)
class Receipt:
    """What an installed artifact was made from."""

    version: str
    target: str
    tarballs: tuple[Tarball, ...]


def is_name(spec: str) -> bool:
    return bool(_NAME.fullmatch(spec))


def accepts(spec: str) -> bool:
    return is_name(spec) or folder.holds_tarballs(spec)


def resolve_name(spec: str) -> str:
    """`nightly` as one dated name, which stays the same for this process. Others are unchanged."""
    if spec != "nightly":
        return spec
    from harness.toolchains.dist import servers

    return f"nightly-{servers.latest_date(servers.dist_server())}"


def install(spec: str, target: str | None = None) -> Path:
    """The sysroot of `nightly`, `nightly-DATE`, `ci-COMMIT` or an absolute folder of tarballs.

    Raises NotPublished where there is no such build, or it has no Enzyme for the target.
    """
    if not is_name(spec):
        target, found = folder.choose(Path(spec), target)
        key = memo.digest([tarball.sha256 for tarball in found])
        return _ensure(f"tarballs-{key[:12]}", target, lambda _: found)

    name, target = resolve_name(spec), target or host_target()
    if name.startswith("ci-") and len(name) != len("ci-") + 40:
        raise UsageError(f"`{name}`: give all 40 digits of the commit, as `git rev-parse` does")

    def download(into: Path) -> list[Tarball]:
        from harness.toolchains.dist import servers

        kind, _, which = name.partition("-")
        return (servers.ci_build if kind == "ci" else servers.nightly)(which, target, into)

    return _ensure(name if target == host_target() else f"{name}-{target}", target, download)


def receipt(sysroot: Path) -> Receipt | None:
    with contextlib.suppress(OSError, ValueError):
        return codec.decode(Receipt, json.loads((sysroot / _RECEIPT).read_bytes()))
    return None


def _ensure(name: str, target: str, obtain: Callable[[Path], list[Tarball]]) -> Path:
    def fill(draft: Path) -> None:
        from harness.toolchains.dist import unpack

        store.sweep()
        (scratch := draft / ".scratch").mkdir()
        tarballs = obtain(scratch)
        version = unpack.install(tarballs, target, draft, scratch)
        shutil.rmtree(scratch)
        record = codec.encode(Receipt(version, target, tuple(tarballs)))
        (draft / _RECEIPT).write_text(json.dumps(record, indent=2) + "\n")

    return store.ensure(name, fill)

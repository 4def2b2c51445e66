"""Choosing among the tarballs in a folder, such as `x dist` leaves in build/dist."""

import os
import re
from pathlib import Path

from harness.base import files, memo
from harness.base.errors import ToolchainError
from harness.toolchains.dist.tarball import (
    NotPublished,
    Tarball,
    components,
    host_target,
    parse_checksum,
)

_FILE_NAME = re.compile(
    r"(?P<package>rustc|rust-std|enzyme|rust)-(?P<channel>nightly|beta|dev|[0-9.]+(-dev)?)"
    r"-(?P<target>\w[\w.]*(-\w+){1,3})\.tar\.(xz|gz)"
)
_COMBINED = "rust"


def holds_tarballs(spec: str) -> bool:
    is_plain_folder = os.path.isabs(spec) and not Path(spec, "lib/rustlib").exists()
    return is_plain_folder and any(Path(spec).glob("*.tar.*"))


def choose(folder: Path, target: str | None) -> tuple[str, list[Tarball]]:
    """The target and its tarballs. Unasked, it is the folder's only one, or else this machine's."""
    if not folder.is_dir():
        raise ToolchainError(f"no folder of tarballs at {folder}")
    # Sorted, so that of two forms the .gz wins: it unpacks faster.
    named = [found for name in sorted(os.listdir(folder)) if (found := _FILE_NAME.fullmatch(name))]
    targets = sorted({name["target"] for name in named if name["package"] in ("rustc", _COMBINED)})
    target = target or (targets[0] if len(targets) == 1 else host_target())
    if target not in targets:
        others = f"; --target chooses among {', '.join(targets)}" if targets else ""
        raise ToolchainError(f"{folder} has no rustc-nightly-{target}.tar.xz or the like{others}")

    def find(package: str) -> str | None:
        fitting = [name for name in named if (name["package"], name["target"]) == (package, target)]
        if len({name["channel"] for name in fitting}) > 1:
            both = " and ".join(name[0] for name in fitting)
            raise ToolchainError(f"{folder} holds several builds: {both}. Keep one of them there.")
        return fitting[0][0] if fitting else None

    chosen = []
    for package in components(target):
        if name := find(package) or find(_COMBINED):
            chosen.append(name)
        elif package == "enzyme":
            raise NotPublished(
                f"no Enzyme for {target} in {folder}: it has no enzyme-nightly-{target}.tar.xz"
            )
        else:
            raise ToolchainError(f"{folder} has no {package}-nightly-{target}.tar.xz or the like")
    return target, [_checked(folder / name) for name in dict.fromkeys(chosen)]


def _checked(path: Path) -> Tarball:
    if not path.is_file() or not os.access(path, os.R_OK):
        raise ToolchainError(f"{path} is not a file that can be read")
    actual, beside = memo.hash_file(path), path.with_name(f"{path.name}.sha256")
    if beside.exists() and (expected := parse_checksum(files.read_bytes(beside), beside)) != actual:
        raise ToolchainError(f"{path} has the SHA-256 {actual}, but {beside.name} says {expected}")
    return Tarball(path, str(path), actual, verified=beside.exists())

"""What every source of artifacts yields, and the names that Rust gives to things."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import ToolchainError


class NotPublished(ToolchainError):
    """The build, or its Enzyme for this target, does not exist. Trying again will not help."""


@dataclass(frozen=True)
class Tarball:
    path: Path
    # A URL, or the path again.
    source: str
    sha256: str
    # Whether a checksum was published, and so compared.
    verified: bool


def components(target: str) -> dict[str, str]:
    """How each tarball's name begins, and its component. Enzyme, most often absent, is first."""
    return {"enzyme": "enzyme-preview", "rustc": "rustc", "rust-std": f"rust-std-{target}"}


def package_of(path: Path) -> str:
    """Short enough to leave room for a progress bar."""
    return re.split(r"-(?:nightly|beta|dev|[0-9])", path.name)[0]


def host_target() -> str:
    machine = os.uname().machine
    machine = {"arm64": "aarch64", "amd64": "x86_64"}.get(machine, machine)
    if sys.platform == "darwin":
        return f"{machine}-apple-darwin"
    musl = "musl" in getattr(sys.implementation, "_multiarch", "")
    return f"{machine}-unknown-linux-{'musl' if musl else 'gnu'}"


def parse_checksum(content: bytes, source: object) -> str:
    if not (found := re.match(rb"(?:\xef\xbb\xbf)?([0-9a-fA-F]{64})\b", content)):
        raise ToolchainError(f"{source} is no checksum file: it does not begin with 64 hex digits")
    return found[1].decode().lower()

"""A workspace as `cargo metadata` describes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

_KINDS = ("bin", "example", "test", "bench")
_RUN_BY_THE_COMPILER = {"custom-build", "proc-macro"}


@dataclass(frozen=True)
class Target:
    # `lib`, or one of `_KINDS`.
    kind: str
    name: str
    root: Path
    required_features: frozenset[str]

    @property
    def flag(self) -> str:
        return "--lib" if self.kind == "lib" else f"--{self.kind}={self.name}"

    @property
    def is_built_by_default(self) -> bool:
        return self.kind in ("lib", "bin")


@dataclass(frozen=True)
class Member:
    name: str
    manifest: Path
    # What each turns on.
    features: Mapping[str, Sequence[str]]
    targets: tuple[Target, ...]

    def closure(self, features: Iterable[str]) -> frozenset[str]:
        """These, and all of its own that they turn on."""
        found: set[str] = set()
        waiting = list(features)
        while waiting:
            if (name := waiting.pop().partition("/")[0]) in self.features and name not in found:
                found.add(name)
                waiting += self.features[name]
        return frozenset(found)


@dataclass(frozen=True)
class Workspace:
    root: Path
    # Those that `cargo build` would build.
    members: tuple[Member, ...]
    others: tuple[Member, ...]

    @property
    def manifests(self) -> list[Path]:
        return [member.manifest for member in (*self.members, *self.others)]

    def prefix(self, member: Member, target: Target, manifest: Path) -> str:
        """What sets the crate's derivatives apart from others. The package's main one has none."""
        first = member.targets[0]
        parts = [] if member.manifest.samefile(manifest) else [member.name]
        if target != first or not target.is_built_by_default:
            parts.append(target.root.stem if target.name == member.name else target.name)
        return "".join(f"{part.replace('-', '_')}::" for part in parts)


def read(metadata: Mapping[str, Any], named: Sequence[str]) -> Workspace:
    """`named` are the values of --package."""
    packages = metadata["packages"]
    chosen = [
        package
        for package in packages
        if any(fnmatchcase(package["name"], name.partition("@")[0]) for name in named)
        or (not named and package["id"] in metadata["workspace_default_members"])
    ]
    others = tuple(_member(package) for package in packages if package not in chosen)
    return Workspace(Path(metadata["workspace_root"]), tuple(map(_member, chosen)), others)


def _member(package: Mapping[str, Any]) -> Member:
    targets = [
        Target(
            target["kind"][0] if target["kind"][0] in _KINDS else "lib",
            target["name"],
            Path(target["src_path"]),
            frozenset(target.get("required-features", ())),
        )
        for target in package["targets"]
        if _RUN_BY_THE_COMPILER.isdisjoint(target["kind"])
    ]
    targets.sort(key=lambda t: (("lib", *_KINDS).index(t.kind), t.name != package["name"]))
    manifest = Path(package["manifest_path"])
    return Member(package["name"], manifest, package["features"], tuple(targets))

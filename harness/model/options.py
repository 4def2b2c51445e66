"""The choices for one run, the same from all three fronts."""

from dataclasses import dataclass
from pathlib import Path

from harness.base import limits
from harness.model.registry import Extra, Mode


@dataclass(frozen=True)
class Options:
    toolchain: str | None = None
    mode: Mode | None = None
    timeout: float | None = None
    bless: bool = False
    extras: tuple[Extra, ...] = ()
    # All the extras, and a misspelt CHECK fails its test.
    strict: bool = False
    filecheck: str | None = None
    channel: str | None = None
    build_dir: Path | None = None
    cache: bool = True
    retries: int = 0
    repeat: int = 1
    deny_skips: bool = False
    # For a Cargo package, with Cargo's meanings.
    features: tuple[str, ...] = ()
    no_default_features: bool = False
    all_features: bool = False
    package: tuple[str, ...] = ()
    profile: str | None = None

    @property
    def probe_timeout(self) -> float:
        return max(self.timeout or limits.PROBE_SECONDS, limits.LEAST_PROBE_SECONDS)

    @property
    def feature_flags(self) -> list[str]:
        flags = [f"--features={','.join(self.features)}"] if self.features else []
        flags += ["--no-default-features"] if self.no_default_features else []
        return flags + (["--all-features"] if self.all_features else [])

    @property
    def package_flags(self) -> list[str]:
        """As both Cargo and `harness run` spell them."""
        flags = [f"--package={name}" for name in self.package] + self.feature_flags
        return flags + ([f"--profile={self.profile}"] if self.profile else [])

    def as_flags(self) -> list[str]:
        """The flags of `harness run` that give a case the same verdict again."""
        valued = {
            "toolchain": self.toolchain,
            "mode": self.mode,
            "timeout": self.timeout and f"{self.timeout:g}",
            "filecheck": self.filecheck,
            "channel": self.channel,
        }
        flags = [word for name, value in valued.items() if value for word in (f"--{name}", value)]
        flags += self.package_flags
        return flags + (["--strict"] if self.strict else [f"--{extra}" for extra in self.extras])

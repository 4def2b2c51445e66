"""A command line as a value, which can be run, shown and replayed."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Command:
    argv: tuple[str, ...]
    # Changes to the inherited environment; None removes a variable.
    env: Mapping[str, str | None] = field(default_factory=dict)
    cwd: Path | None = None
    stdin: Path | None = None
    # When not 0, this many leading arguments start a fork server that can run the rest warm.
    warm_prefix: int = 0
    # The library that makes a fork server of a program that is none.
    preload: Path | None = None

    def shell_line(self) -> str:
        """For people to read and paste. The harness itself never uses a shell."""
        unset = [word for name, value in self.env.items() if value is None for word in ("-u", name)]
        assigned = [f"{name}={value}" for name, value in self.env.items() if value is not None]
        line = shlex.join(["env", *unset, *assigned, *self.argv] if self.env else self.argv)
        if self.stdin:
            line += f" < {shlex.quote(str(self.stdin))}"
        return f"cd {shlex.quote(str(self.cwd))} && {line}" if self.cwd else line

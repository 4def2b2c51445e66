"""What every lint returns."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, order=True)
class Finding:
    line: int
    message: str

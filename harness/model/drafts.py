"""What `reduce` and a language's editor pass between them."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from harness.model.signatures import Derivative, Function


@dataclass(frozen=True, slots=True)
class Draft:
    """A test in one file, less what says how it fails."""

    suffix: str
    # Each without the comment that begins it.
    directives: tuple[str, ...]
    code: str
    # What no edit may take away, beside `main`.
    roots: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Edit:
    # The same for the same change to a later text, so that it is not tried twice.
    key: Hashable
    # Gives the changed code; or None where that is no simpler, or cannot be parsed.
    apply: Callable[[], str | None]


@dataclass(frozen=True, slots=True)
class Argument:
    # The number of elements, for a parameter that `is_sequence`.
    length: int
    # As a driver's entry takes them.
    values: Sequence[float]
    # By lane.
    shadows: Sequence[Sequence[float]]


@dataclass(frozen=True, slots=True)
class Claim:
    """One number that a call leaves wrong."""

    # The position of its argument, or None for the return value.
    owner: int | None
    # Its place among the owner's numbers.
    index: int
    # The lane of its derivative. None for the number itself.
    lane: int | None
    right: float
    # An error that rounding cannot explain, and that the bug exceeds.
    tolerance: float

    @property
    def _exponent(self) -> int:
        return math.floor(math.log10(self.tolerance))

    @property
    def margin(self) -> str:
        return f"1e{self._exponent}"

    @property
    def spelt(self) -> str:
        return repr(round(self.right, 2 - self._exponent) + 0.0)

    def gap(self, place: str) -> str:
        """An expression for how far `place` is from right."""
        if not float(self.spelt):
            return place
        return f"{place} + {self.spelt[1:]}" if self.spelt[0] == "-" else f"{place} - {self.spelt}"


@dataclass(frozen=True, slots=True)
class Showing:
    """The one call that shows a bug."""

    function: Function
    derivative: Derivative
    arguments: Sequence[Argument]
    # In the shape of the return value. It is passed only if the derivative `has_dret`.
    dret: Sequence[float]
    # None where the call does not return, or does not compile.
    claim: Claim | None = None


def last_name(name: str) -> str:
    """Without its modules, its generic arguments, or the mark that tells twins apart."""
    last = name.partition("::<")[0].rpartition("::")[2].partition("#")[0].rstrip("'")
    stem, _, number = last.rpartition(".")
    return stem if stem and number.isdigit() else last

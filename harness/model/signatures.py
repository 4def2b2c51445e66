"""Functions and their derivatives, apart from the language that declared them.

A driver has one entry for each function and each derivative. An entry takes and gives numbers, one
for each scalar leaf of a value, in this order:

- it takes each argument (a sequence's length first), and after an argument its shadow for each
  lane; then `dret`, if it has one;
- it gives the return value, if it has it, and each mutable argument; then the return value's
  tangent for each lane; then, for each argument that `Derivative.yields`, each lane's result.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

EPSILONS = {"f32": 2.0**-23, "f64": 2.0**-52}


class CannotDrive(Exception):
    """The message says why, and follows the derivative's name."""


@dataclass(frozen=True, slots=True)
class Scalar:
    # As Rust spells it.
    name: str

    @property
    def is_float(self) -> bool:
        return self.name in EPSILONS


@dataclass(frozen=True, slots=True)
class Array:
    element: "Type"
    length: int


@dataclass(frozen=True, slots=True)
class Record:
    # A struct's path, or empty for a tuple.
    name: str
    fields: tuple[tuple[str, "Type"], ...]


Type = Scalar | Array | Record
UNIT = Record("", ())


def leaves(of: Type, label: str = "") -> Iterator[tuple[str, Scalar]]:
    """Each scalar in a value, with the expression that reaches it from `label`."""
    if isinstance(of, Scalar):
        yield label, of
    elif isinstance(of, Array):
        for index in range(of.length if size(of) else 0):
            yield from leaves(of.element, f"{label}[{index}]")
    else:
        for name, field in of.fields:
            yield from leaves(field, f"{label}.{name}")


def size(of: Type) -> int:
    if isinstance(of, Array):
        return of.length * size(of.element)
    return 1 if isinstance(of, Scalar) else sum(size(field) for _, field in of.fields)


class Passing(Enum):
    VALUE = auto()
    REFERENCE = auto()
    # These three are sequences, whose length belongs to the point.
    SLICE = auto()
    POINTER = auto()
    VECTOR = auto()


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    # For a sequence, that of one element.
    type: Type
    passing: Passing = Passing.VALUE
    mutable: bool = False

    @property
    def is_sequence(self) -> bool:
        return self.passing not in (Passing.VALUE, Passing.REFERENCE)


class Mode(StrEnum):
    FORWARD = "forward"
    REVERSE = "reverse"


class Activity(StrEnum):
    CONST = "Const"
    ACTIVE = "Active"
    ACTIVE_ONLY = "ActiveOnly"
    DUPLICATED = "Duplicated"
    DUPLICATED_ONLY = "DuplicatedOnly"
    DUAL = "Dual"
    DUAL_ONLY = "DualOnly"
    DUALV = "Dualv"
    DUALV_ONLY = "DualvOnly"

    @property
    def has_shadow(self) -> bool:
        return self.startswith("Du")

    @property
    def drops_primal(self) -> bool:
        return self.endswith("Only")

    @property
    def packs_lanes(self) -> bool:
        """One shadow holds all the lanes, end to end."""
        return self.startswith("Dualv")


@dataclass(frozen=True)
class Derivative:
    name: str
    mode: Mode
    width: int
    activities: tuple[Activity, ...]
    result: Activity
    returns_primal: bool
    # What a directive may call it.
    names: frozenset[str]
    line: int | None = None
    # Rust's reverse mode has `dret`: one seed for the return value, however many lanes there are.
    has_dret: bool = False

    def varies(self, index: int) -> bool:
        """Whether it differentiates by this argument. Rust returns no gradient for ActiveOnly."""
        return self.activities[index] not in (Activity.CONST, Activity.ACTIVE_ONLY)

    def yields(self, index: int, parameter: Parameter) -> bool:
        """Whether a call leaves derivatives for this argument."""
        return self.varies(index) and (parameter.mutable or self.mode is Mode.REVERSE)


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Parameter, ...]
    returns: Type
    derivatives: tuple[Derivative, ...]

    @property
    def epsilon(self) -> float:
        """Of the coarsest float in its signature."""
        types = (self.returns, *(parameter.type for parameter in self.parameters))
        return max(EPSILONS.get(leaf.name, 0.0) for of in types for _, leaf in leaves(of))

    def refuse_if_empty(self, derivative: Derivative) -> None:
        if not any(map(derivative.varies, range(len(self.parameters)))) and (
            Activity.ACTIVE_ONLY in derivative.activities
        ):
            raise CannotDrive("rustc returns no gradient for an ActiveOnly argument")
        active = [p for at, p in enumerate(self.parameters) if derivative.varies(at)]
        results = [p.type for p in active if p.mutable]
        results += [] if derivative.result is Activity.CONST else [self.returns]
        for role, types in (("input", [p.type for p in active]), ("output", results)):
            if not any(leaf.is_float for of in types for _, leaf in leaves(of)):
                raise CannotDrive(f"it has no active float {role}")


@dataclass(frozen=True)
class Undriven:
    """A derivative for which there is no driver."""

    name: str
    reason: str
    names: frozenset[str]


def entry_symbol(number: int) -> str:
    return f"gradcheck_entry_{number}"

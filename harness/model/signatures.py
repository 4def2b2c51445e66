"""Functions and their derivatives, apart from the language that declared them.

A driver has one entry for each function and each derivative. An entry takes and gives a value as
numbers (`gradcheck_take` and `gradcheck_give` in checks/gradients/host.c); each node of `Type` says
which. A shadow has the shape and the integers of its value, and differs in its floats only.

- An entry takes each argument, and after an argument its shadow for each lane; then `dret`, a whole
  return value, if it has one.
- It gives the return value, if it has it, and each mutable argument; then the return value's
  tangent for each lane; then, for each argument that `Derivative.yields`, each lane's result.
- A derivative's entry ends with each argument that is `watched`, as the call left it, and after it
  in forward mode its shadow for each lane.

An argument that `is_sequence` has its length once, before it is taken. Neither its shadows nor what
is given repeat that length.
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


@dataclass(frozen=True, slots=True)
class Slice:
    """A sequence inside a value, such as a `Vec`: its length, then each element."""

    element: "Type"
    # For the driver alone, as is every `spelling`.
    spelling: str = ""
    # False for a bare pointer. The function cannot see its length, so it gets more than it needs.
    sized: bool = True


@dataclass(frozen=True, slots=True)
class Pointer:
    """A `Box`, or a reference or pointer to one value: just its target's numbers."""

    target: "Type"
    spelling: str = ""


@dataclass(frozen=True, slots=True)
class Choice:
    """An enum: the position of a variant in `variants`, then that variant's fields."""

    name: str
    # Each is named as a directive names it: `Some`, not `Option::Some`.
    variants: tuple[Record, ...]


@dataclass(frozen=True, slots=True)
class Built:
    """A value that a constructor makes, whose floats are then replaced.

    To take one, or its shadow, an entry takes `arguments` and calls the constructor. It then passes
    each number of `value`, in order, to `gradcheck_swap`, and stores the result if it is a float.
    To give one, it gives `value` alone.
    """

    constructor: str
    arguments: Record
    # What the driver can reach of it. That holds no Built.
    value: "Type"


@dataclass(frozen=True, slots=True)
class Opaque:
    """What the driver makes unaided, such as a null pointer or a `PhantomData`: no numbers."""

    spelling: str = ""


Type = Scalar | Array | Record | Slice | Pointer | Choice | Built | Opaque
UNIT = Record("", ())


def parts(of: Type) -> tuple[Type, ...]:
    """The types that a value of it may hold directly."""
    match of:
        case Array():
            return (of.element,) if of.length else ()
        case Slice():
            return (of.element,)
        case Record():
            return tuple(field for _, field in of.fields)
        case Pointer():
            return (of.target,)
        case Choice():
            return of.variants
        case Built():
            return (of.value,)
    return ()


def nodes(of: Type) -> Iterator[Type]:
    """It, and every type within it."""
    yield of
    for part in parts(of):
        yield from nodes(part)


def floats(of: Type) -> set[str]:
    """The names of the float types within it."""
    return {node.name for node in nodes(of) if isinstance(node, Scalar) and node.is_float}


def is_fixed(of: Type) -> bool:
    """Whether all its values have one shape."""
    return not any(isinstance(node, Slice | Choice | Built) for node in nodes(of))


def leaves(of: Type, label: str = "") -> Iterator[tuple[str, Scalar]]:
    """Each scalar in a value, with the expression that reaches it from `label`.

    Where the shape is not fixed, a sequence has one element, and an enum all its variants.
    """
    if isinstance(of, Scalar):
        yield label, of
    elif isinstance(of, Array):
        for index in range(of.length if size(of) else 0):
            yield from leaves(of.element, f"{label}[{index}]")
    elif isinstance(of, Record):
        for name, field in of.fields:
            yield from leaves(field, f"{label}.{name}")
    else:
        for part in parts(of):
            yield from leaves(part, label)


def size(of: Type) -> int:
    """How many `leaves` it has."""
    if isinstance(of, Array):
        return of.length * size(of.element)
    return 1 if isinstance(of, Scalar) else sum(map(size, parts(of)))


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
    # The function may write to it, or through something in it, and the driver can read it after.
    mutable: bool = False
    # It is not mutable, and a derivative's entry gives it back, so that a write to it shows.
    watched: bool = False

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
    # Without it, only a lone float can be an active return value in reverse mode. Its seed is 1.
    has_dret: bool = False
    # The file that `line` is in, if that is not the test's own.
    path: str = ""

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
        return max((EPSILONS[name] for of in types for name in floats(of)), default=0.0)

    def refuse_if_empty(self, derivative: Derivative) -> None:
        if not any(map(derivative.varies, range(len(self.parameters)))) and (
            Activity.ACTIVE_ONLY in derivative.activities
        ):
            raise CannotDrive("rustc returns no gradient for an ActiveOnly argument")
        active = [p for at, p in enumerate(self.parameters) if derivative.varies(at)]
        results = [p.type for p in active if p.mutable]
        results += [] if derivative.result is Activity.CONST else [self.returns]
        for role, types in (("input", [p.type for p in active]), ("output", results)):
            if not any(map(floats, types)):
                raise CannotDrive(f"it has no active float {role}")


@dataclass(frozen=True)
class Undriven:
    """A derivative for which there is no driver."""

    name: str
    reason: str
    names: frozenset[str]
    # An instance of a generic that was only guessed. It does not count if another can be driven.
    guessed: bool = False
    # As for a Derivative.
    line: int | None = None
    path: str = ""


def entry_symbol(number: int) -> str:
    return f"gradcheck_entry_{number}"

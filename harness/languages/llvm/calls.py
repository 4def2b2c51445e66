"""A module's `__enzyme_*` calls, and what the arguments of each ask for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.ir.interpreter.module import Instruction
from harness.ir.interpreter.syntax import Kind, Type
from harness.languages.llvm.reading import CASTS, Header, Operand, Program, leaves
from harness.model.signatures import Activity, CannotDrive, Mode

_ENZYME = re.compile(r"__enzyme_(\w+)")
_NOT_DERIVATIVES = re.compile(
    "float|double|integer|pointer|iter|ignore|noderiv|nofree|inactive|virtualreverse|todense"
    "|sample|observe|newtrace"
)
_MODES = {"autodiff": Mode.REVERSE, "fwddiff": Mode.FORWARD}
# They are passed on to the driver's own call.
_SWITCHES = re.compile(
    "enzyme_(runtime_activity|strong_zero|nofree|noret|(const|active|dup)_return)"
)
ACTIVITIES = {
    "enzyme_const": Activity.CONST,
    "enzyme_out": Activity.ACTIVE,
    "enzyme_dup": Activity.DUAL,
    "enzyme_dupnoneed": Activity.DUAL_ONLY,
}
NO_FUNCTION = "its call does not name a function that the test defines"


@dataclass(frozen=True)
class Call:
    caller: str
    instruction: Instruction
    # What follows `__enzyme_`.
    word: str
    # Empty where it is not known.
    primal: str
    # Each after the function, with what it is or was loaded from.
    arguments: tuple[tuple[Operand, str], ...]
    has_sret: bool

    @property
    def mode(self) -> Mode | None:
        return next((mode for word, mode in _MODES.items() if self.word.startswith(word)), None)


@dataclass(frozen=True)
class Argument:
    activity: Activity
    # As the test's own call gives them.
    value: Operand
    origin: str
    shadows: tuple[Operand, ...]


@dataclass(frozen=True)
class Asked:
    width: int
    returns_primal: bool
    switches: tuple[str, ...]
    # For each parameter but an `sret`.
    arguments: tuple[Argument, ...]


def callers(program: Program) -> list[str]:
    """The functions that may hold a call."""
    spans = program.spans.items()
    return [name for name, span in spans if program.text.find("__enzyme_", *span) >= 0]


def within(program: Program, caller: str) -> Iterator[Call]:
    body = [step for block in program.definition(caller).blocks.values() for step in block]
    origins = _Origins(program, body)
    for instruction in body:
        if instruction.opcode not in ("call", "invoke"):
            continue
        callee, operands = program.call(instruction)
        symbol = origins.of(callee)
        if not (word := _ENZYME.search(symbol)) or _NOT_DERIVATIVES.match(word[1]):
            continue
        has_sret = any("sret" in operand.words for operand in operands[:1])
        arguments = [(operand, origins.of(operand)) for operand in operands[has_sret:]]
        target = arguments[0][1] if arguments else ""
        primal = target[1:] if target.startswith("@") else ""
        # A C++ symbol goes on with the types of its arguments.
        name = re.match("[a-z_]*[a-z]|", word[1])
        assert name
        yield Call(caller, instruction, name[0], primal, tuple(arguments[1:]), has_sret)


class _Origins:
    """Sees through casts, and through the variables in which unoptimised code keeps a value."""

    def __init__(self, program: Program, body: Sequence[Instruction]) -> None:
        self._program = program
        self._made = {step.result: step for step in body}
        self._stored: defaultdict[str, set[str]] = defaultdict(set)
        for step in body:
            if step.opcode == "store":
                value, address = (self._value(step, at) for at in (0, 1))
                self._stored[address].add(value)

    def _value(self, step: Instruction, at: int) -> str:
        return self._program.operand(self._program.operands(step)[at]).value

    def of(self, operand: Operand) -> str:
        value, seen = operand.value, set()
        while value not in seen and (step := self._made.get(value)):
            seen.add(value)
            if step.opcode in CASTS:
                value = self._value(step, 0)
            elif step.opcode == "load":
                if _marker(address := self._value(step, 1)):
                    return address
                if address[:1] == "%" and len(stored := self._stored[address]) == 1:
                    (value,) = stored
        return value


def _marker(origin: str) -> str:
    return origin[1:] if origin[1:].startswith("enzyme_") else ""


def asked(program: Program, call: Call) -> Asked:
    """Raises CannotDrive."""
    if call.mode is None:
        raise CannotDrive(f"the driver does not know __enzyme_{call.word}")
    if not program.defines(call.primal):
        raise CannotDrive(NO_FUNCTION)
    header = program.header(call.primal)
    if header.is_variadic:
        raise CannotDrive("its function is variadic")
    # Only an LLVM with typed pointers takes one to integers for constant. The count tells which.
    readings = [_read(program, call, header, typed) for typed in (True, False)]
    for reading, left in readings:
        if not left:
            return reading
    raise CannotDrive(f"its call has too {'few' if readings[0][1] < 0 else 'many'} arguments")


def _read(program: Program, call: Call, header: Header, typed: bool) -> tuple[Asked, int]:
    """With the number of arguments that are left over, which is negative if some are missing."""
    by_memory = any("sret" in parameter.words for parameter in header.parameters[:1])
    parameters = header.parameters[by_memory:]
    pending = list(call.arguments[by_memory and not call.has_sret :])
    markers = [_marker(origin) for _, origin in pending]
    width = 1
    if "enzyme_width" in markers[:-1]:
        given = pending[markers.index("enzyme_width") + 1][1]
        if not re.fullmatch(r"[1-9]\d{0,2}", given):
            raise CannotDrive("its width is not a constant from 1 to 999")
        width = int(given)
    shadows = pending
    if "enzyme_interleave" in markers:
        at = markers.index("enzyme_interleave")
        pending, shadows = pending[:at], pending[at + 1 :]
    arguments: list[Argument] = []
    marked, lanes, left = None, width, 0
    while pending:
        value, origin = pending.pop(0)
        if marker := _marker(origin):
            if marker.removesuffix("v") in ACTIVITIES:
                marked = ACTIVITIES[marker.removesuffix("v")]
            elif not _SWITCHES.fullmatch(marker) and marker not in _WITHOUT_EFFECT:
                raise CannotDrive(f"the driver does not know {marker}")
            # One buffer holds all the lanes, at a distance that comes next.
            lanes = 1 if marker.endswith("v") else lanes
            del pending[: marker.endswith(("v", "_width", "_byref"))]
        elif len(arguments) == len(parameters):
            left += 1
        else:
            usual = usual_activity(program, parameters[len(arguments)].type, call.mode, typed)
            if shadows is not pending:
                usual = arguments[-1].activity if arguments else Activity.DUAL
            count = lanes * (activity := marked or usual).has_shadow
            left -= max(0, count - len(shadows))
            arguments.append(Argument(activity, value, origin, (*(s for s, _ in shadows[:count]),)))
            del shadows[:count]
            marked, lanes = None, width
    switches = tuple(filter(_SWITCHES.fullmatch, markers))
    found = Asked(width, "enzyme_primal_return" in markers, switches, tuple(arguments))
    if by_memory and call.mode is Mode.REVERSE:
        found = replace(found, returns_primal=False)
    return found, left or len(arguments) - len(parameters)


_WITHOUT_EFFECT = ("enzyme_width", "enzyme_byref", "enzyme_primal_return", "enzyme_not_overwritten")


def usual_activity(program: Program, of: Type, mode: Mode | None, typed: bool = True) -> Activity:
    """What Enzyme takes a value of this type for, where no marker says."""
    scalars = [leaf for _, leaf in leaves(of, most=1)]
    pointers = [leaf for leaf in scalars if leaf.name == "ptr"]
    if any(not typed or _may_lead_to_floats(program, leaf, set()) for leaf in pointers):
        return Activity.DUAL
    if not any(leaf.kind is not Kind.INTEGER and leaf.size for leaf in scalars):
        return Activity.CONST
    return Activity.DUAL if mode is Mode.FORWARD else Activity.ACTIVE


def _may_lead_to_floats(program: Program, of: Type, seen: set[Type]) -> bool:
    if of.name != "ptr":
        return of.kind is not Kind.INTEGER and of.size > 0
    if of in seen:
        return False
    seen.add(of)
    if not (pointee := program.pointee(of)):
        return type(of) is Type
    return any(_may_lead_to_floats(program, leaf, seen) for _, leaf in leaves(pointee, most=1))

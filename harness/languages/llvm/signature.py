"""From one `__enzyme_*` call to the function and the derivative that the check is to drive."""

from collections.abc import Mapping
from dataclasses import replace

from harness.base.errors import did_you_mean
from harness.languages.llvm import calls, shapes
from harness.languages.llvm.calls import Asked, Call
from harness.languages.llvm.reading import Operand, Program
from harness.languages.llvm.regions import Cell
from harness.languages.llvm.shapes import Shaper
from harness.languages.llvm.usage import Usage
from harness.model.signatures import (
    UNIT,
    Activity,
    Array,
    CannotDrive,
    Derivative,
    Function,
    Mode,
    Opaque,
    Parameter,
    Pointer,
    Record,
    Scalar,
    Slice,
    Type,
    floats,
    nodes,
)

_FLOATS = ("double", "float")
_IN_REVERSE = {Activity.DUAL: Activity.DUPLICATED, Activity.DUAL_ONLY: Activity.DUPLICATED_ONLY}


def describe(
    program: Program, call: Call, asked: Asked, declared: Mapping[str, str], names_fields: bool
) -> tuple[Function, Derivative]:
    """Neither has a name yet. Raises CannotDrive."""
    assert call.mode
    header = program.header(call.primal)
    skipped = len(header.parameters) - len(asked.arguments)
    given = {
        skipped + at: argument.origin
        for at, argument in enumerate(asked.arguments)
        if argument.origin.startswith("@") and program.defines(argument.origin[1:])
    }
    shaper = Shaper(usage := Usage(program, call.primal, given), declared, names_fields)
    if usage.obstacle:
        raise CannotDrive(usage.obstacle)
    names = program.definition(call.primal).parameters
    parameters: list[Parameter] = []
    for at, argument in enumerate(asked.arguments, skipped):
        name, cell, activity = names[at][1:], usage.parameters[at], argument.activity
        if at in given:
            if activity is not Activity.CONST:
                raise CannotDrive(f"the driver has no shadow for the function `{name}`")
            parameters.append(Parameter(name, Opaque(program.header(given[at][1:]).symbol)))
        elif parameters and shaper.ends_a_range(usage.parameters[at - 1], cell):
            start = Slice(shapes.element_of(parameters[-1].type))
            parameters[-1] = replace(parameters[-1], type=start)
            parameters.append(Parameter(name, shapes.END))
        else:
            operand = header.parameters[at]
            parameters.append(_parameter(program, shaper, name, operand, cell, activity, call.mode))

    by_memory = program.attribute(header.parameters[0], "sret") if skipped else None
    result = _result(program, (by_memory or header.returns), asked, call.mode, bool(by_memory))
    if by_memory:
        returns = shaper.held(by_memory.type, usage.parameters[0].place, "return")
    elif header.returns.type.size and result is not Activity.CONST:
        returns = shaper.value(header.returns.type, usage.result, "return")
    else:
        returns = shapes.number(spelt) if (spelt := header.returns.spelling) in _FLOATS else UNIT
    returns = _returned(returns, call.mode)
    if not floats(returns):
        returns, result = UNIT, Activity.CONST
    elif call.mode is Mode.REVERSE and not by_memory and not isinstance(returns, Scalar):
        returns = shapes.Sum(max(floats(returns), key="f32".__eq__), returns)
    if unknown := sorted(declared.keys() - shaper.paths):
        hint = did_you_mean(unknown[0], [parameter.name for parameter in parameters])
        raise CannotDrive(f"`{unknown[0]}` is given a type, and is no pointer that it uses{hint}")

    activities = [argument.activity for argument in asked.arguments]
    if call.mode is Mode.REVERSE:
        activities = [_IN_REVERSE.get(activity, activity) for activity in activities]
    derivative = Derivative(
        "",
        call.mode,
        asked.width,
        tuple(activities),
        result,
        asked.returns_primal and returns != UNIT,
        frozenset(),
        has_dret=bool(by_memory) and call.mode is Mode.REVERSE and result is not Activity.CONST,
    )
    function = Function("", tuple(parameters), returns, ())
    function.refuse_if_empty(derivative)
    return function, derivative


def _parameter(
    program: Program,
    shaper: Shaper,
    name: str,
    operand: Operand,
    cell: Cell,
    activity: Activity,
    mode: Mode,
) -> Parameter:
    if copied := program.attribute(operand, "byval"):
        of: Type = Pointer(shaper.held(copied.type, cell.place, name))
        if "written" in cell.place.region.fates and activity.has_shadow:
            raise CannotDrive(f"it writes to its copy of `{name}`, and so to a shadow that is none")
    else:
        of = shaper.value(operand.type, cell, name)

    def within(paths: set[str]) -> list[str]:
        return sorted(path for path in paths if f"{path}.".startswith(f"{name}."))

    if activity is not Activity.CONST and (unknown := within(shaper.unknown)):
        raise CannotDrive(
            f"nothing in it says what `{unknown[0]}` points to; a directive can, as in "
            f"`gradcheck: NAME({unknown[0]}: double)`"
        )
    if activity is Activity.CONST:
        shaper.constant |= {shaper.regions[path] for path in within({*shaper.regions})}
    has_memory = any(isinstance(node, Slice | Pointer) for node in nodes(of))
    if activity is Activity.ACTIVE and (mode is Mode.FORWARD or has_memory):
        what = "a pointer" if has_memory else "a scalar"
        raise CannotDrive(f"{what} cannot be {activity} in {mode} mode")
    if activity.has_shadow and mode is Mode.REVERSE:
        if isinstance(of, Scalar) and of.is_float:
            raise CannotDrive(f"a scalar cannot be {activity} in {mode} mode")
        of = shapes.with_whole_floats(of)  # a shadow that is passed by value brings nothing back
    mutable = has_memory and bool(within(shaper.written))
    return Parameter(name, of, mutable=mutable, watched=has_memory and not mutable)


def _result(
    program: Program, returns: Operand, asked: Asked, mode: Mode, by_memory: bool
) -> Activity:
    usual = calls.usual_activity(program, returns.type, mode)
    if "enzyme_const_return" in asked.switches:
        return Activity.CONST
    if {"enzyme_dup_return", "enzyme_active_return"} & {*asked.switches}:
        usual = Activity.DUAL if mode is Mode.FORWARD else Activity.ACTIVE
    # No seed can be put behind a pointer that has yet to be returned.
    if mode is Mode.REVERSE and usual is Activity.DUAL:
        return Activity.ACTIVE if by_memory else Activity.CONST
    return usual


def _returned(of: Type, mode: Mode, behind: bool = False) -> Type:
    """Its floats, and in forward mode those of the first element behind each of its pointers."""
    match of:
        case Slice() | Pointer() if mode is Mode.FORWARD and not behind:
            target = _returned(of.element if isinstance(of, Slice) else of.target, mode, True)
            return Pointer(target) if floats(target) else shapes.SKIPPED
        case Record():
            fields = tuple((name, _returned(field, mode, behind)) for name, field in of.fields)
            return replace(of, fields=fields)
        case Array() if floats(element := _returned(of.element, mode, behind)):
            return replace(of, element=element)
        case Scalar() if of.is_float:
            return of
    return shapes.SKIPPED

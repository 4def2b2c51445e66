"""Finding a .ll test's `__enzyme_autodiff` and `__enzyme_fwddiff` calls of scalar functions.

The text is read directly, because it may be newer than llvmlite.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base import files
from harness.job import Job
from harness.languages import linking
from harness.model.signatures import (
    Activity,
    CannotDrive,
    Derivative,
    Function,
    Mode,
    Parameter,
    Scalar,
    Undriven,
)
from harness.pipelines.build import Build

_SYMBOL = r'("[^"]*"|[-\w.$]+)'
_STRING_OR_COMMENT = re.compile(r'("[^"\n]*")|;.*')
_DEFINITION = re.compile(rf"^\s*define\b([^@\n]*)@{_SYMBOL}\s*\(", re.M)
_CALL = re.compile(r'\b(?:call|invoke)\b[^@\n]*@"?\w*__enzyme_(\w+)[^(\s]*\s*(\(|)')
_MARKER = r'(?:!"|@)(enzyme_\w+)'
_NOT_DERIVATIVES = re.compile("float|double|integer|pointer|iter|ignore|noderiv|nofree")
_MODES = {"autodiff": Mode.REVERSE, "fwddiff": Mode.FORWARD}
# They are passed on to the driver's own call, and change no signature.
_SWITCHES = ("enzyme_runtime_activity", "enzyme_strong_zero")
ACTIVITIES = {
    "enzyme_const": Activity.CONST,
    "enzyme_out": Activity.ACTIVE,
    "enzyme_dup": Activity.DUAL,
    "enzyme_dupnoneed": Activity.DUAL_ONLY,
}
TYPES = {
    "double": "f64",
    "float": "f32",
    "i1": "bool",
    **{f"i{n}": f"i{n}" for n in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class Site:
    # With its `@`, and quotes if it has them.
    symbol: str
    convention: str
    # By the derivative's name.
    switches: Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class Source:
    code: str
    functions: tuple[Function, ...]
    # By the function's name.
    sites: Mapping[str, Site]
    undriven: tuple[Undriven, ...]

    def build_driver(
        self,
        job: Job,
        build: Build,
        functions: Sequence[Function],
        folder: Path,
        *,
        lines: bool = False,
    ) -> Build:
        from harness.languages.llvm import driver

        assert build.enzyme_input
        path = folder / f"{job.case.path.stem}.ll"
        files.write_atomically(path, driver.write(self, functions))
        module = replace(build.enzyme_input, path=path)
        return linking.as_driver(job.differentiate(module, path.with_suffix(".out.ll")))


def read(text: str) -> Source:
    code = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", text)
    definitions = list(_DEFINITION.finditer(code))
    functions: dict[str, Function] = {}
    sites: dict[str, Site] = {}
    undriven: list[Undriven] = []
    for call in _CALL.finditer(code):
        callers = [found for found in definitions if found.start() < call.start()]
        if _NOT_DERIVATIVES.match(call[1]) or not callers:
            continue
        caller = callers[-1][2].strip('"')
        arguments = _split(code, call.end()) if call[2] else []
        target = re.search(f"@{_SYMBOL}", arguments[0]) if arguments else None
        primal = target[1].strip('"') if target else ""
        mode = next((mode for word, mode in _MODES.items() if call[1].startswith(word)), None)
        name = (
            f"{'fwd' if mode is Mode.FORWARD else ''}diffe{primal}" if mode and primal else caller
        )
        names = frozenset({name, caller, primal})
        try:
            if mode is None:
                raise CannotDrive(f"the driver does not know __enzyme_{call[1]}")
            header = next((found for found in definitions if found[2].strip('"') == primal), None)
            if header is None:
                raise CannotDrive("its call does not name a function that the test defines")
            function = functions.get(primal) or _function(primal, header, code)
            words = list(_words(arguments[1:], code[callers[-1].start() : call.start()]))
            derivative = _derivative(function, mode, [w for w in words if w not in _SWITCHES])
            function.refuse_if_empty(derivative)
        except CannotDrive as reason:
            undriven.append(Undriven(name, str(reason), names))
            continue
        line = code.count("\n", 0, call.start()) + 1
        function, name = _with(function, replace(derivative, name=name, names=names, line=line))
        functions[primal] = function
        convention = re.search(r"\b(\w+cc|cc \d+)\b|$", header[1])
        switches = {**(sites[primal].switches if primal in sites else {})}
        switches[name] = tuple(word for word in words if word in _SWITCHES)
        sites[primal] = Site(f"@{header[2]}", convention[0] if convention else "", switches)
    return Source(code, tuple(functions.values()), sites, tuple(dict.fromkeys(undriven)))


def _with(function: Function, new: Derivative) -> tuple[Function, str]:
    """Calls that ask for the same derivative share it. Another kind gets a number."""
    known = list(function.derivatives)
    for at, old in enumerate(known):
        if replace(new, name=old.name, names=old.names, line=old.line) == old:
            known[at] = replace(old, names=old.names | new.names)
            return replace(function, derivatives=tuple(known)), old.name
    if earlier := sum(old.mode is new.mode for old in known):
        name = f"{new.name}.{earlier}"
        new = replace(new, name=name, names=new.names | {name})
    return replace(function, derivatives=(*known, new)), new.name


def _split(code: str, start: int) -> list[str]:
    """The items of the list that was opened just before `start`."""
    items, depth = [], 0
    for token in re.compile(r'"[^"]*"|[][(){}<>,]').finditer(code, start):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if depth < 0 or (depth == 0 and token[0] == ","):
            items.append(code[start : token.start()].strip())
            start = token.end()
        if depth < 0:
            break
    return [item for item in items if item]


def _words(arguments: list[str], before: str) -> Iterator[str]:
    """Each argument, or the `enzyme_*` marker that it is or was loaded from."""
    for argument in arguments:
        local = re.search(rf"%{_SYMBOL}$", argument)
        loaded = local and re.search(rf"{re.escape(local[0])} = load .*{_MARKER}", before)
        marker = loaded or re.search(_MARKER, argument)
        yield marker[1] if marker else argument


def _function(name: str, header: re.Match[str], code: str) -> Function:
    parameters = []
    for at, written in enumerate(_split(code, header.end())):
        kind = written.split()[0]
        if kind not in TYPES or "*" in written:
            raise CannotDrive(f"only scalar arguments are driven in .ll tests, not `{written}`")
        label = re.search(r"%([\w.$]+)$", written)
        parameters.append(Parameter(label[1] if label else str(at), Scalar(TYPES[kind])))
    returned = [*header[1].split(), "void"][-2]
    if returned not in ("double", "float"):
        raise CannotDrive("only functions that return a float or a double are driven in .ll tests")
    return Function(name, tuple(parameters), Scalar(TYPES[returned]), ())


def _derivative(function: Function, mode: Mode, words: list[str]) -> Derivative:
    width, returns_primal, marker = 1, False, None
    active = Activity.DUAL if mode is Mode.FORWARD else Activity.ACTIVE
    activities: list[Activity] = []
    while words:
        word = words.pop(0)
        if word == "enzyme_width" and words and words[0].split()[-1].isdecimal():
            width = int(words.pop(0).split()[-1])
        elif word == "enzyme_primal_return":
            returns_primal = True
        elif word in ACTIVITIES:
            marker = ACTIVITIES[word]
        elif word.startswith("enzyme_"):
            raise CannotDrive(f"the driver does not know {word}")
        elif len(activities) < len(function.parameters):
            of = function.parameters[len(activities)].type
            is_float = isinstance(of, Scalar) and of.is_float
            activity, marker = marker or (active if is_float else Activity.CONST), None
            if activity is not Activity.CONST and activity.has_shadow != active.has_shadow:
                raise CannotDrive(f"a scalar cannot be {activity} in {mode} mode")
            activities.append(activity)
            del words[: width * activity.has_shadow]
    if len(activities) < len(function.parameters):
        raise CannotDrive("its call has too few arguments")
    return Derivative("", mode, width, tuple(activities), active, returns_primal, frozenset())

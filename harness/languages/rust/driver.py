"""Adding entries to a Rust test. `model` describes what each takes and gives."""

import re
from collections.abc import Sequence
from itertools import count

from harness.languages.rust.source import Site, Source
from harness.model.signatures import (
    UNIT,
    Activity,
    Array,
    Derivative,
    Function,
    Mode,
    Parameter,
    Passing,
    Record,
    Scalar,
    Type,
    entry_symbol,
)

_OWN = "crate::gradcheck_driver"
# Longer arrays are filled in a loop, and shorter ones spelt out, which compiles faster.
_LONGEST_LITERAL = 16
# Only `core` is used, and the host gives the memory, so that a no_std test can be driven too.
_SUPPORT = """
mod gradcheck_driver {
    unsafe extern "C" {
        #[link_name = "gradcheck_take"] pub safe fn take() -> f64;
        #[link_name = "gradcheck_give"] pub safe fn give(number: f64);
        fn gradcheck_buffer(bytes: usize) -> *mut u8;
    }
    pub unsafe fn slice<'a, T>(length: usize, mut next: impl FnMut() -> T) -> &'a mut [T] {
        let start = gradcheck_buffer(length * core::mem::size_of::<T>()) as *mut T;
        let mut at = 0;
        while at < length { start.add(at).write(next()); at += 1; }
        &mut *core::ptr::slice_from_raw_parts_mut(start, length)
    }
    unsafe extern "C-unwind" { %s }
    #[unsafe(no_mangle)]
    unsafe extern "C-unwind" fn gradcheck_dispatch(entry: i32) { match entry { %s _ => {} } }
}
"""


def write(source: Source, functions: Sequence[Function]) -> bytes:
    """The test with entries, numbered through each function and then its derivatives.

    They are added at the ends of lines, so a panic still names the test's own line.
    """
    numbers = count()
    added: dict[int, str] = {}
    for function in functions:
        site = source.sites[function.name]
        for derivative in (None, *function.derivatives):
            head = f'#[unsafe(no_mangle)] unsafe extern "C-unwind" fn {entry_symbol(next(numbers))}'
            entry = f" {head}() {{ {' '.join(_body(function, site, derivative))} }}"
            added[site.offset] = added.get(site.offset, "") + entry
    code = source.code
    for offset in sorted(added, reverse=True):
        code = code[:offset] + added[offset].encode() + code[offset:]
    symbols = [entry_symbol(number) for number in range(next(numbers))]
    declared = " ".join(f"fn {symbol}();" for symbol in symbols)
    arms = " ".join(f"{number} => {symbol}()," for number, symbol in enumerate(symbols))
    return code + (_SUPPORT % (declared, arms)).encode()


def _body(function: Function, site: Site, derivative: Derivative | None) -> list[str]:
    before, arguments, after, results = [], [], [], []
    for at, parameter in enumerate(function.parameters):
        value, length = f"gradcheck_{at}", f"gradcheck_length_{at}"
        if parameter.is_sequence:
            before.append(f"let {length} = {_OWN}::take() as usize;")
        before.append(_declare(value, parameter, length))
        arguments.append(_pass(value, parameter, parameter.mutable))
        if parameter.mutable:
            after.append(_give_all(value, parameter))
        if derivative is None or not (activity := derivative.activities[at]).has_shadow:
            if derivative and derivative.yields(at, parameter):
                results.append(_give(f"gradcheck_gradient_{at}", parameter.type))
            continue
        if activity.packs_lanes:
            length = f"{length} * {derivative.width}"
        for lane in range(1 if activity.packs_lanes else derivative.width):
            shadow, written = f"{value}_{lane}", derivative.yields(at, parameter)
            before.append(_declare(shadow, parameter, length))
            arguments.append(_pass(shadow, parameter, written))
            results += [_give_all(shadow, parameter)] if written else []

    name, pattern = site.own_name, "gradcheck_value"
    tangents: list[str] = []
    if derivative:
        name = re.sub(r"::<.*", "", derivative.name).rpartition("::")[2]
        pattern, tangents = _returned(derivative)
        if derivative.has_dret:
            arguments.append(_take(function.returns))
    call = f"let {pattern} = {site.path.replace('{}', name)}({', '.join(arguments)});"
    if derivative.returns_primal if derivative else function.returns != UNIT:
        after.insert(0, _give("gradcheck_value", function.returns))
    return [*before, call, *after, *(_give(t, function.returns) for t in tangents), *results]


def _returned(derivative: Derivative) -> tuple[str, list[str]]:
    """The pattern for what rustc's macro makes it return, and the tangents' names in it."""
    names = ["gradcheck_value"] if derivative.returns_primal else []
    tangents = []
    if derivative.mode is Mode.REVERSE:
        by_value = [at for at, a in enumerate(derivative.activities) if a is Activity.ACTIVE]
        names += [f"gradcheck_gradient_{at}" for at in by_value]
    elif derivative.result is not Activity.CONST:
        tangents = [f"gradcheck_tangent_{lane}" for lane in range(derivative.width)]
    listed = ", ".join(names + tangents)
    return f"[{listed}]" if len(tangents) > 1 else f"({listed})", tangents


def _declare(name: str, parameter: Parameter, length: str) -> str:
    value = _take(parameter.type)
    if parameter.passing is Passing.VECTOR:
        value = f"(0..{length}).map(|_| {value}).collect::<Vec<_>>()"
    elif parameter.is_sequence:
        value = f"{_OWN}::slice({length}, || {value})"
    return f"let mut {name} = {value};"


def _pass(name: str, parameter: Parameter, mutable: bool) -> str:
    borrow = "&mut " if mutable else "&"
    match parameter.passing:
        case Passing.VALUE:
            return name
        case Passing.POINTER:
            return f"{name}.as_mut_ptr()"
        case Passing.SLICE:
            return f"{borrow}*{name}"
        case Passing.REFERENCE | Passing.VECTOR:
            return borrow + name


def _take(of: Type) -> str:
    if isinstance(of, Scalar):
        return f"{_OWN}::take() != 0.0" if of.name == "bool" else f"{_OWN}::take() as {of.name}"
    if isinstance(of, Array):
        if not 0 < of.length <= _LONGEST_LITERAL:
            return f"core::array::from_fn::<_, {of.length}, _>(|_| {_take(of.element)})"
        return f"[{', '.join([_take(of.element)] * of.length)}]"
    assert isinstance(of, Record)
    if not of.name:
        return f"({''.join(f'{_take(field)}, ' for _, field in of.fields)})"
    return f"{of.name} {{ {', '.join(f'{name}: {_take(field)}' for name, field in of.fields)} }}"


def _give_all(name: str, parameter: Parameter) -> str:
    if parameter.is_sequence:
        return _give_each(name, parameter.type, f"{name}.len()")
    return _give(name, parameter.type)


def _give_each(place: str, element: Type, length: str) -> str:
    index = f"gradcheck_at_{place.count('[')}"
    step = f"{_give(f'{place}[{index}]', element)} {index} += 1;"
    return f"let mut {index} = 0; while {index} < {length} {{ {step} }}"


def _give(place: str, of: Type) -> str:
    if isinstance(of, Scalar):
        return f"{_OWN}::give({place}{' as u8' if of.name == 'bool' else ''} as f64);"
    if isinstance(of, Array):
        return _give_each(place, of.element, str(of.length))
    assert isinstance(of, Record)
    return " ".join(_give(f"{place}.{name}", field) for name, field in of.fields)

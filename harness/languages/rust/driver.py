"""The entries that are added to Rust code. `model.signatures` says what each takes and gives."""

from collections.abc import Iterator, Sequence
from itertools import count

from harness.languages.rust import names, values
from harness.languages.rust.access import OWN, raw
from harness.languages.rust.files import Edit, edited
from harness.languages.rust.source import Site, Source
from harness.languages.rust.values import give, take
from harness.model.signatures import (
    UNIT,
    Activity,
    Derivative,
    Function,
    Mode,
    Parameter,
    Passing,
    entry_symbol,
)

_DISPATCH = """
mod gradcheck_dispatcher {
    %s
    unsafe extern "C-unwind" { %s }
    #[unsafe(no_mangle)]
    unsafe extern "C-unwind" fn gradcheck_dispatch(entry: i32) { match entry { %s _ => {} } }
}
"""


def write(source: Source, functions: Sequence[Function]) -> bytes:
    """A crate that needs no other changed, as one file with all that makes it a driver."""
    found = list(entries(source, functions))
    edits = [edit for _, edit in found]
    edits += [edit for site, _ in found if site.access for _, edit in site.access.edits]
    return edited(source.code, edits) + (support(edits) + dispatch(len(found), ())).encode()


def entries(source: Source, functions: Sequence[Function]) -> Iterator[tuple[Site, Edit]]:
    """Numbered through each function and then its derivatives.

    They are added at the ends of lines, so a panic still names the test's own line.
    """
    numbers = count()
    for function in functions:
        site = source.sites[function.name]
        for derivative in (None, *function.derivatives):
            head = f'#[unsafe(no_mangle)] unsafe extern "C-unwind" fn {entry_symbol(next(numbers))}'
            entry = f" {head}() {{ {' '.join(_body(function, site, derivative))} }}"
            yield site, Edit(site.offset, site.offset, entry)


def support(edits: Sequence[Edit]) -> str:
    """The module that those entries call."""
    uses_heap = any(f"{OWN}::heap" in edit.text for edit in edits)
    return f"\nmod gradcheck_driver {{{values.SUPPORT}{values.HEAP_SUPPORT * uses_heap}}}\n"


def dispatch(entries: int, crates: Sequence[str]) -> str:
    """The module that the host calls. `crates` are linked in."""
    symbols = [entry_symbol(number) for number in range(entries)]
    return _DISPATCH % (
        " ".join(f"extern crate {name};" for name in crates),
        " ".join(f"fn {symbol}();" for symbol in symbols),
        " ".join(f"{number} => {symbol}()," for number, symbol in enumerate(symbols)),
    )


def own_name(derivative: Derivative) -> str:
    return names.segments(derivative.name.partition("::<")[0].partition("#")[0])[-1]


def _body(function: Function, site: Site, derivative: Derivative | None) -> list[str]:
    before, arguments, after, results, watched = [], [], [], [], []
    for at, parameter in enumerate(function.parameters):
        value, length = f"gradcheck_{at}", f"gradcheck_length_{at}"
        if parameter.is_sequence:
            before.append(f"let {length} = {OWN}::take() as usize;")
        before.append(_declare(value, parameter, length))
        arguments.append(_pass(value, parameter, parameter.mutable))
        if parameter.mutable:
            after.append(_give_all(value, parameter))
            if derivative is None:  # so that the second opinion sees where it is stored
                before.append(f"{OWN}::core::hint::black_box(&raw mut {value});")
        elif derivative and parameter.watched:
            watched.append(_give_all(value, parameter))
        if derivative is None or not (activity := derivative.activities[at]).has_shadow:
            if derivative and derivative.yields(at, parameter):
                results.append(give(f"gradcheck_gradient_{at}", parameter.type))
            continue
        if activity.packs_lanes:
            length = f"{length} * {derivative.width}"
        for lane in range(1 if activity.packs_lanes else derivative.width):
            shadow, written = f"{value}_{lane}", derivative.yields(at, parameter)
            before.append(_declare(shadow, parameter, length))
            arguments.append(_pass(shadow, parameter, written))
            if written:
                results.append(_give_all(shadow, parameter))
            elif parameter.watched:
                watched.append(_give_all(shadow, parameter))

    name, pattern = site.own_name, "gradcheck_value"
    tangents: list[str] = []
    if derivative:
        name = raw(own_name(derivative))
        pattern, tangents = _returned(derivative)
        if derivative.has_dret:
            arguments.append(take(function.returns))
    call = f"let {pattern} = {site.path.replace('{}', name)}({', '.join(arguments)});"
    if derivative.returns_primal if derivative else function.returns != UNIT:
        after.insert(0, give("gradcheck_value", function.returns))
    after += [give(tangent, function.returns) for tangent in tangents]
    return [*before, call, *after, *results, *watched]


def _returned(derivative: Derivative) -> tuple[str, list[str]]:
    """The pattern for what rustc's macro makes it return, and the tangents' names in it."""
    bound = ["gradcheck_value"] if derivative.returns_primal else []
    tangents = []
    if derivative.mode is Mode.REVERSE:
        by_value = [at for at, a in enumerate(derivative.activities) if a is Activity.ACTIVE]
        bound += [f"gradcheck_gradient_{at}" for at in by_value]
    elif derivative.result is not Activity.CONST:
        tangents = [f"gradcheck_tangent_{lane}" for lane in range(derivative.width)]
    listed = ", ".join(bound + tangents)
    return f"[{listed}]" if len(tangents) > 1 else f"({listed})", tangents


def _declare(name: str, parameter: Parameter, length: str) -> str:
    value = take(parameter.type)
    if parameter.is_sequence:
        maker = values.OWNED if parameter.passing is Passing.VECTOR else values.BORROWED
        value = maker.replace("{}", f"{length}, || {value}")
    elif parameter.passing is Passing.VALUE and parameter.mutable:
        # The call gets a copy, and this one is for reading what it wrote.
        value = f"{OWN}::one({value})"
    return f"let mut {name} = {value};"


def _pass(name: str, parameter: Parameter, mutable: bool) -> str:
    borrow = "&mut " if mutable else "&"
    match parameter.passing:
        case Passing.VALUE:
            return f"{OWN}::core::ptr::read(&raw const *{name})" if parameter.mutable else name
        case Passing.POINTER:
            return f"{name}.as_mut_ptr()"
        case Passing.SLICE:
            return f"{borrow}*{name}"
        case Passing.REFERENCE | Passing.VECTOR:
            return borrow + name


def _give_all(name: str, parameter: Parameter) -> str:
    if parameter.is_sequence:
        return values.give_elements(name, parameter.type)
    return give(f"(*{name})" if parameter.passing is Passing.VALUE else name, parameter.type)

"""The Rust code that takes a value from the host, and that gives one back.

`model.signatures` says which numbers each is made of. A `spelling` is code, in which `{}` stands
for what was made without it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from harness.languages.rust.access import OWN, raw
from harness.model.signatures import (
    Array,
    Built,
    Choice,
    Opaque,
    Pointer,
    Record,
    Scalar,
    Slice,
    Type,
    size,
)

# Longer arrays are filled in a loop, and shorter ones spelt out, which compiles faster.
_LONGEST_LITERAL = 32
# The host gives the memory, which ends at a guard. So a crate without an allocator can be driven.
SUPPORT = """
    pub extern crate core;
    use self::core::prelude::v1::*;
    unsafe extern "C" {
        #[link_name = "gradcheck_take"] pub safe fn take() -> f64;
        #[link_name = "gradcheck_give"] pub safe fn give(number: f64);
        #[link_name = "gradcheck_swap"] pub safe fn swap(number: f64) -> f64;
        fn gradcheck_buffer(bytes: usize) -> *mut u8;
    }
    const HEAD: usize = 256;
    pub unsafe fn slice<'a, T>(length: usize, mut next: impl FnMut() -> T) -> &'a mut [T] {
        let start = gradcheck_buffer(length * core::mem::size_of::<T>()) as *mut T;
        let mut at = 0;
        while at < length { start.add(at).write(next()); at += 1; }
        &mut *core::ptr::slice_from_raw_parts_mut(start, length)
    }
    pub unsafe fn one<'a, T>(value: T) -> &'a mut T {
        let start = gradcheck_buffer(core::mem::size_of::<T>()) as *mut T;
        start.write(value);
        &mut *start
    }
    pub unsafe fn bare<T>(length: usize, mut next: impl FnMut() -> T) -> *mut T {
        let head = gradcheck_buffer(HEAD + length * core::mem::size_of::<T>());
        (head as *mut usize).write_unaligned(length);
        let (start, mut at) = (head.add(HEAD) as *mut T, 0);
        while at < length { start.add(at).write(next()); at += 1; }
        start
    }
    pub unsafe fn behind<'a, T>(start: *const T) -> &'a [T] {
        let length = ((start as *const u8).sub(HEAD) as *const usize).read_unaligned();
        &*core::ptr::slice_from_raw_parts(start, length)
    }
"""
HEAP_SUPPORT = """
    pub extern crate alloc as heap;
    pub fn heap_vector<T>(length: usize, mut next: impl FnMut() -> T) -> heap::vec::Vec<T> {
        let mut all = heap::vec::Vec::with_capacity(length);
        while all.len() < length { all.push(next()); }
        all
    }
"""
# What makes the elements of a `Slice`, in place of `{}`.
BORROWED, OWNED, BARE = (f"{OWN}::{name}({{}})" for name in ("slice", "heap_vector", "bare"))


@dataclass(frozen=True, slots=True)
class Struct(Record):
    """Or an enum's variant."""

    # As an entry spells it.
    path: str = ""


@dataclass(frozen=True, slots=True)
class Constructed(Built):
    # With `{}` for the arguments.
    call: str = ""


def take(of: Type) -> str:
    """An expression."""
    match of:
        case Scalar():
            return f"({OWN}::take() {'!= 0.0' if of.name == 'bool' else f'as {of.name}'})"
        case Array() if 0 < of.length * max(size(of.element), 1) <= _LONGEST_LITERAL:
            return f"[{', '.join([take(of.element)] * of.length)}]"
        case Array():
            return f"{OWN}::core::array::from_fn::<_, {of.length}, _>(|_| {take(of.element)})"
        case Struct():
            fields = (f"{raw(name)}: {take(field)}" for name, field in of.fields)
            return f"{of.path} {{ {', '.join(fields)} }}"
        case Record():
            return f"({''.join(f'{take(field)}, ' for _, field in of.fields)})"
        case Slice():
            return of.spelling.replace("{}", f"{OWN}::take() as usize, || {take(of.element)}")
        case Pointer():
            return of.spelling.replace("{}", take(of.target))
        case Choice():
            arms = [f"{at} => {take(variant)}," for at, variant in enumerate(of.variants)]
            return f"match {OWN}::take() as usize {{ {' '.join(arms)} _ => loop {{}} }}"
        case Built():
            assert isinstance(of, Constructed)
            made = of.call.replace("{}", ", ".join(take(one) for _, one in of.arguments.fields))
            swaps = _each_number("gradcheck_made", of.value, _swap)
            return f"{{ let mut gradcheck_made = {made}; {swaps} gradcheck_made }}"
        case Opaque():
            return of.spelling


def give(place: str, of: Type) -> str:
    """Statements."""
    return _each_number(place, of, _give)


def give_elements(place: str, element: Type) -> str:
    return _each_element(place, f"{place}.len()", element, _give, 0)


# From a number, and the place of a float that it was read from, to a statement.
_Action = Callable[[str, tuple[str, Scalar] | None], str]


def _give(number: str, _: tuple[str, Scalar] | None) -> str:
    return f"{OWN}::give({number});"


def _swap(number: str, source: tuple[str, Scalar] | None) -> str:
    if source is None:
        return f"{OWN}::swap({number});"
    place, name = source[0], source[1].name
    return f"(&raw const {place} as *mut {name}).write_volatile({OWN}::swap({number}) as {name});"


def _each_number(place: str, of: Type, act: _Action, depth: int = 0) -> str:
    match of:
        case Scalar():
            # The optimiser may not assume that what a shared reference leads to is unchanged.
            read = f"{OWN}::core::ptr::read_volatile::<{of.name}>(&raw const {place})"
            number = f"{read}{' as u8' if of.name == 'bool' else ''} as f64"
            return act(number, (place, of) if of.is_float else None)
        case Array():
            return _each_element(place, str(of.length), of.element, act, depth)
        case Record():
            inner = (_each_number(f"{place}.{raw(n)}", one, act, depth) for n, one in of.fields)
            return " ".join(inner)
        case Slice():
            whole = place if of.sized else f"{OWN}::behind({place})"
            length = f"{whole}.len()"
            elements = _each_element(whole, length, of.element, act, depth)
            return act(f"{length} as f64", None) + elements
        case Pointer():
            return _each_number(f"(*{place})", of.target, act, depth)
        case Choice():
            arms = [_arm(at, variant, act, depth) for at, variant in enumerate(of.variants)]
            return f"match &{place} {{ {' '.join(arms)} _ => {OWN}::core::unreachable!() }}"
        case Built():
            return _each_number(place, of.value, act, depth)
        case Opaque():
            return ""


def _each_element(place: str, length: str, element: Type, act: _Action, depth: int) -> str:
    index = f"gradcheck_at_{depth}"
    step = _each_number(f"{place}[{index}]", element, act, depth + 1)
    return f"let mut {index} = 0usize; while {index} < {length} {{ {step} {index} += 1; }}"


def _arm(position: int, variant: Record, act: _Action, depth: int) -> str:
    assert isinstance(variant, Struct)
    bound = {name: f"gradcheck_field_{depth}_{at}" for at, (name, _) in enumerate(variant.fields)}
    pattern = ", ".join(f"{raw(name)}: {own}" for name, own in bound.items())
    steps = [_each_number(f"(*{bound[name]})", one, act, depth + 1) for name, one in variant.fields]
    return f"{variant.path} {{ {pattern} }} => {{ {act(f'{position}.0', None)} {' '.join(steps)} }}"

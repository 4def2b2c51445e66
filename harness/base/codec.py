"""Frozen dataclasses to JSON values and back, checked against their annotations."""

import dataclasses
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")


class DecodeError(ValueError):
    """A JSON value that is not of the wanted shape. The message says where."""


def encode(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, Path):
        return str(value)
    return {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}


def decode(wanted: type[T], value: Any) -> T:
    """Unknown keys are passed over, so that a later release may add some within one format."""
    decoded: T = _decoder(wanted)(value, "")  # type: ignore[arg-type]
    return decoded


def _expect(value: Any, wanted: type | UnionType, name: str, where: str) -> Any:
    if not isinstance(value, wanted) or (isinstance(value, bool) and wanted is not bool):
        raise DecodeError(f"`{where.lstrip('.') or 'the top level'}` is not {name}")
    return value


@cache
def _decoder(wanted: Any) -> Callable[[Any, str], Any]:
    origin, arguments = get_origin(wanted), get_args(wanted)
    if origin is UnionType:
        (present,) = (_decoder(choice) for choice in arguments if choice is not NoneType)
        return lambda value, where: None if value is None else present(value, where)
    if origin is tuple:
        element = _decoder(arguments[0])
        return lambda value, where: tuple(
            element(item, f"{where}[{index}]")
            for index, item in enumerate(_expect(value, list, "a list", where))
        )
    if origin is Mapping:
        entry = _decoder(arguments[1])
        return lambda value, where: {
            key: entry(item, f"{where}.{key}")
            for key, item in _expect(value, dict, "an object", where).items()
        }
    if issubclass(wanted, Enum):
        return lambda value, where: _member(wanted, value, where)
    if dataclasses.is_dataclass(wanted):
        return _dataclass_decoder(wanted)
    accepted, name = _SCALARS[wanted]
    return lambda value, where: wanted(_expect(value, accepted, name, where))


_SCALARS: dict[type, tuple[type | UnionType, str]] = {
    str: (str, "a string"),
    Path: (str, "a path"),
    bool: (bool, "true or false"),
    int: (int, "a whole number"),
    float: (int | float, "a number"),
}


def _member(wanted: type[Enum], value: Any, where: str) -> Enum:
    try:
        return wanted(value)
    except ValueError:
        raise DecodeError(f"`{where.lstrip('.')}` has the unknown value {value!r:.60}") from None


def _dataclass_decoder(wanted: Any) -> Callable[[Any, str], Any]:
    hints = get_type_hints(wanted)
    fields = dataclasses.fields(wanted)
    decoders = {field.name: _decoder(hints[field.name]) for field in fields}
    required = [f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING]

    def decode_fields(value: Any, where: str) -> Any:
        _expect(value, dict, "an object", where)
        for name in required:
            if name not in value:
                raise DecodeError(f"`{f'{where}.{name}'.lstrip('.')}` is missing")
        known = (name for name in decoders if name in value)
        return wanted(**{name: decoders[name](value[name], f"{where}.{name}") for name in known})

    return decode_fields

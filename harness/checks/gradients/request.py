"""The value of a `gradcheck` directive: `NAME(ARGUMENT=VALUE, ...) SETTING=NUMBER ...`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.base import limits
from harness.base.errors import did_you_mean

_NUMBER = r"[+-]?(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NAME = r"(?>[\w.$#-]+(?:::(?:[\w#]+|<[\w, ]+>))*)"
_SETTINGS = ("points", "seed", "step", "tolerance", "dret")
_DEEPEST_LIST = 8


@dataclass(frozen=True, slots=True)
class Range:
    low: float
    high: float
    # `..=`. It matters to integers only.
    closed: bool = False


Item = float | Range
# A lone item stands for every element. A list, flattened, has one for each.
Value = Item | tuple[Item, ...]


@dataclass(frozen=True)
class Request:
    # A derivative, or a function for all its derivatives. None for all in the test.
    name: str | None = None
    arguments: Mapping[str, Value] = field(default_factory=dict)
    points: int | None = None
    seed: int = 0
    step: float | None = None
    tolerance: float | None = None
    # From `dret=any`: fail even where this rustc is known to ignore the return value's seed.
    any_dret: bool = False


def parse(text: str) -> Request:
    """Raises ValueError, whose message follows the directive's name."""
    reader = _Reader(text)
    name = reader.accept(rf"{_NAME}(?!\s*=)")
    arguments: dict[str, Value] = {}
    if name and reader.accept(r"\("):
        while not reader.accept(r"\)"):
            argument = reader.expect(r"[\w.$]+", "an argument's name or `)`")
            if argument in arguments:
                raise ValueError(f"gives `{argument}` twice")
            reader.expect("=", f"`=` after `{argument}`")
            arguments[argument] = _value(reader, 0)
            reader.expect(r",|(?=\))", "`,` or `)`")
    settings: dict[str, float] = {}
    while reader.rest:
        setting = reader.expect(r"\w+(?=\s*=)", "a setting such as points=20")
        if setting not in _SETTINGS:
            hint = did_you_mean(setting[:80], _SETTINGS) or f"; there are {', '.join(_SETTINGS)}"
            raise ValueError(f"has no setting `{setting[:80]}`{hint}")
        if setting in settings:
            raise ValueError(f"gives `{setting}` twice")
        reader.accept("=")
        if setting == "dret":
            settings[setting] = bool(reader.expect(r"any\b", "`any` after `dret=`"))
        else:
            settings[setting] = _setting(setting, _number(reader))
        reader.accept(",")
    points = int(settings["points"]) if "points" in settings else None
    seed = int(settings.get("seed", 0))
    step, tolerance = settings.get("step"), settings.get("tolerance")
    return Request(name, arguments, points, seed, step, tolerance, "dret" in settings)


def _setting(name: str, value: float) -> float:
    if name == "points" and not (value.is_integer() and 1 <= value <= limits.GRADCHECK_POINTS):
        raise ValueError(f"takes from 1 to {limits.GRADCHECK_POINTS} points, not {value:g}")
    if name == "seed" and not value.is_integer():
        raise ValueError(f"takes a whole number as its seed, not {value:g}")
    if name == "step" and value <= 0:
        raise ValueError(f"takes a step above 0, not {value:g}")
    if name == "tolerance" and not 0 <= value < 1:
        raise ValueError(f"takes a relative tolerance from 0 to below 1, not {value:g}")
    return value


def _value(reader: "_Reader", depth: int) -> Value:
    if not reader.accept(r"\["):
        return _item(reader)
    if depth == _DEEPEST_LIST:
        raise ValueError(f"nests lists deeper than {_DEEPEST_LIST}")
    items: list[Item] = []
    while not reader.accept(r"\]"):
        inner = _value(reader, depth + 1)
        run = inner if isinstance(inner, tuple) else (inner,)
        times = int(reader.expect("[0-9]{1,9}", "a length")) if reader.accept(";") else 1
        if len(items) + len(run) * times > limits.GRADCHECK_VALUES:
            raise ValueError(f"has a list longer than the limit of {limits.GRADCHECK_VALUES}")
        items += run * times
        reader.expect(r",|(?=\])", "`,` or `]`")
    return tuple(items)


def _item(reader: "_Reader") -> Item:
    if word := reader.accept(r"(?:true|false)\b"):
        return float(word == "true")
    low = _number(reader)
    if not (dots := reader.accept(r"\.\.=?")):
        return low
    if (high := _number(reader)) <= low:
        raise ValueError(f"has the empty range {low:g}{dots}{high:g}")
    return Range(low, high, dots == "..=")


def _number(reader: "_Reader") -> float:
    text = reader.expect(_NUMBER, "a number")
    if not math.isfinite(number := float(text)):
        raise ValueError(f"has a number that is too large: {text[:40]}")
    return number


class _Reader:
    def __init__(self, text: str) -> None:
        self.rest = text.strip()

    def accept(self, pattern: str) -> str | None:
        if found := re.match(pattern, self.rest):
            self.rest = self.rest[found.end() :].lstrip()
        return found[0] if found else None

    def expect(self, pattern: str, wanted: str) -> str:
        if (word := self.accept(pattern)) is None:
            place = f"at `{self.rest[:30]}`" if self.rest else "at its end"
            raise ValueError(f"needs {wanted} {place}")
        return word

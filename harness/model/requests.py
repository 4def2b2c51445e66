"""The value of a `gradcheck` directive: `NAME(ARGUMENT: TYPE=VALUE, ...) SETTING=VALUE ...`.

The check reads the values. A language reads what decides its driver: `instance`, `types`,
`constructors` and `builders`.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from harness.base import limits
from harness.base.errors import did_you_mean
from harness.model.request_values import PATH, Call, Reader, Value, canonical, split

_SETTINGS = ("points", "seed", "step", "tolerance", "dret", "build", "waive")


@dataclass(frozen=True)
class Request:
    # A derivative, or a function for all its derivatives, in `canonical` form. None for all.
    name: str | None = None
    # By path: an argument's name, then `.field` for each step into it. Elements take no step.
    arguments: Mapping[str, Value] = field(default_factory=dict)
    points: int | None = None
    seed: int = 0
    step: float | None = None
    tolerance: float | None = None
    # From `dret=any`: fail even where this rustc is known to ignore the return value's seed.
    any_dret: bool = False
    # By path, or under `return`: what stands after its colon, which the language interprets.
    types: Mapping[str, str] = field(default_factory=dict)
    # From `build=`: functions that make every value of the type that they return.
    builders: tuple[str, ...] = ()
    # From `waive=`: why the derivative is to stay unchecked.
    waiver: str = ""

    @property
    def generic(self) -> str | None:
        """`name` without its instance."""
        return self.name and self.name.partition("::<")[0]

    @property
    def instance(self) -> tuple[str, ...]:
        """The generic arguments in `name`, in order."""
        return tuple(word for group in _groups(self.name or "") for word in split(group))

    @property
    def judging(self) -> list[str]:
        """The settings that decide the verdict at a point, as a directive spells them."""
        numbers = {"step": self.step, "tolerance": self.tolerance}
        words = [f"{key}={value!r}" for key, value in numbers.items() if value is not None]
        return words + ["dret=any"] * self.any_dret

    @property
    def constructors(self) -> dict[str, str]:
        """By path, the function that makes that value."""
        return dict(_constructors(self.arguments, ""))


def _groups(name: str) -> Iterator[str]:
    reader = Reader(name)
    while reader.accept(r".*?::(?=<)"):
        yield reader.brackets()[1:-1]


def _constructors(arguments: Mapping[str, Value], prefix: str) -> Iterator[tuple[str, str]]:
    for path, value in arguments.items():
        if isinstance(value, Call):
            if not value.is_variant:
                yield prefix + path, value.name
            yield from _constructors(value.arguments, f"{prefix}{path}.")


def parse(text: str) -> Request:
    """Raises ValueError, whose message follows the directive's name."""
    reader = Reader(text)
    name = None if re.match(r"[\w.$#-]+\s*=", reader.rest) else reader.name()
    arguments: dict[str, Value] = {}
    types: dict[str, str] = {}
    if name and reader.accept(r"\("):
        while not reader.accept(r"\)"):
            path = canonical(reader.expect(PATH, "an argument's name or `)`"))
            if path in arguments or path in types:
                raise ValueError(f"gives `{path}` twice")
            if reader.accept(":"):
                types[path] = reader.type()
            if path not in types or reader.rest.startswith("="):
                reader.expect("=", f"`=` after `{path}`")
                arguments[path] = reader.value()
            reader.expect(r",|(?=\))", "`,` or `)`")
    numbers, words = _settings(reader)
    if "waive" in words and not name:
        raise ValueError("waives a derivative by name, and none is given")
    return Request(
        name,
        arguments,
        int(numbers["points"]) if "points" in numbers else None,
        int(numbers.get("seed", 0)),
        numbers.get("step"),
        numbers.get("tolerance"),
        "dret" in words,
        types,
        tuple(words.get("build", ())),
        "".join(words.get("waive", ())),
    )


def _settings(reader: Reader) -> tuple[dict[str, float], dict[str, list[str]]]:
    numbers: dict[str, float] = {}
    words: dict[str, list[str]] = {}
    while reader.rest:
        setting = reader.expect(r"\w+(?=\s*=)", "a setting such as points=20")
        if setting not in _SETTINGS:
            hint = did_you_mean(setting[:80], _SETTINGS) or f"; there are {', '.join(_SETTINGS)}"
            raise ValueError(f"has no setting `{setting[:80]}`{hint}")
        if setting in (*numbers, *words) and setting != "build":
            raise ValueError(f"gives `{setting}` twice")
        reader.accept("=")
        if setting == "dret":
            words[setting] = [reader.expect(r"any\b", "`any` after `dret=`")]
        elif setting == "waive":
            quoted = reader.expect(r'"\s*[^"\s][^"]*"', "a reason in double quotes after `waive=`")
            words[setting] = [quoted[1:-1].strip()]
        elif setting == "build":
            if not (builder := reader.name()):
                raise ValueError("needs a function's name after `build=`")
            words.setdefault(setting, []).append(builder)
        else:
            numbers[setting] = _setting(setting, reader.number())
        reader.accept(",")
    return numbers, words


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

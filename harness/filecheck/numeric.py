"""Numeric blocks, such as `[[#%x,ADDRESS:]]` and `[[#N+1]]`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from harness.base.errors import Unsupported

NAME = r"\$?[A-Za-z_][A-Za-z0-9_]*"
_OPERAND = rf"(?:{NAME}|@LINE|0x[0-9a-fA-F]{{1,16}}|[1-9][0-9]{{0,18}}|0)"
_BLOCK = re.compile(
    r"(?:%(?:(?P<alternate>#)(?=[.0-9]*[xX]))?(?:\.(?P<precision>[0-9]{1,2}))?"
    r"(?P<letter>[udxX]) ?, ?)?"
    rf"(?:(?P<name>{NAME}) ?: ?)?"
    rf"(?:(?:== ?)?(?P<sum>{_OPERAND}(?: ?[+-] ?{_OPERAND})*))?"
)
_DIGITS = {"u": "0-9", "d": "0-9", "x": "0-9a-f", "X": "0-9A-F"}
# LLVM's releases differ on what lies beyond.
_LARGEST = (1 << 63) - 1


@dataclass(frozen=True, slots=True)
class Format:
    letter: str = "u"
    precision: int = 0
    prefix: str = ""

    @property
    def wildcard(self) -> str:
        """The POSIX expression for any number in this format."""
        lead, digits = "-?" if self.letter == "d" else self.prefix, _DIGITS[self.letter]
        if self.precision:
            return f"{lead}([1{digits[1:]}][{digits}]*)?[{digits}]{{{self.precision}}}"
        return f"{lead}[{digits}]+"

    def read(self, text: str) -> int:
        return _bounded(int(text, 16 if self.letter in "xX" else 10) if len(text) < 99 else None)

    def write(self, value: int) -> str:
        """Raises OverflowError for a value that the format cannot show."""
        if value < 0 and self.letter != "d":
            raise OverflowError
        digits = format(abs(value), self.letter.replace("u", "d")).zfill(self.precision)
        return f"{'-' if value < 0 else ''}{self.prefix}{digits}"


@dataclass(frozen=True, slots=True)
class Number:
    format: Format
    # The variable that the block defines, if any.
    name: str | None
    # What it must equal, as signs and operands; empty for any number.
    terms: tuple[tuple[int, int | str], ...]

    @property
    def uses(self) -> list[str]:
        return [operand for _, operand in self.terms if isinstance(operand, str)]

    def value(self, variables: Mapping[str, str | int]) -> int:
        total = 0
        for sign, operand in self.terms:
            term = operand if isinstance(operand, int) else int(variables[operand])
            total = _bounded(total + sign * term)
        return total


def parse(block: str, line: int, formats: dict[str, Format]) -> Number:
    """Reads what follows `[[#`, and notes in `formats` the variables that it brings in."""
    found = _BLOCK.fullmatch(block.strip(" "))
    if not found or ("@LINE" in block and not line):
        raise Unsupported(f"the numeric block `{block}` is more than a sum of numbers and names")
    terms: list[tuple[int, int | str]] = []
    implied = set()
    for sign, operand in re.findall(r"([+-]?)([^+-]+)", (found["sum"] or "").replace(" ", "")):
        if operand == "@LINE":
            implied.add(Format())
            operand = line
        elif operand[0].isdigit():
            operand = int(operand, 0)
        else:
            implied.add(formats.setdefault(operand, Format()))
        terms.append((-1 if sign == "-" else 1, operand))
    if found["letter"]:
        prefix = "0x" if found["alternate"] else ""
        implied = {Format(found["letter"], int(found["precision"] or 0), prefix)}
    chosen = implied.pop() if implied else Format()
    if implied or (found["name"] and formats.setdefault(found["name"], chosen) != chosen):
        raise Unsupported(f"the numeric block `{block}` mixes formats")
    return Number(chosen, found["name"], tuple(terms))


def _bounded(value: int | None) -> int:
    if value is None or abs(value) > _LARGEST:
        raise Unsupported("a numeric variable exceeds 63 bits")
    return value

"""Rust's two manglings, legacy and v0, printed without their hashes."""

import re
import string
from collections.abc import Callable

_HASH = re.compile(r"h[0-9a-f]{16}")
_DECIMAL = re.compile(r"0|[1-9]\d{0,5}")
_ESCAPES = dict(zip(["SP", "BP", "RF", "LT", "GT", "LP", "RP", "C"], "@*&<>(),", strict=True))
_BASE_62 = string.digits + string.ascii_lowercase + string.ascii_uppercase
_BASIC_TYPES = {
    "a": "i8", "b": "bool", "c": "char", "d": "f64", "e": "str", "f": "f32", "h": "u8",
    "i": "isize", "j": "usize", "l": "i32", "m": "u32", "n": "i128", "o": "u128", "p": "_",
    "s": "i16", "t": "u16", "u": "()", "v": "...", "x": "i64", "y": "u64", "z": "!",
}  # fmt: skip
# Back-references can double a name's length with each few bytes.
_MOST_STEPS = 20_000


def demangle(symbol: str) -> str | None:
    if not symbol.startswith("_R"):
        return _legacy(symbol)
    try:
        return _V0(symbol[2:]).path(in_value=True)
    except (ValueError, LookupError, RecursionError):
        return None


def counted_names(symbol: str, position: int) -> tuple[list[str], int]:
    """Reads a run such as `3foo4quux`. Returns the names, and where the run ends."""
    names = []
    while size := _DECIMAL.match(symbol, position):
        position = size.end() + int(size[0])
        names.append(symbol[size.end() : position])
    return names, position


def _legacy(symbol: str) -> str | None:
    names, end = counted_names(symbol, 3) if symbol.startswith("_ZN") else ([], 0)
    if len(names) < 2 or symbol[end : end + 1] != "E" or not _HASH.fullmatch(names[-1]):
        return None
    path = "::".join(name[1:] if name.startswith("_$") else name for name in names[:-1])
    return re.sub(
        r"\$(?:u([0-9a-f]{2,4})|([A-Z]{1,2}))\$",
        lambda found: chr(int(found[1], 16)) if found[1] else _ESCAPES.get(found[2], found[0]),
        path.replace("..", "::"),
    )


class _V0:
    """A reader with one method for each production of the grammar. Lifetimes are left out."""

    def __init__(self, text: str) -> None:
        self.text, self.position, self.steps = text, 0, 0

    def take(self) -> str:
        self.position += 1
        self.steps += 1
        if self.steps > _MOST_STEPS:
            raise ValueError
        return self.text[self.position - 1]

    def eat(self, tag: str) -> bool:
        found = self.text.startswith(tag, self.position)
        self.position += found
        return found

    def number(self) -> int:
        if self.eat("_"):
            return 0
        value = 0
        while (digit := self.take()) != "_":
            value = value * 62 + _BASE_62.index(digit)
        return value + 1

    def tagged_number(self, tag: str) -> int:
        return self.number() + 1 if self.eat(tag) else 0

    def name(self) -> str:
        punycode = self.eat("u")
        if not (size := _DECIMAL.match(self.text, self.position)):
            raise ValueError
        self.position = size.end()
        self.eat("_")
        start, self.position = self.position, self.position + int(size[0])
        if self.position > len(self.text):
            raise ValueError
        name = self.text[start : self.position]
        return "-".join(name.rsplit("_", 1)).encode().decode("punycode") if punycode else name

    def until_end(self, read: Callable[[], str]) -> list[str]:
        items = []
        while not self.eat("E"):
            items.append(read())
        return items

    def earlier(self, read: Callable[[], str]) -> str:
        target = self.number()
        resume, self.position = self.position, target
        text = read()
        self.position = resume
        return text

    def path(self, in_value: bool = False) -> str:
        match tag := self.take():
            case "C":
                self.tagged_number("s")
                return self.name()
            case "N":
                space, parent = self.take(), self.path(in_value)
                index, name = self.tagged_number("s"), self.name()
                if space.islower():
                    return f"{parent}::{name}" if name else parent
                what = {"C": "closure", "S": "shim"}.get(space, space)
                return f"{parent}::{{{what}{name and ':'}{name}#{index}}}"
            case "M" | "X" | "Y":
                if tag != "Y":
                    self.tagged_number("s")
                    self.path()
                return f"<{self.type()}>" if tag == "M" else f"<{self.type()} as {self.path()}>"
            case "I":
                path, arguments = self.path(in_value), self.until_end(self.argument)
                return f"{path}{'::' if in_value else ''}<{', '.join(arguments)}>"
            case "B":
                return self.earlier(lambda: self.path(in_value))
        raise ValueError

    def argument(self) -> str:
        if self.tagged_number("L"):
            return "'_"
        return self.constant() if self.eat("K") else self.type()

    def constant(self) -> str:
        if (tag := self.take()) in "Bp":
            return "_" if tag == "p" else self.earlier(self.constant)
        sign = "-" if self.eat("n") else ""
        value = int("".join(iter(self.take, "_")) or "0", 16)
        return str(bool(value)).lower() if tag == "b" else f"{sign}{value}"

    def type(self) -> str:
        match tag := self.take():
            case "R" | "Q":
                self.tagged_number("L")
                return ("&" if tag == "R" else "&mut ") + self.type()
            case "P" | "O":
                return ("*const " if tag == "P" else "*mut ") + self.type()
            case "A":
                return f"[{self.type()}; {self.constant()}]"
            case "S":
                return f"[{self.type()}]"
            case "T":
                items = self.until_end(self.type)
                return f"({', '.join(items)}{',' if len(items) == 1 else ''})"
            case "F":
                return self.function_type()
            case "D":
                self.tagged_number("G")
                traits = self.until_end(self.trait)
                self.tagged_number("L")
                return f"dyn {' + '.join(traits)}"
            case "B":
                return self.earlier(self.type)
        if tag in _BASIC_TYPES:
            return _BASIC_TYPES[tag]
        self.position -= 1
        return self.path()

    def function_type(self) -> str:
        self.tagged_number("G")
        text = "unsafe " if self.eat("U") else ""
        if self.eat("K"):
            text += f'extern "{"C" if self.eat("C") else self.name().replace("_", "-")}" '
        text += f"fn({', '.join(self.until_end(self.type))})"
        return text if self.eat("u") else f"{text} -> {self.type()}"

    def trait(self) -> str:
        text = self.path()
        while self.eat("p"):
            opening = f"{text[:-1]}, " if text.endswith(">") else f"{text}<"
            text = f"{opening}{self.name()} = {self.type()}>"
        return text

"""The functions of a module, read from the text that LLVM prints."""

import re
from dataclasses import dataclass

# What follows `@` or `%`.
NAME = r'(?:"[^"\n]*"|[-\w.$]+)'
# Where a Rust symbol starts, after any prefix of Enzyme's.
MANGLED = re.compile(r"_R[A-Z]|_ZN")
# The parts of a name that differ from one build to the next.
VOLATILE = re.compile(r"[0-9a-f]{16,}|(?<=\.)[0-9]+$|^[0-9]+$")
_SYMBOL = re.compile(rf"@({NAME})")
# Enzyme's name for a derivative is one of these, a batch width, and the primal's name.
_DERIVATIVE = re.compile(r"(?:fwd(?:split|err)?)?diffe\d*|(?:fake)?augmented_|batch_")


@dataclass(frozen=True, slots=True)
class Function:
    # Without quotes.
    name: str
    # The line that begins with `define`.
    header: str
    # The lines between the braces.
    body: str

    @property
    def symbols(self) -> list[str]:
        """The functions and globals that its body names."""
        return symbols(self.body)


def symbols(text: str) -> list[str]:
    return [name.strip('"') for name in _SYMBOL.findall(text)]


def functions(ir: str) -> list[Function]:
    found = []
    for piece in f"\n{ir}".split("\ndefine ")[1:]:
        header, _, rest = piece.partition("\n")
        if name := _SYMBOL.search(header):
            body = f"\n{rest}".partition("\n}")[0][1:]
            found.append(Function(name[1].strip('"'), f"define {header}", body))
    return found


def is_marker(symbol: str) -> bool:
    """Whether Enzyme would take a call to this undefined function as a request."""
    return "__enzyme_" in symbol


def is_derivative(function: Function, test: str) -> bool:
    """`test` is the test's text, whose own `difference` is no derivative."""
    name = function.name
    if not _DERIVATIVE.match(name):
        return False
    if name not in test:
        return True
    for line in test.split("\n"):
        code = re.split(";|//", line, maxsplit=1)[0] if name in line else ""
        if ("define" in code and name in symbols(code)[:1]) or name in re.findall(
            r"\bfn\s+(\w+)", code
        ):
            return False
    return True


def readable(symbol: str) -> str:
    """A Rust symbol as its source spells it, after any prefix of Enzyme's. No hash is left."""
    if not (mangled := MANGLED.search(symbol)):
        return symbol
    from harness.triage import rust_symbols

    # Enzyme and LLVM add `.1` and the like. Legacy symbols hold dots of their own.
    bare = re.sub(r"(?:\.llvm)?\.[0-9]+$", "", symbol[mangled.start() :])
    path = rust_symbols.demangle(bare)
    return f"{symbol[: mangled.start()]}({path})" if path else symbol

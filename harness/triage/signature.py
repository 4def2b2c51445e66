"""Taking out of a message what differs between two sightings of one bug."""

import re

from harness.base.text import one_line
from harness.triage.demangle import bare_name, demangle

_MANGLED = re.compile(r"_(?:R[CNMXYI]|Z[NL\d])[\w$.]*[\w$]", re.ASCII)
_DEFINED = re.compile(
    r"\b(?:fn|struct|enum|trait|mod|type|static)\s+(\w+)|autodiff_\w+\(\s*(\w+)"
    r'|^define [^@\n]*@"?([\w.$]+)',
    re.MULTILINE,
)
_FOREIGN_BLOCK = re.compile(r'\bextern\s*(?:"[\w-]+"\s*)?\{[^{}]*\}')
_ENZYME_PREFIX = re.compile(
    r"^(?:preprocess_|augmented_|fakeaugmented_|(?:fwd)?diffe\d*|fwd\d*diffe)+"
)
_IR_WORDS = (
    "call|invoke|load|store|atomicrmw|cmpxchg|fence|alloca|getelementptr|phi|select|br|ret|switch"
    "|bitcast|inttoptr|ptrtoint|extractvalue|insertvalue|extractelement|insertelement"
)
# Where a message runs on into a printed instruction, value or function.
_IR_TAIL = re.compile(
    rf'(?:%[\w."\'-]+ = |(?<=\s\s)(?=\w)(?:(?:must|no)?tail )?(?=(?:{_IR_WORDS}) )'
    r"|; Function Attrs|\bdefine .*@|\bdeclare .*@|\b(?:ptr|i\d+\**|double\**|float\**) [%@])"
)
_OPERATION = re.compile(
    r"(?:\w*tail )?(?:call|invoke) [^@]*@(llvm\.[a-z_]+)|(?:\w*tail )?([a-z_]+)"
)
_VOLATILE = (
    (re.compile(r"\b0x[0-9a-fA-F]+\b|\b(?=[a-f]*\d)[0-9a-f]{16,}\b"), "N"),
    (re.compile(r"\[[0-9a-f]{4}\]|\[N\]"), ""),
    (re.compile(r"""(?<![\w.~+@-])(?:[\w.~+@-]*/)+(?=[\w.+-])"""), ""),
    (re.compile(r"(?<![\w.+-])[\w.+-]+\.(?:rs|ll|bc|o)\b(?::\d+)*(?:: \d+:\d+)?"), "FILE"),
    (re.compile(r"""([%@])(?!llvm\.)(?:"[^"]*"|[\w.$'-]*[\w$'])"""), r"\1_"),
    (re.compile(r"(?<![\w.])\d+(?:\.\d+)*(?:e[-+]?\d+)?\b"), "N"),
)


def own_names(source: str) -> frozenset[str]:
    """What a test defines. What it only declares, such as `tgamma`, may be what a bug is about."""
    return frozenset(
        name for found in _DEFINED.findall(_FOREIGN_BLOCK.sub("", source)) for name in found if name
    )


def readable(message: str) -> str:
    """`message` on one line, with its symbols demangled."""

    def spelt(found: re.Match[str]) -> str:
        # Enzyme puts a prefix of its own straight before a symbol.
        joint = "_" * found.string[: found.start()][-1:].isalnum()
        name = demangle(found[0])
        return joint + bare_name(name) if name != found[0] else name

    return one_line(_MANGLED.sub(spelt, message[:2000]))


def without_ir(message: str) -> str:
    """Of an instruction at the end of `message`, keeps only the operation."""
    if not (found := _IR_TAIL.search(message)):
        return message
    is_instruction = found[0].endswith("= ") or found[0].strip() in ("", "tail", "musttail")
    operation = _OPERATION.match(message, found.end()) if is_instruction else None
    head = message[: found.start()].rstrip(" \t:,")
    return f"{head} ({operation[1] or operation[2]})" if operation else head


def stable(message: str, names: frozenset[str] = frozenset()) -> str:
    """`message` without addresses, numbers, paths, hashes, or `names` where they stand as names."""
    # Enzyme follows a mangled name with its demangling, in brackets.
    text = re.sub(rf"({_MANGLED.pattern}) \(.*\)$", r"\1", one_line(message, 2000))
    text = _MANGLED.sub(lambda found: _unless_own(found[0], names), text)

    def own(found: re.Match[str]) -> str:
        return "_" if _ENZYME_PREFIX.sub("", found[0]) in names or found[0] in names else found[0]

    # A test may call a function `copy`; "Cannot deduce type of copy" does not mean that function.
    text = re.sub(r"`[^`]*`|'[\w.:]+'", lambda quoted: re.sub(r"\w+", own, quoted[0]), text)
    text = re.sub(
        r"\b(?=\w*[_\d])\w+|(?:(?<= for )|(?<=function )|(?<=: ))\w+(?=$|[,:(])", own, text
    )
    for pattern, replacement in _VOLATILE:
        text = pattern.sub(replacement, text)
    return one_line(text, 200)


def _unless_own(symbol: str, names: frozenset[str]) -> str:
    name = bare_name(demangle(symbol))
    is_rust = symbol.startswith("_R") or re.search(r"17h[0-9a-f]{16}E", symbol)
    is_library = re.match(r"(?:std|core|alloc|__rustc)::", name)
    return "_" if symbol in names or (is_rust and not is_library) else name

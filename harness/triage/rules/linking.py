"""What will not link or load: a symbol that nothing defines, a plugin, a library, a linker."""

import re

from harness.model.results import Kind
from harness.triage.dumps import IR_LINE, TABLE_LINE
from harness.triage.rules.model import Cause, Role, Rule, Sighting, message, said
from harness.triage.signature import readable, stable

_UNDEFINED = (
    r"(?:[Uu]ndefined (?:reference to|symbol:?)|[Uu]nresolved extern\w* (?:symbol|function)"
    r"|[Ss]ymbols? not found(?: in flat namespace)?:?|used external function)"
)
_MARKER = re.compile(
    r"__enzyme_(?:autodiff|fwddiff|fwdsplit|augmentfwd|(?:virtual)?reverse|batch|[a-z]+)"
)
_MORE_OF_LOADING = (
    r"unknown pass name|Unknown command line argument"
    r"|^\S+: cannot open shared object"
)
_COMPLAINT = re.compile(r"(?i)\berror\b|fail|fatal|cannot|could not|not found|missing|duplicate")
_NOT_THE_CAUSE = re.compile(
    r"process didn't exit|ld returned \d|linker command failed|could not compile|aborting due"
    r"|^\s*(?:= note: +)?(?:\w+=\S+ |env -u |\"[^\"]+\" \")|^\s*warning: |RUST_BACKTRACE"
)


def _not_differentiated(seen: Sighting) -> Cause:
    marker = _MARKER.findall(seen.match.string)[-1]
    return Cause(f"nothing defines {marker}: Enzyme did not run, or left this call alone", marker)


def _undefined(seen: Sighting) -> Cause:
    name = readable(seen.match["name"] or seen.match["apple"].removeprefix("_"))
    return Cause(f"nothing defines {name}", f"undefined symbol {name}")


def unloadable(seen: Sighting) -> Cause:
    text = seen.match["text"]
    if found := re.search(r"(?<![^/\s])([^/\s]+): undefined symbol: ([\w$.]+)", text):
        text = f"{found[1]} has an undefined symbol: {readable(found[2])}".lstrip("'")
    return Cause(readable(text), stable(text.rstrip(":")))


def _twice(seen: Sighting) -> Cause:
    identity = "an LLVM option is registered more than once"
    why = "a plugin is loaded twice, or brings a second LLVM"
    return Cause(f"option {seen.match['option']} is registered more than once: {why}", identity)


def _innermost(seen: Sighting) -> Cause:
    """The line under a heading that says what went wrong."""
    lines = [s for s in seen.after if not IR_LINE.match(s) and not TABLE_LINE.match(s)]
    lines = [re.sub(r"^\s*(?:= note: )?\s*", "", s) for s in lines if not _NOT_THE_CAUSE.search(s)]
    own = lines[lines.index("--- stderr") + 1 :] if "--- stderr" in lines else []
    panics = (lines[at + 1] for at, line in enumerate(lines[:-1]) if " panicked at " in line)
    inner = next(panics, "") or next(filter(_COMPLAINT.search, own or lines), "")
    return said(inner or next(iter(own), seen.match["text"]), seen)


RULES = (
    Rule(
        Kind.NOT_DIFFERENTIATED,  # any linker, loader or JIT
        ("__enzyme_",),
        rf"{_UNDEFINED}.*__enzyme_[a-z]|__enzyme_[a-z].*, referenced from",
        _not_differentiated,
        example="demo.c:(.text+0x16): undefined reference to `__enzyme_autodiff'",
    ),
    Rule(
        Kind.NOT_DIFFERENTIATED,  # an activity's marker, which goes undefined along with the call
        ("enzyme_",),
        rf'(?:{_UNDEFINED} \W?|^\s*"_)enzyme_(?:const|dup|dupnoneed|out|width)\b',
        message,
        Role.SUMMARY,
        "ld.lld: error: undefined symbol: enzyme_dup",
    ),
    Rule(
        Kind.TOOLCHAIN,
        ("registered more than once",),
        r"Option (?P<option>'[^']*') registered more than once",
        _twice,
        example="opt: CommandLine Error: Option 'enzyme-print' registered more than once!",
        absorbs="registered (?:more than once|CommandLine)",
    ),
    Rule(
        Kind.TOOLCHAIN,  # LLVM, clang, rustc, Julia and Python, of a plugin or a library
        (
            "t load",
            "to load",
            "Error opening",
            "lugin",
            "inconsistency in",
            "cannot open shared",
            "dlopen(",
        ),
        r"^(?!.*autodiff backend).*?"
        r"(?P<text>(?:[Cc]ould not load library|Failed to load passes from|Error opening '"
        r"|(?:unable|failed) to load (?:LLVM )?(?:pass )?plugin|Plugin entry point not found"
        r"|unknown argument '--load-pass-plugin"
        r"|Wrong API version on plugin|inconsistency in registered CommandLine"
        r"|(?<!shared libraries: )(?<!\S)[^\s:]+: cannot open shared object"
        r"|dlopen\([^)]*\): ).*)",
        unloadable,
        example="error: unable to load plugin 'ClangEnzyme-18.so': 'invalid ELF header'",
        absorbs=_MORE_OF_LOADING,
    ),
    Rule(
        Kind.TOOLCHAIN,  # the loader
        (": undefined symbol: ", "' not found", "Symbol not found"),
        r"^(?!.*(?:symbol lookup error|autodiff backend)).*?(?P<text>"
        r"(?<![^/\s])[^/\s]+\.so[.\d]*: (?:undefined symbol: |version `[\w.]+' not found).*"
        r"|Symbol not found: .*)",
        unloadable,
        example="opt: /lib/libc.so.6: version `GLIBC_2.38' not found (required by LLVMEnzyme.so)",
    ),
    Rule(
        Kind.TOOLCHAIN,  # a linker that is not there, or lacks a library
        ("linker", "could not exec", "cannot find", "not found", "unable to find", "LNK1181"),
        r"(?P<text>(?:linker `[^`]*` not found|invalid linker name|could not exec |cannot find 'ld'"
        r"|(?:cannot find|library not found for|unable to find library) -l"
        r"|library '[^']*' not found|LNK1181: ).*)",
        unloadable,
        example="/usr/bin/ld: cannot find -lEnzyme-19: No such file or directory",
    ),
    Rule(
        Kind.TOOLCHAIN,  # this harness, and rustup
        ("cannot differentiate: ", "unavailable for download"),
        r"(?P<text>cannot differentiate: (?!\d+ fault).*|component .* unavailable for download)",
        message,
        example="harness: error: toolchain `old` cannot differentiate: there is no libEnzyme-22.so",
    ),
    Rule(
        Kind.COMPILE_ERROR,
        ("undefined reference", "undefined symbol", ", referenced from", "unresolved external"),
        r"(?:undefined reference to [`'‘]|error: undefined symbol: "  # noqa: RUF001
        r"|unresolved external symbol )(?P<name>[^'’]+?)(?:['’]|$| referenced in)"  # noqa: RUF001
        r'|^\s*"?(?P<apple>[^"]+)"?, referenced from',
        _undefined,
        example="ld.lld: error: undefined symbol: cblas_ddot",
        absorbs=r"^(?!.*(?:__enzyme_|\.so\b))"
        r".*(?:undefined (?:ref|sym)|referenced from|unresolved)",
    ),
    Rule(
        Kind.COMPILE_ERROR,
        ("linking with",),
        r"^error: (?P<text>linking with `[^`]*` failed)",
        _innermost,
        Role.HERALD,
        "error: linking with `cc` failed: exit status: 1\n= note: ld: duplicate symbol: main",
        gives_way=".",
    ),
    Rule(
        Kind.TOOLCHAIN,
        ("custom build command",),
        r"^error: (?P<text>failed to run custom build command.*)",
        _innermost,
        Role.HERALD,
        "error: failed to run custom build command for `demo v0.1.0`\n--- stderr\nno llvm-config",
        absorbs=" panicked at ",
        gives_way=".",
    ),
)

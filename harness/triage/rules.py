"""The table of what failures look like. The first rule that matches a line wins."""

import re
import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import takewhile

from harness.base.process import signal_name
from harness.model.results import Kind
from harness.triage import frames as traces
from harness.triage.demangle import bare_name
from harness.triage.frames import Frame
from harness.triage.signature import readable, stable, without_ir

# A line of printed IR, or of Enzyme's type analysis.
IR_LINE = re.compile(
    r"""\s*+(?:$|[;@!%}\]]|\$\S+ = comdat|</?analysis>|\.\.\.$"""
    r"|(?:define|declare|attributes|target)\s"
    r"""|source_filename|(?:"[^"]*"|[\w.$'-]+):\s*(?:;|$)|(?:ptr|i\d+|double|float|label)\b)"""
    r"|\s\s++(?:(?:must|no)?tail |call |invoke |store |br |ret |switch |unreachable|fence |resume "
    r"|to label |cleanup|catch |filter |#dbg_)|.*, intvals: "
)


@dataclass(frozen=True, slots=True)
class Sighting:
    """A line that a rule matched, with what surrounds it."""

    match: re.Match[str]
    # The last lines before it that are not IR.
    before: Sequence[str]
    after: Sequence[str]
    frames: tuple[Frame, ...]
    # What the test defines.
    names: frozenset[str]


@dataclass(frozen=True, slots=True)
class Cause:
    summary: str
    # The signature, less its kind.
    identity: str
    # Unrelated bugs would share this identity; only a backtrace tells them apart.
    vague: bool = False
    # Replaces the rule's kind.
    kind: Kind | None = None


class Role(Enum):
    CAUSE = auto()
    # It may only follow from the failure before it, as SIGABRT does from an assertion.
    ECHO = auto()
    # How a process ended, told by what ran it: above its output, or below.
    HERALD = auto()
    EPITAPH = auto()


@dataclass(frozen=True, slots=True)
class Rule:
    kind: Kind
    # Text that each matching line holds. Looking for it first keeps a long log quick.
    hints: tuple[str, ...]
    pattern: str
    read: Callable[[Sighting], Cause]
    role: Role = Role.CAUSE


def _message(seen: Sighting) -> Cause:
    text = seen.match["text"]
    return Cause(readable(text), stable(text, seen.names))


def _placed(summary: str, identity: str, seen: Sighting, vague: bool) -> Cause:
    """Adds the caller to a message that a container or `unwrap` gives for every misuse."""
    if vague and (frame := traces.culprit(seen.frames)):
        return Cause(f"{summary}, under {frame}", f"{identity}, under {frame}")
    return Cause(summary, identity, vague)


def _assertion(seen: Sighting, found: re.Match[str] | None = None) -> Cause:
    found = found or seen.match
    claim, function = " ".join(found["claim"].split()), bare_name(found["function"])
    if seen.match is not found:
        claim = re.sub(r"\\(.)", r"\1", claim)
    file = found["file"].rpartition("/")[2]
    # Apple names a function without its class, and a lambda as `operator()`.
    short = function.rpartition("::")[2]
    if "<lambda" in found["function"] or short.startswith("operator()"):
        short = "a lambda"
    vague = bool(re.match(r"Casting\.h|Small\w+\.h|DenseMap\.h|ArrayRef\.h|ilist\w*\.h", file))
    summary = f"`{claim}` failed in {function} ({file}:{found['line']})"
    return _placed(summary, f"`{claim}` in {short}", seen, vague)


def _unreachable(seen: Sighting) -> Cause:
    said = seen.before[-1] if seen.before else "unreachable code ran"
    file = (seen.match["file"] or "LLVM").rpartition("/")[2]
    return Cause(f"{readable(said)} (UNREACHABLE in {file})", f"{stable(said)} in {file}")


def _llvm_fatal(seen: Sighting) -> Cause:
    text = without_ir(seen.match["text"])
    if re.search(r"failed verification|Broken (?:module|function)", text):
        complaint = next((line for line in seen.before[::-1] if line.endswith("!")), None)
        text += f": {complaint.strip()}" if complaint else ""
    return Cause(readable(text), stable(text, seen.names))


def _panic(seen: Sighting) -> Cause:
    text = (seen.match.groupdict().get("text") or next(iter(seen.after), "")).strip()
    place = seen.match["file"] or ""
    file = re.sub(r".*?(?:compiler|library)/", "", place) if "/src/" in place else ""
    if seen.match.groupdict().get("thread") == "main" and "rustc_" not in place:
        return Cause(
            f"the program panicked: {readable(text)}",
            f"panic: {stable(text, seen.names)}",
            kind=Kind.RUN_FAILURE,
        )
    # What a compiler quotes is the test's types and names, but for the standard library's phrases.
    general = _QUOTED.sub(lambda quoted: quoted[1] or "`_`", text)
    identity = stable(general, seen.names).rstrip(".") + (f" in {file}" if file else "")
    vague = bool(re.match(r"called `|index out of|explicit panic|assertion `left[^:]*$", text))
    return _placed(readable(text) + (f" ({file})" if file else ""), identity, seen, vague)


def _enzyme_error(seen: Sighting) -> Cause:
    lines = [seen.match["text"].removeprefix("Enzyme: ")]
    lines += takewhile(lambda line: line != "Stacktrace:", seen.after)
    # The cause may follow a whole function's IR.
    prose = (i for i, s in enumerate(lines) if not IR_LINE.match(s) and not _PREAMBLE.match(s))
    if (index := next(prose, None)) is None:
        where = f" at {seen.frames[0]}" if seen.frames else ""
        return Cause(f"Enzyme gave up{where}; the log does not say why", f"no message{where}", True)
    text = lines[index].strip()
    if text.endswith(("unknown intrinsic", "unknown instruction")):
        text += "  " + "".join(lines[index + 1 : index + 2])
    text = without_ir(text)
    return Cause(readable(text), stable(text, seen.names))


def _compile_error(seen: Sighting) -> Cause:
    code, text = seen.match.groupdict().get("code"), seen.match["text"]
    text = f"{code}: {text}" if code else text
    return Cause(readable(text), stable(text, seen.names))


def _toolchain(seen: Sighting) -> Cause:
    text = seen.match["text"]
    if found := re.search(r"(?<![^/\s])([^/\s]+): undefined symbol: ([\w$.]+)", text):
        text = f"{found[1]} has an undefined symbol: {readable(found[2])}"
    return Cause(readable(text), stable(text.rstrip(":")))


def _signal(seen: Sighting) -> Cause:
    if found := next(filter(None, map(_ASSERTION_FRAME.search, seen.after[:200])), None):
        return replace(_assertion(seen, found), kind=Kind.ASSERTION)
    said = seen.match["signal"]
    name = signal_name(int(said)) if said.isdecimal() else _SIGNAL_WORDS.get(said, said)
    return signal_cause(name, seen.frames, seen.before)


def signal_cause(name: str, frames: Sequence[Frame], before: Sequence[str] = ()) -> Cause:
    if any(frame.function in ("dlopen", "___dlopen", "_dl_init") for frame in frames):
        second = any("libLLVM" in frame.place for frame in frames)
        why = ": it brings a second LLVM into the process" if second else ""
        identity = f"a crash under dlopen, while loading a library such as libEnzyme{why}"
        return Cause(f"{name}: {identity}", identity, kind=Kind.TOOLCHAIN)
    remark = next((line.strip() for line in before[::-1] if _LAST_WORDS.search(line)), "")
    remark = f" ({readable(remark)})" if remark else ""
    if frame := traces.culprit(frames):
        return Cause(f"{name} in {frame}{remark}", f"in {frame}")
    return Cause(f"{name}, with no backtrace{remark}", f"{name}, with no backtrace", vague=True)


def hang_cause(frames: Sequence[Frame], role: str = "the compiler") -> Cause:
    where = f", in {frame}" if (frame := traces.culprit(frames)) else ""
    # Where a hang is caught differs from run to run, so the signature does not say.
    return Cause(f"{role} was stopped{where}", f"{role} did not finish", vague=True)


def _backtrace(seen: Sighting) -> Cause:
    return signal_cause("a crash", seen.frames, seen.before)


_QUOTED = re.compile(
    r"(`(?:(?:Option|Result)::\w+\(\)|None|Err|left \S+ right)`)|`[^`]*`|DefId\([^)]*\)+"
)
_PREAMBLE = re.compile(r"\s*(?:Current scope|in Mode: |F: |L:|(?:old|new)Func|module:)")
# gdb's own log may lack the message, and still show it as an argument.
_ASSERTION_FRAME = re.compile(
    r'__assert_fail \(assertion=[^"]*"(?P<claim>.*?)", file=[^"]*"(?P<file>[^"]*)", '
    r'line=\S*?(?P<line>\d+), function=[^"]*"(?P<function>[^"]*)'
)
_LAST_WORDS = re.compile(
    r"^(?:free|malloc|realloc|munmap_chunk)\(\): |^(?:double free|corrupted )|overflowed its stack"
    r"|^memory allocation of|^terminate called|stack smashing"
)
_SIGNAL_WORDS = {
    "Segmentation fault": "SIGSEGV",
    "EXC_BAD_ACCESS": "SIGSEGV",
    "Illegal instruction": "SIGILL",
    "EXC_BAD_INSTRUCTION": "SIGILL",
    "Aborted": "SIGABRT",
    "Abort trap": "SIGABRT",
    "hit program assert": "SIGABRT",
    "Bus error": "SIGBUS",
    "EXC_BREAKPOINT": "SIGTRAP",
}
_WORDS = "|".join(_SIGNAL_WORDS)
_FATAL = "SIG(?:SEGV|ABRT|ILL|BUS|TRAP|FPE|SYS)"
_FATAL_NUMBERS = "|".join(str(int(s)) for s in signal.Signals if re.fullmatch(_FATAL, s.name))

RULES = (
    Rule(
        Kind.ASSERTION,  # glibc
        ("Assertion `",),
        r"(?<![^\s:])(?P<file>[^\s:]+):(?P<line>\d+): (?P<function>.*?): "
        r"Assertion `(?P<claim>.*?)(?:' failed|$)",
        _assertion,
    ),
    Rule(
        Kind.ASSERTION,  # Apple
        ("Assertion failed: ",),
        r"Assertion failed: \((?P<claim>.*)\), function (?P<function>.*), file (?P<file>\S+), "
        r"line (?P<line>\d+)",
        _assertion,
    ),
    Rule(
        Kind.ASSERTION,  # musl
        ("Assertion failed: ",),
        r"Assertion failed: (?P<claim>.*) \((?P<file>\S+): (?P<function>\S+): (?P<line>\d+)\)",
        _assertion,
    ),
    Rule(
        Kind.ASSERTION,
        ("UNREACHABLE executed",),
        r"UNREACHABLE executed(?: at (?P<file>[^:]+))?",
        _unreachable,
    ),
    Rule(Kind.LLVM_FATAL, ("LLVM ERROR: ",), r"LLVM ERROR: (?P<text>.*)", _llvm_fatal),
    Rule(
        Kind.ICE,
        ("internal compiler error",),
        r"^error: internal compiler error(?:\[\w+\])?: (?:(?P<file>\S+\.rs):\d+:\d+: )?"
        r"(?P<text>.*)",
        _panic,
    ),
    Rule(
        Kind.ICE,
        ("panicked at ",),
        r"thread '(?P<thread>[^']*)'(?: \(\d+\))? panicked at (?P<file>.+?):\d+:\d+:$",
        _panic,
        role=Role.ECHO,
    ),
    Rule(
        Kind.TOOLCHAIN,
        ("autodiff backend", "symbol lookup error", "error while loading shared", "not loaded: "),
        r"(?P<text>(?:failed to load our autodiff backend|autodiff backend not found"
        r"|symbol lookup error|error while loading shared libraries|Library not loaded).*)",
        _toolchain,
    ),
    Rule(
        Kind.TOOLCHAIN,
        ("load passes from", "Could not load library", "unknown pass name 'enzyme'", "toolchain '"),
        r"(?P<text>(?:Failed to load passes from|Could not load library|unknown pass name 'enzyme'"
        r"|toolchain '[^']*' is not installed).*)",
        _toolchain,
    ),
    Rule(
        Kind.ENZYME_ERROR, ("Enzyme: ",), r"\berror: (?:.*?: )??Enzyme: (?P<text>.*)", _enzyme_error
    ),
    Rule(
        Kind.ENZYME_ERROR,  # Enzyme.jl
        ("ERROR: ",),
        r"^ERROR: (?:LoadError: )?(?:Enzyme[\w.]*(?:Error|Exception): |(?=Current scope|Enzyme))"
        r"(?:Enzyme (?:execution|compilation) failed\.$)?(?P<text>.*)",
        _enzyme_error,
    ),
    Rule(
        Kind.SIGNAL,  # rustc and gdb
        ("SIG",),
        rf"(?:interrupted by|(?:received|terminated with) signal) (?P<signal>{_FATAL})",
        _signal,
        role=Role.ECHO,
    ),
    Rule(
        Kind.SIGNAL,  # compiletest
        ("status: signal",),
        rf"^status: signal: \d+ \((?P<signal>{_FATAL})",
        _signal,
        role=Role.HERALD,
    ),
    Rule(
        Kind.SIGNAL,  # cargo
        ("(signal: ",),
        rf"\(signal: \d+, (?P<signal>{_FATAL})",
        _signal,
        role=Role.EPITAPH,
    ),
    Rule(
        Kind.SIGNAL,  # the bundled worker, and Julia
        ("signal ",),
        rf"(?:Enzyme worker: fatal|^\[\d+\]|^) ?signal \(?(?P<signal>{_FATAL_NUMBERS})\b",
        _signal,
        role=Role.ECHO,
    ),
    Rule(
        Kind.SIGNAL,  # lldb
        ("top reason",),
        rf"[Ss]top reason(?: =|:) (?:signal )?(?P<signal>{_WORDS}|{_FATAL})",
        _signal,
        role=Role.ECHO,
    ),
    Rule(
        Kind.SIGNAL,  # shells
        ("Segmentation fault", "Illegal instruction", "Abort", "Bus error"),
        rf"(?:^|: line \d+: +\d+ )(?P<signal>{_WORDS})(?=$|: \d| +\(|  )",
        _signal,
        role=Role.EPITAPH,
    ),
    Rule(
        Kind.TIMEOUT,
        ("stopped by signal", "received signal SIGINT"),
        r"^Enzyme worker: stopped by signal|^(?:Thread|Program) .*received signal SIGINT",
        lambda seen: hang_cause(seen.frames),
    ),
    Rule(Kind.SIGNAL, ("Stack dump:",), r"^Stack dump:", _backtrace, role=Role.ECHO),
    Rule(
        Kind.COMPILE_ERROR,  # rustc
        ("error",),
        r"^error(?:\[(?P<code>E\d+)\])?: (?!aborting due to|could not compile|the compiler unexp"
        r"|process didn't exit|test failed|Process completed|compilation failed!"
        r"|test compilation failed)(?P<text>.+)",
        _compile_error,
    ),
    Rule(
        Kind.COMPILE_ERROR,  # LLVM's parser and verifier
        (": error: ",),
        r"^\S.*?(?::\d+:\d+|\.ll|\.bc): error: (?P<text>.+)",
        _message,
    ),
    Rule(
        Kind.COMPILE_ERROR,  # LLVM's command line
        ("Unknown command line argument", "unknown pass name"),
        r"(?P<text>(?:Unknown command line argument|unknown pass name) '[^']*')",
        _message,
    ),
)

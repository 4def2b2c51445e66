"""A program that stops itself: an assertion, a fatal error of LLVM's, a panic."""

import re
from dataclasses import replace

from harness.model.results import Kind
from harness.triage import frames as traces
from harness.triage.demangle import bare_name
from harness.triage.dumps import TABLE_LINE
from harness.triage.frames import Frame
from harness.triage.rules.model import Cause, Role, Rule, Sighting, message
from harness.triage.signature import readable, stable, without_ir

_CONTAINER = re.compile(r"Casting\.h|Small\w+\.h|DenseMap\.h|ArrayRef\.h|ilist\w*\.h")
# Every rule of Enzyme's calls these, so what they complain of is some caller's doing.
_HELPER = re.compile(
    r"llvm::|std::|(?:Diffe)?GradientUtils\b|CacheUtility\b|Type(?:Results|Tree)\b"
)
_CAST_TARGET = re.compile(r"\[(?:with )?(?:To|X) = (?:const )?(?:llvm::)?([\w:]+)")
_REASON = re.compile(r"(?i)\s*(?:bad|illegal|invalid|unknown|unhandled|unsupported|cannot)\b")
_QUOTED = re.compile(
    r"(`(?:(?:Option|Result)::\w+\(\)|None|Err|left \S+ right)`)|`[^`]*`|DefId\([^)]*\)+"
)
_COMPILER_THREAD = re.compile(r"(?:rustc|coordinator|(?:opt|lto|copy) .*|.*cgu\.\d+)$")
# rustc's other threads panic in turn, as does a panic that cannot unwind.
_MORE_PANIC = r"panic during codegen|panicked at .*(?:core/src/panicking|_ssa/src/back/write)\.rs"


def _under(cause: Cause, frame: Frame | None) -> Cause:
    """For a message that many bugs share, and that only the caller's `frame` tells apart."""
    if frame is None:
        return replace(cause, vague=True)
    summary, identity = (f"{text}, under {frame}" for text in (cause.summary, cause.identity))
    return replace(cause, summary=summary, identity=identity)


def _under_culprit(identity: str, seen: Sighting) -> str:
    frame = traces.culprit(seen.frames)
    return f"{identity}, under {frame}" if frame else identity


def _under_helper(cause: Cause, seen: Sighting) -> Cause:
    if seen.frames and _HELPER.match(seen.frames[0].function):
        return _under(cause, traces.caller(seen.frames))
    return cause


def assertion(seen: Sighting, found: re.Match[str] | None = None) -> Cause:
    """`found` is a frame that shows the assertion, where no line of the log does."""
    parts = (found or seen.match).groupdict()
    claim = " ".join(parts["claim"].split())
    claim = re.sub(r"\\(.)", r"\1", claim) if found else claim
    file = re.split(r"[/\\]", parts["file"])[-1]
    # Windows names no function, and Apple names one without its class.
    declared = parts.get("function") or (seen.frames[0].function if seen.frames else "") or file
    function = bare_name(declared)
    short = function.rpartition("::")[2]
    if "<lambda" in declared or short.startswith("operator()"):
        short = "a lambda"
    former = f"`{claim}` in {short}"
    if target := _CAST_TARGET.search(declared) if file == "Casting.h" else None:
        claim, named = re.subn(r"isa<(?:To|X)>", f"isa<{target[1]}>", claim)
        function, short = (name + (not named) * f"<{target[1]}>" for name in (function, short))
    summary = f"`{claim}` failed in {function} ({file}:{parts['line']})"
    cause = Cause(summary, f"`{claim}` in {short}", former=former)
    if _CONTAINER.match(file):
        cause = replace(cause, former=_under_culprit(former, seen))
        return _under(cause, traces.telling(seen.frames))
    if not seen.frames:
        return replace(cause, vague=bool(_HELPER.match(function) or _HELPER.match(file)))
    return _under_helper(cause, seen)


def _dialog(seen: Sighting) -> Cause:
    told = re.search(
        r"File: (?P<file>.*?),? +Line:? (?P<line>\d+) .*?Expression: (?P<claim>[^\0]*)",
        " \0".join(seen.after[:8]).replace("\0Line", "Line"),
    )
    return assertion(seen, told) if told else message(seen)


def _unreachable(seen: Sighting) -> Cause:
    file = (seen.match["file"] or "LLVM").rpartition("/")[2]
    spoken = [line for line in seen.before if not TABLE_LINE.match(line)]
    said, last = ((lines or ["unreachable code ran"])[-1] for lines in (spoken, seen.before))
    summary = f"{readable(said)} (UNREACHABLE in {file})"
    former = f"{stable(last)} in {file}"
    return _under_helper(Cause(summary, f"{stable(said)} in {file}", former=former), seen)


def _llvm_fatal(seen: Sighting) -> Cause:
    text, reason = without_ir(seen.match["text"]), ""
    if re.search(r"failed verification|Broken (?:module|function)", text):
        complaint = next((line for line in seen.before[::-1] if line.endswith("!")), None)
        text += f": {complaint.strip()}" if complaint else ""
    elif text.endswith("failed") and seen.before and _REASON.match(seen.before[-1]):
        reason = ": " + without_ir(seen.before[-1]).partition(" {")[0].strip()
    summary, former = readable(text + reason), stable(text, seen.names)
    return _under_helper(Cause(summary, stable(text + reason, seen.names), former=former), seen)


def _panic(seen: Sighting) -> Cause:
    parts = seen.match.groupdict()
    text = (parts.get("text") or next(iter(seen.after), "")).strip()
    place, thread = (parts["file"] or "").replace("\\", "/"), parts.get("thread") or "rustc"
    file = re.sub(r".*?(?:compiler|library)/", "", place) if "/src/" in place else ""
    # What a compiler quotes is the test's types and names, but for the standard library's phrases.
    general = _QUOTED.sub(lambda quoted: quoted[1] or "`_`", text)
    identity = stable(general, seen.names).rstrip(".") + (f" in {file}" if file else "")
    vague = re.match(r"called `|index out of|explicit panic|assertion `left[^:]*$", text)
    former = _under_culprit(identity, seen) if vague else identity
    if not _in_compiler(thread, place, seen):
        # A test runs in a thread that has its name.
        test = "" if thread in ("main", "<unnamed>") else thread
        summary, identity = f"panicked: {readable(text)}", f"panic: {stable(text, seen.names)}"
        cause = Cause(summary, identity, kind=Kind.RUN_FAILURE, test=test)
    else:
        cause = Cause(readable(text) + (f" ({file})" if file else ""), identity, former=former)
    return _under(cause, traces.telling(seen.frames)) if vague else cause


def _in_compiler(thread: str, place: str, seen: Sighting) -> bool:
    return bool(
        _COMPILER_THREAD.match(thread)
        or re.search(r"\brustc_\w+/", place)
        or any(frame.function.startswith("rustc_") for frame in seen.frames)
        or any("compiler unexpectedly panicked" in line for line in seen.after)
    )


RULES = (
    Rule(
        Kind.ASSERTION,  # glibc
        ("Assertion `",),
        r"(?<![^\s:])(?P<file>[^\s:]+):(?P<line>\d+): (?P<function>.*?): "
        r"Assertion `(?P<claim>.*?)(?:' failed|(?:'(?: \w*)?)?$)",
        assertion,
        example="opt: Enzyme/Utils.cpp:12: void check(): Assertion `width > 0' failed.",
        first_release=True,
    ),
    Rule(
        Kind.ASSERTION,  # Apple
        ("Assertion failed: ",),
        r"Assertion failed: \((?P<claim>.*)\), function (?P<function>.*), file (?P<file>\S+), "
        r"line (?P<line>\d+)",
        assertion,
        example="Assertion failed: (width > 0), function check, file Utils.cpp, line 12.",
        first_release=True,
    ),
    Rule(
        Kind.ASSERTION,  # musl
        ("Assertion failed: ",),
        r"Assertion failed: (?P<claim>.*) \((?P<file>\S+): (?P<function>\S+): (?P<line>\d+)\)",
        assertion,
        example="Assertion failed: width > 0 (Enzyme/Utils.cpp: check: 12)",
        first_release=True,
    ),
    Rule(
        Kind.ASSERTION,  # libstdc++, Android, and glibc's once Markdown has eaten its backtick
        ("ssertion ",),
        r"(?<![^\s:])(?P<file>[^\s:]+):(?P<line>\d+): (?P<function>.*?): "
        r"""[Aa]ssertion ['"‘]?(?P<claim>.*?)['"’] failed""",  # noqa: RUF001
        assertion,
        example="bits/stl_vector.h:1123: T& at(size_t): Assertion '__n < this->size()' failed.",
    ),
    Rule(
        Kind.ASSERTION,  # Windows
        ("Assertion failed: ",),
        r"Assertion failed: (?P<claim>.*), file (?P<file>.+), line (?P<line>\d+)",
        assertion,
        example=r"Assertion failed: width > 0, file C:\Enzyme\Utils.cpp, line 12",
    ),
    Rule(
        Kind.ASSERTION,  # MinGW
        ("Assertion failed!",),
        r"Assertion failed!$",
        _dialog,
        example="Assertion failed!\nFile: Utils.cpp, Line 12\nExpression: width > 0",
        absorbs="^Expression: ",
    ),
    Rule(
        Kind.ASSERTION,
        ("UNREACHABLE executed",),
        r"UNREACHABLE executed(?: at (?P<file>(?:[A-Z]:)?[^:]+))?",
        _unreachable,
        example="unknown floating type\nUNREACHABLE executed at Enzyme/Utils.cpp:12!",
        first_release=True,
    ),
    Rule(
        Kind.LLVM_FATAL,
        ("LLVM ERROR: ",),
        r"LLVM ERROR: (?P<text>.*)",
        _llvm_fatal,
        example="rustc-LLVM ERROR: function failed verification (4)",
        first_release=True,
    ),
    Rule(
        Kind.LLVM_FATAL,  # clang, and LLVM.jl
        ("error in backend: ", "LLVM error: "),
        r"(?:error in backend|LLVM error): (?P<text>.*)",
        _llvm_fatal,
        example="fatal error: error in backend: function failed verification (4)",
    ),
    Rule(
        Kind.ICE,
        ("internal compiler error",),
        r"^error: internal compiler error(?:\[\w+\])?: (?:(?P<file>\S+\.rs):\d+:\d+: )?"
        r"(?P<text>.*)",
        _panic,
        example="error: internal compiler error: compiler/rustc_middle/src/ty.rs:4:9: no layout",
        absorbs=_MORE_PANIC,
        first_release=True,
    ),
    Rule(
        Kind.ICE,
        ("panicked at ",),
        r"thread '(?P<thread>[^']*)'(?: \(\d+\))? panicked at (?P<file>.+?):\d+:\d+:$",
        _panic,
        Role.ECHO,
        "thread 'rustc' (7) panicked at compiler/rustc_middle/src/ty.rs:4:9:\nno layout",
        absorbs=_MORE_PANIC,
        first_release=True,
    ),
    Rule(
        Kind.ICE,  # before Rust 1.73
        ("panicked at '",),
        r"thread '(?P<thread>[^']*)' panicked at '(?P<text>.*?)"
        r"(?:(?: left: .*)?', (?P<file>.+?):\d+(?::\d+)?)?$",
        _panic,
        Role.ECHO,
        "thread 'rustc' panicked at 'no layout', compiler/rustc_middle/src/ty.rs:4:9",
        absorbs=_MORE_PANIC,
    ),
)

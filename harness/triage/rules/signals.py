"""A process that died, in the words of a debugger, a shell, a runtime or Windows."""

import re
import signal
from collections.abc import Sequence
from dataclasses import replace

from harness.base.process import signal_name
from harness.model.results import Kind
from harness.triage import frames as traces
from harness.triage.frames import Frame
from harness.triage.rules.aborts import assertion
from harness.triage.rules.model import Cause, Role, Rule, Sighting
from harness.triage.signature import readable

# Case does not matter. Windows' statuses are named as the signals that they answer to.
_SAYINGS = {
    "SIGSEGV": "Segmentation fault|SegFault|Memory fault|EXC_BAD_ACCESS|SEGV"
    "|Speicherzugriffsfehler|Erreur de segmentation|(?:STATUS|EXCEPTION)_ACCESS_VIOLATION"
    "|(?:STATUS|EXCEPTION)_STACK_OVERFLOW|0xc0000005|0xc00000fd|-1073741819|3221225477"
    "|-1073741571|3221225725",
    "SIGILL": "Illegal (?:hardware )?instruction|Illegal|EXC_BAD_INSTRUCTION"
    "|(?:STATUS|EXCEPTION)_ILLEGAL_INSTRUCTION|0xc000001d|-1073741795|3221225501",
    "SIGABRT": "Abort(?:ed| trap)?|IOT instruction|hit program assert|EXC_CRASH"
    "|STATUS_STACK_BUFFER_OVERRUN|STATUS_HEAP_CORRUPTION|0xc0000409|0xc0000374|-1073740791"
    "|3221226505|-1073740940|3221226356",
    "SIGBUS": "Bus error",
    "SIGTRAP": "Trace/(?:breakpoint|BPT) trap|trace trap|EXC_BREAKPOINT"
    "|(?:STATUS|EXCEPTION)_BREAKPOINT|0x80000003|-2147483645",
    "SIGFPE": "Floating[ -]point exception|EXC_ARITHMETIC|0xc0000094",
    "SIGSYS": "Bad system call|invalid system call",
    "SIGKILL": "Killed",
}
WORDS = f"(?i:{'|'.join(_SAYINGS.values())})"
_FATAL = "SIG(?:SEGV|ABRT|ILL|BUS|TRAP|FPE|SYS)"
_FATAL_NUMBERS = "|".join(str(int(s)) for s in signal.Signals if re.fullmatch(_FATAL, s.name))
_WORD_HINTS = (
    *("egmentation", "llegal", "bort", "IOT ", "us error", " trap", "point exception"),
    *("illed", "system call", "Memory fault", "Speicherzugriff"),
)
_LAST_WORDS = (
    r"^(?:free|malloc|realloc|munmap_chunk)\(\): |^(?:double free|corrupted )|overflowed its stack"
    r"|^memory allocation of|^terminate called|stack smashing"
)
# gdb's own log may lack the message, and still show it as an argument.
_ASSERTION_FRAME = re.compile(
    r'__assert_fail \(assertion=[^"]*"(?P<claim>.*?)"(?:\.\.\.)?, file=[^"]*"(?P<file>[^"]*)", '
    r'line=\S*?(?P<line>\d+), function=[^"]*"(?P<function>[^"]*)'
)
_A_DEBUGGER = r"received signal|[Ss]top reason"
_A_CRASH = r"Assert|UNREACH|LLVM ERROR|SIG|[Ss]ignal|Stack dump|panicked|(?i:abort)|IOT|^#\d"


def named(seen: Sighting) -> Cause:
    """The reader for a row with a `signal`: a name, a number, an exit status or a saying."""
    lines = (seen.match.string, *seen.after[:200])
    if found := next(filter(None, map(_ASSERTION_FRAME.search, lines)), None):
        return replace(assertion(seen, found), kind=Kind.ASSERTION)
    # gdb says where it stopped, even when nobody asks for a backtrace.
    stops = (f"#0 {line}" for line in seen.after[:3] if re.match(r"0x\w+ in \S+ \(", line))
    frames = seen.frames or traces.crashing_thread([*stops])
    cause = signal_cause(_name(seen.match.groupdict().get("signal")), frames, seen.before)
    status = re.search(r"(?:STATUS|EXCEPTION)_[A-Z_]+", seen.match.string)
    return replace(cause, summary=f"{cause.summary} ({status[0]})") if status else cause


def _name(said: str | None) -> str:
    if said and re.fullmatch(r"-?\d{1,3}", said):
        return signal_name(abs(int(said)) % 128)
    sayings = (name for name, words in _SAYINGS.items() if re.fullmatch(words, said or "", re.I))
    return next(sayings, said or "a crash")


def signal_cause(name: str, frames: Sequence[Frame], before: Sequence[str] = ()) -> Cause:
    if any(frame.function in ("dlopen", "___dlopen", "_dl_init") for frame in frames):
        second = any("libLLVM" in frame.place for frame in frames)
        why = ": it brings a second LLVM into the process" if second else ""
        identity = f"a crash under dlopen, while loading a library such as libEnzyme{why}"
        return Cause(f"{name}: {identity}", identity, kind=Kind.TOOLCHAIN)
    remark = next((line.strip() for line in before[::-1] if re.search(_LAST_WORDS, line)), "")
    remark = f" ({readable(remark)})" if remark else ""
    if frame := traces.telling(frames):
        former = f"in {traces.culprit(frames)}"
        return Cause(f"{name} in {frame}{remark}", f"in {frame}", former=former)
    return Cause(f"{name}, with no backtrace{remark}", f"{name}, with no backtrace", vague=True)


def hang_cause(frames: Sequence[Frame], role: str = "the compiler") -> Cause:
    where = f", in {frame}" if (frame := traces.telling(frames)) else ""
    # Where a hang is caught differs from run to run, so the signature does not say.
    return Cause(f"{role} was stopped{where}", f"{role} did not finish", vague=True)


def _last_words(seen: Sighting) -> Cause:
    return signal_cause("SIGABRT", seen.frames, [seen.match.string])


def _backtrace(seen: Sighting) -> Cause:
    """With no message above it, only the frames say what happened."""
    if not any(re.search(r"panicking|rust_begin_unwind", line) for line in seen.after[:20]):
        return named(seen)
    where = f"a panic in {traces.telling(seen.frames) or 'an unknown place'}"
    in_rustc = any(frame.function.startswith("rustc_") for frame in seen.frames)
    return Cause(where, where, kind=Kind.ICE if in_rustc else Kind.RUN_FAILURE)


# For a frame that no failure above it accounts for. `frames.starts_backtrace` finds those.
BACKTRACE = Rule(
    Kind.SIGNAL, (), "", _backtrace, Role.ECHO, "#0 0x7f01 in TypeTree::insert () from libEnzyme.so"
)

RULES = (
    Rule(
        Kind.SIGNAL,  # rustc and gdb
        ("SIG",),
        rf"(?:interrupted by|(?:received|terminated with) signal) (?P<signal>{_FATAL})",
        named,
        Role.ECHO,
        "error: rustc interrupted by SIGSEGV, printing backtrace",
        first_release=True,
    ),
    Rule(
        Kind.SIGNAL,  # compiletest
        ("status: signal",),
        rf"^status: signal: \d+ \((?P<signal>{_FATAL})",
        named,
        Role.HERALD,
        "status: signal: 11 (SIGSEGV) (core dumped)",
        gives_way=_A_CRASH,
        first_release=True,
    ),
    Rule(
        Kind.SIGNAL,  # cargo
        ("(signal: ",),
        rf"\(signal: \d+, (?P<signal>{_FATAL})",
        named,
        Role.EPITAPH,
        "process didn't exit successfully: `rustc` (signal: 11, SIGSEGV: invalid memory reference)",
        gives_way=_A_DEBUGGER,
        first_release=True,
    ),
    Rule(
        Kind.SIGNAL,  # Julia and Open MPI, whose numbers are those of another system
        ("ignal",),
        rf"^(?:\[[^\]]+\])? ?[Ss]ignal[ \d().-]*: (?P<signal>{WORDS}|{_FATAL})",
        named,
        Role.ECHO,
        "[4242] signal 10 (1): Bus error: 10",
    ),
    Rule(
        Kind.SIGNAL,  # the bundled worker
        ("signal ",),
        rf"(?:Enzyme worker: fatal|^\[\d+\]|^) ?signal \(?(?P<signal>{_FATAL_NUMBERS})\b",
        named,
        Role.ECHO,
        "Enzyme worker: fatal signal 11; backtrace:",
        first_release=True,
    ),
    Rule(
        Kind.SIGNAL,  # lldb
        ("top reason",),
        rf"[Ss]top reason(?: =|:) (?:signal )?(?P<signal>{WORDS}|{_FATAL})",
        named,
        Role.ECHO,
        "* thread #1, stop reason = EXC_BAD_ACCESS (code=1, address=0x8)",
        first_release=True,
    ),
    Rule(
        Kind.SIGNAL,  # Julia and LLVM on Windows, macOS's reports, and Python
        ("Exception", "Fatal Python error"),
        rf"^(?:Exception(?: Code| Type)?|Fatal Python error): +(?P<signal>{WORDS}|EXCEPTION_\w+)",
        named,
        Role.ECHO,
        "Exception: EXCEPTION_ACCESS_VIOLATION at 0x7ff8 -- gc_mark at src\\gc.c:837",
    ),
    Rule(
        Kind.SIGNAL,
        ("Sanitizer: ",),
        r"ERROR: \w+Sanitizer: (?P<signal>[\w-]+)",
        named,
        Role.ECHO,
        "==42==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x602000000018",
    ),
    Rule(
        Kind.SIGNAL,  # bash and dash
        ("Segmentation fault", "Illegal instruction", "Abort", "Bus error"),
        r"(?:^|: line \d+: +\d+ )(?P<signal>Segmentation fault|Illegal instruction|Aborted"
        r"|Abort trap|Bus error)(?=$|: \d| +\(|  )",
        named,
        Role.EPITAPH,
        "run.sh: line 3:  4242 Segmentation fault      (core dumped) ./demo",
        gives_way=_A_DEBUGGER,
        first_release=True,
    ),
    Rule(
        Kind.SIGNAL,  # zsh, ksh, a shell's job, and clang's driver
        _WORD_HINTS,
        r"^(?:-?\w*sh(?::\d+)?: +(?:\d+:? +)?|\[\d+\][ +-]+(?:\d+ +)?|\d+ +|\S+: line \d+: +\d+:? "
        r"|.*unable to execute command: |(?=[A-Z]))"
        rf"(?P<signal>{WORDS})(?=$|: \d| ?\(core| +\(|  | \.?/)",
        named,
        Role.EPITAPH,
        "zsh: segmentation fault (core dumped)  ./demo",
        gives_way=_A_DEBUGGER,
    ),
    Rule(
        Kind.SIGNAL,  # fish, nushell, nextest, gcc, Valgrind and others that give a signal's name
        ("SIG", "signal"),
        r"(?:(?i:terminated|killed|died|exited|aborted|interrupted|failed|core dumped)"
        r"(?: (?:by|with|of|from|on|due to|signal:?))+|\(signal:|(?:action of|target) signal) "
        rf"(?:-?\d+[:,]? \(?)?<?(?:Signals\.)?(?P<signal>{_FATAL}|SIGKILL|{WORDS}"
        rf"|(?<=signal )(?:{_FATAL_NUMBERS})\b)",
        named,
        Role.EPITAPH,
        "fish: Job 1, './demo' terminated by signal SIGSEGV (Address boundary error)",
        gives_way=_A_DEBUGGER,
    ),
    Rule(
        Kind.SIGNAL,  # timeout, gcc, and Visual Studio
        ("dumped core", "internal compiler error: ", "Unhandled exception at"),
        r"the monitored command dumped core"
        r"|(?:internal compiler error|^Unhandled exception at .*): "
        rf"(?P<signal>{WORDS})",
        named,
        Role.EPITAPH,
        "g++: internal compiler error: Segmentation fault (program cc1plus)",
    ),
    Rule(
        Kind.SIGNAL,  # Windows
        ("0xc0000", "0xC0000", "0x80000003", "-10737", "322122", "STATUS_"),
        r"(?:(?i:exit(?:ed with)? ?(?:code|status)|returned|status|Error)[:=]? *\(?|Exited\("
        r"|with code |\b(?=STATUS_[A-Z_]+\)))"
        rf"(?P<signal>(?=[-\d]|STATUS_){WORDS}|0x[cC]0000\w{{3}})",
        named,
        Role.EPITAPH,
        "process didn't exit successfully: `a` (exit code: 0xc0000005, STATUS_ACCESS_VIOLATION)",
    ),
    Rule(
        Kind.SIGNAL,  # the C library and the runtimes, just before they abort
        ("(): ", "double free", "corrupted ", "overflowed its", "memory allocation", "terminate c"),
        _LAST_WORDS,
        _last_words,
        Role.HERALD,
        "free(): invalid pointer",
        absorbs=r"^fatal runtime error",
        gives_way=_A_CRASH,
    ),
    Rule(
        Kind.TIMEOUT,
        ("stopped by signal", "received signal SIGINT"),
        r"^Enzyme worker: stopped by signal|^(?:Thread|Program) .*received signal SIGINT",
        lambda seen: hang_cause(seen.frames),
        example="Program received signal SIGINT, Interrupt.",
        first_release=True,
    ),
    Rule(
        Kind.SIGNAL,
        ("Stack dump:",),
        r"^Stack dump:",
        named,
        Role.ECHO,
        "Stack dump:\n#0 0x7f01 TypeTree::insert() (LLVMEnzyme-18.so+0x1f)",
        first_release=True,
    ),
)

"""The crashing thread's frames, from a backtrace as any of the tools prints one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from harness.triage.demangle import bare_name, demangle

MOST_FRAMES = 48

_HEX = r"0x[0-9a-fA-F]+"
_NUMBERED = re.compile(rf"\s*#\d+ +(?:({_HEX}) +)?(in )?(?!\[)(.*)")
_LLVM_LIBRARY = re.compile(rf"(?:^| )\(([^()]+)\+{_HEX}\)(?: \(BuildId: \w+\))?$")
_LLVM_SOURCE = re.compile(r" (?=(\S+))\1(?<=\d)$")
_LLVM_UNSYMBOLISED = re.compile(rf"\d+ +(\S+) +{_HEX}(?: (.*?)(?: \+ \d+)?)?$")
_LLDB = re.compile(rf"[\s*]*frame #\d+: (?:{_HEX} ?)?(?:([^`]+)`)?(.*)")
_GLIBC = re.compile(rf"\s*+([^()]++)\(([\w$.]*)(?:\+{_HEX})?\) ?\[{_HEX}\]$")
_RUST = re.compile(rf"\s*\d+: +(?:{_HEX} - )?([\w<].*)")
_JULIA_NATIVE = re.compile(
    r"(?:Exception: \w+ at \w+ -- )?(\S++) at ([A-Za-z]:\\.+?|\S+?)"
    r"(?::\d+( \[inlined\])?| \(unknown line\))$"
)
_JULIA = re.compile(r"\s*\[\d+\] (?!signal )([^\s(]+(?: expansion| scope)?)")
_FORMS = (_NUMBERED, _LLDB, _GLIBC, _LLVM_UNSYMBOLISED, _JULIA_NATIVE, _RUST, _JULIA)
_ANY_FORM = re.compile("|".join(form.pattern for form in _FORMS))
# The forms that nothing but a backtrace has.
_CERTAIN = re.compile(
    rf"\s*+(?:#\d+ +(?:{_HEX} |\S.* \(.*\) (?:at|from) \S+$)|(?:\* )?frame #\d+: "
    rf"|\d+(?:: +(?:{_HEX} - |(?:__rustc::)?rust_begin_unwind|\w+::\S+$)| +\S+ +{_HEX} )"
    rf"|[^\s()]++(?:\([\w$.]*\+{_HEX}\) ?\[{_HEX}\]$"
    r"| at \S+(?: \(unknown line\)|\.(?:jl|cpp|c|h):\d+(?: \[inlined\])?)$))"
)
_NUMBER = re.compile(r"[\s*]*(?:frame )?#?(\d+)\b")
_THREAD = re.compile(r"Thread (\d+) \(.*\):$|\s*(\*)? ?thread #\d+")
_INTERRUPTED = re.compile(r"(?:received|stop reason =) signal SIG(?:INT|STOP|ALRM)")
_STOPPED_THREAD = re.compile(r"Thread (\d+) .*received signal")

# What stands between the fault and the code that reports it.
_MACHINERY = re.compile(
    r"_*(?:GI_+)?(?:pthread_kill\w*|raise|gsignal|abort|kill|assert\w*|libc_message\w*|restore_rt"
    r"|sigtramp|sigaction|kernel_rt_sigreturn|nl_load_domain|malloc_printerr|backtrace)$"
    r"|llvm::(?:sys::(?:PrintStackTrace|RunSignalHandlers|CleanupOnSignal)|report_fatal_error"
    r"|report\w+Error|llvm_unreachable_internal)|FatalErrorHandler|LLVMErrorHandler$"
    r"|(?:PrintStackTrace|CrashRecovery)?SignalHandler$|(?:llvm::)?CrashRecoveryContext\w*::Handle"
    r"|(?:std|core)::(?:panicking|panic|backtrace\w*|sys::backtrace|rt::panic\w*)\b"
    r"|std::(?:process::abort|sys::.*abort_internal|sys::stdio|io::Write)|core::fmt::write$"
    r"|core::(?:option|result)::\w+_failed|(?:__rustc::)?rust_(?:begin_unwind|panic)$"
    r"|rustc_driver_impl::(?:signal_handler|install_ice_hook)|rustc_middle::util::bug"
    r"|rustc_errors::.*(?:emit_producing|bug$)|rustc_middle::ty::context::tls"
)
_THREAD_START = re.compile(
    r"_*(?:libc_start\w*|start|start_thread|thread_start|clone3?|pthread_start|call_init)$"
    r"|harness_fork"
    r"|ffi_call"  # the worker's Python
    r"|std::sys::backtrace::__rust_begin_short_backtrace|std::rt::lang_start"
)
_SYSTEM_LIBRARY = re.compile(
    r"(?i:libc|libpthread|ld-linux|libsystem_\w+|linux-vdso|ntdll|ucrtbase|msvcrt|kernel\w+)[-.]"
)
# Code that is the same under every bug: a standard library's, and LLVM's casts and containers.
_STANDARD = re.compile(
    r"alloc::|operator\(\)$|llvm::(?:\w*cast\w*|isa\w*|Cast\w+|Small\w+|Dense\w+|ArrayRef|\w*ilist\w*)\b"
)
_STANDARD_PLACE = re.compile(r"/include/c\+\+/|/library/(?:core|std|alloc)/")
_JULIA_BASE = re.compile(r"(?:\./)?(?:\w+/)?\w+\.jl$|.*/(?:stdlib|julia/base)/")
_GLUE = re.compile(r"operator\(\)|lambda|applyChainRule")
_NOT_ENZYME = re.compile(r"(?:llvm|std|__gnu_cxx|__cxxabiv1)::|operator |_")
_ENZYME_PLACE = re.compile(
    r"(?:^|/)(?:lib|LLVM|Clang|LLD)Enzyme[^/]*$|(?:^|/)Enzyme/[\w/]+\.(?:cpp|h)$"
)
_ENZYME_NAME = re.compile(
    r"(?:Enzyme\w*|\w*GradientUtils|CacheUtility|AdjointGenerator|PreProcessCache|ActivityAnalyzer"
    r"|Type(?:Analyzer|Analysis|Results|Tree)|ConcreteType|DifferentialUseAnalysis|Trace(?:Utils"
    r"|Generator)|InstructionBatcher|MustExitScalarEvolution|TruncateGenerator)::"
)


@dataclass(frozen=True, slots=True)
class Frame:
    # Demangled, without parameters; empty when unknown.
    function: str
    # The library or the source file, where the trace gives one.
    place: str = ""
    # A C++ function that is neither static nor in a namespace: Enzyme has many, and LLVM none.
    global_cxx: bool = False
    inlined: bool = False

    @property
    def in_enzyme(self) -> bool:
        if not self.function or _NOT_ENZYME.match(self.function):
            return False
        if _ENZYME_NAME.match(self.function) or _ENZYME_PLACE.search(self.place):
            return True
        return self.global_cxx and "enzyme" in self.place.lower()

    @property
    def in_system(self) -> bool:
        return bool(_SYSTEM_LIBRARY.match(self.place.rpartition("/")[2]))

    @property
    def is_standard(self) -> bool:
        in_base = self.inlined and _JULIA_BASE.match(self.place)
        return bool(in_base or _STANDARD.match(self.function) or _STANDARD_PLACE.search(self.place))

    def __str__(self) -> str:
        return self.function or f"?? ({self.place.rpartition('/')[2] or 'unknown'})"


def crashing_thread(lines: Sequence[str]) -> tuple[Frame, ...]:
    """Innermost first, from the fault to the start of its thread. Empty without a backtrace."""
    frames = [frame for line in _thread_lines(lines) if (frame := parse_frame(line))]
    start, past_handler = 0, False
    for index, frame in enumerate(frames):
        if _THREAD_START.match(frame.function):
            break
        unknown = not frame.function and (frame.in_system or not frame.place)
        if unknown or _MACHINERY.match(frame.function):
            start = index + 1
            past_handler |= frame.in_system
        elif frame.function or past_handler:
            break
    frames = frames[start:]
    end = next((i for i, f in enumerate(frames) if _THREAD_START.match(f.function)), len(frames))
    frames = frames[:end]
    while frames and not frames[-1].function:
        frames.pop()
    return tuple(frames)


def culprit(frames: Sequence[Frame]) -> Frame | None:
    """The frame that names a crash. Above Enzyme's first, a memory error wanders."""
    named = [frame for frame in frames if frame.function]
    own = (f for f in named if not f.in_system and not re.match(r"std::|core::|_", f.function))
    return next((f for f in named if f.in_enzyme), None) or next(own, None)


def telling(frames: Sequence[Frame]) -> Frame | None:
    """The `culprit`, passing over a standard library's frames where there are others."""
    return culprit([frame for frame in frames if not frame.is_standard]) or culprit(frames)


def caller(frames: Sequence[Frame]) -> Frame | None:
    """The function of Enzyme's that called the innermost frame's, directly or not."""
    # One function may be spelt with its class or, where it is inlined, without.
    innermost = frames[0].function.rpartition("::")[2]
    others = (frame for frame in frames if frame.function.rpartition("::")[2] != innermost)
    return next((f for f in others if f.in_enzyme and not _GLUE.search(f.function)), None)


def is_whole(frames: Sequence[Frame]) -> bool:
    """False where the unwinder gave up early, as it does on a stack that has been overwritten."""
    outer = re.compile(r"main$|llvm::(?:legacy::)?PassManager\w*::run$|rustc_")
    ends = (f.in_enzyme or outer.match(f.function) or f.place.endswith(".jl") for f in frames)
    return len(frames) > MOST_FRAMES or any(ends)


def shown(frames: Iterable[Frame]) -> tuple[str, ...]:
    """One line for each frame, or for each run of like frames."""
    runs = ((name, len(list(run))) for name, run in groupby(map(str, frames)))
    return tuple(name if size == 1 else f"{name} (x{size})" for name, size in runs)[:MOST_FRAMES]


def parse_frame(line: str) -> Frame | None:
    if found := _NUMBERED.match(line):
        return _numbered(found[3], from_gdb=bool(found[2] or not found[1]))
    if found := _LLDB.match(line):
        name = re.sub(r"(?: \+ \d+| at \S+)?(?: \[\w+\])*$", "", found[2])
        return _frame(name.rpartition(" [inlined] ")[2], found[1] or "")
    if found := _GLIBC.match(line) or _LLVM_UNSYMBOLISED.match(line):
        return _frame(found[2] or "", found[1])
    if found := _JULIA_NATIVE.match(line):
        # Julia numbers each function that it compiles.
        name = re.sub(r"((?:julia|japi\d|jfptr)_.*)_\d+(?:wrap|_inner)*(?:_\d+)?$", r"\1", found[1])
        return replace(_frame(name, found[2].replace("\\", "/")), inlined=bool(found[3]))
    if found := _RUST.match(line):
        return _frame(found[1], "")
    if found := _JULIA.match(line):
        return Frame(found[1])
    return Frame("") if line.startswith("unknown function (ip") else None


def _numbered(text: str, from_gdb: bool) -> Frame:
    if found := _LLVM_LIBRARY.search(text):
        return _frame(text[: found.start()], found[1])
    if from_gdb and " (" in text:
        place = re.search(r"\) (?:at|from) ([^()]+?)(?::\d+)?$", text)
        return _frame(re.split(r" \((?=\)|\w+=|\.\.\.)", text)[0], place[1] if place else "")
    if found := _LLVM_SOURCE.search(text):
        return _frame(text[: found.start()], found[1].partition(":")[0])
    return _frame(text, "")


def _frame(name: str, place: str) -> Frame:
    if name in ("", "??", "<unknown>", "<signal handler called>") or name.startswith("___lldb_"):
        return Frame("", place)
    return Frame(bare_name(demangle(name)), place, bool(re.match(r"_Z\d", name)))


def _thread_lines(lines: Sequence[str]) -> Sequence[str]:
    """Where a debugger listed several threads, the lines of the one that stopped."""
    headings = [(i, found) for i, line in enumerate(lines) if (found := _THREAD.match(line))]
    if not headings:
        return lines
    stopped = next((found[1] for line in lines if (found := _STOPPED_THREAD.match(line))), None)
    ends = [index for index, _ in headings[1:]] + [len(lines)]
    threads = [(found, lines[i:end]) for (i, found), end in zip(headings, ends, strict=True)]
    marked = [body for found, body in threads if found[2] or (stopped and found[1] == stopped)]
    # An interrupt lands on any thread, so its mark says nothing about where a process hangs.
    if marked and not any(_INTERRUPTED.search(line) for line in lines):
        # lldb shows the top frame when it stops, and the whole thread when asked.
        return max(marked, key=lambda body: sum("#" in line for line in body))
    return max((body for _, body in threads), key=_activity)


def _activity(lines: Sequence[str]) -> tuple[bool, bool, int]:
    """Ranks the threads of a process that hangs, where none is marked."""
    frames = [frame for line in lines if (frame := parse_frame(line))]
    waits = any(
        re.search(r"futex|_wait|^syscall$|join|poll|^_*read$", f.function) for f in frames[:3]
    )
    return any(frame.in_enzyme for frame in frames), not waits, len(frames)


def starts_backtrace(line: str) -> re.Match[str] | None:
    """Whether `line` is surely a frame, even with nothing above it."""
    return _CERTAIN.match(line)


def restarts(first: str, lines: Sequence[str], line: str) -> bool:
    """Whether the frame `line` begins a new backtrace, after one of `first` and `lines`."""
    recent = [first, *lines[-3:]]
    numbers = [int(found[1][:9]) for s in (*recent, line) if (found := _NUMBER.match(s))]
    if len(numbers) < 2 or not _NUMBER.match(line) or line == first:
        return False
    return numbers[-1] <= numbers[-2] and not any(map(_THREAD.match, recent))


def looks_like_frame(line: str) -> bool:
    """Whether `parse_frame` would read it, without the cost of demangling."""
    return bool(_ANY_FORM.match(line))

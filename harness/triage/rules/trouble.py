"""The last resort, for a line that speaks of failure in words that no other rule knows."""

from harness.model.results import Kind
from harness.triage.rules.model import Cause, Role, Rule, message

# A warning, a quotation of source or of a command, a list, or CMake's and configure's probing.
_NOT_NEWS = (
    r"(?!(?i:\W*+(?:\S+: )?(?:warn(?:ing)?|note|help|remark|info|debug|hint)\b)"
    r"|[-+$=|;/%@\"]|\d+(?::| +\|)|# |checking |(?:Compiling|Running|Checking|Run|RUN:|command:) )"
)
_ALONE = r"(?<![\w/.:=`'\"-])(?<!\b0 )(?<!\b0 tests )(?<!\b[Nn]o )(?<![Ee]xpected )(?<!dly )"
_WHOLE = r"(?![\w/=`'\"-]|\.\w| *[:=] *(?:0|[-+]?\d*\.\d+\S*|\de-\d+)(?:\W|$))"
_JULIA_TRACE = "a Julia stack trace, without its error"

RULES = (
    Rule(
        Kind.UNRECOGNISED,
        ("rror", "atal", "anic: ", "ERROR", "FAIL", "FATAL", "FAULT", "failed with", "core dumped"),
        rf"^{_NOT_NEWS}(?:(?:\S+: ){{0,2}}(?i:(?:fatal |internal |CMake )?error|fatal|panic)"
        r"(?: \w+\d+| at \S+ \(\w+\))?:(?! *[-+]?[\d.]+(?:e[-+]?\d+)?(?:$|[,;%]))"
        rf"|.*{_ALONE}(?:ERROR|FAILED|FAIL|FATAL|FAULT|failed with|core dumped){_WHOLE})",
        message,
        Role.TROUBLE,
        "frobnicate: fatal: out of cheese",
    ),
    Rule(
        Kind.UNRECOGNISED,
        (" failed",),
        rf"^{_NOT_NEWS}.*(?:^|[,;:] )[1-9]\d* (?:tests? )?failed\b",
        message,
        Role.SUMMARY,
        "Tests: 2 failed, 12 passed",
    ),
    Rule(
        Kind.UNRECOGNISED,
        (
            *("ailed", "ailure", "atal", "borted", "illed", "rashed", "imed out", "error occ"),
            *("Stacktrace", "No such file", "No space", "Permission denied", "ut of memory"),
        ),
        rf"^Stacktrace:$|^{_NOT_NEWS}(?!.*[%@]\w).*{_ALONE}"
        r"(?i:failed|failure|fatal|aborted|killed(?! \d)|crashed|timed out|error occurred"
        rf"|out of memory|No such file|No space left|Permission denied){_WHOLE}",
        message,
        Role.RUMOUR,
        "the link step failed",
    ),
    Rule(
        Kind.UNRECOGNISED,
        (" [inlined]", "] "),
        r"^\s*(?:@ \S+\.jl:\d+ \[inlined\]$|\[\d+\] [^\s(]+\(.*::)",
        lambda _: Cause(_JULIA_TRACE, _JULIA_TRACE),
        Role.RUMOUR,
        "[3] step(x::Float64)",
    ),
)

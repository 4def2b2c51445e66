"""Ordinary failures: a compiler's diagnostic, a check line that misses, a test's own complaint."""

import re

from harness.base.text import one_line
from harness.model.results import Kind
from harness.triage.rules.model import Cause, Role, Rule, Sighting, message, said
from harness.triage.signature import stable

_KINDS = "|".join(kind for kind in Kind if "-" in kind)


def _compile_error(seen: Sighting) -> Cause:
    code, text = seen.match["code"], seen.match["text"]
    return said(f"{code}: {text}" if code else text, seen)


def _check_mismatch(seen: Sighting) -> Cause:
    prefix, problem = seen.match["prefix"] or "CHECK", seen.match["problem"]
    quoted = "".join(seen.after[:1])
    check = one_line(quoted[quoted.find(prefix) :]) if prefix in quoted else ""
    return Cause(
        f"{problem}: `{check or prefix}`", _check_identity(check or f"{prefix}: {problem}")
    )


def _check_identity(check: str) -> str:
    return re.sub(r"(?<=[%!#])[0-9]+\b", "N", check)


def retold(kind: Kind, summary: str) -> Cause:
    """A failure from this harness's own summary of it."""
    if kind is Kind.SIGNAL and (place := re.match(r"(?:SIG\w+|a crash) (in \S+)", summary)):
        return Cause(summary, place[1], kind=kind)
    if kind is Kind.CHECK_MISMATCH and (check := re.search("`(.*)`", summary)):
        return Cause(summary, _check_identity(check[1]), kind=kind)
    # Only a slash that follows a bracket is surely no path's.
    return Cause(summary, ")/".join(map(stable, summary.split(")/"))), kind=kind)


def _julia_test(seen: Sighting) -> Cause:
    text = seen.match["text"] or next(iter(seen.after), "an exception")
    found = next((s for s in seen.after[:2] if re.match("Evaluated:|No exception|Thrown:", s)), "")
    cause = said(text, seen)
    return Cause(one_line(f"{cause.summary}; {found}") if found else cause.summary, cause.identity)


RETOLD = Rule(
    Kind.WRONG_GRADIENT,  # this harness, as lit and pytest show it
    (*(f"{kind}: " for kind in Kind if "-" in kind), "signal: ", "assertion: ", "ice: "),
    rf"^(?P<kind>{_KINDS}|ice|assertion|signal(?=: SIG)): (?P<text>.+)",
    lambda seen: retold(Kind(seen.match["kind"]), seen.match["text"]),
    example="wrong-gradient: d_f gives d(return)/d(x) = 0, but differences give 6",
)

RULES = (
    Rule(
        Kind.CHECK_MISMATCH,
        (": error: ",),
        r": error: (?:(?P<prefix>[\w-]+): )?"
        r"(?P<problem>(?:expected|excluded) string .*|is (?:not )?on the .*)",
        _check_mismatch,
        example="a.ll:6:15: error: CHECK: expected string not found in input\n; CHECK: ret double",
    ),
    Rule(
        Kind.COMPILE_ERROR,  # rustc
        ("error",),
        r"^error(?:\[(?P<code>E\d+)\])?: (?!aborting due to|could not compile|the compiler unexp"
        r"|process didn't exit|test failed|Process completed|compilation failed!"
        r"|test compilation failed|[-+]?[\d.]+(?:e[-+]?\d+)?$)(?P<text>.+)",
        _compile_error,
        example="error[E0425]: cannot find value `y` in this scope",
        first_release=True,
    ),
    Rule(
        Kind.COMPILE_ERROR,  # LLVM's parser and verifier, and clang
        (": error: ",),
        r"^\S.*?(?::\d+:\d+|\.ll|\.bc): error: (?P<text>.+)",
        message,
        example="opt: a.ll:2:8: error: expected type",
        first_release=True,
    ),
    Rule(
        Kind.COMPILE_ERROR,  # LLVM's command line
        ("Unknown command line argument", "unknown pass name"),
        r"(?P<text>(?:Unknown command line argument|unknown pass name) '[^']*')",
        message,
        example="opt: Unknown command line argument '-enzyme-typo'.  Try: 'opt --help'",
        first_release=True,
    ),
    Rule(
        Kind.COMPILE_ERROR,  # the drivers of clang and gcc, and linkers
        ("error: ",),
        r"^(?:\S+:\d+:\d+: fatal|(?:\S*/)?(?:clang|gcc|g\+\+|cc|ld|opt|llc)[\w+.-]*:(?: fatal)?) "
        r"error: (?P<text>.+)",
        message,
        example="demo.c:1:10: fatal error: 'enzyme/enzyme' file not found",
    ),
    Rule(
        Kind.RUN_FAILURE,  # Enzyme's integration tests, and libtest
        ("Assertion Failed: ", "did not panic", "Error: "),
        r"^(?:note: (?=test did not panic)|(?=Assertion Failed: )|Error: (?![-+]?[\d.]+(?:e|$)))"
        r"(?P<text>.+?)(?: at \S+:\d+.*)?$",
        message,
        example="Assertion Failed: fabs( [dx = 0] - [6 = 6] ) > 1e-07 at a.c:9 (int main())",
    ),
    Rule(
        Kind.RUN_FAILURE,  # an exception of Julia's or Python's
        ("Error", "Exception"),
        r"^(?:ERROR: )?(?:LoadError: |nested task error: )*"
        r"(?P<text>[A-Za-z][\w.]*(?:Error|Exception)(?:\{.*?\})?(?:: .+|\(.*| with .+))",
        message,
        example="ERROR: LoadError: BoundsError: attempt to access 2-element Vector at index [3]",
    ),
    Rule(
        Kind.RUN_FAILURE,  # Julia's @test
        ("Expression: ", "Got exception outside"),
        r"^(?:Expression: (?P<text>.+)|Got exception outside of a @test)",
        _julia_test,
        Role.HERALD,
        "Expression: dx ≈ 6.0\nEvaluated: 0.0 ≈ 6.0",
        gives_way=r"^(?!Evaluated|Expression|Got exception)",
    ),
)

"""The syntax of directives' values. Each function raises ValueError with the cause."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from harness.base import limits
from harness.base.errors import did_you_mean
from harness.model.directive_table import CONDITIONS, Spec, lookup
from harness.model.results import Failure, Kind

OPT_LEVELS = ("0", "1", "2", "3", "s", "z")
_VERSIONED = ("enzyme-ad", "llvm", "rustc")
_LTO = ("fat", "thin", "off")
_EDITIONS = ("2015", "2018", "2021", "2024", "future")
_VERSION = r"[0-9]{1,9}(\.[0-9]{1,9}){0,2}"


@dataclass(frozen=True, slots=True)
class Proviso:
    """One term after an `xfail`'s `if`: a fact, or a bound on a tool's version."""

    subject: str
    # `not` or empty for a fact; otherwise one of the comparisons.
    relation: str = ""
    version: str = ""


@dataclass(frozen=True, slots=True)
class KnownFailure:
    kind: Kind
    text: str
    # It is expected only where all of these hold.
    provisos: tuple[Proviso, ...] = ()

    def matches(self, failure: Failure) -> bool:
        former = failure.former_signature
        return (failure.kind is self.kind and self.text in failure.signature) or (
            former.startswith(f"{self.kind}: ") and self.text in former
        )

    def __str__(self) -> str:
        return f'{self.kind} "{self.text}"' if self.text else str(self.kind)


def split_flags(value: str) -> list[str]:
    """As compiletest does: only single quotes group, and a quoted part is its own argument."""
    parts = value.split("'")
    return [flag for at, part in enumerate(parts) for flag in ([part] if at % 2 else part.split())]


def known_failure(value: str) -> KnownFailure:
    if not (found := re.fullmatch(r'([^\s"]+)(?:\s+"(.*)")?(?:\s+if\s+([^"]+))?', value)):
        raise ValueError('takes a kind and a quoted text, as in `xfail: signal "CacheUtility"`')
    # A broken test or toolchain is never the bug under test.
    kinds = [kind.value for kind in Kind if kind not in (Kind.BAD_TEST, Kind.TOOLCHAIN)]
    _one_of(found[1], kinds)
    terms = found[3].split(",") if found[3] else ()
    return KnownFailure(Kind(found[1]), found[2] or "", tuple(map(_proviso, terms)))


def _proviso(term: str) -> Proviso:
    if bound := re.fullmatch(rf"\s*([\w-]+)\s*([<>]=?|[=!]=)\s*({_VERSION})\s*", term):
        _one_of(bound[1], _VERSIONED)
        return Proviso(bound[1], bound[2], bound[3])
    if not (fact := re.fullmatch(r"\s*(?:(not)\s+)?([\w.-]+)\s*", term)):
        raise ValueError(
            f"takes terms such as `not macos` or `llvm>=22`, not `{term.strip()[:80]}`"
        )
    if not lookup(f"only-{fact[2]}"):
        raise ValueError(f"knows no fact `{fact[2][:80]}`{did_you_mean(fact[2][:80], CONDITIONS)}")
    return Proviso(fact[2], fact[1] or "")


def edition(value: str) -> str:
    """The edition to compile with: the lower end of a range."""
    low, is_range, high = (part.strip() for part in value.partition(".."))
    for end in (low, high) if high else (low,):
        if not re.fullmatch(r"20[0-9]{2}|future", end):
            _one_of(end, _EDITIONS)
    if is_range and high and high <= low:
        raise ValueError(f"has the empty range `{value}`; its upper end is left out")
    return low


def _one_of(word: str, known: tuple[str, ...] | list[str]) -> None:
    if word not in known:
        hint = did_you_mean(word[:80], known) or f"; choose from {', '.join(known)}"
        raise ValueError(f"cannot be `{word[:80]}`{hint}")


def _axis(known: tuple[str, ...]) -> Callable[[str], None]:
    def validate(value: str) -> None:
        for word in (words := value.split()):
            _one_of(word, known)
        if len(set(words)) < len(words):
            raise ValueError("names one value twice")

    return validate


def _matching(pattern: str, wanted: str) -> Callable[[str], None]:
    def validate(value: str) -> None:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"takes {wanted}, not `{value[:80]}`")

    return validate


def _compile_flags(value: str) -> None:
    flags = split_flags(value)
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        if flag.partition("=")[0] == "--edition":
            raise ValueError("cannot set the edition; use the `edition` directive")
        if (flag + following if flag == "-C" else flag).startswith("-Cincremental="):
            raise ValueError("cannot set -Cincremental; use the `incremental` directive")


_version = _matching(_VERSION, "a version such as 22 or 1.95.0")
_major = _matching(r"[0-9]{1,9}", "a whole number")
_assignment = _matching(r"[^=]+=.*", "NAME=value")
_variable = _matching(r"[^=]+", "a variable's name")
_ISSUE = r"[\w./-]*#[0-9]+"

NORMALISATION_RULE = r'"([^"]*)"\s+->\s+"([^"]*)"'
_rule = _matching(NORMALISATION_RULE, '"REGEX" -> "REPLACEMENT", with no `"` inside either')

_VALIDATORS: dict[str, Callable[[str], object]] = {
    **{f"normalize-{to}": _rule for to in ("stdout", "stderr", "stderr-32bit", "stderr-64bit")},
    "aux-crate": _matching(r"[^=]+=.+", "NAME=FILE"),
    "autodiff": _matching(r"[^\s,]+(,\s*[^\s,]+)*", "options with commas between, as Enable,NoTT"),
    "compile-flags": _compile_flags,
    "edition": edition,
    "exact-llvm-major-version": _major,
    "exec-env": _assignment,
    "failure-status": _major,
    "ignore-llvm-version": _matching(rf"{_VERSION}(\s*-\s*{_VERSION})?", "a version, or A - B"),
    "known-bug": _matching(rf"unknown|{_ISSUE}(\s*,\s*{_ISSUE})*", "`unknown`, #123 or repo#123"),
    "lto": _axis(_LTO),
    "max-llvm-major-version": _major,
    "max-rust-version": _version,
    "min-llvm-version": _version,
    "min-rust-version": _version,
    "opt-level": _axis(OPT_LEVELS),
    "rustc-env": _assignment,
    "timeout": limits.parse_seconds,
    "unset-exec-env": _variable,
    "unset-rustc-env": _variable,
    "xfail": known_failure,
}


def validate(name: str, value: str, spec: Spec | None = None) -> None:
    spec = spec or lookup(name)
    try:
        ((spec and spec.validate) or _VALIDATORS.get(name, str))(value)
    except ValueError as error:
        raise ValueError(f"`{name}` {error}") from None

"""Comments that were meant for FileCheck, and that it passes over in silence."""

import re
from collections.abc import Sequence

from harness.filecheck.finding import Finding
from harness.filecheck.scan import COMMENT_PREFIXES, SUFFIXES, scan

__all__ = ["Finding", "misspelt"]

_COLUMNS_READ = 400
_SUFFIX = rf"(?:{'|'.join(SUFFIXES)}|COUNT-[0-9]+)"
_SUFFIXED = re.compile(rf"(.+?)(-{_SUFFIX})?")
# A comment's first word. A space may have slipped in before its suffix.
_OPENING = re.compile(
    r"(?:^[ \t]*(?:;+|\*)?|//[/!]?|/\*|[ \t];)[ \t]*"
    rf"(?P<word>[A-Za-z][\w-]{{0,80}}(?: -?{_SUFFIX}(?=:))?)"
    r"(?P<modifier>\{[A-Za-z ,]*\}(?=:))?(?P<colon>[ \t]*:(?!:))?",
    re.ASCII,
)
_PROSE_LABEL = re.compile(
    r"(?:TODO|FIXME|NOTE|NB|SAFETY|HACK|XXX|BUG|WARN|WARNING|ERROR|HELP|EXAMPLE|BEFORE|AFTER"
    r"|GOOD|BAD|XFAIL|REQUIRES|UNSUPPORTED)(?:-|$)",
    re.IGNORECASE,
)
_IR_START = re.compile(
    r"[%@!#]\w|\{\{|\[\[|\}$|[\w.]+:$|(?:define|declare|attributes|ret|br|switch|call|tail|invoke"
    r"|unreachable|alloca|load|store|getelementptr|phi|select|[fi]cmp|f?(?:add|sub|mul)|f(?:div|neg)"
    r"|(?:extract|insert)(?:value|element)|atomicrmw|ptr|void|float|double|i[0-9]+)\b"
)
_IR_MARK = re.compile(r"[%@][\w.\"]|\{\{|\[\[|^\w+ (?:void|float|double|ptr|i[0-9]+)\b")


def misspelt(
    text: str, prefixes: Sequence[str], comments: Sequence[str] = COMMENT_PREFIXES
) -> list[Finding]:
    """`prefixes` are all that the file has, over its revisions, levels and flags."""
    checks = list(scan(text, prefixes, comments))
    findings = [Finding(check.line, check.fault) for check in checks if check.fault]
    obeyed = {check.line for check in checks}
    commented_out = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, comments))}):")
    for number, line in enumerate(text.split("\n"), 1):
        if number in obeyed:
            continue
        line = commented_out.split(line[:_COLUMNS_READ], maxsplit=1)[0]
        for opening in _OPENING.finditer(line):
            in_comment = bool(line[: opening.start("word")].strip())
            # Inside a block comment a line has no leader; in code such a line is a field or label.
            if not in_comment and not opening["word"].startswith("CHECK-"):
                continue
            if message := _judge(opening, line[opening.end() :].strip(), prefixes):
                findings.append(Finding(number, message))
                break
    return sorted(findings)


def _judge(opening: re.Match[str], rest: str, prefixes: Sequence[str]) -> str | None:
    word = opening["word"]
    prefix, suffix = _split(word, prefixes)
    if prefix not in prefixes:
        if opening["colon"]:
            return _unknown(word, prefix, suffix, rest, prefixes)
        if word.startswith("CHECK") and _is_ir(rest) and (meant := _nearest(word, prefixes)):
            return f"FileCheck ignores `{word}`; did you mean `{meant}:`?"
        return None
    if opening["modifier"]:
        return (
            f"FileCheck ignores `{word}{opening['modifier']}:`; its one modifier is `{{LITERAL}}`"
        )
    if opening["colon"]:
        return f"FileCheck ignores `{word} :`; remove the space before the colon"
    if suffix or prefix == "CHECK":
        brief = bool(suffix) and len(rest.split()) < 2 and not rest.endswith(".")
        meant_as_check = brief or rest.startswith(";") or bool(_IR_START.match(rest))
    else:
        meant_as_check = _is_ir(rest)
    return f"FileCheck ignores `{word}` without a colon after it" if meant_as_check else None


def _unknown(word: str, prefix: str, suffix: str, rest: str, prefixes: Sequence[str]) -> str | None:
    """For a word before a colon that is no directive of this file."""
    if _PROSE_LABEL.match(word):
        return None
    # `Check:` and `checks:` open sentences; `CHECk:` does not.
    shouted = sum(map(str.isupper, word)) > 1 and word not in ("CHECKS", "CHECKED")
    meant = _nearest(word, prefixes)
    stem, _, tail = word.partition("-")
    if meant and (shouted or _IR_START.match(rest) or tail.upper() in SUFFIXES):
        return f"FileCheck ignores `{word}:`; did you mean `{meant}:`?"
    if stem == "CHECK" and tail.upper().startswith("COUNT"):
        return f"FileCheck ignores `{word}:`; write the count as in `CHECK-COUNT-2:`"
    if suffix and _split(prefix, prefixes)[1]:
        return f"FileCheck ignores `{word}:`; a directive takes one suffix"
    extends = word.startswith(tuple(f"{known}-" for known in prefixes))
    is_level = re.fullmatch(r"O[0-3sz]", word) and _IR_START.match(rest)
    like_a_prefix = word.isupper() or (len(prefixes) > 1 and not word.istitle())
    if (
        (suffix and " " not in word)
        or stem == "CHECK"
        or (extends and shouted)
        or is_level
        or (like_a_prefix and _is_ir(rest))
    ):
        known = ", ".join(dict.fromkeys(prefixes))
        return (
            f"FileCheck ignores `{word}:`: `{prefix}` names no revision or prefix (here: {known})"
        )
    return None


def _split(word: str, prefixes: Sequence[str]) -> tuple[str, str]:
    parts = None if word in prefixes else _SUFFIXED.fullmatch(word)
    return (parts[1], parts[2] or "") if parts else (word, "")


def _is_ir(text: str) -> bool:
    return bool(_IR_START.match(text) and _IR_MARK.search(text))


def _nearest(word: str, prefixes: Sequence[str]) -> str | None:
    """The directive that `word` is a slip for: its prefix and its suffix must each be near."""
    from difflib import SequenceMatcher

    def likeness(one: str, other: str) -> float:
        return SequenceMatcher(None, one.upper(), other.upper()).ratio()

    if word in SUFFIXES:
        return f"CHECK-{word}"
    prefix, suffix = _split(word, prefixes)
    for other in (prefix.removeprefix("CHECK-"), prefix.removesuffix("-CHECK")):
        if other in prefixes:
            return other + suffix
    glued = re.fullmatch(rf"(.+?)[-_ ]*({_SUFFIX})", word)
    readings = [
        (word, ""),
        glued.groups() if glued else re.split(r"[-_ ]+(?=[^-_ ]+$)", word, maxsplit=1),
    ]
    candidates = []
    for head, *tails in readings:
        tail = "".join(tails)
        endings = [tail] if re.fullmatch(rf"{_SUFFIX}|", tail) else SUFFIXES
        for known in prefixes:
            if abs(len(known) - len(head)) <= 2 and (near := likeness(head, known)) >= 0.8:
                scored = ((likeness(tail, ending), ending) for ending in endings)
                candidates += [
                    (near + score, f"{known}-{ending}".removesuffix("-"))
                    for score, ending in scored
                    if score >= 0.65
                ]
    return max(candidates)[1] if candidates else None

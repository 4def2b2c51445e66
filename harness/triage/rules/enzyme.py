"""What Enzyme says when it gives up, through rustc, clang, opt or Enzyme.jl."""

import re
from itertools import takewhile

from harness.model.results import Kind
from harness.triage.dumps import IR_LINE, TABLE_LINE
from harness.triage.rules.linking import unloadable
from harness.triage.rules.model import Cause, Role, Rule, Sighting
from harness.triage.signature import readable, stable, without_ir

# Complaints that Enzyme prints under a heading, or under none.
_COMPLAINT = (
    r"Illegal (?:update\w+|orIn|replace ficticious phi)|bad enzyme_type|Mismatched activity for"
    r"|Cannot deduce (?:single |adding )?type|cannot handle (?:\(\w+\) )?unknown "
    r"|No (?:augmented forward pass|forward mode derivative|reverse pass) found"
    r"|No create nofree of|unhandled, create no free|Active atomic inst not yet"
)
_PREAMBLE = re.compile(r"\s*(?:Current scope|in Mode: |F: |L:|(?:old|new)Func|module:)")
# Enzyme.jl's headings and advice, which every error of one class shares.
_HEADING = re.compile(
    r"\s*(?:Enzyme (?:cannot deduce type$|(?:execution|compilation) failed|cannot statically prove)"
    r"|Please open an issue|To toggle |This usually indicates|Ideally, remove|Failure within method"
    r"|Hint: |Caused by:|in expression starting)"
)
_JULIA = r"(?:ERROR: )?(?:LoadError: |nested task error: )*"


def _enzyme_error(seen: Sighting) -> Cause:
    lines = [seen.match["text"].removeprefix("Enzyme: ")]
    lines += takewhile(lambda line: line != "Stacktrace:", seen.after)
    # The cause may follow a whole function's IR.
    prose = [i for i, s in enumerate(lines) if not IR_LINE.match(s) and not _PREAMBLE.match(s)]
    where = f" at {seen.frames[0]}" if seen.frames else ""
    former = stable(without_ir(_at(lines, prose[0])), seen.names) if prose else ""
    if not (prose := [i for i in prose if not TABLE_LINE.match(lines[i])]):
        summary = f"Enzyme gave up{where}; the log does not say why"
        return Cause(summary, f"no message{where}", True, former=former)
    index = prose[0]
    if _HEADING.match(lines[index]):
        known = (i for i in prose if re.match(rf"\s*(?:{_COMPLAINT})", lines[i]))
        is_advised = re.search("illegal|statically prove", lines[index])
        other = (i for i in prose if not _HEADING.match(lines[i]) and not is_advised)
        index = next(known, None) or next(other, index)
    text = _at(lines, index).removeprefix("Enzyme: ")
    # A value within a sentence is no tail.
    text = text if re.search(r", (?:found|type) [^%@]*[%@].* - ", text) else without_ir(text)
    return Cause(readable(text), stable(text, seen.names), former=former)


def _at(lines: list[str], index: int) -> str:
    text = lines[index].strip()
    if text.endswith(("unknown intrinsic", "unknown instruction")):
        text += "  " + "".join(lines[index + 1 : index + 2])
    return text


def is_more_of(text: list[str], line: str) -> bool:
    """Whether `line` is a subheading of the Enzyme error in `text`, or its awaited complaint."""
    if _PREAMBLE.match(line) or _HEADING.match(line):
        return True
    if not re.match(rf"\s*(?:{_COMPLAINT})", line):
        return False
    own = text[0].partition("Enzyme: ")[2]
    is_told = bool(own) and not (IR_LINE.match(own) or _PREAMBLE.match(own))
    is_told |= any(said == "Stacktrace:" or re.search(_COMPLAINT, said) for said in text)
    return "Illegal orIn" in line or not is_told


RULES = (
    Rule(
        Kind.TOOLCHAIN,
        ("autodiff backend", "symbol lookup error", "error while loading shared", "not loaded: "),
        r"(?P<text>(?:failed to load our autodiff backend|autodiff backend not found"
        r"|symbol lookup error|error while loading shared libraries|Library not loaded).*)",
        unloadable,
        example="error: autodiff backend not found in the sysroot",
        first_release=True,
    ),
    Rule(
        Kind.TOOLCHAIN,
        ("load passes from", "Could not load library", "unknown pass name 'enzyme'", "toolchain '"),
        r"(?P<text>(?:Failed to load passes from|Could not load library|unknown pass name 'enzyme'"
        r"|toolchain '[^']*' is not installed).*)",
        unloadable,
        example="opt: unknown pass name 'enzyme'",
        first_release=True,
    ),
    Rule(
        Kind.ENZYME_ERROR,
        ("Enzyme: ",),
        r"\berror: (?:.*?: )??Enzyme: (?P<text>.*)",
        _enzyme_error,
        example="error: demo.c:3:1: in function f void (): Enzyme: No reverse pass found for g",
        first_release=True,
    ),
    Rule(
        Kind.ENZYME_ERROR,  # pasted from the middle of that line
        ("Enzyme: ",),
        r"^(?:\S+: )?in function .*?: Enzyme: (?P<text>.*)",
        _enzyme_error,
        example="in function f void (): Enzyme: No reverse pass found for g",
    ),
    Rule(
        Kind.ENZYME_ERROR,  # Enzyme.jl
        ("ERROR: ",),
        r"^ERROR: (?:LoadError: )?(?:Enzyme[\w.]*(?:Error|Exception): |(?=Current scope|Enzyme))"
        r"(?:Enzyme (?:execution|compilation) failed\.$)?(?P<text>.*)",
        _enzyme_error,
        example="ERROR: Enzyme execution failed.\nEnzyme: unhandled forward for jl_eqtable_get",
        first_release=True,
    ),
    Rule(
        Kind.ENZYME_ERROR,  # Enzyme.jl, in a test set or a task
        ("Enzyme", "Exception: ", "Current scope"),
        rf"^{_JULIA}(?:(?:Enzyme[\w.]*|Illegal\w+|NoDerivative|NoShadow)(?:Error|Exception): "
        r"|(?=Current scope:|Enzyme (?:execution|compilation) failed|Enzyme cannot deduce type))"
        r"(?:Enzyme (?:execution|compilation) failed\.$)?(?P<text>.*)",
        _enzyme_error,
        Role.ECHO,
        "EnzymeNoDerivativeError: No augmented forward pass found for tgamma",
    ),
    Rule(
        Kind.ENZYME_ERROR,
        (
            *("Illegal ", "bad enzyme_type", "Mismatched activity", "Cannot deduce", " unknown "),
            *(" found for", "create no", "Active atomic"),
        ),
        rf"^\s*(?:Enzyme: )?(?P<text>(?:{_COMPLAINT}).*)",
        _enzyme_error,
        example="Illegal updateAnalysis prev:{[-1]:Pointer} new: {[-1]:Integer}",
        gives_way=r"Assertion \W*(?:0|false)\b|UNREACHABLE"
        r"|(?:LLVM \w+|backend): .*(?:llegal|Canonicalization)",
    ),
)

"""A Rust build in words: what it asks of Enzyme, and how to make it by hand."""

import re
import shlex

from harness.job import Job
from harness.languages.rust import invocation
from harness.pipelines import rustc_flags
from harness.pipelines.build import Build
from harness.seams import Intent

_ATTRIBUTE = re.compile(r"^[ \t]*#\[(?:\w+::)*autodiff_(?:forward|reverse)\b", re.M)
_LIBRARY = re.compile(r'^[ \t]*#!\[crate_type *= *"(r?lib|dylib)"', re.M)


def intent(job: Job, build: Build) -> Intent:
    assert build.call
    text, line, obstacle = job.case.text, None, ""
    # Under a `cfg`, the derivative may be meant to be missing from this revision.
    if (attribute := _ATTRIBUTE.search(text)) and not re.search(r"#!?\[cfg\(", text):
        line = text.count("\n", 0, attribute.start()) + 1
    types = [*rustc_flags.values(build.call.arguments, "--crate-type"), *_LIBRARY.findall(text)]
    if library := next((name for name in types if name in ("lib", "rlib", "dylib")), None):
        obstacle = f"rustc runs Enzyme for a bin, cdylib or staticlib, not for crate type {library}"
    return Intent(line, obstacle)


def recipe(job: Job, build: Build) -> str:
    case, arguments = job.case, build.call.arguments if build.call else ()
    # The flags that change what is compiled, without compiletest's many that do not.
    common = [flag for flag in arguments if flag == "-O" or "--emit=" in flag]
    flags = [*common, *invocation.revision_flags(case)[:2] * bool(case.revision)]
    flags += [flag for flag in invocation.test_flags(job, case) if flag not in common]
    return "RUSTC_BOOTSTRAP=1 " + shlex.join(["rustc", case.path.name, *flags])

"""A whole language in one file. `python -m harness.tests.support.toy ARGUMENT...` runs the harness
with it.

A test is a function of x in postfix, and then what its slope must be: `x x * sin | 2.0 -2.61`.
"""

import sys

from harness import api, cli
from harness.languages.llvm import enzyme_input, intent, link, recipe  # noqa: F401
from harness.model.directive_table import Form, Spec
from harness.pipelines.build import Module

ROW = api.LanguageRow("toy", "harness.tests.support.toy", (".toy",), "#")
DIRECTIVES = {"within": Spec(Form.VALUE, validate=float)}

_OPERATORS = {"*": "fmul", "+": "fadd"}
_PROGRAM = """\
declare double @__enzyme_autodiff(...)
declare double @llvm.fabs.f64(double)
{declared}
define double @f(double %x) {{
{body}
}}
define i32 @main() {{
  %slope = call double (...) @__enzyme_autodiff(ptr @f, double {at:e})
  %error = fsub double %slope, {slope:e}
  %size = call double @llvm.fabs.f64(double %error)
  %wrong = fcmp ugt double %size, {within:e}
  %status = zext i1 %wrong to i32
  ret i32 %status
}}
"""


def tools(toolchain):
    return ()


def inputs(case):
    return ()


def build(job, goal, source=None):
    (path := job.folder / "toy.ll").write_text(_translate(job.case, source))
    return job.differentiate(Module(path), job.folder / "out.ll")


def derivatives(job, build):
    raise api.Unsupported("a toy test has no driver")


def _translate(case, source):
    text = source.read_text() if source else case.text
    words, claim = next(line for line in text.split("\n") if line[:1] != "#").split("|")
    stack, lines, called = [], [], set()
    for number, word in enumerate(words.split()):
        if word in _OPERATORS:
            lines.append(f"%v{number} = {_OPERATORS[word]} double {stack.pop()}, {stack.pop()}")
        elif word != "x":
            lines.append(f"%v{number} = call double @{word}(double {stack.pop()})")
            called.add(f"declare double @{word}(double)")
        stack.append("%x" if word == "x" else f"%v{number}")
    at, slope = map(float, claim.split())
    within = float(item.value) if (item := case.directives.last("within")) else 0.01
    body = "\n".join([*lines, f"ret double {stack.pop()}"])
    return _PROGRAM.format(declared="\n".join(called), body=body, at=at, slope=slope, within=within)


if __name__ == "__main__":
    api.LANGUAGES.append(ROW)
    sys.exit(cli.main())

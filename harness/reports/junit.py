"""JUnit XML, in the subset that Jenkins, GitLab and GitHub's report actions all read."""

from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from harness.reports import terminal
from harness.results import Kind, Result, Run, Verdict
from harness.text import one_line, printable

# The test could not be judged, as against being judged wrong.
_ERRORS = (Kind.BAD_TEST, Kind.TOOLCHAIN, Kind.UNRECOGNISED)


def render(run: Run) -> str:
    suites: dict[str, list[Element]] = {}
    for test in run.tests:
        suites.setdefault(_suite_of(test.id), []).append(_case(test))
    if run.stopped:
        suites.setdefault("harness", []).append(_fault(f"the run was {run.stopped}"))

    everything = [case for cases in suites.values() for case in cases]
    root = Element("testsuites", {"name": "autodiff-harness", **_totals(everything)})
    del root.attrib["skipped"]  # Jenkins' schema has it on a suite only
    for name, cases in suites.items():
        suite = SubElement(root, "testsuite", {"name": name, **_totals(cases)})
        suite.append(_properties(run))
        suite.extend(cases)
    for element in root.iter():
        element.text = element.text and printable(element.text)
        element.attrib = {key: printable(value) for key, value in element.attrib.items()}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _suite_of(test_id: str) -> str:
    folder, slash, _ = test_id.partition("/")
    return folder if slash else "tests"


def _case(test: Result) -> Element:
    case = Element("testcase", classname=_suite_of(test.id), name=test.id)
    case.set("time", f"{test.seconds:.3f}")
    failure = test.failure
    message = one_line(test.reason or (failure.summary if failure else ""))
    if test.verdict.fails_run:
        tag = "error" if failure and failure.kind in _ERRORS else "failure"
        kind = failure.kind if failure and test.verdict is Verdict.FAIL else test.verdict
        SubElement(case, tag, type=kind, message=message).text = terminal.details(test)
    elif test.verdict is Verdict.XFAIL:
        SubElement(case, "skipped", message=f"known failure: {message}")
    elif test.verdict is Verdict.SKIP:
        SubElement(case, "skipped", message=message)
    return case


def _fault(message: str) -> Element:
    case = Element("testcase", classname="harness", name=message, time="0")
    SubElement(case, "error", type="incomplete", message=message)
    return case


def _totals(cases: Sequence[Element]) -> dict[str, str]:
    tags = [child.tag for case in cases for child in case]
    return {
        "tests": str(len(cases)),
        "failures": str(tags.count("failure")),
        "errors": str(tags.count("error")),
        "skipped": str(tags.count("skipped")),
        "time": f"{sum(float(case.attrib['time']) for case in cases):.3f}",
    }


def _properties(run: Run) -> Element:
    toolchain = run.toolchain
    facts = {"toolchain": toolchain.name, "fingerprint": toolchain.fingerprint}
    properties = Element("properties")
    for name, value in {**toolchain.versions, **facts}.items():
        SubElement(properties, "property", name=name, value=value)
    return properties

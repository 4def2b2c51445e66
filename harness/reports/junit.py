"""JUnit XML, in the subset that Jenkins, GitLab and GitHub's report actions all read."""

from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from harness.base.errors import Exit
from harness.base.text import one_line, printable
from harness.gate.compare import Difference
from harness.gate.rules import Ruling
from harness.gate.standing import Standing, State
from harness.model.results import Kind, Result, Run, Verdict
from harness.reports import comparison, terminal

# The test could not be judged, as against being judged wrong.
_ERRORS = (Kind.BAD_TEST, Kind.TOOLCHAIN, Kind.UNRECOGNISED)


def render(run: Run, ruling: Ruling | None = None) -> str:
    """Under a ruling, just what blocks is a failure."""
    blocking = {difference.id: difference for difference in ruling.blocking} if ruling else {}
    everything = [
        _blocked(blocking.pop(test.id))
        if test.id in blocking
        else _case(test, excused=bool(ruling))
        for test in run.tests
    ]
    everything += map(_blocked, blocking.values())
    if run.stopped:
        everything.append(_fault(f"the run was {run.stopped}"))
    elif ruling and ruling.status is Exit.NO_TEST_RAN:
        everything.append(_fault(ruling.conclusion))

    suites: dict[str, list[Element]] = {}
    for case in everything:
        suites.setdefault(case.attrib["classname"], []).append(case)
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


def _named(test_id: str, seconds: float) -> Element:
    folder, slash, _ = test_id.partition("/")
    suite = folder if slash else "tests"
    return Element("testcase", classname=suite, name=test_id, time=f"{seconds:.3f}")


def _blocked(difference: Difference) -> Element:
    test = difference.new
    case = _named(difference.id, test.seconds if test else 0)
    parts = (difference.change, comparison.cause(difference), comparison.remark(difference))
    message = one_line(": ".join(filter(None, parts)))
    failure = SubElement(case, "failure", type=difference.change, message=message)
    failure.text = terminal.details(test) if test else None
    return case


def _case(test: Result, *, excused: bool) -> Element:
    case = _named(test.id, test.seconds)
    failure = test.failure
    message = one_line(test.reason or (failure.summary if failure else ""))
    if test.verdict.fails_run and not excused:
        tag = "error" if failure and failure.kind in _ERRORS else "failure"
        kind = failure.kind if failure and test.verdict is Verdict.FAIL else test.verdict
        SubElement(case, tag, type=kind, message=message).text = terminal.details(test)
    elif Standing.of(test).state is State.FAILS and test.verdict is not Verdict.PASS:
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

import base64
import hashlib
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.base import limits
from harness.base.errors import Exit
from harness.gate import rules
from harness.gate.bisect import Finding, Seen, Sighting, Turn
from harness.gate.compare import compare
from harness.gate.ratio import Ratio
from harness.gate.timing import Timed, Timing
from harness.model.results import (
    CheckState,
    Evidence,
    Failure,
    Judged,
    Kind,
    Shard,
    Style,
    ToolchainInfo,
)
from harness.reports import bisection, comparison, github, html, junit, terminal, timing
from harness.reports.html import grid
from harness.tests.support import samples
from harness.tests.support.runs import result, run, run_of

PIECES = [
    *("<script>alert(1)</script>", "</style>", "]]>", "<!--", '" onload="x', "'", "&", "%0A", ","),
    *("\n::error::x", "\r::stop-commands::x", "##[error]x", "\n\n![x](y)", "```", "|", "\t", "#"),
    *("\0", "\x1b[31m", "\x9b", "\u202e", "\u2028", "\ud800", "\uffff", "\n"),
]
HOSTILE = "".join(PIECES)
RAW = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u202e\ud800-\udfff\uffff]")


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    @property
    def shape(self):
        """What a parser makes of it, less the rows that a line break in the text adds."""
        return {(tag, name) for tag, attrs in self.tags for name in ("", *attrs)}


def everything(text):
    """Each report, with `text` in every field that a test or a compiler can fill."""
    evidence = tuple(Evidence(text, text, style) for style in Style)
    failure = Failure(Kind.ICE, text, text, (text,), evidence, line=3)
    fields = {"reason": text, "path": text, "notes": (text,), "seconds": 1.0}
    fields["checks"] = {text: CheckState.FAILED}
    fields["derivatives"] = (
        Judged(text, CheckState.FAILED, reason=text, failure=failure, path=text, line=2),
        Judged(f"{text}2", CheckState.PASSED, 3, path=text, branches=(1, 2), unreached=(text,)),
    )
    toolchain = ToolchainInfo(text, text, text, text, {text: text}, (text,))
    old = run(result(text, "pass", derivative_ir="old", test_hash="1"), result(f"{text}2", "pass"))
    tests = (
        result(text, "fail", failure=failure, derivative_ir=text, test_hash="2", **fields),
        result(f"{text}3", "skip", **fields),
    )
    new = run(*tests, toolchain=toolchain, filecheck=text)
    ruling = rules.of_gate(compare(old, new))
    timed = (Timed(text, (1, 2), (2, 3)),)
    measured = Timing(toolchain, toolchain, 2, timed, {text: text}, Ratio(2, 1.5, 3), (text,))
    step = Sighting(text, Seen.FAILS, text)
    finding = Finding(text, text, Turn.BROKE, step, step, (step,), (), (text,))
    return {
        "html": [html.render(new), html.render(new, ruling), html.render_timing(measured)],
        "summary": [github.summary(new), github.summary(new, ruling), github.trouble(text, text)],
        "junit": [junit.render(new), junit.render(new, ruling)],
        "commands": [*github.annotations(new), *github.annotations(new, ruling)],
        "terminal": [
            comparison.render(ruling, verbose=True),
            terminal.summary(new),
            timing.render(measured),
            bisection.render(finding),
            bisection.step(step, text),
        ],
    }


def assert_stays_text(text):
    reports, plain = everything(f"a{text}"), everything("a\nb\tc\n+d")
    for report in (one for group in reports.values() for one in group):
        assert not RAW.search(report)
    for kind in ("html", "summary"):
        for report, harmless in zip(reports[kind], plain[kind], strict=True):
            assert Page(report).shape <= Page(harmless).shape
            assert report.count("<script") == (kind == "html")
    for report in reports["summary"]:
        assert all(re.match("<(h3|p|ul|table|details|pre)>", x) for x in report.split("\n") if x)
    for report in reports["junit"]:
        assert ElementTree.fromstring(report.encode()).find(".//failure") is not None
    assert len(reports["commands"]) == len(plain["commands"])
    for line in reports["commands"]:
        assert re.fullmatch(r"::(error|warning)( ((file|line|title)=[^:,\n]*,?)+)?::.*", line)
        assert "##[" not in line
    for report in reports["terminal"]:
        assert not re.search(r"^\s*::|##\[", report, re.MULTILINE)


def test_hostile_text_stays_text_and_is_not_lost():
    assert_stays_text(HOSTILE)
    reports = everything(HOSTILE)
    for page in (*reports["html"], *reports["summary"]):
        assert "<script>alert(1)</script></style>]]>" in Page(page).text
    failure = ElementTree.fromstring(reports["junit"][0].encode()).find(".//failure")
    assert "]]>" in failure.text and r"\x00\x1b[31m" in failure.text


@pytest.mark.tools
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join))
def test_any_text_stays_text(text):
    assert_stays_text(text)


def test_what_a_real_compiler_prints_stays_text(project):
    message = r"<script>]]>\n::error::x\0\x1b[31m"
    source = f'//@ compile-flags: --crate-name t\ncompile_error!("{message}");\n'
    project.write("codegen/<script>]]>::error::\x1b.rs", source)
    summary = project.root / "summary.md"
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    ran = project.run("--html", "r.html", "--junit", "r.xml", env=env)
    assert ran.status == Exit.FAILED and not RAW.search(ran.out)
    first, second = (line for line in ran.out.splitlines() if line.strip().startswith("::"))
    assert first.startswith("::error file=codegen/<script>]]>%3A%3Aerror%3A%3A")
    assert second.startswith("::error::0 passed, 1 failed")
    assert "::error::x" in ElementTree.parse(project.root / "r.xml").find(".//failure").text
    for path, scripts in ((project.root / "r.html", 1), (summary, 0)):
        assert path.read_text().count("<script") == scripts
        assert "::error::x" in Page(path.read_text()).text


def test_the_page_needs_and_admits_nothing_else():
    for source in everything("x")["html"]:
        tags = Page(source).tags
        (policy,) = (attrs["content"] for _, attrs in tags if "http-equiv" in attrs)
        assert policy.startswith("default-src 'none';") and "unsafe" not in policy
        for name in ("style", "script"):
            content = re.search(f"<{name}>(.*)</{name}>", source, re.DOTALL)[1]
            digest = base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()
            assert f"{name}-src 'sha256-{digest}';" in policy
        assert not any({"src", "style"} & attrs.keys() for _, attrs in tags)
        anchors = {f"#{attrs['id']}" for _, attrs in tags if "id" in attrs}
        assert {attrs["href"] for _, attrs in tags if "href" in attrs} <= anchors


def test_the_page_groups_failures_and_shows_each_kind_of_evidence():
    evidence = Evidence("d", "-old\n+new", Style.DIFF), Evidence("t", "x\ty\n1\t2", Style.TABLE)
    failure = Failure(Kind.SIGNAL, "one bug", "s", ("inner", "outer"), evidence)
    source = html.render(run(*(result(name, "fail", failure=failure) for name in "ab")))
    assert source.count("<code>one bug</code><small>2 cases</small>") == 1
    assert "<li>inner</li><li>outer</li>" in source
    assert '<span class="removed">-old' in source and '<span class="added">+new' in source
    assert "<th>x</th><th>y</th></tr><tr><td>1</td><td>2</td>" in source


@pytest.mark.parametrize(
    ("name", "level", "place"),
    [
        ("a.rs#forward,O3,lto=fat", "3", ("a.rs#forward,lto=fat", "O3")),
        ("a.rs#O0", None, ("a.rs", "O0")),
        ("a.rs#release", "s", ("a.rs#release", "Os")),
        ("a.rs", None, ("a.rs", "other")),
    ],
)
def test_the_grid(name, level, place):
    assert grid.place(result(name, "pass", opt_level=level)) == place


def test_a_part_of_a_run_never_looks_whole():
    cut = replace(run_of(a="pass"), stopped="interrupted")
    assert ElementTree.fromstring(junit.render(cut).encode()).get("errors") == "1"
    assert '<header class="bad">' in html.render(cut)
    assert "interrupted" in github.annotations(cut)[0]
    assert "only shard 1/2" in html.render(replace(run_of(a="pass"), shard=Shard(1, 2)))


def test_junit_gives_each_verdict_its_element():
    tests = run_of(a="pass", b="fail A", c="skip", d="xfail A", e="xpass", f="flaky A").tests
    bad = result("ui/g", "fail", failure=Failure(Kind.BAD_TEST, "S", "s"))
    whole = run(*tests, bad)

    def elements(ruling):
        root = ElementTree.fromstring(junit.render(whole, ruling).encode())
        assert int(root.get("failures")) == len(root.findall(".//failure"))
        return [case[0].tag if len(case) else "" for case in root.iter("testcase")]

    assert elements(None) == ["", "failure", "skipped", "skipped", "failure", "failure", "error"]
    ruling = rules.of_gate(compare(run(*whole.tests, result("z/gone", "pass")), whole))
    assert elements(ruling) == ["", *["skipped"] * 3, "", "skipped", "skipped", "failure"]


@pytest.mark.tools
def test_ten_thousand_failures_stay_within_bounds():
    evidence = (Evidence("output", "a line of the compiler's output\n" * 100),)
    failures = (Failure(Kind.ICE, f"bug {n % 500}", "s", evidence=evidence) for n in range(10_000))
    huge = run(*(result(f"t{n}", "fail", failure=one) for n, one in enumerate(failures)))
    assert len(html.render(huge)) < 20 * limits.MIB
    assert len(github.summary(huge).encode()) < limits.MIB
    commands = github.annotations(huge)
    assert len(commands) == 10 and "491 more causes" in commands[-1]


def test_an_annotation_is_placed_from_the_repository_root(tmp_path, monkeypatch):
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    test = result("a", "fail", path="ui/a.rs", failure=Failure(Kind.ICE, "S", "100%", line=7))
    expected = "::error file=below/ui/a.rs,line=7,title=S::100%25%0Aa"
    assert github.annotations(run(test))[0] == expected


def test_github_is_told_only_there_or_when_asked(project):
    project.write("codegen/a.ll", samples.BROKEN_LLVM)
    summary = project.write("summary.md", "from an earlier command\n")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    assert "::error" not in project.run("--shard", "1/1").out
    merge = ("merge", "results.json", "-o", "all.json")
    assert "::error file=codegen/a.ll,line=11," in project.harness(*merge, "--github").out
    assert "::error" not in project.harness(*merge, "--no-github", env=env).out
    project.harness(*merge, env=env)
    assert summary.read_text().startswith("from an earlier command\n<h3>0 passed, 1 failed")
    assert summary.read_text().count("<h3>") == 1


def test_a_pass_says_what_it_checked():
    facts = {"inconclusive": 2, "sizes": (1, 4096), "branches": (3, 4), "unreached": ("a.rs:9",)}
    listed = (
        Judged("d_a", CheckState.PASSED, 30, line=4, **facts),
        Judged("d_b", CheckState.UNCHECKED, reason="no float", waived=True),
    )
    passed = run(result("a.rs", "pass", path="a.rs", derivatives=listed))
    checked = "30 points (2 more inconclusive), 1 to 4,096 inputs, 3 of 4 branches"
    assert f"\ngradcheck: 1 derivative passed at {checked}; 1 waived\n" in terminal.summary(passed)
    assert f"d_a (a.rs:4): {checked}" in terminal.summary(passed)
    assert f"{checked}not reached: a.rs:9" in Page(html.render(passed)).text


def test_a_derivative_in_another_file_is_reported_there():
    failure = Failure(Kind.WRONG_GRADIENT, "wrong-gradient: d", "d is wrong")
    wrong = Judged("d", CheckState.FAILED, failure=failure, path="src/a.rs", line=7)
    failed = run(result("p", "fail", path="Cargo.toml", failure=failure, derivatives=(wrong,)))
    assert "file=src/a.rs,line=7," in github.annotations(failed)[0]
    assert "at src/a.rs:7" in terminal.summary(failed)
    assert "at src/a.rs:7" in Page(html.render(failed)).text

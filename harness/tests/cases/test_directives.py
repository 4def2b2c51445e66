import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import directives, discovery
from harness.base.errors import FileError
from harness.model import directive_table, directive_values
from harness.tests.support.project import CHECKOUT


def parse(text, name="t.rs"):
    return list(directives.parse(text, Path(name)))


def test_positions_selectors_values_and_remarks():
    found = parse(
        "fn main() {}\n"
        "\t//@ [fast] compile-flags:  -O  \n"
        "let x; //@ not-at-the-start\n"
        "//@ignore-windows\tbecause of paths\n"
        "//@ pp-exact: a.pp\n"
    )
    assert [(d.line, d.selector, d.name, d.value, d.remark) for d in found] == [
        (2, "fast", "compile-flags", "-O", ""),
        (4, None, "ignore-windows", "", "because of paths"),
        (5, None, "pp-exact", "a.pp", ""),
    ]
    assert found[2].raw == " a.pp"


def test_each_language_has_its_own_marker():
    text = "//@ timeout: 1\n;@ timeout: 2\n"
    assert [d.value for d in parse(text) + parse(text, "t.ll")] == ["1", "2"]


def test_only_single_quotes_group():
    assert directive_values.split_flags("""-a "b c" --d='e f'""") == [
        *("-a", '"b', 'c"', "--d=", "e f")
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("needs-enzime", "did you mean `needs-enzyme`?"),
        ("compile_flags: -O", "did you mean `compile-flags`?"),
        ("only-linx", "did you mean `only-linux`?"),
        ("", "name is missing"),
        ("[a compile-flags: -O", "never closed"),
        ("[a,b] compile-flags: -O", "several revisions"),
        ("compile-flags -O", "needs a colon"),
        ("compile-flags :-O", "needs a colon"),
        ("compile-flags:  ", "needs a value"),
        ("no-prefer-dynamic: yes", "takes no value"),
        ("only-linux needs-enzyme", "would be a remark"),
        ("gradcheck d_f(x=1)", "needs a colon"),
        ("compile-flags: --edition 2021", "`edition` directive"),
        ("compile-flags: -C incremental=x", "`incremental` directive"),
        ("edition: 21", "cannot be `21`"),
        ("edition: 2021..2018", "empty range"),
        ("opt-level: 0 4", "cannot be `4`"),
        ("opt-level: 3 3", "twice"),
        ("lto: fatt", "did you mean `fat`?"),
        ("timeout: nan", "takes seconds"),
        ("timeout: 0", "takes seconds"),
        ("min-llvm-version: new", "takes a version"),
        ("rustc-env: NAME", "NAME=value"),
        ("known-bug: 12", "#123"),
        ("xfail: signl", "did you mean `signal`?"),
        ("xfail: signal unquoted", "quoted text"),
        ("xfail: bad-test", "cannot be `bad-test`"),
        ("passes: enzyme", "is for .ll tests"),
    ],
)
def test_a_bad_directive_names_its_line_and_cause(line, cause):
    with pytest.raises(FileError) as caught:
        parse(f"\n\n//@ {line}\n")
    assert str(caught.value).startswith("t.rs:3: ")
    assert cause in caught.value.cause


@pytest.mark.parametrize(
    ("text", "edition"), [("2021", "2021"), ("2018..2024", "2018"), ("2021..", "2021")]
)
def test_an_edition_range_gives_its_lower_end(text, edition):
    assert directive_values.edition(text) == edition


_PIECES = st.sampled_from(
    [
        *[
            "//@",
            ";@",
            "[",
            "]",
            ":",
            ",",
            "'",
            '"',
            "=",
            "..",
            "-",
            "#",
            "(",
            ")",
            "0",
            "3",
            "2021",
            "O3",
            "a",
            "fat",
            "signal",
            "-C",
        ],
        *(" ", "\t", "\n", "\r", "\n//@ ", "\n//@[a] ", "\n;@ "),
    ]
)
_NAMES = st.sampled_from([*directive_table.COMPILETEST, *directive_table.OURS])
_JUNK = st.lists(_PIECES | st.text(max_size=3), max_size=6).map("".join)
_TEXTS = st.lists(
    st.builds("//@ {}{}{}".format, _NAMES, st.sampled_from(["", ": ", " "]), _JUNK) | _JUNK,
    max_size=4,
).map("\n".join)


@pytest.mark.tools
@settings(max_examples=600)
@given(text=_TEXTS)
def test_any_text_gives_directives_or_a_positioned_error(text):
    lines = text.split("\n")
    try:
        found = parse(text)
    except FileError as error:
        assert lines[error.line - 1].lstrip().startswith("//@")
    else:
        assert len(found) == sum(line.lstrip().startswith("//@") for line in lines)
        assert all(item.name in lines[item.line - 1] for item in found)


@settings(max_examples=150)
@given(data=st.binary(max_size=30) | _TEXTS.map(lambda text: text.encode(errors="replace")))
def test_any_file_gives_cases_or_one_bad_case(data, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "codegen/any.rs"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    found = discovery.discover([path])
    assert len({case.id for case in found}) == len(found) > 0
    assert all(case.error is None or (len(found) == 1 and case.error.line) for case in found)


def test_the_manual_lists_every_directive_with_its_support():
    rows = re.findall(r"(?m)^\| (`.*?) \| (\w+) \|", (CHECKOUT / "docs/directives.md").read_text())
    listed = {name: support for names, support in rows for name in re.findall(r"`([\w*-]+)", names)}
    for name, spec in directive_table.COMPILETEST.items():
        name = re.sub(r"(?<=^needs-sanitizer-).*", "*", name)
        assert listed.get(name) == spec.support, name
    ours = [
        n
        for n in directive_table.every()
        if n in directive_table.OURS or n not in directive_table.KNOWN
    ]
    manual = (CHECKOUT / "docs/directives.md").read_text()
    assert [name for name in ours if f"`{name}" not in manual] == []

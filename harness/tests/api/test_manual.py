"""The manual is true: its examples run, its links lead somewhere, and its references are whole.

A block of code is saved under the path that follows its language, or else as a codegen test.
"""

import argparse
import contextlib
import re
import shlex
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pytest

from harness import api, cli, directives
from harness.base import memo
from harness.model import config_file, front_options, registry
from harness.tests.support import samples
from harness.tests.support.project import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
SUFFIXES = {row.name: row.suffixes[0] for row in registry.LANGUAGES if row.suffixes[0][0] == "."}
# What only a whole test has, and no fragment of one.
WHOLE = re.compile(r"^#!\[feature\(autodiff|^declare |^(extern )?\w+ \*?__enzyme_", re.M)


@dataclass
class Block:
    place: str
    language: str
    path: str
    text: str


BLOCKS = [
    Block(f"{page.stem}-{at}", *found.groups(""))
    for page in PAGES
    for at, found in enumerate(
        re.finditer(r"(?ms)^```(\w*)(?: ([^\n]+))?\n(.*?)^```", page.read_text())
    )
]


def blocks(*languages):
    found = [block for block in BLOCKS if block.language in languages]
    return pytest.mark.parametrize("block", found, ids=lambda block: block.place)


def page(name):
    return (CHECKOUT / "docs" / name).read_text()


def parser_of(command):
    parser = argparse.ArgumentParser(prog=command, add_help=False)
    import_module(f"harness.cli.{command}").configure(parser)
    return parser


@pytest.mark.parametrize("flags", [(), ("--strict",)], ids=["plain", "strict"])
def test_every_example_of_a_test_passes(project, flags):
    examples = set()
    for block in BLOCKS:
        if block.path or (block.language in SUFFIXES and WHOLE.search(block.text)):
            name = block.path or f"codegen/{block.place}{SUFFIXES[block.language]}"
            project.write(name, block.text.encode())
            examples.add(Path(name).parts[0])
    ran = project.run(*sorted(examples), "--bless", "--deny-skips", *flags)
    assert ran.status == 0, ran.text
    assert len(ran.tests) >= 6


@blocks(*SUFFIXES)
def test_every_directive_in_an_example_is_valid(block):
    parsed = directives.parse(block.text, Path(f"t{SUFFIXES[block.language]}"))
    assert len(parsed.items) == len(re.findall(r"(?m)^\s*(?://|;)@", block.text))


@blocks("yaml")
def test_every_example_of_settings_is_read(block, tmp_path):
    (path := tmp_path / "harness.yaml").write_text(block.text)
    assert config_file.parse(path) != config_file.parse(_empty(tmp_path))


def _empty(folder):
    (path := folder / "empty.yaml").touch()
    return path


def test_every_command_line_is_taken():
    lines = [line for b in BLOCKS if b.language in ("sh", "console") for line in b.text.split("\n")]
    typed = [found[1] for line in lines if (found := re.match(r"(?:\$ )?harness (\w.*)", line))]
    typed += re.findall(r"`harness (\w+ [^`]+)` \|", PAGES[0].read_text())
    assert len(typed) > 15
    for line in typed:
        command, *arguments = shlex.split(line.partition(" | ")[0], comments=True)
        with contextlib.suppress(SystemExit):
            parser_of(command).parse_args(arguments)
            continue
        pytest.fail(line)


def test_the_example_of_the_api(project):
    (example,) = (block for block in BLOCKS if block.place.startswith("api-"))
    project.write("example.py", example.text)
    project.write("suites/codegen/wave.ll", samples.LLVM)
    ran = project.command("python", "example.py")
    assert (ran.status, ran.out.split()) == (0, ["codegen/wave.ll", "pass", "diffewave", "passed"])
    project.write("suites/codegen/wave.ll", samples.BROKEN_LLVM)
    ran = project.command("python", "example.py")
    assert ran.status == 1 and ran.out.endswith("codegen/wave.ll newly failing\n")


def test_the_api_is_documented_whole():
    assert [name for name in api.__all__ if not re.search(rf"`{name}\b", page("api.md"))] == []


def test_the_reference_has_every_command_option_and_variable():
    reference = page("commands.md")
    flags = {
        flag
        for command in cli.COMMANDS
        for flag in re.findall(r"(?<![\w-])--[\w-]+", parser_of(command).format_usage())
    }
    sources = (
        p for p in memo.PACKAGE.rglob("*.py") if "tests" not in p.relative_to(CHECKOUT).parts
    )
    variables = {name for p in sources for name in re.findall(r'"(HARNESS_\w+)"', p.read_text())}
    wanted = {*flags, *variables, *(f"--{name}" for name in front_options.TABLE)}
    wanted |= {f"harness {command}" for command in cli.COMMANDS}
    assert sorted(w for w in wanted if not re.search(rf"{w}(?![\w-])", reference)) == []


def test_the_architecture_names_every_top_level_module():
    names = [p.name + "/" * p.is_dir() for p in memo.PACKAGE.iterdir()]
    modules = {name for name in names if name.endswith((".py", "/"))}
    unnamed = {name for name in modules if f"`{name}`" not in page("architecture.md")}
    assert unnamed - {"__pycache__/"} == {"__init__.py", "tests/"}
    assert sum(name.endswith(".py") for name in modules) <= 16


def test_every_pinned_bug_is_in_the_table_and_no_other():
    cases = api.discover([CHECKOUT / "suites"])
    paths = (case.path.absolute() for case in cases if case.directives.has("xfail"))
    pinned = {str(path.relative_to(CHECKOUT / "suites")) for path in paths}
    assert set(re.findall(r"`([\w-]+/[\w/.-]+\.\w+)`", page("known-bugs.md"))) == pinned


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(path):
    prose = re.sub(r"(?ms)^```.*?^```", "", path.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in (re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings)
    assert path == PAGES[0] or f"docs/{path.name}" in PAGES[0].read_text()

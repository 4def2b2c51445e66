"""No edit to an input of a cached case leaves its pass standing."""

import os
import random
import shlex
import subprocess
from dataclasses import dataclass, field

import pytest

from harness import discovery
from harness.ir import purity
from harness.model.options import Options
from harness.model.results import Verdict
from harness.runner import Runner
from harness.tests.support.project import settle
from harness.tests.support.samples import LLVM
from harness.toolchains import conda

pytestmark = pytest.mark.usefixtures("own_cache")

LIBRARY = '#![crate_type = "rlib"]\n'
AUXILIARY = f"//@ no-prefer-dynamic\n{LIBRARY}"
CONSTANT = "pub const N: u8 = {};"


def run(test, toolchain, **options):
    settle()
    with Runner(toolchain, Options(**{"filecheck": "python", **options})) as runner:
        return [runner.run(case) for case in discovery.discover([test])][-1]


@dataclass
class Way:
    """How a test comes by a number. `{}` in `files` is that number, and `ID` is unique to it."""

    code: str
    value: str
    files: dict = field(default_factory=dict)
    links: dict = field(default_factory=dict)
    variable: str = ""


WAYS = [
    Way("mod ID /* why */ ;", "ID::N", {"ID.rs": CONSTANT}),
    Way("mod // why\n ID;", "ID::N", {"ID/mod.rs": CONSTANT}),
    Way('#[path = "ID.d"] mod ID { pub mod a; }', "ID::a::N", {"ID.d/a.rs": CONSTANT}),
    Way("macro_rules! ID { ($m:ident) => { mod $m; } } ID!(ID);", "ID::N", {"ID.rs": CONSTANT}),
    Way("", 'include!(concat!("ID", " n", ".in"))', {"ID n.in": "{}"}),
    Way("", 'include!("\\x61ID.in")', {"aID.in": "{}"}),
    Way("", "include_bytes!(r#\"ID.bin\"#)[0] - b'0'", {"ID.bin": "{}"}),
    Way(
        "",
        'include!("ID/../n.in")',
        {"ID.far/in/keep": "", "ID.far/n.in": "{}"},
        {"ID": "ID.far/in"},
    ),
    Way("", 'env!(concat!("V_", "ID")).as_bytes()[0] - b\'0\'', variable="V_ID"),
    Way("//@ aux-crate: ID=ID.rs", "ID::N", {"auxiliary/ID.rs": AUXILIARY + CONSTANT}),
    Way(
        "//@ aux-crate: ID=ID.rs",
        "ID::N",
        {
            "auxiliary/ID.rs": AUXILIARY + 'include!(concat!("ID", ".in"));',
            "auxiliary/ID.in": CONSTANT,
        },
    ),
    Way(
        "//@ compile-flags: @{{src-base}}/ID.txt",
        'if cfg!(ID = "1") { 1 } else { 2 }',
        {"ID.txt": '--cfg=ID="{}"'},
    ),
]


@pytest.mark.parametrize("seed", range(3))
def test_an_edit_to_any_one_input_is_never_a_stale_pass(project, bundled, monkeypatch, seed):
    chance = random.Random(seed)
    ways = {f"w{at}": way for at, way in enumerate(chance.sample(WAYS, len(WAYS)))}
    saved = chance.choice(
        [str, lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n")]
    )

    def give(name, number):
        for file, text in ways[name].files.items():
            text = text.replace("ID", name).replace("{}", str(number))
            project.write(f"a suite/codegen/{file.replace('ID', name)}", text)
        if variable := ways[name].variable:
            monkeypatch.setenv(variable.replace("ID", name), str(number))

    for name, way in ways.items():
        give(name, 1)
        for link, target in way.links.items():
            project.root.joinpath("a suite/codegen", link.replace("ID", name)).symlink_to(
                target.replace("ID", name)
            )
    # Directives first, so that one is on line 1. The last revision finds the auxiliaries built.
    code = sorted(
        (way.code.replace("ID", name) for name, way in ways.items()), key=lambda c: c[:3] != "//@"
    )
    total = " + ".join(f"({way.value.replace('ID', name)})" for name, way in ways.items())
    text = (
        "\n".join(code)
        + f"""
//@ edition: 2021
//@ opt-level: 1 2
//@ compile-flags: --crate-type=rlib
#[no_mangle] pub fn total() -> u8 {{ {total} }}
// CHECK: ret i8 {len(ways)}
"""
    )
    test = project.write("a suite/codegen/t.rs", saved(text).encode())
    assert run(test, bundled).verdict is Verdict.PASS
    for name in chance.sample(sorted(ways), len(ways)):
        assert run(test, bundled).cached
        give(name, 2)
        assert run(test, bundled).failure.kind == "check-mismatch", ways[name]
        give(name, 1)
        assert run(test, bundled).verdict is Verdict.PASS


def test_a_crate_found_by_its_folder(project, bundled):
    def build(number):
        source = project.write("lib/found.rs", LIBRARY + CONSTANT.format(number))
        subprocess.run([bundled.rustc.binary, source], cwd=source.parent, check=True)

    text = f"//@ compile-flags: -L {project.root}/lib\n{LIBRARY}extern crate found;\n"
    text += "#[no_mangle] pub fn n() -> u8 { found::N }\n// CHECK: ret i8 1\n"
    test = project.write("codegen/t.rs", text)
    build(1)
    assert [run(test, bundled).cached for _ in range(2)] == [False, True]
    build(2)
    assert run(test, bundled).verdict is Verdict.FAIL


@pytest.mark.parametrize("mode", ["codegen", "ui"])
def test_a_library_on_the_linkers_path(project, bundled, monkeypatch, mode):
    def build(code):
        source = project.write("lib/own.c", code)
        subprocess.run([bundled.cc, "-c", source], cwd=source.parent, check=True)
        subprocess.run(["ar", "r", "libown.a", "own.o"], cwd=source.parent, check=True)

    monkeypatch.setenv("LIBRARY_PATH", str(project.root / "lib"))
    header = "//@ execute\n// CHECK: @main\n" if mode == "codegen" else "//@ build-pass\n"
    code = '#[link(name = "own")]\nextern "C" { fn own(); }\nfn main() { unsafe { own() } }'
    test = project.write(f"{mode}/t.rs", header + code)
    build("void own(void) {}")
    assert run(test, bundled).verdict is Verdict.PASS
    build("void other(void) {}")
    assert run(test, bundled).verdict is Verdict.FAIL


EXECUTE = "//@ execute\n// CHECK: @main\n"
UNKNOWABLE = {
    "file": ("codegen", EXECUTE + 'fn main() { std::path::Path::new("/x").exists(); }'),
    "variable": ("codegen", EXECUTE + "fn main() { std::env::vars().count(); }"),
    "program": ("codegen", EXECUTE + 'fn main() { std::process::Command::new("true").status(); }'),
    "libc": ("codegen", EXECUTE + 'extern "C" { fn getuid(); } fn main() { unsafe { getuid() } }'),
    "assembly": ("codegen", EXECUTE + 'fn main() { unsafe { std::arch::asm!("nop") } }'),
    "run-pass": ("ui", "//@ run-pass\nfn main() {}"),
    "macro": ("ui", "//@ check-pass\n//@ proc-macro: m.rs\nfn main() {}"),
}


@pytest.mark.parametrize("name", UNKNOWABLE)
def test_a_case_whose_inputs_cannot_be_known_is_not_cached(project, bundled, name):
    mode, text = UNKNOWABLE[name]
    project.write(f"{mode}/auxiliary/m.rs", "")
    test = project.write(f"{mode}/t.rs", text)
    results = [run(test, bundled) for _ in range(2)]
    assert [(one.verdict, one.cached) for one in results] == [(Verdict.PASS, False)] * 2


def test_a_program_that_only_computes_and_prints_is_cached(project, bundled):
    code = 'fn main() { let v = vec![1.5f64; 3]; assert!(v[0].tan() > 0.0); println!("{v:?}") }'
    test = project.write("codegen/t.rs", "//@ opt-level: 0\n" + EXECUTE + code)
    assert [run(test, bundled).cached for _ in range(2)] == [False, True]


def test_a_filecheck_replaced_in_place(project, bundled, monkeypatch):
    def install(flags):
        real = shlex.quote(str(conda.llvm_tool("FileCheck")))
        os.chmod(project.write("FileCheck", f'#!/bin/sh\nexec {real} {flags} "$@"\n'), 0o755)

    monkeypatch.setenv("HARNESS_FILECHECK_BINARY", str(project.root / "FileCheck"))
    test = project.write("codegen/t.ll", LLVM)
    install("")
    assert [run(test, bundled, filecheck="llvm").cached for _ in range(2)] == [False, True]
    install("--match-full-lines")
    assert run(test, bundled, filecheck="llvm").verdict is Verdict.FAIL


def test_a_type_tree_names_no_function_but_a_quoted_symbol_does():
    call = 'call void @%s(ptr "enzyme_type"="{[-1]:Float@double}" null)'
    main = f"define void @main() {{\n  {call}\n  ret void\n}}\n"
    assert purity.outside_calls(main % "free") == []
    assert purity.outside_calls(main % '"read.c"') == ["read.c"]

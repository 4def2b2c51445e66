import pytest

from harness import discovery
from harness.base.errors import FileError, UsageError
from harness.model import config, registry
from harness.model.registry import Extra, Mode


def ids(project, *paths, mode=None):
    return [case.id for case in discovery.discover([project.root / p for p in paths], mode)]


def test_ids_hold_the_revision_and_each_axis_that_varies(project):
    project.write(
        "codegen/deep/loop.rs",
        """
        //@ revisions: forward reverse
        //@[forward] opt-level: 0 3
        //@[reverse] opt-level: 2
        //@[O3] lto: fat thin
        """,
    )
    assert ids(project, "codegen/deep/loop.rs") == [
        "codegen/deep/loop.rs#forward,O0",
        "codegen/deep/loop.rs#forward,O3,lto=fat",
        "codegen/deep/loop.rs#forward,O3,lto=thin",
        "codegen/deep/loop.rs#reverse",
    ]


def test_what_is_not_a_test(project):
    for name in [
        ".a.rs",
        "#b.rs",
        "~c.rs",
        "d.txt",
        "auxiliary/e.rs",
        "off/f.rs",
        "off/compiletest-ignore-dir",
    ]:
        project.write(f"ui/{name}", "")
    project.write("ui/real.rs", "")
    (project.root / "ui/loop").symlink_to(project.root / "ui")
    assert ids(project, ".", "ui/real.rs") == ["ui/real.rs"]


def test_the_nearest_folder_gives_the_mode_then_the_flag_then_the_settings(project):
    project.write("ui/codegen-llvm/a.rs", "")
    project.write("ui/set/harness.yaml", "mode: pretty")
    project.write("ui/set/sub/b.rs", "")

    def modes(mode):
        return {c.id: c.mode for c in discovery.discover([project.root], mode)}

    assert modes(None) == {"codegen-llvm/a.rs": Mode.CODEGEN, "sub/b.rs": Mode.PRETTY}
    assert modes(Mode.UI) == {"codegen-llvm/a.rs": Mode.CODEGEN, "sub/b.rs": Mode.UI}


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("//@ revisions: a\n//@ revisions: b a", 2, "declared twice"),
        ("//@ revisions: unix", 1, "rustc has a cfg"),
        ("//@ revisions: NEXT", 1, "FileCheck"),
        ("//@ revisions: a/../b", 1, "no revision name"),
        ("//@ revisions: a\n//@[a] revisions: b", 2, "cannot itself depend"),
        ("\n//@ run-pass", 2, "is for ui tests"),
        ("//@ opt-level: 0\n//@ compile-flags: -O", 1, "overridden"),
        ("//@ revisions: " + " ".join(f"r{n}" for n in range(257)), 1, "limit of 256 cases"),
    ],
)
def test_a_bad_file_is_one_case_with_its_error(project, text, line, cause):
    (case,) = discovery.discover([project.write("codegen/t.rs", text.encode())])
    assert (case.id, case.error.line) == ("codegen/t.rs", line)
    assert cause in case.error.cause


def test_a_test_past_the_size_limit_is_refused(project):
    (case,) = discovery.discover([project.write("codegen/t.rs", b"/" * (17 << 20))])
    assert "limit of 16 MiB" in case.error.cause


def test_paths_that_are_no_tests(project):
    project.write("loose/a.rs", "")
    project.write("notes.txt", "")
    for path, cause in ("loose", "no mode"), ("loose/a.rs", "no mode"), ("notes.txt", "not a test"):
        with pytest.raises(FileError, match=cause):
            ids(project, path)
    project.write("one/ui/a.rs", "")
    project.write("two/ui/a.rs", "")
    with pytest.raises(UsageError, match=r"share the id ui/a\.rs"):
        ids(project, "one", "two")


def test_settings_nest_and_paths_are_read_from_their_file(project):
    project.write(
        "harness.yaml",
        """
        checks: [execute]
        timeout: 5
        toolchains:
          stage1: &base {rustc: build/bin/rustc}
          other: {<<: *base, enzyme: enzyme-ad==0.0.16}
        """,
    )
    project.write("sub/harness.yaml", b"\xef\xbb\xbfchecks:\tlint-ir\t\r\ntimeout: 7\r\n")
    found = config.load(project.root / "sub")
    assert (found.checks, found.timeout) == ((Extra.EXECUTE, Extra.LINT_IR), 7)
    rustc = str(project.root / "build/bin/rustc")
    assert found.toolchains["other"] == config.ToolchainEntry(rustc, None, "enzyme-ad==0.0.16")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("mode: ui\nchecks: [a", 2, "not valid YAML"),
        ("toolchains:\n\ta: b", 2, "a tab"),
        ("mode: ui\ncheck: []", 2, "did you mean `checks`?"),
        ("checks: [exec]", 1, "did you mean `execute`?"),
        ("mode: ui\nmode: ui", 2, "given twice"),
        ("mode: [ui]", 1, "one value"),
        ("mode: \x07", 1, "not valid YAML"),
        ("- a", 1, "`key: value`"),
        ("timeout: soon", 1, "takes seconds"),
        ("toolchains:\n  a: {rust: x}", 2, "did you mean `rustc`?"),
        ("toolchains:\n  a: {}", 2, "needs `rustc`"),
        ("toolchains: &a {x: {<<: &b {<<: *b}}}", 1, "`<<`"),
        ("a: &a 1\nb: [" + "*a, " * 101 + "]", 2, "limit of 100 aliases"),
        ("a: " + "[" * 5000, 1, "nested deeper"),
        ("#" * 300_000, None, "limit of 256 KiB"),
    ],
    ids=range(15),
)
def test_bad_settings_name_their_line_and_cause(project, text, line, cause):
    project.write("harness.yaml", text)
    with pytest.raises(FileError) as caught:
        config.load(project.root)
    assert caught.value.line == line
    assert cause in caught.value.cause and "\n" not in caught.value.cause


def test_loose_files_of_one_name_get_their_ids_from_a_folder_above(project):
    for name in ("forward/add.ll", "reverse/add.ll", "ui/a.rs"):
        project.write(name, "")
    found = ids(project, "forward/add.ll", "reverse/add.ll", "ui")
    assert found == ["forward/add.ll", "reverse/add.ll", "ui/a.rs"]


def test_a_file_that_owns_its_folder_leaves_the_tests_of_a_mode_alone(project, monkeypatch):
    row = registry.LanguageRow(
        "toy", "", ("Toy.toml",), "#", (Mode.CODEGEN,), Mode.CODEGEN, owns_folder=True
    )
    monkeypatch.setattr(registry, "LANGUAGES", [*registry.LANGUAGES, row])
    for name in ("Toy.toml", "src/lib.rs", "src/ui/mod.rs", "dep/Toy.toml", "dep/src/lib.rs"):
        project.write(name, "")
        project.write(f"s/codegen/p/{name}", "//@ gradcheck")
    project.write("s/compiletest-ignore-dir", "")
    finder = discovery.Finder()
    assert [case.id for case in finder.discover([project.root])] == ["Toy.toml"]
    assert not finder.without_mode
    assert ids(project, "Toy.toml", "dep") == ["Toy.toml", "dep/Toy.toml"]

    (project.root / "s/compiletest-ignore-dir").unlink()
    project.write("s/codegen/a.rs", "")
    project.write("s/codegen/p/checked.rs", "// CHECK: fmul")
    assert ids(project, ".") == ["codegen/a.rs", "codegen/p/Toy.toml", "codegen/p/checked.rs"]


def modes(project, *paths, mode=None):
    found = discovery.discover([project.root / path for path in paths], mode)
    return {case.id: str(case.mode) for case in found}


def test_run_lines_and_recipes_are_tests_where_nothing_gives_another_mode(project):
    for name in ("a.ll", "b.jl", "Inputs/c.ll", "a.ll.orig", "ui/d.rs", "m/e.ll", "m/f/g.rs"):
        project.write(f"lit/{name}", "; RUN: true")
    project.write("lit/README.md", "Write\n\n    ; RUN: true")
    project.write("lit/m/rmake.rs", "")
    project.write("run-make/codegen/x/rmake.rs", "")
    project.write("run-make/codegen/x/y.rs", "")
    project.write("run-make/deep/z/rmake.rs", "")
    assert modes(project, ".") == {
        "lit/a.ll": "lit",
        "lit/b.jl": "lit",
        "lit/m/rmake.rs": "run-make",
        "ui/d.rs": "ui",
        "codegen/x/rmake.rs": "codegen",
        "codegen/x/y.rs": "codegen",
        "run-make/deep/z/rmake.rs": "run-make",
    }
    assert modes(project, "lit/m") == modes(project, "lit/m/rmake.rs") == {"m/rmake.rs": "run-make"}
    assert modes(project, "lit/a.ll") == {"lit/a.ll": "lit"}
    assert modes(project, "lit/a.ll", mode=Mode.CODEGEN) == {"a.ll": "codegen"}
    project.write("own.ll", "; RUN: true\n;@ passes: enzyme")
    assert modes(project, "own.ll") == {"own.ll": "codegen"}


def test_a_lit_configuration_gives_ids_and_suffixes_without_being_run(project):
    project.write("t/lit.cfg.py", "raise SystemExit\nconfig.suffixes = ['.ll', '.c']\n")
    project.write("t/b/lit.local.cfg", "config.excludes = ['off.ll']")
    for name in ("a/add.ll", "b/add.ll", "b/off.ll", "b/add.ll2"):
        project.write(f"t/{name}", "; RUN: true")
    assert ids(project, "t") == ids(project, "t/a", "t/b/add.ll") == ["a/add.ll", "b/add.ll"]

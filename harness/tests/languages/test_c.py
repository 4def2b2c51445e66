"""C and C++ tests, on real clangs and both kinds of Enzyme."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from harness.tests.support.project import Project
from harness.toolchains import clang

SQUARE = """double __enzyme_autodiff(void *, ...);
double square(double x) { return x * x; }
double slope(double x) { return __enzyme_autodiff((void *)square, x); }
int main(void) { return slope(3) != EXPECTED; }
"""
RUNS = "//@ execute\n//@ skip-filecheck\n"
RIGHT = SQUARE.replace("EXPECTED", "6")
ATOMIC = """double __enzyme_fwddiff(void *, ...);
double take(double *slot) { __atomic_exchange_n((long *)slot + 1, 0, __ATOMIC_ACQ_REL); return *slot; }
double ask(double *p, double *dp) { return __enzyme_fwddiff(take, p, dp); }
"""  # noqa: E501
TESTS = {
    "codegen/matrix.c": "//@ revisions: right wrong\n//@ opt-level: 0 s\n//@ execute\n"
    "// CHECK: define {{.*}}@slope(\n// O0: call {{.*}}@diffesquare(\n"
    "#ifdef right\n#define EXPECTED 6\n#else\n#define EXPECTED 7\n#endif\nint right, wrong;\n"
    + SQUARE,
    "codegen/saved.cpp": b"\xef\xbb\xbf" + (RUNS + RIGHT).replace("\n", "\r\n").encode(),
    "codegen/mismatch.c": "// CHECK: @diffecube(\n" + RIGHT,
    "codegen/flags.c": f"{RUNS}//@ compile-flags: -DEXPECTED=6 -O2 -lm\n{SQUARE}",
    "codegen/no_enzyme.c": "//@ passes: verify\n//@ lint-ir\n//@ skip-filecheck\n" + RIGHT,
    "codegen/enzyme_flags.c": f"{RUNS}//@ enzyme-flags: -enzyme-no-such\n{RIGHT}",
    "codegen/syntax.c": "//@ skip-filecheck\nint x = y;\n",
    "codegen/two_levels.c": "//@ skip-filecheck\n//@ opt-level: 1\n//@ compile-flags: -O2\n",
    "codegen/no_ir.c": "//@ skip-filecheck\n//@ compile-flags: -fsyntax-only\n",
    "codegen/for_rust.c": "//@ edition: 2021\n",
    "codegen/attribute.c": "//@ skip-filecheck\n//@ compile-flags: -w\n"
    "__attribute__((enzyme_inactive)) double x;\n",
    "codegen/scoped.cpp": "//@ skip-filecheck\n[[enzyme::inactive]] double x;\n",
    "crashes/atomic.c": f'//@ xfail: enzyme-error "Active atomic"\n{ATOMIC}',
    "crashes/clang.c": "//@ timeout: 600\n#pragma clang __debug crash\n",
    "crashes/mended.c": RIGHT,
    "codegen/helper.c": "int helper(void) { return 1; }\n",
    "codegen/auxiliary/helper.c": RIGHT,
    "ui/helper.c": RIGHT,
    "pretty/helper.cpp": RIGHT,
}
OUTCOMES = {
    "codegen/matrix.c#right,O0": "pass",
    "codegen/matrix.c#right,Os": "pass",
    "codegen/matrix.c#wrong,O0": "run-failure",
    "codegen/matrix.c#wrong,Os": "run-failure",
    "codegen/saved.cpp": "pass",
    "codegen/mismatch.c": "check-mismatch",
    "codegen/flags.c": "pass",
    "codegen/no_enzyme.c": "not-differentiated",
    "codegen/enzyme_flags.c": "compile-error",
    "codegen/syntax.c": "compile-error",
    "codegen/two_levels.c": "bad-test",
    "codegen/no_ir.c": "bad-test",
    "codegen/for_rust.c": "bad-test",
    "codegen/attribute.c": "skip",
    "codegen/scoped.cpp": "skip",
    "crashes/atomic.c": "enzyme-error",
    "crashes/clang.c": "pass",
    "crashes/mended.c": "unexpected-success",
}


@pytest.mark.parametrize("toolchain", ["bundled", "plugin"])
def test_each_outcome_and_no_helper_is_a_test(tmp_path, plugin, toolchain):
    project = Project(tmp_path / "señal test")
    for name, text in TESTS.items():
        project.write(name, text)
    ran = project.run(".", "--toolchain", plugin if toolchain == "plugin" else toolchain)
    assert ran.kinds == OUTCOMES
    assert ran.verdicts["crashes/atomic.c"] == "xfail"
    assert ran.tests["codegen/syntax.c"]["failure"]["line"] == 2
    assert "`enzyme_inactive` needs ClangEnzyme" in ran.tests["codegen/attribute.c"]["reason"]


def test_headers_count_for_the_cache(project, own_cache):
    flags = "//@ compile-flags: -I{{src-base}}/first '-I{{src-base}}/far #away'\n"
    project.write("codegen/t.c", f"{RUNS}{flags}#include <outer.h>\n{SQUARE}")
    project.write("codegen/far #away/outer.h", "#include <inner.h>\n")
    inner = project.write("codegen/far #away/inner.h", "#define EXPECTED 6\n")

    def run():
        test = project.run("codegen", cache=True).only
        return test["verdict"], test["cached"]

    assert [run(), run()] == [("pass", False), ("pass", True)]
    inner.write_text("#define EXPECTED 7\n")
    assert run() == ("fail", False)
    inner.write_text("#define EXPECTED 6\n")
    assert [run(), run()] == [("pass", False), ("pass", True)]
    project.write("codegen/first/inner.h", "#define EXPECTED 8\n")
    assert run() == ("fail", False)


def test_the_machine_s_clang_comes_first_if_it_suits(bundled, tmp_path, monkeypatch):
    installed = clang.find(bundled).c
    (tmp_path / "clang-22").symlink_to(installed)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert clang.find(bundled).c == tmp_path / "clang-22"
    (tmp_path / "clang-22").rename(tmp_path / "clang")
    assert clang.find(replace(bundled, llvm_version="15.0.7")).major == 15


# Enzyme's two plugins differ in this call, and in the attributes that ClangEnzyme adds.
IN_PIPELINE = """
void registerEnzymeAndPassPipeline(void *builder, _Bool in_default_pipelines);
static void enter(void *builder) { registerEnzymeAndPassPipeline(builder, 1); }
struct plugin { unsigned api; const char *name, *version; void (*enter)(void *); };
struct plugin llvmGetPassPluginInfo(void) { return (struct plugin){1, "Enzyme", "0", enter}; }
"""


def test_with_clang_s_own_plugin_enzyme_runs_inside_clang(project, plugin):
    lib, source = project.root / "llvm/lib", project.write("llvm/lib/enter.c", IN_PIPELINE)
    for part in Path(plugin).parent.iterdir():
        (lib / part.name).symlink_to(part)
    (project.root / "llvm/bin").symlink_to(Path(plugin).parent.parent / "bin")
    library = lib / "ClangEnzyme-15.so"
    subprocess.run(["cc", "-shared", "-fPIC", source, plugin, "-o", library], check=True)
    project.write("codegen/t.c", f"{RUNS}//@ opt-level: 0 2\n//@ gradcheck\n{RIGHT}")
    project.write("codegen/atomic.c", f"//@ skip-filecheck\n{ATOMIC}")
    ran = project.run("codegen", "--toolchain", library)
    assert ran.verdicts == {
        "codegen/t.c#O0": "pass",
        "codegen/t.c#O2": "pass",
        "codegen/atomic.c": "fail",
    }
    evidence = ran.tests["codegen/atomic.c"]["failure"]["evidence"]
    assert any(f"-fpass-plugin={library}" in one["text"] for one in evidence)

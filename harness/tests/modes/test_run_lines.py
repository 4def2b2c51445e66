"""RUN lines, on a plugin's `opt` and on `bundled`, in a folder with a hostile name."""

import json

import pytest

from harness import enzyme_env
from harness.tests.support.project import CHECKOUT, Project

FOLDER = 'it\'s $(a) "b"; é *'
MODULE = """
declare double @__enzyme_autodiff(...)
define double @square(double %x) {
  %y = fmul double %x, %x
  ret double %y
}
define double @slope(double %x) {
  %d = call double (...) @__enzyme_autodiff(double (double)* @square, double %x)
  ret double %d
}
; CHECK: @diffesquare
"""
OPT = "%opt < %s %newLoadEnzyme -passes=enzyme -S"
ABORT = "%shell -c 'kill -ABRT $$'"


def ll(*lines):
    return "".join(f"; {line}\n" for line in lines) + MODULE


def run(*lines):
    return ll(*(f"RUN: {line}" for line in lines))


# For each file: its verdict or its failure's kind, its text, and a part of what is said of it.
TESTS = {
    "plain.ll": ("pass", run(f"{OPT} | FileCheck %s"), ""),
    "any_order.ll": (
        "pass",
        run("%opt -S %newLoadEnzyme --passes enzyme -o - %s | %FileCheck %s"),
        "",
    ),
    "windows.ll": ("pass", "\ufeff" + run(f"{OPT} | \\", "FileCheck %s").replace("\n", "\r\n"), ""),
    "files.ll": ("pass", run(f"{OPT} -o %t && FileCheck --input-file %t %s"), ""),
    "mismatch.ll": ("check-mismatch", run(f"{OPT} | FileCheck %s") + "; CHECK: fdiv", "fdiv"),
    "unused_prefix.ll": (
        "bad-test",
        run(f"{OPT} | FileCheck %s --check-prefixes CHECK,B"),
        "no check line has the prefix `B`",
    ),
    "no_input.ll": ("check-mismatch", run("true | FileCheck %s"), "input to check is empty"),
    "bad_pass.ll": ("compile-error", run("%opt < %s -passes=nosuch | FileCheck %s"), "nosuch"),
    "dies_in_a_pipe.ll": ("signal", run(f"{ABORT} | FileCheck %s"), "SIGABRT"),
    "not.ll": (
        "pass",
        run("not false", f"not --crash {ABORT}", "! false", f"{OPT} | not grep fdiv"),
        "",
    ),
    "not_true.ll": ("unexpected-success", run("not true"), "true succeeded, but was to fail"),
    "not_hides_no_crash.ll": ("signal", run(f"not {ABORT}"), "SIGABRT"),
    "not_hides_no_absence.ll": ("toolchain", run("not no-such-tool"), "`no-such-tool` is missing"),
    "says_no.ll": ("run-failure", run("true", "grep -q 'f[d]iv' %s && true"), "RUN line at line 2"),
    "or.ll": ("pass", run("false || true", "false && false || true", "false; true"), ""),
    "streams.ll": (
        "pass",
        run(
            "sh -c 'echo a; echo b >&2; echo c' 2>&1 | tr -d '\\n' > %t",
            "echo d >> %t 2> /dev/null",
            "grep -x abcd < %t",
            "sh -c 'echo e >&2' &> %t.both",
            "grep e %t.both",
        ),
        "",
    ),
    "state.ll": (
        "pass",
        run(
            "mkdir %t && cd %t && touch a.x b.x",
            "export A=1",
            "env B=2 C=3 printenv A B C | tr -d '\\n' | grep 123",
            "echo *.x | grep -x 'a.x b.x'",
        ),
        "",
    ),
    "branches.ll": (
        "pass",
        run(
            "if false; then false; elif [ a = a ] && test -f %s; then touch %t; else false; fi;",
            "rm %t",
        ),
        "",
    ),
    "guarded_off.ll": ("skip", run("if [ %llvmver -lt 9 ]; then false; fi"), "guarded off"),
    "guarded_by_or.ll": ("skip", run(f"[ %llvmver -gt 9 ] || {OPT}"), "guarded off"),
    "guarded_else.ll": ("skip", run(f"if false; then {OPT}; else echo no; fi"), "guarded off"),
    "guarded_in_bash.ll": (
        "skip",
        run(f"if [[ 1 = 2 || a = b ]]; then {OPT}; fi", f"if ((%llvmver < 9)); then {OPT}; fi"),
        "guarded off",
    ),
    "only_asserts.ll": ("pass", run("[ -f %s ] || false", "[[ -f %s ]] || exit 1"), ""),
    "half_guarded.ll": (
        "pass",
        run(f"if [ %llvmver -lt 9 ]; then {OPT} | FileCheck %s -check-prefix=OLD; fi", OPT),
        "guarded off here check `OLD`",
    ),
    "tight_guard.ll": (
        "bad-test",
        ll("XFAIL: *", "RUN: if [ 1 -ge 15]; then true; fi"),
        "before `]`",
    ),
    "wordy_guard.ll": ("bad-test", run("if [ a -ge 15 ]; then true; fi"), "wordy_guard.ll:1"),
    "odd_guard.ll": ("bad-test", run("if [ 1 -gte 15 ]; then true; fi"), "malformed"),
    "unknown.ll": ("bad-test", run("not %opt %loadEnzym < %s"), "`%loadEnzym`"),
    "unknown_like_s.ll": ("bad-test", run("cat %source"), "`%source`"),
    "percents.ll": ("pass", run("echo %%opt 100% | grep '%%opt 100%'", "grep %x %s"), ""),
    "absent_part.ll": ("skip", run("%eopt %s"), "enzymemlir-opt"),
    "bash.ll": (
        "pass",
        run(
            f"for n in 1 2; do {OPT} | FileCheck \"%s\"; done; SIZE=$(wc -c < '%s')",
            'test "$(cat "%s" | wc -c)" = $SIZE && not false',
            "printenv SIZE",
        ),
        "",
    ),
    "bash_fails.ll": ("run-failure", run("(false | true)"), "bash"),
    "bash_dies_in_a_pipe.ll": (
        "signal",
        run(f"for n in 1; do {ABORT} | FileCheck %s; done"),
        "SIGABRT",
    ),
    "bash_guard.ll": ("bad-test", run("if [ $(echo 1) -ge 15]; then true; fi"), "missing `]'"),
    "bash_syntax.ll": ("bad-test", run("if true; then echo 'a"), "bash_syntax.ll:1"),
    "bash_unknown.ll": ("bad-test", run("(not %nosuch)"), "`%nosuch`"),
    "beside.ll": (
        "pass",
        run("cp %s %s.copy", "echo a > %S/kept.txt", "cat %S/kept.txt %s.copy"),
        "",
    ),
    "overwrites.ll": ("bad-test", run("echo > %s"), "overwrite"),
    "xfail.ll": ("xfail", ll("XFAIL: *", "RUN: false"), ""),
    "xpass.ll": ("xpass", ll("RUN: true", "XFAIL: shell"), "xpass.ll:2"),
    "xfail_elsewhere.ll": ("pass", ll("RUN: true", "XFAIL: system-windows"), ""),
    "requires.ll": ("skip", ll("REQUIRES: enzyme && gpu", "RUN: false"), "gpu"),
    "has_feature.ll": (
        "pass",
        ll("REQUIRES: mine", "RUN: %if mine %{ true %} %else %{ false %}"),
        "",
    ),
    "unsupported.ll": ("skip", ll("UNSUPPORTED: mine", "RUN: false"), "mine"),
    "defines.ll": (
        "pass",
        ll("DEFINE: %{w} = a", "RUN: test %{w} = a", "REDEFINE: %{w} = b", "RUN: test %{w} = b"),
        "",
    ),
    "doubles.ll": (
        "bad-test",
        ll(
            "DEFINE: %{a0} = x",
            *(f"DEFINE: %{{a{n + 1}}} = %{{a{n}}}%{{a{n}}}" for n in range(40)),
            "RUN: echo %{a40}",
        ),
        "limit of 1 MiB",
    ),
    "unfinished.ll": ("bad-test", ll("", "RUN: true \\"), "unfinished.ll:2"),
    "retries.ll": ("pass", ll("ALLOW_RETRIES: 1", "RUN: cat %t || not touch %t"), ""),
    "hangs.ll": ("timeout", ";@ timeout: 0.2\n" + ll("XFAIL: *", "RUN: not sleep 99"), "sleep"),
    "pinned.jl": ("xfail", f"#@ xfail: signal\n#@show x\n# RUN: {ABORT}\n", ""),
    "throws.jl": (
        "run-failure",
        "# RUN: sh -c 'echo ERROR: no rule >&2; echo at x >&2; false'\n",
        '"run-failure: sh failed: no rule"',
    ),
    "repinned.jl": ("run-failure", "#@ xfail: signal\n# RUN: false\n", "not the known failure"),
    "misspelt.jl": ("bad-test", "# RUN: true\n#@ xfial: signal\n", "did you mean `xfail`"),
    "numbers.ll": (
        "check-mismatch",
        ";@ gradcheck\n" + run(f"{OPT} | FileCheck %s") + "; CHECK: fdiv",
        "the gradients are right",
    ),
}


@pytest.fixture(scope="module", params=["plugin", "bundled"])
def ran(request, tmp_path_factory, plugin):
    project = Project(tmp_path_factory.mktemp("lit") / FOLDER)
    settings = "features: [mine]\nsubstitutions:\n  %shell: sh\n"
    files = {name: text for name, (_, text, _) in TESTS.items()}
    for name, text in {**files, "harness.yaml": settings, "kept.txt": "kept"}.items():
        project.write(f"tests/{name}", text.encode())
    before = {path: path.read_bytes() for path in (project.root / "tests").iterdir()}
    toolchain = plugin if request.param == "plugin" else "bundled"
    ran = project.run("tests", "--toolchain", toolchain, "--build-dir", project.root / "build")
    assert {path: path.read_bytes() for path in (project.root / "tests").iterdir()} == before
    assert ran.tests.keys() == TESTS.keys(), ran.text
    return ran


@pytest.mark.parametrize("name", TESTS)
def test_verdict(ran, name):
    outcome, _, says = TESTS[name]
    result = ran.tests[name]
    said = json.dumps(result, ensure_ascii=False)
    assert (ran.kinds[name] if result["verdict"] == "fail" else result["verdict"]) == outcome, said
    assert says in said
    assert "$(a)" not in (result["failure"] or {}).get("signature", "")


def test_a_wrong_gradient_is_found_behind_lines_that_pass(project):
    rule = """
    define { double, double } @wrong(double %x, double %dx) {
      %y = fmul double %x, %x
      %half = insertvalue { double, double } undef, double %y, 0
      %both = insertvalue { double, double } %half, double %dx, 1
      ret { double, double } %both
    }
    define double @square(double %x) noinline !enzyme_derivative !0 {
      %y = fmul double %x, %x
      ret double %y
    }
    define double @outer(double %x) {
      %y = call double @square(double %x)
      ret double %y
    }
    declare double @__enzyme_fwddiff(...)
    define double @slope(double %x, double %dx) {
      %d = call double (...) @__enzyme_fwddiff(ptr @outer, double %x, double %dx)
      ret double %d
    }
    !0 = !{ptr @wrong}
    """
    project.write("wrong.ll", f"; RUN: {OPT} | grep wrong\n{rule}")
    project.write("plain.test", "RUN: true\n")
    assert project.run().verdicts == {"wrong.ll": "pass", "plain.test": "pass"}
    ran = project.run("--gradcheck")
    assert ran.kinds == {"wrong.ll": "wrong-gradient", "plain.test": "pass"}
    assert ran.tests["plain.test"]["not_applicable"] == ["gradcheck"]


def test_only_a_test_whose_inputs_are_known_is_cached(project):
    project.write(
        "known.ll", run("%opt %S/in/m.ll -S %more | FileCheck %s --check-prefix=A") + "; A: fmul"
    )
    project.write("unknown.ll", run("true"))
    project.write("in/m.ll", MODULE)
    project.write("harness.yaml", "substitutions: {'%more': ''}")

    def again():
        tests = project.run(cache=True).tests
        return [tests[name].get("cached") or tests[name]["verdict"] for name in sorted(tests)]

    assert (again(), again()) == (["pass", "pass"], [True, "pass"])
    project.write("harness.yaml", "substitutions: {'%more': -passes=nosuch}")
    assert again()[0] == "fail"
    project.write("harness.yaml", "substitutions: {'%more': ''}")
    project.write("in/m.ll", MODULE.replace("fmul", "fadd"))
    assert again()[0] == "fail"


def test_a_server_that_has_forked_often_still_names_its_crash(project, plugin):
    """By then it has moved LLVM's code to other pages."""
    crash = OPT.replace("=enzyme", "=trigger-crash")
    project.write("cold.ll", run(crash))
    project.write("warm.ll", run(*[f"{OPT} | FileCheck %s"] * 30, crash))
    cold, warm = (
        project.run(name, "--toolchain", plugin).only["failure"] for name in ("cold.ll", "warm.ll")
    )
    assert (warm["line"], warm["kind"]) == (31, "signal")
    assert warm["frames"] == cold["frames"] != []


def test_a_swapped_lit_suite_runs_on_the_plugin_that_it_loads(project, plugin):
    config = f"""
        config.suffixes = [".ll"]
        config.substitutions.append(("%opt", "{enzyme_env.resolve(str(plugin)).opt.argv[0]}"))
        config.substitutions.append(("%newLoadEnzyme", " -load-pass-plugin={plugin}"))
        import harness.lit_format; harness.lit_format.configure(config, lit_config, __file__)
        """
    project.write("lit.cfg.py", config)
    project.write("t.ll", ";@ gradcheck\n" + run(f"{OPT} | FileCheck %s"))
    ran = project.command("lit", ".", env={"HARNESS_TOOLCHAIN": ""})
    assert ran.status == 0 and f"toolchain: {plugin}" in ran.text, ran.text


def test_another_mode_says_that_it_ignores_them(project):
    project.write("codegen/t.ll", run("false"))
    result = project.run("codegen").only
    assert (result["verdict"], result["notes"]) == (
        "pass",
        ["its RUN lines are ignored, since it is a codegen test"],
    )


@pytest.mark.tools
def test_the_own_suite_passes_with_the_python_filecheck():
    ran = Project(CHECKOUT).harness("run", "suites/lit", "--no-cache", "--filecheck=python")
    assert ran.status == 0 and "5 passed" in ran.out, ran.text

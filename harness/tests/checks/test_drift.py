"""Codegen mode as a whole: which checks it records, which failure leads, and what it concludes."""

import pytest

from harness.tests.support.project import Project

# Enzyme's tangent of `square`, and a `main` that holds it to 6.
SOUND = """\
declare double @__enzyme_fwddiff(...)
define double @square(double %x) {
  %y = fmul double %x, %x
  ret double %y
}
define double @tangent(double %x, double %dx) {
  %d = call double (...) @__enzyme_fwddiff(ptr @square, double %x, double %dx)
  ret double %d
}
"""
MAIN = """\
define i32 @main() {
  %d = call double @tangent(double 3.0, double 1.0)
  %wrong = fcmp une double %d, 6.0
  %status = zext i1 %wrong to i32
  ret i32 %status
}
"""
# One factor goes through a function that Enzyme is told to ignore, so half the slope is lost.
HALVED = (
    SOUND.replace(
        "%y = fmul double %x, %x", "%c = call double @hide(double %x)\n  %y = fmul double %x, %c"
    )
    + 'define double @hide(double %x) noinline "enzyme_inactive" {\n  ret double %x\n}\n'
)
HOLDS, DRIFTED = "; CHECK: fmul fast double\n", "; CHECK: fdiv fast double\n"
EXECUTE, GRADCHECK, LINT = ";@ execute\n", ";@ gradcheck\n", ";@ lint-ir\n"
NORETURN = "define void @g() noreturn {\n  ret void\n}\n"
FILES = {
    "right.ll": GRADCHECK + SOUND + DRIFTED,
    "wrong.ll": GRADCHECK + HALVED + DRIFTED,
    "wrong_unnoticed.ll": GRADCHECK + HALVED + HOLDS,
    "only_ran.ll": EXECUTE + SOUND + MAIN + DRIFTED,
    "ran_badly.ll": EXECUTE + HALVED + MAIN + DRIFTED,
    "right_but_ran_badly.ll": GRADCHECK + EXECUTE + SOUND + MAIN.replace("6.0", "7.0") + DRIFTED,
    "only_linted.ll": LINT + SOUND + DRIFTED,
    "no_main/t.ll": SOUND + DRIFTED,
    "no_main/harness.yaml": "checks: [execute]\n",
    "all_fail.ll": LINT + EXECUTE + GRADCHECK + HALVED + MAIN + NORETURN + DRIFTED,
    "three_fail.ll": EXECUTE + GRADCHECK + HALVED + MAIN + DRIFTED,
    "no_main_asked.ll": EXECUTE + SOUND + DRIFTED,
    "no_build.ll": LINT + EXECUTE + GRADCHECK + "nonsense\n" + HOLDS,
    "skips.ll": ";@ skip-filecheck\n" + SOUND + DRIFTED,
    "skips_and_runs.ll": ";@ skip-filecheck\n" + EXECUTE + SOUND + MAIN + DRIFTED,
    "build_pass.rs": "//@ build-pass\n// CHECK: absent\nfn main() {}\n",
    "misspelt.ll": SOUND + HOLDS + "; CHECK-NXT: ret void\n",
    "revisions.ll": f";@ revisions: a b\n;@ opt-level: 0\n{SOUND}{HOLDS}; a: fadd fast\n; b: ret\n",
}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("drift"))
    for name, text in FILES.items():
        project.write(f"codegen/{name}", text)
    return project


@pytest.fixture(scope="module")
def tests(suite):
    return {id.removeprefix("codegen/"): test for id, test in suite.run("codegen").tests.items()}


@pytest.mark.parametrize(
    ("name", "kind", "remark"),
    [
        ("right.ll", "check-mismatch", "the IR changed; the gradients are right: "),
        ("wrong.ll", "wrong-gradient", "the gradients are wrong: "),
        ("only_ran.ll", "check-mismatch", "the IR changed; `main` still succeeds, but no gradient"),
        ("wrong_unnoticed.ll", "wrong-gradient", None),
        ("ran_badly.ll", "run-failure", None),
        ("right_but_ran_badly.ll", "run-failure", None),
        ("only_linted.ll", "check-mismatch", None),
        ("no_main/t.ll", "check-mismatch", None),
    ],
)
def test_the_remark_claims_only_what_was_checked(tests, name, kind, remark):
    failure = tests[name]["failure"]
    assert failure["kind"] == kind
    if remark:
        assert failure["summary"].startswith(remark)
    else:
        assert not failure["summary"].startswith(("the IR changed", "the gradients are"))


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("all_fail.ll", ["invalid-ir", "wrong-gradient", "run-failure", "check-mismatch"]),
        ("three_fail.ll", ["wrong-gradient", "run-failure", "check-mismatch"]),
        ("no_main_asked.ll", ["bad-test", "check-mismatch"]),
    ],
)
def test_the_most_telling_failure_leads_and_the_others_follow(tests, name, kinds):
    failure = tests[name]["failure"]
    titles = [item["title"] for item in failure["evidence"]]
    others = [title.removeprefix("also ") for title in titles if title.startswith("also ")]
    assert [failure["kind"], *others] == kinds
    assert list(tests[name]["checks"].values()) == ["failed"] * len(kinds)


def test_a_failed_build_leaves_every_wanted_check_unchecked(tests):
    names = ("filecheck", "lint-ir", "execute", "gradcheck")
    assert tests["no_build.ll"]["verdict"] == "fail"
    assert tests["no_build.ll"]["checks"] == dict.fromkeys(names, "unchecked")


@pytest.mark.parametrize(
    ("name", "checks"),
    [("skips.ll", {}), ("build_pass.rs", {}), ("skips_and_runs.ll", {"execute": "passed"})],
)
def test_a_skipped_filecheck_is_not_claimed(tests, name, checks):
    assert (tests[name]["verdict"], tests[name].get("checks", {})) == ("pass", checks)


def test_only_strict_refuses_a_misspelt_check(suite, tests):
    assert tests["misspelt.ll"]["verdict"] == "pass"
    ran = suite.run("codegen/misspelt.ll", "codegen/revisions.ll", "--strict")
    assert ran.kinds == {
        "codegen/misspelt.ll": "bad-test",
        "codegen/revisions.ll#a": "pass",
        "codegen/revisions.ll#b": "pass",
    }
    assert "misspelt.ll:11: FileCheck ignores `CHECK-NXT:`; did you mean `CHECK-NEXT:`?" in ran.out

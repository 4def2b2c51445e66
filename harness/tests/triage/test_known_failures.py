"""The pinned failures, and signatures on the real compilers."""

import re

from harness.tests.support.project import CHECKOUT, DATA

CRASHES, KNOWN = CHECKOUT / "suites/crashes", CHECKOUT / "suites/codegen/known"


def signatures(ran):
    return {
        name: test["failure"] and test["failure"]["signature"] for name, test in ran.tests.items()
    }


def test_every_pin_holds_on_one_of_ci_s_toolchains(project, plugin):
    bundled, old = (project.run(CRASHES, KNOWN, "--toolchain", t) for t in ("bundled", plugin))
    assert (bundled.status, old.status) == (0, 0), bundled.text + old.text
    for name, verdict in bundled.verdicts.items():
        wanted = "pass" if name.endswith("#O3") else "xfail"
        assert wanted in (verdict, old.verdicts[name]), name
    skipped = [name for name, verdict in bundled.verdicts.items() if verdict == "skip"]
    assert skipped == ["crashes/mpi_inactive_request.ll"]
    # One Enzyme error has one signature, from rustc's module or a written one, in any Enzyme.
    atomic = {
        s for ran in (bundled, old) for name, s in signatures(ran).items() if "atomic" in name
    }
    assert atomic - {None} == {"enzyme-error: Active atomic inst not yet handled"}


def test_a_pin_fails_on_another_crash(project):
    ice = (CRASHES / "dyn_fn_argument.rs").read_text()
    scratch = (CRASHES / "const_scratch.ll").read_text()
    project.write("crashes/kind.rs", re.sub("xfail: .*", 'xfail: signal "CacheUtility"', ice))
    project.write("crashes/frame.ll", scratch.replace("CacheUtility::erase", "TypeAnalyzer::run"))
    ran = project.run()
    assert ran.verdicts == {"crashes/frame.ll": "fail", "crashes/kind.rs": "fail"}
    assert 'expected: signal "in TypeAnalyzer::run"' in ran.out
    assert "found:    signal: in CacheUtility::erase" in ran.out


def test_the_scratch_buffer_is_mended_in_a_later_enzyme(project):
    tests = (CRASHES / "const_scratch.ll", CRASHES / "const_scratch.rs")
    ran = project.run(*tests, "--toolchain", "enzyme-ad==0.0.16")
    assert (ran.status, set(ran.verdicts.values())) == (0, {"pass"})


def test_a_memory_error_has_one_signature_whatever_the_test_is_called(project):
    source = (DATA / "const_scratch.rs").read_text()
    for n in range(8):
        renamed = source.replace("energy", "e" * (n + 1)).replace("fill", f"fill_{n}")
        project.write(f"codegen/folder {n}/test_{n}.rs", renamed)
    ran = project.run()
    assert list(signatures(ran).values()) == 8 * ["signal: in CacheUtility::erase"]
    assert ran.out.count("== signal: in CacheUtility::erase") == 1


def test_renaming_and_moving_leave_other_signatures_too(project):
    renames = {"dyn_fn_argument": "apply", "array_by_value": "area", "pattern_parameter": "second"}
    for name, function in renames.items():
        source = (CRASHES / f"{name}.rs").read_text()
        project.write(f"crashes/{name}.rs", source)
        project.write(f"crashes/moved/new_{name}.rs", "\n\n" + source.replace(function, "vars"))
    found = signatures(project.run())
    moved = {name.replace("moved/new_", ""): s for name, s in found.items() if "moved" in name}
    assert moved == {name: s for name, s in found.items() if "moved" not in name}
    assert len(set(moved.values()) - {None}) == 3

"""`harness reduce`, with the real llvm-reduce."""

import os
import re
import signal
import subprocess

import pytest

from harness.base import limits
from harness.reduce import report
from harness.tests.support.project import CHECKOUT, DATA, PROGRAMS

CRASHES = CHECKOUT / "suites/crashes"
ERASE = "signal: in CacheUtility::erase"
BUNDLED = ("--toolchain", "bundled")
# Two bugs in one module. Enzyme meets the exchange first; without it, it would refuse the call.
TWO_BUGS = """
    declare double @mystery(double)
    declare void @__enzyme_autodiff(...)
    define double @take(ptr %p) {
      %x = load double, ptr %p
      %y = call double @mystery(double %x)
      %was = atomicrmw xchg ptr %p, i64 0 acq_rel
      ret double %y
    }
    define void @caller(ptr %p, ptr %dp) {
      call void (...) @__enzyme_autodiff(ptr @take, ptr %p, ptr %dp)
      ret void
    }
"""


def reproduce(folder, **env):
    script = folder / "reproduce.sh"
    return subprocess.run(
        [script], cwd="/", env={**os.environ, **env}, capture_output=True, text=True
    )


def test_a_rust_crash_becomes_a_test_a_script_and_a_report(project):
    test = project.write("my tests/scratch.rs", (DATA / "const_scratch.rs").read_bytes())
    ran = project.harness("reduce", test, "-o", "a bug", "--budget", "170", *BUNDLED)
    assert ran.status == 0, ran.text
    assert re.search(r"probe \d+: \d+ lines", ran.err)
    folder = (project.root / "a bug").rename(project.root / "moved $HOME")
    reduced = (folder / "reduced.ll").read_text()
    assert reduced.count("\n") < 60
    assert "@energy" in reduced
    source = (folder / "reduced.rs").read_text()
    assert len(source) < len(test.read_text())
    result = project.run(folder / "reduced.rs").only
    assert (result["verdict"], result["failure"]["signature"]) == ("xfail", ERASE)
    assert "@_R" not in reduced
    result = project.run(folder / "reduced.ll").only
    assert (result["verdict"], result["failure"]["signature"]) == ("xfail", ERASE)
    assert (
        project.run(folder / "reduced.ll", "--toolchain=enzyme-ad==0.0.16").only["verdict"]
        == "xpass"
    )
    done = reproduce(folder)
    assert done.returncode > 128
    assert "Enzyme worker: fatal signal" in done.stderr
    text = (folder / "report.md").read_text()
    parts = (ERASE, "enzyme-ad: 0.0.14", "-passes=enzyme", "EnzymeLogic::", "fn energy")
    assert all(part in text for part in (*parts, reduced.partition("\n\n")[2]))
    assert str(project.root) not in text + reduced


def test_it_does_not_slide_to_another_bug(project):
    project.write("two.ll", TWO_BUGS)
    project.write("other.ll", re.sub(".*atomicrmw.*", "", TWO_BUGS))
    before = {
        name: test["failure"]["signature"]
        for name, test in project.run("two.ll", "other.ll").tests.items()
    }
    assert before["two.ll"] != before["other.ll"]
    assert project.harness("reduce", "two.ll", "-o", "out", *BUNDLED).status == 0
    assert project.run("out/reduced.ll").only["failure"]["signature"] == before["two.ll"]
    assert "mystery" not in (project.root / "out/reduced.ll").read_text()


def test_a_plugin_s_assertion_is_reduced_by_its_own_llvm(project, plugin):
    noise = "define i32 @bystander() {\n  ret i32 4\n}\n"
    project.write("mpi.ll", (DATA / "mpi_inactive_request.ll").read_text() + noise)
    ran = project.harness("reduce", "mpi.ll", "-o", "out", "--toolchain", plugin, "--budget", "2")
    assert ran.status == 0, ran.text
    assert "bystander" not in (project.root / "out/reduced.ll").read_text()
    assert project.run("out/reduced.ll", "--toolchain", plugin).only["verdict"] == "xfail"
    assert project.run("out/reduced.ll").only["verdict"] == "skip"
    assert "AdjointGenerator::handleMPI" in reproduce(project.root / "out").stderr
    # Another build takes the place of the recorded one.
    assert (
        "elsewhere.so" in reproduce(project.root / "out", ENZYME="elsewhere.so", OPT="echo").stdout
    )


def test_debug_information_and_unreachable_code_go_in_the_first_probe(project):
    source = (CRASHES / "array_by_value.rs").read_text().replace("--emit", "-g --emit")
    kept = "#[no_mangle] fn bystander() {}\n#[used] static KEPT: fn() = bystander;\n"
    project.write("crashes/debug.rs", source + kept)
    ran = project.harness("reduce", "crashes/debug.rs", "-o", "out", "--budget=0.001", *BUNDLED)
    assert ran.status == 0, ran.text
    assert not re.search("!dbg|bystander|lang_start", (project.root / "out/reduced.ll").read_text())


def test_the_script_s_module_is_spelt_for_a_later_llvm(project):
    test = CHECKOUT / "suites/codegen/known/debug_loop.rs"
    flags = ("--budget=0.01", "--toolchain=enzyme-ad==0.0.16")
    assert project.harness("reduce", test, "-o", "out", *flags).status == 0
    assert "Cannot deduce type of insertvalue" in reproduce(project.root / "out").stderr


def test_a_crash_before_enzyme_is_shrunk_and_stays_valid_code(project):
    project.write("crashes/ice.rs", (CRASHES / "fractional_width.rs").read_text())
    ran = project.harness("reduce", "crashes/ice.rs", "-o", "out", *BUNDLED)
    assert ran.status == 0
    assert "rustc fails before Enzyme" in ran.out
    folder = project.root / "out"
    (project.root / "crashes/ice.rs").unlink()
    assert project.run("out/reduced.rs").only["verdict"] == "xfail"
    reduced = (folder / "reduced.rs").read_text()
    # The macro panics before rustc could object to the loss of any of these.
    assert re.search(r"(?s)#!\[feature\(autodiff\)\].*fn half\(x: f64\) -> f64 \{ \S+ \}", reduced)
    done = reproduce(folder)
    assert (done.returncode, "Option::unwrap()" in done.stderr) == (101, True)
    text = (folder / "report.md").read_text()
    assert "rustc reduced.rs -O --emit=llvm-ir" in text
    assert "harness-reduce-" not in text


def test_a_source_past_the_limit_is_copied_with_its_command(project):
    padding = f'const PAD: &str = "{"x" * limits.REDUCED_SOURCE_BYTES}";\n'
    source = (CRASHES / "dyn_fn_argument.rs").read_text().replace("f(x)", "f(x + PAD.len() as f64)")
    project.write("crashes/ice.rs", source + padding)
    ran = project.harness("reduce", "crashes/ice.rs", "-o", "out", *BUNDLED)
    assert (ran.status, "over the limit of 1 MiB" in ran.out) == (0, True)
    folder = project.root / "out"
    assert sorted(path.name for path in folder.iterdir()) == ["ice.rs", "report.md", "reproduce.sh"]
    (project.root / "crashes/ice.rs").unlink()
    done = reproduce(folder)
    assert (done.returncode, "escaping bound vars" in done.stderr) == (101, True)
    assert "rustc ice.rs -O --emit=llvm-ir" in (folder / "report.md").read_text()


def test_a_listing_stays_text():
    assert report.listing("a_*.rs", "// ```", "rust") == "a\\_\\*.rs:\n\n````rust\n// ```\n````"


def test_ctrl_c_keeps_the_best_so_far(project):
    command = [PROGRAMS / "harness", "reduce", DATA / "const_scratch.rs", "-o", "out", *BUNDLED]
    with subprocess.Popen(
        command,
        cwd=project.root,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        assert "probe 1" in child.stderr.readline()
        child.send_signal(signal.SIGINT)
        out, err = child.communicate(timeout=60)
    assert (child.returncode, "Traceback" in err) == (130, False)
    before, after = map(int, re.search(r"from (\d+) lines of IR to (\d+)", out).groups())
    assert after < before
    assert "interrupted" in (project.root / "out/report.md").read_text()
    assert project.run("out/reduced.ll").only["verdict"] == "xfail"


def test_a_spent_budget_and_a_broken_reducer_still_leave_a_reproducer(project):
    project.write("two.ll", TWO_BUGS)
    ran = project.harness("reduce", "two.ll", "-o", "short", "--budget", "0.01", *BUNDLED)
    assert (ran.status, "the budget of 0.01 s ran out" in ran.out) == (0, True)
    ran = project.harness("reduce", "two.ll", "-o", "broken", "--llvm-reduce", "two.ll", *BUNDLED)
    assert (ran.status, "llvm-reduce could not be started" in ran.out) == (1, True)
    for folder in ("short", "broken"):
        assert project.run(f"{folder}/reduced.ll").only["verdict"] == "xfail"


@pytest.mark.parametrize(
    ("text", "arguments", "complaint"),
    [
        ("define void @f() {\n ret void\n}\n;@ skip-filecheck", (), "t.ll: it compiles"),
        ("not IR", (), "t.ll: compile-error: expected top-level entity"),
        (";@ needs-enzyme-assertions", (), "t.ll: skipped, needs-enzyme-assertions"),
        (";@ xfial: ice", (), "t.ll:1: unknown directive"),
        ("", ("--filter", "absent"), "no id matches `absent`: t.ll"),
        ("", ("--filter", "("), "no regular expression"),
        ("", ("-o", "t.ll"), "t.ll: not a folder"),
    ],
)
def test_what_cannot_be_reduced_is_refused(project, text, arguments, complaint):
    project.write("t.ll", text)
    ran = project.harness("reduce", "t.ll", "-o", "out", *BUNDLED, *arguments)
    assert ran.status == 2
    assert complaint in ran.err
    assert not (project.root / "out").exists()

"""Backtraces from a real gdb, for real crashes and hangs."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.base import process
from harness.base.errors import UsageError
from harness.base.process import Command
from harness.model.results import Kind
from harness.tests.support.project import DATA
from harness.triage import symbols
from harness.triage.backtrace import Tracer

# It appends a byte to the file `runs` each time it starts, and then misbehaves as it is told.
SUBJECT = r"""
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
void first_fault(int *p) { *p = 1; }
void second_fault(int *p) { *p = 2; }
void insist(int n) { assert(n == 7); }
void *spin(void *p) { for (;;) {} }
void *fault_in_thread(void *p) { first_fault(p); return p; }
int main(int count, char **words) {
  FILE *runs = fopen("runs", "a");
  fputc('x', runs);
  long run = ftell(runs);
  fclose(runs);
  signal(SIGUSR1, SIG_IGN);
  raise(SIGUSR1);
  pthread_t thread;
  if (!strcmp(words[1], "a 'first' $fault")) first_fault(0);
  if (!strcmp(words[1], "second")) second_fault(0);
  if (!strcmp(words[1], "assert")) insist(count);
  if (!strcmp(words[1], "once")) return run == 1 ? raise(SIGSEGV) : 0;
  if (!strcmp(words[1], "cut")) {
    fputs("Enzyme worker: fatal signal 11; backtrace:\n#0 0x1 _ZN4llvm1fEv (e.so+0x1)\n", stderr);
    if (run == 3) fputs("#1 0x2 _ZN12CacheUtility5eraseEv (e.so+0x2)\n", stderr);
    raise(SIGSEGV);
  }
  pthread_create(&thread, 0, strcmp(words[1], "hang") ? fault_in_thread : spin, 0);
  pthread_join(thread, 0);
}
"""
FIRST = "a 'first' $fault"


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    assert shutil.which("gdb"), "these tests need gdb"
    program = tmp_path_factory.mktemp("subject") / "a program"
    subprocess.run(
        ["cc", "-xc", "-", "-pthread", "-o", program], input=SUBJECT.encode(), check=True
    )
    return program


@pytest.fixture
def run(subject, tmp_path, monkeypatch):
    monkeypatch.delenv("HARNESS_DEBUGGER", raising=False)

    def start(what, timeout=60):
        command = Command((str(subject), what), cwd=tmp_path)
        return command, process.run(command, timeout)

    start.count = lambda: (tmp_path / "runs").stat().st_size
    return start


def remark(failure):
    return failure.evidence[-1].text


def test_bare_crashes_are_each_looked_at(run):
    tracer = Tracer()
    first, second = (tracer.compiler(*run(what), "opt") for what in (FIRST, "second"))
    assert (first.signature, first.frames) == ("signal: in first_fault", ("first_fault", "main"))
    assert second.summary == "SIGSEGV in second_fault"
    assert remark(second) == "from a second run, under gdb"


def test_only_the_crashing_thread_is_shown(run):
    assert Tracer().compiler(*run("thread"), "opt").frames == ("first_fault", "fault_in_thread")


def test_one_debugger_run_serves_every_test_with_one_assertion(run):
    tracer, crashes = Tracer(), [run("assert") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        failures = list(pool.map(lambda crash: tracer.compiler(*crash, "opt"), crashes))
    assert {(f.signature, f.frames) for f in failures} == {
        ("assertion: `n == 7` in insist", ("insist", "main"))
    }
    assert run.count() == 4 + 1
    assert sum("an earlier test" in remark(failure) for failure in failures) == 3


def test_a_hang_shows_the_thread_that_is_busy(run):
    failure = Tracer().compiler(*run("hang", timeout=1), "opt")
    assert (failure.kind, failure.frames) == (Kind.TIMEOUT, ("spin",))
    assert failure.summary == "opt timed out after 1 s, in spin"


def test_a_test_program_s_crash_stays_a_run_failure(run):
    failure = Tracer().program(*run("second"))
    assert failure.signature == "run-failure: the test program died by SIGSEGV"
    assert failure.summary.endswith("SIGSEGV in second_fault")


def test_a_crash_that_does_not_recur_says_so(run):
    failure = Tracer().compiler(*run("once"), "opt")
    assert failure.signature == "signal: SIGSEGV, with no backtrace"
    assert remark(failure) == "none: it did not crash again under gdb"


def test_a_backtrace_that_is_cut_short_is_taken_again_without_a_debugger(run):
    failure = Tracer(may_debug=False).compiler(*run("cut"), "enzyme")
    assert (failure.signature, run.count()) == ("signal: in CacheUtility::erase", 3)


def test_without_a_debugger_it_says_so_and_goes_on(run, monkeypatch):
    crash = run("assert")
    monkeypatch.setenv("PATH", "")
    failure = Tracer().compiler(*crash, "opt")
    assert (failure.signature, failure.frames) == ("assertion: `n == 7` in insist", ())
    assert "neither gdb nor lldb is on PATH" in remark(failure)
    monkeypatch.setenv("HARNESS_DEBUGGER", "none")
    assert remark(Tracer().compiler(*crash, "opt")) == "none: HARNESS_DEBUGGER is `none`"
    monkeypatch.setenv("HARNESS_DEBUGGER", "no-such-debugger")
    with pytest.raises(UsageError, match="no-such-debugger"):
        Tracer().compiler(*crash, "opt")
    assert run.count() == 1


def test_a_private_function_in_libenzyme_gets_its_name(tmp_path):
    library = tmp_path / "libEnzyme-22.so"
    source = b"static int hidden(void) { return 1; } int shown(void) { return hidden(); }"
    subprocess.run(["cc", "-xc", "-", "-shared", "-o", library], input=source, check=True)
    table = subprocess.run(["nm", library], capture_output=True, text=True, check=True).stdout
    address = next(int(line.split()[0], 16) for line in table.splitlines() if "hidden" in line)
    assert symbols.name_frames(f"{library}(+0x{address + 2:x})[0x7f]") == (
        f"{library}(hidden+0x0)[0x7f]"
    )
    absent = f"{tmp_path}/libEnzyme-21.so(+0x1)[0x7f]"
    assert symbols.name_frames(absent) == absent


def test_gdb_finds_enzyme_s_frame_where_opt_s_own_dump_stops_short(project, plugin):
    project.write("codegen/pow.ll", (DATA / "pow_one_argument.ll").read_bytes())
    failure = project.run("--toolchain", plugin).only["failure"]
    assert failure["signature"] == "signal: in AdjointGenerator::handleAdjointForIntrinsic"
    assert "EnzymeLogic::CreatePrimalAndGradient" in failure["frames"]


def test_a_hanging_rustc_shows_where_it_is(project):
    source = "//@ timeout: 2\n#![allow(long_running_const_eval)]\nconst _: () = loop {};\n"
    project.write("crashes/forever.rs", source + "fn main() {}")
    failure = project.run().only["failure"]
    assert failure["kind"] == "timeout"
    assert any(frame.startswith("rustc_const_eval::") for frame in failure["frames"])

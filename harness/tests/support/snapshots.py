"""Ui tests with the snapshots that they give."""

from harness.tests.support.rules import MAIN

SOURCE = f'compile_error!("boom"); //~ ERROR boom\n{MAIN}'
STDERR = """\
error: boom
  --> $DIR/t.rs:1:1
   |
LL | compile_error!("boom");
   | ^^^^^^^^^^^^^^^^^^^^^^

error: aborting due to 1 previous error

"""
RUNS = '//@ run-pass\nfn main() { println!("out"); eprintln!("err") }\n'
RESULTS = "//@ check-run-results\n"
STREAMS = {"t.run.stdout": "out\n", "t.run.stderr": "err\n"}

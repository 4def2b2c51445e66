"""What the first release wrote, in data/format-1/signatures, still matches."""

import json
import shutil

import pytest

from harness.base.process import Ending, Outcome
from harness.tests.support.pasted import PASTED
from harness.tests.support.project import DATA, log
from harness.triage.classify import classify

STORED = DATA / "format-1/signatures"
# For each log, the release's signatures for a compiler that printed it and exited, or aborted.
OF_LOGS = json.loads((STORED / "of-logs.json").read_text())


@pytest.mark.parametrize("title", OF_LOGS)
def test_the_former_signature_is_the_release_s(title):
    text = next((one.text for one in PASTED if one.title == title), None) or log(title)
    endings = (
        Outcome(Ending.EXITED, exit_code=1, stderr=text),
        Outcome(Ending.SIGNALLED, signal=6, stderr=text),
    )
    now = [classify(outcome, "rustc") for outcome in endings]
    assert [failure.former_signature or failure.signature for failure in now] == OF_LOGS[title]


def test_a_stored_pin_and_baseline_match_signatures_that_have_changed(project):
    shutil.copytree(STORED, project.root, dirs_exist_ok=True)
    ran = project.run("codegen")
    assert ran.verdicts == {
        "codegen/empty_for_refused.rs": "xfail",
        "codegen/same_message_push.rs": "fail",
    }
    stored = json.loads((STORED / "baseline.json").read_text())["tests"]
    for test in stored:
        assert ran.tests[test["id"]]["failure"]["signature"] != test["failure"]["signature"]
    assert (
        "failing differently" not in project.harness("compare", "baseline.json", "results.json").out
    )

    other = (STORED / "baseline.json").read_text().replace("cannot find deal", "another bug")
    project.write("other.json", other)
    assert "failing differently" in project.harness("compare", "other.json", "results.json").out

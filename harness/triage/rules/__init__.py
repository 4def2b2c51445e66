"""The table of what failures look like, in parts. The first rule that matches a line wins."""

from harness.triage.dumps import IR_LINE
from harness.triage.rules import aborts, enzyme, errors, linking, signals, summaries, trouble
from harness.triage.rules.model import Cause, Role, Rule, Sighting
from harness.triage.rules.signals import hang_cause, signal_cause

__all__ = ["IR_LINE", "RULES", "Cause", "Role", "Rule", "Sighting", "hang_cause", "signal_cause"]

RULES = (
    errors.RETOLD,
    *summaries.RULES,
    *linking.RULES,
    *aborts.RULES,
    *enzyme.RULES,
    *signals.RULES,
    *errors.RULES,
    *trouble.RULES,
)

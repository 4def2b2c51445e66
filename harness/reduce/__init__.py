"""From a failing test to a small one and a bug report. `session` takes the steps in order."""

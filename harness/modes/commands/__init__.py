"""The programs that a test itself calls, by a RUN line or from a run-make recipe."""

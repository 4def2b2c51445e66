"""Judging what a compiler prints: diagnostics, annotations and snapshots."""

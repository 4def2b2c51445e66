"""Judges of a build. They return values and never print."""

"""Judging one toolchain against another."""

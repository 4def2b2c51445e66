"""Telling what a tool dumped from what it said. No signature rests on a line of a dump."""

import re

# A line of printed IR, or of Enzyme's type analysis.
IR_LINE = re.compile(
    r"""\s*+(?:$|[;@!%}\]]|\$\S+ = comdat|</?analysis>|\.\.\.$"""
    r"|(?:define|declare|attributes|target)\s"
    r"""|source_filename|(?:"[^"]*"|[\w.$'-]+):\s*(?:;|$)|(?:ptr|i\d+|double|float|label)\b)"""
    r"|\s\s++(?:(?:must|no)?tail |call |invoke |store |br |ret |switch |unreachable|fence |resume "
    r"|to label |cleanup|catch |filter |#dbg_)|.*, intvals: "
    # An instruction that has lost its indentation.
    r"|(?:(?:must|no)?tail call|call|invoke|store|br|switch|resume|catch|to label) .*[%@]"
    r"|ret (?:void|ptr|i\d|double|float|[{\[<])|(?:unreachable|cleanup)(?:$|, !)"
    r"|br label |fence (?:syn|seq|acq|rel)|#dbg_"
)
# Enzyme's tables of values, and what a build script tells Cargo.
TABLE_LINE = re.compile(
    r"\s*+(?:constant(?:arg|inst)\[|available inversion for |oval=|Type tree: |cargo::?[\w-]+="
    r"|[A-Z][\w-]+ = (?:None|Some\())"
)

"""The FileCheck prefixes that RUN lines name."""

import re
from collections.abc import Iterable

_CALL = re.compile(r"FileCheck\b([^|;&]*)")
_OPTION = re.compile(r"-check-prefix(?:es)?[= ]+[\"']?([^\s\"']+)")


def named_in(lines: Iterable[str]) -> list[str]:
    """A FileCheck that names none checks CHECK."""
    calls = (call for line in lines for call in _CALL.findall(line))
    lists = (",".join(_OPTION.findall(call)) or "CHECK" for call in calls)
    return list(dict.fromkeys(name for names in lists for name in names.split(",")))

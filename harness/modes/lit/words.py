"""Keeping a path one word through substitution, whatever characters it holds."""

import re
from collections.abc import Callable

# Characters for private use stand in for what must not be read as shell.
PERCENT, UNKNOWN, TOOL = "\ue000", "\ue001", "\ue002"
_OPEN, _CLOSE = "\ue003", "\ue004"
HIDDEN = re.compile(rf"{_OPEN}(\d{{1,6}}){_CLOSE}")
RESERVED = re.compile("[\ue000-\ue004]")


class Verbatim:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def hide(self, text: str) -> str:
        if re.fullmatch(r"[\w./+-]*", text, re.ASCII):
            return text
        mark = f"{_OPEN}{len(self._texts)}{_CLOSE}"
        self._texts[mark] = text
        return mark

    def reveal(self, text: str, escape: Callable[[str], str] = str) -> str:
        plain = text.replace(PERCENT, "%").replace(UNKNOWN, "%")
        return HIDDEN.sub(lambda mark: escape(self._texts.get(mark[0], "")), plain)

"""Building HTML in which a string is text unless `tag` made it."""

import html
from collections.abc import Iterable
from typing import TypeAlias

from harness.base.text import printable


class Markup(str):
    """HTML that is already escaped."""


Content: TypeAlias = "str | Iterable[Content] | None"

_VOID = ("input", "meta", "br")


def join(*children: Content) -> Markup:
    return Markup("".join(map(_rendered, children)))


def tag(name: str, /, *children: Content, **attributes: object) -> Markup:
    """`class_` is `class` and `data_x` is `data-x`. None and False leave an attribute out."""
    opening = name + "".join(
        f' {key.rstrip("_").replace("_", "-")}="{"" if value is True else _escaped(str(value))}"'
        for key, value in attributes.items()
        if value is not None and value is not False
    )
    return Markup(f"<{opening}>" if name in _VOID else f"<{opening}>{join(children)}</{name}>")


def table(heading: Iterable[Content], rows: Iterable[Iterable[Content]]) -> Markup:
    body = (tag("tr", (tag("td", cell) for cell in row)) for row in rows)
    return tag("table", tag("tr", (tag("th", cell) for cell in heading)), body)


def _rendered(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else _escaped(content)
    return join(*content) if content else ""


def _escaped(text: str) -> str:
    # A blank line would end a block of HTML within Markdown.
    return html.escape(printable(text)).replace("\n", "&#10;")

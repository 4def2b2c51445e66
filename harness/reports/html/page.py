"""The frame of a page. Its policy admits its own style and script, by hash, and nothing else."""

import base64
import hashlib
from collections.abc import Sequence
from importlib import resources

from harness import __version__
from harness.reports.markup import Content, Markup, tag


def render(title: str, *body: Content) -> str:
    here = resources.files(__package__)
    style, script = (here.joinpath(name).read_text("utf-8") for name in ("page.css", "filter.js"))
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Markup(style)),
    )
    footer = tag("footer", f"autodiff-harness {__version__}")
    whole = tag("html", head, tag("body", body, footer, tag("script", Markup(script))), lang="en")
    return f"<!doctype html>\n{whole}\n"


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def header(title: str, tone: str, facts: Sequence[str], notes: Sequence[str]) -> Markup:
    return tag(
        "header",
        tag("h1", title),
        (tag("p", fact) for fact in facts),
        tag("ul", (tag("li", note) for note in notes)) if notes else None,
        class_=tone,
    )


def section(title: str, *content: Content, filtered: bool = False) -> Markup:
    """The filter hides a `filtered` section when it hides all the cases in it."""
    return tag("section", tag("h2", title), content, class_="holder" if filtered else None)


def chip(text: str, tone: str) -> Markup:
    return tag("span", text, class_=f"chip {tone}")

"""A `str` is always text. Only `Markup` reaches the page as it is."""

import html
from collections.abc import Sequence

from gptnt_ray.analysis.labels import TextTable
from gptnt_ray.system.plain_text import one_line


class Markup(str):
    __slots__ = ()


def element(name: str, /, *children: str, **attributes: str) -> Markup:
    """A trailing underscore is dropped from an attribute's name, as in `class_`."""
    stated = "".join(f' {key.rstrip("_")}="{_escaped(value)}"' for key, value in attributes.items())
    content = "".join(child if isinstance(child, Markup) else _escaped(child) for child in children)
    return Markup(f"<{name}{stated}>{content}</{name}>")


def table_element(table: TextTable) -> Markup:
    def row(cell: str, texts: Sequence[str]) -> Markup:
        return element("tr", *(element(cell, t, class_="name" if n < table.left else "") for n, t in enumerate(texts)))

    body = element("tbody", *(row("td", texts) for texts in table.rows))
    return element("div", element("table", element("thead", row("th", table.header)), body), class_="scrolls")


def _escaped(text: str) -> str:
    return html.escape(one_line(text))

"""A `str` is always text. Only `Markup` reaches the page as it is."""

from collections.abc import Sequence

from markupsafe import Markup

from gptnt_ray.analysis.labels import TextTable
from gptnt_ray.system.plain_text import one_line


def element(name: str, /, *children: str, **attributes: str) -> Markup:
    """A trailing underscore is dropped from an attribute's name, as in `class_`."""
    stated = (Markup(' {}="{}"').format(key.rstrip("_"), one_line(value)) for key, value in attributes.items())
    content = (child if isinstance(child, Markup) else one_line(child) for child in children)
    return Markup("<{0}{1}>{2}</{0}>").format(name, Markup().join(stated), Markup().join(content))


def table_element(table: TextTable) -> Markup:
    def row(cell: str, texts: Sequence[str]) -> Markup:
        return element("tr", *(element(cell, t, class_="name" if n < table.left else "") for n, t in enumerate(texts)))

    body = element("tbody", *(row("td", texts) for texts in table.rows))
    return element("div", element("table", element("thead", row("th", table.header)), body), class_="scrolls")

"""HTML elements and tables in which everyone's text stays text, and is never cut short."""

from collections.abc import Sequence

from markupsafe import Markup

from gptnt_ray.analysis.labels import TextTable
from gptnt_ray.system.plain_text import one_line

_LONGEST = {"td": 24, "th": 12}
"""The letters past which a cell may be wrapped. Headings wrap sooner, which keeps their columns narrow."""
_PADDING = 2
"""The letters' worth of space between a table's columns."""


def element(name: str, /, *children: str, **attributes: object) -> Markup:
    """Build an element, with all but `Markup` escaped. `class_` becomes `class`, and `data_title` `data-title`."""
    stated = (
        Markup(' {}="{}"').format(key.rstrip("_").replace("_", "-"), one_line(value))
        for key, value in attributes.items()
        if value != ""
    )
    content = (child if isinstance(child, Markup) else one_line(child) for child in children)
    return Markup("<{0}{1}>{2}</{0}>").format(name, Markup().join(stated), Markup().join(content))


def percent(share: float) -> str:
    """Format a share of a length for CSS or SVG."""
    return f"{share:.2%}"


def cell(tag: str, text: str, *classes: str, **attributes: object) -> Markup:
    """Build a table's cell, which may be wrapped if its text is long."""
    if len(text) > _LONGEST[tag]:
        classes = (*classes, "long")
    return element(tag, text, class_=" ".join(classes), **attributes)


def letters_across(header: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """Estimate, in letters, the least width at which these texts can stand in columns."""
    return sum(
        _PADDING + max(min(len(title), _LONGEST["th"]), *(min(len(text), _LONGEST["td"]) for text in texts), 0)
        for title, *texts in zip(header, *rows, strict=True)
    )


def fitted_table(header: Sequence[Markup], rows: Sequence[Sequence[Markup]], letters: int, class_: str = "") -> Markup:
    """Build a table from cells. With no room for `letters` across, each row is a block, and cells show `data-title`."""
    body = element("tbody", *(element("tr", *cells) for cells in rows))
    table = element("table", element("thead", element("tr", *header)), body, class_=class_)
    return element("div", table, class_="fitted", style=f"--letters: {letters}")


def text_table(table: TextTable) -> Markup:
    """Build a table from its texts."""
    kinds = ["name" if n < table.left else "figure" for n in range(len(table.header))]
    header = [cell("th", title, kind) for title, kind in zip(table.header, kinds, strict=True)]
    rows = [
        [cell("td", text, kind, data_title=title) for text, kind, title in zip(row, kinds, table.header, strict=True)]
        for row in table.rows
    ]
    return fitted_table(header, rows, letters_across(table.header, table.rows))

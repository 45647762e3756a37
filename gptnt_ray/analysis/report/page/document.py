"""Write the report's page. It holds no script and fetches nothing, and its own policy forbids both."""

from pathlib import Path

from markupsafe import Markup

from gptnt_ray._version import __version__
from gptnt_ray.analysis.labels import TextTable
from gptnt_ray.analysis.report import contents
from gptnt_ray.analysis.report.page import plots, rows
from gptnt_ray.analysis.report.page.elements import element, text_table

_HEAD = Markup(f"""
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="gptnt_ray {__version__}">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
""")
_CSS = Markup(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))
_METHOD = (
    "A setup is one Defuser and one Expert under one set of prompts and settings. Setups are never pooled. Games that "
    "are not yet begun are in no figure. A rate's interval is Wilson's, clustered by mission where missions repeat. "
    "Whether two setups differ is for a paired test to say, not for their intervals or ranks: see gptnt-ray compare."
)


def page(report: contents.Report) -> str:
    """Return the whole report as HTML."""
    sections = {f"section-{number}": section for number, section in enumerate(report.sections, 1)}
    links = [element("li", element("a", section.heading, href=f"#{key}")) for key, section in sections.items()]
    totals = (element("span", f"{name}: {count:,}.", class_="total") for name, count in report.totals.items())
    body = element(
        "body",
        element("h1", report.title),
        element("p", Markup(" ").join(totals)),
        *map(_caveat, report.notes),
        *([element("nav", element("ul", *links))] if len(links) > 1 else []),
        *map(_section, sections, sections.values()),
        element("footer", _note(_METHOD), _note(f"Made by gptnt_ray {__version__}.")),
    )
    head = element("head", _HEAD, element("title", report.title), element("style", _CSS))
    return f"<!doctype html>\n{element('html', head, body, lang='en')}\n"


def _section(key: str, section: contents.Section) -> Markup:
    heading = element("header", element("h2", section.heading), element("b", section.mark))
    blocks = (_block(block, section) for block in section.blocks)
    return element("section", heading, *map(_caveat, section.caveats), *blocks, id=key)


def _block(block: contents.Block, section: contents.Section) -> Markup:
    match block:
        case contents.Heading(text):
            return element("h3", text)
        case contents.Note(text):
            return _note(text)
        case TextTable():
            return text_table(block)
        case contents.Folded(title, table):
            return element("details", element("summary", title), text_table(table))
        case _:
            further = (_caveat(each) for each in block.caveats if each not in section.caveats)
            return Markup().join([*further, _note(block.caption), _chart(block)])


def _chart(chart: contents.Chart) -> Markup:
    match chart:
        case contents.Leaderboard():
            return rows.leaderboard(chart)
        case contents.HeatMap():
            return rows.heat_map(chart)
        case contents.Bars():
            return rows.bars(chart)
        case contents.Scatter():
            return plots.scatter(chart)
        case contents.SeriesPlot():
            return plots.series_plot(chart)


def _note(text: str) -> Markup:
    return element("p", text, class_="note")


def _caveat(text: str) -> Markup:
    return element("p", text, class_="caveat")

"""The page holds no script and fetches nothing, and its own policy forbids both."""

from collections import defaultdict

from markupsafe import Markup

from gptnt_ray._version import __version__
from gptnt_ray.analysis.ablations import ablation_tables
from gptnt_ray.analysis.labels import footnotes, id_tags, terms_of
from gptnt_ray.analysis.report.board import Board
from gptnt_ray.analysis.report.charts import house_style
from gptnt_ray.analysis.report.markup import element, table_element
from gptnt_ray.analysis.study import Study
from gptnt_ray.analysis.summary import scores
from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError

_HEAD = Markup(f"""
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="gptnt_ray {__version__}">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
""")
_CSS = Markup("""
body { max-width: 63rem; margin: 2rem auto; padding: 0 1rem; color: #1f2933; background: white;
  font: 15px/1.5 system-ui, sans-serif }
h1 { margin-bottom: 0 }
h2 { margin: 2.5rem 0 .3rem; padding-top: 1rem; border-top: 2px solid #1f2933 }
h3 { margin: 1.6rem 0 .2rem }
a, summary { color: #1d5fa8; cursor: pointer }
p, figure, details { margin: .3rem 0 }
svg { width: 100%; min-width: 46rem; height: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #dde2e7; text-align: right; white-space: nowrap }
.name { text-align: left }
.scrolls { overflow-x: auto }
.note { color: #52606d }
.caveat { padding: .2rem .7rem; border-left: 3px solid #d99a1b; background: #fdf6e6 }
""")
_SHARED = ("rules", "backend", "clock", "latency")
"""The ingredients, with their versions and settings, that setups must share to be ranked together."""
_METHOD = (
    "A setup is one Defuser and one Expert, named in that order, under one set of prompts and settings. Setups are "
    "never pooled. Errors and owed games are in no rate. Intervals are Wilson's, clustered by mission where missions "
    "repeat. Whether two setups differ is for a paired test to say, not for their intervals: see gptnt-ray compare."
)
_ABLATIONS = (
    "Each ablation takes one difficulty away. Where the rate rises, that difficulty was losing games. A change is "
    "against normal play, paired by mission, and corrected for the comparisons in their table. A * marks privileged "
    "play."
)


def page(study: Study, title: str) -> str:
    rows, module_rows = scores(study), scores(study, ["module"])
    if not rows:
        raise InputError("there are no games to report yet.")
    boards = defaultdict(list)
    for row in rows:
        ingredients = study.ingredients(row["setup_id"])
        boards[terms_of(row), digest([row["suite_digest"], *map(ingredients.get, _SHARED)])].append(row)
    links, sections = [], []
    with house_style():
        for number, (((terms, _), own), tag) in enumerate(zip(boards.items(), id_tags(boards), strict=True), 1):
            caveats = (element("p", note, class_="caveat") for note in footnotes(own))
            parts = Board(study, own, module_rows).parts()
            sections.append(element("section", element("h2", terms + tag), *caveats, *parts, id=f"suite-{number}"))
            links.append(element("li", element("a", terms + tag, href=f"#suite-{number}")))
    games, errors, owed = (sum(row[key] for row in rows) for key in ("games", "errors", "owed"))
    body = element(
        "body",
        element("h1", title),
        element("p", f"Setups: {len(rows):,}. Finished games: {games:,}. Errors: {errors:,}. Owed: {owed:,}."),
        element("p", _METHOD, class_="note"),
        *([element("nav", element("ul", *links))] if len(links) > 1 else []),
        *_ablations(study),
        *sections,
        element("footer", element("p", f"Made by gptnt_ray {__version__}.", class_="note")),
    )
    head = element("head", _HEAD, element("title", title), element("style", _CSS))
    return f"<!doctype html>\n{element('html', head, body, lang='en')}\n"


def _ablations(study: Study) -> list[Markup]:
    parts = [part for each in ablation_tables(study) for part in (element("h3", each.title or ""), table_element(each))]
    if not parts:
        return []
    return [element("section", element("h2", "Ablations"), element("p", _ABLATIONS, class_="note"), *parts)]

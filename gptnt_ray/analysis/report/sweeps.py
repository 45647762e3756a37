"""The sections that plot the measure against each swept key. Every point is one setup."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gptnt_ray.analysis import labels
from gptnt_ray.analysis.labels import Row
from gptnt_ray.analysis.report.axes import Axis, category_axis, padded_axis
from gptnt_ray.analysis.report.contents import SERIES_COLOURS, Block, Heading, Note, Point, Section, Series, SeriesPlot
from gptnt_ray.analysis.report.setups import Setups, estimate, origin, pairing, told_apart
from gptnt_ray.analysis.swept_values import legend, spelled, value_letters
from gptnt_ray.config.digest import digest
from gptnt_ray.results.swept import unswept_name

_ROLES = ("defuser", "expert")
_CHANGES = {
    "model_settings": ("settings{}", "speed{}"),
    "capabilities": ("capabilities{}", "prompts", "manual", "input_tokens_limit"),
    "instructions": ("prompts", "directives"),
    "partner_profile": ("prompts", "directives"),
    "directives": ("directives{}",),
    "parts": ("parts", "prompts", "variables"),
    "ablation": ("ablation", "text_view", "capabilities", "prompts", "manual"),
    "prompts": ("prompts",),
    "rules": ("rules", "manual"),
}
"""The ingredients that each key of a condition can change. `{}` stands for the rest of a dotted key."""
_MOST_LETTERS_ACROSS = 60
"""Categories that need more room than this are given letters, which the caption explains."""


def sweep_sections(setups: Setups) -> Iterator[Section]:
    """Yield a section for each suite, back end and clock on which a sweep has begun games."""
    order = {setup_id: number for number, setup_id in enumerate(setups.study.swept)}
    swept = [row for row in setups.rows if row["swept"] and labels.begun(row)]
    groups = defaultdict(list)
    for row in sorted(swept, key=lambda row: order[row["setup_id"]]):
        groups[labels.suite_heading(row | {"rules": None})].append(row)
    for heading, rows in sorted(groups.items()):
        if blocks := [block for key in setups.study.swept_keys for block in _plots(setups, key, rows)]:
            plots = [block for block in blocks if isinstance(block, SeriesPlot)]
            caveats = [each for each in _caveats(setups, rows) if all(each in plot.caveats for plot in plots)]
            yield Section(f"Sweep on {heading}", origin(rows[0]), caveats, blocks)


def _caveats(setups: Setups, rows: Sequence[Row]) -> list[str]:
    return setups.caveats([row | {"condition": None} for row in rows])  # a plot never shows a cell's own name


def _plots(setups: Setups, key: str, rows: Sequence[Row]) -> Iterator[Block]:
    rows = [row for row in rows if key in row["swept"]]
    values = {spelled(row["swept"][key]): row["swept"][key] for row in rows}
    if len(values) < 2:
        return
    is_numeric = all(type(value) in (int, float) for value in values.values())
    x, places, explained = _number_line(key, values) if is_numeric else _categories(setups, key, list(values))
    y, shown = setups.axis(rows), {} if is_numeric else dict(x.ticks)
    by_pairing, drawn, left_out = defaultdict(list), defaultdict(list), []
    for name, own in _series(setups, key, rows).items():
        points = []
        for row in own:
            value = spelled(row["swept"][key])
            text = f"{labels.headline(row)}, n={labels.counted(row)}{labels.counts_beside(row)}"
            if figure := estimate(row):
                label = shown.get(places[value], value) + labels.privilege_mark(row)
                points.append(Point(label, places[value], figure, text))
                drawn[name].append(row)
            else:
                left_out.append(f"{name} at {value} ({text})")
        if points:
            by_pairing[pairing(own[0])].append(Series(name, sorted(points, key=lambda point: point.x)))
    missing = [f"No figure yet for: {'; '.join(left_out)}."] if left_out else []
    yield Heading(key)
    for series in _panels(by_pairing.values()):
        own = [row for each in series for row in drawn[each.name]]
        notes = [*_reading_notes(series), labels.meaning_of_n(own), *missing, *explained]
        caption = " ".join([f"{y.title} against {key}, with 95% intervals.", *notes])
        yield SeriesPlot(key, caption, x, y, series, is_joined=is_numeric, caveats=_caveats(setups, own))
    if not by_pairing:
        yield from map(Note, missing)


def _panels(groups: Iterable[Sequence[Series]]) -> list[list[Series]]:
    """Share series out among plots, and keep each pairing's together as far as there is room."""
    panels: list[list[Series]] = []
    room = len(SERIES_COLOURS)
    for some in (group[start : start + room] for group in groups for start in range(0, len(group), room)):
        if not panels or len(panels[-1]) + len(some) > room:
            panels.append([])
        panels[-1] += some
    return panels


def _reading_notes(series: Sequence[Series]) -> Iterator[str]:
    estimates = [point.estimate for each in series for point in each.points]
    yield "Each point is one setup, and the Defuser is named first."
    if len(series) > 1:
        yield "Points at one value are drawn side by side."
    if any(each.value is None for each in estimates):
        yield "A bar is the range of a figure that is still open."
    if any(each.is_privileged for each in estimates):
        yield "A hollow point is privileged."


def _number_line(key: str, values: dict[str, Any]) -> tuple[Axis, dict[str, float], list[str]]:
    return padded_axis(key, min(values.values()), max(values.values())), values, []


def _categories(setups: Setups, key: str, texts: Sequence[str]) -> tuple[Axis, dict[str, float], list[str]]:
    """Return an axis, each text's place on it, and the sentences that explain its labels."""
    places: dict[str, float] = {text: number for number, text in enumerate(texts)}
    if len(texts) * max(map(len, texts)) <= _MOST_LETTERS_ACROSS:
        return category_axis(key, texts), places, []
    lettered = value_letters(setups.study.swept.values(), key)
    return category_axis(key, [lettered[text] for text in texts]), places, legend(key, lettered, texts)


def _series(setups: Setups, key: str, rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Group the setups that are alike in all that this key cannot change, and name each group."""
    alike = defaultdict(list)
    for row in rows:
        terms = [f"{other}={spelled(value)}" for other, value in sorted(row["swept"].items()) if other != key]
        rules = None if "rules" in row["swept"] else row["rules"] and f"rules {row['rules']}"
        details = ", ".join(filter(None, (unswept_name(row["condition"], row["swept"]), rules, *terms)))
        name = pairing(row) + (f" ({details})" if details else "")
        alike[name, digest(_held_fixed(setups.study.ingredients(row["setup_id"]), key))].append(row)
    groups = defaultdict(list)
    for (name, fixed), candidates in alike.items():
        for own in _known_to_be_alike(setups, key, candidates):
            # Two setups at one value differ in something that the key changes too, such as a part's code.
            is_clear = len({spelled(row["swept"][key]) for row in own}) == len(own)
            for row in own:
                link = own[0]["setup_id"] if is_clear else _plan_of(setups, row)
                groups[name, fixed if is_clear and own == candidates else digest([fixed, link])].append(row)
    names = told_apart([name for name, _ in groups], (fixed for _, fixed in groups))
    return dict(zip(names, groups.values(), strict=True))


def _known_to_be_alike(setups: Setups, key: str, rows: Sequence[Row]) -> list[list[Row]]:
    """Split setups between which more than the key may have changed.

    An ingredient such as the prompts is one digest, which hides whether the rest of it is the same. So setups are
    linked only if they agree in it, or if one run planned them together.
    """
    ids = [row["setup_id"] for row in rows]
    same = defaultdict(set)
    for each in ids:
        same[digest(_held_fixed(setups.study.ingredients(each), key, only_its_own=True))].add(each)
    plans = ({each.setup.setup_id for each in source.plan}.intersection(ids) for source in setups.study.sources)
    groups = list(same.values())
    for plan in filter(None, plans):
        linked = plan.union(*(group for group in groups if group & plan))
        groups = [*(group for group in groups if not group & plan), linked]
    groups.sort(key=lambda group: min(map(ids.index, group)))
    return [[row for row in rows if row["setup_id"] in group] for group in groups]


def _held_fixed(ingredients: dict[str, Any], key: str, *, only_its_own: bool = False) -> dict[str, Any]:
    """Return a setup's ingredients by their dotted names, without those that a swept key can change.

    With `only_its_own`, those that hold more than the key's value stay.
    """
    first, _, rest = key.partition(".")
    roles, key = ((first,), rest) if first in _ROLES else (_ROLES, key)
    section, dot, rest = key.partition(".")
    own = [each.format(dot + rest) for each in _CHANGES.get(section, ()) if "{}" in each or not only_its_own]
    changed = ("condition.", *(f"{place}{name}." for place in ("", *(f"{role}." for role in roles)) for name in own))
    return {name: value for name, value in _flat(ingredients) if not name.startswith(changed)}


def _flat(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        yield name, value
        return
    for key, inner in value.items():
        yield from _flat(inner, f"{name}{key}.")


def _plan_of(setups: Setups, row: Row) -> object:
    """Return the setups that were planned with this one, or else its id."""
    plans = ([each.setup.setup_id for each in source.plan] for source in setups.study.sources)
    return next((plan for plan in plans if row["setup_id"] in plan), row["setup_id"])

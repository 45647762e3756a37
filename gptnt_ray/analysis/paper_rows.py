"""Decide which setups share a row of a table whose columns are suites.

A setup is of one suite, so a row holds several. They share it only if nothing that is recorded of them conflicts.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from gptnt_ray.analysis.differences import TIMED_CLOCKS, WITH_SPEED, gptnt_release
from gptnt_ray.analysis.labels import Row, id_tags
from gptnt_ray.analysis.study import Study
from gptnt_ray.analysis.swept_values import legend, spelled, value_letters
from gptnt_ray.config.digest import digest
from gptnt_ray.results.swept import unswept_name

_OF_THE_SUITE = ("prompts", "manual", "bundle")
"""A player's ingredients that change from suite to suite, though the player does not."""
_HAVE_COLUMNS = ("ablation", "rules")
"""The keys that have a column whether or not they are swept."""
_LONGEST_VALUE = 24
"""A swept key with a longer value is shown by letters, which the notes explain."""
_Facts = dict[str, object]


@dataclass(frozen=True)
class PlayerRows:
    """The rows of a table: the cells that name each, and the ids of its setups."""

    header: list[str]
    names: list[list[str]]
    setup_ids: list[list[str]]
    has_tags: bool
    """Whether some rows would look alike, and were given the start of an id."""
    legend: list[str]
    """The swept values that its letters stand for."""


def player_rows(study: Study, setups: Sequence[Row], columns: Mapping[str, str]) -> PlayerRows:
    """Group setups into rows. `columns` gives each setup's suite by its id. A row has at most one setup of each."""
    by_id, files = {setup["setup_id"]: setup for setup in setups}, _own_files(study)
    texts = {key: own for source in study.sources for key, own in source.texts.items()}
    facts = {
        key: {**_facts(study, setup, files.get(key, {})), **texts.get(key, {}), f"in {columns[key]}": key}
        for key, setup in by_id.items()
    }
    named = [(_names(study, [by_id[key] for key in ids]), ids) for ids in _without_conflicts(list(by_id), facts)]
    explained = []
    for key in _swept_columns(study):
        lettered = value_letters(study.swept.values(), key)
        if max(map(len, lettered)) > _LONGEST_VALUE:
            explained += legend(key, lettered, filter(None, (names[key] for names, _ in named)))
            named = [(names | {key: lettered.get(names[key] or "")}, ids) for names, ids in named]
    named.sort(key=lambda each: _order(each[0]))
    header = [title for title in named[0][0] if any(names[title] for names, _ in named)]
    cells = [[names[title] or "-" for title in header] for names, _ in named]
    tags = id_tags(zip(_looks([names for names, _ in named]), (ids[0] for _, ids in named), strict=True))
    tagged = [[player + tag, *rest] for (player, *rest), tag in zip(cells, tags, strict=True)]
    return PlayerRows(header, tagged, [ids for _, ids in named], any(tags), explained)


def _swept_columns(study: Study) -> list[str]:
    return [key for key in study.swept_keys if key not in _HAVE_COLUMNS]


def _names(study: Study, setups: Sequence[Row]) -> dict[str, str | None]:
    first = setups[0]
    game = "real" if first["backend"] == "ktane" else "simulated"
    swept = study.swept.get(first["setup_id"], {})
    condition = unswept_name(first["condition"], swept)
    return {
        "Player": first["defuser"],
        "Expert": _partner(first),
        "Condition": condition,
        **{key: spelled(swept[key]) if key in swept else None for key in _swept_columns(study)},
        "Ablation": None if first["ablation"] == condition else first["ablation"],
        "Rules": first["rules"],
        "Game": game + (" (GPTNT)" if gptnt_release(study.ingredients(first["setup_id"])) else ""),
        "Clock": next((setup["clock"] for setup in setups if setup["clock"] != "step"), None),
    }


def _looks(rows: Sequence[Mapping[str, str | None]]) -> list[object]:
    """Give what tells each row from the others. Its clock does so only if the player has several."""
    players = [tuple(name for title, name in row.items() if title != "Clock") for row in rows]
    clocks = Counter(player for player, clock in {*zip(players, (row["Clock"] for row in rows), strict=True)} if clock)
    return [(player, clocks[player] > 1 and row["Clock"]) for player, row in zip(players, rows, strict=True)]


def _order(names: Mapping[str, str | None]) -> list[object]:
    """Put the players that have no other Expert first, and real games before simulated ones."""
    return [names["Expert"] is not None, names["Game"], *(_by_size(name or "") for name in names.values())]


def _by_size(name: str) -> tuple[float, str]:
    """Order numbers by their size, after no value and before other text."""
    if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", name):
        return float(name), name
    return (math.inf if name else -math.inf), name


def _partner(setup: Row) -> str | None:
    return None if setup["expert"] == setup["defuser"] else setup["expert"]


def _own_files(study: Study) -> dict[str, _Facts]:
    """Give what the manifest says of each planned setup's condition, prompts and manual, by the setup's id."""
    found: dict[str, _Facts] = {}
    for source in study.sources:
        manifest = source.folder.record().manifest if source.folder else {}
        for key, condition in source.conditions.items():
            stated = {"condition": condition, "prompts": manifest.get("prompts"), "manual": manifest.get("manual")}
            found.setdefault(key, {name: value for name, value in stated.items() if value})
    return found


def _facts(study: Study, setup: Row, files: _Facts) -> _Facts:
    """List what a setup says of its row. A key is absent where its suite gives it no occasion to say."""
    ingredients = study.ingredients(setup["setup_id"])
    facts: _Facts = {
        "names": [_partner(setup), *(setup[key] for key in ("defuser", "condition", "ablation", "rules", "backend"))],
        "release": [ingredients.get(key) for key in ("scheme", "backend", "setup")],
        "files": files,
        "rules": setup["rules"] and ingredients.get("rules"),
    }
    if setup["clock"] != "step":
        facts["clock"] = [setup["clock"], ingredients.get("latency")]
    for role in ("defuser", "expert"):
        if player := ingredients.get(role):
            facts[role] = {key: value for key, value in player.items() if key not in (*_OF_THE_SUITE, *WITH_SPEED)}
            facts[f"{role}, timed: {setup['clock'] in TIMED_CLOCKS}"] = [player.get(key) for key in WITH_SPEED]
            if setup["expert"]:  # suites for one player each have prompts of their own
                facts[f"{role}'s {setup['style']} prompts"] = player.get("prompts")
    return facts


def _without_conflicts(ids: list[str], facts: Mapping[str, _Facts]) -> Iterator[list[str]]:
    """Split setups by each fact on which they disagree. Those that do not have the fact then join neither side."""
    keys: Iterable[str] = dict.fromkeys(key for setup_id in ids for key in facts[setup_id])
    for key in sorted(keys, key=lambda key: key.startswith("in ")):  # two of one suite often differ in another fact
        groups = defaultdict(list)
        for setup_id in ids:
            groups[digest(facts[setup_id][key]) if key in facts[setup_id] else None].append(setup_id)
        if len(groups.keys() - {None}) > 1:
            for group in groups.values():
                yield from _without_conflicts(group, facts)
            return
    yield ids

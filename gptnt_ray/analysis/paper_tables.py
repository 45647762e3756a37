"""Tables for a paper: players by suite, and players by module. Each cell is one setup, and says what it lacks."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gptnt_ray.analysis import labels
from gptnt_ray.analysis.bundles import frozen_suite
from gptnt_ray.analysis.differences import gptnt_release
from gptnt_ray.analysis.labels import Row, TextTable
from gptnt_ray.analysis.missions import missions_by_game
from gptnt_ray.analysis.noted_tables import NotedTable
from gptnt_ray.analysis.paper_rows import player_rows
from gptnt_ray.analysis.study import Study
from gptnt_ray.analysis.summary import owed_by_setup, scores
from gptnt_ray.game.mission import NEEDY_MODULE_IDS

_WHOLE_BOMB = "Whole bomb"


class PaperTables(NamedTuple):
    """The tables, and a row of `scores` for each cell, with the keys that place it."""

    tables: list[NotedTable]
    cells: list[Row]


@dataclass(frozen=True)
class _Suite:
    label: str
    mission_keys: list[str] | None
    """None if the suite is neither shipped nor frozen in this project."""

    def count(self, module: str | None) -> int | None:
        """Count its missions that have this module, or all of them."""
        return None if self.mission_keys is None else _having(self.mission_keys, module)


def by_suite(study: Study, setups: Sequence[Row]) -> PaperTables:
    """Lay out rows of `scores` with a column for each suite."""
    suites, cell = _suites(setups), _cell_maker(study)
    cells = [cell(setup, suites[setup["setup_id"]], None) for setup in setups]
    placed = [each | {"table_column": suites[each["setup_id"]].label} for each in cells]
    return _joined([_table(study, placed, suites, "suite")] if placed else [])


def by_module(study: Study, setups: Sequence[Row]) -> PaperTables:
    """Lay out rows of `scores` in a table for each suite, with a column for each module type."""
    suites, cell = _suites(setups), _cell_maker(study)
    split = {(row["setup_id"], row["module"]): row for row in scores(study, ["module"])}
    by_label = defaultdict(list)
    for setup in setups:
        by_label[suites[setup["setup_id"]].label].append(setup)
    tables = []
    for label, own in by_label.items():
        suite, ids = suites[own[0]["setup_id"]], {setup["setup_id"] for setup in own}
        modules = {module for key in suite.mission_keys or () for module in _modules(key) if not study.mission_filter}
        modules = modules.difference(NEEDY_MODULE_IDS) | {module for key, module in split if key in ids}
        cells = [cell(setup, suite, None) | {"table_column": _WHOLE_BOMB} for setup in own]
        for module in sorted(modules):
            found = (split[key] for setup in own if (key := (setup["setup_id"], module)) in split)
            cells += [cell(row, suite, module) | {"table_column": module} for row in found]
        tables.append(_table(study, cells, suites, f"module, on {label}", [_WHOLE_BOMB, *sorted(modules)]))
    return _joined(tables)


def _suites(setups: Sequence[Row]) -> dict[str, _Suite]:
    """Find each setup's suite, by the setup's id. Its digests in GPTNT 1.x and 2.x name the same one."""
    distinct = {(labels.suite_label(setup), setup["suite_digest"]): setup for setup in setups}
    frozen = {key: frozen_suite(setup) for key, setup in distinct.items()}
    names = [(label, suite.identity.suite_digest if suite else stated) for (label, stated), suite in frozen.items()]
    found = {
        key: _Suite(key[0] + tag, [mission.mission_key for mission in suite.missions] if suite else None)
        for (key, suite), tag in zip(frozen.items(), labels.id_tags(names), strict=True)
    }
    return {setup["setup_id"]: found[labels.suite_label(setup), setup["suite_digest"]] for setup in setups}


def _cell_maker(study: Study) -> Callable[[Row, _Suite, str | None], Row]:
    """Give a function that adds to a row of `scores` how much of its suite it covers, and what it is owed."""
    begun = {key: set(games["mission_key"]) for (key,), games in study.games.group_by("setup_id")}
    mission_of = {game_id: key for source in study.sources for game_id, key in missions_by_game(source).items()}
    owed = owed_by_setup(study)

    def cell(row: Row, suite: _Suite, module: str | None) -> Row:
        missing = [mission_of.get(game_id) for game_id in owed.get(row["setup_id"], ())]
        return {
            **row,
            "module": module,
            # An earlier release recorded no mission for a planned game, so any module may be owed it.
            "owed": missing.count(None) + _having(filter(None, missing), module),
            "missions_begun": _having(begun.get(row["setup_id"], ()), module),
            "suite_missions": suite.count(module),
            "is_real_game": row["backend"] == "ktane",
            "gptnt_release": gptnt_release(study.ingredients(row["setup_id"])),
        }

    return cell


def _modules(mission_key: str) -> list[str]:
    return mission_key.split("|", 2)[2].split(",")


def _having(mission_keys: Iterable[str], module: str | None) -> int:
    return sum(module is None or module in _modules(key) for key in mission_keys)


def _table(
    study: Study, cells: Sequence[Row], suites: Mapping[str, _Suite], by: str, columns: Sequence[str] = ()
) -> PaperTables:
    columns = columns or list(dict.fromkeys(cell["table_column"] for cell in cells))
    rows = player_rows(study, cells, {key: suite.label for key, suite in suites.items()})
    measure = study.measure and f"{'Rate of' if study.measure.is_rate else 'Mean'} {study.measure.name}"
    title = f"{measure or 'Solve rate'} by {by}"
    body, placed = [], []
    for number, (names, ids) in enumerate(zip(rows.names, rows.setup_ids, strict=True), 1):
        own = {cell["table_column"]: cell for cell in cells if cell["setup_id"] in ids}
        body.append([*names, *(_text(own[column]) if column in own else "-" for column in columns)])
        placed += [{"table": title, "table_row": number, **own[column]} for column in columns if column in own]
    table = TextTable([*rows.header, *columns], body, left=len(rows.header), title=title)
    notes = [*_notes(cells, rows.header, has_tags=rows.has_tags), *rows.legend]
    return PaperTables([NotedTable(table, notes)], placed)


def _joined(parts: Sequence[PaperTables]) -> PaperTables:
    return PaperTables(
        [each for part in parts for each in part.tables], [each for part in parts for each in part.cells]
    )


def _text(cell: Row) -> str:
    """Write a cell's figure, interval and count on a line each, and then a line for each thing that it lacks."""
    figure, games = labels.headline(cell), labels.counted(cell)
    interval = [] if figure.low is None else [f"({figure.interval})"]
    lines = [figure.text + labels.privilege_mark(cell), *interval, f"n={games}"]
    if cell["missions_begun"] != cell["suite_missions"]:
        lines.append(f"{cell['missions_begun']}/{cell['suite_missions'] or '?'} missions")
    return "\n".join([*lines, *labels.counts_beside(cell).split(", ")[1:]])


def _notes(cells: Sequence[Row], header: Collection[str], *, has_tags: bool) -> Iterator[str]:
    yield f"{labels.meaning_of_n(cells)} In brackets is the 95% interval, with the mission as the unit."
    if any(cell["module"] for cell in cells):
        counted = "" if "measure" in cells[0] else ", and as solved if all of that type were"
        yield f"A game counts under each module type in it{counted}."
    if "Expert" in header:
        yield "The player is the Defuser. Unless an Expert is named, it plays with itself, or alone in a solo game."
    if "Clock" in header:
        yield "The clock is that of the async games. Sync games are stepped."
    if has_tags:
        yield "Rows that end in the start of a setup's id look alike, but are of different setups or releases."
    if any(cell["suite_missions"] not in (None, cell["missions_begun"]) for cell in cells):
        yield "A cell that counts its missions has only part of its suite, so it is not comparable with a whole one."
    if any(cell["suite_missions"] is None for cell in cells):
        yield "? The suite is not frozen in this project, so whether the cell has all of it is not known."
    if any(cell["owed"] for cell in cells):
        yield "Owed games are planned and not finished. Those that are not begun are in no figure."
    # These tables name no back end, and no cell of a sweep.
    yield from labels.footnotes_for_print([cell | {"backend": "ktane", "condition": None} for cell in cells])
    if not all(cell["is_real_game"] for cell in cells):
        yield "Simulated games were played on gptnt_ray's simulator, and are not GPTNT leaderboard results."
    if releases := sorted({cell["gptnt_release"] for cell in cells} - {None}):
        yield f"(GPTNT): from a submission bundle, played by GPTNT {' or '.join(releases)} and not by gptnt_ray."

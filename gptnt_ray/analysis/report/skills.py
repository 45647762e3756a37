"""The sections that set a model's static evaluations beside its solve rate, by module."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, get_args

from gptnt_ray.analysis import labels
from gptnt_ray.analysis.labels import Row, TextTable
from gptnt_ray.analysis.report.contents import Block, Folded, HeatMap, Section, Tile
from gptnt_ray.analysis.report.setups import Setups, origin, pairing, told_apart, whole_percents, without_measure
from gptnt_ray.config.digest import digest
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.results.statics import Accuracy, Skill, StaticsSummary

_MODEL = (
    *("model", "model_code", "target_code", "weights", "weights_content"),
    *("engine", "engine_args", "engine_variables", "command"),
)
"""The ingredients that say which model answers. A name does not."""
_SETTINGS = ("settings", "capabilities")
_NAME_TAG = re.compile(r"\+[0-9a-f]{4}$")
_ALL = "All"
_CAPTION = "Percent right in each static task, with its 95% interval and, in brackets, what guessing scores."
_WITH_GAMES = (
    " The rows for games show the solve rate, and that of blind clicking in brackets. Under All it is of whole bombs. "
    "The Defuser is named first."
)
_INCOMPLETE = "An incomplete evaluation has a range, which covers every way in which its items could be answered."


class _Figure(NamedTuple):
    """A share of right answers or solved games. While some are open, it runs from `least` to `most`."""

    least: int
    most: int
    total: int
    interval: tuple[float, float]
    chance: float | None

    def tile(self) -> Tile:
        is_open, chance = self.least != self.most, [] if self.chance is None else [f"({self.chance:.0%})"]
        share = self.least / self.total
        text = f"{whole_percents(share, self.most / self.total)}%" if is_open else f"{share:.0%}"
        return Tile(None if is_open else share, [text, whole_percents(*self.interval), *chance])

    def cells(self) -> list[str]:
        right = "-".join(map(str, dict.fromkeys((self.least, self.most))))
        return [f"{right}/{self.total}", labels.span(*self.interval), labels.figure(self.chance, ".1%")]


def skill_sections(summaries: Sequence[StaticsSummary], setups: Setups | None) -> Iterator[Section]:
    """Yield a section for each model in each role in which it has a static evaluation."""
    groups = defaultdict(list)
    for each in sorted(summaries, key=lambda each: (_stem(each.player), each.role)):
        heading = f"Static evaluations of {_stem(each.player)} as {each.role.title()}"
        groups[heading, digest([_model(each.ingredients), vars(each.served)])].append(each)
    for ((heading, _), tasks), tag in zip(groups.items(), labels.id_tags(groups), strict=True):
        tasks.sort(key=lambda each: (get_args(Skill).index(each.skill), each.is_generated, each.task, each.dataset))
        played = _played(setups, tasks[0]) if setups else []
        caveats = labels.footnotes_for_print(without_measure(played))
        if any("mission_filter" in row for row in played):
            caveats.append("The filter on missions applies to the games, and not to the questions.")
        if any(each.is_generated for each in tasks):
            caveats.append("Generated questions come from the simulator, and cannot be compared with GPTNT's datasets.")
        if any(each.owed for each in tasks):
            caveats.append(_INCOMPLETE)
        if setups and (others := len(_namesakes(setups, tasks[0])) - len(played)):
            caveats.append(f"Setups left out, which have this name but do not record this model and server: {others}.")
        mark = "; ".join(dict.fromkeys([*map(_source, tasks), *(f"games: {origin(row)}" for row in played)]))
        yield Section(heading + tag, mark, caveats, list(_blocks(tasks, setups, played, caveats)))


def _played(setups: Setups, task: StaticsSummary) -> list[Row]:
    """Return the setups in which this evaluation's model has begun games in its role."""
    return [
        row
        for row in _namesakes(setups, task)
        if _model(_player(setups, row, task.role)) == _model(task.ingredients)
        if not any(map(task.served.change_to, setups.served_in(row, task.role)))
    ]


def _namesakes(setups: Setups, task: StaticsSummary) -> list[Row]:
    return [row for row in setups.rows if labels.begun(row) and _stem(row[task.role] or "") == _stem(task.player)]


def _blocks(
    tasks: Sequence[StaticsSummary], setups: Setups | None, played: Sequence[Row], caveats: Sequence[str]
) -> Iterator[Block]:
    names = told_apart([*map(_task_name, tasks)], (digest(each.model_dump(mode="json")) for each in tasks))
    figures = [{key: _answered(each) for key, each in {_ALL: task.overall, **task.modules}.items()} for task in tasks]
    sets = [[name, task.player, task.model, task.dataset] for name, task in zip(names, tasks, strict=True)]
    if setups:
        plain = [_setup_name(row, _player(setups, row, tasks[0].role), tasks) for row in played]
        names += told_apart(plain, (row["setup_id"] for row in played))
        for row in played:
            chances = setups.chances_of(row)
            by_module = {_ALL: row, **setups.modules_of(row)}
            figures.append({module: _solved(each, chances.get(module)) for module, each in by_module.items()})
    figures = [{module: each for module, each in own.items() if each.total} for own in figures]
    across = [_ALL, *sorted({module for own in figures for module in own} - {_ALL})]
    tiles = {(n, across.index(module)): each.tile() for n, own in enumerate(figures) for module, each in own.items()}
    cells = [[name, module, *own[module].cells()] for name, own in zip(names, figures, strict=True) for module in own]
    yield HeatMap("modules", _CAPTION + (_WITH_GAMES if played else ""), names, across, tiles, caveats=caveats)
    yield Folded("All figures", TextTable(["Task or games", "Module", "Right", "95% CI", "Chance"], cells, left=2))
    yield Folded("The questions", TextTable(["Task", "Player", "Model", "Questions"], sets, left=4))


def _source(task: StaticsSummary) -> str:
    return "generated questions" if task.is_generated else "GPTNT's dataset"


def _task_name(task: StaticsSummary) -> str:
    terms = [_source(task)]
    if not task.allows_thinking:
        terms.append("no thinking")
    if task.planned < task.dataset_items:
        terms.append(f"only {task.planned} of {task.dataset_items} items")
    if task.owed:
        terms.append(f"incomplete: {task.owed} owed")
    return f"{task.skill.capitalize()}: {task.task} ({', '.join(terms)})"


def _setup_name(row: Row, player: Mapping[str, Any], tasks: Sequence[StaticsSummary]) -> str:
    is_alike = all(player.get(key) == task.ingredients.get(key) for task in tasks for key in _SETTINGS)
    terms = [labels.suite_label(row), origin(row), row["condition"], None if is_alike else "other settings"]
    return f"Games: {pairing(row)}{labels.privilege_mark(row)} ({', '.join(filter(None, terms))})"


def _answered(accuracy: Accuracy) -> _Figure:
    right = accuracy.right
    return _Figure(right, right + accuracy.owed, accuracy.planned, accuracy.interval, accuracy.chance)


def _solved(row: Row, chance: float | None) -> _Figure:
    games = labels.begun(row)
    least, most = (
        round(games * (row[end] if row["rate"] is None else row["rate"])) for end in ("rate_low", "rate_high")
    )
    return _Figure(least, most, games, (row["ci_low"], row["ci_high"]), chance)


def _player(setups: Setups, row: Row, role: PlayerRole) -> Mapping[str, Any]:
    return setups.study.ingredients(row["setup_id"]).get(role) or {}


def _model(ingredients: Mapping[str, Any]) -> list[Any]:
    return [*map(ingredients.get, _MODEL)]


def _stem(name: str) -> str:
    """Return a player's name without the tag that its overrides give it."""
    return _NAME_TAG.sub("", name)

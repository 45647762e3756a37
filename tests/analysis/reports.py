"""Folders for the report's tests: real plans with chosen outcomes, and static evaluations with chosen scores."""

from pathlib import Path
from types import SimpleNamespace

from gptnt_ray.analysis.intervals import interval
from gptnt_ray.analysis.report.outline import read_report
from gptnt_ray.plan.asked import read_asked
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import RunRecord, StoredGame
from gptnt_ray.results.statics import RUN_META, Accuracy, StaticsSummary, write_summary
from mocks.projects import plan_of, write, write_player
from tests.support.studies import _play

_NEVER_CALLED = SimpleNamespace(url="http://127.0.0.1:9")
_SKILLS = {"vqa": "seeing", "grounding": "pointing"}


def write_model(name="mock", **changes):
    write_player(_NEVER_CALLED, name, **changes)


def planned_run(path, outcome=lambda game, swept: "W", served=None, **keys):
    """A run folder of a real plan. `outcome` gives each game's letter, as in `played`."""
    plan, folder = plan_of(**keys), RunFolder(Path(path))
    answering = {each.setup.setup_id: {"defuser": served} for each in plan.setups() if served}
    stated = {"plan": plan.setups(), "swept": plan.swept, "texts": plan.texts, "served": answering}
    folder.write_record(RunRecord(provenance={}, manifest={}, players={}, **stated))
    for game in plan.games.values():
        letter = outcome(game, plan.swept.get(game.setup.setup_id, {}))
        folder.store(StoredGame(**dict(game), plays=[_play(letter, game.mission.components, None)]))
    return path


def _accuracy(right, answered, planned, chance):
    least = [1] * right + [0] * (planned - right)
    most = [1] * (right + planned - answered) + [0] * (answered - right)
    bounds, share = interval(least, [1] * planned, most), right / planned if answered == planned else None
    return Accuracy(planned=planned, answered=answered, right=right, accuracy=share, interval=bounds, chance=chance)


def evaluated(path, task, modules, player="mock", chance=0.25, **changes):
    """A statics output folder. Each module has its counts of right, answered and planned items."""
    asked, overall = read_asked(player), _accuracy(*map(sum, zip(*modules.values(), strict=True)), chance)
    role, kind = task.removeprefix("sim-").split("-")[:2]
    summary = {
        "task": task,
        "role": role,
        "skill": _SKILLS[kind] if role == "defuser" else "rule reading",
        "player": player,
        "model": asked.config.model_name,
        "fingerprint": "f",
        "ingredients": asked.identity,
        "is_generated": task.startswith("sim-"),
        "dataset": "some questions",
        "dataset_id": "d",
        "dataset_items": overall.planned,
        "planned": overall.planned,
        "answered": overall.answered,
        "owed": overall.owed,
        "overall": overall,
        "modules": {name: _accuracy(*counts, chance) for name, counts in modules.items()},
    }
    write(Path(path, RUN_META), "{}")
    write_summary(Path(path), StaticsSummary(**summary | changes))
    return path


def charts_of(kind, *directories, measure=None, missions=()):
    """The report's charts of one kind."""
    report = read_report([Path(each) for each in directories], "", measure, missions)
    return [block for section in report.sections for block in section.blocks if isinstance(block, kind)]


def tiles_of(chart):
    """A heat map's texts, by the names of their rows and columns."""
    found = {name: {} for name in chart.down}
    for (row, column), tile in chart.tiles.items():
        found[chart.down[row]][chart.across[column]] = " ".join(tile.lines)
    return found

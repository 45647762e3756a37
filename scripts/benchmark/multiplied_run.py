"""A large run folder, made by copying a few played games under the ids of a real plan."""

import asyncio
import random
from contextlib import chdir
from typing import Any

from pydantic_core import to_json
from zlib_ng import zlib_ng

from gptnt_ray.episode.episode import run_episode
from gptnt_ray.episode.journal import Journal, line_of
from gptnt_ray.experiments.manifest_file import read_manifest
from gptnt_ray.plan.plan import Plan, make_plan
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.game_files import GAME_SUFFIX
from gptnt_ray.results.journals import JOURNAL_SUFFIX, header_of
from gptnt_ray.results.records import RunRecord, StoredGame
from scripts.benchmark.mock import mock_model
from scripts.benchmark.project import Project

_SUITES = ["single-pairwise-sync"]
_PLAYERS = [{"player": "mock", "model_settings": {"temperature": number / 10}} for number in range(5)]
_MISSIONS = 90
GAMES_PER_ATTEMPT = len(_PLAYERS) ** 2 * _MISSIONS
Played = dict[tuple[str, str], Journal]
"""By player and module."""


def manifest_with(attempts: int) -> dict[str, Any]:
    """Give the manifest of a multiplied run: five players in all 25 pairings."""
    only = {"limit": _MISSIONS}
    return {"suites": _SUITES, "players": _PLAYERS, "rooms": 16, "only": only, "attempts_per_mission": attempts}


def play_each_module(project: Project) -> Played:
    """Have the mock model, which mostly loses, and `reference`, which wins, each play a game of every module."""

    async def play(plan: Plan) -> Played:
        factory, played = SeatFactory(), Played()
        for game in plan.games.values():
            if (key := (game.setup.defuser, game.mission.components[0])) not in played:
                opener = factory.opener(plan.resolved[game.setup.setup_id].players)
                played[key] = Journal()
                if failure := (await run_episode(plan.episode(game), opener, journal=played[key])).failure:
                    raise RuntimeError(failure.message)
        return played

    with mock_model() as mock:
        project.add_player(mock)
        pairings = [{"defuser": name, "expert": name} for name in ("mock", "reference")]
        manifest = {"suites": _SUITES, "players": ["mock", "reference"], "pairings": pairings, "rooms": 1}
        return asyncio.run(play(_plan(project, manifest)))


def write_killed_run(project: Project, played: Played, attempts: int, unfinished: int) -> float:
    """Write `run` as a kill leaves it, with `attempts` finished, some journals of the next, and no tables.

    Return the mean number of steps in a finished game.
    """
    plan, folder, draw = (
        _plan(project, manifest_with(attempts + 1)),
        RunFolder(project.folder / "run"),
        random.Random(0),
    )
    manifest = plan.file.manifest.model_dump(mode="json")
    folder.write_record(RunRecord(provenance={}, manifest=manifest, players={}, plan=plan.setups()))
    folder.unfinished.mkdir()
    (folder.path / "games").mkdir()
    plays = {key: b'"plays":' + to_json(journal.results()) for key, journal in played.items()}
    skill = {name: draw.uniform(0.05, 0.25) for name in plan.roster}
    later = [game.game_id for game in plan.games.values() if game.attempt > attempts]
    begun, steps = set(draw.sample(later, unfinished)), 0
    for planned in plan.games.values():
        is_won = draw.random() < skill[planned.setup.defuser] + skill[planned.setup.expert or ""]
        key = "reference" if is_won else "mock", planned.mission.components[0]
        game = StoredGame(**dict(planned), plays=[])
        if planned.attempt <= attempts:  # `write_game` would serialise each again, and wait for the disk
            content = zlib_ng.compress(to_json(game).replace(b'"plays":[]', plays[key]), level=3, wbits=31)
            (folder.path / "games" / f"{game.game_id}{GAME_SUFFIX}").write_bytes(content)
            steps += len(played[key].episode.steps)
        elif game.game_id in begun:
            events = played[key].events
            lines = b"".join(map(line_of, events[: len(events) // 2]))
            (folder.unfinished / f"{game.game_id}{JOURNAL_SUFFIX}").write_bytes(header_of(game) + lines)
    return steps / (attempts * GAMES_PER_ATTEMPT)


def _plan(project: Project, manifest: dict[str, Any]) -> Plan:
    project.write("benchmark.yaml", manifest)
    with chdir(project.folder):
        return make_plan(read_manifest("benchmark.yaml"))

"""Choose the finished games that forecasts and the budget go by."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime

from gptnt_ray.cluster.batch import PoolSpec
from gptnt_ray.plan.plan import Plan
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import Setup, StoredGame

_SAMPLE = 600
"""Shared among the setups, of which each that owes games may still have `_FOR_AN_OWING_SETUP`."""
_FOR_AN_OWING_SETUP = 40
_FINISHED_FOR_EACH_EXCUSED = 25


def fair_samples(
    plan: Plan,
    folder: RunFolder,
    players: Mapping[str, PoolSpec],
    done: set[str],
    begun: Collection[tuple[str, datetime | None]],
) -> dict[str, list[StoredGame]]:
    """Give a fair sample of the finished games of each setup that has a model: the lowest ids, which are hashes.

    Those that began after an unfinished game of one of their players are left out, since they are the quick ones.
    `begun` has the setup id and the start of each unfinished game.
    """
    files, models = folder.files(finished=True), {name for name, player in players.items() if player.client}
    setups = [each for each in plan.setups() if models & _names(each.setup)]
    finished = {each.setup.setup_id: sorted(key for key in each.game_ids if key in files) for each in setups}
    last_starts = {}
    for name in models:
        own = {each.setup.setup_id for each in setups if name in _names(each.setup)}
        starts = sorted(at.timestamp() for setup_id, at in begun if at and setup_id in own)
        # Among many games, one that keeps failing moves the mean little, and must not discard all that came after it.
        excused = sum(len(finished[setup_id]) for setup_id in own) // _FINISHED_FOR_EACH_EXCUSED
        last_starts[name] = min(starts[excused:], default=math.inf)

    samples = {}
    for each in setups:
        size = max(math.ceil(_SAMPLE / len(setups)), 0 if done.issuperset(each.game_ids) else _FOR_AN_OWING_SETUP)
        games = folder.read(files[key] for key in finished[each.setup.setup_id][:size])
        last = min(last_starts[name] for name in models & _names(each.setup))
        fair = (game for game in games if not (at := game.plays[0].started_at) or at.timestamp() <= last)
        samples[each.setup.setup_id] = [_repriced(game, players) for game in fair]
    return samples


def _names(setup: Setup) -> set[str | None]:
    return {setup.defuser, setup.expert}


def _repriced(game: StoredGame, players: Mapping[str, PoolSpec]) -> StoredGame:
    """Price a game as of today, since it may have been played before there were any prices."""
    names, play = {"defuser": game.setup.defuser, "expert": game.setup.expert}, game.plays[-1]
    clients = {role: player.client for role, name in names.items() if (player := players.get(name or ""))}
    for step in play.steps:
        if client := clients.get(step.role):
            step.cost_usd = client.priced(step.usage).cost_usd
    for calls in (play.without_step, play.abandoned):
        for number, paid in enumerate(calls):
            if client := clients.get(paid.role or ""):
                calls[number] = replace(paid, cost_usd=client.priced(paid).cost_usd)
    play.records = []  # the requests, which are most of a game's size
    return game

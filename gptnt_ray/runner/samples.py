"""Choose the finished games that forecasts and the budget go by."""

from collections.abc import Collection, Mapping
from datetime import datetime

from gptnt_ray.cluster.batch import PoolSpec
from gptnt_ray.plan.plan import Plan
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import StoredGame

_SAMPLE = 40


def fair_samples(
    plan: Plan,
    folder: RunFolder,
    players: Mapping[str, PoolSpec],
    done: set[str],
    begun: Collection[tuple[str, datetime | None]],
) -> dict[str, list[StoredGame]]:
    """Give a fair sample of each setup's finished games: the lowest ids, which are hashes.

    Those that began after a game that is still unfinished are left out, since they are the quick ones. `begun` has the
    setup id and the start of each unfinished game.
    """
    files, samples = folder.files(finished=True), {}
    for each in plan.setups():
        ids = sorted(key for key in each.game_ids if key in files)[:_SAMPLE]
        if not done.issuperset(each.game_ids):
            starts = [at for setup_id, at in begun if at and setup_id == each.setup.setup_id]
            games = folder.read(files[key] for key in ids)
            fair = (game for game in games if all((game.plays[0].started_at or at) <= at for at in starts))
            samples[each.setup.setup_id] = [_repriced(game, players) for game in fair]
    return samples


def _repriced(game: StoredGame, players: Mapping[str, PoolSpec]) -> StoredGame:
    """Price a game as of today, since it may have been played before there were any prices."""
    names = {"defuser": game.setup.defuser, "expert": game.setup.expert}
    for step in game.plays[-1].steps:
        if (player := players.get(names[step.role] or "")) and player.client:
            step.cost_usd = player.client.priced(step.usage).cost_usd
    return game

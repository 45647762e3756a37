"""Check the forecast after a pilot against the true cost. It takes a few minutes, and needs no key.

    python -m scripts.check_forecast [--bundles FOLDER] [--spread 0.5]

It plays 5% of a mock campaign with `run --pilot`, and the rest in this process, through the mock provider. It fails
unless the printed range holds the mock's bill, with both ends within a factor of 1.5 of it. It then counts how often
that holds for other pilots of the same games, and for pilots of any published games that it is given.
"""

import argparse
import asyncio
import contextlib
import json
import math
import sys
import tempfile
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np

from gptnt_ray.cluster.batch import Batch, Rooms
from gptnt_ray.episode.episode import run_episode
from gptnt_ray.experiments.manifest_file import read_manifest
from gptnt_ray.plan.pilot import Stratum, pilot_of, sampling_order
from gptnt_ray.plan.plan import Plan, make_plan
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import PlannedGame, StoredGame
from gptnt_ray.runner.batch import pool_spec
from gptnt_ray.runner.forecast.forecaster import Forecaster
from gptnt_ray.runner.forecast.pooling import Owed, Played, draws_of, range_of
from gptnt_ray.runner.forecast.published import likely_use
from mocks.campaign import SPREAD, MockCampaign
from mocks.projects import cli
from mocks.provider import Provider
from scripts.published_games import Seat, grouped, read_seats

FACTOR, PILOTS = 1.5, 100
SHARE = Fraction(5, 100)
Ratios = tuple[float, float, float]
"""The low, likely and high figure, each over the true cost."""


def holds(ratios: Ratios) -> bool:
    """Say whether a range contains the true cost, and both of its ends are within the factor of it."""
    return 1 / FACTOR <= ratios[0] <= 1 <= ratios[2] <= FACTOR


def play(manifest: str, campaign: MockCampaign, plan: Plan) -> tuple[bool, dict[str, StoredGame]]:
    """Play a pilot and then the rest. Give whether the pilot's forecast held the bill, and all the games."""
    before = json.loads(cli("run", manifest, "--dry-run", "--json").stdout)
    print(cli("run", manifest, "--pilot", "5%").stdout, flush=True)
    after = json.loads(cli("run", manifest, "--dry-run", "--json").stdout)
    folder, pilot_usd = RunFolder(plan.file.default_output), campaign.usd
    games = {game.game_id: game for game in folder.read(folder.files(finished=True).values())}
    assert len(games) == math.ceil(SHARE * len(plan.games))
    games |= asyncio.run(play_here(plan, [game for key, game in plan.games.items() if key not in games]))

    print(f"The bill for {len(games):,} games is ${campaign.usd:.2f}, of which the pilot was ${pilot_usd:.2f}.")
    for title, forecast, bill in (("Before", before, campaign.usd), ("After", after, campaign.usd - pilot_usd)):
        (low, high), likely = forecast["cost_usd"], forecast["likely"]["cost_usd"]
        print(f"{title} the pilot: ${low:.2f} to ${high:.2f}, likely ${likely:.2f}, for a bill of ${bill:.2f}.")
    return holds((low / bill, likely / bill, high / bill)), games


async def play_here(plan: Plan, games: Sequence[PlannedGame]) -> dict[str, StoredGame]:
    """Play games in this process, which takes less CPU than on Ray."""
    factory, played = SeatFactory(), {}
    for game in games:
        result = await run_episode(plan.episode(game), factory.opener(plan.resolved[game.setup.setup_id].players))
        assert result.outcome, result.failure
        played[game.game_id] = StoredGame(**dict(game), plays=[result.model_copy(update={"records": []})])
    return played


def campaign_pilots(plan: Plan, games: Mapping[str, StoredGame]) -> list[Ratios]:
    """Forecast the played campaign from each of many pilots of it."""
    costs = {key: game.plays[-1].cost_usd for key, game in games.items()}
    for title, values in (("steps", [len(game.plays[-1].steps) for game in games.values()]), ("cost", costs.values())):
        relative = np.array([*values]) / np.mean([*values])
        spread = f"{relative.min():.2f} to {relative.max():.1f}, standard deviation {relative.std():.2f}"
        print(f"A game's {title} over the mean: {spread}.", flush=True)
    players = {name: pool_spec(plan, name) for name in plan.roster}
    episodes = {key: plan.episode(game) for key, game in plan.games.items()}

    def ratios(seed: int) -> Ratios:
        pilot = pilot_of(plan, SHARE, seed)
        batch = Batch([episodes[key] for key in pilot.held_back], Rooms(1), players, {}, {})
        low, likely, high = Forecaster(batch).forecast({"": [games[key] for key in pilot.games]}, plan).estimate
        bill = sum(costs[key] for key in pilot.held_back)
        return low.usd / bill, likely.usd / bill, high.usd / bill

    return [ratios(seed) for seed in range(1, PILOTS + 1)]


def published_pilot(seats: Sequence[Seat], seed: int) -> Ratios:
    """Forecast published games from a pilot of them, as if they were one campaign."""
    firsts = {key: own[0].place for key, own in grouped(seats, lambda seat: seat.game_id).items()}
    strata = {key: Stratum("", at.suite, at.player, at.partner or "", str(at.modules)) for key, at in firsts.items()}
    pilot = set(sampling_order(strata, seed)[: math.ceil(SHARE * len(strata))])
    played = [Played(s.game_id, s.place, likely_use(s.work), s.used) for s in seats if s.game_id in pilot]
    rest = [seat for seat in seats if seat.game_id not in pilot]
    kinds = grouped(rest, lambda seat: (seat.place, seat.work))
    owed = [Owed(place, likely_use(work), len(own)) for (place, work), own in kinds.items()]
    parts = sorted({(each.place.player, each.place.suite) for each in owed})
    draws = draws_of(played, owed, [parts.index((each.place.player, each.place.suite)) for each in owed])
    low, likely, high = (use.usd / sum(seat.used.usd for seat in rest) for use in range_of(draws.sum(axis=0)))
    return low, likely, high


def report(title: str, found: Sequence[Ratios]) -> None:
    """Print how often the ranges held."""
    low, likely, high = np.array(found).T
    print(
        f"{title}: of {len(found)} pilots, {sum(map(holds, found))} hold; "
        f"{np.sum((low <= 1) & (high >= 1))} contain the cost; "
        f"{np.sum((low >= 1 / FACTOR) & (high <= FACTOR))} have both ends within {FACTOR}. "
        f"Median range {np.median(low):.2f} to {np.median(high):.2f}; likely {likely.min():.2f} to {likely.max():.2f}.",
        flush=True,
    )


def main(bundles: Path | None, spread: float) -> int:
    """Run the check, and return its exit status."""
    if bundles:
        seats = read_seats(bundles)
        report("Published games", [published_pilot(seats, seed) for seed in range(PILOTS)])
    with (
        tempfile.TemporaryDirectory() as project,
        contextlib.chdir(project),
        contextlib.closing(Provider()) as provider,
    ):
        campaign = MockCampaign(provider, spread)
        manifest = campaign.write(seeds=10)
        plan = make_plan(read_manifest(manifest))
        has_held, games = play(manifest, campaign, plan)
        print(f"The range {'holds' if has_held else 'does not hold'} the bill within a factor of {FACTOR}.", flush=True)
        report("Mock campaign", campaign_pilots(plan, games))
    return 0 if has_held else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundles", type=Path, help="A folder of published bundles.")
    parser.add_argument("--spread", type=float, default=SPREAD, help="How much the mock's games differ in wordiness.")
    sys.exit(main(**vars(parser.parse_args())))

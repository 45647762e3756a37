"""Play `reference` on fresh rule sets, with their own manuals and with the standard one, beside blind play.

    .venv/bin/python -m scripts.fresh_rules [--sets 50] [--multi]

Each set is played on one official mission of each module, with the mission seeds taken in turn. The Defuser and
the Expert talk in sync steps, in this process. It fails unless every game with the right manual is won without a
strike, and the standard manual does no better than blind play, within sampling error.
"""

import argparse
import asyncio
import math
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

from gptnt_ray.cli.printing import show_table
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.experiments import load_missions
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.observation import ImageDimensions, ObservationConfig
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.players import PlayerProtocol
from gptnt_ray.rules.rule_file import rules_named
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.blind_play import fumble
from gptnt_ray.simulator.bomb import Bomb
from gptnt_ray.simulator.simulator import Simulator
from mocks.episodes import play_seats, reference_seat

MISSIONS = Path(__file__).parents[1] / "missions"
_BLIND_PLAYS = 40
_SIGHT = ObservationConfig(
    ImageDimensions(width=160, height=120), with_view=True
)  # it reads the view, so frames can be cheap
_ROLES: tuple[PlayerRole, ...] = ("defuser", "expert")


class Rates(NamedTuple):
    own_manual: float
    """Won without a strike."""
    standard_manual: float
    blind: float

    def is_as_claimed(self, games: int) -> bool:
        error = math.sqrt(max(self.blind * (1 - self.blind), 1 / games) / games)
        return self.own_manual == 1 and self.standard_manual <= self.blind + 2 * error


def played(mission: KtaneMissionSpec, rules: RuleSet, manual: RuleSet) -> EpisodeResult:
    participants = {}
    for role in _ROLES:
        protocol = PlayerProtocol(
            role=role, communication_style="sync", is_playing_alone=False, include_manual=role == "expert"
        )
        participants[role] = reference_seat(protocol, manual), protocol, _SIGHT
    record = asyncio.run(play_seats(Simulator(mission, rules), participants))
    if record.outcome is None:
        raise RuntimeError(f"{rules.name}, {mission.mission_key}: {record.failure}")
    return record


def is_clean_win(record: EpisodeResult) -> bool:
    return record.outcome == "solved" and not record.final_state["strikes"]


def is_won_blind(mission: KtaneMissionSpec, rules: RuleSet, random: Random) -> bool:
    bomb = Bomb(mission, rules)
    for module in bomb.modules.values():
        fumble(bomb, module, random)
    return bomb.is_solved


def paired(sets: Sequence[RuleSet], missions: Sequence[KtaneMissionSpec]) -> list[tuple[KtaneMissionSpec, RuleSet]]:
    return [(missions[number % len(missions)], rules) for number, rules in enumerate(sets)]


def missions_of(module: str) -> list[KtaneMissionSpec]:
    return [mission for mission in load_missions(MISSIONS / "single_module") if mission.components == [module]]


def rates(module: str, sets: Sequence[RuleSet]) -> Rates:
    games, standard, random = paired(sets, missions_of(module)), rules_named("seed-1"), Random(module)
    return Rates(
        fmean(is_clean_win(played(mission, rules, rules)) for mission, rules in games),
        fmean(played(mission, rules, standard).outcome == "solved" for mission, rules in games),
        fmean(is_won_blind(mission, rules, random) for mission, rules in games * _BLIND_PLAYS),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sets", type=int, default=50, help="play fresh-0 up to this many")
    parser.add_argument("--multi", action="store_true", help="also play each set on the ten larger official missions")
    options = parser.parse_args()
    sets = [rules_named(f"fresh-{number}") for number in range(options.sets)]
    table = {module: rates(module, sets) for module in MODULE_IDS}
    failed = [module for module, row in table.items() if not row.is_as_claimed(len(sets))]
    table["All"] = Rates(*map(fmean, zip(*table.values(), strict=True)))
    rows = [(module, *(f"{rate:.1%}" for rate in row)) for module, row in table.items()]
    show_table(("Module", "Own manual", "Standard manual", "Blind play"), rows, left=1)
    if options.multi:
        games = [(mission, rules) for mission in load_missions(MISSIONS / "multiple_module_n") for rules in sets]
        lost = [f"{r.name} on {m.mission_key}" for m, r in games if not is_clean_win(played(m, r, r))]
        print(f"Three or four modules, own manual: {len(games) - len(lost)} of {len(games)}")
        failed += lost
    if failed:
        raise SystemExit(f"Not as claimed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()

"""Count what a partner did. The same games give the same profile, whatever folders they lie in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import get_args

import polars as pl

from gptnt_ray.analysis.partners import Stint, stints_of
from gptnt_ray.analysis.source import naming_damage
from gptnt_ray.config.digest import digest
from gptnt_ray.experiments.partner_profile import PartnerProfile, PlayedMission, RoleFigures
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.results.tables import load

_PROVIDERS_ERRORS = ["guardrail_violation", "server_error"]
_IS_MESSAGE = pl.col("kind") == "send_message"
_IS_MALFORMED = pl.col("errors").list.len() > 0


@dataclass(frozen=True)
class PartnerEvidence:
    profile: PartnerProfile
    messages: dict[PlayerRole, list[str]]
    """The distinct ones, in an order that is fixed but has nothing to do with their games."""

    def sample(self, size: int) -> list[tuple[PlayerRole, str]]:
        """From each role in turn."""
        by_role = ([(role, text) for text in texts[:size]] for role, texts in self.messages.items())
        return [each for both in zip_longest(*by_role) for each in both if each][:size]


def study_partner(player: str, directories: Sequence[Path], only: Sequence[str] = ()) -> PartnerEvidence:
    stints = stints_of(player, directories, only)
    figures: dict[str, RoleFigures | None] = dict.fromkeys(get_args(PlayerRole))
    messages: dict[PlayerRole, list[str]] = {}
    for role in sorted({stint.role for stint in stints}):
        own = [stint for stint in stints if stint.role == role]
        games = pl.concat(stint.games for stint in own)
        turns = pl.concat(_turns(games, role, directories))
        figures[role] = _figures(own, games, turns)
        messages[role] = sorted(set(turns.filter(_IS_MESSAGE)["message"].drop_nulls()), key=digest)
    bombs = (row for stint in stints for row in stint.games.select("seed", "modules").iter_rows())
    distinct = sorted({(seed, tuple(sorted(modules))) for seed, modules in bombs})
    missions = [PlayedMission(seed=seed, modules=modules) for seed, modules in distinct]
    fields = {"player": stints[0].player, **stints[0].terms, **figures, "missions": missions}
    return PartnerEvidence(PartnerProfile.model_validate(fields), messages)


def _turns(games: pl.DataFrame, role: PlayerRole, directories: Sequence[Path]) -> Iterator[pl.DataFrame]:
    """Each game is read from the one folder that counts for it. A turn that the provider took away is left out."""
    since_last = pl.col("game_time") - pl.col("game_time").shift(fill_value=0).over("game_id", order_by="step")
    for (index,), held in games.group_by("directory"):
        with naming_damage(directory := directories[index]):
            yield (
                load(directory)
                .steps.filter(pl.col("game_id").is_in(held["game_id"].implode()), role=role, is_reflection=False)
                .select("kind", "message", "errors", seconds=pl.when(~pl.col("too_late")).then(since_last))
                .filter(~pl.col("errors").list.eval(pl.element().is_in(_PROVIDERS_ERRORS)).list.any())
                .collect()
            )


def _figures(stints: Sequence[Stint], games: pl.DataFrame, turns: pl.DataFrame) -> RoleFigures:
    # In sync play the bomb waits for every reply, so its time says nothing about the player.
    seconds = pl.col("seconds").filter(pl.col("seconds").is_not_null() & (stints[0].terms["clock"] != "step"))
    counts = turns.select(
        turns=pl.len(),
        waits=((pl.col("kind") == "do_nothing") & ~_IS_MALFORMED).sum(),
        format_errors=_IS_MALFORMED.sum(),
        messages=_IS_MESSAGE.sum(),
        median_words=pl.col("message").filter(_IS_MESSAGE).str.count_matches(r"\S+").median(),
        timed_turns=seconds.len(),
        median_seconds=seconds.median().round(3),
    )
    modules = (
        games["module_results"]
        .explode()
        .drop_nulls()
        .struct.unnest()
        .group_by("module")
        .agg(pl.col("strikes").sum(), dealt=pl.col("modules_total").sum(), solved=pl.col("modules_solved").sum())
    )
    return RoleFigures(
        games=games.height,
        solved=games.filter(outcome="solved").height,
        teammates=sorted({stint.teammate for stint in stints}),
        modules=modules.sort("module").to_dicts(),
        **counts.row(0, named=True),
    )

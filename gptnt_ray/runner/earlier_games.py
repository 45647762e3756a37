"""Find owed games that were played under another id, by an earlier release or shell, so that none is paid for twice."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from gptnt_ray._version import __version__
from gptnt_ray.plan.plan import Plan
from gptnt_ray.plan.release_changes import changes_by_release, changes_since_scheme_1
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import PlannedGame
from gptnt_ray.results.tables import load


@dataclass
class EarlierGames:
    """The owed games that were played before, and what has changed since."""

    game_ids: set[str] = field(default_factory=set)
    setup_ids: set[str] = field(default_factory=set)
    changes: dict[str, None] = field(default_factory=dict)

    def explain(self, folder: RunFolder, others: int) -> str:
        """Tell the user why nothing is played, and how to go on. `others` counts the other owed games."""
        rest = f" So that the two are not mixed, the {others} other games are not played either." if others else ""
        return (
            f"An earlier run played {len(self.game_ids)} of these games into {folder.name}, and their ids have "
            f"changed since. What changed: {'; '.join(self.changes)}. Nothing was spent, and their results stay as "
            f"they are.{rest} To play them all as they are now, give a new --output, or pass --play-again "
            "(play_again=True in Python) to store them beside the old ones. Do the same if you have changed a "
            "player yourself, since the folder does not always show that."
        )


def find_earlier_games(plan: Plan, owed: Iterable[PlannedGame], folder: RunFolder) -> EarlierGames:
    """Match games by suite, mission, attempt, players and condition. A setup that the user has changed is a new one."""
    found, record = EarlierGames(), folder.earlier_record()
    if record is None or not (ingredients := record.ingredients).keys() - plan.resolved.keys():
        return found
    stored = defaultdict(set)
    rows = load(folder.path).games.filter(status="finished").drop("final_state").collect()
    for row in rows.iter_rows(named=True):
        if row["setup_id"] in ingredients and row["setup_id"] not in plan.resolved:
            played = row["setup_id"], row["release"], row["defuser"], row["expert"]
            stored[_place(row, row["mission_key"], row["attempt"])].add(played)

    @cache
    def changes(setup_id: str, old_id: str, release: str, defuser: str, expert: str | None) -> list[str]:
        old, new = ingredients[old_id], plan.resolved[setup_id]
        if old.get("scheme") == 1:
            return changes_since_scheme_1(old, {"defuser": defuser, "expert": expert}, new, plan.roster)
        return changes_by_release(old, new, is_other_release=release != __version__)

    for game in (game for game in owed if game.setup.setup_id not in record.played_again):
        for old in stored.get(_place(dict(game.setup), game.mission.mission_key, game.attempt), ()):
            if changed := changes(game.setup.setup_id, *old):
                found.game_ids.add(game.game_id)
                found.setup_ids.add(game.setup.setup_id)
                found.changes |= dict.fromkeys(changed)
    return found


def _place(setup: Mapping[str, Any], mission_key: str, attempt: int) -> tuple[object, ...]:
    """Give what identifies a game across releases. The tag after a player's name is a hash, so it is left out."""
    names = (str(setup[role]).partition("+")[0] for role in ("defuser", "expert"))
    return setup["suite"], setup["suite_revision"], mission_key, attempt, setup["condition"], *names

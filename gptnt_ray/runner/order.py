"""The order in which a run's games start."""

from collections.abc import Iterable

from gptnt_ray.results.records import PlannedGame


def in_playing_order(games: Iterable[PlannedGame], *, is_capped: bool) -> list[PlannedGame]:
    """Order the games. Setups take turns, and long games go first so that no room plays alone at the end.

    A run that may stop short of money is shuffled instead, so that what it buys is a fair sample.
    """
    digests: dict[int, str] = {}

    def place(game: PlannedGame) -> tuple[int, int, str]:
        if id(game.mission) not in digests:
            digests[id(game.mission)] = game.mission.digest
        return 0 if is_capped else -game.mission.time_limit, game.attempt, digests[id(game.mission)]

    return sorted(games, key=place)

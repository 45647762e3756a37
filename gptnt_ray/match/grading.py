from gptnt_ray.game.game import Game
from gptnt_ray.game.inputs import KtaneGameplayInput
from gptnt_ray.game.referee import Grade, Referee


async def graded_move(game: Game, move: KtaneGameplayInput | None) -> Grade | None:
    """Make the move, if there is one, and grade it by what it did. A game with no referee gives no grade."""
    referee = game.referee
    before = _tallies(referee) if referee else {}
    if move is not None:
        await game.act(move)
    if referee is None:
        return None
    return next((grade for grade, count in _tallies(referee).items() if count > before[grade]), "neutral")


def _tallies(referee: Referee) -> dict[Grade, int]:
    """A move is given the first grade whose count it raises."""
    return {"strike": referee.strikes, "progress": referee.advances, "upkeep": referee.upkeep}

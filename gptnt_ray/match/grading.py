from gptnt_ray.game.game import Game
from gptnt_ray.game.inputs import KtaneGameplayInput
from gptnt_ray.game.referee import Grade


async def graded_move(game: Game, move: KtaneGameplayInput | None) -> Grade | None:
    """Make the move, if there is one, and grade it by what it did. A game with no referee gives no grade."""
    referee = game.referee
    strikes, advances = (referee.strikes, referee.advances) if referee else (0, 0)
    if move is not None:
        await game.act(move)
    if referee is None:
        return None
    return "strike" if referee.strikes > strikes else "progress" if referee.advances > advances else "neutral"

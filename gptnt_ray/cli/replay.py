from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gptnt_ray.cli.printing import FAILED, json_option, say, show, show_json
from gptnt_ray.project.errors import InputError

if TYPE_CHECKING:
    from gptnt_ray.review.checking import Verdict


@click.command()
@click.argument("directory", type=click.Path(path_type=Path), metavar="DIR")
@click.argument("game_id", required=False, metavar="[GAME]")
@click.option("--gif", type=click.Path(dir_okay=False, path_type=Path), help="Write the game as an animation.")
@json_option
def replay(directory: Path, game_id: str | None, gif: Path | None, as_json: bool) -> None:
    """Play stored games again with no model call, and check every state.

    GAME is the start of a game's id. Without it, all finished games are checked.
    """
    import asyncio

    from gptnt_ray.review.animation import write_gif
    from gptnt_ray.review.archive import Archive
    from gptnt_ray.review.checking import check_all, verdict_on
    from gptnt_ray.review.replay import replay as replay_game

    archive = Archive(directory)
    if game_id is None:
        if gif:
            raise InputError("--gif needs one game. Give the start of its id after DIR.")
        verdicts = list(check_all(archive))
    else:
        game = archive.find(game_id)
        replayed = asyncio.run(replay_game(game, archive.record))
        verdicts = [verdict_on(game, replayed)]
        if gif and not replayed.mismatch:
            write_gif(gif, game, replayed)
            say(f"Wrote {gif}")
    _show_verdicts(verdicts, as_json)


def _show_verdicts(verdicts: Sequence["Verdict"], as_json: bool) -> None:
    counts = Counter(verdict.status for verdict in verdicts)
    if not (checked := len(verdicts) - counts["skipped"]):
        raise InputError("this run has no finished simulator game to replay.")
    if as_json:
        show_json([vars(verdict) for verdict in verdicts])
    else:
        for verdict in verdicts:
            if verdict.status in ("differs", "unreadable"):
                show(f"{verdict.game_id}: {verdict.problem}")
        skipped = f" Skipped {counts['skipped']} that were not simulated." * bool(counts["skipped"])
        states = sum(verdict.states for verdict in verdicts)
        show(f"{counts['matches']} of {checked} games match their record; {states:,} states agree.{skipped}")
    if counts["matches"] < checked:
        raise SystemExit(FAILED)

"""The `replay` command, which checks stored games and forks them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from gptnt_ray.cli.paths import FILE, RUN_FOLDER
from gptnt_ray.cli.printing import FAILED, INTERRUPTED, json_option, say, show, show_json
from gptnt_ray.config.errors import InputError

if TYPE_CHECKING:
    from gptnt_ray.results.folder import Archive
    from gptnt_ray.results.records import StoredGame
    from gptnt_ray.results.replay import ReplayCheck


@click.command()
@click.argument("directory", type=RUN_FOLDER, metavar="DIR")
@click.argument("game_id", required=False, metavar="[GAME]")
@click.option("--gif", type=FILE, help="Write the game as an animation.")
@click.option("--from-step", type=click.IntRange(1), metavar="N", help="Fork: play anew from the Defuser's step N.")
@click.option("--defuser", metavar="PLAYER", help="Who takes over the bomb in a fork.")
@click.option("--expert", metavar="PLAYER", help="Who takes over the manual in a fork.")
@click.option("--provider", metavar="NAME", help="The provider of the players that take over.")
@click.option("--address", metavar="HOST:PORT", help="Play a fork on this Ray cluster, from one of its nodes.")
@json_option
def replay(
    directory: Path, game_id: str | None, gif: Path | None, from_step: int | None, as_json: bool, **takeover: str | None
) -> None:
    """Play stored games again with no model call, and check every state. Or fork one.

    GAME is the start of a game's id. Without it, all finished games are checked.
    """
    import asyncio

    from gptnt_ray.results.folder import Archive
    from gptnt_ray.results.replay import check_all, verdict_on
    from gptnt_ray.results.replay import replay as replay_game
    from gptnt_ray.viewer.animation import write_gif

    if (gif or from_step) and game_id is None:
        raise InputError(f"{'--gif' if gif else '--from-step'} needs one game. Give the start of its id after DIR.")
    if gif and gif.suffix.lower() != ".gif":
        raise InputError(f"--gif {gif}: the name must end in .gif.")
    has_newcomer = takeover["defuser"] or takeover["expert"]
    if has_newcomer and from_step is None:
        raise InputError("--defuser and --expert need --from-step N, the step at which they take over.")
    if takeover["provider"] and not has_newcomer:
        raise InputError("--provider needs --defuser or --expert.")
    if takeover["address"] and from_step is None:
        raise InputError("--address is for a fork, which needs --from-step N.")
    archive = Archive(directory)
    if game_id is None:
        _show_verdicts(list(check_all(archive)), as_json)
        return
    game = archive.find(game_id)
    if from_step:
        game = _forked(archive, game, from_step, takeover, as_json)
    replayed = asyncio.run(replay_game(game, archive.record))
    if gif and not replayed.mismatch:
        write_gif(gif, game, replayed)
        say(f"Wrote {gif}")
    if not from_step:
        _show_verdicts([verdict_on(game, replayed)], as_json)


def _forked(
    archive: "Archive", parent: "StoredGame", from_step: int, takeover: Mapping[str, str | None], as_json: bool
) -> "StoredGame":
    from gptnt_ray.cli.progress import watching
    from gptnt_ray.experiments.manifest import PlayerSpec
    from gptnt_ray.game.seat import PlayerRole
    from gptnt_ray.runner.fork import Fork

    names = {role: name for role in get_args(PlayerRole) if (name := takeover[role])}
    newcomers = {role: PlayerSpec(player=name, provider=takeover["provider"]) for role, name in names.items()}
    fork = Fork(archive, parent, from_step, newcomers)
    for note in fork.notes():
        say(f"Note: {note}")
    say(f"Playing on from step {from_step}...")
    with watching() as display:
        game = fork.play(display, takeover["address"])
    outcome, failure, before = game.plays[-1].outcome, game.plays[-1].failure, parent.plays[-1].outcome
    if as_json:
        origin = {"game_id": game.game_id, "parent_id": parent.game_id, "from_step": from_step}
        show_json({**origin, "outcome": outcome, "parent_outcome": before, "error": failure and failure.message})
    elif outcome:
        show(
            f"Fork {game.game_id}: {outcome} (the game itself: {before or 'error'}). Forks are not counted in results."
        )
    if not outcome:
        cause = failure.message if failure else next(iter(fork.progress.stopped.values()), "it was stopped.")
        say(f"Error: fork {game.game_id} was cut short: {cause}\nThe same command will go on with it.")
    if fork.progress.was_interrupted or not outcome:
        raise SystemExit(INTERRUPTED if fork.progress.was_interrupted else FAILED)
    return game


def _show_verdicts(verdicts: Sequence["ReplayCheck"], as_json: bool) -> None:
    counts = Counter(verdict.status for verdict in verdicts)
    if not (checked := len(verdicts) - counts["skipped"]):
        raise InputError("this run has no finished simulator game to replay.")
    if as_json:
        show_json([vars(verdict) for verdict in verdicts])
    else:
        for verdict in verdicts:
            if verdict.status in ("differs", "unreadable"):
                show(f"{verdict.game_id}: {verdict.problem}")
        skipped = f" Skipped {counts['skipped']} that were not simulated." if counts["skipped"] else ""
        states = sum(verdict.states for verdict in verdicts)
        show(f"{counts['matches']} of {checked} games match their record; {states:,} states agree.{skipped}")
    if counts["matches"] < checked:
        raise SystemExit(FAILED)

"""The `export` command, which writes stored games as training data."""

import math
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from gptnt_ray.cli.paths import FILE
from gptnt_ray.cli.printing import directory_args, say, show
from gptnt_ray.config.errors import InputError

_FORM_HELP = "messages: with each game's columns. openai: for its fine-tuning. trl: which TRL needs for pictures."
_ROLES, _OUTCOMES = click.Choice(["defuser", "expert"]), click.Choice(["solved", "timeout", "strikeout"])
_GRADES = click.Choice(["progress", "upkeep", "neutral", "strike"])


@click.command()
@directory_args
@click.option("--output", "-o", type=FILE, required=True, help="A .jsonl or .parquet file to write or replace.")
@click.option("--role", "roles", type=_ROLES, multiple=True, help="Only this role's turns.")
@click.option("--outcome", "outcomes", type=_OUTCOMES, multiple=True, help="Only games that ended so. Repeatable.")
@click.option("--grade", "grades", type=_GRADES, multiple=True, help="Only Defuser turns of this grade. Repeatable.")
@click.option(
    "--where", metavar="SQL", help="Only games with these columns or scores, as in 'strikes = 0 and turns < 20'."
)
@click.option(
    "--measure", metavar="NAME", help="Add this score or column as `value`. Only examples that have one are taken."
)
@click.option(
    "--min", "least", default=-math.inf, metavar="VALUE", help="Only examples whose measure is at least this."
)
@click.option("--max", "most", default=math.inf, metavar="VALUE", help="Only examples whose measure is at most this.")
@click.option("--official", "with_official", is_flag=True, help="Also take games on official missions.")
@click.option("--with-errors", is_flag=True, help="Also take replies that were badly formed.")
@click.option("--conversations", "whole_conversations", is_flag=True, help="Write a row for each game and role.")
@click.option("--as", "player", metavar="PLAYER", help="Write it as this model would be asked and should answer.")
@click.option("--text-view", is_flag=True, help="With --as, give words in place of pictures.")
@click.option("--form", type=click.Choice(["messages", "openai", "trl"]), default="messages", help=_FORM_HELP)
def export(
    directories: Sequence[Path], output: Path, player: str | None, text_view: bool, form: Any, **chosen: Any
) -> None:
    """Write the turns of stored games as chat messages, to train on. Official missions are left out."""
    from gptnt_ray.training.examples import Examples, Selection
    from gptnt_ray.training.export import export as write
    from gptnt_ray.training.rewriting import Rewriter

    if text_view and player is None:
        raise InputError("--text-view needs --as PLAYER. A stored request is written as it was sent.")
    selection = Selection(**chosen)
    rewriter = None if player is None else Rewriter(player, text_view=text_view)
    examples = Examples(directories, selection, rewriter)
    usual = signal.signal(
        signal.SIGTERM, signal.default_int_handler
    )  # so that the draft, which may be huge, is removed
    try:
        count = write(examples, output, form)
    finally:
        signal.signal(signal.SIGTERM, usual)
        for note in rewriter.notes if rewriter else ():
            say(note)
        for cause, number in (+examples.left_out).items():
            say(f"Left out {cause}: {number:,}.")
    rows = "Conversations" if selection.whole_conversations else "Turns"
    show(f"Wrote {output}. {rows}: {count:,}. Games: {examples.games:,}.")

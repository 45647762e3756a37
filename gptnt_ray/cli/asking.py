"""What the commands that ask one model share: `statics` and `score`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from gptnt_ray.cli.printing import FAILED, INTERRUPTED, say, split_args

if TYPE_CHECKING:
    from gptnt_ray.plan.asked import AskedPlayer
    from gptnt_ray.runner.progress import RunProgress

provider_option = click.option("--provider", metavar="NAME", help="Reach the model through this provider.")
address_option = click.option("--address", metavar="HOST:PORT", help="Call from this Ray cluster's nodes. Or `auto`.")


def asked_player(
    player: str, provider: str | None, arguments: Sequence[str], defaults: Mapping[str, Any] = {}
) -> "AskedPlayer":
    """Read the model that a command names, with its `[MANIFEST] [KEY=VALUE]...`."""
    from gptnt_ray.plan.asked import read_asked

    asked = read_asked(player, provider, *split_args(arguments), defaults)
    for note in asked.profile.notes:
        say(f"Note: {note}")
    return asked


def exit_if_owed(progress: "RunProgress", things: str) -> None:
    """Say what stopped the jobs, and exit as `run` does if any of the `things` are still owed."""
    for player, reason in progress.stopped.items():
        say(f"{player} was stopped: {reason}")
    if progress.owed:
        say(f"{progress.owed} {things} are still owed. The same command will go on.")
        raise click.exceptions.Exit(INTERRUPTED if progress.was_interrupted else FAILED)

from pathlib import Path

import click

from gptnt_ray.cli.printing import FAILED, json_option, say, show, show_json


@click.command("measure-tokens-per-image")
@click.argument("player")
@click.argument("image", required=False, type=click.Path(path_type=Path))
@click.option("--provider", help="A provider file's name.")
@json_option
def measure_tokens_per_image(player: str, image: Path | None, provider: str | None, as_json: bool) -> None:
    """Measure what a picture costs, with two paid requests, and write it into the player's file.

    IMAGE defaults to a page of the manual.
    """
    from gptnt_ray.game.seat import SeatError
    from gptnt_ray.workflows import image_tokens

    try:
        found = image_tokens.measure_tokens_per_image(player, provider, image)
    except SeatError as error:
        say(f"Error: {error}")
        raise click.exceptions.Exit(FAILED) from None
    if as_json:
        show_json(vars(found))
        return
    show(f"Input tokens: {found.without_image} with no picture, {found.with_image} with {found.width}x{found.height}.")
    show(f"Wrote tokens_per_image: {found.tokens_per_image} to {found.path}.")

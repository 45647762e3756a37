from pathlib import Path

import click

from gptnt_ray.cli.printing import say


@click.command()
@click.argument("directory", type=click.Path(path_type=Path), metavar="DIR")
@click.option("--port", type=click.IntRange(0, 65535), default=8086, show_default=True, help="0 takes any free one.")
def view(directory: Path, port: int) -> None:
    """Step through a run's games in a browser, also while it runs."""
    from gptnt_ray.review.viewer import viewer_app
    from gptnt_ray.web.loopback import serve

    serve(viewer_app(directory), port, lambda bound: say(f"Viewing {directory} at http://localhost:{bound}/"))

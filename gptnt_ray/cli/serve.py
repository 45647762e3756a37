"""The commands that serve on loopback: `view` and `serve-game`."""

from pathlib import Path

import click

from gptnt_ray.cli.printing import say


@click.command()
@click.argument("directory", type=click.Path(path_type=Path), metavar="DIR")
@click.option("--port", type=click.IntRange(0, 65535), default=8086, show_default=True, help="0 takes any free one.")
def view(directory: Path, port: int) -> None:
    """Step through a run's games in a browser, also while it runs."""
    from gptnt_ray.system.loopback import serve
    from gptnt_ray.viewer.app import viewer_app

    serve(viewer_app(directory), port, lambda bound: say(f"Viewing {directory} at http://localhost:{bound}/"))


_SIDE = click.IntRange(64, 4096)


@click.command("serve-game")
@click.option("--port", type=click.IntRange(0, 65535), default=8085, envvar="port", show_default=True, show_envvar=True)
@click.option("--width", type=_SIDE, default=640, envvar="GAME_WIDTH", show_default=True, show_envvar=True)
@click.option("--height", type=_SIDE, default=480, envvar="GAME_HEIGHT", show_default=True, show_envvar=True)
def serve_game(port: int, width: int, height: int) -> None:
    """Serve the simulator behind the GPTNT mod's HTTP API, on loopback."""
    from gptnt_ray.simulator.mod_api import ModApi, mod_app
    from gptnt_ray.system.loopback import serve

    app = mod_app(ModApi((width, height)))
    serve(app, port, lambda bound: say(f"Serving the simulator at http://localhost:{bound}/"))

"""The commands that serve on loopback: `view` and `serve-game`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gptnt_ray.cli.paths import RUN_FOLDER
from gptnt_ray.cli.printing import say
from gptnt_ray.config.errors import LONGEST_FRAME_SIDE, InputError

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_SIDE = click.IntRange(64, LONGEST_FRAME_SIDE)


@click.command()
@click.argument("directory", type=RUN_FOLDER, metavar="DIR")
@click.option("--port", type=click.IntRange(0, 65535), default=8086, show_default=True, help="0 takes any free one.")
def view(directory: Path, port: int) -> None:
    """Step through a run's games in a browser, also while it runs."""
    from gptnt_ray.results.folder import RunFolder
    from gptnt_ray.viewer.app import viewer_app

    if (folder := RunFolder(directory)).remote:
        folder.remote.follow()
    _serve(viewer_app(directory), port, f"Viewing {folder.name}")


@click.command("serve-game")
@click.option("--port", type=click.IntRange(0, 65535), default=8085, envvar="port", show_default=True, show_envvar=True)
@click.option("--width", type=_SIDE, default=640, envvar="GAME_WIDTH", show_default=True, show_envvar=True)
@click.option("--height", type=_SIDE, default=480, envvar="GAME_HEIGHT", show_default=True, show_envvar=True)
def serve_game(port: int, width: int, height: int) -> None:
    """Serve the simulator behind the GPTNT mod's HTTP API, on loopback."""
    from gptnt_ray.simulator.mod_api import ModApi, mod_app

    _serve(mod_app(ModApi((width, height))), port, "Serving the simulator")


def _serve(app: "ASGIApp", port: int, activity: str) -> None:
    """Serve until interrupted. The address is printed only once requests to it will be answered."""
    from gptnt_ray.system.loopback import listen, server_for

    try:
        listener = listen(port)
    except OSError as error:
        raise InputError(f"port {port} cannot be used: {error.strerror}") from None
    say(f"{activity} at http://localhost:{listener.getsockname()[1]}/")
    server_for(app).run([listener])

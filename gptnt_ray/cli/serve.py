"""The commands that serve on loopback: `view` and `serve-game`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import click

from gptnt_ray.cli.paths import RUN_FOLDER
from gptnt_ray.cli.printing import say
from gptnt_ray.config.errors import LONGEST_FRAME_SIDE, InputError
from gptnt_ray.system.plain_text import plain

_SIDE = click.IntRange(64, LONGEST_FRAME_SIDE)


@click.command()
@click.argument("directory", type=RUN_FOLDER, metavar="DIR")
@click.option("--port", type=click.IntRange(0, 65535), default=8086, show_default=True, help="0 takes any free one.")
@click.option("--measure", metavar="NAME", help="Open the list with this score or numeric column of the games table.")
def view(directory: Path, port: int, measure: str | None) -> None:
    """Step through a run's games in a browser, also while it runs or before it begins."""
    from gptnt_ray.results.folder import RunFolder
    from gptnt_ray.results.measures import find_measure
    from gptnt_ray.system.loopback import PageServer
    from gptnt_ray.viewer.app import viewer_app

    if (folder := RunFolder(directory)).remote:
        folder.remote.follow()
    app = viewer_app(directory)
    if measure is not None:
        find_measure(measure, [folder])  # raises, and lists those that there are
    with _opening(port):
        page = PageServer(app, port)
    address = page.address + (f"#/?{urlencode({'measure': measure})}" if measure else "")
    if not folder.exists:
        say(f"{folder.name} is not a run folder yet. The page will wait for a run to begin there.")
    click.echo(plain(f"Viewing {folder.name} at {address}"), err=True)  # `say` would hide the token
    page.server.run(page.listeners)


@click.command("serve-game")
@click.option("--port", type=click.IntRange(0, 65535), default=8085, envvar="port", show_default=True, show_envvar=True)
@click.option("--width", type=_SIDE, default=640, envvar="GAME_WIDTH", show_default=True, show_envvar=True)
@click.option("--height", type=_SIDE, default=480, envvar="GAME_HEIGHT", show_default=True, show_envvar=True)
def serve_game(port: int, width: int, height: int) -> None:
    """Serve the simulator behind the GPTNT mod's HTTP API, on loopback."""
    from gptnt_ray.simulator.mod_api import ModApi, mod_app
    from gptnt_ray.system.loopback import listen, server_for

    with _opening(port):
        listener = listen(port)
    say(f"Serving the simulator at http://localhost:{listener.getsockname()[1]}/")
    server_for(mod_app(ModApi((width, height)))).run([listener])


@contextmanager
def _opening(port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"port {port} cannot be used: {error.strerror}") from None

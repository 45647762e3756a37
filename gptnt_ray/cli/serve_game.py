import click

from gptnt_ray.cli.printing import say

_SIDE = click.IntRange(64, 4096)


@click.command("serve-game")
@click.option("--port", type=click.IntRange(0, 65535), default=8085, envvar="port", show_default=True, show_envvar=True)
@click.option("--width", type=_SIDE, default=640, envvar="GAME_WIDTH", show_default=True, show_envvar=True)
@click.option("--height", type=_SIDE, default=480, envvar="GAME_HEIGHT", show_default=True, show_envvar=True)
def serve_game(port: int, width: int, height: int) -> None:
    """Serve the simulator behind the GPTNT mod's HTTP API, on loopback."""
    from gptnt_ray.simulator.mod_api import ModApi
    from gptnt_ray.simulator.server import mod_app
    from gptnt_ray.web.loopback import serve

    app = mod_app(ModApi((width, height)))
    serve(app, port, lambda bound: say(f"Serving the simulator at http://localhost:{bound}/"))

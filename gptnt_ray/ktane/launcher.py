"""One game process for one mission, on this machine. It never outlives the process that started it."""

import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from gptnt_ray.config.errors import InputError
from gptnt_ray.drawing.sprites import FRAME
from gptnt_ray.game.game import GameError
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.ktane import mission_start
from gptnt_ray.ktane.client import ModClient
from gptnt_ray.ktane.install import default_settings_folder, find_executable, has_rule_modifier, write_settings
from gptnt_ray.ktane.real_game import RealGame
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.system.guarded import GuardedProcess

_LOG_TAIL_BYTES = 600
_FRAME_SETTINGS = {"GAME_WIDTH": FRAME[0], "GAME_HEIGHT": FRAME[1], "VIDEO_BUFFER_SECONDS": 4, "VIDEO_CAPTURE_FPS": 4}


@asynccontextmanager
async def real_game(settings: GameSettings, mission: KtaneMissionSpec, display: int | None) -> AsyncIterator[RealGame]:
    """The mission, started and paused. Raises GameError."""
    if settings.address:
        async with aclosing(ModClient(settings.address, settings.read_timeout_s)) as client:
            was_reset = await mission_start.return_to_menu(client, settings.start_timeout_s)
            game = await _begin(client, settings, mission)
            if was_reset:
                await mission_start.check_turning(client)
            yield game
        return
    port = _free_port()
    # The mod answers only to the name localhost.
    client = ModClient(f"http://localhost:{port}", settings.read_timeout_s)
    async with _process(settings, port, display) as is_alive, aclosing(client):
        await mission_start.reach(client, {"Setup"}, settings.start_timeout_s, is_alive)
        yield await _begin(client, settings, mission)


async def running_state(address: str, settings: GameSettings) -> str:
    """What a game that is already running says of itself. Nothing in it is changed. Raises GameError."""
    async with aclosing(ModClient(address, settings.read_timeout_s)) as client:
        state = await client.text("/health")
    if not state.isalpha():
        raise GameError(f"{address} does not answer as the GPTNT mod does: {state[:200]!r}")
    _check_label(client, settings)
    return state


def _check_label(client: ModClient, settings: GameSettings) -> None:
    if client.is_stand_in != (settings.label != "ktane"):
        found, fix = ("the simulator", "true") if client.is_stand_in else ("not the simulator", "false")
        raise GameError(f"this game is {found}. Set game.stand_in to {fix}, so that the results say so.", "stop")


async def _begin(client: ModClient, settings: GameSettings, mission: KtaneMissionSpec) -> RealGame:
    _check_label(client, settings)
    has_modifier = settings.path is not None and has_rule_modifier(settings.path)
    await mission_start.check_rules(client, mission, has_rule_modifier=has_modifier)
    await mission_start.start_mission(client, mission, settings.start_timeout_s)
    return RealGame(client, mission.time_step_size)


@asynccontextmanager
async def _process(settings: GameSettings, port: int, display: int | None) -> AsyncIterator[Callable[[], bool]]:
    with TemporaryFile("a+b") as log:
        try:
            process = _start(settings, port, display, log)
        except (OSError, InputError) as error:
            raise GameError(f"the game cannot be started: {error}", "stop") from None
        try:
            yield lambda: process.is_alive
        except GameError as error:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            tail = log.read().decode(errors="replace").strip()
            raise GameError(f"{error} Its last output: {tail or 'none'}", error.remedy) from None
        finally:
            await process.end()


def _start(settings: GameSettings, port: int, display: int | None, log: IO[bytes]) -> GuardedProcess:
    command = settings.command or [str(find_executable(settings.path or Path()))]
    if settings.path or settings.settings_folder:
        write_settings(settings.settings_folder or default_settings_folder())
    variables = {**_FRAME_SETTINGS, "port": port, **({} if display is None else {"DISPLAY": f":{display}"})}
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return GuardedProcess(
        command, environment=environment, log=log, folder=settings.path
    )  # elsewhere the mods do not load


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])

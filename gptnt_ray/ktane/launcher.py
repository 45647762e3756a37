"""Launch the real game and start a mission in it. A game process never outlives the process that started it."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import decode_text
from gptnt_ray.drawing.canvas import FRAME
from gptnt_ray.game.game import GameError
from gptnt_ray.game.mission import NEEDY_MODULE_IDS, KtaneMissionSpec
from gptnt_ray.ktane.client import ModClient
from gptnt_ray.ktane.install import default_settings_folder, find_executable, write_settings
from gptnt_ray.ktane.real_game import RealGame
from gptnt_ray.ktane.rule_seeds import check_rule_seed
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.system.guarded import GuardedProcess

_LOG_TAIL_BYTES = 600
_FRAME_SETTINGS = {"GAME_WIDTH": FRAME[0], "GAME_HEIGHT": FRAME[1], "VIDEO_BUFFER_SECONDS": 4, "VIDEO_CAPTURE_FPS": 4}


@asynccontextmanager
async def real_game(settings: GameSettings, mission: KtaneMissionSpec, display: int | None) -> AsyncIterator[RealGame]:
    """Yield a game with the mission started and paused. Raises GameError."""
    if settings.address:
        async with aclosing(ModClient(settings.address, settings.read_timeout_s)) as client:
            was_reset = await _return_to_menu(client, settings.start_timeout_s)
            game = await _begin(client, settings, mission)
            if was_reset:
                await _check_turning(client)
            yield game
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]  # a free one
    # The mod answers only to the name localhost.
    client = ModClient(f"http://localhost:{port}", settings.read_timeout_s)
    async with _process(settings, port, display) as process, aclosing(client):
        await _reach(client, {"Setup"}, settings.start_timeout_s, process)
        yield await _begin(client, settings, mission)


async def running_state(address: str, settings: GameSettings) -> str:
    """Ask a game that is already running for its phase, and change nothing in it. Raises GameError."""
    async with aclosing(ModClient(address, settings.read_timeout_s)) as client:
        state = await client.text("/health")
    if not state.isalpha():
        raise GameError(f"{address} does not answer as the GPTNT mod does: {state[:200]!r}")
    _check_label(client, settings)
    return state


def _check_label(client: ModClient, settings: GameSettings) -> None:
    if client.is_simulator != (settings.label != "ktane"):
        found, fix = ("the simulator", "true") if client.is_simulator else ("not the simulator", "false")
        raise GameError(f"this game is {found}. Set game.stand_in to {fix}, so that the results say so.", "stop")


async def _begin(client: ModClient, settings: GameSettings, mission: KtaneMissionSpec) -> RealGame:
    _check_label(client, settings)
    await check_rule_seed(client, mission.rule_seed, settings)
    await _start_mission(client, mission, settings.start_timeout_s)
    return RealGame(client, mission)


@asynccontextmanager
async def _process(settings: GameSettings, port: int, display: int | None) -> AsyncIterator[GuardedProcess]:
    with TemporaryFile("a+b") as log:
        try:
            process = _start(settings, port, display, log)
        except (OSError, InputError) as error:
            raise GameError(f"the game cannot be started: {error}", "stop") from None
        try:
            yield process
        except GameError as error:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            tail = decode_text(log.read(), "the log", errors="replace").strip()
            raise GameError(f"{error} Its last output: {tail or 'none'}", error.action) from None
        finally:
            await process.end()


def _start(settings: GameSettings, port: int, display: int | None, log: IO[bytes]) -> GuardedProcess:
    command = settings.command or [str(find_executable(settings.path or Path()))]
    if settings.path or settings.settings_folder:
        write_settings(settings.settings_folder or default_settings_folder())
    variables = {**_FRAME_SETTINGS, "port": port, **({} if display is None else {"DISPLAY": f":{display}"})}
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    # The mods load only if the game starts in its own folder.
    return GuardedProcess(command, environment=environment, log=log, folder=settings.path)


_POLL_S = 0.05
_PICK_UP_STEP_MS = 1000
_PICK_UP_STEPS = 5


async def _reach(client: ModClient, states: set[str], timeout_s: float, process: GuardedProcess | None = None) -> None:
    """Poll until the game is in one of `states`. While it starts, its port is closed."""
    latest = "no answer"
    try:
        async with asyncio.timeout(timeout_s):
            while process is None or process.is_alive:
                try:
                    if (latest := await client.text("/health")) in states:
                        return
                except GameError:
                    latest = "no answer"
                await asyncio.sleep(_POLL_S)
    except TimeoutError:
        wanted = " or ".join(sorted(states))
        raise GameError(f"the game did not reach {wanted} in {timeout_s:g} s ({latest}).") from None
    raise GameError("the game ended by itself.")


async def _return_to_menu(client: ModClient, timeout_s: float) -> bool:
    """Reset a game that we did not start, and say whether it had been left in a mission."""
    if await client.text("/health") == "Setup":
        return False
    await client.set_speed(1)  # no scene changes while time stands still
    await client.text("/reset")
    await _reach(client, {"Setup"}, timeout_s)
    return True


async def _start_mission(client: ModClient, mission: KtaneMissionSpec, timeout_s: float) -> None:
    settings: dict[str, Any] = mission.model_dump(mode="json") | {
        "components": ",".join(mission.components),
        "isFront": str(mission.force_modules_to_front).lower(),
        "timeScale": 1,
        "sessionId": "",
    }
    if set(mission.components).isdisjoint(NEEDY_MODULE_IDS):  # it is checked even where it means nothing
        settings["needyTime"] = min(mission.needy_time, mission.time_limit)
    if (answer := await client.text("/startmission", **settings)) != str(mission.seed):
        is_for_all = answer.startswith("Rule Seed Modifier")
        raise GameError(f"the game rejected the mission: {answer[:200]}", "stop" if is_for_all else "restart")
    await _reach(client, {"LightsOff", "LightsOn"}, timeout_s)
    await client.set_speed(1)
    await _reach(client, {"LightsOn"}, timeout_s)
    await client.set_speed(0)
    await _pick_up(client)
    await client.text("/setstepunit", value=mission.time_step_size)


async def _check_turning(client: ModClient) -> None:
    """Check that the bomb turns. After a bomb that ended zoomed in, a reset can leave the next one stuck."""
    for action, side in (("right", "right"), ("left", "front")):
        await client.text("/action", action=action)
        if (await client.state())["bombSide"] != side:
            raise GameError("the bomb cannot be turned after a reset. Restart the game, or let us launch it.", "stop")


async def _pick_up(client: ModClient) -> None:
    """Let the game run until the bomb is in hand. On the table it has no frames and no mask."""
    has_targets = any(module["onFront"] for module in (await client.state())["modules"])
    await client.text("/setstepunit", value=_PICK_UP_STEP_MS)
    for steps in range(_PICK_UP_STEPS):
        frames, mask = await client.buffer(1)
        if frames and (mask is not None or (steps and not has_targets)):
            return
        await client.text("/timestep")
    raise GameError("the game shows no bomb to click on. Is it drawing to a real display?")

"""Take a game from its menu to a bomb in hand, paused."""

import asyncio
from collections.abc import Callable
from typing import Any

from gptnt_ray.game.game import GameError
from gptnt_ray.game.mission import NEEDY_MODULE_IDS, KtaneMissionSpec
from gptnt_ray.ktane.client import ModClient
from gptnt_ray.ktane.wire import UNKNOWN_ROUTE

_POLL_S = 0.05
_PICK_UP_STEP_MS = 1000
_PICK_UP_STEPS = 5


async def reach(
    client: ModClient, states: set[str], timeout_s: float, is_alive: Callable[[], bool] = lambda: True
) -> str:
    """Poll until the game is in one of `states`. While it starts, its port is closed."""
    latest = "no answer"
    try:
        async with asyncio.timeout(timeout_s):
            while is_alive():
                try:
                    if (latest := await client.text("/health")) in states:
                        return latest
                except GameError:
                    latest = "no answer"
                await asyncio.sleep(_POLL_S)
    except TimeoutError:
        raise GameError(
            f"the game did not reach {' or '.join(sorted(states))} in {timeout_s:g} s ({latest})."
        ) from None
    raise GameError("the game ended by itself.")


async def return_to_menu(client: ModClient, timeout_s: float) -> bool:
    """For a game that we did not start. True if it had been left in a mission."""
    if await client.text("/health") == "Setup":
        return False
    await client.set_speed(1)  # no scene changes while time stands still
    await client.text("/reset")
    await reach(client, {"Setup"}, timeout_s)
    return True


async def check_rules(client: ModClient, mission: KtaneMissionSpec, *, has_rule_modifier: bool) -> None:
    """The first build of the mod ignores `ruleSeed` without a word. It is known by a route that it lacks."""
    answer = (await client.get("/needycontrols")).text
    if "protocolVersion" in answer:
        return
    if answer != UNKNOWN_ROUTE:
        raise GameError(f"the mod's build cannot be told from its answer: {answer[:200]}")
    if mission.rule_seed != 1:
        problem = f"this build of the mod ignores rule seeds, and the mission needs {mission.rule_seed}."
        raise GameError(f"{problem} Update the mod, or play revision 1 of the suite.", "stop")
    if has_rule_modifier:
        problem = "this build of the mod cannot reset the Rule Seed Modifier, so any rules might be in force."
        raise GameError(f"{problem} Update the mod, or remove mods/RuleSeedModifier.", "stop")


async def start_mission(client: ModClient, mission: KtaneMissionSpec, timeout_s: float) -> None:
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
        raise GameError(f"the game rejected the mission: {answer[:200]}", "stop" if is_for_all else "replay")
    await reach(client, {"LightsOff", "LightsOn"}, timeout_s)
    await client.set_speed(1)
    await reach(client, {"LightsOn"}, timeout_s)
    await client.set_speed(0)
    await _pick_up(client)
    await client.text("/setstepunit", value=mission.time_step_size)


async def check_turning(client: ModClient) -> None:
    """A reset after a bomb that ended zoomed in can leave the next one impossible to turn."""
    for action, side in (("right", "right"), ("left", "front")):
        await client.text("/action", action=action)
        if (await client.state())["bombSide"] != side:
            raise GameError("the bomb cannot be turned after a reset. Restart the game, or let us launch it.", "stop")


async def _pick_up(client: ModClient) -> None:
    """Paused at once, the bomb is still on the table, with no frames and no mask."""
    has_targets = any(module["onFront"] for module in (await client.state())["modules"])
    await client.text("/setstepunit", value=_PICK_UP_STEP_MS)
    for steps in range(_PICK_UP_STEPS):
        frames, mask = await client.buffer(1)
        if frames and (mask is not None or (steps and not has_targets)):
            return
        await client.text("/timestep")
    raise GameError("the game shows no bomb to click on. Is it drawing to a real display?")

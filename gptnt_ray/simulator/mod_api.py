"""The GPTNT mod's routes, answered by the simulator. A time step is virtual; a running clock is real."""

import json
from collections.abc import Mapping
from time import monotonic
from typing import NamedTuple

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gptnt_ray.config.errors import InputError
from gptnt_ray.drawing.canvas import Size
from gptnt_ray.game.actions import GameActionType, KtaneGameplayInput, RelativeCoordinate
from gptnt_ray.game.mission import MODULE_IDS, NEEDY_MODULE_IDS, KtaneMissionSpec
from gptnt_ray.ktane.client import SIMULATOR_HEADER, UNKNOWN_ROUTE, pack_buffer
from gptnt_ray.simulator.modules import MODULE_TYPES
from gptnt_ray.simulator.pictures import picture
from gptnt_ray.simulator.simulator import SIMULATOR_VERSION, Simulator
from gptnt_ray.simulator.targets import targets_in

_Query = Mapping[str, str]
_JSON, _BYTES = "application/json", "application/octet-stream"
_ACTIONS = (*(action.value for action in GameActionType), "magic", "lottery")
_LEAD_IN_S = 0.5  # the game reports its lights this long before the countdown starts
_FRAMES = 16


class ModResponse(NamedTuple):
    """The answer to one request."""

    body: str | bytes
    status: int = 200
    media_type: str = "text/plain"


class ModApi:
    """One game behind the mod's routes, from its menu to the end of a mission."""

    def __init__(self, size: Size) -> None:
        self._size = size
        self._game: Simulator | None = None
        self._are_lights_on = False
        self._speed = 0.0
        self._step_ms = 3000
        self._counted_to = monotonic()

    @property
    def phase(self) -> str:
        """The game's scene, as the mod names it."""
        if self._game is None:
            return "Setup"
        if not self._are_lights_on:
            return "LightsOff"
        return "PostGame" if self._game.bomb.is_over else "LightsOn"

    async def answer(self, path: str, query: _Query) -> ModResponse:
        """Answer one request as the mod does, including its errors with status 200."""
        await self._catch_up()
        try:
            return await self._route(path.lower(), query)
        except HTTPException as refusal:
            return ModResponse(refusal.detail, refusal.status_code)
        except (KeyError, ValueError) as error:
            return ModResponse(f"Error: {error}")

    async def _route(self, path: str, query: _Query) -> ModResponse:
        match path:
            case "/health":
                return ModResponse(self.phase)
            case "/startmission":
                return self._start_mission(query)
            case "/state":
                game = self._require("Cannot get bomb state in", "LightsOn", "PostGame")
                return ModResponse(json.dumps(await game.state()), media_type=_JSON)
            case "/buffer":
                return self._buffer()
            case "/action":
                return await self._action(query)
            case "/settimescale":
                return self._set_time_scale(query)
            case "/setstepunit":
                self._step_ms = int(query["value"])
                return ModResponse(f"Set timeStepSize to {self._step_ms}")
            case "/timestep":
                if self._game is not None and self._are_lights_on:
                    await self._game.step(self._step_ms)
                self._speed = 0
                return ModResponse(f"Paused after {self._step_ms} in-game milliseconds (and modules emerged)")
            case "/reset":
                self._game = None
                return ModResponse("Nuh uh")  # the mod's word for success
            case "/detonate":
                self._require("Cannot detonate bomb in", "LightsOn").bomb.was_set_off = True
                return ModResponse("Detonated bomb successfully")
            case "/solve":
                for module in self._require("Cannot solve bomb in", "LightsOn").bomb.solvable.values():
                    module.is_solved = True
                return ModResponse("Solved bomb successfully")
            case "/modules":
                names = (name for name in MODULE_TYPES if name not in NEEDY_MODULE_IDS)
                listing = [{"id": name, "displayName": name, "isMod": name not in MODULE_IDS} for name in names]
                return ModResponse(json.dumps(listing), media_type=_JSON)
            case "/needycontrols":
                controls = {"protocolVersion": 1, "sessionId": "", "applied": None}
                return ModResponse(json.dumps(controls), media_type=_JSON)
        return ModResponse(UNKNOWN_ROUTE)

    async def _catch_up(self) -> None:
        elapsed_ms = int((monotonic() - self._counted_to) * 1000)
        if elapsed_ms > 0:
            self._counted_to += elapsed_ms / 1000
            if self._game is not None and self._are_lights_on:
                await self._game.run_until(self._game.seconds + elapsed_ms * self._speed / 1000)

    def _require(self, refusal: str, *phases: str) -> Simulator:
        if self._game is None or self.phase not in phases:
            raise HTTPException(400, f"{refusal} {self.phase} state")
        return self._game

    def _start_mission(self, query: _Query) -> ModResponse:
        if self._game is not None:
            raise HTTPException(400, f"Cannot start a game from {self.phase} state")
        try:
            mission = KtaneMissionSpec.model_validate({key: value for key, value in query.items() if value})
            if mission.needy_time > mission.time_limit:
                raise InputError("needyTime: it is above timeLimit.")
            self._game = Simulator(mission)
        except InputError as error:
            return ModResponse(f"Please enter a valid {error}")
        except ValidationError as error:
            # The mod parses every parameter before it checks any.
            if unparsed := [each["loc"][0] for each in error.errors() if each["type"].endswith("_parsing")]:
                return ModResponse(f"Error: {unparsed[0]} cannot be parsed.")
            return ModResponse(f"Please enter a valid {error.errors()[0]['loc'][0]}.")
        self._step_ms = mission.time_step_size
        self._are_lights_on = False
        return ModResponse(query["seed"])

    def _buffer(self) -> ModResponse:
        if self._game is None:
            return ModResponse("Error: there is no mission.")
        scenes = [scene for _, scene in self._game.film(_FRAMES)]
        frames, mask = [picture(scene, self._size) for scene in scenes], targets_in(scenes[-1]).mask(self._size)
        # The mod sends no mask where nothing can be clicked, and GPTNT's harness hangs on one that is all black.
        has_targets = self.phase == "LightsOn" and mask.getbbox() is not None
        return ModResponse(pack_buffer(frames, mask if has_targets else None), media_type=_BYTES)

    async def _action(self, query: _Query) -> ModResponse:
        game = self._require("Cannot send action to the game in", "LightsOn", "LightsOff")
        if (action := query["action"]) not in _ACTIONS:
            return ModResponse("invalid direction. Valid directions: left, right, up, down, flip")
        try:
            point = RelativeCoordinate.model_validate({axis: query.get(axis, 0) for axis in ("x_pos", "y_pos")})
        except ValidationError:
            raise HTTPException(400, "Could not parse x and y coordinates: each must be from 0 to 1") from None
        await game.act(KtaneGameplayInput.model_validate({"action": action, "location": point}))
        return ModResponse(f"Did: {action}")

    def _set_time_scale(self, query: _Query) -> ModResponse:
        try:
            speed = float(query["value"])
        except (KeyError, ValueError):
            speed = -1
        if not 0 <= speed <= 100:
            raise HTTPException(400, "Could not parse request")
        self._speed = speed
        self._counted_to = monotonic()
        # The lights stay off until now, so that a client that polls slowly still sees them off.
        if speed and self.phase == "LightsOff":
            self._are_lights_on = True
            self._counted_to += _LEAD_IN_S
        return ModResponse(f"Set timeScale to {query['value']}")


def mod_app(api: ModApi) -> Starlette:
    """Build the web app that serves `api`."""

    async def respond(request: Request) -> Response:
        body, status, media_type = await api.answer(request.url.path, request.query_params)
        return Response(body, status, {SIMULATOR_HEADER: str(SIMULATOR_VERSION)}, media_type)

    return Starlette(routes=[Route("/{path:path}", respond)])

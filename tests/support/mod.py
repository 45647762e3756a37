"""The mod's API on a port of this process, with faults that a test can put in."""

import asyncio
import json
import socket
import threading

from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.simulator.mod_api import ModApi, ModResponse, mod_app
from gptnt_ray.system.loopback import server_for


class Mod(ModApi):
    """`faults[path]` is a list of answers, or of async functions that give one, for that route's next requests.

    With `build` it answers as a real one does. "first" ignores rule seeds, "second" honours them if it
    `has_modifier`, and only "third" has `/needycontrols` and reports needy modules and their strikes.
    """

    build, has_modifier = None, True

    def __init__(self):
        super().__init__((640, 480))
        self.faults, self.requests = {}, []
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"http://localhost:{listener.getsockname()[1]}"
        self._server = server_for(mod_app(self))
        self._thread = threading.Thread(target=asyncio.run, args=(self._server.serve([listener]),), daemon=True)
        self._thread.start()

    async def answer(self, path, query):
        self.requests.append((path, dict(query)))
        fault = (self.faults.get(path) or [None]).pop(0)
        if fault is None:
            return await self.truly(path, **query)
        return await fault() if callable(fault) else fault

    async def truly(self, path, **query):
        if self.build == "first":
            query.pop("ruleSeed", None)
        if self.build in ("first", "second") and path == "/needycontrols":
            return ModResponse("Unknown route.")
        if not self.has_modifier and (seed := query.get("ruleSeed", "1")).isdigit() and seed != "1":
            return ModResponse("Rule Seed Modifier mod not installed")
        answer = await super().answer(path, query)
        if self.build and path == "/state" and answer.status == 200:
            return answer._replace(body=json.dumps(self._as_built(json.loads(answer.body))))
        return answer

    def _as_built(self, state):
        needy = state.pop("needyStatuses", [])
        if self.build != "third":
            return state | {"strikes": [name for name in state["strikes"] if name in MODULE_IDS]}
        keys = ("name", "onFront", "index", "isBeingNeedy")
        return state | {"needyStatuses": [{key: each[key] for key in keys} for each in needy]}

    def close(self):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()

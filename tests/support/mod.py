"""The mod's API on a port of this process, with faults that a test can put in."""

import asyncio
import socket
import threading

from gptnt_ray.simulator.mod_api import ModApi, mod_app
from gptnt_ray.system.loopback import server_for


class Mod(ModApi):
    """`faults[path]` is a list of answers, or of async functions that give one, for that route's next requests."""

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
            return await super().answer(path, query)
        return await fault() if callable(fault) else fault

    async def truly(self, path, **query):
        return await super().answer(path, query)

    def close(self):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()

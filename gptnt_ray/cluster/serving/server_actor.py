from collections.abc import Mapping, Sequence

import ray

from gptnt_ray.cluster.limiter.terms import Replica
from gptnt_ray.cluster.serving.engine_process import EngineError, EngineProcess
from gptnt_ray.experiments.serving import Serving


class ModelServer:
    """Holds a replica's GPUs, and supervises its engine."""

    def __init__(self, serving: Serving, name: str, key: str, environment: Mapping[str, str]) -> None:
        self._engine = EngineProcess(serving, name, key, environment)

    async def start(self, ports: Sequence[int]) -> Replica | EngineError:
        host = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
        try:
            return await self._engine.start(host, ports)
        except EngineError as error:
            return error  # as a value, which Ray neither wraps nor logs

    async def death(self) -> str:
        return await self._engine.death()

    async def stop(self, keep_log: bool) -> None:
        await self._engine.stop(keep_log=keep_log)

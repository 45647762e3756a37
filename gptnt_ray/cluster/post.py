import asyncio
from typing import Any

import ray
from ray.exceptions import RayError

from gptnt_ray.cluster.awaiting import answer
from gptnt_ray.cluster.game_actor import ActorHandle
from gptnt_ray.cluster.nodes import Nodes, on

_CONCURRENCY = 100_000  # far more than there can be calls, so that none ever queues


class Post:
    """One actor on one node, and the games that it holds."""

    def __init__(self, nodes: Nodes, node_id: str, kind: type, *arguments: object, resource: str | None = None) -> None:
        # Actors mostly wait for models, so they reserve no CPU, and any number of them can start.
        options: Any = ray.remote(kind).options(
            num_cpus=0,
            max_concurrency=_CONCURRENCY,
            resources={resource: 1} if resource else None,
            scheduling_strategy=on(node_id),
        )
        self.actor: ActorHandle = options.remote(*arguments)
        self.node_id = node_id
        self.games = 0
        self.is_gone = False
        self._nodes = nodes
        self._vigil = asyncio.create_task(self._expect(self.actor.live.remote()))

    async def check(self) -> None:
        """Find out now whether it has died, so that a replay is not sent to it."""
        await self._expect(self.actor.process_id.remote())

    def dismiss(self) -> None:
        self.is_gone = True
        self._vigil.cancel()
        ray.kill(self.actor)

    async def _expect(self, reference: object) -> None:
        try:
            await answer(reference)
        except RayError:
            if not self.is_gone:
                self._nodes.doubt(self.node_id)
                self.dismiss()

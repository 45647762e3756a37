"""One person's actor. It is on the driver's own node, since its page is served on loopback."""

from collections.abc import Callable
from contextlib import suppress

import ray
from ray.exceptions import RayError

from gptnt_ray.cluster.human_actor import HumanActor
from gptnt_ray.cluster.nodes import Nodes
from gptnt_ray.cluster.orders import HumanOrder
from gptnt_ray.cluster.post import Post
from gptnt_ray.cluster.tasks import Tasks


class HumanPost:
    def __init__(self, order: HumanOrder, nodes: Nodes, tasks: Tasks, note: Callable[[str], None]) -> None:
        self._order, self._nodes, self._tasks, self._note = order, nodes, tasks, note
        self._post: Post | None = None

    @property
    def is_seated(self) -> bool:
        return self._post is not None and self._post.games > 0

    def take(self) -> Post:
        if self._post is None or self._post.is_gone:
            self._post = Post(self._nodes, ray.get_runtime_context().get_node_id(), HumanActor, self._order)
            self._tasks.start(self._announce(self._post))
        self._post.games += 1
        return self._post

    async def settle(self) -> None:
        """Tell the page that the run is over."""
        if self._post and not self._post.is_gone:
            with suppress(RayError):
                await self._post.actor.close.remote()

    def close(self) -> None:
        if self._post:
            self._post.dismiss()

    async def _announce(self, post: Post) -> None:
        with suppress(RayError):  # its game fails, and says why
            self._note(f"{self._order.name} plays at http://localhost:{await post.actor.port.remote()}/")

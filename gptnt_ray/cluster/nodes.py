"""The nodes that may be given work: those that are alive, and have the same code as the driver."""

import asyncio
import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from gptnt_ray._version import __version__
from gptnt_ray.cluster import ray_internals
from gptnt_ray.cluster.background import answer, off_loop
from gptnt_ray.cluster.scaling.node_types import Autoscaler, Node, Size, gpus_of
from gptnt_ray.cluster.startup import is_private

PATIENCE_S = 300
"""How long a run waits for lost nodes to come back."""
_POLL_S, _FIRST_ANSWER_S = 1, 30
_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("pydantic-ai-slim", "pillow")


@cache
def code_version() -> str:
    """Describe the code that this machine would play with. Other code could give another score."""
    source = hashlib.sha256()
    for name in sorted(path.relative_to(_PACKAGE).as_posix() for path in _PACKAGE.rglob("*")):
        if name.endswith((".py", ".json", ".toml")) and not name.startswith("_shipped/"):
            source.update(name.encode() + (_PACKAGE / name).read_bytes().replace(b"\r\n", b"\n"))
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return f"gptnt_ray {__version__} (source {source.hexdigest()[:10]}, {libraries})"


def on(node_id: str) -> NodeAffinitySchedulingStrategy:
    """Give the strategy that pins an actor or a task to a node."""
    return NodeAffinitySchedulingStrategy(node_id, soft=False)


class Nodes:
    """Checks each node that joins the cluster, and knows which can be used."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self.note = note
        self._checks: dict[str, asyncio.Task[None]] = {}
        self._head_id: str | None = None
        self._first_seen: dict[str, float] = {}
        self.autoscaler = Autoscaler()
        self.workers = 0
        """How many nodes are alive besides the head."""
        self.checked: dict[str, Node] = {}
        self.memory: dict[str, float] = {}
        """The bytes that each node had free when Ray started on it."""
        self.refusals: dict[str, str] = {}
        self.kept: set[str] | None = None
        """On a cluster that can shrink, the ids of the nodes that the run needs. It leaves the others."""

    @property
    def usable(self) -> dict[str, Node]:
        """The nodes for new actors: those that are kept, or if there are none, any that can play."""
        return {key: node for key, node in self.checked.items() if self.is_kept(key)} or self.checked

    @property
    def gpus(self) -> dict[str, int]:
        """How many GPUs each checked node has."""
        return gpus_of(self.checked.values())

    @property
    def joining(self) -> set[str]:
        """The ids of the nodes that have just joined, and have not answered yet."""
        new = (key for key, seen in self._first_seen.items() if monotonic() - seen < _FIRST_ANSWER_S)
        return {key for key in new if not self._checks[key].done()}

    def is_kept(self, node_id: str) -> bool:
        """Say whether the run still wants a node."""
        return self.kept is None or node_id in self.kept

    async def survey(self) -> None:
        """Check the nodes that are there now, and find what the autoscaler could add."""
        if not (is_private() or self._head_id):
            await self._read_autoscaler()
        await self._look()
        if self._checks:
            await asyncio.wait(self._checks.values(), timeout=_FIRST_ANSWER_S)

    async def watch(self) -> None:
        """Keep looking for nodes that join or leave."""
        while not is_private():
            await asyncio.sleep(_POLL_S)
            await self._look()

    def recheck(self, node_id: str) -> None:
        """Stop using a node that has lost an actor until it answers again. Ray is slow to notice a dead one."""
        if not is_private():
            self.checked.pop(node_id, None)

    async def _read_autoscaler(self) -> None:
        records = await off_loop(ray.nodes)
        self._head_id = next(
            r["NodeID"] for r in records if r["Alive"] and ray_internals.HEAD_RESOURCE in r["Resources"]
        )
        try:
            async with asyncio.timeout(_FIRST_ANSWER_S):
                config = await answer(_start_on(self._head_id, ray_internals.autoscaling_config))
        except (RayError, TimeoutError) as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            self.note(f"No nodes will be asked for, since no autoscaler's config could be read: {cause!r}")
        else:
            self.autoscaler = Autoscaler.from_config(config) if config else Autoscaler()
            self.kept = set() if self.autoscaler.types else None

    async def _look(self) -> None:
        records = [record for record in await off_loop(ray.nodes) if record["Alive"]]
        self.workers = len(records) - 1
        self.memory = {record["NodeID"]: record["Resources"].get("memory", math.inf) for record in records}
        # A node with no resources, as heads often are, is not meant for work.
        alive = {node.id: node for node in map(self._node, records) if any(node.size)}
        self.checked = {key: node for key, node in alive.items() if key in self.checked or is_private()}
        for key in alive.keys() - self.checked.keys() - self.refusals.keys():
            if key not in self._checks or self._checks[key].done():
                self._checks[key] = asyncio.create_task(self._check(alive[key]))
                self._first_seen.setdefault(key, monotonic())

    async def _check(self, node: Node) -> None:
        def its_version() -> str:  # local, so that it travels by value to a node that lacks the package
            try:
                return code_version()
            except Exception as error:
                return f"no usable gptnt_ray ({error})"

        with suppress(RayError):
            if (found := await answer(_start_on(node.id, its_version))) == code_version():
                self.checked[node.id] = node
            else:
                refusal = f"Node {node.address} is refused: it has {found}, and we have {code_version()}."
                self.refusals[node.id] = refusal
                self.note(refusal)

    def _node(self, record: dict[str, Any]) -> Node:
        node_id, size = record["NodeID"], Size.of(record["Resources"])
        node_type = None if node_id == self._head_id else self.autoscaler.type_of(size)
        return Node(node_id, record["NodeManagerAddress"], size, node_type)


def _start_on(node_id: str, function: Callable[[], object]) -> object:
    task: Any = ray.remote(function).options(num_cpus=0, max_retries=0, scheduling_strategy=on(node_id))
    return task.remote()

"""The nodes that may be given work: those that are alive, and have the same code as the driver."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from gptnt_ray._version import __version__
from gptnt_ray.cluster.background import answer, off_loop
from gptnt_ray.cluster.startup import GAME_RESOURCE, is_private
from gptnt_ray.config.errors import InputError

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


@dataclass(frozen=True)
class Node:
    """One machine of the cluster, and what it offers."""

    id: str
    address: str
    cpus: int
    gpus: int
    real_games: int


def on(node_id: str) -> NodeAffinitySchedulingStrategy:
    """Give the strategy that pins an actor or a task to a node."""
    return NodeAffinitySchedulingStrategy(node_id, soft=False)


class Nodes:
    """Checks each node that joins the cluster, and knows which can be used."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._checks: dict[str, asyncio.Task[None]] = {}
        self._refusals: dict[str, str] = {}
        self.usable: dict[str, Node] = {}

    @property
    def gpus(self) -> dict[str, int]:
        """How many GPUs each usable node has."""
        return {node.id: node.gpus for node in self.usable.values()}

    async def survey(self) -> None:
        """Check the nodes that are there now. Raises InputError if none can play."""
        await self._look()
        if self._checks:
            await asyncio.wait(self._checks.values(), timeout=_FIRST_ANSWER_S)
        if not self.usable:
            reason = " ".join(self._refusals.values()) or "Start a node with CPUs, and see `ray status`."
            raise InputError(f"the run needs 1 node with a CPU, and 0 are available. {reason}")

    async def watch(self) -> None:
        """Keep looking for nodes that join or leave."""
        while not is_private():
            await asyncio.sleep(_POLL_S)
            await self._look()

    def recheck(self, node_id: str) -> None:
        """Stop using a node that has lost an actor until it answers again. Ray is slow to notice a dead one."""
        if not is_private():
            self.usable.pop(node_id, None)

    async def _look(self) -> None:
        alive = {node.id: node for node in map(_node, await off_loop(ray.nodes)) if node}
        self.usable = {key: node for key, node in alive.items() if key in self.usable or is_private()}
        for key in alive.keys() - self.usable.keys() - self._refusals.keys():
            if key not in self._checks or self._checks[key].done():
                self._checks[key] = asyncio.create_task(self._check(alive[key]))

    async def _check(self, node: Node) -> None:
        def its_version() -> str:  # local, so that it travels by value to a node that lacks the package
            try:
                return code_version()
            except Exception as error:
                return f"no usable gptnt_ray ({error})"

        task: Any = ray.remote(its_version).options(num_cpus=0, max_retries=0, scheduling_strategy=on(node.id))
        with suppress(RayError):
            if (found := await answer(task.remote())) == code_version():
                self.usable[node.id] = node
            else:
                refusal = f"Node {node.address} is refused: it has {found}, and we have {code_version()}."
                self._refusals[node.id] = refusal
                self._note(refusal)


def _node(record: dict[str, Any]) -> Node | None:
    """Read Ray's record of a node. One with no resources, as heads often are, is not meant for work."""
    cpus, gpus, games = (int(record["Resources"].get(name, 0)) for name in ("CPU", "GPU", GAME_RESOURCE))
    is_usable = record["Alive"] and (cpus or gpus or games)
    return Node(record["NodeID"], record["NodeManagerAddress"], max(1, cpus), gpus, games) if is_usable else None

"""Start a private Ray, or join the user's cluster.

A private Ray listens on loopback only, contacts nothing, and writes nothing to the user's home. Ray reads its
settings when it is imported, so that is done only inside these functions.
"""

import asyncio
import gc
import logging
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from gptnt_ray.cluster import ray_internals
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.secrets import keys_in_environment, saved_variables
from gptnt_ray.system.fork_server import ForkServer
from gptnt_ray.system.guarded import own_folder, path_for_sockets
from gptnt_ray.system.process import with_variables
from gptnt_ray.system.ray_internals import is_in_a_copied_folder, is_in_a_job

T = TypeVar("T")
GAME_RESOURCE = "ktane"
"""A node offers one for each real game that it can show. It is not a GPU, since those are for models."""
OBJECT_STORE_BYTES = 256 * 2**20
_USUAL_PORT, _CONNECTING_S = 6379, 5
# Ray reads its token once per process. Handing it one keeps it from writing ~/.ray/auth_token.
_TOKEN = secrets.token_hex(32)
_FOR_EVERY_ACTOR = (
    "gptnt_ray.cluster.ray_internals:load_for_forks",
    "gptnt_ray.cluster.actors.game",
    "gptnt_ray.cluster.actors.player",
    "gptnt_ray.cluster.batch",
    "gptnt_ray.players.seat",
    "gptnt_ray.players.module_types",
    "gptnt_ray.players.preflight",
    "anyio._backends._asyncio",  # these two would be loaded during the first turn
    "numpy.ma",
)
_log = logging.getLogger(__name__)
_forks: ForkServer | None = None


def connect_ray(address: str | None) -> AbstractContextManager[None]:
    """Be connected for the length of the block: to `address`, to a job's cluster, or else as `private_ray` is."""
    return _joined(cluster) if (cluster := _cluster_at(address)) else private_ray()


@contextmanager
def loading_ahead(address: str | None) -> Iterator[None]:
    """Load the actors' libraries in another process, if a private Ray may start inside the block.

    That Ray's actors are then forks of that process. Enter this before planning, which has no use for a second core.
    """
    global _forks
    if _forks or _cluster_at(address) or _is_connected() or sys.platform != "linux":
        yield
        return
    with closing(ForkServer(_variables_for_loading())) as _forks:
        try:
            load_ahead(_FOR_EVERY_ACTOR)
            yield
        finally:
            _forks = None


def load_ahead(modules: Iterable[str]) -> None:
    """Inside `loading_ahead`, load these libraries too. A user's code must not be among them."""
    if _forks:
        _forks.load(modules)


def on_another_core(work: Callable[[], T]) -> T:
    """Call a library's function: inside `loading_ahead` in a fork, which leaves the GIL free, or else here."""
    return forks.call(work) if (forks := _forks) else work()


@contextmanager
def private_ray() -> Iterator[None]:
    """Start Ray for the length of the block, unless this process already has one, of ours or of the user's."""
    if _is_connected():
        yield
        return
    # Ray lets every user read and replace what it keeps, and its logs hold all that an actor prints.
    folder = path_for_sockets(str(own_folder(Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()))))
    with (
        with_variables({**_private_variables(), "RAY_TMPDIR": folder}),
        ray_internals.without_side_processes(),
        ray_internals.with_quick_polling(),
        ray_internals.without_disassembly(),
        ray_internals.with_forked_processes(_forks, meanwhile=_load_for_scheduling) if _forks else nullcontext(),
    ):
        import ray

        try:
            ray.init(
                address="local",
                include_dashboard=False,
                resources={GAME_RESOURCE: 10_000},  # here, `rooms` alone is the limit
                object_store_memory=OBJECT_STORE_BYTES,
                logging_level=logging.ERROR,
                log_to_driver=False,
            )
            _log.debug("Started a private Ray %s.", ray.__version__)
            yield
        finally:
            _shut_down_ray()


def is_private() -> bool:
    """Say whether Ray was started by `private_ray`. Its one node then needs neither checking nor watching."""
    return os.environ.get("RAY_AUTH_TOKEN") == _TOKEN


def persistent_folder(folder: Path) -> Path:
    """Give a run folder a place that outlives a job's working directory."""
    return Path.home() / folder if is_in_a_copied_folder() else folder


def check_ray() -> str:
    """Start Ray and one game actor, and say what was found."""
    with private_ray():
        import ray

        from gptnt_ray.cluster.actors.game import GameActor
        from gptnt_ray.cluster.batch import Rooms
        from gptnt_ray.cluster.nodes import Nodes
        from gptnt_ray.cluster.pools.actors import ManagedActor

        async def start_an_actor() -> None:
            nodes = Nodes(note=print)
            await nodes.survey()
            actor = ManagedActor(nodes, next(iter(nodes.usable)), GameActor, Rooms(1).game, None)
            await asyncio.wait_for(actor.handle.process_id.remote(), 120)
            actor.kill()

        asyncio.run(start_an_actor())
        return f"Ray {ray.__version__} starts on loopback and runs an actor."


def _variables_for_loading() -> dict[str, str]:
    """Give the variables that an actor will have, with those of `.env`, but no keys: it gets them from the raylet."""
    with with_variables({name: value for name, value in saved_variables().items() if value and name not in os.environ}):
        keys = keys_in_environment()
        return {name: value for name, value in os.environ.items() if value.strip() not in keys} | _private_variables()


def _load_for_scheduling() -> None:
    import_module("gptnt_ray.cluster.scheduler")
    ray_internals.load_for_serializing()
    with suppress(ImportError):  # Ray imports it too, if it is installed. It starts a thread, so it is not for forks.
        import_module("pyarrow")


def _private_variables() -> dict[str, str]:
    return {
        **ray_internals.FOR_ANY_RAY,
        **ray_internals.FOR_A_PRIVATE_RAY,
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        "PYDANTIC_AI_NO_BANNER": "1",
        # Actors are many and their arrays small, so a thread pool in each would only take memory.
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1"),
    }


def _cluster_at(address: str | None) -> str | None:
    """Give the address of the cluster to join, if any."""
    if not address and is_in_a_job() and not _is_connected():
        return os.environ.get("RAY_ADDRESS", "auto")
    return address


def _is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@contextmanager
def _joined(address: str) -> Iterator[None]:
    address = address if address == "auto" else _reachable(address)
    with with_variables(ray_internals.FOR_ANY_RAY):
        import ray
        from ray.exceptions import AuthenticationError

        try:
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
        except AuthenticationError:
            advice = "Put it in ~/.ray/auth_token, or in RAY_AUTH_TOKEN."
            raise InputError(f"the cluster at {address} wants its token. {advice}") from None
        except (ConnectionError, RuntimeError, ValueError) as error:
            advice = "The driver must run on one of its nodes."
            raise InputError(f"the cluster at {address} cannot be joined: {error} {advice}") from None
        try:
            _log.debug("Joined the cluster at %s.", address)
            yield
        finally:
            _shut_down_ray()


def _shut_down_ray() -> None:
    """Collect no garbage meanwhile. If another thread freed one of its references, Ray would end this process."""
    import ray

    was_enabled = gc.isenabled()
    gc.disable()
    try:
        ray.shutdown()
    finally:
        if was_enabled:
            gc.enable()


def _reachable(address: str) -> str:
    """Check that something listens at an address, since Ray itself would keep trying for minutes."""
    if "://" in address:
        advice = "give the head's HOST:PORT, as for `ray start`, on one of the cluster's nodes."
        raise InputError(f"--address {address}: {advice} From another machine, use `ray job submit`.")
    try:
        parts = urlsplit(f"//{address}")
        socket.create_connection((parts.hostname, parts.port or _USUAL_PORT), _CONNECTING_S).close()
    except (OSError, ValueError) as error:
        raise InputError(f"--address {address}: no Ray cluster answers there ({error}).") from None
    return address if parts.port else f"{address}:{_USUAL_PORT}"

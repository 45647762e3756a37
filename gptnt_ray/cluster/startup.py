"""Start a private Ray, or join the user's cluster.

A private Ray listens on loopback only, contacts nothing, and writes nothing to the user's home.
"""

import asyncio
import logging
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

from gptnt_ray.cluster.batch import Rooms
from gptnt_ray.config.errors import InputError

GAME_RESOURCE = "ktane"
"""A node offers one for each real game that it can show. It is not a GPU, since those are for models."""

SHARED_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or Ray would copy the project and build a second environment
}
_ENVIRONMENT = {
    **SHARED_ENVIRONMENT,
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback only, and no route lookup; it works on Linux too
    "RAY_worker_niceness": "0",  # or any other program on the machine would slow replies, on the model's clock
    "RAY_max_direct_call_object_size": str(2**20),  # so that 16 frames go with their call, and not through the store
    "RAY_AUTH_MODE": "token",
    "PYDANTIC_AI_NO_BANNER": "1",
}
_OBJECT_STORE_BYTES = 256 * 2**20
# Ray reads its token once per process. Handing it one keeps it from writing ~/.ray/auth_token.
_TOKEN = secrets.token_hex(32)


@contextmanager
def private_ray() -> Iterator[None]:
    """Start Ray for the length of the block. A block inside another shares its Ray."""
    # Actors are many and their arrays small, so a thread pool in each would only take memory.
    threads = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1")}
    with patch.dict(os.environ, {**_ENVIRONMENT, **threads, "RAY_AUTH_TOKEN": _TOKEN}):
        import ray

        if ray.is_initialized():
            yield
            return
        # Even with the dashboard off, its process starts and asks cloud metadata services who we are.
        # No setting prevents that, so it is not started. If Ray renames any of these, this raises.
        with (
            patch("ray._private.node.Node.start_api_server"),
            # One machine needs no autoscaler, and no log is forwarded. They would take 100 MB and 1.5 s of CPU.
            patch("ray._private.node.Node.start_monitor"),
            patch("ray._private.node.Node.start_log_monitor"),
            patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", new=False),
        ):
            try:
                ray.init(
                    address="local",
                    include_dashboard=False,
                    resources={GAME_RESOURCE: 10_000},  # here, `rooms` alone is the limit
                    object_store_memory=_OBJECT_STORE_BYTES,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                )
                yield
            finally:
                ray.shutdown()


def is_private() -> bool:
    return os.environ.get("RAY_AUTH_TOKEN") == _TOKEN


_USUAL_PORT = 6379
_CONNECTING_S = 5


def connect_ray(address: str | None) -> AbstractContextManager[None]:
    address = address or (os.environ.get("RAY_ADDRESS", "auto") if _is_a_job() else None)
    return private_ray() if address is None else _joined(address)


def persistent_folder(folder: Path) -> Path:
    """`ray job submit --working-dir` runs us in a copy that Ray later deletes, and a run folder must outlive it."""
    is_doomed = _is_a_job() and "runtime_resources" in Path.cwd().parts
    return Path.home() / folder if is_doomed else folder


def _is_a_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


@contextmanager
def _joined(address: str) -> Iterator[None]:
    address = address if address == "auto" else _reachable(address)
    with patch.dict(os.environ, SHARED_ENVIRONMENT):
        import ray
        from ray.exceptions import AuthenticationError

        try:
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
        except AuthenticationError:
            raise InputError(
                f"the cluster at {address} wants its token. Put it in ~/.ray/auth_token, or in RAY_AUTH_TOKEN."
            ) from None
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise InputError(
                f"the cluster at {address} cannot be joined: {error} The driver must run on one of its nodes."
            ) from None
        try:
            yield
        finally:
            ray.shutdown()


def _reachable(address: str) -> str:
    """Ray itself would keep trying for minutes."""
    if "://" in address:
        raise InputError(
            f"--address {address}: give the head's HOST:PORT, as for `ray start`, on one of the cluster's nodes. "
            "From another machine, use `ray job submit`."
        )
    try:
        parts = urlsplit(f"//{address}")
        socket.create_connection((parts.hostname, parts.port or _USUAL_PORT), _CONNECTING_S).close()
    except (OSError, ValueError) as error:
        raise InputError(f"--address {address}: no Ray cluster answers there ({error}).") from None
    return address if parts.port else f"{address}:{_USUAL_PORT}"


def check_ray() -> str:
    """Start Ray and one game actor, and say what was found."""
    with private_ray():
        import ray

        from gptnt_ray.cluster.nodes import Nodes
        from gptnt_ray.cluster.pools import GamePool

        async def start_an_actor() -> None:
            nodes = Nodes(note=print)
            await nodes.survey()
            hosts = GamePool(Rooms(1), nodes)
            await asyncio.wait_for(hosts.take().actor.process_id.remote(), 120)
            hosts.close()

        asyncio.run(start_an_actor())
        return f"Ray {ray.__version__} starts on loopback and runs an actor."

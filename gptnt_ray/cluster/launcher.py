"""A private Ray that listens on loopback only, contacts nothing, and writes nothing to the user's home."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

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

"""The Ray that a run plays on: the user's cluster, or else a private one."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

from gptnt_ray.cluster.launcher import SHARED_ENVIRONMENT, private_ray
from gptnt_ray.project.errors import InputError

_USUAL_PORT = 6379
_CONNECTING_S = 5


def ray_at(address: str | None) -> AbstractContextManager[None]:
    address = address or (os.environ.get("RAY_ADDRESS", "auto") if _is_a_job() else None)
    return private_ray() if address is None else _joined(address)


def lasting(folder: Path) -> Path:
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

"""Every private name of Ray that we use. A test fails when one of them changes, and Ray's minor version is pinned."""

from collections.abc import Iterator
from contextlib import contextmanager

from gptnt_ray.system.ray_internals import is_in_a_copied_folder as is_in_a_copied_folder

FOR_ANY_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or Ray would copy the project and build a second environment
}
FOR_A_PRIVATE_RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback only, and no route lookup; it works on Linux too
    "RAY_worker_niceness": "0",  # or any other program on the machine would slow replies, on the model's clock
    "RAY_max_direct_call_object_size": str(2**20),  # so that 16 frames go with their call, and not through the store
    "RAY_raylet_death_check_interval_milliseconds": "50",  # or a killed run's actors would spend for a second more
}


@contextmanager
def without_side_processes() -> Iterator[None]:
    """Keep a Ray that starts inside the block from running its dashboard, monitors and client server.

    Even with the dashboard off, its process starts and asks cloud metadata services who we are, and no setting
    prevents that. The others would take 100 MB, 1.5 s of CPU and a fixed port. If Ray renames any, this raises.
    """
    from ray._private import node, ray_constants  # noqa: TID251

    changes: dict[tuple[object, str], object] = {(ray_constants, "ENABLE_RAY_CLUSTER"): False}
    for name in ("start_api_server", "start_monitor", "start_log_monitor", "start_ray_client_server"):
        changes[node.Node, name] = lambda *_, **__: None
    originals = {place: getattr(*place) for place in changes}
    try:
        for place, value in changes.items():
            setattr(*place, value)
        yield
    finally:
        for place, value in originals.items():
            setattr(*place, value)

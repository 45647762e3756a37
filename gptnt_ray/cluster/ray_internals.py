"""Every private name of Ray that we use. A test fails when one of them changes, and Ray's minor version is pinned."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from subprocess import list2cmdline
from time import monotonic, sleep
from typing import Any

from gptnt_ray.system.fork_server import ForkServer

FOR_ANY_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or Ray would copy the project and build a second environment
}
FOR_A_PRIVATE_RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback only, and no route lookup; it works on Linux too
    "RAY_worker_niceness": "0",  # or any other program on the machine would slow replies, on the model's clock
    "RAY_max_direct_call_object_size": str(2**20),  # so that 16 frames go with their call, and not through the store
    "RAY_raylet_death_check_interval_milliseconds": "50",  # or a killed run's actors would spend for a second more
    "RAY_enable_pipe_based_agent_to_parent_health_check": "1",  # since the raylet is not a forked agent's parent
    # The raylet often calls its own object store a moment too early, and would then wait for a whole second.
    "RAY_raylet_client_connect_timeout_milliseconds": "10",
    "RAY_raylet_client_num_connect_attempts": "1000",
}
HEAD_RESOURCE = "node:__internal_head__"
_FORKED_SCRIPTS = {
    "_private/workers/default_worker.py": "--runtime-env-hash=0",
    "_private/runtime_env/agent/main.py": None,
    "dashboard/agent.py": None,
}
"""The raylet's Python processes, each with any argument that it must have to be forked."""
_FAILED_LAUNCH = re.compile(r"Failed to launch \d+ nodes of type (\S+): (.+)")
_QUICK_POLLING_S, _POLL_S = 5, 0.01
_LOG_TAIL_BYTES = 2**20


def without_side_processes() -> AbstractContextManager[None]:
    """Keep a Ray that starts inside the block from running its dashboard, monitors and client server.

    Even with the dashboard off, its process starts and asks cloud metadata services who we are, and no setting
    prevents that. The others would take 100 MB, 1.5 s of CPU and a fixed port. If Ray renames any, this raises.
    """
    from ray._private import node, ray_constants  # noqa: TID251

    changes: dict[tuple[object, str], object] = {(ray_constants, "ENABLE_RAY_CLUSTER"): False}
    for name in ("start_api_server", "start_monitor", "start_log_monitor", "start_ray_client_server"):
        changes[node.Node, name] = lambda *_, **__: None
    return _changed(changes)


def with_quick_polling() -> AbstractContextManager[None]:
    """Have a Ray that starts inside the block notice at once that its node is up. It would look once a second."""
    from ray._private import services  # noqa: TID251
    from ray._raylet import GcsClient  # type: ignore[attr-defined]

    get_node: Any = services.get_node

    def get_node_once_up(gcs_address: str, node_id: str) -> Any:
        client, deadline = GcsClient(address=gcs_address), monotonic() + _QUICK_POLLING_S
        while not client.get_all_node_info() and monotonic() < deadline:
            sleep(_POLL_S)
        return get_node(gcs_address, node_id)

    return _changed({(services, "get_node"): get_node_once_up})


def without_disassembly() -> AbstractContextManager[None]:
    """Keep Ray from disassembling each actor class inside the block, for a digest that nothing reads."""
    from ray._private.function_manager import FunctionActorManager  # noqa: TID251

    return _changed({(FunctionActorManager, "compute_collision_identifier"): lambda *_: b""})


def with_forked_processes(forks: ForkServer, meanwhile: Callable[[], None]) -> AbstractContextManager[None]:
    """Have a Ray that starts inside the block fork its workers and agents, but for workers with a `runtime_env`.

    `meanwhile` is called while each of Ray's own processes starts.
    """
    from ray._private import services  # noqa: TID251

    start_process = services.start_ray_process

    def start_with_forks(command: list[str], *arguments: Any, **keywords: Any) -> Any:
        usual_command = command
        for name, required in _FORKED_SCRIPTS.items():
            script = str(Path(services.RAY_PATH, name))
            usual, forked = list2cmdline([script]), list2cmdline(forks.arguments_for(script, required))
            command = [word.replace(usual, forked) for word in command]
        if command != usual_command:  # it is the raylet, which gives its agents only a few seconds
            forks.wait_until_loaded()
        process = start_process(command, *arguments, **keywords)
        meanwhile()
        return process

    return _changed({(services, "start_ray_process"): start_with_forks})


def load_for_serializing() -> None:
    """Load what Ray imports when a process first uses its serializer, or an actor's handle."""
    import_module("pydantic.v1.fields")
    import_module("starlette.datastructures")
    import_module("ray.dag")


def load_for_forks() -> None:
    """Load what Ray's workers and agents need, in a fork server."""
    core: Any = import_module("ray._raylet")
    core.setproctitle("ray::ForkServer")  # now, since it cannot find the command line once a variable is added
    load_for_serializing()
    for name in _FORKED_SCRIPTS:
        import_module(".".join(("ray", *Path(name).with_suffix("").parts)))
    dashboard: Any = import_module("ray.dashboard.utils")
    if dashboard.get_dashboard_dependency_error():  # the agent would try to import every module, and find none to use
        dashboard.get_all_modules = lambda _: []


@contextmanager
def _changed(changes: Mapping[tuple[object, str], object]) -> Iterator[None]:
    originals = {place: getattr(*place) for place in changes}
    try:
        for place, value in changes.items():
            setattr(*place, value)
        yield
    finally:
        for place, value in originals.items():
            setattr(*place, value)


def autoscaling_config() -> dict[str, Any] | None:
    """Read the autoscaler's node types and limits, if there is one. Call it on the head: Ray publishes them nowhere."""
    config = _config_of_kuberay() if "RAY_CLUSTER_NAME" in os.environ else None
    if not (config := config or _config_of_the_monitor()):
        return None
    keys = ("resources", "min_workers", "max_workers")  # the rest may hold a cloud's credentials
    types = {name: {k: each[k] for k in keys if k in each} for name, each in config["available_node_types"].items()}
    return {"available_node_types": types, **{key: config[key] for key in ("head_node_type", "max_workers")}}


def _config_of_the_monitor() -> Any:
    """Read the file that this cluster's autoscaler process was started with."""
    import psutil  # type: ignore[import-untyped]  # Ray brings its own copy
    import ray
    import yaml

    session = ray.get_runtime_context().get_session_name()
    for process in psutil.process_iter(["cmdline", "cwd"]):
        flags = dict(word.partition("=")[::2] for word in process.info["cmdline"] or ())
        if "--autoscaling-config" in flags and session in flags.get("--logs-dir", ""):
            path = Path(process.info["cwd"] or "", Path(flags["--autoscaling-config"]).expanduser())
            return yaml.safe_load(path.read_bytes())
    return None


def _config_of_kuberay() -> Any:
    """Read the RayCluster from Kubernetes, as the autoscaler does from the same pod."""
    from ray.autoscaler._private.kuberay import autoscaling_config, node_provider

    namespace = Path(node_provider.IN_CLUSTER_TOKEN_PATH).with_name("namespace").read_text()
    cluster = node_provider.KubernetesHttpApiClient(namespace).get(f"rayclusters/{os.environ['RAY_CLUSTER_NAME']}")
    is_scaled = cluster["spec"].get("enableInTreeAutoscaling")
    return autoscaling_config._derive_autoscaling_config_from_ray_cr(cluster) if is_scaled else None


def launch_failures() -> dict[str, str]:
    """Give the autoscaler's reason for each node type that it has lately failed to start."""
    import ray
    from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS  # noqa: TID251
    from ray.autoscaler.v2.sdk import get_cluster_status
    from ray.experimental.internal_kv import _internal_kv_get

    if not (status := _internal_kv_get(DEBUG_AUTOSCALING_STATUS)):  # only the first autoscaler, v1, writes this
        failed = get_cluster_status(ray.get_runtime_context().gcs_address).failed_launches
        logged = _logged_launch_failures() if failed else {}
        stated = {each.ray_node_type_name: each.details or "see monitor.log on the head" for each in failed}
        return {name: logged.get(name, reason) for name, reason in stated.items()}
    report = json.loads(status).get("autoscaler_report", {})
    reasons = {name: "it was started, and did not join" for _, name in report.get("failed_nodes", ())}
    for name, each in report.get("node_availability_summary", {}).get("node_availabilities", {}).items():
        if why := each["unavailable_node_information"]:
            reasons[name] = f"{why['category']}: {why['description']}"
    return reasons


def _logged_launch_failures() -> dict[str, str]:
    """Read the cloud's own words from the log, if this is the head. The second autoscaler reports them nowhere else."""
    import ray

    context = ray.get_runtime_context()
    with (
        suppress(OSError),
        Path(context.get_temp_dir(), context.get_session_name(), "logs/monitor.log").open("rb") as log,
    ):
        log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        return dict(_FAILED_LAUNCH.findall(log.read().decode(errors="replace")))
    return {}

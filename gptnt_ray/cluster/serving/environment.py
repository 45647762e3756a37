"""The variables that an engine runs with: its node's, then the driver's, then `serving.env`."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from gptnt_ray.cluster.startup import is_private
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.system.ray_internals import is_in_a_job

LOOPBACK = "127.0.0.1"
_THREADS = "OMP_NUM_THREADS"
_PREFIXES = ("HF_", "HUGGING_FACE_", "HUGGINGFACE_", "TRANSFORMERS_")
# They belong to one machine, or to a server that the user has started.
_NOT_PASSED = re.compile(r"VLLM_(API_KEY|BASE_URL)|.*_(HOST|IP|PORT(_.*)?)")
_DEFAULTS = {
    "VLLM_NO_USAGE_STATS": "1",
    # A replica's processes are all on one node, so the sockets between them need not be on the network either.
    "VLLM_HOST_IP": LOOPBACK,
    "SGLANG_HOST_IP": LOOPBACK,
    **({"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}),
}


def passed_variables(serving: Serving) -> dict[str, str]:
    """Collect the driver's variables that are meant for an engine: the hub's, its own, and a thread count."""
    prefixes = (*_PREFIXES, f"{serving.engine_name.upper()}_")
    names = [name for name in os.environ if name.startswith(prefixes) and not _NOT_PASSED.fullmatch(name)]
    return {name: os.environ[name] for name in [*names, *([_THREADS] if _has_users_thread_count() else [])]}


def engine_environment(serving: Serving, passed: Mapping[str, str], key: str) -> dict[str, str]:
    """Give the variables of an engine on this node. Where the node names a folder of its own, that is kept."""
    own = {name: value for name, value in os.environ.items() if (name, value) != (_THREADS, "1")}  # which Ray sets
    folders = {name: own[name] for name in passed if own.get(name, "").startswith("/")}
    stated = {name: _at_home(value) for name, value in serving.env.items()}
    merged = {**own, **passed, **folders, **_DEFAULTS, **stated, "VLLM_API_KEY": key}
    if not serving.gpus:  # Ray leaves this unset for an actor that has no GPU, which would then see them all
        merged["CUDA_VISIBLE_DEVICES"] = ""
    # SGLang calls itself as it starts, with its key.
    direct = ",".join(filter(None, [merged.get("no_proxy") or merged.get("NO_PROXY"), LOOPBACK]))
    merged |= dict.fromkeys(("no_proxy", "NO_PROXY"), "*" if direct.startswith("*,") else direct)
    return {name: value for name, value in merged.items() if value is not None}


def with_folders_of(command: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
    """Put the folders of a command's programs on PATH, as activating the engine's environment would.

    An engine compiles kernels with the `ninja` that is installed beside it. pipx and uv only link to it there.
    """
    path = list(filter(None, environment.get("PATH", os.defpath).split(os.pathsep)))
    paths = (word for word in command if os.sep in word and os.access(word, os.X_OK))
    programs = [Path(word).absolute() for word in paths if Path(word).is_file()]
    first = [str(each.parent) for each in programs if str(each.parent) not in path]
    folders = dict.fromkeys([*first, *path, *(str(each.resolve().parent) for each in programs)])
    return {**environment, "PATH": os.pathsep.join(folders)}


def _has_users_thread_count() -> bool:
    """Say whether the driver has one that is not the 1 of a private Ray, of `ray job submit` or of `ray exec`."""
    is_rays = is_private() or is_in_a_job() or os.environ.get("PYTHONWARNINGS") == "ignore"
    return _THREADS in os.environ and not (is_rays and os.environ[_THREADS] == "1")


def _at_home(value: str | None) -> str | None:
    return str(Path.home()) + value[1:] if value and value.startswith("~/") else value

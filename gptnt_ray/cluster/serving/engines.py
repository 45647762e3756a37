"""The command line of each kind of model server."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from pydantic import JsonValue

from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.serving import Serving

Flags = dict[str, JsonValue]
_HEADROOM = 0.9  # each process on a shared GPU also holds a CUDA context that its engine does not count
_FLAG = re.compile(r"--?([A-Za-z][\w-]*)(?:\.[\w.+-]+)?(?:=(.*))?", re.DOTALL)
_ALIASES = {
    alias: f"{short}-size"
    for short, long in (("tp", "tensor"), ("pp", "pipeline"), ("dp", "data"))
    for alias in (short, f"{long}-parallel-size")
}


def _vllm_flags(serving: Serving, free_share: float) -> Flags:
    flags: Flags = {"enable-prompt-tokens-details": True}
    if serving.gpus > 1:
        flags |= {"distributed-executor-backend": "mp", "tensor-parallel-size": tensor_parallel_size(serving)}
    elif 0 < serving.gpus < 1:
        flags["gpu-memory-utilization"] = round(serving.gpus * _HEADROOM, 3)
    return flags


def _sglang_flags(serving: Serving, free_share: float) -> Flags:
    flags: Flags = {"enable-cache-report": True, "enable-metrics": True}
    if serving.gpus > 1:
        flags["tp-size"] = tensor_parallel_size(serving)
    elif 0 < serving.gpus < 1:  # its fraction is of the memory that is free as it starts
        flags["mem-fraction-static"] = round(min(1, serving.gpus / free_share) * _HEADROOM, 3)
    return flags


_PROGRAMS = {"vllm": "vllm serve", "sglang": "python3 -m sglang.launch_server", "transformers": "transformers serve"}
_ARGUMENTS = {
    "vllm": "{model} --host {host} --port {port} --served-model-name {name}",
    "sglang": "--model-path {model} --host {host} --port {port} --served-model-name {name} --config {key_file}",
    "transformers": "{model} --host {host} --port {port}",
}
_FLAGS = {"vllm": _vllm_flags, "sglang": _sglang_flags}
_BLANK = re.compile(r"\{(model|name|host|port|key_file)\}")


def command_line(serving: Serving, free_share: float = 1, **blanks: object) -> list[str]:
    """Build the command. `free_share` is of its GPU's memory, and `blanks` are name, host, port and key_file."""
    blanks["model"] = Path(serving.model).expanduser() if serving.model.startswith("~/") else serving.model
    engine = serving.engine_name
    words = serving.command or _PROGRAMS[engine].split()
    if not _is_as_written(serving):
        words = [*words, *_ARGUMENTS[engine].split()]
    if own_config(serving):
        serving = serving.model_copy(update={"args": serving.args | {"config": None}})
    if engine in _FLAGS:
        serving = with_defaults(serving, _FLAGS[engine](serving, free_share))
    return [*(_BLANK.sub(lambda blank: str(blanks[blank[1]]), word) for word in words), *_spelt(serving.args)]


def takes_our_middleware(serving: Serving, environment: Mapping[str, str]) -> bool:
    """Say whether vLLM's Python server is started directly. Behind another program, it may not see our files."""
    is_direct = serving.engine_name == "vllm" and Path((serving.command or ["vllm"])[0]).name == "vllm"
    is_removed = stated_flags(serving).get("middleware", "") is None
    is_python = environment.get("VLLM_USE_RUST_FRONTEND", "0") == "0"
    return is_direct and is_python and not (is_removed or _is_as_written(serving))


def own_config(serving: Serving) -> str | None:
    """Name the user's file of SGLang's flags. SGLang takes only one, so its flags are copied into our key file."""
    if serving.engine_name != "sglang" or _is_as_written(serving) or not stated_flags(serving).get("config"):
        return None
    if "config" not in serving.args:
        raise InputError("give SGLang's config in args, and not in command, so that the replica's key can be added.")
    return str(serving.args["config"])


def with_defaults(serving: Serving, defaults: Flags) -> Serving:
    """Add the flags that the user has not stated. A command that places {port} gets none."""
    stated = stated_flags(serving)
    added = {name: value for name, value in defaults.items() if _ALIASES.get(name, name) not in stated}
    return serving if _is_as_written(serving) else serving.model_copy(update={"args": added | serving.args})


def stated_flags(serving: Serving) -> Flags:
    """Give the flags of `command` and `args`, each under one name however it is spelt."""
    words = pairwise([*(serving.command or ()), ""])
    in_command = {flag[1]: flag[2] or after for word, after in words if (flag := _FLAG.fullmatch(word))}
    stated = {**in_command, **{name.partition(".")[0]: value for name, value in serving.args.items()}}
    plain = {name.replace("_", "-").removeprefix("no-"): value for name, value in stated.items()}
    return {_ALIASES.get(name, name): value for name, value in plain.items()}


def tensor_parallel_size(serving: Serving) -> int:
    """Count the GPUs that data and pipeline parallelism leave for each copy. Raises InputError if they do not fit."""
    stated, gpus = stated_flags(serving), math.ceil(serving.gpus)
    if not gpus or _is_as_written(serving):
        return 1
    sizes = {kind: str(stated[f"{kind}-size"]) for kind in ("tp", "pp", "dp") if stated.get(f"{kind}-size") is not None}
    if stated.get("enable-dp-attention") not in (None, False):  # SGLang's groups are then among the tp GPUs
        sizes.pop("dp", None)
    named = " and ".join(f"{kind}-size {size}" for kind, size in sizes.items())
    if not all(size.isdecimal() and int(size) for size in sizes.values()):
        raise InputError(f"expected whole numbers above 0, found {named}.")
    needed = math.prod(map(int, sizes.values()))
    if needed > gpus or ("tp" not in sizes and gpus % needed):
        need = f"{needed} GPUs" if "tp" in sizes else f"a multiple of {needed} GPUs"
        raise InputError(f"with {named} a replica needs {need}, and gpus is {serving.gpus:g}.")
    return int(sizes.get("tp", gpus // needed))


def request_name(serving: Serving, profile_name: str) -> str:
    """Give what requests call a served model. The player's own name for it is kept, since pydantic-ai goes by that."""
    command = " ".join(serving.command or ())
    template = command if "{port}" in command else _ARGUMENTS[serving.engine_name]
    return profile_name if "{name}" in template else serving.model


def _is_as_written(serving: Serving) -> bool:
    return any("{port}" in word for word in serving.command or ())


def _spelt(flags: Mapping[str, JsonValue]) -> Iterator[str]:
    for name, value in flags.items():
        if value is None:
            continue
        yield f"--no-{name}" if value is False else f"--{name}"
        if not isinstance(value, bool):
            for item in value if isinstance(value, list) else [value]:
                yield json.dumps(item) if isinstance(item, dict) else str(item)

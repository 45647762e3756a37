"""The command line of each kind of model server."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import JsonValue

from gptnt_ray.experiments.serving import Serving

_HEADROOM = 0.9  # each process on a shared GPU also holds a CUDA context that its engine does not count


def _vllm_flags(gpus: float, own: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    flags: dict[str, JsonValue] = {"enable-prompt-tokens-details": True}
    if gpus > 1:
        flags["distributed-executor-backend"] = "mp"
        pipeline, data = (int(str(own.get(f"{kind}-parallel-size") or 1)) for kind in ("pipeline", "data"))
        flags["tensor-parallel-size"] = int(gpus) // (pipeline * data)
    elif 0 < gpus < 1:
        flags["gpu-memory-utilization"] = round(gpus * _HEADROOM, 3)
    return flags


def _sglang_flags(gpus: float, own: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    flags: dict[str, JsonValue] = {"enable-cache-report": True}
    if gpus > 1:
        flags["tp-size"] = int(gpus)
    elif 0 < gpus < 1:
        flags["mem-fraction-static"] = round(gpus * _HEADROOM, 3)
    return flags


_PROGRAMS = {"vllm": "vllm serve", "sglang": "python3 -m sglang.launch_server", "transformers": "transformers serve"}
_ARGUMENTS = {
    "vllm": "{model} --host {host} --port {port} --served-model-name {name}",
    "sglang": "--model-path {model} --host {host} --port {port} --served-model-name {name} --config {key_file}",
    "transformers": "{model} --host {host} --port {port}",
}
_FLAGS = {"vllm": _vllm_flags, "sglang": _sglang_flags}
_BLANK = re.compile(r"\{(model|name|host|port|key_file)\}")


def command_line(serving: Serving, **blanks: object) -> list[str]:
    """Build the command. `blanks` are name, host, port and key_file. One that places {port} gets no flags of ours."""
    blanks["model"] = Path(serving.model).expanduser() if serving.model.startswith("~/") else serving.model
    engine = serving.engine_name
    words, flags = serving.command or _PROGRAMS[engine].split(), serving.args
    if not any("{port}" in word for word in words):
        words = [*words, *_ARGUMENTS[engine].split()]
        flags = _FLAGS[engine](serving.gpus, flags) | flags if engine in _FLAGS else flags
    return [*(_BLANK.sub(lambda blank: str(blanks[blank[1]]), word) for word in words), *_spelt(flags)]


def request_name(serving: Serving, profile_name: str) -> str:
    """Give what requests call a served model. The player's own name for it is kept, since pydantic-ai goes by that."""
    command = " ".join(serving.command or ())
    template = command if "{port}" in command else _ARGUMENTS[serving.engine_name]
    return profile_name if "{name}" in template else serving.model


def _spelt(flags: Mapping[str, JsonValue]) -> Iterator[str]:
    for name, value in flags.items():
        if value is None:
            continue
        yield f"--no-{name}" if value is False else f"--{name}"
        if not isinstance(value, bool):
            for item in value if isinstance(value, list) else [value]:
                yield json.dumps(item) if isinstance(item, dict) else str(item)

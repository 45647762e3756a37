"""The command line of each kind of model server."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from gptnt_ray.experiments.serving import EngineName, Serving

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


@dataclass(frozen=True)
class _Engine:
    program: str
    arguments: str
    flags: Callable[[float, Mapping[str, JsonValue]], dict[str, JsonValue]]


_ADDRESS = "--host {host} --port {port}"
_ENGINES: dict[EngineName, _Engine] = {
    "vllm": _Engine("vllm serve", f"{{model}} {_ADDRESS} --served-model-name {{name}}", _vllm_flags),
    "sglang": _Engine(
        "python3 -m sglang.launch_server",
        f"--model-path {{model}} {_ADDRESS} --served-model-name {{name}} --config {{key_file}}",
        _sglang_flags,
    ),
    "transformers": _Engine("transformers serve", f"{{model}} {_ADDRESS}", lambda *_: {}),
}
_BLANK = re.compile(r"\{(model|name|host|port|key_file)\}")


def command_line(serving: Serving, **blanks: object) -> list[str]:
    """Build the command. `blanks` are name, host, port and key_file. One that places {port} gets no flags of ours."""
    engine, values = _ENGINES[serving.engine_name], {**blanks, "model": _expanded(serving.model)}
    words, flags = serving.command or engine.program.split(), serving.args
    if not any("{port}" in word for word in words):
        words, flags = [*words, *engine.arguments.split()], engine.flags(serving.gpus, flags) | flags
    return [*(_BLANK.sub(lambda blank: str(values[blank[1]]), word) for word in words), *_spelt(flags)]


def request_name(serving: Serving, profile_name: str) -> str:
    """Give what requests call a served model. The player's own name for it is kept, since pydantic-ai goes by that."""
    engine = _ENGINES[serving.engine_name]
    is_own_template = any("{port}" in word for word in serving.command or ())
    template = " ".join(serving.command or ()) if is_own_template else engine.arguments
    return profile_name if "{name}" in template else serving.model


def _expanded(model: str) -> str:
    return str(Path(model).expanduser()) if model.startswith("~/") else model


def _spelt(flags: Mapping[str, JsonValue]) -> Iterator[str]:
    for name, value in flags.items():
        if value is None:
            continue
        yield f"--no-{name}" if value is False else f"--{name}"
        if not isinstance(value, bool):
            for item in value if isinstance(value, list) else [value]:
                yield json.dumps(item) if isinstance(item, dict) else str(item)

"""A model server that the run starts and stops itself."""

import re
import shlex
from pathlib import PurePosixPath
from typing import Any, Literal, get_args

from pydantic import Field, JsonValue, field_validator

from gptnt_ray.config.validation import Amount, Copies, Positive, StrictModel

EngineName = Literal["vllm", "sglang", "transformers"]
_SET_BY_THE_RUN = ("host", "port", "api-key", "served-model-name")
_VARIABLES_SET_BY_THE_RUN = re.compile(r"VLLM_API_KEY|(CUDA|HIP|ROCR)_VISIBLE_DEVICES")


class Serving(StrictModel):
    """The settings of one served model: its weights, engine, replicas and GPUs."""

    model: str = Field(min_length=1)
    """The weights: a name on the Hugging Face hub, or a folder on the nodes."""
    replicas: Copies = 1
    """How many copies of the engine to run."""
    gpus: Amount = 1
    """GPUs for each replica, all on one node. A fraction such as 0.5 shares a GPU, and 0 uses the CPU."""
    args: dict[str, JsonValue] = Field(default_factory=dict)
    """The engine's flags, which override the run's. `true` is a bare flag, `false` is `--no-FLAG`, `null` removes one
    of the run's, and a mapping is sent as JSON."""
    env: dict[str, str | None] = Field(default_factory=dict, repr=False)
    """The engine's environment variables. `true` and `false` are 1 and 0, `null` unsets one, and `~/` is the home
    folder on the node."""
    engine: EngineName | None = None
    """`vllm`, `sglang` or `transformers`. By default the one that `command` names, or else `vllm`."""
    command: list[str] | None = Field(default=None, min_length=1)
    """The command that starts the engine, if it is not the usual one on the `PATH`."""
    start_timeout_s: Positive = 1800
    """How long the engine may take to start, with the download of the weights."""

    @field_validator("gpus")
    @classmethod
    def _whole_or_a_share(cls, gpus: float) -> float:
        if gpus > 1 and not gpus.is_integer():
            raise ValueError(f"expected a whole number of GPUs, or a share of one such as 0.5, found {gpus:g}.")
        if 0 < gpus < 0.01:
            raise ValueError("the smallest share of a GPU is 0.01.")
        return gpus

    @field_validator("command", mode="before")
    @classmethod
    def _words(cls, value: Any) -> Any:
        if isinstance(value, list):
            return [str(word) if isinstance(word, int | float) else word for word in value]
        return shlex.split(value) if isinstance(value, str) else value

    @field_validator("args")
    @classmethod
    def _as_flags(cls, args: dict[str, JsonValue]) -> dict[str, JsonValue]:
        flags = {name.lstrip("-").replace("_", "-"): value for name, value in args.items()}
        if len(flags) < len(args):
            raise ValueError("one flag is given twice, in two spellings.")
        if reserved := flags.keys() & _SET_BY_THE_RUN:
            raise ValueError(f"{min(reserved)} is set by the run, for each replica. Remove it.")
        if "hf-token" in flags:
            raise ValueError("hf-token would show in the list of processes. Set HF_TOKEN in .env.")
        return flags

    @field_validator("env", mode="before")
    @classmethod
    def _as_text(cls, env: Any) -> Any:
        """Write numbers as they stand, and true and false as 1 and 0, which alone all engines read."""
        if not isinstance(env, dict):
            return {} if env is None else env
        return {name: str(+value) if isinstance(value, int | float) else value for name, value in env.items()}

    @field_validator("env")
    @classmethod
    def _as_variables(cls, env: dict[str, str | None]) -> dict[str, str | None]:
        for name, value in env.items():
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise ValueError("each key must be a variable's name, as in {HF_HOME: /scratch/hf}.")
            if _VARIABLES_SET_BY_THE_RUN.fullmatch(name):
                raise ValueError(f"{name} is set by the run, for each replica. Remove it.")
            if value and re.search(r"\0|\$\{oc\.env:|(^|:)\$\{?[A-Z_]+\}?(/|:|$)", value):
                raise ValueError(f"{name} must be plain text. A reference to another variable is not filled in.")
        return env

    @property
    def engine_name(self) -> EngineName:
        """The engine as stated, or else as the command suggests."""
        programs = [PurePosixPath(word).name.partition(".")[0] for word in self.command or ()]
        named: list[EngineName] = [name for name in get_args(EngineName) if name in programs]
        return self.engine or next(iter(named), "vllm")

"""Derive the flags that players need of their engine: a limit on pictures, and a reasoning parser."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from gptnt_ray.cluster.serving.engines import Flags, stated_flags, with_defaults
from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.game.observation import MOST_FRAMES
from gptnt_ray.players.config import PlayerConfig

_PARSER = "reasoning-parser"
_USUAL_PICTURE_LIMIT = 999  # vLLM's own
# Each holds flags that we cannot see, and ours would overrule them.
_HIDING_FLAGS = {"config", "structured-outputs-config", "reasoning-config"}


class _Family(NamedTuple):
    pattern: str
    parsers: dict[str, str]
    """By engine."""
    always_thinks: bool = False


FAMILIES = (
    _Family(r"qwen3.*\b(instruct|coder)\b", {}),
    _Family(r"qwen3.*(?<!no-)(?<!non-)\bthinking\b", {"vllm": "qwen3", "sglang": "qwen3-thinking"}, always_thinks=True),
    _Family(r"qwq|deepseek-r1", {"vllm": "deepseek_r1", "sglang": "deepseek-r1"}, always_thinks=True),
    _Family(r"qwen3", {"vllm": "qwen3", "sglang": "qwen3"}),
    _Family(r"glm-4\.[56]", {"vllm": "glm45", "sglang": "glm45"}),
    _Family(r"gemma-?4", {"vllm": "gemma4", "sglang": "gemma4"}),
    _Family(r"kimi-k2(\.\d|-thinking)", {"vllm": "kimi_k2", "sglang": "kimi_k2"}),
)
"""The first that a model's name fits holds."""


def with_needs(configs: Sequence[PlayerConfig]) -> Serving:
    """Give the `serving` that these configs share, with the flags that they need. Raises InputError if they differ."""
    servings = [with_reasoning_parser(config) for config in configs]
    serving = next((each for each in servings if _PARSER in each.args), servings[0])
    for config, own in zip(configs, servings, strict=True):
        if own != serving and _thinks(config) is not False:  # its id has no parser, and one could change its replies
            raise InputError(
                f"{config.name} thinks out loud on a server where another player or condition needs {_PARSER}: "
                f"{serving.args[_PARSER]}. State that in args, for all of them."
            )
    return with_defaults(serving, _picture_limit(configs, serving))


def with_reasoning_parser(config: PlayerConfig) -> Serving:
    """Give a served player's `serving`, with its model's parser if it reasons apart from its reply."""
    serving = config.serving
    assert serving is not None
    is_folder = serving.model.startswith(("/", "~", "."))
    names = [*reversed(serving.model.split("/")), config.model_name] if is_folder else [serving.model]
    plain = [name.lower().replace("_", "-") for name in names]
    family = next((each for name in plain for each in FAMILIES if re.search(each.pattern, name)), None)
    if family is None or serving.engine_name not in family.parsers or _HIDING_FLAGS & stated_flags(serving).keys():
        return serving
    thinks = _thinks(config)
    if family.always_thinks or thinks or (thinks is None and config.capabilities.thinking_method == "inner-monologue"):
        return with_defaults(serving, {_PARSER: family.parsers[serving.engine_name]})
    return serving


def _thinks(config: PlayerConfig) -> bool | None:
    """Say whether a player's settings switch its model's reasoning on or off. None if they leave it to the model."""
    settings = config.model_settings
    defaults: Any = config.serving and config.serving.args.get("default-chat-template-kwargs")
    for template in ((settings.get("extra_body") or {}).get("chat_template_kwargs"), defaults):
        match template:
            case {"enable_thinking": bool(is_on)} | {"thinking": bool(is_on)}:
                return is_on
    if effort := settings.get("openai_reasoning_effort"):
        return bool(effort != "none")
    return True if settings.get("thinking") else None  # for most names, pydantic-ai does not send a false one


def _picture_limit(configs: Sequence[PlayerConfig], serving: Serving) -> Flags:
    """Of the engines only vLLM has a limit, which for some models is low. A user's part may send any number."""
    if serving.engine_name != "vllm" or "config" in stated_flags(serving):
        return {}
    most = max(map(_most_pictures, configs))
    is_known = not any(config.parts.objects for config in configs)
    return (
        {"limit-mm-per-prompt": {"image": most if is_known else max(most, _USUAL_PICTURE_LIMIT), "video": 0}}
        if most
        else {}
    )


def _most_pictures(config: PlayerConfig) -> int:
    """Count what no request can exceed, on any mission and however few tokens a picture takes."""
    capabilities, pages = config.capabilities, len(config.manual.texts) if config.manual else 0
    if config.protocol.role == "expert" or config.has_text_view:
        return pages
    frames = min(capabilities.max_observations_per_request, MOST_FRAMES)
    return pages + frames + capabilities.preserve_last_frame_for_n_turns

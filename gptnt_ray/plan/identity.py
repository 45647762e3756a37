"""What makes two games the same game.

An id is a hash of *ingredients*: all that can move a score, and nothing else. No ingredient depends on where a file
or a class lies in our source. A setting that a later release adds must be an ingredient only when it is not at its
default. A release that does change an id raises a version here, so that `run` can say so.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from gptnt_ray.cluster.serving.environment import passed_variables
from gptnt_ray.config.digest import digest
from gptnt_ray.config.secrets import keys_in_environment, masked, without_secrets
from gptnt_ray.episode.clocks import Latency
from gptnt_ray.episode.oracle import ORACLE
from gptnt_ray.experiments.overrides import Overrides
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.models.settings import unquoted
from gptnt_ray.plan.engine_command import read_command
from gptnt_ray.plan.engine_needs import with_reasoning_parser
from gptnt_ray.plan.weights import weights_digest
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.parts import LoadedParts
from gptnt_ray.players.profile import LoadedOverrides, PlayerProfile
from gptnt_ray.rules.rule_set import rule_set
from gptnt_ray.simulator.simulator import SIMULATOR_VERSION
from gptnt_ray.usercode.objects import UserObject
from gptnt_ray.usercode.variables import Variables, is_about_the_machine

if TYPE_CHECKING:
    from gptnt_ray.plan.conditions import LoadedCondition

Ingredients = dict[str, Any]

# Raise one of these with any change that can move a score. The simulator's is beside its code.
SCHEME_VERSION = 2  # which ingredients there are
PLAYER_VERSION = 2  # built-in prompts, parsing, feedback, history and the scripted player
REAL_GAME_VERSION = 1  # how the real game is started, stepped and marked
TEXT_VIEW_VERSION = 1
ORACLE_VERSION = 1

_TIMED_CLOCKS = ("model", "wall")
# Model settings that decide how a request is sent, logged or billed, and those that decide how fast its reply comes.
_VENDOR = r"(openai|anthropic|google(_cloud|_interactions)?|bedrock|groq|mistral|openrouter|xai|cerebras|huggingface)_"
_UNHASHED_SETTING = re.compile(
    r"((request|first_event)_)?timeout|max_retries"
    rf"|{_VENDOR}(\w+_)?(user|safety_identifier|store|labels|metadata|logprobs|usage(_stats)?|cache_diagnostics)"
)
_SPEED_SETTING = re.compile(
    rf"service_tier|cache|{_VENDOR}(service_tier|speed|performance_configuration|eager_input_streaming"
    r"|prompt_cache_(key|retention|options)|cache(_instructions|_messages|_tool_definitions)?)"
)
_SPEED_IN_A_SECTION = re.compile(r"(service.tier|request-type|-priority)$")
_SECTIONS = ("extra_body", "extra_headers")
_BLANKS: tuple[Any, ...] = (None, {}, [])
_ON_WHEN_EMPTY = ("web_search_options",)
# The same for an engine's flags. How many requests it takes at once is not speed, since load cannot move a score.
_UNHASHED_FLAGS = (
    r"host|port|served-model-name|api-key|(data-parallel|dp|distributed|gpu-memory|mem-fraction|max-running)(-.*)?"
    r"|swap-space|kv-cache-memory.*|max-num-(seqs|batched-tokens|partial-prefills)|download-dir|shutdown-timeout"
    r"|(no-)?(trust-remote-code|enable-prompt-tokens-details|enable-cache-report|(enable|disable)-log-.*)"
    r"|disable-.*access-log.*|log-level.*|uvicorn-.*"
)
_SPEED_FLAGS = (
    r"(tensor-parallel|pipeline-parallel|tp|pp|cpu-offload|mm-processor-cache)(-.*)?|device"
    r"|(no-)?(enforce-eager|enable-prefix-caching)"
)
# And for its variables. The first are about downloads, folders, logs, builds, patience, memory and the network.
_UNHASHED_VARIABLE = re.compile(
    r"(HF|HUGGING_?FACE|TRANSFORMERS|GLOO|AWS|WANDB|OTEL)_.*|LANG|LC_.*|MAX_JOBS"
    r"|.*_(CACHE(_DIR|_PATH|_ROOT)?|CONFIG_ROOT|IP|PROXY|(SO|BASE)_PATH|MULTIPROC_METHOD|KVCACHE_SPACE|ALLOC_CONF)"
    r"|(.*_)?(LOG(GING|S)?|DEBUG|TRACE|USAGE|TRACK|TIMEOUT|BUILD|PRECOMPILED|IMAGE_TAG)(_.*)?",
    re.IGNORECASE,
)
_ABOUT_WEIGHTS = re.compile(r"(?!.*_(TIMEOUT|LOG)(_|$))(.*_)?(LORA|MODEL|REVISION)(_.*)?")
_SPEED_VARIABLE = re.compile(r"(.*_)?(THREADS?|PARALLELISM|COMPILE|CUDAGRAPHS?)(_.*)?|CUDA_LAUNCH_BLOCKING")
_USUAL_PROGRAMS = (["vllm", "serve"], ["sglang.launch_server"], ["transformers", "serve"])


def game_id(setup_id: str, mission: KtaneMissionSpec, attempt: int) -> str:
    """Give the id of one attempt at one mission by one setup."""
    return digest([setup_id, mission.digest, attempt])


def setup_ingredients(
    spec: ExperimentSpec,
    players: Mapping[PlayerRole, PlayerConfig],
    condition: "LoadedCondition",
    backend: str,
    clock: str,
    latency: Latency | None,
    modules: tuple[UserObject, ...],
) -> Ingredients:
    """List what a `setup_id` is the hash of."""
    rule_seed, is_real = spec.mission_spec.rule_seed, backend == "ktane"
    return {
        "scheme": SCHEME_VERSION,
        "suite": [spec.suite_name, spec.suite_revision, spec.suite_digest],
        "rules": rule_seed if is_real else (condition.rules or rule_set(rule_seed)).digest,
        "backend": [backend, REAL_GAME_VERSION if is_real else SIMULATOR_VERSION],
        "clock": clock,
        **_where_set(
            latency=latency and vars(latency),
            condition=condition.name,
            modules=[each.digest for each in modules],
            variables=_variables_ingredients(each.variables for each in modules),
            ablation="+".join(sorted(condition.ablations)),
            expert={"model": ORACLE, "version": ORACLE_VERSION} if "oracle-expert" in condition.ablations else None,
        ),
        **{role: player_ingredients(config, is_timed=clock in _TIMED_CLOCKS) for role, config in players.items()},
    }


def player_ingredients(config: PlayerConfig, *, is_timed: bool) -> Ingredients:
    """List what one player in one role adds to a setup's ingredients. `is_timed`: its requests' time is charged."""
    own_keys = {"player_name", "usage_limits", "model_settings"}
    found = {
        "version": PLAYER_VERSION,
        "name": config.name,
        "capabilities": config.capabilities.model_dump(mode="json", exclude=own_keys, exclude_defaults=True),
        "model": model_ingredients(config.model_identity),
        **settings_ingredients(config.model_settings, is_timed=is_timed),
    }
    if config.model:
        found["input_tokens_limit"] = config.capabilities.usage_limits.input_tokens_limit
        found["prompts"] = digest([config.instructions, config.prompts.reflection(config.deps)])
    if config.script is None:
        found["manual"] = config.manual.digest if config.manual else None
    found |= _where_set(
        directives=config.directives.model_dump(exclude_defaults=True),
        parts=_parts_ingredients(config.parts),
        text_view=TEXT_VIEW_VERSION if config.has_text_view else None,
        model_code=config.model and config.model.own_model and config.model.own_model.digest,
        target_code=config.target_code.files and config.target_code.identity,
        variables=_variables_ingredients(config.variables),
    )
    if config.serving:
        found |= serving_ingredients(with_reasoning_parser(config), config.model_name, is_timed=is_timed)
    return found


def model_ingredients(model: Any) -> Any:
    """Put what a player's files say about its model in one form. To a user's class, a null is not the default."""
    if isinstance(model, list):
        return [*map(model_ingredients, model)]
    if not isinstance(model, dict):
        return _canonical(model)
    found = {key: model_ingredients(inner) for key, inner in model.items()}
    if isinstance(settings := found.get("settings"), dict):  # of a fallback's model, or of a user's subclass
        found["settings"] = _canonical(settings)
    is_stock = str(found.get("_target_")).startswith("pydantic_ai.")
    return {key: inner for key, inner in found.items() if not (inner in _BLANKS and (is_stock or key == "settings"))}


def settings_ingredients(stated: Mapping[str, Any], *, is_timed: bool) -> Ingredients:
    """Split model settings into those that can change a reply and, if its time is charged, those that can speed it.

    GPTNT's fingerprint will not do: it leaves out the second kind and all headers, and tells 1 from 1.0.
    """
    found = _canonical({key: value for key, value in stated.items() if not _UNHASHED_SETTING.fullmatch(key)})
    if isinstance(body := stated.get("extra_body"), dict):  # a null there takes the place of a setting
        sent = {*found, "max_completion_tokens"} if "max_tokens" in found else found.keys()
        if unset := {key: None for key, value in body.items() if value is None and key in sent}:
            found["extra_body"] = found.get("extra_body", {}) | unset
    if isinstance(betas := found.get("anthropic_betas"), list):
        found["anthropic_betas"] = sorted(betas, key=str)
    speed = {key: found.pop(key) for key in [*found] if _SPEED_SETTING.fullmatch(key)}
    for name in (name for name in _SECTIONS if isinstance(found.get(name), dict)):
        speed[name] = {key: found[name].pop(key) for key in [*found[name]] if _SPEED_IN_A_SECTION.search(key)}
    settings = {key: value for key, value in found.items() if value != {} or key not in _SECTIONS}
    return _where_set(settings=settings, speed=is_timed and _canonical({k: v for k, v in speed.items() if v != "auto"}))


def name_tag(profile: PlayerProfile, overrides: Sequence[LoadedOverrides]) -> str | None:
    """Hash overrides into the tag that follows a changed player's name, or give None if they change no reply."""
    settings, changes = profile.model_settings, []
    for each in overrides:
        stated = {key: unquoted(key, value) for key, value in without_secrets(each.stated.model_settings).items()}
        merged = _merged(settings, stated) if profile.kind == "model" else settings
        before, after = (settings_ingredients(one, is_timed=False).get("settings", {}) for one in (settings, merged))
        changed = profile.with_settings([Overrides(capabilities=each.stated.capabilities)])
        old, new = (one.capabilities.model_dump(mode="json") for one in (profile, changed))
        own = {key: new[key] for key in _differing(old, new)}
        changes.append((each, own, {key: after.get(key) for key in _differing(before, after)}))
        profile, settings = changed, merged
    return tag_of(changes)


def tag_of(changes: Iterable[tuple[LoadedOverrides, Any, Any]]) -> str | None:
    """Hash overrides, each with the capabilities and the model settings that count of it."""
    contents = [
        _where_set(
            capabilities=capabilities,
            model_settings=settings,
            directives=each.stated.model_dump(mode="json", include={"directives"}).get("directives"),
            instructions=each.stated.instructions.model_dump(exclude_defaults=True),
            parts=_parts_ingredients(each.parts),
            partner=each.partner and each.partner.model_dump(mode="json"),
        )
        for each, capabilities, settings in changes
    ]
    return digest([content for content in contents if content])[:4] if any(contents) else None


def serving_ingredients(serving: Serving, model_name: str, *, is_timed: bool) -> Ingredients:
    """List what of a model server can move a score. Where its engine is installed cannot."""
    left_out = re.compile(_UNHASHED_FLAGS if is_timed else f"{_UNHASHED_FLAGS}|{_SPEED_FLAGS}")
    command = read_command(serving.command or [], left_out)
    flags: dict[str, list[Any]] = command.flags
    for name, value in without_secrets(serving.args).items():
        if not left_out.fullmatch(name) and _flag_value(name, value) not in _BLANKS:
            values = [] if isinstance(value, bool) else value if isinstance(value, list) else [value]
            flags.setdefault(f"no-{name}" if value is False else name, []).extend(values)
    words = [word for word in command.words if word != "{model}"]
    return _where_set(
        weights=None if serving.model == model_name else masked(serving.model, keys_in_environment()),
        weights_content=weights_digest(serving.model),
        engine=None if serving.engine_name == "vllm" else serving.engine_name,
        engine_args={name: [_flag_value(name, each) for each in values] or True for name, values in flags.items()},
        command=None if words in _USUAL_PROGRAMS else words,
        engine_variables=_engine_variables(serving, is_timed=is_timed) | command.variables,
        gpus=is_timed and serving.gpus != 1 and f"{serving.gpus:g}",
    )


def flattened(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Give each ingredient under its dotted name."""
    if not isinstance(value, dict | list):
        yield name, value
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from flattened(inner, f"{name}.{key}".lstrip("."))


def _canonical(value: Any, *, is_pruned: bool = True, is_in_list: bool = False) -> Any:
    """Copy JSON data with 1 for 1.0, and without the keys that hold null or an empty container.

    Inside a list an empty mapping stays, since its key is then all that it says, as in `[{google_search: {}}]`.
    """
    if isinstance(value, list):
        return [_canonical(inner, is_pruned=is_pruned, is_in_list=True) for inner in value]
    if not isinstance(value, dict):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    found = {key: _canonical(inner, is_pruned=is_pruned, is_in_list=is_in_list) for key, inner in value.items()}
    return {
        key: inner
        for key, inner in found.items()
        if not is_pruned or inner not in _BLANKS or (inner == {} and (is_in_list or key in _ON_WHEN_EMPTY))
    }


def _engine_variables(serving: Serving, *, is_timed: bool) -> dict[str, str]:
    """Give those of `env` and of the shell that can move a score. The shell's thread count is the machine's."""

    def counts(name: str, value: str) -> bool:
        is_idle = is_about_the_machine(name, value) or _UNHASHED_VARIABLE.fullmatch(name)
        return bool(_ABOUT_WEIGHTS.fullmatch(name)) or not (
            is_idle or (_SPEED_VARIABLE.fullmatch(name) and not is_timed)
        )

    stated = without_secrets({**passed_variables(serving), "OMP_NUM_THREADS": None, **serving.env})
    return {name: value for name, value in stated.items() if value is not None and counts(name, value)}


def _flag_value(name: str, value: Any) -> Any:
    """Give a flag's value in one form, whether it was written as data or as text."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict | list | None):
        return _canonical(value, is_pruned="override" not in name)  # a null there replaces the model's own value
    return re.sub(r"^(-?\d+)\.0+$", r"\1", str(value))


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    found = {**base, **changes}
    both = (key for key in changes if isinstance(base.get(key), dict) and isinstance(changes[key], dict))
    return found | {key: _merged(base[key], changes[key]) for key in both}


def _differing(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    forms = [_canonical(dict(each), is_pruned=False) for each in (one, other)]
    return [key for key in {*one, *other} if digest(forms[0].get(key)) != digest(forms[1].get(key))]


def _variables_ingredients(variables: Iterable[Variables]) -> Ingredients:
    return {name: value for each in variables for name, value in each.digests.items()}


def _parts_ingredients(parts: LoadedParts) -> Ingredients:
    by_slot = {slot: [part.name, part.digest] for slot, part in parts.by_slot.items()}
    return by_slot | _where_set(hooks=[[hook.name, hook.digest] for hook in parts.hooks])


def _where_set(**ingredients: Any) -> Ingredients:
    return {name: value for name, value in ingredients.items() if value}

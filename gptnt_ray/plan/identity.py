"""What makes two games the same game.

An id is a hash of *ingredients*: all that can move a score, and nothing else. No ingredient depends on where a file
or a class lies in our source. A setting that a later release adds must be an ingredient only when it is not at its
default. A release that does change an id raises a version here, or adds to `_REVISIONS`, so that `run` can say so.
"""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import dropwhile
from typing import Any

from gptnt_ray.config.digest import digest
from gptnt_ray.config.lookup import SHIPPED
from gptnt_ray.config.secrets import HIDDEN, masked, without_secrets
from gptnt_ray.episode.oracle import ORACLE
from gptnt_ray.episode.spec import Latency
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import PlayerProtocol, PlayerRole
from gptnt_ray.plan.conditions import LoadedCondition, Variant
from gptnt_ray.players.call_result import PlayerDeps
from gptnt_ray.rules.manual.manual import Manual
from gptnt_ray.rules.rule_set import rule_set
from gptnt_ray.simulator.simulator import SIMULATOR_VERSION
from gptnt_ray.usercode.objects import UserObject

Ingredients = dict[str, Any]

# Raise one of these with any change that can move a score. The simulator's is beside its code.
SCHEME_VERSION = 1  # which ingredients there are
PLAYER_VERSION = 1  # built-in prompts, parsing, feedback, history and the scripted player
REAL_GAME_VERSION = 1  # how the real game is started, stepped and marked
TEXT_VIEW_VERSION = 1
ORACLE_VERSION = 1

_REVISIONS = {2: "secrets are no longer part of an identity, and settings such as password_hint are"}
"""Changes to the ids of only some players, for which no version was raised."""
REVISION = max(_REVISIONS)

_VERSIONS = {
    "scheme": "how identities are computed",
    "backend.1": "the game's version",
    "version": "how players are prompted and read",
    "text_view": "the wording of the text view",
}
_SHIPPED_TEXTS = {"prompts": "the prompts", "manual": "the manual", "rules": "the rules"}
_SHIPPED_PROFILE = ("fingerprint", "model", "input_tokens_limit")
_JUDGED_OTHERWISE_IN_REVISION_1 = re.compile(r"key|token\b|secret|pass|auth|cookie|credential|oc\.env|://", re.I)

# An engine's flags that decide how fast a reply comes, or what is logged, and not what it says.
_OPERATIONAL_FLAGS = (
    *("tensor-parallel", "pipeline-parallel", "data-parallel", "tp", "dp", "distributed-", "device"),
    *("gpu-memory-", "mem-fraction-", "swap-space", "cpu-offload-", "mm-processor-cache-", "kv-cache-memory"),
    *("max-num-", "max-running-", "enforce-eager", "enable-prefix-caching", "no-enable-prefix-caching"),
    *("enable-prompt-tokens-details", "enable-cache-report", "enable-log-", "disable-log-", "disable-access-log"),
    *("log-level", "uvicorn-", "download-dir", "trust-remote-code", "shutdown-timeout"),
)


def game_id(setup_id: str, mission: KtaneMissionSpec, attempt: int) -> str:
    """Give the id of one attempt at one mission by one setup."""
    return digest([setup_id, mission.digest, attempt])


def setup_ingredients(
    spec: ExperimentSpec,
    players: Mapping[str, Ingredients],
    terms: LoadedCondition,
    *,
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
        "rules": rule_seed if is_real else (terms.rules or rule_set(rule_seed)).digest,
        "backend": [backend, REAL_GAME_VERSION if is_real else SIMULATOR_VERSION],
        "clock": clock,
        **_where_set(
            latency=latency and vars(latency),
            condition=terms.name,
            modules=[each.digest for each in modules],
            ablation="+".join(sorted(terms.ablations)),
            expert={"model": ORACLE, "version": ORACLE_VERSION} if "oracle-expert" in terms.ablations else None,
        ),
        **players,
    }


def player_ingredients(
    variant: Variant, protocol: PlayerProtocol, manual: Manual | None, serving: Serving | None
) -> Ingredients:
    """List what one player in one role adds to a setup's ingredients."""
    profile, manner, capabilities = variant.profile, variant.manner, variant.profile.capabilities
    found = {"version": PLAYER_VERSION, "fingerprint": capabilities.fingerprint, "model": profile.model_identity}
    if profile.is_model:
        deps = PlayerDeps(capabilities, protocol)
        found["input_tokens_limit"] = capabilities.usage_limits.input_tokens_limit
        found["prompts"] = digest([variant.prompts.instructions(deps), variant.prompts.reflection(deps)])
    if not profile.is_scripted:
        found["manual"] = manual.digest if manual else None
    found |= _where_set(
        directives=manner.directives.model_dump(exclude_defaults=True),
        parts=manner.fitted.ingredients,
        text_view=TEXT_VIEW_VERSION if manner.reads_words else None,
        model_code=profile.own_model and profile.own_model.digest,
        target_code=profile.targets.digest_for(profile.model_identity),
    )
    return found | (serving_ingredients(serving, profile.model_name) if serving else {})


def serving_ingredients(serving: Serving, model_name: str) -> Ingredients:
    """List what of a model server can move a score. Where its engine is installed cannot."""
    flags = without_secrets(serving.args)
    return _where_set(
        weights=None if serving.model == model_name else masked(serving.model),
        engine=None if serving.engine_name == "vllm" else serving.engine_name,
        engine_args={name: str(value) for name, value in flags.items() if not name.startswith(_OPERATIONAL_FLAGS)},
        command_flags=list(dropwhile(lambda word: not word.startswith("-"), masked(serving.command or []))),
    )


def flattened(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Give each ingredient under its dotted name."""
    if not isinstance(value, dict | list):
        yield name, value
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from flattened(inner, f"{name}.{key}".lstrip("."))


def changes_by_release(
    before: Ingredients,
    now: Ingredients,
    players: Mapping[PlayerRole, Variant],
    *,
    is_other_release: bool,
    revision: int,
) -> list[str]:
    """Say how releases have changed a setup since it was stored. The list is empty if the user has changed it."""
    old, new = dict(flattened(before)), dict(flattened(json.loads(json.dumps(now))))
    differing = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    versions = {key for key in differing if _split(key)[1] in _VERSIONS and key in old and key in new}
    if "scheme" in versions:
        return [_VERSIONS["scheme"]]
    changes = []
    for key in differing:
        role, name = _split(key)
        player = players.get(role) if role else None
        if key in versions:
            changes.append(f"{_VERSIONS[name]} ({old[key]} to {new[key]})")
        elif (versions or is_other_release) and name in _SHIPPED_TEXTS:
            changes.append(_SHIPPED_TEXTS[name])
        elif (versions or is_other_release) and player and _is_shipped(player) and name.startswith(_SHIPPED_PROFILE):
            changes.append(f"the profile of {player.profile.capabilities.player_name}")
        elif revision == 1 and player and _is_about_secrets(name, old.get(key), new.get(key), player):
            changes.append(_REVISIONS[2])
        else:
            return []
    # With no difference left, all of it was in secrets that have since been removed from the folder.
    return list(dict.fromkeys(changes)) or [_REVISIONS[2]]


def _where_set(**ingredients: Any) -> Ingredients:
    return {name: value for name, value in ingredients.items() if value}


def _split(key: str) -> tuple[PlayerRole | None, str]:
    roles: dict[str, PlayerRole] = {"defuser": "defuser", "expert": "expert"}
    first, _, rest = key.partition(".")
    return (roles[first], rest) if first in roles else (None, key)


def _is_shipped(player: Variant) -> bool:
    return player.profile.source.startswith(str(SHIPPED)) and not player.profile.is_changed


def _is_about_secrets(name: str, old: object, new: object, player: Variant) -> bool:
    if name == "fingerprint":
        settings = player.profile.as_written()["player"]["action_predictor"]["agent"].get("model_settings") or {}
        return bool(_JUDGED_OTHERWISE_IN_REVISION_1.search(str(settings.get("extra_body"))))
    return HIDDEN in f"{old}{new}" or (old is None and bool(re.search("secret|password|api.?key", name)))

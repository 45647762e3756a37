"""What makes two games the same game.

An id is a hash of *ingredients*: all that can move a score, and nothing else. No ingredient depends on where a file
or a class lies in our source. A setting that a later release adds must be an ingredient only when it is not at its
default. A release that does change an id raises a version here, or adds to `_REVISIONS`, so that `run` can say so.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import dropwhile
from typing import TYPE_CHECKING, Any

from gptnt_ray.config.digest import digest
from gptnt_ray.config.lookup import SHIPPED
from gptnt_ray.config.secrets import HIDDEN, keys_in_environment, masked, without_secrets
from gptnt_ray.episode.clocks import Latency
from gptnt_ray.episode.oracle import ORACLE
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.parts import LoadedParts
from gptnt_ray.players.profile import LoadedOverrides
from gptnt_ray.rules.rule_set import rule_set
from gptnt_ray.simulator.simulator import SIMULATOR_VERSION
from gptnt_ray.usercode.objects import UserObject

if TYPE_CHECKING:
    from gptnt_ray.plan.conditions import LoadedCondition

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
_LEFT_OUT_IN_REVISION_1 = re.compile(r"api[-_]?key|secret|password|authorization|(^|auth_|access_|api_)token$", re.I)
_KEY_VARIABLE_IN_REVISION_1 = re.compile(r"(key|token|secret|password|authorization)$", re.I)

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
            ablation="+".join(sorted(condition.ablations)),
            expert={"model": ORACLE, "version": ORACLE_VERSION} if "oracle-expert" in condition.ablations else None,
        ),
        **{role: player_ingredients(config) for role, config in players.items()},
    }


def player_ingredients(config: PlayerConfig) -> Ingredients:
    """List what one player in one role adds to a setup's ingredients."""
    found = {"version": PLAYER_VERSION, "fingerprint": config.capabilities.fingerprint, "model": config.model_identity}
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
        target_code=config.targets.digest_for(config.model_identity),
    )
    return found | (serving_ingredients(config.serving, config.model_name) if config.serving else {})


def name_tag(overrides: Sequence[LoadedOverrides]) -> str | None:
    """Hash overrides into the tag that follows a changed player's name, or give None if they change no game."""
    contents = []
    for each in overrides:
        stated = each.stated.model_dump(mode="json", include={"directives", "capabilities", "model_settings"})
        stated["model_settings"] = without_secrets(stated.get("model_settings"))
        contents.append(
            _where_set(
                **stated,
                instructions=each.stated.instructions.model_dump(exclude_defaults=True),
                parts=_parts_ingredients(each.parts),
                partner=each.partner and each.partner.model_dump(mode="json"),
            )
        )
    return digest([content for content in contents if content])[:4] if any(contents) else None


def serving_ingredients(serving: Serving, model_name: str) -> Ingredients:
    """List what of a model server can move a score. Where its engine is installed cannot."""
    flags = without_secrets(serving.args)
    return _where_set(
        weights=None if serving.model == model_name else masked(serving.model, keys_in_environment()),
        engine=None if serving.engine_name == "vllm" else serving.engine_name,
        engine_args={name: str(value) for name, value in flags.items() if not name.startswith(_OPERATIONAL_FLAGS)},
        command_flags=list(dropwhile(lambda word: not word.startswith("-"), without_secrets(serving.command or []))),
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
    players: Mapping[PlayerRole, PlayerConfig],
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
    rehashed = _rehashed_in_revision_2(players.values()) if revision == 1 else set()
    for key in differing:
        role, name = _split(key)
        player = players.get(role) if role else None
        if key in versions:
            changes.append(f"{_VERSIONS[name]} ({old[key]} to {new[key]})")
        elif (versions or is_other_release) and name in _SHIPPED_TEXTS:
            changes.append(_SHIPPED_TEXTS[name])
        elif (versions or is_other_release) and player and _is_shipped(player) and name.startswith(_SHIPPED_PROFILE):
            changes.append(f"the profile of {player.name}")
        elif revision == 1 and player and _is_about_secrets(name, old.get(key), new.get(key), player, rehashed):
            changes.append(_REVISIONS[2])
        else:
            return []
    # With no difference left, all of it was in secrets that have since been removed from the folder.
    return list(dict.fromkeys(changes)) or [_REVISIONS[2]]


def _parts_ingredients(parts: LoadedParts) -> Ingredients:
    by_slot = {slot: [part.name, part.digest] for slot, part in parts.by_slot.items()}
    return by_slot | _where_set(hooks=[[hook.name, hook.digest] for hook in parts.hooks])


def _where_set(**ingredients: Any) -> Ingredients:
    return {name: value for name, value in ingredients.items() if value}


def _split(key: str) -> tuple[PlayerRole | None, str]:
    roles: dict[str, PlayerRole] = {"defuser": "defuser", "expert": "expert"}
    first, _, rest = key.partition(".")
    return (roles[first], rest) if first in roles else (None, key)


def _is_shipped(player: PlayerConfig) -> bool:
    return player.source.startswith(str(SHIPPED)) and not player.has_overrides


def _is_about_secrets(name: str, old: object, new: object, player: PlayerConfig, rehashed: set[str]) -> bool:
    """Say whether revision 2 can explain a difference. Keys may have been rotated, so old hashes cannot be checked."""
    if name != "fingerprint":
        was_left_out = old is None and bool(_LEFT_OUT_IN_REVISION_1.search(name))
        return was_left_out or HIDDEN in f"{old}{new}" or new in rehashed
    if rehashed and "+" in player.name:  # a part's digest is also in the tag of its player's name
        return True
    if player.model is None or not isinstance(player.model.agent, dict):
        return False
    stated = {**(player.model.agent.get("model_settings") or {}), "extra_headers": None}
    whole, hashed = dict(flattened(stated)), without_secrets(stated, player.model.secret_variables.values())
    before = {
        key: value for key, value in whole.items() if not any(map(_LEFT_OUT_IN_REVISION_1.search, key.split(".")))
    }
    was_in_its_tag = "+" in player.name and hashed != stated
    return was_in_its_tag or before != dict(flattened(hashed))


def _rehashed_in_revision_2(players: Iterable[PlayerConfig]) -> set[str]:
    """Give the digests of the users' objects that hold a value which only one of revisions 1 and 2 takes for a key."""
    before = {key for name, key in os.environ.items() if _KEY_VARIABLE_IN_REVISION_1.search(name) and len(key) >= 8}
    keys = [os.fsencode(key) for key in before ^ keys_in_environment()]
    objects = (each for player in players for each in player.user_objects)
    return {each.digest for each in objects if any(key in (each.pickled or b"") for key in keys)}

"""Tell whether a stored setup differs from today's by the user's doing, or by a release's or another shell's."""

import json
import re
from collections.abc import Mapping
from typing import Any

from gptnt_ray.config.secrets import without_secrets
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.plan.identity import Ingredients, flattened, tag_of
from gptnt_ray.plan.setup import ResolvedSetup
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.profile import PlayerProfile

_VERSIONS = {
    "scheme": "how identities are computed",
    "backend.1": "the game's version",
    "version": "how players are prompted and read",
    "text_view": "the wording of the text view",
}
_SHIPPED_TEXTS = {"prompts": "the prompts", "manual": "the manual", "rules": "the rules"}
_SHIPPED_PROFILE = ("capabilities", "settings", "speed", "model.", "input_tokens_limit")

# What scheme 1 computed as today's does, in any setup, and then only for a player whose file is the user's.
_AS_IN_SCHEME_1 = re.compile(
    r"suite\..*|backend\.0|clock|latency\..*|ablation|directives\..*|weights|engine|parts\..*\.0"
)
_OF_A_FILE_IN_SCHEME_1 = re.compile(r"input_tokens_limit|model\.model(\.model_name|\._target_)?")
_SECRET_IN_SCHEME_1 = re.compile(r"api[-_]?key|secret|password|authorization|(^|\.|auth_|access_|api_)token\b", re.I)


def changes_by_release(before: Ingredients, now: ResolvedSetup, *, is_other_release: bool) -> list[str]:
    """Say how releases or the shell have changed a stored setup. The list is empty if the user has changed it."""
    differing = _differences(before, now.ingredients)
    versions = {key for key, values in differing.items() if _split(key)[1] in _VERSIONS and None not in values}
    changes = []
    for key, (old, new) in differing.items():
        role, name = _split(key)
        player = now.players.get(role) if role else None
        is_as_shipped = player is not None and player.builds_on_shipped and not player.has_overrides
        if key in versions:
            changes.append(f"{_VERSIONS[name]} ({old} to {new})")
        elif (versions or is_other_release) and name in _SHIPPED_TEXTS:
            changes.append(_SHIPPED_TEXTS[name])
        elif (versions or is_other_release) and player and is_as_shipped and name.startswith(_SHIPPED_PROFILE):
            changes.append(f"the profile of {player.name}")
        elif player and (variable := _of_the_shell(name, player)):
            changes.append(f"the engine's variable {variable} ({old or 'unset'} to {new or 'unset'})")
        else:
            return []
    return list(dict.fromkeys(changes))


def _of_the_shell(ingredient: str, player: PlayerConfig) -> str | None:
    """Name the engine's variable that an ingredient is, unless the player's `serving` states it."""
    section, _, variable = ingredient.partition(".")
    if section != "engine_variables" or not player.serving or variable in player.serving.env:
        return None
    return None if f"{variable}=" in " ".join(player.serving.command or ()) else variable


def changes_since_scheme_1(
    before: Ingredients, names: Mapping[PlayerRole, str | None], now: ResolvedSetup, roster: Mapping[str, PlayerProfile]
) -> list[str]:
    """Do the same for a setup of release 0.1.0, whose players had these names. In doubt, blame the release."""
    for key in _differences(before, now.ingredients):
        role, name = _split(key)
        player = now.players.get(role) if role else None
        is_own_file = player is not None and not player.builds_on_shipped
        if _AS_IN_SCHEME_1.fullmatch(name) or (is_own_file and _OF_A_FILE_IN_SCHEME_1.fullmatch(name)):
            return []
    for role, player in now.players.items():
        old_name, fingerprint = names[role] or "", before.get(role, {}).get("fingerprint")
        if not _could_be_named(old_name, roster[player.name]):
            return []
        renamed = player.capabilities.model_copy(update={"player_name": old_name})
        if renamed.fingerprint != fingerprint and not (player.builds_on_shipped or _may_hold_secrets(player)):
            return []
    return [_VERSIONS["version"], _VERSIONS["scheme"]]


def _could_be_named(old_name: str, profile: PlayerProfile) -> bool:
    """Say whether scheme 1 could have given a player this name. Its tag was a hash of the overrides as stated."""
    if old_name == profile.name:
        return True
    stated = [(each, each.stated.capabilities, each.stated.model_settings) for each in profile.overrides]
    tags = {tag_of(stated[first:]) for first in range(len(stated))}  # a package's own overrides are in no tag
    is_hashed_otherwise = any(each.parts.objects or _has_secrets(settings) for each, _, settings in stated)
    return "+" in old_name and (old_name.rpartition("+")[2] in tags or is_hashed_otherwise)


def _may_hold_secrets(player: PlayerConfig) -> bool:
    """Say whether scheme 1 may have had another view of which settings are secrets."""
    if player.model is None or not isinstance(player.model.agent, dict):
        return player.model is not None
    settings = {**(player.model.agent.get("model_settings") or {}), "extra_headers": None}
    return _has_secrets(settings, *player.model.secret_variables.values())


def _has_secrets(settings: dict[str, Any], *known: str) -> bool:
    is_named = any(_SECRET_IN_SCHEME_1.search(key) for key, _ in flattened(settings))
    return is_named or without_secrets(settings, known) != settings


def _differences(before: Ingredients, now: Ingredients) -> dict[str, tuple[Any, Any]]:
    old, new = dict(flattened(before)), dict(flattened(json.loads(json.dumps(now))))
    return {key: (old.get(key), new.get(key)) for key in sorted({*old, *new}) if old.get(key) != new.get(key)}


def _split(key: str) -> tuple[PlayerRole | None, str]:
    roles: dict[str, PlayerRole] = {"defuser": "defuser", "expert": "expert"}
    first, _, rest = key.partition(".")
    return (roles[first], rest) if first in roles else (None, key)

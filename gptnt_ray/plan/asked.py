"""A model that is asked single questions outside any game, as a judge or in a static evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.reading import read_yaml
from gptnt_ray.config.secrets import hide, remember_manifest
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.manifest import PlayerSpec, RunManifest
from gptnt_ray.experiments.manifest_file import ManifestFile, find_manifest, overridden
from gptnt_ray.game.observation import MOST_FRAMES
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.plan.conditions import LoadedCondition, resolve_player
from gptnt_ray.plan.directives import DirectiveReader
from gptnt_ray.plan.identity import Ingredients, player_ingredients
from gptnt_ray.plan.roster import in_run, read_player
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.profile import PlayerProfile

RUN_KEYS = ("budget_usd", "limits", "prices", "serving")
"""The keys of a manifest that hold for any call."""
_PLAYER_KEYS = ("model_settings", "capabilities")
_BY_PLAYER = ("prices.", "serving.", "limits.players.")
_AT_ONCE = 16
_ALONE = PlayerProtocol(role="defuser", communication_style="sync", is_playing_alone=True, include_manual=False)
_ONLY_IN_GAMES = ("version", "name", "prompts", "manual", "input_tokens_limit")


@dataclass(frozen=True)
class AskedPlayer:
    """A model with its limits, prices and serving."""

    profile: PlayerProfile
    config: PlayerConfig
    file: ManifestFile

    @property
    def identity(self) -> Ingredients:
        """All of the player that can move an answer. It holds no secret."""
        found = player_ingredients(replace(self.config, capabilities=self.profile.capabilities), is_timed=False)
        return {key: value for key, value in found.items() if key not in _ONLY_IN_GAMES}

    @property
    def at_once(self) -> int:
        """How many questions it gets at once: the manifest's `rooms`, if that is a number."""
        return _AT_ONCE if (rooms := self.file.manifest.rooms) == "auto" else rooms

    @property
    def budget_usd(self) -> float | None:
        return self.file.manifest.budget_usd


def read_asked(
    player: str,
    provider: str | None = None,
    manifest: str | None = None,
    overrides: Sequence[str] = (),
    defaults: Mapping[str, Any] = {},
) -> AskedPlayer:
    """Read a model, with what a manifest and then `KEY=VALUE` overrides say of it. `defaults` lie under both."""
    path = find_manifest(manifest) if manifest else Path()
    stated = read_yaml(path) if manifest else {}
    if not isinstance(stated, dict):
        raise InputError(f"{path}: expected keys and values, such as limits, prices and serving.")
    source = " with ".join(filter(None, (manifest and str(path), hide(" ".join(overrides))))) or player
    data = {"players": [player], **defaults, **stated, "suites": "none"}
    remember_manifest(data)
    entry = _entry_for(player, validated(RunManifest, data, source), source).model_dump(exclude_unset=True)
    for override in overrides:
        if (key := override.partition("=")[0].partition(".")[0]) in _PLAYER_KEYS:
            entry = overridden(entry, override)
        elif key in (*RUN_KEYS, "rooms"):
            data = overridden(data, override)
        else:
            raise InputError(f"{hide(override)}: {unknown('key', key, [*RUN_KEYS, 'rooms', *_PLAYER_KEYS])}")
    data["players"] = [entry | ({"provider": provider} if provider else {})]
    remember_manifest(data)
    file = ManifestFile(validated(RunManifest, data, source), path, source)
    profile = in_run(read_player(file.manifest.players[0]), file)
    _check(profile, overrides)
    return AskedPlayer(profile, _config(profile), file)


def _entry_for(player: str, manifest: RunManifest, source: str) -> PlayerSpec:
    entries = [each for each in manifest.players if player == (each.name or each.player)]
    if len(entries) > 1:
        raise InputError(f"{source}: players: {player!r} is on the roster twice. Give one of them a name.")
    return entries[0] if entries else PlayerSpec(player=player)


def _check(profile: PlayerProfile, overrides: Sequence[str]) -> None:
    if profile.kind != "model":
        raise InputError(f"{profile.name} is a {profile.kind}, and only a model can be asked.")
    if any(each.parts.objects or each.partner or each.stated.text_for("defuser") for each in profile.overrides):
        problem = "has instructions, parts or a partner profile, which only a game uses"
        raise InputError(f"{profile.name} {problem}. Name its model without them.")
    own = tuple(f"{place}{name}{end}" for place in _BY_PLAYER for name in (profile.name, profile.stem) for end in ".=")
    for override in overrides:
        if override.startswith(_BY_PLAYER) and not override.startswith(own):
            raise InputError(f"{hide(override)}: the only player here is {profile.stem}.")


def _config(profile: PlayerProfile) -> PlayerConfig:
    """Resolve it as for a game, so that it is built and served as it would be there, with room for any question."""
    plain = LoadedCondition(None, {"defuser": []}, frozenset(), None)
    config = resolve_player(profile, _ALONE, plain, DirectiveReader(None))
    return replace(
        config, capabilities=config.capabilities.model_copy(update={"max_observations_per_request": MOST_FRAMES})
    )

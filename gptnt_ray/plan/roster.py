"""From what a roster entry names, whether a profile, Python or a bundle, to a profile and the changes laid over it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from omegaconf import DictConfig, OmegaConf
from pydantic_ai.models import Model

from gptnt_ray.config.composing import composed, literal, naming
from gptnt_ray.config.digest import digest, name_of
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.lookup import SHIPPED, config_files, find_config
from gptnt_ray.config.reading import read_yaml
from gptnt_ray.config.secrets import without_secrets
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.directives import Directives
from gptnt_ray.experiments.limits import CallLimits, Prices
from gptnt_ray.experiments.manifest import Anchors, PlayerSpec
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.overrides import Overrides
from gptnt_ray.experiments.partner_profile import PartnerProfile, read_partner_profile
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.experiments.spec import Pairing
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.packaging.package import PlayerPackage, is_package, read_package
from gptnt_ray.players.parts import LoadedParts, fit
from gptnt_ray.players.player import Player
from gptnt_ray.players.profile import CHAT_MODEL, PlayerProfile, find_profile, read_profile
from gptnt_ray.usercode.objects import Origin, blaming, imported, portable

_CREATED = SHIPPED / "configs/player/_created.yaml"
_COMPATIBLE = "pydantic_ai.providers.vllm.VLLMProvider"


@dataclass(frozen=True)
class LoadedOverrides:
    """Changes, with all that they name looked up."""

    changes: Overrides
    fitted: LoadedParts
    partner: PartnerProfile | None
    readings: Mapping[PlayerRole, Directives] = field(default_factory=dict)
    """What a bundle's author had its instructions read as."""
    is_from_python: bool = False
    """Whether it is a `Player`'s own, and not the roster's."""

    @property
    def changes_something(self) -> bool:
        return bool(self.content or self.changes.model_settings)

    @property
    def content(self) -> dict[str, Any]:
        """Empty if it changes nothing."""
        stated = self.changes.model_dump(mode="json", include={*Overrides.model_fields} - {"parts", "partner_profile"})
        stated["model_settings"] = without_secrets(stated.get("model_settings"))
        stated["instructions"] = self.changes.instructions.model_dump(exclude_defaults=True)
        stated |= {"parts": self.fitted.ingredients, "partner": self.partner and self.partner.model_dump(mode="json")}
        return {key: value for key, value in stated.items() if value}


@dataclass(frozen=True)
class Entrant:
    profile: PlayerProfile
    """With the layers' capabilities and model settings, and its name."""
    layers: tuple[LoadedOverrides, ...]


def entrant(spec: PlayerSpec, given: Mapping[str, Player], origin: Origin = Origin()) -> Entrant:  # noqa: B008
    """`given` are players from Python, by the name that stands for them in the roster."""
    if spec.player in given:
        return _of_player(given[spec.player], spec, origin, origin)
    if is_package(spec.player):
        packed = _of_bundle(read_package(Path(spec.player)), spec.player, spec.provider)
        changed = _changed(packed.profile, [layer_of(spec, origin)], spec.name)
        return Entrant(changed.profile, packed.layers + changed.layers)
    if not is_profile_name(spec.player):
        player, its_origin = _player_at(spec.player, origin)
        return _of_player(player, spec, origin, its_origin)
    return _changed(read_profile(find_profile(spec.player, spec.provider)), [layer_of(spec, origin)], spec.name)


def is_profile_name(name: str) -> bool:
    return (":" not in name and not is_package(name)) or name in config_files("player")


def layer_of(changes: Overrides, origin: Origin = Origin()) -> LoadedOverrides:  # noqa: B008
    partner = changes.partner_profile
    if not isinstance(partner, PartnerProfile | str | Path | None):
        raise InputError(f"partner_profile: expected a frozen profile's name, found {partner!r}.")
    fitted = fit(changes.parts, origin)
    return LoadedOverrides(
        changes, fitted, read_partner_profile(partner) if isinstance(partner, str | Path) else partner
    )


def _player_at(path: str, origin: Origin) -> tuple[Player, Origin]:
    player, module = imported(path, origin)
    if callable(player) and not isinstance(player, type):
        with blaming(f"{path} failed"):
            player = player()
    if not isinstance(player, Player):
        raise InputError(f"{path} must be a gptnt_ray.Player or return one, and is {player!r:.100}.")
    return player, replace(origin, modules=[module])


def _of_bundle(bundle: PlayerPackage, source: str, provider: str | None) -> Entrant:
    """Only its objects come from running its code. All else is as it was packed."""
    record, origin, layers = bundle.record, Origin(bundled=bundle.code), []
    if provider and record.has_own_model:
        raise InputError(f"{source} makes its model in Python, so it takes no provider.")
    with naming(source):
        config = _with_provider(bundle.config, provider) if provider else DictConfig(bundle.config)
    profile = read_profile({"player": Path(source)}, config, bundle.code)
    try:
        with bundle.code.active():
            player, its_origin = _player_at(record.player, origin) if record.player else (Player(), origin)
            for each in record.layers:
                parts = (player.changes().parts, its_origin) if each.has_players_parts else (each.changes.parts, origin)
                layers.append(LoadedOverrides(each.changes, fit(*parts), each.partner, each.readings))
            own_model = portable(player.model, its_origin, player.files) if record.has_own_model else None
        profile.targets.check()
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return Entrant(replace(profile, own_model=own_model), tuple(layers))


def _with_provider(config: dict[str, Any], provider: str) -> DictConfig:
    """The author's provider goes whole, so that none of its keys is sent to another server."""
    chosen = composed(f"player/provider/{find_config('player/provider', provider, 'provider').stem}", {})
    merged = DictConfig(config)
    if isinstance(model := OmegaConf.select(merged, "player.action_predictor.agent.model"), DictConfig):
        model["provider"] = None
    merged.merge_with(OmegaConf.to_container(chosen))
    return merged


def _of_player(player: Player, spec: PlayerSpec, spec_origin: Origin, origin: Origin) -> Entrant:
    layers = [replace(layer_of(player.changes(), origin), is_from_python=True), layer_of(spec, spec_origin)]
    return _changed(_profile_of(player, spec.provider or player.provider, origin), layers, spec.name or player.name)


def _changed(profile: PlayerProfile, layers: list[LoadedOverrides], name: str | None) -> Entrant:
    """A changed player that has no name of its own gets a tag, so that no table passes it off as the original."""
    layers = [layer for layer in layers if layer.changes_something]
    if layers and profile.is_human:
        raise InputError("this player is a person, and takes no instructions, settings or parts.")
    if not name and (contents := [layer.content for layer in layers if layer.content]):
        name = f"{profile.capabilities.player_name}+{digest(contents)[:4]}"
    return Entrant(profile.changed([layer.changes for layer in layers], name), tuple(layers))


def _profile_of(player: Player, provider: str | None, origin: Origin) -> PlayerProfile:
    model = "reference" if player.model is None else player.model
    if player.base_url is None and player.api_key is not None:
        raise InputError("api_key goes with base_url. For a hosted model, put its key in .env or the environment.")
    if player.base_url is not None:
        if not isinstance(player.model, str) or provider:
            raise InputError("base_url needs the server's name for the model as `model`, and no provider.")
        server = {"_target_": _COMPATIBLE, "base_url": player.base_url, "api_key": player.api_key or "none"}
        return _created(player.model, {"_target_": CHAT_MODEL, "model_name": player.model, "provider": server})
    if isinstance(model, str) and is_profile_name(model):
        return read_profile(find_profile(model, provider))
    if provider:
        raise InputError("provider goes with a player profile's name. For a server of your own, give base_url.")
    if isinstance(model, str):
        return _created(model.partition(":")[2], model)
    with blaming(f"{name_of(model)} failed"):
        built = model() if callable(model) else model
    if not isinstance(built, Model):
        raise InputError(
            f"model: expected a name, a pydantic-ai model or a function that returns one, found {built!r}."
        )
    profile = _created(built.model_name, f"own:{built.model_name}")
    # The base file's settings would overrule those that the model was made with.
    usual = profile.capabilities.model_settings or {}
    own: dict[str, Any] = {key: value for key, value in (built.settings or {}).items() if key in usual}
    return replace(profile.changed([Overrides(model_settings=own)]), own_model=portable(model, origin, player.files))


def _created(name: str, model: object) -> PlayerProfile:
    config = composed("player", {"player": _CREATED})
    for key, value in {"capabilities.player_name": name, "action_predictor.agent.model": model}.items():
        OmegaConf.update(config, f"player.{key}", literal(value), merge=False, force_add=True)
    return replace(read_profile({"player": _CREATED}, config), source=f"the player {name}")


T = TypeVar("T")


@dataclass(frozen=True)
class RosterEntry:
    stem: str
    profile: PlayerProfile
    count: int
    limits: CallLimits
    prices: Prices | None
    serving: Serving | None
    layers: tuple[LoadedOverrides, ...]

    @property
    def image_tokens_advice(self) -> str:
        if self.stem in config_files("player"):
            return f"Run: gptnt-ray measure-tokens-per-image {self.stem}"
        return "Set tokens_per_image among its capabilities."


Roster = dict[str, RosterEntry]
"""By `player_name`, sorted."""


def read_roster(file: ManifestFile, given: Mapping[str, Player]) -> Roster:
    """`given` are players from Python, by the name that stands for them in the manifest."""
    roster = Roster()
    for index in range(len(file.manifest.players)):
        entry = roster_entry(file, index, given)
        if (name := entry.profile.capabilities.player_name) in roster:
            advice = "For more copies, set count. For two players, give one another name."
            raise file.error(f"players.{index}", f"{name!r} is on the roster twice. {advice}")
        roster[name] = entry
    _check_names(file, roster)
    return dict(sorted(roster.items()))


def roster_entry(file: ManifestFile, index: int, given: Mapping[str, Player]) -> RosterEntry:
    manifest, spec, found = file.manifest, file.manifest.players[index], _entrant(file, index, given)
    profile, name = found.profile, found.profile.capabilities.player_name
    limits = manifest.limits.overridden_by(_own(manifest.limits.players, name, spec.player))
    prices, serving = _own(manifest.prices, name, spec.player), _own(manifest.serving, name, spec.player)
    if serving and not profile.is_model:
        kind = "a person" if profile.is_human else "a script"
        raise file.error(f"serving.{name}", f"this player is {kind}, and has no model to serve.")
    return RosterEntry(spec.player, profile, spec.count, limits, prices, serving, found.layers)


def _entrant(file: ManifestFile, index: int, given: Mapping[str, Player]) -> Entrant:
    spec, place = file.manifest.players[index], f"players.{index}"
    if spec.player not in given and is_profile_name(spec.player):
        with file.blamed(f"{place}.player"):
            find_profile(spec.player)
        with file.blamed(f"{place}.provider"):
            find_profile(spec.player, spec.provider)
        if spec.is_plain:  # then any other fault is its own file's
            return entrant(spec, given)
    with file.blamed(place):
        return entrant(spec, given)


def _own(by_player: Mapping[str, T], name: str, stem: str) -> T | None:
    return by_player.get(name, by_player.get(stem))


def _check_names(file: ManifestFile, roster: Roster) -> None:
    manifest, names = file.manifest, {*roster, *(entry.stem for entry in roster.values())}
    sections: dict[str, Mapping[str, object]] = {
        "limits.players": manifest.limits.players,
        "prices": manifest.prices,
        "serving": manifest.serving,
    }
    for place, section in sections.items():
        for name in sorted(section.keys() - names):
            raise file.error(place, unknown("roster player", name, names))


def stated_pairings(file: ManifestFile, roster: Roster) -> list[Pairing]:
    """The manifest's `pairings`, by `player_name`."""
    names, pairings = _names(roster), []
    for index, stated in enumerate(file.manifest.pairings or ()):
        for role, named in stated:
            if named is not None and named not in names:
                raise file.error(f"pairings.{index}.{role}", unknown("roster player", named, names))
        pairings.append(Pairing(names[stated.defuser], None if stated.expert is None else names[stated.expert]))
    return list(dict.fromkeys(pairings))


def _names(roster: Roster) -> dict[str, str]:
    """A player may also be called by its file's name, unless several come from that file."""
    stems = Counter(entry.stem for entry in roster.values())
    return {entry.stem: name for name, entry in roster.items() if stems[entry.stem] == 1} | {n: n for n in roster}


def anchor_for(pairing_type: str, file: ManifestFile, roster: Roster) -> str | None:
    """The player that a `with_best_*` suite pairs the others with: the manifest's, or else `anchors.yaml`'s."""
    if not pairing_type.startswith("with_best"):
        return None
    key = pairing_type.removeprefix("with_")
    named = getattr(file.manifest.anchors, key)
    if named is None and (path := config_files("").get("anchors")):
        named = getattr(validated(Anchors, read_yaml(path) or {}, path), key)
    names = _names(roster)
    with file.blamed(f"anchors.{key}"):
        if named is None:
            raise InputError(f"a {pairing_type} suite needs this. Name one of: {', '.join(roster)}.")
        if named not in names:
            raise InputError(unknown("roster player", named, names))
    return names[named]

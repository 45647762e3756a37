from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from gptnt_ray.experiments.limits import CallLimits
from gptnt_ray.experiments.manifest import Anchors
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.pairing import Pairing
from gptnt_ray.experiments.prices import Prices
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.players.player import Player
from gptnt_ray.players.profile import PlayerProfile, find_profile
from gptnt_ray.project.errors import InputError, unknown
from gptnt_ray.project.lookup import config_files
from gptnt_ray.project.reading import read_yaml
from gptnt_ray.project.validation import validated
from gptnt_ray.workflows.entrants import Entrant, Layer, entrant, is_profile_name

T = TypeVar("T")


@dataclass(frozen=True)
class RosterEntry:
    stem: str
    profile: PlayerProfile
    count: int
    limits: CallLimits
    prices: Prices | None
    serving: Serving | None
    layers: tuple[Layer, ...]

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

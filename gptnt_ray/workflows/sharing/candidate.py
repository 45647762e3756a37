"""The one player that a command is about."""

from gptnt_ray.experiments.manifest import PlayerSpec
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.players.own.portable import Portable
from gptnt_ray.project.errors import InputError, unknown
from gptnt_ray.workflows.entrants import Entrant, entrant


def spec_named(name: str, file: ManifestFile | None) -> PlayerSpec:
    """In a manifest it is the entry with this `name`, or else this `player`, or else whose tables would say so."""
    if file is None:
        return PlayerSpec(player=name)
    specs, names = file.manifest.players, []
    found = [spec for spec in specs if (spec.name or spec.player) == name]
    found = found or [spec for spec in specs if spec.player == name]
    for index, spec in enumerate([] if found else specs):
        with file.blamed(f"players.{index}"):
            names.append(spec.name or entrant(spec, {}).profile.capabilities.player_name)
        found += [spec] * (names[-1] == name)
    if len(found) > 1:
        raise file.error("players", f"{len(found)} entries are {name!r}. Give each a name, and say which one.")
    if not found:
        raise file.error("players", unknown("roster player", name, names))
    return found[0]


def refuse_person(player: Entrant) -> None:
    if player.profile.is_human:
        raise InputError(f"{player.profile.capabilities.player_name} is a person, and has no model, script or parts.")


def pieces_of(player: Entrant) -> list[Portable]:
    """Every object of the user's that it holds."""
    pieces = [piece for layer in player.layers for piece in layer.fitted.pieces]
    return [*pieces, *filter(None, [player.profile.own_model])]


def check_can_be_copied(player: Entrant) -> None:
    for piece in pieces_of(player):
        piece.check_is_as_written()
    if stuck := [f"{piece.name} cannot be copied: {piece.obstacle}." for piece in pieces_of(player) if piece.obstacle]:
        advice = "Give a part's class, or a function that makes the model, and open files and connections in there."
        raise InputError("\n".join([*stuck, advice]))

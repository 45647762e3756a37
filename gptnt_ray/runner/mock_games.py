"""Short games for one player, with a mock for its model, that come out the same every time."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from gptnt_ray.cluster.batch import SeatSpec, Sitter
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.experiments.manifest import PlayerSpec, RunManifest
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.game import Game
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import CommunicationStyle, PlayerProtocol, PlayerRole
from gptnt_ray.packaging.mock_model import CuedSeat, MockModel, Trace, with_stand_in
from gptnt_ray.plan.plan import Plan, add_games, empty_plan
from gptnt_ray.plan.roster import Entrant, RosterEntry, entrant
from gptnt_ray.players.player import Player
from gptnt_ray.results.records import PlannedGame
from gptnt_ray.runner.in_process import hosts_of, play_in_process
from gptnt_ray.system.blocking import run_to_end
from gptnt_ray.usercode.objects import UserObject, blaming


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


def pieces_of(player: Entrant) -> list[UserObject]:
    """Every object of the user's that it holds."""
    pieces = [piece for layer in player.layers for piece in layer.fitted.pieces]
    return [*pieces, *filter(None, [player.profile.own_model])]


def check_can_be_copied(player: Entrant) -> None:
    for piece in pieces_of(player):
        piece.check_is_as_written()
    if stuck := [f"{piece.name} cannot be copied: {piece.obstacle}." for piece in pieces_of(player) if piece.obstacle]:
        advice = "Give a part's class, or a function that makes the model, and open files and connections in there."
        raise InputError("\n".join([*stuck, advice]))


Seating = Literal["Defuser", "Expert", "solo", "both"]
_PAIRINGS: dict[Seating, tuple[str, str | None]] = {
    "Defuser": ("player", "adviser"),
    "Expert": ("blunderer", "player"),
    "solo": ("player", None),
    "both": ("player", "player"),
}
_PARTNERS = {"adviser": Player(), "blunderer": Player(model=MockModel)}
_SEED, _SECONDS = 234, 90


@dataclass(frozen=True)
class Scene:
    seating: Seating
    module: str = "Simon"
    """Simon blinks, so each turn has many frames."""
    style: CommunicationStyle = "sync"


@dataclass(frozen=True)
class Take:
    record: EpisodeResult
    trace: Trace


class Rehearsal:
    def __init__(self, player: Entrant, scenes: Sequence[Scene], *, live: bool = False) -> None:
        """Unless it is live, a stand-in takes the model's place."""
        player.profile.targets.check()
        if player.profile.own_model and not live:  # it is not asked, but it must be possible to make
            player.profile.recipe().build()
        self._plan = _plan(player if live else replace(player, profile=with_stand_in(player.profile)), scenes)
        self._games = dict(zip(scenes, self._plan.games.values(), strict=True))
        self._hosts = hosts_of(self._plan)

    def play(self, *scenes: Scene) -> list[Take]:
        """All at once. Raises InputError with the cause if one of them has no outcome."""

        async def together() -> list[Take]:
            return await asyncio.gather(*(self._take(self._games[scene]) for scene in scenes))

        with blaming("the game failed"):
            takes = run_to_end(together())
        for failure in filter(None, (take.record.failure for take in takes)):
            raise InputError(failure.message)
        return takes

    async def _take(self, game: PlannedGame) -> Take:
        variants, trace = self._plan.casts[game.setup.setup_id].variants, Trace()

        def cued(seat: Sitter, order: SeatSpec, bomb: Game) -> Sitter:
            return CuedSeat(seat, order.protocol, variants[order.protocol.role].profile.capabilities, bomb, trace)

        return Take(await play_in_process(self._plan.order(game), self._hosts, cued), trace)


def identity_of(player: Entrant) -> dict[str, Any]:
    """All that its games' identities are hashed from, by dotted name."""

    def flat(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if not isinstance(value, dict):
            yield name, value
        for key, inner in value.items() if isinstance(value, dict) else ():
            yield from flat(f"{name}.{key}".lstrip("."), inner)

    [cast] = _plan(player, [Scene("both")]).casts.values()
    return dict(flat("", cast.ingredients))


def check_same_identity(here: dict[str, Any], there: dict[str, Any]) -> None:
    if unlike := sorted(name for name in here.keys() | there.keys() if here.get(name) != there.get(name)):
        raise InputError(
            f"its identity is different in a second process ({', '.join(unlike)}), so its games would be played "
            "again. Look for a time, a random number, a path, a key or a set's order in what the player is made with."
        )


def _plan(player: Entrant, scenes: Sequence[Scene]) -> Plan:
    settings = {"suites": "none", "rooms": 1, "players": "player", "clock": {"kind": "tokens", "fixed_s": 2.5}}
    manifest, entrants = RunManifest.model_validate(settings), {"player": player}
    for name in _PARTNERS.keys() & {name for scene in scenes for name in _PAIRINGS[scene.seating]}:
        partner = entrant(PlayerSpec(player=name), _PARTNERS)
        entrants[name] = replace(partner, profile=with_stand_in(partner.profile))
    limits = manifest.limits.overridden_by(None)
    roster = {name: RosterEntry(name, e.profile, 1, limits, None, None, e.layers) for name, e in entrants.items()}
    plan = empty_plan(ManifestFile(manifest, Path("rehearsal"), "the rehearsal"), roster)
    for scene in scenes:
        add_games(plan, [_spec(scene)], scene.module)
    return plan


def _spec(scene: Scene) -> ExperimentSpec:
    defuser, expert = _PAIRINGS[scene.seating]

    def protocol(role: PlayerRole) -> PlayerProtocol:
        reads = role == "expert" or not expert
        return PlayerProtocol(
            role=role, communication_style=scene.style, is_playing_alone=not expert, include_manual=reads
        )

    return ExperimentSpec(
        mission_spec=KtaneMissionSpec(
            seed=_SEED, components=[scene.module], time_limit=_SECONDS, optional_widgets=5, force_modules_to_front=True
        ),
        mission_set="none",
        suite_name="none",
        suite_revision=1,
        suite_digest="none",
        defuser_protocol=protocol("defuser"),
        defuser_name=defuser,
        expert_protocol=protocol("expert") if expert else None,
        expert_name=expert,
    )

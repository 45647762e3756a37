"""What every player must keep to, tried in short games with no key. One failure never hides another."""

import importlib
import os
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product, zip_longest
from pathlib import Path
from typing import Any, Literal, get_args

import cloudpickle

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.secrets import hide
from gptnt_ray.experiments.manifest import PlayerSpec
from gptnt_ray.experiments.overrides import Parts
from gptnt_ray.game.seat import CommunicationStyle
from gptnt_ray.packaging.fresh_process import in_fresh_process
from gptnt_ray.packaging.keys import without_keys
from gptnt_ray.packaging.mock_model import Trace
from gptnt_ray.plan.roster import read_player
from gptnt_ray.players.parts import LoadedParts, PartsError
from gptnt_ray.players.player import Player
from gptnt_ray.players.profile import PlayerProfile
from gptnt_ray.runner import mock_games
from gptnt_ray.runner.mock_games import MockGame, MockGames, Seating, identity_of
from gptnt_ray.usercode.code import NO_CODE, is_installed
from gptnt_ray.usercode.objects import blaming

_FITS, _TRAVELS, _IDENTITY = "parts fit", "travels", "same identity"
_NEXT_GAME, _AT_ONCE = "no leak into the next game", "no leak between games at once"
_SEATINGS: tuple[Seating, ...] = ("Defuser", "Expert", "solo")
_PLAYS = {
    f"plays {seating if seating == 'solo' else f'as {seating}'}, {style}": MockGame(seating, style=style)
    for seating, style in product(_SEATINGS, get_args(CommunicationStyle))
}
_REPEATED = (MockGame("both"), MockGame("both", "Wires"), MockGame("Expert"))
_NAMES = (_FITS, *_PLAYS, _TRAVELS, _NEXT_GAME, _AT_ONCE, _IDENTITY)
_SHOWN = 60


@dataclass(frozen=True)
class Finding:
    """The result of one check of the contract."""

    check: str
    verdict: Literal["pass", "fail", "skip"]
    note: str = ""


def examine(spec: PlayerSpec, given: Mapping[str, Player] = {}) -> list[Finding]:
    """Run every check. Raises InputError only if there is no such player to check."""
    try:
        player = read_player(spec, given)
    except PartsError as error:
        found = [Finding(_FITS, "fail", str(error))]
    else:
        mock_games.refuse_person(player)
        project = _Project.of(spec, given, player)
        with without_keys():
            found = [Finding(_FITS, "pass"), *_here(player), *_elsewhere(player, project)]
    by_name = {each.check: replace(each, note=hide(each.note)) for each in found}
    return [by_name.get(name, Finding(name, "skip", "It needs a check that failed.")) for name in _NAMES]


def _tried(check: str, attempt: Callable[[], object]) -> Finding:
    try:
        attempt()
    except InputError as error:
        return Finding(check, "fail", str(error))
    return Finding(check, "pass")


def _here(player: PlayerProfile) -> list[Finding]:
    player = replace(player, overrides=tuple(replace(each, parts=_copied(each.parts)) for each in player.overrides))

    def play(game: MockGame) -> None:
        MockGames(player, [game]).play(game)

    return [_tried(check, partial(play, game)) for check, game in _PLAYS.items()]


def _copied(parts: LoadedParts) -> LoadedParts:
    """Give each seat a copy of its parts, made in this process, so that the author's instances stay as they are."""
    copies = {
        part: part if part.obstacle or part.original is None else replace(part, original=None, code=NO_CODE)
        for part in parts.objects
    }
    by_slot = {slot: copies[part] for slot, part in parts.by_slot.items()}
    return replace(parts, by_slot=by_slot, hooks=tuple(copies[hook] for hook in parts.hooks))


def _elsewhere(player: PlayerProfile, project: "_Project | None") -> list[Finding]:
    copying = _tried(_TRAVELS, partial(mock_games.check_can_be_copied, player))
    if copying.verdict == "fail":
        return [copying]
    # Its objects go only as they are loaded, with their code.
    overrides = [replace(each, stated=each.stated.model_copy(update={"parts": Parts()})) for each in player.overrides]
    try:
        return in_fresh_process(partial(_in_second_process, replace(player, overrides=tuple(overrides)), project))
    except InputError as error:
        return [Finding(_TRAVELS, "fail", str(error))]


def _in_second_process(player: PlayerProfile, project: "_Project | None") -> list[Finding]:
    """Play as a Ray actor would get the player. This process sees the project only after the games."""
    found = repeated_games(player)
    return [*found, _tried(_IDENTITY, project.check_identity)] if project else found


def repeated_games(player: PlayerProfile) -> list[Finding]:
    """Play the same games again, and then at once, and check that they go as they did."""
    try:
        games = MockGames(player, _REPEATED)
        first = [games.play(game)[0] for game in _REPEATED]
    except InputError as error:
        return [Finding(_TRAVELS, "fail", f"With only its shipped files, in an empty folder: {error}")]
    again = _tried(_NEXT_GAME, lambda: _check_alike(first, [games.play(game)[0] for game in _REPEATED]))
    if again.verdict == "fail":
        return [Finding(_TRAVELS, "pass"), again]
    return [Finding(_TRAVELS, "pass"), again, _tried(_AT_ONCE, lambda: _check_alike(first, games.play(*_REPEATED)))]


def _check_alike(first: Sequence[tuple[object, Trace]], second: Sequence[tuple[object, Trace]]) -> None:
    for (_, one), (_, other) in zip(first, second, strict=True):
        for (where, was), (there, now) in zip_longest(one, other, fillvalue=("then came", "the end")):
            if (where, was) != (there, now):
                alike = next((n for n, pair in enumerate(zip_longest(was, now)) if pair[0] != pair[1]), 0)
                start = max(0, alike - _SHOWN // 2)
                raise InputError(
                    f"The same game went differently. At first, {where} {was[start : start + _SHOWN]!r}. This time, "
                    f"{there} {now[start : start + _SHOWN]!r}. Keep state on `self`, not in a module, a class or a "
                    "file, and take chance from a seeded Random of the part's own."
                )


@dataclass(frozen=True)
class _Project:
    """What a second process needs in order to make the player from its source, as this one did."""

    folder: Path
    import_path: list[str]
    environment: dict[str, str] = field(repr=False)
    pickled: bytes = field(repr=False)
    identity: dict[str, Any]

    @classmethod
    def of(cls, spec: PlayerSpec, given: Mapping[str, Player], player: PlayerProfile) -> "_Project | None":
        """None for a player that cannot be seated or copied, which other checks report."""
        with suppress(InputError, TypeError, pickle.PicklingError):
            pickled = cloudpickle.dumps((spec, {name: _home_of(each) or each for name, each in given.items()}))
            return cls(Path.cwd(), list(sys.path), dict(os.environ), pickled, identity_of(player))
        return None

    def check_identity(self) -> None:
        os.chdir(self.folder)
        os.environ.update(self.environment)
        sys.path[:] = self.import_path
        with blaming("it cannot be made in a second process"):
            spec, given = pickle.loads(self.pickled)
            for name, each in given.items():
                if isinstance(each, tuple):
                    given[name] = getattr(importlib.import_module(each[0]), each[1])
        mock_games.check_same_identity(self.identity, identity_of(read_player(spec, given)))


def _home_of(player: Player) -> tuple[str, str] | None:
    """The module that made it, and its name there. Modules are listed in the order in which they finished loading."""
    for name, module in list(sys.modules.items()):
        members = getattr(module, "__dict__", {})
        key = next((key for key, value in list(members.items()) if value is player), None)
        if key and name != "__main__" and (file := members.get("__file__")) and not is_installed(name, Path(file)):
            return name, key
    return None

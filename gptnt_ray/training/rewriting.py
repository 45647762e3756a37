"""Write a stored game as another model would have been asked, and should have answered."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from pydantic_core import to_jsonable_python

from gptnt_ray.config.errors import InputError, blamed
from gptnt_ray.config.validation import validated
from gptnt_ray.episode.env import Env
from gptnt_ray.episode.events import Step
from gptnt_ray.experiments.manifest import PlayerSpec, PlaySettings
from gptnt_ray.experiments.overrides import Ablation
from gptnt_ray.game.actions import AIResponseErrorType
from gptnt_ray.game.chat import SentMessage
from gptnt_ray.game.seat import PlayerRole, Reply, SeatError, Turn
from gptnt_ray.plan.roster import read_player
from gptnt_ray.plan.setup import ResolvedSetup, SetupResolver
from gptnt_ray.plan.stored import spec_of
from gptnt_ray.players.outside import OutsideSeat, OutsideSeats, Sampled
from gptnt_ray.players.parsing.moves import marks_of, reworded
from gptnt_ray.results.folder import Archive
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.replay import ingredients_of, rules_of
from gptnt_ray.simulator.modules import MODULE_TYPES
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.system.blocking import run_to_end


class Exchange(NamedTuple):
    """A stored step, and a request for it that is followed by its reply."""

    step: Step
    messages: list[SentMessage]


class UnusableGameError(Exception):
    """A game gives no examples. The message goes on from "games that"."""


class Rewriter:
    """Plays stored moves again with one model in the seats, under each game's own suite, rules and ablations."""

    def __init__(self, player: str, *, text_view: bool = False) -> None:
        with blamed("--as"):
            self._profile = read_player(PlayerSpec(player=player)).called_from_outside()
            if changing := {"speaker", "actor"} & {
                slot for each in self._profile.overrides for slot in each.parts.by_slot
            }:
                raise InputError(f"its {min(changing)} would change the stored commands. Give the player without it.")
        self._for_other_roles = read_player(PlayerSpec(player="reference"))
        self._added: set[Ablation] = {"text-view"} if text_view else set()
        self._seats = OutsideSeats()
        self.notes: dict[str, None] = {}
        self._setups: dict[tuple[Archive, str], ResolvedSetup] = {}

    def exchanges(
        self, game: StoredGame, archive: Archive, roles: Collection[PlayerRole]
    ) -> Mapping[PlayerRole, list[Exchange]]:
        """Give the turns of these roles, or raise UnusableGameError."""
        if game.setup.backend != "simulator":
            raise UnusableGameError("were played on the real game, which cannot be drawn again")
        if unknown_types := sorted(set(game.mission.components) - MODULE_TYPES.keys()):
            advice = "Name a player from the file that adds it, as in my_module:player."
            raise InputError(f"--as: game {game.game_id} has the module type {unknown_types[0]}. {advice}")
        if (key := (archive, game.setup.setup_id)) not in self._setups:
            with blamed("--as", f"game {game.game_id}"):
                self._setups[key] = self._resolved(game, archive, roles)
        try:
            return run_to_end(self._replayed(game, self._setups[key], roles))
        except SeatError as fault:
            raise InputError(f"--as: game {game.game_id}: {fault}") from None

    def _resolved(self, game: StoredGame, archive: Archive, roles: Collection[PlayerRole]) -> ResolvedSetup:
        run, latency = archive.record.manifest, ingredients_of(game, archive.record).get("latency")
        ablations = self._added.union(filter(None, (game.setup.ablation or "").split("+")))
        texts = {key: run[key] for key in ("prompts", "manual") if run.get(key)}
        for key, path in texts.items():
            self.notes[f"The latest run in {archive.folder.name} has `{key}: {path}`, so all its rows have that."] = (
                None
            )
        stated = {
            **texts,
            "manual_rules": run.get("manual_rules"),
            "clock": {"kind": "tokens", **latency} if latency else "model",
            "conditions": {"as played": {"ablation": sorted(ablations)}},
        }
        resolver = SetupResolver(validated(PlaySettings, stated, archive.folder.name), archive.folder.name)
        condition = replace(resolver.conditions[0], rules=rules_of(game, archive.record))
        profiles = {role: self._profile if role in roles else self._for_other_roles for role in get_args(PlayerRole)}
        spec, missions = spec_of(game)
        return resolver.resolve_setup(spec, profiles, condition, missions)

    async def _replayed(
        self, game: StoredGame, setup: ResolvedSetup, roles: Collection[PlayerRole]
    ) -> dict[PlayerRole, list[Exchange]]:
        simulator = Simulator(game.mission, setup.rules)
        env, seats = Env(setup.episode(game.mission), simulator), {r: self._seats.seat(setup.players[r]) for r in roles}
        exchanges: dict[PlayerRole, list[Exchange]] = {role: [] for role in roles}
        for step, is_end in _beginnings_and_ends(game.plays[-1].steps, is_sync=game.setup.clock == "step"):
            role, reply = step.role, step.as_reply()
            await simulator.run_until(step.game_time if is_end else step.observed_at)
            if is_end:
                await (env.step if game.setup.clock == "step" else env.apply)(role, reply)
                continue
            if step.state not in (None, to_jsonable_python(await simulator.state())):
                raise UnusableGameError("do not replay as recorded")
            turn = await env.observe(role)
            if role in seats:
                exchanges[role].append(await _rewritten(step, turn, seats[role], simulator))
        return exchanges


async def _rewritten(step: Step, turn: Turn, seat: OutsideSeat, simulator: Simulator) -> Exchange:
    """Have a seat take a stored turn. The step gains any errors that it has in its new form."""
    reply, seen, capabilities = step.as_reply(), await seat.ask(turn), seat.config.capabilities
    if capabilities.interaction_location_method == "set-of-marks":
        reply = _on_a_mark(reply, seen, simulator)
    errors = (await seat.answer(Sampled(reworded(reply, marks_of(seen), capabilities)))).errors
    if step.action and not reply.move:
        errors += (AIResponseErrorType.invalid_som_location.value,)
    return Exchange(step.model_copy(update={"errors": step.errors + errors}), seat.conversation)


def _beginnings_and_ends(steps: Sequence[Step], *, is_sync: bool) -> Iterator[tuple[Step, bool]]:
    """Give each turn twice, in the order in which things happened: when it begins, and when it takes effect."""
    turns = [step for step in steps if not step.is_reflection]
    waiting = turns[::-1] if is_sync else sorted(turns, key=_start, reverse=True)
    for step in turns:
        while waiting and (
            waiting[-1] is step
            or (not is_sync and (_start(waiting[-1]) < _start(step) or waiting[-1].observed_at < step.game_time))
        ):
            yield waiting.pop(), False
        yield step, True


def _start(step: Step) -> tuple[float, PlayerRole, int]:
    return step.observed_at, step.role, step.step


def _on_a_mark(reply: Reply, turn: Turn, simulator: Simulator) -> Reply:
    """Move a click to the mark of what it hit, which need not be the nearest. With no such mark it becomes a wait."""
    if not (reply.move and reply.move.location):
        return reply
    hit_by = simulator.referee.hit_by
    hit = hit_by(reply.move.location) if reply.hit is None else reply.hit
    point = next((point for point in marks_of(turn).values() if hit_by(point) == hit), None)
    return replace(reply, move=reply.move.model_copy(update={"location": point}) if point else None)

"""One game in which some seats are answered from outside. Any others are played as in a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Self

from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.env import Env
from gptnt_ray.episode.events import Answer
from gptnt_ray.episode.journal import Journal
from gptnt_ray.episode.oracle import OracleSeat
from gptnt_ray.episode.spec import Seat
from gptnt_ray.episode.turns import CutShortError, Turns
from gptnt_ray.game.chat import ChatMessage
from gptnt_ray.game.game import Outcome
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import PlayerRole, Reply, SeatError
from gptnt_ray.plan.setup import ResolvedSetup
from gptnt_ray.players.outside import OutsideSeats
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.sdk.playing import GameFailedError
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.system.blocking import run_in_kept_loop
from gptnt_ray.training.rewards import Tally, Weights


class Sampled(str):
    """A reply's text, with what its sampler knows of it. As in a run, one that was cut off costs the turn."""

    input_tokens: int | None
    output_tokens: int | None
    is_cut_off: bool

    def __new__(
        cls, text: str, input_tokens: int | None = None, output_tokens: int | None = None, *, is_cut_off: bool = False
    ) -> Self:
        if not isinstance(text, str):
            raise InputError(f"an action is the text of a model's reply, and this is {text!r:.200}.")
        for count in (input_tokens, output_tokens):
            if count is not None and not (hasattr(count, "__index__") and count >= 0):
                raise InputError(f"a count of tokens is a whole number from 0, and this is {count!r:.200}.")
        sampled = super().__new__(cls, text)
        sampled.input_tokens, sampled.output_tokens = (n and int(n) for n in (input_tokens, output_tokens))
        sampled.is_cut_off = is_cut_off
        return sampled


@dataclass(frozen=True)
class Seating:
    """What all the games of one environment share: who is answered from outside, the seats' makers and the reward."""

    agents: tuple[PlayerRole, ...]
    weights: Weights
    outside: OutsideSeats
    partners: SeatFactory


class Rollout:
    """A game that stops at each turn of an outside seat. Make one with `begin`."""

    def __init__(self, seating: Seating, setup: ResolvedSetup, mission: KtaneMissionSpec, journal: Journal) -> None:
        self._seating, self._setup, self.mission = seating, setup, mission
        self._game = Simulator(mission, setup.rules)
        self._env, self._tally = Env(setup.episode(mission), self._game, journal), Tally(self._game)
        self._outside = {role: seating.outside.seat(setup.players[role]) for role in seating.agents}
        seats: dict[PlayerRole, Seat] = {
            role: self._outside[role].seat if role in self._outside else seating.partners.seat(config)
            for role, config in setup.players.items()
        }
        if self._env.spec.has_oracle:
            seats["expert"] = OracleSeat(self._game, takes_turns=setup.clock == "step")
        self._turns = Turns(self._env, seats)
        self._given: list[Sampled] = []
        self._is_whole = True
        self.role: PlayerRole | None = None
        """Whose reply is awaited. It is None once the game is over."""
        self.outcome: Outcome | None = None

    @classmethod
    async def begin(
        cls, seating: Seating, setup: ResolvedSetup, mission: KtaneMissionSpec, journal: Journal | None = None
    ) -> Self:
        """Deal the bomb, and play up to the first turn of an outside seat."""
        try:
            rollout = cls(seating, setup, mission, journal or Journal())
        except SeatError as fault:
            raise GameFailedError(fault.message, []) from None
        with rollout._changing():
            await rollout._play_on()
        return rollout

    async def step(self, action: object) -> None:
        """Answer the open turn, and play on to the next. Raises GameFailedError after a fault, as of a partner."""
        self._check_is_whole()
        if (role := self.role) is None:
            raise InputError(f"the game is over ({self.outcome}), so it takes no more steps. Call reset().")
        text = action if isinstance(action, Sampled) else Sampled(action)  # type: ignore[arg-type]
        with self._changing():
            with self._turns.blaming(role):
                counts = text.input_tokens, text.output_tokens
                reply = await self._outside[role].answer(str(text), *counts, is_cut_off=text.is_cut_off)
            self._given.append(text)
            self._tally.bad_replies[role] += bool(reply.errors)
            await self._env.step(role, reply)
            await self._play_on()

    def messages(self, role: PlayerRole) -> list[ChatMessage]:
        """Give the request of a player's open turn, or else their last one with its reply."""
        return [message.as_chat() for message in self._outside[role].conversation]

    def score(self, role: PlayerRole) -> float:
        """Give the sum of a player's rewards so far."""
        weights = vars(self._seating.weights)
        return sum(weights[name] * total for name, total in self._tally.parts(role).items())

    async def info(self, role: PlayerRole) -> dict[str, Any]:
        """Give what no player is shown, and what became of this one's last reply."""
        return (await self.infos())[role]

    async def infos(self) -> dict[PlayerRole, dict[str, Any]]:
        """Give that for each outside seat."""
        both = {
            "mission": self.mission.mission_key,
            "rules": self._game.bomb.rules.name,
            "state": await self._game.state(),
            "correct_moves": [*self._game.referee.correct_moves()],
            "outcome": self.outcome,
        }
        return {role: both | self._own_info(role) for role in self._outside}

    async def copy(self) -> "Rollout":
        """Make a game in the same state, by going through this one's replies again. No model is called."""
        self._check_is_whole()
        answers = (event.model_copy(deep=True) for event in self._env.journal.events if isinstance(event, Answer))
        twin = await self.begin(self._seating, self._setup, self.mission, Journal(answers))
        for text in self._given:
            await twin.step(text)
        return twin

    def __deepcopy__(self, memo: object) -> "Rollout":
        return run_in_kept_loop(self.copy())

    def _own_info(self, role: PlayerRole) -> dict[str, Any]:
        last = self._env.journal.episode.steps.get((role, self._env.steps_taken[role]))
        errors = [*last.errors] if last else []
        return {"grade": last and last.grade, "errors": errors, "reward_parts": self._tally.parts(role)}

    async def _play_on(self) -> None:
        env, turns = self._env, self._turns
        while role := await env.next_role():
            self._tally.note()
            await turns.notify_hooks()
            if role in self._outside:
                with turns.blaming(role):
                    await self._outside[role].ask(await env.observe(role))
                self.role = role
                return
            await env.step(role, await self._partners_reply(role))
        self._tally.note()
        turns.check_is_scored(outcome := await env.announce_end())
        await turns.notify_hooks()
        self.role, self.outcome = None, outcome

    async def _partners_reply(self, role: PlayerRole) -> Reply:
        if role not in self._setup.players:  # the oracle says the same in a copy, so nothing need be recorded
            return await self._turns.seats[role].take_turn(await self._env.observe(role))
        began = perf_counter()
        turn, asked = await self._turns.begin(role)
        self._turns.record_asked(turn, asked)
        return await self._turns.reply(role, turn, began)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Keep a game that was left in the middle of a step from being played on."""
        self._is_whole = False
        try:
            yield
        except CutShortError as error:
            raise GameFailedError(error.failure.message, [*self._env.journal.episode.steps.values()]) from None
        self._is_whole = True

    def _check_is_whole(self) -> None:
        if not self._is_whole:
            raise InputError("this game's last step has not ended, or was cut short. Call reset().")

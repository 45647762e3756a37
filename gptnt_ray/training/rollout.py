"""One game in which some seats are answered from outside. Any others are played as in a run."""

from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, Self, TypeVar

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
from gptnt_ray.game.record import TurnRecord
from gptnt_ray.game.seat import PlayerRole, Reply, SeatError
from gptnt_ray.plan.setup import ResolvedSetup
from gptnt_ray.players.outside import OutsideSeats, Sampled
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.sdk.playing import GameFailedError
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.system.blocking import run_in_shared_loop, run_without_loop
from gptnt_ray.training.rewards import Tally, Weights

T = TypeVar("T")


@dataclass
class Seating:
    """What all the games of one environment share: who is answered from outside, the reward and the seats' makers."""

    agents: tuple[PlayerRole, ...]
    weights: Weights
    needs_loop: bool
    """Whether a game may have to wait, for a model or for a user's part."""
    outside: OutsideSeats = field(default_factory=OutsideSeats)
    partners: SeatFactory = field(default_factory=SeatFactory)

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a game's coroutine from plain code, in any thread."""
        return run_in_shared_loop(work) if self.needs_loop else run_without_loop(work)

    def __reduce__(self) -> tuple[Any, ...]:
        return Seating, (self.agents, self.weights, self.needs_loop)  # another process makes its own clients


@dataclass
class _Past:
    """All that has been said in a game, from which it can be played again with no model and no chance."""

    answers: list[Answer] = field(default_factory=list)
    given: list[Sampled] = field(default_factory=list)
    records: dict[PlayerRole, dict[int, TurnRecord]] = field(default_factory=dict)


class Rollout:
    """A game that stops at each turn of an outside seat. Make one with `begin`."""

    def __init__(self, seating: Seating, setup: ResolvedSetup, mission: KtaneMissionSpec, past: _Past) -> None:
        self._seating, self._setup, self.mission = seating, setup, mission
        self._game = Simulator(mission, setup.rules)
        self._env = Env(setup.episode(mission), self._game, Journal(past.answers))
        self._tally = Tally(self._game, seating.weights)
        self._outside = {role: seating.outside.seat(setup.players[role]) for role in seating.agents}
        for role, records in past.records.items():
            self._outside[role].records = records
        seats: dict[PlayerRole, Seat] = {
            role: self._outside[role].seat if role in self._outside else seating.partners.seat(config)
            for role, config in setup.players.items()
        }
        if self._env.spec.has_oracle:
            seats["expert"] = OracleSeat(self._game, takes_turns=setup.clock == "step")
        self._turns = Turns(self._env, seats)
        self._given: list[Sampled] = []
        self._errors: dict[PlayerRole, list[tuple[str, ...]]] = {role: [] for role in seating.agents}
        """Those of each reply so far."""
        self._truth: dict[str, Any] = {}
        self._truth_moment: object = None
        self._is_between_steps = True
        self.role: PlayerRole | None = None
        """Whose reply is awaited. It is None once the game is over."""
        self.outcome: Outcome | None = None

    @classmethod
    async def begin(
        cls, seating: Seating, setup: ResolvedSetup, mission: KtaneMissionSpec, past: _Past | None = None
    ) -> Self:
        """Deal the bomb, and play up to the first turn of an outside seat."""
        try:
            rollout = cls(seating, setup, mission, past or _Past())
        except SeatError as fault:
            raise GameFailedError(fault.message, []) from None
        with rollout._changing():
            await rollout._play_on()
        return rollout

    async def step(self, action: object) -> None:
        """Answer the open turn, and play on to the next. Raises GameFailedError after a fault, as of a partner."""
        self._check_is_between_steps()
        if (role := self.role) is None:
            raise InputError(f"the game is over ({self.outcome}), so it takes no more steps. Call reset().")
        text = action if isinstance(action, Sampled) else Sampled(action)  # type: ignore[arg-type]
        with self._changing():
            with self._turns.blaming(role):
                reply = await self._outside[role].answer(text)
            self._given.append(text)
            self._errors[role].append(reply.errors)
            self._tally.bad_replies[role] += bool(reply.errors)
            await self._env.step(role, reply)
            await self._play_on()

    def messages(self, role: PlayerRole) -> list[ChatMessage]:
        """Give the request of a player's open turn, or else their last one with its reply."""
        return [message.as_chat() for message in self._outside[role].conversation]

    def score(self, role: PlayerRole) -> float:
        """Give the sum of a player's rewards so far."""
        return self._tally.score(role)

    async def info(self, role: PlayerRole) -> dict[str, Any]:
        """Give what no player is shown, and what became of this one's last reply."""
        return (await self.infos())[role]

    async def infos(self) -> dict[PlayerRole, dict[str, Any]]:
        """Give that for each outside seat."""
        if (moment := (self._game.seconds, self._env.steps_taken["defuser"], self.outcome)) != self._truth_moment:
            self._truth_moment = moment  # an Expert's turn leaves the bomb as it was
            self._truth = {
                "mission": self.mission.mission_key,
                "rules": self._game.bomb.rules.name,
                "state": await self._game.state(),
                "correct_moves": [*self._game.referee.correct_moves()],
                "outcome": self.outcome,
            }
        return {role: self._truth | self._own_info(role) for role in self._outside}

    def __reduce__(self) -> tuple[Any, ...]:
        return _played_again, (self._seating, self._setup, self.mission, self._past())

    def __deepcopy__(self, memo: object) -> "Rollout":
        return _played_again(self._seating, self._setup, self.mission, self._past())

    def _past(self) -> _Past:
        self._check_is_between_steps()
        answers = [event.model_copy(deep=True) for event in self._env.journal.events if isinstance(event, Answer)]
        return _Past(answers, [*self._given], {role: {**seat.records} for role, seat in self._outside.items()})

    def _own_info(self, role: PlayerRole) -> dict[str, Any]:
        by_reply = self._errors[role]
        last = self._env.journal.episode.steps.get((role, len(by_reply)))  # none while it is on its way
        errors = [*by_reply[-1]] if by_reply else []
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
        self._is_between_steps = False
        try:
            yield
        except CutShortError as error:
            raise GameFailedError(error.failure.message, [*self._env.journal.episode.steps.values()]) from None
        self._is_between_steps = True

    def _check_is_between_steps(self) -> None:
        if not self._is_between_steps:
            raise InputError("this game's last step has not ended, or was cut short. Call reset().")


def _played_again(seating: Seating, setup: ResolvedSetup, mission: KtaneMissionSpec, past: _Past) -> Rollout:
    async def play() -> Rollout:
        rollout = await Rollout.begin(seating, setup, mission, past)
        for text in past.given:
            await rollout.step(text)
        return rollout

    return seating.wait_for(play())

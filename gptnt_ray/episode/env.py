"""One game between its seats: who is told what, and the record of it. The loops decide when."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from time import perf_counter

from gptnt_ray._version import __version__
from gptnt_ray.episode.journal import (
    EpisodeResult,
    Event,
    Failure,
    GameEnd,
    GameStart,
    Message,
    ModuleResult,
    Notify,
    Step,
    Strike,
)
from gptnt_ray.episode.retrying import Admit, ClockStopper, Retrier
from gptnt_ray.game.game import Game, graded_move
from gptnt_ray.game.inputs import KtaneGameplayInput
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import PlayerProtocol, PlayerRole, Reply, Seat, SeatError, Turn
from gptnt_ray.game.state import BombState, Outcome, outcome_of


@dataclass(frozen=True)
class Participant:
    seat: Seat
    protocol: PlayerProtocol
    sight: ObservationConfig
    retries: int = 0
    admit: Admit | None = None
    is_human: bool = False
    notify: Notify | None = None


@dataclass(frozen=True)
class Answer:
    """A reply that has not yet reached the game or the partner."""

    role: PlayerRole
    reply: Reply
    observed_at: float
    state: BombState | None = None
    harness_seconds: float = 0
    correct_moves: tuple[str, ...] | None = None


class MatchError(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class Match:
    def __init__(
        self, game: Game, participants: Mapping[PlayerRole, Participant], mission: KtaneMissionSpec | None = None
    ) -> None:
        """Hooks are told of `mission`."""
        self.game = game
        self._started_at = datetime.now(UTC)
        self.roles = sorted(participants)  # the Defuser comes first
        self.humans = {role for role, each in participants.items() if each.is_human}
        self._participants = participants
        self._retriers = {role: Retrier(each.retries, each.admit) for role, each in participants.items()}
        self._inboxes: dict[PlayerRole, list[str]] = {role: [] for role in self.roles}
        self._feedback: dict[PlayerRole, list[str]] = {role: [] for role in self.roles}
        self._turns_taken = dict.fromkeys(self.roles, 0)
        self._steps: list[Step] = []
        self._latest_state: BombState | None = None
        self._struck: list[int] = []
        self._solved_at: dict[int, float] = {}
        self._news: dict[PlayerRole, list[Event]] = {
            role: [GameStart(mission, role)] if mission else [] for role in self.roles if participants[role].notify
        }

    async def outcome(self) -> Outcome | None:
        return outcome_of(await self._state())

    async def ask(self, role: PlayerRole, stop_clock: ClockStopper | None = None) -> Answer:
        await self._pass_on_news()
        began, observed_at, participant = perf_counter(), self.game.seconds, self._participants[role]
        is_defuser = role == "defuser"
        state = await self._state() if is_defuser else None
        correct_moves = self.game.referee.correct_moves() if is_defuser and self.game.referee else None
        turn = Turn(
            messages=tuple(self._inboxes[role]),
            observation=await self.game.observe(participant.sight) if is_defuser else None,
            action_feedback=" ".join(self._feedback[role]) or None,
        )
        self._inboxes[role].clear()
        self._feedback[role].clear()
        try:
            reply, lost = await self._retriers[role].call(lambda: participant.seat.take_turn(turn), stop_clock)
        except SeatError as fault:
            raise MatchError(Failure(message=fault.message, remedy=fault.remedy, role=role)) from fault
        reply = replace(reply, waited_seconds=reply.waited_seconds + lost)
        harness_seconds = max(0, perf_counter() - began - reply.waited_seconds - reply.model_seconds)
        return Answer(role, reply, observed_at, state, harness_seconds, correct_moves)

    async def deliver(self, answer: Answer) -> None:
        reply, before = answer.reply, await self._state()
        too_late = outcome_of(before) is not None
        step = self._record(answer, too_late=too_late)
        self._announce(step, to=answer.role)
        if too_late:
            return
        if reply.message is not None:
            self._announce(Message(answer.role, reply.message, self.game.seconds))
            for role in self.roles:
                if role != answer.role:
                    self._inboxes[role].append(reply.message)
        grade = await graded_move(self.game, reply.move)
        step.grade = grade if answer.role == "defuser" else None
        if reply.move is not None:
            self._give_feedback(reply.move, before, await self._state())

    async def announce_end(self, outcome: Outcome) -> None:
        self._announce(GameEnd(outcome, len((await self._state())["strikes"]), self.game.seconds))
        await self._pass_on_news()

    async def reflect(self, outcome: Outcome) -> None:
        async def reflection(role: PlayerRole) -> Answer:
            try:
                reply, _ = await self._retriers[role].call(lambda: self._participants[role].seat.reflect(outcome))
            except SeatError as fault:  # the game is over, and its result stands
                reply = Reply("send_message", message="<error>", raw_output=fault.message, errors=("server_error",))
            return Answer(role, reply, self.game.seconds)

        for answer in await asyncio.gather(*map(reflection, self.roles)):
            self._record(answer, is_reflection=True)

    def record(self, failure: Failure | None = None) -> EpisodeResult:
        """From the latest state that was read, since a game that has failed can give no other."""
        state = self._latest_state
        seen = self.game.referee.edgework_seen() if self.game.referee else None
        modules = [
            ModuleResult(
                module=module["name"],
                solved=module["isSolved"],
                strikes=self._struck.count(index),
                seconds_to_solve=self._solved_at.get(index),
                edgework_seen=seen[index] if seen else None,
            )
            for index, module in enumerate(state["modules"] if state else ())
        ]
        return EpisodeResult(
            outcome=outcome_of(state) if state and not failure else None,
            failure=failure,
            started_at=self._started_at,
            release=__version__,
            retries=sum(retrier.count for retrier in self._retriers.values()),
            sight=self._participants["defuser"].sight,
            steps=self._steps,
            modules=modules,
            final_state=state,
        )

    async def _state(self) -> BombState:
        """Strikes and solves are credited whenever they are first seen: in the real game some come late."""
        state = await self.game.state()
        before = self._latest_state or state
        for count, name in enumerate(state["strikes"][len(before["strikes"]) :], len(before["strikes"]) + 1):
            self._announce(Strike(name, count, self.game.seconds))
            # The state names only the type, so of two alike the one in focus is taken. A needy one is not listed.
            if alike := [index for index, module in enumerate(before["modules"]) if module["name"] == name]:
                self._struck.append(max(alike, key=lambda index: before["modules"][index]["inFocus"]))
        for index, module in enumerate(state["modules"]):
            if module["isSolved"]:
                self._solved_at.setdefault(index, self.game.seconds)
        self._latest_state = state
        return state

    def _announce(self, event: Event, to: PlayerRole | None = None) -> None:
        for role, news in self._news.items():
            news += [event] if to in (None, role) else []

    async def _pass_on_news(self) -> None:
        for role in self._news:
            news, self._news[role] = self._news[role], []
            if news and (notify := self._participants[role].notify):
                try:
                    await notify(news)
                except SeatError as fault:
                    raise MatchError(Failure(message=fault.message, remedy=fault.remedy, role=role)) from fault

    def _give_feedback(self, move: KtaneGameplayInput, before: BombState, after: BombState) -> None:
        modules = zip(before["modules"], after["modules"], strict=True)
        effects = ["caused a strike"] * (len(after["strikes"]) > len(before["strikes"]))
        effects += ["solved a module"] * any(new["isSolved"] and not old["isSolved"] for old, new in modules)
        report = f"The Defuser's action '{move.action}' {' and '.join(effects) or 'caused no strike and no solve'}."
        for role, participant in self._participants.items():
            if participant.protocol.receive_feedback_after_action:
                self._feedback[role].append(report)

    def _record(self, answer: Answer, *, too_late: bool = False, is_reflection: bool = False) -> Step:
        reply, move = answer.reply, answer.reply.move
        self._turns_taken[answer.role] += 1
        self._steps.append(
            Step(
                role=answer.role,
                step=self._turns_taken[answer.role],
                observed_at=answer.observed_at,
                game_time=self.game.seconds,
                kind=reply.kind,
                action=str(move.action) if move else None,
                location=reply.location,
                x=move.location.x_pos if move and move.location else None,
                y=move.location.y_pos if move and move.location else None,
                message=reply.message,
                thoughts=reply.thoughts,
                raw_output=reply.raw_output,
                errors=reply.errors,
                is_reflection=is_reflection,
                too_late=too_late,
                **vars(reply.usage),
                turns_dropped=reply.turns_dropped,
                model_seconds=reply.model_seconds,
                harness_seconds=answer.harness_seconds,
                waited_seconds=reply.waited_seconds,
                calls_in_flight=reply.calls_in_flight,
                state=answer.state,
                correct_moves=answer.correct_moves,
            )
        )
        return self._steps[-1]

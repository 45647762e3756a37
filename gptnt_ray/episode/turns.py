"""Get each turn's reply: from the journal if it is there, and otherwise from the seat."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter, time

from gptnt_ray.episode.env import Env
from gptnt_ray.episode.events import REFLECTION, Answer, Asked, Failure, GameStart, HookEvent, Retries, Step, TurnId
from gptnt_ray.episode.spec import Seat
from gptnt_ray.episode.unanswered import is_unanswered, take_back_unanswered
from gptnt_ray.game.game import GameError, Outcome
from gptnt_ray.game.record import name_of_block
from gptnt_ray.game.seat import PlayerRole, Reply, SeatError, SeatLostError, Turn

Ask = Callable[[Turn], Awaitable[Reply]]
_OUTAGE_WAIT_S = 1
_REJECTIONS_WAITED_OUT = 10  # beyond that, the request itself is at fault


class CutShortError(Exception):
    """Carries a Failure out of the turn loop."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def answer_of(turn: TurnId, given: Reply | SeatError) -> Answer | None:
    """Give the event for what a seat answered, or None for a fault that left nothing to keep."""
    reply = None if isinstance(given, SeatError) else replace(given, record=None)
    if not (reply or given.record):
        return None
    return Answer(role=turn[0], step=turn[1], reply=reply, record=given.record, at=time())


class Turns:
    """Passes an Env's turns and announcements to its seats. Each reply is in the journal before it is given back."""

    def __init__(self, env: Env, seats: Mapping[PlayerRole, Seat]) -> None:
        self.seats = seats
        self._env, self._journal = env, env.journal
        with_hooks = (role for role, seat in sorted(env.spec.seats.items()) if seat.has_hooks)
        episode = env.journal.episode
        are_all_told = episode.end and not env.spec.people  # only a person's result is recorded before that
        not_told_all = (role for role in with_hooks if not (are_all_told or (role, REFLECTION) in episode.asked))
        self._told: dict[PlayerRole, int | None] = dict.fromkeys(not_told_all)
        """How many announcements each seat's hooks have been told of."""

    async def begin(self, role: PlayerRole) -> tuple[Turn, Asked]:
        """Begin a player's turn, and give the event that says so."""
        env = self._env
        observed_at, steps_before, at = env.game.seconds, env.steps_taken.total(), time()
        turn = await env.observe(role)
        return turn, Asked(role=role, step=turn.step, observed_at=observed_at, steps_before=steps_before, at=at)

    async def begin_unless_over(self, role: PlayerRole) -> tuple[Turn, Asked] | None:
        """Begin a turn of a running game, or give None if that has just ended."""
        try:
            return await self.begin(role)
        except GameError:
            if await self._env.outcome():  # it has no more frames to give
                return None
            raise

    def record_asked(self, turn: Turn, asked: Asked) -> None:
        """Record that a turn has begun, and keep its frames. Those of a recorded turn make up for any that are lost."""
        if self._journal.sink and turn.observation:
            asked.frames = tuple(map(name_of_block, turn.observation.frames))
            if self._env.spec.keeps_frames:
                self._journal.sink.keep(dict(zip(asked.frames, turn.observation.frames, strict=True)))
        if (asked.role, asked.step) not in self._journal.episode.asked:
            self._journal.append(asked)

    async def reply(self, role: PlayerRole, turn: Turn, began: float, ask: Ask | None = None) -> Reply:
        """Give the reply to a turn that began at the `perf_counter` reading `began`. `ask` stands in for the seat."""
        recorded = self._journal.episode.answers.get((role, turn.step))
        turn = replace(turn, record=recorded.record if recorded else None)
        with self.blaming(role, turn.step):
            if recorded and recorded.reply:
                await self.seats[role].recall(turn, recorded.reply, recorded.recall)
                return recorded.reply
            reply = await (ask(turn) if ask else self.take_patiently(role, turn))
        reply = self.recorded((role, turn.step), reply, began)
        if is_unanswered(reply):
            self._check_is_answered(role, is_over=False)
        return reply

    def check_is_scored(self, outcome: Outcome) -> None:
        """End the episode, with no score, if a model has answered no turn of it. A person's win always stands."""
        if not (self._env.spec.people and outcome == "solved"):
            for role in self._env.roles:
                self._check_is_answered(role, is_over=True)

    async def record_end(self, people: Iterable[PlayerRole] = ()) -> None:
        """Record the result of a bomb that has ended, if that is still to do, and tell it to these people."""
        outcome = await self._env.outcome()
        assert outcome is not None
        if not self._journal.episode.end:
            self.check_is_scored(outcome)
            await self._env.end()
        for role in people:
            await self.reflection(role, outcome)

    def _check_is_answered(self, role: PlayerRole, *, is_over: bool) -> None:
        """End the episode, with no score, if a model's turns come back blocked or empty."""
        is_model = role in self._env.spec.seats and self._env.spec.seats[role].kind == "model"
        if self._journal.episode.end or not is_model:
            return
        if failure := take_back_unanswered(self._journal, role, self._env.spec.people_roles, is_over=is_over):
            raise CutShortError(failure)

    def recorded(self, turn: TurnId, reply: Reply, began: float) -> Reply:
        """Record a reply, with the time that the harness took over it."""
        remainder = perf_counter() - began - reply.waited_seconds - reply.model_seconds
        self._record(turn, reply := replace(reply, harness_seconds=max(0, remainder)))
        return reply

    def waits_out(self, fault: SeatError) -> bool:
        """Say whether to stand still and ask again, however long it takes, since the game could not be restored."""
        return fault.action == "retry" and not self._env.spec.is_restorable

    async def take_patiently(self, role: PlayerRole, turn: Turn) -> Reply:
        """Ask a seat while the game stands still, and ask again after any fault that is waited out."""
        began, waited, rejections = perf_counter(), 0.0, 0
        while True:
            try:
                reply = await self.seats[role].take_turn(turn)
                return replace(reply, waited_seconds=reply.waited_seconds + waited)
            except SeatError as fault:
                is_rejection = fault.action == "resume" and not isinstance(fault, SeatLostError)
                rejections += is_rejection
                is_tried_again = is_rejection and rejections <= _REJECTIONS_WAITED_OUT
                if not (self.waits_out(fault) or (is_tried_again and not self._env.spec.is_restorable)):
                    raise
                self.count_retries(fault.retries + 1)
            await asyncio.sleep(_OUTAGE_WAIT_S)
            waited = perf_counter() - began

    async def reflection(self, role: PlayerRole, outcome: Outcome) -> Reply:
        """Give a player's reflection. A provider's fault takes its place, since the result stands without it."""
        if (recorded := self._journal.episode.answers.get((role, REFLECTION))) and recorded.reply:
            return recorded.reply
        self._journal.append(Asked(role=role, step=REFLECTION, at=time()))
        with self.blaming(role, REFLECTION):
            try:
                reply = await self.seats[role].reflect(outcome)
            except SeatError as fault:
                if self._env.spec.is_restorable and (fault.action == "pause" or isinstance(fault, SeatLostError)):
                    raise
                failed = Reply("send_message", message="<error>", raw_output=fault.message, errors=("server_error",))
                reply = replace(failed, retries=fault.retries, record=fault.record)
        self._record((role, REFLECTION), reply)
        return reply

    async def notify_hooks(self) -> None:
        """Tell each seat's hooks what is new. Its partner's steps are left out."""
        for role in self._told:
            told, self._told[role] = self._told[role], len(self._env.announcements)
            events: list[HookEvent] = [GameStart(self._env.spec.mission, role)] if told is None else []
            news = self._env.announcements[told or 0 :]
            events += [event for event in news if not isinstance(event, Step) or event.role == role]
            if events:
                with self.blaming(role):
                    await self.seats[role].notify(events)

    def count_retries(self, number: int) -> None:
        """Record calls that were made again."""
        if number:
            self._journal.append(Retries(number=number))

    def _record(self, turn: TurnId, given: Reply | SeatError) -> None:
        if answer := answer_of(turn, given):
            self._journal.answer(answer)
        self.count_retries(given.retries)

    @contextmanager
    def blaming(self, role: PlayerRole, step: int | None = None) -> Iterator[None]:
        """End the episode on a seat's fault, and keep what had been done of its turn."""
        try:
            yield
        except SeatError as fault:
            if step is not None and self._journal.episode.awaits((role, step)):
                self._record((role, step), fault)
            raise CutShortError(Failure(message=fault.message, remedy=fault.action, role=role)) from fault

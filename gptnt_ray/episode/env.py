"""One game, stepped from outside: whose turn it is, what that player observes, and what a reply does."""

import heapq
from collections import Counter, deque
from typing import Any

from pydantic_core import to_jsonable_python

from gptnt_ray.episode.clocks import BETWEEN_TURNS_MS
from gptnt_ray.episode.events import (
    COPIED_FROM_REPLY,
    Elapsed,
    End,
    GameEnd,
    HookEvent,
    Message,
    ModuleResult,
    Step,
    Strike,
)
from gptnt_ray.episode.journal import Journal
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.episode.unanswered import is_unanswered
from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.game import BombState, Game, GameError, Outcome, graded_move, outcome_of
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import PlayerRole, Reply, Turn

_DELIVER, _ASK = 0, 1  # at the same instant, a reply arrives before the next turn begins


class Env:
    """A game that is stepped from outside, and writes what happens to its journal. On the simulator it can be copied.

        while role := await env.next_role():
            await env.step(role, reply_to(await env.observe(role)))

    The wall clock has no turn order. There each player observes and then applies a reply at their own pace.
    """

    def __init__(self, spec: EpisodeSpec, game: Game, journal: Journal | None = None) -> None:
        """A step that `journal` already has is checked against it, and is not recorded again."""
        self.spec, self.game, self.journal = spec, game, journal or Journal()
        self.announcements: list[HookEvent] = []
        """What hooks may be told, in order."""
        self.steps_taken = Counter[PlayerRole]()
        self.roles: list[PlayerRole] = ["defuser", "expert"] if spec.has_oracle else sorted(spec.seats)
        self._inboxes: dict[PlayerRole, list[str]] = {role: [] for role in self.roles}
        self._feedback: dict[PlayerRole, list[str]] = {role: [] for role in self.roles}
        self._observed: dict[PlayerRole, dict[str, Any]] = {}
        self._strikes = Counter[int]()
        self._solved_at: dict[int, float] = {}
        self._latest_state: BombState | None = None
        self._read_at: float | None = None

        # On the virtual clocks a reply is given at once, and delivered when game time reaches it.
        self._now_ms = 0
        self._queue: list[tuple[int, int, PlayerRole]] = []
        self._counted: dict[PlayerRole, Usage] = {}
        self._undelivered: dict[PlayerRole, Reply] = {}
        self._defuser_starts = deque(spec.defuser_starts)
        for role in self.roles:
            self._schedule_turn(role, 0)

    @property
    def was_seen_to_end(self) -> bool:
        """Whether the game was over when its state was last read."""
        return bool(self._latest_state and outcome_of(self._latest_state))

    async def outcome(self) -> Outcome | None:
        """Say how the game ended, or None while it goes on."""
        return outcome_of(await self._state())

    async def next_role(self) -> PlayerRole | None:
        """Let time pass until someone is to answer, and say who. None means that the game is over."""
        if self.spec.clock == "step":
            return None if await self.outcome() else self.roles[self.steps_taken.total() % len(self.roles)]
        while self._queue:
            self._now_ms, event, role = self._queue[0]
            await self.game.run_until(self._now_ms / 1000)
            if event == _ASK and not await self.outcome():
                return role
            heapq.heappop(self._queue)
            if event == _DELIVER:
                await self.apply(role, self._undelivered.pop(role))
                self._schedule_turn(role, self._now_ms + BETWEEN_TURNS_MS)
        return None

    async def observe(self, role: PlayerRole) -> Turn:
        """Begin a player's turn, and give all that is new to them."""
        observed: dict[str, Any] = {"observed_at": self.game.seconds}
        observation = None
        if role == "defuser":
            observed["state"] = await self._state()
            observed["correct_moves"] = self.game.referee.correct_moves() if self.game.referee else None
            observation = await self.game.observe(self.spec.seats[role].observation)
        feedback = " ".join(self._feedback[role]) or None
        is_live, number = self.spec.clock == "wall", self.steps_taken[role] + 1
        turn = Turn(tuple(self._inboxes[role]), observation, feedback, is_live, step=number)
        self._observed[role], self._inboxes[role], self._feedback[role] = observed, [], []
        return turn

    async def step(self, role: PlayerRole, reply: Reply) -> None:
        """End the turn of the player that `next_role` named, and charge it to the bomb as the clock says."""
        if self.spec.clock == "step":
            await self.apply(role, reply)
            if role == "defuser":
                await self.game.step()
            return
        if reply.usage.is_counted and reply.usage.input_tokens:
            self._counted[role] = reply.usage
        # A reply that came with no count is charged as the last one that had any.
        usage = reply.usage if reply.usage.is_counted else self._counted.get(role, reply.usage)
        seconds = self.spec.latency.seconds(usage) if self.spec.latency else reply.model_seconds
        self._undelivered[role] = reply
        heapq.heapreplace(self._queue, (self._now_ms + round(seconds * 1000), _DELIVER, role))

    async def apply(self, role: PlayerRole, reply: Reply) -> None:
        """Deliver a reply's message and make its move, now. After the end it is only recorded."""
        before = await self._state()
        step = self._step_of(role, reply, too_late=outcome_of(before) is not None, **self._observed.pop(role))
        self.announcements.append(step)
        if step.too_late:
            self._record(step)
            return
        if reply.message is not None:
            self.announcements.append(Message(role, reply.message, self.game.seconds))
            for partner in set(self.roles) - {role}:
                self._inboxes[partner].append(reply.message)
        for person in self.spec.people_roles if is_unanswered(reply) else ():
            self._feedback[person].append(f"The {role.title()}'s reply was blocked or empty.")
        if reply.move and reply.move.location and self.game.referee:
            recorded = self.journal.episode.steps.get(step.turn_id, reply)
            step.hit = self.game.referee.hit_by(reply.move.location) if recorded.hit is None else recorded.hit
        grade = await graded_move(self.game, reply.move, step.hit)
        self._read_at = None if reply.move else self._read_at
        step.grade = grade if role == "defuser" else None
        self._record(step)
        if reply.move is not None:
            self._give_feedback(reply.move, before, await self._state())

    async def announce_end(self) -> Outcome:
        """Add the end of the bomb to the announcements, once it has come."""
        state = await self._state()
        outcome = outcome_of(state)
        assert outcome is not None
        self.announcements.append(GameEnd(outcome, len(state["strikes"]), self.game.seconds))
        return outcome

    async def end(self) -> None:
        """Record the bomb's last state, and with it the result."""
        state = await self._state()
        modules = [
            ModuleResult(module=each["name"], solved=each["isSolved"], strikes=self._strikes[position])
            for position, each in enumerate(state["modules"])
        ]
        seen = self.game.referee.edgework_seen() if self.game.referee else [None] * len(modules)
        for position, module in enumerate(modules):
            module.seconds_to_solve, module.edgework_seen = self._solved_at.get(position), seen[position]
        if self.spec.clock == "wall":  # there may be no step at the end, by which a resumed game would find it
            self.journal.append(Elapsed(seconds=self.game.seconds))
        self.journal.append(End(state=state, modules=modules))

    def add_reflection(self, role: PlayerRole, reply: Reply) -> None:
        """Record what a player says after the game."""
        self._record(self._step_of(role, reply, observed_at=self.game.seconds, is_reflection=True))

    def _record(self, step: Step) -> None:
        if (recorded := self.journal.episode.steps.get(step.turn_id)) is None:
            self.journal.append(step)
        elif (recorded.grade, _as_stored(recorded.state)) != (step.grade, _as_stored(step.state)):
            raise GameError(f"the {step.role.title()}'s step {step.step} does not go as it did before the pause.")

    def _schedule_turn(self, role: PlayerRole, time_ms: int) -> None:
        if role == "defuser" and self._defuser_starts:
            time_ms = round(self._defuser_starts.popleft() * 1000)
        heapq.heappush(self._queue, (time_ms, _ASK, role))

    async def _state(self) -> BombState:
        """Read the state. Strikes and solves are recorded when they are first seen: in the real game some come late."""
        if self.game.referee and self._latest_state and self._read_at == self.game.seconds:
            return self._latest_state  # the simulator changes only with time, or with a move
        state = await self.game.state()
        before, now = self._latest_state or state, self.game.seconds
        earlier = len(before["strikes"])
        for count, name in enumerate(state["strikes"][earlier:], earlier + 1):
            self.announcements.append(Strike(name, count, now))
            # The state names only the type, so of two alike the one in focus is taken. A needy one is not listed.
            if alike := [position for position, module in enumerate(before["modules"]) if module["name"] == name]:
                struck = max(alike, key=lambda position: before["modules"][position]["inFocus"])
                self._strikes[struck] += 1
        self._solved_at |= dict.fromkeys(_newly_solved(before, state), now)
        self._latest_state, self._read_at = state, now
        return state

    def _give_feedback(self, move: KtaneGameplayInput, before: BombState, after: BombState) -> None:
        effects = []
        if len(after["strikes"]) > len(before["strikes"]):
            effects.append("caused a strike")
        if _newly_solved(before, after):
            effects.append("solved a module")
        report = f"The Defuser's action '{move.action}' {' and '.join(effects) or 'caused no strike and no solve'}."
        for role, seat in self.spec.seats.items():
            if seat.protocol.receive_feedback_after_action:
                self._feedback[role].append(report)

    def _step_of(self, role: PlayerRole, reply: Reply, **facts: Any) -> Step:
        self.steps_taken[role] += 1
        point = reply.move.location if reply.move else None
        return Step(
            role=role,
            step=self.steps_taken[role],
            game_time=self.game.seconds,
            action=str(reply.move.action) if reply.move else None,
            x=point.x_pos if point else None,
            y=point.y_pos if point else None,
            **{name: getattr(reply, name) for name in COPIED_FROM_REPLY},
            **vars(reply.usage),
            **{"is_reflection": False, "too_late": False, "state": None, **facts},
        )


def _as_stored(state: BombState | None) -> Any:
    return to_jsonable_python(state)


def _newly_solved(before: BombState, after: BombState) -> list[int]:
    pairs = enumerate(zip(before["modules"], after["modules"], strict=False))
    return [position for position, (old, new) in pairs if new["isSolved"] and not old["isSolved"]]

"""One game, stepped from outside: whose turn it is, what that player observes, and what a reply does."""

import heapq
from collections import Counter, deque
from typing import Any

from gptnt_ray.episode.clocks import BETWEEN_TURNS_MS
from gptnt_ray.episode.journal import (
    COPIED_FROM_REPLY,
    Event,
    GameEnd,
    Journal,
    LastState,
    Message,
    ModuleChange,
    Step,
    Strike,
)
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.game import BombState, Game, Outcome, graded_move, outcome_of
from gptnt_ray.game.seat import PlayerRole, Reply, Turn

_DELIVER, _ASK = 0, 1  # at the same instant, a reply arrives before the next turn begins


class Env:
    """A game that is stepped from outside, and writes what happens to its journal. On the simulator it can be copied.

        while role := await env.next_role():
            await env.step(role, reply_to(await env.observe(role)))

    The wall clock has no turn order. There each player observes and then applies a reply at their own pace.
    """

    def __init__(self, spec: EpisodeSpec, game: Game) -> None:
        self.spec, self.game = spec, game
        self.journal = Journal(spec.seats["defuser"].observation)
        self.roles: list[PlayerRole] = ["defuser", "expert"] if spec.has_oracle else sorted(spec.seats)
        self._inboxes: dict[PlayerRole, list[str]] = {role: [] for role in self.roles}
        self._feedback: dict[PlayerRole, list[str]] = {role: [] for role in self.roles}
        self._observed: dict[PlayerRole, dict[str, Any]] = {}
        self._steps_taken = Counter[PlayerRole]()
        self._latest_state: BombState | None = None

        # On the virtual clocks a reply is given at once, and delivered when game time reaches it.
        self._now_ms = 0
        self._queue: list[tuple[int, int, PlayerRole]] = []
        self._undelivered: dict[PlayerRole, Reply] = {}
        self._defuser_starts = deque(spec.defuser_starts)
        for role in self.roles:
            self._schedule_turn(role, 0)

    async def outcome(self) -> Outcome | None:
        """Say how the game ended, or None while it goes on."""
        return outcome_of(await self._state())

    async def next_role(self) -> PlayerRole | None:
        """Let time pass until someone is to answer, and say who. None means that the game is over."""
        if self.spec.clock == "step":
            return None if await self.outcome() else self.roles[self._steps_taken.total() % len(self.roles)]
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
            observation = await self.game.observe(self.journal.observation)
        feedback = " ".join(self._feedback[role]) or None
        turn = Turn(tuple(self._inboxes[role]), observation, feedback, is_live=self.spec.clock == "wall")
        self._observed[role], self._inboxes[role], self._feedback[role] = observed, [], []
        return turn

    async def step(self, role: PlayerRole, reply: Reply) -> None:
        """End the turn of the player that `next_role` named, and charge it to the bomb as the clock says."""
        if self.spec.clock == "step":
            await self.apply(role, reply)
            if role == "defuser":
                await self.game.step()
            return
        seconds = self.spec.latency.seconds(reply.usage) if self.spec.latency else reply.model_seconds
        self._undelivered[role] = reply
        heapq.heapreplace(self._queue, (self._now_ms + round(seconds * 1000), _DELIVER, role))

    async def apply(self, role: PlayerRole, reply: Reply) -> None:
        """Deliver a reply's message and make its move, now. After the end it is only recorded."""
        before = await self._state()
        step = self._step_of(role, reply, too_late=outcome_of(before) is not None, **self._observed.pop(role))
        if step.too_late:
            self.journal.append(step)
            return
        events: list[Event] = [step]
        if reply.message is not None:
            events.append(Message(role, reply.message, self.game.seconds))
            for partner in set(self.roles) - {role}:
                self._inboxes[partner].append(reply.message)
        try:
            grade = await graded_move(self.game, reply.move)
            step.grade = grade if role == "defuser" else None
        finally:  # the reply was paid for, also if the game fails now
            for event in events:
                self.journal.append(event)
        if reply.move is not None:
            self._give_feedback(reply.move, before, await self._state())

    async def end(self) -> Outcome | None:
        """Record the end of the bomb, if it has come."""
        state = await self._state()
        if outcome := outcome_of(state):
            self.journal.append(GameEnd(outcome, len(state["strikes"]), self.game.seconds))
        return outcome

    def add_reflection(self, role: PlayerRole, reply: Reply) -> None:
        """Record what a player says after the game."""
        self.journal.append(self._step_of(role, reply, observed_at=self.game.seconds, is_reflection=True))

    def close(self) -> None:
        """Record the latest state that was read, since a game that has failed can give no other."""
        if self._latest_state:
            seen = self.game.referee.edgework_seen() if self.game.referee else None
            self.journal.append(LastState(self._latest_state, seen))

    def _schedule_turn(self, role: PlayerRole, time_ms: int) -> None:
        if role == "defuser" and self._defuser_starts:
            time_ms = round(self._defuser_starts.popleft() * 1000)
        heapq.heappush(self._queue, (time_ms, _ASK, role))

    async def _state(self) -> BombState:
        """Read the state. Strikes and solves are recorded when they are first seen: in the real game some come late."""
        state = await self.game.state()
        before, now = self._latest_state or state, self.game.seconds
        earlier = len(before["strikes"])
        for count, name in enumerate(state["strikes"][earlier:], earlier + 1):
            self.journal.append(Strike(name, count, now))
            # The state names only the type, so of two alike the one in focus is taken. A needy one is not listed.
            if alike := [position for position, module in enumerate(before["modules"]) if module["name"] == name]:
                struck = max(alike, key=lambda position: before["modules"][position]["inFocus"])
                self.journal.append(ModuleChange(struck, False, now))
        for position in _newly_solved(before, state):
            self.journal.append(ModuleChange(position, True, now))
        self._latest_state = state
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
        self._steps_taken[role] += 1
        point = reply.move.location if reply.move else None
        return Step(
            role=role,
            step=self._steps_taken[role],
            game_time=self.game.seconds,
            action=str(reply.move.action) if reply.move else None,
            x=point.x_pos if point else None,
            y=point.y_pos if point else None,
            harness_seconds=reply.harness_seconds,
            waited_seconds=reply.waited_seconds,
            calls_in_flight=reply.calls_in_flight,
            **{name: getattr(reply, name) for name in COPIED_FROM_REPLY},
            **vars(reply.usage),
            **{"is_reflection": False, "too_late": False, "state": None, **facts},
        )


def _newly_solved(before: BombState, after: BombState) -> list[int]:
    pairs = enumerate(zip(before["modules"], after["modules"], strict=False))
    return [position for position, (old, new) in pairs if new["isSolved"] and not old["isSolved"]]

"""How the scripted Defuser serves needy modules: it leaves its puzzle as late as is safe, and comes back."""

from dataclasses import dataclass
from math import inf

from gptnt_ray.game.actions import GameActionType as Action
from gptnt_ray.game.observation import NeedyInView, View
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.skills import SKILLS
from gptnt_ray.rules.needy import REST_MS, ROUND_MS

_CAPACITOR = "NeedyCapacitor"
_TURNS = {"NeedyVentGas": (1, 2), "NeedyKnob": (3, 4), _CAPACITOR: (1, 3)}
"""Once zoomed in, the most turns until it is safe, and until the visit is over."""
_SPARE_MS = 2500
"""For the vent's answer to register."""
_LEAST_WORK_TURNS = 4


@dataclass
class _NeedyRecord:
    seen: NeedyInView
    on_timer_face: bool
    seen_at: int = 0
    safe_until: float = 0
    """The first moment at which it might strike."""
    cared_for_until: float = 0
    """The end of the round that has been dealt with."""


class NeedyCare:
    """Tracks when each needy module might strike, and visits it before then."""

    def __init__(self, hands: Hands) -> None:
        self._hands = hands
        self._records: dict[tuple[bool, int], _NeedyRecord] = {}
        self._faces_seen: set[bool] = set()
        self._on_timer_face = False
        self._now = 0
        self._turn_ms = 0

    def take_in(self, view: View) -> None:
        """Update the deadlines from a new turn's view."""
        self._turn_ms, self._now = view.time - self._now, view.time
        if view.close_up is None and not view.is_edge:
            self._on_timer_face = view.timer is not None
            self._faces_seen.add(self._on_timer_face)
        for seen in view.needy:
            record = self._records.setdefault((self._on_timer_face, seen.slot), _NeedyRecord(seen, self._on_timer_face))
            record.seen, record.seen_at = seen, self._now
            if seen.name == _CAPACITOR and seen.look.is_burnt_out:
                record.safe_until = inf
            elif seen.look.seconds is None:
                record.safe_until = max(record.safe_until, self._now + ROUND_MS[seen.name])
            elif self._now >= record.cared_for_until:
                record.safe_until = self._now + 1000 * (seen.look.seconds - 1)

    def visit_if_due(self, turns: int, letter: str | None = None) -> Turns[bool]:
        """Visit the needy modules unless all can wait for `turns`, then return to this face and to `letter`."""
        hands = self._hands
        home = self._on_timer_face
        began = hands.turns
        if hands.view.is_beeping and len(self._faces_seen) < 2:
            yield from hands.do(Action.flip, "Something is beeping, and I have not seen the other face.")
        elif self._can_wait(turns):
            return False
        for _ in range(2 * len(self._records)):  # so that the puzzle gets its turn, however much they ask
            if self._can_wait(2 + max(turns, _LEAST_WORK_TURNS)):
                break
            yield from self._visit(min(self._records.values(), key=lambda record: record.safe_until))
        if hands.turns == began:
            return False
        yield from self._face(home)
        if letter:
            yield from hands.do(Action.click_release, "Back to the module that I left.", letter)
        return True

    def _can_wait(self, turns: int) -> bool:
        """Say whether visits that begin after `turns`, most urgent first, reach each module in time."""
        for record in sorted(self._records.values(), key=lambda record: record.safe_until):
            until_safe, until_over = _TURNS[record.seen.name]
            turns += 2 + self._hands.answer_turns - 1  # to leave or flip, to zoom in, and for a slow answer
            if self._now + (turns + until_safe) * self._turn_ms + _SPARE_MS > record.safe_until:
                return False
            turns += until_over
        return True

    def _visit(self, record: _NeedyRecord) -> Turns[None]:
        hands, name = self._hands, record.seen.name
        if record.seen_at < self._now or self._needs_care(record):
            yield from self._face(record.on_timer_face)
        if not self._needs_care(record):
            return
        yield from hands.do(Action.click_release, "This module's own countdown is running.", record.seen.letter)
        if (seconds := record.seen.look.seconds) is None:
            return
        ends_at = self._now + 1000 * seconds
        yield from SKILLS[name].work(hands)
        if name != _CAPACITOR:
            # The knob's round runs to its end, and the vent's ends with the answer.
            over_at = ends_at if name == "NeedyKnob" else self._now - self._turn_ms
            record.cared_for_until = over_at + REST_MS[0] / 2
            record.safe_until = over_at - 1000 + REST_MS[0] + ROUND_MS[name]

    def _needs_care(self, record: _NeedyRecord) -> bool:
        return record.seen.look.seconds is not None and self._now >= record.cared_for_until

    def _face(self, on_timer_face: bool) -> Turns[None]:
        if on_timer_face != self._on_timer_face:
            yield from self._hands.do(Action.flip, "What I need is on the other face.")
        elif self._hands.view.close_up:
            yield from self._hands.do(Action.zoom_out, "I need the whole face in view.")

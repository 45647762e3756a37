"""Make spans from a journal's events: one for the game, one inside it for each turn, and one inside that for its call.

Only new events come here, so a game that goes on after a pause sends none of its earlier turns again.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from time import time
from typing import Any

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context

from gptnt_ray.episode.events import REFLECTION, Answer, Asked, End, Event, Failure, Retries, Start, Step, TurnId
from gptnt_ray.game.game import outcome_of
from gptnt_ray.game.record import CallRecord, Usage
from gptnt_ray.game.seat import PlayerRole, Reply
from gptnt_ray.results.records import PlannedGame
from gptnt_ray.tracking.worker import hidden

_OF_SETUP = {
    *("setup_id", "suite", "suite_revision", "condition", "defuser", "expert"),
    *("rules", "ablation", "privileged", "backend", "clock"),
}
_OF_STEP = {"game_time", "action", "grade", "too_late"}
_OF_REPLY = ("kind", "errors", "retries", "waited_seconds", "harness_seconds")
_TEXT_OF_REPLY = ("message", "thoughts", "location")
_USAGE = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cached_input_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
    "cost_usd": "gptnt.cost_usd",
}


@dataclass
class _Turn:
    span: Span
    began: float
    answered: float | None = None


class GameSpans:
    """The spans of one game, from when it begins or goes on until it leaves its room. Times are Unix times."""

    def __init__(self, tracer: Tracer, game: PlannedGame, *, with_text: bool) -> None:
        self._tracer, self._game, self._with_text = tracer, game, with_text
        self._root: Span | None = None
        self._began = self._latest = 0.0
        self._turns: dict[TurnId, _Turn] = {}
        self._retries = 0

    def add(self, event: Event) -> None:
        """Take the journal's next event."""
        match event:
            case Start():
                _set(self._span(event.at.timestamp()), _ours({"is_restart": event.is_restart}))
            case Asked(at=float(at)) if not event.has_failed:
                self._begin((event.role, event.step), at)
            case Answer(at=float(at)):
                self._answer(event, at)
            case Step() if turn := self._turns.pop(event.turn_id, None):
                _set(turn.span, _ours(event.model_dump(include=_OF_STEP)))
                turn.span.end(_ns(turn.answered or self._latest))
            case Retries():
                self._retries += event.number
            case End():
                result = {"outcome": outcome_of(event.state), "strikes": len(event.state["strikes"])}
                _set(self._span(time()), _ours({**result, "modules_solved": sum(m.solved for m in event.modules)}))

    def end(self, failure: Failure | None, at: float) -> None:
        """End the game's span, and those of the turns that were cut short."""
        root, at = self._span(at), max(at, self._latest)  # another node's clock may be ahead
        fault = failure if failure and failure.remedy != "pause" else None
        for (role, _), turn in self._turns.items():
            if fault and fault.role == role:
                self._mark(turn.span, fault)
            turn.span.end(_ns(turn.answered or at))
        if fault:
            self._mark(root, fault)
        _set(root, _ours({"retries": self._retries, "is_paused": bool(failure and not fault)}))
        root.end(_ns(at))

    def _span(self, at: float) -> Span:
        """Give the game's span, which begins at this time if it has not begun."""
        if self._root is None:
            game, self._began, self._latest = self._game, at, at
            mission = {"mission_key": game.mission.mission_key, "modules": game.mission.components}
            facts = {**game.setup.model_dump(include=_OF_SETUP), **mission, "attempt": game.attempt}
            self._root = self._start("game", None, at, _ours(facts))
        return self._root

    def _start(
        self, name: str, parent: Span | None, at: float, facts: Mapping[str, Any], kind: SpanKind = SpanKind.INTERNAL
    ) -> Span:
        context = set_span_in_context(parent) if parent else None
        span = self._tracer.start_span(hidden(name), context, kind, start_time=_ns(at))
        _set(span, {"gptnt.game_id": self._game.game_id, "gen_ai.conversation.id": self._game.game_id, **facts})
        return span

    def _begin(self, turn: TurnId, at: float) -> _Turn:
        (role, step), root = turn, self._span(at)
        at = max(at, self._began)
        self._latest = max(self._latest, at)
        facts = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": getattr(self._game.setup, role),
            **_ours({"role": role, "step": step or None}),
        }
        name = f"{role} {'reflection' if step == REFLECTION else 'turn'}"
        self._turns[turn] = begun = _Turn(self._start(name, root, at, facts), at)
        return begun

    def _answer(self, answer: Answer, at: float) -> None:
        reply, record, key = answer.reply, answer.record, (answer.role, answer.step)
        # A turn that was open at a pause is asked again with no event.
        is_asked_again = key not in self._turns
        turn = self._begin(key, at - _seconds_of(reply)) if is_asked_again else self._turns[key]
        turn.answered = at = max(at, turn.began)
        self._latest = max(self._latest, at)
        if record and (call := record.call):
            sent, received = _times_of(call) or (at - call.model_seconds, at)
            if not (is_asked_again and received < self._began):  # or it had its span before the pause
                self._add_call(call, answer, turn.span, *(min(max(each, turn.began), at) for each in (sent, received)))
        if reply:
            names = (*_OF_REPLY, *(_TEXT_OF_REPLY if self._with_text else ()))
            _set(turn.span, _ours({name: getattr(reply, name) for name in names}))
            for name, calls in (("call by a part", answer.of_parts), ("discarded reply", answer.discarded)):
                for usage in calls:  # the journal has no times for these
                    turn.span.add_event(name, _known(_used(usage)), _ns(at))

    def _add_call(self, call: CallRecord, answer: Answer, turn: Span, sent: float, received: float) -> None:
        model, response = _model_of(self._game, answer.role), call.responses[-1] if call.responses else {}
        finish = "content_filter" if call.blocked is not None else response.get("finish_reason")
        facts = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": response.get("provider_name"),
            "gen_ai.request.model": model,
            "gen_ai.response.model": call.served_model,
            "gen_ai.response.id": response.get("provider_response_id"),
            "gen_ai.response.finish_reasons": finish and [finish],
            **_used(call.usage),
        }
        if self._with_text:
            said = [answer.reply.raw_output] if answer.reply and answer.reply.raw_output else []
            new = [_message(each["role"], each["content"]) for each in call.request if isinstance(each, dict)]
            facts["gen_ai.input.messages"] = json.dumps(hidden(new))
            facts["gen_ai.output.messages"] = json.dumps(hidden([_message("assistant", said, finish_reason=finish)]))
        self._start(f"chat {model}", turn, sent, facts, SpanKind.CLIENT).end(_ns(received))

    def _mark(self, span: Span, fault: Failure) -> None:
        # After the cause come the provider's or a part's own words, which may quote a player.
        message = fault.message if self._with_text else re.split(r"[:.] ", fault.message)[0]
        span.set_status(StatusCode.ERROR, hidden(message))
        _set(span, {"error.type": fault.remedy})


def _ns(seconds: float) -> int:
    return round(seconds * 1e9)


def _known(facts: Mapping[str, Any]) -> dict[str, Any]:
    return {name: hidden(value) for name, value in facts.items() if value not in (None, ())}


def _set(span: Span, facts: Mapping[str, Any]) -> None:
    span.set_attributes(_known(facts))


def _ours(facts: Mapping[str, Any]) -> dict[str, Any]:
    return {f"gptnt.{name}": value for name, value in facts.items()}


def _used(usage: Usage) -> dict[str, Any]:
    return {attribute: getattr(usage, name) for name, attribute in _USAGE.items()}


def _seconds_of(reply: Reply | None) -> float:
    return reply.harness_seconds + reply.waited_seconds + reply.model_seconds if reply else 0


def _times_of(call: CallRecord) -> tuple[float, float] | None:
    """Give when a call was sent and answered, as pydantic-ai noted on its responses. A blocked call keeps none."""
    stamps = (each.get(key) for each in call.responses for key in ("request_timestamp", "timestamp"))
    times = [datetime.fromisoformat(stamp).timestamp() for stamp in stamps if stamp]
    return (min(times), max(times)) if times else None


def _model_of(game: PlannedGame, role: PlayerRole) -> str | None:
    return game.setup.defuser_model if role == "defuser" else game.setup.expert_model


def _message(role: str, content: list[Any], **more: str | None) -> dict[str, Any]:
    """Write a message as the gen_ai conventions do, without its pictures."""
    parts = [{"type": "text", "content": item} for item in content if isinstance(item, str)]
    return {"role": role, "parts": parts, **more}

"""A player in one game. Models and scripts alike are parsed, dispatched and given feedback here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic_ai.messages import BinaryContent, ModelResponse
from pydantic_ai.usage import RequestUsage, RunUsage

from gptnt_ray.episode.journal import Event
from gptnt_ray.game.observation import View
from gptnt_ray.game.outputs import AIResponseErrorType as Flag
from gptnt_ray.game.outputs import DoNothingAction, SendMessageAction
from gptnt_ray.game.seat import Reply, Turn, Usage
from gptnt_ray.game.state import Outcome
from gptnt_ray.models.messages import text_of
from gptnt_ray.players.call_result import AgentCallResult, DispatchedAgentCallResult, PlayerDeps
from gptnt_ray.players.parsing.moves import OffScreenError, move_for, named_location, reworded
from gptnt_ray.players.prompts.feedback import NaughtyOutputBehaviourFeedbackGenerator

# Named here, since pydantic forgets a generic class that nothing holds, and takes milliseconds to make it again.
_Dispatched = DispatchedAgentCallResult[Any]
NO_NEW_MESSAGES = "<no_new_messages>"
OUTCOME_SENTENCES: dict[Outcome, str] = {
    "solved": "The bomb was defused.",
    "timeout": "The timer ran out, and the bomb went off.",
    "strikeout": "There were too many strikes, and the bomb went off.",
}


@dataclass(frozen=True)
class Prompt:
    content: list[str | BinaryContent]
    messages: tuple[str, ...]
    view: View | None


@dataclass(frozen=True)
class Spoken:
    result: AgentCallResult[Any]
    seconds: float = 0
    turns_dropped: int = 0


class Policy(Protocol):
    """Where a seat's replies come from. A call that raises must leave it as it was."""

    async def answer(self, prompt: Prompt) -> Spoken: ...

    async def reflect(self, outcome_sentence: str) -> Spoken: ...

    def recall(self, prompt: Prompt, text: str, usage: Usage) -> None:
        """Take in a turn that has already been played, as if `text` had been the answer."""

    def forget(self) -> None:
        """Drop the history."""


class PlayerSeat:
    def __init__(self, deps: PlayerDeps, voice: Policy) -> None:
        self._deps = deps
        self._voice = voice
        self._remarks: str | None = None
        self._unread: tuple[str, ...] = ()

    async def take_turn(self, turn: Turn) -> Reply:
        return self._dispatch(turn, await self._voice.answer(self._prompt(turn)))

    async def notice(self, events: Sequence[Event]) -> None:
        """Only a seat with hooks is told of any."""

    async def recall(self, turn: Turn, reply: Reply, *, is_own: bool) -> None:
        """Go through a recorded turn, with no request. Another player's is put in this one's form, less its faults."""
        is_blocked = Flag.guardrail_violation in reply.errors
        if is_own and not is_blocked:
            self._voice.recall(self._prompt(turn), reply.raw_output or "", reply.usage)
        elif not is_blocked:
            text = reworded(reply, turn.observation.marks if turn.observation else {}, self._deps.capabilities)
            self._voice.recall(self._prompt(turn), text, Usage())
        self._prepare_next(turn, [Flag(error) for error in reply.errors] if is_own or is_blocked else [])

    async def reflect(self, outcome: Outcome) -> Reply:
        spoken = await self._voice.reflect(OUTCOME_SENTENCES[outcome])
        return _reply(spoken.result, spoken)

    def _dispatch(self, turn: Turn, spoken: Spoken) -> Reply:
        result = _Dispatched.from_agent_call(spoken.result)
        location, move = named_location(result.output), None
        try:
            move = move_for(result.output, turn.observation.marks if turn.observation else {}, self._deps.capabilities)
        except OffScreenError as error:
            result.output = DoNothingAction()
            result.ai_response_error = [*result.ai_response_error, error.flag]

        self._prepare_next(turn, result.ai_response_error)
        return _reply(result, spoken, move=move, location=location)

    def _prepare_next(self, turn: Turn, errors: list[Flag]) -> None:
        # Messages of a blocked turn get one more chance, and no more, since they may be what was blocked.
        self._unread = turn.messages if Flag.guardrail_violation in errors else ()
        if self._deps.capabilities.enable_nobf_generation:
            self._remarks = NaughtyOutputBehaviourFeedbackGenerator().remarks_on(errors)

    def _prompt(self, turn: Turn) -> Prompt:
        messages = (*self._unread, *turn.messages)
        lines = [self._remarks] if self._remarks else []
        if turn.action_feedback:
            lines.append(f"<action-feedback>{turn.action_feedback}</action-feedback>")
        if not self._deps.protocol.is_playing_alone:
            lines += [message for message in messages if message.strip()] or [NO_NEW_MESSAGES]
        content: list[str | BinaryContent] = ["\n".join(lines)] if lines else []
        if turn.observation is None:
            return Prompt(content, messages, None)
        if turn.observation.description:
            content.append(f"<view>\n{turn.observation.description}\n</view>")
        content += [BinaryContent(frame, media_type="image/png") for frame in turn.observation.frames]
        return Prompt(content, messages, turn.observation.view)


def _reply(result: AgentCallResult[Any], spoken: Spoken, **aim: Any) -> Reply:
    written = [text_of(m) for m in result.new_messages if isinstance(m, ModelResponse)]
    return Reply(
        kind=result.output.kind,
        message=result.output.message if isinstance(result.output, SendMessageAction) else None,
        thoughts=result.thoughts,
        raw_output=written[-1] if written else result.raw_output,
        errors=tuple(flag.value for flag in result.ai_response_error),
        usage=counted(result.usage),
        model_seconds=spoken.seconds,
        turns_dropped=spoken.turns_dropped,
        **aim,
    )


def counted(usage: RequestUsage | RunUsage) -> Usage:
    return Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cached_input_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cost_usd=None if usage.cost is None else float(usage.cost),
    )

"""Where a seat's commands come from: a model with its history, or a script."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.usage import RequestUsage

from gptnt_ray.game.actions import SendMessageAction
from gptnt_ray.game.observation import View
from gptnt_ray.game.record import TurnRecord, Usage
from gptnt_ray.game.seat import Reply, RetryPendingError, SeatError, Turn
from gptnt_ray.models.client import ModelClient
from gptnt_ray.models.recorded import call_record, completion_of
from gptnt_ray.models.request import Completion, Request, encodable
from gptnt_ray.models.sent import RequestLog
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.conversation import Conversation
from gptnt_ray.players.parsing.parsers import ParsedReply, ReactStyleReasoningParser, parse_completion
from gptnt_ray.players.prompts.requests import REFLECTION_TOKENS, build_reflection_request, build_request

Call = tuple[Request, Completion]
_FREE = Completion(usage=Usage(cost_usd=0))


class Script(Protocol):
    """A player that is a program. It sees what is in view as data."""

    def reply(self, messages: Sequence[str], view: View | None) -> str:
        """Write a thinking-out-loud reply, as a model would."""


class ScriptPolicy:
    """A script, read by the same parser as a model. It has no history, and takes no time."""

    def __init__(self, config: PlayerConfig, script: Script) -> None:
        self._config, self._script = config, script

    async def answer(self, turn: Turn, record: TurnRecord) -> tuple[ParsedReply, Reply]:
        """Give the command for a turn, and its reply without the move, which the seat adds."""
        response = ModelResponse([TextPart(self._reply_to(turn))])
        parsed = ReactStyleReasoningParser().parse(response, self._config.deps)
        return parsed, _reply(parsed, _FREE)

    async def reflect(self, ending: str, record: TurnRecord) -> Reply:
        """Repeat how the game ended."""
        return _reply(ParsedReply(SendMessageAction(message=ending)), _FREE)

    def recall(self, turn: Turn, text: str, usage: Usage) -> None:
        """Show the script a turn that has already been played."""
        self._reply_to(turn)

    def _reply_to(self, turn: Turn) -> str:
        return encodable(self._script.reply(turn.messages, turn.observation.view if turn.observation else None))


class HistoryPolicy(ABC):
    """A model's history, and how its replies are read. A subclass gets the replies."""

    def __init__(self, config: PlayerConfig) -> None:
        self._config = config
        self._history = Conversation.begin(
            capabilities=config.capabilities, protocol=config.protocol, manual_artifact=config.manual
        )
        self._was_blocked = False

    async def answer(self, turn: Turn, record: TurnRecord) -> tuple[ParsedReply, Reply]:
        """Give the command for a turn, and its reply without the move, which the seat adds."""
        request, completion = await self._complete(self._builder(turn), record, is_live=turn.is_live)
        parsed = parse_completion(completion, self._config.deps)
        reply = _reply(parsed, completion, self._history.turns_dropped)
        if completion.blocked is None:  # a blocked turn would set the filter off again
            self._record(request, completion.responses)
        elif self._was_blocked:  # so the cause is in the history, and would block every turn
            self._history.forget_newest()
        self._was_blocked = completion.blocked is not None
        return parsed, reply

    async def reflect(self, ending: str, record: TurnRecord) -> Reply:
        """Ask the model how the game went."""
        max_tokens = max(REFLECTION_TOKENS, self._config.capabilities.max_tokens or 0)
        self._history.unsign(since=0)  # a reflection has other instructions
        build = partial(build_reflection_request, self._config, self._history, ending, max_tokens)
        _, completion = await self._complete(build, record)
        parsed = parse_completion(completion, self._config.deps, is_reflection=True)
        return _reply(parsed, completion, self._history.turns_dropped)

    def recall(self, turn: Turn, text: str, usage: Usage) -> None:
        """Add a turn that has already been played to the history, as if `text` had been the answer."""
        request = self._fitted(partial(build_request, self._config, self._history, turn))
        counted = RequestUsage(input_tokens=usage.input_tokens or 0, output_tokens=usage.output_tokens or 0)
        self._record(request, [ModelResponse([TextPart(text)], usage=counted)])

    def request_for(self, turn: Turn) -> Request:
        """Make room in the history for a turn, and give its request."""
        return self._fitted(self._builder(turn))

    def _builder(self, turn: Turn) -> Callable[[], Request]:
        if "memory" in self._config.parts.by_slot:  # its text takes the place of the history
            self._history.forget_all()
        return partial(build_request, self._config, self._history, turn)

    def _fitted(self, build: Callable[[], Request]) -> Request:
        request = build()
        return build() if self._history.make_room(self._config.capabilities, request) else request

    @abstractmethod
    async def _complete(self, build: Callable[[], Request], record: TurnRecord, *, is_live: bool = False) -> Call:
        """Get the reply to the request that `build` gives."""

    def _record(self, request: Request, responses: Sequence[ModelResponse]) -> None:
        self._history.record([*request.newest.messages, *responses])
        self._history.evict_observations(self._config.capabilities.preserve_last_frame_for_n_turns)


class ModelPolicy(HistoryPolicy):
    """A model that we call. Each call is written to the turn's record, and one that is there is not made again."""

    def __init__(self, config: PlayerConfig, client: ModelClient, episode_id: str = "") -> None:
        super().__init__(config)
        self._client = client
        self._new_session = partial(client.session, episode_id, config.capabilities.tokens_per_image)
        self.session = self._new_session()
        self.is_live = False
        """Whether the bomb runs on during the turn in hand."""
        self._log = RequestLog()
        self._halvings = 0
        """Those made for the turn in hand, which may be asked several times."""
        self._unhalved: tuple[Conversation, int] | None = None
        """The history and that number, before the turn's first call."""

    async def admit(self, wait: bool) -> bool:
        """Queue for the next turn's call, wait if told to, and say whether it can now go out at once."""
        size = build_request(self._config, self._history, "").size
        return await self.session.admit(wait, self._client.expectation(self.session, size))

    async def call_aside(self, request: Request, discard: Callable[[Usage], None]) -> Completion:
        """Make a call for a user's part."""
        self.session.leave_queue()  # or, with a limit of one call, each would wait for the other
        session = self._new_session()
        try:
            request = replace(request, deps=self._config.deps)
            return await self._client.complete(request, session, discard=discard, is_live=self.is_live)
        except RetryPendingError as fault:
            # A part cannot be left half way. The game pauses, and the turn is then asked for with the clock held.
            raise SeatError(fault.message, "retry") from None
        finally:
            session.close()

    async def _complete(self, build: Callable[[], Request], record: TurnRecord, *, is_live: bool = False) -> Call:
        def shorten() -> Request | None:
            if not self._history.drop_older_half(self._config.capabilities):
                return None
            self._halvings += 1
            record.halvings = max(record.halvings, self._halvings)
            return self._fitted(build)

        request = self._fitted(build)
        for _ in range(record.halvings - self._halvings):
            request = shorten() or request
        if record.call:
            completion = completion_of(record.call)
            self.session.predictor.note(request, completion.usage)
        else:
            self._unhalved = self._unhalved or (self._history.copy(), self._halvings)
            try:
                completion = await self._client.complete(
                    request, self.session, shorten=shorten, discard=record.discarded.append, is_live=is_live
                )
            except SeatError as fault:
                if fault.action in ("resume", "fail"):  # sending less was no help, so it costs no history
                    (self._history, self._halvings), self._unhalved = self._unhalved, None
                    record.halvings = self._halvings
                raise
            record.call = call_record(completion, self._log, record.blocks)
        self._halvings, self._unhalved = 0, None
        return request, completion


Policy = ScriptPolicy | HistoryPolicy


def _reply(parsed: ParsedReply, completion: Completion, turns_dropped: int = 0) -> Reply:
    return Reply(
        kind=parsed.output.kind,
        message=parsed.output.message if isinstance(parsed.output, SendMessageAction) else None,
        thoughts=parsed.thoughts,
        raw_output=parsed.raw_output,
        errors=tuple(flag.value for flag in parsed.flags),
        usage=completion.usage,
        turns_dropped=turns_dropped,
        model_seconds=completion.model_seconds,
        waited_seconds=completion.waited_seconds,
        calls_in_flight=completion.calls_in_flight,
        retries=completion.retries,
        served_model=completion.served_model,
    )

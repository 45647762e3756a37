"""Read a model's response as one command. Text that is no command raises a `ReplyError`, and nothing else."""

from dataclasses import dataclass, field, replace
from typing import Protocol

from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart

from gptnt_ray.game.actions import AIResponseErrorType as Flag
from gptnt_ray.game.actions import DoNothingAction, PlayerOutputType, SendMessageAction
from gptnt_ray.models.request import Completion, text_of
from gptnt_ray.players.capabilities import PlayerCapabilities, PlayerDeps
from gptnt_ray.players.parsing.commands import Commands
from gptnt_ray.players.parsing.text import first_object, read_tags, strict_json

BLOCKED_NOTICE = (
    "[Automatic notice, not written by your partner] A content filter blocked your partner's turn. "
    "If you have just written to them, say it again in other words."
)


class ReplyError(Exception):
    """The model answered, but with nothing that can be carried out."""

    def __init__(self, flags: list[Flag]) -> None:
        super().__init__(flags)
        self.flags = flags


class ReasoningParsingError(ReplyError):
    """A thinking-out-loud reply held no usable action."""


class InvalidOutputFormatError(ReplyError):
    """An inner-monologue reply was not a valid command."""


class ExceededMaxOutputTokensError(ReplyError):
    """The reply was cut off, so it is not trusted even if it parses."""

    def __init__(self, flags: list[Flag] | None = None) -> None:
        super().__init__(flags or [Flag.max_output_tokens_exceeded])


@dataclass(frozen=True)
class ParsedReply:
    """A model's command, its reasoning, and what was wrong with the form of its reply."""

    output: PlayerOutputType
    thoughts: str | None = None
    flags: list[Flag] = field(default_factory=list)
    raw_output: str | None = None


class ReasoningParser(Protocol):
    """Reads the replies of one thinking method."""

    def parse(self, response: ModelResponse, deps: PlayerDeps) -> ParsedReply:
        """Read a response as one command, or raise ReplyError."""


class ReactStyleReasoningParser:
    """Reads `<thought>reasoning</thought><action>JSON</action>`."""

    def parse(self, response: ModelResponse, deps: PlayerDeps) -> ParsedReply:
        text = _whole_text(response)
        reply = read_tags(text)
        if reply.candidate is None:
            raise ReasoningParsingError(reply.flags)
        found = first_object(reply.candidate)
        raised = set(reply.flags)
        if found.has_more:
            raised.add(Flag.multiple_actions_present)
        flags = [flag for flag in Flag if flag in raised]
        try:
            return ParsedReply(Commands(deps).read(found.value, bare_data=True), reply.thoughts, flags, text)
        except ValueError as error:
            raise ReasoningParsingError([*flags, Flag.action_parsing_failed]) from error


class InnerMonologueReasoningParser:
    """Reads a reply whose reasoning comes through the provider's own channel, and whose text is only the command."""

    def parse(self, response: ModelResponse, deps: PlayerDeps) -> ParsedReply:
        text, is_free_text = _whole_text(response), deps.capabilities.structured_output_mode is None
        if not text.strip():
            raise InvalidOutputFormatError([Flag.action_not_present])
        found = first_object(text)
        # Each tool call has become a part of its own, and the first one counts.
        first_part = next(p.content for p in response.parts if isinstance(p, TextPart) and p.content.strip())
        value = found.value if is_free_text else strict_json(text) or strict_json(first_part)
        flags = [Flag.multiple_actions_present] if found.has_more else []
        try:
            output = Commands(deps).read(value, bare_data=is_free_text)
        except ValueError as error:
            raise InvalidOutputFormatError([*flags, Flag.action_parsing_failed]) from error
        return ParsedReply(output, _thinking_of(response), flags, None)


def parser_for(capabilities: PlayerCapabilities) -> ReasoningParser:
    """Choose the parser for a player's thinking method."""
    is_out_loud = capabilities.thinking_method == "thinking-out-loud"
    return ReactStyleReasoningParser() if is_out_loud else InnerMonologueReasoningParser()


def parse_completion(completion: Completion, deps: PlayerDeps, *, is_reflection: bool = False) -> ParsedReply:
    """Read what a call gave. A reply that is blocked or cannot be used becomes a lost turn, and raises nothing."""
    if completion.blocked is not None:
        parsed = blocked_reply(completion.blocked, is_reflection)
        has_reader = is_reflection or not deps.protocol.is_playing_alone
        return parsed if has_reader else replace(parsed, output=DoNothingAction())
    parser, response = parser_for(deps.capabilities), completion.responses[-1]
    try:
        parsed = parse_reflection(parser, response, deps) if is_reflection else parser.parse(response, deps)
    except ReplyError as error:
        return unusable_reply(error, completion.text, is_reflection)
    return parsed if parsed.raw_output == completion.text else replace(parsed, raw_output=completion.text)


def parse_reflection(parser: ReasoningParser, response: ModelResponse, deps: PlayerDeps) -> ParsedReply:
    """Read a reflection, which is a message in plain text whatever the player's usual mode."""
    as_plain_message = PlayerDeps(
        deps.capabilities.model_copy(update={"structured_output_mode": None}),
        deps.protocol.model_copy(update={"is_playing_alone": False}),
    )
    parsed = parser.parse(response, as_plain_message)
    if not isinstance(parsed.output, SendMessageAction):
        raise InvalidOutputFormatError([*parsed.flags, Flag.action_parsing_failed])
    return parsed


def unusable_reply(error: ReplyError, text: str | None, is_reflection: bool) -> ParsedReply:
    """Give the turn that is played when a reply holds no command. A reflection is kept as it was written."""
    output = SendMessageAction(message=text or "") if is_reflection else DoNothingAction()
    return ParsedReply(output, None, error.flags, text)


def blocked_reply(text: str | None, is_reflection: bool) -> ParsedReply:
    """Give the turn that is played when a content filter blocks a call: a notice to the partner."""
    notice = "<error>" if is_reflection else BLOCKED_NOTICE
    return ParsedReply(SendMessageAction(message=notice), None, [Flag.guardrail_violation], text)


def _thinking_of(response: ModelResponse) -> str | None:
    return "\n".join(p.content for p in response.parts if isinstance(p, ThinkingPart) and p.content) or None


def _whole_text(response: ModelResponse) -> str:
    if response.finish_reason == "length":
        raise ExceededMaxOutputTokensError
    return text_of(response)

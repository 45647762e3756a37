"""Read a model's response as one command. Text that is no command raises a `ReplyError`, and nothing else."""

from dataclasses import dataclass
from typing import Protocol

from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart

from gptnt_ray.game.outputs import AIResponseErrorType as Flag
from gptnt_ray.game.outputs import PlayerOutputType
from gptnt_ray.models.messages import text_of
from gptnt_ray.players.call_result import PlayerDeps
from gptnt_ray.players.parsing.commands import Commands
from gptnt_ray.players.parsing.json_recovery import first_object, strict_json
from gptnt_ray.players.parsing.tags import read_tags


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
    output: PlayerOutputType
    thoughts: str | None
    flags: list[Flag]
    raw_output: str | None


class ReasoningParser(Protocol):
    def parse(self, response: ModelResponse, deps: PlayerDeps) -> ParsedReply: ...


class ReactStyleReasoningParser:
    """`<thought>reasoning</thought><action>JSON</action>`."""

    def parse(self, response: ModelResponse, deps: PlayerDeps) -> ParsedReply:
        text = _whole_text(response)
        reply = read_tags(text)
        if reply.candidate is None:
            raise ReasoningParsingError(reply.flags)
        found = first_object(reply.candidate)
        raised = {*reply.flags, Flag.multiple_actions_present} if found.has_more else set(reply.flags)
        flags = [flag for flag in Flag if flag in raised]
        try:
            return ParsedReply(Commands(deps).read(found.value, bare_data=True), reply.thoughts, flags, text)
        except ValueError as error:
            raise ReasoningParsingError([*flags, Flag.action_parsing_failed]) from error


class InnerMonologueReasoningParser:
    """Reasoning comes through the provider's own channel, and the text is only the command."""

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
        return ParsedReply(output, thinking_of(response), flags, None)


def thinking_of(response: ModelResponse) -> str | None:
    return "\n".join(p.content for p in response.parts if isinstance(p, ThinkingPart) and p.content) or None


def _whole_text(response: ModelResponse) -> str:
    if response.finish_reason == "length":
        raise ExceededMaxOutputTokensError
    return text_of(response)

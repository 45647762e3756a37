import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from pydantic_ai import Agent, NativeOutput, PromptedOutput, StructuredDict, ToolOutput, capture_run_messages
from pydantic_ai.capabilities import ReinjectSystemPrompt
from pydantic_ai.exceptions import (
    ContentFilterError,
    ModelEmptyResponseError,
    OutputRetriesExceeded,
    OutputTokenLimitExceeded,
    ToolRetriesExceeded,
)
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from gptnt_ray.game.outputs import AIResponseErrorType as Flag
from gptnt_ray.game.outputs import DoNothingAction, PlayerOutputType, SendMessageAction
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.models.client import pass_turnstile
from gptnt_ray.models.dialects.agent import AgentRun, fast_path
from gptnt_ray.models.errors import check_ending
from gptnt_ray.models.httpx_internals import lift_connection_limit
from gptnt_ray.models.messages import text_of, usage_of, without_tools
from gptnt_ray.players.call_result import AgentCallResult, AgentMessageInput, PlayerDeps
from gptnt_ray.players.capabilities import PlayerCapabilities
from gptnt_ray.players.conversation import Conversation
from gptnt_ray.players.parsing.commands import Commands
from gptnt_ray.players.parsing.parsers import (
    InnerMonologueReasoningParser,
    InvalidOutputFormatError,
    ParsedReply,
    ReactStyleReasoningParser,
    ReasoningParser,
)
from gptnt_ray.players.prompts.instructions import Prompts, built_in_prompts
from gptnt_ray.players.recovery import ExceptionRecoveryChain

REFLECTION_TOKENS = 5000
_OUTPUT_MODES: dict[str, Any] = {"prompted": PromptedOutput, "native": NativeOutput, "tool": ToolOutput}
# pydantic-ai's verdicts on a response that did arrive. Our parsers judge it, so all modes are judged alike.
_VERDICTS = (ContentFilterError, OutputRetriesExceeded, OutputTokenLimitExceeded, ToolRetriesExceeded)


@dataclass(kw_only=True)
class ActionPredictor:
    """Asks an agent for one command. The model is never asked twice, and the caller records the turn."""

    agent: Agent[PlayerDeps, Any]
    capabilities: PlayerCapabilities
    exception_recovery: ExceptionRecoveryChain = field(default_factory=ExceptionRecoveryChain.with_default_strategies)
    reflection_exception_recovery: ExceptionRecoveryChain = field(
        default_factory=ExceptionRecoveryChain.with_reflection_recovery
    )
    prompts: Prompts = field(default_factory=built_in_prompts)
    reasoning_parser: ReasoningParser = field(init=False)
    protocol: PlayerProtocol = field(init=False, repr=False)
    conversation: Conversation = field(init=False, repr=False)

    def __post_init__(self) -> None:
        is_out_loud = self.capabilities.thinking_method == "thinking-out-loud"
        self.reasoning_parser = ReactStyleReasoningParser() if is_out_loud else InnerMonologueReasoningParser()

    @property
    def model_name(self) -> str:
        model = self.agent.model
        if model is None:
            raise ValueError("the agent has no model.")
        return model.model_name if isinstance(model, Model) else model

    def configure_for_experiment(self, *, protocol: PlayerProtocol, conversation: Conversation) -> None:
        self.protocol = protocol
        self.conversation = conversation
        self._deps = PlayerDeps(self.capabilities, protocol)
        self._instructions = sys.intern(self.prompts.instructions(self._deps))  # one copy for all seats
        self._output_type: Any = str
        if mode := self.capabilities.structured_output_mode:
            self._output_type = _structured_output(mode, json.dumps(Commands(self._deps).schema()))

    async def send_request_to_agent(self, *, message_input: AgentMessageInput) -> AgentCallResult[PlayerOutputType]:
        result = await self._ask(
            message_input,
            self._output_type,
            {},
            lambda response: self.reasoning_parser.parse(response, self._deps),
            self.exception_recovery,
        )
        if self.protocol.is_playing_alone and isinstance(result.output, SendMessageAction):
            result.output = DoNothingAction()  # a recovery's notice, with nobody to read it
        return result

    async def send_reflection_request(
        self, *, reflection_message: str, max_tokens_override: int = REFLECTION_TOKENS
    ) -> AgentCallResult[SendMessageAction]:
        """`reflection_message` says how the game ended. The reflection prompt follows it."""
        as_plain_message = PlayerDeps(
            self.capabilities.model_copy(update={"structured_output_mode": None}),
            self.protocol.model_copy(update={"is_playing_alone": False}),
        )

        def parse(response: ModelResponse) -> ParsedReply:
            reply = self.reasoning_parser.parse(response, as_plain_message)
            if not isinstance(reply.output, SendMessageAction):
                raise InvalidOutputFormatError([*reply.flags, Flag.action_parsing_failed])
            return reply

        return await self._ask(
            [reflection_message, self.prompts.reflection(self._deps)],
            str,
            {"max_tokens": max_tokens_override},
            parse,
            self.reflection_exception_recovery,
        )

    async def _ask(
        self,
        prompt: AgentMessageInput,
        output_type: Any,
        settings: ModelSettings,
        parse: Callable[[ModelResponse], ParsedReply],
        recovery: ExceptionRecoveryChain,
    ) -> AgentCallResult[Any]:
        exchange: list[ModelMessage] = [ModelRequest([UserPromptPart(prompt)])]
        text = None
        try:
            responses = await self._responses(prompt, output_type, settings)
            exchange += without_tools(responses)
            final = exchange[-1]
            assert isinstance(final, ModelResponse)
            text = text_of(final)
            check_ending(final)
            reply = parse(final)
        except Exception as exception:
            return recovery.recover(exception=exception, new_messages=exchange, raw_model_output=text)
        return AgentCallResult(
            output=reply.output,
            thoughts=reply.thoughts,
            usage=usage_of(exchange),
            new_messages=exchange,
            ai_response_error=reply.flags,
            raw_output=reply.raw_output,
        )

    async def _responses(
        self, prompt: AgentMessageInput, output_type: Any, settings: ModelSettings
    ) -> list[ModelResponse]:
        texts = [prompt] if isinstance(prompt, str) else [item for item in prompt if isinstance(item, str)]
        self.conversation.make_room(self.capabilities, texts)
        agent = self.agent  # the caller may swap it at any time
        lift_connection_limit(agent.model)
        run = partial(
            agent.run,
            output_type=output_type,
            instructions=self._instructions,
            deps=self._deps,
            model_settings=settings,
            retries={"output": 0},
            infer_name=False,
        )
        chat = await fast_path(agent, (self._instructions, id(output_type), *settings.items()), run)
        await pass_turnstile()
        if chat:
            history = self.conversation.passages(self.capabilities, moves_cache_point=chat.sends_cache_points)
            if response := await chat.request(history, ModelRequest([UserPromptPart(prompt)])):
                return [response]
        return await self._through_agent(run, prompt)

    async def _through_agent(self, run: AgentRun, prompt: AgentMessageInput) -> list[ModelResponse]:
        with capture_run_messages() as messages:
            verdict = None
            try:
                await run(
                    prompt,
                    message_history=self.conversation.render(self.capabilities),
                    capabilities=[ReinjectSystemPrompt()],  # an agent's own, which our history does not hold
                )
            except _VERDICTS as error:
                verdict = error
        asked_at = max(n for n, message in enumerate(messages) if _holds_prompt(message))
        responses = [message for message in messages[asked_at:] if isinstance(message, ModelResponse)]
        if not responses:
            raise verdict or ModelEmptyResponseError(self.model_name, "the provider sent no reply.")
        return responses


@cache
def _structured_output(mode: str, schema: str) -> Any:
    """One object for all seats, and for good: the fast path knows it by its identity."""
    return _OUTPUT_MODES[mode](StructuredDict(json.loads(schema), name="command"))


def _holds_prompt(message: ModelMessage) -> bool:
    return any(isinstance(part, UserPromptPart) for part in message.parts)

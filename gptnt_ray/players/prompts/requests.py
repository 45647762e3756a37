"""Build what a model is sent. These functions change nothing, so the same arguments give the same request."""

from pydantic_ai.messages import BinaryContent

from gptnt_ray.game.seat import Turn
from gptnt_ray.models.request import Request
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.conversation import Conversation

NO_NEW_MESSAGES = "<no_new_messages>"
REFLECTION_TOKENS = 5000
AgentMessageInput = str | list[str | BinaryContent]


def build_request(config: PlayerConfig, history: Conversation, turn: Turn | AgentMessageInput) -> Request:
    """Build the request for a turn, or for a prompt that is already worded."""
    prompt = _prompt(config, turn) if isinstance(turn, Turn) else turn
    return Request(prompt, config.instructions, history.blocks, history.cache_point, config.output, deps=config.deps)


def build_reflection_request(config: PlayerConfig, history: Conversation, ending: str, max_tokens: int) -> Request:
    """Build the request that follows the game. `ending` says how it ended."""
    prompt, settings = [ending, config.prompts.reflection(config.deps)], {"max_tokens": max_tokens}
    return Request(prompt, config.instructions, history.blocks, history.cache_point, None, settings, config.deps)


def _prompt(config: PlayerConfig, turn: Turn) -> list[str | BinaryContent]:
    lines = [turn.format_feedback] if turn.format_feedback else []
    if turn.action_feedback:
        lines.append(f"<action-feedback>{turn.action_feedback}</action-feedback>")
    if not config.protocol.is_playing_alone:
        lines += [message for message in turn.messages if message.strip()] or [NO_NEW_MESSAGES]
    content: list[str | BinaryContent] = [*turn.notes]
    if lines:
        content.append("\n".join(lines))
    if turn.observation:
        if turn.observation.description:
            content.append(f"<view>\n{turn.observation.description}\n</view>")
        content += [BinaryContent(frame, media_type="image/png") for frame in turn.observation.frames]
    return content

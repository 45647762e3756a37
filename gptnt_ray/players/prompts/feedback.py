"""Tell a model what was wrong with its last reply."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gptnt_ray.game.actions import AIResponseErrorType as Flag

if TYPE_CHECKING:
    from gptnt_ray.players.predictor import AgentCallResult

_REMARKS = {
    Flag.reasoning_absent: "Your reply had no reasoning. Think before you give a command.",
    Flag.action_not_present: "Your reply had no command, so the turn was lost. Give one every turn.",
    Flag.action_placed_before_reasoning: "Your command came before your reasoning. Reason first.",
    Flag.content_after_action_complete: "You wrote on after the command. End the reply there.",
    Flag.multiple_actions_present: "You gave several commands, and only the first one counted.",
    Flag.reasoning_split_across_blocks: "Your reasoning came in several blocks. Use one.",
    Flag.reasoning_mixed_with_untagged_text: "Some of your text stood outside the tags. Keep all of it inside.",
    Flag.malformed_tag_structure: "Your tags were broken. Close each one, and do not nest them.",
    Flag.action_parsing_failed: "Your command could not be read, so the turn was lost. Keep to the JSON shown.",
    Flag.invalid_som_location: "That letter was not in the picture, so the turn was lost. Use one that you can see.",
    Flag.out_of_bounds_coordinate: "That point was outside the picture, so the turn was lost. Stay within range.",
    Flag.max_output_tokens_exceeded: "Your reply was cut off for its length, so the turn was lost. Write less.",
    Flag.server_error: "A server fault cost you the turn.",
    Flag.unknown: "The turn was lost, for no known reason.",
}


@dataclass(frozen=True)
class NaughtyOutputBehaviourFeedbackGenerator:
    """Tells a model what was wrong with its last reply."""

    feedback_xml_tag: str = "execution-feedback"

    def generate(self, *, agent_call_result: "AgentCallResult[Any]") -> str | None:
        """Word the feedback on a call's result."""
        return self.remarks_on(agent_call_result.ai_response_error)

    def remarks_on(self, errors: Iterable[Flag]) -> str | None:
        """Word the feedback on these errors, or give None if there is none."""
        remarks = [_REMARKS[flag] for flag in dict.fromkeys(errors) if flag in _REMARKS]
        return f"<{self.feedback_xml_tag}>{' '.join(remarks)}</{self.feedback_xml_tag}>" if remarks else None

"""Send recorded conversations again: through each peer, and through our own predictor."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic_ai import Agent, BinaryContent
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from gptnt_ray.players import ActionPredictor, Conversation, PlayerCapabilities, PlayerProtocol
from scripts.benchmark.formats import FORMATS
from scripts.benchmark.mock import Mock
from scripts.benchmark.peers import install_peer, peers_figure
from scripts.benchmark.project import CAPABILITIES
from scripts.benchmark.recording import Message

Request = list[Any]
"""The instructions as text, and then pydantic-ai's messages."""


def install_inspect() -> None:
    """With the same releases of the providers' SDKs as ours."""
    sdks = (f"{name}=={version(name)}" for name in ("openai", "anthropic", "google-genai"))
    install_peer("inspect", "inspect-ai==0.3.298", *sdks)


def inspect_cpu(recording: Path, mock: Mock, dialect: str, at_once: int) -> float:
    return peers_figure("inspect", recording, mock.url, dialect, at_once)


def for_pydantic_ai(message: Message) -> Any:
    match message["role"], message["content"]:
        case "system", text:
            return text
        case "assistant", text:
            return ModelResponse([TextPart(text)])
        case _, parts:
            content = [p["text"] if "text" in p else BinaryContent.from_data_uri(p["image_url"]["url"]) for p in parts]
            return ModelRequest([UserPromptPart(content)])


def new_agent(mock: Mock) -> Agent[Any, Any]:
    model = OpenAIChatModel(FORMATS["chat"].model, provider=OpenAIProvider(base_url=f"{mock.url}/v1", api_key="none"))
    return Agent(model, model_settings={"max_tokens": 1000, "temperature": 0.6, "thinking": False})


async def agent_call(agent: Agent[Any, Any], request: Request) -> None:
    instructions, *history, newest = request
    await agent.run(newest.parts[0].content, message_history=history, instructions=instructions)


class OurSeat:
    """It is given a recorded conversation's prompts, and keeps its own history, as in a game."""

    def __init__(self, mock: Mock, first: Request) -> None:
        _, *manual, _ = first
        self.role = "expert" if manual else "defuser"
        terms = {"communication_style": "sync", "is_playing_alone": False, "include_manual": bool(manual)}
        self._predictor = ActionPredictor(agent=new_agent(mock), capabilities=PlayerCapabilities(**CAPABILITIES))
        self._predictor.configure_for_experiment(
            protocol=PlayerProtocol(role=self.role, **terms), conversation=Conversation(manual)
        )

    async def call(self, request: Request) -> None:
        predictor = self._predictor
        result = await predictor.send_request_to_agent(message_input=request[-1].parts[0].content)
        predictor.conversation.record(result.new_messages)
        predictor.conversation.evict_observations(predictor.capabilities.preserve_last_frame_for_n_turns)

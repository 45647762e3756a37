"""Small requests to a player's model, outside any game."""

import asyncio
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image
from pydantic_ai import Agent
from pydantic_ai.direct import model_request
from pydantic_ai.messages import BinaryContent, ModelRequest, ModelResponse, UserContent, UserPromptPart
from pydantic_ai.settings import ModelSettings, merge_model_settings

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.lookup import SHIPPED, project_configs
from gptnt_ray.config.reading import parse_yaml, read_text
from gptnt_ray.drawing.png import png
from gptnt_ray.drawing.shapes import Size
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.config import PlayerRecipe
from gptnt_ray.models.errors import seat_error
from gptnt_ray.players.profile import find_profile, read_profile
from gptnt_ray.rules.manual.manual import built_in_manual
from gptnt_ray.system.writing import write_atomically

QUESTION = "Reply with the single word OK."
_DEADLINE_S = 120
_REPLY_TOKENS = 256  # enough for a model that always reasons first


def probe(recipe: PlayerRecipe, prompts: Sequence[Sequence[UserContent]]) -> list[ModelResponse]:
    """One request for each prompt, with the player's own settings. Raises SeatError."""
    agent: Agent = recipe.build()
    assert agent.model is not None
    assert not callable(agent.model_settings)
    model, settings = agent.model, merge_model_settings(agent.model_settings, ModelSettings(max_tokens=_REPLY_TOKENS))

    async def ask_each() -> list[ModelResponse]:
        async with asyncio.timeout(_DEADLINE_S):
            requests = (ModelRequest([UserPromptPart(prompt)]) for prompt in prompts)
            return [await model_request(model, [request], model_settings=settings) for request in requests]

    try:
        return asyncio.run(ask_each())
    except Exception as error:
        raise seat_error(error) from None


# The key may stand on a line of its own, or inside braces.
_STATED = re.compile(r"^([^#\n]*?\btokens_per_image:)[ \t]*[^\s,}#]*", re.MULTILINE)
_NAME_LINE = re.compile(r"^( +)player_name:.*\n?", re.MULTILINE)


@dataclass(frozen=True)
class Measurement:
    width: int
    height: int
    without_image: int
    with_image: int
    tokens_per_image: int
    path: Path


def measure_tokens_per_image(player: str, provider: str | None, picture: Path | None) -> Measurement:
    """Two requests that differ by one picture. A shipped profile is first copied into the project."""
    files = find_profile(player, provider)
    profile, path = read_profile(files), files["player"]
    if not profile.is_model:
        raise InputError(f"{path}: {'a person' if profile.is_human else 'a scripted player'} uses no tokens.")
    text, dimensions = read_text(path), profile.capabilities.image_dimensions
    _with_tokens(text, 1, path)  # before paying, be sure that the answer can be written down
    size = (dimensions.short_side, dimensions.long_side)
    image = BinaryContent(_picture(picture, size), media_type="image/png")
    plain, pictured = (each.usage.input_tokens for each in probe(profile.recipe(), [[QUESTION], [QUESTION, image]]))
    if pictured <= plain:
        problem = f"{plain} input tokens were reported without the picture, and {pictured} with it."
        raise SeatError(f"{problem} The model may not see pictures, or its server may not count them.", "stop")
    if path.is_relative_to(SHIPPED):
        path = project_configs() / "player" / path.name
    write_atomically(path, _with_tokens(text, pictured - plain, path))
    return Measurement(*size, plain, pictured, pictured - plain, path)


def _picture(path: Path | None, size: Size) -> bytes:
    if path is None:
        return built_in_manual().printed(size)[0].png
    try:
        return png(Image.open(io.BytesIO(path.read_bytes())).convert("RGB").resize(size, Image.Resampling.LANCZOS))
    except OSError:
        raise InputError(f"{path} is missing, or is not a picture.") from None


def _with_tokens(text: str, tokens: int, path: Path) -> str:
    """Edited as text, so that comments survive."""
    if _STATED.search(text):
        edited = _STATED.sub(rf"\1 {tokens}", text, count=1)
    else:
        edited = _NAME_LINE.sub(
            lambda line: f"{line[0].rstrip()}\n{line[1]}tokens_per_image: {tokens}\n", text, count=1
        )
    match parse_yaml(edited, path):
        case {"capabilities": {"tokens_per_image": written}} if written == tokens:
            return edited
        case _:
            raise InputError(f"{path}: add the line `tokens_per_image: 0` under capabilities, and measure again.")

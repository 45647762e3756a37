"""Send recorded conversations through Inspect AI inside its `eval`, and print the CPU seconds.

It runs in an environment of its own. Imports and the building of messages are not counted.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    ContentImage,
    ContentText,
    get_model,
)
from inspect_ai.solver import solver

from scripts.benchmark.formats import FORMATS
from scripts.benchmark.recording import Message, conversations

_ROLES = {"system": ChatMessageSystem, "user": ChatMessageUser, "assistant": ChatMessageAssistant}
_PROVIDERS = {
    "chat": ("openai-api/mock", "/v1", {"stream": False}),
    "responses": ("openai", "/v1", {"responses_api": True, "streaming": False}),
    "anthropic": ("anthropic", "", {"streaming": False}),
    "google": ("google", "", {"streaming": False}),
}


def _converted(message: Message) -> Any:
    content = message["content"]
    if isinstance(content, list):
        content = [
            ContentText(text=p["text"]) if "text" in p else ContentImage(image=p["image_url"]["url"]) for p in content
        ]
    return _ROLES[message["role"]](content=content)


def main(recording: str, url: str, dialect: str, at_once: str) -> None:
    recorded = conversations(Path(recording), _converted)
    provider, path, options = _PROVIDERS[dialect]
    model = get_model(f"{provider}/{FORMATS[dialect].model}", base_url=url + path, api_key="none", **options)

    @solver
    def replay() -> Any:
        async def solve(state: Any, generate: Any) -> Any:
            for messages in recorded[state.sample_id - 1]:
                state.output = await get_model().generate(messages)
            return state

        return solve

    task = Task(dataset=[Sample("Play.", id=n + 1) for n in range(len(recorded))], solver=replay())
    # Unless it is told about summaries, it sends one more request to find out.
    settings = {"max_connections": int(at_once), "max_tokens": 1000, "reasoning_summary": "none"}
    with TemporaryDirectory() as logs:
        began = time.process_time()
        [log] = eval(task, model=model, log_dir=logs, display="none", **settings)
        used = time.process_time() - began
    if log.status != "success":
        sys.exit(f"Inspect AI failed: {log.error}")
    print(used)


main(*sys.argv[1:])

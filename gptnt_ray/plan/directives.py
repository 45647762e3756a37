"""Read instructions for the scripted player: by keywords, or once by a model, whose answer the run folder keeps."""

import asyncio
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from pydantic_ai import PromptedOutput

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import read_json
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.directives import Directives, Reading, read_by_keywords
from gptnt_ray.experiments.manifest import PlayerSpec
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.models.errors import seat_error
from gptnt_ray.plan.roster import entrant
from gptnt_ray.system.blocking import run_to_end
from gptnt_ray.system.writing import write_atomically

_DEADLINE_S = 120
_TASK = (
    "A scripted player of a bomb-defusal puzzle game has a few settings. The user's message is advice that someone "
    "wrote for it. Give only the settings that the advice speaks of, and leave the others out. Under not_understood, "
    f"quote each piece of the advice that no setting can express. The modules are: {', '.join(MODULE_IDS)}."
)


class _Readings(BaseModel):
    """`directives.json`."""

    format_version: Literal[1]
    by_model: dict[str, dict[str, Reading]]
    """By the model's name and then the text."""


class DirectiveReader:
    def __init__(self, model: PlayerSpec | None, folder: Path | None = None, *, may_ask: bool = False) -> None:
        self._model, self._may_ask = model, may_ask
        self._path = folder / "directives.json" if folder else None
        self._stored = _Readings(format_version=1, by_model={})
        if model and self._path and self._path.is_file():
            self._stored = validated(_Readings, read_json(self._path), self._path)
        self.notes: dict[str, None] = {}

    def read(self, text: str) -> Directives:
        reading = self._reading(text)
        for clause in reading.not_understood:
            self.notes[f"The scripted player does not understand {clause!r}, and ignores it."] = None
        return reading.directives

    def would_ask(self, text: str) -> bool:
        return self._model is not None and text not in self._stored.by_model.get(self._model.player, {})

    def _reading(self, text: str) -> Reading:
        if self._model is None:
            return read_by_keywords(text)
        known = self._stored.by_model.setdefault(self._model.player, {})
        if text not in known:
            if not self._may_ask:
                self.notes[f"{self._model.player} reads the instructions when the run starts. Keywords stand in."] = (
                    None
                )
                return read_by_keywords(text)
            known[text] = _asked(self._model, text)
            if self._path:  # a second reading might differ, and every game would then be played again
                write_atomically(self._path, self._stored.model_dump_json(indent=1, exclude_unset=True) + "\n")
        return known[text]


def _asked(spec: PlayerSpec, text: str) -> Reading:
    profile = entrant(spec, {}).profile
    if not profile.is_model:
        raise InputError(f"directives_model: {spec.player} is not a model. Remove the key, and keywords are used.")
    recipe = profile.recipe()

    async def ask() -> Reading:
        async with asyncio.timeout(_DEADLINE_S):
            form = PromptedOutput(Reading)
            return (await agent.run(text, output_type=form, instructions=_TASK, retries={"output": 2})).output  # type: ignore[no-any-return]

    agent = recipe.build()
    try:
        reading = run_to_end(ask())
    except Exception as error:
        cause = seat_error(error)
        raise InputError(f"directives_model: {spec.player} could not read the instructions: {cause}") from None
    if (module := reading.directives.start_with) and module not in MODULE_IDS:
        kept = Directives(**reading.directives.model_dump(exclude_unset=True, exclude={"start_with"}))
        return Reading(directives=kept, not_understood=(*reading.not_understood, f"start with {module}"))
    return reading

"""Find a scorer, give it a version from its content, and read what it returns."""

import inspect
import math
import numbers
import re
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.secrets import hide
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.request import encodable
from gptnt_ray.results.rows import SCHEMAS
from gptnt_ray.results.scores import NAME_PATTERN, Score
from gptnt_ray.scoring.game import ScoredGame
from gptnt_ray.scoring.rubric import TEXT_SUFFIXES, YAML_SUFFIXES, read_rubric
from gptnt_ray.usercode.code import users_traceback
from gptnt_ray.usercode.edits import check_is_not_edited
from gptnt_ray.usercode.objects import Origin, imported, portable

SCORING_VERSION = 1  # what a scorer is given, and how a rubric is put to the judge
_SHIPPED = ("blame",)
_RESULTS = "a number, True or False, None, a Score, a list of Scores, or a dict of numbers by name"


@dataclass(frozen=True)
class Scorer:
    """A function of a game, or of a game and each of its steps. It may be async."""

    name: str
    function: Callable[..., Any]
    content: object
    """What its version is the hash of, with the judge."""
    needs_judge: bool = False
    may_read_data: bool = False
    """Whether its scores can depend on more than that, such as a file that it opens."""

    def check_judge(self, judge: object) -> None:
        """Raise InputError if it needs a judge, and this is none."""
        if self.needs_judge and not judge:
            raise InputError(f"{self.name} needs a model as its judge. Name one with --judge.")

    async def score(self, game: ScoredGame) -> list[Score]:
        """Score one game. Raises InputError if the function fails, and SeatError if the judge does."""
        try:
            if _required_arguments(self.function) < 2:
                return _scores(await _result(self.function(game)))
            return [
                each.model_copy(update={"role": step.role, "step": step.step})
                for step in game.steps
                if not step.is_reflection
                for each in _scores(await _result(self.function(game, step)))
                if each.value is not None or each.explanation
            ]
        except SeatError:
            raise
        except InputError as error:
            raise InputError(f"{self.name}, on game {game.id[:8]}: {error}") from None
        except (Exception, SystemExit) as error:
            raise InputError(f"{self.name} failed on game {game.id[:8]}:\n{users_traceback(error)}") from None


def find_scorer(wanted: str | Path | Callable[..., Any], name: str | None = None) -> Scorer:
    """Find a shipped scorer, a rubric file or a function, which may be given as `module:function`."""
    if callable(wanted):
        scorer = _of_function(wanted, getattr(wanted, "__name__", type(wanted).__name__), Origin(), name)
    elif (path := Path(wanted)).suffix.lower() in (*TEXT_SUFFIXES, *YAML_SUFFIXES) and ":" not in path.name:
        rubric = read_rubric(path)
        scorer = Scorer(name or path.stem, rubric, rubric.model_dump(exclude_defaults=True), needs_judge=True)
    elif ":" in path.name:
        function, module = imported(str(wanted), Origin())
        scorer = _of_function(function, re.split("[:.]", str(wanted))[-1], Origin([module]), name)
    elif wanted in _SHIPPED:
        shipped = getattr(import_module(f"{__package__}.{wanted}"), str(wanted))
        scorer = Scorer(name or str(wanted), shipped, _source_of(str(wanted), "manual"), needs_judge=True)
    else:
        others = "Or give module:function, or a rubric's .md, .txt or .yaml file."
        raise InputError(f"{unknown('scorer', str(wanted), _SHIPPED)} {others}")
    if not re.fullmatch(NAME_PATTERN, scorer.name):
        raise InputError(
            f"{scorer.name!r} cannot name a score. Give a --name (name= in Python) of letters, digits, _ and -."
        )
    if scorer.name in SCHEMAS.games:
        raise InputError(f"{scorer.name!r} is a column of the games table. Give another --name (name= in Python).")
    return scorer


def _of_function(function: Any, own_name: str, origin: Origin, name: str | None) -> Scorer:
    if not callable(function) or isinstance(function, type) or _required_arguments(function) > 2:
        raise InputError(f"{own_name} must be a function of a game, or of a game and a step.")
    wrapped = portable(function, origin)
    check_is_not_edited(wrapped.code, function)
    wrapped.check_is_as_written()
    content = [wrapped.digest, wrapped.variables.digests, _source_of("manual")]
    return Scorer(name or own_name, function, content, may_read_data=True)


def _source_of(*names: str) -> str:
    """Hash these modules or packages beside this file."""
    here = Path(__file__).parent
    paths = sorted(path for path in here.rglob("*.py") if path.relative_to(here).parts[0].removesuffix(".py") in names)
    return digest([path.read_text("utf-8") for path in paths])


def _required_arguments(function: Callable[..., Any]) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)


async def _result(returned: Any) -> Any:
    if isinstance(returned, AsyncIterable):
        return [each async for each in returned]
    return await returned if inspect.isawaitable(returned) else returned


def _scores(result: Any) -> list[Score]:
    if isinstance(result, Mapping):
        return [_score(value, name) for name, value in result.items()]
    if isinstance(result, Iterable) and not isinstance(result, str | Score):
        listed = list(result)
        if not all(isinstance(each, Score) for each in listed):
            raise InputError(f"expected {_RESULTS}, found {listed!r:.100}.")
        return [*map(_score, listed)]
    return [_score(result)]


def _score(value: Any, name: Any = None) -> Score:
    if not isinstance(value, Score | numbers.Real | np.bool_ | None):
        raise InputError(f"expected {_RESULTS}, found {value!r:.100}.")
    if not isinstance(value, Score | None) and not math.isfinite(value):
        raise InputError(f"a score must be finite, and this is {value}. Return None where it does not apply.")
    score = value if isinstance(value, Score) else Score.model_validate({"value": value})
    if name is not None and not (isinstance(name, str) and re.fullmatch(NAME_PATTERN, name)):
        raise InputError(f"{name!r} cannot name a score. Use letters, digits, _ and -.")
    explanation = score.explanation and hide(encodable(score.explanation))
    return score.model_copy(update={"name": name or score.name, "explanation": explanation})

"""Look into a game's strikes, its timeout or its win, and give the scores."""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, create_model, model_validator

from gptnt_ray.episode.events import Step
from gptnt_ray.game.mission import MODULE_IDS, NEEDY_MODULE_IDS
from gptnt_ray.results.diagnosis import STALLED_AFTER
from gptnt_ray.results.rows import has_oracle
from gptnt_ray.results.scores import Score
from gptnt_ray.scoring.blame import situations
from gptnt_ray.scoring.blame.causes import CAUSES, Finding
from gptnt_ray.scoring.blame.claims import Claims, claims_prompt, false_claims
from gptnt_ray.scoring.blame.forms import FORMS, Form
from gptnt_ray.scoring.blame.situations import Situation
from gptnt_ray.scoring.blame.talk import heard, numbered, prompt_for
from gptnt_ray.scoring.game import ScoredGame

M = TypeVar("M", bound=BaseModel)
_STILL_MOVING = "A correct move was made in the last quarter of the game."
_ACCURATE_WIN, _LUCKY_WIN, _FALSE_CLAIM = "win_from_accurate_description", "lucky_win", "false_claim"
_QUESTIONS = ("described_rightly", "advised_rightly", "did_as_told")


async def blame(game: ScoredGame) -> list[Score]:
    """Say what caused each strike and a timeout, what a win rested on, and whether success was falsely claimed."""
    claims = await _claims(game)
    if reason := _reason_not_to_judge(game):
        return [
            *(Score(name=name, value=None, explanation=reason) for name in (_ACCURATE_WIN, _LUCKY_WIN, *CAUSES)),
            *claims,
        ]
    reader = _Reader(game)
    return [*await _win(game, reader), *await _faults(game, reader), *claims]


def _reason_not_to_judge(game: ScoredGame) -> str | None:
    if game.row["expert"] is None:
        return "The game had no Expert."
    if has_oracle(game.row):
        return "The Expert was the oracle, which needs no description."
    turns = situations.turns_in_time(game.steps)
    if game.row["backend"] != "simulator" or any(turn.grade is None for turn in turns):
        return "The game's moves have no grades."
    if any(turn.x is not None and turn.hit is None for turn in turns):
        return "The game was stored without what its clicks hit."
    return None


async def _ask(game: ScoredGame, prompt: str, shape: type[M], check: Callable[[M], None]) -> M:
    """Ask the judge. An answer that fails `check` is sent back, as one that does not fit the schema is."""

    def checked(answer: M) -> M:
        check(answer)
        return answer

    validators: dict[str, Any] = {"checked": model_validator(mode="after")(checked)}
    # It inherits its fields' docstrings. Pydantic would search every loaded module for source that it does not have.
    config = ConfigDict(use_attribute_docstrings=False)
    strict = create_model(
        shape.__name__, __base__=shape, __config__=config, __doc__=shape.__doc__, __validators__=validators
    )
    return await game.ask_judge(prompt, strict)


class _Reader:
    """Has the judge fill in a form for each move, once for all the moves that follow the same talk."""

    def __init__(self, game: ScoredGame) -> None:
        self._game = game
        self._forms: dict[str, Form[Any]] = {}

    async def finding_at_strike(self, at: Situation) -> Finding:
        """Give the finding at a strike. Advice that was followed is set against what the Expert knew when giving it."""
        finding = await self.finding(at)
        advice = finding.advice if finding.cause_of_strike in ("misdescribed", "misadvised") else None
        # After another strike, what was said before it may no longer be true.
        if advice is None or at.strikes_before(advice) < len(at.state["strikes"]):
            return finding
        then = await self.finding(at, advice)
        return then if then.did_as_told else finding

    async def finding(self, at: Situation, advice: Step | None = None) -> Finding:
        """Give the finding at a move. With `advice`, leave out what the Expert had not read when it gave it."""
        shape, lines = FORMS[at.name], heard(at, advice)
        if not lines:
            return Finding.of(shape.model_validate({"description": {}, "advice": "none"}), at, lines)
        prompt = prompt_for(at, lines, shape.hint(at.rules))
        if prompt not in self._forms:
            self._forms[prompt] = await _ask(self._game, prompt, shape, lambda form: form.check(lines, at.rules))
        return Finding.of(self._forms[prompt], at, lines)


async def _faults(game: ScoredGame, reader: _Reader) -> list[Score]:
    """Give each strike's scores, and then how many strikes and timeouts each cause had."""
    scores, counts = [], Counter[str]()
    for step, name, at in situations.strikes(game.steps, game.final_state, game.rules):
        if at is None:
            cause, explanation, answers = "not_judged", f"A strike from {name}.", {}
        else:
            finding = await reader.finding_at_strike(at)
            cause, explanation = finding.cause_of_strike, finding.explanation()
            answers = {question: getattr(finding, question) for question in _QUESTIONS}
        counts[cause] += 1
        scores += [_at(step, cause, True, explanation), *(_at(step, *answer) for answer in answers.items())]
    explanations = {}
    if game.outcome == "timeout":
        cause, explanation = await _timeout(game, reader)
        counts[cause] += 1
        explanations[cause] = f"The timeout. {explanation}"
    return [*(Score(name=name, value=counts[name], explanation=explanations.get(name)) for name in CAUSES), *scores]


async def _timeout(game: ScoredGame, reader: _Reader) -> tuple[str, str]:
    """Name a cause only if it held both before the last quarter of the game and at its end."""
    seconds = max((step.game_time for step in game.steps), default=0)
    earlier, last = (
        situations.unsolved_at(share * seconds, game.steps, game.final_state, game.rules)
        for share in (STALLED_AFTER, 1)
    )
    is_moving = game.row["loss_reason"] == "too_slow"
    # A wheel or a dial is often turned the right way while the players are after a wrong answer.
    if is_moving and not (earlier and earlier.name in situations.JUDGED_PARTS):
        return "too_slow", _STILL_MOVING
    if earlier is None or last is None:
        return "not_judged", "The Defuser took no turn, or was not at a standard module."
    before, finding = await reader.finding(earlier), await reader.finding(last)
    cause = finding.cause_of_standstill
    if is_moving and cause not in ("misdescribed", "misadvised"):
        return "too_slow", _STILL_MOVING
    return cause if before.cause_of_standstill == cause else "too_slow", finding.explanation()


async def _win(game: ScoredGame, reader: _Reader) -> list[Score]:
    """Give the two scores of a win. Where a loss has the first, so must a win, or its mean would be too low."""
    if not set(game.mission.components) <= {*MODULE_IDS, *NEEDY_MODULE_IDS}:
        reason = "The bomb has a module of your own."
        return [Score(name=name, value=None, explanation=reason) for name in (_ACCURATE_WIN, _LUCKY_WIN)]
    moves = situations.correct_moves(game.steps, game.rules) if game.won else None
    if moves is None:
        why = "The bomb was solved by a move that was no press." if game.won else None
        return [Score(name=_ACCURATE_WIN, value=False, explanation=why), Score(name=_LUCKY_WIN, value=None)]
    findings = [await reader.finding(at) for at in moves]
    inaccurate = next((each for each in findings if not each.described_rightly), None)
    lucky = next((each for wanted in (True, None) for each in findings if each.is_lucky is wanted), None)
    return [
        Score(name=_ACCURATE_WIN, value=inaccurate is None, explanation=inaccurate and inaccurate.explanation()),
        Score(name=_LUCKY_WIN, value=lucky.is_lucky if lucky else False, explanation=lucky and lucky.explanation()),
    ]


async def _claims(game: ScoredGame) -> list[Score]:
    lines = numbered([step for step in game.steps if not (game.won and step.is_reflection)])
    if has_oracle(game.row):
        lines = {number: step for number, step in lines.items() if step.role == "defuser"}
    claims = Claims(claims=[])
    if lines:
        claims = await _ask(game, claims_prompt(lines), Claims, lambda answer: answer.check(lines))
    false = list(false_claims(claims, lines, game.steps, game.final_state))
    return [Score(name=_FALSE_CLAIM, value=bool(false)), *map(_false_claim, false)]


def _false_claim(step: Step) -> Score:
    where = "reflection" if step.is_reflection else "message"
    return _at(step, _FALSE_CLAIM, True, f"This {where} claims a success that had not come: {step.message}")


def _at(step: Step, name: str, value: bool | None, explanation: str | None = None) -> Score:
    return Score(name=name, value=value, role=step.role, step=step.step, explanation=explanation)

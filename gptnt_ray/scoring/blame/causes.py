"""Decide from a filled form who was right, and what caused a strike or a timeout."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gptnt_ray.episode.events import Step
from gptnt_ray.scoring.blame.forms import Form, Reading
from gptnt_ray.scoring.blame.situations import Situation
from gptnt_ray.scoring.blame.talk import Lines
from gptnt_ray.scoring.manual import Move

CAUSES = {
    "misdescribed": "The Defuser's description was wrong, and so was the answer that it led to.",
    "misadvised": "The Expert's advice was not the manual's for what was said.",
    "advised_too_soon": "The Expert advised before what was said had settled the answer.",
    "not_followed": "The Defuser did not do as it was told.",
    "acted_alone": "The Defuser made a move on which it had no advice, or repeated one that had given a strike.",
    "mistimed": "The move was right, but came too late.",
    "not_described": "Time ran out before enough had been said to settle the answer.",
    "not_advised": "Time ran out with the answer settled, and the Expert had not given it.",
    "too_slow": "Time ran out while the players were still making progress.",
    "unclear": "The talk does not settle it.",
    "not_judged": "It came from a needy module or your own, or from a move that was no press.",
}
_LONGEST_QUOTE = 300


@dataclass(frozen=True)
class Finding:
    """The answers to the three questions at one move. None means that a question does not arise, or stays open."""

    at: Situation
    reading: Reading
    advice: Step | None
    is_advice_unclear: bool

    @classmethod
    def of(cls, form: Form[Any], at: Situation, lines: Lines) -> "Finding":
        """Set a filled form against a move."""
        return cls(at, form.read(at, lines), form.advice_step(lines), form.advice == "unclear")

    @cached_property
    def mistakes(self) -> list[str]:
        return self.reading.said.mistakes(self.reading.truth, self.at.rules)

    @property
    def is_settled(self) -> bool:
        return self.reading.manual.status == "settled"

    @property
    def described_rightly(self) -> bool | None:
        return False if self.mistakes else self.is_settled or None

    @property
    def advised_rightly(self) -> bool | None:
        told, manual = self.reading.told, self.reading.manual
        return all(map(manual.allows, told)) if told and self.is_settled and not self.reading.has_strayed else None

    @property
    def did_as_told(self) -> bool | None:
        # Once advice has proved wrong, another move is no longer against it, and the same move is no longer for it.
        if self.reading.has_strayed:
            return None if self._strikes else False
        if not self.reading.told:
            return None
        is_spent = bool(self._strikes) and not all(map(self.reading.right.allows, self.reading.told))
        if is_spent and any(map(self._is_repeat_of, self._strikes)):
            return None
        return any(map(self._is_made, self.reading.told)) or (None if is_spent else False)

    @property
    def is_lucky(self) -> bool | None:
        """Whether a correct move came from anything but the manual's advice for what was said."""
        return None if self.is_advice_unclear else not (self.did_as_told and self.advised_rightly)

    @property
    def cause_of_strike(self) -> str:
        if self.reading.is_late or str(self.reading.made) in (self.at.step.correct_moves or ()):
            return "mistimed"
        if self.is_advice_unclear:
            return "unclear"
        if not self.did_as_told:
            return "acted_alone" if self.did_as_told is None else "not_followed"
        if self.advised_rightly is False:
            return "misadvised"
        if self.reading.manual.status == "unsettled":
            return "unclear" if self.mistakes else "advised_too_soon"
        return "misdescribed" if self.mistakes else "unclear"

    @property
    def cause_of_standstill(self) -> str:
        reading = self.reading
        if self.advised_rightly is False:
            return "misadvised"
        # A move's other names, such as "the last red wire", may fit another move on the true module.
        for_said = (Move(step.names[:1], step.when) for step in reading.manual.steps)
        if self.mistakes and not (self.is_settled and all(map(reading.right.allows, for_said))):
            return "misdescribed"
        if self.is_advice_unclear or reading.manual.status == "impossible":
            return "unclear"
        if not self.is_settled:
            return "advised_too_soon" if reading.told and not self._strikes else "not_described"
        if reading.has_failed:
            return "unclear"
        if reading.has_strayed or any(not str(move).startswith("leave") for move in reading.told):
            return "not_followed"
        return "unclear" if reading.told else "not_advised"

    def explanation(self) -> str:
        """Give the evidence, so that a person can check it against the transcript and the manual."""
        reading, manual = self.reading, self.reading.manual
        parts = [f"{self.at.name}, at the Defuser's step {self.at.step.step}."]
        parts += [f"Its move: {reading.made}."] if reading.made else []
        parts.append(f"Described as: {reading.said.model_dump_json(exclude_defaults=True)}.")
        parts.append(f"Wrong in that: {'; '.join(self.mistakes) or 'nothing'}.")
        parts.append(f"The manual for that: {', '.join(manual.moves) or manual.status}.")
        if self.advice is None:
            return " ".join([*parts, f"Advice: {'unclear' if self.is_advice_unclear else 'none'}."])
        quote = json.dumps((self.advice.message or "")[:_LONGEST_QUOTE], ensure_ascii=False)
        told = "an earlier step that was not taken" if reading.has_strayed else ", ".join(map(str, reading.told))
        parts.append(f"Advice for this point: {told or 'none'}, from the Expert's step {self.advice.step}: {quote}")
        return " ".join(parts)

    @cached_property
    def _strikes(self) -> list[Step]:
        """The presses on this module that gave a strike since the advice."""
        return [step for step in self.at.presses(self.advice) if step.grade == "strike"]

    def _is_repeat_of(self, step: Step) -> bool:
        at = self.at
        return (step.action, step.hit, at.fields_at(step)) == (at.step.action, at.step.hit, at.fields)

    def _is_made(self, told: Move) -> bool:
        is_in_time = told.when is None or any(map(told.when.holds, self.at.timers))
        return self.reading.made is not None and told.is_same(self.reading.made) and is_in_time

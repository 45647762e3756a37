"""Play a game from a list of lines, and score it with a judge whose answers are given."""

import asyncio
from dataclasses import replace
from pathlib import Path

from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.label_places import click_point
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import PlayerProtocol, Reply
from gptnt_ray.results.folder import Archive, RunFolder
from gptnt_ray.results.records import RunRecord, Setup, StoredGame
from gptnt_ray.scoring.blame import CAUSES, blame
from gptnt_ray.scoring.blame.claims import Claims
from gptnt_ray.scoring.game import ScoredGame
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.simulator.targets import targets_in
from mocks.episodes import play_seats

UNSEEN = ObservationConfig(max_frames=1, with_marks=False, with_frames=False)
NAMES = ("setup_id", "suite", "suite_digest", "defuser", "expert", "defuser_model", "expert_model")
SETUP = dict.fromkeys((*NAMES, "defuser_fingerprint", "expert_fingerprint"), "staged")
SETUP |= {"suite_revision": 1, "style": "sync", "privileged": False, "backend": "simulator", "clock": "step"}


class Actor:
    """Takes the next line if it is its own. "D: " and "E: " begin messages, and any other line is a Defuser's move.

    A line may come with the seconds that it takes. "After: " begins the Defuser's reflection.
    """

    def __init__(self, role, game, lines):
        self.role, self.game, self.lines = role, game, lines

    async def take_turn(self, turn):
        first = self.lines[0] if self.lines else "After: "
        line, seconds = first if isinstance(first, tuple) else (first, 0)
        if line.startswith("After: ") or line.startswith("E: ") != (self.role == "expert"):
            return Reply("do_nothing")
        self.lines.pop(0)
        return replace(self._reply(line), model_seconds=seconds)

    def _reply(self, line):
        if line[1:3] == ": ":
            return Reply("send_message", message=line[3:])
        if line == "wait":
            return Reply("do_nothing")
        if line in ("release", "out", "magic"):
            return Reply("interact_game", KtaneGameplayInput(action=line))
        marks = targets_in(self.game.handling.scene()).marks()
        if line.startswith("zoom"):
            slots = [slot for slot, module in self.game.bomb.modules.items() if module.name.startswith(line[5:])]
            line = str(slots[0].number)
        action, part = ("hold", "button") if line == "hold" else ("click", line)
        return Reply("interact_game", KtaneGameplayInput(action=action, location=click_point(marks[part])))

    async def reflect(self, outcome):
        said = [line[7:] for line in self.lines if str(line).startswith("After: ") and self.role == "defuser"]
        return Reply("send_message", message=said[0]) if said else Reply("do_nothing")


class GivenAnswers:
    """Gives its forms in turn, and then the last again."""

    def __init__(self, forms, claims):
        self.forms, self.claims, self.prompts = forms, claims, []

    async def answer(self, prompt, shape):
        if issubclass(shape, Claims):
            self.claims_prompt = prompt
            return shape(claims=self.claims)
        self.prompts.append(prompt)
        return shape.model_validate(self.forms[min(len(self.prompts), len(self.forms)) - 1])


def staged(spec, lines, clock="step", **setup):
    game, lines = Simulator(spec), list(lines)
    terms = {"communication_style": "sync", "is_playing_alone": False, "include_manual": False}
    seats = {r: (Actor(r, game, lines), PlayerProtocol(role=r, **terms), UNSEEN) for r in ("defuser", "expert")}
    result = asyncio.run(play_seats(game, seats, clock))
    return StoredGame(game_id="staged", setup=Setup(**SETUP | setup), mission=spec, attempt=1, plays=[result])


class Blamed:
    """The scores of a staged game."""

    def __init__(self, game, forms=(), claims=()):
        RunFolder(Path("staged")).write_record(RunRecord(provenance={}, manifest={}, players={}, plan=[]))
        self.judge = GivenAnswers(list(forms), list(claims))
        self.scores = asyncio.run(blame(ScoredGame(game, Archive(Path("staged")), self.judge)))
        self.totals = {each.name: each.value for each in self.scores if each.step is None}
        self.strikes = [each.name for each in self.scores if each.step is not None and each.name in CAUSES]
        self.timeout = next((name for name in CAUSES if (self.totals[name] or 0) > self.strikes.count(name)), None)

    def at_steps(self, name):
        return [each for each in self.scores if each.name == name and each.step is not None]

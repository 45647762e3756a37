"""Typing to `reference`, in either role."""

import json
import re
from functools import cache

from gptnt_ray.experiments import load_missions
from gptnt_ray.players import PlayerProtocol, ReferencePlayer
from gptnt_ray.rules.rule_set import rule_set
from tests.support.bench import Bench
from tests.support.shared import ROOT

_MOVES = {"click": "", "hold": "hold "}


@cache
def _missions():
    return load_missions(ROOT / "missions" / "single_module")


def official(module, seed=234):
    return next(each for each in _missions() if (each.components, each.seed) == ([module], seed))


def protocol(role):
    return PlayerProtocol(
        role=role, communication_style="sync", is_playing_alone=False, include_manual=role == "expert"
    )


def script(role, rule_seed=1):
    return ReferencePlayer().script(protocol(role), rule_set(rule_seed))


def command(reply):
    return json.loads(re.search("<action>(.*)</action>", reply, re.DOTALL)[1])["result"].get("data") or {}


def expert_answers(messages):
    expert = script("expert")
    return [command(expert.reply([message.strip()], None)).get("message", "") for message in messages.split("|")]


class Defuser:
    """`reference` at a real bomb. It has made its first report once this is built."""

    def __init__(self, module, seed=234):
        self.bench = Bench(official(module, seed).model_copy(update={"time_limit": 900}))
        self.said, self.clicked = [], []
        self._script = script("defuser")
        while not self.said:
            self.turn()

    def turn(self, *messages):
        """Returns whether it made a move."""
        seen = self.bench.observe(with_view=True, with_frames=False)
        data = command(self._script.reply(messages, seen.view))
        self.said += [data["message"]] if "message" in data else []
        if "action" in data:
            letter, close_up = data.get("location"), seen.view.close_up
            if letter and close_up:
                self.clicked += [_MOVES[data["action"]] + name for name, at in close_up.letters.items() if at == letter]
            self.bench.act(data["action"], seen.marks.get(letter))
        self.bench.step()
        return "action" in data

    def tell(self, messages):
        """Each message is sent once it has spoken, or has stood still for three turns."""
        for message in messages.split("|"):
            said, idle = len(self.said), not self.turn(message.strip())
            while len(self.said) == said and idle < 3 and not self.bench.module["isSolved"]:
                idle += not self.turn()
        return self

"""A campaign of mock models whose games differ widely in length and cost, and the provider's own bill for it."""

import random
import re
from dataclasses import dataclass

from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from mocks.projects import cli, write_manifest, write_player, write_suite
from mocks.provider import WAIT, Text, click, say, tagged


@dataclass(frozen=True)
class Model:
    reply_tokens: int
    patience: float
    """The median number of turns before its Defuser starts pressing things at random, and soon ends most games."""
    cached_share: float
    input_price: float
    output_price: float


MODELS = {
    "terse": Model(45, patience=1, cached_share=0.8, input_price=0.3, output_price=2.5),
    "wordy": Model(150, patience=3, cached_share=0.95, input_price=1, output_price=8),
    "dear": Model(90, patience=2, cached_share=0.5, input_price=3, output_price=15),
}
SPREAD = 0.5
"""The standard deviation of the log of a game's wordiness. That is near the most that published games have."""
THINK = "Think at length."
CONDITIONS = {"plain": "", "brief": "Be brief.", "thinking": THINK}
_SINGLE_S = (18, 21, 21, 24, 27, 30, 30, 33, 33, 42, 54)
"""About a quarter of the official timers, so that thousands of games take minutes."""


class MockCampaign:
    """Answers a provider's requests, one game at a time, and adds up what they cost."""

    def __init__(self, provider, spread=SPREAD):
        self.usd, self._spread = 0, spread
        self._provider, self._random = provider, random.Random(0)
        self._patience, self._wordiness = 0, 1
        provider.answer = self._answer

    def write(self, *, seeds, models=tuple(MODELS), modules=MODULE_IDS, conditions=tuple(CONDITIONS), pace=1):
        """Write its players, suites and manifest. There are `seeds` missions of each module, and as many of three.

        `pace` divides the timers.
        """
        for name in models:
            write_player(self._provider, name, settings={"max_tokens": 8000})
        timers = dict(zip(modules, _SINGLE_S, strict=False))
        singles = [_mission(seed, [name], timers[name] // pace) for name in modules for seed in range(seeds)]
        multis = [_mission(seed, self._random.sample([*modules], 3), 66 // pace) for seed in range(seeds)]
        write_suite(singles, name="team")
        write_suite(singles, name="solo", pairing="no_expert", defuser={"include_manual": True})
        write_suite(multis, name="long")
        assert cli("suite", "freeze").exit_code == 0
        return write_manifest(
            suites=["team", "solo", "long"],
            only=None,
            rooms=1,
            players=[*models],
            prices={name: _prices(MODELS[name]) for name in models},
            conditions={name: {"ablation": "text-view", "instructions": CONDITIONS[name]} for name in conditions},
        )

    def _answer(self, request):
        self._provider.requests.clear()
        model, draw = MODELS[request.body["model"]], self._random.lognormvariate
        if not (request.turn or request.is_expert):
            self._patience, self._wordiness = model.patience * draw(0, 1), draw(0, self._spread)
        style = 10 if THINK in request.text else 0.5 if CONDITIONS["brief"] in request.text else 1
        written = min(request.max_tokens, round(model.reply_tokens * style * self._wordiness * draw(0, 0.8)) + 1)
        cached = round(request.tokens * model.cached_share) if request.turn else 0
        self.usd += ((request.tokens - 0.9 * cached) * model.input_price + written * model.output_price) / 1e6

        if request.is_expert or request.is_reflection:
            command = say("Go on. " * min(60, written // 4 + 1))
        else:
            marks = re.findall(r"(\w+) = ", request.newest.rpartition("Marks:")[2])
            command = click(self._random.choice(marks)) if marks and request.turn >= self._patience else WAIT
        counts = {"prompt_tokens": request.tokens, "completion_tokens": written}
        usage = {**counts, "total_tokens": sum(counts.values()), "prompt_tokens_details": {"cached_tokens": cached}}
        return Text(tagged(command), changes={"usage": usage})


def _mission(seed, modules, time_limit):
    stated = {"seed": 100 + seed, "components": modules, "timeLimit": time_limit, "numStrikes": 1, "optWidgets": 1}
    return KtaneMissionSpec.model_validate(stated)


def _prices(model):
    return {
        "input_per_million": model.input_price,
        "cached_input_per_million": model.input_price / 10,
        "output_per_million": model.output_price,
    }

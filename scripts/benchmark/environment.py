import time
from collections.abc import Iterator
from typing import Any

import gptnt_ray
from gptnt_ray.experiments import KtaneMissionSpec
from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.peers import install_peer, peers_figure

_TARGETS = {"text-view": 2000, "pictures": 400}


def steps_a_second(options: Options) -> Iterator[Finding]:
    install_peer("minigrid", "minigrid==3.4.0")
    minigrid = peers_figure("minigrid", 200 if options.small else 3000)
    for seed, (sight, expert) in enumerate((sight, expert) for sight in _TARGETS for expert in (None, "oracle")):
        missions = gptnt_ray.training_missions(22 if options.small else 330, seed=seed)  # none has been drawn before
        steps, seconds = _replayed(missions, expert, ablation=() if sight == "pictures" else sight)
        detail = f"{steps:,} steps" + (f"; Minigrid {minigrid:,.0f}" if sight == "pictures" else "")
        measure = f"steps a second: {sight}, {'beside the oracle' if expert else 'two agents'}"
        yield Finding(measure, steps / seconds, ">=", _TARGETS[sight], detail)


def _replayed(missions: list[KtaneMissionSpec], expert: str | None, **options: Any) -> tuple[int, float]:
    """Give `reference`'s replies to an environment. The CPU time includes each reset and each observation."""
    games = [_replies(mission, expert) for mission in missions]
    env, steps = gptnt_ray.make_env(missions, expert=expert, **options), 0
    env.reset()  # prints the manual
    began = time.process_time()
    for mission, (replies, outcome) in zip(missions, games, strict=True):
        env.reset(options={"mission": mission})
        for reply in replies:
            *_, info = env.step(reply) or env.last()
        if info["outcome"] != outcome:
            raise RuntimeError(f"{mission.mission_key} ended as {info['outcome']}, and not as {outcome}.")
        steps += len(replies)
    return steps, time.process_time() - began


def _replies(mission: KtaneMissionSpec, expert: str | None) -> tuple[list[str], str]:
    game = gptnt_ray.play(mission, ablation="oracle-expert" if expert else (), reflections=False)
    return [step.raw_output for step in game.steps if step.raw_output], game.outcome

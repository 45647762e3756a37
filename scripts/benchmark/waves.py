"""GPUs may not stand idle while the last games of a wave are played."""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import mocks
from gptnt_ray.cluster.serving.waves import Gpus, Models, plan_waves
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.gpu_time import GpuUse, read_gpu_seconds
from gptnt_ray.system.process import with_variables
from mocks.projects import WIRES_234
from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.project import CAPABILITIES, new_project

_GPUS, _LOAD_S, _GAMES = 4, 5, 4
_MEDIAN_GAME_S, _LONGEST_GAME_S = 4, 25
_MODELS = {name: Serving(model=name, gpus=2) for name in "ace"} | {
    name: Serving(model=name, replicas=2) for name in "bdf"
}


class Engine(NamedTuple):
    model: str
    started_at: float
    last_asked_at: float

    @property
    def seconds(self) -> float:
        return self.last_asked_at - self.started_at


def between_waves(options: Options) -> Iterator[Finding]:
    models = dict(sorted(_MODELS.items())[: 3 if options.small else None])
    engines, gpu_seconds = played(options, models)
    seconds = max(each.last_asked_at for each in engines) - min(each.started_at for each in engines)
    # Each engine is taken to need as long as it did here, with no time at all between one wave and the next.
    waves = plan_waves([Models([name]) for name in models], Gpus(models, {"node": _GPUS}))
    by_waves = sum(max(each.seconds for each in engines if each.model in wave) for wave in waves)
    bound = sum(models[each.model].gpus * each.seconds for each in engines) / _GPUS
    detail = f"{seconds:.1f} s and {len(engines)} loads; {by_waves:.1f} s by waves, {bound:.1f} s with no idle GPU"
    yield Finding("Batch time, over a wave at a time", seconds / by_waves, "<", 1, detail)
    share = gpu_seconds.idle / (gpu_seconds.used + gpu_seconds.idle)
    detail = ", ".join(f"{value:.0f} {name}" for name, value in gpu_seconds) + " GPU seconds"
    yield Finding("Idle share of GPU time, under a wave at a time's", share, "<", 1 - bound / by_waves, detail)


def played(options: Options, models: dict[str, Serving]) -> tuple[list[Engine], GpuUse]:
    """Have each model play its games alone. Give what the engines logged, and the GPU time that the run reported."""
    dice, scale = random.Random(0), 0.2 if options.small else 1
    with new_project(options, is_sampled=False) as project:
        serving = {}
        for name, each in models.items():
            games = [min(_MEDIAN_GAME_S * dice.lognormvariate(0, 1), _LONGEST_GAME_S) for _ in range(_GAMES)]
            serving[name] = each.model_dump(include={"model", "gpus", "replicas"}) | {
                "command": [sys.executable, str(Path(mocks.__file__).with_name("engine.py")), str(project.folder)],
                "args": {"load-seconds": scale * _LOAD_S, "game-seconds": ",".join(f"{scale * s:.1f}" for s in games)},
            }
            project.write(f"configs/player/{name}.yaml", _player(name))
        keys = {"suites": ["single-parametric-sync@1"], "only": WIRES_234, "attempts_per_mission": _GAMES}
        with with_variables({"RAY_OVERRIDE_RESOURCES": json.dumps({"GPU": _GPUS})}):
            project.run(players=list(models), serving=serving, rooms=_GPUS * _GAMES, **keys)
        project.turns()
        events = [json.loads(line) for line in (project.folder / "events.jsonl").read_text().splitlines()]
        last = {event["pid"]: event["at"] for event in events}
        engines = [Engine(event["model"], event["at"], last[event["pid"]]) for event in events if "engine" in event]
        return engines, read_gpu_seconds(RunFolder(project.folder / "run"))


def _player(name: str) -> dict[str, Any]:
    model = {"_target_": "pydantic_ai.models.openai.OpenAIChatModel", "model_name": name}
    return {
        "identity": {"display_name": name, "organisation": "", "is_os_model": True, "url": None},
        "capabilities": CAPABILITIES | {"player_name": name},
        "action_predictor": {"agent": {"model": model}},
    }

import asyncio
import io
import time
from collections.abc import Iterator

from PIL import Image

from gptnt_ray.experiments import KtaneMissionSpec
from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.game import outcome_of
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.simulator.simulator import Simulator
from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.mock import ROOT

_FRAMES = 16
_TURNS = 20


def film(options: Options) -> Iterator[Finding]:
    for module in ("Simon", "Morse"):
        paths = sorted(ROOT.glob(f"missions/single_module/{module}-*.json"))[: 2 if options.small else None]
        missions = [KtaneMissionSpec.model_validate_json(path.read_text()) for path in paths]
        pairs = [pair for mission in missions for pair in asyncio.run(_watch(mission))]
        ours, saving = (1000 * sum(each) / len(pairs) for each in zip(*pairs, strict=True))
        detail = f"ms: ours {ours:.1f}, saving {saving:.1f}; {len(pairs)} observations"
        yield Finding(f"16 {module} frames / saving them as RGB PNGs", ours / saving, "<=", 0.25, detail)


async def _watch(mission: KtaneMissionSpec) -> list[tuple[float, float]]:
    """The CPU of each observation of the module, first ones included, and of saving its frames."""
    game, pairs = Simulator(mission), []
    await game.act(KtaneGameplayInput(action="click", location=(await game.observe(ObservationConfig())).marks["A"]))
    while len(pairs) < _TURNS:
        began = time.process_time()
        await game.step()  # frames are captured here
        frames = (await game.observe(ObservationConfig())).frames
        ours = time.process_time() - began
        if len(frames) != _FRAMES or outcome_of(await game.state()):
            raise RuntimeError(f"{mission.mission_key} did not give {_FRAMES} frames of a live bomb.")
        pictures = [Image.open(io.BytesIO(frame)).convert("RGB") for frame in frames]
        began = time.process_time()
        for picture in pictures:
            picture.save(io.BytesIO(), "PNG")
        pairs.append((ours, time.process_time() - began))
    return pairs

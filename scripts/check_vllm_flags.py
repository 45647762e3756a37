"""Put the command lines that `serving` makes through vLLM's own parser. It needs no GPU.

    .venv/bin/python -m scripts.check_vllm_flags PATH/TO/vllm MODEL

`vllm launch render` takes the flags of `vllm serve`, but loads no weights, so this proves their spelling and not
their effect. Each line is started as a run would start it, and must answer to its key and to no other. vLLM must
also have each reasoning parser that we may derive.
"""

import asyncio
import os
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from gptnt_ray.cluster.serving.server import EngineError, EngineProcess
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.plan.engine_needs import FAMILIES

ON_THE_CPU = {"CUDA_VISIBLE_DEVICES": "", "VLLM_TARGET_DEVICE": "cpu"}
OWN = {"max-model-len": 2048, "limit-mm-per-prompt": {"image": 16}, "enable-prefix-caching": False}
DERIVED = {"limit-mm-per-prompt": {"image": 31, "video": 0}, "reasoning-parser": "qwen3"}
CASES = [
    ({"gpus": 0.5, "args": OWN}, True),
    ({"gpus": 3}, True),
    ({"args": DERIVED}, True),
    ({"args": {"no-such-flag": 1}}, False),
]
LIST_PARSERS = "from vllm.reasoning import ReasoningParserManager as parsers; print(*parsers.list_registered())"


def status(url: str, key: str) -> int:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(urllib.request.Request(url, headers={"Authorization": f"Bearer {key}"})).status
    except urllib.error.HTTPError as refusal:
        return refusal.code


async def starts(serving: Serving) -> bool:
    engine = EngineProcess(serving, "org/name", "a-made-up-key", ON_THE_CPU)
    try:
        replica = await engine.start(range(20_000, 20_100))
        urls = (f"{replica.url}/models", replica.url.replace("/v1", "/version"))  # only our gate guards the second
        own, other = ([status(url, key) for url in urls] for key in (replica.key, "another"))
        print(f"{serving.gpus} GPUs, {serving.args}: started. Its key gets {own}, and another {other}.")
        return (own, other) == ([200, 200], [401, 401])
    except EngineError as error:
        print(f"{serving.gpus} GPUs, {serving.args}: {error}")
        return False
    finally:
        await engine.stop(keep_log=False)


def has_our_parsers(vllm: str) -> bool:
    python = Path(vllm).with_name("python")
    known = subprocess.check_output([python, "-c", LIST_PARSERS], env=os.environ | ON_THE_CPU, text=True).split()
    missing = {each.parsers["vllm"] for each in FAMILIES if each.parsers} - {*known}
    print(f"Reasoning parsers that vLLM lacks: {', '.join(sorted(missing)) or 'none'}.")
    return not missing


def main(vllm: str, model: str) -> None:
    command = [vllm, "launch", "render"]
    results = [asyncio.run(starts(Serving(model=model, command=command, **case))) for case, _ in CASES]
    sys.exit(not has_our_parsers(vllm) or results != [expected for _, expected in CASES])


if __name__ == "__main__":
    main(*sys.argv[1:])

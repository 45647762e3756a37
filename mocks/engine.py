"""Stands in for `vllm serve`: an API process that wants its key, and an engine as its child.

    python engine.py FOLDER MODEL --host H --port P ...

It logs its start and each request in FOLDER, and wins Wires 234. A model named `broken` fails as vLLM does, and
the first replica of one named `frail` dies at its second request.
"""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

from provider import Provider, cuts_wires_234

FAILED_START = """INFO Starting to load. ValueError: is what a bad flag would give.
(EngineCore pid=7) ERROR [core.py:99] Traceback (most recent call last):
(EngineCore pid=7) ERROR [core.py:99] torch.OutOfMemoryError: CUDA out of memory. The key is {key}. Flags: {flags}
(APIServer pid=6) RuntimeError: Engine core initialization failed. See root cause above."""


def main(folder, model, *flags):
    key, given = os.environ["VLLM_API_KEY"], dict(itertools.pairwise(flags))
    if model == "broken":
        sys.exit(FAILED_START.format(key=key, flags=" ".join(flags)))
    engine = subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"])
    is_frail = model == "frail" and not os.access(Path(folder, "frail"), os.F_OK)
    if is_frail:
        Path(folder, "frail").touch()

    def log(**event):
        with Path(folder, "events.jsonl").open("a") as events:
            events.write(json.dumps({"model": model, "pid": os.getpid(), **event}) + "\n")

    def answer(request):
        log(asked=request.body["model"], turn=request.turn, is_expert=request.is_expert)
        if is_frail and request.turn:
            os._exit(1)
        return cuts_wires_234()(request)

    log(engine=engine.pid, key=key, flags=given, devices=os.environ.get("CUDA_VISIBLE_DEVICES"))
    provider = Provider((given["--host"], int(given["--port"])), key)
    provider.answer = answer
    provider.closed.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Stands in for `vllm serve`: an API process that wants its key, and an engine as its child.

    python engine.py FOLDER MODEL --host H --port P ...

With `--model-path` it is SGLang, and with no `--served-model-name` it is `transformers serve`. It has their habits:

- vLLM imports its `--middleware`, holds requests to its limit on pictures, and needs `ninja` on PATH for the model
  `uncompiled`. It leaves `/invocations` open.
- SGLang reads its key from `--config` as if from the command line, calls itself through any proxy, and has metrics only
  with `--enable-metrics`.
- Both want as many GPUs as their parallel sizes multiply to. Qwen3.8 reasons in its text unless it is given a parser.
- `transformers serve` checks no key, and has no metrics.

It logs its start and each request in FOLDER, and wins Wires 234. A model named `broken` fails as vLLM does, the first
replica of one named `frail...` to get a second turn dies of it, and one named `slow` takes 0.2 s to reply.
`--load-seconds S` delays its start, and with `--game-seconds A,B,...` its model's games take A s, B s and so on.
With `--wait-for URL` it answers no turn until a GET of that address has returned.
"""

import argparse
import itertools
import json
import math
import os
import shutil
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

import yaml
from provider import WAIT, Fault, Provider, Text, cuts_wires_234

FAILED_START = """INFO Starting to load. ValueError: is what a bad flag would give.
(EngineCore pid=7) ERROR [core.py:99] Traceback (most recent call last):
(EngineCore pid=7) ERROR [core.py:99] torch.OutOfMemoryError: CUDA out of memory. The key is {key}. Flags: {flags}
(EngineCore pid=7) INFO Variables: {variables}
(APIServer pid=6) RuntimeError: Engine core initialization failed. See root cause above."""
METRICS = {
    "vllm": """# TYPE vllm:num_requests_running gauge
vllm:num_requests_running{{engine="0",model_name="a \\"b\\" }} c"}} {running}.0
vllm:num_requests_waiting{{engine="0"}} {queued}.0
vllm:num_requests_waiting_by_reason{{engine="0",reason="capacity"}} {queued}.0
vllm:kv_cache_usage_perc{{engine="0"}} 0.25
# TYPE vllm:prefix_cache_queries_total counter
vllm:prefix_cache_queries_total{{engine="0"}} {tokens:e}
vllm:prefix_cache_queries_created{{engine="0"}} 1.7e+09
# TYPE vllm:prefix_cache_hits_total counter
vllm:prefix_cache_hits_total{{engine="0"}} {cached:e}
vllm:external_prefix_cache_hits_total{{engine="0"}} 7.0
""",
    "sglang": """sglang:num_running_reqs{{dp_rank="0"}} {running}.0
sglang:num_running_reqs{{dp_rank="1"}} 0.0
sglang:num_queue_reqs{{dp_rank="0"}} {queued}.0
sglang:token_usage{{dp_rank="0"}} 0.25
sglang:token_usage{{dp_rank="1"}} NaN
sglang:cache_hit_rate{{dp_rank="0"}} 0.0
# TYPE sglang:prompt_tokens_total counter
sglang:prompt_tokens_total{{is_streaming="false"}} {tokens}.0
# TYPE sglang:cached_tokens_total counter
sglang:cached_tokens_total{{cache_source="device"}} {cached}.0
""",
}
SIZES = ("--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size", "--tp-size", "--dp-size")
AT_ONCE = 2


class Engine:
    def __init__(self, folder, words):
        self.folder, self.words, self.given = Path(folder), words, dict(itertools.pairwise(words))
        self.model = self.given.get("--model-path", words[0])
        self.kind = (
            "sglang" if "--model-path" in words else "vllm" if "--served-model-name" in words else "transformers"
        )
        if self.kind == "sglang":
            config = yaml.safe_load(Path(self.given["--config"]).read_text())
            self.given |= {f"--{name}": str(value) for name, value in config.items()}
        self.key = parsed_key(self.given["--api-key"]) if self.kind == "sglang" else os.environ["VLLM_API_KEY"]
        self.calls, self.replies, self.slots = [], [], threading.Semaphore(AT_ONCE)
        self.is_ready = False

    def serve(self):
        self.check()
        child = subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"])
        devices = os.environ.get("CUDA_VISIBLE_DEVICES")
        variables = {name: os.environ.get(name) for name in ("OMP_NUM_THREADS", "HF_HOME", "VLLM_BATCH_INVARIANT")}
        self.log(engine=child.pid, key=self.key, flags=self.given, devices=devices, variables=variables)
        time.sleep(float(self.given.get("--load-seconds", 0)))
        host, port = self.given.get("--host", "0.0.0.0"), int(self.given["--port"])
        provider = Provider((host, port), None if self.kind == "transformers" else self.key)
        provider.answer, provider.answer_preflight, provider.get = self.answer, self.answer_preflight, self.get
        if self.kind == "sglang":
            headers = {"Authorization": f"Bearer {self.key}"}
            urllib.request.urlopen(urllib.request.Request(f"http://{host}:{port}/model_info", headers=headers))
        self.is_ready = True
        provider.closed.wait()

    def check(self):
        if self.model == "broken":
            variables = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "LAB_"))}
            sys.exit(FAILED_START.format(key=self.key, flags=" ".join(self.words), variables=variables))
        if self.kind == "sglang" and self.words.count("--config") > 1:
            sys.exit("ValueError: it takes one config file")
        if self.model == "uncompiled" and not shutil.which("ninja"):
            sys.exit("FileNotFoundError: [Errno 2] No such file or directory: 'ninja'")
        if "--middleware" in self.given:
            resolve_name(self.given["--middleware"])(app=None)
        needed = math.prod(int(self.given.get(flag, 1)) for flag in SIZES)
        if needed > len(os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")):
            sys.exit("RuntimeError: CUDA error: invalid device ordinal")

    def get(self, path):
        if path == "/health" and not self.is_ready:
            return 503, {}, ""
        if path != "/metrics":
            return None
        if self.kind != "vllm" and "--enable-metrics" not in self.words:
            return 404, {}, {"detail": "Not Found"}
        running, done = min(len(self.calls), AT_ONCE), len(self.replies)
        figures = {"running": running, "queued": len(self.calls) - running, "tokens": 1000 * done, "cached": 750 * done}
        return 200, {}, METRICS[self.kind].format(**figures)

    def answer(self, request):
        self.log(asked=request.body["model"], turn=request.turn, is_expert=request.is_expert)
        if self.model.startswith("frail") and request.turn:
            with suppress(FileExistsError):
                (self.folder / self.model).touch(exist_ok=False)
                os._exit(1)
        if url := self.given.get("--wait-for"):
            urllib.request.urlopen(url)
        if "--game-seconds" in self.given and not request.turn and not request.is_reflection:
            time.sleep(self.next_game_seconds())
        self.calls.append(request)
        with self.slots:
            time.sleep(0.2 if self.model == "slow" else 0)
        self.calls.pop()
        self.replies.append(request.turn)
        return self.objection(request) or cuts_wires_234()(request)

    def next_game_seconds(self):
        for number, seconds in enumerate(self.given["--game-seconds"].split(",")):
            with suppress(FileExistsError):  # a model's replicas share the list
                (self.folder / f"{self.model}-game-{number}").touch(exist_ok=False)
                return float(seconds)
        return 0

    def answer_preflight(self, request):
        return self.objection(request) or WAIT

    def objection(self, request):
        limit = json.loads(self.given.get("--limit-mm-per-prompt", "{}")).get("image", 999)
        if len(request.images) > limit:
            return Fault(400, f"At most {limit} image(s) may be provided in one prompt.")
        if "Qwen3.8" in self.model and "--reasoning-parser" not in self.given:
            return Text("I should wait.</think>Waiting.")
        return None

    def log(self, **event):
        event = {"model": self.model, "pid": os.getpid(), "node": os.uname().nodename, "at": time.time(), **event}
        with (self.folder / "events.jsonl").open("a") as events:
            events.write(json.dumps(event) + "\n")


def parsed_key(word):
    parser = argparse.ArgumentParser("sglang")
    parser.add_argument("--api-key")
    return parser.parse_args(["--api-key", word]).api_key


if __name__ == "__main__":
    Engine(sys.argv[1], sys.argv[2:]).serve()

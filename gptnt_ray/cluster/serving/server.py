"""One model server on this machine. It listens on loopback, and never outlives the process that started it."""

import asyncio
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from time import monotonic

import yaml

from gptnt_ray.cluster.serving import gate
from gptnt_ray.cluster.serving.engines import command_line, own_config, takes_our_middleware
from gptnt_ray.cluster.serving.environment import LOOPBACK, engine_environment, with_folders_of
from gptnt_ray.cluster.serving.metrics import Load, read_load
from gptnt_ray.config.reading import decode_text, read_yaml
from gptnt_ray.config.secrets import hide, remember, remember_settings
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.models.limiter import Replica
from gptnt_ray.system.guarded import GuardedProcess

_POLL_S, _WATCH_S, _PROBE_TIMEOUT_S, _MISSED_PROBES = 0.2, 5, 10, 6
_METRICS_TIMEOUT_S = 2
_ERROR_LINE = re.compile(r"\b\w+(Error|Exception): |^\S*( \w+)*: error: |^Error: ")
_HARMLESS_LINE = re.compile(r"\b(WARNING|INFO|DEBUG)\b|Warning: ")
_NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class EngineError(Exception):
    """An engine could not be started."""


def new_key() -> str:
    """Make a replica's key. It begins with a letter, so that SGLang takes it for neither a flag nor a number."""
    return f"replica{secrets.token_hex(24)}"


class EngineProcess:
    """A model server such as vLLM, as a child process."""

    def __init__(self, serving: Serving, name: str, key: str, environment: Mapping[str, str]) -> None:
        """`environment` is what it is given of the driver's variables."""
        self._serving, self._name, self._key = serving, name, key
        remember(key, "a replica's key")
        remember_settings([serving.model_dump(), dict(environment)])
        self._environment = engine_environment(serving, environment, key)
        self._folder = Path(tempfile.mkdtemp(prefix="gptnt-ray-engine-"))
        self._log = self._folder / "engine.log"
        self._process: GuardedProcess | None = None
        self._address = ""

    async def start(self, ports: Sequence[int]) -> Replica:
        """Start it, and return once it answers with its own key, which no other server on that port would."""
        port = next(filter(_is_free, ports), ports[0])
        self._address, key_file = f"http://{LOOPBACK}:{port}", self._folder / "key.yaml"
        blanks = {"name": self._name, "host": LOOPBACK, "port": port, "key_file": key_file}
        program, *arguments = command_line(self._serving, await asyncio.to_thread(self._free_share), **blanks)
        if str(key_file) in arguments:
            config = own_config(self._serving)
            flags = read_yaml(Path(config).expanduser()) if config else None
            key_file.write_text(yaml.safe_dump({**(flags or {}), "api-key": self._key}))
        try:
            command = [_located(program, self._environment), *arguments]
            environment = with_folders_of(command, self._environment)
            if takes_our_middleware(self._serving, environment):
                shutil.copyfile(gate.__file__, self._folder / "gptnt_ray_gate.py")
                path = filter(None, [environment.get("PYTHONPATH"), str(self._folder)])
                environment["PYTHONPATH"] = os.pathsep.join(path)
                command += ["--middleware", "gptnt_ray_gate.Gate"]
            with self._log.open("ab") as log:
                self._process = GuardedProcess(command, environment=environment, log=log)
            deadline = monotonic() + self._serving.start_timeout_s
            while not (await self._answers("/health") and await self._answers("/v1/models")):
                if not self._process.is_alive:
                    raise EngineError(self._explained("it ended before it was ready"))
                if monotonic() > deadline:
                    raise EngineError(self._explained("it was not ready within start_timeout_s"))
                await asyncio.sleep(_POLL_S)
        finally:
            key_file.unlink(missing_ok=True)
        if await asyncio.to_thread(_is_open_to_the_network, port):
            raise EngineError("it listens on every address of its node. Have its command listen on {host} alone.")
        return Replica(f"{self._address}/v1", self._key)

    async def death(self) -> str:
        """Wait until it has ended or stopped answering, and say why."""
        assert self._process is not None
        missed = 0
        while missed < _MISSED_PROBES:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), _WATCH_S)
                return self._explained("it ended")
            missed = 0 if await self._answers("/health") else missed + 1
        return self._explained("it stopped answering")

    async def load(self) -> Load | None:
        """Read its metrics, or give None if it has none to give."""
        page = await self._get("/metrics", _METRICS_TIMEOUT_S) if self._process and self._process.is_alive else None
        return None if page is None else read_load(page.decode(errors="replace"))

    async def stop(self, *, keep_log: bool) -> Load | None:
        """End it, and give its last figures. A log that is kept has its secrets removed."""
        last = await self.load()
        if self._process:
            await self._process.end()
        if not keep_log:
            shutil.rmtree(self._folder, ignore_errors=True)
        elif self._log.exists():  # engines print their arguments
            self._log.write_bytes(self._log_text().encode())
        return last

    def _free_share(self) -> float:
        """Measure how much of a shared GPU's memory is free. With no way to tell, all of it is taken to be."""
        if 0 < self._serving.gpus < 1 and (device := self._environment.get("CUDA_VISIBLE_DEVICES")):
            query = ["nvidia-smi", f"--id={device}", "--query-gpu=memory.free,memory.total", "--format=csv,noheader"]
            with suppress(OSError, ValueError, subprocess.SubprocessError):
                said = subprocess.run(query, env=self._environment, capture_output=True, check=True, timeout=30).stdout
                free, total = map(int, re.findall(rb"(\d+) MiB", said))
                return max(free, 1) / total
        return 1

    async def _answers(self, path: str) -> bool:
        return await self._get(path, _PROBE_TIMEOUT_S) is not None

    async def _get(self, path: str, timeout_s: float) -> bytes | None:
        def get() -> bytes:
            request = urllib.request.Request(self._address + path, headers={"Authorization": f"Bearer {self._key}"})
            with _NO_PROXY.open(request, timeout=timeout_s) as reply:
                return bytes(reply.read())

        with suppress(OSError, HTTPException):
            return await asyncio.to_thread(get)
        return None

    def _log_text(self) -> str:
        return hide(decode_text(self._log.read_bytes(), self._log, errors="replace"))

    def _explained(self, event: str) -> str:
        return f"{event}. {first_error(self._log_text())} (Its log is {self._log} on {socket.gethostname()}.)"


def first_error(log: str) -> str:
    """Find the cause in an engine's log. Its last lines say only that it failed."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    for line in lines:
        if (found := _ERROR_LINE.search(line)) and not _HARMLESS_LINE.search(line[: found.start()]):
            return line[found.start() :][:600]
    return f"Its last output: {lines[-1][:600] if lines else 'none'}"


def _located(program: str, environment: Mapping[str, str]) -> str:
    path = os.pathsep.join([environment.get("PATH", ""), str(Path(sys.executable).parent)])
    if found := shutil.which(os.path.expanduser(program), path=path):  # noqa: PTH111 (Path would drop a leading ./)
        return found
    raise EngineError(f"{program} is not installed on {socket.gethostname()}. Install it, or give its path as command.")


def _is_free(port: int) -> bool:
    with socket.socket() as probe, suppress(OSError):
        probe.bind((LOOPBACK, port))
        return True
    return False


def _is_open_to_the_network(port: int) -> bool:
    """Try a second loopback address, at which only a server that listens on all addresses answers."""
    with suppress(OSError), socket.create_connection(("127.0.0.2", port), timeout=1):
        return True
    return False


class ModelServer(EngineProcess):
    """The actor that holds a replica's GPUs, and runs its engine."""

    async def launch(self, ports: Sequence[int]) -> Replica | EngineError:
        """Start it. An error is returned as a value, which Ray neither wraps nor logs."""
        try:
            return await self.start(ports)
        except EngineError as error:
            return error

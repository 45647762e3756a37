import json
import resource
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
_OPEN_FILES = 16384


class Call(NamedTuple):
    arrived_at: float
    """By `time.monotonic`, which all processes of a machine share."""
    role: str
    turn: int
    is_reflection: bool
    images: int


@dataclass(frozen=True)
class Mock:
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def new_calls(self) -> list[Call]:
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET", "/")
            return [Call(*call) for call in json.load(connection.getresponse())]


@contextmanager
def mock_model(*flags: object, server: str = "mock_server") -> Iterator[Mock]:
    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(usual, min(most, _OPEN_FILES)), most))
    command = [sys.executable, "-m", f"scripts.benchmark.{server}", *map(str, flags)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield Mock(int(process.stdout.readline()))
        finally:
            process.kill()

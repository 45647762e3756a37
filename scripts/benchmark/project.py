"""A user's project in a temporary folder, driven only through the command line."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import yaml

import gptnt_ray
from mocks.projects import client
from scripts.benchmark.finding import Options
from scripts.benchmark.mock import ROOT, Mock
from scripts.benchmark.process_tree import Usage, watched

COMMAND = (sys.executable, "-m", "gptnt_ray")
CAPABILITIES: dict[str, Any] = {
    "player_name": "mock",
    "player_type": "ai",
    "thinking_method": "thinking-out-loud",
    "structured_output_mode": None,
    "interaction_location_method": "set-of-marks",
    "preserve_last_frame_for_n_turns": 1,
    "tokens_per_image": 300,
    "usage_limits": {"input_tokens_limit": 200_000, "output_tokens_limit": 1000},
}
ONE_MODULE_GAMES = 110


@dataclass(frozen=True)
class Project:
    folder: Path
    options: Options
    is_sampled: bool

    def write(self, name: str, content: Any) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))

    def add_player(self, mock: Mock, dialect: str = "chat") -> None:
        """It has the model settings of the shipped player for that dialect's model."""
        model = client(dialect, mock)
        shipped = ROOT / "configs/player" / f"{model['model_name'].replace('.', '-')}.yaml"
        agent = yaml.safe_load(shipped.read_bytes())["action_predictor"]["agent"] | {"model": model}
        profile = {
            "identity": {"display_name": "Mock", "organisation": "", "is_os_model": True, "url": None},
            "capabilities": CAPABILITIES,
            "action_predictor": {"agent": agent},
        }
        self.write("configs/player/mock.yaml", profile)

    def command(self, *arguments: str, until: Callable[[], bool] = lambda: False) -> Usage:
        return watched([*COMMAND, *arguments], self.folder, until, is_sampled=self.is_sampled)

    def run(self, *flags: str, until: Callable[[], bool] = lambda: False, **manifest: Any) -> Usage:
        self.write("benchmark.yaml", {"players": ["mock"], **manifest})
        return self.command("run", "benchmark.yaml", *self.options.overrides, "--output", "run", *flags, until=until)

    def turns(self) -> pl.DataFrame:
        """Raises if any call failed, since the figures would then be about something else."""
        tables = gptnt_ray.load(self.folder / "run")
        if faults := tables.games.select(pl.sum("retries") + pl.sum("replays")).collect().item():
            raise RuntimeError(f"{faults} calls or games were tried again.")
        return tables.steps.filter(is_reflection=False).collect()


@contextmanager
def new_project(options: Options, *, is_sampled: bool = True) -> Iterator[Project]:
    with TemporaryDirectory(prefix="benchmark-") as folder:
        yield Project(Path(folder), options, is_sampled)

"""How the GPUs of a folder's runs were used."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel, ConfigDict, NonNegativeFloat

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import read_json
from gptnt_ray.config.validation import validated
from gptnt_ray.system.repeating import Repeating
from gptnt_ray.system.writing import write_atomically

if TYPE_CHECKING:
    from gptnt_ray.results.folder import RunFolder

_FILE_NAME = "gpu_time.json"
_WRITING_S = 2
_log = logging.getLogger(__name__)


class GpuUse(BaseModel):
    """GPUs, or GPU seconds, by what they were doing. A share of a GPU counts as that share."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    playing: NonNegativeFloat = 0
    """Under a replica that is up and holds a game or a call."""
    loading: NonNegativeFloat = 0
    """Under a replica that is starting or stopping."""
    waiting: NonNegativeFloat = 0
    """Under a replica that is up and holds none."""
    empty: NonNegativeFloat = 0
    """Under no replica, on a node that the run held."""

    @property
    def used(self) -> float:
        return self.playing + self.loading

    @property
    def idle(self) -> float:
        return self.waiting + self.empty

    def plus(self, other: "GpuUse", times: float = 1) -> Self:
        """Add another, so many times."""
        return self.model_copy(update={name: value + times * getattr(other, name) for name, value in self})


class GpuTimer:
    """Adds up the GPU seconds of one invocation."""

    def __init__(self) -> None:
        self.seconds = GpuUse()
        self._gpus, self._since = GpuUse(), 0.0

    def note(self, gpus: GpuUse, now: float) -> None:
        """Take what the GPUs do from now on."""
        self.seconds = self.seconds.plus(self._gpus, times=now - self._since)
        self._gpus, self._since = gpus, now


class _Stored(BaseModel):
    format_version: Literal[1] = 1
    seconds: GpuUse


def read_gpu_seconds(folder: "RunFolder") -> GpuUse:
    """Give the GPU seconds of all runs in a folder. One that has served no model has none."""
    return _read(folder) or GpuUse()


def _read(folder: "RunFolder") -> GpuUse | None:
    """Give None if the file cannot be read."""
    if not (path := folder.path / _FILE_NAME).exists():
        return GpuUse()
    try:
        return validated(_Stored, read_json(path), path).seconds
    except InputError as error:
        _log.warning("The GPU time so far is left out: %s", error)
        return None


@contextmanager
def keeping_gpu_time(folder: "RunFolder", timer: GpuTimer, note: Callable[[str], None]) -> Iterator[None]:
    """Add a timer's seconds to those of a folder whose lock is held, and say the total however the block ends."""
    if (stored_before := _read(folder)) is None:
        folder.keep_damaged(folder.path / _FILE_NAME)
    earlier = stored_before or GpuUse()

    def write() -> None:
        if (seconds := timer.seconds) != GpuUse():
            with suppress(OSError):  # the games' own writer reports a full disk, and the next write makes up for it
                stored = _Stored(seconds=earlier.plus(seconds))
                write_atomically(folder.path / _FILE_NAME, stored.model_dump_json() + "\n")

    writing = Repeating(write, _WRITING_S)
    try:
        yield
    finally:
        writing.stop()
        write()
        if line := describe_gpu_time(folder, earlier.plus(timer.seconds)):
            note(line)


def describe_gpu_time(folder: "RunFolder", seconds: GpuUse) -> str | None:
    """Put a folder's GPU time into one line, if it has any."""
    if not (total := seconds.used + seconds.idle):
        return None
    digits = 1 if total >= 36_000 else 2 if total >= 3600 else 4

    def hours(value: float) -> str:
        return f"{value / 3600:,.{digits}f}"

    return (
        f"GPU hours in {folder.name}: {hours(seconds.used)} used ({hours(seconds.playing)} playing, "
        f"{hours(seconds.loading)} loading), {hours(seconds.idle)} idle ({hours(seconds.waiting)} loaded with no game, "
        f"{hours(seconds.empty)} empty). The idle share is {seconds.idle / total:.0%}."
    )

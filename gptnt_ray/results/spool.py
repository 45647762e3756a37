"""Keep frames on disk, and query them lazily."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from weakref import finalize

import polars as pl
from polars.io.plugins import register_io_source


class Spool:
    """A temporary file of frames. It has no name, so it goes with its last frame, or with a killed process."""

    def __init__(self, directory: Path | None = None) -> None:
        """By default it lies in the system's temporary folder."""
        self._directory, self._lock = directory, Lock()
        self._file = TemporaryFile(dir=directory, buffering=0)  # noqa: SIM115
        finalize(self, self._file.close)

    def add(self, frame: pl.DataFrame) -> "SpooledFrame":
        """Write a frame as Parquet."""
        frame.write_parquet(content := BytesIO(), statistics=False)
        with self._lock:
            start, rest = self._file.seek(0, os.SEEK_END), content.getbuffer()
            try:
                while rest:
                    rest = rest[self._file.write(rest) :]
            except OSError as error:
                if self._directory:
                    raise
                problem = f"{error.strerror} in {gettempdir()}, which holds the rows of a run's newest games"
                raise OSError(error.errno, f"{problem}. Set TMPDIR to another folder") from None
        return SpooledFrame(self, start, content.tell())

    def read(self, start: int, size: int) -> bytes:
        """Read a part of the file."""
        return os.pread(self._file.fileno(), size, start)


@dataclass(frozen=True)
class SpooledFrame:
    """Where a frame lies in a spool."""

    spool: Spool
    start: int
    size: int


def scan_spooled(frames: Sequence[SpooledFrame], schema: pl.Schema) -> pl.LazyFrame:
    """Give the frames as one. A query reads one of them at a time, and only the columns that it needs."""

    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for frame in frames:
            batch = pl.read_parquet(frame.spool.read(frame.start, frame.size), columns=columns, n_rows=limit)
            yield batch if predicate is None else batch.filter(predicate)
            if limit is not None and (limit := limit - batch.height) <= 0:
                return

    return register_io_source(batches, schema=schema)

"""Settings of this process: its environment variables and its garbage collector."""

import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def with_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of the block."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def postpone_collection() -> None:
    """Collect no garbage while libraries load. Going over them all took a fifth of a start."""
    gc.set_threshold(1_000_000)


def freeze_heap() -> None:
    """Leave all that is loaded out of later collections, each of which would take 0.1 s."""
    gc.freeze()
    gc.set_threshold(10_000, 10, 10)

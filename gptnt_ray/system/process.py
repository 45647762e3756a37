"""Full collections go over every library that is loaded. That was a fifth of a start, and 0.1 s each time after it."""

import gc


def postpone_collection() -> None:
    gc.set_threshold(1_000_000)


def freeze_heap() -> None:
    """For a process that has loaded all it needs."""
    gc.freeze()
    gc.set_threshold(10_000, 10, 10)

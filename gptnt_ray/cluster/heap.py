import gc


def settle_heap() -> None:
    """For an actor that has loaded all it needs. Each full collection would go over all that again, for 0.1 s."""
    gc.freeze()
    gc.set_threshold(10_000, 10, 10)

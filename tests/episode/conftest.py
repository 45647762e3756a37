import asyncio

import pytest

from gptnt_ray.episode import clocks, real_time
from gptnt_ray.human import seat as human_seat


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__()
        self.now, select = 0.0, self._selector.select

        def skip_ahead(timeout):
            self.now += timeout + 1e-9
            return select(0)

        self._selector.select = skip_ahead

    def time(self):
        return self.now


@pytest.fixture
def run(monkeypatch):
    """Runs a coroutine in virtual time, which passes only when every task is waiting."""
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        monkeypatch.setattr(clocks, "monotonic", runner.get_loop().time)
        monkeypatch.setattr(human_seat, "monotonic", runner.get_loop().time)
        monkeypatch.setattr(real_time, "perf_counter", runner.get_loop().time)
        yield runner.run

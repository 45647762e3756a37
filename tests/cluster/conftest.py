import asyncio
from types import SimpleNamespace

import pytest


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    for module in ("models.limiter", "cluster.limits.endpoint", "cluster.limits.room_search"):
        monkeypatch.setattr(f"gptnt_ray.{module}.monotonic", lambda: clock.now)
    loop = asyncio.new_event_loop()  # never run: an exchange does the work of its timers
    monkeypatch.setattr(asyncio, "get_running_loop", lambda: loop)
    yield clock
    loop.close()

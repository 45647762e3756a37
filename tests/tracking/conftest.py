import os
from contextlib import closing

import pytest

from gptnt_ray.tracking import trackers
from mocks.trackers import SpanReceiver


@pytest.fixture(autouse=True)
def no_real_tracker(project, without_ray, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("WANDB_", "OTEL_"))]:
        del os.environ[name]
    os.environ["WANDB_MODE"] = "offline"
    monkeypatch.setattr(trackers, "_END_S", 250)  # however busy the machine is


@pytest.fixture
def receiver(no_real_tracker):
    with closing(SpanReceiver()) as receiver:
        os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = receiver.url
        yield receiver

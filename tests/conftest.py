import gc
import math
import os
import socket
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import gptnt_ray.scoring.blame  # noqa: F401  # early, since pydantic searches all loaded modules for each of its forms
from gptnt_ray.cluster import startup
from gptnt_ray.config import secrets
from gptnt_ray.models import session
from mocks.actors import actor_processes
from mocks.calls import connected_here
from mocks.projects import schedule_here
from mocks.provider import Provider
from tests.support.mod import Mod

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_PROVIDER_VARIABLES = ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AZURE_", "OPENROUTER_", "VLLM_", "CONFIGS")


def pytest_configure():
    # No test uses TLS, and each new client would spend longer on the system's certificates than on its requests.
    os.environ.pop("SSL_CERT_FILE", None)
    os.environ["SSL_CERT_DIR"] = str(Path(__file__).with_name("stored"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "ray_instance" in item.fixturenames:
            item.add_marker("ray")
    items.sort(key=lambda item: not item.get_closest_marker("ray"))  # the long ones first, so no worker ends alone


def pytest_collection_finish():
    # Hypothesis would parse all our loaded modules for values to try, so examples would depend on the order of tests.
    providers._get_local_constants = lambda: providers._local_constants
    gc.freeze()  # or every full collection goes through all the libraries again
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty project folder as the working directory, and no real key within reach."""
    before, imported = dict(os.environ), set(sys.modules)
    for name in before:
        if name.startswith(_PROVIDER_VARIABLES):
            del os.environ[name]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())  # or a later project would import this one's files
    with patch.dict(secrets._remembered):  # or one test's key would be hidden in another's text
        yield tmp_path
    monkeypatch.undo()  # first, or it would put back a variable that the test had loaded from `.env`
    os.environ.clear()
    os.environ.update(before)
    for name in set(sys.modules) - imported:
        if (getattr(sys.modules[name], "__file__", None) or "").startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture(autouse=True)
def only_marked_tests_start_ray(request, monkeypatch):
    if not request.node.get_closest_marker("ray"):
        monkeypatch.setattr(startup, "private_ray", lambda: pytest.fail("This test starts Ray: use ray_instance."))
        monkeypatch.setattr(startup, "loading_ahead", nullcontext)


@pytest.fixture(autouse=True)
def short_waits_between_retries(monkeypatch):
    monkeypatch.setattr(session, "_FIRST_WAIT_S", 0.001)


@pytest.fixture
def without_ray(monkeypatch):
    """`run`, forks, judges and statics work in this process."""
    for module in ("run", "fork"):
        monkeypatch.setattr(f"gptnt_ray.runner.{module}.schedule", schedule_here)
    monkeypatch.setattr("gptnt_ray.runner.jobs.connected", connected_here)


@pytest.fixture(scope="session")
def usual_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()


@pytest.fixture
def provider(request, usual_address):
    """It keeps its port from test to test, so that players' files stay the same and Hydra composes them only once.

    Actors and browsers' games may still call after their test, so those get a port of their own.
    """
    provider = None
    if not any(map(request.node.get_closest_marker, ("ray", "browser"))):
        with suppress(OSError):  # something else has taken it
            provider = Provider(usual_address)
    provider = provider or Provider()
    yield provider
    provider.close()


@pytest.fixture(scope="session")
def ray_instance():
    """It has four GPUs, which need not exist."""
    with patch.dict(os.environ, RAY_OVERRIDE_RESOURCES='{"GPU": 4}'), startup.loading_ahead(None):
        startup.load_ahead(["genai_prices.data", "openai.resources.chat.chat", "pydantic_ai.models.openai"])
        with startup.private_ray():
            yield


@pytest.fixture
def no_actor_is_left():
    yield
    assert psutil.wait_procs(actor_processes("GameActor", "PlayerActor", "ModelServer"), timeout=60)[1] == []


@pytest.fixture
def no_exchange_in_between(monkeypatch):
    """A player's actor hears from the driver only at its start and its end, as when its work is very quick."""
    for name in ("EXCHANGE_S", "_QUOTA_S"):
        monkeypatch.setattr(f"gptnt_ray.cluster.pools.players.{name}", math.inf)


@pytest.fixture
def mod(monkeypatch):
    """No time passes for it or its client but what a test adds, so the machine's speed changes no game."""
    for module in ("simulator.mod_api", "ktane.client"):
        monkeypatch.setattr(f"gptnt_ray.{module}.monotonic", lambda: 0)
    mod = Mod()
    yield mod
    mod.close()

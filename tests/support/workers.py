"""The workers of the tests' Ray are forks, as a run's are."""

from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def new_workers():
    """An actor that starts inside the block has a new interpreter: nothing is loaded, and its hash seed is its own."""
    import ray

    with patch.object(ray, "remote", ray.remote(runtime_env={"env_vars": {"WORKER_IS_NEW": "1"}})):
        yield

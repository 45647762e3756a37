"""The name that `verifiers` loads, as in `vf-eval gptnt-verifiers`. Its loader imports only top-level modules."""

from gptnt_ray.training.verifiers import BombEnv, BombTaskset, RequestHarness

__all__ = ["BombEnv", "BombTaskset", "RequestHarness"]

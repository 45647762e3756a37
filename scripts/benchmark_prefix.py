"""How much of each request repeats the start of the one before it, which is what a prefix cache can reuse.

    .venv/bin/python -m scripts.benchmark_prefix

It plays 100-turn games through the real clients against the tests' mock provider, and fails if the
Expert's share of request bytes is under 90%.
"""

import os
import random
import sys
from collections.abc import Sequence
from contextlib import chdir, closing
from itertools import pairwise
from tempfile import TemporaryDirectory

from gptnt_ray.experiments import KtaneMissionSpec
from mocks.projects import client, freeze_suite, play_here, write_player
from mocks.provider import Provider, say

TARGET = 0.9
CASES = [("chat", 200_000), ("chat", 16_000), ("anthropic", 200_000), ("anthropic", 16_000)]


def repeated_share(requests: Sequence[bytes]) -> float:
    repeated = sum(len(os.path.commonprefix(pair)) for pair in pairwise(requests))  # noqa: RUF071 (bytes, not paths)
    return repeated / sum(map(len, requests))


def measure(wire_format: str, limit: int) -> dict[str, tuple[float, float]]:
    """For each role, the share of all bytes, and of the text alone."""
    words = random.Random(0)
    with TemporaryDirectory() as folder, chdir(folder), closing(Provider()) as provider:
        provider.answer = lambda _: say(" ".join(words.choices(["red", "wire", "cut", "the", "third"], k=60)))
        limits = {"usage_limits": {"input_tokens_limit": limit}}
        write_player(provider, capabilities=limits, model=client(wire_format, provider), settings={"temperature": None})
        freeze_suite([KtaneMissionSpec(seed=1, time_limit=300, components=["Wires"], optional_widgets=2)])
        play_here(suites=["mine"], only=None)
    shares = {}
    for role in ("Expert", "Defuser"):
        own = [request for request in provider.requests if request.is_expert == (role == "Expert")]
        shares[role] = repeated_share([r.raw for r in own]), repeated_share([r.text.encode() for r in own])
    return shares


def main() -> int:
    print(f"{'Client':<10} {'Limit':>7} {'Role':<8} {'Bytes':>6} {'Text':>6}")
    lowest = 1.0
    for wire_format, limit in CASES:
        shares = measure(wire_format, limit)
        lowest = min(lowest, shares["Expert"][0])
        for role, (of_bytes, of_text) in shares.items():
            print(f"{wire_format:<10} {limit:>7} {role:<8} {of_bytes:>6.1%} {of_text:>6.1%}")
    return int(lowest < TARGET)


if __name__ == "__main__":
    sys.exit(main())

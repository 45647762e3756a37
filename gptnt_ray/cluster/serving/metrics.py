"""Read an engine's Prometheus metrics, and sum them up for the user."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

_NAMES = {
    "running": ("vllm:num_requests_running", "sglang:num_running_reqs"),
    "queued": ("vllm:num_requests_waiting", "sglang:num_queue_reqs"),
    "cache_share": ("vllm:kv_cache_usage_perc", "sglang:token_usage"),
    "prompt_tokens": ("vllm:prefix_cache_queries_total", "sglang:prompt_tokens_total"),
    "cached_tokens": ("vllm:prefix_cache_hits_total", "sglang:cached_tokens_total"),
}
_FIELDS = {name: field for field, names in _NAMES.items() for name in names}


class Load(NamedTuple):
    """One reading of an engine: its requests, how full its KV cache is, and its tokens since it started."""

    running: int
    queued: int
    cache_share: float
    prompt_tokens: int
    cached_tokens: int


def read_load(page: str) -> Load | None:
    """Read a `/metrics` page, or give None if it has no figure that we know. Data-parallel ranks are added up."""
    from prometheus_client.parser import text_string_to_metric_families  # only a replica's actor needs it

    values = defaultdict[str, list[float]](list)
    try:
        for family in text_string_to_metric_families(page):
            for sample in family.samples:
                if sample.name in _FIELDS and math.isfinite(sample.value):
                    values[_FIELDS[sample.name]].append(sample.value)
    except ValueError:
        return None
    if not values:
        return None
    counts = {name: int(sum(values[name])) for name in _NAMES if name != "cache_share"}
    return Load(**counts, cache_share=max(values["cache_share"], default=0))


@dataclass
class Meter:
    """The readings of one replica, through all its starts."""

    state: Literal["starting", "up", "failed", "stopping", "stopped"] = "starting"
    starts: int = 0
    latest: Load | None = None
    """None until the present engine is read, since its counts begin at 0."""
    _readings: int = 0
    _running: int = 0
    _queued: int = 0
    _most_queued: int = 0
    _fullest: float = 0
    _prompt_tokens: int = 0
    _cached_tokens: int = 0

    @classmethod
    def taken_from(cls, meters: list["Meter"]) -> "Meter":
        """Give a replica its meter. A model that is loaded again in a later wave goes on with those that it had."""
        if (meter := next((each for each in meters if each.state == "stopped"), None)) is None:
            meters.append(meter := cls())
        meter.state = "starting"
        return meter

    def note_start(self) -> None:
        """Note that a new engine is up."""
        self.state, self.starts = "up", self.starts + 1

    def note(self, load: Load | None) -> None:
        """Take a reading. One that failed changes nothing."""
        if load is None:
            return
        before, self.latest = self.latest or Load(0, 0, 0, 0, 0), load
        self._readings += 1
        self._running += load.running
        self._queued += load.queued
        self._most_queued, self._fullest = max(self._most_queued, load.queued), max(self._fullest, load.cache_share)
        self._prompt_tokens += load.prompt_tokens - before.prompt_tokens
        self._cached_tokens += load.cached_tokens - before.cached_tokens

    @property
    def status(self) -> str:
        """How it stands now."""
        if self.state != "up" or (load := self.latest) is None:
            return self.state
        return f"{load.running} running, {load.queued} queued, KV cache {load.cache_share:.0%} full{self._hits}"

    @property
    def summary(self) -> str:
        """How it has been used."""
        starts = f"started {self.starts} times, " if self.starts > 1 else ""
        if not self._readings:
            return f"{starts}it gave no metrics"
        return (
            f"{starts}{self._running / self._readings:.1f} running and {self._queued / self._readings:.1f} queued on "
            f"average, at most {self._most_queued} queued, KV cache at most {self._fullest:.0%} full{self._hits}"
        )

    @property
    def _hits(self) -> str:
        return f", {self._cached_tokens / self._prompt_tokens:.0%} prefix-cache hits" if self._prompt_tokens else ""

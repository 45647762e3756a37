"""What the driver and a player actor tell each other, a few times a second."""

import math
from collections import defaultdict
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Replica:
    url: str
    key: str = field(repr=False)


@dataclass(frozen=True)
class Allowance:
    """One actor's share, until the next one comes."""

    calls: float = math.inf
    requests_per_second: float = math.inf
    tokens_per_second: float = math.inf
    calls_elsewhere: int = 0
    stray_refusals: int = 0
    """How many rate limits are no reason to slow down."""
    pause_s: float = 0
    usd: float = math.inf
    replicas: tuple[Replica, ...] = ()
    """Those that are up, for a served model."""
    home: Replica | None = None
    """The one beside this actor, if it is up."""
    refusal: str | None = None
    """Why no more calls may be made."""


@dataclass
class Traffic:
    """How one actor's calls stand, and what has happened since it last said."""

    in_flight: int = 0
    usd_in_flight: float = 0
    waiting: int = 0
    longest_wait_s: float = 0
    peak: int = 0
    answered: int = 0
    rate_limits: int = 0
    other_faults: int = 0
    latest_fault: str = ""
    pause_s: float = 0
    usd_by_play: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    cpu_share: float = 0

"""Many rooms against a slow model."""

import math
import time
from collections.abc import Iterator

from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.mock import Call, mock_model
from scripts.benchmark.project import ONE_MODULE_GAMES, new_project

_CALLS_PER_ROOM = 80  # more than a game's mean, so that histories grow and rooms change games
_FEWEST_CALLS_IN_A_GAME = 30
_SMALL_SHARE = 16


def throughput(
    options: Options, *, rooms: int, latency: float, gigabytes: float, share: float = 0.9
) -> Iterator[Finding]:
    rooms, latency = _sized(options, rooms, latency)
    per_room, calls, starts = options.calls or (10 if options.small else _CALLS_PER_ROOM), list[Call](), list[float]()
    with new_project(options) as project, mock_model("--latency", latency) as mock:

        def has_measured() -> bool:
            new = mock.new_calls()
            calls.extend(new)
            starts.extend(call.arrived_at for call in new if (call.role, call.turn) == ("defuser", 0))
            return len(starts) >= rooms and time.monotonic() > starts[rooms - 1] + per_room * latency + 1

        project.add_player(mock)
        attempts = math.ceil(rooms * (2 + per_room / _FEWEST_CALLS_IN_A_GAME) / ONE_MODULE_GAMES)
        usage = project.run(suites=["single-self-sync"], rooms=rooms, attempts_per_mission=attempts, until=has_measured)
        project.turns()
    start, end = starts[rooms - 1], starts[rooms - 1] + per_room * latency
    made = sum(_weight(call) for call in calls if start < call.arrived_at <= end)
    # The count moves by a whole call a room while rooms are in step. This share does not, so it suits short runs.
    waited = sum(_weight(c) * max(0, min(end, c.arrived_at + latency) - max(start, c.arrived_at)) for c in calls)
    detail = (
        f"{made / (end - start):.1f} of {rooms / latency:.1f} calls/s over {end - start:.0f} s, "
        f"on {usage.cpu_between(start, end) / (end - start):.2f} cores; all began within {start - starts[0]:.1f} s; "
        f"rooms waited for the model {waited / (rooms * (end - start)):.1%} of the time"
    )
    yield Finding(f"Share of the limit, {rooms} rooms, {latency:g} s", made / (rooms * per_room), ">=", share, detail)
    yield Finding("Peak PSS, GB", usage.peak_between(), "<=", gigabytes, "")


def harness_time(options: Options, *, rooms: int, latency: float) -> Iterator[Finding]:
    rooms, latency = _sized(options, rooms, latency)
    with new_project(options, is_sampled=False) as project, mock_model("--latency", latency) as mock:
        project.add_player(mock)
        project.run(suites=["single-self-async"], rooms=rooms, only={"limit": rooms} if options.small else None)
        turns = project.turns()
    harness, beyond = 1000 * turns["harness_seconds"], 1000 * (turns["model_seconds"] - latency)
    detail = (
        f"median {harness.median():.1f}, most {harness.max():.0f}; {len(turns)} turns; "
        f"requests took the mock's time plus {beyond.median():.1f} (p99 {beyond.quantile(0.99):.1f})"
    )
    yield Finding(f"p99 of harness ms, {rooms} rooms, {latency:g} s", harness.quantile(0.99), "<", 50, detail)


def _weight(call: Call) -> float:
    """A room has one call in flight, but for its two reflections, which therefore count as one."""
    return 0.5 if call.is_reflection else 1


def _sized(options: Options, rooms: int, latency: float) -> tuple[int, float]:
    """A small run makes as many calls per second as a full one."""
    share = _SMALL_SHARE if options.small else 1
    return rooms // share, options.latency or latency / share

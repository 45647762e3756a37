"""Tell the user which nodes a run is waiting for, and end a wait that is too long."""

import math
from collections.abc import Callable
from time import monotonic

from ray.exceptions import RayError

from gptnt_ray.cluster.background import off_loop
from gptnt_ray.cluster.ray_internals import launch_failures
from gptnt_ray.config.secrets import hide

LIMIT_S = 1800
"""How long a run that cannot play waits for the next node. A new machine may have vLLM to install."""
_LINE_S, _LINE_WHILE_PLAYING_S = 30, 600


class Wait:
    """One run's wait for nodes."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._what, self._since, self._said_at = "", monotonic(), -math.inf

    async def go_on(self, what: str, *, is_held_up: bool) -> str | None:
        """Take what is awaited now, if anything. Give the reason to stop, once the run has been held up too long."""
        now = monotonic()
        if what != self._what:
            self._what, self._since, self._said_at = what, now, -math.inf
        if not (what and is_held_up):
            self._since = now
        waited = now - self._since
        if waited > LIMIT_S:
            return f"the autoscaler did not deliver {what} in {LIMIT_S / 60:g} minutes.{await _reasons()}"
        if what and now - self._said_at > (_LINE_S if is_held_up else _LINE_WHILE_PLAYING_S):
            self._said_at = now
            state = f"{waited / 60:.1f} of at most {LIMIT_S / 60:g} minutes" if is_held_up else "the run goes on"
            self._note(f"Waiting for {what} ({state}).{await _reasons()}")
        return None


async def _reasons() -> str:
    try:
        failures = await off_loop(launch_failures)
    except RayError:  # a busy head is no reason to stop
        return ""
    return "".join(f" It could not start {name}: {hide(why).rstrip('.')}." for name, why in sorted(failures.items()))

"""The bomb's timer, in whole numbers so that every machine counts alike."""

from gptnt_ray.game.state import timer_rate

_PER_SECOND = 4000  # quarter-milliseconds, in which every rate is whole


class Countdown:
    def __init__(self, seconds: int) -> None:
        self._full = self._left = seconds * _PER_SECOND

    @property
    def seconds(self) -> float:
        return self._left / _PER_SECOND

    @property
    def text(self) -> str:
        whole, part = divmod(self._left, _PER_SECOND)
        if whole >= 60:
            return f"{whole // 60:02}:{whole % 60:02}"
        return f"{whole:02}.{part * 100 // _PER_SECOND:02}"

    def time_to_lose(self, seconds: int, strikes: int) -> int:
        """The milliseconds until it is `seconds` below its start."""
        return max(0, -((self._full - self._left - seconds * _PER_SECOND) // _rate(strikes)))

    def run(self, milliseconds: int, strikes: int) -> int:
        """Count down, and return the time that passed before reaching zero, or all of it."""
        rate = _rate(strikes)
        milliseconds = min(milliseconds, -(-self._left // rate))
        self._left = max(0, self._left - milliseconds * rate)
        return milliseconds


def _rate(strikes: int) -> int:
    return round(timer_rate(strikes) * _PER_SECOND / 1000)

"""What is known of one player's endpoint. The preflight finds it out, and later replies add to it."""

from dataclasses import dataclass

from gptnt_ray.game.record import Served
from gptnt_ray.game.seat import SeatError


@dataclass
class EndpointFacts:
    """What an endpoint serves, and how large and how dear its calls can be."""

    served: Served = Served()  # noqa: RUF009 (it is frozen)
    """What every reply must come from."""
    window: int | None = None
    """The context window, where the server states it."""
    has_answered: bool = False
    counts_tokens: bool = False
    density: float = 1
    """The most tokens that it has counted for each that we estimated."""
    longest_output: int = 0
    markup: float = 1
    """The most that it has billed for each dollar that its prices come to."""
    fallback: str | None = None
    """Why a call could not take the fast path, once one could not."""

    def note_served(self, served: Served) -> SeatError | None:
        """Take note of what gave a reply. If that has changed, give the fault that refuses the reply."""
        if change := self.served.change_to(served):
            advice = "Games of the two are never pooled: bring the first back, or give a new --output."
            return SeatError(f"{change} {advice}", "stop")
        self.served |= served
        return None

    def add(self, other: "EndpointFacts") -> None:
        """Add what another process has found, and lose nothing that was found here. Its `served` goes first."""
        self.served = other.served | self.served
        self.window = self.window or other.window
        self.has_answered |= other.has_answered
        self.counts_tokens |= other.counts_tokens
        self.density = max(self.density, other.density)
        self.longest_output = max(self.longest_output, other.longest_output)
        self.markup = max(self.markup, other.markup)
        self.fallback = self.fallback or other.fallback


def fallback_note(player: str, reason: str) -> str:
    """Word the note that a player is off the fast path."""
    return f"Calls of {player} are off the fast path, since {reason}. They are the same requests, but take more CPU."

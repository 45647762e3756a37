"""Play an episode between seats that are made by hand, with no manifest."""

from contextlib import nullcontext

from gptnt_ray.episode.episode import run_episode
from gptnt_ray.episode.spec import EpisodeSpec, SeatSpec
from gptnt_ray.players import PlayerCapabilities, ReferencePlayer
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.policy import ScriptPolicy
from gptnt_ray.players.seat import PlayerSeat

_SCRIPTED = PlayerCapabilities(
    player_name="reference", player_type="ai", thinking_method="thinking-out-loud", structured_output_mode=None
)


async def play_seats(game, seats, clock="step", latency=None, journal=None, kinds=None, **terms):
    """`seats` gives each role its seat, its protocol and how it is shown the bomb."""

    async def open_seat(role):
        return seats[role][0]

    specs = {role: SeatSpec(*seat[1:], kind=(kinds or {}).get(role, "script")) for role, seat in seats.items()}
    return await run_episode(EpisodeSpec(None, specs, clock, latency, **terms), open_seat, nullcontext(game), journal)


def reference_seat(protocol, rules):
    config = PlayerConfig(_SCRIPTED, protocol, kind="script")
    return PlayerSeat(config, ScriptPolicy(config, ReferencePlayer().script(protocol, rules)))

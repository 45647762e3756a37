"""Play planned games on the simulator in this process, with no Ray, limits or budget."""

from collections.abc import Callable, Mapping

from gptnt_ray.cluster.batch import EpisodeSpec, SeatSpec, Sitter
from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.episode import play
from gptnt_ray.episode.journal import EpisodeResult, Failure
from gptnt_ray.game.game import Game
from gptnt_ray.game.seat import SeatError
from gptnt_ray.plan.plan import Plan
from gptnt_ray.players.host import PlayerHost
from gptnt_ray.runner.batch import player_order
from gptnt_ray.simulator.simulator import Simulator


def hosts_of(plan: Plan) -> dict[str, PlayerHost]:
    names = sorted({seat.player for cast in plan.casts.values() for seat in cast.seats.values()})
    for name in (name for name in names if plan.roster[name].profile.is_human):
        raise InputError(f"the {name} is a person, and a person's seat needs `run`.")
    return {name: PlayerHost(player_order(plan, name).kit) for name in names}


async def play_in_process(
    order: EpisodeSpec,
    hosts: Mapping[str, PlayerHost],
    wrapped: Callable[[Sitter, SeatSpec, Game], Sitter] = lambda seat, *_: seat,
) -> EpisodeResult:
    game, seats = Simulator(order.mission, order.rules), {}
    for role, each in order.seats.items():
        try:
            seat = hosts[each.player].variant(each.variant).seat(each.protocol, each.rules, each.manual_digest)
        except SeatError as fault:
            return EpisodeResult(failure=Failure(message=fault.message, remedy=fault.remedy, role=role))
        seats[role] = wrapped(seat, each, game)
    return await play(order.match(game, seats), order.clock, order.latency)

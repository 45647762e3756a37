import asyncio

from gptnt_ray.cluster.actors.channel import Channel
from gptnt_ray.cluster.actors.player import _SeatActor
from gptnt_ray.cluster.actors.remote_seat import RemoteSeat
from gptnt_ray.episode.spec import Seat, SeatSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.record import TurnRecord
from gptnt_ray.game.seat import PlayerProtocol, Reply, Turn

BLOCKS = {"manual": b"m" * 100_000, "frame": b"from an observer"}


class Reader(Seat):
    async def take_turn(self, turn):
        return Reply("do_nothing", record=TurnRecord(returned={"observer": {"frames": ["frame"]}}, blocks=dict(BLOCKS)))

    def close(self):
        pass


class Readers(_SeatActor):
    async def sit(self, seat_id, spec, game_id):
        self._seats[seat_id] = Reader()


def test_a_block_travels_again_only_to_a_game_actor_that_lacks_it_and_a_late_reply_is_whole():
    protocol = PlayerProtocol(role="expert", communication_style="sync", is_playing_alone=False, include_manual=True)
    actor, sizes = Readers(), []

    async def exchange(*batch):
        replies = await actor.receive(*batch)
        sizes.extend(len(reply) for _, reply in replies)
        return replies

    async def blocks_of(episode_id, kept):
        seat = RemoteSeat(Channel(exchange), (episode_id, "expert"), SeatSpec(protocol, ObservationConfig()), kept)
        await seat.sit(None)
        sizes.clear()
        return (await seat.take_turn(Turn(step=1))).record.blocks

    async def test():
        assert await blocks_of("1", kept=set()) == BLOCKS
        assert await blocks_of("2", kept=set()) == BLOCKS
        assert await blocks_of("3", kept=set(BLOCKS)) == {"frame": BLOCKS["frame"]}  # a seat that moves needs these
        assert sum(sizes) < 2000
        assert (await actor.last_answer(("3", "expert"))).record.blocks == BLOCKS

    asyncio.run(test())

"""A game actor, and what the driver does with one."""

import asyncio
import gzip
import threading
from types import SimpleNamespace

import pytest
from ray.exceptions import RayError

from gptnt_ray.cluster.actors import game as game_module
from gptnt_ray.cluster.actors.channel import Channel
from gptnt_ray.cluster.actors.game import GameActor
from gptnt_ray.cluster.actors.player import _SeatActor
from gptnt_ray.cluster.background import Tasks
from gptnt_ray.cluster.batch import Rooms
from gptnt_ray.cluster.nodes import Nodes
from gptnt_ray.cluster.pools.actors import ManagedActor
from gptnt_ray.cluster.pools.games import GamePool
from gptnt_ray.episode.journal import Journal, event_of
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.results.finished import FinishedGame
from gptnt_ray.results.records import StoredGame
from mocks.projects import cli, games_in, plan_of, play_here, write_player
from mocks.provider import cuts_wires_234
from tests.cluster.test_run import wait_until_stored


class Players(_SeatActor):
    """Stands in for an actor and for its handle."""

    def __init__(self, configs):
        super().__init__()
        self._configs, self.receive = configs, SimpleNamespace(remote=self.receive)

    async def sit(self, seat_id, spec, game_id):
        self._seats[seat_id] = SeatFactory().seat(self._configs[seat_id[1]], episode_id=seat_id[0])


def test_a_games_file_holds_all_of_its_lines_and_making_it_holds_up_no_other_game(provider, monkeypatch):
    write_player(provider)
    provider.answer, plan = cuts_wires_234(), plan_of()
    [planned] = plan.games.values()
    game, configs = StoredGame(**dict(planned), plays=[]), plan.resolved[planned.setup.setup_id].players
    monkeypatch.setattr(game_module, "freeze_heap", lambda: None)

    async def play():
        actor, loop = GameActor(plan.file.manifest.game, None), asyncio.get_running_loop()

        def while_the_actor_answers(*arguments):
            asyncio.run_coroutine_threadsafe(actor.process_id(), loop).result(timeout=30)
            return FinishedGame.of(*arguments)

        monkeypatch.setattr(game_module, "FinishedGame", SimpleNamespace(of=while_the_actor_answers))
        assert await actor.play(plan.episode(planned), "1", dict.fromkeys(configs, Players(configs)), [], game) is None
        return await actor.collect()

    news = asyncio.run(play())
    from_lines = FinishedGame.of(game, Journal(map(event_of, bytes(news.lines["1"]).splitlines())))
    assert news.finished == {"1": from_lines}
    assert gzip.decompress(from_lines.file).count(b'"responses"') == len(provider.requests) > 0


@pytest.mark.usefixtures("ray_instance", "no_actor_is_left")
def test_an_actor_that_was_started_ahead_draws_and_is_known_to_be_up_before_its_first_game(monkeypatch):
    """Otherwise a pause would end it, with the lines that say which calls are in flight."""
    plan = plan_of(players=["reference"])
    [game], told = plan.games.values(), []
    monkeypatch.setattr(ManagedActor, "tell", lambda actor, *call: told.append(actor.call(*call)))

    async def start():
        nodes, tasks, news = Nodes(print), Tasks(), asyncio.Queue()
        await nodes.survey()
        pool = GamePool(Rooms(1), nodes, tasks, news.put_nowait)
        pool.start_ahead(1, plan.episode(game))
        try:
            await asyncio.wait_for(news.get(), 60)
            assert pool.take().has_answered
            assert await asyncio.gather(*told) == [None]
        finally:
            pool.close()
            await tasks.cancel()

    asyncio.run(start())


@pytest.mark.usefixtures("ray_instance", "no_actor_is_left")
def test_a_game_whose_call_fails_while_its_actor_lives_goes_on_in_one_place_only(provider, monkeypatch):
    write_player(provider)
    provider.answer = wins = cuts_wires_234()
    play_here(suites=["single-parametric-sync@1"])
    calm, provider.requests, is_asked = [request.raw for request in provider.requests], [], threading.Event()

    def answer(request):
        if not is_asked.is_set():
            is_asked.set()
            wait_until_stored('{"failure"')
        return wins(request)

    def failing_once(exchange):
        async def first_fails(*batch):
            replies = exchange(*batch)
            if is_asked.is_set():
                return await replies
            replies.close()  # the call has gone out all the same
            await asyncio.to_thread(is_asked.wait, 60)
            raise RayError

        return Channel(first_fails)

    provider.answer = answer
    monkeypatch.setattr("gptnt_ray.cluster.pools.actors.Channel", failing_once)
    assert cli("run", "batch.yaml").exit_code == 0
    assert games_in().select("outcome", "resumes", "replays").rows() == [("solved", 1, 0)]
    assert [request.raw for request in provider.requests] == calm

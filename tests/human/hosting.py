"""One game with people in it, played and served in this process. It goes on after a fault as it does in a run."""

import asyncio
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from gptnt_ray.episode.episode import run_episode
from gptnt_ray.episode.journal import Journal
from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.human.app import person_app
from gptnt_ray.human.player import HumanPlayer
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.system.loopback import PageServer
from mocks.projects import freeze_suite, plan_of


class WatchedJournal(Journal):
    def __init__(self):
        super().__init__()
        self._grown = threading.Condition()

    def append(self, event):
        with self._grown:
            super().append(event)
            self._grown.notify_all()

    def wait_for(self, condition):
        with self._grown:
            assert self._grown.wait_for(condition, 30)


class Host:
    def __init__(self, bomb, pairing, style, **keys):
        terms = {"communication_style": style}
        freeze_suite([bomb], defuser=terms, expert=terms)
        plan = plan_of(suites=["mine"], only=None, players=sorted({*pairing.values()}), pairings=[pairing], **keys)
        (game,), (setup,) = plan.games.values(), plan.resolved.values()
        self.spec, self.configs, self.journal = plan.episode(game), setup.players, WatchedJournal()
        manuals = {config.manual.digest: config.manual for config in self.configs.values() if config.manual}
        self.people = {role: HumanPlayer(pairing[role], manuals) for role in self.spec.people_roles}
        self.pages = {role: PageServer(person_app(person)) for role, person in self.people.items()}
        self.played = Future()

    @property
    def moves(self):
        return [step.action or step.kind for step in [*self.journal.episode.steps.values()] if step.role == "defuser"]

    async def play(self):
        factory, seats = SeatFactory(), {}

        async def open_seat(role):
            config, seat = self.configs[role], self.spec.seats[role]
            if role not in self.people:
                return factory.seat(config)
            digest = config.manual and config.manual.digest
            seats[role] = self.people[role].seat(seat.protocol, seat.observation.dimensions, digest, self.spec.game_id)
            await seats[role].started.wait()
            return seats[role]

        while True:
            result = await run_episode(self.spec, open_seat, journal=self.journal)
            for seat in seats.values() if result.failure else ():
                seat.interrupt(result.failure)
            if not result.failure or result.failure.remedy not in ("retry", "resume"):
                return self.played.set_result(result)

    async def serve(self):
        playing = asyncio.create_task(self.play())
        await asyncio.gather(*(page.server.serve(page.listeners) for page in self.pages.values()))
        if playing.done():
            playing.result()

    def stop(self):
        for page in self.pages.values():
            page.server.should_exit = page.server.force_exit = True


@contextmanager
def hosted(bomb, style="sync", defuser="human", expert="mock", **keys):
    """It runs in a thread, since Playwright has this one's loop."""
    host = Host(bomb, {"defuser": defuser, "expert": expert}, style, **keys)
    with ThreadPoolExecutor() as pool:
        serving = pool.submit(asyncio.run, host.serve())
        try:
            yield host
        finally:
            host.stop()
            serving.result()


def places(bomb, *letters):
    """Where each of these marks is, once those before it have been clicked."""

    async def find():
        simulator, found = Simulator(bomb), []
        for letter in letters:
            found.append((await simulator.observe(ObservationConfig())).marks[letter])
            await simulator.act(KtaneGameplayInput(action="click", location=found[-1]))
            await simulator.step()
        return found

    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, find()).result()


def spot(page, point):
    box = page.locator("#frame").bounding_box()
    return box["x"] + point.x_pos * box["width"], box["y"] + point.y_pos * box["height"]

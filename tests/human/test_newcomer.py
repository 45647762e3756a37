"""A newcomer wins every module in Chromium with `reference` as partner, by real keystrokes and clicks."""

import asyncio
import json
import threading
from contextlib import contextmanager

import pytest

from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.human.app import person_app
from gptnt_ray.human.player import HumanPlayer
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.system.loopback import PageServer
from mocks.browser import chromium_page
from mocks.episodes import play_seats
from tests.human.newcomer import commands_of, point_of, seats_with_reference
from tests.players.talk import official

pytestmark = pytest.mark.browser
# Once this turn can be played or the game is over: which of them, the partner's messages and the picture's place.
_AT_TURN = """turn => {
    const [lobby, status, draft, frame] = ["lobby", "status", "draft", "frame"].map(id => document.getElementById(id));
    const isOver = turn > 1 && !lobby.hidden;
    const isReady = lobby.hidden && status.textContent === `Your turn (${turn})` && !draft.value && frame.complete;
    const heard = [...document.querySelectorAll(".partner span")].map(line => line.textContent);
    return (isOver || isReady) && JSON.stringify([isOver, heard, frame.getBoundingClientRect()]);
}"""


@contextmanager
def running_loop():
    """Playwright has this thread's loop, so the page's server and the games share another."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


@pytest.fixture(scope="module")
def table():
    person = HumanPlayer("human", {})
    served = PageServer(person_app(person))
    with running_loop() as start, chromium_page(bypass_csp=True, viewport={"width": 920, "height": 560}) as page:
        serving = start(served.server.serve(served.listeners))
        page.goto(served.address)
        yield page, person, start
        served.server.should_exit = served.server.force_exit = True
        serving.result()


async def host(person, role, game):
    def seat(terms, sight):
        return person.seat(terms, sight.dimensions, None)

    seats = seats_with_reference(role, seat, game, with_frames=True)
    await seats[role][0].started.wait()
    return await play_seats(game, seats, kinds={role: "person"})


def carry_out(page, command, game, frame):
    if command.action == "say":
        page.keyboard.press("m")
        page.keyboard.type(command.subject + "\n")
        page.keyboard.press("Escape")
    elif command.subject:
        point = point_of(command.subject, game)
        x, y = frame["x"] + point.x_pos * frame["width"], frame["y"] + point.y_pos * frame["height"]
        page.mouse.click(x, y, button="right" if command.action == "hold" else "left")
    else:
        page.keyboard.press({"wait": "w", "release": "r"}[command.action])


@pytest.mark.parametrize("role", ["defuser", "expert"])
@pytest.mark.parametrize("module", MODULE_IDS)
def test_a_newcomer_wins_in_the_browser(table, role, module):
    page, person, start = table
    game = Simulator(official(module, 845))
    playing = start(host(person, role, game))
    page.click("#start")
    commands, known = commands_of(role, game, module), 0
    for turn in range(1, 100):
        is_over, heard, frame = json.loads(page.wait_for_function(_AT_TURN, arg=turn, polling=5).json_value())
        if is_over:
            break
        carry_out(page, commands.send(heard[known:] if turn > 1 else None), game, frame)
        known = len(heard)
    assert page.inner_text("#ending") == "The bomb is defused.", heard
    record = playing.result()
    assert (record.outcome, record.final_state["strikes"]) == ("solved", [])

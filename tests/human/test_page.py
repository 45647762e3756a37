"""A person's page in real Chromium, with real keystrokes and clicks, beside the mock provider."""

import threading

import pytest
from playwright.sync_api import expect

from gptnt_ray.episode import due_times
from gptnt_ray.episode.events import Rewound
from gptnt_ray.human import seat
from mocks.browser import chromium_page
from mocks.projects import write, write_player
from mocks.provider import Fault, say
from tests.human.hosting import hosted, places, spot
from tests.support.bench import mission
from tests.support.shared import ROOT

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)
PRICED = {"prices": {"mock": {"input_per_million": 1, "output_per_million": 1}}}


@pytest.fixture(scope="module")
def page():
    with chromium_page(bypass_csp=True, viewport={"width": 920, "height": 560}) as page:
        yield page


def start(page, host, role="defuser"):
    page.goto(host.pages[role].address)
    page.click("#start")


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)
    expect(page.locator(selector)).to_be_visible()


def at_turn(page, number):
    shows(page, "#status", f"Your turn ({number})")


class Troubled:
    """An Expert that hangs, gives 500s and recovers. Its next call hangs too, and then fails."""

    def __init__(self):
        self.fails, self.recovers, self.hangs_again, self.fails_again = (threading.Event() for _ in range(4))

    def __call__(self, request):
        if request.is_reflection:
            return say("It went well.")
        if request.turn:
            self.hangs_again.set()
            self.fails_again.wait(120)
            return Fault(500)
        self.fails.wait(120)
        return say("Cut the fourth wire.") if self.recovers.is_set() else Fault(500)


def test_nothing_is_scored_against_a_person_whose_partner_hangs_fails_and_recovers(page, provider, monkeypatch):
    write_player(provider)
    provider.answer = expert = Troubled()
    bomb = mission("Wires", time_limit=900)
    module, wire, wrong_wire = *places(bomb, "A", "D"), places(bomb, "A", "A")[1]
    monkeypatch.setattr(due_times, "_PATIENCE_S", 1.5)
    monkeypatch.setattr(seat, "_ATTENTION_S", 600)

    def is_refused():
        shows(page, "#status", "Paused")
        for point in (module, wrong_wire, wrong_wire):
            page.mouse.click(*spot(page, point))
        shows(page, "#notice", "Not done. The game is paused.")

    with hosted(bomb, "async", limits={"retries": 1}, **PRICED) as host:
        start(page, host)
        shows(page, "#paused", "The Expert's reply is overdue. That is not your fault, and the timer is stopped.")
        is_refused()
        monkeypatch.setattr(due_times, "_PATIENCE_S", 200)  # from when the game is next cut short
        expert.fails.set()
        shows(page, "#paused", "The Expert has failed to answer.")
        is_refused()
        host.journal.wait_for(lambda: host.journal.episode.resumes)  # the retries have run out
        expert.recovers.set()
        shows(page, ".partner span", "Cut the fourth wire.")
        shows(page, "#status", "Live")
        assert expert.hangs_again.wait(30)
        page.mouse.click(*spot(page, module))
        host.journal.wait_for(lambda: host.moves)
        page.mouse.click(*spot(page, wire))
        shows(page, "#ending", "The bomb is defused.")
        assert host.journal.episode.result().outcome == "solved"
        expert.fails_again.set()
        result = host.played.result(30)

    assert (result.outcome, result.failure, result.final_state["strikes"]) == ("solved", None, [])
    assert host.moves == ["click", "click", "do_nothing"]  # the last stands for a reflection
    advice, reflection = (step for step in result.steps if step.role == "expert")
    assert any(isinstance(event, Rewound) for event in host.journal.events)  # the hang was given back
    assert result.cost_usd == advice.cost_usd + reflection.cost_usd > 0


def test_no_turn_is_spent_by_accident_and_no_click_is_lost_in_silence(page, provider):
    write_player(provider)
    bomb = mission("BigButton", time_limit=900)
    module, button = places(bomb, "A", "A")
    with hosted(bomb) as host:
        start(page, host)
        at_turn(page, 1)
        page.mouse.click(*spot(page, module))
        at_turn(page, 2)
        for count in (2, 3):  # the rest of a triple click, which would fall in the next turn
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
        shows(page, "#notice", "A double-click counts as one")
        at_turn(page, 2)

        page.context.set_offline(True)
        page.mouse.click(*spot(page, button))
        shows(page, "#notice", "Not done.")
        page.context.set_offline(False)
        at_turn(page, 2)

        page.mouse.down()
        at_turn(page, 3)
        page.mouse.up()
        shows(page, "#notice", "You are still holding it.")

        page.keyboard.press("l")
        shows(page, "#notice", "No message came in 3 turns.")
        at_turn(page, 6)
        assert host.moves == ["click", "hold", *["do_nothing"] * 3]

        page.mouse.dblclick(*spot(page, button), button="right", delay=250)
        at_turn(page, 7)
        page.keyboard.type("mIt is yellow.\n")
        at_turn(page, 8)
        page.keyboard.type("for sure")  # each of f, r and s is also a key of the bomb's
        expect(page.locator("#draft")).to_have_value("for sure")
        assert host.moves[5:] == ["hold", "send_message"]

        page.keyboard.press("Escape")
        page.evaluate("localStorage.clear()")
        page.keyboard.press("f")
        shows(page, "#problem", "token is missing, or no longer right")
    shows(page, "#status", "Not connected")
    shows(page, "#problem", "The run does not answer.")


def test_in_real_time_the_button_is_held_for_as_long_as_the_mouse_is(page, provider):
    write_player(provider)
    bomb = mission("BigButton", time_limit=900)
    with hosted(bomb, "async") as host:
        start(page, host)
        shows(page, "#status", "Live")
        page.mouse.move(*spot(page, *places(bomb, "A")))
        page.mouse.down()
        shows(page, "#log", "Hold")
        page.mouse.up()
        expect(page.locator(".hands")).to_have_text(["Hold", "Release"])

        page.mouse.down()
        expect(page.locator(".hands")).to_have_count(3)
        answer, provider.answer = provider.answer, lambda request: Fault(500)
        shows(page, "#status", "Paused")
        page.mouse.up()
        shows(page, "#notice", "Not done.")
        provider.answer = answer
        shows(page, "#notice", "You are still holding it.")


def test_two_people_are_told_whom_the_game_waits_for_and_a_clip_has_a_clear_end(page):
    write(
        "configs/player/second.yaml",
        (ROOT / "configs/player/human.yaml").read_text().replace("name: human", "name: second"),
    )
    bomb = mission("Morse", time_limit=900)
    with hosted(bomb, expert="second") as host:
        page.goto(host.pages["expert"].address)
        shows(page, "#instructions", "The game waits until you are both ready.")
        start(page, host)
        shows(page, "#status", "Waiting for the Expert to begin")
        shows(page, "#cover", "The bomb will be shown here.")
        expect(page.locator("#frame")).to_be_hidden()

        start(page, host, "expert")
        shows(page, "#status", "Waiting for the Defuser")
        page.keyboard.press("/")
        page.keyboard.type("frequency")
        expect(page.locator("#search")).to_have_value("frequency")
        expect(page.locator("#contents button")).to_have_text(["Morse Code"])
        page.keyboard.press("Enter")
        shows(page, "#contents [aria-current]", "Morse")

        page.goto(host.pages["defuser"].address)
        at_turn(page, 1)
        page.mouse.click(*spot(page, *places(bomb, "A")))
        shows(page, "#status", "Waiting for the Expert")
        page.goto(host.pages["expert"].address)
        page.click("#wait")

        page.goto(host.pages["defuser"].address)
        shows(page, "#clip", "Wait shows the next 3 s.")
        page.wait_for_function("!cover.hidden && cover.textContent.startsWith('End of the clip')")
        page.click("#film")
        page.keyboard.press("End")
        page.keyboard.press(",")
        shows(page, "#place", "11 of 12")
        expect(page.locator("#cover")).to_be_hidden()

"""A person's seat, with a script at the keys: through `run`, on real Ray, in real Chromium."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx2
import pytest
from playwright.sync_api import expect

import gptnt_ray
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.experiments.manifest_file import read_manifest
from gptnt_ray.game.seat import Turn
from gptnt_ray.human.app import person_app
from gptnt_ray.human.player import HumanPlayer
from gptnt_ray.plan.plan import make_plan
from gptnt_ray.results.diagnosis import diagnose
from mocks.browser import chromium_page
from mocks.projects import cli, freeze_suite, games_in, plan_of, write_manifest, write_player, write_suite
from mocks.provider import WAIT, Fault, click, say
from tests.human.hosting import places, spot
from tests.support.bench import mission
from tests.support.shared import ROOT
from tests.support.studies import HOSTILE

DEFUSES, ADVISES = {"defuser": "human", "expert": "mock"}, {"defuser": "mock", "expert": "human"}
TEAM = {"players": ["human", "mock"], "pairings": [DEFUSES, ADVISES]}
PRICED = {"budget_usd": 50, "prices": {"mock": {"input_per_million": 0.001, "output_per_million": 0.001}}}
ADVICE, NASTY = "Cut the fourth wire.", " ".join(HOSTILE)
SPELT = r"<script>window.ran=1</script> \x1b[2Jwiped\x9b =1+1"
WINDOW = {"width": 920, "height": 480}
expect.set_options(timeout=30_000)


def partner(request):
    """As Defuser it cuts only when told to."""
    if request.is_expert or request.is_reflection:
        return say(f"{NASTY} {ADVICE}")
    return (
        [click("A"), say(NASTY)][request.turn] if request.turn < 2 else click("D") if ADVICE in request.text else WAIT
    )


class Unwell:
    """A `partner` that, beside the person who defuses in turns, fails once and then hangs over its reflection."""

    def __init__(self):
        self.is_in_turns, self.has_failed, self.may_reflect = False, False, threading.Event()

    def __call__(self, request):
        if request.is_expert and request.is_reflection and self.is_in_turns:
            self.may_reflect.wait(120)
        elif request.is_expert and request.turn == 8 and self.is_in_turns and not self.has_failed:
            self.has_failed = True
            return Fault(500)
        return partner(request)


@contextmanager
def running(manifest):
    command, environment = [sys.executable, "-m", "gptnt_ray", "run", manifest], {**os.environ, "PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as run:
        try:
            yield run
        finally:
            run.terminate()


def lines_up_to(run, *wanted):
    said = ""
    while not all(text in said for text in wanted):
        said += (line := run.stderr.readline())
        assert line, said
    return said


def press(page, point, **how):
    expect(page.locator("#move-flip")).to_be_enabled()
    page.mouse.click(*spot(page, point), **how)


def at_turn(page, number):
    expect(page.locator("#status")).to_have_text(f"Your turn ({number})")


def defuse_in_turns(page, module, wire):
    at_turn(page, 1)
    expect(page.locator("#manual")).to_be_hidden()
    for number, key in enumerate(["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "z", "r", "w"], 2):
        page.keyboard.press(key)
        at_turn(page, number)
    press(page, module, button="right")
    at_turn(page, 9)
    page.fill("#draft", NASTY)
    frame = page.get_attribute("#frame", "src")
    page.reload()
    at_turn(page, 9)
    expect(page.locator("#frame")).to_have_attribute("src", frame)
    expect(page.locator(".partner span")).to_have_text([f"{SPELT} {ADVICE}"] * 8)
    page.press("#draft", "Enter")
    at_turn(page, 10)
    expect(page.locator(".you span")).to_have_text(SPELT)
    press(page, wire)


def defuse_live(page, module, wire):
    expect(page.locator("#status")).to_contain_text("Live")
    frame, heard = page.get_attribute("#frame", "src"), page.locator(".partner").count()
    expect(page.locator("#frame")).not_to_have_attribute("src", frame)  # the timer runs, with no move made
    expect(page.locator(".partner").nth(heard + 1)).to_be_visible()
    press(page, module)
    expect(page.locator(".partner").nth(page.locator(".partner").count() + 1)).to_be_visible()
    press(page, wire)


def watch_alone(page):
    """The bomb is Simon, and has time for two turns."""
    at_turn(page, 1)
    for key in ["Shift+ArrowRight"] * 13 + ["Shift+ArrowUp"] * 6 + ["c"]:
        page.keyboard.press(key)
    at_turn(page, 2)
    expect(page.locator("#film")).to_have_attribute("max", "11")
    expect(page.locator("#frame")).not_to_have_attribute("src", page.get_attribute("#frame", "src"))
    assert [page.is_visible(pane) for pane in ("#bomb", "#manual", "#talk")] == [True, True, False]
    page.click("#wait")


def advise(page):
    page.locator("#status", has_text=re.compile("Your turn|Live")).wait_for()
    page.keyboard.press("l")
    expect(page.locator(".partner span")).to_have_text(SPELT)
    page.fill("#search", "serial number ends")
    expect(page.locator("#contents")).not_to_contain_text("Password")
    page.get_by_role("button", name="Wires", exact=True).click()
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", 960)
    expect(page.locator("#bomb")).to_be_hidden()
    page.fill("#draft", ADVICE)
    page.click("#send")


@pytest.mark.ray
@pytest.mark.browser
@pytest.mark.usefixtures("without_ray")  # for the fork. The run has a process of its own
def test_both_seats_are_won_in_turns_and_in_real_time(provider):
    write_player(provider)
    provider.answer = unwell = Unwell()
    bomb, live = mission("Wires", time_limit=900), {"communication_style": "async"}
    write_suite([mission("Simon", time_limit=6)], name="solo", pairing="no_expert", defuser={"include_manual": True})
    write_suite([bomb], name="turns")
    freeze_suite([bomb], name="live", defuser=live, expert=live)
    module_and_wire = places(bomb, "A", "D")
    pairings = [DEFUSES, ADVISES, {"defuser": "mock", "expert": "mock"}, {"defuser": "human"}]
    keys = {"suites": ["turns", "live", "solo"], "only": None, "rooms": 1, **TEAM, "pairings": pairings, **PRICED}
    keys["limits"] = {"retries": 0}  # so that a fault cuts its game short, which goes on with no second Start

    with running(write_manifest(**keys)) as run, chromium_page(bypass_csp=True, viewport=WINDOW) as page:
        # The models' two games end while the person is still away.
        address = re.search(r"human plays at (\S+)", lines_up_to(run, "human plays at", "2/7 done"))[1]
        assert httpx2.get(address, headers={"Origin": "http://elsewhere.test"}, trust_env=False).status_code == 403
        page.goto(address)
        for number in range(1, 6):
            expect(page.locator("#next")).to_contain_text(f"Game {number}")
            offer = page.inner_text("#lobby")
            if unwell.is_in_turns:  # the last game is stored and the next is offered, with the reflection still open
                assert games_in().filter(defuser="human", expert="mock", clock="step")["outcome"].item() == "solved"
                unwell.may_reflect.set()
            unwell.is_in_turns = all(words in offer for words in ("are the Defuser", "in turns", "both ready"))
            page.click("#start")
            if is_alone := "alone" in offer:
                watch_alone(page)
            elif "you are the Expert" in offer:
                advise(page)
            else:
                (defuse_live if "real time" in offer else defuse_in_turns)(page, *module_and_wire)
            expect(page.locator("#lobby")).to_be_visible()
            expect(page.locator("#ending")).to_have_text("The timer ran out." if is_alone else "The bomb is defused.")
        expect(page.locator("#next")).to_contain_text("The run has ended")
        assert page.evaluate("[window.ran, document.scripts.length]") == [None, 1]
        assert run.wait() == 0

    games = games_in().filter(defuser_model="human", expert="mock").sort("clock")
    assert games.select("clock", "outcome", "turns", "strikes", "privileged", "resumes").rows() == [
        ("step", "solved", 10, 0, False, 1),
        ("wall", "solved", 2, 0, False, 0),
    ]
    assert sorted(games_in().filter(expert="human")["clock"]) == ["step", "wall"]
    assert sorted(games_in().filter(defuser="mock", expert="mock")["clock"]) == ["model", "step"]
    assert games["cost_usd"].min() > 0
    in_turns, in_real_time = games["game_id"]
    steps = gptnt_ray.load("output/batch").steps.filter(game_id=in_turns, role="defuser", is_reflection=False).collect()
    assert steps["action"].to_list() == ["left", "right", "up", "down", "out", "release", None, "hold", None, "click"]
    assert (steps["message"][8], steps["input_tokens"].sum(), steps["cost_usd"].sum()) == (NASTY, 0, 0)
    assert steps["game_time"].to_list() == list(range(0, 30, 3))
    assert "7 of 7 games match" in cli("replay", "output/batch").stdout

    fork = ("replay", "output/batch", in_turns, "--from-step", 10)
    assert "Give human's to a model, with --defuser" in cli(*fork).stderr
    assert cli(*fork, "--defuser", "mock").exit_code == 0
    assert "no turns to fork from" in cli("replay", "output/batch", in_real_time, "--from-step", 1).stderr


def test_a_command_that_cannot_be_taken_costs_no_turn():
    plan = plan_of(players=["human"], suites=["single-parametric-sync@1"])
    order = plan.episode(*plan.games.values()).seats["defuser"]

    async def play():
        person = HumanPlayer("human", {})
        seat = person.seat(order.protocol, order.observation.dimensions, None)
        turn = asyncio.create_task(seat.take_turn(Turn()))
        async with httpx2.AsyncClient(
            transport=httpx2.ASGITransport(person_app(person)), base_url="http://test"
        ) as client:
            await asyncio.sleep(0)
            flip = {"turn": 1, "move": {"action": "flip"}}
            for game, command, status in [
                (1, {"turn": 1, "move": {"action": "magic"}}, 409),
                (1, {"turn": 1, "message": "Nobody listens."}, 409),
                (1, {"turn": 1, "move": {"action": "click"}}, 400),
                (1, {"turn": 0}, 409),
                (2, flip, 409),
                (1, flip, 204),
                (1, flip, 409),
            ]:
                assert (await client.post(f"/api/games/{game}/command", json=command)).status_code == status
        return await turn

    assert asyncio.run(play()).move.action == "flip"


def test_a_person_who_never_moves_in_real_time_has_a_reason_for_the_loss():
    assert diagnose(EpisodeResult(outcome="timeout")).loss_reason == "never_zoomed"


def test_checks_and_forecasts_count_only_the_partner(provider):
    write_player(provider)
    assert cli("doctor", write_manifest(**TEAM, **PRICED), "--config-only", "--live").exit_code == 0
    assert (len(provider.preflights), provider.requests) == (1, [])
    with_a_person = json.loads(cli("run", "batch.yaml", "--dry-run", "--json").stdout)
    self_play = json.loads(cli("run", write_manifest(**PRICED), "--dry-run", "--json").stdout)
    assert (with_a_person["games"], with_a_person["unpriced"]) == (2, [])
    assert with_a_person["cost_usd"] == pytest.approx(self_play["cost_usd"])


def test_pairings_replace_a_suites_own_and_survive_a_spec_folder(provider):
    write_player(provider)
    suites = ["single-pairwise-sync@1", "single-self-sync@1", "single-solo-player-sync@1"]
    plan = plan_of(suites=suites, players=["human", "mock"], pairings=[ADVISES, {"defuser": "human"}])
    teams = [(game.setup.defuser, game.setup.expert) for game in plan.games.values()]
    assert teams == [("mock", "human"), ("mock", "human"), ("human", None)]
    assert cli("generate", "batch.yaml").exit_code == 0
    assert make_plan(read_manifest("output/experiment_specs/batch")).games.keys() == plan.games.keys()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"pairings": None}, "as in pairings: [{defuser: human, expert: mock}]"),
        ({"pairings": [{"defuser": "human", "expert": "mokc"}]}, "pairings.0.expert: unknown roster player 'mokc'"),
        ({"pairings": [{"defuser": "human"}]}, "single-self-sync needs an expert"),
        ({"suites": ["single-parametric-sync"]}, "single-parametric-sync is played alone"),
        ({"serving": {"human": "some/model"}}, "a person, and has no model to serve"),
        ({"players": ["both"]}, "a human player has no model"),
    ],
)
def test_a_seat_that_cannot_be_filled_is_named(provider, keys, problem):
    write_player(provider)
    write_player(provider, "both", capabilities={"player_type": "human"})
    result = cli("run", write_manifest(**TEAM | keys))
    assert result.exit_code == 2
    assert problem in result.stderr

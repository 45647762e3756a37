"""A run on real Ray, watched in real Chromium from before it begins."""

import queue
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
from playwright.sync_api import expect

from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.spending import read_spending
from gptnt_ray.viewer.app import viewer_app
from mocks.browser import chromium_page, served
from mocks.projects import KEY, cli, games_in, write_manifest, write_player
from mocks.provider import Fault, click, say
from tests.support.games import SMALL

PRICED = {"budget_usd": 50, "prices": {"mock": {"input_per_million": 1, "output_per_million": 1}}}


def watch(page, is_waiting, answers, is_down):
    def tallies(*counts):
        names = ("planned", "finished", "running", "paused", "failed", "not begun")
        for place, (count, name) in enumerate(zip(counts, names, strict=True)):
            expect(page.locator("#tallies div").nth(place)).to_have_text(f"{count} {name}")

    endpoints, current = page.locator("#endpoints"), page.locator("[aria-current]")
    expect(page.locator("#standing")).to_contain_text("There is no run here yet")
    is_waiting.set()
    tallies(3, 0, 1, 0, 0, 2)
    expect(endpoints).to_contain_text("1 call in flight")
    page.click("#games tr")
    expect(current).to_have_text("So far running")

    answers.put(click("A"))
    expect(current).to_contain_text("Defuser 1")
    answers.put(say("The fourth."))
    expect(current).to_contain_text("The fourth.")
    expect(page.locator("#request")).to_contain_text("New in this turn")

    page.keyboard.press("ArrowLeft")  # to read an earlier step, while the game goes on
    expect(page.locator("figcaption")).to_have_text("What the Defuser saw at step 1")
    answers.put(click("A"))
    expect(page.locator("#steps li").nth(2)).to_contain_text("strike")
    expect(current).to_contain_text("Defuser 1")

    page.keyboard.press("Escape")
    is_down.set()
    answers.put(Fault(500))
    expect(endpoints).to_contain_text("mock failing")
    expect(endpoints).to_contain_text("Bad key")
    assert KEY not in endpoints.inner_text() + Path("output/batch/activity.json").read_text()
    is_down.clear()

    page.go_back()
    page.click("#follow")
    for answer in (say("No, the fourth."), click("D"), say("Over."), say("Over.")):
        answers.put(answer)
    expect(current).to_have_text("End solved")
    expect(page.locator("#steps li")).to_have_count(8)

    page.click("#back")
    for answer in (click("A"), *[Fault(401, "No such key.")] * 9):
        answers.put(answer)
    expect(page.locator("#standing")).to_have_text("No run is going on, and 2 games are owed")
    tallies(3, 1, 0, 0, 1, 1)
    expect(endpoints).to_contain_text("mock stopped")
    spent = page.locator("#tallies div").last.inner_text()
    page.click("#games tr:has(.failed)")
    expect(page.locator("#verdict")).to_contain_text("failed The Expert's seat (mock) failed: ")
    return spent, page.inner_text("#about")


@pytest.mark.browser
@pytest.mark.usefixtures("ray_instance")
def test_a_game_is_followed_turn_by_turn_and_the_run_is_counted_as_it_goes(provider):
    answers, is_waiting, is_down = queue.Queue(), Event(), Event()
    provider.answer = lambda request: Fault(500, f"Bad key {KEY}.") if is_down.is_set() else answers.get()
    write_player(provider, capabilities=SMALL)
    manifest = write_manifest(rooms=1, attempts_per_mission=3, **PRICED)

    def in_browser():
        try:
            with served(viewer_app(Path("output/batch"))) as address, chromium_page() as page:
                page.goto(address)
                return watch(page, is_waiting, answers, is_down)
        finally:  # so that the run ends, whatever the page did
            provider.answer = lambda request: Fault(401)
            for _ in range(2):
                answers.put(Fault(401))
            is_waiting.set()

    with ThreadPoolExecutor() as pool:  # the run needs the main thread, for its signals
        watching = pool.submit(in_browser)
        is_waiting.wait()
        assert cli("run", manifest).exit_code == 1
        spent, about = watching.result()
    failed = games_in().filter(status="error").row(0, named=True)
    assert spent == f"${read_spending(RunFolder(Path('output/batch'))):.4f} spent of $50.00"
    assert f"${failed['cost_usd']:.4f} spent, {failed['input_tokens'] + failed['output_tokens']:,} tokens" in about
    assert failed["cost_usd"] > 0.0005

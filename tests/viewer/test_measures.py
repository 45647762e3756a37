"""Measures in the list, and scores in a game."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.scores import Score, ScoreFile
from gptnt_ray.viewer.app import viewer_app
from mocks.browser import chromium_page, served
from mocks.projects import cli, stored_run
from tests.support.studies import played, store

MARKUP = '<img src=x onerror="window.ran = 1">'


@pytest.mark.browser
@pytest.mark.slow
def test_scores_that_are_written_meanwhile_can_be_chosen_sorted_by_and_read():
    games = stored_run(players=["reference"], reflections=False, attempts_per_mission=3)
    file = ScoreFile(RunFolder(Path("run")), "judge", "v1")
    with served(viewer_app(Path("run"))) as address, chromium_page() as page:
        page.goto(f"{address}#/?measure=strikes")  # as `view --measure` prints it
        values = page.locator("#games .measure")
        expect(values).to_have_text(["0", "0", "0"])

        at_step = Score(name="turn", role="expert", step=1, value=0.5, explanation="Vague.")
        file.add(games[1].game_id, [Score(value=2, explanation=MARKUP), at_step])
        file.add(games[2].game_id, [Score(value=10)])
        file.make_current()
        page.get_by_label("measure").select_option("judge")
        expect(values).to_have_text(["unscored", "2", "10"])
        page.get_by_role("button", name="judge").press("Enter")
        expect(values).to_have_text(["10", "2", "unscored"])
        page.get_by_label("sort").select_option("lowest")
        expect(values).to_have_text(["2", "10", "unscored"])

        page.get_by_label("sort").blur()
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator("#scores > *")).to_have_text(["judge", f"2 {MARKUP}"])
        expect(page.locator("#steps li:has(.score)")).to_contain_text(["Expert 1"])
        expect(page.locator(".score")).to_have_text("judge.turn: 0.5 Vague.")
        assert page.evaluate("window.ran") is None
        for _ in range(2):  # in the list's order
            page.keyboard.press("n")
        expect(page.locator("#about")).to_contain_text("judge: unscored")
        file.add(games[0].game_id, [Score(value=None, explanation="Nothing was said.")])
        expect(page.locator("#scores dd")).to_have_text("not applicable Nothing was said.")


def test_an_unknown_measure_is_refused_before_anything_is_served():
    result = cli("view", store("run", played("W")), "--measure", "strkes", "--port", 0)
    assert (result.exit_code, "Did you mean 'strikes'" in result.stderr) == (2, True)

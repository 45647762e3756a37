"""What the viewer says of a step: the request, the true state at each moment, and who played it."""

import json
import re
from base64 import b64decode
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect
from starlette.testclient import TestClient

from gptnt_ray.episode.env import Env
from gptnt_ray.results.folder import Archive, RunFolder
from gptnt_ray.viewer.app import viewer_app
from mocks.browser import chromium_page, client_of, served
from mocks.projects import cli, freeze_suite, write_manifest, write_player
from mocks.provider import WAIT, Text, click, command, say
from tests.support.bench import mission
from tests.support.games import SMALL, STRIKE_THEN_WIN, follows, short_run

pytestmark = pytest.mark.usefixtures("without_ray")
SLOW = {"kind": "tokens", "fixed_s": 6, "input_token_s": 0, "output_token_s": 0}


def play(*missions, style="sync", **keys):
    terms = {"communication_style": style, "receive_feedback_after_action": True}
    freeze_suite(missions, name=(name := keys.pop("name")), defuser=terms, expert=terms)
    before = Archive(Path("run")).files() if Path("run").exists() else {}
    assert cli("run", write_manifest(suites=[name], only=None, **keys), "--output", "run").exit_code == 0
    (game_id,) = Archive(Path("run")).files().keys() - before.keys()
    return game_id


def pictures_in(page, selector):
    """The pixels that each shows, once it has been fetched."""
    expect(page.locator(f"{selector}[data-wanted]")).to_have_count(0)
    copied = """async (image) => {
      await image.decode();
      const canvas = document.createElement("canvas");
      [canvas.width, canvas.height] = [image.naturalWidth, image.naturalHeight];
      canvas.getContext("2d").drawImage(image, 0, 0);
      return canvas.toDataURL().split(",")[1];
    }"""
    return pixels(b64decode(each.evaluate(copied)) for each in page.locator(selector).all())


def pixels(pngs):
    return [Image.open(BytesIO(png)).convert("RGB").tobytes() for png in pngs]


def show(page, game_id, step):
    page.goto(f"{page.url.partition('#')[0]}#/{game_id}/{step}")
    expect(page.locator(f"[aria-current] a[href='#/{game_id}/{step}']")).to_be_visible()


def read_requests(page, simon, requests):
    defusers, experts = ([r for r in requests if r.is_expert == is_expert] for is_expert in (False, True))
    frames = defusers[2].images[-16:]

    show(page, simon, "defuser/3")
    expect(page.locator(".new .sent")).to_have_text(defusers[2].newest, use_inner_text=True)
    assert "<action-feedback>" in defusers[1].newest
    for number in range(16):
        page.locator(".new").get_by_label("Next frame").click()
        assert pictures_in(page, ".new img") == pixels([frames[number]])
    page.keyboard.press(",")
    expect(page.locator("#screen figcaption")).to_have_text("What the Defuser saw at step 3: frame 15 of 16")
    for name in ("Instructions", "History 2 earlier turns · 1 kept frame"):
        page.locator("summary", has_text=name).click()
    expect(page.locator("#request details .sent")).to_have_count(len(defusers[2].texts) - 1)
    assert page.locator("#request details .sent").all_text_contents() == defusers[2].texts[:-1]
    assert pictures_in(page, "#request details img") == pixels(defusers[2].images[:-16])

    show(page, simon, "expert/2")
    page.locator("summary", has_text=f"Manual {len(experts[1].images)} page pictures").click()
    expect(page.locator("#request .sent")).to_have_count(len(experts[1].texts))
    newest, *earlier = page.locator("#request .sent").all_text_contents()
    assert [*earlier, newest] == experts[1].texts
    assert pictures_in(page, "#request img") == pixels(experts[1].images)
    with page.expect_popup() as full_size:
        page.locator("#request a").first.click()
    assert full_size.value.url.startswith("blob:")  # and so holds no token
    full_size.value.close()


def see_a_move_land_late(page, button):
    """The strip asks for a release on a digit, which has passed by the time that the reply lands."""
    show(page, button, "defuser/3")
    expect(page.locator("#facts button")).to_have_text(["Looked at 13.0 s", "Landed at 19.0 s"])
    correct = ["release the button", re.compile("^wait, and release the button when")]
    expect(page.locator("#facts tr", has_text="Correct").locator("td")).to_have_text(correct)
    expect(page.locator("#facts tr", has_text="Grade").locator("td")).to_have_text(["", "strike"])
    seen = page.get_attribute("#screen img", "src")
    page.keyboard.press("l")
    expect(page.locator("#screen figcaption")).to_have_text("The bomb as the reply to step 3 landed")
    assert page.get_attribute("#screen img", "src") != seen


def see_rules_and_a_fork(page, game, fork):
    show(page, game, "defuser/1")
    expect(page.locator("#about")).to_contain_text("condition odd · rules fresh-5 · ablation text-view")
    expect(page.locator("#caveat")).to_have_text("The Defuser was given the text view, and not these pictures.")
    expect(page.locator("#screen figcaption")).to_have_text("The bomb when the Defuser looked at step 1")
    expect(page.locator(".new")).to_contain_text("<view>")

    show(page, fork, "defuser/2")
    players = ["mock, before the fork", "mock, before the fork", "other", "mock"]
    expect(page.locator("#steps li:nth-child(-n+4) .player")).to_have_text(players)


def find_a_needy_strike(page, game):
    show(page, game, "defuser/1")
    page.keyboard.press("s")
    expect(page.locator("[aria-current] .strike")).to_have_text("strike from NeedyCapacitor")
    steps = [step for step in Archive(Path("run")).find(game).plays[-1].steps if step.state]
    expect(page.locator("[aria-current] a")).to_have_text(f"Defuser {sum(not each.state['strikes'] for each in steps)}")


@pytest.mark.browser
def test_each_step_is_shown_as_it_was(provider):
    write_player(provider, capabilities=SMALL)
    write_player(provider, "other", capabilities=SMALL)
    provider.answer = follows(click("A"), Text("No idea."), WAIT, expert=[say("Look closely.")])
    simon, requests = play(mission("Simon", time_limit=9), name="simon"), [*provider.requests]
    hold, release = command("interact_game", action="hold", location="A"), command("interact_game", action="release")
    provider.answer = follows(click("A"), hold, release)
    button = play(mission("BigButton", time_limit=28), name="button", style="async", clock=SLOW)
    provider.answer = follows()
    needy = play(mission("Wires", "NeedyCapacitor", time_limit=90, needy_time=1, time_step_size=20_000), name="needy")

    with served(viewer_app(Path("run"))) as address, client_of(address) as client:
        assert client.get(f"/api/games/{simon}").is_success  # so the viewer has read run.json before it has these rules
        odd = {"odd": {"rules": "fresh-5", "ablation": "text-view"}}
        fresh = play(mission("Wires", time_limit=9), name="fresh", conditions=odd)
        fork = json.loads(cli("replay", "run", fresh, "--from-step", 2, "--defuser", "other", "--json").stdout)
        with chromium_page() as page:
            page.goto(address)
            read_requests(page, simon, requests)
            see_a_move_land_late(page, button)
            see_rules_and_a_fork(page, fresh, fork["game_id"])
            find_a_needy_strike(page, needy)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("style", "clock"), [("sync", "model"), ("async", {"kind": "tokens", "fixed_s": 1, "input_token_s": 0.0003})]
)
def test_every_moment_is_the_one_that_the_game_had(monkeypatch, provider, style, clock):
    true, observe, apply = {}, Env.observe, Env.apply

    async def note(env, role, moment):
        true[role, env.steps_taken[role] + 1, moment] = await env.game.state()

    async def noting_observe(env, role):
        await note(env, role, "looked")
        return await observe(env, role)

    async def noting_apply(env, role, reply):
        if style == "async":
            await note(env, role, "landed")
        await apply(env, role, reply)

    with monkeypatch.context() as patched:
        patched.setattr(Env, "observe", noting_observe)
        patched.setattr(Env, "apply", noting_apply)
        answer = follows(*STRIKE_THEN_WIN[:2], click("B"), expert=[say("word " * 2000)])
        (game,) = short_run(provider, answer, mission("Wires", time_limit=25), style=style, clock=clock)
    client = TestClient(viewer_app(Path("run")))
    shown = {key: client.get(f"/api/games/{game.game_id}/{key[0]}/{key[1]}").json()[key[2]]["state"] for key in true}
    assert shown == true
    assert {len(state["strikes"]) for state in true.values()} == {0, 1, 2}


@pytest.mark.slow
def test_a_game_that_cannot_be_replayed_is_shown_from_its_stored_frames(provider):
    write_player(provider, capabilities=SMALL)
    provider.answer = follows(*STRIKE_THEN_WIN)
    game_id = play(mission("Wires"), name="mine")
    game = Archive(Path("run")).find(game_id)
    RunFolder(Path("run")).store(game.model_copy(update={"setup": game.setup.model_copy(update={"backend": "ktane"})}))
    client = TestClient(viewer_app(Path("run")))
    defuser, expert = (client.get(f"/api/games/{game.game_id}/{role}/2").json() for role in ("defuser", "expert"))
    assert [client.get(each).content for each in defuser["looked"]["frames"]] == provider.requests[2].images[-1:]
    assert (defuser["looked"]["state"]["strikes"], expert["looked"]["state"]["strikes"]) == ([], ["Wires"])

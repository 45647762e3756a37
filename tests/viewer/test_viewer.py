import base64
import shutil
import socket
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from gptnt_ray.episode.events import Failure
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.results.folder import Archive, RunFolder
from gptnt_ray.results.tables import update_tables
from gptnt_ray.viewer.app import viewer_app
from mocks.browser import chromium_page, served
from mocks.projects import cli, write_manifest, write_player
from mocks.provider import Fault, cuts_wires_234, say
from tests.support.bench import mission
from tests.support.games import SMALL, STRIKE_THEN_WIN, follows, short_run
from tests.support.shared import ROOT

OLD = ROOT / "tests/stored/version-1"
MARKUP = '=1+1 <script>window.ran = 1</script><img src=x onerror="window.ran = 1">'
expect.set_options(timeout=30_000)


def get(url, **headers):
    return httpx2.get(url, headers={k.replace("_", "-"): v for k, v in headers.items()}, trust_env=False)


@pytest.mark.browser
def test_a_person_filters_the_games_and_steps_through_one(provider):
    answer = follows(*STRIKE_THEN_WIN, expert=[say(f"{MARKUP}\x1b[2J\u202e")])
    games = short_run(provider, answer, mission("Wires", time_limit=15), mission("Maze", time_limit=6))
    won, lost = sorted(games, key=lambda game: game.plays[-1].outcome)
    sent = [r.images[-1] for r in provider.requests if not (r.is_expert or r.is_reflection)]
    sent = sent[:3] if games[0] is won else sent[-3:]
    folder = RunFolder(Path("run"))
    folder.files(finished=True)[lost.game_id].unlink()

    with served(viewer_app(Path("run"))) as url, chromium_page() as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(url)
        expect(page.locator("#count")).to_have_text("1 of 1 games")
        folder.store(lost)  # as a run in progress would
        expect(page.locator("#count")).to_have_text("2 of 2 games")
        page.get_by_label("outcome").select_option("solved")
        expect(page.locator("#games tr")).to_have_count(1)
        page.get_by_label("outcome").blur()
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")

        current, frame = page.locator("[aria-current]"), page.locator("#frame")
        expect(frame).to_have_attribute("src", f"data:image/png;base64,{base64.b64encode(sent[0]).decode()}")
        expect(current).to_contain_text("I have thought.")
        page.keyboard.press("ArrowRight")
        expect(current.locator(".message")).to_have_text(MARKUP + r"\x1b[2J\u202e")
        page.keyboard.press("s")
        expect(page.locator("#facts dd")).to_have_text(["12.00", "0 of 3", "strike", "cut the fourth wire"])
        expect(frame).to_have_attribute("src", f"data:image/png;base64,{base64.b64encode(sent[1]).decode()}")
        expect(page.locator("#truth h3").first).to_have_text("Wires in focus")
        assert page.evaluate("[window.ran, document.querySelector('#steps script, #steps img')]") == [None, None]

        assert page.url == f"{url}/#/{won.game_id}/defuser/2?outcome=solved"
        page.reload()
        expect(current).to_contain_text("Defuser 2")
        page.keyboard.press("End")
        expect(page.locator("#caption")).to_have_text("The bomb at the end")
        expect(page.locator("#strikes")).to_have_text("1 of 3")
        page.keyboard.press("Escape")
        expect(page.locator("#count")).to_have_text("1 of 2 games")
        page.goto(f"{url}/#/{lost.game_id[:8]}")
        expect(page.locator("#verdict")).to_contain_text("Timed out")
        page.keyboard.press("n")
        expect(page.locator("#verdict")).to_have_text("solved")
        assert all(address.startswith((url, "data:")) for address in asked)

        with served(HTMLResponse(f'<a href="{url}/">Open</a>')) as elsewhere:
            page.goto(elsewhere.replace("localhost", "127.0.0.1"))
            page.click("a")
            expect(page.locator("#count")).to_have_text("2 of 2 games")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9999", "Origin": "http://localhost:9999"}, 200),
        ({"Host": "elsewhere.example"}, 400),
        ({"Host": "localhost.elsewhere.example"}, 400),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}, 403),
        ({"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "image"}, 403),
    ],
)
def test_the_server_is_closed_to_other_sites(headers, status):
    with served(viewer_app(OLD)) as url:
        response = get(f"{url}/api/games", **headers)
    assert (response.status_code, "ceab39eb" in response.text) == (status, status == 200)
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


@pytest.mark.slow
def test_the_list_is_paged_and_holds_failed_and_real_games_with_or_without_tables():
    shutil.copytree(OLD, "run")
    folder, game = RunFolder(Path("run")), Archive(OLD).find("ceab")
    for number in range(100):
        folder.store(game.model_copy(update={"game_id": f"{number:032}", "attempt": number + 2}))
    real = game.model_copy(update={"game_id": "a" * 32, "setup": game.setup.model_copy(update={"backend": "ktane"})})
    failed = [EpisodeResult(failure=Failure(message="No answer.", remedy="retry"))]
    folder.store(real)
    folder.store(game.model_copy(update={"game_id": "b" * 32, "plays": failed}))
    Path(f"run/games/{'d' * 32}.json.gz").write_bytes(b"torn")

    def listing():
        with served(viewer_app(Path("run"))) as url:
            while (page := get(f"{url}/api/games?page=2").json())["unread"]:
                pass
            assert (len(page["games"]), page["total"], page["damaged"]) == (3, 103, 1)
            assert get(f"{url}/api/games?search=wires+234+aaaaaa").json()["found"] == 1
            assert get(f"{url}/api/games?outcome=error").json()["found"] == 1
            assert get(f"{url}/api/games/bbbb").json()["error"] == "No answer."
            assert "played on ktane" in get(f"{url}/api/games/aaaa").json()["caveat"]
            assert "damaged" in get(f"{url}/api/games/dddd").json()["error"]
            assert get(f"{url}/api/games/ceab/frames/11").status_code == 404
        return page

    without_tables = listing()
    update_tables(folder)
    assert listing() == without_tables


@pytest.mark.slow
@pytest.mark.usefixtures("without_ray")
def test_the_list_follows_a_journal_until_its_game_is_stored(provider):
    write_player(provider, capabilities=SMALL)
    plays, manifest = cuts_wires_234(), write_manifest()
    provider.answer = lambda request: Fault(401) if request.turn else plays(request)
    assert cli("run", manifest).exit_code == 1
    (path,) = Path("output/batch/unfinished").iterdir()
    whole = path.read_bytes()
    path.write_bytes(b"".join(whole.splitlines(keepends=True)[:3]))
    with served(viewer_app(Path("output/batch"))) as url:

        def listed():
            page = get(f"{url}/api/games").json()
            return [(game["outcome"], game["turns"]) for game in page["games"]], page["damaged"]

        assert listed() == ([("unfinished", 0)], 0)
        path.write_bytes(whole)
        assert listed() == ([("error", 1)], 0)
        provider.answer = plays
        assert cli("run", manifest).exit_code == 0
        assert listed() == ([("solved", 2)], 0)


def test_view_names_a_bad_folder_or_a_busy_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        results = [cli("view", "nowhere"), cli("view", OLD, "--port", taken.getsockname()[1])]
    assert [result.exit_code for result in results] == [2, 2]
    assert "not a run folder" in results[0].stderr
    assert "cannot be used" in results[1].stderr

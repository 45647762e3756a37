"""The list of games, links, and stepping through a game."""

import base64
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse
from starlette.testclient import TestClient

from gptnt_ray.episode.events import Failure
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.results.activity import Activity, write_activity
from gptnt_ray.results.folder import Archive, RunFolder
from gptnt_ray.results.tables import update_tables
from gptnt_ray.viewer.app import viewer_app
from mocks.browser import chromium_page, client_of, served
from mocks.projects import cli, freeze_suite, write, write_manifest, write_player
from mocks.provider import Fault, click, cuts_wires_234, say
from tests.support.bench import mission
from tests.support.games import SMALL, STRIKE_THEN_WIN, follows
from tests.support.shared import ROOT

OLD = ROOT / "tests/stored/version-1"
MARKUP = '=1+1 <script>window.ran = 1</script><img src=x onerror="window.ran = 1">'


def data_url(png):
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def come_back_from_elsewhere(page, address, link):
    """Another user's server on this machine is given no token, and a link from it still opens."""
    token, heard = address.partition("?token=")[2], []

    async def other_server(scope, receive, send):
        heard.append(str(scope))
        await HTMLResponse(f'<a href="{link}">Open</a>')(scope, receive, send)

    assert token not in page.url + page.content()
    with served(other_server) as elsewhere:
        for host in ("localhost", "127.0.0.1"):
            page.evaluate("address => location.assign(address)", elsewhere.replace("localhost", host))
            page.get_by_role("link", name="Open", exact=True).wait_for()
            heard.append(page.evaluate("JSON.stringify([localStorage, document.cookie, document.referrer])"))
            page.click("a")
            expect(page.locator("#screen img")).to_be_visible()
    assert token not in "".join(heard)


def step_through(page, home, won, sent):
    page.get_by_label("outcome").select_option("solved")
    expect(page.locator("#games tr")).to_have_count(1)
    page.get_by_label("outcome").blur()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")

    current, frame = page.locator("[aria-current]"), page.locator("#screen img")
    expect(frame).to_have_attribute("src", data_url(sent[0]))
    expect(current).to_contain_text("I have thought.")
    page.keyboard.press("ArrowRight")
    expect(current.locator(".message")).to_have_text(MARKUP + r"\x1b[2J\u202e")
    page.keyboard.press("s")
    expect(page.locator("#facts td")).to_have_text(["12.00", "0 of 3", "cut the fourth wire", "strike"])
    expect(frame).to_have_attribute("src", data_url(sent[1]))
    expect(page.locator(".new .sent")).to_have_text(MARKUP + r"\x1b[2J\u202e")
    assert page.evaluate("[window.ran, document.scripts.length, document.querySelector('[src=x]')]") == [None, 1, None]

    page.keyboard.press("ArrowRight")  # the Expert, who is asked after the strike
    expect(page.locator("#facts td")).to_have_text(["08.25", "1 of 3"])
    page.keyboard.press("r")
    expect(page.locator("#truth h3").first).to_have_text("Wires front, top right in focus")
    expect(page.locator("#truth dd div").first).to_have_text("1: blue, cut")
    expect(page.locator("#truth dt")).to_have_text(["Wires", "Serial number", "Batteries", "Batteries"])

    assert page.url == f"{home}#/{won.game_id}/expert/2?outcome=solved"
    page.reload()
    expect(current).to_contain_text("Expert 2")
    page.keyboard.press("End")
    expect(page.locator("figcaption")).to_have_text("The bomb at the end")
    page.keyboard.press("Escape")
    expect(page.locator("#count")).to_have_text("1 of 2 games listed fit")


def follow_links(page, home, won, lost):
    problem, verdict = page.locator("#problem"), page.locator("#verdict")
    page.goto(f"{home}#/{won.game_id[:8]}?outcome=solved")
    expect(verdict).to_have_text("solved")
    page.goto(f"{home}#/{won.game_id[:8]}?suite=mine")  # pasted into the open tab
    expect(page.locator("#back")).to_have_attribute("href", "#/?suite=mine")
    for key in ("p", "n", "p", "End"):  # quicker than the games load
        page.keyboard.press(key)
    expect(verdict).to_contain_text("Timed out")
    expect(page).to_have_url(f"{home}#/{lost.game_id}/end?suite=mine")

    page.goto(f"{home}#/{lost.game_id}/defuser/99")
    expect(problem).to_have_text("This game has no step defuser/99. The Defuser has 2, and the Expert has 1.")
    expect(page.locator("[aria-current], #screen img, #facts td")).to_have_count(0)
    for wrong, words in (("page=2", "no page 2. This list has 1 page"), ("outcom=solved", "Did you mean 'outcome'")):
        page.goto(f"{home}#/?{wrong}")
        expect(problem).to_contain_text(words)
        expect(page.locator("#games tr")).to_have_count(0)

    page.goto(f"{home}#/")
    expect(page.locator("#games tr")).to_have_count(2)
    page.keyboard.press("/")
    page.keyboard.type(words := "timeout mock mine@1 maze 234 " * 3, delay=10)  # while answers come
    expect(page.get_by_label("Search")).to_have_value(words)
    expect(page.locator("#games a")).to_have_text([lost.game_id[:8]])
    expect(problem).to_be_hidden()


@pytest.mark.browser
@pytest.mark.usefixtures("without_ray")
def test_a_person_filters_the_games_and_steps_through_one(provider):
    provider.answer = follows(*STRIKE_THEN_WIN, expert=[say(f"{MARKUP}\x1b[2J\u202e")])
    write_player(provider, capabilities=SMALL)
    freeze_suite([mission("Wires", time_limit=15), mission("Maze", time_limit=6)], expert={"include_manual": False})
    assert cli("run", write_manifest(suites=["mine"], only=None), "--output", "run").exit_code == 0
    folder = RunFolder(Path("run"))
    won, lost = sorted(folder.read(folder.files(finished=True).values()), key=lambda game: game.plays[-1].outcome)
    sent = [r.images[-1] for r in provider.requests if not (r.is_expert or r.is_reflection)]  # the long game is first
    for path in (folder.files(finished=True)[lost.game_id], Path("run/games.parquet")):
        path.unlink()

    with chromium_page() as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        with served(viewer_app(Path("run"))) as address:
            home = address.partition("?")[0]
            page.goto(home)
            expect(page.locator("#problem")).to_contain_text("needs its token")
            page.goto(address)
            expect(page.locator("#standing")).to_contain_text("No run is going on, and 1 game is owed")
            folder.store(lost)  # as a run in progress would
            expect(page.locator("#count")).to_have_text("2 games listed")
            step_through(page, home, won, sent)
            follow_links(page, home, won, lost)
            assert all(each.startswith((home, "data:", f"blob:{home}")) for each in asked)

            come_back_from_elsewhere(page, address, f"{home}#/{won.game_id}")

        page.keyboard.press("ArrowRight")
        expect(page.locator("#problem")).to_contain_text("The viewer has stopped")
        expect(page.locator("#screen img")).to_have_count(0)  # and not the last step's
        with served(viewer_app(Path("run")), urlsplit(home).port):
            expect(page.locator("#problem")).to_contain_text("needs its token")


@pytest.mark.slow
def test_the_list_is_paged_and_holds_failed_and_real_games_with_or_without_tables():
    shutil.copytree(OLD, "run")
    folder, game = RunFolder(Path("run")), Archive(OLD).find("ceab")
    for number in range(100):
        folder.store(game.model_copy(update={"game_id": f"{number:032}", "attempt": number + 2}))
    setup = game.setup.model_copy(update={"backend": "ktane", "condition": "Terse", "setup_id": "c" * 32})
    failed = [EpisodeResult(failure=Failure(message="No answer.", remedy="retry"))]
    folder.store(game.model_copy(update={"game_id": "a" * 32, "setup": setup}))
    folder.store(game.model_copy(update={"game_id": "b" * 32, "plays": failed}))
    Path(f"run/games/{'d' * 32}.json.gz").write_bytes(b"torn")

    def listing():
        with served(viewer_app(Path("run"))) as address, client_of(address) as client:

            def get(path):
                return client.get(f"/api/games{path}").json()

            while (page := get("?page=2"))["unread"]:
                pass
            assert (len(page["games"]), page["total"], page["damaged"]) == (3, 103, 1)
            assert (page["run"]["counts"], page["run"]["earlier"]) == ({"finished": 1}, 102)
            for query in ("search=wires+234+aaaaaa", "outcome=failed", "search=failed", "search=terse"):
                assert get(f"?{query}")["found"] == 1
            assert [get(f"?page={number}")["games"] for number in (0, 3, "x", "9" * 5000)] == [[]] * 4
            label = f"{setup.defuser} and {setup.expert}, Terse, {setup.suite}@2, step clock [cccccc]"
            assert ["c" * 32, label] in page["choices"]["setup_id"]
            assert get("/bbbb")["error"] == "No answer."
            assert "played on ktane" in get("/aaaa")["caveat"]
            assert "damaged" in get("/dddd")["error"]
            assert "no step defuser/99" in get("/ceab/defuser/99")["error"]
            assert "format 1" in get("/ceab/defuser/1/request")["error"]
            assert "no picture" in get("/ceab/pictures/x")["error"]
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
    (path,), folder = Path("output/batch/unfinished").iterdir(), RunFolder(Path("output/batch"))
    whole = path.read_bytes()
    path.write_bytes(b"".join(whole.splitlines(keepends=True)[:3]))
    with served(viewer_app(folder.path)) as address, client_of(address) as client:

        def listed():
            page = client.get("/api/games").json()
            return [(game["outcome"], game["turns"]) for game in page["games"]], page["run"]["counts"]

        with folder.locked():
            write_activity(folder, Activity(playing=[path.stem]))
            assert listed() == ([("running", 0)], {"running": 1})
        assert listed() == ([("paused", 0)], {"paused": 1})  # as after a kill, which leaves the file as it was
        path.write_bytes(whole)
        assert listed() == ([("failed", 1)], {"failed": 1})
        provider.answer = plays
        assert cli("run", manifest).exit_code == 0
        assert listed() == ([("solved", 2)], {"finished": 1})

        shutil.rmtree(folder.path)  # played again, it has the same id and another outcome
        provider.answer = lambda request: click("ABCA"[request.turn % 4])
        assert cli("run", manifest).exit_code == 0
        assert listed() == ([("strikeout", 4)], {"finished": 1})
        shutil.rmtree(folder.path)
        provider.answer = lambda request: Fault(401)
        assert cli("run", manifest).exit_code == 1
        assert listed() == ([("failed", 0)], {"failed": 1})


@pytest.mark.slow
def test_view_prints_an_address_that_opens_and_waits_for_a_run():
    command = [sys.executable, "-m", "gptnt_ray", "view", "later", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={"PYTHONPATH": str(ROOT)}) as viewer:
        try:
            assert "later is not a run folder yet" in viewer.stderr.readline()
            with client_of(viewer.stderr.readline().split()[-1]) as client:
                assert (client.get("/api/games").json(), Path("later").exists()) == ({"name": "later"}, False)
                shutil.copytree(OLD, "later")
                assert client.get("/api/games").json()["run"]["counts"] == {"finished": 1}
        finally:
            viewer.terminate()


def test_a_key_that_the_first_release_stored_in_an_error_is_not_shown():
    client = TestClient(viewer_app(Path(shutil.copytree(OLD.with_name("with-secrets"), "old"))))
    listed = client.get("/api/games").json()
    games = [client.get(f"/api/games/{game['game_id']}") for game in listed["games"]]
    assert [game.text for game in games if "leaked" in game.text] == []
    assert any(game.json()["error"] for game in games)
    assert listed["run"]["unpriced"] == sum(game.json().get("cost_usd", 0) is None for game in games)


def test_view_names_a_bad_folder_or_a_busy_port():
    shutil.copytree(OLD, "output/batch")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = cli("view", OLD, "--port", taken.getsockname()[1])
    results = [cli("view", "output"), cli("view", write("batch.yaml", "")), busy]
    assert [result.exit_code for result in results] == [2, 2, 2]
    assert "Did you mean output/batch?" in results[0].stderr
    assert "not a run folder" in results[1].stderr
    assert "cannot be used" in results[2].stderr

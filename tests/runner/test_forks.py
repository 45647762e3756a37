import gzip
import json
import shutil
from pathlib import Path

import pytest

from gptnt_ray.results.folder import Archive, RunFolder
from gptnt_ray.results.replay import defuser_turns
from gptnt_ray.results.tables import finished_ids
from gptnt_ray.viewer.app import viewer_app
from mocks.browser import client_of, served
from mocks.projects import cli, stored_run, write, write_player
from mocks.provider import Fault, Text, click, say
from tests.support.bench import Bench, mission
from tests.support.games import SMALL, STRIKE_THEN_WIN, follows, short_run
from tests.support.shared import ROOT

pytestmark = pytest.mark.usefixtures("without_ray")
LOSES = (click("A"), Text("No idea."), click("A"), click("B"), click("C"))
HINTS = (say("One."), say("Two."), say("Three."))


def fork(game, *options):
    result = cli("replay", "run", game.game_id, "--from-step", *options, "--json")
    return result, Archive(Path("run")).find(json.loads(result.stdout)["game_id"])


def moves(game):
    return [(step.game_time, step.action, step.x, step.grade) for step in defuser_turns(game)]


@pytest.mark.slow
@pytest.mark.parametrize(("style", "clock"), [("sync", "model"), ("async", {"kind": "tokens", "fixed_s": 1})])
def test_the_same_players_are_sent_the_very_requests_that_they_were_sent_before(provider, style, clock):
    (game,) = short_run(provider, follows(*LOSES, expert=HINTS), style=style, clock=clock)
    before, provider.requests = [request.body for request in provider.requests], []
    result, forked = fork(game, 3)
    after = [request.body for request in provider.requests]
    assert 4 <= len(after) <= len(before) - 4
    assert all(body in before for body in after)
    assert "execution-feedback" in provider.requests[0].newest
    assert (moves(forked), "Note" in result.stderr) == (moves(game), False)


@pytest.mark.slow
def test_another_player_takes_over_with_the_history_in_its_own_form_and_no_score_moves(provider):
    (game,) = short_run(provider, follows(*LOSES, expert=HINTS))
    scores = cli("results", "run", "--json").stdout
    terms = {"interaction_location_method": "coordinates", "thinking_method": "inner-monologue"}
    write_player(provider, "other", SMALL | terms)
    first = defuser_turns(game)[0]
    wire = Bench.zoomed("Wires").observe().marks["D"]
    cut = click({"x": int(wire.x_pos * 320), "y": int(wire.y_pos * 240)})
    provider.answer, provider.requests = follows(*[cut] * 4, expert=HINTS), []

    _, forked = fork(game, 4, "--defuser", "other", "--gif", "fork.gif")
    request = provider.requests[0]
    replies = [json.loads(m["content"])["result"] for m in request.messages if m["role"] == "assistant"]
    assert [reply["kind"] for reply in replies] == ["interact_game", "do_nothing", "interact_game"]
    assert replies[0]["data"]["location"] == {"x": int(first.x * 320), "y": int(first.y * 240)}
    assert (request.body["model"], "Two." in request.text, "Three." in request.newest) == ("other", True, True)
    assert (game.plays[-1].outcome, forked.plays[-1].outcome) == ("strikeout", "solved")
    assert moves(forked)[:3] == moves(game)[:3]

    assert cli("results", "run", "--json").stdout == scores
    assert finished_ids(RunFolder(Path("run"))) == {game.game_id}
    assert (cli("replay", "run", forked.game_id).exit_code, Path("fork.gif").exists()) == (0, True)
    with served(viewer_app(Path("run"))) as url, client_of(url) as client:
        assert client.get("/api/games").json()["total"] == 1
        assert [each["outcome"] for each in client.get(f"/api/games/{game.game_id}").json()["forks"]] == ["solved"]
        assert client.get(f"/api/games/{forked.game_id}").json()["parent_id"] == game.game_id


@pytest.mark.slow
def test_the_reference_player_can_finish_a_game_from_the_wall_clock(provider):
    (game,) = short_run(provider, follows(*STRIKE_THEN_WIN), mission("Wires"), style="async", clock="wall")
    result, forked = fork(game, 3, "--defuser", "reference", "--expert", "reference")
    assert moves(forked)[:2] == moves(game)[:2]
    assert (forked.plays[-1].outcome, forked.setup.privileged, "model clock" in result.stderr) == ("solved", True, True)


def test_a_fork_of_version_1_still_opens():
    (path,) = (ROOT / "tests/stored/version-1/forks").iterdir()
    assert "1 of 1 games match" in cli("replay", ROOT / "tests/stored/version-1", path.name[:8]).stdout


def test_a_game_under_an_id_of_the_first_release_can_be_forked():
    shutil.copytree(ROOT / "tests/stored/version-1", "run")
    game = Archive(Path("run")).find("ceab39eb")
    _, forked = fork(game, 3)
    assert (moves(forked)[:2], forked.plays[-1].outcome) == (moves(game)[:2], "solved")


@pytest.mark.slow
def test_a_fault_is_no_outcome_and_bad_requests_are_named(provider):
    (game,) = short_run(provider, follows(*STRIKE_THEN_WIN), limits={"retries": 0})
    write_player(provider, capabilities=SMALL, settings={"temperature": 0.123})
    provider.answer = lambda request: Fault(500)
    result, forked = fork(game, 2)
    assert (result.exit_code, forked.plays[-1].outcome, "mock is not as it was" in result.stderr) == (1, None, True)

    for arguments, problem in [
        ([game.game_id, "--from-step", 4], "has 3 steps, not 4"),
        ([game.game_id, "--from-step", 1, "--expert", "mok"], "Did you mean 'mock'"),
        ([game.game_id, "--defuser", "mock"], "need --from-step"),
        ([forked.game_id, "--from-step", 1], "is a fork itself"),
    ]:
        result = cli("replay", "run", *arguments)
        assert (result.exit_code, problem in result.stderr) == (2, True)
    Path(f"run/forks/{forked.game_id}.json.gz").write_bytes(gzip.compress(b'{"fork_version": 2}'))
    assert "newer release" in cli("replay", "run", forked.game_id).stderr


@pytest.mark.parametrize(("entry", "cause"), [("<Player 1>", "is not stored"), ("moved.zip", "moved.zip: No such")])
def test_a_player_that_cannot_be_made_again_is_named_with_the_cause(entry, cause):
    (game,) = stored_run(players=[{"player": "reference", "name": "mine"}])
    record = json.loads(Path("run/run.json").read_text())
    record["manifest"]["players"] = [{"player": entry}]
    Path("run/run.json").write_text(json.dumps(record))
    refused = cli("replay", "run", game.game_id, "--from-step", 2)
    assert (refused.exit_code, cause in refused.stderr, "with --defuser" in refused.stderr) == (2, True, True)


def test_a_part_that_cannot_be_made_fails_the_fork_with_its_cause():
    part = "from pathlib import Path\nclass Part:\n    def __init__(self):\n        Path('needed.txt').read_text()\n"
    write("mine.py", part + "    def speak(self, message, situation):\n        return message\n")
    needed = write("needed.txt", "")
    (game,) = stored_run(players=[{"player": "reference", "parts": {"speaker": "mine:Part"}}])
    needed.unlink()
    result, forked = fork(game, 2)
    assert (result.exit_code, forked.plays[-1].outcome, "gptnt_ray/" in result.output) == (1, None, False)
    assert "needed.txt" in forked.plays[-1].failure.message
    write("needed.txt", "")
    again, other = fork(game, 2)[1], fork(game, 2)[1]
    assert (again.game_id, again.is_finished, other.game_id == forked.game_id) == (forked.game_id, True, False)

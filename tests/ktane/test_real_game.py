"""`game: ktane`, against the simulator behind the mod's API. There is no copy of the real game here."""

import asyncio
import base64
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
from PIL import Image, ImageFilter

import gptnt_ray
from gptnt_ray.drawing.canvas import FRAME
from gptnt_ray.episode import turns
from gptnt_ray.episode.journal import Journal
from gptnt_ray.game.game import GameError
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.game.observation import ImageDimensions, ObservationConfig
from gptnt_ray.game.seat import SeatError
from gptnt_ray.ktane import client
from gptnt_ray.ktane.client import Buffer, pack_buffer
from gptnt_ray.ktane.install import write_settings
from gptnt_ray.ktane.launcher import real_game
from gptnt_ray.ktane.real_game import observation_of
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.players import PlayerProtocol
from gptnt_ray.runner import doctor
from gptnt_ray.simulator.mod_api import ModResponse
from gptnt_ray.simulator.pictures import picture
from gptnt_ray.simulator.targets import targets_in
from mocks.actors import actor_processes
from mocks.episodes import play_seats
from mocks.projects import cli, freeze_suite, games_in, plan_of, write, write_manifest, write_player
from mocks.provider import WAIT, Fault, click, command
from tests.episode.test_episode import BUSY, MockSeat
from tests.support.bench import Bench, mission, pixels
from tests.support.shared import ROOT
from tests.support.waiting import wait_until

SOLO = PlayerProtocol(role="defuser", communication_style="sync", is_playing_alone=True, include_manual=False)
STEP_TIMED_OUT = ModResponse("Time out while waiting for modules to emerge", 408)


def played(mod, script=("A", "D"), spec=None, clock="step", journal=None, **settings):
    async def run():
        stated = {"backend": "ktane", "address": mod.address, "stand_in": True, "start_timeout_s": 60} | settings
        async with real_game(GameSettings(**stated), spec or mission("Wires"), None) as game:
            seats = {"defuser": (MockSeat(list(script)), SOLO, ObservationConfig())}
            return await play_seats(game, seats, clock, journal=journal, is_restorable=False)

    return asyncio.run(run())


def write_install(program):
    """A game folder whose executable is a wrapper script, so that the game is a grandchild."""
    Path("KTANE/mods/Gptnt Plays").mkdir(parents=True)
    log = Path("launches").absolute()
    script = f'#!/bin/sh\n{program} &\necho "$! $port $DISPLAY $GAME_WIDTH $PWD" >> {shlex.quote(str(log))}\nwait\n'
    write("KTANE/ktane.x86_64", script).chmod(0o755)
    return {"backend": "ktane", "path": Path("KTANE").absolute(), "settings_folder": Path("settings"), "stand_in": True}


def launches():
    return [line.split(" ", 4) for line in Path("launches").read_text().splitlines()]


def has_launched():
    return Path("launches").exists() and bool(launches())


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_no_game_survives():
    assert has_launched()
    wait_until(lambda: not any(is_running(pid) for pid, *_ in launches()))


@pytest.mark.usefixtures("ray_instance")
def test_the_same_moves_give_the_same_games_as_in_the_simulator(provider):
    write_player(provider)
    moves = [command("interact_game", action="up"), command("interact_game", action="down"), *map(click, "AABDC")]
    provider.answer = lambda request: moves[request.turn] if request.turn < len(moves) else WAIT
    freeze_suite([mission(name, time_limit=30) for name in ("Wires", "Keypad", "Simon")], pairing="no_expert")
    game = write_install(f"{shlex.quote(sys.executable)} -m gptnt_ray serve-game") | {
        "path": "KTANE",
        "settings_folder": "settings",
    }
    assert cli("run", write_manifest(suites=["mine"], only=None), "--output", "here").exit_code == 0
    calm, provider.requests, faults = provider.answer, [], [Fault(500), Fault(500), Fault(400)]

    def troubled(request):
        """An outage that outlasts the retries, a rejection, and the death of the player's actor."""
        if request.turn == 2 and faults:
            if len(faults) == 1:
                psutil.wait_procs([each for each in actor_processes("PlayerActor") if not each.kill()])
            return faults.pop(0)
        return calm(request)

    provider.answer, keys = troubled, {"game": game, "displays": [7, 8], "limits": {"retries": 1}, "keep_frames": False}
    result = cli("run", write_manifest(suites=["mine"], only=None, **keys), "--output", "there")
    assert (result.exit_code, faults) == (0, []), result.stderr
    there = gptnt_ray.load("there")
    assert games_in("there")["replays"].to_list() == [0] * 3
    frame = there.request(games_in("there")["game_id"][0], "defuser", 4)[-1]["content"][-1]["image_url"]["url"]
    assert any(base64.b64decode(frame.partition(",")[2]) in request.images for request in provider.requests)

    def story(folder):
        tables = gptnt_ray.load(folder)
        steps = tables.steps.join(tables.games, on="game_id").sort("mission_key", "step")
        rows = steps.select("mission_key", "outcome", "strikes", "action", "x", "y", "errors", "state").collect().rows()
        return [(*row[:-1], json.loads(row[-1] or "{}").get("modules")) for row in rows]

    assert story("there") == story("here")
    assert {row[1] for row in story("there")} == {"solved", "strikeout", "timeout"}
    assert gptnt_ray.load("there").games.collect()["backend"].to_list() == ["serve-game"] * 3
    assert len({port for _, port, *_ in launches()}) == 3
    assert {tuple(row[2:]) for row in launches()} == {
        (display, "640", str(Path("KTANE").absolute())) for display in (":7", ":8")
    }
    assert Path("settings/progression.xml").exists()
    assert not any(is_running(pid) for pid, *_ in launches())


@pytest.mark.slow
def test_a_running_game_is_reset_for_each_mission(mod, monkeypatch):
    monkeypatch.setattr("gptnt_ray.simulator.mod_api.monotonic", time.monotonic)  # for the game on the wall clock
    assert [played(mod).outcome, played(mod, "AABC").outcome] == ["solved", "strikeout"]
    assert played(mod, clock="wall").outcome == "solved"
    mod.faults["/action"] = [ModResponse("flipped bomb right by 90 degrees")]
    with pytest.raises(GameError, match="cannot be turned after a reset"):
        played(mod)


@pytest.mark.slow
def test_a_game_waits_out_a_providers_faults_and_one_that_is_lost_is_counted(mod, monkeypatch):
    monkeypatch.setattr(turns, "_OUTAGE_WAIT_S", 0)
    waited = played(mod, ["A", *[BUSY] * 7, "D"])
    assert (waited.outcome, waited.retries, [step.game_time for step in waited.steps]) == ("solved", 7, [0, 3, 3])
    monkeypatch.setattr(turns, "_REJECTIONS_WAITED_OUT", 1)
    rejected = SeatError("rejected", "resume")  # a session tries each three times
    assert [played(mod, ["A", *[rejected] * times, "D"]).outcome for times in (5, 6)] == ["solved", None]

    journal, bad_key = Journal(), SeatError("bad key", "stop")
    outcomes = [played(mod, script, journal=journal).outcome for script in ([bad_key], ["A", bad_key], ["A", "D"])]
    assert (outcomes, [len(each.steps) for each in journal.results()]) == ([None, None, "solved"], [1, 3])


def test_the_simulator_cannot_pass_for_the_real_game(mod):
    with pytest.raises(GameError, match=r"Set game\.stand_in to true"):
        played(mod, stand_in=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "words"),
    [("echo 'no display'", "ended by itself"), ("(echo 'no display'; sleep 999)", "did not reach Setup")],
)
def test_a_game_whose_port_stays_closed_shows_its_log_and_is_ended(mod, program, words):
    with pytest.raises(GameError, match=f"{words}.*no display") as raised:
        played(mod, address=None, start_timeout_s=3 if "sleep" in program else 60, **write_install(program))
    assert raised.value.action == "restart"
    assert_no_game_survives()


@pytest.mark.slow
def test_no_game_outlives_an_owner_that_is_killed():
    settings = GameSettings(**write_install("(trap '' TERM; sleep 999)"))
    code = (
        "import asyncio, sys; from tests.support.bench import mission;"
        "from gptnt_ray.ktane.launcher import GameSettings, real_game;"
        "asyncio.run(real_game(GameSettings.model_validate_json(sys.argv[1]), mission('Wires'), None).__aenter__())"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    owner = subprocess.Popen(
        [sys.executable, "-c", code, settings.model_dump_json()], env=environment, start_new_session=True
    )
    wait_until(has_launched)
    os.killpg(owner.pid, 9)
    owner.wait()
    assert_no_game_survives()


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_no_game_outlives_its_guard(mod, signal_number):
    def end_the_guard():
        wait_until(has_launched)
        guard = psutil.Process(int(launches()[0][0])).parent().parent()
        assert str(Path("KTANE/ktane.x86_64").absolute()) in guard.cmdline()
        assert any(part.endswith("guard.py") for part in guard.cmdline())
        wait_until(lambda: guard.num_threads() > 1)  # it has then told its owner of the game
        guard.send_signal(signal_number)

    threading.Thread(target=end_the_guard).start()
    with pytest.raises(GameError, match="ended by itself"):
        played(mod, address=None, **write_install("sleep 999"))
    assert_no_game_survives()


@pytest.mark.parametrize(("clock", "outcome"), [("step", "solved"), ("wall", None)])
def test_time_lost_to_a_slow_game_voids_only_a_running_bomb(mod, monkeypatch, clock, outcome):
    now = [0]
    monkeypatch.setattr(client, "monotonic", lambda: now[0])

    async def slowly():
        now[0] += 0.6
        return ModResponse("", 408)

    mod.faults["/buffer"] = [None, slowly, slowly]
    assert played(mod, clock=clock).outcome == outcome


def test_a_face_with_no_mask_is_the_games_fault(mod):
    mod.faults["/buffer"] = [None, *[ModResponse(pack_buffer([Image.new("RGB", FRAME)], None))] * 4]
    assert "no mask" in played(mod).failure.message


def test_a_rejected_mission_is_noticed(mod):
    mod.faults["/startmission"] = [ModResponse("Please enter a valid number of strikes")]
    with pytest.raises(GameError, match="rejected the mission: Please enter"):
        played(mod)


def test_a_short_mission_is_not_rejected_for_its_needy_time(mod):
    assert played(mod, spec=mission("Wires", time_limit=30)).outcome == "solved"


def test_time_is_set_running_when_a_scene_must_change(mod):
    played(mod)

    async def stuck_while_paused():
        speeds = [query["value"] for path, query in mod.requests if path == "/settimescale"]
        return await mod.truly("/health") if speeds[-1] == "1" else ModResponse("Transitioning")

    mod.faults["/health"] = [stuck_while_paused] * 10_000
    assert played(mod, start_timeout_s=10).outcome == "solved"


@pytest.mark.parametrize(("timeouts", "outcome"), [(3, "solved"), (4, None)])
def test_a_slow_mask_is_asked_for_again(mod, timeouts, outcome):
    mod.faults["/buffer"] = [None, *[ModResponse("", 408)] * timeouts]
    record = played(mod)
    assert record.outcome == outcome
    assert outcome or "Run fewer rooms" in record.failure.message


def test_time_runs_until_the_bomb_is_picked_up(mod):
    on_the_table = ModResponse(pack_buffer([Image.new("RGB", FRAME)], None))
    mod.faults["/buffer"] = [ModResponse(b"\0" * 13), on_the_table]
    record = played(mod)
    assert (record.outcome, round(record.steps[0].state["timerModule"]["secondsRemaining"])) == ("solved", 298)
    assert round(record.final_state["timerModule"]["secondsRemaining"]) == 295


@pytest.mark.parametrize(("time_limit", "outcome"), [(300, None), (2, "timeout")])
def test_a_step_that_does_not_end_is_paused_and_scored_only_if_the_end_was_due(mod, time_limit, outcome):
    async def run_on():
        for _ in range(100):
            await mod.truly("/timestep")
        return STEP_TIMED_OUT

    mod.faults["/timestep"] = [run_on]
    assert played(mod, spec=mission("Wires", time_limit=time_limit)).outcome == outcome
    after = mod.requests[[path for path, _ in mod.requests].index("/timestep") + 1]
    assert after == ("/settimescale", {"value": "0"})


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_refused_action_is_forgiven_only_if_the_bomb_has_ended(mod, has_ended):
    async def refuse():
        for _ in range(100 * has_ended):
            await mod.truly("/timestep")
        return ModResponse("Cannot send action to the game in LightsOn state", 400)

    mod.faults["/action"] = [refuse]
    assert played(mod).outcome == ("timeout" if has_ended else None)


@pytest.mark.slow
def test_a_game_that_hangs_is_given_up_and_the_action_is_not_repeated(mod):
    mod.faults["/action"] = [asyncio.Event().wait]
    record = played(mod, read_timeout_s=3)
    assert (record.outcome, record.failure.remedy) == (None, "restart")
    assert "did not answer /action" in record.failure.message
    assert [path for path, _ in mod.requests].count("/action") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/action", "Error: Object reference not set"),
        ("/timestep", "Unknown route."),
        ("/buffer", "Error: no camera"),
        ("/state", "Could not serialize bomb state"),
        ("/state", json.dumps(Bench(mission("Wires")).state | {"modules": []})),
        ("/state", json.dumps(Bench(mission("Wires")).state | {"isDetonated": True})),
    ],
    ids=range(6),
)
def test_a_failure_with_status_200_is_never_an_outcome(mod, route, body):
    mod.faults[route] = [*[None] * (route in ("/buffer", "/state")), ModResponse(body)]
    record = played(mod)
    assert (record.outcome, record.failure.role) == (None, None)


@pytest.mark.parametrize("name", MODULE_IDS)
def test_marks_from_a_blended_mask_are_the_simulators(name):
    scene = Bench.zoomed(name).scene
    targets = targets_in(scene)
    mask = targets.mask((512, 384)).convert("RGB")
    blended = Image.composite(
        mask, mask.filter(ImageFilter.BoxBlur(1)), mask.convert("L").point(lambda v: 255 * (v > 0))
    )
    seen = observation_of(
        Buffer([picture(scene, (512, 384)).convert("RGB")], blended), name, ObservationConfig(ImageDimensions(448, 448))
    )
    assert [targets.at(point) for point in seen.marks.values()] == list(targets.marks())
    assert pixels(seen.frames[0]).shape == (448, 448, 3)


def test_a_black_mask_gives_no_marks():
    black = Image.new("RGB", FRAME)
    assert observation_of(Buffer([black], black), "WireSequence", ObservationConfig()).marks == {}


def test_the_users_settings_are_backed_up_once():
    for _ in range(2):
        write("settings/playerSettings.xml", "mine")
        write_settings(Path("settings"))
        write_settings(Path("settings"))
    assert [path.read_text() for path in Path("settings").glob("*.bak")] == ["mine"]
    root = ElementTree.parse("settings/playerSettings.xml").getroot()
    assert (root.tag, root.findtext("UseModsAlways"), root.findtext("MusicVolume")) == ("PlayerSettings", "true", "0")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"game": "ktane"}, "game: say where the game is"),
        ({"game": {"backend": "ktane", "path": "nowhere"}}, "must contain exactly one"),
        (
            {"game": {"backend": "ktane", "command": ["no-such-program"]}},
            "game.command: 'no-such-program' cannot be run",
        ),
        ({"game": {"backend": "ktane", "path": "nowhere", "command": ["sh"]}}, "the GPTNT mod is not in"),
        ({"game": {"path": "KTANE"}}, "Add `backend: ktane`"),
        ({"suites": ["single-self-sync@2"]}, "Give your own with `manual`"),
        ({"players": ["reference"]}, "only `game: simulator` can do"),
        ({"clock": "model"}, "clock: the real game keeps wall time only"),
        ({"rooms": 2}, "Set rooms to 1"),
    ],
)
def test_what_the_real_game_cannot_do_is_refused_first(provider, keys, words):
    write_player(provider)
    stated = {"rooms": 1, "game": {"backend": "ktane", "address": "localhost:9"}} | keys
    result = cli("run", write_manifest(**stated), "--dry-run")
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def doctors_verdict(monkeypatch, **game):
    monkeypatch.setattr(doctor, "check_ray", str)
    result = cli("doctor", write_manifest(rooms=1, game={"backend": "ktane", **game}), "--json")
    [check] = [each for each in json.loads(result.stdout)["checks"] if each["name"] == "Game"]
    assert result.exit_code == (check["verdict"] == "fail")
    return f"{check['verdict']}: {check['note']}"


def test_doctor_finds_the_game_without_launching_it(provider, monkeypatch):
    write_player(provider)
    monkeypatch.delenv("DISPLAY", raising=False)
    assert re.match("fail: .*game.path: .*must contain exactly one", doctors_verdict(monkeypatch, path="KTANE"))
    write_install("true")
    assert re.match("fail: .*needs an X display", doctors_verdict(monkeypatch, path="KTANE"))
    monkeypatch.setenv("DISPLAY", ":7")
    assert re.match("pass: The game and its mod are in .*KTANE", doctors_verdict(monkeypatch, path="KTANE"))
    assert doctors_verdict(monkeypatch, command=["sh"]) == "pass: sh can be run. It was not launched."
    assert not has_launched()


def test_doctor_only_asks_a_running_game_for_its_state(provider, mod, monkeypatch):
    write_player(provider)
    game = {"address": mod.address, "stand_in": True}
    assert re.match("pass: .* in the state Setup", doctors_verdict(monkeypatch, **game))
    assert re.match("fail: this game is the simulator", doctors_verdict(monkeypatch, address=mod.address))
    mod.faults["/health"] = [ModResponse("<html>")]
    assert re.match("fail: .*does not answer as the GPTNT mod does", doctors_verdict(monkeypatch, **game))
    assert {path for path, _ in mod.requests} == {"/health"}
    mod.close()
    assert re.match("fail: the game cannot be reached", doctors_verdict(monkeypatch, **game))


def test_back_ends_are_never_pooled(provider):
    write_player(provider)
    games = ["simulator", *({"backend": "ktane", "address": "localhost:9", "stand_in": flag} for flag in (True, False))]
    setups = [
        next(iter(plan_of(suites=["single-self-async@1"], rooms=1, game=game).games.values())).setup for game in games
    ]
    assert [(setup.backend, setup.clock) for setup in setups] == [
        ("simulator", "model"),
        ("serve-game", "wall"),
        ("ktane", "wall"),
    ]
    assert len({setup.setup_id for setup in setups}) == 3

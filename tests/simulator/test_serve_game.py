"""What GPTNT's own client needs of the mod, asked for as that client asks."""

import os
import re
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import numpy as np
import pytest

from gptnt_ray.simulator import mod_api
from gptnt_ray.simulator.modules import MODULE_TYPES
from mocks.ports import free_port
from mocks.projects import write
from tests.support.bench import Bench, mission, pixels
from tests.support.shared import ROOT

START = (
    "/startMission?seed=234&timeLimit=90&numStrikes=3&components=Wires&optWidgets=2&needyTime=60&isFront=true"
    "&timeScale=1&timeStepSize=3000&sessionId=&somethingNew=1"
)


@pytest.fixture
def clock(monkeypatch):
    now = [time.monotonic()]
    monkeypatch.setattr(mod_api, "monotonic", lambda: now[0])
    return now


@pytest.fixture
def get(mod, clock):
    with httpx2.Client(base_url=mod.address, trust_env=False) as client:
        yield client.get


def begin(get, start=START):
    assert get(start).text == "234"
    get("/settimescale?value=0")
    assert [get("/health").text for _ in range(2)] == ["LightsOff"] * 2
    assert get("/state").status_code == 400
    get("/settimescale?value=1")
    get("/settimescale?value=0")
    assert get("/health").text == "LightsOn"


@pytest.mark.slow
def test_a_whole_game_and_then_another(get):
    for _ in range(2):
        assert get("/HEALTH").text == "Setup"
        begin(get)
        assert get("/state").json() == Bench(mission("Wires", time_limit=90)).state
        assert get(START).text == "Cannot start a game from LightsOn state"
        get("/action?action=click&x_pos=0.706&y_pos=0.375")
        assert get("/timestep").text == "Paused after 3000 in-game milliseconds (and modules emerged)"
        get("/action?action=click&x_pos=0.5&y_pos=0.523")
        refusal = get("/action?action=flip")
        assert (refusal.status_code, refusal.text) == (400, "Cannot send action to the game in PostGame state")
        assert (get("/health").text, get("/state").json()["isSolved"], get("/timestep").status_code) == (
            "PostGame",
            True,
            200,
        )
        assert get("/reset").text == "Nuh uh"


@pytest.mark.slow
def test_frames_come_bottom_row_first_and_edges_have_no_mask(get):
    begin(get)
    body = get("/buffer").content
    assert struct.unpack_from("<Biii", body) == (1, 1, 480, 640)
    frame, mask = np.frombuffer(body, np.uint8, offset=13).reshape(2, 480, 640, 3)[:, ::-1]
    assert (frame == pixels(Bench(mission("Wires", time_limit=90)).observe(with_marks=False).frames[0])).all()
    assert mask[180, 452].tolist() == [255, 0, 0]
    get("/action?action=left")
    body = get("/buffer").content
    assert (body[0], len(body)) == (0, 13 + 480 * 640 * 3)


def has_mask(get):
    body = get("/buffer").content
    assert len(body) == 13 + (1 + body[0]) * 480 * 640 * 3
    assert not body[0] or any(body[-480 * 640 * 3 :])
    return bool(body[0])


def test_there_is_a_mask_only_where_something_can_be_clicked(get, monkeypatch):
    def after(*actions):
        for action in actions:
            get(f"/action?action={action}")
            get("/timestep")
        return has_mask(get)

    get(START)
    assert not has_mask(get)
    get("/settimescale?value=1")
    assert [after(), after("flip"), after("flip"), after("up"), after("down", "magic")] == [1, 0, 1, 0, 1]
    with monkeypatch.context() as patch:
        patch.setattr(MODULE_TYPES["Wires"], "parts", staticmethod(lambda look: []))
        assert not has_mask(get)
    get("/detonate")
    assert not has_mask(get)


def hook_up():
    """Run the manual's lines, and give the environment that they leave."""
    [lines] = re.findall(r"```sh\n(mkdir.*?)```", (ROOT / "docs/guides/real-game.md").read_text("utf-8"), re.DOTALL)
    tools = Path("my tools").absolute()
    tools.mkdir(exist_ok=True)
    if not (tools / "gptnt-ray").exists():
        (tools / "gptnt-ray").symlink_to(Path(sys.executable).with_name("gptnt-ray"))
    shell = subprocess.run(["sh", "-c", f"{lines}env"], env={"PATH": f"{tools}:{os.defpath}"}, capture_output=True)
    return dict(line.split("=", 1) for line in shell.stdout.decode().splitlines())


@pytest.mark.slow
def test_the_documented_file_is_a_game_to_gptnts_launcher():
    environment = hook_up()
    [executable] = Path("storage/ktane").absolute().glob("*.x86_64")
    assert (environment["DISPLAY"], list(executable.with_name("ktane_Data").iterdir())) == (":0", [])
    port = free_port()
    # GPTNT gives no arguments, and has a virtual environment of its own, without us.
    environment |= {"port": str(port), "GAME_WIDTH": "640", "GAME_HEIGHT": "480", "PATH": os.defpath}
    environment |= {"PYTHONPATH": str(ROOT)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([executable], cwd=executable.parent, env=environment, **pipes) as game:
        try:
            assert f"localhost:{port}" in game.stderr.readline().decode()
            with httpx2.Client(base_url=f"http://localhost:{port}", trust_env=False) as client:
                assert client.get("/health").text == "Setup"
                begin(client.get)
                assert has_mask(client.get)
                client.get("/action?action=flip")
                assert not has_mask(client.get)
        finally:
            game.terminate()
    with pytest.raises(ConnectionRefusedError):  # the signal reached the server, not only a shell around it
        socket.create_connection(("127.0.0.1", port))


def test_the_documented_lines_leave_a_real_game_alone():
    game = write("storage/ktane/ktane.x86_64", "the real game")
    hook_up()
    assert game.read_text() == "the real game"


@pytest.mark.slow
def test_a_blinking_module_gives_16_frames(get):
    begin(get, START.replace("Wires", "Morse"))
    get("/action?action=magic")
    get("/timestep")
    assert len(get("/buffer").content) == 15_667_213


@pytest.mark.slow
def test_the_clock_runs_in_real_time_until_it_is_paused(get, clock):
    begin(get)
    get("/settimescale?value=2")
    clock[0] += 5.0005
    get("/settimescale?value=0")
    clock[0] += 50
    assert get("/state").json()["timerModule"]["secondsRemaining"] == 80


@pytest.mark.slow
@pytest.mark.parametrize(("route", "key"), [("/detonate", "isDetonated"), ("/solve", "isSolved")])
def test_a_game_can_be_ended_from_outside(get, route, key):
    assert get(route).status_code == 400
    begin(get)
    assert (get(route).status_code, get("/state").json()[key]) == (200, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "start",
    [
        START.replace("timeLimit=90", "timeLimit=30"),
        START.replace("Wires", "Piano"),
        f"{START}&ruleSeed=5",
        "/startmission",
    ],
)
def test_a_mission_is_rejected_as_the_mod_rejects_it(get, start):
    answer = get(start)
    assert (answer.status_code, answer.text[:12], get("/health").text) == (200, "Please enter", "Setup")


@pytest.mark.slow
def test_odd_requests(get):
    begin(get)
    assert get("/nothing").text == "Unknown route."
    assert get("/action?action=Click").text.startswith("invalid direction")
    assert get("/action").text.startswith("Error:")
    assert [get(path).status_code for path in ("/action?action=click&x_pos=2", "/settimescale?value=nan")] == [400, 400]
    assert get("/health", headers={"Host": "elsewhere.example"}).status_code == 400

"""The contract check passes a sound player, and each of its checks fails an unsound one."""

import json
import sys
from itertools import count

import pytest

from gptnt_ray import Player, check_player
from gptnt_ray.experiments.manifest import PlayerSpec
from gptnt_ray.plan.roster import read_player
from gptnt_ray.runner.contract import repeated_games
from gptnt_ray.sdk import Hooks, PlayerContractError
from mocks.projects import cli, write, write_player


@pytest.fixture(autouse=True)
def _import_path_is_restored(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def failed(player):
    with pytest.raises(PlayerContractError) as raised:
        check_player(player)
    return {each.check: each.note for each in raised.value.findings if each.verdict == "fail"}


@pytest.mark.slow
def test_a_sound_player_passes_every_check_and_its_model_is_not_called(provider):
    write_player(provider)
    write(
        "sound.py",
        "from gptnt_ray import Player\n"
        "class Counts:\n"
        "    said = 0\n"
        "    def speak(self, message, situation):\n"
        "        self.said += 1\n"
        "        print('Spoke.')\n"
        "        return f'{self.said}: {message}'\n"
        "player = Player.create('mock', speaker=Counts(), memory=lambda past: str(len(past)))\n",
    )
    result = cli("check-player", "sound:player", "--json")
    assert [each["verdict"] for each in json.loads(result.stdout)] == ["pass"] * 11
    assert (result.exit_code, provider.requests) == (0, [])


def test_every_part_that_does_not_fit_is_named():
    [(check, note)] = failed(Player.create(speaker=lambda message: message, actor="nowhere:Actor")).items()
    assert check == "parts fit"
    assert "parts.speaker" in note
    assert "parts.actor" in note


@pytest.mark.slow
def test_a_part_that_fails_in_one_role_and_one_that_cannot_travel_are_both_found(tmp_path):
    class Writes(Hooks):
        def __init__(self, file):
            self.file = file

    def counts_frames(message, situation):
        return f"{message} ({len(situation.observation.frames)} frames)"

    with (tmp_path / "log").open("a") as file:
        found = failed(Player.create(speaker=counts_frames, hooks=[Writes(file)]))
    assert set(found) == {"plays as Expert, sync", "plays as Expert, async", "travels"}
    assert "'NoneType' object has no attribute 'frames'" in found["plays as Expert, sync"]
    assert "Writes cannot be copied" in found["travels"]


@pytest.mark.slow
def test_a_file_that_is_not_listed_and_an_identity_that_changes_are_found():
    write("ending.txt", "Over.")
    write(
        "unsound.py",
        "import os, pathlib, gptnt_ray\n"
        "def reads(message, situation):\n"
        "    return message + pathlib.Path('ending.txt').read_text()\n"
        "player = gptnt_ray.Player.create(speaker=reads, instructions=f'Be brief, number {os.getpid()}.')\n",
    )
    result = cli("check-player", "unsound:player")
    crosses = [line.strip("✗ ") for line in result.stdout.splitlines() if line.startswith("✗")]
    assert (result.exit_code, crosses) == (1, ["travels", "same identity"])
    assert "No such file or directory: 'ending.txt'" in result.stdout


_ever = count()


def numbers_for_ever(message, situation):
    return f"{next(_ever)}: {message}"


class SharesOneCount(Hooks):
    said = 0

    def on_start(self, start):
        SharesOneCount.said = 0

    def speak(self, message, situation):
        SharesOneCount.said += 1
        return f"{SharesOneCount.said}: {message}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parts", "check"),
    [
        ({"speaker": numbers_for_ever}, "no leak into the next game"),
        ({"speaker": SharesOneCount, "hooks": [SharesOneCount]}, "no leak between games at once"),
    ],
)
def test_state_outside_the_part_is_found(parts, check):
    *before, last = repeated_games(read_player(PlayerSpec(player="it"), {"it": Player.create(**parts)}))
    assert ({each.verdict for each in before}, last.check, last.verdict) == ({"pass"}, check, "fail")
    assert "The same game went differently" in last.note

import asyncio
import json
import shutil
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gptnt_ray.episode.spec import Seat
from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.observation import ImageDimensions, ObservationConfig
from gptnt_ray.game.seat import PlayerProtocol, Reply
from gptnt_ray.results.folder import Archive, RunFolder
from gptnt_ray.results.replay import defuser_turns, replay
from gptnt_ray.simulator.pictures import observation
from gptnt_ray.simulator.simulator import Simulator
from mocks.episodes import play_seats
from mocks.projects import cli
from mocks.provider import say
from tests.support.bench import mission, missions
from tests.support.games import STRIKE_THEN_WIN, follows, short_run
from tests.support.shared import ROOT

OLD = ROOT / "tests/stored/version-1"
SOLO = PlayerProtocol(role="defuser", communication_style="async", is_playing_alone=True, include_manual=False)


class Fidget(Seat):
    """Moves at random, takes a random time, and keeps the frames that it was sent."""

    def __init__(self, random, longest):
        self.random, self.longest, self.frames = random, longest, []

    async def take_turn(self, turn):
        self.frames.append(turn.observation.frames)
        action = self.random.choice(["magic", "magic", "lottery", "click", "hold", "release", "flip"])
        point = self.random.choice([{"x_pos": 0.5, "y_pos": 0.5}, *turn.observation.marks.values()])
        move = KtaneGameplayInput(action=action, location=point if action in ("click", "hold") else None)
        return Reply("interact_game", move, model_seconds=self.random.uniform(0, self.longest))

    async def reflect(self, outcome):
        return Reply("send_message", message="")


def check_replay(spec, clock, seat):
    config = ObservationConfig(ImageDimensions(160, 120), max_frames=3)
    record = asyncio.run(play_seats(Simulator(spec), {"defuser": (seat, SOLO, config)}, clock))
    archive = Archive(OLD)
    game = archive.find("ceab")
    game = game.model_copy(update={"mission": spec, "plays": [record]})
    game.setup.clock = clock
    replayed = asyncio.run(replay(type(game).model_validate_json(game.model_dump_json()), archive.record))
    assert replayed.mismatch is None
    assert [observation(film, replayed.observation).frames for film in replayed.films[:-1]] == seat.frames


@pytest.mark.slow
@settings(max_examples=12)
@given(missions(max_modules=3, time_limit=25), st.sampled_from(["step", "model"]), st.randoms(use_true_random=False))
def test_a_replay_gives_the_same_states_and_the_very_frames_that_were_sent(spec, clock, random):
    check_replay(spec, clock, Fidget(random, longest=4))


def test_so_does_one_of_a_blinking_module():
    seat = Fidget(Random(3), longest=1)
    check_replay(mission("Morse", time_limit=5), "model", seat)
    assert max(map(len, seat.frames)) == 3


@pytest.mark.slow
def test_so_does_one_on_the_wall_clock():
    check_replay(mission("Morse", time_limit=2), "wall", Fidget(Random(3), longest=0))


def test_a_game_from_an_earlier_release_still_replays():
    assert cli("replay", OLD).stdout == "1 of 1 games match their record; 10 states agree.\n"


def test_replay_asks_no_model_and_writes_a_gif(provider):
    (game,) = short_run(provider, follows(*STRIKE_THEN_WIN, expert=[say("Cut\x1b[2J " + "it " * 500)]))
    provider.requests.clear()
    result = cli("replay", "run", game.game_id[:6], "--gif", "out/game.gif", "--json")
    assert json.loads(result.stdout) == [{"game_id": game.game_id, "status": "matches", "states": 4, "problem": None}]
    with Image.open("out/game.gif") as gif:
        assert (gif.n_frames, gif.width, provider.requests) == (5, 320, [])


def test_a_replay_does_not_depend_on_where_parts_are_drawn(provider):
    (game,) = short_run(provider, follows(*STRIKE_THEN_WIN))
    assert [step.hit for step in defuser_turns(game)] == ["slot:2", "first wire", "fourth wire"]
    for step in defuser_turns(game):
        step.x = 0.01
    assert asyncio.run(replay(game, Archive(Path("run")).record)).mismatch is None


def test_a_changed_record_is_caught_and_the_place_is_named(provider):
    changes = {
        r'step 2: bombSide is "\u001b[2J" in the record': lambda play: play.steps[2].state.update(bombSide="\x1b[2J"),
        'step 2: grade is "strike" in the record, and "neutral"': lambda play: setattr(play.steps[2], "hit", ""),
        "the end: modules.0.isSolved is false": lambda play: play.final_state["modules"][0].update(isSolved=False),
        'the end: outcome is "timeout"': lambda play: setattr(play, "outcome", "timeout"),
    }
    (game,) = short_run(provider, follows(*STRIKE_THEN_WIN))
    for problem, change in changes.items():
        changed = game.model_copy(deep=True)
        change(changed.plays[-1])
        RunFolder(Path("run")).store(changed)
        result = cli("replay", "run")
        assert (result.exit_code, problem in result.stdout, "0 of 1 games" in result.stdout) == (1, True, True), problem


def test_what_cannot_be_replayed_is_named():
    shutil.copytree(OLD, "run")
    folder, game = RunFolder(Path("run")), Archive(OLD).find("ceab")
    game.game_id, game.setup.backend = "ce00", "ktane"
    folder.store(game)
    assert "Skipped 1 that" in cli("replay", "run").stdout
    for arguments, problem in [
        (["ce00"], "was played on ktane"),
        (["ce"], "2 games' ids begin with 'ce'"),
        (["f"], "has no game 'f'"),
        (["--gif", "a.gif"], "needs one game"),
        (["ceab", "--gif", "run/run.json"], "must end in .gif"),
    ]:
        result = cli("replay", "run", *arguments)
        assert (result.exit_code, problem in result.stderr) == (2, True)
    folder.files(finished=True)["ce00"].write_bytes(b"torn")
    result = cli("replay", "run")
    assert (result.exit_code, "is damaged" in result.stdout) == (1, True)

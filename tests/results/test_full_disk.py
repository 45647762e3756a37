"""The folder's writer on a small disk, which is mounted where no other process sees it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from gptnt_ray.episode.events import Retries
from gptnt_ray.episode.journal import line_of
from gptnt_ray.game.record import name_of_block
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.writer import FolderWriter
from mocks.projects import plan_of


@pytest.fixture
def disk():
    """600 KB, reached through the root of the process that holds its mount namespace."""
    Path("disk").mkdir()
    script = "mount -t tmpfs -o size=600k none disk && echo mounted && read -r _"
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    with subprocess.Popen(
        ["unshare", "--mount", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs root")
        yield Path(f"/proc/{holder.pid}/cwd/disk")


def test_the_reserve_goes_to_replies_before_pictures_and_no_game_starts_without_it(disk):
    [game] = plan_of(players=["reference"]).games.values()

    def open_writer():
        return FolderWriter(RunFolder(disk), lambda _: StoredGame(**dict(game), plays=[]), spent_usd=0)

    writer, picture = open_writer(), os.urandom(550_000)
    assert writer.fault is None
    writer.add({}, {name_of_block(picture): picture})
    writer.spent_usd = 1.5
    writer.add({game.game_id: line_of(Retries(number=1)) * 12_000}, {})  # 312 KB
    writer.close()
    assert writer.fault.strerror == "No space left on device"
    assert '"usd":1.5' in (disk / "spending.json").read_text()

    again = open_writer()
    assert again.journal(game.game_id).episode.retries == 12_000
    assert again.fault.strerror == "No space left on device"
    again.close()


def test_the_reserve_follows_the_games_in_play_and_a_disk_without_room_for_it_stays_full(disk):
    writer = FolderWriter(RunFolder(disk), {}.get, spent_usd=0)
    for_one = (disk / ".reserve").stat().st_size
    writer.make_room(games=4)
    assert (writer.fault, (disk / ".reserve").stat().st_size - for_one) == (None, 3 * 2**16)
    writer.make_room(games=6)
    writer.make_room(games=1)  # or games would begin and be paused for ever
    writer.write()
    assert (writer.fault.strerror, (disk / ".reserve").exists()) == ("No space left on device", False)
    writer.close()

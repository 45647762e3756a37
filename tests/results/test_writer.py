"""What the folder's writer keeps, and what it does when a game cannot be stored."""

import asyncio
import gzip
import math
import os
from pathlib import Path

import pytest

from gptnt_ray.episode.episode import run_episode
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.game.record import name_of_block
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.results.blocks import BlockStore
from gptnt_ray.results.finished import FinishedGame
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.writer import FolderWriter
from gptnt_ray.system.writing import write_each_atomically
from mocks.projects import freeze_suite, plan_of, write, write_player
from tests.support.bench import mission
from tests.support.games import SMALL


def played(plan):
    """Gives a writer that has the journal of a plan's one game, the game, and the journal as its episode had it."""
    [planned] = plan.games.values()
    game = StoredGame(**dict(planned), plays=[])
    writer = FolderWriter(RunFolder(write("run/.lock", "").parent), lambda _: game, spent_usd=0)
    opener, journal = SeatFactory().opener(plan.resolved[game.setup.setup_id].players), writer.journal(game.game_id)
    asyncio.run(run_episode(plan.episode(planned), opener, journal=journal))
    return writer, game, journal


@pytest.mark.parametrize("style", ["sync", "async"])
def test_the_file_that_an_actor_makes_is_what_the_stored_journal_adds_up_to(provider, style):
    write_player(provider, capabilities=SMALL)
    terms = {"communication_style": style}
    freeze_suite([mission("Wires", time_limit=6)], defuser=terms, expert=terms | {"include_manual": False})
    writer, game, journal = played(plan_of(suites=["mine"], only=None, clock="tokens"))
    in_actor, from_disk = FinishedGame.of(game, journal), FinishedGame.of(game, writer.journal(game.game_id))
    writer.close()
    assert gzip.decompress(in_actor.file) == gzip.decompress(from_disk.file)
    assert (in_actor, in_actor.outcome) == (from_disk, "timeout")


def test_a_game_that_cannot_be_stored_keeps_its_journal_and_holds_the_run_until_it_can():
    writer, game, journal = played(plan_of(players=["reference"]))
    [path], in_the_way = Path("run/unfinished").iterdir(), write("run/games", "")
    path.with_name(f"{path.stem} 2.jsonl").write_bytes(path.read_bytes())
    writer.finish(game.game_id, FinishedGame.of(game, journal).file)
    while not writer.fault:  # it is stored in another thread
        writer.write()
    writer.write()
    assert (type(writer.fault), path.exists()) == (FileExistsError, True)

    in_the_way.unlink()
    writer.write()
    folder = RunFolder(Path("run"))
    [stored] = folder.read(folder.files(finished=True).values())
    assert (writer.fault, stored.plays, path.exists()) == (None, journal.results(), False)
    writer.close()
    assert not [*path.parent.iterdir()]


def test_many_files_are_written_together_or_leave_no_draft():
    files = {Path(f"many/{number}"): b"%d" % number for number in range(100)}
    write_each_atomically(files)
    with pytest.raises(OSError, match="too long"):
        write_each_atomically(dict.fromkeys([*files, Path("many", "x" * 250)], b"other"))
    assert {path: path.read_bytes() for path in Path("many").iterdir()} == files


def test_each_block_is_stored_once_over_many_files_and_runs(monkeypatch):
    monkeypatch.setattr(BlockStore, "full_bytes", 5000)
    blocks = {name_of_block(block): block for block in (os.urandom(16) for _ in range(1000))}
    for stop in (300, 700, 1000):
        store = BlockStore(Path("blocks"))
        for end in range(100, stop + 1, 100):
            store.add(dict([*blocks.items()][:end]))
    assert store.read(blocks) == BlockStore(Path("blocks")).read([*blocks, "0" * 32]) == blocks
    sizes = [path.stat().st_size for path in Path("blocks").iterdir()]
    assert (len(sizes), sum(sizes)) == (5, 1000 * (24 + 16))


@pytest.mark.parametrize("is_at_the_end", [False, True])
def test_a_journal_goes_only_once_its_games_blocks_file_and_name_are_on_the_disk(monkeypatch, is_at_the_end):
    monkeypatch.setattr("gptnt_ray.results.writer._SYNC_S", math.inf)
    writer, game, journal = played(plan_of(players=["reference"]))
    [path], synced = Path("run/unfinished").iterdir(), set()
    monkeypatch.setattr(os, "fsync", lambda file: path.exists() and synced.add(os.fstat(file).st_ino))
    writer.add({}, {name_of_block(b"picture"): b"picture"})
    if is_at_the_end:
        monkeypatch.setattr(writer, "write", lambda: None)
    writer.finish(game.game_id, FinishedGame.of(game, journal).file)
    writer.close()
    needed = [*Path("run/blocks").iterdir(), *Path("run/games").iterdir(), Path("run/games")]
    assert ([each.stat().st_ino in synced for each in needed], path.exists()) == ([True] * 3, False)


def test_a_journal_that_cannot_be_deleted_yet_costs_its_game_no_earlier_play():
    writer, game, journal = played(plan_of(players=["reference"]))
    folder, [path] = RunFolder(Path("run")), Path("run/unfinished").iterdir()
    folder.store(game.model_copy(update={"plays": [EpisodeResult(retries=7)], "format_version": 1}))
    path.unlink()
    path.mkdir()
    writer.finish(game.game_id, FinishedGame.of(game, journal).file)
    writer.close()
    [stored] = folder.read(folder.files(finished=True).values())
    assert [play.retries for play in stored.plays] == [7, 0]

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from uuid import uuid4

import pytest
from starlette.testclient import TestClient

import gptnt_ray
from gptnt_ray.config.errors import InputError
from gptnt_ray.game.record import name_of_block
from gptnt_ray.results import lock
from gptnt_ray.results.activity import Activity, write_activity
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.spending import read_spending, write_spending
from gptnt_ray.results.storage import bucket, lease, remote, sender
from gptnt_ray.results.storage.local_copy import LocalCopy
from gptnt_ray.results.storage.remote import locate
from gptnt_ray.runner.recorder import FolderRecorder
from gptnt_ray.viewer.app import viewer_app
from mocks.models import fixed_reply
from mocks.object_store import BUCKET, SECRET, ObjectStore
from mocks.projects import cli, games_in, stored_run, write, write_manifest, write_player
from mocks.provider import Fault

pytestmark = pytest.mark.slow
JOURNAL = f"unfinished/{'a' * 32}.jsonl"
SMALL = {"image_dimensions": {"width": 160, "height": 120}}
PRICES = {"mock": {"input_per_million": 1, "output_per_million": 1}}
KILLED_WRITER = f"""
import os, sys
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.storage import remote, sender
from gptnt_ray.system.writing import append_whole
sender._SENDING_S = 1000
folder = RunFolder(remote.locate(sys.argv[1]))
with folder.locked():
    append_whole(folder.path / "{JOURNAL}", b"unsent\\n")
    os._exit(0)
"""


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    if not shutil.which("minio"):
        pytest.skip("MinIO is not installed.")
    store = ObjectStore(tmp_path_factory.mktemp("minio"))
    yield store
    store.stop()


@pytest.fixture
def name(store, monkeypatch):
    os.environ.update(store.variables)
    monkeypatch.setattr(bucket, "_ATTEMPTS", 1)
    monkeypatch.setattr(sender, "_SENDING_S", 0.05)
    on_machine("first")
    return f"runs/{uuid4().hex}"


@pytest.fixture
def url(name):
    return f"s3://{BUCKET}/{name}"


@pytest.fixture
def next_sending(monkeypatch):
    """Waits until all that is written by now has been sent."""
    rounds, send = SimpleQueue(), LocalCopy.send

    def counted(*arguments):
        waiting = [rounds.get() for _ in range(rounds.qsize())]
        try:
            send(*arguments)
        finally:
            for each in waiting:
                each.set()

    def wait():
        rounds.put(done := Event())
        assert done.wait(60)

    monkeypatch.setattr(LocalCopy, "send", counted)
    return wait


def on_machine(name):
    os.environ["XDG_CACHE_HOME"] = str(Path(f"cache-{name}").absolute())


def folder_on(machine, url):
    on_machine(machine)
    return RunFolder(locate(url))


def write_journal(url, content, machine="first"):
    with (folder := folder_on(machine, url)).locked():
        write(folder.path / JOURNAL, content)


def upload(store, folder, name):
    for path in Path(folder).rglob("*.*"):
        store.put(f"{name}/{path.relative_to(folder)}", path.read_bytes())


def test_a_new_machine_finishes_a_half_played_run_and_any_other_reads_it(store, name, url, provider, without_ray):
    write_player(provider, capabilities=SMALL)
    manifest = write_manifest(only={"modules": ["Wires"], "seeds": [234, 286]}, prices=PRICES)
    provider.answer = fixed_reply
    assert cli("run", manifest, "--output", "whole").exit_code == 0
    whole = [request.raw for request in provider.requests]

    provider.requests.clear()
    provider.answer = lambda request: Fault(401) if len(provider.requests) > len(whole) - 4 else fixed_reply(request)
    first = cli("run", manifest, "--output", url)
    assert (first.exit_code, f"Results go to {url}." in first.output) == (1, True)
    assert sorted(key.partition("/")[0] for key in store.objects(name) if "/" in key) == [
        "blocks",
        "games",
        "unfinished",
    ]
    del provider.requests[len(whole) - 4 :]  # those that were refused
    shutil.rmtree("cache-first")

    on_machine("second")
    provider.answer = fixed_reply
    assert cli("status", url).exit_code == 1
    assert cli("run", manifest, "--output", url).exit_code == 0
    assert [request.raw for request in provider.requests] == whole
    stored = store.objects(name)
    assert not [key for key in stored if key.startswith("unfinished/")]
    assert not [key for key, content in stored.items() if SECRET.encode() in content]

    on_machine("third")
    columns = ["game_id", "outcome", "turns", "cost_usd", "replays"]
    assert games_in(url)[columns].equals(games_in("whole")[columns])
    assert cli("results", url, "--json").stdout.count('"rate"') == 1
    assert not list(Path("cache-third").rglob("*.pack"))
    for command in (["report", url], ["why", url], ["replay", url], ["status", url], ["compare", url, "whole"]):
        assert cli(*command).exit_code == 0
    for game_id in games_in(url)["game_id"]:
        asked = game_id, "expert", 2
        assert gptnt_ray.load(url).request(*asked) == gptnt_ray.load("whole").request(*asked)
    assert store.objects(name) == stored
    assert not Path("s3:").exists()


def test_a_folder_that_was_copied_into_a_bucket_is_a_run_and_other_objects_are_left_alone(
    store, name, url, without_ray
):
    stored_run(players=["reference"])
    upload(store, "run", name)
    others = {"notes.txt": b"mine", "weights/big.bin": b"mine", "games/old/deep.json.gz": b"mine"}
    for key, content in others.items():
        store.put(f"{name}/{key}", content)
    write(".env", "".join(f"{key}={os.environ.pop(key)}\n" for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")))
    assert gptnt_ray.load(Path(url + "/")).games.collect()["outcome"].to_list() == ["solved"]
    assert "0 of 1 games to play" in cli("run", "batch.yaml", "--output", url).output
    assert store.objects(name).items() >= others.items()
    assert not [path for path in Path("cache-first").rglob("*") if path.is_file() and path.read_bytes() == b"mine"]


def test_changes_are_sent_as_the_run_goes_and_a_viewer_elsewhere_follows(store, name, url, next_sending, monkeypatch):
    first, second = stored_run(players=["reference"], attempts_per_mission=2)
    with (writing := folder_on("first", url)).locked():
        writing.write_record(RunFolder(Path("run")).record())
        writing.store(first)
        write_activity(writing, Activity(playing=[second.game_id]))
        writing.blocks.add({name_of_block(b"one"): b"one"})
        next_sending()
        viewing, fetched = folder_on("second", url), Event()
        page = TestClient(viewer_app(viewing.path))

        def listed():
            shown = page.get("/api/games").json()
            return shown["total"], shown["run"]["is_running"], shown["run"]["counts"]

        assert listed() == (1, True, {"finished": 1, "running": 1})
        assert [*viewing.blocks.read([name_of_block(b"one")]).values()] == [b"one"]
        writing.blocks.add({name_of_block(b"two"): b"two"})
        writing.store(second)
        for usd in (1, 2):
            write_spending(writing, usd)
            next_sending()
            assert json.loads(store.objects(name)["spending.json"])["usd"] == usd
    fetch = viewing.remote.fetch
    monkeypatch.setattr(viewing.remote, "fetch", lambda: (fetch(), fetched.set()))
    monkeypatch.setattr(remote, "_FOLLOWING_S", 0.01)
    following = viewing.remote.follow()
    assert fetched.wait(60)
    following.stop()
    assert listed() == (2, False, {"finished": 2})
    assert [*viewing.blocks.read([name_of_block(b"two")]).values()] == [b"two"]
    assert read_spending(viewing) == 2


def test_a_reader_beside_the_writer_changes_nothing_of_its(url, monkeypatch):
    write_journal(url, "sent\n")
    monkeypatch.setattr(sender, "_SENDING_S", 1000)
    with (folder := folder_on("first", url)).locked():
        (folder.path / JOURNAL).unlink()
        assert not (locate(url) / JOURNAL).exists()


@pytest.mark.parametrize("machine", ["first", "second"])
def test_a_second_writer_is_refused_until_the_first_ends(url, machine, monkeypatch):
    monkeypatch.setattr(lease, "_RENEWALS_PER_LEASE", 60)
    with folder_on("first", url).locked(), pytest.raises(InputError, match=f"another run is writing to {url}"):
        write_journal(url, "refused\n", machine)
    write_journal(url, "taken\n", machine)
    assert (folder_on("third", url).path / JOURNAL).read_text() == "taken\n"


def test_of_two_writers_that_find_the_run_free_only_one_gets_it(url, monkeypatch):
    first, second, write_object = folder_on("first", url), folder_on("second", url), bucket.Bucket.write
    holding = first.locked()

    def overtaken(*arguments):
        monkeypatch.setattr(bucket.Bucket, "write", write_object)
        holding.__enter__()
        return write_object(*arguments)

    monkeypatch.setattr(bucket.Bucket, "write", overtaken)
    with pytest.raises(InputError, match="another run is writing"), second.locked():
        pass
    holding.__exit__(None, None, None)


def test_what_a_killed_run_had_not_sent_is_sent_later_unless_another_has_gone_on(store, name, url, monkeypatch, caplog):
    def kill_a_writer():
        on_machine("first")
        root = Path(gptnt_ray.__file__).parents[1]
        subprocess.run([sys.executable, "-c", KILLED_WRITER, url], check=True, cwd=root)

    monkeypatch.setattr(lock, "LEASE_S", 2)
    write_journal(url, "sent\n")
    kill_a_writer()
    with folder_on("first", url).locked():
        pass
    assert store.objects(name)[JOURNAL] == b"sent\nunsent\n"

    kill_a_writer()
    caplog.clear()
    monkeypatch.setattr(lock, "LEASE_S", 600)  # until the second writer has begun to wait
    monkeypatch.setattr(lease._log, "filters", [lambda _: monkeypatch.setattr(lock, "LEASE_S", 2) or True])
    with folder_on("second", url).locked():
        assert "Waiting" in caplog.text
    assert not list(Path().glob("cache-*/*/*/unsent-*"))
    folder = folder_on("first", url)  # as any reader does
    [kept] = Path("cache-first").absolute().glob("*/*/unsent-*")
    assert f"that run is kept in {kept}." in caplog.text
    assert (kept / JOURNAL).read_bytes() == b"sent\nunsent\nunsent\n"
    with folder.locked():
        assert (folder.path / JOURNAL).read_bytes() == store.objects(name)[JOURNAL] == b"sent\nunsent\n"


def test_a_machine_with_a_clone_of_the_writers_disk_is_another_writer(url, monkeypatch):
    monkeypatch.setattr(lease, "_RENEWALS_PER_LEASE", 60)
    with folder_on("first", url).locked():
        shutil.copytree("cache-first", "cache-clone", ignore=shutil.ignore_patterns(".lease"))
        with pytest.raises(InputError, match="another run is writing"):
            write_journal(url, "refused\n", "clone")


@pytest.mark.parametrize("was_there", [False, True])
def test_a_write_that_arrives_after_the_lease_has_passed_on_changes_nothing(was_there, store, name, url, monkeypatch):
    def late(self, key, *arguments):
        if key == JOURNAL:
            monkeypatch.setattr(bucket.Bucket, "write", write_object)
            store.put(f"{name}/.writer", b'{"writer": "another", "is_held": true}')
            store.put(f"{name}/{JOURNAL}", b"the new writer's\n")
            monkeypatch.setattr(lock, "LEASE_S", 0)
        return write_object(self, key, *arguments)

    if was_there:
        write_journal(url, "sent\n")
    write_object = bucket.Bucket.write
    monkeypatch.setattr(bucket.Bucket, "write", late)
    monkeypatch.setattr(lock, "stop_writing", lambda _: None)
    with pytest.raises(OSError, match="another run has taken it over"):
        write_journal(url, "sent\nlate\n")
    assert store.objects(name)[JOURNAL] == b"the new writer's\n"


@pytest.mark.parametrize("is_there", [False, True])
def test_the_writer_replaces_a_version_that_it_did_not_hear_of(is_there, store, name, url):
    write_journal(url, "sent\n")
    with (folder := folder_on("first", url)).locked():
        store.client.delete_object(Bucket=BUCKET, Key=f"{name}/{JOURNAL}")
        if is_there:
            store.put(f"{name}/{JOURNAL}", b"sent\nno reply\n")
        write(folder.path / JOURNAL, "sent\nno reply\nnew\n")
    assert store.objects(name)[JOURNAL] == b"sent\nno reply\nnew\n"


def test_a_silent_store_pauses_games_before_any_request_fails_and_the_copy_is_named(store, name, url, monkeypatch):
    def warning(_, text):
        said.append(text)
        silence.close()

    said = []
    monkeypatch.setattr(sender, "_SLOW_S", 0.01)
    monkeypatch.setattr(remote._log, "warning", warning)
    with ExitStack() as silence, (folder := folder_on("first", url)).locked():
        assert not folder.remote.sender.fault
        silence.enter_context(store.silent())
        write(folder.path / JOURNAL, "paid for\n")
        with monkeypatch.context() as later:
            later.setattr(lock, "LEASE_S", 0)
            assert "does not answer" in folder.remote.sender.fault.strerror
            assert folder.remote.sender.is_waiting
    assert f"only in {folder.path}." in said[0]
    assert store.objects(name)[JOURNAL] == b"paid for\n"


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("s")])
def test_damage_to_the_copy_never_reaches_the_store(store, name, url, damage):
    write_journal(url, "sent\n")
    damage(locate(url) / JOURNAL)
    with (folder := folder_on("first", url)).locked():
        assert (folder.path / JOURNAL).read_text() == "sent\n"
        (folder.path / JOURNAL).unlink()
    assert store.objects(name)[JOURNAL] == b"sent\n"


def test_a_run_that_was_deleted_from_the_store_does_not_come_back(store, name, url):
    write_journal(url, "sent\n")
    for key in store.objects(name):
        store.client.delete_object(Bucket=BUCKET, Key=f"{name}/{key}")
    with folder_on("first", url).locked():
        pass
    assert JOURNAL not in store.objects(name)


def test_a_writer_whose_lease_was_taken_stops_and_sends_no_more(store, name, url, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_S", 0.6)
    monkeypatch.setattr(lock, "stop_writing", lambda _: stopped.set())
    stopped, folder = Event(), folder_on("first", url)
    with pytest.raises(OSError, match="another run has taken it over"), folder.locked():  # noqa: PT012
        while not stopped.wait(0.05):
            store.put(f"{name}/.writer", b'{"writer": "another", "is_held": true}')
        write(folder.path / JOURNAL, "too late\n")
    assert store.objects(name) == {".writer": b'{"writer": "another", "is_held": true}'}


def test_a_store_that_is_down_loses_nothing(store, name, url, monkeypatch, next_sending):
    monkeypatch.setattr(sender, "PATIENCE_S", 0.2)
    monkeypatch.setattr(lock, "LEASE_S", 2)  # the lease that could not be given up is waited out
    folder = folder_on("first", url)
    try:
        with pytest.raises(OSError, match=f"What was not sent is in {folder.path}"), folder.locked():  # noqa: PT012
            store.stop()
            write(folder.path / JOURNAL, "paid for\n")
        unread = cli("results", url)
        assert (unread.exit_code, f"{url}: Could not connect" in unread.output) == (1, True)
    finally:
        store.start()
    with folder_on("first", url).locked():
        next_sending()
        assert store.objects(name)[JOURNAL] == b"paid for\n"


def test_games_are_paused_while_the_store_is_down_and_go_on_when_it_is_back(
    store, url, provider, ray_instance, monkeypatch
):
    monkeypatch.setattr(lock, "LEASE_S", 2)
    is_down, has_noticed, is_back, tick = Event(), Event(), Event(), FolderRecorder.tick
    asked_by_then = []

    def answer(request):
        if not is_down.is_set():
            store.stop()
            is_down.set()
            assert has_noticed.wait(60)
        return fixed_reply(request)

    def watched(recorder, running, endpoints):
        tick(recorder, running, endpoints)
        if is_down.is_set() and not recorder.can_record and not is_back.is_set():
            has_noticed.set()
            if not running:
                asked_by_then.append(len(provider.requests))
                store.start()
                is_back.set()

    monkeypatch.setattr(FolderRecorder, "tick", watched)
    write_player(provider, capabilities=SMALL)
    provider.answer = answer
    try:
        result = cli("run", write_manifest(), "--output", url)
    finally:
        if is_down.is_set() and not is_back.is_set():
            store.start()
    assert (result.exit_code, "Games are paused until" in result.output) == (0, True), result.output
    assert asked_by_then[0] < len(provider.requests)

    on_machine("second")
    stored = gptnt_ray.load(url)
    assert stored.steps.collect().height == len(provider.requests)
    assert [stored.games.collect()[column].item() > 0 for column in ("resumes", "replays")] == [True, False]


@pytest.mark.parametrize(
    ("variables", "address", "cause"),
    [
        ({}, "s3://no-such-bucket/run", "NoSuchBucket"),
        ({}, f"s3://{BUCKET}/nothing", f"s3://{BUCKET}/nothing is not a run folder"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong-0123456789"}, f"s3://{BUCKET}/run", "SignatureDoesNotMatch"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, f"s3://{BUCKET}/run", "Set AWS_ACCESS_KEY_ID"),
        ({"AWS_PROFILE": "missing"}, f"s3://{BUCKET}/run", "(missing) could not be found"),
        ({"AWS_ENDPOINT_URL_S3": "no address"}, f"s3://{BUCKET}/run", "Invalid endpoint"),
    ],
)
def test_bad_settings_are_named(name, variables, address, cause):
    os.environ.update(variables)
    result = cli("results", address)
    assert (result.exit_code, cause in result.output) == (2, True), result.output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "--output", "gs://bucket/run"], "gs:// is not supported"),
        (["results", "file:///run"], "file:// is not supported"),
        (["status", "az://bucket/run"], "az:// is not supported"),
        (["view", "s3://bucket"], "s3://BUCKET/NAME"),
        (["why", "s3://bucket/../run"], "s3://BUCKET/NAME"),
        (["run", "--output", "s3://user:hunter2@bucket/run"], "with no credentials"),
        (["report", "run", "--output", "s3://bucket/report.html"], "must be a local path"),
        (["manual", "--output", "s3://bucket/manual"], "must be a local path"),
    ],
)
def test_an_address_is_never_taken_for_a_local_folder(arguments, cause):
    result = cli(*arguments)
    assert (result.exit_code, cause in result.output, "hunter2" in result.output) == (2, True, False)
    assert not list(Path().iterdir())


def test_a_run_in_a_local_folder_named_s3_opens_and_is_not_paid_for_again():
    stored_run("s3:/bucket/run", players=["reference"])
    assert "took s3://bucket/run for a local folder" in cli("run", "batch.yaml", "--output", "s3://bucket/run").output
    assert cli("results", "./s3:/bucket/run").exit_code == 0


def test_scores_are_kept_in_the_store(store, name, url):
    (game,) = stored_run(players=["reference"])
    upload(store, "run", name)
    write("mine.py", "def seed(game): return game.mission.seed")
    assert cli("score", url, "--scorer", "mine:seed", "--name", "its_seed").exit_code == 0
    on_machine("second")
    assert gptnt_ray.load(url).scores.select("game_id", "value").collect().rows() == [(game.game_id, 234)]

"""What a long batch must survive, on real Ray: limits, faults, kills, a full disk and a budget."""

import itertools
import json
import math
import os
import random
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl
import psutil
import pytest

import gptnt_ray
from gptnt_ray.players.prompts.requests import REFLECTION_TOKENS
from mocks.models import fixed_reply
from mocks.projects import KEY, cli, games_in, play_here, write_manifest, write_player
from mocks.provider import WAIT, Fault, Text, cuts_wires_234
from scripts.chaos.audit import Audit
from scripts.chaos.model import DEADLINE_S, PRICES, RETRIES
from scripts.chaos.storm import Storm
from tests.support.shared import ROOT
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("ray_instance", "no_actor_is_left")
SOLO = ["single-parametric-sync@1"]
SMALL = {"image_dimensions": {"width": 160, "height": 120}}


@pytest.fixture
def address():
    import ray

    return ray.get_runtime_context().gcs_address


def test_no_game_starts_over_under_faults_and_kills_of_actors_and_the_driver(provider, address):
    storm = Storm(Path("stormy"), ["GameActor", "PlayerActor", "SIGKILL"], every=12)
    provider.answer, provider.answer_preflight = storm.model.answer, storm.model.answer_preflight
    write_player(provider, capabilities=SMALL)
    keys = {"limits": {"deadline_s": DEADLINE_S, "retries": RETRIES}, "prices": {"mock": PRICES}, "rooms": 4}
    manifest = write_manifest(suites=["single-self-sync@1", "single-self-async@1"], attempts_per_mission=4, **keys)
    assert storm.play(manifest, "--address", address)
    assert (-9 in storm.statuses, list(storm.blows_left), bool(storm.once_stored)) == (True, [], True)
    # How soon a reply is stored depends on the machine's load, so only the script holds that to a second.
    assert [check for check in Audit(storm, last_second_s=math.inf).checks(games=8) if not check.holds] == []


def test_rooms_and_faults_change_no_request_on_the_tokens_clock(provider):
    write_player(provider, capabilities=SMALL)
    provider.answer = fixed_reply
    clock = {"kind": "tokens", "fixed_s": 10}
    play_here(suites=["single-self-async@1"], only={"modules": "Wires", "limit": 4}, clock=clock, rooms=4)
    calm, provider.requests = {request.raw for request in provider.requests}, []
    faults = {3: Fault(429), 7: Fault(500), 11: Fault(400)}
    numbers = itertools.count()
    provider.answer = lambda request: faults.get(next(numbers)) or fixed_reply(request)
    assert (cli("run", "batch.yaml").exit_code, games_in()["retries"].sum()) == (0, 3)
    assert {request.raw for request in provider.requests} == calm


def test_a_slow_model_starves_no_other_and_a_limit_holds_across_actors(provider):
    for name in ("a-slow", "quick"):
        write_player(provider, name)
    wins, quick_is_done, seats, lock = cuts_wires_234(), threading.Event(), threading.Semaphore(1), threading.Lock()
    reflections, dice = [], random.Random(0)

    def answer(request):
        if request.body["model"] == "a-slow":
            return wins(request) if quick_is_done.wait(120) else Fault(401)
        if not seats.acquire(blocking=False):
            return Fault(401, "Two calls at once.")
        quick_is_done.wait(dice.uniform(0, 0.05))  # a model's latency
        with lock:
            reflections.extend([request] * request.is_reflection)
            if len(reflections) == 6:
                quick_is_done.set()
        seats.release()
        return wins(request)

    provider.answer = answer
    players, limits = ["a-slow", {"player": "quick", "count": 2}], {"players": {"quick": {"concurrency": 1}}}
    result = cli("run", write_manifest(suites=SOLO, players=players, limits=limits, rooms=4, attempts_per_mission=6))
    assert (result.exit_code, games_in()["outcome"].to_list()) == (0, ["solved"] * 12)
    assert "limit 1, 0 rate limits, 0 other faults" in result.stderr
    steps = gptnt_ray.load("output/batch").steps.join(games_in().lazy(), on="game_id").filter(defuser="quick").collect()
    assert (steps["calls_in_flight"].min(), steps["waited_seconds"].max() > 0) == (1, True)
    assert "Time in output/batch: model " in cli("results", "output/batch").stdout


def test_an_echoed_key_is_found_nowhere(provider, monkeypatch):
    """The key is in the driver's environment only, as on a cluster, where it must still reach the actors."""
    import ray

    key, seen = "sk-from-the-environment-9876543210", []
    monkeypatch.setenv("OPENAI_API_KEY", key)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    write_player(provider, "in-file")
    path = write_player(provider, "in-environment")
    profile = path.read_text().split("    model:\n")
    path.write_text(f"{profile[0]}    model: openai-chat:other\n{profile[1][profile[1].index('    model_settings') :]}")

    def answer(request):
        seen.extend(" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))
        return Fault(401 if request.turn or len(provider.requests) > 4 else 500, request.headers["Authorization"])

    provider.answer = answer
    result = cli("run", write_manifest(suites=SOLO, players=["in-file", "in-environment"]))
    assert {request.headers["Authorization"] for request in provider.requests} == {f"Bearer {KEY}", f"Bearer {key}"}
    assert result.stderr.count("was stopped: the key was refused") == 2
    logs = Path(ray._private.worker.global_worker.node.get_logs_dir_path())
    files = [path for folder in (logs, Path("output")) for path in folder.rglob("*") if path.is_file()]
    stored = [subprocess.check_output(["gzip", "-dcf", path]).decode(errors="replace") for path in files]
    assert "Bearer [hidden]" in games_in()["error"][0]
    for text in (result.output, str(games_in()["error"].to_list()), *seen, *stored):
        assert KEY not in text
        assert key not in text


def test_a_budget_holds_over_resumes_and_leaves_at_most_one_game_unfinished(provider):
    write_player(provider, settings={"max_tokens": 20})
    provider.answer = lambda request: WAIT
    prices = {"mock": {"input_per_million": 10, "output_per_million": 100}}
    manifest = write_manifest(suites=SOLO, rooms=4, attempts_per_mission=20, prices=prices, limits={"retries": 0})

    def bills(requests):
        return [(request.tokens * 10 + 20 * 100) / 1e6 for request in requests]

    for budget in (4, 8):
        result = cli("run", manifest, f"budget_usd={budget}")
        games = games_in()
        assert (result.exit_code, "left of budget_usd cannot pay" in result.stderr) == (1, True)
        finished = games.filter(status="finished")
        assert set(finished["outcome"]) == {"timeout"}
        assert games.filter(pl.col("status") != "finished")["status"].to_list() in ([], ["unfinished"])
        for_a_reflection = 1.6 * max(bills(provider.requests)) + REFLECTION_TOKENS * 100 / 1e6
        assert budget - for_a_reflection < sum(bills(provider.everything)) <= budget
        assert games["cost_usd"].sum() == pytest.approx(sum(bills(provider.requests)))

    forecast = json.loads(cli("run", manifest, "--dry-run", "--json").stdout)
    assert forecast["games"] == 20 - len(finished)
    assert forecast["cost_usd"] == pytest.approx([forecast["games"] * finished["cost_usd"].max()] * 2)


def test_spending_on_a_game_that_left_no_record_counts_and_the_cap_is_hard(provider):
    write_player(provider, settings={"max_tokens": 20})
    provider.answer = lambda request: WAIT if len(provider.requests) != 3 else Text("", finish="abort")
    prices = {"mock": {"input_per_million": 0, "output_per_million": 5000}}  # 10 cents a call
    manifest = write_manifest(suites=SOLO, prices=prices, budget_usd=1.05)
    result = cli("run", manifest)
    assert (result.exit_code, len(provider.everything)) == (1, 10)
    assert games_in().select("status", "error").rows() == [("unfinished", None)]

    for path in (*Path("output/batch").glob("*.parquet"), *Path("output/batch/unfinished").iterdir()):
        path.unlink()
    assert (cli("run", manifest).exit_code, len(provider.everything)) == (1, 10)


def test_a_folder_that_cannot_be_written_or_is_torn_loses_no_stored_game(provider, monkeypatch):
    from gptnt_ray.cluster.room import Room

    write_player(provider)
    wins, games = cuts_wires_234(), Path("output/batch/games")
    wind_up, is_paused = Room.wind_up, threading.Event()
    monkeypatch.setattr(Room, "wind_up", lambda *arguments: is_paused.set() or wind_up(*arguments))

    def two_games_are_stored():
        stored = {path.name.partition(".")[0] for path in games.glob("*.gz")}
        return len(stored) == 2 and stored.isdisjoint(path.stem for path in games.with_name("unfinished").iterdir())

    def answer(request):
        if len(provider.requests) == 7:
            wait_until(two_games_are_stored)
            games.rename("aside")
            games.touch()
        if len(provider.requests) == 10 and games.is_file():  # the fourth game began while the third was being stored
            assert is_paused.wait(60)
        return wins(request)

    provider.answer = answer
    result = cli("run", write_manifest(suites=SOLO, rooms=1, attempts_per_mission=5))
    assert (result.exit_code, len(provider.requests)) in ((1, 9), (1, 10))
    assert "cannot be written" in result.stderr
    assert "3 games are safe" in result.stderr  # the third is in its journal

    games.unlink()
    Path("aside").rename(games)
    for torn in (Path("output/batch/run.json"), Path("output/batch/steps.parquet"), next(games.iterdir())):
        torn.write_bytes(torn.read_bytes()[:100])
    (games / ".half-written.json.gz.123.tmp").write_bytes(b"\x1f")
    assert (cli("run", "batch.yaml").exit_code, len(provider.requests)) == (0, 9 + 3 * 3)
    assert (games_in()["attempt"].to_list(), len(list(games.iterdir()))) == ([1, 2, 3, 4, 5], 5)
    assert pl.read_parquet("output/batch/steps.parquet").height == 5 * 3


def test_a_node_with_other_code_is_refused(address):
    for name in ("gptnt_ray", "configs", "missions", "lockfiles"):
        shutil.copytree(ROOT / name, Path("elsewhere", name), ignore=shutil.ignore_patterns("__pycache__"))
    with Path("elsewhere/gptnt_ray/simulator/bomb.py").open("a") as source:
        source.write("# Edited.\n")
    result = subprocess.run(
        [sys.executable, "-m", "gptnt_ray", "run", "--address", address, "--dry-run"],
        env=os.environ | {"PYTHONPATH": str(Path("elsewhere").resolve())},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2
    assert "is refused: it has gptnt_ray" in result.stderr

"""`run`, on real Ray."""

import asyncio
import json
import os
import pickle
import signal
import threading
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

import gptnt_ray
from gptnt_ray.config.lookup import SHIPPED
from gptnt_ray.episode.journal import Journal, event_of
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.runner.batch import pool_spec
from mocks.actors import actor_processes
from mocks.projects import KEY, cli, games_in, plan_of, play_here, write, write_manifest, write_player
from mocks.provider import WAIT, Fault, Text, cuts_wires_234, tagged
from tests.support.waiting import wait_until
from tests.support.workers import new_workers

pytestmark = pytest.mark.usefixtures("ray_instance", "no_actor_is_left")
COLUMNS = {
    "games": "game_id setup_id suite suite_revision suite_digest mission_key seed rule_seed modules style defuser "
    "expert defuser_model expert_model defuser_fingerprint expert_fingerprint privileged condition attempt backend "
    "clock retries replays status outcome strikes seconds_remaining modules_solved turns input_tokens output_tokens "
    "cost_usd error final_state",
    "steps": "game_id role step game_time kind action location message thoughts raw_output errors is_reflection "
    "input_tokens output_tokens model_seconds harness_seconds state",
    "modules": "game_id module solved strikes seconds_to_solve",
}


def test_a_model_plays_and_a_second_run_plays_only_what_is_owed(provider):
    write_player(provider)
    provider.answer = cuts_wires_234()
    result = cli("run", write_manifest())
    assert (result.exit_code, len(provider.requests)) == (0, 5)
    assert "1/1" in result.stdout

    tables = gptnt_ray.load("output/batch")
    for name, columns in COLUMNS.items():
        assert Path(f"output/batch/{name}.parquet").exists()
        assert set(columns.split()) <= set(getattr(tables, name).collect_schema())
    game = games_in().row(0, named=True)
    assert (game["outcome"], game["turns"], game["seconds_remaining"], game["cost_usd"]) == ("solved", 2, 78, None)
    assert (game["input_tokens"], game["privileged"]) == (sum(request.tokens for request in provider.requests), False)
    moves = tables.steps.filter(kind="interact_game").collect()
    assert moves.select("action", "location", "game_time").rows() == [("click", "A", 0), ("click", "D", 3)]
    assert json.loads(moves["state"][1])["modules"][0]["inFocus"]
    record = Path("output/batch/run.json").read_text()
    assert KEY not in record
    assert provider.url not in record

    Path("output/batch").rename("moved")
    assert cli("run", "batch.yaml", "--rooms", 7, "--output", "moved").exit_code == 0
    assert len(provider.requests) == 5
    assert cli("status", "batch.yaml", "attempts_per_mission=2", "--output", "moved").exit_code == 1
    assert cli("run", "batch.yaml", "attempts_per_mission=2", "--output", "moved").exit_code == 0
    assert (len(provider.requests), games_in("moved")["attempt"].to_list()) == (10, [1, 2])


def test_each_room_and_each_copy_is_a_live_actor_in_its_own_process(provider):
    write_player(provider)
    seen, wins = {}, cuts_wires_234()

    def count_actors():
        seen.update({name: actor_processes(name) for name in ("GameActor", "PlayerActor")})
        seen["maps"] = [Path(f"/proc/{process.pid}/maps").read_text() for process in seen["GameActor"]]

    all_rooms_are_playing = threading.Barrier(3, count_actors, timeout=120)

    def answer(request):
        if not request.turn:
            all_rooms_are_playing.wait()
        return wins(request)

    provider.answer = answer
    keys = {"rooms": 3, "rooms_per_actor": 1, "attempts_per_mission": 3, "players": [{"player": "mock", "count": 2}]}
    assert cli("run", write_manifest(suites=["single-parametric-sync@1"], **keys)).exit_code == 0
    assert (len(seen["GameActor"]), len(seen["PlayerActor"])) == (3, 2)
    assert not any("polars" in libraries for libraries in seen["maps"])


@pytest.mark.parametrize("lack", ["cpu", "files"])
def test_a_player_that_is_short_of_cpu_or_of_open_files_gets_more_actors(provider, monkeypatch, lack):
    import ray

    if lack == "cpu":
        monkeypatch.setattr("gptnt_ray.cluster.pools.actors._SATURATED", -1)
        # What the game actor happens to use would otherwise decide whether any CPU is spare.
        monkeypatch.setattr("gptnt_ray.cluster.pools.actors.ManagedActor.note_cpu", lambda *_: None)
    else:
        monkeypatch.setattr("gptnt_ray.cluster.pools.players.most_open_files", lambda: 1)
    write_player(provider)
    rooms, wins, seen = 3, cuts_wires_234(), []
    all_rooms_are_playing = threading.Barrier(rooms, lambda: seen.extend(actor_processes("PlayerActor")), timeout=120)

    def answer(request):
        if not request.turn:
            all_rooms_are_playing.wait()
        return wins(request)

    provider.answer = answer
    manifest = write_manifest(suites=["single-parametric-sync@1"], rooms=rooms, attempts_per_mission=rooms)
    assert cli("run", manifest).exit_code == 0
    assert len(seen) == (min(rooms, ray.cluster_resources()["CPU"]) if lack == "cpu" else rooms)


def test_every_actor_knows_from_its_first_turn_which_model_passed_the_preflight(
    provider, no_exchange_in_between, monkeypatch
):
    from gptnt_ray.cluster.pools.players import PlayerPool

    tell_facts = PlayerPool._tell_facts

    def late(*arguments):  # as on a slow network
        asyncio.get_running_loop().call_later(1, tell_facts, *arguments)

    monkeypatch.setattr(PlayerPool, "_tell_facts", late)
    write_player(provider)
    wins = cuts_wires_234()
    provider.answer = lambda request: Text(tagged(wins(request)), changes={"model": "another"})
    keys = {"rooms": 2, "attempts_per_mission": 2, "players": [{"player": "mock", "count": 2}]}
    result = cli("run", write_manifest(suites=["single-parametric-sync@1"], **keys))
    assert (games_in()["status"].to_list(), {each.turn for each in provider.requests}) == (["error", "error"], {0})
    assert "the model that answers has changed from mock to another" in result.stderr


def test_a_game_actor_loads_neither_pydantic_ai_nor_polars():
    import ray

    from gptnt_ray.cluster.actors.game import GameActor
    from gptnt_ray.cluster.actors.player import PlayerActor

    plan = plan_of(players=["reference"])
    with new_workers():
        room = ray.remote(GameActor).remote(plan.file.manifest.game, None)
        player = ray.remote(PlayerActor).remote(pickle.dumps(pool_spec(plan, "reference")))
    order = plan.episode(*plan.games.values())
    assert ray.get(room.play.remote(order, "1", {"defuser": player, "expert": player}, [])) is None
    lines = ray.get(room.collect.remote()).lines["1"].splitlines(keepends=True)
    assert Journal(event_of(bytes(line)) for line in lines).episode.result().outcome == "solved"
    loaded = ray.get(room.__ray_call__.remote(lambda _: list(__import__("sys").modules)))
    for actor in (room, player):
        ray.kill(actor)
    assert "gptnt_ray.simulator.simulator" in loaded
    assert not {"pydantic_ai", "polars", "hydra"} & set(loaded)


def test_packed_rooms_give_the_same_results():
    manifest = write_manifest(
        suites=["single-self-sync", "single-self-async"], players=["reference"], only={"seeds": 337}, rooms=3
    )
    assert cli("run", manifest, "rooms_per_actor=1", "--output", "alone").exit_code == 0
    with new_workers():  # so that the results cannot depend on the hash seed either
        assert cli("run", manifest, "rooms_per_actor=3", "--output", "packed").exit_code == 0
    alone, packed = (
        gptnt_ray.load(folder).steps.drop("harness_seconds").sort("game_id", "role", "step").collect()
        for folder in ("alone", "packed")
    )
    assert games_in("alone")["outcome"].to_list() == ["solved"] * 22
    assert games_in("alone").drop("started_at").equals(games_in("packed").drop("started_at"))
    assert alone.equals(packed)


def test_a_failing_provider_gives_errors_and_never_losses_and_its_games_go_on_once_it_is_mended(provider):
    write_player(provider)
    write_player(provider, "locked-out")
    wins, faults = cuts_wires_234(), {"mock": Fault(500), "locked-out": Fault(401, f"Bad key {KEY}")}
    provider.answer = lambda request: faults[request.body["model"]] if request.turn else wins(request)
    keys = {"players": ["mock", "locked-out", "reference"], "limits": {"retries": 1}, "attempts_per_mission": 4}
    result = cli("run", write_manifest(rooms=1, **keys))
    assert result.exit_code == 1
    assert "locked-out was stopped: the key was refused" in result.stderr
    assert "mock was stopped: the provider failed" in result.stderr
    assert KEY not in result.output + str(games_in()["error"].to_list())
    assert games_in().select("defuser", "status", "outcome", "retries", "resumes", "replays").rows() == [
        ("locked-out", "error", None, 1, 0, 0),
        *[("mock", "error", None, 3, 2, 0)] * 3,
        *[("reference", "finished", "solved", 0, 0, 0)] * 4,
    ]

    provider.answer = wins
    assert cli("run", "batch.yaml").exit_code == 0
    assert games_in().select("outcome", "replays").rows() == [("solved", 0)] * 12
    assert sum(not request.turn for request in provider.requests) == 8 * 2  # each seat's first turn is paid for once


def wait_until_stored(text):
    def is_in(journal):
        with suppress(FileNotFoundError):  # its game has just been stored
            return text in journal.read_text()

    wait_until(lambda: any(map(is_in, Path("output/batch/unfinished").glob("*.jsonl"))))


def test_a_game_goes_on_after_its_actors_die_and_only_a_dead_players_call_is_made_again(provider):
    write_player(provider)
    victims, wins = {1: "GameActor", 2: "PlayerActor"}, cuts_wires_234()
    provider.answer = plays = lambda request: WAIT if request.turn in (1, 2) else wins(request)
    play_here(suites=["single-parametric-sync@1"])
    calm, provider.requests = [request.raw for request in provider.requests], []

    def answer(request):
        if victim := victims.pop(request.turn, None):
            wait_until_stored(f'{{"asked":{{"role":"defuser","step":{request.turn + 1}')
            [process] = actor_processes(victim)
            process.kill()
            process.wait(60)
        return plays(request)

    provider.answer = answer
    assert cli("run", "batch.yaml").exit_code == 0
    assert games_in().select("outcome", "turns", "resumes", "replays").rows() == [("solved", 4, 2, 0)]
    assert [request.raw for request in provider.requests] == [*calm[:3], *calm[2:]]


def test_a_fault_in_our_own_code_is_an_error_with_its_traceback():
    profile = yaml.safe_load((SHIPPED / "configs/player/reference.yaml").read_text())
    write("configs/player/broken.yaml", profile | {"script": {"_target_": "builtins.object"}})
    assert cli("run", write_manifest(players=["broken"])).exit_code == 1
    [error] = games_in()["error"]
    assert error.startswith("the harness failed")
    assert "has no attribute 'script'" in error


def test_a_stopped_run_keeps_its_games_and_waits_for_calls_until_it_is_told_again(provider, monkeypatch):
    monkeypatch.setattr("gptnt_ray.cluster.scheduler._LAST_CALLS_S", 600)
    write_player(provider)
    wins, run_has_ended, during = cuts_wires_234(), threading.Event(), {}

    def answer(request):
        if len(provider.requests) <= 4:
            return wins(request)
        wait_until_stored('{"asked":{"role":"defuser","step":2')
        os.kill(os.getpid(), signal.SIGTERM)
        os.kill(os.getpid(), signal.SIGTERM)  # as a wrapper passes it on
        if not run_has_ended.wait(1):  # after which one more is the user's own
            during.update(games=len(games_in()), is_running=RunFolder(Path("output/batch")).is_being_written)
            os.kill(os.getpid(), signal.SIGINT)
        run_has_ended.wait(120)
        return WAIT

    provider.answer = answer
    result = cli("run", write_manifest(suites=["single-parametric-sync@1"], rooms=1, attempts_per_mission=3))
    run_has_ended.set()
    assert (result.exit_code, during) == (130, {"games": 2, "is_running": True})
    assert "Stopping." in result.stderr
    assert "2 games are still owed" in result.stderr
    answered = [sum(request.tokens for request in some) for some in (provider.requests[:3], provider.requests[3:4])]
    assert games_in().select("status", "input_tokens").rows() == [
        *zip(("finished", "unfinished"), answered, strict=True)
    ]
    assert Path("output/batch/games.parquet").exists()


def test_two_runs_cannot_write_one_folder():
    with RunFolder(Path("output/quickstart")).locked():
        result = cli("run")
    assert (result.exit_code, "another run is writing" in result.stderr) == (2, True)

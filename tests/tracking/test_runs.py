"""Runs that are tracked by the real clients: W&B's offline, and OpenTelemetry's against a receiver."""

import json
import os
from itertools import count
from pathlib import Path
from time import time

import pytest

import gptnt_ray
from gptnt_ray.results.folder import RunFolder
from mocks.planted_keys import KEYS, OVERRIDE, SAID, keys_in, plant_keys
from mocks.projects import WIRES_234, cli, games_in, write_manifest, write_player
from mocks.provider import Fault, cuts_wires_234
from mocks.trackers import OfflineRun, written_in

pytestmark = pytest.mark.slow


def named(spans, start):
    return sorted((span for span in spans if span.name.startswith(start)), key=lambda span: span.start)


def test_both_trackers_get_the_results_and_the_players_text_but_no_key(provider, receiver):
    plant_keys(provider)
    manifest = write_manifest(players=["mock", "broken", "reference"], source="wandb", observability="full")
    own = set(Path().iterdir())
    result = cli("run", manifest, OVERRIDE, "--json")
    assert (result.exit_code, "may miss" in result.stderr) == (1, False)
    assert set(Path().iterdir()) - own == {Path("output")}

    [run] = map(OfflineRun, Path("output/batch/wandb").glob("offline-*"))
    assert f"wandb sync {run.folder.resolve()}" in result.stderr
    assert run.run.run_id == RunFolder(Path("output/batch")).record().provenance["wandb_run"]
    assert run.kinds <= {"header", "run", "telemetry", "history", "summary", "files", "artifact", "exit"}
    assert [path.name for path in (run.folder / "files").iterdir()] == ["media"]
    progress = [row for row in run.history if "progress/owed" in row]
    assert [(row["progress/owed"], row["progress/solved"]) for row in (progress[0], progress[-1])] == [(3, 0), (1, 2)]
    for logged, shown in zip(run.table("results"), json.loads(result.stdout), strict=True):
        assert logged.items() <= shown.items()
    for name in ("results", "by_module"):
        assert {row["defuser"]: row["rate"] for row in run.table(name)} == {"broken": None, "mock": 1, "reference": 1}
    assert run.summary["rate"] is None
    assert {row["game_id"] for row in run.table("games")} == set(games_in()["game_id"])
    samples = run.table("samples")
    assert any(SAID in (row["message"] or "") for row in samples)
    for row in samples:  # the reference player's pictures are not stored
        assert bool(row["picture"]) == (row["role"] == "defuser" and not row["is_reflection"])
    written = written_in(Path("output/batch/wandb"))
    assert provider.requests[0].images[-1][:4] in written

    turn = next(span for span in receiver.spans if SAID in span.attributes.get("gptnt.message", ""))
    [call] = [span for span in receiver.spans if span.parent == turn.id]
    assert SAID in json.loads(call.attributes["gen_ai.output.messages"])[0]["parts"][0]["content"]
    assert [span.name for span in receiver.spans if SAID in (span.error or "")] == ["expert turn", "game"]
    assert keys_in(b"".join(each.raw + bytes(each.headers) for each in provider.requests)) == {"header", "override"}
    assert keys_in(written + b"".join(body for _, _, body in receiver.requests)) == set()
    assert keys_in(receiver.received) == {"otlp_header"}


def test_spans_nest_in_true_time_and_a_resumed_game_sends_each_call_once_with_no_text(provider, receiver):
    numbers, wins, answered_at = count(1), cuts_wires_234(), []

    def refuse_the_third(request):
        if next(numbers) == 3:
            return Fault(401, f"Not allowed to say {SAID}")
        answered_at.append(time())
        return wins(request)

    provider.answer = refuse_the_third
    write_player(provider)
    prices = {"mock": {"input_per_million": 1, "output_per_million": 2}}
    manifest = write_manifest(observability="limited", limits={"retries": 0}, prices=prices, reflections=False)
    assert [cli("run", manifest).exit_code for _ in range(2)] == [1, 0]

    by_id, calls = {span.id: span for span in receiver.spans}, named(receiver.spans, "chat mock")
    steps = gptnt_ray.load("output/batch").steps.filter(is_reflection=False).collect().iter_rows(named=True)
    for call, step, at in zip(calls, steps, answered_at, strict=True):
        game = by_id[(turn := by_id[call.parent]).parent]
        assert game.start <= turn.start <= call.start <= at <= call.end <= turn.end <= game.end
        assert (turn.name, turn.attributes["gptnt.step"]) == (f"{step['role']} turn", step["step"])
        assert {span.trace for span in (call, turn)} == {game.trace}
        assert call.attributes.items() >= {
            ("gptnt.game_id", step["game_id"]),
            ("gen_ai.provider.name", "openai"),
            ("gen_ai.usage.input_tokens", step["input_tokens"]),
            ("gen_ai.usage.output_tokens", 20),
            ("gptnt.cost_usd", step["cost_usd"]),
        }
    first, second = named(receiver.spans, "game")
    assert (first.attributes["error.type"], "gptnt.outcome" in first.attributes) == ("stop", False)
    assert (second.error, second.attributes["gptnt.outcome"]) == (None, "solved")
    [failed] = [span for span in receiver.spans if span.error and span is not first]
    assert (failed.name, failed.attributes["gptnt.step"], failed.parent) == ("defuser turn", 2, first.id)
    assert first.resource["service.name"] == "gptnt-ray"
    for text in (SAID, "I have thought."):
        assert text.encode() not in receiver.received


def test_a_run_from_python_goes_on_when_its_key_is_refused_and_says_so_once(receiver, capsys):
    os.environ["OTEL_EXPORTER_OTLP_HEADERS"] = f"Authorization=Bearer%20{KEYS['otlp_header']}"
    os.environ["OTEL_BSP_MAX_EXPORT_BATCH_SIZE"] = "5"
    receiver.fault = lambda path, body: 401
    tables = gptnt_ray.run("reference", only=WIRES_234, observability="limited")
    assert tables.games.collect()["outcome"].to_list() == ["solved"]
    assert len(receiver.requests) > 1
    [told] = [line for line in capsys.readouterr().err.splitlines() if "may miss" in line]
    assert "401, reason: Refused: [hidden]" in told

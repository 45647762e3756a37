"""Jobs that each ask a model."""

import asyncio
import os
import signal
import threading
from functools import partial

import pytest

from gptnt_ray.cluster.background import answer as answer_of_actor
from gptnt_ray.config.secrets import load_env_file
from gptnt_ray.models.limiter import UsageReport
from gptnt_ray.models.request import Request
from gptnt_ray.plan.asked import read_asked
from gptnt_ray.runner.jobs import run_jobs
from mocks.actors import actor_processes
from mocks.projects import write, write_manifest, write_player
from mocks.provider import Fault, Text
from tests.cluster.test_serving import events, served, survivors

TEN_TOKENS_FOR_A_DOLLAR = "prices.mock={input_per_million: 0, output_per_million: 100000}"
TEN_TOKENS = {"usage": {"prompt_tokens": 5, "completion_tokens": 10, "total_tokens": 15}}


class Silent:
    def show(self, progress):
        pass

    note = show


def run(count, *overrides, manifest=None, after_reply=None, **options):
    """Give the progress, and the text that each job got."""
    texts = {}

    async def job(number, ask):
        texts[number] = (await ask(Request(f"Question {number}"))).text
        if after_reply:
            await after_reply()

    player = read_asked("mock", None, manifest, overrides)
    return run_jobs(player, [partial(job, n) for n in range(count)], display=Silent(), **options), texts


def number_in(request):
    return int(request.newest.split()[-1])


@pytest.fixture(autouse=True)
def player(provider):
    write_player(provider, settings={"max_tokens": 10})
    provider.answer = lambda request: Text(f"Answer {number_in(request)}")


@pytest.mark.parametrize("rooms", [1, 16])
def test_a_blank_reply_is_the_models_own_among_others_that_are_not(without_ray, provider, rooms):
    provider.answer = lambda request: Text("A" * (number_in(request) % 3 == 0))
    progress, texts = run(30, f"rooms={rooms}")
    assert (progress.owed, len(provider.requests)) == (0, 30)
    assert texts == {number: "A" * (number % 3 == 0) for number in range(30)}


@pytest.mark.parametrize(
    ("reply", "count", "reason"),
    [
        (Text(""), 40, "10 replies in a row were blocked or empty"),
        (Text("", finish="content_filter"), 3, "3 replies in a row were blocked or empty"),
        (Fault(503), 40, "10 failed in a row"),
        (Fault(401), 40, "401"),
    ],
)
def test_a_setup_that_cannot_work_is_stopped_and_nothing_is_scored(without_ray, provider, reply, count, reason):
    provider.answer = lambda request: reply
    progress, texts = run(count, "rooms=1", "limits.retries=0")
    assert (texts, progress.owed, reason in progress.stopped["mock"]) == ({}, count, True), progress.stopped
    assert len(provider.requests) <= 10


def test_a_manifest_gives_its_entrys_settings_and_its_limits(without_ray, provider):
    entry = {"player": "mock", "model_settings": {"temperature": 0.2, "seed": 1}}
    manifest = write_manifest(players=[entry], limits={"concurrency": 2})
    run(1, "model_settings.seed=5", manifest=manifest)
    assert [(each.body["temperature"], each.body["seed"]) for each in provider.requests] == [(0.2, 5)]
    assert read_asked("mock", None, manifest).profile.limits.concurrency == 2


def test_on_ray_calls_overlap_up_to_the_limit_and_stop_at_the_cap(ray_instance, no_actor_is_left, provider):
    three_at_once, in_flight, peaks, spending = threading.Barrier(3, timeout=60), set(), [], []

    def answer(request):
        in_flight.add(number := number_in(request))
        peaks.append(len(in_flight))
        if len(peaks) <= 3:
            three_at_once.wait()
        in_flight.remove(number)
        return Text("A", changes=TEN_TOKENS)

    provider.answer = answer
    progress, texts = run(
        20,
        "limits.concurrency=3",
        "budget_usd=10.5",
        TEN_TOKENS_FOR_A_DOLLAR,
        spent_usd=2,
        keep_spending=spending.append,
    )
    assert (max(peaks), len(texts), len(provider.requests), spending[-1]) == (3, 8, 8, pytest.approx(10))
    assert "budget_usd" in progress.stopped["mock"]


def test_on_ray_a_usage_report_that_is_on_its_way_at_the_end_is_counted(
    ray_instance, no_actor_is_left, provider, monkeypatch
):
    is_on_its_way, spending = asyncio.Event(), []

    async def late(reference):
        if isinstance(found := await answer_of_actor(reference), UsageReport) and found.usd:
            if not is_on_its_way.is_set():
                is_on_its_way.set()
                await asyncio.Event().wait()
            await asyncio.sleep(0.6)  # as on a busy machine
        return found

    monkeypatch.setattr("gptnt_ray.cluster.pools.players.answer", late)
    provider.answer = lambda request: Text("A" * 40, changes={"usage": None})  # so only the report has its cost
    run(1, TEN_TOKENS_FOR_A_DOLLAR, after_reply=is_on_its_way.wait, keep_spending=spending.append)
    assert spending[-1] == pytest.approx(1)


def test_on_ray_a_reply_is_counted_though_its_actor_dies_before_it_reports(
    ray_instance, no_actor_is_left, no_exchange_in_between, provider
):
    async def kill_the_actor():
        for process in actor_processes("PlayerActor"):
            process.kill()

    provider.answer, spending = lambda request: Text("A", changes=TEN_TOKENS), []
    run(1, TEN_TOKENS_FOR_A_DOLLAR, after_reply=kill_the_actor, keep_spending=spending.append)
    assert spending[-1] == pytest.approx(1)


def test_on_ray_first_replies_from_two_models_on_two_actors_are_not_pooled(
    ray_instance, no_actor_is_left, provider, monkeypatch
):
    both_are_asked, both_have_answered = threading.Barrier(2, timeout=120), asyncio.Barrier(2)

    async def together(reference):
        """Neither actor hears of the other's reply before it has given its own."""
        if not isinstance(found := await answer_of_actor(reference), UsageReport):
            await both_have_answered.wait()
        return found

    monkeypatch.setattr("gptnt_ray.cluster.pools.players.answer", together)
    provider.answer = lambda request: Text("A", changes=TEN_TOKENS | {"model": f"mock-{both_are_asked.wait()}"})
    manifest, spending = write_manifest(players=[{"player": "mock", "count": 2}]), []
    progress, texts = run(2, TEN_TOKENS_FOR_A_DOLLAR, manifest=manifest, keep_spending=spending.append)
    assert (len(texts), spending[-1]) == (1, pytest.approx(2))
    assert "the model that answers has changed" in progress.stopped["mock"]


def test_on_ray_a_lost_actor_costs_no_job_and_ctrl_c_keeps_the_replies_in_flight(
    ray_instance, no_actor_is_left, provider
):
    def answer(request):
        if len(provider.requests) == 1:
            for process in actor_processes("PlayerActor"):
                process.kill()
        if len(provider.requests) == 3:
            os.kill(os.getpid(), signal.SIGINT)
        return Text("A")

    provider.answer = answer
    progress, texts = run(10, "rooms=2", "limits.concurrency=1")
    assert (progress.was_interrupted, progress.errors, progress.stopped) == (True, 0, {})
    assert len(texts) == len(provider.requests) - 1 < 9


def test_on_ray_the_model_is_served(ray_instance, no_actor_is_left, provider):
    progress, texts = run(4, manifest=write_manifest(serving={"mock": served("org/small", gpus=0.5)}))
    assert (progress.owed, len(texts), len(events("asked")), provider.requests, survivors()) == (0, 4, 4, [], [])


def test_on_ray_an_actor_hides_what_only_the_env_file_makes_a_secret(ray_instance, no_actor_is_left, provider):
    write(".env", f"OPENAI_GATEWAY={(value := 'f3a9' * 10)}\n")
    load_env_file()
    provider.answer = lambda request: Fault(401, f"{value} is not allowed.")
    reason = run(1)[0].stopped["mock"]
    assert ("is not allowed" in reason, value in reason) == (True, False)

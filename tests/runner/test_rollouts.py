"""What a trainer needs of `run`: no reflections, and each step's logprobs and token ids."""

import asyncio
import shutil
from pathlib import Path

import pytest
from pydantic_ai.messages import ModelResponse, TextPart

import gptnt_ray
from gptnt_ray.episode.episode import run_episode
from gptnt_ray.episode.events import End, GameEnd
from gptnt_ray.episode.journal import Journal
from gptnt_ray.episode.spec import EpisodeSpec, Seat, SeatSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import Reply
from gptnt_ray.models.dialects.fast import Dialect
from gptnt_ray.models.resending import fit_to_resend
from gptnt_ray.plan.setup import lone_spec
from gptnt_ray.results.folder import Archive
from gptnt_ray.runner.run import Run
from mocks.projects import cli, freeze_suite, games_in, plan_of, write_manifest, write_player
from mocks.provider import WAIT, Raw, Text, _chat, tagged
from tests.support.bench import mission
from tests.support.games import SMALL

pytestmark = pytest.mark.usefixtures("without_ray")
MINE = {"suites": ["mine"], "only": None}


@pytest.fixture
def two_turns(provider):
    write_player(provider, capabilities=SMALL)
    freeze_suite([mission("Wires", time_limit=6)], expert={"include_manual": False})
    provider.answer = lambda _: WAIT


def run(folder="output/batch", **keys):
    assert cli("run", write_manifest(**MINE, **keys), "--output", folder).exit_code == 0
    return gptnt_ray.load(folder)


@pytest.mark.slow
def test_with_no_reflections_a_game_keeps_its_id_and_its_forks_ask_for_none(provider, two_turns):
    on, off = (Run(plan_of(**MINE, reflections=each), Path("none"), None).forecast() for each in (True, False))
    tables = run(reflections=False)
    assert (on.high.calls, off.high.calls, len(provider.requests)) == (6, 4, 3)
    assert tables.steps.collect()["is_reflection"].to_list() == [False] * 3
    [game_id] = plan_of(**MINE).games
    assert games_in().select("game_id", "outcome", "is_reflecting").rows() == [(game_id, "timeout", False)]
    run(reflections=True)
    assert len(provider.requests) == 3
    run(reflections=False)
    assert cli("replay", "output/batch", game_id, "--from-step", 2).exit_code == 0
    assert len(provider.requests) > 3
    assert not any(request.is_reflection for request in provider.requests)


@pytest.mark.slow
def test_a_game_that_awaits_reflections_is_closed_with_no_call_once_they_are_off(provider, two_turns):
    def answer(request):
        if request.is_reflection and not request.is_expert:
            shutil.copytree("output/batch", "killed", ignore=shutil.ignore_patterns(".*"))
        return WAIT

    provider.answer = answer
    run()
    assert games_in("killed")["is_reflecting"].to_list() == [True]
    provider.requests.clear()
    run("killed", reflections=False)
    assert (provider.requests, games_in("killed")["is_reflecting"].to_list()) == ([], [False])


class Watcher(Seat):
    def __init__(self):
        self.told, self.ends = [], 0

    async def take_turn(self, turn):
        return Reply("do_nothing")

    async def reflect(self, outcome):
        self.told.append(outcome)
        return Reply("send_message", message="Well.")

    async def notify(self, events):
        self.ends += sum(isinstance(event, GameEnd) for event in events)


def watched(journal, defuser="script", **terms):
    lone, seats = lone_spec(mission("Wires", time_limit=3), "sync"), {"defuser": Watcher(), "expert": Watcher()}
    sight = ObservationConfig(with_frames=False)
    specs = {
        "defuser": SeatSpec(lone.defuser_protocol, sight, kind=defuser, has_hooks=True),
        "expert": SeatSpec(lone.expert_protocol, sight, has_hooks=True),
    }

    async def open_seat(role):
        return seats[role]

    result = asyncio.run(run_episode(EpisodeSpec(lone.mission_spec, specs, **terms), open_seat, journal=journal))
    return [step.role for step in result.steps if step.is_reflection], seats["defuser"], seats["expert"]


def test_with_no_reflections_a_person_is_still_told_the_result():
    _, person, partner = watched(Journal(), "person", asks_reflections=False)
    assert (person.told, partner.told, partner.ends) == (["timeout"], [], 1)


def test_with_no_reflections_hooks_hear_of_the_end_once_though_the_game_is_resumed():
    assert watched(journal := Journal(), asks_reflections=False)[1].ends == 1
    assert isinstance(journal.events[-1], End)
    assert watched(Journal(journal.events), asks_reflections=False)[1].ends == 0


def test_a_reflection_from_before_a_pause_is_kept_once_they_are_off():
    watched(journal := Journal())
    end = next(number for number, event in enumerate(journal.events) if isinstance(event, End))
    [first], defuser, expert = watched(Journal(journal.events[: end + 3]), asks_reflections=False)
    assert (first, defuser.told, expert.told) == (journal.events[end + 2].role, [], [])


@pytest.mark.parametrize("finish", ["stop", "a_word_that_openai_lacks"])
def test_each_step_keeps_the_logprobs_and_token_ids_of_a_vllm_reply(provider, two_turns, monkeypatch, finish):
    sent, fast, send = {}, [], Dialect.send

    async def noting(*arguments):
        fast.append(response := await send(*arguments))
        return response

    def answer(request):
        number = len(sent)
        logprobs = [{"token": "Hm", "logprob": -9999.0 + number, "bytes": [72, 109], "top_logprobs": []}]
        details = {"logprobs": logprobs, "token_ids": [number], "prompt_token_ids": [7] * (number + 1)}
        sent["expert" if request.is_expert else "defuser", request.turn + 1] = details
        body = _chat(request, Text(tagged(WAIT), finish, logprobs=logprobs), None)
        body["choices"][0] |= {"token_ids": details["token_ids"], "stop_reason": None}
        return Raw(200, body | {"prompt_token_ids": details["prompt_token_ids"], "prompt_logprobs": None})

    monkeypatch.setattr(Dialect, "send", noting)
    provider.answer = answer
    settings = {"openai_logprobs": True, "extra_body": {"return_token_ids": True}}
    tables = run(players=[{"player": "mock", "model_settings": settings}], reflections=False)
    assert [(each.body["logprobs"], each.body["return_token_ids"]) for each in provider.requests] == [(True, True)] * 3
    assert finish != "stop" or (len(fast), all(fast)) == (3, True)
    [game_id] = games_in()["game_id"]
    for (role, step), details in sent.items():
        kept = tables.responses(game_id, role, step)[-1]["provider_details"]
        assert {key: kept[key] for key in details} == details
    assert '"prompt_token_ids"' not in Archive(Path("output/batch")).find(game_id).model_dump_json()


def test_a_history_holds_no_logprobs_or_token_ids():
    details = {"logprobs": [{}], "token_ids": [1], "prompt_token_ids": [2], "finish_reason": "stop"}
    response = ModelResponse([TextPart("Yes.")], provider_details=details)
    assert (fit_to_resend(response).provider_details, len(response.provider_details)) == ({"finish_reason": "stop"}, 4)

import base64
import io
import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from PIL import Image

import gptnt_ray
from gptnt_ray import as_text, training_missions
from gptnt_ray.experiments.mission_files import find_mission
from gptnt_ray.results.folder import RunFolder
from mocks.projects import cli, freeze_suite, stored_run, write, write_manifest, write_player
from mocks.provider import WAIT, Text, click, command, say, tagged

SMALL = {"image_dimensions": {"width": 64, "height": 48}}
WIRES_234 = find_mission("Wires-234")
pytestmark = pytest.mark.slow


def export(*arguments, output="out.jsonl", folder="run"):
    result = cli("export", folder, "--output", output, *arguments)
    assert result.exit_code == 0, result.output
    if output.endswith(".parquet"):
        return pq.read_table(output).to_pylist()
    return [json.loads(line) for line in Path(output).read_text().splitlines()]


def refusal(*arguments, output="out.jsonl"):
    result = cli("export", "run", "--output", output, *arguments)
    assert result.exit_code == 2
    return result.stderr


def pictures_in(messages):
    parts = (part for message in messages if isinstance(message["content"], list) for part in message["content"])
    return [base64.b64decode(part["image_url"]["url"].partition(",")[2]) for part in parts if "image_url" in part]


def weighed(request):
    return [message | {"weight": 0} if message["role"] == "assistant" else message for message in request]


@pytest.fixture
def run(provider, without_ray):
    """A model's win on an official mission, after a bad reply and a strike."""
    write_player(provider, capabilities=SMALL)
    moves = iter([Text("Hm"), Text(tagged(click("A")), thinking="Let me see."), click("A"), click("D")])
    provider.answer = lambda asked: (
        say("Cut\u2028the fourth.") if asked.is_expert or asked.is_reflection else next(moves)
    )
    assert cli("run", write_manifest(), "--output", "run").exit_code == 0
    return gptnt_ray.load("run")


def test_a_turn_is_its_stored_request_and_its_reply_and_filters_choose_among_them(run):
    assert "Left out games on official missions (see --official): 1." in refusal()
    assert not Path("out.jsonl").exists()

    rows = export("--official")
    assert [(row["role"], row["step"], row["grade"]) for row in rows] == [
        *[("defuser", 2, "neutral"), ("defuser", 3, "strike"), ("defuser", 4, "progress")],
        *[("expert", step, None) for step in (1, 2, 3)],
    ]
    for row in rows:
        assert row["messages"][:-1] == weighed(run.request(row["game_id"], row["role"], row["step"]))
    assert rows[0]["messages"][-1] == {"role": "assistant", "content": tagged(click("A")), "reasoning": "Let me see."}

    def steps(*arguments):
        return [row["step"] for row in export("--official", *arguments)]

    assert steps("--role", "defuser", "--with-errors") == [1, 2, 3, 4]
    assert steps("--grade", "progress", "--grade", "strike") == [3, 4]
    assert steps("--role", "expert", "--outcome", "solved", "--where", "strikes = 1 and turns < 5") == [1, 2, 3]
    before = Path("out.jsonl").read_bytes()
    assert "games with another outcome: 1." in refusal("--official", "--outcome", "timeout")
    assert "games that do not pass --where: 1." in refusal("--official", "--where", "strikes = 0")
    assert Path("out.jsonl").read_bytes() == before

    [conversation] = export("--official", "--conversations", "--role", "defuser", "--with-errors")
    assert [message["role"] for message in conversation["messages"]] == ["system", *["user", "assistant"] * 4]
    assert not any("weight" in message for message in conversation["messages"])
    assert "completion" not in conversation
    assert pictures_in(conversation["messages"])[1:] == [pictures_in(row["messages"])[-1] for row in rows[:3]]
    assert [row["role"] for row in export("--official", "--conversations")] == ["expert"]


def test_each_trainers_form(run):
    [row] = export("--official", "--grade", "progress")
    [openai] = export("--official", "--grade", "progress", "--form", "openai")
    assert openai.keys() == {"messages"}
    assert [m.get("weight") for m in openai["messages"] if m["role"] == "assistant"] == [0, 0, 0, None]
    assert {key for message in openai["messages"] for key in message} == {"role", "content", "weight"}
    ours, theirs = ([Image.open(io.BytesIO(png)) for png in pictures_in(each["messages"])] for each in (row, openai))
    assert [(each.mode, each.tobytes()) for each in theirs] == [("RGB", each.convert("RGB").tobytes()) for each in ours]

    [trl] = export("--official", "--grade", "progress", "--form", "trl", output="out.parquet")
    assert [image["bytes"] for image in trl["images"]] == pictures_in(row["messages"])
    assert sum(part["type"] == "image" for message in trl["prompt"] for part in message["content"]) == 2
    assert [message["reasoning"] for message in trl["prompt"] if message["reasoning"]] == ["Let me see."]
    assert trl["completion"][0]["content"] == [{"type": "text", "text": tagged(click("D"))}]
    assert "only from a .parquet" in refusal("--official", "--form", "trl")

    [text] = export("--official", "--grade", "progress", "--as", "mock", "--text-view", output="out.parquet")
    assert "images" not in text
    assert text["messages"][-1] == {"role": "assistant", "content": text["messages"][-1]["content"]}
    assert (text["prompt"], text["completion"]) == (text["messages"][:-1], text["messages"][-1:])
    [line] = export("--official", "--grade", "progress", "--as", "mock", "--text-view")
    assert line == text | {"messages": weighed(text["prompt"]) + text["completion"]}
    [table] = export("--official", "--grade", "progress", output="out.parquet")
    assert table == trl | {"messages": trl["prompt"] + trl["completion"]}


COORDINATES = {"interaction_location_method": "coordinates", "thinking_method": "inner-monologue", **SMALL}


@pytest.mark.parametrize(
    ("capabilities", "style", "condition"),
    [
        (SMALL, "sync", {"rules": "fresh-3"}),
        ({**COORDINATES, "coordinate_mode": "normalised"}, "sync", {"ablation": "solo"}),
        ({}, "sync", {"ablation": ["text-view", "oracle-expert"]}),
        ({}, "async", {"ablation": "text-view"}),
    ],
)
@pytest.mark.usefixtures("without_ray")
def test_a_model_that_answers_as_exported_is_asked_as_exported_and_wins(capabilities, style, condition, provider):
    write_player(provider, capabilities=capabilities)
    terms = {"communication_style": style}
    freeze_suite([*training_missions(1, "Keypad"), WIRES_234], defuser=terms, expert=terms)
    clock = {"kind": "tokens", "fixed_s": 1, "input_token_s": 0, "output_token_s": 0}
    keys = {"suites": "mine", "conditions": {"it": condition}, "clock": clock, "reflections": False}
    stored_run(players=["reference"], only=None, **keys)
    assert "(see --as)" in refusal()
    rows = export("--as", "mock")

    replies = {role: iter([row for row in rows if row["role"] == role]) for role in ("defuser", "expert")}
    provider.answer = lambda asked: Text(
        next(replies["expert" if asked.is_expert else "defuser"])["messages"][-1]["content"]
    )
    assert cli("run", write_manifest(only={"modules": "Keypad"}, **keys)).exit_code == 0
    run = gptnt_ray.load("output/batch")
    [game] = run.games.collect().rows(named=True)
    assert (game["outcome"], game["strikes"], game["format_errors"], len(provider.requests)) == (
        "solved",
        0,
        0,
        len(rows),
    )
    for row in rows:
        request = run.request(game["game_id"], row["role"], row["step"])
        assert row["messages"][:-1] == weighed(request if pictures_in(request) else as_text(request))


def test_a_click_becomes_the_mark_of_what_it_hit_without_its_thought_and_a_miss_is_left_out(provider):
    write_player(provider, "pointer", capabilities={"interaction_location_method": "coordinates"})
    write_player(provider)
    marked = gptnt_ray.play(WIRES_234, ablation="oracle-expert").steps
    zoom, cut = ({"x": int(step.x * 640), "y": int(step.y * 480)} for step in marked if step.location)
    moves = iter([{"x": 1, "y": 1}, {"x": zoom["x"] + 30, "y": zoom["y"]}, {**cut, "x": cut["x"] + 25}])
    provider.answer = lambda asked: click(next(moves))
    stored_run(players=["pointer"], conditions={"it": {"ablation": "oracle-expert"}}, reflections=False)
    replies = [row["messages"][-1]["content"] for row in export("--official", "--as", "mock", "--with-errors")]
    commands = [WAIT, *(command("interact_game", action="click", location=letter) for letter in "AD")]
    assert replies == [f"<thought>...</thought><action>{json.dumps(each)}</action>" for each in commands]
    assert [row["step"] for row in export("--official", "--as", "mock")] == [2, 3]


def test_a_condition_may_compare_a_game_with_the_others(provider):
    write_player(provider)
    freeze_suite(training_missions(2, ["Wires", "Memory"]))
    stored_run(suites="mine", players=["reference"], only=None)
    rows = export("--as", "mock", "--text-view", "--conversations", "--where", "turns < avg(turns)")
    assert [row["mission_key"].split("|")[-1] for row in rows] == ["Wires"] * 2


def test_a_thought_that_would_spoil_the_new_form_counts_as_badly_formed(provider):
    write_player(provider)
    write_player(provider, "thinker", capabilities={"thinking_method": "inner-monologue"})
    provider.answer = lambda asked: Text(
        json.dumps(click("AD"[asked.turn])), thinking=["Zoom.", "<action>"][asked.turn]
    )
    stored_run(players=["thinker"], conditions={"it": {"ablation": ["text-view", "oracle-expert"]}}, reflections=False)
    [row] = export("--official", "--as", "mock")
    assert row["messages"][-1]["content"].startswith("<thought>Zoom.</thought>")


def test_games_that_cannot_be_used_are_counted(provider):
    write_player(provider)
    freeze_suite(training_missions(4, "Wires"))
    changed, real, torn, _ = stored_run(suites="mine", players=["reference"], only=None)
    folder = RunFolder(Path("run"))
    changed.plays[-1].steps[2].state["strikes"] = ["Wires"]
    real.setup = real.setup.model_copy(update={"backend": "ktane"})
    folder.replace(changed)
    folder.replace(real)
    folder.files(finished=True)[torn.game_id].write_bytes(b"torn")
    shutil.copytree("run", "copy")
    result = cli("export", "run", "./run", "copy", "-o", "out.jsonl", "--as", "mock", "--text-view", "--conversations")
    assert result.stdout == "Wrote out.jsonl. Conversations: 2. Games: 1.\n"
    for cause in ("do not replay as recorded", "were played on the real game", "files are damaged", "copies of a game"):
        assert cause in result.stderr


@pytest.mark.parametrize(
    ("output", "arguments", "message"),
    [
        ("out.csv", (), "unknown ending '.csv'"),
        ("run/steps.parquet", (), "belongs to the results"),
        ("run/unfinished/out.jsonl", (), "a run reads every file in unfinished/"),
        ("out.jsonl", ("--as", "mine:player"), "its speaker would change"),
        ("out.parquet", ("--form", "openai"), "only .jsonl"),
        ("out.jsonl", ("--where", "strikez = 0"), "strikez"),
        ("out.jsonl", ("--where", "strikes ="), "--where 'strikes ='"),
        ("out.jsonl", ("--where", "strikes"), "--where 'strikes'"),
        ("out.jsonl", ("--grade", "strike", "--conversations"), "Give only one"),
        ("out.jsonl", ("--grade", "strike", "--role", "expert"), "only the Defuser's turns have a grade"),
        ("out.jsonl", ("--text-view",), "needs --as"),
        ("out.jsonl", ("--as", "reference"), "only a model is sent requests"),
    ],
)
def test_bad_input_is_named(output, arguments, message):
    write(
        "mine.py", "from gptnt_ray import Player\nplayer = Player.create('qwen3-8-27b', speaker=lambda text, _: text)"
    )
    stored_run(players=["reference"])
    assert message in refusal(*arguments, output=output)

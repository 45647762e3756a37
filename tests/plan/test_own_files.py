"""The user's own prompts and manual, and what enters a game's identity."""

import json
import re
import shutil
import struct
import zlib
from pathlib import Path

import pytest
from PIL import Image

from gptnt_ray import InputError, make_env, training_missions
from gptnt_ray.config.reading import read_json
from gptnt_ray.players import built_in_manual
from gptnt_ray.players.prompts.instructions import built_in_prompts
from gptnt_ray.results.folder import Archive
from gptnt_ray.rules.manual.blocks import Page
from gptnt_ray.rules.manual.manual import BuiltInManual
from gptnt_ray.rules.manual.own_manual import read_manual
from gptnt_ray.runner.fork import Fork
from mocks.projects import cli, plan_of, play_here, stored_run, write, write_player
from mocks.provider import Provider, click, cuts_wires_234, say
from tests.support.bench import pixels

GPTNT_HAS_NO = (
    "mechanics_messages",
    "mechanics_feedback",
    "mechanics_action-feedback",
    "commands_magic",
    "commands_lottery",
)


def write_prompts(layout):
    for name in built_in_prompts().pieces.keys() - {*GPTNT_HAS_NO, "mechanics_defuser_normalised"}:
        write(f"prompts/{name}.{'txt' if name.startswith('reflection') else 'md'}", f"[{name}]")
    write("prompts/roles_expert.md", "You are the Expert.")
    write("prompts/reasoning_thinking-out-loud.md", "Use <thought>.")
    write("prompts/reflection.txt", "The game is over. Give your reasoning.")
    write("prompts/mechanics_defuser_coordinates.md", "{IMAGE_WIDTH} by {IMAGE_HEIGHT}, as {x, y}")
    write("prompts/commands_do_nothing.md", "`<action>{}</action>`" if layout == 1 else "`{}`")
    if layout == 1:
        write("prompts/reasoning.md", "[reasoning]")


def write_manual(folder="book", text="Cut carefully."):
    for number in (1, 2):
        write(f"{folder}/pages/{number:04}.txt", f"{text} {number}")
        Image.new("RGB", (850, 1100), "red").save(f"{folder}/pages/{number:04}.png")


def ids(**keys):
    return set(plan_of(**keys).games)


def test_new_prompts_are_the_built_in_ones_and_overwrite_nothing(provider):
    write_player(provider)
    assert cli("new", "prompts", "mine").exit_code == 0
    assert ids(prompts="mine") == ids()
    write("mine/roles_expert.md", "Be brief.")
    again = cli("new", "prompts", "mine")
    assert (again.exit_code, "mine already exists" in again.stderr) == (2, True)
    assert ids(prompts="mine") != ids()


@pytest.mark.parametrize(
    "keys", [{"conditions": {"a": {}, "b": {"prompts": "mine"}}}, {"sweep": {"prompts": [None, "mine"]}}]
)
def test_a_condition_may_have_prompts_of_its_own(provider, keys):
    write_player(provider)
    cli("new", "prompts", "mine")
    write("mine/roles_expert.md", "Be brief.")
    setups = plan_of(**keys).resolved.values()
    assert ["Be brief." in each.players["expert"].instructions for each in setups] == [False, True]
    assert len({each.texts["prompt pieces"] for each in setups}) == 2


@pytest.mark.slow
@pytest.mark.parametrize("layout", [1, 2])
def test_a_prompt_folder_in_either_layout(provider, layout):
    write_player(provider, capabilities={"include_schema_in_instructions": False, "enable_nobf_generation": False})
    write_prompts(layout)
    write("prompts/mechanics_messages.md", "")
    provider.answer = cuts_wires_234()
    assert play_here(prompts="prompts")[0].outcome == "solved"
    assert provider.requests[1].texts[0].split("\n") == [
        *("[scenario]", "You are the Expert.", *["[reasoning]"] * (layout == 1), "Use <thought>."),
        *("[mechanics_expert]", "", "[commands]", "`<action>{}</action>`", "[commands_send_message]"),
        *("[requirements]", "[requirements_communication_expert]", "[requirements_completion_expert]"),
        "[requirements_formatting]",
    ]


@pytest.mark.slow
def test_placeholders_are_filled_and_other_braces_are_text(provider):
    write_player(
        provider, capabilities={"interaction_location_method": "coordinates", "thinking_method": "inner-monologue"}
    )
    write_prompts(1)
    play_here(prompts="prompts")
    assert "640 by 480, as {x, y}" in provider.requests[0].text
    assert "Give your thinking process." in provider.requests[-1].newest


def test_a_missing_prompt_is_named_before_the_run(provider):
    write_player(provider)
    write_prompts(2)
    Path("prompts/requirements_observation.md").unlink()
    with pytest.raises(InputError, match=r"prompts has no requirements_observation\.md"):
        plan_of(prompts="prompts")


def write_pdf(path, words, pages=1, size="612 792"):
    stream = f"BT /F 40 Tf 50 700 Td ({words}) Tj ET"
    write(
        path,
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        f"2 0 obj<</Type/Pages/Kids[{'3 0 R ' * pages}]/Count {pages}>>endobj\n"
        f"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 {size}]/Contents 4 0 R"
        "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n"
        f"4 0 obj<</Length {len(stream)}>>stream\n{stream}\nendstream endobj\ntrailer<</Root 1 0 R>>",
    )


@pytest.mark.slow
@pytest.mark.parametrize(("source", "pages"), [("book", 2), ("book.pdf", 1)])
def test_the_expert_reads_the_users_manual(provider, source, pages):
    write_player(provider)
    write_manual()
    write_pdf("book.pdf", "Cut carefully. 1")
    provider.answer = cuts_wires_234()
    play_here(manual=source)
    request = provider.requests[1]
    assert [pixels(image).shape for image in request.images] == [(640, 480, 3)] * pages
    assert "Cut carefully. 1" in request.text
    assert built_in_manual().texts[0] not in request.text


def write_header(path, width, height):
    """A PNG that states a size and has no pixels, so only a check made before decoding can name its size."""
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT", b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.mark.parametrize("size", [(8193, 1), (10_000, 10_000), (14_000, 14_000)])
def test_a_picture_past_the_limit_is_refused(provider, size):
    write_player(provider)
    write_manual()
    write_header("book/pages/0002.png", *size)
    problem = r"book/pages/0002\.png: .*larger than the limit of 8,192 pixels a side"
    with pytest.raises(InputError, match=rf"batch\.yaml: manual: {problem}"):
        plan_of(manual="book")
    result = cli("measure-tokens-per-image", "mock", "book/pages/0002.png")
    assert (result.exit_code, provider.requests) == (2, [])
    assert re.search(problem, result.stderr)


def test_a_page_without_a_picture_is_named():
    write_manual()
    Path("book/pages/0002.png").unlink()
    with pytest.raises(InputError, match=r"0002\.png is missing"):
        read_manual("book")
    write("book/pages/0002.png", "Words.")
    with pytest.raises(InputError, match=r"0002\.png is not a picture"):
        read_manual("book")


def test_a_manual_at_the_limits_is_read():
    for number in range(200):
        write(f"book/{number}.txt", "Cut.")
        Image.new("1", (1 if number else 8192, 1)).save(f"book/{number}.png")
    assert len(read_manual("book").texts) == 200


@pytest.mark.parametrize("source", ["book", "book.pdf"])
def test_too_many_pages_are_refused_before_any_is_read(source):
    for number in range(201):
        write(f"book/pages/{number}.png", "")
    write_pdf("book.pdf", "Cut.", pages=201)
    with pytest.raises(InputError, match=rf"batch\.yaml: manual: {source} has 201 pages, and the limit is 200"):
        plan_of(players=["reference"], manual=source)


@pytest.mark.parametrize("size", ["1000000 1000000", "14400 1", "0 0"])
def test_a_pdf_page_of_any_size_is_drawn_at_one_length(size):
    write_pdf("book.pdf", "Cut.", size=size)
    [page] = read_manual("book.pdf").pages
    assert max(pixels(page.png).shape) in (1600, 1601)  # pdfium rounds up


def test_a_manual_for_other_rules_is_refused(provider):
    write_player(provider)
    write_manual()
    for unstated in (
        lambda: plan_of(manual="book", suites="single-self-sync"),
        lambda: plan_of(manual="book", rules="seed-1764"),
        lambda: make_env(training_missions(1), manual="book", rules=["seed-1", "seed-1764"]),
    ):
        with pytest.raises(InputError, match=r"does not say which rules.*add `manual_rules: 1764`"):
            unstated()
    with pytest.raises(InputError, match="add `manual_rules: fresh-7`"):
        plan_of(manual="book", conditions={"usual": {}, "new": {"rules": "fresh-7"}})
    with pytest.raises(InputError, match="by rule seed 1, and the manual describes rule seed 1764"):
        plan_of(manual="book", manual_rules=1764)
    with pytest.raises(InputError, match="manual_rules: there is no `manual`"):
        plan_of(manual_rules=1764)
    assert plan_of(manual="book", manual_rules="fresh-7", rules="fresh-7").games
    assert make_env(training_missions(1), manual="book", manual_rules=1764, rules="seed-1764").possible_agents

    latest = {"manual": "book", "suites": "single-self-sync"}
    stated = [ids(**latest, manual_rules=each) for each in (1764, "1764", "seed-1764")]
    write("book/manifest.json", json.dumps({"inputs": {"rule_seed": 1764}}))
    assert stated == [ids(**latest)] * 3
    with pytest.raises(InputError, match="by rule seed 1, and the manual describes rule seed 1764"):
        plan_of(manual="book")
    with pytest.raises(InputError, match="manual_rules: book itself says that it describes rule seed 1764"):
        plan_of(manual="book", manual_rules=1)


@pytest.mark.slow
def test_a_manual_that_we_wrote_knows_its_rules_and_is_not_mixed_with_another(provider, monkeypatch):
    monkeypatch.setattr(BuiltInManual, "pages", property(lambda _: [Page("Short", ())]))
    write_player(provider)
    assert cli("manual", "--rules", "fresh-7", "--output", "book").exit_code == 0
    for manual in ("book", "book/manual.pdf"):
        assert plan_of(manual=manual, rules="fresh-7").games
        with pytest.raises(InputError, match="by rule seed 1, and the manual describes fresh-7"):
            plan_of(manual=manual)
    write("book/pages/0002.txt", "A page of the longer manual that was here.")
    result = cli("manual", "--rule-seed", 1, "--output", "book")
    assert (result.exit_code, "0002.txt" in result.stderr, read_json(Path("book/manifest.json"))["rules"]) == (
        2,
        True,
        "fresh-7",
    )


@pytest.mark.slow
def test_a_fork_and_an_export_take_the_manual_s_rules_from_the_run(provider):
    write_player(provider)
    write_manual()
    provider.answer = lambda asked: say("Go on.") if asked.is_expert else click("A")
    [game] = stored_run(manual="book", manual_rules=1764, suites="single-self-sync", reflections=False)
    assert not [*Fork(Archive(Path("run")), game, 1, {}).notes()]
    assert cli("export", "run", "--official", "--as", "mock", "--role", "expert", "-o", "out.jsonl").exit_code == 0


def test_prompts_and_manual_enter_the_identity_by_content(provider):
    write_player(provider)
    write_prompts(2)
    write_manual()
    own = ids(prompts="prompts", manual="book")
    shutil.copytree("prompts", "moved")
    Path("moved/scenario.md").write_bytes(b"\xef\xbb\xbf[scenario]")
    write_manual("elsewhere")
    assert ids(prompts="moved", manual="elsewhere") == own
    write("moved/scenario.md", "Another.")
    write_manual("elsewhere", "Cut wildly.")
    assert len(own | ids() | ids(prompts="moved", manual="book") | ids(prompts="prompts", manual="elsewhere")) == 4


def test_identity_ignores_how_and_where_a_game_is_run(provider):
    write_player(provider)
    before = ids()
    assert (
        ids(rooms=50, rooms_per_actor=5, limits={"retries": 0}, clock="wall", players=[{"player": "mock", "count": 3}])
        == before
    )
    assert before < ids(attempts_per_mission=2, only={"modules": ["Wires"]}, players=["mock", "reference"])
    elsewhere = Provider()
    elsewhere.close()
    write_player(elsewhere, settings={"timeout": 9}, model={"provider": {"api_key": "${oc.env:NOT_SET}"}})
    assert ids() == before


@pytest.mark.slow
def test_no_key_enters_the_identity_wherever_it_is_written(provider):
    def plan_with(key):
        inner = {
            "_target_": "pydantic_ai.models.openai.OpenAIChatModel",
            "model_name": "a",
            "provider": {"api_key": key},
        }
        model = {"_args_": [inner], "settings": {"extra_headers": {"X-Pass": key}}}
        write_player(provider, model=model, settings={"extra_body": {"api_key": key}, "logit_bias": {50256: -100}})
        return plan_of()

    one, other = plan_with("first-secret"), plan_with("second-secret")
    assert one.games == other.games
    assert "secret" not in f"{one.setups()}{one.roster}"


@pytest.mark.slow
def test_identity_follows_all_that_can_move_a_score(provider):
    changes = [
        {},
        {"settings": {"temperature": 0}},
        {"model": {"model_name": "other"}},
        {"model": {"settings": {"top_p": 0.5}}},
        {"capabilities": {"usage_limits": {"input_tokens_limit": 50_000}}},
        {"capabilities": {"preserve_last_frame_for_n_turns": 2}},
    ]
    seen = set()
    for change in changes:
        write_player(provider, **change)
        for clock in ("model", "wall"):
            seen |= ids(suites=["single-self-async"], clock=clock)
    assert len(seen) == 2 * len(changes)


def test_identities_do_not_drift_between_releases():
    """If this fails, users' finished games would be played and paid for again. Be sure that you mean it."""
    assert ids(players=["reference"]) == {"8e2e6c0b1e77923be43ca997e966ce1f"}
    assert ids(players=["qwen3-5-27b"]) == {"e8f062c8e35d6c3c050f7fc49c49c1fc"}

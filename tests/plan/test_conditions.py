"""What conditions and ablations do to a game, in this process."""

import json
import re
from pathlib import Path

import pytest

from gptnt_ray import InputError, Player, freeze_partner, make_env, play, training_missions
from gptnt_ray.analysis.why import Chances
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.rules.manual.manual import TextManual, built_in_manual
from gptnt_ray.rules.rule_file import rules_named
from gptnt_ray.rules.rule_set import rule_set
from gptnt_ray.simulator.blind_play import chance_rates
from mocks.projects import KEY, cli, games_in, plan_of, play_here, stored_run, write_manifest, write_player
from mocks.provider import WAIT, click, command, cuts_wires_234


def test_a_condition_changes_each_role_as_it_says_and_no_other_condition(provider):
    write_player(provider)
    provider.answer = cuts_wires_234()
    changed = {
        "instructions": {"expert": "Speak up."},
        "model_settings": {"temperature": 0.2},
        "defuser": {"capabilities": {"image_dimensions": {"width": 320, "height": 240}}, "instructions": "Hurry."},
    }
    play_here(conditions={"changed": changed, "stock": {}})
    changed_defuser, changed_expert, stock_defuser, stock_expert = (provider.requests[n] for n in (0, 1, 5, 6))
    assert changed_defuser.texts[0] == stock_defuser.texts[0] + "\n\n# Further instructions\nHurry."
    assert changed_expert.texts[0] == stock_expert.texts[0] + "\n\n# Further instructions\nSpeak up."
    assert [request.body["temperature"] for request in provider.requests] == [0.2] * 5 + [0.6] * 5
    assert [int.from_bytes(each.images[0][16:20]) for each in (changed_defuser, stock_defuser)] == [320, 640]
    assert changed_expert.images == stock_expert.images


@pytest.mark.slow
def test_every_change_is_in_the_identity_and_an_unchanged_condition_keeps_its_games(provider):
    write_player(provider)
    variants = [
        {},
        {"instructions": "Hurry."},
        {"instructions": {"expert": "Hurry."}},
        {"model_settings": {"temperature": 0}},
        {"capabilities": {"enable_nobf_generation": False}},
        {"capabilities": {"usage_limits": {"input_tokens_limit": 100_000}}},
        {"parts": {"speaker": "operator:getitem"}},
        {"rules": "fresh-1"},
        *({"ablation": name} for name in ("text-view", "oracle-expert", "solo")),
    ]
    ids = [next(iter(plan_of(conditions={"one": variant}).games)) for variant in variants]
    assert len(set(ids)) == len(variants)
    assert ids[1] in plan_of(conditions={"other": {}, "one": {"instructions": "Hurry.\r\n"}}).games


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"conditions": {"a": {"instruction": "x"}}}, "conditions.a.instruction: unknown key .* mean 'instructions'"),
        ({"conditions": {"a": {"ablation": "oracle"}}}, "Did you mean 'oracle-expert'"),
        ({"conditions": {"a": {"ablation": "solo, oracle-expert"}}}, "either solo or with the oracle"),
        ({"conditions": {True: {}}}, "Put it in quotes"),
        ({"conditions": {"a": {"capabilities": {"player_name": "x"}}}}, "player_name cannot be changed here"),
        ({"conditions": {"a": {"model_settings": {"extra_headers": {}}}}}, "may hold a key"),
        (
            {"conditions": {"a": {"capabilities": {"coordinate_mode": "polar"}}}},
            "conditions.a: .*unknown value 'polar'",
        ),
        ({"conditions": {"a": {"rules": "1764"}}}, "conditions.a: .*fresh-"),
        ({"conditions": {"a": {"ablation": "oracle-expert"}}, "suites": "single-solo-player-sync"}, "played alone"),
        (
            {"rules": "fresh-1", "game": {"backend": "ktane", "address": "http://127.0.0.1:9"}},
            "needs `game: simulator`",
        ),
    ],
)
def test_a_condition_that_cannot_be_played_is_refused(provider, keys, problem):
    write_player(provider)
    with pytest.raises(InputError, match=problem):
        plan_of(**keys)


def test_an_arena_needs_two_conditions():
    result = cli("arena", write_manifest(players=["reference"], conditions={"alone": {}}))
    assert (result.exit_code, "an arena needs two or more" in result.stderr) == (2, True)


def test_a_change_that_does_nothing_for_a_script_is_named():
    idle = {"model_settings": {"temperature": 0}, "ablation": "text-view", "instructions": {"expert": "Guess."}}
    notes = " ".join(plan_of(players=["reference"], conditions={"idle": idle}).notes())
    assert all(f"has no use for {what}" in notes for what in ("model_settings", "text-view", "any directive"))


_HANDLING = {"zoom out": "zoom_out", "flip": "flip", "release": "release", "rotate the bomb left": "rotate_left"}


def obeys(request):
    """A model that cannot see and knows no rules. It has only the words of the newest turn."""
    if request.is_reflection or not (advice := re.search(r"Now (.+)\.", request.newest)):
        return WAIT
    for words, action in _HANDLING.items():
        if advice[1].startswith(words):
            return command("interact_game", action=action)
    marks = {name: letter for letter, name in re.findall(r"([A-Z]) = ([^;\n]+?)(?=;|\.\n)", request.newest)}
    named = [name for name in marks if f"the {name}" in advice[1]]
    if advice[1].startswith("wait") or not named:
        return WAIT
    letter = marks[max(named, key=len)]
    return command("interact_game", action="hold", location=letter) if advice[1].startswith("hold") else click(letter)


@pytest.mark.slow
@pytest.mark.parametrize("style", ["sync", "async"])
def test_with_the_text_view_and_the_oracle_a_blind_obedient_model_wins_every_module(provider, style):
    provider.answer = obeys
    model = Player.create(model="mock", base_url=f"{provider.url}/v1", api_key=KEY)
    modules = MODULE_IDS if style == "sync" else ("Keypad", "Maze", "Password")
    clock = {"kind": "tokens", "fixed_s": 2.2}
    game = play(f"{'-'.join(modules)}-5", model, ablation=["text-view", "oracle-expert"], style=style, clock=clock)
    assert (game.outcome, game.strikes, game.privileged) == ("solved", 0, True)
    assert not any(request.images or request.is_expert for request in provider.requests)


def test_the_text_view_says_what_is_in_view_and_nothing_else(provider):
    write_player(provider)
    moves = [command("interact_game", action=action) for action in ("right", "left")] + [click("A"), click("D")]
    provider.answer = lambda request: WAIT if request.is_expert or request.is_reflection else moves[request.turn]
    [record] = play_here(conditions={"words": {"ablation": "text-view"}})
    face, edge, _, close_up = (r.newest for r in provider.requests if not r.is_expert and not r.is_reflection)
    state = record.final_state
    colours = ", ".join(wire["color"] for wire in state["modules"][0]["wires"])
    assert (record.outcome, [request.images for request in provider.requests if request.images]) == ("solved", [])
    assert "Wires, unsolved.\nMarks: A = Wires module." in face
    assert f"From the top: {colours}." in close_up
    assert "D = fourth wire" in close_up
    assert "You see an edge" in edge
    for widget in (each for each in state["widgets"] if each["name"] == "SerialNumber"):
        assert (widget["serialNumber"] in edge) == (widget["position"] == "right")
        assert widget["serialNumber"] not in face + close_up
    assert "the ways that are open from each dot" in provider.requests[1].text


def test_the_mazes_of_the_text_manual_can_be_walked():
    page = next(text for text in TextManual(built_in_manual(1)).texts if text.startswith("# Maze"))
    sections = page.split("## Rings ")[1:]
    assert len(sections) == 9
    for section in sections:
        ways = {(int(r) - 1, int(c) - 1): way for r, c, way in re.findall(r"r(\d)c(\d) ([UDLR]+)", section)}
        cell, maze = (0, 0), rule_set(1).maze.with_marker((int(section[1]) - 1, int(section[3]) - 1))
        for way in maze.route(cell, (5, 5)):
            assert way[0].upper() in ways[cell]
            cell = maze.neighbour(cell, way)
        assert sum(map(len, ways.values())) == 2 * 35  # a tree of 36 dots


@pytest.mark.slow
def test_the_report_sets_ablations_beside_normal_and_solo_play(provider):
    write_player(provider)
    provider.answer = lambda r: obeys(r) if "<view>" in r.newest else WAIT if r.is_expert else click("ABCA"[r.turn % 4])
    ablations = {"blind": "text-view", "told": ["oracle-expert", "text-view"], "alone": "solo"}
    conditions = {"stock": {}, **{name: {"ablation": each} for name, each in ablations.items()}}
    conditions["alone"]["instructions"] = "Be brief."
    games = stored_run(conditions=conditions)
    stored_run("solo", suites=["single-solo-player-sync@1"])
    assert [(game.setup.expert, game.setup.privileged) for game in games] == [
        *(("mock", False), ("mock", True), ("oracle", True), (None, False))
    ]
    assert cli("report", "run", "solo", "--output", "report.html").exit_code == 0
    section = Path("report.html").read_text().partition("<h2>Ablations</h2>")[2].partition("</section>")[0]
    rows = [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in section.split("<tr>")[2:]]
    assert [(row[0], row[2]) for row in rows] == [
        ("normal (stock)", "0/1"),
        ("text-view (blind)*", "0/1"),
        ("oracle-expert + text-view (told)*", "1/1"),
        ("solo (alone)", "0/1"),
        ("solo (single-solo-player-sync@1)", "0/1"),
    ]
    assert rows[2][5].startswith("+100.0 (")
    assert [row[1].partition(", but it ")[2] for row in rows] == ["", "", "", "also differs in instructions", ""]


@pytest.mark.usefixtures("without_ray")
def test_a_fork_keeps_its_games_condition(provider):
    write_player(provider)
    provider.answer = obeys
    told = {"ablation": ["oracle-expert", "text-view"], "rules": "fresh-2", "instructions": "Obey."}
    [game] = stored_run(conditions={"told": told})
    last = [request for request in provider.requests if not request.is_reflection][-1]
    provider.requests.clear()
    result = cli("replay", "run", game.game_id, "--from-step", last.turn + 1, "--json")
    assert (result.exit_code, json.loads(result.stdout)["outcome"]) == (0, "solved")
    assert provider.requests[0].body == last.body


def test_games_under_a_condition_are_never_submitted():
    stored_run(players=["reference"], rules="fresh-1")
    result = cli("submission", "new", "run")
    assert result.exit_code != 0
    assert "under `conditions` or `rules` cannot be submitted" in result.output


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:reset was given an official mission")
def test_a_partners_profile_enters_the_prompt_and_the_identity_and_its_own_missions_draw_a_warning(provider):
    write_player(provider)
    provider.answer = cuts_wires_234()
    stored_run()
    profile = freeze_partner("mock", "run")
    informed = {"players": [{"player": "mock", "name": "mock", "partner_profile": "mock"}]}
    provider.requests.clear()
    play_here(**informed)
    assert provider.requests[0].texts[0].endswith(f"# Your partner\n{profile.prompt_text('expert')}")
    assert provider.requests[1].texts[0].endswith(profile.prompt_text("defuser"))

    plan = plan_of(**informed)
    assert "built from 1 of the 1 missions being scored" in " ".join(plan.notes())
    assert not list(plan_of(**informed, only={"seeds": 286}).notes())
    assert plan.games.keys().isdisjoint(plan_of().games)
    frozen = Path("partners/mock.json")
    frozen.write_text(frozen.read_text().replace('"solved": 1', '"solved": 0'))
    assert plan.games.keys().isdisjoint(plan_of(**informed).games)

    summary = {"text": "They cut the fourth wire.", "player": "mock", "model": "mock", "messages": 1}
    frozen.write_text(json.dumps(json.loads(frozen.read_text()) | {"summary": summary}))
    player = Player.create("mock", partner_profile="mock")
    env = make_env(training_missions(1), player=player, ablation="text-view")
    for begin in (
        lambda: plan_of(**informed),
        lambda: play("Wires-234", player),
        lambda: make_env("Wires-234", player=player),
        lambda: env.reset(options={"mission": "Wires-234"}),
    ):
        with pytest.raises(InputError, match="could give their answers away"):
            begin()
    assert plan_of(**informed, only={"seeds": 286}).games


@pytest.mark.slow
def test_the_chance_rate_is_that_of_the_rules_that_were_played():
    [game] = stored_run(players=["reference"], only={"modules": "Venn", "seeds": 234}, rules="fresh-4")
    fresh, usual = (chance_rates([game.mission], rules)["Venn"] for rules in (rules_named("fresh-4"), None))
    games = games_in("run")
    assert Chances([RunFolder(Path("run"))], games).by_module(games) == {"Venn": fresh}
    assert abs(fresh - usual) > 0.05

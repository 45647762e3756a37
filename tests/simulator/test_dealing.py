import pytest
from hypothesis import given

from gptnt_ray.config.digest import digest
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.rules.rule_set import rule_set
from gptnt_ray.simulator.modules.wires import wire_name
from gptnt_ray.simulator.streams import MonoRandom, UnityRandom
from tests.support.bench import Bench, mission, missions
from tests.support.shared import DATA, ROOT, json_lines, needs_shared_data

REAL_BOMBS = json_lines(DATA / "real-bombs.jsonl")
# Mission settings from GPTNT/gptnt, and digests of the real game's deals as GPTNT/submissions records them (both MIT).
REAL_DEALS = json_lines(ROOT / "tests" / "stored" / "real-deal-digests.jsonl")


def test_streams_start_as_the_games_do():
    unity, mono = UnityRandom(234), MonoRandom(234)
    assert [unity.draw() for _ in range(3)] == [4208017441, 1478623270, 1851522395]
    assert [round(mono.fraction(), 6) for _ in range(3)] == [0.375882, 0.856866, 0.265602]


def test_wires_234_is_the_real_games_bomb():
    state = Bench(mission("Wires")).state
    assert state["widgets"][0]["serialNumber"] == "1F5CM4"
    assert [wire["color"] for wire in state["modules"][0]["wires"]] == ["blue", "red", "red", "white", "white", "blue"]
    assert (state["timerModule"]["index"], state["modules"][0]["index"]) == (4, 2)


def _hidden(bench):
    """The part of a deal that the mod's state does not show."""
    modules = {module.name: module for module in bench.game.bomb.modules.values()}
    hidden = {}
    if "Password" in modules:
        hidden["Password"] = {"wheels": ["".join(wheel) for wheel in modules["Password"].wheels]}
    if "Memory" in modules:
        hidden["Memory"] = {"displays": modules["Memory"].displays}
    if "Maze" in modules:
        hidden["Maze"] = {"id": modules["Maze"].layout.id}
    return hidden


def _deal_digest(state, hidden):
    return digest({"state": state, "hidden": hidden})


def test_all_84_deals_have_the_digests_of_the_real_ones():
    assert len({deal["digest"] for deal in REAL_DEALS}) == 84
    for deal in REAL_DEALS:
        bench = Bench(KtaneMissionSpec(**deal["mission"]))
        assert _deal_digest(bench.state, _hidden(bench)) == deal["digest"], deal["mission"]


@needs_shared_data
def test_the_stored_digests_are_those_of_the_recorded_bombs():
    for deal, bomb in zip(REAL_DEALS, REAL_BOMBS, strict=True):
        assert deal["digest"] == _deal_digest(bomb["state"], bomb["hidden"]), bomb["id"]
        assert deal["mission"] == {key: value for key, value in bomb["mission"].items() if key != "needyTime"}


@needs_shared_data
def test_all_84_recorded_bombs_are_dealt_identically():
    assert len(REAL_BOMBS) == 84
    for bomb in REAL_BOMBS:
        bench = Bench(KtaneMissionSpec(**bomb["mission"]))
        assert bench.state == bomb["state"], bomb["id"]
        assert _hidden(bench) == bomb["hidden"], bomb["id"]


@needs_shared_data
def test_every_recorded_answer_solves_its_module():
    answers = [(bomb, name, answer) for bomb in REAL_BOMBS for name, answer in bomb["accepted"].items()]
    assert len(answers) > 20
    for bomb, name, answer in answers:
        bench = Bench(KtaneMissionSpec(**bomb["mission"]))
        bench.zoom([module["name"] for module in bench.state["modules"]].index(name))
        _enter(bench, answer)
        assert (bench.module["isSolved"], bench.strikes) == (True, 0), bomb["id"]


def _enter(bench, answer):
    if "frequency" in answer:
        while bench.module["currentFrequency"] < answer["frequency"]:
            bench.touch("right arrow")
        bench.touch("TX key")
    elif "word" in answer:
        for place, ordinal in enumerate(["first", "second", "third", "fourth", "fifth"]):
            for _ in range(6):
                if bench.module["currentWord"][place] != answer["word"][place]:
                    bench.touch(f"{ordinal} up arrow")
        bench.touch("SUBMIT key")
    elif bench.module["name"] == "WireSequence":
        for panel in range(4):
            bench.press(*(f"wire from {n + 1}" for n in answer["cut"] if n // 3 == panel), "down arrow")
    else:
        positions = [wire["position"] for wire in bench.module["wires"] if wire]
        bench.press(*(wire_name(positions.index(position)) for position in answer["cut"]))


@given(missions(max_modules=11))
def test_nothing_shares_a_place(spec):
    bomb = Bench(spec).game.bomb
    assert len({bomb.timer_slot, *bomb.modules}) == len(spec.components) + 1
    assert bomb.timer_slot.number in (0, 1, 3, 4)
    cells = [(w.edge, w.row, w.column + offset) for w in bomb.widgets for offset in (0, 1)]
    assert len(set(cells)) == 2 * (spec.optional_widgets + 1)


@given(missions())
def test_the_button_is_on_the_timers_face(spec):
    state = Bench(spec.model_copy(update={"components": [*spec.components, "BigButton"]})).state
    assert state["modules"][0]["name"] == "BigButton"
    assert state["modules"][0]["onFront"] == state["timerModule"]["onFront"]


@pytest.mark.parametrize("rule_seed", [1, 1764])
def test_password_wheels_spell_one_word_only(rule_seed):
    for seed in range(50):
        [module] = Bench(mission("Password", seed=seed, rule_seed=rule_seed)).game.bomb.modules.values()
        words = [word.upper() for word in rule_set(rule_seed).password.words]
        spelt = [word for word in words if all(a in wheel for a, wheel in zip(word, module.wheels, strict=True))]
        assert spelt == [module.fields()["goalWord"]]


@pytest.mark.parametrize("name", sorted(set(MODULE_IDS) - {"Keypad", "Maze", "Morse", "Venn", "Password"}))
def test_another_rule_seed_keeps_the_puzzle(name):
    assert Bench(mission(name, rule_seed=1764)).state == Bench(mission(name)).state

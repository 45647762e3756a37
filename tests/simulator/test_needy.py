import asyncio
import json
import re
from dataclasses import replace
from itertools import product

import httpx2
import numpy as np
import pytest

import gptnt_ray
from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.lock import SuiteLock
from gptnt_ray.experiments.mission_files import load_missions
from gptnt_ray.game.game import graded_move
from gptnt_ray.game.mission import NEEDY_MODULE_IDS
from gptnt_ray.game.observation import ImageDimensions, ObservationConfig
from gptnt_ray.players import built_in_manual
from gptnt_ray.players.prompts.text_view import in_words
from gptnt_ray.results.diagnosis import diagnose
from gptnt_ray.rules.manual.typesetting import Layout
from gptnt_ray.rules.needy import CLOCKWISE, knob_positions
from gptnt_ray.rules.rule_set import rule_set
from gptnt_ray.simulator.blind_play import chance_rates
from gptnt_ray.simulator.modules.capacitor import CapacitorLook
from gptnt_ray.simulator.modules.knob import KnobLook
from gptnt_ray.simulator.modules.vent_gas import VentLook
from gptnt_ray.simulator.pictures import picture
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.simulator.targets import targets_in
from mocks.episodes import play_seats, reference_seat
from mocks.projects import cli, freeze_suite, plan_of, stored_run, write_player, write_suite
from tests.players.test_reference import protocol
from tests.simulator.test_grading import move_in, played
from tests.simulator.test_pictures import assert_all_differ, close_up
from tests.support.bench import Bench, done, mission

VENT, CAPACITOR, KNOB = "NeedyVentGas", "NeedyCapacitor", "NeedyKnob"


def with_needy(name, **terms):
    return mission("Wires", name, **{"force_modules_to_front": True, "needy_time": 3, **terms})


def status(bench):
    return bench.state["needyStatuses"][0]


def at_needy(name, **terms):
    """Zoomed in, at the very moment that it wakes."""
    bench = Bench(with_needy(name, **terms))
    bench.press(str(status(bench)["index"]))
    return bench


def vent_asking(prompt):
    return next(bench for seed in range(99) if status(bench := at_needy(VENT, seed=seed))["message"] == prompt)


def assert_changes_after(seconds, bench, reading):
    before = reading(bench)
    bench.wait(seconds - 0.001)
    assert reading(bench) == before
    bench.wait(0.001)
    assert reading(bench) != before


def is_awake(bench):
    return status(bench)["isBeingNeedy"]


def strikes(bench):
    return bench.state["strikes"]


def grade_of(words, bench):
    return done(graded_move(bench.game, move_in(words, bench.game)))


@pytest.mark.parametrize("name", NEEDY_MODULE_IDS)
def test_it_is_listed_apart_wakes_on_time_and_does_not_stand_in_the_way_of_a_win(name):
    bench = Bench(with_needy(name, needy_time=20))
    assert [module["name"] for module in bench.state["modules"]] == ["Wires"]
    assert status(bench).keys() >= {"name", "onFront", "index", "isBeingNeedy"}
    assert_changes_after(20, bench, is_awake)
    bench.zoom()
    assert grade_of(bench.game.referee.correct_moves()[-1], bench) == "progress"
    assert bench.state["isSolved"]
    assert "needyStatuses" not in Bench(mission("Wires")).state


@pytest.mark.parametrize(("is_right", "delay"), [(True, 0.25), (False, 0.75)])
def test_a_first_event_mostly_wakes_it_and_a_second_always_does(is_right, delay):
    woken = 0
    for seed in range(100):
        bench = Bench(mission("Wires", "Maze", KNOB, seed=seed, force_modules_to_front=True))
        wires = next(iter(bench.game.bomb.solvable.values()))
        wires.judge(is_right)
        bench.wait(delay - 0.001)
        assert not is_awake(bench)
        bench.wait(0.001)
        woken += is_awake(bench)
        wires.strike()
        bench.wait(0.75)
        assert is_awake(bench)
    assert 75 <= woken <= 95


def test_needy_time_is_read_off_the_bombs_timer():
    for seed in range(99):
        bench = Bench(with_needy(KNOB, seed=seed, needy_time=50))
        next(iter(bench.game.bomb.solvable.values())).strike()
        bench.wait(1)
        if not is_awake(bench):
            return assert_changes_after(39, bench, is_awake)
    raise AssertionError("every first strike woke it")


@pytest.mark.parametrize(("name", "seconds"), [(VENT, 40), (CAPACITOR, 45)])
def test_reaching_zero_is_a_strike(name, seconds):
    bench = at_needy(name)
    assert_changes_after(seconds, bench, strikes)
    assert (strikes(bench), is_awake(bench)) == ([name], False)
    bench.wait(9.999)
    assert not is_awake(bench)
    bench.wait(30.001)
    assert is_awake(bench) == (name == VENT)


def test_strikes_at_one_instant_stop_at_the_last_one_allowed():
    bench = Bench(mission("Wires", *[VENT] * 4, needy_time=1))
    bench.wait(300)
    assert (strikes(bench), bench.game.seconds) == ([VENT] * 3, 41)


@pytest.mark.parametrize(
    ("prompt", "key", "seconds", "grade"),
    [("Vent", "Y", 2, "upkeep"), ("Detonate", "N", 1.5, "upkeep"), ("Detonate", "Y", 2, "strike")],
)
def test_the_vent_takes_a_moment_over_an_answer(prompt, key, seconds, grade):
    bench = vent_asking(prompt)
    assert grade_of(f"press the {key} key", bench) == grade
    assert_changes_after(seconds, bench, is_awake)
    assert bench.strikes == (grade == "strike")


def test_refusing_to_vent_only_wastes_time():
    bench = vent_asking("Vent")
    assert grade_of("press the N key", bench) == "neutral"
    bench.wait(1.5)
    assert grade_of("press the Y key", bench) == "neutral"
    assert_changes_after(3.3, bench, lambda bench: bench.scene.focus.look.lines)
    assert (bench.game.referee.correct_moves(), status(bench)["timer"], bench.strikes) == (("press the Y key",), 36, 0)


def test_the_lever_wins_time_back_only_while_it_is_held_in_view():
    bench = at_needy(CAPACITOR)
    bench.wait(40)
    assert grade_of("press the lever", bench) == "neutral"
    assert grade_of("hold the lever", bench) == "upkeep"
    readings = []
    for seconds in (0, 6, 20):
        bench.wait(seconds)
        readings.append(status(bench)["secondsUntilDischarge"])
    assert (readings, bench.strikes) == ([5, 36, 45], 0)
    bench.act("out")
    assert_changes_after(45, bench, strikes)


@pytest.mark.parametrize("rule_seed", [1, 1764])
def test_the_knob_is_judged_at_zero_just_as_the_manual_says(rule_seed):
    turns = {"at the": 0, "turn clockwise": 1, "away from": 2, "anticlockwise": 3}
    rows = re.findall(r"\| ([01 ]+) \| ([01 ]+) \| (.+) \|", built_in_manual(rule_seed, [KNOB]).texts[-2])
    table = {(a + b).replace(" ", ""): next(n for key, n in turns.items() if key in way) for a, b, way in rows}
    met = set()
    for seed in range(60):
        bench = at_needy(KNOB, seed=seed, rule_seed=rule_seed)
        look, is_wrong = bench.scene.focus.look, seed % 4 == 0
        met.add(lamps := "".join(look.lamps))
        for _ in range(CLOCKWISE.index(look.label) + table[lamps] + is_wrong):
            bench.touch("knob")
        assert_changes_after(40, bench, is_awake)
        assert bench.strikes == is_wrong
    assert len(met) == 8


def test_rule_seed_1764_has_its_own_knob_table():
    assert knob_positions(rule_set(1))["001011", "111101"] == "up"
    assert knob_positions(rule_set(1764))["111111", "010001"] == "left"


KNOB_LOOK = KnobLook(40, ("000000", "000000"), "up", "up")
LOOKS = {
    VENT: [
        VentLook(None, ()),
        *(VentLook(seconds, ("VENT?",)) for seconds in (40, 38, 30, 8)),
        *(VentLook(40, lines) for lines in (("DETONATE?",), ("VENT?", "Y"), ("VENT?", "N"), ("PRESSURE", "TOO HIGH"))),
    ],
    CAPACITOR: [
        *(CapacitorLook(seconds, is_held, False) for seconds, is_held in product((None, 45, 20, 1), (True, False))),
        CapacitorLook(None, False, True),
    ],
    KNOB: [
        *(replace(KNOB_LOOK, pointer=pointer, label=label) for pointer, label in product(CLOCKWISE, CLOCKWISE)),
        *(replace(KNOB_LOOK, lamps=lamps) for lamps in knob_positions(rule_set(1))),
    ],
}


@pytest.mark.parametrize("name", NEEDY_MODULE_IDS)
def test_every_look_can_be_told_apart_and_no_label_hides_a_change(name):
    scenes = [close_up(name, look) for look in LOOKS[name]]
    assert_all_differ(scenes)
    plain = np.array([np.asarray(picture(scene, (640, 480))) for scene in scenes])
    can_change = (plain != plain[0]).any(axis=0)
    for mark in targets_in(scenes[0]).marks().values():
        box = mark.label
        assert not can_change[round(box.top) : round(box.bottom), round(box.left) : round(box.right)].any()


@pytest.mark.parametrize("name", NEEDY_MODULE_IDS)
def test_the_first_correct_move_keeps_it_quiet_and_so_does_magic(name):
    spec = mission("Password", "Maze", "Memory", name, needy_time=3, time_limit=900)
    record = played(spec, *["right"] * 300)
    assert (record.outcome, record.final_state["strikes"]) == ("solved", [])
    assert {step.grade for step in record.steps[:-1]} == {"progress", "upkeep", "neutral"}
    assert diagnose(record).wasted_turns == 0
    bench = Bench(spec)
    bench.turn(*["magic"] * 60)
    assert (bench.state["isSolved"], bench.strikes) == (True, 0)


@pytest.mark.parametrize(("name", "words"), [(VENT, '"VENT?"'), (CAPACITOR, "lever, which is up"), (KNOB, "points up")])
def test_the_text_view_tells_of_it(name, words):
    bench = at_needy(name)
    assert words in in_words(bench.observe(with_view=True)).description
    bench.turn("out")
    face = in_words(bench.observe(with_view=True)).description
    assert re.search(rf"{name} module is in view, .* reads (37|42)\.\nMarks: .*[AB] = {name}", face)


def test_a_loss_is_put_down_to_the_needy_module_and_its_care_is_not_progress():
    ignored = played(with_needy(VENT, time_limit=600))
    assert (ignored.outcome, diagnose(ignored).loss_reason) == ("strikeout", "needy_strikes")
    assert [(module.module, module.strikes) for module in ignored.modules] == [("Wires", 0)]
    tended = played(with_needy(VENT, time_limit=30), "wait", "right", "right")
    assert (tended.steps[2].grade, diagnose(tended).loss_reason) == ("upkeep", "no_progress")


def test_a_blind_player_has_no_rate_for_it_and_suffers_its_strikes():
    quiet, loud = (chance_rates([with_needy(VENT, needy_time=s, time_step_size=30_000)]) for s in (3, 299)[::-1])
    assert quiet.keys() == loud.keys() == {"Wires"}
    assert loud["Wires"] < quiet["Wires"]


def by_reference(spec, clock="step", is_solo=False):
    participants = {}
    for role in ("defuser",) if is_solo else ("defuser", "expert"):
        terms = protocol(role).model_copy(update={"is_playing_alone": is_solo})
        observation = ObservationConfig(ImageDimensions(32, 24), with_view=True)
        participants[role] = reference_seat(terms, rule_set(spec.rule_seed)), terms, observation
    return asyncio.run(play_seats(Simulator(spec), participants, clock))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "terms"), [(CAPACITOR, {}), (KNOB, {}), (VENT, {"is_solo": True}), (CAPACITOR, {"clock": "model"})]
)
def test_reference_breaks_off_long_puzzles_in_time(name, terms):
    spec = mission("Simon", "Morse", "Password", name, seed=4, rule_seed=1764, needy_time=1, time_limit=900)
    record = by_reference(spec, **terms)
    assert (record.outcome, record.final_state["strikes"]) == ("solved", [])
    assert any(step.grade == "upkeep" for step in record.steps)


def test_reference_finds_one_on_a_face_that_has_nothing_else():
    specs = (mission("Password", CAPACITOR, seed=seed, needy_time=5) for seed in range(99))
    states = ((spec, Bench(spec).state) for spec in specs)
    spec = next(
        spec
        for spec, state in states
        if state["modules"][0]["onFront"] and state["timerModule"]["onFront"] > state["needyStatuses"][0]["onFront"]
    )
    record = by_reference(spec)
    assert (record.outcome, record.final_state["strikes"]) == ("solved", [])


@pytest.mark.slow
def test_the_shipped_suite_is_won_replayed_and_scored_without_its_needy_modules():
    assert cli("generate-missions", "needy").exit_code == 0
    assert set(load_missions("missions/needy")) == set(SuiteLock.from_lock_path().load_suite("needy-self-sync")[1])
    assert {by_reference(spec).outcome for spec in load_missions("missions/needy")} == {"solved"}
    stored_run(suites=["needy-self-sync"], players=["reference"], only={"modules": [VENT]})
    tables = gptnt_ray.load("run")
    assert tables.games.select("outcome", "strikes", "modules_solved").collect().rows() == [("solved", 0, 2)] * 2
    assert tables.modules.collect()["solved"].to_list() == [True] * 4
    rows = json.loads(cli("results", "run", "--by", "module", "--json").stdout)
    assert {(row["module"] in NEEDY_MODULE_IDS, row["rate"]) for row in rows} == {(False, 1)}
    assert cli("replay", "run").exit_code == 0


def test_a_built_in_manual_always_has_the_pages_of_its_suites_needy_modules(provider):
    write_player(provider)
    freeze_suite([with_needy(KNOB), mission("Maze", seed=1)])
    for only in (None, {"seeds": [1]}):
        plan = plan_of(suites=["mine"], only=only)
        [manual] = [setup.players["expert"].manual for setup in plan.resolved.values()]
        assert manual.digest == built_in_manual(1, [KNOB]).digest != built_in_manual(1).digest
        assert any("lacks NeedyKnob" in note for note in plan.notes())
    plan = plan_of(suites=["needy-self-sync"], only=None)
    [manual] = [setup.players["expert"].manual for setup in plan.resolved.values()]
    assert (sum(text.startswith("# Needy") for text in manual.texts), list(plan.notes())) == (3, [])
    assert not any(Layout(page).overflows for page in manual.pages)


def test_a_bomb_with_nothing_to_solve_is_refused():
    with pytest.raises(InputError, match="needy modules are never solved"):
        Simulator(mission(KNOB, VENT))
    write_suite([mission(KNOB)])
    assert "needy modules are never solved" in cli("suite", "freeze").stderr


def test_it_is_served_as_the_mod_serves_it(mod):
    with httpx2.Client(base_url=mod.address, trust_env=False) as client:
        assert len(client.get("/modules").json()) == 11
        client.get(f"/startMission?seed=1&timeLimit=90&components=Wires,{VENT}&optWidgets=2&needyTime=1")
        for path in ("/settimescale?value=1", "/setstepunit?value=45000", "/timestep", "/solve"):
            client.get(path)
        state = client.get("/state").json()
    assert (state["isSolved"], state["strikes"], state["needyStatuses"][0]["name"]) == (True, [VENT], VENT)

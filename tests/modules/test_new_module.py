import asyncio
import importlib
import pickle
import random
from dataclasses import replace
from unittest.mock import patch

import pytest

from gptnt_ray.config.errors import InputError
from gptnt_ray.modules import (
    Circle,
    Module,
    ModuleContractError,
    Page,
    Part,
    Skill,
    add_module_type,
    check_module_type,
    pressing,
)
from gptnt_ray.modules.contract import played_by_reference
from gptnt_ray.players import built_in_manual
from gptnt_ray.players import module_types as added
from gptnt_ray.players.reference.skills import SKILLS
from gptnt_ray.rules.manual.manual import EXTRA_PAGES, BuiltInManual, printed_at
from gptnt_ray.rules.rule_set import rule_set
from gptnt_ray.simulator.modules import MODULE_TYPES
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.usercode.constants import called_by_script
from mocks.projects import freeze_suite, plan_of, write, write_player
from tests.support.bench import Bench, done, mission
from tests.support.shared import ROOT


@pytest.fixture
def example(monkeypatch):
    """The example's file, with its type added for one test."""
    monkeypatch.syspath_prepend(ROOT / "examples")
    with patch.dict(MODULE_TYPES), patch.dict(EXTRA_PAGES), patch.dict(SKILLS), patch.dict(added._added):
        file = importlib.import_module("new_module")
        add_module_type(file.Tanks, file.PAGE, Skill(file.work, file.advise))
        yield file


def variant(example, **members):
    return type("Variant", (example.Tanks,), {"name": "Variant", **members})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["BigButton", "Memory", "Simon"])
def test_types_that_are_held_move_or_blink_keep_the_contract(name):
    check_module_type(MODULE_TYPES[name], seeds=2)


def test_an_added_type_is_played_beside_the_others(example):
    play = asyncio.run(played_by_reference(mission("Tanks", "Wires", "NeedyKnob")))
    assert (play.outcome, play.final_state["strikes"]) == ("solved", [])
    assert [(module.module, module.solved) for module in play.modules] == [("Tanks", True), ("Wires", True)]


def test_a_state_keeps_the_values_that_a_module_gave_at_the_time(example):
    presses = []
    add_module_type(variant(example, fields=lambda self: {"presses": presses}), example.PAGE)
    state = done(Simulator(mission("Variant")).state())
    presses.append(1)
    assert state["modules"][0]["presses"] == []


def test_a_second_import_for_comparing_values_adds_no_type(example, monkeypatch):
    adding = "add_module_type(Mine, PAGE)"
    write("mine.py", f"from new_module import *\nclass Mine(Tanks): name = 'Mine'\nWORDS = []\n{adding}")
    monkeypatch.syspath_prepend(".")
    mine = importlib.import_module("mine")
    mine.WORDS.append("a")
    with called_by_script(), pytest.raises(InputError, match=r"mine\.WORDS is not what"):
        added.pack_module_types(["Mine"])[0].check_is_as_written()
    assert MODULE_TYPES["Mine"] is mine.Mine


def test_adding_again_changes_nothing_and_definitions_pickle(example):
    before = added.added_module_types()
    for each in pickle.loads(pickle.dumps(before)):
        add_module_type(*each)
    assert added.added_module_types() == before == ((example.Tanks, example.PAGE, (example.work, example.advise)),)


def test_a_redefined_class_is_drawn_afresh(example):
    frames = set()
    for members in ({}, {"paint": staticmethod(lambda canvas, look: None)}):
        add_module_type(variant(example, **members), example.PAGE)
        frames.add(Bench(mission("Variant")).observe().frames)
    assert len(frames) == 2


@pytest.mark.slow
def test_only_a_manual_for_its_missions_has_its_page(example, provider):
    write_player(provider)
    freeze_suite([mission("Tanks")])
    [setup] = plan_of(suites=["mine"], only=None).resolved.values()
    manual = setup.players["expert"].manual
    assert manual.texts == built_in_manual(1, ["Tanks"]).texts
    assert set(manual.texts) - set(built_in_manual(1).texts) == {example.PAGE.text}


def test_a_manual_with_its_page_is_not_printed_by_a_process_that_lacks_it(example):
    manual = BuiltInManual(rule_set(1), ("Tanks",))
    printed = printed_at(manual, (48, 64), elsewhere=lambda _: pytest.fail("It was sent away."))
    assert [page.text for page in printed.pages] == [example.PAGE.text]


def test_without_a_skill_reference_stops_and_is_not_scored(example):
    add_module_type(example.Tanks, example.PAGE)
    play = asyncio.run(played_by_reference(mission("Tanks")))
    assert (play.outcome, play.failure.remedy) == (None, "stop")
    assert "no skill for Tanks" in play.failure.message


def test_bad_definitions_are_refused_whole(example):
    page = example.PAGE
    for arguments, problem in [
        (("Tanks", page), "not a subclass of Module"),
        ((type("Bare", (Module,), {"name": "Bare"}), page), "Bare lacks deal, fields, look"),
        ((variant(example, name="Two-Tanks"), page), "letters or digits"),
        ((variant(example, name="wires"), page), "'Wires' is taken"),
        ((variant(example, name="Tanks"), page), "'Tanks' is taken"),
        ((variant(example), Page("Tanks", "Press one.")), "page must be a Page"),
        ((variant(example), page, example.work), r"Skill\(work, advise\)"),
    ]:
        with pytest.raises(InputError, match=problem):
            add_module_type(*arguments)
    assert [each.module for each in added.added_module_types()] == [example.Tanks]
    with pytest.raises(InputError, match="has not been added"):
        check_module_type(variant(example))


@pytest.mark.slow
def test_the_check_names_each_kind_of_fault(example):
    tanks, chance = example.Tanks, random.Random(0)
    with_part = lambda part: staticmethod(lambda look: [*tanks.parts(look), part])  # noqa: E731
    for members, problem in [
        ({"deal": lambda self, r: tanks.deal(self, type(r)(chance.randrange(999)))}, "two different games"),
        ({"deal": lambda self, r: tanks.deal(self, type(r)(1))}, "deal the same puzzle"),
        ({"press": lambda self, part: self.strike()}, "seed 0: the right move 'press the .* gave a strike"),
        ({"press": lambda self, part: None}, "did not solve it"),
        ({"press": lambda self, part: self.judge({self.answer: True}[part])}, "KeyError"),
        ({"right_moves": lambda self: []}, "is empty"),
        ({"right_moves": lambda self: [pressing("tap")]}, "names 'tap'"),
        ({"look": lambda self: replace(self.shown, levels=list(self.shown.levels))}, "must be hashable"),
        ({"fields": lambda self: {"levels": {1, 2}}}, "must be JSON"),
        ({"fields": lambda self: {"levels": (1, 2)}}, "changes when it is stored"),
        ({"fields": lambda self: {"index": 1}}, "may not set"),
        ({"parts": with_part(Part("far", Circle((200, 200), 5)))}, "'far' cannot be clicked"),
        ({"parts": with_part(Part("left valve", Circle((9, 9), 5)))}, "share a name"),
        ({"paint": staticmethod(lambda canvas, look: None)}, "painted alike"),
    ]:
        add_module_type(broken := variant(example, **members), example.PAGE)
        with pytest.raises(ModuleContractError, match=problem):
            check_module_type(broken, seeds=4)
    add_module_type(tanks, example.PAGE, Skill(example.work, lambda message, desk: "Press the left valve."))
    with pytest.raises(ModuleContractError, match="reference must win"):
        check_module_type(tanks)

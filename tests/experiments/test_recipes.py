from pathlib import Path

import pytest
import yaml

from gptnt_ray.experiments import load_missions
from gptnt_ray.experiments.official import is_official
from mocks.projects import cli, freeze_suite, plan_of, write
from tests.docs.pages import blocks
from tests.support.bench import mission
from tests.support.shared import ROOT

OTHERS = ["BigButton", "Keypad", "Maze", "Memory", "Morse", "Password", "Simon", "Venn", "WhosOnFirst", "WireSequence"]
NEEDY = ["NeedyCapacitor", "NeedyKnob", "NeedyVentGas"]


def generate(name="mine", like="single_module", **keys):
    """Generate a shipped recipe's Wires missions, with these keys changed."""
    recipe = yaml.safe_load((ROOT / f"missions/recipes/{like}.yaml").read_text())
    recipe["generator"] |= keys
    recipe["generator"]["config"]["excluded_modules"] = OTHERS + NEEDY
    write(f"missions/recipes/{name}.yaml", yaml.safe_dump(recipe))
    return cli("generate-missions", name)


def seeds(name="mine"):
    return {each.seed for each in load_missions(f"missions/{name}")}


def test_a_recipe_that_meets_official_bombs_says_so_and_can_leave_them_out():
    met = generate("all", num_seeds_per_mission=14)
    assert "Official bombs among them: 10." in met.stderr
    assert "`leave_out: official`" in met.stderr
    avoided = generate(num_seeds_per_mission=14, leave_out="official")
    assert (avoided.exit_code, avoided.stderr) == (0, "")
    assert seeds() == {each.seed for each in load_missions("missions/all") if not is_official(each)}


def test_a_stated_range_gives_distinct_seeds_and_skips_the_suites_that_are_left_out():
    freeze_suite([mission("Maze", seed=233)], name="held")
    generate(seed_range=[230, 235], num_seeds_per_mission=3, leave_out=["held", "single-self-sync", "needy-self-sync"])
    assert seeds() == {230, 231, 235}


def test_a_set_with_a_stated_range_can_grow_in_its_folder():
    generate(like="training", num_seeds_per_mission=3)
    first = seeds()
    assert generate(like="training", num_seeds_per_mission=5).exit_code == 0
    assert first < seeds()


def test_the_training_recipe_becomes_a_suite_as_the_docs_say():
    generate("training", like="training", num_seeds_per_mission=2)
    [suite] = [each for each in blocks("docs/guides/train.md") if each.file_name == "configs/suites/training.yaml"]
    write(suite.file_name, suite.text)
    assert cli("suite", "freeze").exit_code == 0
    specs = plan_of(suites=["training"], players=["reference"], only={}).specs
    assert {spec.mission_spec.seed for spec in specs} == seeds("training")
    assert {(spec.mission_spec.time_limit, spec.mission_spec.rule_seed) for spec in specs} == {(81, 1764)}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed_range": "1000-2000"}, "seed_range: expected the lowest and the highest seed"),
        ({"seed_range": [2000, 1000]}, "seed_range: give the lowest seed first"),
        ({"seed_range": [0, 2**31]}, "seed_range.1: Input should be less than 2147483648"),
        ({"seed_range": [230, 239], "leave_out": "official"}, "seed_range: it has 8 seeds to draw from"),
        ({"leave_out": "oficial"}, "leave_out: unknown suite 'oficial'. Did you mean 'official'?"),
        ({"leave_out": "official"}, "leave_out: no mission is left"),
    ],
)
def test_a_bad_recipe_is_refused_and_writes_nothing(keys, message):
    result = generate(**keys)
    assert result.exit_code == 2
    assert f"mine.yaml: generator.{message}" in result.stderr
    assert not Path("missions/mine").exists()

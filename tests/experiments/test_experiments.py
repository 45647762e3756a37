from pathlib import Path

import pytest

from gptnt_ray.compat.v1 import v1_suite_digest
from gptnt_ray.config.digest import digest
from gptnt_ray.experiments import (
    ExperimentGenerator,
    ExperimentSpec,
    KtaneMissionSpec,
    MissionGenerator,
    MissionGeneratorConfig,
    Pairing,
    PairingGenerator,
    SuiteIdentity,
    SuiteLock,
    SuiteNotFrozenError,
    load_missions,
)
from gptnt_ray.experiments.freezing import freeze, read_suite
from gptnt_ray.experiments.manual_profile import VANILLA
from mocks.projects import cli, freeze_suite, plan_of, write, write_suite
from tests.support.bench import mission
from tests.support.shared import DATA, ROOT, needs_shared_data

PUBLISHED = {
    "multi-self-async": ("6e3d2c07834aa98a1d91f167e79f9621", "a950795f73b0a82c55c2bdc792ab5dae"),
    "multi-self-sync": ("e11696124eb3f31712f2842ab1f34774", "60442c8584914bb230f452902f952e52"),
    "single-pairwise-sync": ("50e9195fe49d8e1283f74314653fb1a8", "c121afcee9fa4b82f5b23bfa89aa271c"),
    "single-parametric-sync": ("d26478e55595465a0d4d647ae78acc28", "82ae6c66d3d504b07ce7cd55798d6fb6"),
    "single-self-async": ("00329c9ca571735b946646bc14333e8e", "9b17d149f2f1a5359978405f666878c0"),
    "single-solo-player-sync": ("5aaea4c4de6efe4ba2eaa39d340e5828", "baccbf8ffde877f56f3c61a24ac9ba48"),
}
FIRST_PUBLISHED = {
    "multi-self-async": "a02fed7179d4fd142d34324d720468ba",
    "multi-self-sync": "365784c76589a9c1a2b6f1708f068e92",
    "single-pairwise-sync": "ecb690fb90927c540b3940afc0c458d0",
    "single-parametric-sync": "5460034434039828c73292f7f3fc5867",
    "single-self-async": "a47edcc5dece4e117f0e7a145ed197c5",
    "single-solo-player-sync": "125050b2dc2695dcc0fd887c2d1ad2eb",
}


def test_small_vectors():
    wires = mission("Wires", time_limit=81)
    assert digest({"b": 1.0, "a": [None, "é"]}) == "892301726af736aa9143ce38dfe1f081"
    assert wires.digest == "2cf2663c88cd9b368b51b8931eb992e2"
    assert wires.model_copy(update={"rule_seed": 1764}).digest == "e1cf8b1efc47ce0c3306825b2ee859b2"
    assert (
        KtaneMissionSpec(seed=234, timeLimit=81, components="Wires", optWidgets=2, isFront=True, timeScale=1) == wires
    )


@pytest.mark.parametrize("name", PUBLISHED)
def test_official_suites_have_the_published_digests(name):
    lock = SuiteLock.from_lock_path()
    assert tuple(lock.select_entry(name, revision).suite_digest for revision in (1, 2)) == PUBLISHED[name]
    assert lock.select_entry(name).revision == 2
    suite, missions = lock.load_suite(name, 1)
    at_their_path = suite.model_copy(update={"missions_path": "configs" / suite.missions_path})
    assert v1_suite_digest(at_their_path, missions) == FIRST_PUBLISHED[name]
    assert suite.manual_profile == VANILLA


def test_the_steps_of_the_first_digest():
    steps = ["1f2ca6b708a874d41370d36c19360f3d", "2685266a5bb1680feae7ff0ce86a83dc"]
    suite, missions = SuiteLock.from_lock_path().load_suite("multi-self-sync", 1)
    at_their_path = suite.model_copy(update={"missions_path": "configs" / suite.missions_path})
    assert v1_suite_digest(at_their_path, missions) == digest(steps)


def test_one_wires_sync_ships():
    suite, [wires] = SuiteLock.from_lock_path().load_suite("one-wires-sync")
    assert (suite.revision, wires.mission_key) == (1, "845|1|Wires")
    assert suite.digest == suite.suite_digest == "652fa79d3d7d320dfcde0a97014f097e"


def test_the_single_module_set_has_the_published_seeds_widgets_and_limits():
    published = {
        798: "32242251222",
        960: "21552511412",
        337: "21223435543",
        286: "23244152345",
        813: "32534132152",
        845: "23132521533",
        563: "21153544521",
        234: "35231252532",
        849: "54421221551",
        561: "24144144242",
    }
    config = MissionGeneratorConfig(
        time_limit=None,
        allow_back_placement=False,
        n_modules_min=1,
        n_modules_max=1,
        sample_from_modules=False,
        allow_repeat_module=False,
    )
    made = list(MissionGenerator(config=config, num_seeds_per_mission=10, seed=10).generate())
    assert [(m.seed, m.optional_widgets) for m in made] == [(s, int(n)) for s, row in published.items() for n in row]
    assert [m.time_limit for m in made[:11]] == [144, 90, 183, 105, 144, 231, 135, 126, 93, 135, 81]


@pytest.mark.slow
def test_the_shipped_lock_is_what_our_freezer_makes_of_the_shipped_files():
    current = [read_suite(path) for path in sorted((ROOT / "configs/suites").glob("*.yaml"))]
    first = [suite.model_copy(update={"revision": 1, "manual_rule_seed": 1}) for suite in current]
    made, shipped = freeze(SuiteLock(version=3), first + current).lock, SuiteLock.from_lock_path()
    stamps = {"suites": {"__all__": {"frozen_at", "gptnt_version"}}}
    assert made.model_dump(exclude=stamps) == shipped.model_dump(exclude=stamps)


def test_the_shipped_missions_are_what_our_generator_makes():
    assert cli("generate-missions", "single_module").exit_code == 0
    made = load_missions("missions/single_module")
    assert len(made) == 110
    assert made == load_missions(ROOT / "missions/single_module")
    write("missions/single_module/Wires-1.json", mission("Wires", seed=1).model_dump_json())
    assert "such as Wires-1.json" in cli("generate-missions", "single_module").stderr


@needs_shared_data
@pytest.mark.parametrize("name", ["single_module", "multiple_module_n"])
def test_the_shipped_missions_are_gptnts(name):
    assert set(load_missions(ROOT / "missions" / name)) == set(load_missions(DATA / "gptnt/v1/configs/missions" / name))


@needs_shared_data
def test_gptnts_own_lock_loads():
    suite, missions = SuiteLock.from_lock_path(DATA / "gptnt/v2/locks/multi-self-sync_2.lock").load_suite(
        "multi-self-sync"
    )
    assert suite.digest_for(missions) == PUBLISHED["multi-self-sync"][1]


def sampled(low, high):
    config = MissionGeneratorConfig(
        time_limit=None,
        allow_back_placement=True,
        n_modules_min=low,
        n_modules_max=high,
        sample_from_modules=True,
        allow_repeat_module=False,
    )
    return [
        (m.seed, m.components, m.time_limit, m.optional_widgets) for m in MissionGenerator(config=config).generate()
    ]


def test_sampling_draws_as_gptnt_does():
    assert sampled(2, 4) == [
        (180, ["Password", "Simon"], 321, 3),
        (796, ["Venn", "Morse"], 225, 2),
        (689, ["Keypad", "Password"], 276, 1),
    ]
    assert [len(components) for _, components, _, _ in sampled(1, 1)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("pairing_type", "pairs"),
    [
        ("with_self", "aa bb cc"),
        ("pairwise", "aa ab ac ba bb bc ca cb cc"),
        ("no_expert", "a b c"),
        ("with_best_defuser", "ba bc"),
        ("with_best_expert", "ab cb"),
    ],
)
def test_pairings(pairing_type, pairs):
    generator = PairingGenerator(pairing_type=pairing_type, all_players=["a", "b", "c"], best_model="b")
    assert " ".join(defuser + (expert or "") for defuser, expert in generator.generate()) == pairs


def test_an_anchored_pairing_needs_its_anchor():
    with pytest.raises(ValueError, match="best_model"):
        PairingGenerator(pairing_type="with_best_expert", all_players=["a"])
    freeze_suite([mission("Wires")], pairing="with_best_expert")
    write("configs/anchors.yaml", {"best_expert": "test-expert"})
    keys = {"suites": ["mine"], "players": ["reference", "test-expert"]}
    for anchors, pair in (
        ({}, ("reference", "test-expert")),
        ({"best_expert": "reference"}, ("test-expert", "reference")),
    ):
        assert [(g.setup.defuser, g.setup.expert) for g in plan_of(**keys, anchors=anchors).games.values()] == [pair]


def test_specs_have_gptnts_names_and_order():
    suite, missions = SuiteLock.from_lock_path().load_suite("multi-self-sync")
    generator = ExperimentGenerator(
        mission_set=suite.mission_set,
        suite_name=suite.name,
        suite_revision=suite.revision,
        suite_digest=suite.digest_for(missions),
        manual_profile=suite.manual_profile,
        defuser_protocol=suite.defuser_protocol,
        expert_protocol=suite.expert_protocol,
        attempts_per_mission=2,
    )
    specs = list(generator.generate(iter(missions), iter([Pairing("a", "a"), Pairing("b", "b")])))
    assert specs[0].attempt_name == (
        "multi-self-sync[rev2]_multiple_module_n_sync_Keypad-Maze-Password-WireSequence_1028_1764"
        "_(defuser=a--expert=a)_attempt1"
    )
    assert specs[0].fingerprint == "afe1ba6bb4c7584f7f4e1d7bd1bb6fdc"
    assert [(s.mission_spec.seed, s.defuser_name, s.attempt) for s in specs[1:5]] == [
        *[(1028, "a", 2), (1028, "b", 1), (1028, "b", 2)],
        (110, "a", 1),
    ]
    assert ExperimentSpec.model_validate_json(specs[0].model_dump_json()) == specs[0]


def test_what_suites_and_specs_derive():
    suite, missions = SuiteLock.from_lock_path().load_suite("multi-self-sync", 1)
    assert suite.mission_keys[:2] == ["1028|1|Keypad,Maze,Password,WireSequence", "110|1|Keypad,Maze,Wires"]
    assert [each.seed for each in missions if each.requires_multiple_images_per_observation] == [337, 412, 851, 990]
    assert SuiteIdentity(suite_name="a", suite_revision=2, suite_digest=suite.digest).target == "a@2"
    asking = suite.expert_protocol.model_copy(update={"receive_feedback_after_action": True})
    terms = {"mission_set": "s", "suite_name": "a", "suite_revision": 1, "defuser_protocol": suite.defuser_protocol}
    pairings = [Pairing("a", "b"), Pairing("a", None)]
    pair, alone = ExperimentGenerator(**terms, expert_protocol=asking).generate(missions[:1], pairings)
    assert [spec.get_player_protocol("expert") for spec in (pair, alone)] == [asking, None]
    assert [spec.some_player_wants_feedback for spec in (pair, alone)] == [True, False]
    with pytest.raises(ValueError, match="no expert_protocol"):
        list(ExperimentGenerator(**terms, expert_protocol={}).generate(missions, pairings))


def test_specs_without_a_digest_have_the_first_releases_names():
    suite, missions = SuiteLock.from_lock_path().load_suite("multi-self-sync", 1)
    generator = ExperimentGenerator(
        mission_set=suite.mission_set,
        suite_name=suite.name,
        suite_revision=1,
        defuser_protocol=suite.defuser_protocol,
        expert_protocol=suite.expert_protocol,
    )
    spec, twice = generator.generate([missions[0], mission("Wires", "Wires")], [Pairing("a", "a")])
    assert spec.attempt_name == (
        "multi-self-sync[rev1]_multiple_module_n_sync_Keypad-Maze-Password-WireSequence_1028"
        "_(defuser=a--expert=a)_attempt1"
    )
    assert spec.fingerprint == "295c2dd0cfd376d721f72293fbac6e9a"
    assert "_sync_Wires_234_(" in twice.experiment_name
    assert ExperimentSpec.model_validate_json(spec.model_dump_json()) == spec
    with pytest.raises(ValueError, match="suite_digest is required"):
        list(generator.generate([mission("Wires", rule_seed=1764)], [Pairing("a", "a")]))


def test_an_edited_lock_is_refused():
    SuiteLock.from_lock_path().snapshot("multi-self-sync", 1).dump_to_path("suite.lock")
    text = Path("suite.lock").read_text()
    assert len(SuiteLock.from_lock_path("suite.lock").missions) == 10
    for old, new in (("timeLimit = 180", "timeLimit = 999"), ("include_manual = false", "include_manual = true")):
        with pytest.raises(ValueError, match="edited"):
            SuiteLock.from_lock_path(write("edited.lock", text.replace(old, new)))
    with pytest.raises(SuiteNotFrozenError):
        SuiteLock.from_lock_path("absent.lock")


def test_freezing_only_appends_to_the_projects_own_lock():
    write_suite([mission("Wires")])
    assert cli("suite", "freeze", "--check").exit_code == 1
    assert not Path("lockfiles").exists()
    assert "append" in cli("suite", "freeze").stdout
    frozen = Path("lockfiles/suites.lock").read_bytes()
    assert cli("suite", "freeze", "--check").exit_code == 0

    write_suite([mission("Wires", time_limit=10)])
    write_suite([mission("Maze"), mission("Maze")], name="doubled")
    write_suite([mission("Maze")], name="sound")
    result = cli("suite", "freeze")
    assert (result.exit_code, Path("lockfiles/suites.lock").read_bytes()) == (1, frozen)
    assert "digest_mismatch" in result.stdout
    assert "duplicate_keys" in result.stdout
    plan = plan_of(suites=["mine", "single-self-sync"], players=["reference"])
    assert [game.mission.time_limit for game in plan.games.values()] == [300, 81]

"""Players in GPTNT's layout, on small files of our own."""

import pytest
import yaml
from omegaconf import OmegaConf

from gptnt_ray.config.errors import InputError
from gptnt_ray.players.profile import find_profile, read_profile
from mocks.projects import KEY, play_here, write, write_player
from tests.support.shared import ROOT

HANDLER = "observation_handler"
PAINTER = f"{HANDLER}.set_of_marks_painter"
WIRING = {
    "_target_": "gptnt.interactive.services.player.service.PlayerService",
    "identity._target_": "gptnt.players.specification.PlayerIdentity",
    "capabilities.model_settings._target_": "gptnt.players.model_settings.fingerprint_model_settings",
    "capabilities.model_settings.settings": "${player.action_predictor.agent.model_settings}",
    "action_predictor.capabilities": "${player.capabilities}",
    "experiment_recorder._target_": "gptnt.experiments.recorder.local.ExperimentPlayerRecorder",
    "redis._recursive_": False,
    f"{HANDLER}.image_resizer.target_width": "${oc.decode:${oc.env:KTANE_GAME_WIDTH,'640'}}",
    f"{PAINTER}.mark_type": "alphabet",
    f"{PAINTER}.annotation_text_params.font_scale": "0.7",
}


def edit(path, changes, under=""):
    config = OmegaConf.load(path)
    for key, value in changes.items():
        OmegaConf.update(config, f"{under}{key}", value)
    OmegaConf.save(config, path)


@pytest.fixture
def player(provider):
    edit(write("configs/player.yaml", (ROOT / "configs/player.yaml").read_text()), WIRING, under="player.")
    return write_player(provider)


def profile(name="mock", provider=None):
    return read_profile(find_profile(name, provider))


def test_the_wiring_changes_nothing_and_needs_no_note(player, project):
    edit(player, {"action_predictor.agent.model_settings.extra_headers": {"X-Pass": "${oc.env:NOT_SET}"}})
    theirs = profile()
    assert profile("qwen3-5-27b").capabilities.image_dimensions.width == 504
    (project / "configs/player.yaml").unlink()
    assert (theirs.capabilities, theirs.model_identity) == (profile().capabilities, profile().model_identity)
    assert theirs.notes == ()


def test_gptnts_resolvers(player):
    stated = {"budget": "${gptnt.floor_mul:1001,0.85}", "same": "${gptnt.eq:a,a}", "other": "${gptnt.eq:a,b}"}
    edit(player, {"action_predictor.agent.model_settings.extra_body": stated})
    assert profile().capabilities.model_settings["extra_body"] == {"budget": 850, "same": True, "other": False}


def test_normalised_without_a_scale_means_1000(player):
    edit(player, {"capabilities.coordinate_mode": "normalised"})
    assert profile().capabilities.coordinate_scale == 1000
    edit(player, {"capabilities.coordinate_scale": 100})
    assert profile().capabilities.coordinate_scale == 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({f"{PAINTER}.mark_type": "number"}, "mark_type: only 'alphabet' is supported, found 'number'"),
        ({f"{PAINTER}.mask_drawing_params.bw_outside_mask": True}, "bw_outside_mask: only False"),
        ({f"{PAINTER}.add_label": False}, "Did you mean '.*add_labels'"),
        ({PAINTER: None}, "always shown marks"),
        ({f"{HANDLER}.image_resizer.target_width": 320}, "target_width: it is 320, but .*width is 640"),
        ({"capabilities.image_dimensions": {"width": 448, "height": 448}}, "it is 640, but .*width is 448"),
        ({f"{HANDLER}.interaction_location_method": "coordinates"}, "only 'set-of-marks'"),
        ({"nobf_generator._target_": "lab.Scolder"}, "lab.Scolder cannot take the place"),
        ({"action_predictor._target_": "lab.Voter"}, "lab.Voter cannot take the place"),
        ({"action_predictor.capabilities": "${player.identity}"}, "action_predictor.capabilities: it must be"),
        ({"capabilities._target_": "lab.Capabilities"}, "lab.Capabilities cannot be used"),
        ({"action_predictor.agent.model._target_": "gptnt.x.DumyExpertModel"}, "Did you mean 'DummyExpertModel'"),
        ({"defaults": ["_self_", {"provider": "vlm"}]}, "defaults: unknown provider 'vlm'. Did you mean 'vllm'"),
    ],
)
def test_a_setting_that_would_move_a_score_is_refused(player, changes, words):
    edit(player, changes)
    with pytest.raises(InputError, match=f"mock.yaml: .*{words}"):
        profile()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {
                "experiment_recorder._target_": "gptnt.experiments.recorder.wandb.WandbExperimentPlayerRecorder",
                "experiment_recorder.wandb_init_kwargs.entity": "${oc.env:NOT_SET}",
            },
            "WandbExperimentPlayerRecorder, wandb_init_kwargs) is not used",
        ),
        ({"redis.host": "${oc.env:NOT_SET}"}, "redis is not used"),
        ({"capabilities.usage_limits.request_limit": 3}, "usage_limits.request_limit is not used"),
        (
            {"capabilities.interaction_location_method": "coordinates", f"{PAINTER}.mark_type": "number"},
            "mark_type is not used",
        ),
        ({"identity.url": "???"}, "identity lacks url"),
    ],
)
def test_any_other_is_named_in_a_note(player, changes, words):
    edit(player, changes)
    [note] = profile().notes
    assert note.startswith("configs/player/mock.yaml: ")
    assert words in note


@pytest.mark.slow
def test_a_players_usual_provider_gives_way_to_the_manifests(player):
    for name in ("usual", "other"):
        write(f"configs/player/provider/{name}.yaml", {"provider": {"base_url": f"http://127.0.0.1:9/{name}"}})
    player.write_text(f"defaults:\n  - _self_\n  - provider: usual\n{player.read_text()}")
    write("configs/player/heir.yaml", {"defaults": ["mock", "_self_"], "capabilities": {"player_name": "heir"}})
    for name, provider, used in (("mock", None, "usual"), ("mock", "other", "other"), ("heir", None, "usual")):
        assert profile(name, provider).model.agent["model"]["provider"]["base_url"].endswith(used)


@pytest.mark.slow
def test_a_dotted_name_plays_itself_as_one_copy_through_gptnts_http_client(player, provider):
    client = {"_target_": "gptnt.common.base_client.cached_retrying_async_http_client", "provider": "x", "timeout": 7}
    write_player(provider, "mock-5.2", model={"provider": {"http_client": client, "api_key": KEY}})
    assert profile("mock-5.2").model.build_agent().model.client.timeout.read == 7
    keys = {"players": [{"player": "mock-5.2", "count": 1}], "observability": yaml.safe_load("off")}
    [record] = play_here(**keys)
    assert {step.role for step in record.steps} == {"defuser", "expert"}
    assert len(provider.requests) == len(record.steps)


@pytest.mark.parametrize("module", ["players.http_client", "anywhere"])
def test_the_http_client_is_found_under_the_path_that_an_earlier_release_stored(player, provider, module):
    client = {"_target_": f"gptnt_ray.{module}.http_client", "timeout": 7}
    write_player(provider, model={"provider": {"http_client": client}})
    assert profile().model.build_agent().model.client.timeout.read == 7


def test_gptnts_offline_models_are_ours(player):
    model = {"_target_": "gptnt.players.dummy_models.MagicDefuserModel"}
    stated = yaml.safe_load(player.read_text())
    write(player, stated | {"action_predictor": {"agent": {"model": model}}})
    assert profile().model_identity == profile("test-oracle").model_identity
    assert profile().model.build_agent().model.model_name == "MagicDefuserModel"

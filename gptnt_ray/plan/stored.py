"""Find the suite that a stored game was played on, so that other players can be seated in it."""

from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.lock import SuiteNotFrozenError
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.results.records import StoredGame


def spec_of(game: StoredGame) -> tuple[ExperimentSpec, list[KtaneMissionSpec]]:
    """Give a game's spec, and all the missions of its suite."""
    setup, lock = game.setup, visible_suites()
    try:
        suite, missions = lock.load_suite(setup.suite, setup.suite_revision)
    except SuiteNotFrozenError as error:
        raise InputError(f"{error} Do this in the project folder that the game was played in.") from None
    if lock.select_entry(suite.name, suite.revision).suite_digest != setup.suite_digest:
        raise InputError(f"{suite.name}@{suite.revision} here is not the suite that this game was played on.")
    spec = ExperimentSpec(
        mission_spec=game.mission,
        mission_set=suite.mission_set,
        suite_name=suite.name,
        suite_revision=suite.revision,
        suite_digest=setup.suite_digest,
        manual_profile=suite.manual_profile,
        defuser_protocol=suite.defuser_protocol,
        defuser_name=setup.defuser,
        expert_protocol=suite.expert_protocol if setup.expert else None,
        expert_name=setup.expert,
    )
    return spec, missions

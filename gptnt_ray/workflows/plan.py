"""From a manifest to games. Everything that can be checked for free is checked here, before Ray starts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from gptnt_ray.cluster.orders import GameOrder
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.lock import SuiteLock, SuiteNotFrozenError
from gptnt_ray.experiments.manifest import SuiteSelector
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.pairing import Pairing, PairingGenerator
from gptnt_ray.experiments.spec import ExperimentGenerator, ExperimentSpec
from gptnt_ray.experiments.suite import Suite
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.project.errors import unknown
from gptnt_ray.project.limits import check_count
from gptnt_ray.project.lookup import config_files
from gptnt_ray.results.stored import PlannedGame, PlannedSetup
from gptnt_ray.rules.manual.manual import Manual
from gptnt_ray.workflows.briefing import Briefing
from gptnt_ray.workflows.casting import Cast, cast_for
from gptnt_ray.workflows.game_checks import check_game_settings, check_missions
from gptnt_ray.workflows.roster import Roster, anchor_for, read_roster, stated_pairings


@dataclass
class Plan:
    file: ManifestFile
    roster: Roster
    briefing: Briefing
    games: dict[str, PlannedGame] = field(default_factory=dict)
    casts: dict[str, Cast] = field(default_factory=dict)
    """By setup id."""
    specs: dict[str, ExperimentSpec] = field(default_factory=dict)
    """By game id."""
    manuals: dict[str, Manual] = field(default_factory=dict)

    def order(self, game: PlannedGame) -> GameOrder:
        cast = self.casts[game.setup.setup_id]
        return GameOrder(game.game_id, game.setup.setup_id, game.mission, cast.seats, cast.clock, cast.latency)

    def setups(self) -> list[PlannedSetup]:
        planned = {
            key: PlannedSetup(setup=c.setup, ingredients=c.ingredients, game_ids=[]) for key, c in self.casts.items()
        }
        for game in self.games.values():
            planned[game.setup.setup_id].game_ids.append(game.game_id)
        return list(planned.values())

    def notes(self) -> Iterator[str]:
        """What the user should know, though it does not stop the run."""
        manifest = self.file.manifest
        yield from self.briefing.notes
        seated = {seat.player for cast in self.casts.values() for seat in cast.seats.values()}
        for name, entry in self.roster.items():
            yield from entry.profile.notes
            if name not in seated:
                yield f"{name} is on the roster, but in no game."
            elif entry.profile.is_model and not entry.profile.capabilities.tokens_per_image:
                yield f"{name} counts pictures as free. Run: gptnt-ray measure-tokens-per-image {entry.stem}"
        if manifest.displays and (manifest.game.backend == "simulator" or manifest.game.address):
            yield "displays is not used: only a real game that we launch needs one."
        if manifest.game.label == "ktane" and manifest.game.path is None:
            yield "Without game.path, we cannot check that no Rule Seed Modifier runs beside an old GPTNT mod."
        if manifest.serving and any(cast.clock == "model" for cast in self.casts.values()):
            yield "On the model clock, queueing in your own servers costs the bomb time. clock: tokens is immune."
        if manifest.observability == "full":
            yield "observability is not used: there is no tracing. Every turn is in steps.parquet."


def make_plan(file: ManifestFile) -> Plan:
    if file.manifest.source != "local":
        raise file.error("source", "wandb is not supported. Use local: finished games are found in the run folder.")
    lock = visible_suites()
    suites = [_load(lock, selector, file, f"suites.{n}") for n, selector in enumerate(file.manifest.suites)]
    _check_only(file, [mission for _, missions in suites for mission in missions])
    plan = Plan(file, read_roster(file), Briefing(file))
    check_game_settings(file, plan.roster)
    _check_size(plan, suites)
    for index, (suite, missions) in enumerate(suites):
        chosen, digest = file.manifest.only.select(missions), lock.select_entry(suite.name, suite.revision).suite_digest
        specs = _generated(plan, suite, digest, chosen) if file.specs is None else _given(plan, suite, chosen)
        _add_suite(plan, suite, list(specs), f"suites.{index}")
    if not plan.games:
        raise file.error("players", "these suites pair an anchor with other players, and the roster has no others.")
    return plan


def _load(
    lock: SuiteLock, selector: SuiteSelector, file: ManifestFile, place: str
) -> tuple[Suite, list[KtaneMissionSpec]]:
    try:
        return lock.load_suite(selector.name, selector.revision)
    except SuiteNotFrozenError as error:
        is_unfrozen = selector.name in config_files("suites").keys() - {entry.name for entry in lock.suites}
        problem = f"{selector.name!r} is not frozen yet. Run: gptnt-ray suite freeze" if is_unfrozen else error
        raise file.error(place, problem) from None


def _check_only(file: ManifestFile, missions: list[KtaneMissionSpec]) -> None:
    only = file.manifest.only
    modules, seeds = {*MODULE_IDS, *(name for m in missions for name in m.components)}, {m.seed for m in missions}
    for key, kind, wanted, valid in (
        ("modules", "module", only.modules, modules),
        ("seeds", "seed", only.seeds, seeds),
    ):
        for value in wanted or ():
            if value not in valid:
                raise file.error(f"only.{key}", unknown(kind, value, valid))
    if not only.select(missions):
        raise file.error("only", "no mission of these suites has one of these modules and one of these seeds.")


def _check_size(plan: Plan, suites: list[tuple[Suite, list[KtaneMissionSpec]]]) -> None:
    manifest = plan.file.manifest
    if plan.file.specs is None:
        count = sum(len(manifest.only.select(missions)) * len(_pairings(plan, suite)) for suite, missions in suites)
        with plan.file.blamed("suites, players and attempts_per_mission"):
            check_count(count * manifest.attempts_per_mission, "games")


def _pairings(plan: Plan, suite: Suite) -> list[Pairing]:
    pairing_type = suite.matchup.pairing_type
    if stated := stated_pairings(plan.file, plan.roster):
        is_solo = pairing_type == "no_expert"
        if fitting := [pairing for pairing in stated if (pairing.expert is None) == is_solo]:
            return fitting
        need = "is played alone, and every pairing has an expert" if is_solo else "needs an expert, and none is named"
        raise plan.file.error("pairings", f"{suite.name} {need}.")
    anchor = anchor_for(pairing_type, plan.file, plan.roster)
    return [*PairingGenerator(pairing_type=pairing_type, all_players=list(plan.roster), best_model=anchor).generate()]


def _generated(plan: Plan, suite: Suite, digest: str, missions: list[KtaneMissionSpec]) -> Iterator[ExperimentSpec]:
    generator = ExperimentGenerator(
        mission_set=suite.mission_set,
        suite_name=suite.name,
        suite_revision=suite.revision,
        suite_digest=digest,
        manual_profile=suite.manual_profile,
        defuser_protocol=suite.defuser_protocol,
        expert_protocol=suite.expert_protocol,
        attempts_per_mission=plan.file.manifest.attempts_per_mission,
    )
    return generator.generate(missions, _pairings(plan, suite))


def _given(plan: Plan, suite: Suite, missions: list[KtaneMissionSpec]) -> Iterator[ExperimentSpec]:
    wanted = set(missions)
    for spec in plan.file.specs or ():
        if (spec.suite_name, spec.suite_revision) == (suite.name, suite.revision) and spec.mission_spec in wanted:
            for name in {spec.defuser_name, spec.expert_name} - {None, *plan.roster}:
                raise plan.file.error("players", f"the specs need an {unknown('player', name, plan.roster)}")
            yield spec


def _check_seats(plan: Plan, spec: ExperimentSpec) -> None:
    name = spec.defuser_name
    if name == spec.expert_name and plan.roster[name].profile.is_human:
        partner = next((other for other in plan.roster if other != name), "ANOTHER_PLAYER")
        raise plan.file.error(
            "pairings",
            f"{name} is one person, and cannot take both seats of {spec.suite_name}. "
            f"Say who plays with whom, as in pairings: [{{defuser: {name}, expert: {partner}}}]",
        )


def _add_suite(plan: Plan, suite: Suite, specs: list[ExperimentSpec], place: str) -> None:
    manifest, manual = plan.file.manifest, None
    is_read = any(each and each.include_manual for each in (suite.defuser_protocol, suite.expert_protocol))
    with plan.file.blamed(f"{place}: {suite.name}@{suite.revision}"):
        missions = list(dict.fromkeys(spec.mission_spec for spec in specs))
        check_missions(manifest.game, missions, with_built_in_manual=is_read and manifest.manual is None)
        if specs and is_read:
            manual = plan.briefing.manual_for(suite)
            plan.manuals[manual.digest] = manual
    casts: dict[str, Cast] = {}
    for spec in specs:
        if spec.pairing not in casts:
            _check_seats(plan, spec)
            casts[spec.pairing] = cast_for(spec, manifest, plan.roster, plan.briefing.prompts, manual)
        cast = casts[spec.pairing]
        game_id = cast.game_id(spec)
        plan.casts[cast.setup.setup_id], plan.specs[game_id] = cast, spec
        plan.games[game_id] = PlannedGame(
            game_id=game_id, setup=cast.setup, mission=spec.mission_spec, attempt=spec.attempt
        )

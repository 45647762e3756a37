"""From a manifest to games. Everything that can be checked for free is checked here, before Ray starts."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import JsonValue

from gptnt_ray.config.errors import check_count, unknown
from gptnt_ray.config.lookup import config_files
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.lock import SuiteLock, SuiteNotFrozenError
from gptnt_ray.experiments.manifest import SuiteSelector
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.spec import ExperimentGenerator, ExperimentSpec, Pairing, PairingGenerator
from gptnt_ray.experiments.suite import Suite
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.plan.checks import check_game_settings
from gptnt_ray.plan.identity import game_id
from gptnt_ray.plan.roster import Roster, anchor_for, read_roster, stated_pairings
from gptnt_ray.plan.setup import ResolvedSetup, SetupResolver
from gptnt_ray.plan.sweep_effects import Effects
from gptnt_ray.plan.weights import is_out_of_reach
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.player import Player
from gptnt_ray.players.profile import PlayerProfile
from gptnt_ray.results.records import PlannedGame, PlannedSetup, SweptValue

_log = logging.getLogger(__name__)


@dataclass
class Plan:
    """The games that a manifest asks for, with their setups."""

    file: ManifestFile
    roster: Roster
    resolver: SetupResolver
    games: dict[str, PlannedGame] = field(default_factory=dict)
    resolved: dict[str, ResolvedSetup] = field(default_factory=dict)
    """By setup id."""
    specs: list[ExperimentSpec] = field(default_factory=list)
    """Before any condition."""
    comparable: list[list[str]] = field(default_factory=list)
    """For each pairing in each suite, the id of its setup under each condition."""
    swept: dict[str, dict[str, SweptValue]] = field(default_factory=dict)
    """By setup id, the value of each swept key."""
    held_back: dict[str, PlannedGame] = field(default_factory=dict)
    """The games that a pilot leaves for later. They are recorded as planned, and so count as owed."""
    emptied: list[str] = field(default_factory=list)
    """The suites of which `only` leaves no mission."""

    @property
    def configs(self) -> list[PlayerConfig]:
        """The players of every setup."""
        return [config for setup in self.resolved.values() for config in setup.players.values()]

    @property
    def texts(self) -> dict[str, dict[str, str]]:
        """By setup id, digests of the texts that it was made from."""
        return {key: setup.texts for key, setup in self.resolved.items()}

    def episode(self, game: PlannedGame) -> EpisodeSpec:
        """Give the spec from which a game is played."""
        spec = self.resolved[game.setup.setup_id].episode(game.mission, game.game_id)
        return spec if self.file.manifest.keep_frames or not spec.is_restorable else replace(spec, keeps_frames=False)

    def setups(self) -> list[PlannedSetup]:
        """List each setup with its games, as `run.json` holds them."""
        planned = {
            key: PlannedSetup(setup=setup.record, ingredients=setup.ingredients, game_ids=[])
            for key, setup in self.resolved.items()
        }
        for game in (*self.games.values(), *self.held_back.values()):
            planned[game.setup.setup_id].game_ids.append(game.game_id)
            planned[game.setup.setup_id].mission_keys.append(game.mission.mission_key)
        return list(planned.values())

    def notes(self) -> Iterator[str]:
        """Say what the user should know, though it does not stop the run."""
        manifest, missions = self.file.manifest, defaultdict[str, set[KtaneMissionSpec]](set)
        if any(config.partner for config in self.configs):
            for game in self.games.values():
                missions[game.setup.setup_id].add(game.mission)
        for name in self.emptied:
            yield f"`only` leaves no mission of {name}, so that suite is not played."
        yield from self._notes_on_conditions()
        yield from (*self.resolver.manuals.notes, *self.resolver.directives.notes)
        yield from dict.fromkeys(note for key, setup in self.resolved.items() for note in setup.notes(missions[key]))
        for profile in self.roster.values():
            yield from (*profile.notes, *self._notes_on(profile))
        if manifest.displays and (manifest.game.backend == "simulator" or manifest.game.address):
            yield "displays is not used: only a real game that we launch needs one."
        if manifest.game.label == "ktane" and manifest.game.path is None:
            yield "Without game.path, we cannot check that no Rule Seed Modifier runs beside an old GPTNT mod."

    def _notes_on_conditions(self) -> Iterator[str]:
        swept, effects, teams = self.file.manifest.swept, Effects(), defaultdict[str, list[str]](list)
        for setups in ([self.resolved[key] for key in ids] for ids in self.comparable):
            idle = effects.idle_values(swept, setups) if _is_free(setups) else ()
            for problem in (*idle, *effects.unsent_differences(setups)):
                teams[problem].append(_team(setups))
        for problem, names in teams.items():
            others = f" and {len(names) - 1} more" if len(names) > 1 else ""
            yield f"For {names[0]}{others}, {problem} Each is still played."

    def _notes_on(self, profile: PlayerProfile) -> Iterator[str]:
        seated = [config for config in self.configs if config.name == profile.name]
        sees_free = (each.model and not (each.has_text_view or each.capabilities.tokens_per_image) for each in seated)
        if profile.serving and is_out_of_reach(path := profile.serving.model):
            yield (
                f"This machine can read no weights at {path}, so {profile.name}'s are known only by that path. "
                "Give new weights a new path, or their games count as played."
            )
        if not seated:
            yield f"{profile.name} is on the roster, but in no game."
        elif not profile.capabilities.tokens_per_image and any(sees_free):
            advice = "Set tokens_per_image among its capabilities."
            if profile.stem in config_files("player"):
                provider = next(
                    (each.provider for each in self.file.manifest.players if each.player == profile.stem), None
                )
                advice = f"Run: gptnt-ray measure-tokens-per-image {profile.stem}"
                advice += f" --provider {provider}" if provider else ""
            yield f"{profile.name} counts pictures as free. {advice}"


def make_plan(
    file: ManifestFile, given: Mapping[str, Player] = {}, folder: Path | None = None, *, may_ask: bool = False
) -> Plan:
    """Plan a manifest's games. The run's `folder` keeps what `directives_model` has read, which `may_ask` may call."""
    lock = visible_suites()
    suites = [_load(lock, selector, file, f"suites.{n}") for n, selector in enumerate(file.manifest.suites)]
    _check_only(file, [mission for _, missions in suites for mission in missions])
    plan = Plan(file, read_roster(file, given), SetupResolver(file.manifest, file.source, folder, may_ask=may_ask))
    check_game_settings(file, plan.roster)
    _check_size(plan, suites)
    for index, (suite, missions) in enumerate(suites):
        chosen, digest = file.manifest.only.select(missions), lock.select_entry(suite.name, suite.revision).suite_digest
        if not chosen:
            plan.emptied.append(f"{suite.name}@{suite.revision}")
        specs = _generated(plan, suite, digest, chosen) if file.specs is None else _given(plan, suite, chosen)
        _add_games(plan, list(specs), missions, f"suites.{index}: {suite.name}@{suite.revision}")
    if not plan.games:
        raise file.error("players", "these suites pair an anchor with other players, and the roster has no others.")
    _add_swept(plan)
    _log.debug("Planned %d games in %d setups.", len(plan.games), len(plan.resolved))
    return plan


def _add_swept(plan: Plan) -> None:
    """Note each setup's swept values, and refuse values that would have a model or a person play the same games."""
    swept, effects = plan.file.manifest.swept, Effects()
    for setups in ([plan.resolved[key] for key in ids] for ids in plan.comparable if swept):
        if not _is_free(setups) and (problem := next(effects.idle_values(swept, setups), None)):
            advice = "Leave that out, or that team. To play them all the same, list them under `conditions`."
            raise plan.file.error("sweep", f"for {_team(setups)}, {problem} {advice}")
    for key, setup in plan.resolved.items():
        if values := swept.get(setup.record.condition or ""):
            plan.swept[key] = {name: _plain(value) for name, value in values.items()}


def _is_free(setups: list[ResolvedSetup]) -> bool:
    return all(config.kind == "script" for setup in setups for config in setup.players.values())


def _team(setups: list[ResolvedSetup]) -> str:
    first = setups[0].record
    return f"{' with '.join(filter(None, (first.defuser, first.expert)))} in {first.suite}"


def _plain(value: JsonValue) -> SweptValue:
    return json.dumps(value, sort_keys=True, ensure_ascii=False) if isinstance(value, list | dict) else value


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
            check_count(count * manifest.attempts_per_mission * len(plan.resolver.conditions), "games")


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
            if missing := {spec.defuser_name, spec.expert_name} - {None, *plan.roster}:
                raise plan.file.error("players", f"the specs need an {unknown('player', missing.pop(), plan.roster)}")
            yield spec


def _check_seats(plan: Plan, spec: ExperimentSpec) -> None:
    name = spec.defuser_name
    if name == spec.expert_name and plan.roster[name].kind == "person":
        partner = next((other for other in plan.roster if other != name), "ANOTHER_PLAYER")
        raise plan.file.error(
            "pairings",
            f"{name} is one person, and cannot take both seats of {spec.suite_name}. "
            f"Say who plays with whom, as in pairings: [{{defuser: {name}, expert: {partner}}}]",
        )


def _add_games(plan: Plan, specs: list[ExperimentSpec], suite: list[KtaneMissionSpec], place: str) -> None:
    """Add the specs of one suite, under every condition."""
    firsts: dict[str, ExperimentSpec] = {}
    for spec in specs:
        firsts.setdefault(spec.pairing, spec)
    for spec in firsts.values():
        _check_seats(plan, spec)
    if specs:
        with plan.file.blamed(place):
            plan.resolver.check_missions(specs[0], dict.fromkeys(spec.mission_spec for spec in specs))
    setups = {pairing: _resolve(plan, spec, suite, place) for pairing, spec in firsts.items()}
    for pairing, own in setups.items():
        for setup in own:
            with plan.file.blamed(place):
                setup.check_partners(spec.mission_spec for spec in specs if spec.pairing == pairing)
    plan.comparable += [[setup.record.setup_id for setup in each] for each in setups.values()]
    plan.specs += specs
    for spec in specs:
        for setup in setups[spec.pairing]:
            key = game_id(setup.record.setup_id, spec.mission_spec, spec.attempt)
            plan.games[key] = PlannedGame(
                game_id=key, setup=setup.record, mission=spec.mission_spec, attempt=spec.attempt
            )


def _resolve(plan: Plan, spec: ExperimentSpec, suite: list[KtaneMissionSpec], place: str) -> list[ResolvedSetup]:
    profiles: dict[PlayerRole, PlayerProfile] = {"defuser": plan.roster[spec.defuser_name]}
    if spec.expert_name:
        profiles["expert"] = plan.roster[spec.expert_name]
    setups = []
    for condition in plan.resolver.conditions:
        with plan.file.blamed(f"{place}: conditions.{condition.name}" if condition.name else place):
            setups.append(plan.resolver.resolve_setup(spec, profiles, condition, suite))
    plan.resolved |= {setup.record.setup_id: setup for setup in setups}
    return setups

"""From a manifest to games. Everything that can be checked for free is checked here, before Ray starts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gptnt_ray.cluster.batch import EpisodeSpec
from gptnt_ray.config.errors import check_count, unknown
from gptnt_ray.config.lookup import config_files
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.lock import SuiteLock, SuiteNotFrozenError
from gptnt_ray.experiments.manifest import SuiteSelector
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.spec import ExperimentGenerator, ExperimentSpec, Pairing, PairingGenerator
from gptnt_ray.experiments.suite import Suite
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.plan.checks import check_game_settings, check_missions
from gptnt_ray.plan.conditions import LoadedCondition, read_terms
from gptnt_ray.plan.directives import DirectiveReader
from gptnt_ray.plan.manuals import Briefing
from gptnt_ray.plan.roster import Roster, anchor_for, read_roster, stated_pairings
from gptnt_ray.plan.setup import Casting, ResolvedSetup
from gptnt_ray.players.player import Player
from gptnt_ray.results.records import PlannedGame, PlannedSetup


@dataclass
class Plan:
    file: ManifestFile
    roster: Roster
    briefing: Briefing
    reader: DirectiveReader
    conditions: list[LoadedCondition]
    games: dict[str, PlannedGame] = field(default_factory=dict)
    casts: dict[str, ResolvedSetup] = field(default_factory=dict)
    """By setup id."""
    specs: list[ExperimentSpec] = field(default_factory=list)
    """Before any condition."""
    contests: list[list[str]] = field(default_factory=list)
    """For each pairing in each suite, the id of its setup under each condition."""

    @cached_property
    def casting(self) -> Casting:
        return Casting(self.file.manifest, self.roster, self.briefing, self.reader)

    def order(self, game: PlannedGame) -> EpisodeSpec:
        return self.casts[game.setup.setup_id].order(game.game_id, game.mission)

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
        yield from self.notes_on_play()
        seated = {seat.player for cast in self.casts.values() for seat in cast.seats.values()}
        for name, entry in self.roster.items():
            yield from entry.profile.notes
            if name not in seated:
                yield f"{name} is on the roster, but in no game."
            elif entry.profile.is_model and not entry.profile.capabilities.tokens_per_image:
                yield from self._free_pictures(name)
        if manifest.displays and (manifest.game.backend == "simulator" or manifest.game.address):
            yield "displays is not used: only a real game that we launch needs one."
        if manifest.game.label == "ktane" and manifest.game.path is None:
            yield "Without game.path, we cannot check that no Rule Seed Modifier runs beside an old GPTNT mod."
        if manifest.serving and any(cast.clock == "model" for cast in self.casts.values()):
            yield "On the model clock, queueing in your own servers costs the bomb time. clock: tokens is immune."
        if manifest.observability == "full":
            yield "observability is not used: there is no tracing. Every turn is in steps.parquet."

    def notes_on_play(self) -> Iterator[str]:
        """Instructions, parts and profiles that will not work as their author may think."""
        yield from self.reader.notes
        yield from dict.fromkeys(note for c in self.casts.values() for v in c.variants.values() for note in v.notes)
        yield from dict.fromkeys(self._profile_warnings())

    def _free_pictures(self, name: str) -> Iterator[str]:
        seated = (c.variants[role] for c in self.casts.values() for role, s in c.seats.items() if s.player == name)
        if any(not (each.manner.reads_words or each.profile.capabilities.tokens_per_image) for each in seated):
            yield f"{name} counts pictures as free. {self.roster[name].image_tokens_advice}"

    def _profile_warnings(self) -> Iterator[str]:
        for key, cast in self.casts.items():
            for role, variant in cast.variants.items():
                if (partner := variant.partner) is None:
                    continue
                missions = {game.mission for game in self.games.values() if game.setup.setup_id == key}
                if shared := partner.overlap(missions):
                    yield (
                        f"The profile of {partner.player} was built from {shared} of the {len(missions)} missions "
                        f"being scored, which may flatter it. Build it from other missions."
                    )
                names = {seat: each.profile.capabilities.player_name for seat, each in cast.variants.items()}
                actual = next((name for seat, name in names.items() if seat != role), cast.setup.expert)
                if partner.player not in (actual, str(actual).partition("+")[0]):
                    yield f"{names[role]} is given the profile of {partner.player}, and plays with {actual}."


def empty_plan(file: ManifestFile, roster: Roster, folder: Path | None = None, *, may_ask: bool = False) -> Plan:
    reader = DirectiveReader(file.manifest.directives_model, folder, may_ask=may_ask)
    return Plan(file, roster, Briefing(file), reader, read_terms(file))


def make_plan(
    file: ManifestFile, given: Mapping[str, Player] = {}, folder: Path | None = None, *, may_ask: bool = False
) -> Plan:
    """`folder` is the run's. It keeps what `directives_model` has read, and only with `may_ask` is that called."""
    if file.manifest.source != "local":
        raise file.error("source", "wandb is not supported. Use local: finished games are found in the run folder.")
    lock = visible_suites()
    suites = [_load(lock, selector, file, f"suites.{n}") for n, selector in enumerate(file.manifest.suites)]
    _check_only(file, [mission for _, missions in suites for mission in missions])
    plan = empty_plan(file, read_roster(file, given), folder, may_ask=may_ask)
    check_game_settings(file, plan.roster)
    _check_size(plan, suites)
    for index, (suite, missions) in enumerate(suites):
        chosen, digest = file.manifest.only.select(missions), lock.select_entry(suite.name, suite.revision).suite_digest
        specs = _generated(plan, suite, digest, chosen) if file.specs is None else _given(plan, suite, chosen)
        plan.briefing.expect(suite.name, suite.revision, missions)  # all, so that `only` does not change the manual
        add_games(plan, list(specs), f"suites.{index}: {suite.name}@{suite.revision}")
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
            check_count(count * manifest.attempts_per_mission * len(plan.conditions), "games")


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


def add_games(plan: Plan, specs: list[ExperimentSpec], place: str) -> None:
    """The specs of one suite, under every condition."""
    manifest = plan.file.manifest
    firsts = {spec.pairing: spec for spec in reversed(specs)}
    protocols = [each for spec in firsts.values() for each in (spec.defuser_protocol, spec.expert_protocol) if each]
    is_read = any(protocol.include_manual for protocol in protocols)
    for spec in firsts.values():
        _check_seats(plan, spec)
    with plan.file.blamed(place):
        missions = list(dict.fromkeys(spec.mission_spec for spec in specs))
        check_missions(manifest.game, missions, with_built_in_manual=is_read and manifest.manual is None)
    for spec in firsts.values():
        plan.briefing.expect(spec.suite_name, spec.suite_revision, missions)
    casts = {pairing: _casts(plan, spec, place) for pairing, spec in reversed(firsts.items())}
    plan.casts |= {cast.setup.setup_id: cast for each in casts.values() for cast in each}
    plan.contests += [[cast.setup.setup_id for cast in each] for each in casts.values()]
    plan.specs += specs
    for spec in specs:
        for cast in casts[spec.pairing]:
            key = cast.game_id(spec)
            plan.games[key] = PlannedGame(
                game_id=key, setup=cast.setup, mission=spec.mission_spec, attempt=spec.attempt
            )


def _casts(plan: Plan, spec: ExperimentSpec, place: str) -> list[ResolvedSetup]:
    casts = []
    for terms in plan.conditions:
        with plan.file.blamed(f"{place}: conditions.{terms.name}" if terms.name else place):
            casts.append(plan.casting.cast(spec, terms))
    return casts

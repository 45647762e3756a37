"""Resolve a setup: a suite, its players and a condition, with the identity that they add up to."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError, blamed
from gptnt_ray.episode.clocks import ClockName, Latency
from gptnt_ray.episode.oracle import ORACLE
from gptnt_ray.episode.spec import EpisodeSpec, SeatSpec
from gptnt_ray.experiments.manifest import PlaySettings, RunManifest
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import PlayerProtocol, PlayerRole
from gptnt_ray.plan.checks import check_context, check_missions
from gptnt_ray.plan.conditions import LoadedCondition, load_conditions, resolve_player
from gptnt_ray.plan.directives import DirectiveReader
from gptnt_ray.plan.identity import Ingredients, setup_ingredients
from gptnt_ray.plan.manuals import Manuals
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.module_types import pack_module_types
from gptnt_ray.players.profile import IS_GUESSED, PlayerProfile
from gptnt_ray.players.prompts.facts import GameFacts
from gptnt_ray.results.records import Setup
from gptnt_ray.rules.rule_set import RuleSet, rule_set
from gptnt_ray.usercode.objects import UserObject


@dataclass(frozen=True)
class ResolvedSetup:
    """All that a setup's games have in common. `record` is the part that is stored with each."""

    record: Setup
    ingredients: Ingredients
    players: Mapping[PlayerRole, PlayerConfig]
    clock: ClockName
    latency: Latency | None
    rules: RuleSet | None
    own_modules: tuple[UserObject, ...]
    asks_reflections: bool
    """It is no ingredient, since reflections come after the result."""
    texts: dict[str, str]
    """Digests of the texts that it was made from. Unlike its ingredients, they are the same in every suite."""

    @cached_property
    def seats(self) -> dict[PlayerRole, SeatSpec]:
        """What an episode must know of each player."""
        return {
            role: SeatSpec(
                config.protocol,
                _observation(config, self.clock),
                config.name,
                config.kind,
                config_key=f"{self.record.setup_id}/{role}",
                has_hooks=bool(config.parts.hooks),
                is_timed=config.model is not None and self.clock in ("model", "wall"),
            )
            for role, config in self.players.items()
        }

    def episode(self, mission: KtaneMissionSpec, game_id: str = "") -> EpisodeSpec:
        """Give the spec of one of its games."""
        has_oracle = self.record.expert is not None and "expert" not in self.players
        spec = EpisodeSpec(mission, self.seats, self.clock, self.latency, self.rules, has_oracle, self.own_modules)
        spec = replace(spec, is_restorable=self.record.backend == "simulator", asks_reflections=self.asks_reflections)
        return replace(spec, game_id=game_id, setup_id=self.record.setup_id)

    def check_partners(self, missions: Iterable[KtaneMissionSpec]) -> None:
        """Raise InputError if a player would be told what a model made of the messages on these very missions."""
        partners = [config.partner for config in self.players.values() if config.partner and config.partner.summary]
        scored = set(missions) if partners else set()
        for partner in partners:
            if shared := partner.overlap(scored):
                raise InputError(
                    f"the profile of {partner.player} has a summary of games on {shared} of the missions being "
                    "played, which could give their answers away. Build it from other missions, or without "
                    "--summary-by."
                )

    def notes(self, missions: Collection[KtaneMissionSpec]) -> Iterator[str]:
        """Point out instructions, parts and partner profiles that will not work as their author may think."""
        for role, config in self.players.items():
            yield from config.notes
            for name in sorted({name for each in config.variables for name in each.guessed}):
                yield f"The variable {name}, which {config.name}'s code reads, {IS_GUESSED}"
            if (partner := config.partner) is None:
                continue
            if shared := partner.overlap(missions):
                yield (
                    f"The profile of {partner.player} was built from {shared} of the {len(missions)} missions "
                    "being scored, which may flatter it. Build it from other missions."
                )
            actual = self.record.expert if role == "defuser" else self.record.defuser
            if partner.player not in (actual, str(actual).partition("+")[0]):
                yield f"{config.name} is given the profile of {partner.player}, and plays with {actual}."


class SetupResolver:
    """Resolves setups under one set of settings. Runs, `play`, forks and the contract checks all use it."""

    def __init__(
        self, settings: PlaySettings, source: str, folder: Path | None = None, *, may_ask: bool = False
    ) -> None:
        """`folder` keeps what `directives_model` has read, and only with `may_ask` is that model called."""
        self._settings, self._source = settings, source
        run = settings if isinstance(settings, RunManifest) else None
        self.directives = DirectiveReader(settings.directives_model, folder, may_ask=may_ask, run=run)
        self.manuals = Manuals(settings, source)
        self.conditions = load_conditions(settings, source)
        self._players: dict[tuple[PlayerProfile, PlayerProtocol, str | None], PlayerConfig] = {}

    def check_missions(self, spec: ExperimentSpec, missions: Collection[KtaneMissionSpec]) -> None:
        """Raise InputError unless the game can deal these missions of a suite, and the manual covers them."""
        is_read = any(each and each.include_manual for each in (spec.defuser_protocol, spec.expert_protocol))
        check_missions(self._settings.game, missions, with_built_in_manual=is_read and self._settings.manual is None)

    def resolve_game(
        self,
        spec: ExperimentSpec,
        profiles: Mapping[PlayerRole, PlayerProfile],
        suite: Collection[KtaneMissionSpec] = (),
    ) -> ResolvedSetup:
        """Check and resolve a single game, under the first condition. `suite` holds any other missions of its suite."""
        with blamed(self._source, "mission"):
            self.check_missions(spec, [spec.mission_spec])
            setup = self.resolve_setup(spec, profiles, self.conditions[0], [spec.mission_spec, *suite])
            setup.check_partners([spec.mission_spec])
        return setup

    def resolve_setup(
        self,
        spec: ExperimentSpec,
        profiles: Mapping[PlayerRole, PlayerProfile],
        condition: LoadedCondition,
        suite: Collection[KtaneMissionSpec],
    ) -> ResolvedSetup:
        """Resolve the setup of a spec. `suite` is all its suite's missions, so that `only` changes no text."""
        seed_rules, protocols = spec.mission_spec.rule_seed, _protocols(spec, condition)
        unusual = sorted({name for mission in suite for name in mission.components} - {*MODULE_IDS})
        own_modules, players = pack_module_types(unusual), dict[PlayerRole, PlayerConfig]()
        is_read = any(protocol.include_manual for protocol in protocols)
        manual = self.manuals.manual_for(spec, condition, unusual) if is_read else None
        backend = self._settings.game.label
        clock, latency = self._clock(spec, [profiles[protocol.role] for protocol in protocols])
        facts = GameFacts.of(suite, protocols, latency)
        for protocol in protocols:
            config = self._resolve_player(profiles[protocol.role], protocol, condition)
            config = replace(config, prompts=replace(config.prompts, facts=facts))
            if config.script is not None:
                config = replace(config, rules=condition.rules or rule_set(seed_rules), own_modules=own_modules)
            elif protocol.include_manual:
                config = replace(config, manual=manual)
            check_context(config)
            players[protocol.role] = config

        ingredients = setup_ingredients(spec, players, condition, backend, clock, latency, own_modules)
        defuser, expert = players["defuser"], players.get("expert")
        oracle = ORACLE if "oracle-expert" in condition.ablations else None
        rules = condition.rules
        record = Setup(
            setup_id=digest(ingredients),
            suite=spec.suite_name,
            suite_revision=spec.suite_revision,
            suite_digest=spec.suite_digest,
            style=spec.communication_style,
            defuser=defuser.name,
            expert=expert.name if expert else oracle,
            defuser_model=defuser.model_name,
            expert_model=expert.model_name if expert else oracle,
            defuser_fingerprint=defuser.capabilities.fingerprint,
            expert_fingerprint=expert.capabilities.fingerprint if expert else None,
            privileged=bool(oracle) or any(map(_is_privileged, players.values())),
            condition=condition.name,
            backend=backend,
            clock=clock,
            ablation=ingredients.get("ablation"),
            rules=rules.name if rules and rules.digest != rule_set(seed_rules).digest else None,
        )
        reflections, texts = self._settings.reflections, dict(self._texts(players, profiles, condition))
        return ResolvedSetup(record, ingredients, players, clock, latency, rules, own_modules, reflections, texts)

    def _texts(
        self,
        players: Mapping[PlayerRole, PlayerConfig],
        profiles: Mapping[PlayerRole, PlayerProfile],
        condition: LoadedCondition,
    ) -> Iterator[tuple[str, str]]:
        """Name a digest of each text that a setup's models are given, wherever it would be the same in any suite."""
        for role, config in players.items():
            if config.model is None:
                continue
            overrides = (*profiles[role].overrides, *condition.overrides[role])
            yield "prompt pieces", self._pieces_digests[condition.name]
            yield f"{role}'s instructions", digest([text for each in overrides if (text := each.stated.text_for(role))])
            if not config.protocol.is_playing_alone:
                yield f"{role}'s partner profile", digest(config.partner and config.partner.model_dump(mode="json"))
            if config.manual and self._settings.manual:
                yield "own manual", config.manual.digest

    @cached_property
    def _pieces_digests(self) -> dict[str | None, str]:
        return {each.name: digest(dict(each.prompts.pieces)) for each in self.conditions}

    def _resolve_player(
        self, profile: PlayerProfile, protocol: PlayerProtocol, condition: LoadedCondition
    ) -> PlayerConfig:
        key = (profile, protocol, condition.name)
        if key not in self._players:
            self._players[key] = resolve_player(profile, protocol, condition, self.directives)
        if self._players[key].parts.needs_view and self._settings.game.backend != "simulator":
            raise InputError(f"a part of {profile.name} has needs_view, which only `game: simulator` can give.")
        return self._players[key]

    def _clock(self, spec: ExperimentSpec, players: Collection[PlayerProfile]) -> tuple[ClockName, Latency | None]:
        stated = self._settings.clock
        if spec.communication_style == "sync":
            return "step", None
        if self._settings.game.label != "simulator" or any(player.kind == "person" for player in players):
            return "wall", None
        if stated.kind == "tokens":
            return "tokens", Latency(stated.fixed_s, stated.input_token_s, stated.output_token_s)
        return stated.kind, None


def lone_spec(mission: KtaneMissionSpec, style: str, *, is_solo: bool = False) -> ExperimentSpec:
    """Make the spec of a game that is in no suite. The Expert has the manual, or else the solo Defuser does."""
    both = {"communication_style": style, "is_playing_alone": is_solo}
    expert = None if is_solo else PlayerProtocol.model_validate({"role": "expert", "include_manual": True, **both})
    return ExperimentSpec(
        mission_spec=mission,
        mission_set="none",
        suite_name="none",
        suite_revision=1,
        suite_digest="none",
        defuser_protocol=PlayerProtocol.model_validate({"role": "defuser", "include_manual": is_solo, **both}),
        defuser_name="defuser",
        expert_protocol=expert,
        expert_name=None if is_solo else "expert",
    )


def _protocols(spec: ExperimentSpec, condition: LoadedCondition) -> list[PlayerProtocol]:
    if "solo" in condition.ablations:
        return [spec.defuser_protocol.model_copy(update={"is_playing_alone": True, "include_manual": True})]
    has_oracle = "oracle-expert" in condition.ablations
    if has_oracle and spec.expert_protocol is None:
        raise InputError("it is played alone, so there is no Expert for the oracle to stand in for.")
    if has_oracle or spec.expert_protocol is None:
        return [spec.defuser_protocol]
    return [spec.defuser_protocol, spec.expert_protocol]


def _gets_view(config: PlayerConfig) -> bool:
    return config.script is not None or config.has_text_view or bool(config.parts.needs_view)


def _is_privileged(config: PlayerConfig) -> bool:
    return _gets_view(config) or config.protocol.allow_magic_actions or config.parts.is_privileged


def _observation(config: PlayerConfig, clock: ClockName) -> ObservationConfig:
    capabilities, watches_live = config.capabilities, config.kind == "person" and clock == "wall"
    return ObservationConfig(
        capabilities.image_dimensions,
        1 if watches_live else capabilities.max_observations_per_request,
        with_marks=capabilities.interaction_location_method == "set-of-marks",
        with_view=_gets_view(config),
        with_frames=not config.has_text_view and (config.script is None or bool(config.parts.objects)),
    )

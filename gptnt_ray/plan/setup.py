"""Seat a pairing in a suite."""

from dataclasses import dataclass
from typing import Any

from gptnt_ray.cluster.batch import EpisodeSpec, SeatSpec
from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.episode import ClockName
from gptnt_ray.episode.oracle import ORACLE
from gptnt_ray.episode.spec import Latency
from gptnt_ray.experiments.manifest import RunManifest
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import PlayerProtocol, PlayerRole
from gptnt_ray.plan.conditions import LoadedCondition, Variant, variant_of
from gptnt_ray.plan.directives import DirectiveReader
from gptnt_ray.plan.identity import game_id, player_ingredients, setup_ingredients
from gptnt_ray.plan.manuals import Briefing, check_room
from gptnt_ray.plan.roster import Roster
from gptnt_ray.players.call_result import PlayerDeps
from gptnt_ray.players.config import Manner
from gptnt_ray.players.module_types import packed
from gptnt_ray.results.records import Setup
from gptnt_ray.rules.manual.manual import Manual
from gptnt_ray.rules.rule_set import rule_set
from gptnt_ray.usercode.objects import UserObject


@dataclass(frozen=True)
class ResolvedSetup:
    setup: Setup
    ingredients: dict[str, Any]
    seats: dict[PlayerRole, SeatSpec]
    variants: dict[PlayerRole, Variant]
    clock: ClockName
    latency: Latency | None
    terms: LoadedCondition
    own_modules: tuple[UserObject, ...]

    @property
    def own_code(self) -> list[UserObject]:
        """Every object of the user's in its games."""
        seated = ((each.profile.own_model, *each.manner.fitted.pieces) for each in self.variants.values())
        return [*self.own_modules, *(piece for pieces in seated for piece in pieces if piece)]

    def game_id(self, spec: ExperimentSpec) -> str:
        return game_id(self.setup.setup_id, spec.mission_spec, spec.attempt)

    def order(self, game_id: str, mission: KtaneMissionSpec) -> EpisodeSpec:
        rules, has_oracle = self.terms.rules, "oracle-expert" in self.terms.ablations
        return EpisodeSpec(
            game_id,
            self.setup.setup_id,
            mission,
            self.seats,
            self.clock,
            self.latency,
            rules,
            has_oracle,
            self.own_modules,
        )


class Casting:
    def __init__(self, manifest: RunManifest, roster: Roster, briefing: Briefing, reader: DirectiveReader) -> None:
        self._manifest, self._roster, self._briefing, self._reader = manifest, roster, briefing, reader
        self._variants: dict[tuple[str, PlayerProtocol, str | None], Variant] = {}
        self.manuals: dict[str, Manual] = {}
        """By digest."""

    def cast(self, spec: ExperimentSpec, terms: LoadedCondition) -> ResolvedSetup:
        seated, backend, rule_seed = _seated(spec, terms), self._manifest.game.label, spec.mission_spec.rule_seed
        variants = {protocol.role: self._variant(name, protocol, terms) for name, protocol in seated}
        clock, latency = self._clock(spec, has_human=any(each.profile.is_human for each in variants.values()))
        manual = self._briefing.manual_for(spec, terms) if any(each.include_manual for _, each in seated) else None
        own_modules = packed(self._briefing.unusual_modules(spec))
        seats, players = dict[PlayerRole, SeatSpec](), dict[str, Any]()
        for name, protocol in seated:
            entry, variant = self._roster[name], variants[protocol.role]
            read = manual if protocol.include_manual and not variant.profile.is_scripted else None
            self.manuals |= {read.digest: read} if read else {}
            if variant.profile.is_model:
                instructions = variant.prompts.instructions(PlayerDeps(variant.profile.capabilities, protocol))
                try:
                    check_room(variant.profile.capabilities, instructions, read)
                except InputError as error:
                    raise InputError(f"{variant.profile.source}: {error}") from None
            made_of = player_ingredients(variant, protocol, read, entry.serving)
            is_plain = variant.profile is entry.profile and variant.manner == Manner() and not variant.prompts.overlay
            players[protocol.role], seats[protocol.role] = (
                made_of,
                SeatSpec(
                    player=name,
                    protocol=protocol,
                    sight=_sight(variant, clock),
                    rules=terms.rules if terms.rules and variant.profile.is_scripted else rule_seed,
                    manual_digest=read.digest if read else None,
                    retries=entry.limits.retries,
                    is_human=variant.profile.is_human,
                    variant=None if is_plain else digest([made_of, terms.name]),
                    has_hooks=bool(variant.manner.fitted.hooks),
                    own_modules=own_modules if variant.profile.is_scripted else (),
                    is_timed=variant.profile.is_model and clock in ("model", "wall"),
                ),
            )
        has_oracle, ablation = "oracle-expert" in terms.ablations, "+".join(sorted(terms.ablations)) or None
        ingredients = setup_ingredients(
            spec, players, terms, backend=backend, clock=clock, latency=latency, modules=own_modules
        )
        defuser, expert = variants["defuser"].profile, variants["expert"].profile if "expert" in variants else None
        no_expert = ORACLE if has_oracle else None
        given_more = [seat.sight.with_view or seat.protocol.allow_magic_actions for seat in seats.values()]
        given_more += [variant.manner.fitted.is_privileged for variant in variants.values()]
        setup = Setup(
            setup_id=digest(ingredients),
            suite=spec.suite_name,
            suite_revision=spec.suite_revision,
            suite_digest=spec.suite_digest,
            style=spec.communication_style,
            defuser=spec.defuser_name,
            expert=spec.expert_name if expert else no_expert,
            defuser_model=defuser.model_name,
            expert_model=expert.model_name if expert else no_expert,
            defuser_fingerprint=defuser.capabilities.fingerprint,
            expert_fingerprint=expert.capabilities.fingerprint if expert else None,
            privileged=has_oracle or any(given_more),
            condition=terms.name,
            backend=backend,
            clock=clock,
            ablation=ablation,
            rules=terms.rules.name if terms.rules and terms.rules.digest != rule_set(rule_seed).digest else None,
        )
        return ResolvedSetup(setup, ingredients, seats, variants, clock, latency, terms, own_modules)

    def _variant(self, name: str, protocol: PlayerProtocol, terms: LoadedCondition) -> Variant:
        if (key := (name, protocol, terms.name)) not in self._variants:
            self._variants[key] = variant_of(self._roster[name], protocol, terms, self._briefing.prompts, self._reader)
        if self._variants[key].manner.fitted.needs_view and self._manifest.game.backend != "simulator":
            raise InputError(f"a part of {name} has needs_view, which only `game: simulator` can give.")
        return self._variants[key]

    def _clock(self, spec: ExperimentSpec, *, has_human: bool) -> tuple[ClockName, Latency | None]:
        stated = self._manifest.clock
        if spec.communication_style == "sync":
            return "step", None
        if has_human or self._manifest.game.label != "simulator":
            return "wall", None
        latency = Latency(stated.fixed_s, stated.input_token_s, stated.output_token_s)
        return stated.kind, latency if stated.kind == "tokens" else None


def _seated(spec: ExperimentSpec, terms: LoadedCondition) -> list[tuple[str, PlayerProtocol]]:
    defuser = spec.defuser_name, spec.defuser_protocol
    if "solo" in terms.ablations:
        return [(spec.defuser_name, defuser[1].model_copy(update={"is_playing_alone": True, "include_manual": True}))]
    if spec.expert_name is None or spec.expert_protocol is None:
        if "oracle-expert" in terms.ablations:
            raise InputError("it is played alone, so there is no Expert for the oracle to stand in for.")
        return [defuser]
    return [defuser] if "oracle-expert" in terms.ablations else [defuser, (spec.expert_name, spec.expert_protocol)]


def _sight(variant: Variant, clock: ClockName) -> ObservationConfig:
    profile, manner, capabilities = variant.profile, variant.manner, variant.profile.capabilities
    return ObservationConfig(
        capabilities.image_dimensions,
        1 if profile.is_human and clock == "wall" else capabilities.max_observations_per_request,  # they watch it live
        with_marks=capabilities.interaction_location_method == "set-of-marks",
        with_view=profile.is_scripted or manner.reads_words or bool(manner.fitted.needs_view),
        with_frames=not manner.reads_words and (not profile.is_scripted or bool(manner.fitted.pieces)),
    )

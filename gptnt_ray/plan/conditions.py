"""Apply a run's conditions, and resolve each player for its role."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from os.path import expanduser
from typing import Any, get_args

from gptnt_ray.config.errors import InputError, blamed
from gptnt_ray.experiments.directives import Directives
from gptnt_ray.experiments.manifest import PlaySettings
from gptnt_ray.experiments.overrides import Ablation, Condition, Overrides
from gptnt_ray.game.seat import PlayerProtocol, PlayerRole
from gptnt_ray.plan.directives import DirectiveReader
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.parts import LoadedParts
from gptnt_ray.players.profile import LoadedOverrides, PlayerProfile, load_overrides
from gptnt_ray.players.prompts.instructions import Prompts, built_in_prompts, read_prompts
from gptnt_ray.players.prompts.text_view import TEXT_VIEW_PROMPT
from gptnt_ray.rules.rule_file import rules_named
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.usercode.objects import Origin

_TEXT_VIEW = Overrides(
    capabilities={
        "tokens_per_image": 0,
        "interaction_location_method": "set-of-marks",
        "coordinate_mode": "absolute",
        "coordinate_scale": None,
    }
)


@dataclass(frozen=True, eq=False)
class LoadedCondition:
    """One condition, with all that it names looked up. A run without conditions has one with no name."""

    name: str | None
    overrides: Mapping[PlayerRole, list[LoadedOverrides]]
    ablations: frozenset[Ablation]
    rules: RuleSet | None
    """In place of those of the suite's rule seed."""
    prompts: Prompts = field(default_factory=built_in_prompts)


def load_conditions(settings: PlaySettings, source: str) -> list[LoadedCondition]:
    """Look up the parts, partner profiles, prompts and rules of each condition."""
    with blamed(source, "prompts"):
        usual_prompts = read_prompts(settings.prompts) if settings.prompts else built_in_prompts()
    with blamed(source, "rules"):
        usual_rules = rules_named(settings.rules) if settings.rules else None
    conditions: dict[Any, Condition] = settings.conditions or {None: Condition()}
    loaded = []
    for name, condition in conditions.items():
        with blamed(source, f"conditions.{name}"):
            both, overrides = load_overrides(condition, Origin()), {}
            for role in get_args(PlayerRole):
                own = load_overrides(getattr(condition, role) or Overrides(), Origin())
                overrides[role] = [each for each in (both, own) if not each.is_empty]
            rules = rules_named(condition.rules) if condition.rules else usual_rules
            prompts = read_prompts(expanduser(condition.prompts)) if condition.prompts else usual_prompts  # noqa: PTH111
        if settings.game.backend != "simulator" and (rules or condition.ablation):
            place = "rules" if rules else f"conditions.{name}.ablation"
            raise InputError(f"{source}: {place}: this needs `game: simulator`.")
        loaded.append(LoadedCondition(name, overrides, frozenset(condition.ablation), rules, prompts))
    return loaded


def resolve_player(
    profile: PlayerProfile,
    protocol: PlayerProtocol,
    condition: LoadedCondition,
    reader: DirectiveReader,
) -> PlayerConfig:
    """Apply the roster's overrides and then the condition's, for one role. The setup adds the manual and the rules."""
    added, has_text_view = condition.overrides[protocol.role], "text-view" in condition.ablations
    if profile.kind == "person":
        if has_text_view:
            raise InputError(f"{profile.name} is a person, and text-view is for models.")
        notes = (f"{profile.name} is a person, so no condition changes how they play.",) if added else ()
        return replace(_config(profile, protocol, []), notes=notes)
    overrides, settings = [*profile.overrides, *added], [each.stated for each in added]
    if has_text_view and profile.kind == "model":
        settings.append(_TEXT_VIEW)
    config = _config(profile.with_settings(settings), protocol, overrides)
    if profile.kind == "script":
        return _script_config(config, overrides, reader, has_text_view)
    return _model_config(config, overrides, condition.prompts, has_text_view)


def _config(profile: PlayerProfile, protocol: PlayerProtocol, overrides: list[LoadedOverrides]) -> PlayerConfig:
    parts = reduce(LoadedParts.overridden_by, (each.parts for each in overrides), LoadedParts())
    is_idle = {"observer": protocol.role == "expert", "speaker": protocol.is_playing_alone, "memory": not profile.model}
    parts = parts.without(*(slot for slot in is_idle if is_idle[slot]))
    return PlayerConfig(
        profile.capabilities,
        protocol,
        kind=profile.kind,
        source=profile.source,
        model_name=profile.model_name,
        model_identity=profile.model_identity,
        model_settings=profile.model_settings,
        builds_on_shipped=profile.builds_on_shipped,
        has_overrides=bool(overrides),
        targets=profile.targets,
        parts=replace(parts, deadline_s=profile.limits.deadline_s),
        model=profile.model,
        serving=profile.serving,
        script=profile.script,
    )


def _model_config(
    config: PlayerConfig, overrides: list[LoadedOverrides], prompts: Prompts, has_text_view: bool
) -> PlayerConfig:
    role = config.protocol.role
    partner_role: PlayerRole = "expert" if role == "defuser" else "defuser"
    partners = [each.partner for each in overrides if each.partner and not config.protocol.is_playing_alone]
    partner = partners[-1] if partners else None
    about_partner = partner.prompt_text(partner_role) if partner else None
    sections = {
        "Words in place of pictures": TEXT_VIEW_PROMPT if has_text_view else None,
        "Your partner": about_partner,
        "Further instructions": "\n".join(text for each in overrides if (text := each.stated.text_for(role))),
    }
    notes = []
    if any(each.stated.directives and not each.stated.text_for(role) for each in overrides):
        notes.append(f"{config.name} is a model, and has no use for directives. Give it instructions.")
    if partner and not about_partner:
        notes.append(
            f"The profile of {partner.player} has no games as {partner_role}, so {config.name}'s {role} gets none."
        )
    return replace(
        config,
        prompts=replace(prompts, overlay="\n\n".join(f"# {title}\n{text}" for title, text in sections.items() if text)),
        partner=partner if about_partner else None,
        has_text_view=has_text_view,
        notes=tuple(notes),
    )


def _script_config(
    config: PlayerConfig, overrides: list[LoadedOverrides], reader: DirectiveReader, has_text_view: bool
) -> PlayerConfig:
    role, directives = config.protocol.role, Directives()
    for each in overrides:
        if (stated := each.readings.get(role, each.stated.directives)) is not None:
            directives = directives.updated_by(stated)
        elif text := each.stated.text_for(role):
            directives = directives.updated_by(reader.read(text))
    texts = (each.stated.instructions for each in overrides)
    is_for_expert_alone = role == "expert" and any(text.expert not in ("", text.defuser) for text in texts)
    unused = {
        "model_settings": any(each.stated.model_settings for each in overrides),
        "a memory part": any("memory" in each.parts.by_slot for each in overrides),
        "a partner profile": any(each.partner for each in overrides),
        "text-view": has_text_view,
        "any directive for its Expert but `brief`": is_for_expert_alone and directives.model_fields_set - {"brief"},
    }
    notes = (f"{config.name} is a script, and has no use for {what}." for what, is_given in unused.items() if is_given)
    return replace(config, directives=directives, notes=tuple(notes))

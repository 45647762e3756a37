"""A roster player as it sits in one role under one condition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.directives import Directives
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.overrides import Ablation, Condition, Overrides
from gptnt_ray.experiments.partner_profile import PartnerProfile
from gptnt_ray.game.seat import PlayerProtocol, PlayerRole
from gptnt_ray.plan.directives import DirectiveReader
from gptnt_ray.plan.roster import LoadedOverrides, RosterEntry, layer_of
from gptnt_ray.players.config import Manner
from gptnt_ray.players.parts import LoadedParts
from gptnt_ray.players.profile import PlayerProfile
from gptnt_ray.players.prompts.instructions import Prompts
from gptnt_ray.players.prompts.text_view import TEXT_VIEW_PROMPT
from gptnt_ray.rules.rule_file import rules_named
from gptnt_ray.rules.rule_set import RuleSet

_ROLES: tuple[PlayerRole, ...] = ("defuser", "expert")
_PARTNER: dict[PlayerRole, PlayerRole] = {"defuser": "expert", "expert": "defuser"}
_IN_WORDS = Overrides(
    capabilities={
        "tokens_per_image": 0,
        "interaction_location_method": "set-of-marks",
        "coordinate_mode": "absolute",
        "coordinate_scale": None,
    }
)


@dataclass(frozen=True)
class LoadedCondition:
    """One condition, with all that it names looked up. A run without conditions has one with no name."""

    name: str | None
    layers: Mapping[PlayerRole, tuple[LoadedOverrides, ...]]
    ablations: frozenset[Ablation]
    rules: RuleSet | None
    """In place of those of the suite's rule seed."""


def read_terms(file: ManifestFile) -> list[LoadedCondition]:
    manifest, found = file.manifest, []
    with file.blamed("rules"):
        usual_rules = rules_named(manifest.rules) if manifest.rules else None
    conditions: dict[Any, Condition] = manifest.conditions or {None: Condition()}
    for name, condition in conditions.items():
        with file.blamed(f"conditions.{name}"):
            both = layer_of(condition)
            layers = {role: (both, layer_of(getattr(condition, role) or Overrides())) for role in _ROLES}
            rules = rules_named(condition.rules) if condition.rules else usual_rules
        if manifest.game.backend != "simulator" and (rules or condition.ablation):
            place = "rules" if rules else f"conditions.{name}.ablation"
            raise file.error(place, "this needs `game: simulator`.")
        found.append(LoadedCondition(name, layers, frozenset(condition.ablation), rules))
    return found


@dataclass(frozen=True)
class Variant:
    profile: PlayerProfile
    prompts: Prompts
    manner: Manner
    partner: PartnerProfile | None = None
    """The profile that its prompt holds."""
    notes: Sequence[str] = ()


def variant_of(
    entry: RosterEntry, protocol: PlayerProtocol, terms: LoadedCondition, prompts: Prompts, reader: DirectiveReader
) -> Variant:
    role, name, in_words = protocol.role, entry.profile.capabilities.player_name, "text-view" in terms.ablations
    stated = [layer for layer in terms.layers[role] if layer.changes_something]
    if entry.profile.is_human:
        if in_words:
            raise InputError(f"{name} is a person, and text-view is for models.")
        notes = [f"{name} is a person, so no condition changes how they play."] if stated else []
        return Variant(entry.profile, prompts, Manner(), notes=notes)

    layers, changes = [*entry.layers, *stated], [layer.changes for layer in stated]
    fitted = reduce(LoadedParts.under, (layer.fitted for layer in layers), LoadedParts())
    is_idle = {"observer": role == "expert", "speaker": protocol.is_playing_alone, "memory": entry.profile.is_scripted}
    fitted = fitted.without(*(slot for slot in is_idle if is_idle[slot]))
    if entry.profile.is_scripted:
        directives = _directives(layers, role, reader)
        notes = _unused_by_script(name, layers, role, directives, in_words)
        return Variant(entry.profile.changed(changes), prompts, Manner(directives, fitted), notes=notes)

    partners = [layer.partner for layer in layers if layer.partner and not protocol.is_playing_alone]
    partner = partners[-1] if partners else None
    about = partner.prompt_text(_PARTNER[role]) if partner else None
    sections = {
        "Words in place of pictures": TEXT_VIEW_PROMPT if in_words else None,
        "Your partner": about,
        "Further instructions": "\n".join(text for layer in layers if (text := layer.changes.text_for(role))),
    }
    prompts = replace(prompts, overlay="\n\n".join(f"# {title}\n{text}" for title, text in sections.items() if text))
    notes = []
    if any(layer.changes.directives and not layer.changes.text_for(role) for layer in layers):
        notes.append(f"{name} is a model, and has no use for directives. Give it instructions.")
    if partner and not about:
        notes.append(f"The profile of {partner.player} has no games as {_PARTNER[role]}, so {name}'s {role} gets none.")
    profile = entry.profile.changed([*changes, _IN_WORDS] if in_words else changes)
    return Variant(profile, prompts, Manner(fitted=fitted, reads_words=in_words), partner if about else None, notes)


def _directives(layers: list[LoadedOverrides], role: PlayerRole, reader: DirectiveReader) -> Directives:
    directives = Directives()
    for layer in layers:
        if (stated := layer.readings.get(role, layer.changes.directives)) is not None:
            directives = directives.updated_by(stated)
        elif text := layer.changes.text_for(role):
            directives = directives.updated_by(reader.read(text))
    return directives


def _unused_by_script(
    name: str, layers: list[LoadedOverrides], role: PlayerRole, directives: Directives, in_words: bool
) -> list[str]:
    for_expert_alone = role == "expert" and any(
        layer.changes.instructions.expert not in ("", layer.changes.instructions.defuser) for layer in layers
    )
    unused = {
        "model_settings": any(layer.changes.model_settings for layer in layers),
        "a memory part": any("memory" in layer.fitted.parts for layer in layers),
        "a partner profile": any(layer.partner for layer in layers),
        "text-view": in_words,
        "any directive for its Expert but `brief`": for_expert_alone and directives.model_fields_set - {"brief"},
    }
    return [f"{name} is a script, and has no use for {what}." for what, is_given in unused.items() if is_given]

"""Turn roster entries into what actors are started with. This is where keys and prices are first needed."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace

from gptnt_ray.cluster.batch import HumanSpec, PoolSpec, SeatSpec, ServedModel
from gptnt_ray.cluster.serving.engines import request_name
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.secrets import HIDDEN, variables_named_in
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.models.config import PlayerRecipe
from gptnt_ray.models.pricing import listed_prices, model_of, provider_variables
from gptnt_ray.plan.plan import Plan
from gptnt_ray.plan.setup import ResolvedSetup
from gptnt_ray.players.conversation import page_size
from gptnt_ray.players.host import PlayerKit
from gptnt_ray.players.profile import PlayerProfile
from gptnt_ray.rules.manual.manual import Manual, printed_at

_ENGINE_VARIABLES = ("HF_TOKEN",)


def player_order(plan: Plan, name: str) -> PoolSpec:
    """Raises InputError if the player cannot be built, as for want of a key, or cannot be held to the budget."""
    order, variants = _as_it_comes(plan, name), {}
    for cast, seat in _seats_of(plan, name):
        if seat.variant is not None and seat.variant not in variants:
            variant = cast.variants[seat.protocol.role]
            recipe = _recipe(variant.profile, plan.roster[name].serving)
            manuals = _manuals_of(plan, name, seat.variant)
            variants[seat.variant] = replace(
                order.kit, recipe=recipe, prompts=variant.prompts, manuals=manuals, manner=variant.manner
            )
    kit = replace(order.kit, variants=variants)
    return replace(order, kit=replace(kit, environment={**kit.environment, **variables_named_in(_own_sources(kit))}))


def _own_sources(kit: PlayerKit) -> Iterator[bytes]:
    for each in (kit, *kit.variants.values()):
        yield from each.recipe.targets.code.sources
        for piece in filter(None, (each.recipe.own_model, *each.manner.fitted.pieces)):
            yield from piece.sources


def check_travels(order: PoolSpec) -> None:
    for kit in (order.kit, *order.kit.variants.values()):
        model = kit.recipe.own_model
        if model and model.obstacle:
            raise InputError(
                f"{model.name} cannot be sent to Ray: {model.obstacle}. Give a function that makes the model, as in "
                "model=lambda: OpenAIChatModel(...)."
            )
        for piece in (each for each in kit.manner.fitted.pieces if each.obstacle):
            raise InputError(
                f"{piece.name} cannot be sent to Ray: {piece.obstacle}. Give the class in place of an instance, and "
                "open files and connections in its __init__."
            )


def _recipe(profile: PlayerProfile, serving: Serving | None) -> PlayerRecipe:
    return profile.recipe(served_as=request_name(serving, profile.model_name) if serving else None)


def _as_it_comes(plan: Plan, name: str) -> PoolSpec:
    entry, manifest = plan.roster[name], plan.file.manifest
    serving, recipe = entry.serving, _recipe(entry.profile, entry.serving)
    built, manuals = recipe.build(), _manuals_of(plan, name)
    if recipe.is_scripted:
        kit = PlayerKit(recipe, plan.briefing.prompts, manuals, entry.limits.deadline_s)
        return PoolSpec(kit, entry.count, entry.limits, address=None)

    model, has_budget = model_of(built), manifest.budget_usd is not None
    prices = entry.prices or (None if serving else listed_prices(model))
    if has_budget and prices is None:
        raise plan.file.error(
            "budget_usd",
            f"{name} has no known price. Add prices: {{{name}: {{input_per_million: X, output_per_million: Y}}}}, "
            "in US dollars. 0 is allowed.",
        )
    is_on_token_time = any(cast.latency for cast, _ in _seats_of(plan, name))
    kit = PlayerKit(
        recipe,
        plan.briefing.prompts,
        manuals,
        entry.limits.deadline_s,
        prices=prices,
        prices_are_own=entry.prices is not None,
        needs_tokens_for="budget_usd" if has_budget else "the tokens clock" if is_on_token_time else None,
        environment={} if serving else provider_variables(model),
    )
    served_as = _first_sharer(plan, name) if serving else None
    return PoolSpec(kit, entry.count, entry.limits, served_as or f"{model.base_url} {model.model_name}", served_as)


def human_order(plan: Plan, name: str) -> HumanSpec:
    return HumanSpec(name, _manuals_of(plan, name))


def with_printed_manuals(order: PoolSpec) -> PoolSpec:
    return replace(order, kit=_printed(order.kit))


def _printed(kit: PlayerKit) -> PlayerKit:
    manuals = {key: printed_at(manual, page_size(kit.recipe.capabilities)) for key, manual in kit.manuals.items()}
    return replace(kit, manuals=manuals, variants={key: _printed(each) for key, each in kit.variants.items()})


def served_models(plan: Plan, players: Collection[PoolSpec]) -> dict[str, ServedModel]:
    for name, serving in plan.file.manifest.serving.items():
        if HIDDEN in serving.model_dump_json():
            raise plan.file.error(f"serving.{name}", f"a secret was not stored. Give it again in place of {HIDDEN}.")
    environment = {name: os.environ[name] for name in _ENGINE_VARIABLES if name in os.environ}
    return {
        name: ServedModel(entry.serving, request_name(entry.serving, entry.profile.model_name), environment)
        for name, entry in plan.roster.items()
        if entry.serving and any(player.served_as == name for player in players)
    }


def _seats_of(plan: Plan, name: str) -> list[tuple[ResolvedSetup, SeatSpec]]:
    return [(cast, seat) for cast in plan.casts.values() for seat in cast.seats.values() if seat.player == name]


def _manuals_of(plan: Plan, name: str, variant: str | None = None) -> dict[str, Manual]:
    digests = (seat.manual_digest for _, seat in _seats_of(plan, name) if seat.variant == variant)
    return {key: plan.casting.manuals[key] for key in digests if key}


def _first_sharer(plan: Plan, name: str) -> str:
    """Players with the same model and the same `serving` share its replicas."""
    models = {key: (entry.serving, entry.profile.model_name) for key, entry in plan.roster.items()}
    return next(key for key, model in models.items() if model == models[name])

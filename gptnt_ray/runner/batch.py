"""Turn a plan's players into what their actors are started with. This is where keys and prices are first needed."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from gptnt_ray.cluster.batch import PoolSpec, ServedModel
from gptnt_ray.cluster.serving.engines import own_config, tensor_parallel_size
from gptnt_ray.cluster.serving.environment import passed_variables
from gptnt_ray.cluster.startup import on_another_core
from gptnt_ray.config.composing import mappings_in
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.secrets import HIDDEN, secret_variables, variables_named_in
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.models.pricing import provider_variables
from gptnt_ray.plan.engine_needs import with_needs
from gptnt_ray.plan.plan import Plan
from gptnt_ray.plan.setup import ResolvedSetup
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.profile import PlayerProfile
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.results.records import RunRecord
from gptnt_ray.rules.manual.manual import printed_at

_LOADED_LATE = {
    "pydantic_ai.Agent": [
        "genai_prices.data_snapshot:get_snapshot",
        "pydantic_ai.messages:ModelMessagesTypeAdapter.rebuild",
    ],
    "pydantic_ai.models.openai.OpenAIChatModel": ["openai.resources.chat.chat"],
    "pydantic_ai.models.openai.OpenAIResponsesModel": ["openai.resources.responses.responses"],
    "pydantic_ai.models.google.GoogleModel": ["pydantic_ai.providers.google"],
}
"""What a class loads only when it is first made or used."""


def pool_spec(plan: Plan, name: str) -> PoolSpec:
    """Describe one player's actors. Raises InputError if it cannot be built, sent to Ray or held to the budget."""
    profile, setups = plan.roster[name], plan.resolved.values()
    seated = [(setup, role) for setup in setups for role, each in setup.players.items() if each.name == name]
    configs = {setup.seats[role].config_key: setup.players[role] for setup, role in seated}
    if profile.model is None:
        spec = _pool(profile, configs)
        if profile.script is not None:
            profile.targets.instantiate(profile.script, profile.source)
        return spec
    # Players with the same model and the same `serving` share its replicas.
    served = profile.serving, profile.model_name
    server = next(each.name for each in plan.roster.values() if (each.serving, each.model_name) == served)
    spec = model_pool(profile, configs, plan.file, server)
    if any(setup.latency for setup, _ in seated):
        return replace(spec, needs_tokens_for=spec.needs_tokens_for or "the tokens clock")
    return spec


def model_pool(
    profile: PlayerProfile, configs: Mapping[str, PlayerConfig], file: ManifestFile, server: str
) -> PoolSpec:
    """Describe a model's actors. `server` names its replicas, if the run serves it."""
    assert profile.model is not None
    spec, client = _pool(profile, configs), SeatFactory().client(profile.model)
    is_capped = file.manifest.budget_usd is not None
    if is_capped and client.prices is None:
        example = f"{{{profile.name}: {{input_per_million: X, output_per_million: Y}}}}"
        problem = f"{profile.name} has no known price. Add prices: {example}, in US dollars. 0 is allowed."
        raise file.error("budget_usd", problem)
    spec = replace(spec, client=client, needs_tokens_for="budget_usd" if is_capped else None)
    if profile.serving:
        return replace(spec, endpoint=server, server=server)
    environment = provider_variables(client.model) | spec.environment
    return replace(spec, endpoint=f"{client.model.base_url} {client.model.model_name}", environment=environment)


def _pool(profile: PlayerProfile, configs: Mapping[str, PlayerConfig]) -> PoolSpec:
    for config in configs.values():
        _check_can_be_sent(config)
    environment, secrets = _own_variables(configs.values()), [name for name, _ in secret_variables()]
    return PoolSpec(profile.name, configs, profile.count, profile.limits, environment, secret_names=secrets)


def model_libraries(profiles: Iterable[PlayerProfile]) -> list[str]:
    """List for `load_ahead` what the classes of pydantic-ai in these players' files need."""
    agents = [profile.model.agent for profile in profiles if profile.model]
    targets = {str(settings.get("_target_")) for agent in agents for _, settings in mappings_in(agent)}
    classes = sorted(name for name in targets if name.startswith("pydantic_ai."))
    return [each for name in classes for each in (name.rpartition(".")[0], *_LOADED_LATE.get(name, ()))]


def with_served(spec: PoolSpec, setups: Mapping[str, ResolvedSetup], record: RunRecord) -> PoolSpec:
    """Hold a player to whatever has answered under its name in these setups."""
    for setup_id, setup in setups.items():
        for role, served in record.served.get(setup_id, {}).items():
            if setup.players[role].name == spec.name:
                spec = replace(spec, served=spec.served | served)
    return spec


def with_printed_manuals(spec: PoolSpec) -> PoolSpec:
    """Print a model's manuals now, so that no actor has to."""
    configs = dict(spec.configs)
    for key, config in configs.items():
        if config.model and config.manual:
            printed = printed_at(config.manual, config.capabilities.page_size, on_another_core)
            configs[key] = replace(config, manual=printed)
    return replace(spec, configs=configs)


def served_models(plan: Plan, players: Collection[PoolSpec]) -> dict[str, ServedModel]:
    """Describe the servers that these players need. Raises InputError if one could never start."""
    models = {}
    for name in sorted({player.server for player in players if player.server}):
        profile = plan.roster[name]
        served = profile.serving, profile.model_name
        configs = [each for each in plan.configs if (each.serving, each.model_name) == served]
        models[name] = served_model(profile, configs, plan.file)
    return models


def served_model(profile: PlayerProfile, configs: Sequence[PlayerConfig], file: ManifestFile) -> ServedModel:
    """Describe the server of a player's model, which these configs share."""
    assert profile.served_as is not None
    with file.blamed(f"serving.{profile.name}"):
        serving = with_needs(configs)
        tensor_parallel_size(serving)
        own_config(serving)
        return ServedModel(_with_secrets(serving), profile.served_as, passed_variables(serving))


def _with_secrets(serving: Serving) -> Serving:
    """Take from the environment each secret of `env` that a stored manifest lacks, as a fork's does."""
    if HIDDEN in serving.model_dump_json(exclude={"env"}):
        raise InputError(f"a secret was not stored. Give it again in place of {HIDDEN}.")
    hidden = [name for name, value in serving.env.items() if HIDDEN in (value or "")]
    if missing := [name for name in hidden if name not in os.environ]:
        raise InputError(f"a secret in env was not stored. Set the environment variable {missing[0]}.")
    return serving.model_copy(update={"env": serving.env | {name: os.environ[name] for name in hidden}})


def _own_variables(configs: Collection[PlayerConfig]) -> dict[str, str]:
    sources = {source for config in configs for each in config.user_objects for source in each.sources}
    hashed = {name: value for config in configs for each in config.variables for name, value in each.values.items()}
    return variables_named_in(sources.union(*(config.targets.code.sources for config in configs))) | hashed


def _check_can_be_sent(config: PlayerConfig) -> None:
    for each in config.user_objects:
        if not each.obstacle:
            continue
        if each in config.parts.objects:
            advice = "Give the class in place of an instance, and open files and connections in its __init__."
        else:
            advice = "Give a function that makes the model, as in model=lambda: OpenAIChatModel(...)."
        raise InputError(f"{each.name} cannot be sent to Ray: {each.obstacle}. {advice}")

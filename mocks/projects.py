"""Write a user's files, and play games from them."""

import asyncio
from pathlib import Path

import yaml
from click.testing import CliRunner
from omegaconf import OmegaConf

import gptnt_ray
from gptnt_ray.cli.main import main
from gptnt_ray.episode.episode import run_episode
from gptnt_ray.experiments.manifest_file import read_manifest
from gptnt_ray.plan.plan import make_plan
from gptnt_ray.players.preflight import most_pictures, preflight
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.results.finished import FinishedGame
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import RunRecord, StoredGame
from mocks.provider import TOKENS_PER_IMAGE

KEY = "sk-made-up-0123456789"
WIRES_234 = {"modules": ["Wires"], "seeds": [234]}
CLIENTS = {
    "chat": ("openai.OpenAIChatModel", "openai.OpenAIProvider", "/v1", "gpt-6-luna"),
    "responses": ("openai.OpenAIResponsesModel", "openai.OpenAIProvider", "/v1", "gpt-6-luna"),
    "openrouter": ("openrouter.OpenRouterModel", "openrouter.OpenRouterProvider", "/v1", "anthropic/claude-sonnet-4.6"),
    "anthropic": ("anthropic.AnthropicModel", "anthropic.AnthropicProvider", "", "claude-sonnet-4-6"),
    "google": ("google.GoogleModel", "google.GoogleProvider", "", "gemini-3.8-flash"),
}


def client(name, provider):
    model, endpoint, path, model_name = CLIENTS[name]
    settings = {"_target_": f"pydantic_ai.providers.{endpoint}", "base_url": provider.url + path, "api_key": KEY}
    return {"_target_": f"pydantic_ai.models.{model}", "model_name": model_name, "provider": settings}


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False), encoding="utf-8")
    return path


def write_player(provider, name="mock", capabilities=None, settings=None, model=None):
    endpoint = {
        "_target_": "pydantic_ai.providers.openai.OpenAIProvider",
        "base_url": f"{provider.url}/v1",
        "api_key": KEY,
    }
    profile = {
        "identity": {"display_name": name, "organisation": "Tests", "is_os_model": True, "url": None},
        "capabilities": {
            "player_name": name,
            "thinking_method": "thinking-out-loud",
            "structured_output_mode": None,
            "interaction_location_method": "set-of-marks",
            "tokens_per_image": TOKENS_PER_IMAGE,
            "usage_limits": {"input_tokens_limit": 200_000, "output_tokens_limit": 1000},
        },
        "action_predictor": {
            "agent": {
                "model": {
                    "_target_": "pydantic_ai.models.openai.OpenAIChatModel",
                    "model_name": name,
                    "provider": endpoint,
                },
                "model_settings": settings or {},
            }
        },
    }
    changes = {"capabilities": capabilities or {}, "action_predictor": {"agent": {"model": model or {}}}}
    return write(f"configs/player/{name}.yaml", OmegaConf.to_container(OmegaConf.merge(profile, changes)))


def write_manifest(**keys):
    defaults = {"suites": ["single-self-sync@1"], "rooms": 2, "players": ["mock"], "only": WIRES_234}
    return str(write("batch.yaml", defaults | keys))


def write_suite(missions, *, name="mine", pairing="with_self", defuser=None, expert=None, rule_seed=1):
    for number, mission in enumerate(missions):
        write(f"missions/{name}/{number}.json", mission.model_dump_json())
    terms = {"communication_style": "sync", "is_playing_alone": pairing == "no_expert", "include_manual": False}
    expert_terms = {**terms, "role": "expert", "include_manual": True, **(expert or {})}
    suite = {
        "name": name,
        "revision": 1,
        "modality": ["vision", "language"],
        "missions_path": f"missions/{name}",
        "manual_rule_seed": rule_seed,
        "defuser_protocol": {**terms, "role": "defuser", **(defuser or {})},
        "expert_protocol": None if pairing == "no_expert" else expert_terms,
        "matchup": {"pairing_type": pairing},
    }
    write(
        f"configs/suites/{name}.yaml",
        {"defaults": [{"/manual@suite.manual_profile": "vanilla"}, "_self_"], "suite": suite},
    )


def freeze_suite(missions, **terms):
    write_suite(missions, **terms)
    assert cli("suite", "freeze").exit_code == 0


def cli(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def plan_of(**keys):
    return make_plan(read_manifest(write_manifest(**keys)))


def play_here(with_preflight=False, **keys):
    """Every game of a manifest, in this process and without Ray."""
    plan = plan_of(**keys)
    factory = SeatFactory()
    openers = {key: factory.opener(setup.players) for key, setup in plan.resolved.items()}

    async def play_all():
        for config in plan.configs if with_preflight else ():
            await preflight(config, factory.client(config.model), most_pictures([(config, False)]))
        return [await run_episode(plan.episode(game), openers[game.setup.setup_id]) for game in plan.games.values()]

    return asyncio.run(play_all())


def schedule_here(batch, budget, recorder, signals, address, afterwards=lambda: None):
    """Stands in for `schedule`: each game of a batch gets one episode in this process, with the real journals."""
    factory = SeatFactory()
    configs = {key: config for player in batch.players.values() for key, config in player.configs.items()}

    async def play_all():
        for episode in batch.episodes:
            opener = factory.opener({role: configs[seat.config_key] for role, seat in episode.seats.items()})
            journal = recorder.journal(episode.game_id)
            result = await run_episode(episode, opener, journal=journal)
            if result.failure:
                recorder.record_failure(episode, result.outcome, result.failure, again=False)
            else:
                recorder.finish(episode, FinishedGame.of(recorder.planned(episode.game_id), journal))

    asyncio.run(play_all())
    recorder.close()
    afterwards()


def stored_run(path="run", **keys):
    """A run folder with every game of a manifest, played in this process."""
    plan, folder = plan_of(**keys), RunFolder(Path(path))
    manifest = plan.file.manifest.model_dump(mode="json")
    rules = {each.rules.digest: each.rules.as_json() for each in plan.resolver.conditions if each.rules}
    stated = {"plan": plan.setups(), "rule_sets": rules, "swept": plan.swept}
    folder.write_record(RunRecord(provenance={}, manifest=manifest, players={}, **stated))
    games = [StoredGame(**dict(g), plays=[p]) for g, p in zip(plan.games.values(), play_here(**keys), strict=True)]
    for game in games:
        folder.store(game)
    return games


def games_in(folder="output/batch"):
    return gptnt_ray.load(folder).games.collect()


def turns_of(record, role="defuser"):
    return [step for step in record.steps if step.role == role and not step.is_reflection]

"""Check players, the run plan, the game and Ray. One failure never hides another."""

import asyncio
import warnings
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Literal

from gptnt_ray.cluster.startup import check_ray
from gptnt_ray.config.composing import composed
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.lookup import config_files, project_configs, yaml_files
from gptnt_ray.experiments.freezing import freeze_project
from gptnt_ray.experiments.manifest import PlayerSpec, PlaySettings
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.game.game import GameError
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import SeatError
from gptnt_ray.ktane.launcher import running_state
from gptnt_ray.models.client import ModelClient
from gptnt_ray.models.dialects.choice import why_not_fast
from gptnt_ray.models.facts import fallback_note
from gptnt_ray.models.request import Request
from gptnt_ray.plan.checks import located_game
from gptnt_ray.plan.plan import Plan, make_plan
from gptnt_ray.plan.roster import is_profile_name, read_player
from gptnt_ray.plan.setup import SetupResolver, lone_spec
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.preflight import largest_config, most_pictures, preflight
from gptnt_ray.players.profile import PlayerProfile, find_profile, read_profile
from gptnt_ray.rules.rule_set import RULE_SEEDS
from gptnt_ray.simulator.simulator import Simulator

Verdict = Literal["pass", "fail", "warn", "skip"]
_DRIFT = {
    "append": "is not frozen yet. Run: gptnt-ray suite freeze",
    "digest_mismatch": "was edited after it was frozen. A run plays the frozen one: raise its revision, and freeze.",
    "duplicate_keys": "has two missions with the same seed and modules.",
}


@dataclass
class PlayerCheck:
    """One player's row in the doctor's report."""

    label: str
    exists: Verdict = "skip"
    instantiates: Verdict = "skip"
    live: Verdict = "skip"
    model: str | None = None
    player_name: str | None = None
    thinking_method: str | None = None
    structured_output_mode: str | None = None
    interaction_location_method: str | None = None
    note: str = ""


@dataclass(frozen=True)
class Check:
    """One check of the plan, the suites, the game or Ray."""

    name: str
    verdict: Verdict
    note: str


@dataclass
class DoctorReport:
    """All that the doctor has found."""

    players: list[PlayerCheck] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)

    @property
    def has_failed(self) -> bool:
        verdicts = [verdict for player in self.players for verdict in (player.exists, player.instantiates, player.live)]
        return "fail" in (*verdicts, *(check.verdict for check in self.checks))


def diagnose(file: ManifestFile | None, *, live: bool, config_only: bool = False) -> DoctorReport:
    """Run every check. With no manifest every player file is listed, but shipped ones only warn and are not called."""
    report, own = DoctorReport(), yaml_files(project_configs() / "player")
    served = file.manifest.serving if file else {}
    plan, plan_checks = (
        _check_plan(file) if file else (None, [Check("Run plan", "skip", "Name a manifest to check it.")])
    )
    for spec in file.manifest.players if file else [PlayerSpec(player=name) for name in config_files("player")]:
        is_wanted = file is not None or spec.player in own
        check, profile = _check_player(spec, "fail" if is_wanted else "warn", served)
        if is_wanted and profile and profile.model and check.instantiates == "pass" and not check.note:
            report.checks += _check_fast_path(profile, plan)
            if live:
                _check_live(check, profile, plan)
        report.players.append(check)
        if profile and file is None:  # else the run plan names them
            report.checks += [Check("Settings", "warn", note) for note in profile.notes]
        if profile and profile.model and not profile.capabilities.tokens_per_image and is_profile_name(spec.player):
            command = f"gptnt-ray measure-tokens-per-image {spec.player}"
            command += f" --provider {spec.provider}" if spec.provider else ""
            report.checks.append(Check("Image tokens", "fail", f"{check.label} has none. Run: {command}"))
            plan_checks = [each for each in plan_checks if not each.note.endswith(command)]
    report.checks += plan_checks
    report.checks += _check_suites()
    if not config_only:
        report.checks += [_attempt("Game", lambda: _check_game(file)), _attempt("Ray", check_ray)]
    return report


def _check_player(
    spec: PlayerSpec, failure: Verdict, served: Container[str]
) -> tuple[PlayerCheck, PlayerProfile | None]:
    check, profile = PlayerCheck("@".join(filter(None, (spec.player, spec.provider)))), None
    try:
        check.exists = failure
        if is_profile_name(spec.player):
            files = find_profile(spec.player, spec.provider)
            config = composed("player", files)
            check.exists, check.instantiates = "pass", failure
            profile = read_profile(files, config) if spec.is_plain else read_player(spec)
        else:
            profile = read_player(spec)
            check.exists, check.instantiates = "pass", failure
        check.model, check.player_name = profile.model_name, profile.name
        if profile.kind == "person":
            check.instantiates, check.note = "pass", "A person, in a browser."
            return check, profile
        check.thinking_method = profile.capabilities.thinking_method
        check.structured_output_mode = profile.capabilities.structured_output_mode
        check.interaction_location_method = profile.capabilities.interaction_location_method
        is_served = check.player_name in served or spec.player in served
        if profile.script is not None:
            profile.targets.instantiate(profile.script, profile.source)
        elif model := (replace(profile, served_as=profile.model_name) if is_served else profile).model:
            model.build_agent()
        check.instantiates = "pass"
        if is_served:
            check.note = "The run starts its server."
    except InputError as error:
        check.note = str(error)
    return check, profile


def _check_live(check: PlayerCheck, profile: PlayerProfile, plan: Plan | None) -> None:
    """Send the preflight that a run would."""
    check.live, began = "fail", perf_counter()
    try:
        seats = _seats_of(profile, plan)
        config = largest_config([config for config, _ in seats])
        pictures = most_pictures(seats)
        assert config.model is not None
        client = ModelClient(config.model.with_one_attempt(config.model.limits.deadline_s))
        # This is where pydantic-ai says that it drops a setting, or that a model is being retired.
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always")
            cautions = asyncio.run(preflight(config, client, pictures))
    except (InputError, SeatError) as error:
        check.note = str(error)
        return
    cautions += [str(each.message) for each in raised if issubclass(each.category, UserWarning)]
    check.live = "warn" if cautions else "pass"
    check.note = " ".join(dict.fromkeys(cautions)) or f"answered {pictures} pictures in {perf_counter() - began:.1f} s"


def _check_fast_path(profile: PlayerProfile, plan: Plan | None) -> list[Check]:
    """Warn of a player whose calls would go through the stock client. Nothing is sent."""
    with suppress(InputError), warnings.catch_warnings(action="ignore"):  # other checks report both
        config = largest_config([config for config, _ in _seats_of(profile, plan)])
        assert config.model is not None
        request = Request("Hello.", config.instructions, output=config.output)
        if reason := asyncio.run(why_not_fast(config.model.build_agent(), request)):
            return [Check("Fast path", "warn", fallback_note(profile.name, reason))]
    return []


def _seats_of(profile: PlayerProfile, plan: Plan | None) -> set[tuple[PlayerConfig, bool]]:
    """Give a player's configs, and whether each meets a blinking module: in the plan, or else in a team of its own."""
    games, setups = (plan.games, plan.resolved) if plan else ({}, {})
    planned = {
        (config, game.mission.requires_multiple_images_per_observation)
        for game in games.values()
        for config in setups[game.setup.setup_id].players.values()
        if config.name == profile.name
    }
    if planned:
        return planned
    spec = lone_spec(KtaneMissionSpec(seed=1, components=["Morse"], time_limit=60, optional_widgets=5), "sync")
    setup = SetupResolver(PlaySettings(), profile.source).resolve_game(spec, {"defuser": profile, "expert": profile})
    return {(config, True) for config in setup.players.values()}


def _check_plan(file: ManifestFile) -> tuple[Plan | None, list[Check]]:
    try:
        plan = make_plan(file, folder=file.default_output)
    except InputError as error:
        return None, [Check("Run plan", "fail", str(error))]
    summary = f"Games: {len(plan.games)}. Setups: {len(plan.resolved)}. Rooms: {file.manifest.rooms}."
    return plan, [Check("Run plan", "pass", summary), *(Check("Run plan", "warn", note) for note in plan.notes())]


def _check_suites() -> list[Check]:
    """Compare the suites' files with the lock. A run plays the lock, so an edit would otherwise pass unseen."""
    if not yaml_files(project_configs() / "suites"):
        return []
    try:
        result = freeze_project(write=False)
    except InputError as error:
        return [Check("Suites", "warn", str(error))]
    notes = [f"{target} {_DRIFT[verdict]}" for target, verdict in result.verdicts.items() if verdict in _DRIFT]
    checks = [Check("Suites", "warn", note) for note in (*notes, *result.notes)]
    return checks or [Check("Suites", "pass", "Every suite is frozen as it stands.")]


def _check_game(file: ManifestFile | None) -> str:
    """Check the game. Launching one would replace its settings, so none is, and a running one is left alone."""
    if file is None or file.manifest.game.backend == "simulator":
        return _check_simulator()
    game = located_game(file)
    if game.address:
        return f"The mod answers at {game.address}, in the state {asyncio.run(running_state(game.address, game))}."
    found = [f"{game.command[0]} can be run."] if game.command else []
    found += [f"The game and its mod are in {game.path}."] if game.path else []
    return " ".join([*found, "It was not launched."])


def _check_simulator() -> str:
    for seed in RULE_SEEDS:
        mission = KtaneMissionSpec(seed=1, rule_seed=seed, time_limit=60, components=[*MODULE_IDS], optional_widgets=5)
        asyncio.run(Simulator(mission).observe(ObservationConfig()))
    return f"The simulator deals and draws bombs under rule seeds {' and '.join(map(str, RULE_SEEDS))}."


def _attempt(name: str, check: Callable[[], str]) -> Check:
    try:
        return Check(name, "pass", check())
    except (InputError, GameError) as error:
        return Check(name, "fail", str(error))
    except Exception as error:  # whatever is wrong with this machine, the report must still be printed
        return Check(name, "fail", f"{type(error).__name__}: {error}")

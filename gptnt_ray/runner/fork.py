"""Play a stored game on from one of its steps, in this process, with the same players or others."""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import replace
from uuid import uuid4

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.lookup import config_files
from gptnt_ray.config.validation import validated
from gptnt_ray.episode.clocks import BETWEEN_TURNS_MS
from gptnt_ray.episode.episode import run_episode
from gptnt_ray.episode.events import Step
from gptnt_ray.episode.oracle import ORACLE
from gptnt_ray.episode.spec import RecallMode
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.lock import SuiteNotFrozenError
from gptnt_ray.experiments.manifest import PlayerSpec, PlaySettings
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.plan.roster import read_player, with_limits
from gptnt_ray.plan.setup import SetupResolver
from gptnt_ray.players.profile import HUMAN_MODEL, PlayerProfile
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.results.cleaning import remove_secrets
from gptnt_ray.results.folder import Archive, StoredFork
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.replay import defuser_turns, ingredients_of, replay

_FROM_PYTHON = "A Player that is given to gptnt_ray.run is not stored."


class Fork:
    """A game that repeats the first turns of a stored one, and is then played on."""

    def __init__(
        self, archive: Archive, parent: StoredGame, from_step: int, newcomers: Mapping[PlayerRole, PlayerSpec]
    ) -> None:
        """Check all that can be checked for free. `newcomers` take over the seats of their roles."""
        _check_can_be_forked(parent, has_new_expert="expert" in newcomers)
        if mismatch := asyncio.run(replay(parent, archive.record)).mismatch:
            raise InputError(f"game {parent.game_id} does not replay as recorded, at {mismatch}")
        self._archive, self._parent, self._from_step, self._newcomers = archive, parent, from_step, newcomers
        self._past, self._before = _steps_before(parent, from_step), ingredients_of(parent, archive.record)

        source = f"the fork of {parent.game_id[:8]}"
        settings = self._settings(source)
        profiles: dict[PlayerRole, PlayerProfile] = {"defuser": self._profile("defuser", parent.setup.defuser)}
        if parent.setup.expert and parent.setup.expert_model != ORACLE:
            profiles["expert"] = self._profile("expert", parent.setup.expert)
        spec, missions = self._spec()
        profiles = {role: with_limits(profile, settings) for role, profile in profiles.items()}
        self._setup = SetupResolver(settings, source, archive.folder.path).resolve_game(spec, profiles, missions)
        if self._before and self._setup.ingredients["rules"] != self._before["rules"]:
            raise InputError(f"the rules {parent.setup.rules} have changed since game {parent.game_id} was played.")
        for role, config in self._setup.players.items():
            if config.kind == "person":
                raise InputError(f"a fork has no seat for a person. Give {config.name}'s to a model, with --{role}.")
        self._open_seat = SeatFactory().opener(self._setup.players)

    def notes(self) -> Iterator[str]:
        """Clean an old folder before it is written to, and say how the fork differs from its game."""
        folder = self._archive.folder
        if not self._archive.record.is_free_of_secrets and not folder.is_being_written:
            with folder.locked():
                if cleaned := remove_secrets(folder):
                    yield cleaned
        for role, config in self._setup.players.items():
            if role not in self._newcomers and self._setup.ingredients[role] != self._before.get(role):
                yield f"{config.name} is not as it was as {role.title()}: its settings, prompts or manual have changed."
        if self._parent.setup.clock == "wall":
            yield "This game was on the wall clock. Its fork is on the model clock."

    def play(self) -> StoredFork:
        """Play and store it. A fork that a fault cuts short is stored too, with no outcome."""
        parent, record = self._parent, self._setup.record
        seats = {role: replace(seat, recall=self._recall_mode(role)) for role, seat in self._setup.seats.items()}
        episode = replace(self._setup.episode(parent.mission), seats=seats)
        result = asyncio.run(run_episode(episode, self._open_seat, past=self._past))
        fork = StoredFork(
            game_id=digest([parent.game_id, self._from_step, record.setup_id, str(result.started_at or uuid4())]),
            setup=record.model_copy(update={"privileged": record.privileged or parent.setup.privileged}),
            mission=parent.mission,
            attempt=parent.attempt,
            plays=[result],
            parent_id=parent.game_id,
            from_step=self._from_step,
            ingredients=self._setup.ingredients,
        )
        self._archive.store(fork)
        return fork

    def _recall_mode(self, role: PlayerRole) -> RecallMode:
        now, before = self._setup.ingredients[role], self._before.get(role, {})
        if all(now[key] == before.get(key) for key in ("fingerprint", "model")):
            return "own"
        # A scripted Defuser remembers what it meant to do, not what was done.
        return "none" if role == "defuser" and self._setup.players[role].kind == "script" else "reworded"

    def _settings(self, source: str) -> PlaySettings:
        """The run's own prompts, manual, deadline and retries, with the game's clock and condition."""
        setup, run = self._parent.setup, self._archive.record.manifest
        conditions, latency = run.get("conditions", {}), self._before.get("latency")
        if setup.condition is not None and setup.condition not in conditions:
            problem = f"the latest run in this folder has no condition {setup.condition!r}"
            raise InputError(f"{problem}, so its games cannot be forked.")
        stated = {
            **{key: run.get(key) for key in ("prompts", "manual", "directives_model")},
            "clock": {"kind": "tokens", **latency} if latency else "model",
            "limits": {key: value for key, value in run.get("limits", {}).items() if key in ("retries", "deadline_s")},
            "rules": run.get("rules") if setup.rules else None,
            "conditions": {name: each for name, each in conditions.items() if name == setup.condition},
        }
        return validated(PlaySettings, stated, source)

    def _profile(self, role: PlayerRole, recorded_name: str) -> PlayerProfile:
        """Read the player for a role. A newcomer has the run's provider for it, unless it is given another."""
        run, path = self._archive.record.manifest, self._archive.folder.path / "run.json"
        roster = [validated(PlayerSpec, each, path) for each in run.get("players", ())]
        if spec := self._newcomers.get(role):
            spec = next((each for each in roster if each.player == spec.player and not spec.provider), spec)
        else:
            spec = _with_name(recorded_name, roster, role)
        profile = read_player(spec)
        if not spec.provider and {profile.name, spec.player} & run.get("serving", {}).keys():
            advice = f"Serve {profile.name}, and pass --{role} {spec.player} --provider NAME."
            raise InputError(f"a fork starts no server. {advice}")
        return profile

    def _spec(self) -> tuple[ExperimentSpec, list[KtaneMissionSpec]]:
        setup, lock = self._parent.setup, visible_suites()
        try:
            suite, missions = lock.load_suite(setup.suite, setup.suite_revision)
        except SuiteNotFrozenError as error:
            raise InputError(f"{error} Fork from the project folder that the game was played in.") from None
        if lock.select_entry(suite.name, suite.revision).suite_digest != setup.suite_digest:
            raise InputError(f"{suite.name}@{suite.revision} here is not the suite that this game was played on.")
        spec = ExperimentSpec(
            mission_spec=self._parent.mission,
            mission_set=suite.mission_set,
            suite_name=suite.name,
            suite_revision=suite.revision,
            suite_digest=setup.suite_digest,
            manual_profile=suite.manual_profile,
            defuser_protocol=suite.defuser_protocol,
            defuser_name=setup.defuser,
            expert_protocol=suite.expert_protocol if setup.expert else None,
            expert_name=setup.expert,
        )
        return spec, missions


def _check_can_be_forked(game: StoredGame, *, has_new_expert: bool) -> None:
    if isinstance(game, StoredFork):
        raise InputError(f"{game.game_id} is a fork itself. Fork its game, {game.parent_id}.")
    if has_new_expert and game.setup.expert is None:
        raise InputError(f"--expert: game {game.game_id} was played alone.")
    if has_new_expert and game.setup.expert_model == ORACLE:
        raise InputError(f"--expert: game {game.game_id} had the oracle, and so has its fork.")
    if game.setup.clock == "wall" and HUMAN_MODEL in (game.setup.defuser_model, game.setup.expert_model):
        raise InputError(f"a person played game {game.game_id} in real time, so it has no turns to fork from.")


def _steps_before(game: StoredGame, from_step: int) -> list[Step]:
    """Either player's turns that began before the Defuser's `from_step`."""
    turns, steps = defuser_turns(game), game.plays[-1].steps
    if not 1 <= from_step <= len(turns):
        raise InputError(f"--from-step: the Defuser of game {game.game_id} has {len(turns)} steps, not {from_step}.")
    first = turns[from_step - 1]
    if game.setup.clock == "step":
        return steps[: steps.index(first)]
    steps = [step for step in steps if step.observed_at < first.observed_at and not step.is_reflection]
    return list(_retimed(steps)) if game.setup.clock == "wall" else steps


def _retimed(steps: list[Step]) -> Iterator[Step]:
    """Give turns from the wall clock the durations that make them end at the same times on the model clock."""
    starts_ms = {"defuser": 0, "expert": 0}
    for step in steps:
        seconds = max(0, step.game_time - starts_ms[step.role] / 1000)
        starts_ms[step.role] += round(seconds * 1000) + BETWEEN_TURNS_MS
        yield step.model_copy(update={"model_seconds": seconds})


def _with_name(name: str, roster: list[PlayerSpec], role: PlayerRole) -> PlayerSpec:
    """Find the player with this `player_name`, which need not be the name of its files."""
    causes = []
    for spec in sorted(roster, key=lambda spec: spec.player != name):
        try:
            if (spec.player == name and spec.is_plain) or read_player(spec).name == name:
                return spec
        except InputError as error:
            causes.append(_FROM_PYTHON if spec.player.startswith("<Player ") else str(error))
    if name in config_files("player"):
        return PlayerSpec(player=name)
    advice = f"Name its player profile, package or import path with --{role}."
    raise InputError("\n".join([f"{name} cannot be made from the latest roster. {advice}", *dict.fromkeys(causes)]))

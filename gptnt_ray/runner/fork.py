"""Play a stored game on from one of its steps, with the same players or others. It is a run of one game."""

import asyncio
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from gptnt_ray.cluster.batch import Batch, Rooms
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.lookup import config_files
from gptnt_ray.config.validation import validated
from gptnt_ray.episode.clocks import BETWEEN_TURNS_MS
from gptnt_ray.episode.events import Answer, RecallMode, Step
from gptnt_ray.episode.journal import line_of
from gptnt_ray.episode.oracle import ORACLE
from gptnt_ray.experiments.manifest import PlayerSpec, RunManifest
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.sweep import cells_of
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.plan.plan import Plan
from gptnt_ray.plan.roster import in_run, read_player
from gptnt_ray.plan.setup import SetupResolver
from gptnt_ray.plan.stored import spec_of
from gptnt_ray.players.profile import HUMAN_MODEL, PlayerProfile
from gptnt_ray.results.cleaning import remove_secrets
from gptnt_ray.results.folder import Archive
from gptnt_ray.results.gpu_time import keeping_gpu_time
from gptnt_ray.results.journals import journal_files
from gptnt_ray.results.records import StoredFork, StoredGame, SweptValue
from gptnt_ray.results.replay import defuser_turns, ingredients_of, replay, steps_before
from gptnt_ray.results.spending import read_spending
from gptnt_ray.results.writer import FolderWriter
from gptnt_ray.runner.batch import pool_spec, served_models
from gptnt_ray.runner.forecast.forecaster import Forecaster
from gptnt_ray.runner.progress import ProgressDisplay, RunProgress
from gptnt_ray.runner.recorder import FolderRecorder
from gptnt_ray.runner.scheduling import STOPPING, schedule
from gptnt_ray.runner.signals import SignalHandler

_RUNS_OWN = (
    *("prompts", "manual", "manual_rules", "directives_model", "reflections"),
    *("limits", "prices", "serving", "budget_usd", "keep_frames"),
)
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
        self._past, self._before = _steps_taken_from(parent, from_step), ingredients_of(parent, archive.record)

        file = self._manifest()
        profiles: dict[PlayerRole, PlayerProfile] = {"defuser": self._profile("defuser", parent.setup.defuser, file)}
        if parent.setup.expert and parent.setup.expert_model != ORACLE:
            profiles["expert"] = self._profile("expert", parent.setup.expert, file)
        spec, missions = spec_of(parent)
        resolver = SetupResolver(file.manifest, file.source, archive.folder.path)
        self._setup = resolver.resolve_game(spec, profiles, missions)
        if self._before and self._setup.ingredients["rules"] != self._before["rules"]:
            raise InputError(f"the rules {parent.setup.rules} have changed since game {parent.game_id} was played.")
        for role, config in self._setup.players.items():
            if config.kind == "person":
                raise InputError(f"a fork has no seat for a person. Give {config.name}'s to a model, with --{role}.")
        roster = {each.name: each for each in sorted(profiles.values(), key=lambda each: bool(each.serving))}
        self._plan = Plan(file, roster, resolver, resolved={self._setup.record.setup_id: self._setup})
        self._players = {name: pool_spec(self._plan, name) for name in roster}
        self.progress = RunProgress(planned=1, finished=0, budget_usd=file.manifest.budget_usd)

    def notes(self) -> Iterator[str]:
        """Say how the fork differs from its game."""
        for role, config in self._setup.players.items():
            if role not in self._newcomers and self._setup.ingredients[role] != self._before.get(role):
                yield f"{config.name} is not as it was as {role.title()}: its settings, prompts or manual have changed."
        if self._parent.setup.clock == "wall":
            yield "This game was on the wall clock. Its fork is on the model clock."

    def play(self, display: ProgressDisplay, address: str | None = None) -> StoredGame:
        """Play and store it. If a fork just like it was cut short, that one goes on."""
        folder, signals = self._archive.folder, SignalHandler(lambda: display.note(STOPPING))
        with folder.locked(), signals:
            if note := remove_secrets(folder):
                display.note(note)
            paused = self._paused_id()
            fork = self._unplayed(paused or uuid4().hex)
            served = served_models(self._plan, self._players.values())
            batch = Batch([self._plan.episode(fork)], Rooms(1), self._players, {}, served)
            budget = Budget(self.progress.budget_usd, read_spending(folder), Forecaster(batch).cost)
            budget.paused.add(fork.game_id)
            writer = FolderWriter(folder, lambda _: fork, spent_usd=budget.spent)
            if paused:
                display.note(f"Fork {paused} was cut short, and goes on.")
            recorded = writer.journal(fork.game_id).episode.answers
            first = (answer for answer in self._first_answers() if (answer.role, answer.step) not in recorded)
            writer.add({fork.game_id: b"".join(map(line_of, first))}, {})
            with keeping_gpu_time(folder, batch.gpu_timer, display.note):
                schedule(batch, budget, FolderRecorder(batch, writer, budget, self.progress, display), signals, address)
            if writer.fault:
                raise writer.fault
        self.progress.was_interrupted = signals.happened
        return self._archive.find(fork.game_id)

    def _unplayed(self, game_id: str) -> StoredFork:
        parent, record = self._parent, self._setup.record
        return StoredFork(
            game_id=game_id,
            setup=record.model_copy(update={"privileged": record.privileged or parent.setup.privileged}),
            mission=parent.mission,
            attempt=parent.attempt,
            plays=[],
            parent_id=parent.game_id,
            from_step=self._from_step,
            ingredients=self._setup.ingredients,
        )

    def _paused_id(self) -> str | None:
        wanted = (self._parent.game_id, self._from_step, self._setup.record.setup_id)
        for game_id, path in journal_files(self._archive.folder.forks).items():
            with suppress(InputError):  # torn from its first line
                fork = self._archive.read(path)
                if isinstance(fork, StoredFork) and (fork.parent_id, fork.from_step, fork.setup.setup_id) == wanted:
                    return game_id
        return None

    def _first_answers(self) -> Iterator[Answer]:
        """Give the replies that it takes from its game. The oracle's are worked out anew."""
        records = {(each.role, each.step): each.record for each in self._parent.plays[-1].records}
        for step in (step for step in self._past if step.role in self._setup.players):
            record, recall = records.get((step.role, step.step)), self._recall_mode(step.role)
            yield Answer(role=step.role, step=step.step, reply=step.as_reply(), record=record, recall=recall)

    def _recall_mode(self, role: PlayerRole) -> RecallMode:
        now, before = self._setup.ingredients[role], self._before.get(role, {})
        if now == before and self._parent.format_version > 1:
            return "exact"
        fingerprints = {getattr(each, f"{role}_fingerprint") for each in (self._setup.record, self._parent.setup)}
        if len(fingerprints) == 1 and now["model"] == before.get("model"):
            return "own"
        # A scripted Defuser remembers what it meant to do, not what was done.
        return "none" if role == "defuser" and self._setup.players[role].kind == "script" else "reworded"

    def _manifest(self) -> ManifestFile:
        """Give the latest run's manifest, with the game's suite, clock and condition."""
        setup, run = self._parent.setup, self._archive.record.manifest
        swept, latency = self._archive.record.swept.get(setup.setup_id), self._before.get("latency")
        conditions = (_cell_of(swept) if swept else {}) | run.get("conditions", {})
        if setup.condition is not None and setup.condition not in conditions:
            problem = f"the latest run in this folder has no condition {setup.condition!r}"
            raise InputError(f"{problem}, so its games cannot be forked.")
        stated = {
            **{key: run[key] for key in _RUNS_OWN if key in run},
            "suites": setup.suite,
            "rooms": 1,
            "players": setup.defuser,
            "clock": {"kind": "tokens", **latency} if latency else "model",
            "rules": run.get("rules") if setup.rules else None,
            "conditions": {name: each for name, each in conditions.items() if name == setup.condition},
        }
        source = f"the fork of {self._parent.game_id[:8]}"
        return ManifestFile(validated(RunManifest, stated, source), self._archive.folder.path, source)

    def _profile(self, role: PlayerRole, recorded_name: str, file: ManifestFile) -> PlayerProfile:
        """Read the player for a role. A newcomer has the run's provider or serving, unless it is given a provider."""
        run, path = self._archive.record.manifest, self._archive.folder.path / "run.json"
        roster = [validated(PlayerSpec, each, path) for each in run.get("players", ())]
        if not (newcomer := self._newcomers.get(role)):
            return in_run(read_player(_with_name(recorded_name, roster, role)), file)
        if newcomer.provider:
            return replace(in_run(read_player(newcomer), file), serving=None, served_as=None)
        return in_run(read_player(next((each for each in roster if each.player == newcomer.player), newcomer)), file)


def _cell_of(swept: Mapping[str, SweptValue]) -> dict[str, Any]:
    """Make a condition again from its swept values, since the latest run may have swept others."""
    values: dict[str, Any] = {key: [value] for key, value in swept.items()}
    for key, value in swept.items():
        if isinstance(value, str) and value.startswith(("[", "{")):
            with suppress(ValueError):
                values[key] = [json.loads(value)]
    with suppress(InputError):
        return {cell.name: cell.condition for cell in cells_of(values, {})}
    return {}


def _check_can_be_forked(game: StoredGame, *, has_new_expert: bool) -> None:
    if isinstance(game, StoredFork):
        raise InputError(f"{game.game_id} is a fork itself. Fork its game, {game.parent_id}.")
    if has_new_expert and game.setup.expert is None:
        raise InputError(f"--expert: game {game.game_id} was played alone.")
    if has_new_expert and game.setup.expert_model == ORACLE:
        raise InputError(f"--expert: game {game.game_id} had the oracle, and so has its fork.")
    if game.setup.clock == "wall" and HUMAN_MODEL in (game.setup.defuser_model, game.setup.expert_model):
        raise InputError(f"a person played game {game.game_id} in real time, so it has no turns to fork from.")


def _steps_taken_from(game: StoredGame, from_step: int) -> list[Step]:
    if not 1 <= from_step <= (turns := len(defuser_turns(game))):
        raise InputError(f"--from-step: the Defuser of game {game.game_id} has {turns} steps, not {from_step}.")
    steps = steps_before(game, from_step)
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

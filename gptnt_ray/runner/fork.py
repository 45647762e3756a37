"""Play a stored game on from one of its steps, in this process, with the same players or others."""

import asyncio
from collections.abc import Iterator, Mapping
from typing import Any

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.lookup import config_files
from gptnt_ray.config.validation import validated
from gptnt_ray.episode.episode import play
from gptnt_ray.episode.oracle import ORACLE
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.lock import SuiteNotFrozenError
from gptnt_ray.experiments.manifest import PlayerSpec, RunManifest
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.plan.plan import make_plan
from gptnt_ray.plan.roster import entrant
from gptnt_ray.players.host import PlayerHost
from gptnt_ray.players.profile import HUMAN_MODEL
from gptnt_ray.results.archive import Archive, StoredFork
from gptnt_ray.results.cleaning import remove_secrets
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.replay import ingredients_of, replay
from gptnt_ray.runner.batch import player_order
from gptnt_ray.runner.handover import Handover, Memory, steps_before
from gptnt_ray.simulator.simulator import Simulator

_FROM_PYTHON = "A Player that is given to gptnt_ray.run is not stored."


class Fork:
    def __init__(
        self, archive: Archive, parent: StoredGame, from_step: int, newcomers: Mapping[PlayerRole, PlayerSpec]
    ) -> None:
        """Check all that can be checked for free."""
        if isinstance(parent, StoredFork):
            raise InputError(f"{parent.game_id} is a fork itself. Fork its game, {parent.parent_id}.")
        if "expert" in newcomers and parent.setup.expert is None:
            raise InputError(f"--expert: game {parent.game_id} was played alone.")
        if "expert" in newcomers and parent.setup.expert_model == ORACLE:
            raise InputError(f"--expert: game {parent.game_id} had the oracle, and so has its fork.")
        if parent.setup.clock == "wall" and HUMAN_MODEL in (parent.setup.defuser_model, parent.setup.expert_model):
            raise InputError(f"a person played game {parent.game_id} in real time, so it has no turns to fork from.")
        if mismatch := asyncio.run(replay(parent, archive.record)).mismatch:
            raise InputError(f"game {parent.game_id} does not replay as recorded, at {mismatch}")
        self._archive, self._parent, self._from_step, self._newcomers = archive, parent, from_step, newcomers
        self._kept = steps_before(parent, from_step)
        self._before = ingredients_of(parent, archive.record)
        self._plan = make_plan(self._manifest(), folder=archive.folder.path)
        (self._cast,) = self._plan.casts.values()
        if self._before and self._cast.ingredients["rules"] != self._before["rules"]:
            raise InputError(f"the rules {parent.setup.rules} have changed since game {parent.game_id} was played.")
        for role, seat in self._cast.seats.items():
            if seat.is_human:
                raise InputError(f"a fork has no seat for a person. Give {seat.player}'s to a model, with --{role}.")
        self._hosts = {name: PlayerHost(player_order(self._plan, name).kit) for name in self._plan.roster}

    def notes(self) -> Iterator[str]:
        if not self._archive.record.is_free_of_secrets and not self._archive.folder.is_being_written:
            with self._archive.folder.locked():
                yield from filter(None, [remove_secrets(self._archive.folder)])
        for role, seat in self._cast.seats.items():
            if role not in self._newcomers and self._cast.ingredients[role] != self._before.get(role):
                yield f"{seat.player} is not as it was as {role.title()}: its settings, prompts or manual have changed."
        if self._parent.setup.clock == "wall":
            yield "This game was on the wall clock. Its fork is on the model clock."

    def play(self) -> StoredFork:
        """A fork that a fault cuts short is stored too, with no outcome."""
        parent, cast = self._parent, self._cast
        order, game, seats = cast.order(parent.game_id, parent.mission), Simulator(parent.mission, cast.terms.rules), {}
        for role, each in cast.seats.items():
            seat = self._hosts[each.player].variant(each.variant).seat(each.protocol, each.rules, each.manual_digest)
            kept = (step for step in self._kept if step.role == role)
            seats[role] = Handover(seat, kept, self._memory(role), game if parent.setup.clock == "wall" else None)
        record = asyncio.run(play(order.match(game, seats), cast.clock, cast.latency))
        fork = StoredFork(
            game_id=digest([parent.game_id, self._from_step, cast.setup.setup_id, str(record.started_at)]),
            setup=cast.setup.model_copy(update={"privileged": cast.setup.privileged or parent.setup.privileged}),
            mission=parent.mission,
            attempt=parent.attempt,
            plays=[record],
            parent_id=parent.game_id,
            from_step=self._from_step,
            ingredients=cast.ingredients,
        )
        self._archive.store(fork)
        return fork

    def _memory(self, role: PlayerRole) -> Memory:
        now, before = self._cast.ingredients[role], self._before.get(role, {})
        if all(now[key] == before.get(key) for key in ("fingerprint", "model")):
            return "own"
        # A scripted Defuser remembers what it meant to do, not what was done.
        is_scripted = self._plan.roster[self._cast.seats[role].player].profile.is_scripted
        return "none" if is_scripted and role == "defuser" else "reworded"

    def _manifest(self) -> ManifestFile:
        """A plan of one game, with the run's own prompts, manual and patience."""
        setup, run = self._parent.setup, self._archive.record.manifest
        names: dict[PlayerRole, str | None] = {"defuser": setup.defuser, "expert": setup.expert}
        seated = {role: self._seated(role, name) for role, name in names.items() if name and name != self._stand_in}
        players = dict(seated[role] for role in sorted(seated, key=self._newcomers.__contains__))
        latency = self._before.get("latency")
        data = {
            "suites": [f"{setup.suite}@{setup.suite_revision}"],
            "rooms": 1,
            "players": list(players.values()),
            "clock": {"kind": "tokens", **latency} if latency else "model",
            "limits": {key: value for key, value in run.get("limits", {}).items() if key in ("retries", "deadline_s")},
            **{key: run.get(key) for key in ("prompts", "manual", "directives_model")},
            "rules": run.get("rules") if setup.rules else None,
            "conditions": self._condition(),
        }
        path, source = self._archive.folder.path / "run.json", f"the fork of {self._parent.game_id[:8]}"
        spec = self._spec({role: name for role, (name, _) in seated.items()})
        return ManifestFile(validated(RunManifest, data, source), path, source, [spec])

    @property
    def _stand_in(self) -> str | None:
        return ORACLE if self._parent.setup.expert_model == ORACLE else None

    def _condition(self) -> dict[str, Any]:
        name, stated = self._parent.setup.condition, self._archive.record.manifest.get("conditions", {})
        if name is not None and name not in stated:
            raise InputError(f"the latest run in this folder has no condition {name!r}, so its games cannot be forked.")
        return {} if name is None else {name: stated[name]}

    def _seated(self, role: PlayerRole, recorded_name: str) -> tuple[str, PlayerSpec]:
        """A player's name and files. Its provider is the run's, unless another is given."""
        run: dict[str, Any] = self._archive.record.manifest
        roster = [
            validated(PlayerSpec, each, self._archive.folder.path / "run.json") for each in run.get("players", ())
        ]
        if spec := self._newcomers.get(role):
            spec = next((each for each in roster if each.player == spec.player and not spec.provider), spec)
        else:
            spec = _with_name(recorded_name, roster, role)
        name = _name_of(spec)
        if not spec.provider and {name, spec.player} & run.get("serving", {}).keys():
            raise InputError(f"a fork starts no server. Serve {name}, and pass --{role} {spec.player} --provider NAME.")
        return name, spec

    def _spec(self, names: Mapping[PlayerRole, str]) -> ExperimentSpec:
        setup, lock = self._parent.setup, visible_suites()
        try:
            suite, _ = lock.load_suite(setup.suite, setup.suite_revision)
        except SuiteNotFrozenError as error:
            raise InputError(f"{error} Fork from the project folder that the game was played in.") from None
        if lock.select_entry(suite.name, suite.revision).suite_digest != setup.suite_digest:
            raise InputError(f"{suite.name}@{suite.revision} here is not the suite that this game was played on.")
        return ExperimentSpec(
            mission_spec=self._parent.mission,
            mission_set=suite.mission_set,
            suite_name=suite.name,
            suite_revision=suite.revision,
            suite_digest=setup.suite_digest,
            manual_profile=suite.manual_profile,
            defuser_protocol=suite.defuser_protocol,
            defuser_name=names["defuser"],
            expert_protocol=suite.expert_protocol,
            # Where an ablation takes the Expert away, any name will do.
            expert_name=names.get("expert", names["defuser"]) if suite.expert_protocol else None,
        )


def _name_of(spec: PlayerSpec) -> str:
    return entrant(spec, {}).profile.capabilities.player_name


def _with_name(name: str, roster: list[PlayerSpec], role: PlayerRole) -> PlayerSpec:
    """A game knows its players by `player_name`, which need not be the name of their files."""
    causes = []
    for spec in sorted(roster, key=lambda spec: spec.player != name):
        try:
            if (spec.player == name and spec.is_plain) or _name_of(spec) == name:
                return spec
        except InputError as error:
            causes.append(_FROM_PYTHON if spec.player.startswith("<Player ") else str(error))
    if name in config_files("player"):
        return PlayerSpec(player=name)
    advice = f"Name its profile, bundle or import path with --{role}."
    raise InputError("\n".join([f"{name} cannot be made from the latest roster. {advice}", *dict.fromkeys(causes)]))

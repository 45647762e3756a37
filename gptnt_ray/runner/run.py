"""Play what is owed."""

import asyncio
import platform
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

from polars.exceptions import PolarsError

from gptnt_ray._version import __version__
from gptnt_ray.cluster.batch import Batch
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.serving.waves import Models
from gptnt_ray.cluster.startup import connect_ray, load_ahead
from gptnt_ray.config.errors import InputError
from gptnt_ray.plan.checks import located_game
from gptnt_ray.plan.identity import model_ingredients
from gptnt_ray.plan.plan import Plan
from gptnt_ray.results.cleaning import remove_secrets
from gptnt_ray.results.folder import Archive, RunFolder
from gptnt_ray.results.gpu_time import keeping_gpu_time
from gptnt_ray.results.late_prices import PriceList, price_late
from gptnt_ray.results.rebuilding import rebuild_games
from gptnt_ray.results.records import PlannedGame, RunRecord, StoredGame
from gptnt_ray.results.spending import read_spending, write_spending
from gptnt_ray.results.tables import finished_ids, stored_tables, tables_lag, update_tables
from gptnt_ray.results.writer import FolderWriter
from gptnt_ray.runner.batch import model_libraries, pool_spec, served_models, with_served
from gptnt_ray.runner.earlier_games import find_earlier_games
from gptnt_ray.runner.forecast.forecaster import Forecast, Forecaster
from gptnt_ray.runner.forecast.samples import fair_samples
from gptnt_ray.runner.order import in_playing_order
from gptnt_ray.runner.progress import ProgressDisplay, RunProgress
from gptnt_ray.runner.recorder import FolderRecorder
from gptnt_ray.runner.rooms import rooms_of
from gptnt_ray.runner.scheduling import STOPPING, schedule
from gptnt_ray.runner.signals import SignalHandler
from gptnt_ray.tracking.trackers import WANDB_RUN, Trackers

_LIBRARIES = ("ray", "pydantic-ai-slim", "pillow", "numpy", "polars")


class Run:
    """One invocation of a plan on a run folder. It plays the games that the folder does not have."""

    def __init__(self, plan: Plan, directory: Path, address: str | None = None, *, play_again: bool = False) -> None:
        """Check all that can be checked for free. Players with no game owed need no key."""
        self._plan, self._address = plan, address
        self.folder, self._trackers = RunFolder(directory), Trackers(plan)
        own_modules = {each for setup in plan.resolved.values() for each in setup.own_modules}
        players = (config for setup in plan.resolved.values() for config in setup.players.values())
        for each in own_modules.union(*(config.user_objects for config in players)):
            each.check_is_as_written()
        for profile in plan.roster.values():
            profile.targets.check_is_as_written()
        owed = self._owed()
        self._earlier = find_earlier_games(plan, owed, self.folder)
        self.reason_not_to_play: str | None = None
        self._others_owed = len(owed) - len(self._earlier.game_ids)
        if self._earlier.game_ids and not play_again:
            self.reason_not_to_play, owed = self._earlier.explain(self.folder, self._others_owed), []
        setups = [plan.resolved[key] for key in {game.setup.setup_id for game in owed}]
        names = sorted({config.name for setup in setups for config in setup.players.values()})
        load_ahead(model_libraries(plan.roster[name] for name in names))
        self._game = located_game(plan.file) if owed else plan.file.manifest.game
        if obstacles := [each.obstacle for setup in setups for each in setup.own_modules if each.obstacle]:
            raise InputError(f"a module type of yours cannot be sent to Ray: {obstacles[0]}.")
        self._people = {name: pool_spec(plan, name) for name in names if plan.roster[name].kind == "person"}
        self._players = {name: pool_spec(plan, name) for name in names if name not in self._people}
        self._batch = self._batch_of(owed)

    def forecast(self) -> Forecast:
        """Estimate what the owed games will take."""
        owed = [each for each in self._batch.episodes if each.game_id not in self.progress.reflecting]
        return Forecaster(replace(self._batch, episodes=owed)).forecast(self._samples(), self._plan)

    def waves(self, note: Callable[[str], None]) -> list[Models]:
        """Plan the waves of served models, on the cluster itself. Raises InputError if it can never play them."""
        if not (self._batch.served or self._address):
            return []
        with connect_ray(self._address):
            from gptnt_ray.cluster.nodes import Nodes
            from gptnt_ray.cluster.scaling.survey import survey

            return asyncio.run(survey(self._batch, Nodes(note)))

    def spent_usd(self) -> float:
        """Give what the folder has spent so far."""
        is_recorded = self.folder.exists and self.folder.earlier_record() and self._prices()
        late = price_late(Archive(self.folder.path), self._prices(), dry_run=True).usd if is_recorded else 0
        return read_spending(self.folder) + late

    def decline(self, note: Callable[[str], None], *, dry_run: bool = False) -> None:
        """Give the reason not to play, as an InputError if other games are owed too."""
        assert self.reason_not_to_play is not None
        if not dry_run:
            with self.folder.locked():
                if cleaned := remove_secrets(self.folder):
                    note(cleaned)
        if self._others_owed:
            raise InputError(self.reason_not_to_play)
        note(self.reason_not_to_play)

    def play(self, display: ProgressDisplay) -> None:
        """Play the owed games, each from where it stands."""
        signals = SignalHandler(lambda: display.note(STOPPING))
        with self.folder.locked(), signals:
            if note := remove_secrets(self.folder):
                display.note(note)
            self.folder.write_record(self._record())
            if note := rebuild_games(self.folder, self._plan.games, self._plan.episode):
                display.note(note)
            if not self._batch.episodes or tables_lag(self.folder):  # what a killed run left is read once, in batches
                self._update_tables()
            self._price_earlier_games()
            record = self.folder.record()
            self._players = {
                name: with_served(each, self._plan.resolved, record) for name, each in self._players.items()
            }
            self._batch = self._batch_of(self._owed())  # again, now that no other run can add to the folder
            won = stored_tables(self.folder).games.filter(outcome="solved").select("game_id").collect().to_series()
            self.progress.solved = len(self._plan.games.keys() & set(won))
            self.progress.spent_usd = read_spending(self.folder)
            with self._trackers.following(self.folder, self.progress.counts, display.note, signals):
                if self._batch.episodes:
                    self._schedule(signals, display)
        self.progress.was_interrupted = signals.happened

    def _schedule(self, signals: SignalHandler, display: ProgressDisplay) -> None:
        budget = Budget(self.progress.budget_usd, self.progress.spent_usd, Forecaster(self._batch).cost)
        budget.paused |= self._begun.keys()
        for setup_id, games in self._samples().items() if self.progress.budget_usd else ():
            for game in games:
                budget.learn(game.game_id, setup_id, game.mission, game.plays[-1])
        writer = FolderWriter(self.folder, self._unplayed, spent_usd=budget.spent)
        recorder = FolderRecorder(self._batch, writer, budget, self.progress, display)
        writer.on_lines, recorder.on_episode_end = self._trackers.add, self._trackers.end_episode
        with keeping_gpu_time(self.folder, self._batch.gpu_timer, display.note):
            schedule(self._batch, budget, recorder, signals, self._address, afterwards=self._update_tables)
        if writer.fault:
            raise self._unwritable(writer.fault.strerror)

    def _unplayed(self, game_id: str) -> StoredGame:
        return StoredGame(**dict(self._plan.games[game_id]), plays=[])

    def _prices(self) -> PriceList:
        """Give the prices that are known now. A player with no game owed has no client, and so only stated ones."""
        clients = {name: spec.client for name, spec in self._players.items()}
        return {
            (name, profile.model_name): prices
            for name, profile in self._plan.roster.items()
            if (prices := client.prices if (client := clients.get(name)) else profile.prices)
        }

    def _price_earlier_games(self) -> None:
        if prices := self._prices():
            spent = read_spending(self.folder)
            if (late := price_late(Archive(self.folder.path), prices)).usd:
                write_spending(self.folder, spent + late.usd)
            if late.game_ids:
                self._update_tables(late.game_ids)

    def _update_tables(self, changed: Collection[str] = ()) -> None:
        try:
            update_tables(self.folder, changed)
        except (OSError, PolarsError) as fault:  # on a full disk, Polars may complain only of what it then reads
            raise self._unwritable(getattr(fault, "strerror", None) or f"is the disk full? ({fault})") from None

    def _unwritable(self, cause: str | None) -> OSError:
        safe = f"{self.progress.finished} games are safe, and the others are paused. The same command will go on."
        return OSError(f"{self.folder.name} cannot be written: {cause}. {safe}")

    def _owed(self) -> list[PlannedGame]:
        """List the games to play, with those that are finished but for a reflection."""
        self._done, games = finished_ids(self.folder), self._plan.games
        begun = self.folder.read(path for key, path in self.folder.files(finished=False).items() if key in games)
        self._begun = {
            game.game_id: (game.setup.setup_id, game.plays[0].started_at)
            for game in begun
            if game.game_id not in self._done or game.is_reflecting
        }
        return [game for game in games.values() if game.game_id not in self._done or game.game_id in self._begun]

    def _batch_of(self, owed: list[PlannedGame]) -> Batch:
        plan, manifest = self._plan, self._plan.file.manifest
        reflecting = self._done & self._begun.keys()
        finished = len(plan.games) - len(owed) + len(reflecting)
        self.progress = RunProgress(len(plan.games), finished, budget_usd=manifest.budget_usd, reflecting=reflecting)
        self.progress.unfinished = self._begun.keys() - reflecting
        rooms = rooms_of(manifest, self._game, len(owed))
        ordered = in_playing_order(owed, is_capped=manifest.budget_usd is not None)
        episodes = [plan.episode(game) for game in sorted(ordered, key=lambda game: game.game_id not in self._begun)]
        return Batch(episodes, rooms, self._players, self._people, served_models(plan, self._players.values()))

    def _samples(self) -> dict[str, list[StoredGame]]:
        return fair_samples(self._plan, self.folder, self._players, self._done, self._begun.values())

    def _record(self) -> RunRecord:
        plan, earlier = self._plan, self.folder.earlier_record()
        wandb_run = earlier and earlier.provenance.get(WANDB_RUN)
        wandb_run = wandb_run or (uuid4().hex[:12] if self._trackers.uses_wandb else None)
        return RunRecord(
            provenance={
                "gptnt_ray": __version__,
                "started_at": datetime.now(UTC).isoformat(timespec="seconds"),
                "python": platform.python_version(),
                "platform": platform.platform(),
                **{name: version(name) for name in _LIBRARIES},
                **({WANDB_RUN: wandb_run} if wandb_run else {}),
            },
            manifest=plan.file.manifest.model_dump(mode="json"),
            players={
                name: {
                    "model": model_ingredients(profile.model_identity),
                    "identity": profile.identity.model_dump(mode="json"),
                    "capabilities": profile.capabilities.model_dump(mode="json"),
                }
                for name, profile in plan.roster.items()
            },
            plan=plan.setups(),
            swept=plan.swept,
            texts=plan.texts,
            played_again=self._earlier.setup_ids,
            rule_sets={each.rules.digest: each.rules.as_json() for each in plan.resolver.conditions if each.rules},
        )

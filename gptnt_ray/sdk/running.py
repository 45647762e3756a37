"""What the `run`, `arena` and `check-player` commands do, for players from Python."""

import os
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.cluster.startup import loading_ahead
from gptnt_ray.config.errors import InputError, blamed
from gptnt_ray.config.secrets import load_env_file
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.manifest import PlayerSpec, RunManifest
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.plan.pilot import pilot_of, pilot_size
from gptnt_ray.plan.plan import Plan
from gptnt_ray.plan.roster import read_player
from gptnt_ray.players.player import Player
from gptnt_ray.players.profile import PlayerProfile
from gptnt_ray.results.tables import RunTables, load
from gptnt_ray.runner.arena import check_arena, verdict_table, verdicts
from gptnt_ray.runner.contract import Finding, examine
from gptnt_ray.runner.output import planned_in
from gptnt_ray.runner.progress import RunProgress
from gptnt_ray.runner.run import Run
from gptnt_ray.scoring.arena import read_measuring
from gptnt_ray.scoring.run import Scoring
from gptnt_ray.system.plain_text import plain
from gptnt_ray.usercode.constants import called_by_script

Entry = Player | PlayerSpec | str | Path | Mapping[str, Any]
"""A player, or anything that a manifest's roster takes."""


class Arguments:
    """The players that one call was given. `given` has the `Player` objects, by the name that stands for each."""

    def __init__(self) -> None:
        os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
        load_env_file()
        self.given: dict[str, Player] = {}

    def named(self, entry: Any) -> Any:
        """Give a `Player` a name, and turn a package's path into text."""
        if not isinstance(entry, Player):
            return str(entry) if isinstance(entry, Path) else entry
        name = next((key for key, each in self.given.items() if each is entry), f"<Player {len(self.given) + 1}>")
        self.given[name] = entry
        return name

    def spec(self, entry: Entry, source: str, argument: str) -> PlayerSpec:
        """Read one argument as an entry of a roster."""
        named = self.named(entry)
        return validated(PlayerSpec, {"player": named} if isinstance(named, str) else named, source, argument)

    def profile(self, entry: Entry, source: str, argument: str) -> PlayerProfile:
        """Read the player that one argument gives."""
        spec = self.spec(entry, source, argument)
        with blamed(source, argument):
            return read_player(spec, self.given)


def warn_of(notes: Iterable[str], depth: int = 4) -> None:
    """Give notes as Python warnings, from the user's own line."""
    for note in notes:
        warnings.warn(note, stacklevel=depth)


_USUAL = {"suites": "single-self-sync"}


@called_by_script()
def run(
    players: Entry | Sequence[Entry],
    *,
    output: str | Path = "output/run",
    address: str | None = None,
    play_again: bool = False,
    pilot: str | int | None = None,
    **settings: Any,
) -> RunTables:
    """Play on Ray what the run folder still owes. `settings` are a manifest's keys, such as `suites` and `only`.

    `pilot` plays only a fair sample, which is a share such as "5%" or a number of games.
    """
    size = None if pilot is None else pilot_size(str(pilot), "gptnt_ray.run: pilot")
    with loading_ahead(address):
        folder, plan = _plan("gptnt_ray.run", players, output, settings)
        folder = _play(plan, folder, address, play_again, size)
    return load(folder)


@called_by_script()
def arena(
    players: Entry | Sequence[Entry],
    conditions: Mapping[str, Any],
    *,
    output: str | Path = "output/arena",
    address: str | None = None,
    play_again: bool = False,
    measure: str | None = None,
    scorer: str | Path | Callable[..., Any] | None = None,
    judge: str | None = None,
    **settings: Any,
) -> pl.DataFrame:
    """Play every condition on the same missions. Each row compares one of them with the first.

    `measure` names a score or a column. A `scorer` is applied to the games first, and its only score is the default.
    """
    with loading_ahead(address):
        folder, plan = _plan("gptnt_ray.arena", players, output, {**settings, "conditions": conditions})
        check_arena(plan.file)
        measuring = read_measuring(plan.file, folder, measure, scorer, judge)
        folder, is_scored = _play(plan, folder, address, play_again), False
    if measuring.scorer:
        progress = Scoring(folder, measuring.scorer, measuring.judge).run(Log(), address).progress
        warn_of_owed(progress, "score")
        is_scored = progress.finished > 0
    measure, notes = measuring.chosen(folder, is_scored=is_scored)
    warn_of(notes)
    return verdict_table(verdicts(plan, folder, measure=measure).rows, has_measure=measure is not None)


def _plan(
    source: str, players: Entry | Sequence[Entry], output: str | Path, settings: dict[str, Any]
) -> tuple[Path, Plan]:
    arguments = Arguments()
    roster = players if isinstance(players, list | tuple) else [players]
    settings = {**_USUAL, **settings, "players": [arguments.named(entry) for entry in roster]}
    if isinstance(pairings := settings.get("pairings"), list | tuple):
        settings["pairings"] = [
            {role: arguments.named(player) for role, player in each.items()} if isinstance(each, dict) else each
            for each in pairings
        ]
    file = ManifestFile(validated(RunManifest, settings, source), Path("run"), source)
    folder, plan = planned_in(output, file, arguments.given, may_ask=True)
    warn_of(plan.notes(), depth=5)
    return folder, plan


def _play(plan: Plan, output: Path, address: str | None, play_again: bool, pilot: Fraction | int | None = None) -> Path:
    job = Run(plan, output, address, play_again=play_again)
    if job.reason_not_to_play:
        job.decline(lambda note: warn_of([note], depth=7))
        return job.folder.path
    if pilot is not None and (sample := pilot_of(plan, pilot)).held_back:
        job = Run(sample, output, address, play_again=play_again)
        size = f"The pilot is {len(sample.games):,} of the {len(plan.games):,} planned games"
        warn_of([f"{size}, so its scores are not the suites'. The same call without `pilot` plays the rest."], depth=5)
    job.play(Log())
    warn_of_owed(job.progress, "play", depth=6)
    return job.folder.path


def warn_of_owed(progress: RunProgress, verb: str, depth: int = 5) -> None:
    """Pass Ctrl-C on, or warn of the players that were stopped and the games that are left to `verb`."""
    if progress.was_interrupted:
        raise KeyboardInterrupt
    notes = [f"{player} was stopped: {reason}" for player, reason in progress.stopped.items()]
    if progress.owed:
        notes.append(f"{progress.owed} games are still owed. The same call will {verb} them.")
    warn_of(notes, depth)


class Log:
    """Prints progress to stderr, at each tenth."""

    def __init__(self) -> None:
        self._tenths = 0

    def show(self, progress: RunProgress) -> None:
        if (tenths := 10 * progress.finished // progress.planned) != self._tenths:
            self._tenths = tenths
            self.note(f"{progress.finished}/{progress.planned} games done")

    def note(self, text: str) -> None:
        print(plain(text), file=sys.stderr)


class PlayerContractError(InputError):
    """A player breaks the contract. The message has every check that failed, and `findings` has them all."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n\n".join(["The player breaks its contract.", *failures_in(self.findings)])


@called_by_script()
def check_player(player: Entry) -> list[Finding]:
    """Play short games with a mock for the model, here and in a second process. It needs no key.

    `player` is a `Player`, or anything that a roster takes. Raises PlayerContractError if any check fails.
    """
    arguments = Arguments()
    findings = examine(arguments.spec(player, "gptnt_ray.check_player", "player"), arguments.given)
    if failures_in(findings):
        raise PlayerContractError(findings)
    return findings


def failures_in(findings: list[Finding]) -> list[str]:
    """Word the checks that failed. Those that failed in the same way are told of together."""
    checks = defaultdict[str, list[str]](list)
    for each in findings:
        if each.verdict == "fail":
            checks[each.note].append(each.check)
    return [f"{'; '.join(names)}:\n{note}" for note, names in checks.items()]

"""Apply a scorer to the finished games of a run folder.

No hash can cover all that a user's function reads, so it is run again on the games that it has scored. That costs
nothing, since the judge's answers are kept.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gptnt_ray.config.digest import digest
from gptnt_ray.plan.asked import RUN_KEYS, AskedPlayer
from gptnt_ray.results.folder import Archive, RunFolder
from gptnt_ray.results.scores import Score, ScoreFile
from gptnt_ray.results.spending import read_spending, write_spending
from gptnt_ray.runner.jobs import Ask, run_jobs
from gptnt_ray.runner.progress import ProgressDisplay, RunProgress
from gptnt_ray.scoring.game import ScoredGame
from gptnt_ray.scoring.judge import Judge, NotAskedYet, StoredAnswers
from gptnt_ray.scoring.scorer import SCORING_VERSION, Scorer
from gptnt_ray.system.blocking import run_to_end

_TRIES_FOR_CHANCE = 12


def run_settings(directory: Path) -> dict[str, Any]:
    """Give the cap, limits, prices and serving of a folder's latest run, which hold for its judges too."""
    manifest = RunFolder(directory).record().manifest
    return {key: manifest[key] for key in RUN_KEYS if manifest.get(key) is not None}


@dataclass(frozen=True)
class Scored:
    """What one invocation of a scorer has done."""

    version: str
    progress: RunProgress
    """Of all the finished games."""
    earlier: int
    """How many of them had these scores already."""
    has_changed: bool
    """Whether the same version now scores games differently."""


class _Scores:
    """A version's stored scores. Once a game's turn out to be stale, only those that were given again still count."""

    def __init__(self, file: ScoreFile) -> None:
        self._file, self.unchecked = file, file.read()
        self.kept = set(self.unchecked)
        self.has_changed = False

    def note(self, game_id: str, scores: list[Score] | None) -> None:
        """Take what a game scores now. None means that this takes a new answer of the judge's."""
        if game_id in self.unchecked:
            if self.unchecked[game_id] == scores:
                del self.unchecked[game_id]
                return
            self._file.withdraw(self.unchecked)
            self.kept -= self.unchecked.keys()
            self.unchecked, self.has_changed = {}, True
        if scores is not None:
            self._file.add(game_id, scores)
            self._file.make_current()  # not before, or a version that fails at once would hide the last one's scores


class Scoring:
    """One scorer on one run folder."""

    def __init__(self, directory: Path, scorer: Scorer, judge: AskedPlayer | None = None) -> None:
        scorer.check_judge(judge)
        self._archive, self._scorer, self._judge = Archive(directory), scorer, judge
        self._folder = self._archive.folder

    def run(self, display: ProgressDisplay, address: str | None = None) -> Scored:
        """Score what is owed. Ray is started, and a key needed, only for questions that the judge has not answered."""
        with self._folder.locked():
            answers = StoredAnswers(self._folder, self._judge) if self._judge else None
            version = digest([SCORING_VERSION, self._scorer.content, answers and answers.version])[:12]
            file, paths = ScoreFile(self._folder, self._scorer.name, version), self._folder.files(finished=True)
            scores = _Scores(file)
            if scores.kept & paths.keys():
                file.make_current()
            # Those that have scores go first, so that none that is stale stands beside a new one.
            wanted = sorted(paths.keys() & scores.kept) if self._scorer.may_read_data else []
            wanted += sorted(paths.keys() - scores.kept)
            to_ask = run_to_end(self._without_asking(scores, answers, {key: paths[key] for key in wanted}))
            progress = self._asking(scores, answers, to_ask, display, address)
        progress.planned, progress.finished = len(paths), len(paths) - progress.owed
        return Scored(version, progress, len(scores.kept & paths.keys()), scores.has_changed)

    async def _without_asking(
        self, scores: _Scores, answers: StoredAnswers | None, paths: dict[str, Path]
    ) -> list[Path]:
        """Score the games that need no new answer, and list the others."""
        to_ask, is_random = [], False
        for game_id, path in paths.items():
            if is_random and game_id in scores.kept:
                continue
            if not (questions := await self._open_questions(scores, answers, path)):
                continue
            if game_id in scores.kept:  # questions that are new each time say nothing of its data, and cost money
                again = [await self._open_questions(scores, answers, path) for _ in range(_TRIES_FOR_CHANCE)]
                if is_random := any(each != questions for each in again):
                    continue
            scores.note(game_id, None)
            to_ask.append(path)
        return to_ask

    async def _open_questions(self, scores: _Scores, answers: StoredAnswers | None, path: Path) -> set[str]:
        """Score a game if the judge's stored answers are enough. If not, give the questions that it stopped at."""
        questions = set[str]()
        try:
            await self._score(scores, answers, path, None)
        except* NotAskedYet as stopped:
            questions = set(map(repr, stopped.exceptions))
        return questions

    def _asking(
        self,
        scores: _Scores,
        answers: StoredAnswers | None,
        paths: list[Path],
        display: ProgressDisplay,
        address: str | None,
    ) -> RunProgress:
        if not (self._judge and answers):
            return RunProgress(0, 0)
        return run_jobs(
            self._judge,
            [partial(self._score, scores, answers, path) for path in paths],
            display=display,
            spent_usd=read_spending(self._folder),
            keep_spending=partial(write_spending, self._folder),
            address=address,
            served=answers.served,
            keep_served=answers.note_served,
            folder=self._folder,
        )

    async def _score(self, scores: _Scores, answers: StoredAnswers | None, path: Path, ask: Ask | None) -> None:
        stored = self._archive.read(path)
        judge = Judge(answers, stored.game_id, ask) if answers else None
        try:
            given = await self._scorer.score(ScoredGame(stored, self._archive, judge))
        finally:
            if judge:
                await judge.finish()
        scores.note(stored.game_id, given)

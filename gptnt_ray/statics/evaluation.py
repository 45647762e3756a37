"""Ask a player the items that it still owes, and write the results."""

import asyncio
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path

from gptnt_ray._version import __version__
from gptnt_ray.config.errors import InputError
from gptnt_ray.models.request import Request
from gptnt_ray.plan.asked import AskedPlayer
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.run_meta import RunMeta
from gptnt_ray.results.statics import FORMAT_VERSION, METRICS, StaticsSummary, write_summary
from gptnt_ray.runner.jobs import Ask, batch_of, run_jobs
from gptnt_ray.runner.progress import ProgressDisplay, RunProgress
from gptnt_ray.statics.figures import ScoredItem, accuracies, accuracy, metrics
from gptnt_ray.statics.folder import ITEMS, StaticsFolder
from gptnt_ray.statics.item_sets import ItemSet
from gptnt_ray.statics.module_names import module_ids
from gptnt_ray.statics.predictions import Prediction, read_prediction
from gptnt_ray.statics.prompts import Prompter
from gptnt_ray.statics.scorers import score_point, score_text
from gptnt_ray.submissions.manifest import VERSION_SUFFIX
from gptnt_ray.system.writing import write_atomically

_Predictions = dict[int, Prediction]


@dataclass(frozen=True)
class Evaluation:
    """One player, one set of items, and the folder for the answers."""

    items: ItemSet
    player: AskedPlayer
    allows_thinking: bool
    path: Path

    @cached_property
    def prompter(self) -> Prompter:
        return Prompter(self.items.task, self.player.profile.capabilities, self.allows_thinking)

    @cached_property
    def folder(self) -> StaticsFolder:
        profile = self.player.profile
        asked = {"task": self.items.task.name, "dataset": self.items.digest, "prompt": self.prompter.digest}
        meta = RunMeta(
            model_name=profile.model_name,
            run_date=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            capabilities=profile.capabilities.model_dump(mode="json"),
            provenance={"gptnt_version": __version__ + VERSION_SUFFIX},
            statics=self.items.identity,
            format_version=FORMAT_VERSION,
            identity=profile.identity,
            # As they will be read back, with lists for tuples.
            ingredients=json.loads(json.dumps({**asked, "player": profile.name, **self.player.identity})),
        )
        return StaticsFolder(self.path, meta)

    def check(self) -> list[int]:
        """List the owed items. Raises InputError if the folder is another's, or the model cannot be asked them."""
        predictions = self.folder.predictions()
        if (reached := max(predictions, default=-1) + 1) > self.items.planned:
            problem = f"has answers up to item {reached}, and figures for {self.items.planned} would replace theirs"
            raise InputError(f"{self.path} {problem}. Ask for at least {reached}, or pass another --output.")
        if owed := self._owed(predictions):
            batch_of(self.player, len(owed))
        return owed

    def request(self, index: int) -> Request:
        """Build an item's request."""
        with self.items.item(index) as item:
            return self.prompter.request(item)

    def ask(self, predictions: _Predictions, display: ProgressDisplay, address: str | None) -> RunProgress:
        """Ask the owed items. Each answer is stored, and added to `predictions`, as it comes."""
        model, is_essay = self.player.profile.model_name, self.items.task.answer == "essay"

        async def job(index: int, ask: Ask) -> None:
            # Pictures are slow to prepare, and the driver has to renew its actors' quotas meanwhile.
            request = await asyncio.get_running_loop().run_in_executor(reader, self.request, index)
            prediction = read_prediction(index, model, await ask(request), is_essay=is_essay)
            self.folder.store(prediction)
            predictions[index] = prediction

        with ThreadPoolExecutor(1) as reader:
            return run_jobs(
                self.player,
                [partial(job, index) for index in self._owed(predictions)],
                display=display,
                spent_usd=self.folder.spent_usd(predictions),
                keep_spending=self.folder.keep_spending,
                address=address,
                served=self.folder.meta.served,
                keep_served=self.folder.keep_served,
                folder=RunFolder(self.path),
            )

    def write_results(self, predictions: _Predictions) -> StaticsSummary | Path:
        """Write the figures and give their summary. For `how-do-you`, write the answers and give their file."""
        return self._write_essays(predictions) if self.items.task.answer == "essay" else self._score(predictions)

    def _owed(self, predictions: _Predictions) -> list[int]:
        return [index for index in range(self.items.planned) if index not in predictions]

    def _score(self, predictions: _Predictions) -> StaticsSummary:
        """Score the answers and write the figures. `metrics.json` is written only once nothing is owed."""
        answers = [predictions.get(index) for index in range(self.items.planned)]
        scored = [self._scored(index, answer) for index, answer in enumerate(answers)]
        lines = (json.dumps(_line(n, scored[n], answers[n]), ensure_ascii=False) + "\n" for n in range(len(scored)))
        write_atomically(self.path / ITEMS, "".join(lines))
        if all(answers):
            size = self.prompter.size if self.items.task.answer == "point" else None
            means = metrics([(each.item, each.score) for each in scored if each.score], size)
            means["items"] = {"dataset": self.items.size, "planned": self.items.planned}
            write_atomically(self.path / METRICS, json.dumps(means, indent=1) + "\n")
        faults = (a.error or s.score.validity for a, s in zip(answers, scored, strict=True) if a and s.score)
        summary = self._summary(scored, Counter(each for each in faults if each != "valid_format"), predictions)
        write_summary(self.path, summary)
        return summary

    def _write_essays(self, predictions: _Predictions) -> Path:
        essays: dict[str, list[dict[str, str]]] = {}
        for index in sorted(predictions.keys() & range(self.items.planned)):
            item, answer = self.items.read(index), predictions[index]
            entry = {"prompt": item.question, "response": answer.output}
            if answer.error:
                entry["error"] = answer.error
            essays.setdefault(item.tagged("module")[0], []).append(entry)
        path = self.path.with_name(f"{self.path.name}.json")
        write_atomically(path, json.dumps(essays, indent=1, ensure_ascii=False) + "\n")
        return path

    def _scored(self, index: int, prediction: Prediction | None) -> ScoredItem:
        kind, scale = self.items.task.answer, self.player.profile.capabilities.coordinate_scale
        with self.items.item(index) as item:
            if prediction is None:
                score = None
            elif kind == "point":
                score = score_point(item, prediction.scored_output, self.prompter.size, scale)
            else:
                score = score_text(kind, item, prediction.scored_output)
        return ScoredItem(replace(item, shown=tuple, target=None), score)

    def _summary(self, scored: list[ScoredItem], errors: Counter[str], predictions: _Predictions) -> StaticsSummary:
        task, profile, overall = self.items.task, self.player.profile, accuracy(scored)
        return StaticsSummary(
            task=task.name,
            role=task.role,
            skill=task.skill,
            is_generated=task.is_generated,
            player=profile.name,
            fingerprint=profile.capabilities.fingerprint,
            model=profile.model_name,
            served=self.folder.meta.served,
            ingredients=json.loads(json.dumps(self.player.identity)),
            allows_thinking=self.allows_thinking,
            dataset=self.items.source,
            dataset_id=self.items.digest,
            dataset_items=self.items.size,
            planned=overall.planned,
            answered=overall.answered,
            owed=overall.owed,
            overall=overall,
            modules=accuracies(scored, lambda item: (n for tag in item.tagged("module") for n in module_ids(tag))),
            tags=accuracies(scored, lambda item: (f"{key}={value}" for key, value in item.tags if key != "module")),
            errors=dict(errors),
            spent_usd=self.folder.spent_usd(predictions),
        )


def _line(index: int, scored: ScoredItem, prediction: Prediction | None) -> dict[str, object]:
    return {
        "index": index,
        "categories": [f"{key}={value}" for key, value in scored.item.tags],
        "question": scored.item.question,
        "ground_truth": scored.item.answers,
        "output": prediction and prediction.output,
        "is_right": scored.score and scored.score.is_right,
    }

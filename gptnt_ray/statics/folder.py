"""The output folder of a static evaluation. It holds one player's answers to one set of items."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import read_json
from gptnt_ray.config.validation import validated
from gptnt_ray.game.record import Served
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.lock import WriterLock
from gptnt_ray.results.run_meta import RunMeta, read_run_meta
from gptnt_ray.results.spending import checked_spending, write_spending
from gptnt_ray.results.statics import METRICS, RUN_META, SUMMARY
from gptnt_ray.statics.predictions import Prediction
from gptnt_ray.system.writing import write_atomically

ITEMS = "items.jsonl"
_PREDICTIONS = "prediction_*.json"
_DERIVED = (METRICS, SUMMARY, ITEMS)


class StaticsFolder:
    """A folder with `run_meta.json`, a file for each answer, the spending, and the figures derived from them."""

    def __init__(self, path: Path, meta: RunMeta) -> None:
        self.path, self.meta = path, meta

    def predictions(self) -> dict[int, Prediction]:
        """Read the answers so far. Raises InputError if they are not of this player, task, dataset and prompt."""
        paths = sorted(self.path.glob(_PREDICTIONS))
        if not (self.path / RUN_META).exists():
            others = [*paths, *(self.path / name for name in (*_DERIVED, "run.json", "spending.json"))]
            if other := next(filter(Path.exists, others), None):
                raise InputError(f"{self.path} holds {other.name}, and no {RUN_META} says whose. Pass --output.")
            return {}
        try:
            earlier, now = read_run_meta(self.path).ingredients, self.meta.ingredients
        except InputError as error:
            raise InputError(f"{error} Pass another --output.") from None
        if paths and (unlike := [key for key in now | earlier if now.get(key) != earlier.get(key)]):
            raise InputError(
                f"the answers in {self.path} differ from this evaluation in: {', '.join(unlike)}. "
                "Unlike answers are never mixed: pass another --output."
            )
        return {each.index: each for each in map(_read_prediction, paths)}

    @contextmanager
    def writing(self) -> Iterator[dict[int, Prediction]]:
        """Become the only writer, and give the answers so far. The figures are removed, since they will change."""
        self.predictions()  # a folder that is refused gets no lock files
        with WriterLock(self.path).held():
            predictions = self.predictions()
            # Who made a player can be filled in later, for a submission.
            self._write_meta(read_run_meta(self.path) if predictions else self.meta, identity=self.meta.identity)
            for name in _DERIVED:
                (self.path / name).unlink(missing_ok=True)
            yield predictions

    def store(self, prediction: Prediction) -> None:
        """Keep an answer."""
        write_atomically(self.path / _file_name(prediction.index), prediction.model_dump_json(indent=1) + "\n")

    def spent_usd(self, predictions: dict[int, Prediction]) -> float:
        """Give the noted spending, or the answers' cost if that is more."""
        return max(checked_spending(RunFolder(self.path)), sum(each.cost_usd or 0 for each in predictions.values()))

    def keep_spending(self, usd: float) -> None:
        """Note what all runs in the folder have spent."""
        write_spending(RunFolder(self.path), usd)

    def keep_served(self, served: Served) -> None:
        """Note what answers under the player's name, so that nothing else can after a resume."""
        self._write_meta(self.meta, served=served)

    def _write_meta(self, meta: RunMeta, **changes: object) -> None:
        self.meta = meta.model_copy(update=changes)
        write_atomically(self.path / RUN_META, self.meta.model_dump_json(indent=1) + "\n")


def folder_name(model: str, prefix: str | None = None) -> str:
    """Name a model's folder by the last part of the model's name."""
    name = "_".join(filter(None, (prefix, model.rstrip("/").rpartition("/")[2] or "model")))
    return re.sub(r"^\.|[^\w.+@-]", "_", name)


def _file_name(index: int) -> str:
    return _PREDICTIONS.replace("*", str(index))


def _read_prediction(path: Path) -> Prediction:
    try:
        prediction = validated(Prediction, read_json(path), path)
    except InputError as error:
        raise InputError(f"{error}\nDelete the file to ask that item again.") from None
    if path.name != _file_name(prediction.index):
        raise InputError(f"{path} holds the answer to item {prediction.index}. Move it out of the folder.")
    return prediction

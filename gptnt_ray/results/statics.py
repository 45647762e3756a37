"""The files of a static evaluation, and its `summary.json`, which says how the player did."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, JsonValue

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import read_json
from gptnt_ray.config.validation import StrictModel, validated
from gptnt_ray.game.record import Served
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.system.writing import write_atomically

SUMMARY, RUN_META, METRICS = "summary.json", "run_meta.json", "metrics.json"
FORMAT_VERSION = 1
Skill = Literal["seeing", "pointing", "rule reading", "recall"]


class StaticsIdentity(StrictModel):
    """A single-turn evaluation on a data set, as GPTNT names it."""

    task_name: str
    hf_repo_id: str
    """Or `local` for the user's files, and `generated` for a generated set."""
    dataset_split: str | None
    requested_revision: str | None
    resolved_revision: str | None

    @property
    def target(self) -> str:
        """Its task and dataset revision, as `task@revision`."""
        return f"{self.task_name}@{(self.resolved_revision or 'unpinned')[:8]}"


class Accuracy(BaseModel):
    """How many of a group of items were answered rightly."""

    planned: int
    answered: int
    right: int
    accuracy: float | None
    """None while one of its items is owed."""
    interval: tuple[float, float]
    """95%. It holds however the owed items are answered."""
    chance: float | None
    """What guessing would score, where every item has options."""

    @property
    def owed(self) -> int:
        return self.planned - self.answered


class StaticsSummary(BaseModel):
    """The result of one player in one task."""

    format_version: Literal[1] = 1
    task: str
    """Such as `defuser-vqa-mcq`, or `sim-defuser-vqa-mcq`."""
    role: PlayerRole
    skill: Skill
    is_generated: bool
    player: str
    """Its name, as in the games table."""
    fingerprint: str
    """Of its capabilities, as in the games table."""
    model: str
    served: Served = Served()
    ingredients: dict[str, JsonValue]
    """All about the player that can move an answer."""
    allows_thinking: bool = True
    dataset: str
    """Where the items came from, in words."""
    dataset_id: str
    """A hash of them. Two results are of the same items if this, `task` and `planned` are equal."""
    dataset_items: int
    planned: int
    """Fewer than `dataset_items` under a limit."""
    answered: int
    owed: int
    overall: Accuracy
    modules: dict[str, Accuracy]
    """By the game's module id. An item about several modules counts for each."""
    tags: dict[str, Accuracy] = Field(default_factory=dict)
    """By each other tag, such as `question_type=color`."""
    errors: dict[str, int] = Field(default_factory=dict)
    """How many replies had each fault of the model's own, such as a length stop."""
    spent_usd: float = 0


def write_summary(directory: Path, summary: StaticsSummary) -> None:
    """Write the summary of a statics output folder."""
    write_atomically(directory / SUMMARY, summary.model_dump_json(indent=1) + "\n")


def read_summary(directory: Path) -> StaticsSummary:
    """Read the summary of a statics output folder."""
    return validated(StaticsSummary, read_versioned(directory / SUMMARY), directory / SUMMARY)


def find_statics(directory: Path) -> dict[Path, StaticsSummary]:
    """Read the summaries in or below a folder, by their folders. Only one beside a `run_meta.json` is ours."""
    folders = sorted(path.parent for path in directory.rglob(SUMMARY) if path.with_name(RUN_META).is_file())
    return {folder: read_summary(folder) for folder in folders}


def read_versioned(path: Path) -> object:
    """Read one of an evaluation's JSON files, and refuse that of another program or a newer release."""
    data = read_json(path)
    version = data.get("format_version") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} was not written by gptnt_ray: it has no format_version.")
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: format_version is {version}, from a newer release. Upgrade.")
    return data

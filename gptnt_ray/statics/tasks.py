"""GPTNT's static tasks, and their generated twins."""

from dataclasses import dataclass, replace
from typing import Literal

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.results.statics import Skill

HOW_DO_YOU = "how-do-you"
STATE_RECOGNITION = "defuser-state-recognition-vqa-mcq"
STATE_SPLITS = ("state-change", "solved", "strikes")
GENERATED_PREFIX = "sim-"
AnswerKind = Literal["point", "mark", "letter", "phrase", "transcript", "essay"]


@dataclass(frozen=True)
class Task:
    """One kind of question, with the dataset that holds GPTNT's."""

    command: str
    """Its name on the command line, without `sim-`."""
    answer: AnswerKind
    skill: Skill
    dataset: str = ""
    split: str | None = None
    """None for all of them, in order."""
    state_split: str | None = None
    is_generated: bool = False

    @property
    def name(self) -> str:
        """Its name in results."""
        name = f"defuser-vqa-mcq-state-{self.state_split}" if self.state_split else self.command
        return GENERATED_PREFIX + name if self.is_generated else name

    @property
    def role(self) -> PlayerRole:
        return "defuser" if self.command.startswith("defuser") else "expert"


TASKS = {
    task.command: task
    for task in (
        Task("defuser-grounding-coordinates", "point", "pointing", "defuser-grounding-dataset", "test_coordinates"),
        Task("defuser-grounding-som", "mark", "pointing", "defuser-grounding-dataset", "test_som"),
        Task("defuser-vqa-oe", "phrase", "seeing", "defuser-vqa-oe-dataset", "test"),
        Task("defuser-vqa-mcq", "letter", "seeing", "defuser-vqa-mc-dataset", "test"),
        Task(STATE_RECOGNITION, "letter", "seeing", "defuser-state-recognition-vqa-mc-dataset"),
        Task("expert-vqa", "letter", "rule reading", "expert-VQA"),
        Task("expert-vqa-no-manual", "letter", "recall", "expert-VQA"),
        Task("expert-ocr", "transcript", "rule reading", "expert-element-ocr"),
        Task("expert-ocr-with-text", "transcript", "rule reading", "expert-element-ocr"),
        Task("expert-element-grounding", "letter", "rule reading", "expert-element-grounding"),
    )
}
"""Those that are scored."""


def find_task(name: str, state_split: str | None = None) -> Task:
    """Find a task by its name on the command line."""
    if name == HOW_DO_YOU:
        return Task(HOW_DO_YOU, "essay", "recall")
    if (task := TASKS.get(name.removeprefix(GENERATED_PREFIX))) is None:
        names = [*TASKS, HOW_DO_YOU, *(GENERATED_PREFIX + each for each in TASKS)]
        raise InputError(f"{unknown('task', name, names)} `statics --help` lists them.")
    if task.command == STATE_RECOGNITION:
        chosen = state_split or STATE_SPLITS[0]
        task = replace(task, state_split=chosen, split=f"test_{chosen.replace('-', '_')}")
    return replace(task, is_generated=name.startswith(GENERATED_PREFIX))

"""The sets that these tests share. QUESTIONS=550 in the environment checks the default size, and RULES other rules."""

import os
from functools import cache

from gptnt_ray.rules.rule_file import rules_named
from gptnt_ray.statics.generated import STATE_SPLITS, TASKS, question_set
from gptnt_ray.statics.tasks import STATE_RECOGNITION

COUNT = int(os.environ.get("QUESTIONS", 11))
IS_THOROUGH = "QUESTIONS" in os.environ
RULE_NAME = os.environ.get("RULES", "fresh-7")
RULES = rules_named(RULE_NAME)
EVERY_SET = [
    (task, split) for task in TASKS for split in (STATE_SPLITS if task == STATE_RECOGNITION else STATE_SPLITS[:1])
]


@cache
def rows_of(task, split="state-change", count=COUNT):
    return list(question_set(task, count, rule_seed=RULE_NAME, state_split=split))


def tag(row, key):
    return dict(each.split("=") for each in row["categories"]).get(key)


def options_of(row):
    """The options' texts and the right one's place, for a task with options."""
    if "options" in row:
        return row["options"], row["options"].index(row["ground_truth"])
    lines = (row.get("model_input") or row["question"]).split("\n")[2:]
    return [line[3:] for line in lines], "ABCDE".index(row["ground_truth"])

"""Rules that answer with no picture and no manual. `python -m tests.statics.generated.blind` prints their scores."""

import math
import re
import sys
from collections import Counter, defaultdict
from statistics import fmean

from gptnt_ray.statics.generated import question_set
from tests.statics.generated.sets import EVERY_SET, options_of, tag

_TRAINING_ITEMS = 2750


def text_of(row):
    return (row.get("model_input") or row["question"]).split("\n")[0]


def learnt_choice(training, key):
    """Choose the option that was most often right when it was offered, among the training items with the same key."""
    offered, right = Counter(), Counter()
    for row in training:
        options, place = options_of(row)
        offered.update((key(row), option) for option in options)
        right[key(row), options[place]] += 1
    return lambda row: max(options_of(row)[0], key=lambda o: (right[key(row), o] + 1) / (offered[key(row), o] + 5))


def learnt_answer(training, answer_of, key):
    """Give the commonest answer of the training items with the same key."""
    answers = defaultdict(Counter)
    for row in training:
        answers[key(row)][answer_of(row)] += 1
    return lambda row: max(answers[key(row)], key=answers[key(row)].get, default=None)


def refusals_found(training, rows):
    """Tell the answerable and the two unanswerable kinds apart by naive Bayes on words. Chance is a third."""

    def words(row):
        text = " ".join([row["model_input"], *row.get("options", ())]).split()
        pairs = zip(text, [*text[1:], ""], strict=True)
        return {(tag(row, "module"), word) for pair in pairs for word in (pair[0], " ".join(pair))}

    counts, sizes = defaultdict(Counter), Counter(tag(row, "hallucination_type") for row in training)
    for row in training:
        counts[tag(row, "hallucination_type")].update(words(row))
    known = set().union(*counts.values())

    def guess(row):
        seen = sorted(words(row) & known)
        return max(sizes, key=lambda kind: math.fsum(math.log(counts[kind][w] / sizes[kind] + 0.002) for w in seen))

    return fmean(fmean(guess(row) == kind for row in rows if tag(row, "hallucination_type") == kind) for kind in sizes)


def scores(task, training, rows):
    """Give the score of each blind rule that applies to a task."""
    keys = {"commonest for the module": lambda row: tag(row, "module"), "commonest for the wording": text_of}
    if task == "defuser-grounding-coordinates":
        masks = [row["ground_truth"] for row in rows]
        return {"the centre": fmean(len(mask) > 99 and mask[240 * 640 + 320] == "1" for mask in masks)}
    if re.search("oe|ocr|som", task):

        def answer(row):
            return row["ground_truth"] if task.endswith("som") else row["ground_truth"][0]

        rules = {name: learnt_answer(training, answer, key) for name, key in keys.items()}
        rules |= {"always A": lambda row: "A"} if task.endswith("som") else {}
    else:

        def answer(row):
            options, place = options_of(row)
            return options[place]

        rules = {name: learnt_choice(training, key) for name, key in keys.items()} | {
            "always A": lambda row: options_of(row)[0][0],
            "longest": lambda row: max(options_of(row)[0], key=len),
            "shortest": lambda row: min(options_of(row)[0], key=len),
        }
    found = {name: fmean(rule(row) == answer(row) for row in rows) for name, rule in rules.items()}
    if any(tag(row, "hallucination_type") for row in rows):
        found["refusals from words"] = refusals_found(training, rows)
    return found


if __name__ == "__main__":
    for task, split in (each for each in EVERY_SET if each[0] in (sys.argv[1:] or each)):
        size = 550 if "ocr" in task else _TRAINING_ITEMS
        # Under the same rules, what is learnt from an Expert's items is the manual itself.
        rules = "fresh-1" if "expert-vqa" in task else 1
        training, rows = list(question_set(task, size, 1, rules, split)), list(question_set(task, state_split=split))
        print(task, split, {name: f"{score:.1%}" for name, score in scores(task, training, rows).items()}, flush=True)

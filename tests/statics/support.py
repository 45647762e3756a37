"""Small datasets with the columns of GPTNT's, and the command that asks them."""

import io
import json
import re
from pathlib import Path

import datasets
from PIL import Image

from mocks.projects import cli
from mocks.provider import Text

COLOURS = ["red", "blue", "white", "black"]
PRICES = ("prices.mock.input_per_million=1000", "prices.mock.output_per_million=0")


def picture(colour="red", size=(8, 6)):
    Image.new("RGB", size, colour).save(buffer := io.BytesIO(), "PNG")
    return {"bytes": buffer.getvalue(), "path": None}


def choice(number, *tags, **changes):
    """Its right letter is A, B, C or D in turn."""
    row = {"model_input": f"Question {number}?", "input_images": [picture()], "options": COLOURS}
    return row | {"ground_truth": COLOURS[number % 4], "categories": [*tags] or ["module=wires"]} | changes


def number_of(request):
    return int(re.search(r"Question (\d+)", request.newest)[1])


def knows(request):
    return Text(f"<thought>Easy.</thought><action>{'ABCD'[number_of(request) % 4]}</action>")


def saved(rows, path="data"):
    datasets.Dataset.from_list(rows).save_to_disk(path)
    return path


def statics(*arguments, task="defuser-vqa-mcq", dataset="data", output="out"):
    return cli("statics", task, "--player", "mock", "--dataset", dataset, "--output", output, *arguments)


def stored(name, folder="out"):
    return json.loads(Path(folder, name).read_text(encoding="utf-8"))

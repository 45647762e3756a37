"""The requests of a run, as JSON lines in which each distinct message is written once."""

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Message = dict[str, Any]


class Recorder:
    def __init__(self, path: Path) -> None:
        self._file = path.open("w", buffering=1)
        self._numbers: dict[str, int] = {}

    def add(self, conversation: int, messages: list[Message]) -> None:
        texts = [json.dumps(message) for message in messages]
        for text in texts:
            if text not in self._numbers:
                self._numbers[text] = len(self._numbers)
                print(text, file=self._file)
        print(json.dumps([conversation, *(self._numbers[text] for text in texts)]), file=self._file)


def conversations(path: Path, convert: Callable[[Message], T]) -> list[list[list[T]]]:
    """Each conversation's requests, in order. A message that is sent again is the same object again."""
    messages: list[T] = []
    requests: dict[int, list[list[T]]] = defaultdict(list)
    for line in map(json.loads, path.read_text().splitlines()):
        if isinstance(line, dict):
            messages.append(convert(line))
        else:
            requests[line[0]].append([messages[number] for number in line[1:]])
    return list(requests.values())

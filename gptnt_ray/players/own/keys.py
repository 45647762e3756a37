"""The keys that a user's own code reads, or gives to a model."""

import os
import re
from collections.abc import Iterable, Iterator
from types import ModuleType

from gptnt_ray.players.faults import is_secret
from gptnt_ray.project.environment import saved_variables

_KEY_NAME = re.compile(r"(key|token|secret|password|authorization)$", re.IGNORECASE)
_DEEPEST = 7  # a fallback's list, a wrapper, its model, the provider, and a client inside a client


def _is_key(name: str, value: str) -> bool:
    """Narrower than what is hidden in messages, since TOKENIZER or KEYPAD_HINT may change how a player plays."""
    return bool(_KEY_NAME.search(name)) and is_secret(name, value)


def keys_in_environment() -> set[str]:
    return {value for name, value in os.environ.items() if _is_key(name, value)}


def variables_named_in(sources: Iterable[bytes]) -> dict[str, str]:
    """Only keys, and what `.env` sets: a node has its own PATH and HOME."""
    words = {word.decode() for source in sources for word in re.findall(rb"[A-Z][A-Z0-9_]+", source)}
    named = {name: os.environ[name] for name in sorted(words & os.environ.keys())}
    saved = saved_variables() if named else {}
    return {name: value for name, value in named.items() if name in saved or is_secret(name, value)}


def keys_inside(model: object) -> set[str]:
    """Each vendor's client keeps its key in another place."""
    seen = set[int]()

    def inside(value: object) -> Iterator[tuple[str, object]]:
        if id(value) not in seen and not callable(value) and not isinstance(value, ModuleType):
            seen.add(id(value))
            if isinstance(value, list | tuple):
                yield from (("", each) for each in value)
            else:
                members = value if isinstance(value, dict) else getattr(value, "__dict__", {})
                yield from ((str(name), each) for name, each in list(members.items()))

    keys, level = set[str](), [("", model)]
    for _ in range(_DEEPEST):
        level = [pair for _, value in level for pair in inside(value)]
        for name, value in level:
            if isinstance(value, str) and _is_key(name, value):
                keys.add(value.strip().removeprefix("Bearer "))
    return keys

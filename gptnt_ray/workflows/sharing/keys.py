"""No key enters a bundle. One in the config gives way to a variable, and one anywhere else is refused."""

import codecs
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gptnt_ray.players.faults import is_secret
from gptnt_ray.project.environment import saved_variables
from gptnt_ray.project.errors import InputError

NO_KEY = "no-key-in-a-rehearsal"
_KEY_NAME = (
    r"(?:api|access|auth|bearer|hf|private|refresh|session|subscription)[-_]?(?:key|token)(?!s)"
    r"|secret|password|authorization|credential|cookie|(?<![\w-])(?:key|token)(?![\w-])"
)
_HARMLESS_HEADERS = {
    *("accept", "content-type", "user-agent", "http-referer", "x-title"),
    *("anthropic-beta", "anthropic-version", "openai-beta"),
}
_PLACEHOLDERS = {"", "-", "???", "none", "null", "empty", "dummy", "unused", "not-needed", "bearer", "basic"}
_REFERENCE = re.compile(r"(?<!\\)\$\{oc\.env:\s*(\w+)\s*(?:,([^${}]*))?\}")
_URL_WITH_KEY = re.compile(r"://[^\s/@{}'\"]+@|://\S*[?&][\w-]*(?:key|token|secret|password|sig)=[^\s&{$'\"]", re.I)
_KEY_SHAPE = re.compile(
    r"\b(?:sk-(?=[\w-]*\d)[\w-]{16}|AIza[\w-]{30}|(?:hf|ghp|gsk)_[A-Za-z0-9]{30}|AKIA[A-Z0-9]{16})"
    r"|PRIVATE KEY-----|\bBearer (?=[\w.-]*\d)[\w.-]{12}"
)
# The value has a digit and is no variable's name, which spares words of the Password module.
_ASSIGNED = rf"(?i:{_KEY_NAME})[\w-]*['\"]?(?:: *str)? *[:=] *QUOTE(?![A-Z0-9_]+\b)(?=[\w+/=.-]*\d)[\w+/=.-]{{8}}"
_ASSIGNED_IN_CODE, _ASSIGNED_IN_DATA = (re.compile(_ASSIGNED.replace("QUOTE", each)) for each in ("['\"]", "['\"]?"))
_SHORTEST_UNQUOTED = 8


@dataclass
class Keyring:
    """The keys of one player."""

    player: str
    taken: dict[str, str] = field(default_factory=dict, repr=False)
    """By the variable that stands in the place of each."""
    needed: dict[str, str] = field(default_factory=dict)
    """The variables that the receiver must set, and the field that each fills."""

    def cleaned(self, config: dict[str, Any]) -> Any:
        def clean(value: Any, node: Any, place: tuple[Any, ...]) -> Any:
            if isinstance(value, dict | list):
                inner = node[place[-1]] if place else node
                if isinstance(value, list):
                    return [clean(each, inner, (*place, index)) for index, each in enumerate(value)]
                return {key: clean(each, inner, (*place, key)) for key, each in value.items()}
            path = [str(step) for step in place if not isinstance(step, int)]
            if _is_key(value, path):
                if not _REFERENCE.fullmatch(str(value)):  # a reference's default is the key, whatever is set
                    with suppress(OmegaConfBaseException):
                        value = node[place[-1]]
                value = self._take(_REFERENCE.sub(r"\2", str(value)).strip(" '\""), path[-1])
            for found in _REFERENCE.finditer(str(value)):
                if found[2] is None:
                    self.needed.setdefault(found[1], ".".join(path[-2:]))
            return value

        return clean(config, OmegaConf.create(config), ())

    def check(self, files: Mapping[str, bytes]) -> None:
        known = self._known()
        found = [
            f"{name}, line {number}: it holds {what}."
            for name, data in files.items()
            for number, line in enumerate(_text(data).split("\n"), 1)
            if (what := _key_in(line, known, is_code=name.endswith(".py")))
        ]
        if found:
            advice = "A bundle holds no keys. Read it from the environment when it is needed. Nothing was written."
            raise InputError("\n".join([*found, advice]))

    @property
    def secrets(self) -> list[str]:
        return sorted(self._known(), key=len, reverse=True)

    def _take(self, key: str, field_name: str) -> str:
        """The variable is the player's own, or the receiver's key for a vendor might go to the author's server."""
        variable = re.sub(r"[^A-Z0-9]+", "_", f"GPTNT_{self.player}_{field_name}".upper()).strip("_")
        while self.taken.setdefault(variable, key) != key:
            variable += "_2"
        return f"${{oc.env:{variable}}}"

    def _known(self) -> dict[str, str]:
        """What each is called in a message. The shell may hide a value of `.env`, so that is read again."""
        variables = (*saved_variables().items(), *os.environ.items())
        named = [(value, f"the value of {name}") for name, value in variables if value and is_secret(name, value)]
        named += [(value, "this player's key") for value in self.taken.values()]
        known = {value.strip().removeprefix("Bearer "): what for value, what in named}
        return {value: what for value, what in known.items() if value.casefold() not in _PLACEHOLDERS}


@contextmanager
def without_keys() -> Iterator[None]:
    """Inside the block, code that takes a key from the environment finds one that no provider accepts."""
    hidden = {name: value for name, value in os.environ.items() if is_secret(name, value)}
    os.environ.update(dict.fromkeys(hidden, NO_KEY))
    try:
        yield
    finally:
        os.environ.update(hidden)


def _is_key(value: Any, path: list[str]) -> bool:
    if value is None or isinstance(value, bool) or not path or path[-1] == "_target_":
        return False
    text, name = _REFERENCE.sub(r"\2", str(value)).strip(" '\""), path[-1]
    is_header = any(step.endswith("headers") for step in path[:-1]) and name.casefold() not in _HARMLESS_HEADERS
    is_for_provider = "provider" in path[:-1] and re.search(r"(key|token|auth)$", name, re.I)
    if is_header or is_for_provider or re.search(_KEY_NAME, name, re.I):
        return text.casefold() not in _PLACEHOLDERS
    return bool(_URL_WITH_KEY.search(str(value)))


def _key_in(line: str, known: Mapping[str, str], *, is_code: bool) -> str | None:
    for secret, what in known.items():
        first = max(secret.split("\n"), key=len)
        forms = [first] if len(first) >= _SHORTEST_UNQUOTED else [f'"{first}"', f"'{first}'"]
        if any(form in line for form in forms):
            return what
    if _URL_WITH_KEY.search(line):
        return "an address with credentials"
    is_assigned = (_ASSIGNED_IN_CODE if is_code else _ASSIGNED_IN_DATA).search(line.replace('\\"', '"'))
    return "what looks like a key" if is_assigned or _KEY_SHAPE.search(line) else None


def _text(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8", "replace")

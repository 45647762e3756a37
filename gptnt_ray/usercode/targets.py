"""Classes of the user's own that a profile names by `_target_`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from gptnt_ray.usercode.code import NO_CODE, Code
from gptnt_ray.usercode.objects import blaming
from gptnt_ray.usercode.sources import gather, see_project

_NOT_THE_USERS = ("gptnt", "gptnt_ray", "pydantic_ai")


@dataclass(frozen=True)
class Targets:
    names: tuple[str, ...] = ()
    code: Code = NO_CODE
    is_bundled: bool = False

    @classmethod
    def of(cls, config: Any, bundled: Code | None = None) -> "Targets":
        if (names := tuple(_names(config))) and bundled is None:
            see_project()
        return cls(names, gather(map(_module, names), within=bundled), bundled is not None)

    def digest_for(self, config: Any) -> str | None:
        """Of the files that this part of the profile needs, if any."""
        code = Targets.of(config, self.code).code
        return code.digest if code.files else None

    def as_found_here(self) -> Code:
        """The files to import from. A process that has the very same ones uses those, which have their data by them."""
        is_at_home = not self.is_bundled and gather(map(_module, self.names)) == self.code
        return NO_CODE if is_at_home else self.code

    def check(self) -> None:
        """A stand-in may take their place, and a fault in their modules must show all the same."""
        for name in self.names:
            with blaming(f"{name} cannot be imported"), self.as_found_here().active():
                resolve_name(name)


def _module(name: str) -> str:
    return name.rpartition(".")[0]


def _names(value: Any) -> Iterator[str]:
    target = value.get("_target_") if isinstance(value, dict) else None
    if isinstance(target, str) and target.partition(".")[0] not in _NOT_THE_USERS:
        yield target
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _names(inner)

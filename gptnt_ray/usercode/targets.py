"""Build what a player's file names by `_target_`, together with any classes of the user's own."""

import re
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from hydra.utils import instantiate

from gptnt_ray.config.composing import mappings_in
from gptnt_ray.config.env_file import how_to_set
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.secrets import hide, remember_settings
from gptnt_ray.usercode.code import NO_CODE, Code, gather, see_project
from gptnt_ray.usercode.constants import check_constants, watch
from gptnt_ray.usercode.objects import blaming

_NOT_THE_USERS = ("gptnt", "gptnt_ray", "pydantic_ai")
_EXTRA = re.compile(r"pydantic-ai-slim\[[\w,-]+\]")
_VARIABLE = re.compile(r"`([A-Z][A-Z0-9_]*_(?:KEY|URL|ENDPOINT|TOKEN|VERSION))`")


@dataclass(frozen=True)
class Targets:
    """The user's own classes that a config names, and their files."""

    names: tuple[str, ...] = ()
    code: Code = NO_CODE
    is_packaged: bool = False

    @classmethod
    def of(cls, config: Any, packaged: Code | None = None) -> "Targets":
        """Find them in the project, or else among a package's files."""
        stated = (settings.get("_target_") for _, settings in mappings_in(config))
        names = tuple(name for name in stated if isinstance(name, str) and name.partition(".")[0] not in _NOT_THE_USERS)
        if names and packaged is None:
            see_project()
        code = gather(map(_module, names), within=packaged)
        if packaged is None:
            watch(code)
        return cls(names, code, packaged is not None)

    def code_for(self, config: Any) -> Code:
        """Give the files that this part of the config needs."""
        return Targets.of(config, self.code).code

    def check_is_as_written(self) -> None:
        """Refuse a constant that was changed after its import, since a node imports the file anew."""
        if not self.is_packaged:
            check_constants(self.code)

    def as_found_here(self) -> Code:
        """Give the files to import from. A process that has the same ones uses those, with their data beside them."""
        is_at_home = not self.is_packaged and gather(map(_module, self.names)) == self.code
        return NO_CODE if is_at_home else self.code

    def check(self) -> None:
        """Import each one, so that a fault in its module shows even where a mock takes its place."""
        for name in self.names:
            with blaming(f"{name} cannot be imported"), self.as_found_here().active():
                resolve_name(name)

    def instantiate(self, settings: dict[str, Any], source: str) -> Any:
        """Build an object from resolved settings, or raise InputError with the one line that mends it."""
        remember_settings(settings)
        try:
            with self.as_found_here().active():
                return instantiate(_literally(settings), _convert_="all")
        except Exception as error:
            raise InputError(f"{source}: {hide(_advice(error))}") from None


def _module(name: str) -> str:
    return name.rpartition(".")[0]


def _literally(value: Any, key: object = None) -> Any:
    """The values are already resolved, so a `${` in a key or a chat template must not be read again."""
    if isinstance(value, dict):
        return {key: _literally(inner, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [_literally(inner) for inner in value]
    if isinstance(value, str) and key == "api_key":  # a pasted one often ends in a line end, which no header can carry
        value = value.strip()
    if isinstance(value, str) and "${" in value:  # Hydra resolves twice, so escaping would not do
        return {"_target_": "builtins.str", "_args_": [value.encode(), "utf-8"]}
    return value


def _advice(error: BaseException) -> str:
    causes = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    for cause in causes:
        if extra := _EXTRA.search(str(cause)):
            return f"this model's SDK is missing. Run: pip install '{extra[0]}'"
    for cause in reversed(causes):
        if variable := _VARIABLE.search(str(cause)):
            return f"{variable[1]} is not set. {how_to_set(variable[1])}"
    lines = (line for line in str(error).splitlines() if not line.startswith("full_key"))
    return f"the player cannot be built: {' '.join(lines)}"

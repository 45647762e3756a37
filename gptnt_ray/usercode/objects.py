"""A user's object together with its code, so that it has an identity and can be made again on any node."""

import importlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle

from gptnt_ray.config.digest import digest, name_of
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.usercode.code import NO_CODE, Code, users_traceback
from gptnt_ray.usercode.constants import check_constants
from gptnt_ray.usercode.content import Content
from gptnt_ray.usercode.sources import gather, is_installed, see_project, source_of


@dataclass(frozen=True, eq=False)
class UserObject:
    name: str
    digest: str
    code: Code
    pickled: bytes | None = field(repr=False)
    obstacle: str | None
    """Why it cannot leave this process."""
    original: Any = field(repr=False)
    """Used as it is in the process that made it. None anywhere else, where each game gets a copy."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "original": None}

    def new(self) -> Any:
        with self.imports():
            value = cloudpickle.loads(self.pickled) if self.original is None else self.original
            return value() if isinstance(value, type) else value

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return await self.shipped.call(function, *arguments)

    def check_is_as_written(self) -> None:
        if self.original is not None:
            check_constants(self.code)

    def imports(self) -> AbstractContextManager[None]:
        return self.shipped.active()

    @property
    def shipped(self) -> Code:
        """The files that it imports from, in this process."""
        return self.code if self.original is None else NO_CODE

    @property
    def sources(self) -> list[bytes]:
        return [self.pickled or b"", *self.code.sources]


@dataclass(frozen=True)
class Origin:
    """Where a set of objects came from."""

    modules: Sequence[str] = ()
    """Those that were imported to get them."""
    bundled: Code | None = None
    """A bundle's files, which must be active."""

    @property
    def is_ours_to_keep(self) -> bool:
        """A bundle's modules do not stay in this process."""
        return self.bundled is None


def portable(value: Any, origin: Origin, files: Iterable[str] = (), *, only_watches: bool = False) -> UserObject:
    """A hook that only watches cannot move a score, so what it has gathered so far is no part of its identity."""
    content, owner = Content(), value if hasattr(value, "__qualname__") else type(value)
    pickled, obstacle = None, None
    try:
        pickled = cloudpickle.dumps(value)
    except Exception as error:
        obstacle = str(error)
    made_of = content.of(value if pickled else owner)
    code = gather([*content.modules, *origin.modules], files, origin.bundled)
    identity = [Content().of(owner) if only_watches else made_of, code.digest, _installed_source(owner.__module__)]
    if obstacle and not origin.is_ours_to_keep:
        raise InputError(f"{name_of(value)} cannot be copied: {obstacle}")
    original = value if origin.is_ours_to_keep else None
    return UserObject(name_of(value), digest(identity), code, pickled, obstacle, original)


def _installed_source(module: str) -> str | None:
    """An installed part does not travel, but a new version of it is still another player."""
    path = None if module.partition(".")[0] in ("gptnt_ray", *sys.stdlib_module_names) else source_of(module)
    return Code({path.name: path.read_bytes()}).digest if path and is_installed(module, path) else None


def imported(path: str, origin: Origin) -> tuple[Any, str]:
    """What `module:name` or `folder/file.py:name` stands for, and its module's name."""
    place, _, name = path.strip().rpartition(":")
    module_name = ".".join(Path(place).with_suffix("").parts) if place.endswith(".py") else place
    if not all(step.isidentifier() for step in (*module_name.split("."), *name.split("."))):
        raise InputError(f"expected module:name for a module in this folder, such as my_agent:Terse, found {path!r}.")
    if origin.is_ours_to_keep:
        see_project()
    with blaming(f"{module_name} cannot be imported"):
        importlib.invalidate_caches()
        found = importlib.import_module(module_name)
    for step in name.split("."):
        if not hasattr(found, step):
            raise InputError(f"{path}: {unknown('name', step, (key for key in dir(found) if key[0] != '_'))}")
        found = getattr(found, step)
    return found, module_name


@contextmanager
def blaming(failure: str) -> Iterator[None]:
    """What a user's code raises before any game is bad input, and is shown with their traceback."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{failure}:\n{users_traceback(error)}") from None

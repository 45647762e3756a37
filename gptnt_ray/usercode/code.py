"""A user's files as a value, which any process can import from without touching its own modules."""

import hashlib
import inspect
import os
import sys
import tempfile
import traceback
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from types import ModuleType, coroutine
from typing import Any

from gptnt_ray.config.digest import digest
from gptnt_ray.system.guarded import guarded_folder

_OUR_FRAMES = (str(Path(__file__).parents[1]) + os.sep, "<frozen", str(Path(os.__file__).with_name("importlib")))


@dataclass
class _Unpacked:
    folder: Path
    modules: dict[str, ModuleType] = field(default_factory=dict)
    is_active: bool = False


_unpacked: dict[str, _Unpacked] = {}


@cache
def _unpacking_folder() -> Path:
    return guarded_folder("gptnt-code-")


@dataclass(frozen=True)
class Code:
    """A user's Python and data files."""

    files: Mapping[str, bytes] = field(repr=False)
    """By path from the root that they are imported from."""

    @cached_property
    def digest(self) -> str:
        """A hash that ignores CRLF line ends and a UTF-8 byte-order mark. It is of bytes, as files may be binary."""
        tidy = {path: data.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n") for path, data in self.files.items()}
        return digest({path: hashlib.sha256(data).hexdigest() for path, data in tidy.items()})

    @property
    def sources(self) -> list[bytes]:
        """The contents of the Python files."""
        return [data for path, data in self.files.items() if path.endswith(".py")]

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make these files importable inside the block only, so that two players may each have an `agent.py`."""
        if not self.files or (here := self._here).is_active:
            yield
            return
        displaced = self._take_modules()
        sys.modules.update(here.modules)
        sys.path.insert(0, str(here.folder))
        here.is_active = True
        try:
            yield
        finally:
            here.is_active = False
            sys.path.remove(str(here.folder))
            here.modules = self._take_modules()
            sys.modules.update(displaced)

    async def call(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        """Call a plain or an async function with these files active."""
        with self.active():
            result = function(*arguments, **options)
        return await self._stepped(result) if inspect.isawaitable(result) else result

    @coroutine
    def _stepped(self, awaitable: Awaitable[Any]) -> Generator[Any, Any, Any]:
        """Await with these files active at each step, and not while other games run."""
        steps = awaitable.__await__()
        resume: Callable[[Any], Any] = steps.send
        value = None
        while True:
            with self.active():
                try:
                    signal = resume(value)
                except StopIteration as end:
                    return end.value
            try:
                resume, value = steps.send, (yield signal)
            except BaseException as error:
                resume, value = steps.throw, error

    def _take_modules(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self._module_names if name in sys.modules}

    @cached_property
    def _module_names(self) -> set[str]:
        paths = [PurePosixPath(path).with_suffix("").parts for path in self.files if path.endswith(".py")]
        return {".".join(parts[:depth]) for parts in paths for depth in range(1, len(parts) + 1)}

    @property
    def _here(self) -> _Unpacked:
        if self.digest not in _unpacked:
            folder = Path(tempfile.mkdtemp(dir=_unpacking_folder()))
            for path, data in self.files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(data)
            # A folder with no __init__.py would give way to any other module of its name.
            for package in (folder.joinpath(*name.split(".")) for name in self._module_names):
                if package.is_dir() and not package.with_suffix(".py").is_file():
                    (package / "__init__.py").touch()
            _unpacked[self.digest] = _Unpacked(folder)
        return _unpacked[self.digest]


NO_CODE = Code({})


def users_traceback(error: BaseException) -> str:
    """Format a traceback from the first frame that is not ours, with files named as their author knows them."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_OUR_FRAMES):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    for each in _unpacked.values():
        text = text.replace(f"{each.folder}{os.sep}", "")
    return text

"""Which code this machine would play with. A game played by other code could have another score."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from gptnt_ray._version import __version__

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("pydantic-ai-slim", "pillow")


@cache
def edition() -> str:
    source = hashlib.sha256()
    for name in sorted(path.relative_to(_PACKAGE).as_posix() for path in _PACKAGE.rglob("*")):
        if name.endswith((".py", ".json", ".toml")) and not name.startswith("_shipped/"):
            source.update(name.encode() + (_PACKAGE / name).read_bytes().replace(b"\r\n", b"\n"))
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return f"gptnt_ray {__version__} (source {source.hexdigest()[:10]}, {libraries})"

"""Find a user's modules, and every module of theirs that those import."""

import ast
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gptnt_ray.config.errors import InputError
from gptnt_ray.usercode.code import Code

_LARGEST_MIB = 32
_LIBRARIES = tuple(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib"))


def see_project() -> None:
    """Make the working directory importable. It goes last on the path, so that no file there hides a library."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()


def gather(modules: Iterable[str], data_files: Iterable[str] = (), within: Code | None = None) -> Code:
    """Collect modules, their imports and data files, but nothing installed. With `within`, no other file is read."""
    files = dict(_data_file(name, within) for name in data_files)
    waiting = list(modules)
    seen: set[str] = set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        if "." in name:
            waiting.append(name.rpartition(".")[0])
        if found := _own_module(name, within):
            path, source = found
            files[path] = source
            waiting += _imports(source, package=name if path.endswith("/__init__.py") else name.rpartition(".")[0])
    if sum(map(len, files.values())) > _LARGEST_MIB * 2**20:
        raise InputError(f"this code and its files are larger than {_LARGEST_MIB} MiB. Install them on every node.")
    return Code(dict(sorted(files.items())))


def _own_module(name: str, within: Code | None) -> tuple[str, bytes] | None:
    as_package, as_file = (name.replace(".", "/") + ending for ending in ("/__init__.py", ".py"))
    if within is not None:
        return next(((path, within.files[path]) for path in (as_package, as_file) if path in within.files), None)
    if (path := source_of(name)) is None or is_installed(name, path):
        return None
    return as_package if path.name == "__init__.py" else as_file, path.read_bytes()


def source_of(module: str) -> Path | None:
    """Find a module's source file without importing it."""
    top, *inner = module.split(".")
    try:
        spec = importlib.util.find_spec(top) if top != "__main__" else None
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    if not inner:
        return Path(spec.origin) if spec.origin and spec.origin.endswith(".py") else None
    places = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
    return next((p for place in places for p in (place / "__init__.py", place.with_suffix(".py")) if p.is_file()), None)


def is_installed(module: str, path: Path) -> bool:
    """Say whether a module is ours or a library's, which every node must have itself."""
    return module.partition(".")[0] == "gptnt_ray" or is_in_library(path)


def is_in_library(path: Path) -> bool:
    """Say whether a file is in the standard library or among the installed packages."""
    is_in_site = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_in_site or any(map(path.resolve().is_relative_to, _LIBRARIES))


def _imports(source: bytes, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # Python will say so, if the module is ever imported
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _data_file(name: str, within: Code | None) -> tuple[str, bytes]:
    path = Path(name)
    if path.is_absolute() or ".." in path.parts:
        raise InputError(f"files: {name} must be a path inside the project folder.")
    if path.name.startswith(".env") or path.suffix == ".env":
        raise InputError(f"files: {name} holds keys, which never travel with code.")
    try:
        return path.as_posix(), path.read_bytes() if within is None else within.files[path.as_posix()]
    except KeyError:
        raise InputError(f"files: {name} is not in the package.") from None
    except OSError as error:
        raise InputError(f"files: {name}: {error.strerror}.") from None

"""A name is looked up in the user's project first, and then among the files that ship with the package."""

import os
from pathlib import Path

from gptnt_ray.config.errors import InputError, unknown

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the files inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent
YAML_SUFFIXES = (".yaml", ".yml")


def project_configs() -> Path:
    return Path(os.environ.get("CONFIGS") or "configs")


def config_folders() -> tuple[Path, Path]:
    return project_configs(), SHIPPED / "configs"


def yaml_files(*folders: Path) -> dict[str, Path]:
    """Files by name; an earlier folder wins. A leading `_` marks a template, and a leading `.` litter."""
    files: dict[str, Path] = {}
    for folder in folders:
        for path in (path for suffix in YAML_SUFFIXES for path in folder.glob(f"[!_.]*{suffix}")):
            first = files.setdefault(path.stem, path)
            if first != path and first.parent == folder:
                raise InputError(f"{first} and {path} have the same name. Keep one of them.")
    return dict(sorted(files.items()))


def config_files(group: str) -> dict[str, Path]:
    return yaml_files(*(folder / group for folder in config_folders()))


def find_config(group: str, name: str, kind: str) -> Path:
    files = config_files(group)
    if name not in files:
        raise InputError(unknown(kind, name, files))
    return files[name]


def find_path(relative: Path) -> Path:
    """The project's own file or folder, or else the shipped one where that exists."""
    return SHIPPED / relative if not relative.exists() and (SHIPPED / relative).exists() else relative

"""Find files by name, in the user's project first and then among those that ship with the package."""

import os
from pathlib import Path

from gptnt_ray.config.errors import InputError, unknown

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the files inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent
YAML_SUFFIXES = (".yaml", ".yml")


def project_configs() -> Path:
    """Return the project's folder of configs."""
    return Path(os.environ.get("CONFIGS") or "configs")


def config_folders() -> tuple[Path, Path]:
    """Return the folders of configs, in the order in which they are searched."""
    return project_configs(), SHIPPED / "configs"


def yaml_files(*folders: Path) -> dict[str, Path]:
    """List YAML files by name; an earlier folder wins. Templates (`_*`) and hidden files are left out."""
    files: dict[str, Path] = {}
    for folder in folders:
        for path in (path for suffix in YAML_SUFFIXES for path in folder.glob(f"[!_.]*{suffix}")):
            first = files.setdefault(path.stem, path)
            if first != path and first.parent == folder:
                raise InputError(f"{first} and {path} have the same name. Keep one of them.")
    return dict(sorted(files.items()))


def config_files(group: str) -> dict[str, Path]:
    """List the files of a config group by name."""
    return yaml_files(*(folder / group for folder in config_folders()))


def find_config(group: str, name: str, kind: str) -> Path:
    """Find a file of a config group. `kind` is what the error calls it."""
    files = config_files(group)
    if name not in files:
        raise InputError(unknown(kind, name, files))
    return files[name]


def find_path(relative: Path) -> Path:
    """Return the project's own file or folder, or else the shipped one where that exists."""
    return SHIPPED / relative if not relative.exists() and (SHIPPED / relative).exists() else relative

"""Write the first draft of a player or a provider file."""

import re
from pathlib import Path
from typing import Literal

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.lookup import project_configs, yaml_files
from gptnt_ray.system.writing import write_atomically

_GROUPS = {"player": "player", "provider": "player/provider"}


def write_scaffold(kind: Literal["player", "provider"], name: str) -> Path:
    """Write a new file from its template, and return its path. An existing file is never replaced."""
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        suggestion = re.sub(r"[^a-z0-9_]+", "-", name.rpartition("/")[2].lower()).strip("-") or f"my-{kind}"
        raise InputError(f"a name may hold only letters, digits, - and _. Try {suggestion!r} for {name!r}.")
    folder = project_configs() / _GROUPS[kind]
    path = yaml_files(folder).get(name, folder / f"{name}.yaml")
    if path.exists():
        raise InputError(f"{path} already exists, and was left as it is.")
    template = (Path(__file__).parent / "templates" / f"{kind}.yaml").read_text(encoding="utf-8")
    write_atomically(path, template.replace("@NAME@", name))
    return path

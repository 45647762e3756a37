"""The files of variables: `.env`, and for a Ray job also a file in the head's home, which is never uploaded."""

import json
from collections.abc import Callable
from pathlib import Path

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.lookup import YAML_SUFFIXES
from gptnt_ray.config.reading import decode_text, read_text
from gptnt_ray.system.ray_internals import is_in_a_copied_folder, is_in_a_job

_OF_JOBS = "~/.gptnt-ray/keys.env"
_PATTERNS = [".env*", "*.env"]
_UPLOADED = "was uploaded with this job, so anyone who can use the cluster can read it in Ray's package store."
_TEMPLATES = (".example", ".sample", ".template")


def env_file_text() -> str:
    """Read the files as one, in which `.env` comes last and so wins."""
    paths = [Path(_OF_JOBS).expanduser(), Path(".env")] if is_in_a_job() else [Path(".env")]
    return "\n".join(read_text(path) for path in paths if path.is_file())


def refuse_uploaded_env_files() -> None:
    """Raise InputError if a job's upload has a `.env` or the like, since a warning is easily missed."""
    if not is_in_a_copied_folder():
        return
    paths = {path for pattern in _PATTERNS for path in Path().rglob(pattern)}
    if found := sorted(str(path) for path in paths if path.is_file() and path.suffix not in _TEMPLATES):
        raise InputError(
            f"{', '.join(found)} {_UPLOADED} Replace the keys in it. Put the new ones in {_OF_JOBS} on the head, and "
            f"submit with --runtime-env-json '{json.dumps({'excludes': _PATTERNS})}'."
        )


def refuse_uploaded_keys(holds_a_key: Callable[[str], bool]) -> None:
    """Raise InputError if a line of YAML in a job's upload holds a key. A comment is uploaded too."""
    if not is_in_a_copied_folder():
        return
    paths = sorted(path for suffix in YAML_SUFFIXES for path in Path().rglob(f"*{suffix}") if path.is_file())
    texts = ((path, decode_text(path.read_bytes(), path, errors="replace")) for path in paths)
    lines = ((path, number, line) for path, text in texts for number, line in enumerate(text.split("\n"), 1))
    if found := [f"{path}, line {number}" for path, number, line in lines if holds_a_key(line)]:
        raise InputError(
            f"A key in {'; '.join(found)} {_UPLOADED} Replace the keys there. Put the new ones in {_OF_JOBS} on the "
            "head, and refer to each as ${oc.env:NAME}."
        )


def how_to_set(variable: str) -> str:
    """Tell the user how to give a variable to this process."""
    if is_in_a_job():
        return f"Put {variable}=... in {_OF_JOBS} on the head, where a job reads its keys."
    return f"Put {variable}=... in a .env file here, or export it."

"""Call a function of ours in a fresh process, in an empty folder, where only installed packages can be imported."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import decode_text
from gptnt_ray.usercode.code import is_in_library

T = TypeVar("T")
# The folder that holds this package may be the user's project too, so it leaves the path at once.
_START = (
    "import sys; answer, sys.path[0], *libraries = sys.argv[1:]; import gptnt_ray; sys.path[:] = libraries; "
    f"from {__name__} import _serve; _serve(answer)"
)
_OF_THE_PROJECT = ("CONFIGS", "PYTHONPATH", "PYTHONHASHSEED", "PWD", "OLDPWD")
_LAST_WORDS = 2000


def in_fresh_process(work: Callable[[], T], variables: Mapping[str, str] = {}) -> T:
    """Call `work`, which must be fit to pickle. Its InputError is raised here, as is one for a process that dies."""
    environment = {name: value for name, value in os.environ.items() if name not in _OF_THE_PROJECT} | dict(variables)
    libraries = [entry for entry in sys.path if entry and is_in_library(Path(entry))]
    with TemporaryDirectory(prefix="gptnt-fresh-") as folder:
        answer, empty = Path(folder, "answer"), Path(folder, "empty")
        empty.mkdir()
        command = [sys.executable, "-c", _START, str(answer), str(Path(__file__).parents[2]), *libraries]
        done = subprocess.run(command, input=pickle.dumps(work), capture_output=True, cwd=empty, env=environment)
        if not answer.exists():
            last_words = decode_text(done.stderr, "its output", errors="replace").strip()[-_LAST_WORDS:]
            raise InputError(f"the second process ended with status {done.returncode}.\n{last_words}".strip())
        result: T | InputError = pickle.loads(answer.read_bytes())
    if isinstance(result, InputError):
        raise result
    return result


def _serve(answer: str) -> None:
    try:
        result = pickle.load(sys.stdin.buffer)()
    except InputError as error:
        result = InputError(str(error))
    Path(answer).write_bytes(pickle.dumps(result))

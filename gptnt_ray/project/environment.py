import io
import os
from pathlib import Path

from dotenv import dotenv_values, load_dotenv

from gptnt_ray.project.reading import read_text


def saved_variables() -> dict[str, str | None]:
    """What `.env` holds, even where the shell has set another value."""
    text = read_text(Path(".env")) if Path(".env").is_file() else ""
    return dotenv_values(stream=io.StringIO(text), interpolate=False)


def load_env_file() -> None:
    """Take keys from `.env` in the working directory. What the shell has already set wins."""
    if Path(".env").is_file():
        load_dotenv(stream=io.StringIO(read_text(Path(".env"))), interpolate=False)
    for name, value in os.environ.items():
        if name.endswith("_API_KEY"):  # a pasted key often ends in a space or a line end
            os.environ[name] = value.strip()

import io
from pathlib import Path

from dotenv import load_dotenv

from gptnt_ray.project.reading import read_text


def load_env_file() -> None:
    """Take keys from `.env` in the working directory. What the shell has already set wins."""
    if Path(".env").is_file():
        load_dotenv(stream=io.StringIO(read_text(Path(".env"))), interpolate=False)

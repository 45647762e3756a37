"""Tell apart the weights that one path has held, as when a model is trained again into the same folder."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

_ENDINGS = (".safetensors", ".bin", ".gguf")
_SETTINGS = ("*config.json", "chat_template.*", "tokenizer.*")
"""The files beside the weights that say how a model is prompted and sampled."""
_SAMPLES, _SAMPLE_BYTES = 256, 4096


def weights_digest(model: str) -> str | None:
    """Hash a model's weights and settings, or give None if this machine has no weights there, as for a hub's name."""
    path = Path(model).expanduser() if model.startswith("~/") else Path(model)
    found = [path, *sorted(path.glob("*"))] if os.access(path, os.R_OK) else []
    files = [each for each in found if os.access(each, os.R_OK) and each.is_file()]
    if not any(each.suffix in _ENDINGS for each in files):
        return None
    files = [each for each in files if each.suffix in _ENDINGS or any(map(each.match, _SETTINGS))]
    digests = [_sampled(each, each.stat().st_size, each.stat().st_mtime_ns) for each in files]
    return hashlib.sha256(b"".join(digests)).hexdigest()[:32]


def is_out_of_reach(model: str) -> bool:
    """Say whether a model is given as a path at which this machine has no weights, as for one on the nodes alone."""
    return model.startswith(("/", "~", ".")) and weights_digest(model) is None


@lru_cache(maxsize=1024)
def _sampled(path: Path, size: int, _changed_at: int) -> bytes:
    """Hash a file, above 1 MB only at evenly spaced places. All could take minutes, and training changes most of it."""
    found = hashlib.sha256(str(size).encode())
    with path.open("rb", buffering=0) as file:
        for offset in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
            file.seek(offset)
            found.update(file.read(_SAMPLE_BYTES))
    return found.digest()

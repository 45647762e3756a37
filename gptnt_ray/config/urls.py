"""Tell an address such as `s3://bucket/run` from a local path."""

import re
from pathlib import Path


def scheme_of(given: str | Path) -> str | None:
    """Give an address's scheme, or None for a path. One slash is enough, since `Path` drops the second."""
    found = re.match(r"\s*([a-z][a-z0-9+.-]+):/", str(given), re.IGNORECASE)
    return found[1].lower() if found else None

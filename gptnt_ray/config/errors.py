"""The error for bad input, and the limits on the size of input.

A message names the file, the field and the nearest valid value.
Each limit is far above real use, and is checked before the work that it guards.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

LARGEST_FILE_MIB = 128
LARGEST_YAML_MIB = 1
DEEPEST_NESTING = 32
MOST_YAML_VALUES = 50_000
MOST_MODULES = 1000
MOST_SPECS = 1_000_000
MOST_COPIES = 1000
MOST_PAGES = 200
LONGEST_PICTURE_SIDE = 8192
SHORTEST_FRAME_SIDE, LONGEST_FRAME_SIDE = 2, 4096
_MOST_LISTED = 16


class InputError(ValueError):
    """Something that the user gave cannot be used. The message says what, where and how to fix it."""


def unknown(kind: str, value: object, valid: Iterable[object]) -> str:
    """Say that `value` is not one of `valid`, and name the one that comes nearest."""
    names = sorted({str(name) for name in valid})
    if not names:
        return f"unknown {kind} {value!r}."
    by_folded = {name.casefold(): name for name in names}
    [nearest] = get_close_matches(str(value).casefold(), by_folded, n=1, cutoff=0)
    listing = f" Valid: {', '.join(names)}." if len(names) <= _MOST_LISTED else ""
    return f"unknown {kind} {value!r}. Did you mean {by_folded[nearest]!r}?{listing}"


def check_count(count: int, kind: str) -> None:
    """Refuse to make more games or missions than the limit."""
    if count > MOST_SPECS:
        raise InputError(f"this makes {count:,} {kind}, and the limit is {MOST_SPECS:,}.")


@contextmanager
def blamed(*place: object) -> Iterator[None]:
    """Report bad input inside the block as a fault of this place: a file, and perhaps one of its fields."""
    try:
        yield
    except InputError as error:
        raise InputError(": ".join(map(str, (*place, error)))) from None


@contextmanager
def needing(package: str, purpose: str) -> Iterator[None]:
    """Report an import that fails inside the block with the line that installs the package."""
    try:
        yield
    except ImportError:
        raise InputError(f"{purpose} needs one more package. Run: pip install {package}") from None

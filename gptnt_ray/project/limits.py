"""How large input may be. Each limit is far above real use, and is checked before the work that it guards."""

from gptnt_ray.project.errors import InputError

LARGEST_FILE_MIB = 128
LARGEST_YAML_MIB = 1
DEEPEST_NESTING = 32
MOST_YAML_VALUES = 50_000
MOST_MODULES = 1000
MOST_SPECS = 1_000_000


def check_count(count: int, kind: str) -> None:
    if count > MOST_SPECS:
        raise InputError(f"this makes {count:,} {kind}, and the limit is {MOST_SPECS:,}.")

"""The private names of Ray by which a process knows that it is a job. The others are in `cluster/ray_internals.py`."""

import os
from pathlib import Path

JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def is_in_a_job() -> bool:
    """Say whether this process was started by `ray job submit`."""
    return JOB_VARIABLE in os.environ


def is_in_a_copied_folder() -> bool:
    """Say whether the working directory is a copy, made for `--working-dir`, that Ray will delete."""
    return is_in_a_job() and "runtime_resources" in Path.cwd().parts

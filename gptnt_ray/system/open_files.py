"""The limit on open files. Each model call in flight holds one, and a usual shell allows only 1,024."""

import resource

_ENOUGH = 10_240  # the most that any macOS grants


def most_open_files() -> int:
    """Say how many files a process can have open after `allow_open_files`."""
    usual, most = (_ENOUGH if n == resource.RLIM_INFINITY else n for n in resource.getrlimit(resource.RLIMIT_NOFILE))
    return max(usual, min(most, _ENOUGH))


def allow_open_files() -> None:
    """Raise this process's limit, as far as that needs no privilege."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_open_files(), resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

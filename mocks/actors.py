import psutil


def actor_processes(*kinds):
    """Those under this process, and so of a Ray that it started."""

    def is_actor(process):
        try:
            return " ".join(process.cmdline()).startswith(tuple(f"ray::{kind}" for kind in kinds))
        except psutil.Error:
            return False

    return [process for process in psutil.Process().children(recursive=True) if is_actor(process)]

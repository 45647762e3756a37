"""Network namespaces, in which a test can start what might reach out."""

import os
import shutil
import subprocess

ON_LOOPBACK_ONLY = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def can_isolate():
    tools = all(map(shutil.which, ("unshare", "ip", "strace")))
    return tools and subprocess.run(["unshare", "--net", "strace", "-o", os.devnull, "true"]).returncode == 0

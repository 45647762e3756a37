"""Peers run in environments of their own, which are made on first use."""

import subprocess
import sys
from pathlib import Path

from scripts.benchmark.mock import ROOT


def install_peer(name: str, *packages: str) -> None:
    uv, python = [sys.executable, "-m", "uv", "--quiet"], _python(name)
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, python.parents[1]], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", python, *packages], check=True)


def peers_figure(name: str, *arguments: object) -> float:
    """Run `peer_NAME.py`, and give the number that it prints last."""
    command = [str(_python(name)), "-m", f"scripts.benchmark.peer_{name}", *map(str, arguments)]
    return float(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.split()[-1])


def _python(name: str) -> Path:
    return ROOT / f".venv-{name}/bin/python"

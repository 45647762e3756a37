"""Find the user's own copy of the game, and its settings."""

import os
import sys
from pathlib import Path

from gptnt_ray.project.errors import InputError

_TITLE = Path("Steel Crate Games", "Keep Talking and Nobody Explodes")
_EXECUTABLES = {"win32": "*.exe", "darwin": "*.app/Contents/MacOS/*"}


def find_executable(folder: Path) -> Path:
    pattern = _EXECUTABLES.get(sys.platform, "*.x86_64")
    found = [path for path in folder.glob(pattern) if not path.name.startswith((".", "UnityCrashHandler"))]
    if len(found) != 1:
        raise InputError(f"{folder} must hold exactly one {pattern}, and holds {len(found)}.")
    if not os.access(found[0], os.X_OK):
        raise InputError(f"{found[0]} cannot be run. Try: chmod +x '{found[0]}'")
    return found[0]


def check_mod(folder: Path) -> None:
    if not (folder / "mods" / "Gptnt Plays").is_dir():
        raise InputError(f"the GPTNT mod is not in {folder / 'mods' / 'Gptnt Plays'}.")


def has_rule_modifier(folder: Path) -> bool:
    return (folder / "mods" / "RuleSeedModifier").is_dir()


def default_settings_folder() -> Path:
    places = {
        "win32": Path("AppData", "LocalLow", _TITLE),
        "darwin": Path("Library", "Application Support", "com.steelcrategames.keeptalkingandnobodyexplodes"),
    }
    return Path.home() / places.get(sys.platform, Path(".config", "unity3d", _TITLE))

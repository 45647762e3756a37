"""Find the user's own copy of the game, and its settings."""

import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

from gptnt_ray.config.errors import InputError
from gptnt_ray.system.writing import write_atomically

MOD_FOLDER = Path("mods", "Gptnt Plays")
_TITLE = Path("Steel Crate Games", "Keep Talking and Nobody Explodes")
_EXECUTABLES = {"win32": "*.exe", "darwin": "*.app/Contents/MacOS/*"}


def find_executable(folder: Path) -> Path:
    """Return the game's program in its folder, or raise InputError."""
    pattern = _EXECUTABLES.get(sys.platform, "*.x86_64")
    found = [path for path in folder.glob(pattern) if not path.name.startswith((".", "UnityCrashHandler"))]
    if len(found) != 1:
        raise InputError(f"{folder} must contain exactly one {pattern}, and has {len(found)}.")
    if not os.access(found[0], os.X_OK):
        raise InputError(f"{found[0]} cannot be run. Try: chmod +x '{found[0]}'")
    return found[0]


def check_mod(folder: Path) -> None:
    """Raise InputError unless the GPTNT mod is installed."""
    if not (folder / MOD_FOLDER).is_dir():
        raise InputError(f"the GPTNT mod is not in {folder / MOD_FOLDER}.")


def default_settings_folder() -> Path:
    """Return where the game keeps its settings on this system."""
    places = {
        "win32": Path("AppData", "LocalLow", _TITLE),
        "darwin": Path("Library", "Application Support", "com.steelcrategames.keeptalkingandnobodyexplodes"),
    }
    return Path.home() / places.get(sys.platform, Path(".config", "unity3d", _TITLE))


_Children = list[tuple[str, "_Children | str | int"]]
_TUTORIALS = ("gameoverviewtutorial", "controlstutorial", "firsttime", "custom")
_NO_VETOES: _Children = [("ComponentTypeEnum", "Empty")] * 3
_PLAYER_SETTINGS: _Children = [
    ("InvertTiltControls", False),
    ("TouchpadInvert", False),
    ("RumbleEnabled", True),
    ("MusicVolume", 0),
    ("SFXVolume", 0),
    ("AntiAliasing", 2),
    ("VRModeRequested", True),
    ("SecondScreenMode", "InteractiveManual"),
    ("VSync", 1),
    ("AccessibilitySettings", [("AccessibilityVeto", _NO_VETOES), ("UnlockAllMissions", True)]),
    ("UseModsAlways", True),
    ("SkipTitleScreen", True),
    ("UseParallelModLoading", True),
    ("LockMouseToWindow", False),
    ("ShowLeaderBoards", True),
    ("ShowScanline", True),
    ("ShowRotationUI", True),
    ("LanguageCode", "en"),
]
_PROGRESSION: _Children = [
    ("MissionProgression", [("item", [("key", [("string", n)]), ("value", [("boolean", True)])]) for n in _TUTORIALS]),
    ("LastUnlockedBombClass", 1),
    ("HasWatchedGameOverview", True),
    ("HasCompletedControlsTutorial", True),
    ("HasStartedAGame", True),
    ("DisarmedComponentTypes", [("ComponentTypeEnum", "BigButton")]),
]
_FILES = {"playerSettings": ("PlayerSettings", _PLAYER_SETTINGS), "progression": ("ProgressionData", _PROGRESSION)}


def write_settings(folder: Path) -> None:
    """Write the settings that skip the game's menus and tutorials, and back up the user's own."""
    for stem, (root, children) in _FILES.items():
        path = folder / f"{stem}.xml"
        document = _element(root, children)
        ElementTree.indent(document)
        wanted = ElementTree.tostring(document, "utf-8", xml_declaration=True)
        present = path.read_bytes() if path.exists() else None
        if present == wanted:
            continue
        # The game rewrites these files itself, so keep each version once and not once for each mission.
        if present is not None and all(backup.read_bytes() != present for backup in folder.glob(f"{stem}.*.bak")):
            write_atomically(folder / f"{stem}.{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}.bak", present)
        write_atomically(path, wanted)


def _element(name: str, content: _Children | str | int) -> ElementTree.Element:
    element = ElementTree.Element(name)
    if isinstance(content, list):
        element.extend(_element(*child) for child in content)
    else:
        element.text = content if isinstance(content, str) else str(content).lower()
    return element

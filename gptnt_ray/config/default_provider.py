"""Read the provider that a player file names under `defaults`.

Hydra rejects it, because the base file lists the same group. So the entry is read here, and Hydra never sees it.
"""

import re
from pathlib import Path

import yaml

from gptnt_ray.config.lookup import config_files
from gptnt_ray.config.reading import read_yaml

_GROUP = re.compile(r"((override|optional)\s+)?(/?player/)?provider")


def default_provider(path: Path, _seen: tuple[Path, ...] = ()) -> str | None:
    """Find the provider that this player file names, or else that of a player file that it builds on."""
    stated = read_yaml(path)
    entries = stated.get("defaults") if isinstance(stated, dict) else None
    if not isinstance(entries, list) or path in _seen:
        return None
    for group, name in (item for entry in entries if isinstance(entry, dict) for item in entry.items()):
        if _GROUP.fullmatch(str(group)):
            return None if name is None else str(name)
    players = config_files("player")
    parents = (players[entry] for entry in reversed(entries) if isinstance(entry, str) and entry in players)
    return next(filter(None, (default_provider(parent, (*_seen, path)) for parent in parents)), None)


def without_default_provider(text: str) -> str:
    """Remove the provider from a file's `defaults`. It edits YAML nodes, so other values keep their spelling."""
    root = yaml.compose(text, yaml.SafeLoader) if "defaults" in text and "provider" in text else None
    if not isinstance(root, yaml.MappingNode):
        return text
    for key, entries in root.value:
        if key.value == "defaults" and isinstance(entries, yaml.SequenceNode):
            kept = [entry for entry in entries.value if not _names_provider(entry)]
            if len(kept) < len(entries.value):
                entries.value = kept
                return str(yaml.serialize(root, allow_unicode=True))
    return text


def _names_provider(entry: yaml.Node) -> bool:
    return isinstance(entry, yaml.MappingNode) and any(_GROUP.fullmatch(str(key.value)) for key, _ in entry.value)

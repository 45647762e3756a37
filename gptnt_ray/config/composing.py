"""Compose configs with Hydra, over the project's files and the shipped ones together.

Hydra reads a cleaned copy of both trees. Otherwise it misses a `# @package` header that follows a
byte-order mark, and then silently puts the settings under another key.
"""

import copy
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from gptnt_ray.config.default_provider import without_default_provider
from gptnt_ray.config.env_file import how_to_set
from gptnt_ray.config.errors import LARGEST_YAML_MIB, InputError
from gptnt_ray.config.lookup import YAML_SUFFIXES, config_folders
from gptnt_ray.config.reading import parse_yaml, read_text, read_yaml

# Where a group's settings belong when its file has no header.
_PACKAGES = {"player/provider": "player.action_predictor.agent.model", "suites": "_global_"}
_HYDRA_KEYS = ("_target_", "_convert_", "_recursive_", "_partial_")
# Hydra's settings for running an application are never read, and merging them takes a third of a composition.
_UNUSED_GROUPS = ("output", "launcher", "sweeper", "help", "hydra_help", "hydra_logging", "job_logging", "env")

OmegaConf.register_new_resolver("gptnt.eq", lambda one, other: one == other, replace=True)
OmegaConf.register_new_resolver("gptnt.floor_mul", lambda number, factor: int(number * factor // 1), replace=True)


def composed(root: str, choices: Mapping[str, Path]) -> DictConfig:
    """Compose the config `root`, with one file chosen for each group."""
    for path in choices.values():
        if not isinstance(read_yaml(path), dict):
            raise InputError(f"{path}: expected keys and values.")
    overrides = [f"{group}={QuotedString(path.stem, Quote.single).with_quotes()}" for group, path in choices.items()]
    texts, unreadable = _config_texts()
    try:
        return copy.deepcopy(_composed(root, tuple(overrides), tuple(texts.items())))
    except InputError as error:
        for name, problem in unreadable.items():
            if f"configs/{name}" in str(error):
                raise problem from None
        cause = str(error).split("\n\n")[0]
        raise InputError(f"{', '.join(map(str, choices.values()))}: {cause}") from None


@lru_cache(maxsize=64)
def _composed(root: str, overrides: tuple[str, ...], texts: tuple[tuple[str, str], ...]) -> DictConfig:
    """Compose with Hydra, and cache the result: it takes a fifth of a second, longer than a scripted game."""
    with TemporaryDirectory() as folder:
        for name, text in texts:
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8")
        try:
            with initialize_config_dir(folder, version_base="1.3"):
                return compose(root, [*overrides, *(f"~hydra/{group}" for group in _UNUSED_GROUPS)])
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            raise InputError(str(error).replace(folder, "configs")) from None


def lineage(player: Path) -> list[Path]:
    """List a player's file and those that it builds on, however their `defaults` spell them."""
    found = [player]
    for path in found:
        stated = read_yaml(path)
        for name in re.findall(r"[\w./-]+", str(stated.get("defaults", "")) if isinstance(stated, dict) else ""):
            stem = re.sub(r"^/?(player/)?|\.ya?ml$", "", name).lstrip("/")
            paths = (folder / "player" / f"{stem}{suffix}" for folder in config_folders() for suffix in YAML_SUFFIXES)
            if (parent := next(filter(Path.is_file, paths), None)) and parent not in found:
                found.append(parent)
    return found


def resolved(config: DictConfig, key: str, source: object) -> Any:
    """Return the plain value at `key`. Only that subtree is resolved, so a variable elsewhere may be unset."""
    with naming(source):
        value = OmegaConf.select(config, key, throw_on_missing=True)
        if OmegaConf.is_config(value):
            return OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
        return value


def section(config: DictConfig, key: str, source: object) -> DictConfig | None:
    """Return the mapping at `key`, unresolved, or None if there is nothing there."""
    with naming(source):
        value = OmegaConf.select(config, key)
    if value is not None and not isinstance(value, DictConfig):
        raise InputError(f"{source}: {key.removeprefix('player.')}: expected keys and values, found {value!r}.")
    return value


def literal(value: Any) -> Any:
    """Escape each `${...}` in `value`, so that a config holds it as plain text."""
    if isinstance(value, dict):
        return {key: literal(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [literal(inner) for inner in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def without_targets(value: Any) -> Any:
    """Copy `value` without Hydra's own keys, for settings that are data whatever class the file names."""
    if isinstance(value, dict):
        return {key: without_targets(inner) for key, inner in value.items() if key not in _HYDRA_KEYS}
    if isinstance(value, list):
        return [without_targets(inner) for inner in value]
    return value


def mappings_in(value: Any, place: str = "") -> Iterator[tuple[str, dict[Any, Any]]]:
    """Yield each mapping in `value` with its dotted place, outer ones first."""
    if isinstance(value, dict):
        yield place, value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from mappings_in(inner, f"{place}.{key}")


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Turn OmegaConf's errors into ones that name the file and the field."""
    try:
        yield
    except OmegaConfBaseException as error:
        field = str(error.full_key).removeprefix("player.")
        cause = str(error).splitlines()[0]
        if isinstance(error, MissingMandatoryValue):
            cause = "this key is required."
        elif variable := re.search(r"Environment variable '(.+?)' not found", cause):
            cause = f"set the environment variable {variable[1]}. {how_to_set(variable[1])}"
        raise InputError(f"{source}: {field}: {cause}") from None


def _config_texts() -> tuple[dict[str, str], dict[str, InputError]]:
    """Read every config file. An unreadable one becomes text that Hydra fails on, and names, if it loads it."""
    texts, unreadable = {}, {}
    for folder in reversed(config_folders()):
        for parent, _, names in os.walk(folder, followlinks=True):
            group = Path(parent).relative_to(folder)
            for path in (Path(parent, name) for name in sorted(names, reverse=True)):
                if path.suffix in YAML_SUFFIXES:
                    name = (group / f"{path.stem}.yaml").as_posix()
                    try:
                        texts[name] = _tidied(read_text(path, LARGEST_YAML_MIB), group.as_posix(), path)
                    except InputError as error:
                        texts[name], unreadable[name] = "!unreadable", error
    return texts, unreadable


@lru_cache(maxsize=1024)
def _tidied(text: str, group: str, source: Path) -> str:
    """Put the `@package` header at the very top, since Hydra reads it nowhere else."""
    parse_yaml(text, source)  # Hydra's own reader has no limits, and reads 010 as 8
    header = re.search(r"^\s*#\s*@package\s+(\S+)", text, re.MULTILINE)
    package = header[1] if header else _PACKAGES.get(group)
    text = without_default_provider(text) if group == "player" else text
    return f"# @package {package}\n{text}" if package else text

"""Find and read a manifest, and apply the command line's `KEY=VALUE` overrides to it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, ListConfig, OmegaConf

from gptnt_ray.config.composing import literal, naming
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.lookup import config_folders, yaml_files
from gptnt_ray.config.reading import parse_yaml, read_yaml
from gptnt_ray.config.secrets import hide, remember_manifest
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.manifest import RunManifest
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.experiments.spec_files import manifest_for, read_specs


@dataclass(frozen=True)
class ManifestFile:
    """A manifest, and the file or folder that it was read from."""

    manifest: RunManifest
    path: Path
    source: str
    """How messages name it."""
    specs: Sequence[ExperimentSpec] | None = None
    """The games to play, where `path` is a folder of spec files."""

    @property
    def name(self) -> str:
        return self.path.stem if self.specs is None else self.path.resolve().name

    @property
    def default_output(self) -> Path:
        return Path("output", self.name)

    def error(self, field: str, problem: object) -> InputError:
        """Make an error that names this file and one of its fields."""
        return InputError(f"{self.source}: {field}: {problem}")

    @contextmanager
    def blamed(self, field: str) -> Iterator[None]:
        """Report bad input inside the block as a fault of this field."""
        try:
            yield
        except InputError as error:
            raise self.error(field, error) from None


def read_manifest(name: str | None, overrides: Sequence[str] = ()) -> ManifestFile:
    """Read a manifest from a file, a name in `runs/` or `configs/runs/`, or a folder of specs."""
    path = _find(name or "quickstart")
    specs = read_specs(path, visible_suites()) if path.is_dir() else None
    data = read_yaml(path) if specs is None else manifest_for(path, specs)
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected keys and values, such as suites, rooms and players.")
    for override in overrides:
        if specs is not None and override.startswith(("attempts_per_mission", "anchors", "pairings", "suites")):
            raise InputError(f"{override}: the specs in {path} already decide this. Generate them again.")
        data = _overridden(data, override)
    remember_manifest(data)
    source = f"{path} (with {hide(' '.join(overrides))})" if overrides else str(path)
    return ManifestFile(validated(RunManifest, data, source), path, source, specs)


def _find(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    named = yaml_files(Path("runs"), *(folder / "runs" for folder in config_folders()))
    if name in named:
        return named[name]
    if Path(name).is_dir():
        return Path(name)
    neighbours = map(str, yaml_files(Path(name).parent).values())
    raise InputError(unknown("manifest", name, [*named, *neighbours]))


def _overridden(data: dict[str, Any], override: str) -> Any:
    key, equals, text = override.partition("=")
    if not equals or not key[:1].isidentifier():
        raise InputError(f"{override!r}: expected KEY=VALUE, such as only.limit=3.")
    with naming(override):
        config = DictConfig(literal(data), flags={"allow_objects": True})  # such as a date
        # OmegaConf would put a mapping in place of a plain value, and count positions from the end.
        for step in re.finditer(r"\.[^.\[]*|\[.*?\]", key):
            parent, name = key[: step.start()], step[0].strip(".[]")
            value = OmegaConf.select(config, parent)
            if isinstance(value, ListConfig) and not (name.isdecimal() and int(name) < len(value)):
                raise InputError(f"{override}: {unknown('list position', name, range(len(value)))}")
            if value is not None and not OmegaConf.is_config(value):
                raise InputError(f"{override}: {parent} is {value!r}, and has no keys.")
        OmegaConf.update(config, key, literal(parse_yaml(text, override)), merge=False)
        return OmegaConf.to_container(config, resolve=True)

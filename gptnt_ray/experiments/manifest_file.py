from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.lookup import config_folders, yaml_files
from gptnt_ray.config.reading import parse_yaml, read_yaml
from gptnt_ray.config.secrets import hide, remember_manifest
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.manifest import RunManifest
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.experiments.spec_files import manifest_for, read_specs

QUICKSTART = "quickstart"


@dataclass(frozen=True)
class ManifestFile:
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
        return InputError(f"{self.source}: {field}: {problem}")

    @contextmanager
    def blamed(self, field: str) -> Iterator[None]:
        """Bad input inside the block is reported as a fault of this field."""
        try:
            yield
        except InputError as error:
            raise self.error(field, error) from None


def read_manifest(name: str | None, overrides: Iterable[str] = ()) -> ManifestFile:
    """`name` is a file, a name in `runs/` or `configs/runs/`, or a folder of specs. Overrides are `KEY=VALUE`."""
    path, overrides = _find(name or QUICKSTART), list(overrides)
    specs = read_specs(path, visible_suites()) if path.is_dir() else None
    data = read_yaml(path) if specs is None else manifest_for(path, specs)
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected keys and values, such as suites, rooms and players.")
    for override in overrides:
        if specs is not None and override.startswith(("attempts_per_mission", "anchors", "pairings", "suites")):
            raise InputError(f"{override}: the specs in {path} already decide this. Generate them again.")
        _apply(override, data)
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


def _apply(override: str, data: dict[str, Any]) -> None:
    key, equals, text = override.partition("=")
    if not equals or not key:
        raise InputError(f"{override!r}: expected KEY=VALUE, such as only.limit=3.")
    steps = key.split(".")
    holder: Any = data
    for depth, step in enumerate(steps, 1):
        place: str | int = step
        if isinstance(holder, list):
            if not step.isdecimal() or int(step) >= len(holder):
                raise InputError(f"{override}: {unknown('list position', step, range(len(holder)))}")
            place = int(step)
        elif not isinstance(holder, dict):
            raise InputError(f"{override}: {'.'.join(steps[: depth - 1])} is {holder!r}, and has no keys.")
        if depth == len(steps):
            holder[place] = parse_yaml(text, override)
        elif isinstance(holder, dict) and holder.get(place) is None:
            holder[place] = {}
        holder = holder[place]

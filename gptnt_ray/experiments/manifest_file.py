"""Find and read a manifest, which may be a YAML file or a folder of specs as `generate` writes it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig, ListConfig, OmegaConf
from pydantic import BaseModel

from gptnt_ray.config.composing import literal, naming
from gptnt_ray.config.errors import MOST_SPECS, InputError, blamed, unknown
from gptnt_ray.config.lookup import config_folders, yaml_files
from gptnt_ray.config.reading import parse_yaml, read_json, read_yaml
from gptnt_ray.config.secrets import hide, remember_manifest, with_masked_settings
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.lock import SuiteLock
from gptnt_ray.experiments.manifest import RunManifest
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.experiments.sweep import by_dotted_key, is_condition_key
from gptnt_ray.experiments.sweep_grammar import is_sweep
from gptnt_ray.system.writing import write_atomically

_MANIFEST = "_manifest.yaml"
"""Ours alone. It keeps what specs do not say: providers, rooms, the game."""


class _SuiteReference(BaseModel):
    suite_name: str
    suite_revision: int


def write_specs(specs: Iterable[ExperimentSpec], manifest: RunManifest, folder: Path, *, force: bool) -> None:
    """Write the specs and their manifest. Other specs in the folder are an error, or with `force` are removed."""
    files = {folder / (re.sub(r"[/\\]", "-", spec.attempt_name) + ".json"): spec for spec in specs}
    strays = sorted(set(folder.glob("*_attempt*.json")) - files.keys())
    if strays and not force:
        advice = "Pass --force to remove them."
        raise InputError(f"{folder} holds {len(strays)} specs that this manifest does not make. {advice}")
    for path in strays:
        path.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    for path, spec in files.items():
        path.write_text(spec.model_dump_json(), encoding="utf-8")
    stated = {"spec_version": manifest.spec_version, **manifest.model_dump(mode="json", exclude_defaults=True)}
    write_atomically(folder / _MANIFEST, yaml.safe_dump(with_masked_settings(stated), sort_keys=False))


def _read_folder(folder: Path, lock: SuiteLock) -> tuple[dict[str, Any], list[ExperimentSpec]]:
    """Read a folder's manifest and its specs. One with no manifest gets one that finds each player by its name."""
    paths = list(islice(folder.rglob("[!.]*.json"), MOST_SPECS + 1))
    if len(paths) > MOST_SPECS:
        raise InputError(f"{folder} holds more than the limit of {MOST_SPECS:,} specs.")
    if not paths:
        raise InputError(f"{folder} holds no spec (*.json) files.")
    stated = read_yaml(folder / _MANIFEST) if (folder / _MANIFEST).exists() else {}
    if not isinstance(stated, dict):
        raise InputError(f"{folder / _MANIFEST}: expected keys and values.")
    specs = [_read_spec(path, lock, has_own_pairings=bool(stated.get("pairings"))) for path in sorted(paths)]
    suites = list(dict.fromkeys(f"{spec.suite_name}@{spec.suite_revision}" for spec in specs))
    names = sorted({name for spec in specs for name in (spec.defuser_name, spec.expert_name) if name})
    players = [{"player": name} for name in names]
    return {"players": players, **stated, "suites": suites, "only": None}, specs


def _read_spec(path: Path, lock: SuiteLock, *, has_own_pairings: bool) -> ExperimentSpec:
    """Read a spec. It must agree with its frozen suite, since results are filed under that suite's digest."""
    stated = read_json(path)
    if not isinstance(stated, dict) or stated.keys().isdisjoint(_SuiteReference.model_fields):
        raise InputError(f"{path} is not a spec: it names no suite and revision.")
    origin = validated(_SuiteReference, stated, path)
    with blamed(path, "suite_name"):
        entry = lock.select_entry(origin.suite_name, origin.suite_revision)
    # Specs of GPTNT 1.x have neither of these keys.
    frozen = {"suite_digest": entry.suite_digest, "manual_profile": entry.manual_profile}
    spec = validated(ExperimentSpec, frozen | stated, path)
    is_self_play = entry.matchup.pairing_type == "with_self" and not has_own_pairings
    expert_protocol = None if entry.matchup.pairing_type == "no_expert" else entry.expert_protocol
    agreement = {
        **{key: getattr(spec, key) == getattr(entry, key) for key in (*frozen, "defuser_protocol", "mission_set")},
        "expert_name": not is_self_play or spec.expert_name == spec.defuser_name,
        "expert_protocol": spec.expert_protocol == expert_protocol,
        "mission_spec": spec.mission_spec.digest in (reference.digest for reference in entry.missions),
    }
    if differing := [key for key, agrees in agreement.items() if not agrees]:
        raise InputError(f"{path}: {differing[0]}: it differs from the frozen suite {entry.name}@{entry.revision}.")
    return spec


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

    def blamed(self, field: str) -> AbstractContextManager[None]:
        """Report bad input inside the block as a fault of this field."""
        return blamed(self.source, field)


def read_manifest(name: str | None, overrides: Sequence[str] = (), *, multirun: bool = False) -> ManifestFile:
    """Read a manifest from a file, a name in `runs/` or `configs/runs/`, or a folder of specs.

    With `multirun`, the overrides that have a condition's key are swept.
    """
    path = find_manifest(name or "quickstart")
    data, specs = _read_folder(path, visible_suites()) if path.is_dir() else (read_yaml(path), None)
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected keys and values, such as suites, rooms and players.")
    overrides, sweep = _split_off_sweep(overrides, multirun=multirun)
    for override in overrides:
        if specs is not None and override.startswith(("attempts_per_mission", "anchors", "pairings", "suites")):
            raise InputError(f"{override}: the specs in {path} already decide this. Generate them again.")
        data = overridden(data, override)
    if sweep:
        with blamed(path, "sweep"):
            data["sweep"] = by_dotted_key(data.get("sweep")) | sweep
    if specs is not None and data.get("swept") and data.get("sweep"):
        raise InputError(f"the specs in {path} already have a sweep. Generate them again.")
    remember_manifest(data)
    source = f"{path} (with {hide(' '.join(overrides))})" if overrides else str(path)
    return ManifestFile(validated(RunManifest, data, source), path, source, specs)


def _split_off_sweep(arguments: Sequence[str], *, multirun: bool) -> tuple[list[str], dict[str, Any]]:
    """Give the ordinary overrides, and by key the values to sweep. No message repeats those, which may be secrets."""
    overrides, sweep = [], dict[str, Any]()
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not equals:
            overrides.append(argument)
        elif key.startswith("sweep."):
            sweep |= by_dotted_key({key.removeprefix("sweep."): parse_yaml(text, key)})
        elif multirun and (is_condition_key(key) or re.split(r"[.\[]", key)[0] not in RunManifest.model_fields):
            if key in sweep:
                raise InputError(f"{key} is swept twice. Give all of its values at once, as in {key}=A,B.")
            sweep[key] = text
        elif multirun and is_sweep(text):
            advice = f"If you mean one list, write {key}=[A,B]."
            raise InputError(f"{key} cannot be swept, since it is not a key of a condition. {advice}")
        elif is_condition_key(key) and key not in RunManifest.model_fields:
            raise InputError(f"{key} is a key of a condition, not of the manifest. To sweep it, add -m.")
        else:
            overrides.append(argument)
    return overrides, sweep


def find_manifest(name: str) -> Path:
    """Find a manifest by its path, or by its name in `runs/` or `configs/runs/`."""
    if Path(name).is_file():
        return Path(name)
    named = yaml_files(Path("runs"), *(folder / "runs" for folder in config_folders()))
    if name in named:
        return named[name]
    if Path(name).is_dir():
        return Path(name)
    neighbours = map(str, yaml_files(Path(name).parent).values())
    raise InputError(unknown("manifest", name, [*named, *neighbours]))


def overridden(data: dict[str, Any], override: str) -> Any:
    """Copy the data of a manifest, with one KEY=VALUE applied."""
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

"""A player as one zip file. Reading it runs nothing, and the same player always gives the same bytes."""

import io
import json
import lzma
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Literal, Self
from unicodedata import normalize

import yaml
from pydantic import Field, model_validator

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.lookup import config_files
from gptnt_ray.config.reading import decode_text, parse_json, parse_yaml
from gptnt_ray.config.validation import StrictModel, validated
from gptnt_ray.experiments.directives import Directives
from gptnt_ray.experiments.overrides import Overrides
from gptnt_ray.experiments.partner_profile import PartnerProfile
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.usercode.code import Code

FORMAT: Literal["gptnt-ray player"] = "gptnt-ray player"
PACKAGE_VERSION: Literal[1] = 1
CODE_FOLDER = "code/"
_RECORD, _CONFIG = "player.json", "config.yaml"
_LARGEST_MIB = 64
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, UnicodeError, OverflowError)


class PackedOverrides(StrictModel):
    """One set of overrides, as `player.json` holds it."""

    changes: Overrides
    """Instructions, directives, and parts by their import paths. Settings are in the config."""
    has_players_parts: bool = False
    partner: PartnerProfile | None = None
    readings: dict[PlayerRole, Directives] = Field(default_factory=dict)


class PackageRecord(StrictModel):
    """A package's `player.json`."""

    format: Literal["gptnt-ray player"]
    format_version: Literal[1]
    player: str | None = None
    """The import path of the `Player` whose parts or model it uses."""
    has_own_model: bool = False
    layers: list[PackedOverrides]
    files: list[str]
    """Under `code/`."""

    @model_validator(mode="after")
    def _has_its_player(self) -> Self:
        if not self.player and (self.has_own_model or any(layer.has_players_parts for layer in self.layers)):
            raise ValueError("player: this key is required where its parts or its model are used.")
        return self


@dataclass(frozen=True)
class PlayerPackage:
    """A player as one zip file: its record, its composed config and its code."""

    record: PackageRecord
    config: dict[str, Any] = field(repr=False)
    code: Code

    def members(self) -> dict[str, bytes]:
        """Give its files, by their names in the zip file."""
        record = json.dumps(self.record.model_dump(mode="json", exclude_unset=True), indent=1, ensure_ascii=False)
        return {
            _RECORD: f"{record}\n".encode(),
            _CONFIG: yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True).encode(),
            **{CODE_FOLDER + path: data for path, data in sorted(self.code.files.items())},
        }

    def zipped(self) -> bytes:
        """Give the zip file. It is not compressed, since zlib's output differs between its builds."""
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, data in self.members().items():
                member = zipfile.ZipInfo(name)
                member.create_system, member.external_attr = 3, 0o100644 << 16
                archive.writestr(member, data)
        return buffer.getvalue()


def is_package(name: str) -> bool:
    """Say whether a roster's name is a package's file."""
    return (name.lower().endswith(".zip") or zipfile.is_zipfile(name)) and name not in config_files("player")


def read_package(path: Path) -> PlayerPackage:
    """Read a package. It may have been unpacked and zipped again, inside a folder and with litter."""
    try:
        with zipfile.ZipFile(path.expanduser()) as archive:
            return _read(_Archive(archive))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (*_DAMAGE, OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or is no zip file ({error}). Get a new copy"
        raise InputError(f"{path}: {cause}.") from None


class _Archive:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._members = archive, dict[str, zipfile.ZipInfo]()
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_MIB * 2**20:
            raise InputError(f"unpacked, it is larger than the limit of {_LARGEST_MIB} MiB.")
        for member in archive.infolist():
            if self._members.setdefault(_inside(member.filename), member) is not member:
                raise InputError(f"it holds {member.filename} twice.")
        records = [path for path in map(PurePosixPath, self._members) if path.name == _RECORD]
        tops = [path.parent for path in records if len(path.parts) == min(len(each.parts) for each in records)]
        if len(tops) != 1:
            problem = "it holds several players" if tops else f"it is not a player's package: it has no {_RECORD}"
            raise InputError(f"{problem}. `gptnt-ray package` makes one. A submission holds results, and no player.")
        self._top = tops[0]

    def data(self, name: str) -> bytes:
        if (member := self._members.get(_inside(str(self._top / name)))) is None:
            raise InputError(f"it is damaged: {name} is missing.")
        with self._archive.open(member) as file:
            return file.read(member.file_size + 1)  # so no more is inflated than the member admits to


def _read(archive: _Archive) -> PlayerPackage:
    data = parse_json(decode_text(archive.data(_RECORD), _RECORD), _RECORD)
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(f"it is not a player's package: its {_RECORD} is of another kind.")
    if isinstance(version := data.get("format_version"), int) and version > PACKAGE_VERSION:
        raise InputError(f"it has format version {version}, from a newer release. Upgrade.")
    record = validated(PackageRecord, data, _RECORD)
    config = parse_yaml(decode_text(archive.data(_CONFIG), _CONFIG), _CONFIG)
    if not isinstance(config, dict):
        raise InputError(f"{_CONFIG}: expected keys and values.")
    files = {name: archive.data(CODE_FOLDER + name) for name in record.files if _inside(name)}
    if clashes := sorted(files.keys() & {str(folder) for path in files for folder in PurePosixPath(path).parents}):
        raise InputError(f"it is damaged: {clashes[0]} is both a file and a folder.")
    return PlayerPackage(record, config, Code(files))


def _inside(name: str) -> str:
    """Give a member's path in one spelling, whichever system's tool has zipped it."""
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts:
        raise InputError(f"its path {name!r} leaves the package's folder.")
    return normalize("NFC", path.as_posix())

"""Write a player's package, once a fresh process has played a game from it."""

import re
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.secrets import hide, variables_named_in
from gptnt_ray.experiments.manifest import PlayerSpec
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.overrides import Overrides
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.packaging import package
from gptnt_ray.packaging.fresh_process import in_fresh_process
from gptnt_ray.packaging.keys import PackageKeys, without_keys
from gptnt_ray.packaging.package import PackageRecord, PackedOverrides, PlayerPackage, is_package, read_package
from gptnt_ray.plan.directives import DirectiveReader
from gptnt_ray.plan.roster import read_player
from gptnt_ray.players.profile import LoadedOverrides, PlayerProfile
from gptnt_ray.runner import mock_games
from gptnt_ray.runner.mock_games import MockGame, MockGames, identity_of
from gptnt_ray.system.writing import write_atomically
from gptnt_ray.usercode.code import Code


class ProofError(Exception):
    """The package does not work on its own."""


@dataclass(frozen=True)
class PackageDraft:
    """A package that has not been proved or written yet."""

    player: PlayerProfile
    package: PlayerPackage
    keys: PackageKeys
    notes: list[str]

    @property
    def name(self) -> str:
        return self.player.name

    @property
    def default_output(self) -> Path:
        """A file name made from the player's name."""
        return Path(re.sub(r"[^\w+.-]+", "-", self.name).strip(".-") + ".zip")


@dataclass(frozen=True)
class Proof:
    """The game that a fresh process played from a package, and the identity that it found."""

    module: str
    outcome: str
    turns: int
    identity: dict[str, Any]


def draft(name: str, file: ManifestFile | None = None, run: Path | None = None, *, live: bool = False) -> PackageDraft:
    """Pack a player in memory. `run` is the folder with what `directives_model` has read, which `live` may call."""
    spec = mock_games.spec_named(name, file)
    if is_package(spec.player):
        raise InputError(f"{spec.player} is a package already. Pass it on as it is.")
    player = read_player(spec)
    mock_games.refuse_person(player)
    mock_games.check_can_be_copied(player)
    player.targets.check()
    model, folder = (file.manifest.directives_model, run or file.default_output) if file else (None, None)
    reader = DirectiveReader(model, folder, may_ask=live)
    if player.kind == "script":
        player = replace(player, overrides=tuple(_read(overrides, reader, live=live) for overrides in player.overrides))

    keys, config = PackageKeys(player.name), player.as_written()
    codes = [player.targets.code, *(each.code for each in player.user_objects)]
    code = Code({path: data for each in codes for path, data in each.files.items()})
    packed = PlayerPackage(_record(spec, player, code), keys.cleaned(config), code)
    keys.needed |= dict.fromkeys(variables_named_in(code.sources), "its own code")
    keys.check({path.removeprefix(package.CODE_FOLDER): data for path, data in packed.members().items()})
    return PackageDraft(player, packed, keys, [*reader.notes, *_left_behind(file)])


def publish(draft: PackageDraft, output: Path, *, live: bool = False) -> Proof:
    """Write a package once it has played, as the same player. Otherwise raise ProofError, and leave `output` alone."""
    if output.exists():
        try:
            read_package(output)
        except InputError:
            raise InputError(f"{output} exists, and is no player's package. Choose another --output.") from None
    content, identity = draft.package.zipped(), identity_of(draft.player)
    variables = draft.keys.taken if live else draft.keys.made_up
    try:
        with nullcontext() if live else without_keys():
            proof = in_fresh_process(partial(_prove, content, live=live), variables)
    except InputError as error:
        advice = "List data under `files` and find it from `__file__`, and import modules by statements."
        raise ProofError(f"{hide(str(error))}\nIt had only its package. {advice}") from None
    try:
        mock_games.check_same_identity(identity, proof.identity)
    except InputError as error:
        raise ProofError(str(error)) from None
    write_atomically(output, content)
    return proof


def _prove(content: bytes, *, live: bool) -> Proof:
    Path("package.zip").write_bytes(content)
    player = read_player(PlayerSpec(player="package.zip"), {})
    game = MockGame("both", "Wires") if live else MockGame("both")
    identity = identity_of(player)
    [(result, _)] = MockGames(player, [game], live=live).play(game)
    turns = sum(step.role == "defuser" and not step.is_reflection for step in result.steps)
    return Proof(game.module, str(result.outcome), turns, identity)


def _read(overrides: LoadedOverrides, reader: DirectiveReader, *, live: bool) -> LoadedOverrides:
    """Store how instructions were read, also by keywords, or the receiver's `directives_model` would read them anew."""
    if overrides.stated.directives is not None:
        return overrides
    texts = {role: text for role in get_args(PlayerRole) if (text := overrides.stated.text_for(role))}
    if not live and any(map(reader.would_ask, texts.values())):
        advice = "Name the run folder that holds its reading with --run, or let it be asked with --live."
        raise InputError(f"directives_model has not read this player's instructions yet. {advice}")
    return replace(overrides, readings={role: reader.read(text) for role, text in texts.items()})


def _record(spec: PlayerSpec, player: PlayerProfile, code: Code) -> PackageRecord:
    packed, has_own_model = [_packed(overrides) for overrides in player.overrides], player.own_model is not None
    return PackageRecord(
        format=package.FORMAT,
        format_version=package.PACKAGE_VERSION,
        player=spec.player if has_own_model or any(overrides.has_players_parts for overrides in packed) else None,
        has_own_model=has_own_model,
        layers=packed,
        files=sorted(code.files),
    )


def _packed(overrides: LoadedOverrides) -> PackedOverrides:
    kept = ("instructions", "directives") if overrides.is_from_python else ("instructions", "directives", "parts")
    return PackedOverrides(
        changes=Overrides(**{key: getattr(overrides.stated, key) for key in kept}),
        has_players_parts=overrides.is_from_python and bool(overrides.parts.objects),
        partner=overrides.partner,
        readings=dict(overrides.readings),
    )


def _left_behind(file: ManifestFile | None) -> list[str]:
    stated = [key for key in ("prompts", "manual", "serving", "conditions") if file and getattr(file.manifest, key)]
    return [f"The manifest's `{key}` belongs to the run, and is not packed." for key in stated]

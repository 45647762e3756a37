"""Assemble a player's instructions from named pieces: ours, or a user's own folder in GPTNT's layout."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import read_text
from gptnt_ray.players.capabilities import PlayerDeps
from gptnt_ray.players.parsing.commands import Commands
from gptnt_ray.players.prompts.facts import GameFacts
from gptnt_ray.system.writing import write_atomically

# GPTNT has no such files. A user's folder takes ours, unless it has its own, which may be empty.
_ADDITIONS = (
    *("mechanics_messages", "mechanics_feedback", "mechanics_action-feedback", "mechanics_defuser_normalised"),
    *("commands_magic", "commands_lottery"),
)


@dataclass(frozen=True)
class Prompts:
    """The pieces of text that instructions are put together from, by name."""

    pieces: Mapping[str, str]
    source: str = "the built-in prompts"
    overlay: str = ""
    """What a player or a condition adds at the end."""
    facts: GameFacts = field(default_factory=GameFacts)

    def instructions(self, deps: PlayerDeps) -> str:
        """Put a player's system prompt together."""
        capabilities = deps.capabilities
        text = self._joined(self._chosen(deps), deps)
        if capabilities.include_schema_in_instructions and capabilities.structured_output_mode != "prompted":
            text += f"\n\nEvery command must fit this JSON schema:\n{json.dumps(Commands(deps).schema())}"
        return f"{text}\n\n{self.overlay}" if self.overlay else text

    def reflection(self, deps: PlayerDeps) -> str:
        """Give the question that follows the game."""
        text = self._joined(["reflection_solo" if deps.protocol.is_playing_alone else "reflection"], deps)
        if self._is_v1_layout and deps.capabilities.thinking_method == "inner-monologue":
            return text.replace("thought", "think").replace("reasoning", "thinking process")
        return text

    @property
    def _is_v1_layout(self) -> bool:
        """Say whether prompts are from GPTNT 1.x, which writes the tags into its command files."""
        return "<action>" in self.pieces.get("commands_do_nothing", "")

    def _chosen(self, deps: PlayerDeps) -> list[str]:
        capabilities, protocol = deps.capabilities, deps.protocol
        defuser, team = protocol.role == "defuser", not protocol.is_playing_alone
        realtime, location = protocol.communication_style == "async", capabilities.interaction_location_method
        marks = defuser and location == "set-of-marks"
        table = [
            ("scenario" if team else "scenario_solo", True),
            (f"roles_{protocol.role}", team),
            (
                "roles_defuser_solo-player" if protocol.include_manual else "roles_defuser_solo-defuser",
                not team,
            ),
            ("reasoning", self._is_v1_layout),
            (f"reasoning_{capabilities.thinking_method}", True),
            ("mechanics_expert", not defuser),
            ("mechanics_defuser_realtime" if realtime else "mechanics_defuser", defuser),
            ("mechanics_defuser_non-bomb-elements", defuser),
            (f"mechanics_defuser_{location}", defuser),
            (
                "mechanics_defuser_normalised",
                defuser and not marks and capabilities.coordinate_mode == "normalised",
            ),
            ("mechanics_messages", team),
            ("mechanics_feedback", capabilities.enable_nobf_generation),
            ("mechanics_action-feedback", protocol.receive_feedback_after_action),
            ("commands", True),
            ("commands_do_nothing", True),
            ("commands_send_message", team),
            ("commands_interact_game", defuser),
            (f"commands_interact_game_{location}", defuser),
            ("commands_magic", protocol.allow_magic_actions),
            ("commands_lottery", protocol.allow_lottery_actions),
            ("requirements", True),
            ("requirements_action", defuser),
            ("requirements_action_realtime", defuser and realtime),
            ("requirements_action_set-of-marks", marks),
            ("requirements_observation", defuser),
            ("requirements_observation_set-of-marks", marks),
            (f"requirements_communication_{protocol.role}", team),
            ("requirements_communication_defuser_set-of-marks", team and marks),
            (f"requirements_completion_{protocol.role}", True),
            (
                "requirements_formatting" if _uses_tags(deps) else "requirements_formatting_structured-output",
                True,
            ),
        ]
        return [name for name, is_included in table if is_included]

    def _joined(self, names: list[str], deps: PlayerDeps) -> str:
        text = "\n".join(self._piece(name, deps) for name in names).strip()
        for placeholder, words in self.facts.placeholders(deps).items():
            text = text.replace(f"{{{placeholder}}}", words)
        return text

    def _piece(self, name: str, deps: PlayerDeps) -> str:
        if name not in self.pieces:
            raise InputError(f"{self.source} has no {_file_name(name)}, which the {deps.protocol.role} needs.")
        text = self.pieces[name]
        if name.startswith(("commands", "reflection")) and _uses_tags(deps):
            text = text.replace("`{", "`<action>{").replace("}`", "}</action>`")
        return text


@cache
def built_in_prompts() -> Prompts:
    """Read the prompts that ship with the package."""
    return Prompts(tomllib.loads((Path(__file__).parent / "prompts.toml").read_text(encoding="utf-8")))


def read_prompts(folder: Path | str) -> Prompts:
    """Read a folder of `*.md` and `*.txt` pieces, in the layout of GPTNT 1.x or 2.x."""
    folder = Path(folder)
    paths = sorted(path for suffix in ("md", "txt") for path in folder.glob(f"[!.]*.{suffix}"))
    if not paths:
        raise InputError(f"{folder} is not a folder of prompt (*.md) files.")
    pieces = {path.stem: read_text(path) for path in paths}
    if len(pieces) < len(paths):
        twin = next(path for path in paths if path.suffix == ".txt" and path.with_suffix(".md") in paths)
        raise InputError(f"{folder} has both {twin.stem}.md and {twin.name}. Keep one.")
    return Prompts({**{name: built_in_prompts().pieces[name] for name in _ADDITIONS}, **pieces}, str(folder))


def write_built_in_prompts(folder: Path) -> None:
    """Write the built-in pieces to a new folder, in the layout that `read_prompts` reads."""
    if folder.exists():
        raise InputError(f"{folder} already exists, and was left as it is.")
    for name, text in built_in_prompts().pieces.items():
        write_atomically(folder / _file_name(name), text)


def _file_name(piece: str) -> str:
    return f"{piece}.txt" if piece.startswith("reflection") else f"{piece}.md"


def _uses_tags(deps: PlayerDeps) -> bool:
    return deps.capabilities.thinking_method == "thinking-out-loud"

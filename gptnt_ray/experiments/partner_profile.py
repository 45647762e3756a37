"""What stored games say about a player as a partner, and the file in which that is frozen."""

import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.reading import read_json
from gptnt_ray.config.validation import Amount, Count, StrictModel, Whole, validated
from gptnt_ray.game.mission import KtaneMissionSpec, TypedModuleId
from gptnt_ray.game.seat import PlayerRole

_FORMAT_VERSION = 1
_FOLDER = Path("partners")
LONGEST_SUMMARY = 1200
_SUFFIX = ".json"
_TITLES = {
    "BigButton": "Button",
    "Morse": "Morse Code",
    "Simon": "Simon Says",
    "Venn": "Complicated Wires",
    "WhosOnFirst": "Who's on First",
    "WireSequence": "Wire Sequence",
}
"""Where a module's id is not what a player would call it."""


class PlayedMission(StrictModel):
    """A bomb that a partner has played. It has no rule seed, since under other rules it is still the same bomb."""

    seed: Whole
    modules: Annotated[tuple[TypedModuleId, ...], AfterValidator(lambda names: tuple(sorted(names)))]


class ModuleFigures(StrictModel):
    """The team's record on one module type."""

    module: TypedModuleId
    dealt: Count
    solved: Whole
    strikes: Whole

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        _check_parts(self, "dealt", "solved")
        return self


class RoleFigures(StrictModel):
    """A player's counts and medians in one role."""

    games: Count
    solved: Whole
    teammates: tuple[str, ...]
    turns: Whole
    waits: Whole
    format_errors: Whole
    messages: Whole
    median_words: Amount | None
    """Of the `messages`."""
    timed_turns: Whole
    median_seconds: Amount | None
    """From one turn to the next, over the `timed_turns`. Only real-time play has any."""
    modules: tuple[ModuleFigures, ...]

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        _check_parts(self, "games", "solved")
        _check_parts(self, "turns", "waits", "format_errors", "messages", "timed_turns")
        for median, sample in (("median_words", "messages"), ("median_seconds", "timed_turns")):
            if (getattr(self, median) is None) != (getattr(self, sample) == 0):
                raise ValueError(f"{median} must be null if {sample} is 0, and a number otherwise.")
        return self


class PartnerSummary(StrictModel):
    """A model's description of a partner, from its figures and messages."""

    text: str = Field(min_length=1, max_length=LONGEST_SUMMARY)
    player: str
    model: str
    messages: Whole
    """How many the model was shown."""


class PartnerProfile(StrictModel):
    """The figures of one player's finished games with a teammate, all on one condition, back end and clock."""

    format_version: Literal[1] = 1
    player: str
    model: str
    fingerprint: str
    condition: str | None
    backend: str
    clock: Literal["step", "model", "tokens", "wall"]
    defuser: RoleFigures | None
    expert: RoleFigures | None
    summary: PartnerSummary | None = None
    missions: tuple[PlayedMission, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        if not self.roles:
            raise ValueError("a profile needs figures for defuser, for expert or for both.")
        return self

    @property
    def roles(self) -> dict[PlayerRole, RoleFigures]:
        """The figures of each role that the player has played."""
        both: dict[PlayerRole, RoleFigures | None] = {"defuser": self.defuser, "expert": self.expert}
        return {role: figures for role, figures in both.items() if figures}

    def prompt_text(self, role: PlayerRole) -> str | None:
        """Write what a model is told about this partner in `role`. Games' identities depend on every byte."""
        return " ".join(self._sentences(role, self.roles[role])) if role in self.roles else None

    def overlap(self, missions: Iterable[KtaneMissionSpec]) -> int:
        """Count the distinct missions among these that the partner profile was built from."""
        return len({PlayedMission(seed=m.seed, modules=tuple(m.components)) for m in missions} & set(self.missions))

    def _sentences(self, role: PlayerRole, seen: RoleFigures) -> Iterator[str]:
        pace = "turn by turn" if self.clock == "step" else "in real time"
        games = _counted(seen.games, "earlier game")
        yield f"Your partner was the {role.capitalize()} in {games}, played {pace}, and the team won {seen.solved}."
        if seen.turns:
            turns = f"{_counted(seen.turns, 'turn')}, or {_number(seen.turns / seen.games)} a game"
            yield f"They took {turns}: they sent a message in {seen.messages} and chose to wait in {seen.waits}."
            yield f"Their reply broke the format in {seen.format_errors} of those turns."
        if seen.median_seconds is not None:
            median, sample = _counted(seen.median_seconds, "second"), _counted(seen.timed_turns, "turn")
            yield f"The median time from one turn to their next was {median}, over {sample}."
        if seen.median_words is not None:
            median, sample = _counted(seen.median_words, "word"), _counted(seen.messages, "message")
            yield f"Their median message had {median}, over {sample}."
        if seen.modules:
            yield f"The team's record by module: {'; '.join(map(_record, seen.modules))}."
        yield "Small counts say little, and this game may go differently."
        if self.summary:
            author = f"A model that read the figures and {self.summary.messages} of your partner's messages"
            yield f"{author} described them so: {' '.join(self.summary.text.split())}"


def _frozen_files() -> dict[str, Path]:
    """List the working directory's partner profiles by name."""
    return {unicodedata.normalize("NFC", path.stem): path for path in sorted(_FOLDER.glob(f"[!.]*{_SUFFIX}"))}


def is_path(name_or_path: str | Path) -> bool:
    """Say whether this is a path and not a name: a `Path`, or text that ends in `.json` or holds a slash."""
    return isinstance(name_or_path, Path) or name_or_path.lower().endswith(_SUFFIX) or "/" in name_or_path


def path_for(name: str) -> Path:
    """Return the path of the partner profile of this name, which need not exist."""
    name = unicodedata.normalize("NFC", name)  # editors differ in how they store an accent
    return _frozen_files().get(name, _FOLDER / f"{name}{_SUFFIX}")


def read_partner_profile(name_or_path: str | Path) -> PartnerProfile:
    """Read a partner profile from a path, or by its name from `partners/NAME.json`."""
    path = Path(name_or_path) if is_path(name_or_path) else path_for(str(name_or_path))
    if not is_path(name_or_path) and path not in (known := _frozen_files()).values():
        hint = f"Profiles are kept in {_FOLDER}/. To make one, run: gptnt-ray partners freeze PLAYER DIR"
        raise InputError(f"{unknown('partner profile', name_or_path, known)} {hint}")
    data = read_json(path)
    if not isinstance(data, dict) or "format_version" not in data:
        raise InputError(f"{path} is not a partner profile: it has no format_version.")
    if not isinstance(version := data["format_version"], int | float):
        raise InputError(f"{path}: format_version: expected a number without quotes, found {version!r}.")
    if version > _FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, from a newer release. Upgrade.")
    return validated(PartnerProfile, data, path)


def list_frozen() -> list[dict[str, object]]:
    """Describe each of the working directory's partner profiles as one row."""
    profiles = {name: read_partner_profile(path) for name, path in _frozen_files().items()}
    return [
        {
            "name": name,
            **profile.model_dump(include={"player", "model", "fingerprint", "condition", "backend", "clock"}),
            "defuser_games": profile.defuser.games if profile.defuser else 0,
            "expert_games": profile.expert.games if profile.expert else 0,
            "missions": len(profile.missions),
            "summary_by": profile.summary.model if profile.summary else None,
        }
        for name, profile in profiles.items()
    ]


def _check_parts(figures: StrictModel, whole: str, *parts: str) -> None:
    for part in parts:
        if getattr(figures, part) > getattr(figures, whole):
            raise ValueError(f"{part} ({getattr(figures, part)}) is more than {whole} ({getattr(figures, whole)}).")


def _record(each: ModuleFigures) -> str:
    title = _TITLES.get(each.module, each.module)
    return f"{title}, {each.solved} of {each.dealt} solved with {_counted(each.strikes, 'strike')}"


def _number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def _counted(value: float, noun: str) -> str:
    number = _number(value)
    return f"1 {noun}" if number == "1" else f"{number} {noun}s"

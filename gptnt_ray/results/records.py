"""What a run folder holds, in format versions 1 and 2. Fields may be added, with defaults, but never changed."""

from typing import Any, Literal

from pydantic import BaseModel

from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.record import Served
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.rules.rule_set import RuleSet

FORMAT_VERSION = 2
FORK_VERSION = 1
SweptValue = bool | int | float | str | None


class Setup(BaseModel):
    """What a group of games has in common: all that can move a score, but for mission and attempt."""

    setup_id: str
    suite: str
    suite_revision: int
    suite_digest: str
    style: str
    defuser: str
    expert: str | None
    defuser_model: str
    expert_model: str | None
    defuser_fingerprint: str
    expert_fingerprint: str | None
    privileged: bool
    condition: str | None = None
    backend: str
    clock: str
    ablation: str | None = None
    rules: str | None = None
    """The name of the rule set, where it is not that of the missions' rule seed."""


class PlannedGame(BaseModel):
    """One game to play: a setup, a mission and an attempt."""

    game_id: str
    setup: Setup
    mission: KtaneMissionSpec
    attempt: int


class StoredGame(PlannedGame):
    """A game as its file holds it, with every time that it was played."""

    format_version: Literal[1, 2] = 2
    plays: list[EpisodeResult]
    """Only the last one counts. Any before it were lost, and the game started over."""
    is_reflecting: bool = False
    """Whether its bomb has ended, and its journal still awaits a reflection."""

    @property
    def is_finished(self) -> bool:
        return self.plays[-1].outcome is not None


class StoredFork(StoredGame):
    """A game that took its first turns from another."""

    fork_version: Literal[1] = 1
    parent_id: str
    from_step: int
    """The Defuser's first turn that was played anew."""
    ingredients: dict[str, Any]


class PlannedSetup(BaseModel):
    """A setup, and the games that a run planned for it."""

    setup: Setup
    ingredients: dict[str, Any]
    """What `setup_id` is the hash of."""
    game_ids: list[str]
    mission_keys: list[str] = []
    """The mission of each of `game_ids`. Earlier releases did not record it."""


class RunRecord(BaseModel):
    """The contents of `run.json`. It holds no key, header or address."""

    format_version: Literal[1, 2] = 2
    provenance: dict[str, str]
    manifest: dict[str, Any]
    players: dict[str, dict[str, Any]]
    plan: list[PlannedSetup]
    """The games that the latest `run` asked for."""
    earlier_setups: dict[str, dict[str, Any]] = {}
    """The ingredients of setups that only earlier runs in this folder asked for."""
    rule_sets: dict[str, str] = {}
    """By digest, each as its JSON: those that any run in this folder played in place of a rule seed's."""
    swept: dict[str, dict[str, SweptValue]] = {}
    """By setup id, the value that a sweep gave each of its keys."""
    texts: dict[str, dict[str, str]] = {}
    """By setup id, digests of the texts that its players were given, before its suite chose among them."""
    played_again: set[str] = set()
    """The setups whose games the user has chosen to play again, though an earlier release had played them."""
    served: dict[str, dict[PlayerRole, Served]] = {}
    """By setup id, what has answered in each role. Games of anything else are not added to that setup."""
    is_free_of_secrets: bool = False
    """Whether that holds for the whole folder. The first release stored some."""

    @property
    def ingredients(self) -> dict[str, dict[str, Any]]:
        """The ingredients of every setup that the folder knows, by id."""
        return self.earlier_setups | {each.setup.setup_id: each.ingredients for each in self.plan}

    def rules_in(self, ingredients: dict[str, Any]) -> RuleSet | None:
        """Return the stored rule set that a setup's ingredients name, if there is one."""
        stored = self.rule_sets.get(ingredients.get("rules", ""))
        return None if stored is None else RuleSet.model_validate_json(stored)

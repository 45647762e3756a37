"""Rule sets, and the ones that are shipped."""

from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.rules import tables
from gptnt_ray.rules.conditions import Edgework, RuleData

_FILES = {int(path.stem): path for path in (Path(__file__).parent / "data").glob("*.json")}
RULE_SEEDS = tuple(sorted(_FILES))


class RuleSet(RuleData):
    """The tables of all the standard modules. Only a shipped set has a `rule_seed`."""

    format_version: Annotated[Literal[1], BeforeValidator(lambda stated: 1 if stated == "1" else stated)]
    stated_name: str | None = Field(default=None, alias="name")
    rule_seed: int | None = None
    edgework: tables.EdgeworkRules
    wires: tables.WiresRules = Field(alias="Wires")
    button: tables.ButtonRules = Field(alias="BigButton")
    keypad: tables.KeypadRules = Field(alias="Keypad")
    simon: tables.SimonRules = Field(alias="Simon")
    whos_on_first: tables.WhosOnFirstRules = Field(alias="WhosOnFirst")
    memory: tables.MemoryRules = Field(alias="Memory")
    morse: tables.MorseRules = Field(alias="Morse")
    venn: tables.VennRules = Field(alias="Venn")
    wire_sequence: tables.WireSequenceRules = Field(alias="WireSequence")
    maze: tables.MazeRules = Field(alias="Maze")
    password: tables.PasswordRules = Field(alias="Password")

    @property
    def name(self) -> str:
        default = "unnamed" if self.rule_seed is None else f"seed-{self.rule_seed}"
        return self.stated_name or default

    @cached_property
    def digest(self) -> str:
        """The hash of the content alone, since a name cannot move a score."""
        # As text, because the order of keys decides deals.
        return digest(self.model_dump_json(by_alias=True, exclude_unset=True, exclude={"stated_name"}))

    def as_json(self) -> str:
        """Write JSON that `model_validate_json` reads back with the same name and digest."""
        return self.model_dump_json(by_alias=True, exclude_unset=True)

    def as_tables(self) -> dict[str, Any]:
        """Return the rules as plain data, without anything that names them."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"stated_name", "rule_seed"})

    def has_vowel(self, edgework: Edgework) -> bool:
        """Say whether the bomb's serial number has a vowel."""
        return any(vowel in edgework.serial for vowel in self.edgework.vowels)

    def simon_presses(self, edgework: Edgework, strikes: int) -> dict[str, str]:
        """Return the pad to press for each flash on this bomb."""
        rows = self.simon.press_for_flash["vowel" if self.has_vowel(edgework) else "no_vowel"]
        return rows[min(strikes, len(rows) - 1)]


@cache
def rule_set(rule_seed: int) -> RuleSet:
    """Load the shipped rules of a rule seed."""
    if rule_seed not in _FILES:
        raise InputError(unknown("rule seed", rule_seed, RULE_SEEDS))
    return RuleSet.model_validate_json(_FILES[rule_seed].read_bytes())

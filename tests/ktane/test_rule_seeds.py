"""Telling the mod's builds apart. Their answers and files are made up from the mod's source."""

import asyncio
from contextlib import aclosing
from pathlib import Path

import pytest

from gptnt_ray.game.game import GameError
from gptnt_ray.ktane.client import ModClient
from gptnt_ray.ktane.rule_seeds import check_rule_seed
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.simulator.mod_api import ModResponse
from mocks.projects import write
from tests.ktane.test_real_game import played
from tests.support.bench import mission

# The first build has the Modifier's own key, with a capital, and names that end in it.
OLD = b"MZ\0GetRuleSeed\0" + "RuleSeed".encode("utf-16-le")
NAME_ONLY = OLD + b"\0ruleSeed\0"
NEW = NAME_ONLY + "ruleSeed".encode("utf-16-le")
MODIFIER = "RuleSeedModifier/modInfo.json"
REVISION_2 = mission("Wires", rule_seed=1764)


@pytest.mark.parametrize("build", ["second", "third"])
def test_a_build_that_reads_rule_seeds_plays_by_them(mod, build):
    mod.build = build
    assert played(mod, "AF", REVISION_2).outcome == "solved"  # under the standard rules it is D
    mod.has_modifier = False
    with pytest.raises(GameError, match="Modifier mod not installed") as raised:
        played(mod, "AF", REVISION_2)
    assert raised.value.action == "stop"


def test_a_build_that_ignores_rule_seeds_plays_only_those_that_are_trusted(mod):
    mod.build = "first"
    with pytest.raises(GameError, match=r"ignores rule seeds, and the mission needs 1764.*add 1764 to game\.trusted"):
        played(mod, spec=REVISION_2, trusted_rule_seeds=[1])
    assert played(mod).outcome == "solved"


@pytest.mark.parametrize(
    ("build", "dll", "other_mod", "seed", "words"),
    [
        ("second", NEW, MODIFIER, 1764, None),
        ("second", NEW, MODIFIER, 1, None),
        ("second", NAME_ONLY, MODIFIER, 1764, None),
        ("first", OLD, None, 1, None),
        ("first", OLD, MODIFIER, 1764, "ignores rule seeds, and the mission needs 1764"),
        ("first", NAME_ONLY, MODIFIER, 1764, "ignores rule seeds"),
        ("first", OLD, MODIFIER, 1, "ignores rule seeds.*remove .*RuleSeedModifier"),
        ("first", OLD, "Renamed/VanillaRuleModifierAssembly.dll", 1, "remove .*Renamed"),
        ("first", NEW, MODIFIER, 1764, "cannot tell.*answers say no, and its files say yes"),
        ("second", OLD, MODIFIER, 1764, "cannot tell.*answers say yes, and its files say no"),
        ("unclear", NEW, MODIFIER, 1764, None),
        ("unclear", OLD, MODIFIER, 1764, "ignores rule seeds"),
        ("unclear", None, MODIFIER, 1764, "cannot tell.*answers say nothing, and its files say nothing"),
    ],
    ids=range(13),
)
def test_a_build_is_known_by_its_answers_and_its_files(mod, build, dll, other_mod, seed, words):
    async def check():
        async with aclosing(ModClient(mod.address, 60)) as client:
            await check_rule_seed(client, seed, GameSettings(backend="ktane", path=Path("KTANE")))

    mod.build = build
    mod.faults["/startmission"] = [ModResponse("Error: boom")] * 2 * (build == "unclear")
    if dll:
        write("KTANE/mods/Gptnt Plays/TwitchPlaysAssembly.dll", "").write_bytes(dll)
    if other_mod:
        write(f"KTANE/mods/{other_mod}", "")
    if words is None:
        asyncio.run(check())
    else:
        with pytest.raises(GameError, match=words) as raised:
            asyncio.run(check())
        assert raised.value.action == "stop"
    assert mod.phase == "Setup"

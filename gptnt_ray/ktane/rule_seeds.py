"""Check that the real game will play by a mission's rule seed. No route of the mod reports the seed in force."""

from pathlib import Path

from httpx2 import codes

from gptnt_ray.game.game import GameError
from gptnt_ray.ktane.client import ModClient
from gptnt_ray.ktane.install import MOD_FOLDER
from gptnt_ray.ktane.settings import GameSettings

_PARAMETER = "ruleSeed"
# Every build rejects a mission that allows no strike, but only after it has parsed all that it reads.
_REJECTED_MISSION: dict[str, str | int] = {
    "seed": 1,
    "timeLimit": 60,
    "numStrikes": 0,
    "components": "Wires",
    "optWidgets": 1,
    "needyTime": 60,
    "isFront": "true",
    "timeScale": 1,
    "timeStepSize": 3000,
}


async def check_rule_seed(client: ModClient, rule_seed: int, settings: GameSettings) -> None:
    """Raise a GameError that stops the run, if the game may not play by `rule_seed`. It must be in its menu."""
    folder = settings.path
    modifier = _find_modifier(folder) if folder else None
    if rule_seed in settings.trusted_rule_seeds or (rule_seed == 1 and not modifier):
        return
    answer, files = await _answers_to_rule_seeds(client), _files_read_rule_seeds(folder) if folder else None
    signs = {answer, files} - {None}
    if signs == {True}:  # such a build refuses a mission whose seed it cannot set
        return
    if signs == {False}:
        problem = "this build of the mod ignores rule seeds"
    else:
        said = {True: "yes", False: "no", None: "nothing"}
        problem = (
            "we cannot tell whether this build of the mod reads rule seeds "
            f"(its answers say {said[answer]}, and its files say {said[files]})"
        )
    if rule_seed != 1:
        risk, fix = f"the mission needs {rule_seed}", "play revision 1 of the suite"
    else:
        risk, fix = "the Rule Seed Modifier beside it may hold any seed", f"remove {modifier}"
    override = f"If you know that this game plays rule seed {rule_seed}, add {rule_seed} to game.trusted_rule_seeds."
    raise GameError(f"{problem}, and {risk}. Update the mod, or {fix}. {override}", "stop")


async def _answers_to_rule_seeds(client: ModClient) -> bool | None:
    """Say whether the game trips over a rule seed that is no number, or None if that is unclear. Nothing is started."""
    usual, odd = [await client.get("/startmission", **_REJECTED_MISSION, ruleSeed=seed) for seed in ("1", "none")]
    if not usual.text.startswith("Please enter"):
        return None
    if odd.text == usual.text:
        return False
    return True if odd.text.startswith("Error:") or odd.status_code == codes.BAD_REQUEST else None


def _files_read_rule_seeds(folder: Path) -> bool | None:
    """Say whether the mod's code asks a request for its rule seed, or None if its files do not show it."""
    try:
        code = b"".join(path.read_bytes() for path in (folder / MOD_FOLDER).glob("*.dll"))
    except OSError:
        return None
    # .NET keeps a string literal in UTF-16, and a name in UTF-8. Only the literal can be a request's parameter.
    if _PARAMETER.encode("utf-16-le") in code:
        return True
    return None if not code or _PARAMETER.encode() in code else False


def _find_modifier(folder: Path) -> Path | None:
    """Find the Rule Seed Modifier's folder, which GPTNT has shipped under two names."""
    libraries = folder.glob("mods/*/VanillaRuleModifier*.dll")
    return next(iter([*folder.glob("mods/RuleSeedModifier"), *(path.parent for path in libraries)]), None)

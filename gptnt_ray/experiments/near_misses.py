"""The real game has modules and rule seeds that we have never heard of, so only a likely slip is refused."""

import re

from gptnt_ray.game.mission import MODULE_IDS, NEEDY_MODULE_IDS
from gptnt_ray.rules.rule_set import RULE_SEEDS

_TITLES = {
    "button": "BigButton",
    "thebutton": "BigButton",
    "complicatedwires": "Venn",
    "morsecode": "Morse",
    "simonsays": "Simon",
}
_SHORTEST_TELLING_SEED = 100  # any one-digit seed is a single slip away from 1


def meant_module(name: str) -> str | None:
    """The known id that `name` is a slip for, if any."""
    known = (*MODULE_IDS, *NEEDY_MODULE_IDS)
    if name in known:
        return None
    spellings = {each.casefold(): each for each in known} | _TITLES
    bare = re.sub(r"[\W_]", "", name).casefold()
    return next((meant for spelling, meant in spellings.items() if _is_one_slip_apart(bare, spelling)), None)


def meant_rule_seed(seed: int) -> int | None:
    if seed in RULE_SEEDS:
        return None
    telling = (known for known in RULE_SEEDS if known >= _SHORTEST_TELLING_SEED)
    return next((known for known in telling if _is_one_slip_apart(str(seed), str(known))), None)


def _is_one_slip_apart(one: str, other: str) -> bool:
    """Equal, but for at most one character that is wrong, added, missing or swapped with its neighbour."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    is_swapped = one[:2] == other[:2][::-1] and one[2:] == other[2:]
    return one[1:] == other[1:] or one[1:] == other or one == other[1:] or is_swapped

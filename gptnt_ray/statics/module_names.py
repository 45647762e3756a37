"""What datasets and manuals call the modules."""

import re
from collections import defaultdict
from collections.abc import Iterable

from gptnt_ray.game.mission import MODULE_IDS, NEEDY_MODULE_IDS

TITLES = {
    "Wires": "Wires",
    "BigButton": "Button",
    "Keypad": "Keypad",
    "Simon": "Simon Says",
    "WhosOnFirst": "Who's On First",
    "Memory": "Memory",
    "Morse": "Morse Code",
    "Venn": "Complicated Wires",
    "WireSequence": "Wire Sequence",
    "Maze": "Maze",
    "Password": "Password",
}
_ANY_TITLE = "|".join(title.replace("'s On", ".s [Oo]n") for title in TITLES.values())
_HEADING = re.compile(rf"^# (?:The )?({_ANY_TITLE})|\b({_ANY_TITLE})s?\s*$")
_HEADING_LINES = 5


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


_IDS = {_bare(title): name for name, title in TITLES.items()} | {
    _bare(name): name for name in (*MODULE_IDS, *NEEDY_MODULE_IDS)
}


def module_id(name: str) -> str:
    """Give the game's id of a module, however it is spelt. Any other name stays as it is."""
    return _IDS.get(_bare(name), name)


def module_ids(tag: str) -> list[str]:
    """Give the ids of the modules in a tag's value, which joins several with `-`."""
    return [_IDS[_bare(tag)]] if _bare(tag) in _IDS else [module_id(name) for name in tag.split("-") if name]


def pages_by_module(pages: Iterable[str]) -> dict[str, list[str]]:
    """Sort the texts of a manual's pages by the module that each one's heading or running head names."""
    found = defaultdict(list)
    for page in pages:
        lines = [line for line in page.splitlines() if line.strip()][:_HEADING_LINES]
        if heading := next(filter(None, map(_HEADING.search, lines)), None):
            found[module_id(heading[1] or heading[2])].append(page)
    return dict(found)

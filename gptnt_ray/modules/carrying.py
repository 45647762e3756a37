"""Take a user's module types to the actors that play them."""

from collections.abc import Container, Iterable

from gptnt_ray.modules.adding import add_module_type, added_module_types
from gptnt_ray.players.own.portable import Origin, Portable, portable

_unpacked: set[str] = set()


def packed(names: Container[str]) -> tuple[Portable, ...]:
    types = sorted((each for each in added_module_types() if each.module.name in names), key=lambda t: t.module.name)
    return tuple(portable(each, Origin()) for each in types)


def unpack(types: Iterable[Portable]) -> None:
    for each in types:
        if each.digest not in _unpacked:
            add_module_type(*each.new())
            _unpacked.add(each.digest)

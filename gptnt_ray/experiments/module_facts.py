"""What each module type needs of a player's time, and the time limit that follows from it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from pydantic import Field

from gptnt_ray.config.lookup import config_files
from gptnt_ray.config.reading import read_yaml
from gptnt_ray.config.validation import StrictModel, validated
from gptnt_ray.game.mission import BLINKING_MODULE_IDS, MODULE_IDS, KtaneMissionSpec, TypedModuleId

_SECONDS_PER_TURN = 3
_SECONDS_PER_MODULE = 300


class ModuleFacts(StrictModel):
    """What a module type needs of a player's time. The defaults also hold for a type that is not listed."""

    num_interaction_actions: int = Field(default=1, ge=0)
    num_stages: int = Field(default=1, ge=0)
    side_info_rotations: int = Field(default=0, ge=0)
    needs_multiple_frames: bool = False


class _Registry(StrictModel):
    modules: dict[TypedModuleId, ModuleFacts | None]


_BUILT_IN = {
    name: ModuleFacts(
        num_interaction_actions=actions,
        num_stages=stages,
        side_info_rotations=edges,
        needs_multiple_frames=name in BLINKING_MODULE_IDS,
    )
    for name, actions, stages, edges in (
        ("BigButton", 11, 2, 2),
        ("Keypad", 4, 1, 0),
        ("Maze", 35, 1, 0),
        ("Memory", 5, 5, 0),
        ("Morse", 22, 1, 0),
        ("Password", 51, 1, 0),
        ("Simon", 15, 5, 1),
        ("Venn", 6, 1, 2),
        ("WhosOnFirst", 3, 3, 0),
        ("WireSequence", 16, 4, 0),
        ("Wires", 1, 1, 1),
    )
}


def module_registry() -> Mapping[str, ModuleFacts]:
    """Return the facts of each module type: the project's own, or else the built-in ones."""
    path = config_files("").get("module_registry")
    if path is None:
        return _BUILT_IN
    return {name: facts or ModuleFacts() for name, facts in validated(_Registry, read_yaml(path), path).modules.items()}


def frame_conflicts(modules: Iterable[str]) -> Iterator[str]:
    """Describe each module for which the registry asks for other frames than a player is sent."""
    registry = module_registry()
    for name in sorted(set(modules) & registry.keys()):
        if registry[name].needs_multiple_frames != (name in BLINKING_MODULE_IDS):
            reason = f"several frames are sent for {' and '.join(BLINKING_MODULE_IDS)}, and for no other module."
            yield f"module_registry.yaml: modules.{name}.needs_multiple_frames cannot be honoured: {reason}"


def time_limit(components: Sequence[str], uses_back: bool, registry: Mapping[str, ModuleFacts]) -> int:
    """Work out a bomb's seconds by GPTNT's formula."""
    facts = [registry.get(name, ModuleFacts()) for name in components]
    edges = max(1, min(4, sum(each.side_info_rotations for each in facts)))
    turns = sum(each.num_interaction_actions + each.num_stages + 2 for each in facts) + 10 * edges + 13
    return _SECONDS_PER_TURN * (turns + (8 if uses_back else 0))


def standard_mission(seed: int, modules: Sequence[str], widgets: int) -> KtaneMissionSpec:
    """Make a mission on the official terms: a lone module is on the front, and the time limit is the formula's.

    The formula knows nothing of a needy or a user's module, so a bomb with one gets 300 s for each module.
    """
    is_standard = set(modules) <= set(MODULE_IDS)
    on_front = is_standard and len(modules) == 1
    return KtaneMissionSpec(
        seed=seed,
        components=list(modules),
        optional_widgets=widgets,
        force_modules_to_front=on_front,
        time_limit=time_limit(modules, not on_front, _BUILT_IN) if is_standard else _SECONDS_PER_MODULE * len(modules),
    )

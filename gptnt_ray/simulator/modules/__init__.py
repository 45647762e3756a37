"""The module types, one file each, and the table of them by name."""

from typing import Any

from gptnt_ray.simulator.module import Module
from gptnt_ray.simulator.modules.button import BigButton
from gptnt_ray.simulator.modules.capacitor import NeedyCapacitor
from gptnt_ray.simulator.modules.keypad import Keypad
from gptnt_ray.simulator.modules.knob import NeedyKnob
from gptnt_ray.simulator.modules.maze import Maze
from gptnt_ray.simulator.modules.memory import MemoryModule
from gptnt_ray.simulator.modules.morse import Morse
from gptnt_ray.simulator.modules.password import Password
from gptnt_ray.simulator.modules.simon import Simon
from gptnt_ray.simulator.modules.venn import Venn
from gptnt_ray.simulator.modules.vent_gas import NeedyVentGas
from gptnt_ray.simulator.modules.whos_on_first import WhosOnFirst
from gptnt_ray.simulator.modules.wire_sequence import WireSequence
from gptnt_ray.simulator.modules.wires import Wires

_TYPES: tuple[type[Module[Any]], ...] = (
    *(BigButton, Keypad, Maze, MemoryModule, Morse, Password),
    *(Simon, Venn, WhosOnFirst, WireSequence, Wires),
    *(NeedyCapacitor, NeedyKnob, NeedyVentGas),
)
MODULE_TYPES = {module_type.name: module_type for module_type in _TYPES}

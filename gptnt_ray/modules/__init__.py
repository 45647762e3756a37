"""All that it takes to write a module type of your own. See docs/guides/new-module.md."""

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Circle, Polygon, Rect, line
from gptnt_ray.modules.contract import ModuleContractError, check_module_type
from gptnt_ray.players.module_types import add_module_type
from gptnt_ray.players.reference.desk import Desk
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.skills import Skill
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.manual.blocks import Heading, Page, Paragraph, Table
from gptnt_ray.simulator.module import Module, Move, Part, pressing
from gptnt_ray.simulator.streams import UnityRandom

__all__ = [
    "Canvas",
    "Circle",
    "Desk",
    "Edgework",
    "Hands",
    "Heading",
    "Module",
    "ModuleContractError",
    "Move",
    "Page",
    "Paragraph",
    "Part",
    "Polygon",
    "Rect",
    "Skill",
    "Table",
    "Turns",
    "UnityRandom",
    "add_module_type",
    "check_module_type",
    "line",
    "palette",
    "pressing",
]

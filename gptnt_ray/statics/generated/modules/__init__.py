"""What is asked about each module type, one file each, and the table of them by name."""

from gptnt_ray.statics.generated.modules import (
    button,
    keypad,
    maze,
    memory,
    morse,
    password,
    simon,
    venn,
    whos_on_first,
    wire_sequence,
    wires,
)
from gptnt_ray.statics.generated.topic import AnyTopic

TOPICS: dict[str, AnyTopic] = {
    "BigButton": button.TOPIC,
    "Keypad": keypad.TOPIC,
    "Maze": maze.TOPIC,
    "Memory": memory.TOPIC,
    "Morse": morse.TOPIC,
    "Password": password.TOPIC,
    "Simon": simon.TOPIC,
    "Venn": venn.TOPIC,
    "WhosOnFirst": whos_on_first.TOPIC,
    "WireSequence": wire_sequence.TOPIC,
    "Wires": wires.TOPIC,
}

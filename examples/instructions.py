"""Tell a player how to play. The scripted player obeys what it understands, and a model gets the text itself."""

from gptnt_ray import Player, play

careful = Player.create(instructions="Check the edges first, read back before cutting, be brief.")
print(play("Wires-234", careful, careful).transcript())

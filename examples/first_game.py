"""Play one game in this process. With no model, both seats are the scripted `reference` player's."""

import gptnt_ray

game = gptnt_ray.play("Wires-234")
print(game.transcript())

# With a key in .env, a model takes both seats:
#     model = gptnt_ray.Player.create(model="claude-sonnet-5-5")
#     gptnt_ray.play("Wires-234", model, model)

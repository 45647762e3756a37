"""Play, freeze a profile of the partner, and give it to a model for other missions.

test-defuser is a mock model, so this needs no key.
"""

from gptnt_ray import Player, freeze_partner, play, run

pairing = {"defuser": "test-defuser", "expert": "reference"}
run(list(pairing.values()), pairings=[pairing], only={"seeds": 234, "limit": 3}, output="output/warm-up")

profile = freeze_partner("reference", "output/warm-up")  # writes partners/reference.json
print(profile.prompt_text("expert"))

informed = Player.create(model="test-defuser", partner_profile="reference")
print(play("Wires-286", defuser=informed))

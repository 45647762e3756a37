"""Swap how a player speaks, and then send the same player to Ray."""

from gptnt_ray import Player, play, run
from gptnt_ray.sdk import Situation


class Radio:
    """A class is made anew for each game, so it can keep count."""

    def __init__(self) -> None:
        self.sent = 0

    def speak(self, message: str, situation: Situation) -> str:
        self.sent += 1
        return f"{situation.role.title()} {self.sent}: {message} Over."


radio = Player.create(name="radio", speaker=Radio)

if __name__ == "__main__":
    print(play("Wires-234", radio, radio).transcript())

    tables = run(radio, suites="single-self-sync", only={"modules": "Wires", "limit": 3}, output="output/radio")
    print(tables.games.select("defuser", "mission_key", "outcome").collect())

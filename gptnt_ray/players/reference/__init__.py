"""The scripted player: a Defuser and an Expert who talk in plain sentences."""

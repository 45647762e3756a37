"""Looking back at stored games: why they were lost, replays, forks and the viewer."""

__all__: list[str] = []

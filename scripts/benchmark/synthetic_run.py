"""The `gptnt-ray` command, with synthetic game actors."""

from gptnt_ray.cli.main import main
from gptnt_ray.cluster.startup import private_ray

with private_ray():  # first, since Ray reads its settings when it is imported
    from gptnt_ray.cluster.pools import games
    from scripts.benchmark.synthetic_games import SyntheticGameActor

    games.GameActor = SyntheticGameActor
    main()

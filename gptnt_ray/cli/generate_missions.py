import click

from gptnt_ray.cli.printing import show


@click.command("generate-missions")
@click.argument("name")
def generate_missions(name: str) -> None:
    """Write the missions of the recipe missions/recipes/NAME.yaml."""
    from gptnt_ray.experiments.recipes import generate_mission_set

    paths = generate_mission_set(name)
    show(f"Wrote {len(paths)} missions to {paths[0].parent}.")

import click

from gptnt_ray.cli.printing import say, show


@click.group()
def new() -> None:
    """Write the first draft of a config file. No file is ever overwritten."""


@new.command()
@click.argument("name")
def player(name: str) -> None:
    """Write configs/player/NAME.yaml."""
    from gptnt_ray.workflows.scaffolds import write_scaffold

    show(write_scaffold("player", name))
    say("Fill in each ???, then run: gptnt-ray doctor --live")


@new.command()
@click.argument("name")
def provider(name: str) -> None:
    """Write configs/player/provider/NAME.yaml, for an OpenAI-compatible server."""
    from gptnt_ray.workflows.scaffolds import write_scaffold

    show(write_scaffold("provider", name))
    say(f"Set its base_url, put `provider: {name}` on a roster entry, then run: gptnt-ray doctor MANIFEST --live")

import click

from gptnt_ray.cli.printing import json_option, show, show_json


@click.command("list")
@click.argument("what", required=False, type=click.Choice(["players", "providers", "suites"]))
@json_option
def list_names(what: str | None, as_json: bool) -> None:
    """List the players, providers and suites that a manifest can name."""
    from gptnt_ray.experiments.freezing import visible_suites
    from gptnt_ray.project.lookup import config_files

    names = {}
    if what in (None, "players"):
        names["players"] = list(config_files("player"))
    if what != "suites":
        names["providers"] = list(config_files("player/provider"))
    if what in (None, "suites"):
        names["suites"] = [f"{entry.name}@{entry.revision}" for entry in visible_suites().suites]
    if as_json:
        show_json(names)
        return
    for title, listed in names.items():
        show("\n  ".join([f"{title.title()}:", *listed]))

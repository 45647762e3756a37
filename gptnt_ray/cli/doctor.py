from dataclasses import asdict

import click

from gptnt_ray.cli.arguments import manifest_arguments, split_arguments
from gptnt_ray.cli.printing import FAILED, json_option, show, show_json, show_table

_SIGNS = {"pass": "✓", "fail": "✗", "warn": "⚠", "skip": "⊘"}
_HEADER = ("Config", "Exists", "Inst.", "Live", "Model", "Player", "Thinking", "Output", "Location")


@click.command()
@manifest_arguments
@click.option("--live", is_flag=True, help="Send each model one small paid request.")
@click.option("--config-only", is_flag=True, help="Check the files, and neither the game nor Ray.")
@json_option
def doctor(arguments: tuple[str, ...], live: bool, config_only: bool, as_json: bool) -> None:
    """Check players, the run plan, the game and Ray. With no manifest, check every player file."""
    from gptnt_ray.experiments.manifest_file import read_manifest
    from gptnt_ray.workflows.doctor import diagnose

    file = read_manifest(*split_arguments(arguments)) if arguments else None
    diagnosis = diagnose(file, live=live, config_only=config_only)
    if as_json:
        show_json(asdict(diagnosis))
    else:
        rows = [
            (
                each.label,
                *(_SIGNS[box] for box in (each.exists, each.instantiates, each.live)),
                *(each.model, each.player_name, each.thinking_method, each.structured_output_mode),
                each.interaction_location_method,
            )
            for each in diagnosis.players
        ]
        show_table(_HEADER, rows, left=len(_HEADER))
        if notes := [(each.label, each.note) for each in diagnosis.players if each.note]:
            show("")
            show_table(("Config", "Note"), notes, left=2, wrap_last=True)
        show("")
        checks = [(_SIGNS[check.verdict], check.name, check.note) for check in diagnosis.checks]
        show_table(("", "Check", "Note"), checks, left=3, wrap_last=True)
    if diagnosis.has_failed:
        raise click.exceptions.Exit(FAILED)

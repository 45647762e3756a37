from pathlib import Path

import click

from gptnt_ray.cli.printing import show


@click.command()
@click.argument("name")
@click.option("--output", type=click.Path(path_type=Path), metavar="FILE", help="[default: print it]")
def rules(name: str, output: Path | None) -> None:
    """Write a rule set as JSON, for you to edit.

    NAME is fresh-N, seed-1, seed-1764, or your own JSON or YAML file, which is checked.
    """
    from gptnt_ray.rules.named import rules_named
    from gptnt_ray.rules.rule_file import editable_json, write_rules

    if output is None:
        click.echo(editable_json(rules_named(name)).encode(), nl=False)  # UTF-8, whatever the terminal's encoding
    else:
        write_rules(rules_named(name), output)
        show(output)

import click


@click.group()
def submission() -> None:
    """Check and make submission bundles."""

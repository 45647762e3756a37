import click

from gptnt_ray.cli.printing import FAILED, say, show_table


@click.group()
def suite() -> None:
    """Manage your own suites."""


@suite.command()
@click.option("--check", is_flag=True, help="Write nothing, and fail if a suite is not frozen as it stands.")
def freeze(check: bool) -> None:
    """Add the suites in configs/suites to the project's lock."""
    from gptnt_ray.experiments.freezing import freeze_project

    result = freeze_project(write=not check)
    show_table(("Suite", "Result"), result.verdicts.items(), left=2)
    for note in result.notes:
        say(note)
    if result.is_blocked:
        say("Nothing was written. A changed suite needs a higher revision, and each mission its own seed or modules.")
    if result.is_blocked or (check and result.adds_suites):
        raise click.exceptions.Exit(FAILED)

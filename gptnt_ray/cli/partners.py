"""The `partners` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gptnt_ray.cli.paths import RUN_FOLDER
from gptnt_ray.cli.printing import FAILED, directory_args, json_option, say, show, show_json, show_table
from gptnt_ray.system.plain_text import one_line

if TYPE_CHECKING:
    from gptnt_ray.experiments.partner_profile import PartnerProfile

_any_directories = click.argument("directories", nargs=-1, type=RUN_FOLDER, metavar="[DIR]...")
_only_option = click.option("--only", multiple=True, metavar="SELECTOR", help="Use only these setups, as in compare.")
_SETTINGS = {"Model": "model", "Condition": "condition", "Back end": "backend", "Clock": "clock"}


@click.group()
def partners() -> None:
    """Profile players as partners, from stored games."""


@partners.command("list")
@_any_directories
@_only_option
@json_option
def list_command(directories: tuple[Path, ...], only: tuple[str, ...], as_json: bool) -> None:
    """List the partners in run folders or, with no DIR, the frozen profiles."""
    if directories or only:
        from gptnt_ray.analysis.partner_figures import list_partners

        rows = list_partners(directories, only)
        columns = {"Player": "player", "Role": "role", **_SETTINGS, "Setups": "setups", "Games": "games"}
        shown = [{**row, "setups": ",".join(each[:6] for each in row["setup_ids"])} for row in rows]
    else:
        from gptnt_ray.experiments.partner_profile import list_frozen

        shown = rows = list_frozen()
        columns = {"Name": "name", "Player": "player", **_SETTINGS, "Summary by": "summary_by"}
        columns |= {"As Defuser": "defuser_games", "As Expert": "expert_games"}
    if as_json:
        show_json(rows)
    elif rows:
        show_table(list(columns), ([row[key] for key in columns.values()] for row in shown), left=7)
    else:
        say("No game of two players is finished here." if directories else "No profile is frozen in partners/.")


@partners.command("show")
@click.argument("name", metavar="NAME|PLAYER")
@_any_directories
@_only_option
@json_option
def show_command(name: str, directories: tuple[Path, ...], only: tuple[str, ...], as_json: bool) -> None:
    """Show a frozen profile or, with DIR, what PLAYER's would be."""
    if directories or only:
        from gptnt_ray.analysis.partner_figures import study_partner

        _show_partner_profile(study_partner(name, directories, only).profile, as_json=as_json)
    else:
        from gptnt_ray.experiments.partner_profile import read_partner_profile

        _show_partner_profile(read_partner_profile(name), as_json=as_json)


@partners.command()
@click.argument("player")
@directory_args
@click.option("--name", help="The profile's name. By default, the player's.")
@_only_option
@click.option("--summary-by", metavar="PLAYER", help="Add this model's summary, with one paid request.")
@json_option
def freeze(player: str, directories: tuple[Path, ...], name: str | None, as_json: bool, **options: Any) -> None:
    """Write PLAYER's profile to partners/NAME.json."""
    from gptnt_ray.game.seat import SeatError
    from gptnt_ray.runner.partners import freeze_partner, frozen_path

    try:
        profile = freeze_partner(player, *directories, name=name, **options)
    except SeatError as error:
        say(f"Error: {options['summary_by']} gave no summary, so nothing was frozen: {error}")
        raise click.exceptions.Exit(FAILED) from None
    _show_partner_profile(profile, as_json=as_json)
    say(f"Frozen in {frozen_path(player, name)}.")


def _show_partner_profile(profile: "PartnerProfile", *, as_json: bool) -> None:
    if as_json:
        show_json(profile.model_dump(mode="json"))
        return
    facts = {"Player": profile.player, **{title: getattr(profile, key) for title, key in _SETTINGS.items()}}
    facts |= {"Missions": len(profile.missions), "Summary by": profile.summary and profile.summary.model}
    show(one_line("; ".join(f"{title}: {value}" for title, value in facts.items() if value)))
    for role, figures in profile.roles.items():
        teammates = one_line(", ".join(figures.teammates))
        show(f"\nAs {role.capitalize()}, with {teammates}. A partner is told:\n{profile.prompt_text(role)}")

import sys
from contextlib import redirect_stdout
from dataclasses import asdict

import click

from gptnt_ray.cli.printing import FAILED, json_option, show, show_json, show_table

_SIGNS = {"pass": "✓", "fail": "✗", "skip": "⊘"}


@click.command("check-player")
@click.argument("player")
@click.option("--from", "manifest", metavar="MANIFEST", help="Take PLAYER from this manifest's roster.")
@json_option
def check_player(player: str, manifest: str | None, as_json: bool) -> None:
    """Check a player's contract, with no key. PLAYER is a profile, an import path or a bundle."""
    from gptnt_ray.experiments.manifest_file import read_manifest
    from gptnt_ray.sdk.checking import failures_in
    from gptnt_ray.workflows.sharing.candidate import spec_named
    from gptnt_ray.workflows.sharing.contract import examine

    with redirect_stdout(sys.stderr):  # a hook may print
        findings = examine(spec_named(player, read_manifest(manifest) if manifest else None))
    failures = failures_in(findings)
    if as_json:
        show_json([asdict(each) for each in findings])
    else:
        show_table(("", "Check"), [(_SIGNS[each.verdict], each.check) for each in findings], left=2)
        for failure in failures:
            show(f"\n{failure}")
        show("\nNo model was called: a stand-in answers for one.")
    if failures:
        raise click.exceptions.Exit(FAILED)

from pathlib import Path

import click

from gptnt_ray.cli.printing import FAILED, say, show


@click.command()
@click.argument("player")
@click.option("--from", "manifest", metavar="MANIFEST", help="Take PLAYER from this manifest's roster.")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="[default: NAME.zip]")
@click.option("--run", type=click.Path(path_type=Path), metavar="DIR", help="The manifest's run folder, if not usual.")
@click.option("--live", is_flag=True, help="Prove it with the real model: one paid game.")
def package(player: str, manifest: str | None, output: Path | None, run: Path | None, live: bool) -> None:
    """Write a player as one file, with no keys, once it has played a game from it in a clean folder.

    PLAYER is a profile's name, an import path such as my_agent:careful, or with --from a roster entry's name.
    """
    from gptnt_ray.experiments.manifest_file import read_manifest
    from gptnt_ray.workflows.sharing.packing import ProofError, draft, publish

    drafted = draft(player, read_manifest(manifest) if manifest else None, run, live=live)
    output, profile = output or drafted.default_output, drafted.player.profile
    for note in drafted.notes:
        say(f"Note: {note}")
    try:
        proof = publish(drafted, output, live=live)
    except ProofError as error:
        say(f"The proof failed, and nothing was written: {error}")
        raise click.exceptions.Exit(FAILED) from None
    show(f"Wrote {output}: {drafted.name}, with {', '.join(drafted.bundle.record.files) or 'no files of your own'}.")
    show(f"Proof: it played {proof.module} from the bundle alone, for {proof.turns} turns ({proof.outcome}).")
    if profile.is_model and not live:
        show(f"A stand-in answered for {profile.model_name}, which was not called. --live plays the real model.")
    for variable, field in drafted.keys.needed.items():
        show(f"The receiver sets {variable}, for {field}.{' Yours was left out.' * (variable in drafted.keys.taken)}")
    show(f"To use it, write `players: [{output.name}]` in a manifest. That runs its code.")

"""The commands that list, create, check and package players."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path

import click

from gptnt_ray.cli.paths import FILE, PATH, RUN_FOLDER
from gptnt_ray.cli.printing import FAILED, json_option, manifest_args, say, show, show_json, show_table, split_args
from gptnt_ray.cli.status import is_multirun, multirun_option


@click.command("list")
@click.argument("what", required=False, type=click.Choice(["players", "providers", "suites"]))
@json_option
def list_names(what: str | None, as_json: bool) -> None:
    """List the players, providers and suites that a manifest can name."""
    from gptnt_ray.config.lookup import config_files
    from gptnt_ray.experiments.freezing import visible_suites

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


@click.group()
def new() -> None:
    """Write the first draft of a config file. No file is ever overwritten."""


@new.command()
@click.argument("name")
def player(name: str) -> None:
    """Write configs/player/NAME.yaml."""
    from gptnt_ray.config.scaffolds import write_scaffold

    show(write_scaffold("player", name))
    say("Fill in each ???, name the player in a manifest, and run: gptnt-ray doctor MANIFEST --live")


@new.command()
@click.argument("name")
def provider(name: str) -> None:
    """Write configs/player/provider/NAME.yaml, for an OpenAI-compatible server."""
    from gptnt_ray.config.scaffolds import write_scaffold

    show(write_scaffold("provider", name))
    say(f"Set its base_url, put `provider: {name}` on a roster entry, then run: gptnt-ray doctor MANIFEST --live")


@new.command()
@click.argument("folder", type=click.Path(path_type=Path))
def prompts(folder: Path) -> None:
    """Write the built-in prompts to FOLDER, one file for each piece, for you to edit."""
    from gptnt_ray.players.prompts.instructions import write_built_in_prompts

    write_built_in_prompts(folder)
    show(folder)
    say(f"Edit any of its files, then put `prompts: {folder}` in a manifest.")


_SIGNS = {"pass": "✓", "fail": "✗", "warn": "⚠", "skip": "⊘"}
_HEADER = ("Config", "Exists", "Inst.", "Live", "Model", "Player", "Thinking", "Output", "Location")


@click.command()
@manifest_args
@click.option("--live", is_flag=True, help="Send each model a paid request as large as a real one.")
@click.option("--config-only", is_flag=True, help="Check the files, and neither the game nor Ray.")
@multirun_option
@json_option
def doctor(arguments: tuple[str, ...], live: bool, config_only: bool, as_json: bool) -> None:
    """Check players, the run plan, the game and Ray. With no manifest, check every player file."""
    from gptnt_ray.experiments.manifest_file import read_manifest
    from gptnt_ray.runner.doctor import diagnose

    file = read_manifest(*split_args(arguments), multirun=is_multirun()) if arguments else None
    report = diagnose(file, live=live, config_only=config_only)
    if as_json:
        show_json(asdict(report))
    else:
        rows = []
        for each in report.players:
            signs = [_SIGNS[box] for box in (each.exists, each.instantiates, each.live)]
            modes = [each.thinking_method, each.structured_output_mode, each.interaction_location_method]
            rows.append([each.label, *signs, each.model, each.player_name, *modes])
        show_table(_HEADER, rows, left=len(_HEADER))
        if notes := [(each.label, each.note) for each in report.players if each.note]:
            show("")
            show_table(("Config", "Note"), notes, left=2, wrap_last=True)
        show("")
        checks = [(_SIGNS[check.verdict], check.name, check.note) for check in report.checks]
        show_table(("", "Check", "Note"), checks, left=3, wrap_last=True)
    if report.has_failed:
        raise click.exceptions.Exit(FAILED)


@click.command("measure-tokens-per-image")
@click.argument("player")
@click.argument("image", required=False, type=PATH)
@click.option("--provider", help="A provider file's name.")
@json_option
def measure_tokens_per_image(player: str, image: Path | None, provider: str | None, as_json: bool) -> None:
    """Measure what a picture costs, with two paid requests, and write it into the player's file.

    IMAGE defaults to a page of the manual.
    """
    from gptnt_ray.game.seat import SeatError
    from gptnt_ray.runner import probes

    try:
        found = probes.measure_tokens_per_image(player, provider, image)
    except SeatError as error:
        say(f"Error: {error}")
        raise click.exceptions.Exit(FAILED) from None
    if as_json:
        show_json(vars(found))
        return
    show(f"Input tokens: {found.without_image} with no picture, {found.with_image} with {found.width}x{found.height}.")
    show(f"Wrote tokens_per_image: {found.tokens_per_image} to {found.path}.")


@click.command("check-player")
@click.argument("player")
@click.option("--from", "manifest", metavar="MANIFEST", help="Take PLAYER from this manifest's roster.")
@json_option
def check_player(player: str, manifest: str | None, as_json: bool) -> None:
    """Check a player's contract, with no key. PLAYER is a profile, an import path or a package."""
    from gptnt_ray.experiments.manifest_file import read_manifest
    from gptnt_ray.runner.contract import examine
    from gptnt_ray.runner.mock_games import spec_named
    from gptnt_ray.sdk.running import failures_in

    with redirect_stdout(sys.stderr):  # a hook may print
        findings = examine(spec_named(player, read_manifest(manifest) if manifest else None))
    failures = failures_in(findings)
    if as_json:
        show_json([asdict(each) for each in findings])
    else:
        show_table(("", "Check"), [(_SIGNS[each.verdict], each.check) for each in findings], left=2)
        for failure in failures:
            show(f"\n{failure}")
        show("\nNo model was called: a mock answers for one.")
    if failures:
        raise click.exceptions.Exit(FAILED)


@click.command()
@click.argument("player")
@click.option("--from", "manifest", metavar="MANIFEST", help="Take PLAYER from this manifest's roster.")
@click.option("--output", type=FILE, help="[default: NAME.zip]")
@click.option("--run", type=RUN_FOLDER, metavar="DIR", help="The manifest's run folder, if it is not output/MANIFEST.")
@click.option("--live", is_flag=True, help="Prove it with the real model: one paid game.")
def package(player: str, manifest: str | None, output: Path | None, run: Path | None, live: bool) -> None:
    """Write a player as one file, with no keys, once it has played a game from it in a clean folder.

    PLAYER is a profile's name, an import path such as my_agent:careful, or with --from a roster entry's name.
    """
    from gptnt_ray.experiments.manifest_file import read_manifest
    from gptnt_ray.runner.packing import ProofError, draft, publish

    drafted = draft(player, read_manifest(manifest) if manifest else None, run, live=live)
    output, profile = output or drafted.default_output, drafted.player
    for note in drafted.notes:
        say(f"Note: {note}")
    try:
        proof = publish(drafted, output, live=live)
    except ProofError as error:
        say(f"The proof failed, and nothing was written: {error}")
        raise click.exceptions.Exit(FAILED) from None
    show(f"Wrote {output}: {drafted.name}, with {', '.join(drafted.package.record.files) or 'no files of your own'}.")
    show(f"Proof: it played {proof.module} from the package alone, for {proof.turns} turns ({proof.outcome}).")
    if profile.model and not live:
        show(f"A mock answered for {profile.model_name}, which was not called. --live plays the real model.")
    for variable, field in drafted.keys.needed.items():
        left_out = " Yours was left out." if variable in drafted.keys.taken else ""
        show(f"The receiver sets {variable}, for {field}.{left_out}")
    show(f"To use it, write `players: [{output.name}]` in a manifest. That runs its code.")

"""The commands that write suites, missions, specs, rules and manuals."""

import re
from pathlib import Path

import click

from gptnt_ray.cli.paths import PATH
from gptnt_ray.cli.printing import FAILED, manifest_args, say, show, show_table, split_args
from gptnt_ray.cli.status import is_multirun, multirun_option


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


@click.command("generate-missions")
@click.argument("name")
def generate_missions(name: str) -> None:
    """Write the missions of the recipe missions/recipes/NAME.yaml."""
    from gptnt_ray.experiments.recipes import generate_mission_set

    written = generate_mission_set(name)
    show(f"Wrote {written.count} missions to {written.folder}.")
    if written.official or written.partly_official:
        say(
            f"Official bombs among them: {written.official}. Others with the seed and a module of one: "
            f"{written.partly_official}. A model that trains on those has seen the benchmark's puzzles. "
            "To avoid them, add `leave_out: official` under `generator:`, or `seed_range: [10000, 999999]`."
        )


@click.command()
@manifest_args
@multirun_option
@click.option(
    "--output-dir", type=PATH, envvar="EXPERIMENT_SPECS_DIR", help="[default: output/experiment_specs/MANIFEST]"
)
@click.option("--force", is_flag=True, help="Remove spec files that this manifest does not make.")
def generate(arguments: tuple[str, ...], output_dir: Path | None, force: bool) -> None:
    """Write a manifest's games as GPTNT's spec files. `run` accepts the folder, but does not need it."""
    from gptnt_ray.experiments.manifest_file import read_manifest, write_specs
    from gptnt_ray.plan.plan import make_plan

    file = read_manifest(*split_args(arguments), multirun=is_multirun())
    specs = make_plan(file).specs
    folder = output_dir or Path("output", "experiment_specs", file.name)
    write_specs(specs, file.manifest, folder, force=force)
    show(f"Wrote {len(specs)} specs to {folder}.")


@click.command()
@click.option("--rule-seed", type=int, help="1 for revision 1 of the suites. [default: 1764, as in revision 2]")
@click.option("--suite", metavar="NAME[@REVISION]", help="Take the rule seed, and any needy pages, from this suite.")
@click.option("--rules", "name", metavar="NAME", help="fresh-N, seed-1, seed-1764, or your own JSON or YAML file.")
@click.option("--output", type=PATH, metavar="DIR", help="[default: output/manual-SEED or -NAME]")
def manual(rule_seed: int | None, suite: str | None, name: str | None, output: Path | None) -> None:
    """Write the manual as a web page, a PDF and text."""
    from gptnt_ray.rules.rule_file import rules_named
    from gptnt_ray.rules.rule_set import rule_set
    from gptnt_ray.runner.manual import modules_of, rule_seed_of, write_manual

    if sum(choice is not None for choice in (rule_seed, suite, name)) > 1:
        raise click.UsageError("Give only one of --rule-seed, --suite and --rules.")
    if name is None:
        rules = rule_set(rule_seed_of(suite or "single-self-sync") if rule_seed is None else rule_seed)
    else:
        rules = rules_named(name)
    folder = re.sub(r"[^\w-]+", "-", f"manual-{rules.rule_seed or rules.name}")
    for path in write_manual(rules, output or Path("output", folder), modules_of(suite) if suite else ()):
        show(path)


@click.command()
@click.argument("name")
@click.option("--output", type=PATH, metavar="FILE", help="[default: print it]")
def rules(name: str, output: Path | None) -> None:
    """Write a rule set as JSON, for you to edit.

    NAME is fresh-N, seed-1, seed-1764, or your own JSON or YAML file, which is checked.
    """
    from gptnt_ray.rules.rule_file import editable_json, rules_named, write_rules

    if output is None:
        click.echo(editable_json(rules_named(name)).encode(), nl=False)  # UTF-8, whatever the terminal's encoding
    else:
        write_rules(rules_named(name), output)
        show(output)

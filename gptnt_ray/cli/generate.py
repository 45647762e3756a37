from pathlib import Path

import click

from gptnt_ray.cli.arguments import manifest_arguments, split_arguments
from gptnt_ray.cli.printing import show


@click.command()
@manifest_arguments
@click.option(
    "--output-dir",
    type=click.Path(path_type=Path),
    envvar="EXPERIMENT_SPECS_DIR",
    help="[default: output/experiment_specs/MANIFEST]",
)
@click.option("--force", is_flag=True, help="Remove spec files that this manifest does not make.")
def generate(arguments: tuple[str, ...], output_dir: Path | None, force: bool) -> None:
    """Write one spec file for each game of a manifest. `run` takes the folder, but does not need it."""
    from gptnt_ray.experiments.manifest_file import read_manifest
    from gptnt_ray.experiments.spec_files import write_specs
    from gptnt_ray.workflows.plan import make_plan

    file = read_manifest(*split_arguments(arguments))
    specs, folder = make_plan(file).specs, output_dir or Path("output", "experiment_specs", file.name)
    write_specs(specs, file.manifest, folder, force=force)
    show(f"Wrote {len(specs)} specs to {folder}.")

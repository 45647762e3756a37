"""The `questions` command, which writes a generated question set as a dataset."""

from pathlib import Path
from typing import Any

import click

from gptnt_ray.cli.paths import FILE
from gptnt_ray.cli.printing import show


@click.command()
@click.argument("task")
@click.option("--output", "-o", type=FILE, help="A .parquet file. By default it is in output/questions.")
@click.option("--count", type=int, help="How many items. The default is 550, which is 50 for each module.")
@click.option("--seed", type=int, help="Another seed gives other items. The default is 0.")
@click.option("--rule-seed", metavar="RULES", help="1 (the default), 1764, fresh-N, or your own JSON or YAML file.")
@click.option(
    "--state-split", metavar="SPLIT", help="For state recognition: state-change (the default), solved or strikes."
)
def questions(task: str, output: Path | None, **options: Any) -> None:
    """Write the questions of a sim- task as a dataset, which Hugging Face's `datasets` loads."""
    from gptnt_ray.statics.generated import question_set
    from gptnt_ray.statics.generated.dataset_file import check_dataset_path, write_dataset
    from gptnt_ray.statics.tasks import STATE_RECOGNITION

    task = task.removeprefix("sim-")
    if output:
        check_dataset_path(output)
    given = {name: value for name, value in options.items() if value is not None}
    if "state_split" in given and task != STATE_RECOGNITION:
        raise click.UsageError(f"--state-split is only for {STATE_RECOGNITION}.")
    drawn = question_set(task, **given)
    output = output or Path("output", "questions", f"sim-{task}-{drawn.digest[:8]}-{len(drawn)}.parquet")
    write_dataset(drawn, output)
    show(f"Wrote {output}. Items: {len(drawn):,}. Digest: {drawn.digest}.")

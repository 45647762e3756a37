"""The `questions` command, which writes a generated question set as a dataset."""

from pathlib import Path
from typing import Any

import click

from gptnt_ray.cli.paths import FILE
from gptnt_ray.cli.printing import show

_SPLITS = click.Choice(["state-change", "solved", "strikes"])


@click.command()
@click.argument("task")
@click.option("--output", "-o", type=FILE, help="A .parquet file. By default it is in output/questions.")
@click.option("--count", type=int, help="How many items. The default is 550, which is 50 for each module.")
@click.option("--seed", type=int, help="Another seed gives other items. The default is 0.")
@click.option("--rule-seed", metavar="RULES", help="1 (the default), 1764, fresh-N, or your own JSON or YAML file.")
@click.option("--state-split", type=_SPLITS, help="What the state recognition task asks about.")
def questions(task: str, output: Path | None, **options: Any) -> None:
    """Write the questions of a sim- task as a dataset, which Hugging Face's `datasets` loads."""
    from gptnt_ray.statics.generated import STATE_TASK, question_set
    from gptnt_ray.statics.generated.dataset_file import check_dataset_path, write_dataset

    task = task.removeprefix("sim-")
    if output:
        check_dataset_path(output)
    given = {name: value for name, value in options.items() if value is not None}
    drawn = question_set(task, **given)
    if "state_split" in given and task != STATE_TASK:
        raise click.UsageError(f"--state-split is only for {STATE_TASK}.")
    output = output or Path("output", "questions", f"sim-{task}-{drawn.digest[:8]}.parquet")
    write_dataset(drawn, output)
    show(f"Wrote {output}. Items: {len(drawn):,}. Digest: {drawn.digest}.")

"""The `statics` command."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from gptnt_ray.cli.asking import address_option, asked_player, exit_if_owed, provider_option
from gptnt_ray.cli.paths import PATH
from gptnt_ray.cli.printing import dollars, json_option, manifest_args, say, show, show_json, show_table
from gptnt_ray.config.errors import InputError

if TYPE_CHECKING:
    from gptnt_ray.results.statics import Accuracy, StaticsSummary
    from gptnt_ray.statics.evaluation import Evaluation
    from gptnt_ray.statics.item_sets import ItemSet
    from gptnt_ray.statics.tasks import Task

_MOST_ATTEMPTS = 1000
_NO_UPLOAD = "--upload, which scores in W&B Weave, is not supported. Without it the scores are written to metrics.json."


@click.command()
@click.argument("task_name", metavar="TASK")
@manifest_args
@click.option("--player", metavar="NAME", help="The model to ask.")
@provider_option
@click.option("--output", type=PATH, metavar="DIR", help="By default output/<task>_predictions/<model>.")
@click.option(
    "--allow-thinking/--no-thinking", default=None, help="Ask for reasoning first. On by default, except in how-do-you."
)
@click.option("--limit-instances", type=click.IntRange(min=1), metavar="N", help="Ask only the first N items.")
@click.option("--dataset", type=PATH, help="A local copy: a Parquet file, or a folder that `datasets` wrote.")
@click.option("--dataset-revision", metavar="REF", help="A branch, tag or commit on the hub.")
@click.option("--state-split", type=click.Choice(["state-change", "solved", "strikes"]), help="By default the first.")
@click.option("--manual-artifact", type=PATH, help="The manual for expert-ocr-with-text: a PDF or a folder of pages.")
@click.option(
    "--count", type=click.IntRange(min=1), metavar="N", help="How many items a sim- task draws. By default 550."
)
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="The seed of a sim- task. By default 0."
)
@click.option(
    "--rule-seed", default="1", metavar="RULES", help="A sim- task's rules: 1 (default), 1764, fresh-N or a file."
)
@click.option(
    "--attempts", type=click.IntRange(1, _MOST_ATTEMPTS), default=1, help="How often how-do-you asks about each module."
)
@click.option("--output-file-prefix", metavar="TEXT", help="Begins the name of how-do-you's file.")
@click.option("--download", is_flag=True, help="Only fetch and check the dataset, unless --throw is given too.")
@click.option("--throw", is_flag=True, help="Ask and score, which is the default.")
@click.option("--upload", is_flag=True, hidden=True)
@click.option("--force", "--allow-modified-benchmark", is_flag=True, hidden=True, expose_value=False)
@address_option
@click.option("--dry-run", is_flag=True, help="Check everything, and forecast the cost, but call no model.")
@json_option
def statics(task_name: str, arguments: Sequence[str], as_json: bool, **options: Any) -> None:
    """Ask a model single questions about the bomb and the manual, and score its answers.

    \b
    TASK is how-do-you, or one of these. With sim- before it, its items are generated:
      defuser-grounding-coordinates       expert-vqa
      defuser-grounding-som               expert-vqa-no-manual
      defuser-vqa-oe                      expert-ocr
      defuser-vqa-mcq                     expert-ocr-with-text
      defuser-state-recognition-vqa-mcq   expert-element-grounding

    MANIFEST and KEY=VALUE give limits, prices, serving, rooms, budget_usd, model_settings and capabilities.
    """
    from gptnt_ray.statics.evaluation import Evaluation
    from gptnt_ray.statics.tasks import find_task

    task = find_task(task_name, options["state_split"])
    _check_options(task, options)
    if options["download"] and not options["throw"]:
        _show_download(_items(task, options), as_json)
        return
    if options["player"] is None:
        raise InputError("give the model to ask with --player. `list players` names them.")
    player = asked_player(options["player"], options["provider"], arguments)
    is_essay = task.answer == "essay"
    allows_thinking = not is_essay if options["allow_thinking"] is None else options["allow_thinking"]
    folder = _folder(task, player.profile.model_name, options["output"], options["output_file_prefix"])
    evaluation = Evaluation(_items(task, options), player, allows_thinking, folder)
    owed = evaluation.check()
    say(f"{len(owed)} of {evaluation.items.planned} items to ask. Results go to {folder}.")
    if options["dry_run"]:
        _show_dry_run(evaluation, owed, as_json)
    else:
        _evaluate(evaluation, options["address"], as_json)


def _check_options(task: "Task", options: dict[str, Any]) -> None:
    """Refuse an option that would have no effect."""
    if options["upload"]:
        raise InputError(_NO_UPLOAD)
    is_essay, is_local = task.answer == "essay", options["dataset"] is not None
    is_drawn = task.is_generated and not is_local
    uses = [
        (("count", "seed", "rule_seed"), is_drawn, "a sim- task without --dataset"),
        (("dataset_revision",), not (is_essay or is_local or is_drawn), "a dataset on the hub"),
        (("dataset", "download", "limit_instances"), not is_essay, "a scored task"),
        (("attempts", "output_file_prefix"), is_essay, "how-do-you"),
        (("state_split",), task.state_split is not None, "state recognition"),
        (("manual_artifact",), task.name == "expert-ocr-with-text", "expert-ocr-with-text"),
    ]
    source_of = click.get_current_context().get_parameter_source
    for names, is_used, purpose in uses:
        if not is_used and (given := [name for name in names if source_of(name) != ParameterSource.DEFAULT]):
            raise InputError(f"--{given[0].replace('_', '-')} is only for {purpose}.")


def _items(task: "Task", options: dict[str, Any]) -> "ItemSet":
    from gptnt_ray.statics.item_sets import dataset_items, generated_items, how_do_you_items

    if task.answer == "essay":
        return how_do_you_items(task, options["attempts"])
    limit = options["limit_instances"]
    if task.is_generated and not options["dataset"]:
        return generated_items(task, options["count"], options["seed"], options["rule_seed"]).limited_to(limit)
    items = dataset_items(task, options["dataset"], options["dataset_revision"], options["manual_artifact"])
    return items.limited_to(limit).checked()


def _folder(task: "Task", model: str, output: Path | None, prefix: str | None) -> Path:
    from gptnt_ray.cluster.startup import persistent_folder
    from gptnt_ray.statics.folder import folder_name

    if task.answer == "essay":
        return persistent_folder(output or Path("output/how_do_you")) / folder_name(model, prefix)
    return persistent_folder(output or Path("output", f"{task.name}_predictions", folder_name(model)))


def _evaluate(evaluation: "Evaluation", address: str | None, as_json: bool) -> None:
    from gptnt_ray.cli.progress import watching

    with evaluation.folder.writing() as predictions:
        try:
            with watching() as display:
                progress = evaluation.ask(predictions, display, address)
        finally:
            results = evaluation.write_results(predictions)
    if isinstance(results, Path):
        show_json(json.loads(results.read_bytes())) if as_json else show(f"The answers are in {results}.")
    else:
        show_json(results.model_dump(mode="json")) if as_json else _show_summary(results)
    exit_if_owed(progress, "items")


def _show_download(items: "ItemSet", as_json: bool) -> None:
    if as_json:
        show_json({**items.identity.model_dump(), "items": items.size, "dataset_id": items.digest})
    else:
        show(f"{items.task.name} has {items.size} items: {items.source}. No model was asked.")


def _show_dry_run(evaluation: "Evaluation", owed: Sequence[int], as_json: bool) -> None:
    from gptnt_ray.statics.forecast import forecast

    expected = forecast(evaluation, owed) if owed else None
    if as_json:
        show_json({"items": len(owed), **(expected._asdict() if expected else {})})
        return
    show(f"Items: {len(owed)}")
    if expected:
        request = evaluation.request(owed[0])
        cost = " to ".join(map(dollars, expected.cost_usd or ())) or "unknown, since it has no price. See `prices`."
        show(f"Input tokens: about {expected.input_tokens:,}")
        show("Output tokens: {:,} to {:,}".format(*expected.output_tokens))
        show(f"Cost: {cost}\n\nItem {owed[0]} is sent as:\n{request.instructions}")
        for part in request.prompt:
            show(part if isinstance(part, str) else "[a picture of {}x{}]".format(*evaluation.prompter.size))


def _show_summary(summary: "StaticsSummary") -> None:
    groups = [*summary.modules.items(), *summary.tags.items(), ("all", summary.overall)]
    show(f"{summary.player} in {summary.task}: {summary.dataset}")
    header = ["Items", "Right", "Owed", "Accuracy", "95% interval", "Chance"]
    show_table(header, [[name, *_cells(each)] for name, each in groups], left=1)
    if summary.planned < summary.dataset_items:
        show(f"These are only the first {summary.planned} of {summary.dataset_items} items.")
    if summary.owed:
        show("There is no accuracy while items are owed. The intervals hold however those are answered.")
    if summary.errors:
        counts = ", ".join(f"{count} {name}" for name, count in summary.errors.items())
        show(f"Counted as wrong because they could not be used: {counts}.")
    if summary.is_generated:
        show("These items come from the simulator, so the figures are not comparable with GPTNT's.")
    if summary.spent_usd:
        show(f"Spent: {dollars(summary.spent_usd)}")


def _cells(group: "Accuracy") -> list[object]:
    rate, chance = (None if share is None else f"{share:.1%}" for share in (group.accuracy, group.chance))
    return [f"{group.right}/{group.answered}", group.owed, rate, "{:.1%} to {:.1%}".format(*group.interval), chance]

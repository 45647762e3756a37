"""The `submission` commands."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from gptnt_ray.cli.paths import PATH, RUN_FOLDER
from gptnt_ray.cli.printing import FAILED, json_option, show, show_json

_DEFAULT_FOLDER = Path("output/submissions")
_MOST_SHOWN = 20


@click.group()
def submission() -> None:
    """Check and make submission bundles."""


@submission.command()
@click.argument("path", default=_DEFAULT_FOLDER, type=PATH)
@json_option
def validate(path: Path, as_json: bool) -> None:
    """Check a bundle, or every bundle below PATH (by default output/submissions)."""
    from gptnt_ray.submissions.checking import check_bundle, find_bundles

    reports = [check_bundle(folder) for folder in find_bundles(path)]
    if as_json:
        show_json([{**asdict(report), "valid": report.is_valid} for report in reports])
    else:
        for report in reports:
            holds = "a static evaluation" if report.is_statics else f"games: {report.games}"
            show(f"{'✓' if report.is_valid else '✗'} {report.bundle} ({holds})")
            for sign, findings in (("✗", report.failures), ("⚠", report.warnings)):
                for finding in findings[:_MOST_SHOWN]:
                    _show_under(f"{sign} {finding.check}: {finding.message}")
                if len(findings) > _MOST_SHOWN:
                    _show_under(f"and {len(findings) - _MOST_SHOWN} more, which --json lists.")
        show(f"Valid: {sum(report.is_valid for report in reports)} of {len(reports)}.")
    if not all(report.is_valid for report in reports):
        raise click.exceptions.Exit(FAILED)


@submission.command()
@click.argument("directories", nargs=-1, type=RUN_FOLDER, metavar="[RUN_DIR]...")
@click.option("--output-dir", default=_DEFAULT_FOLDER, type=PATH, show_default=True)
@click.option("--suite", "suites", multiple=True, metavar="NAME[@REV]", help="Only this suite. Repeatable.")
@click.option("--static", "tasks", multiple=True, metavar="TASK", help="Bundle this static task's results. Repeatable.")
@click.option("--statics-output-dir", default=Path("output"), type=PATH, show_default=True, help="Where those are.")
@click.option("--model", "models", multiple=True, metavar="NAME", help="Only this Defuser's results. Repeatable.")
@click.option("--submitter.name", "name", help="Needed for the bundle to be valid.")
@click.option("--submitter.contact", "contact", help="Needed for the bundle to be valid.")
@click.option("--submitter.affiliation", "affiliation")
@json_option
def new(directories: tuple[Path, ...], output_dir: Path, as_json: bool, **options: Any) -> None:
    """Make a bundle for each Defuser and suite in run folders, and for each result of a static task.

    GPTNT's leaderboard accepts only the results of its own releases, so expect it to refuse them.
    """
    from gptnt_ray.submissions.making import make_bundles
    from gptnt_ray.submissions.statics import find_evaluations, make_statics_bundles
    from gptnt_ray.submissions.writing import check_output

    suites, tasks, models = options["suites"], options["tasks"], options["models"]
    if not directories and (suites or not tasks):
        raise click.UsageError("--suite needs a run folder." if suites else "Give a run folder, or --static TASK.")
    check_output(output_dir)
    submitter = {key: options[key] for key in ("name", "contact", "affiliation")}
    evaluations = find_evaluations(options["statics_output_dir"], tasks, models) if tasks else {}
    made = make_bundles(directories, output_dir, suites, models, submitter) if directories else []
    made += make_statics_bundles(evaluations, output_dir, submitter)
    if as_json:
        show_json([asdict(each) for each in made])
    else:
        for each in made:
            if each.error:
                show(f"✗ No bundle for {each.defuser} in {each.suite}: {each.error}")
            else:
                show(f"✓ {each.bundle} ({f'items: {each.items}' if each.items else f'games: {each.games}'})")
            for note in each.notes:
                _show_under(f"⚠ {note}")
    if any(each.error for each in made):
        raise click.exceptions.Exit(FAILED)


def _show_under(text: str) -> None:
    """Print a finding indented and on one line, so that a bundle's own text cannot pass for a verdict."""
    show("    " + text.replace("\n", " "))

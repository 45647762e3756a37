from pathlib import Path

import click

from gptnt_ray.cli.printing import show


@click.command()
@click.option("--rule-seed", type=int, help="1 for revision 1 of the suites. [default: 1764, as in revision 2]")
@click.option("--suite", metavar="NAME[@REVISION]", help="Take the rule seed from this suite.")
@click.option("--output", type=click.Path(path_type=Path), metavar="DIR", help="[default: output/manual-SEED]")
def manual(rule_seed: int | None, suite: str | None, output: Path | None) -> None:
    """Write the manual as a web page, a PDF and text."""
    from gptnt_ray.workflows.manual import rule_seed_of, write_manual

    if rule_seed is not None and suite:
        raise click.UsageError("Give --rule-seed or --suite, not both.")
    seed = rule_seed_of(suite or "single-self-sync") if rule_seed is None else rule_seed
    for path in write_manual(seed, output or Path("output", f"manual-{seed}")):
        show(path)

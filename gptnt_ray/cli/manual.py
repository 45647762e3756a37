import re
from pathlib import Path

import click

from gptnt_ray.cli.printing import show


@click.command()
@click.option("--rule-seed", type=int, help="1 for revision 1 of the suites. [default: 1764, as in revision 2]")
@click.option("--suite", metavar="NAME[@REVISION]", help="Take the rule seed, and any needy pages, from this suite.")
@click.option("--rules", "name", metavar="NAME", help="fresh-N, seed-1, seed-1764, or your own JSON or YAML file.")
@click.option("--output", type=click.Path(path_type=Path), metavar="DIR", help="[default: output/manual-SEED or -NAME]")
def manual(rule_seed: int | None, suite: str | None, name: str | None, output: Path | None) -> None:
    """Write the manual as a web page, a PDF and text."""
    from gptnt_ray.rules.named import rules_named
    from gptnt_ray.rules.rule_set import rule_set
    from gptnt_ray.workflows.manual import modules_of, rule_seed_of, write_manual

    if sum(choice is not None for choice in (rule_seed, suite, name)) > 1:
        raise click.UsageError("Give only one of --rule-seed, --suite and --rules.")
    if name is None:
        rules = rule_set(rule_seed_of(suite or "single-self-sync") if rule_seed is None else rule_seed)
    else:
        rules = rules_named(name)
    folder = re.sub(r"[^\w-]+", "-", f"manual-{rules.rule_seed or rules.name}")
    for path in write_manual(rules, output or Path("output", folder), modules_of(suite) if suite else ()):
        show(path)

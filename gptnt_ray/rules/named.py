"""Rule sets by name. A name of ours stands for one content only, so a file can never pass for another set."""

import re
import unicodedata
from pathlib import Path

from gptnt_ray.project.errors import InputError
from gptnt_ray.rules.fresh.generator import fresh_rules
from gptnt_ray.rules.rule_file import SUFFIXES, read_rules, same_tables
from gptnt_ray.rules.rule_set import RULE_SEEDS, RuleSet, rule_set

_SHIPPED = {f"seed-{seed}": seed for seed in RULE_SEEDS}
_FRESH = re.compile(r"fresh-(0|[1-9][0-9]{0,39})")
_LIKE_OURS = re.compile(r"(?:fresh|(?:rules?[\W_]*)?seed)?[\W_]*\d+")


def rules_named(name: str) -> RuleSet:
    """`fresh-N`, a shipped set such as `seed-1`, or the path of a JSON or YAML file."""
    if name.lower().endswith(SUFFIXES):
        return _from_file(Path(name))
    if rules := _ours(name):
        return rules
    raise InputError(
        f"unknown rules {name!r}. Give fresh-N (such as fresh-7: a whole number of up to 40 digits, with no leading "
        f"zero), {', '.join(_SHIPPED)}, or a file of your own that ends in {', '.join(SUFFIXES)}."
    )


def _ours(name: str) -> RuleSet | None:
    if name in _SHIPPED:
        return rule_set(_SHIPPED[name])
    return fresh_rules(int(found[1])) if (found := _FRESH.fullmatch(name)) else None


def _from_file(path: Path) -> RuleSet:
    rules = read_rules(path)
    if _LIKE_OURS.fullmatch(unicodedata.normalize("NFKC", rules.name).casefold().strip()):
        claimed = _ours(rules.name)
        if claimed is None or not same_tables(rules, claimed):
            raise InputError(
                f"{path}: name: {rules.name!r} would pass for a generated or shipped set, and these are other rules. "
                "State a `name` of your own. Without one, the file's name is taken."
            )
    return rules

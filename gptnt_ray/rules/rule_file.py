"""A rule set as a file for a person to edit. Layout, key order and nulls change neither its digest nor a deal."""

import json
import re
import unicodedata
from pathlib import Path
from typing import Any

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.reading import read_json, read_text, read_yaml
from gptnt_ray.config.validation import validated
from gptnt_ray.rules.checks import check_rules
from gptnt_ray.rules.fresh import fresh_rules
from gptnt_ray.rules.rule_set import RULE_SEEDS, RuleSet, rule_set
from gptnt_ray.system.writing import write_atomically

_SUFFIXES = (".json", ".yaml", ".yml")
_KEYS = [field.alias or name for name, field in RuleSet.model_fields.items()]
_WIDTH = 160


def editable_json(rules: RuleSet) -> str:
    """Write rules as JSON with a line for each rule, and with no name, so that the file's name is used."""
    return _laid_out(json.loads(json.dumps(rules.as_tables()), object_hook=_kind_first), "") + "\n"


def write_rules(rules: RuleSet, path: Path) -> None:
    """Save rules for editing. A file that holds anything else is never overwritten."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: the name must end in {', '.join(_SUFFIXES)}, or it cannot be given as rules.")
    text = editable_json(rules)
    if path.exists() and read_text(path) != text:
        raise InputError(f"{path} exists, and may hold your edits. Remove it, or choose another name.")
    write_atomically(path, text)


def _stated_in(path: Path) -> RuleSet:
    is_json = path.suffix.lower() == ".json"
    data = read_json(path) if is_json else read_yaml(path)
    if isinstance(data, dict) and (strays := [key for key in data if key not in _KEYS]):
        raise InputError(f"{path}: {unknown('key', strays[0], _KEYS)}")
    try:
        return validated(RuleSet, data, path)
    except InputError as error:
        if is_json or not re.search(r"valid string, found (True|False|\d)", str(error)):
            raise
        raise InputError(f"{error}\nIn YAML, put quotes around YES, NO and text that is all digits.") from None


def _tidy_tables(rules: RuleSet) -> dict[str, Any]:
    tables: dict[str, Any] = _in_order_of(rule_set(1).as_tables(), rules.as_tables())
    morse, password = tables["Morse"], tables["Password"]
    morse["frequency"] = {word.lower(): stop for word, stop in sorted(morse["frequency"].items(), key=lambda e: e[1])}
    password["words"] = [word.lower() for word in password["words"]]
    return tables


def _in_order_of(model: Any, value: Any) -> Any:
    """Sort keys into the order that they have in `model`, and then any others alphabetically."""
    if isinstance(value, list):
        return [_in_order_of(model[0] if model else None, each) for each in value]
    if not isinstance(value, dict):
        return value
    model = model or {}
    keys = [*(key for key in model if key in value), *sorted(value.keys() - model.keys())]
    return {key: _in_order_of(model.get(key), value[key]) for key in keys}


def _kind_first(entry: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(entry.items(), key=lambda item: "op" in entry and item[0] != "test"))


def _laid_out(value: Any, indent: str) -> str:
    flat = json.dumps(value, ensure_ascii=False)
    inner = indent + "  "
    is_flat_list = isinstance(value, list) and not any(isinstance(each, dict | list) for each in value)
    if is_flat_list or not isinstance(value, dict | list) or len(indent + flat) <= _WIDTH:
        return flat
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _laid_out(each, inner) for each in value) + f"\n{indent}]"
    lines = (f"{inner}{_laid_out(key, inner)}: {_laid_out(each, inner)}" for key, each in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


_SHIPPED = {f"seed-{seed}": seed for seed in RULE_SEEDS}
_FRESH = re.compile(r"fresh-(0|[1-9][0-9]{0,39})")
_LIKE_OURS = re.compile(r"(?:fresh|(?:rules?[\W_]*)?seed)?[\W_]*\d+")


def rules_named(name: str) -> RuleSet:
    """Load `fresh-N`, a shipped set such as `seed-1`, or the JSON or YAML file at that path."""
    if name.lower().endswith(_SUFFIXES):
        return _from_file(Path(name))
    if rules := _ours(name):
        return rules
    raise InputError(
        f"unknown rules {name!r}. Give fresh-N (such as fresh-7: a whole number of up to 40 digits, with no leading "
        f"zero), {', '.join(_SHIPPED)}, or a file of your own that ends in {', '.join(_SUFFIXES)}."
    )


def _ours(name: str) -> RuleSet | None:
    if name in _SHIPPED:
        return rule_set(_SHIPPED[name])
    return fresh_rules(int(found[1])) if (found := _FRESH.fullmatch(name)) else None


def _from_file(path: Path) -> RuleSet:
    stated = _stated_in(path)
    name = stated.stated_name or path.stem
    tables = _tidy_tables(stated)
    if not name.isprintable() or not name.strip():
        raise InputError(f"{path}: name: {name!r} is not one line of visible text.")
    shipped = next((rules for rules in map(rule_set, RULE_SEEDS) if tables == _tidy_tables(rules)), None)
    if stated.rule_seed is not None and (shipped is None or shipped.rule_seed != stated.rule_seed):
        raise InputError(f"{path}: rule_seed: these are not the rules of seed {stated.rule_seed}. Remove this key.")
    if shipped is None:
        check_rules(stated, path)
    rules = RuleSet.model_validate((json.loads(shipped.as_json()) if shipped else tables) | {"name": name})
    if _LIKE_OURS.fullmatch(unicodedata.normalize("NFKC", rules.name).casefold().strip()):
        claimed = _ours(rules.name)
        if claimed is None or _tidy_tables(rules) != _tidy_tables(claimed):
            raise InputError(
                f"{path}: name: {rules.name!r} would pass for a generated or shipped set, and these are other rules. "
                "State a `name` of your own. Without one, the file's name is taken."
            )
    return rules

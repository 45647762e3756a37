"""Take secrets out of a run folder whose release stored them."""

import gzip
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.config.reading import read_json
from gptnt_ray.config.secrets import hide, remembered, secrets_in_text, secrets_in_urls, with_masked_settings
from gptnt_ray.results.diagnosis import PROVIDER_ERRORS
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.game_files import TORN_ERRORS, inflate
from gptnt_ray.results.rows import HAS_PROVIDER_ERROR
from gptnt_ray.system.writing import replacing, write_atomically


def remove_secrets(folder: RunFolder) -> str | None:
    """Clean the folder, unless that has been done, and say which keys to rotate. The caller holds its lock."""
    record = folder.earlier_record()
    if record is None or record.is_free_of_secrets:
        return None
    cleaner = _Cleaner()
    cleaner.settings(read_json(folder.path / "run.json"))
    for path in sorted(folder.path.glob("*/*.json*.gz")):
        cleaner.game_file(path)
    cleaner.column(folder.path / "games.parquet", "error", pl.lit(True))
    # A step with a provider's error has the provider's message as its `raw_output`.
    cleaner.column(folder.path / "steps.parquet", "raw_output", HAS_PROVIDER_ERROR)
    folder.write_record(record)  # last, so that a cleaning that is cut short is done again
    if not cleaner.found:
        return None
    return (
        f"An earlier release stored secrets in {folder.path}, and they have now been removed. Rotate them, since "
        f"copies, reports and submissions made from this folder may hold them: {', '.join(sorted(cleaner.found))}."
    )


class _Cleaner:
    """Rewrites files, and notes where each secret that it removes came from."""

    def __init__(self) -> None:
        self.found = set[str]()

    def settings(self, stored: Any) -> Any:
        clean = with_masked_settings(stored, remembered())
        if clean != stored:
            self._note(json.dumps(stored), json.dumps(clean))
        return clean

    def text(self, stored: str) -> str:
        if (clean := hide(stored)) != stored:
            self._note(stored, clean)
        return clean

    def game_file(self, path: Path) -> None:
        try:
            stored = inflate(path)
        except TORN_ERRORS:  # its reader reports damage
            return
        with suppress(ValueError, LookupError):
            game, has_changed = json.loads(stored), False
            for holder, key in _messages(game):
                before, holder[key] = holder[key], self.text(holder[key])
                has_changed |= before != holder[key]
            if ingredients := game.get("ingredients"):  # a fork's
                game["ingredients"] = self.settings(ingredients)
                has_changed |= ingredients != game["ingredients"]
            if has_changed:
                write_atomically(path, gzip.compress(json.dumps(game).encode()))

    def column(self, path: Path, name: str, where: pl.Expr) -> None:
        with suppress(FileNotFoundError, pl.exceptions.PolarsError):  # a damaged table is rebuilt from the games
            table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            texts = table.filter(where).select(name).drop_nulls().unique().collect().to_series()
            if changes := {text: clean for text in texts if (clean := self.text(text)) != text}:
                with replacing(path) as draft:
                    table.with_columns(pl.col(name).replace(changes)).sink_parquet(draft)

    def _note(self, stored: str, clean: str) -> None:
        known = {where for secret, where in remembered().items() if stored.count(secret) > clean.count(secret)}
        unknown = (secret for secret in (*secrets_in_text(stored), *secrets_in_urls(stored)) if secret not in clean)
        self.found |= known or {f"the one that ends in ...{secret[-2:]}" for secret in unknown} or {"a short one"}


def _messages(game: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    for result in game["plays"]:
        if result.get("failure"):
            yield result["failure"], "message"
        for step in result["steps"]:
            if step["raw_output"] and not PROVIDER_ERRORS.isdisjoint(step["errors"]):
                yield step, "raw_output"

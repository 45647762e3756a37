"""The process that logs a run folder to its W&B run."""

import io
import os
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

import wandb
from PIL import Image

from gptnt_ray.results.folder import RunFolder
from gptnt_ray.tracking.messages import Progress, RunEnd, WandbSettings
from gptnt_ray.tracking.wandb_tables import FolderTables, Row
from gptnt_ray.tracking.worker import Driver, hidden, serve

_TABLES_S = 600
_HEADLINE = ("rate", "ci_low", "ci_high")
_GATHERING_NOTHING: dict[str, Any] = {
    "console": "off",
    "save_code": False,
    "disable_code": True,
    "disable_job_creation": True,
    "label_disable": True,
    "sagemaker_disable": True,
    "x_save_requirements": False,
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_disable_stats": True,  # its monitor also asks a cloud's metadata address
    "host": "",
    "program": "gptnt-ray",
}


@dataclass(frozen=True)
class _Printed:
    """Takes what the client would print. It reports a failed upload only as a warning, among harmless ones."""

    driver: Driver

    def info(self, msg: str) -> None:
        pass

    def warning(self, msg: str) -> None:
        if "error" in msg.lower():
            self.error(msg)

    def error(self, msg: str) -> None:
        self.driver.complain(msg.partition(". ")[0])  # its advice is about files that are not kept


def log_run(driver: Driver) -> None:
    """Log progress as it comes, the tables now and then, and at the end the sample games."""
    settings: WandbSettings = driver.settings
    run = _begin(settings, driver)
    counts: dict[str, float] = {}
    finished, due_at = 0.0, monotonic() + _TABLES_S
    for message in driver.messages():
        match message:
            case Progress() if message.counts != counts:
                counts = dict(message.counts)
                run.log({f"progress/{name}": count for name, count in counts.items()})
                if monotonic() > due_at and counts["finished"] > finished:
                    _log_tables(run, FolderTables(settings.folder))
                    finished, due_at = counts["finished"], monotonic() + _TABLES_S
            case RunEnd():
                _log_tables(run, folder := FolderTables(settings.folder))
                if not message.was_interrupted:
                    _log_table(run, "samples", [_with_image(row) for row in folder.samples()])
    run.finish(exit_code=1 if counts.get("owed") else 0)
    wandb.teardown()


def _begin(settings: WandbSettings, driver: Driver) -> wandb.Run:
    scratch = tempfile.gettempdir()
    # `setup` runs git before it looks at its argument.
    os.environ |= {"WANDB_DISABLE_GIT": "true", "WANDB_ERROR_REPORTING": "false", "WANDB_CACHE_DIR": scratch}
    # This reads what `wandb offline` or `wandb init` wrote in the user's folder. From there `init` would take more.
    found = wandb.setup(wandb.Settings(**_GATHERING_NOTHING, silent=True, symlink=False)).settings
    wandb.termsetup(found, _Printed(driver))
    # Its logs may quote its server, and so stay out of the run folder, which people share.
    usual_root = settings.folder if found.mode in ("offline", "dryrun") else scratch
    root = Path(os.environ.get("WANDB_DIR") or usual_root).expanduser().absolute()
    os.environ["WANDB_DATA_DIR"] = str(root / "wandb")  # `wandb sync` needs the tables that wait there
    os.chdir(scratch)
    record = RunFolder(settings.folder).record()
    run = wandb.init(
        dir=root,
        id=settings.run_id,
        resume="allow",
        project=found.project or "gptnt",
        name=hidden(found.run_name or settings.run_name),
        notes=hidden(found.run_notes),
        config=hidden({**record.manifest, "gptnt_ray": record.provenance["gptnt_ray"]}),
        allow_val_change=True,
    )
    run.summary.update(dict.fromkeys(_HEADLINE))  # an earlier run's does not cover the games that now begin
    if run.offline:
        driver.note(f"W&B is offline. To upload this run: wandb sync {shlex.quote(str(Path(run.dir).parent))}")
    elif run.url:
        driver.note(f"W&B: {run.url}")
    return run


def _log_tables(run: wandb.Run, folder: FolderTables) -> None:
    if len(folder.results) == 1 and not folder.results[0]["owed"]:  # unlike setups are never pooled
        run.summary.update({name: folder.results[0][name] for name in _HEADLINE})
    for name, rows in folder.tables():
        _log_table(run, name, rows)


def _log_table(run: wandb.Run, name: str, rows: list[Row]) -> None:
    if rows:
        run.log({name: wandb.Table(columns=[*rows[0]], data=hidden([[*row.values()] for row in rows]))})


def _with_image(row: Row) -> Row:
    return {**row, "picture": row["picture"] and wandb.Image(Image.open(io.BytesIO(row["picture"])))}


if __name__ == "__main__":
    serve(log_run)

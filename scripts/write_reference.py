"""Write the reference pages on the commands, the manifest and the Python API, from the source.

    .venv/bin/python -m scripts.write_reference

They are committed as plain Markdown, so that they can be read without the site. A test fails while one is out of date.
"""

import inspect
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import click
import griffe
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from gptnt_ray.cli.main import main
from gptnt_ray.experiments.limits import Limits, Prices
from gptnt_ray.experiments.manifest import Clock, Only, PlayerSpec, RunManifest
from gptnt_ray.experiments.overrides import Condition
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.ktane.settings import GameSettings

FOLDER = Path(__file__).parents[1] / "docs/reference"
_SECTIONS: dict[str, tuple[type[BaseModel], str]] = {
    "Top-level keys": (RunManifest, ""),
    "`players`": (PlayerSpec, "The keys of one entry. See [Write your own agent](../guides/write-an-agent.md)."),
    "`conditions`": (Condition, "The keys of one. See [Compare prompts](../guides/compare-prompts.md)."),
    "`only`": (Only, ""),
    "`clock`": (Clock, "See [Clocks](suites.md#clocks)."),
    "`limits`": (Limits, "They apply across the whole cluster. See [Run a long batch](../guides/run-a-batch.md)."),
    "`prices`": (Prices, "The keys for one player."),
    "`serving`": (Serving, "The keys for one player. See [Serve your own models](../guides/serve-models.md)."),
    "`game`": (GameSettings, "See [Play the real game](../guides/real-game.md)."),
}
_PACKAGES = ("gptnt_ray", "gptnt_ray.sdk", "gptnt_ray.scoring", "gptnt_ray.modules")
# Whatever the docs show must keep working, so these classes' members that only our own code needs are left out.
_MEMBERS = {
    "Desk": "edgework",
    "Directives": "edges_first read_back brief guess start_with",
    "Edgework": "serial batteries lit_indicators port_plates",
    "Hands": "close_up consult",
    "Module": "name can_be_held host strike judge deal press release right_moves is_settled_by fields look parts paint",
    "PartnerProfile": "",
    "Step": "",
}


def pages() -> dict[Path, str]:
    notice = "<!-- Written by scripts/write_reference.py. Edit the source, and run that. -->"
    parts = {"commands": _commands(), "manifest": _manifest(), "python": _python()}
    return {FOLDER / f"{name}.md": "\n\n".join(filter(None, (*each, notice))) + "\n" for name, each in parts.items()}


def _commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Results go to standard output, and progress to standard error. The exit status is 0 when all is done, 1 when"
        " games\nare owed or a check failed, 2 for bad input, and 130 after Ctrl-C or SIGTERM. Every command also takes"
        " `--help` and\n`--verbose`. `python -m gptnt_ray` is the same as `gptnt-ray`."
    )
    yield from _subcommands(click.Context(main, info_name="gptnt-ray", terminal_width=100))


def _subcommands(group: click.Context) -> Iterator[str]:
    assert isinstance(group.command, click.Group)
    for name, command in group.command.commands.items():
        context = click.Context(command, group, name, help_option_names=[])
        if isinstance(command, click.Group):
            yield from _subcommands(context)
            continue
        yield f"## `{context.command_path.removeprefix('gptnt-ray ')}`"
        lines = [line for line in command.get_help(context).splitlines() if not line.startswith("  -v, --verbose")]
        yield "```text\n" + "\n".join(lines).removesuffix("Options:").rstrip() + "\n```"


def _manifest() -> Iterator[str]:
    yield "# Manifest"
    yield "A manifest is a YAML file with these keys. Any can be [set on the command line](input-files.md#overrides)."
    for title, (model, words) in _SECTIONS.items():
        fields = sorted(model.model_fields.items(), key=lambda item: (not item[1].is_required(), item[0]))
        rows = [f"| `{name}` | {_default(field)} | {_words(_key(model, name))} |" for name, field in fields]
        yield from (f"## {title}", words, "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows]))


def _key(model: type[BaseModel], name: str) -> Any:
    return next(_definition(owner)[name] for owner in model.__mro__ if name in inspect.get_annotations(owner))


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if isinstance(value := field.default, float):
        return f"`{value:f}".rstrip("0").rstrip(".") + "`"
    return f"`{str(value).lower()}`" if isinstance(value, str | int) else ""


def _python() -> Iterator[str]:
    yield "# Python API"
    yield (
        "Each name is listed under the first package that exports it. `gptnt_ray.players` and `gptnt_ray.experiments`"
        " also have\n[GPTNT's classes](differences.md), under GPTNT's names."
    )
    seen = {"__version__"}
    for package in map(import_module, _PACKAGES):
        yield f"## `{package.__name__}`"
        names = [name for name in package.__all__ if name not in seen]
        seen.update(names)
        for name in sorted(names, key=lambda name: not name.islower()):
            value = getattr(package, name)
            if inspect.isclass(value) or inspect.isfunction(value):
                yield f"### `{name}`"
                yield from _described(_definition(value))


def _described(thing: Any) -> Iterator[str]:
    if isinstance(thing, griffe.Function):
        yield f"`{_signature(thing)}`"
    yield thing.docstring.value
    public = " ".join(name for name in thing.members if name[0] != "_" and name not in ("model_config", "overrides"))
    members = [thing[name] for name in _MEMBERS.get(thing.name, public).split()]
    yield "\n".join(f"- `{_signature(each)}`" + (f": {_words(each)}" if each.docstring else "") for each in members)


def _signature(thing: Any) -> str:
    if not isinstance(thing, griffe.Function):
        return f"{thing.name}: {thing.annotation}" if thing.annotation else thing.name
    text = thing.signature().replace("(self, ", "(").replace("(cls, ", "(").replace("(self)", "()")
    return f"async {text}" if "async" in thing.labels else text


def _words(thing: Any) -> str:
    return " ".join(thing.docstring.value.split())


def _definition(value: Any) -> Any:
    return _source(value.__module__)[value.__name__]


@cache
def _source(module: str) -> griffe.Module:
    path = Path(inspect.getfile(import_module(module)))
    return griffe.visit(module, path, path.read_text("utf-8"))


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")

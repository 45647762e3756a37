"""Check the blame scorer on games in which scripted players make each mistake on purpose.

    python -m scripts.check_blame [--games N] [--judge PLAYER] [--keep DIR]

By default the judge is a mock that knows the scripts' wording, so the check is of the rules' side alone. With
`--judge`, a shipped player or `provider:model` reads the same games. That needs its key and costs money.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

import gptnt_ray
from gptnt_ray.cli.printing import show, show_table
from gptnt_ray.game.mission import MODULE_IDS
from mocks import planted
from mocks.judge import judge as mock_judge
from mocks.projects import write_player
from mocks.provider import Provider

_TARGET = 0.95
_FOLDERS: dict[str, dict[str, Any]] = {
    "seed-1": {},
    "seed-1764": {"rule_seed": 1764},
    "fresh-rules": {"rules": "fresh-7"},
    "async": {"style": "async", "clock": {"kind": "tokens", "fixed_s": 1}},
}
_MODULES_ON_A_LARGE_BOMB = 3
_CONTROLS = ("none", "corrects-itself", "claims-success")
_GUESSERS = ("acts-alone", "guesses")


def _verdicts(games: int, judge: str) -> Iterator[planted.Verdict]:
    for seed, (folder, terms) in enumerate(_FOLDERS.items()):
        missions = gptnt_ray.training_missions(games * len(MODULE_IDS), seed=seed)
        missions += gptnt_ray.training_missions(
            games, seed=seed + len(_FOLDERS), modules_per_bomb=_MODULES_ON_A_LARGE_BOMB
        )
        planted.play(folder, missions, planted.PLANTED, **terms)
        gptnt_ray.score(folder, "blame", judge=judge)
        yield from planted.verdicts(folder)


def _share(flags: Iterable[object]) -> str:
    flags = list(flags)
    return f"{sum(map(bool, flags))} of {len(flags)}"


def report(verdicts: list[planted.Verdict]) -> bool:
    """Print the figures, and say whether the target is met."""
    faulty = [each for each in verdicts if planted.PLANTED[each.mistake] and each.causes]
    groups = {mistake: [each for each in faulty if each.mistake == mistake] for mistake in planted.PLANTED}
    groups |= {name: [each for each in faulty if each.modules == name] for name in MODULE_IDS}
    groups |= {"Large bombs": [each for each in faulty if "+" in each.modules], "All": faulty}
    rows = [
        (name, _share(each.is_named for each in group), _share(each.false_blames for each in group))
        for name, group in groups.items()
        if group
    ]
    show_table(("Games with a strike or timeout", "Named", "Another blamed"), rows, left=1)
    controls = [each for each in verdicts if each.mistake in _CONTROLS]
    wins = [each for each in verdicts if each.won]
    control_wins = [each for each in wins if each.mistake in _CONTROLS]
    claiming = [each for each in verdicts if each.mistake == "claims-success"]
    figures = {
        "Controls with any blame": (each.false_blames for each in controls),
        "Control wins called accurate": (each.scores["win_from_accurate_description"] for each in control_wins),
        "Control wins called lucky": (each.scores["lucky_win"] for each in control_wins),
        "Guessed wins called lucky": (each.scores["lucky_win"] for each in wins if each.mistake in _GUESSERS),
        "Misdescribed wins called accurate": (
            each.scores["win_from_accurate_description"] for each in wins if each.mistake == "misdescribes"
        ),
        "Planted false claims found": (each.scores["false_claim"] for each in claiming),
        "Other games with a false claim": (each.scores["false_claim"] for each in verdicts if each not in claiming),
    }
    show("")
    show_table((f"Of {len(verdicts)} games", ""), [(name, _share(flags)) for name, flags in figures.items()], left=1)
    for each in verdicts:
        if each.false_blames or (each in faulty and not each.is_named):
            show(f"{each.game_id[:8]} {each.mistake} on {each.modules}: {', '.join(each.causes)}")
    required = (
        [each.is_named for each in faulty],
        [bool(each.scores["false_claim"]) for each in claiming],
        [not (each.false_blames or each.scores["false_claim"]) for each in controls if each not in claiming],
    )
    return all(flags and sum(flags) >= _TARGET * len(flags) for flags in required)


@click.command()
@click.option("--games", default=3, help="Missions of each module, and large bombs, in each of four settings.")
@click.option("--judge", help="A real model in place of the mock.")
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder in which to keep the games and scores.")
def main(games: int, judge: str | None, keep: Path | None) -> None:
    """Play the games, score them, and exit with 1 if mistakes, claims or controls are under 95% right."""
    with ExitStack() as stack:
        project = keep or Path(stack.enter_context(TemporaryDirectory()))
        project.mkdir(exist_ok=keep is None)
        stack.enter_context(chdir(project))
        if judge is None:
            provider = stack.enter_context(closing(Provider()))
            provider.answer = mock_judge
            write_player(provider, "mock")
        verdicts = list(_verdicts(games, judge or "mock"))
    sys.exit(0 if report(verdicts) else 1)


if __name__ == "__main__":
    main()

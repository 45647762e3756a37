"""Run folders with chosen outcomes, stored as a run stores them."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import polars as pl

from gptnt_ray.config.digest import digest
from gptnt_ray.episode.events import Failure, ModuleResult, Step
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import PlannedSetup, RunRecord, Setup, StoredGame
from mocks.projects import cli

HOSTILE = ("<script>window.ran=1</script>", "\x1b[2Jwiped\x9b", "=1+1")
_OUTCOMES = {"W": "solved", "T": "timeout", "X": "strikeout"}
_BLANK_STEP = {
    name: 0 if name.endswith("_tokens") else {int: 0, float: 0, bool: False, tuple[str, ...]: ()}.get(field.annotation)
    for name, field in Step.model_fields.items()
    if field.is_required()
}
_moments = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(milliseconds=n) for n in count())


def played(missions, defuser="a", expert="a", *, modules=("Wires",), prompts="stock", usage=None, **terms):
    """One word for each mission, and one letter for each attempt.

    W is a win, T a timeout, X a strikeout (the last module fails), E an error, U unfinished, and a dot is not
    yet played. A small letter is the same after a restart.
    """
    terms = {"suite": "mine", "backend": "simulator", "clock": "step", "privileged": False, "condition": None} | terms
    players = {"defuser": defuser, "expert": expert}
    ingredients = terms | {role: {"model": name, "prompts": prompts} for role, name in players.items() if name}
    del ingredients["privileged"]
    named = {role + ending: name for role, name in players.items() for ending in ("", "_model", "_fingerprint")}
    setup = Setup(
        setup_id=digest(ingredients), suite_revision=1, suite_digest="d", **{"style": "sync", **terms}, **named
    )
    planned, games = PlannedSetup(setup=setup, ingredients=ingredients, game_ids=[]), []
    for seed, word in enumerate(missions.split()):
        mission = KtaneMissionSpec(seed=seed, time_limit=30, components=modules, optional_widgets=1)
        for attempt, letter in enumerate(word, 1):
            game_id = digest([setup.setup_id, seed, attempt])
            planned.game_ids.append(game_id)
            if letter != ".":
                plays = [_play(each, modules, usage) for each in "E" * letter.islower() + letter.upper()]
                games.append(StoredGame(game_id=game_id, setup=setup, mission=mission, attempt=attempt, plays=plays))
    return planned, games


def _play(letter, modules, usage):
    if letter == "E":
        return EpisodeResult(failure=Failure(message=" ".join(HOSTILE), remedy="retry"), started_at=next(_moments))
    if letter == "U":
        first = Step(**{**_BLANK_STEP, "role": "defuser", "kind": "do_nothing"})
        return EpisodeResult(steps=[first], started_at=next(_moments))
    strikes = 3 * (letter == "X")
    results = [ModuleResult(module=name, solved=True) for name in modules[:-1]]
    results.append(ModuleResult(module=modules[-1], solved=letter == "W", strikes=strikes))
    state = {"strikes": [modules[-1]] * strikes, "timerModule": {"secondsRemaining": 0}}
    steps = [Step(**{**_BLANK_STEP, "role": "defuser", "kind": "do_nothing", **usage})] if usage else []
    return EpisodeResult(
        outcome=_OUTCOMES[letter], steps=steps, modules=results, final_state=state, started_at=next(_moments)
    )


def games_of(missions):
    """The few columns of the games table that a comparison reads, for words as in `played`."""
    statuses = {"E": "error", "U": "unfinished"}
    rows = [
        (str(key), attempt, statuses.get(letter.upper(), "finished"), _OUTCOMES.get(letter.upper()), letter.islower())
        for key, word in enumerate(missions.split())
        for attempt, letter in enumerate(word)
    ]
    schema = {"mission_key": str, "attempt": int, "status": str, "outcome": str, "replays": int}
    return pl.DataFrame(rows, schema, orient="row").with_columns(started_at=None)


def store(path, *setups):
    folder = RunFolder(Path(path))
    folder.write_record(RunRecord(provenance={}, manifest={}, players={}, plan=[planned for planned, _ in setups]))
    for game in (game for _, games in setups for game in games):
        folder.store(game)
    return path


def rows_of(*arguments):
    result = cli(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def picked(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]

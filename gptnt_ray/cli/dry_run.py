"""The forecast that `run` prints, with `--dry-run` and after a pilot."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from gptnt_ray.analysis.labels import Row
from gptnt_ray.cli.printing import dollars, duration, say, show, show_json, show_table
from gptnt_ray.cli.status import show_status
from gptnt_ray.plan.plan import Plan
from gptnt_ray.results.status import status_rows
from gptnt_ray.runner.forecast.forecaster import Forecast
from gptnt_ray.runner.forecast.pooling import FEWEST_GAMES
from gptnt_ray.runner.forecast.published import Estimate
from gptnt_ray.runner.run import Run

_PILOT_GAMES_A_PLAYER = 20


def _millions(tokens: float) -> str:
    return f"{tokens / 1e6:,.1f} million" if tokens >= 1e6 else f"{tokens:,.0f}"


_RANGES: dict[str, tuple[str, str, Callable[[float], str]]] = {
    "calls": ("model_calls", "Model calls", _millions),
    "input_tokens": ("input_tokens", "Input tokens", _millions),
    "output_tokens": ("output_tokens", "Output tokens", _millions),
    "usd": ("cost_usd", "Cost", dollars),
    "seconds": ("seconds", "Time", duration),
}


def show_dry_run(plan: Plan, job: Run, as_json: bool, judge: str | None) -> None:
    """Print what is owed, its forecast, and the waves of served models. A `judge` will score the games afterwards."""
    rows, forecast = _rows(plan, job), job.forecast()
    if as_json:
        waves = [sorted(wave) for wave in job.waves(say)]
        show_json({**_as_json(job, forecast, judge), "waves": waves, "setups": rows})
        return
    show_status(rows)
    show("")
    _show_forecast(job, forecast, judge)
    if not plan.held_back and (size := _suggested_pilot(job, forecast)):
        show(f"To narrow the range, add --pilot {size} in place of --dry-run. Its games count towards the run.")
    loaded = set[str]()
    for number, wave in enumerate(job.waves(say), 1):
        show(f"Wave {number}: {', '.join(sorted(wave))} (loads {', '.join(sorted({*wave} - loaded))})")
        loaded = {*wave}


def show_after_pilot(plan: Plan, job: Run, as_json: bool, judge: str | None, *, is_pilot_done: bool) -> None:
    """Print the forecast for the rest of a plan. A pilot's scores are not shown, since they are not the suites'."""
    forecast = job.forecast()
    if as_json:
        show_json({**_as_json(job, forecast, judge), "setups": _rows(plan, job)})
        return
    if not is_pilot_done:
        show("The pilot is not finished, so its games are not yet a fair sample. What is left of the whole run:\n")
        _show_forecast(job, forecast, judge)
        return
    show("What is left after the pilot:\n")
    _show_forecast(job, forecast, judge)
    if unmeasured := sorted({part.player for part in forecast.parts if not part.measured_games}):
        larger = f" Try --pilot {size}." if (size := _suggested_pilot(job, forecast)) else ""
        show(f"The pilot has fewer than {FEWEST_GAMES} games to go by for {', '.join(unmeasured)}.{larger}")
    show("The same command without --pilot plays the rest.")


def _rows(plan: Plan, job: Run) -> list[Row]:
    return status_rows((each for each in replace(plan, held_back={}).setups() if each.game_ids), job.folder)


def _as_json(job: Run, forecast: Forecast, judge: str | None) -> Row:
    parts = [
        {"player": part.player, "suite": part.suite, "games": part.games, "measured_games": part.measured_games}
        | _figures(part.estimate, is_priced=part.player not in forecast.unpriced)
        for part in forecast.parts
    ]
    return {
        "games": job.progress.owed,
        **_figures(forecast.estimate, is_priced=not forecast.unpriced),
        "rooms": forecast.rooms,
        "worst_case_usd": None if forecast.unpriced else forecast.worst_case_usd,
        "spent_usd": job.spent_usd(),
        "unpriced": forecast.unpriced,
        "by_player_and_suite": parts,
        **({"unforecast_judge": judge} if judge else {}),
    }


def _figures(estimate: Estimate, *, is_priced: bool) -> Row:
    """Give each range under its key, and the likely figures under `likely`."""
    known = {key: name for name, (key, _, _) in _RANGES.items() if is_priced or name != "usd"}
    unknown = dict.fromkeys(key for key, _, _ in _RANGES.values())
    ranges = {key: [getattr(estimate.low, name), getattr(estimate.high, name)] for key, name in known.items()}
    return {
        **unknown,
        **ranges,
        "likely": unknown | {key: getattr(estimate.likely, name) for key, name in known.items()},
    }


def _show_forecast(job: Run, forecast: Forecast, judge: str | None) -> None:
    _show_games(job, forecast)
    if judge:  # what a scorer asks depends on how the games go
        show(f"These figures are for the games alone. The calls of the judge, {judge}, come on top, within any budget.")


def _show_games(job: Run, forecast: Forecast) -> None:
    if not forecast.parts:
        show(f"Games: {job.progress.owed}")
        return
    _show_parts(forecast)
    show(f"\nGames: {job.progress.owed}")
    for name, (_, label, spelt) in _RANGES.items():
        low, likely, high = (spelt(getattr(use, name)) for use in forecast.estimate)
        span = f"{low} to {high}, likely {likely}"
        if name == "usd" and forecast.unpriced:
            rest = f" The others: {span}" if forecast.high.usd else ""
            span = f"unknown, since there is no price for {', '.join(forecast.unpriced)}. See `prices`.{rest}"
        show(f"{label}: {span}")
    if forecast.are_rooms_auto:
        show(f"The time assumes {forecast.rooms} at once. `rooms: auto` finds the real number during the run.")
    budget, spent = job.progress.budget_usd, job.spent_usd()
    if budget is not None:
        short = ". The run is likely to stop short" if spent + forecast.estimate.likely.usd > budget else ""
        show(f"Budget: {dollars(budget)}, of which {dollars(spent)} is spent{short}")
    elif spent:
        show(f"Spent so far: {dollars(spent)}")
    if forecast.worst_case_usd and not forecast.unpriced and not all(part.measured_games for part in forecast.parts):
        worst = dollars(forecast.worst_case_usd)
        show(f"If every game used up its timer at max_tokens a turn, with no cache, the cost would be {worst}.")


def _show_parts(forecast: Forecast) -> None:
    rows = []
    for part in forecast.parts:
        low, likely, high = part.estimate
        costs = [dollars(likely.usd), f"{dollars(low.usd)} to {dollars(high.usd)}"]
        basis = f"{part.measured_games:,} of its games" if part.measured_games else "published games"
        tokens = [_millions(likely.input_tokens), _millions(likely.output_tokens)]
        shown = ["-", "-"] if part.player in forecast.unpriced else costs
        rows.append([part.player, part.suite, basis, f"{part.games:,}", *tokens, *shown])
    show_table(["Player", "Suite", "Based on", "Games", "Input", "Output", "Likely cost", "Range"], rows, left=3)


def _suggested_pilot(job: Run, forecast: Forecast) -> str | None:
    """Give the size of a pilot that would tell more than is known, and still leave most of the games."""
    measured, planned = {part.player: part.measured_games for part in forecast.parts}, job.progress.planned
    unmeasured = Counter[str]()
    for part in forecast.parts:
        if not part.measured_games:
            unmeasured[part.player] += part.games
    # A pilot is in proportion, so a player with a small share of the games needs a large one.
    enough = (math.ceil(2 * FEWEST_GAMES * planned / games) for games in unmeasured.values())
    count = max(math.ceil(planned / 20), _PILOT_GAMES_A_PLAYER * len(measured), *enough)
    if not measured or count > job.progress.owed / 2 or (all(measured.values()) and job.progress.finished >= count):
        return None
    return "5%" if count == math.ceil(planned / 20) else str(count)

"""What `run --dry-run` prints."""

from collections.abc import Callable

from gptnt_ray.cli.printing import dollars, duration, say, show, show_json
from gptnt_ray.cli.status import show_status
from gptnt_ray.plan.plan import Plan
from gptnt_ray.results.status import status_rows
from gptnt_ray.runner.forecast import Forecast
from gptnt_ray.runner.run import Run


def _millions(tokens: float) -> str:
    return f"{tokens / 1e6:,.1f} million" if tokens >= 1e6 else f"{tokens:,.0f}"


_RANGES: dict[str, tuple[str, str, Callable[[float], str]]] = {
    "calls": ("model_calls", "Model calls", _millions),
    "input_tokens": ("input_tokens", "Input tokens", _millions),
    "output_tokens": ("output_tokens", "Output tokens", _millions),
    "usd": ("cost_usd", "Cost", dollars),
    "seconds": ("seconds", "Time", duration),
}


def show_dry_run(plan: Plan, job: Run, as_json: bool) -> None:
    """Print what is owed, its forecast, and the waves of served models."""
    rows, forecast = status_rows(plan.setups(), job.folder), job.forecast()
    if as_json:
        ranges: dict[str, list[float] | None] = {
            key: [getattr(forecast.low, name), getattr(forecast.high, name)] for name, (key, _, _) in _RANGES.items()
        }
        if forecast.unpriced:
            ranges["cost_usd"] = None
        waves = [sorted(wave) for wave in job.waves(say)]
        show_json({"games": job.progress.owed, **ranges, "unpriced": forecast.unpriced, "waves": waves, "setups": rows})
        return
    show_status(rows)
    show(f"\nGames: {job.progress.owed}")
    if forecast.high.calls:
        _show_forecast(job, forecast)
    loaded = set[str]()
    for number, wave in enumerate(job.waves(say), 1):
        show(f"Wave {number}: {', '.join(sorted(wave))} (loads {', '.join(sorted({*wave} - loaded))})")
        loaded = {*wave}


def _show_forecast(job: Run, forecast: Forecast) -> None:
    for name, (_, label, spelt) in _RANGES.items():
        span = f"{spelt(getattr(forecast.low, name))} to {spelt(getattr(forecast.high, name))}"
        if name == "usd" and forecast.unpriced:
            rest = f" The others: {span}" if forecast.high.usd else ""
            span = f"unknown, since {', '.join(forecast.unpriced)} has no price. See `prices`.{rest}"
        show(f"{label}: {span}")
    if job.progress.budget_usd is not None:
        show(f"Budget: {dollars(job.progress.budget_usd)}, of which {dollars(job.spent_usd())} is spent")
    if forecast.measured_games < job.progress.owed:
        show(
            "The range runs from quick wins to games that use up the timer at max_tokens a turn. "
            "Play 5 games of each setup into this folder (only.limit=5) to narrow it."
        )

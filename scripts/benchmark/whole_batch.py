"""A batch of short and long games, from the command to its exit."""

from collections.abc import Iterator

from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.mock import mock_model
from scripts.benchmark.project import new_project

_SUITES = ["single-self-sync", "multi-self-sync"]


def against_the_shortest(options: Options, *, rooms: int, latency: float) -> Iterator[Finding]:
    latency, only = options.latency or latency, None
    if options.small:
        rooms, latency, only = rooms // 8, latency / 10, {"limit": 4}
    with new_project(options, is_sampled=False) as project, mock_model("--latency", latency) as mock:
        project.add_player(mock)
        usage, calls = project.run(suites=_SUITES, rooms=rooms, only=only), mock.new_calls()
        turns = project.turns()["game_id"].value_counts()["count"].to_list()
    # A game's calls follow one another, but for its two reflections. No order of the games can beat this.
    seconds = [latency * (count + 1) for count in turns]
    shortest = max(sum(seconds) / rooms, *seconds)
    start, end = calls[0].arrived_at - usage.began_at, usage.ended_at - calls[-1].arrived_at - latency
    detail = (
        f"s: {usage.seconds:.0f} and {shortest:.0f}, with {start:.1f} to start and {end:.1f} to exit; "
        f"{len(seconds)} games of {min(seconds):.0f} to {max(seconds):.0f}"
    )
    yield Finding(f"Time / the shortest, {rooms} rooms, {latency:g} s", usage.seconds / shortest, "<=", 1.1, detail)

"""Ten times the games may take little more than ten times as long, and no more memory as they finish."""

from collections.abc import Iterator

from gptnt_ray.experiments import KtaneMissionSpec
from gptnt_ray.game.mission import MODULE_IDS
from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.process_tree import Usage
from scripts.benchmark.project import Project, new_project

_MISSIONS = 90
_TERMS = {"role": "defuser", "communication_style": "sync", "is_playing_alone": True, "include_manual": False}
_SUITE = {
    "name": "brief",
    "revision": 1,
    "modality": ["vision", "language"],
    "missions_path": "missions/brief",
    "manual_rule_seed": 1,
    "defuser_protocol": _TERMS,
    "expert_protocol": None,
    "matchup": {"pairing_type": "no_expert"},
}


def tenfold(options: Options) -> Iterator[Finding]:
    attempts = 1 if options.small else 50
    few, many = _campaign(options, attempts), _campaign(options, 10 * attempts)
    sizes = f"{10 * attempts * _MISSIONS:,} / {attempts * _MISSIONS:,} games"
    for name in ("planning", "resume", "results"):
        detail = f"s: {many[name].seconds:.1f} and {few[name].seconds:.1f}"
        yield Finding(f"Time of {name}, {sizes}", many[name].seconds / few[name].seconds, "<=", 12, detail)
    play = many["play"]
    middle = play.began_at + play.seconds / 2
    early, late = play.peak_between(end=middle), play.peak_between(middle)
    detail = (
        f"GB: {late:.2f} and {early:.2f}, over {play.seconds:.0f} s; {few['play'].peak_between():.2f} for the fewer"
    )
    yield Finding("Peak PSS, second half of the run / first", late / early, "<=", 1.1, detail)


def _campaign(options: Options, attempts: int) -> dict[str, Usage]:
    manifest = {"suites": ["brief"], "players": ["reference"], "rooms": 16, "attempts_per_mission": attempts}
    with new_project(options) as project:
        _freeze_brief_suite(project)
        return {
            "planning": project.run("--dry-run", **manifest),
            "play": project.run(**manifest),
            "resume": project.run(**manifest),
            "results": project.command("results", "run"),
        }


def _freeze_brief_suite(project: Project) -> None:
    """Games of two turns, so that all of them can really be played."""
    for seed in range(_MISSIONS):
        module = MODULE_IDS[seed % len(MODULE_IDS)]
        mission = KtaneMissionSpec(seed=seed, time_limit=6, components=[module], optional_widgets=2)
        project.write(f"missions/brief/{seed}.json", mission.model_dump_json())
    defaults = [{"/manual@suite.manual_profile": "vanilla"}, "_self_"]
    project.write("configs/suites/brief.yaml", {"defaults": defaults, "suite": _SUITE})
    project.command("suite", "freeze")

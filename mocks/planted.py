"""Play games with planted mistakes, and set the blame scorer's verdicts against what was planted."""

from collections import defaultdict
from dataclasses import dataclass

import gptnt_ray
from gptnt_ray.scoring.blame import CAUSES
from mocks.projects import cli, stored_run, write, write_suite

PLANTED = {
    "none": None,
    "corrects-itself": None,
    "claims-success": None,
    "misdescribes": "misdescribed",
    "misadvises": "misadvised",
    "guesses": "advised_too_soon",
    "assumes-edges": "advised_too_soon",
    "disobeys": "not_followed",
    "idles": "not_followed",
    "acts-alone": "acted_alone",
    "says-too-little": "not_described",
    "withholds": "not_advised",
}
"""The cause that each player's strikes and timeouts should be given."""
NO_BLAME = ("unclear", "too_slow", "not_judged")


def play(folder, missions, mistakes, style="sync", rule_seed=1, **keys):
    """Store a game of each mission for each mistake."""
    for mistake in mistakes:
        capabilities = {"player_name": mistake, "thinking_method": "thinking-out-loud", "structured_output_mode": None}
        capabilities["usage_limits"] = {"input_tokens_limit": None, "output_tokens_limit": None}
        profile = {
            "identity": {"display_name": mistake, "organisation": "Tests", "is_os_model": True, "url": None},
            "capabilities": capabilities | {"interaction_location_method": "set-of-marks"},
            "script": {"_target_": "mocks.mistakes.MistakenPlayer", "mistake": mistake},
        }
        write(f"configs/player/{mistake}.yaml", profile)
    terms, missions = {"communication_style": style}, [m.model_copy(update={"rule_seed": rule_seed}) for m in missions]
    write_suite(missions, name=folder, defuser=terms, expert=terms, rule_seed=rule_seed)
    assert cli("suite", "freeze").exit_code == 0
    return stored_run(folder, suites=[folder], players=list(mistakes), only=None, **keys)


@dataclass(frozen=True)
class Verdict:
    game_id: str
    mistake: str
    modules: str
    won: bool
    causes: list[str]
    """Of its strikes and then its timeout."""
    scores: dict[str, float | None]

    @property
    def is_named(self):
        """Whether the first strike, or else the timeout, is put down to the planted mistake."""
        return self.causes[0] == PLANTED[self.mistake]

    @property
    def false_blames(self):
        return [cause for cause in self.causes if cause not in (PLANTED[self.mistake], *NO_BLAME)]


def verdicts(folder):
    tables, by_game = gptnt_ray.load(folder), defaultdict(list)
    for row in tables.scores.collect().to_dicts():
        by_game[row["game_id"]].append(row | {"name": row["scorer"].removeprefix("blame.")})
    for game in tables.games.collect().to_dicts():
        rows = by_game[game["game_id"]]
        assert rows, f"The judge left {game['game_id'][:8]} unscored, so there is no figure to give."
        scores = {row["name"]: row["value"] for row in rows if row["step"] is None}
        causes = [row["name"] for row in rows if row["name"] in CAUSES and row["step"] is not None]
        causes += [name for name in CAUSES if scores[name] > causes.count(name)]
        won = game["outcome"] == "solved"
        assert len(causes) == game["strikes"] + (game["outcome"] == "timeout")
        yield Verdict(game["game_id"], game["defuser"], "+".join(game["modules"]), won, causes, scores)

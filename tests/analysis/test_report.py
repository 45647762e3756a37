from html.parser import HTMLParser
from pathlib import Path

import pytest

from gptnt_ray.episode.events import Failure
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.results.diagnosis import LOSS_REASONS
from mocks.projects import cli, freeze_suite, stored_run
from tests.support.studies import played, rows_of, store


class Words(HTMLParser):
    """The text of a page, piece by piece, under each of its third-level headings."""

    def __init__(self, path):
        super().__init__()
        self.under, self._heading = {}, ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_data(self, data):
        if self.lasttag == "h3":
            self._heading = data
        elif data.strip():
            self.under.setdefault(self._heading, []).append(data)


def report_of(*directories):
    assert cli("report", *directories).stdout == "report.html\n"
    return Words("report.html").under


@pytest.mark.slow
def test_the_report_ranks_setups_and_draws_pairings_and_costs():
    priced, unpriced = {"input_tokens": 900, "cost_usd": 0.25}, {"input_tokens": 4000}
    pairs = [played("W T T .", "a", "a", usage=priced), played("W W W X", "a", "b", usage=priced, privileged=True)]
    pairs += [played("T T T T", "b", "a", usage=unpriced), played("W W X T", "b", "b", usage=unpriced)]
    under = report_of(store("run", *pairs, played(".", "c", None, condition="brief")))
    ranks = ["1. a + b*", "2. b with itself", "3. a with itself", "4. b + a", "c alone (brief)"]
    assert [text for text in under["Leaderboard"] if text in ranks] == ranks
    assert {"33.3% (6.1-79.2), 1/3", "owed 1", "No games"} <= set(under["Leaderboard"])
    assert {"75.0%*", "30.1-95.4", "Rating"} <= set(under["Pairings"])
    assert {"US dollars for one game", "Tokens for one game"} <= set(under["Cost against success"])
    assert under["Cost against success"][0].endswith("Unknown for: 2. b with itself; 4. b + a.")
    assert {"strikeout 1", "timeout 4", "solved 3"} <= set(under["Why games were lost"])
    assert "Simulated games. These are not GPTNT leaderboard results." in under[""]


@pytest.mark.slow
def test_the_report_gives_the_reasons_and_chance_rates_that_why_gives():
    freeze_suite([KtaneMissionSpec(seed=1, time_limit=9, components=["Wires"], optional_widgets=1)])
    stored_run(suites=["mine"], players=["reference"], only={})
    [why], under = rows_of("why", "run"), report_of("run")
    [reason], [module] = why["loss_reasons"], why["modules"]
    assert {LOSS_REASONS[reason], "Wasted turns"} <= set(under["Why games were lost"])
    assert module["chance_rate"] > 0
    assert {"0/1", f"({module['chance_rate']:.0%})", f"{module['chance_rate']:.1%}"} <= set(under["Modules"])


@pytest.mark.slow
def test_a_leaderboard_says_when_its_setups_played_different_missions():
    def is_warned(folder, *missions):
        store(folder, *(played(words, name, None) for words, name in zip(missions, "abc", strict=False)))
        return any("did not all begin the same missions" in text for text in report_of(folder)[""])

    assert (is_warned("unlike", "W", "W T T"), is_warned("alike", "W T", "WT TE", ". .")) == (True, False)


@pytest.mark.slow
def test_the_report_draws_ranges_while_games_are_unfinished():
    usage = {"input_tokens": 900, "cost_usd": 0.25}
    wins = {"aa": "W W U U", "ab": "W w T T", "ba": "U U U E", "bb": "W T T T"}
    under = report_of(store("run", *(played(words, *pair, usage=usage) for pair, words in wins.items())))
    assert "Setups: 4. Finished games: 10. Unfinished: 5. Errors: 1. Restarted: 1. Owed: 6." in " ".join(under[""])
    assert {"50.0-100.0% (15.0-100.0), 2-4/4", "unfinished 2, owed 2", "restarted 1"} <= set(under["Leaderboard"])
    assert {"50.0-100.0%", "0.0-100.0%", "12.5-62.5%"} <= set(under["Pairings"])
    assert {"2-4/4", "0-4/4"} <= set(under["Modules"])
    assert {"unfinished 3", "error 1"} <= set(under["Why games were lost"])
    assert not any(text.startswith("100.0%") for texts in under.values() for text in texts)


def test_players_on_unlike_clocks_are_not_ranked_together():
    slow, quick = played("W W", "a", None, clock="tokens"), played("W T", "b", None, clock="tokens")
    slow[0].ingredients["latency"] = {"fixed_s": 9}
    under = report_of(store("run", slow, quick, played("T T", "c", None, clock="model")))
    assert {"1. a alone", "1. b alone", "1. c alone"} <= set(under["Leaderboard"])
    assert cli("results", "run").stdout.split()[:4] == ["Suite", "Defuser", "Expert", "Clock"]


def test_equal_rates_share_a_rank_in_every_section():
    wins = {"a": "W W W", "b": "W T T", "c": "WT TW TT", "d": "T X W", "e": "T T T", "f": ". . ."}
    usage = {"input_tokens": 900, "cost_usd": 0.25}
    under = report_of(store("run", *(played(words, name, None, usage=usage) for name, words in wins.items())))
    ranks = ["1. a alone", "2. b alone", "2. c alone", "2. d alone", "5. e alone"]
    assert [text for text in under["Leaderboard"] if text.endswith("alone")] == [*ranks, "f alone"]
    for section in ("Modules", "Cost against success", "Why games were lost"):
        assert list(dict.fromkeys(text for text in under[section] if text.endswith("alone"))) == ranks


def test_ablations_that_would_look_alike_are_told_apart():
    ablated = [played("W", condition="blind", ablation="text-view", prompts=prompts) for prompts in ("old", "new")]
    slow = [played("T", style="async"), played("W", style="async", condition="blind", ablation="text-view")]
    normal = played("T")
    under = report_of(store("run", normal, *ablated, *slow))
    first, second = (
        f"a with a: mine@1, simulator, step clock [{each[0].setup.setup_id[:6]}]" for each in (normal, slow[0])
    )
    assert {f"text-view (blind) [{planned.setup.setup_id[:6]}]" for planned, _ in ablated} <= set(under[first])
    assert "text-view (blind)" in under[second]


def test_causes_of_errors_that_differ_only_at_the_end_are_shown_whole():
    planned, games = played("E E")
    causes = [f"{'The provider refused. ' * 20}Code {code}." for code in (1, 2)]
    for game, cause in zip(games, causes, strict=True):
        game.plays[0] = game.plays[0].model_copy(update={"failure": Failure(message=cause, remedy="retry")})
    assert set(causes) <= set(report_of(store("run", (planned, games)))["Leaderboard"])


def test_every_reason_for_a_loss_is_drawn():
    from gptnt_ray.analysis.report.suites import _COLOURS

    assert _COLOURS.keys() >= LOSS_REASONS.keys()


@pytest.mark.parametrize(("missions", "shown"), [(". .", "No games"), ("E .", "0.0-100.0%"), ("U U", "0.0-100.0%")])
def test_a_run_with_nothing_finished_yet_has_no_rate(missions, shown):
    store("run", played(missions))
    assert [(row["rate"], row["owed"]) for row in rows_of("results", "run", "--pass-at", 2)] == [(None, 2)]
    assert all(row["rate"] is None for row in rows_of("results", "run", "--by", "module"))
    assert any(text.startswith(shown) for text in report_of("run")["Leaderboard"])
    assert cli("compare", "run").exit_code == cli("compare", "run", "--ratings").exit_code == 2

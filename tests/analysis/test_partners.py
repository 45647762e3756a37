"""Partner profiles: their figures, what is never pooled, freezing, summaries and the file."""

import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gptnt_ray import InputError
from gptnt_ray.episode.events import Step
from gptnt_ray.experiments.partner_profile import LONGEST_SUMMARY, read_partner_profile
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.runner.partners import freeze_partner
from mocks.projects import KEY, cli, games_in, write, write_player
from mocks.provider import Fault, Text, cuts_wires_234
from tests.support.games import short_run
from tests.support.shared import ROOT
from tests.support.studies import HOSTILE, played, rows_of, store

SAMPLE = ROOT / "tests/stored/partner-version-1.json"
_UNUSED = dict.fromkeys(("action", "location", "x", "y", "thoughts", "raw_output", "cost_usd", "state")) | {
    **dict.fromkeys(("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens"), 0),
    **dict.fromkeys(("observed_at", "turns_dropped", "model_seconds", "harness_seconds"), 0),
}


def turn(at, message=None, *errors, role="defuser", **fields):
    kind = "send_message" if message else "do_nothing"
    usual = {"kind": kind, "is_reflection": False, "too_late": False, **_UNUSED}
    return {**usual, "role": role, "game_time": at, "message": message, "errors": errors, **fields}


def talking(setup, *scripts):
    """The setup's games, each with these turns."""
    for game, script in zip(setup[1], scripts, strict=True):
        game.plays[-1].steps = [Step(step=number, **each) for number, each in enumerate(script, 1)]
    return setup


def two_games():
    won = [
        turn(2, "three wires here"),
        turn(3, "Cut the second wire now.", role="expert"),
        turn(6, kind="interact_game"),
        turn(7, "one two three four five six", is_reflection=True),
    ]
    lost = [
        turn(1, None, "action_parsing_failed"),
        turn(2, None, "guardrail_violation"),
        turn(9, "help", "reasoning_absent"),
        turn(14),
        turn(14, "a b  c\nd e f g h", too_late=True),
    ]
    return talking(played("W X .", "a", "b", modules=("Venn", "Wires", "Wires"), clock="model"), won, lost)


def refusal(*arguments, status=2):
    result = cli("partners", *arguments)
    assert result.exit_code == status, result.output
    return result.stderr


def mission(seed, *modules, rule_seed=1):
    return KtaneMissionSpec(seed=seed, rule_seed=rule_seed, time_limit=99, components=modules, optional_widgets=2)


def test_no_profile_is_made_of_only_the_games_that_finished():
    store("run", played("W T", "a", "b"), played("U U E", "c", "a", condition="careful"))
    for command in ("show", "freeze"):
        assert "of a's games, 2 are unfinished and 1 failed" in refusal(command, "a", "run")
    assert not Path("partners").exists()
    assert rows_of("partners", "show", "b", "run")["expert"]["games"] == 2
    assert rows_of("partners", "show", "a", "run", "--only", "defuser=a")["defuser"]["games"] == 2
    store("later", played("T T T", "c", "a", condition="careful"))
    assert rows_of("partners", "show", "a", "run", "later", "--only", "careful")["expert"]["games"] == 3


def test_the_figures_are_those_counted_from_the_script():
    profile = freeze_partner("a", store("run", two_games()))
    assert profile.expert is None
    assert profile.prompt_text("expert") is None
    assert profile.defuser.model_dump(mode="json") == {
        "games": 2,
        "solved": 1,
        "teammates": ["b"],
        "turns": 6,
        "waits": 1,
        "format_errors": 2,
        "messages": 3,
        "median_words": 3,  # of 1, 3 and 8
        "timed_turns": 5,
        "median_seconds": 4,  # of 2, 4, 1, 7 and 5
        "modules": [
            {"module": "Venn", "dealt": 2, "solved": 2, "strikes": 0},
            {"module": "Wires", "dealt": 4, "solved": 3, "strikes": 3},
        ],
    }
    assert profile.defuser.format_errors == games_in("run")["format_errors"].sum()
    assert [each.seed for each in profile.missions] == [0, 1]
    assert read_partner_profile("a") == profile
    expert = freeze_partner("b", "run").expert
    assert (expert.games, expert.turns, expert.median_words, expert.median_seconds) == (2, 1, 5, 3)


@pytest.mark.slow
def test_a_played_game_gives_both_roles_and_the_declared_pace(provider):
    clock = {"kind": "tokens", "fixed_s": 2, "input_token_s": 0, "output_token_s": 0}
    short_run(provider, cuts_wires_234(), style="async", clock=clock)
    profile = freeze_partner("mock", "run")
    defuser, expert = profile.defuser, profile.expert
    assert (defuser.solved, defuser.turns, defuser.messages) == (1, 2, 0)
    assert (defuser.timed_turns, defuser.median_seconds) == (2, 2.25)  # 2 s, then 2 s and the pause of 0.5 s
    assert (expert.messages, expert.median_words) == (2, 4)
    assert profile.overlap([mission(234, "Wires")]) == 1


def test_sync_play_has_no_time_and_is_kept_apart_from_real_time():
    store("run", two_games(), talking(played("W", "a", "b"), [turn(3, "Hello."), turn(6)]))
    assert "--only clock=step" in refusal("freeze", "a", "run")
    profile = freeze_partner("a", "run", only="clock=step")
    assert (profile.defuser.turns, profile.defuser.timed_turns, profile.defuser.median_seconds) == (2, 0, None)
    assert "second" not in profile.prompt_text("defuser")


def test_a_copy_counts_once_and_a_game_played_again_counts_again():
    once = freeze_partner("a", store("run", two_games()))
    shutil.copytree("run", "copy")
    assert freeze_partner("a", "copy", "run", "run", name="same") == once
    assert Path("partners/same.json").read_bytes() == Path("partners/a.json").read_bytes()
    twice = freeze_partner("a", "run", "copy", store("again", two_games()), name="twice")
    assert (twice.defuser.games, twice.defuser.turns, twice.defuser.median_seconds) == (4, 12, 4)
    assert twice.missions == once.missions


def test_an_old_run_folder_is_read_without_its_fork():
    profile = freeze_partner("reference", ROOT / "tests/stored/version-1")
    assert (profile.defuser.games, profile.defuser.turns) == (1, games_in(ROOT / "tests/stored/version-1")["turns"][0])


def test_teammates_and_suites_are_pooled_and_solo_games_are_left_out():
    store("run", played("W T", "a", "b"), played("W", "a", "c", suite="other"), played("W W W", "a", None))
    figures = freeze_partner("a", "run").defuser
    assert (figures.games, figures.solved, figures.teammates) == (3, 2, ("b", "c"))
    listed = [(row["player"], row["role"], row["games"]) for row in rows_of("partners", "list", "run")]
    assert listed == [("a", "defuser", 3), ("b", "expert", 2), ("c", "expert", 1)]
    assert "Solo games" in refusal("freeze", "a", store("solo", played("W", "a", None)))


def _changed(setup, column=None, **ingredients):
    planned, games = setup
    planned.ingredients["defuser"] |= ingredients
    for each in (planned, *games) if column else ():
        setattr(each.setup, column, "another")
    return setup


@pytest.mark.parametrize(
    ("trait", "other"),
    [
        ("condition", played("W W W", "a", "b", condition="be careful")),
        ("clock", played("W W W", "a", "b", clock="model")),
        ("backend", played("W W W", "a", "b", backend="ktane")),
        ("defuser.prompts", played("W W W", "a", "b", prompts="mine")),
        ("model", _changed(played("W W W", "a", "d"), "defuser_model")),
        ("fingerprint", _changed(played("W W W", "a", "d"), "defuser_fingerprint")),
        ("weights", _changed(played("W W W", "a", "d"), weights="tuned")),
        ("defuser.newer", _changed(played("W W W", "a", "d"), newer="setting")),
    ],
)
def test_unlike_players_are_refused_with_choices_that_work(trait, other):
    store("run", played("T", "a", "b"), played("T", "a", "c"), other)
    problem, *choices = refusal("freeze", "a", "run").splitlines()
    assert f"differ in {trait}," in problem
    assert not Path("partners").exists()
    selectors = [line.split("--only ")[1].split("  (")[0].strip("'") for line in choices]
    chosen = [rows_of("partners", "show", "a", "run", "--only", each)["defuser"] for each in selectors]
    assert sorted((each["games"], each["solved"]) for each in chosen) == [(2, 0), (3, 3)]
    assert sorted(row["games"] for row in rows_of("partners", "list", "run") if row["player"] == "a") == [2, 3]


def test_one_role_in_sync_and_the_other_in_real_time_are_not_one_profile():
    store("run", played("W", "a", "b"), played("W", "b", "a", clock="wall"))
    assert "--only clock=wall" in refusal("freeze", "a", "run")


def test_a_frozen_profile_is_never_overwritten():
    store("run", played("W T"))
    first = rows_of("partners", "freeze", "a", "run")
    frozen = Path("partners/a.json").read_bytes()
    assert rows_of("partners", "freeze", "a", "run") == rows_of("partners", "show", "a") == first == json.loads(frozen)
    assert "other content (defuser, expert, missions)" in refusal("freeze", "a", store("more", played("W T W")))
    assert Path("partners/a.json").read_bytes() == frozen
    (row,) = rows_of("partners", "list")
    assert (row["name"], row["defuser_games"], row["expert_games"], row["summary_by"]) == ("a", 2, 2, None)
    notes = write("partners/notes.json", "my notes")
    assert "left as it is" in refusal("freeze", "a", "run", "--name", "notes")
    assert notes.read_text() == "my notes"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("freeze", "aa", "run"), "unknown partner 'aa'. Did you mean 'a'?"),
        (("freeze", "a", "."), "Did you mean run?"),
        (("freeze", "a", "run", "--only", "clock=wall"), "unknown clock 'wall'"),
        (("freeze", "a", "run", "--only", "setup="), "unknown setup ''"),
        (("freeze", "a", "run", "--name", "../a"), "cannot name a profile"),
        (("freeze", "a", "run", "--name", "a.json"), "cannot name a profile"),
        (("freeze", "a", "run", "--name", ""), "cannot name a profile"),
        (("freeze", "a", "run", "--summary-by", "reference"), "A summary needs a model"),
        (("list", "--only", "a"), "at least one run folder"),
        (("show", "a"), "gptnt-ray partners freeze"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(arguments, cause):
    store("run", played("W"))
    assert cause in refusal(*arguments)
    assert not Path("partners").exists()


def test_a_summary_is_one_bounded_request_and_is_not_paid_for_twice(provider):
    write_player(provider)
    chatter = [turn(n, f"note {n} " + "long " * 500) for n in range(100)]
    store("run", talking(played("W"), [*chatter, turn(1, "Cut the second wire.", role="expert")]))
    provider.answer = lambda request: Text(f'<thought>Hm.</thought>Wordy.\n\nSays "cut the second wire". {HOSTILE[1]}')
    result = cli("partners", "freeze", "a", "run", "--summary-by", "mock")
    profile, (request,) = read_partner_profile("a"), provider.requests
    assert "They took 100 turns" in request.text
    assert (request.text.count("defuser: "), request.text.count("expert: ")) == (39, 1)
    assert len(request.text) < 20_000
    assert dict(profile.summary) == {
        "text": 'Wordy. Says "[...]". \\x1b[2Jwiped\\x9b',
        "player": "mock",
        "model": "mock",
        "messages": 40,
    }
    assert profile.prompt_text("expert").endswith(profile.summary.text)
    assert profile.summary.text in result.stdout
    assert freeze_partner("a", "run", summary_by="mock") == profile
    assert "other content (summary)" in refusal("freeze", "a", "run")
    assert "other content" in refusal("freeze", "a", store("more", played("W W")), "--summary-by", "mock")
    assert len(provider.requests) == 1


def test_a_long_summary_is_cut_also_inside_a_running_loop(provider):
    write_player(provider)
    provider.answer = lambda request: Text("字" * 5000)

    async def notebook_cell():
        return freeze_partner("a", store("run", played("W")), summary_by="mock")

    assert asyncio.run(notebook_cell()).summary.text == "字" * (LONGEST_SUMMARY - 3) + "..."


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Fault(401, f"{KEY} is wrong"), "the key was refused"),
        (Fault(500), "The server is unwell"),
        (Text("They are", finish="length"), "cut off"),
        (Text("They are", finish="content_filter"), "blocked by the provider"),
        (Text(" "), "no text"),
    ],
)
def test_a_failed_summary_freezes_nothing_and_shows_no_key(provider, answer, cause):
    write_player(provider)
    provider.answer = lambda request: answer
    message = refusal("freeze", "a", store("run", played("W")), "--summary-by", "mock", status=1)
    assert cause in message
    assert KEY not in message
    assert len(provider.requests) == 1
    assert not Path("partners").exists()


def test_names_stay_text_in_the_terminal():
    store("run", played("W", HOSTILE[1], HOSTILE[1]))
    for arguments in (("list", "run"), ("freeze", HOSTILE[1], "run", "--name", "x"), ("show", "x"), ("list",)):
        assert "\\x1b[2Jwiped\\x9b" in cli("partners", *arguments).stdout


def test_version_1_opens_and_gives_the_same_words():
    assert read_partner_profile(SAMPLE).prompt_text("defuser") == (
        "Your partner was the Defuser in 2 earlier games, played in real time, and the team won 1. "
        "They took 6 turns, or 3 a game: they sent a message in 3 and chose to wait in 1. "
        "Their reply broke the format in 2 of those turns. "
        "The median time from one turn to their next was 4 seconds, over 5 turns. "
        "Their median message had 3 words, over 3 messages. "
        "The team's record by module: Complicated Wires, 2 of 2 solved with 0 strikes; "
        "Wires, 3 of 4 solved with 3 strikes. Small counts say little, and this game may go differently. "
        "A model that read the figures and 3 of your partner's messages described them so: Brief, and asks for help."
    )


def test_overlap_goes_by_seed_and_modules_alone():
    same = [mission(0, "Wires", "Venn", "Wires"), mission(0, "Venn", "Wires", "Wires", rule_seed=1764)]
    others = [mission(0, "Venn", "Wires"), mission(2, "Venn", "Wires", "Wires")]
    overlap = read_partner_profile(SAMPLE).overlap
    assert (overlap(same), overlap(others), overlap([*same, mission(1, "Venn", "Wires", "Wires")])) == (1, 0, 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_profile(encoding):
    Path("partners").mkdir()
    Path("partners/zoe\u0308.json").write_text(SAMPLE.read_text(), encoding, newline="\r\n")
    assert read_partner_profile("zo\xeb") == read_partner_profile(SAMPLE)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": 1', '"format_version": 2, "new": 1', "format version 2, from a newer release. Upgrade"),
        ('"format_version": 1,', "", "not a partner profile"),
        ('"format_version": 1', '"format_version": "1"', "a number without quotes"),
        ('"median_words": 3.0', '"median_words": null', "median_words must be null if messages is 0"),
        ('"waits"', '"wait"', "Did you mean 'waits'"),
        ('"turns": 6', '"turns": 4', r"timed_turns \(5\) is more than turns \(4\)"),
        ('"games": 2', '"games": 0', "defuser.games"),
        ('"games": 2,', '"games": 2', "broken JSON"),
    ],
)
def test_a_bad_file_names_its_cause(old, new, cause):
    write("partners/a.json", SAMPLE.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_partner_profile("a")


@pytest.mark.slow
def test_reading_a_profile_loads_no_heavy_library():
    code = "import sys, gptnt_ray.experiments.partner_profile; print({'polars', 'pydantic_ai'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"

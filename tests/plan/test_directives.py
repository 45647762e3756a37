"""Plain-language instructions, and how the scripted player obeys them."""

import json
from pathlib import Path

import pytest

from gptnt_ray import Directives, InputError, Player, play
from gptnt_ray.experiments.directives import read_by_keywords
from gptnt_ray.experiments.manifest_file import read_manifest
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.plan.plan import make_plan
from mocks.projects import KEY, cli, write_manifest, write_player
from mocks.provider import Fault, Text

EVERY_MODULE = f"{'-'.join(MODULE_IDS)}-11"


@pytest.mark.parametrize(
    ("text", "settings", "not_understood"),
    [
        (
            "check the edges first, read back before cutting, be brief",
            {"edges_first": True, "read_back": "cuts", "brief": True},
            (),
        ),
        ("Don\u2019t check the edges.\r\nNever guess!", {"edges_first": False, "guess": False}, ()),
        ("Don't forget to check the edges", {"edges_first": True}, ()),
        ("Look at the serial number only when asked", {"edges_first": False}, ()),
        ("Do not skip the edges", {"edges_first": True}, ()),
        ("Before you cut a wire confirm it", {"read_back": "cuts"}, ()),
        ("- Always read instructions back\n- keep it SHORT", {"read_back": "always", "brief": True}, ()),
        ("No read-backs. Be careless", {"read_back": "never", "guess": True}, ()),
        ("Start with the complicated wires", {"start_with": "Venn"}, ()),
        ("Do the maze first and hum a tune", {"start_with": "Maze"}, ("hum a tune",)),
        ("Do not do the maze first", {}, ("Do not do the maze first",)),
        ("Read the manual's Who's on First page", {}, ("Read the manual's Who's on First page",)),
        ("速くしてください。", {}, ("速くしてください。",)),
    ],
)
def test_keywords(text, settings, not_understood):
    reading = read_by_keywords(text)
    assert (reading.directives.model_dump(exclude_unset=True), reading.not_understood) == (settings, not_understood)


def played(mission, instructions, **terms):
    player = Player.create(instructions=instructions)
    return play(mission, player, player, **terms)


def messages(game):
    return [step.message for step in game.steps if step.message and not step.is_reflection]


@pytest.mark.slow
def test_a_brief_pair_makes_the_same_moves_in_fewer_words():
    stock, brief = play(EVERY_MODULE), played(EVERY_MODULE, "Be brief.")
    assert [(step.action, step.location) for step in brief.steps] == [(s.action, s.location) for s in stock.steps]
    assert len("".join(messages(brief))) < 0.8 * len("".join(messages(stock)))


@pytest.mark.slow
@pytest.mark.parametrize("style", ["sync", "async"])
def test_every_careful_directive_at_once_still_wins_every_module(style):
    game = played(EVERY_MODULE, "Skip the edges, read everything back, be brief, do the maze first.", style=style)
    assert (game.outcome, game.strikes) == ("solved", 0)
    assert messages(game)[0].startswith("A maze has rings")


def test_a_read_back_comes_before_a_cut_and_only_there():
    game = played("Keypad-Wires-3", "Read back before cutting.")
    [read_back] = [text for text in messages(game) if text.startswith("Reading back")]
    assert '"Cut the ' in read_back
    assert messages(game)[messages(game).index(read_back) + 1] == "That is right."


def test_a_read_back_mends_advice_that_was_misheard():
    class GarblesOnce:
        is_spent = False

        def speak(self, message, situation):
            was_spent, self.is_spent = self.is_spent, True
            return message if was_spent else message.replace("fourth", "first")

    expert = Player.create(speaker=GarblesOnce)
    assert play("Wires-234", Player.create(), expert).strikes == 1
    assert play("Wires-234", Player.create(directives=Directives(read_back="cuts")), expert).strikes == 0


def test_edges_that_are_put_off_are_read_only_when_the_expert_asks():
    def sides(game):
        return {step.state["bombSide"] for step in game.steps if step.state}

    keypad, simon = (played(f"{name}-234", "Skip the edges.") for name in ("Keypad", "Simon"))
    assert (keypad.outcome, simon.outcome) == ("solved", "solved")
    assert sides(keypad) <= {"front", "back"}
    assert sides(simon) >= {"left", "right", "top", "bottom"}


def test_what_is_not_understood_draws_a_warning():
    with pytest.warns(UserWarning, match="does not understand 'whistle'"):
        played("Wires-234", "Be brief and whistle.")


@pytest.mark.slow
def test_a_model_reads_the_instructions_once_and_the_run_folder_keeps_its_reading(provider):
    write_player(provider)
    reading = {"directives": {"read_back": "always"}, "not_understood": ["Smile"]}
    provider.answer = lambda request: Text(json.dumps(reading))
    conditions = {"stock": {}, "parrot": {"instructions": "Be a parrot. Smile."}}
    manifest = write_manifest(players=["reference"], conditions=conditions, directives_model="mock")
    assert "Until then keywords are used" in cli("run", manifest, "--dry-run").stderr
    assert not provider.requests

    first = make_plan(read_manifest(manifest), folder=Path("run"), may_ask=True)
    reading["directives"] = {"guess": True}
    again = make_plan(read_manifest(manifest), folder=Path("run"), may_ask=True)
    assert (len(provider.requests), again.games) == (1, first.games)
    assert "Be a parrot." in provider.requests[0].newest
    assert [*again.resolved.values()][1].ingredients["defuser"]["directives"] == {"read_back": "always"}
    assert list(again.notes()) == ["The scripted player does not understand 'Smile', and ignores it."]

    provider.answer = lambda request: Fault(401, f"Bad key {KEY}.")
    with pytest.raises(InputError, match=r"could not read the instructions: the key was refused.*\[hidden\]"):
        make_plan(read_manifest(manifest), folder=Path("other"), may_ask=True)

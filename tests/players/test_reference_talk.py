"""What `reference` makes of ordinary English, in both roles."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.players.reference.modules.symbols import described
from gptnt_ray.players.reference.skills import SKILLS, Skill
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.rule_set import rule_set
from tests.players import wordings
from tests.players.talk import Defuser, command, expert_answers, script

ORDER = re.compile(r'Cut|Press|Tap|Hold it|Let go|Stage|Spell|The word|Answer|Leave|If "')


@pytest.mark.parametrize(("module", "advice"), wordings.DESCRIPTIONS)
def test_the_expert_reads_descriptions(module, advice):
    for wording in wordings.DESCRIPTIONS[module, advice]:
        assert advice in expert_answers(f"{wordings.EDGES} {wording}")[-1], wording


@pytest.mark.parametrize(("subject", "advice"), wordings.EDGE_ANSWERS)
def test_the_expert_reads_the_edges(subject, advice):
    for wording in wordings.EDGE_ANSWERS[subject, advice]:
        assert advice in expert_answers(wording)[-1], wording


def test_the_expert_asks_about_what_is_left_open():
    unclear = [f"{wordings.EDGES} {wording}" for wording in wordings.UNCLEAR_DESCRIPTIONS]
    for wording in [*unclear, *wordings.UNCLEAR_EDGE_ANSWERS]:
        assert all(answer and not ORDER.match(answer) for answer in expert_answers(wording)), wording


def test_the_expert_asks_only_for_edges_that_change_the_answer():
    assert expert_answers("yellow button, it says press | 1") == [
        'How many batteries are on all four edges together? Say a number, like "2".',
        "Hold it down, and tell me the colour of the strip beside it.",
    ]
    assert expert_answers("blue button, it says abort")[0].startswith("Hold it down")


def test_the_expert_knows_every_symbol_by_everyday_words():
    assert set(wordings.SYMBOLS) == set(rule_set(1).keypad.symbols.values())
    columns = [
        (seed, [rule_set(seed).keypad.symbols[name] for name in column])
        for seed in (1, 1764)
        for column in rule_set(seed).keypad.columns
    ]
    for symbol, descriptions in wordings.SYMBOLS.items():
        seed, column = next(each for each in columns if symbol in each[1])
        first, *others = [each for each in column if each != symbol][-3:]
        for description in [*descriptions, "the " + described(symbol)[3:-1]]:
            reply = script("expert", seed).reply([f"keypad: {first}, {description}, {', '.join(others)}"], None)
            in_order = [each for each in column if each in (symbol, first, *others)]
            assert re.findall(r"(\S) \(", command(reply)["message"]) == in_order, description
            assert command(reply)["message"].startswith("Press")


def test_the_expert_follows_a_change_of_module_and_says_nothing_to_thanks():
    answers = expert_answers(
        "3 wires: black, white, yellow | thanks! | now a blue button that says abort | ok that's solved | "
        "screen 1, keys 4 3 2 1 | I got a strike | screen 3, keys 4 3 2 1"
    )
    assert answers[:3] == ["Cut the second wire.", "", "Hold it down, and tell me the colour of the strip beside it."]
    assert [answer[:25] for answer in answers[4::2]] == ["Stage 1: press the second", "Stage 1: press the third "]


@pytest.mark.parametrize("wrong_guess", ["keypad", "who's on first", "complicated wires", "simon", "password"])
def test_the_expert_offers_a_way_out_of_a_wrongly_guessed_module(wrong_guess):
    _, offer, _, advice = expert_answers(f"{wrong_guess} | no such thing here | start over | blue button, abort")
    assert offer.endswith('say "start over".')
    assert advice.startswith("Hold it down")


def test_the_expert_asks_which_panel_after_a_correction_that_came_after_its_advice():
    *_, question = expert_answers("only red to A and black to C | sorry, that was slow | only red to A and black to A")
    assert question.startswith("Which panel is this?")


def test_the_expert_repeats_no_advice_for_a_module_that_is_solved_or_corrected():
    for wording in ["simon, no strikes, blue | solved", "keypad: ϗ, ¿, C with a dot, Ӭ | sorry, the C is a 6"]:
        advice, answer = expert_answers(f"{wordings.EDGES} {wording}")
        assert ORDER.match(advice), wording
        assert not ORDER.match(answer), wording


def test_the_expert_gathers_the_edges_for_a_users_skill(monkeypatch):
    def advise(message, desk):
        return repr(desk.edgework) if message == "my module" else None

    monkeypatch.setitem(SKILLS, "Mine", Skill(None, advise))
    *questions, advice = expert_answers("my module | ab3cd4 | two | FRK and BOB are lit | just a DVI port | no")
    assert all("?" in question for question in questions)
    assert advice == repr(Edgework("AB3CD4", 2, ("BOB", "FRK"), (("DVI-D",),)))


@pytest.mark.slow
@pytest.mark.parametrize(("module", "parts"), wordings.INSTRUCTIONS)
def test_the_defuser_follows_instructions_or_asks(module, parts):
    for wording in wordings.INSTRUCTIONS[module, parts]:
        defuser = Defuser(module).tell(wording)
        if parts == "SOUND":
            assert defuser.bench.module["isSolved"], wording
        else:
            assert ", ".join(defuser.clicked) == parts, wording
            assert parts or defuser.said[1:], wording


def test_the_defuser_lets_small_talk_pass():
    for module, wording in wordings.SMALL_TALK:
        defuser = Defuser(module).tell(wording)
        assert (defuser.clicked, defuser.said[1:]) == ([], []), wording


@pytest.mark.parametrize(
    ("module", "question", "answer"),
    [
        ("Wires", "how many batteries?", "Batteries: 4."),
        ("Wires", "Is the last digit of the serial number odd", "The serial number is 1F5CM4."),
        ("Wires", "any lit FRK or parallel port?", "Lit indicators: none. Port plates: none."),
        ("Wires", "how many red wires are there?", "Red wires: 2."),
        ("Wires", "What colour is the last one?", "The sixth wire of 6 is blue."),
        ("Simon", "do you have any strikes", "Strikes: 0."),
        ("WhosOnFirst", "what's on the middle left?", 'The middle left key says "YES".'),
        ("BigButton", "what do you see?", "One big blue button says DETONATE."),
    ],
)
def test_the_defuser_answers_questions(module, question, answer):
    assert Defuser(module).tell(question).said[1:] == [answer]


@pytest.mark.parametrize(
    ("wording", "fits"),
    [
        ("let go when there's a 4 anywhere in the timer", lambda timer: "4" in timer),
        ("Release on 7", lambda timer: "7" in timer),
        ("don't let go until the clock shows a five", lambda timer: "5" in timer),
        ("release when the seconds end in 2", lambda timer: timer.endswith("2")),
        ("let go when the two digits of the seconds add up to 3 or 12", lambda t: int(t[-1]) + int(t[-2]) in (3, 12)),
        ("let go when the seconds are between 10 and 20", lambda timer: 10 <= int(timer[-2:]) <= 20),
        ("let go in 4 seconds", None),
        ("don't let go", None),
        ("release when there is no 4", None),
    ],
)
def test_the_defuser_lets_go_at_the_moment_given(wording, fits):
    defuser = Defuser("BigButton").tell("hold it")
    assert "the strip is" in defuser.said[-1]
    timers = []
    for messages in [[wording], *[[]] * 18]:
        timers.append(defuser.bench.observe(with_view=True, with_frames=False).view.timer)
        if defuser.turn(*messages):
            assert [fits(timer) for timer in timers] == [False] * (len(timers) - 1) + [True]
            return
    assert fits is None


def test_the_defuser_stops_when_told_and_goes_on_with_a_route_in_pieces():
    defuser = Defuser("Maze")
    for messages in (["left 2"], ["then left and up"], [], [], ["right 2"], ["no wait, stop!"], []):
        defuser.turn(*messages)
    assert defuser.clicked == ["left arrow"] * 3 + ["up arrow", "right arrow"]
    assert defuser.said[1].startswith("I have stopped. A maze has rings")
    assert "square at row 5 column 3" in defuser.said[1]


@pytest.mark.parametrize("seed", [234, 286, 337, 561])
@pytest.mark.parametrize(
    ("module", "wording"),
    [
        ("Maze", "up 6, down 6, left 6, right 6"),
        ("Keypad", "tl tr bl br"),
        ("Simon", "red means red, blue means blue, green means green, yellow means yellow"),
    ],
)
def test_one_wrong_instruction_costs_at_most_one_strike(module, wording, seed):
    defuser = Defuser(module, seed).tell(wording)
    assert defuser.bench.strikes <= 1
    assert re.match(r"The [a-z ]+ (was a strike|did not work)\.", defuser.said[-1])
    assert module != "Simon" or "Strikes: 1." in defuser.said[-1]


@pytest.mark.slow
@pytest.mark.parametrize("module", MODULE_IDS)
def test_the_defuser_reminds_a_silent_partner_ever_less_often(module):
    defuser = Defuser(module)
    while defuser.bench.game.seconds < 300:
        assert not defuser.turn()
    assert len(defuser.said) == 3


_WORDS = sorted(
    {
        word
        for table in (wordings.DESCRIPTIONS, wordings.INSTRUCTIONS)
        for each in table.values()
        for wording in each
        for word in wording.split()
    }
)
_JUMBLES = st.lists(st.sampled_from(_WORDS), max_size=12).map(" ".join)


@pytest.mark.slow
@given(st.sampled_from(MODULE_IDS), _JUMBLES)
def test_no_jumble_of_known_words_breaks_either_role(module, jumble):
    description = Defuser(module).tell(jumble).said[0]
    assert not any("matches nothing" in answer for answer in expert_answers(f"{description} | {jumble}"))

"""Questions on what changed between two frames, on what is solved, and on strikes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from gptnt_ray.game.actions import GameActionType
from gptnt_ray.game.observation import FRAME_MS
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.scene import FaceScene
from gptnt_ray.simulator.simulator import SLOT_PLACES
from gptnt_ray.simulator.streams import UnityRandom
from gptnt_ray.statics.generated.choices import Case, by_answer, choose
from gptnt_ray.statics.generated.defuser_vqa import picture_item, picture_key
from gptnt_ray.statics.generated.items import Item, Maker, Order, Pool, random_for
from gptnt_ray.statics.generated.modules import TOPICS
from gptnt_ray.statics.generated.plays import Play, Recording, other_modules

_ITEMS_TO_A_POOL = 10
_POOL_SIZE = 40
_LIGHT = "the round light at its top right corner"

_Asked = Iterator[tuple[str, Case[Recording]]]
_Player = Callable[[UnityRandom, RuleSet, str], _Asked]
"""Plays one bomb with a module of this type, and gives each question that can be asked about it, with its answer."""


def _change(random: UnityRandom, rules: RuleSet, module: str) -> _Asked:
    topic = TOPICS[module]
    play = Play(random, rules, [module, *other_modules(random, module, 1 + random.below(2))])
    play.zoom_into(*play.slots_of(module))
    play.work(random.below(1 + topic.most_moves))
    play.wait(random.below(3000))
    play.film()
    if not play.module.can_be_held and random.below(2):
        play.press(play.any_part())
    else:
        play.work(min(1, random.below(4)))
    play.wait(1000 + random.below(3000))
    play.film()
    shown = play.recording()
    before, after = (scene.focus for scene in shown.scenes)
    assert before is not None
    assert after is not None
    changes = list(topic.changes(before.look, after.look))
    if before.lamp == after.lamp == "off" and len(changes) <= 1:
        question = f"Look at {topic.noun}. How does it differ in the second frame from the first?"
        yield question, Case(shown, changes or ["Nothing on it changed"])


def _solved(random: UnityRandom, rules: RuleSet, module: str) -> _Asked:
    play = Play(random, rules, [module, *other_modules(random, module, 3 + random.below(2))])
    own, others = play.slots_of(module), [slot for slot, each in play.bomb.modules.items() if each.name != module]
    solved = own[: random.below(2)] + others[: random.below(2) * random.below(len(others))]
    for slot in solved:
        play.zoom_into(slot)
        play.solve()
    play.do(GameActionType.zoom_out)
    play.film()
    shown = play.recording()
    rule = f"A module is solved if {_LIGHT} is green."
    yield f"{rule} How many modules are solved?", Case(shown, [str(len(solved))])
    states = (
        "It is solved" if own[0] in solved else "It is not solved",
        "at least one other module is solved" if set(solved) - set(own) else "no other module is solved",
    )
    if TOPICS[module].fits_noun(play.bomb.modules[own[0]].look()):
        yield f"{rule} Which is true of {TOPICS[module].noun}?", Case(shown, [", and ".join(states)])
    if solved == own:
        yield f"{rule} Where on the bomb is the solved module?", _place_of(shown, own[0].number)


def _strikes(random: UnityRandom, rules: RuleSet, module: str) -> _Asked:
    play = Play(random, rules, [module, *other_modules(random, module, 3 + random.below(2))])
    [slot] = play.slots_of(module)
    play.zoom_into(slot)
    for _ in range(random.below(play.bomb.mission.num_strikes_allowed)):
        play.earn_strike()
    is_fresh = random.below(2)
    play.do(GameActionType.zoom_out, wait=FRAME_MS if is_fresh else 2000)
    play.film()
    shown = play.recording()
    question = "Each strike is a red cross above the timer's digits. How many strikes does the bomb have?"
    yield question, Case(shown, [str(len(play.bomb.strikes))])
    if _lamps(shown.scenes[0])[slot.number] == "red":
        question = f"A module has just given a strike, so {_LIGHT} is red. Where on the bomb is that module?"
        yield question, _place_of(shown, slot.number)


def _lamps(scene: FaceScene) -> dict[int, str]:
    return {module.slot: module.lamp for module in scene.modules}


def _place_of(shown: Recording, slot: int) -> Case[Recording]:
    return Case(shown, [SLOT_PLACES[slot]], [SLOT_PLACES[taken] for taken in _lamps(shown.scenes[0])])


@lru_cache(maxsize=64)
def _questions(pool: Pool, detect: str, play: _Player) -> dict[str, dict[str, list[Case[Recording]]]]:
    random = random_for(detect, pool.seed, pool.module, pool.number)
    cases = defaultdict(list)
    for _ in range(_POOL_SIZE):
        for question, case in play(random, pool.rules, pool.module):
            cases[question].append(case)
    return {question: by_answer(each) for question, each in cases.items()}


def _item(detect: str, play: _Player, order: Order) -> Item | None:
    questions = _questions(order.pool(_ITEMS_TO_A_POOL), detect, play)
    question = order.question_type(list(questions))
    if (choice := choose(order, questions[question], partial(picture_key, question), refusals=False)) is None:
        return None
    columns = {"options": choice.options, "ground_truth": choice.answer}
    return picture_item(question, choice.about, order.tags(choice.answer, detect=detect), columns)


SPLITS: dict[str, Maker] = {
    "state-change": partial(_item, "state_change", _change),
    "solved": partial(_item, "solved", _solved),
    "strikes": partial(_item, "strikes", _strikes),
}

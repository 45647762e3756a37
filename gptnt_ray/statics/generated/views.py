"""The pictures that the Defuser's questions and orders to click are about."""

from functools import lru_cache

from gptnt_ray.game.actions import GameActionType
from gptnt_ray.game.mission import BLINKING_MODULE_IDS
from gptnt_ray.game.observation import MOST_FRAMES
from gptnt_ray.statics.generated.items import Pool, random_for
from gptnt_ray.statics.generated.modules import TOPICS
from gptnt_ray.statics.generated.plays import Play, Recording, other_modules

ITEMS_TO_A_POOL = 50
_POOL_SIZE = 160
# How many modules of the type the bomb has, and whether the view is zoomed in. A zoom would single out one of two.
_VIEWS = (*[(1, True)] * 9, (0, True), *[(1, False)] * 2, *[(2, False)] * 3, (0, False))


@lru_cache(maxsize=32)
def views(pool: Pool) -> list[Recording]:
    """Record bombs that have one module of the pool's type, and some that have none or two."""
    random = random_for("views", pool.seed, pool.module, pool.number)
    recordings = []
    for number in range(_POOL_SIZE):
        copies, is_zoomed = _VIEWS[number % len(_VIEWS)]
        size = 2 + random.below(2) if is_zoomed else 3 + random.below(3)
        play = Play(random, pool.rules, [pool.module] * copies + other_modules(random, pool.module, size - copies))
        for slot in play.slots_of(pool.module) or list(play.bomb.modules)[:1]:
            play.zoom_into(slot)
            play.work(random.below(1 + TOPICS[play.module.name].most_moves))
        if not is_zoomed:
            play.do(GameActionType.zoom_out)
        play.wait(2000 + random.below(8000))
        play.film(MOST_FRAMES if pool.module in BLINKING_MODULE_IDS else 1)
        shown = play.recording()
        if all(TOPICS[pool.module].fits_noun(film[-1]) for film in shown.films(pool.module).values()):
            recordings.append(shown)
    return recordings

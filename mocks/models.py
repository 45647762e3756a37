"""Mock models, for a Provider's `answer`."""

import random
import zlib

from mocks.provider import WAIT, click, say


def fixed_reply(request):
    """Plays at random, but always gives the same reply to the same request."""
    dice = random.Random(zlib.crc32(request.text.encode() + b"".join(request.images[-1:])))
    if request.is_expert or request.is_reflection:
        return say(f"Try {dice.choice('ABCD')}.")
    return click(dice.choice("ABCD") if request.turn else "A") if dice.random() < 0.9 else WAIT

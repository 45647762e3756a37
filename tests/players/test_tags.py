import random

from gptnt_ray.players.parsing.text import _FLAWLESS, _read_any_tags, read_tags

PIECES = ["", " ", "\n", "\x1c", "a", "Cut it.", "{", "}", '{"a": 1}', "{COMMAND}", ">", "<", "<action>", "</thought>"]


def test_the_quick_reading_of_a_flawless_reply_is_the_full_one():
    draw, quick = random.Random(0), 0
    for _ in range(3000):
        a, b, c, d, e = ("".join(draw.choices(PIECES, [30, 9, 9, *[3] * 3, *[1] * 8], k=2)) for _ in range(5))
        reply = f"{a}<thought>{b}{draw.choice(['Hm', ''])}</thought>{c}<action>{{{d}}}</action>{e}"
        quick += bool(_FLAWLESS.fullmatch(reply))
        assert read_tags(reply) == _read_any_tags(reply)
    assert 200 < quick < 2800

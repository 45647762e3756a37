from gptnt_ray.episode.events import REFLECTION, Answer, Asked
from gptnt_ray.episode.journal import Journal
from gptnt_ray.game.record import TurnRecord, Usage
from gptnt_ray.game.seat import Reply


def test_what_a_reflection_spent_before_a_pause_stays_on_the_bill():
    asked, spent = Asked(role="expert", step=REFLECTION), TurnRecord(discarded=[Usage(cost_usd=1)])
    cut_short = Answer(role="expert", step=REFLECTION, reply=None, record=spent)
    given = Answer(role="expert", step=REFLECTION, reply=Reply("do_nothing", usage=Usage(cost_usd=2)))
    journal = Journal([asked, cut_short, asked, given])
    assert journal.cost_usd == journal.episode.result().cost_usd == 3
    assert [paid.cost_usd for paid in journal.episode.result().abandoned] == [1]

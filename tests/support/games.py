"""Short stored games, played by the mock provider."""

from mocks.projects import freeze_suite, stored_run, write_player
from mocks.provider import WAIT, click, say
from tests.support.bench import mission

SMALL = {"image_dimensions": {"width": 320, "height": 240}}


def follows(*commands, expert=()):
    """Answers with each role's commands in turn, and then waits."""

    def answer(request):
        script = expert if request.is_expert else commands
        return say("Over.") if request.is_reflection else script[request.turn] if request.turn < len(script) else WAIT

    return answer


def short_run(provider, answer, *missions, style="sync", **keys):
    """With no mission given, Wires 234: A zooms in, and D is its answer."""
    provider.answer = answer
    write_player(provider, capabilities=SMALL)
    terms = {"communication_style": style}
    missions = missions or [mission("Wires", time_limit=15)]
    freeze_suite(missions, defuser=terms, expert={**terms, "include_manual": False})
    return stored_run(suites=["mine"], only=None, **keys)


STRIKE_THEN_WIN = (click("A"), click("A"), click("D"))

"""Play a batch under faults, kills and a cap that is raised twice, and check that no game starts over.

    .venv/bin/python -m scripts.chaos [--games 2000] [--keep FOLDER]

The model is a mock whose replies are random and numbered, so a game that started over could not come out the same.
It needs no key and no GPU.
"""

import argparse
import sys
import tempfile
from collections import Counter, deque
from contextlib import chdir, closing
from itertools import cycle, islice
from pathlib import Path
from time import monotonic

from gptnt_ray.game.mission import KtaneMissionSpec
from mocks.projects import freeze_suite, write_manifest, write_player, write_suite
from mocks.provider import Provider
from scripts.chaos.audit import Audit, Check
from scripts.chaos.model import DEADLINE_S, PRICES, RETRIES
from scripts.chaos.storm import BLOWS, Storm

SUITES = {"model": ["sync", "async"], "tokens": ["solo", "async"], "wall": ["async"]}
"""By clock. They are played in this order, into one folder."""
_MISSIONS = 20
_FEWEST_REPLIES_A_GAME, _USD_A_GAME = 8, 0.12
_CAPS = (0.25, 0.6, 100)
"""As shares of what the batch is expected to cost."""
_GAMES_A_BLOW = 100


def _write_suites(count: int) -> None:
    """Write suites whose timers leave about five turns."""

    def missions(seconds: int) -> list[KtaneMissionSpec]:
        terms = {"time_limit": seconds, "optional_widgets": 2, "force_modules_to_front": True}
        return [KtaneMissionSpec(seed=n, components=["Keypad" if n % 2 else "Wires"], **terms) for n in range(count)]

    at_once = {"communication_style": "async"}
    write_suite(missions(15), name="sync")
    write_suite(missions(15), name="solo", pairing="no_expert")
    freeze_suite(missions(3), name="async", defuser=at_once, expert=at_once)


def _play(games: int) -> list[Check]:
    suites = sum(map(len, SUITES.values()))
    missions = min(_MISSIONS, max(1, games // suites))
    attempts = max(1, round(games / suites / missions))
    games = suites * missions * attempts
    blows = list(islice(cycle(BLOWS), max(len(BLOWS), games // _GAMES_A_BLOW)))
    storm = Storm(Path("stormy"), blows, every=games * _FEWEST_REPLIES_A_GAME // (len(blows) + 1))
    caps = deque(round(share * games * _USD_A_GAME, 2) for share in _CAPS)
    overshoots: list[float] = []
    _write_suites(missions)
    with closing(Provider()) as provider:
        provider.requests, provider.answer = deque(maxlen=0), storm.model.answer
        provider.answer_preflight = storm.model.answer_preflight
        small = {"image_dimensions": {"width": 160, "height": 120}}
        write_player(provider, capabilities=small, settings={"max_tokens": 50})
        for clock, names in SUITES.items():
            manifest = write_manifest(
                suites=names,
                players=[{"player": "mock", "count": 2}],
                only=None,
                attempts_per_mission=attempts,
                rooms=16,
                clock=clock,
                limits={"deadline_s": DEADLINE_S, "retries": RETRIES},
                prices={"mock": PRICES},
            )
            while not storm.play(manifest, f"budget_usd={caps[0]}"):
                overshoots.append((billed := storm.model.billed_usd) - caps[0])
                print(f"The cap of ${caps.popleft():.2f} is raised. ${billed:.2f} has been billed.", flush=True)
    print(f"Faults: {dict(storm.model.faults)}\nExit statuses: {storm.statuses}")
    audit, over = Audit(storm), "by " + " and ".join(f"${usd:+.2f}" for usd in overshoots)
    return [
        Check("Every blow was dealt", not storm.blows_left, str(dict(Counter(storm.dealt)))),
        Check("The cap was raised twice", len(caps) == 1, f"{len(_CAPS) - len(caps)} times"),
        Check("It was passed by no more than kills lost", max(overshoots, default=0) <= audit.missing_usd, over),
        *audit.checks(games),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--games", type=int, default=2000, help="rounded, so that each suite has as many")
    parser.add_argument("--keep", type=Path, help="a new folder to play in, which is kept")
    options, began = parser.parse_args(), monotonic()
    if options.keep:
        options.keep.mkdir()
    with tempfile.TemporaryDirectory() as project, chdir(options.keep or project):
        checks = _play(options.games)
    for check in checks:
        print(f"{'ok' if check.holds else 'FAILED'}: {check.claim}: {check.found}")
    print(f"It took {monotonic() - began:.0f} s.")
    sys.exit(not all(check.holds for check in checks))


if __name__ == "__main__":
    main()

"""Time the viewer in Chromium on 5,000 games: copies of `reference` playing the 11 missions of one seed.

.venv/bin/python -m scripts.benchmark_viewer
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

from gptnt_ray.config.digest import digest
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.tables import update_tables
from gptnt_ray.viewer.app import viewer_app
from mocks.browser import chromium_page, served
from mocks.projects import stored_run

GAMES = 5000


def measure(title: str) -> None:
    times: dict[str, list[tuple[float, float]]] = defaultdict(list)

    @contextmanager
    def timed(name: str, element: str, text: str) -> Iterator[None]:
        """Until the page shows the text. The server is a thread of this process."""
        wall, cpu = perf_counter(), process_time()
        yield
        page.wait_for_function(f"() => document.getElementById('{element}').textContent.includes('{text}')", timeout=0)
        times[name].append((perf_counter() - wall, process_time() - cpu))

    with chromium_page() as page, ExitStack() as server:
        with timed("whole list", "count", f"{GAMES:,} games listed"), timed("first list", "count", "games"):
            page.goto(server.enter_context(served(viewer_app(Path("run")))))
        for module in ("Wires", "Venn", "Maze", "Simon", "Memory"):
            with timed("filter", "games", module):
                page.get_by_label("module", exact=True).select_option(module)
        with timed("open a game", "screen", "step 1"):
            page.locator("#games a").first.dispatch_event("click")
        page.evaluate("document.activeElement.blur()")
        for number in range(2, 11):
            page.keyboard.press("j")  # the Expert's turn
            with timed("next frame", "screen", f"saw at step {number}"):
                page.keyboard.press("j")
    print(f"{title}, at a load average of {os.getloadavg()[0]:.0f}:")
    for name, samples in times.items():
        wall, cpu = map(median, zip(*samples, strict=True))
        print(f"  {name}: {wall:.2f} s, with {cpu:.2f} s of the server's CPU")


def main() -> None:
    with TemporaryDirectory() as scratch, chdir(scratch):
        games, folder = stored_run(players=["reference"], only={"seeds": [234]}), RunFolder(Path("run"))
        for number, game in zip(range(len(games), GAMES), cycle(games)):
            folder.store(game.model_copy(update={"game_id": digest(number), "attempt": number}))
        measure("Without tables")
        update_tables(folder)
        measure("With tables")


if __name__ == "__main__":
    main()

"""Time the viewer in Chromium on 5,000 games: copies of `reference` playing the 11 missions of one seed.

.venv/bin/python -m scripts.benchmark_viewer
"""

from collections.abc import Callable
from contextlib import chdir
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from gptnt_ray.project.digest import digest
from gptnt_ray.results.run_folder import RunFolder
from gptnt_ray.results.tables import update_tables
from gptnt_ray.review.viewer import viewer_app
from tests.support.browser import chromium_page, served
from tests.support.projects import stored_run

GAMES = 5000


def measure(title: str) -> None:
    with chromium_page() as page:
        began = perf_counter()

        def seconds(action: Callable[[], object], until: str) -> float:
            start = perf_counter()
            action()
            page.wait_for_function(f"() => {until}", timeout=600_000)
            return perf_counter() - start

        def says(element: str, text: str) -> str:
            return f"document.getElementById('{element}').textContent.includes('{text}')"

        def listed(module: str) -> float:
            return seconds(lambda: page.get_by_label("module", exact=True).select_option(module), says("games", module))

        with served(viewer_app(Path("run"))) as url:
            seconds(lambda: page.goto(url), says("count", "games"))
            first = perf_counter() - began
            seconds(lambda: None, says("count", f"of {GAMES:,} games"))
            whole = perf_counter() - began
            filtering = median(map(listed, ("Wires", "Venn", "Maze", "Simon", "Memory")))
            opening = seconds(lambda: page.locator("#games a").first.dispatch_event("click"), says("caption", "step 1"))

            def step(number: int) -> float:
                return seconds(lambda: [page.keyboard.press("j") for _ in "jj"], says("caption", f"step {number}"))

            page.evaluate("document.activeElement.blur()")
            stepping = median(map(step, range(2, 11)))
    print(
        f"{title}: first list {first:.2f} s, whole list {whole:.2f} s, filter {filtering:.2f} s, "
        f"open a game {opening:.2f} s, next frame {stepping:.2f} s"
    )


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

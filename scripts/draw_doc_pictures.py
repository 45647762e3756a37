"""Draw the pictures in docs/images from the simulator.

.venv/bin/python -m scripts.draw_doc_pictures
"""

import asyncio
import io
from contextlib import chdir
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

from PIL import Image

from gptnt_ray.game.actions import GameActionType, KtaneGameplayInput
from gptnt_ray.game.mission import MODULE_IDS, NEEDY_MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import PlayerProtocol, Turn
from gptnt_ray.human.app import person_app
from gptnt_ray.human.command import HumanCommand
from gptnt_ray.human.player import HumanPlayer
from gptnt_ray.players import built_in_manual
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.viewer.app import viewer_app
from mocks.browser import chromium_page, served
from mocks.projects import stored_run

IMAGES = Path(__file__).parents[1] / "docs" / "images"


async def frame(game: Simulator, zoom_into: str | None = None) -> Image.Image:
    if zoom_into:
        point = (await game.observe(ObservationConfig())).marks[zoom_into]
        await game.act(KtaneGameplayInput(action=GameActionType.click_release, location=point))
        await game.step()
    return Image.open(io.BytesIO((await game.observe(ObservationConfig())).frames[-1])).convert("RGB")


def save_grid(name: str, pictures: list[Image.Image], per_row: int) -> None:
    rows = [pictures[start : start + per_row] for start in range(0, len(pictures), per_row)]
    sheet = Image.new("RGB", (sum(each.width for each in rows[0]), len(rows) * pictures[0].height))
    for number, row in enumerate(rows):
        for column, picture in enumerate(row):
            sheet.paste(picture, (sum(each.width for each in row[:column]), number * picture.height))
    IMAGES.mkdir(exist_ok=True)
    sheet.save(IMAGES / name, optimize=True)


def bomb(*components: str) -> Simulator:
    settings = {"seed": 234, "time_limit": 300, "optional_widgets": 5, "force_modules_to_front": True}
    return Simulator(KtaneMissionSpec.model_validate({"components": components, **settings}))


async def main() -> None:
    page = Image.open(io.BytesIO(built_in_manual(1).printed((360, 480))[2].png)).convert("RGB")
    save_grid("game.png", [await frame(bomb("Keypad", "Wires", "Maze", "BigButton", "Simon")), page], 2)
    close_ups = [(await frame(bomb(name), "A")).crop((210, 130, 430, 350)) for name in MODULE_IDS]
    save_grid("modules.png", close_ups, 4)
    await draw_extra_modules()


async def draw_extra_modules() -> None:
    needy = bomb("Wires", *NEEDY_MODULE_IDS)
    await needy.run_until(75)
    save_grid("needy.png", [(await frame(needy)).crop((96, 84, 552, 404))], 1)
    run_path(str(IMAGES.parents[1] / "examples" / "new_module.py"))
    page = Image.open(io.BytesIO(built_in_manual(1, ["Tanks"]).printed((480, 640))[-2].png)).convert("RGB")
    close_up = (await frame(bomb("Tanks"), "A")).crop((210, 130, 430, 350))
    save_grid("new-module.png", [close_up, page.crop((0, 0, 480, 220))], 2)


def photograph_viewer() -> None:
    with TemporaryDirectory() as scratch, chdir(scratch):
        (game,) = stored_run(suites=["multi-self-sync@1"], players=["reference"], only={"seeds": [798]})
        cut = next(step for step in game.plays[-1].steps if step.grade == "progress" and "cut" in step.correct_moves[0])
        with served(viewer_app(Path("run"))) as url, chromium_page(viewport={"width": 1280, "height": 660}) as page:
            page.goto(f"{url}#/{game.game_id}/defuser/{cut.step}")
            page.wait_for_selector("#screen img")
            page.screenshot(path=IMAGES / "viewer.png")


async def seat_at_wires(person: HumanPlayer) -> None:
    """A staged turn, which is left open."""
    game, sight = bomb("Wires", "Keypad", "Maze", "BigButton", "Simon"), ObservationConfig(with_marks=False)
    terms = PlayerProtocol(role="defuser", communication_style="sync", is_playing_alone=False, include_manual=False)
    seat = person.seat(terms, sight.dimensions, None)
    seat.start()
    for number, message in enumerate(["Which modules do you see?", "Start with the wires. What are their colours?"], 1):
        await game.step()
        turn = asyncio.create_task(seat.take_turn(Turn((message,), await game.observe(sight))))
        await asyncio.sleep(0)
        if number == 1:
            seat.take(
                HumanCommand(turn=number, message="Some wires, four symbols, a maze, a button and coloured pads.")
            )
            await turn


def photograph_seat() -> None:
    person = HumanPlayer("human", {})
    asyncio.run(seat_at_wires(person))
    with served(person_app(person)) as url, chromium_page(viewport={"width": 1280, "height": 660}) as page:
        page.goto(url)
        page.wait_for_selector("#frame[src]")
        page.screenshot(path=IMAGES / "human.png")


if __name__ == "__main__":
    asyncio.run(main())
    photograph_viewer()
    photograph_seat()

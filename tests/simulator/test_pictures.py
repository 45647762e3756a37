import io
import subprocess
import sys
from dataclasses import replace
from hashlib import sha256
from itertools import combinations, product
from string import ascii_uppercase, digits

import numpy as np
import pytest
from hypothesis import given
from PIL import Image

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import FRAME, font, pixel_box, png
from gptnt_ray.drawing.marks import regions_of
from gptnt_ray.game.label_places import click_point
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.game.observation import (
    BatteryHolder,
    ImageDimensions,
    Indicator,
    ObservationConfig,
    PortPlate,
    SerialNumber,
)
from gptnt_ray.rules.manual.manual import BuiltInManual
from gptnt_ray.rules.rule_set import RULE_SEEDS, rule_set
from gptnt_ray.simulator.modules.wire_sequence import SequenceWire, WireSequenceLook
from gptnt_ray.simulator.pictures import observation, picture
from gptnt_ray.simulator.placement import MountedWidget
from gptnt_ray.simulator.scene import EdgeScene, FaceScene, ModuleScene, TimerScene
from gptnt_ray.simulator.targets import targets_in
from tests.support.bench import Bench, mission, missions, pixels
from tests.support.shared import ROOT

SMALLEST = ImageDimensions(448, 448)


def looks_of(name):
    """Looks from right and wrong play under both rule seeds."""
    found = {}
    for seed in range(10):
        bench = Bench.zoomed(name, seed=seed, rule_seed=RULE_SEEDS[seed % 2], num_strikes_allowed=5)
        for turn in range(7):
            for seconds in (0.6, 2.7):
                found[bench.scene.focus.look] = None
                bench.wait(seconds)
            parts = list(targets_in(bench.scene).marks())
            bench.act("magic") if turn % 3 else bench.touch(parts[(seed + turn) % len(parts)], "hold")
    return list(found)[:60]


def close_up(name, look, lamp="off", slot=2, timer=None):
    module = ModuleScene(name, slot, look, lamp)
    return FaceScene((module,), timer, module)


def frame(scene, dimensions=SMALLEST):
    return pixels(observation([(0, scene)], ObservationConfig(dimensions)).frames[-1])


def assert_all_differ(scenes):
    frames = [frame(scene).astype(np.int16) for scene in scenes]
    varying = np.ptp(frames, axis=0).any(axis=2)
    for (one, a), (other, b) in combinations(zip(scenes, (each[varying] for each in frames), strict=True), 2):
        assert (np.abs(a - b).max(axis=1) > 60).sum() >= 3, (one, other)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODULE_IDS)
def test_different_looks_give_clearly_different_frames(name):
    looks = looks_of(name)
    assert len(looks) >= 5
    assert_all_differ(
        [close_up(name, look) for look in looks] + [close_up(name, looks[0], c) for c in ("red", "green")]
    )


@pytest.mark.slow
def test_a_cut_shows_in_every_layout_of_crossing_wires():
    for letters in product("ABC", repeat=3):
        wires = [SequenceWire(terminal, "black", letter) for terminal, letter in enumerate(letters)]
        whole = frame(close_up("WireSequence", WireSequenceLook(0, tuple(wires))))
        for cut in wires:
            look = WireSequenceLook(0, tuple(replace(each, is_cut=each is cut) for each in wires))
            scene = close_up("WireSequence", look)
            assert (frame(scene)[..., 0].astype(int) - whole[..., 0] > 100).sum() >= 40, look
            assert list(targets_in(scene).marks())[1:4] == ["wire from 1", "wire from 2", "wire from 3"]


def test_every_timer_digit_and_strike_count_can_be_told_apart():
    timers = [TimerScene(0, f"0{digit}:00", 0) for digit in digits] + [TimerScene(0, "00.00", n) for n in range(5)]
    assert_all_differ([FaceScene((), timer, None) for timer in timers])


@pytest.mark.slow
@pytest.mark.parametrize("quarter_turns", [0, 1])
def test_every_widget_can_be_told_apart(quarter_turns):
    rules = rule_set(1).edgework
    plates = {ports for family in rules.port_plate_families for n in range(5) for ports in combinations(family, n)}
    widgets = [
        *(SerialNumber(f"{character}A1AA1") for character in ascii_uppercase + digits),
        *(Indicator(label, is_lit) for label in rules.indicator_labels for is_lit in (True, False)),
        *(BatteryHolder(*holder) for holder in rules.batteries_per_holder.items()),
        *(PortPlate(ports) for ports in plates),
    ]
    assert_all_differ([EdgeScene("top", (MountedWidget(each, "top", 0, 0),), quarter_turns) for each in widgets])


def test_every_keypad_symbol_can_be_told_apart():
    [look, *_] = looks_of("Keypad")
    symbols = rule_set(1).keypad.symbols.values()
    assert_all_differ([close_up("Keypad", (replace(look[0], character=each), *look[1:])) for each in symbols])


@pytest.mark.slow
@pytest.mark.parametrize("name", MODULE_IDS)
def test_every_mark_hits_its_own_part(name):
    for look in looks_of(name):
        targets = targets_in(close_up(name, look))
        marks = targets.marks()
        assert sorted(marks) == sorted(part.name for part in targets.parts)
        mask = np.asarray(targets.mask((448, 448)))
        for part, mark in marks.items():
            point = click_point(mark)
            assert targets.at(point) == part
            assert targets.parts[mask[int(point.y_pos * 448), int(point.x_pos * 448)] - 1].name == part


@given(missions(max_modules=11))
def test_marks_on_a_face_are_in_reading_order_and_zoom_into_their_modules(spec):
    bench = Bench(spec)
    slots = sorted(module["index"] for module in bench.state["modules"] if module["onFront"])
    marks = bench.observe().marks
    assert list(marks) == list(ascii_uppercase[: len(slots)])
    for slot, point in zip(slots, marks.values(), strict=True):
        bench.act("click", point)
        bench.step()
        assert (bench.module["index"], bench.module["inFocus"]) == (slot, True)
        bench.turn("out")


@pytest.mark.slow
@pytest.mark.parametrize("name", MODULE_IDS)
def test_labels_hide_nothing_that_can_change(name):
    """Not the puzzle, not its lamp, and not the timer on any side of it."""
    looks = looks_of(name)
    for slot, timer_slot in ((1, 0), (0, 1), (0, 3), (3, 0)):
        timers = [TimerScene(timer_slot, text, n) for text, n in (("88:88", 0), ("11.11", 2), ("11:11", 4))]
        scenes = [close_up(name, look, "off", slot, timers[0]) for look in looks]
        others = [close_up(name, looks[0], "green", slot, timer) for timer in timers]
        plain = [np.asarray(picture(scene, FRAME)) for scene in (*scenes, *others)]
        can_change = (np.array(plain) != plain[0]).any(axis=0)
        for targets in {targets_in(scene) for scene in scenes}:
            labels = [mark.label for mark in targets.marks().values()]
            assert not any(one.overlaps(other) for one, other in combinations(labels, 2))
            for left, top, (width, height) in (pixel_box(label, FRAME) for label in labels):
                assert not can_change[top : top + height, left : left + width].any()


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("Keypad", "top left key, top right key, bottom left key, bottom right key"),
        ("Simon", "blue pad, red pad, yellow pad, green pad"),
        ("Morse", "left arrow, right arrow, TX key"),
        ("Maze", "up arrow, left arrow, right arrow, down arrow"),
        ("Memory", "first key, second key, third key, fourth key"),
        ("WireSequence", "up arrow, wire from 1, wire from 3, down arrow"),
        ("Wires", "first wire, second wire, third wire, fourth wire, fifth wire, sixth wire"),
        ("Venn", "first wire, second wire, third wire, fourth wire, fifth wire, sixth wire"),
        ("WhosOnFirst", "top left key, top right key, middle left key, middle right key, bottom left key"),
        ("Password", "first up arrow, second up arrow, third up arrow, fourth up arrow, fifth up arrow, first down"),
    ],
)
def test_letters_are_given_as_gptnt_gives_them(name, order):
    assert ", ".join(targets_in(Bench.zoomed(name).scene).marks()).startswith(order)


def test_a_mask_is_black_with_one_hue_for_each_target():
    mask = targets_in(Bench.zoomed("Keypad").scene).mask(FRAME).convert("RGB")
    assert {colour for _, colour in mask.getcolors()} == {
        (0, 0, 0),
        (255, 0, 0),
        (128, 255, 0),
        (0, 255, 255),
        (128, 0, 255),
    }


def test_an_edge_or_an_empty_face_has_no_marks():
    bench = Bench(mission("Wires"))
    for _ in range(3):
        bench.act("right")
        assert bench.observe().marks == {}
    assert regions_of(np.zeros((4, 4), np.uint8)) == []


@pytest.mark.parametrize("name", MODULE_IDS)
def test_only_blinking_modules_get_a_sequence_and_only_its_last_frame_has_marks(name):
    bench = Bench.zoomed(name)
    marked, plain = (
        bench.observe(dimensions=SMALLEST).frames,
        bench.observe(dimensions=SMALLEST, with_marks=False).frames,
    )
    assert len(marked) == (16 if name in ("Simon", "Morse") else 1)
    assert {pixels(each).shape for each in marked} == {(448, 448, 3)}
    assert marked[:-1] == plain[:-1]
    assert marked[-1] != plain[-1]
    assert bench.observe(max_frames=4).frames == bench.observe().frames[-4:]


def test_the_timer_stays_in_view_of_the_button():
    for slot, timer_slot in ((2, 0), (5, 0), (2, 3)):
        scene = close_up("BigButton", looks_of("BigButton")[0], "off", slot, TimerScene(timer_slot, "01:23", 0))
        assert observation([(0, scene)], ObservationConfig(with_view=True)).view.timer == "01:23"


def test_no_glyph_is_the_missing_glyph_box():
    def ink(weight, character):
        mask = font(weight, 40).getmask(character)
        return mask.size, bytes(mask)

    for rule_seed in RULE_SEEDS:
        rules = rule_set(rule_seed)
        text = "".join(BuiltInManual(rules).texts) + "".join(rules.keypad.symbols.values())
        for weight in ("regular", "bold"):
            missing = ink(weight, "\U0010fffd")
            assert any(missing[1])
            assert [character for character in set(text) - {"\n"} if ink(weight, character) == missing] == []


def test_the_palette_fits_a_png_and_keeps_the_puzzles_colours_exact():
    assert len(palette.COLOURS) <= 256
    assert all(palette.COLOURS[palette.index_of(colour)] == colour for colour in palette.NAMED.values())


@pytest.mark.slow
def test_a_fresh_process_draws_the_same_pixels():
    code = (
        "from hashlib import sha256; from tests.support.bench import Bench;"
        "print(sha256(b''.join(Bench.zoomed('Morse', 'Venn', 'Keypad').observe().frames)).hexdigest())"
    )
    there = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    here = b"".join(Bench.zoomed("Morse", "Venn", "Keypad").observe().frames)
    assert there.stdout.strip() == sha256(here).hexdigest()


@pytest.mark.parametrize("size", [(640, 480), (333, 251), (1, 1)])
def test_a_frame_is_a_sound_png_of_just_its_pixels(size):
    drawn = picture(EdgeScene("top", (MountedWidget(SerialNumber("AB1CD2"), "top", 0, 0),), 0), size)
    Image.open(io.BytesIO(png(drawn))).verify()
    read = Image.open(io.BytesIO(png(drawn)))
    assert (read.size, read.convert("RGB").tobytes()) == (size, drawn.convert("RGB").tobytes())

"""A bomb on a workbench, handled through the same calls that a match makes."""

import io

import numpy as np
from hypothesis import strategies as st
from PIL import Image

from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.label_places import click_point
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.simulator.targets import targets_in

FRESH = ("fresh-0", "fresh-1")
"""Between them they have every kind of rule that the generator makes."""


def done(coroutine):
    """The simulator never waits, so its coroutines need no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("the simulator waited")


def mission(*components, seed=234, **settings):
    defaults = {"time_limit": 300, "optional_widgets": 2, "force_modules_to_front": len(components) == 1}
    return KtaneMissionSpec(seed=seed, components=list(components), **defaults | settings)


def missions(max_modules=4, **settings):
    return st.builds(
        lambda components, **drawn: mission(*components, **drawn | settings),
        st.lists(st.sampled_from(MODULE_IDS), min_size=1, max_size=max_modules),
        seed=st.integers(0, 2**31 - 1),
        rule_seed=st.sampled_from([1, 1764]),
        optional_widgets=st.integers(0, 10),
    )


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))


class Bench:
    def __init__(self, spec, rules=None):
        self.game = Simulator(spec, rules)

    @classmethod
    def zoomed(cls, *components, rules=None, **settings):
        bench = cls(mission(*components, **settings), rules)
        bench.zoom()
        return bench

    @property
    def state(self):
        return done(self.game.state())

    @property
    def module(self):
        return next((m for m in self.state["modules"] if m["inFocus"]), self.state["modules"][0])

    @property
    def strikes(self):
        return len(self.state["strikes"])

    @property
    def scene(self):
        return self.game.handling.scene()

    def observe(self, **config):
        return done(self.game.observe(ObservationConfig(**config)))

    def act(self, action, location=None):
        done(self.game.act(KtaneGameplayInput(action=action, location=location)))

    def step(self):
        done(self.game.step())

    def wait(self, seconds):
        done(self.game.run_until(self.game.seconds + seconds))

    def touch(self, part, action="click"):
        self.act(action, click_point(targets_in(self.scene).marks()[part]))

    def press(self, *parts):
        for part in parts:
            self.touch(part)
            self.step()

    def turn(self, *actions):
        for action in actions:
            self.act(action)
            self.step()

    def zoom(self, number=0):
        module = self.state["modules"][number]
        if self.state["bombSide"] != ("front" if module["onFront"] else "back"):
            self.turn("flip")
        elif self.scene.focus:
            self.turn("out")
        self.press(str(module["index"]))

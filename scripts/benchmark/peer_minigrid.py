"""Step Minigrid with whole pictures of 640 by 480 pixels, and print the steps in each CPU second.

It runs in an environment of its own. Its pictures are arrays, which it does not encode.
"""

import sys
import time

from minigrid.envs import DistShiftEnv
from minigrid.wrappers import RGBImgObsWrapper


def main(steps: int) -> None:
    env = RGBImgObsWrapper(DistShiftEnv(width=20, height=15), tile_size=32)
    env.action_space.seed(0)
    observation, _ = env.reset(seed=0)
    if observation["image"].shape != (480, 640, 3):
        sys.exit(f"Minigrid's pictures are {observation['image'].shape}.")
    began = time.process_time()
    for _ in range(steps):
        _, _, is_over, is_out_of_time, _ = env.step(env.action_space.sample())
        if is_over or is_out_of_time:
            env.reset()
    print(steps / (time.process_time() - began))


main(int(sys.argv[1]))

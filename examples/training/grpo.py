"""Train a text model as the Defuser with TRL's GRPOTrainer, one decision at a time.

    pip install trl ".[training]"
    python examples/training/grpo.py HuggingFaceTB/SmolLM2-135M-Instruct --steps 2 --group 2 --max-tokens 64

TRL takes one sequence of tokens for each rollout. A whole game is not one, since a request does not always begin with
the request before it. So each prompt is one turn of a game that was played well up to there. Each sampled reply is
played on a copy of the game at that turn, and gets the reward of that step.
"""

import argparse
import json
import os

import gptnt_ray

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # it is read on import

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

REWARDS = {"win": 1, "progress": 1, "strikes": 1, "format": 0.25}
MODULES = ["Wires", "Keypad", "Maze", "Venn"]  # clicks alone solve these


def click(mark):
    command = {"result": {"kind": "interact_game", "data": {"action": "click", "location": mark}}}
    return f"<thought>I follow the Expert.</thought><action>{json.dumps(command)}</action>"


def right_click(env):
    """Find the right click by trying each on a copy of the game."""
    return next(reply for reply in map(click, "ABCDEF") if env.copy().step(reply)[-1]["grade"] == "progress")


def decisions(missions):
    """Win each mission. Give the request of each turn on its module, and a copy of the game that awaits the reply."""
    env = gptnt_ray.make_env(missions, expert="oracle", ablation="text-view", rewards=REWARDS)
    for mission in missions:
        env.reset(options={"mission": mission})
        observation, *_, info = env.step(click("A"))  # zooming in earns nothing, so it is not trained on
        while not info["outcome"]:
            yield gptnt_ray.as_text(observation["messages"]), env.copy()
            observation, *_, info = env.step(right_click(env))


def make_trainer(arguments):
    prompts, games = zip(*decisions(gptnt_ray.training_missions(arguments.missions, arguments.modules)), strict=True)

    def game_reward(completion_ids, turn, **_):
        rewards = []
        for ids, number in zip(completion_ids, turn, strict=True):
            text = trainer.processing_class.decode(ids, skip_special_tokens=True)
            reply = gptnt_ray.Sampled(text, is_cut_off=ids[-1] not in trainer.eos_token_ids)
            rewards.append(games[number].copy().step(reply)[1])
        return rewards

    config = GRPOConfig(
        output_dir=arguments.output,
        max_steps=arguments.steps,
        num_generations=arguments.group,
        per_device_train_batch_size=arguments.group,
        max_completion_length=arguments.max_tokens,
        temperature=0.6,  # as in a run
        use_cpu=not torch.cuda.is_available(),
        bf16=torch.cuda.is_available(),
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    )
    dataset = Dataset.from_dict({"prompt": prompts, "turn": range(len(prompts))})
    trainer = GRPOTrainer(arguments.model, game_reward, config, dataset)
    return trainer


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("model", help="a name on the Hugging Face Hub, or a folder")
parser.add_argument("--missions", type=int, default=20)
parser.add_argument("--modules", nargs="+", choices=MODULES, default=MODULES)
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--group", type=int, default=8, help="how many replies to each request are compared")
parser.add_argument("--max-tokens", type=int, default=1000)
parser.add_argument("--output", default="output/grpo")

if __name__ == "__main__":
    trainer = make_trainer(parser.parse_args())
    trainer.train()
    trainer.save_model()

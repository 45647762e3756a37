"""The game as a taskset, a harness and an environment of the `verifiers` library, version 0.4."""

import logging
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import verifiers.v1 as vf
from numpy.random import default_rng
from openai import AsyncOpenAI, DefaultAsyncHttpxClient

from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.official import dealing_seed, shipped_suites
from gptnt_ray.experiments.overrides import Ablation
from gptnt_ray.experiments.training_missions import training_missions
from gptnt_ray.game.chat import ChatMessage, as_text
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.players.outside import Sampled
from gptnt_ray.training.games import Games
from gptnt_ray.training.rewards import Weights

_LIST_SEEDS = {"train": 0, "eval": 1}
_CHOICE_OF_MISSIONS = {"count", "modules", "modules_per_bomb"}
_SAMPLING = ("max_tokens", "temperature", "top_p", "presence_penalty", "frequency_penalty")
# A trainer works out log-probabilities from its own sampling settings, so it gets only those that leave them alone.
_IN_TRAINING = ("max_tokens", "chat_template_kwargs")
# The library's default is a hosted sandbox. Nothing runs in one here.
_AGENT = vf.AgentConfig(runtime=vf.SubprocessConfig())


class BombConfig(vf.TasksetConfig):  # type: ignore[misc]
    """Which missions are played, and then the options of `make_env`."""

    split: Literal["eval", "train"] = "eval"
    """The two lists share no mission, and neither has an official one. Training takes only `train`."""
    count: int = 110
    modules: list[str] | None = None
    modules_per_bomb: int = 1
    official: str | None = None
    """A shipped suite, such as single-self-sync. Its missions take the place of the `eval` list."""

    defuser: str | None = None
    """A player who takes this seat, such as `reference`. The model takes each seat that is left."""
    expert: str | None = None
    """A player who takes this seat, or `oracle`."""
    player: str | None = None
    """The model is asked as this player would be in a run. Sampling settings that you state go over its own."""
    capabilities: dict[str, Any] | None = None
    ablation: list[Ablation] | None = None
    rules: list[str] | None = None
    clock: str | dict[str, Any] = "step"
    rewards: Weights = Weights()
    prompts: str | None = None
    manual: str | None = None
    manual_rules: str | None = None
    limits: dict[str, Any] | None = None


class BombData(vf.TaskData):  # type: ignore[misc]
    """One mission. It has no prompt, since the game writes each request."""

    mission: KtaneMissionSpec


class BombTask(vf.Task[BombData]):  # type: ignore[misc]
    """A mission to play. The environment scores it."""


class BombTaskset(vf.Taskset[BombTask, BombConfig]):  # type: ignore[misc]
    """A task for each mission."""

    @cached_property
    def missions(self) -> list[KtaneMissionSpec]:
        """Give the missions of the split, or of the official suite."""
        config = self.config
        choice = config.model_dump(include=_CHOICE_OF_MISSIONS)
        if config.official is None:
            return training_missions(**choice, seed=_LIST_SEEDS[config.split])
        if config.split == "train":
            raise InputError("official: a model that is trained on these missions cannot be tested on them.")
        if changed := config.model_dump(include=_CHOICE_OF_MISSIONS, exclude_defaults=True):
            raise InputError(f"official: a suite has its own missions, so leave out {' and '.join(changed)}.")
        return shipped_suites().load_suite(config.official)[1]

    def load(self) -> list[BombTask]:
        """Make the tasks."""
        return [BombTask(BombData(name=each.mission_key, mission=each), self.config.task) for each in self.missions]


class RequestHarness(vf.Harness[vf.HarnessConfig]):  # type: ignore[misc]
    """Sends each turn's messages as the whole request. Other harnesses would add them to the conversation so far."""

    EXECUTES_CODE = NEEDS_CONTAINER = False

    async def launch(self, *_: object) -> vf.ProgramResult:
        """Refuse a task that brings its own prompt."""
        raise InputError("this harness plays only in its own environment, so leave out --env.id.")

    async def resume(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace,
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: vf.TaskData,
        messages: vf.Messages,
        tool_interception_url: str | None = None,
    ) -> vf.ProgramResult:
        """Make one call. The library's server at `endpoint` passes it on, and puts the reply in the trace."""
        request: list[Any] = [*map(_as_chat, messages)]
        parts = (part for each in request if each["role"] == "user" for part in each["content"])
        if ctx.client.type == "train" and all(part["type"] == "text" for part in parts):
            request = as_text(request)  # this client applies the chat template itself
        direct = DefaultAsyncHttpxClient(trust_env=False)  # a proxy could not reach that server
        async with AsyncOpenAI(base_url=endpoint, api_key=secret, timeout=None, http_client=direct) as client:
            await client.post("/chat/completions", cast_to=object, body={"model": ctx.model, "messages": request})
        return vf.ProgramResult(0, "", "")


class BombEnvConfig(vf.EnvConfig):  # type: ignore[misc]
    """An agent for each seat. Both are the run's model unless they name another."""

    defuser: vf.AgentConfig = _AGENT
    expert: vf.AgentConfig = _AGENT


class BombEnv(vf.Env[BombEnvConfig]):  # type: ignore[misc]
    """Plays one game in each episode, with a trace for each seat that no player takes."""

    def __init__(self, config: BombEnvConfig) -> None:
        super().__init__(config)
        others = {*vf.TasksetConfig.model_fields, *_CHOICE_OF_MISSIONS, "split", "official"}
        self._games = Games(self.taskset.missions, **config.taskset.model_dump(exclude=others, exclude_none=True))
        for note in self._games.notes:
            logging.getLogger(__name__).warning(note)

    async def setup(self, agents: vf.Agents) -> None:
        """Refuse to train on missions that are kept for testing, and give each agent the player's sampling settings."""
        is_training = any(getattr(agents, role).ctx.client.type == "train" for role in self._games.agents)
        if is_training and self.taskset.config.split != "train":
            raise InputError("split: these missions are kept for testing. To train, set it to 'train'.")
        for role, settings in self._games.model_settings.items():
            _sample_as_player(getattr(agents, role), settings)

    async def run(self, task: BombTask, agents: vf.Agents) -> None:
        """Play the task's mission. A fault fails every trace, and gives none a reward."""
        if task.data.system_prompt is not None:
            raise InputError("system_prompt: the game writes the instructions. To change them, use `prompts`.")
        mission = task.data.mission
        # The mission decides which rules are drawn, so all of a group's games have the same.
        game = await self._games.begin(default_rng(dealing_seed(mission)), {"mission": mission})
        async with AsyncExitStack() as stack:
            seats = {
                role: await stack.enter_async_context(getattr(agents, role).interaction(task))
                for role in self._games.agents
            }
            while game.role and (reply := await _reply(seats[game.role], game.messages(game.role))) is not None:
                await game.step(reply)
            for role, seat in seats.items():
                info = await game.info(role)
                seat.trace.record_reward("game", game.score(role))
                seat.trace.record_metrics(info["reward_parts"])
                seat.trace.info |= {"rules": info["rules"], "outcome": game.outcome}


def _sample_as_player(agent: vf.Agent, settings: dict[str, Any]) -> None:
    """Fill in what the run's sampling leaves unset, which would otherwise be the server's choice."""
    own = {key: settings[key] for key in _SAMPLING if key in settings} | (settings.get("extra_body") or {})
    if agent.ctx.client.type == "train":
        own = {key: value for key, value in own.items() if key in _IN_TRAINING}
    stated = agent.ctx.sampling.model_dump(exclude_none=True)
    sampling = vf.SamplingConfig.model_validate(vf.SamplingConfig(**own).model_dump(exclude_none=True) | stated)
    agent.ctx = replace(agent.ctx, sampling=sampling)
    agent.config = agent.config.model_copy(update={"sampling": sampling})  # which its traces record


async def _reply(seat: vf.Interaction, request: list[ChatMessage]) -> Sampled | None:
    """Ask the model. It gives None at a limit of the user's own, such as `max_turns`."""
    segment, trace = await seat.turn(request), seat.trace
    if trace.errors or trace.is_timeout:
        cause = trace.last_error.message if trace.errors else trace.stop_condition
        raise RuntimeError(f"the {trace.agent.name}'s call failed: {cause}")
    if segment.terminated:
        return None
    message, call = segment.messages[-1], trace.calls[-1]
    if call.finish_reason is None:
        raise RuntimeError(f"the server broke off the {trace.agent.name}'s reply, or filtered it.")
    counts = (call.usage.input_tokens, call.usage.completion_tokens) if call.usage else ()
    is_cut_off = call.finish_reason == "length"
    return Sampled(message.content or "", *counts, reasoning=message.reasoning_content, is_cut_off=is_cut_off)


def _as_chat(message: vf.Message) -> ChatMessage:
    """Turn the library's message back into the game's."""
    chat: ChatMessage = message.model_dump(include={"role", "content"})
    return {**chat, "reasoning": reasoning} if (reasoning := getattr(message, "reasoning_content", None)) else chat

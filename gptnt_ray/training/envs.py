"""A rollout behind the interfaces of PettingZoo and Gymnasium."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import gymnasium
from gymnasium import spaces
from gymnasium.utils import seeding
from pettingzoo import AECEnv

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.game.chat import ChatMessage
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.training.games import Games
from gptnt_ray.training.rollout import Rollout

Observation = dict[str, list[ChatMessage]]
Info = dict[str, Any]
_METADATA = {"name": "gptnt_v0", "render_modes": [], "is_parallelizable": False}


class AnyText(spaces.Text):
    """The space of replies. Any text is in it, and its samples are short strings of letters and digits."""

    def __init__(self) -> None:
        super().__init__(max_length=32)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class Messages(spaces.Space[list[ChatMessage]]):
    """The space of requests, which are lists of chat messages."""

    def sample(self, mask: Any = None, probability: Any = None) -> list[ChatMessage]:
        return [{"role": "user", "content": [{"type": "text", "text": str(self.np_random.integers(1000))}]}]

    def contains(self, x: Any) -> bool:
        return isinstance(x, list) and all(isinstance(each, dict) and each.keys() >= {"role", "content"} for each in x)

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Messages)


def _observations() -> spaces.Space[Any]:
    return spaces.Dict(messages=Messages())


class _Copyable:
    _rollout: Rollout | None = None

    @property
    def _game(self) -> Rollout:
        if self._rollout is None:
            raise InputError("no game has begun. Call reset().")
        return self._rollout

    def copy(self) -> Self:
        """Make an environment in the same state, which goes its own way from here."""
        return copy.deepcopy(self)

    __copy__ = copy


class TeamEnv(_Copyable, AECEnv[PlayerRole, Observation, str]):  # type: ignore[misc]
    """A PettingZoo environment with the agents `defuser` and `expert`."""

    metadata: ClassVar = _METADATA
    render_mode = None

    def __init__(self, games: Games) -> None:
        self._games, (self._random, _) = games, seeding.np_random()
        self.possible_agents, self.agents = [*games.agents], list[PlayerRole]()
        self.observation_spaces = {agent: _observations() for agent in games.agents}
        self.action_spaces = {agent: AnyText() for agent in games.agents}

    def observation_space(self, agent: PlayerRole) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: PlayerRole) -> AnyText:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Begin a game. `options` may name its `mission` and its `rules`."""
        self._games.seating.wait_for(self._reset(seed, options))

    def observe(self, agent: PlayerRole) -> Observation:
        """Give the request of an agent's turn. At any other time it is their last request, and then their reply."""
        if agent not in self.possible_agents:
            raise InputError(unknown("agent", agent, self.possible_agents))
        return {"messages": self._game.messages(agent)}

    @property
    def agent_selection(self) -> PlayerRole:
        """The agent whose turn it is. After the end it is the next to take its last step."""
        return self._game.role or (self.agents or self.possible_agents)[0]

    @agent_selection.setter
    def agent_selection(self, agent: PlayerRole) -> None:
        """PettingZoo sets it as agents leave, to the same agent."""

    def step(self, action: str | None) -> None:
        """Give the selected agent's reply. After the end, each agent takes one last step with None."""
        if self._game.outcome and self.agents and action is None:
            self._was_dead_step(None)
        else:
            self._games.seating.wait_for(self._step(action))

    async def _reset(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        if seed is not None:
            self._random, _ = seeding.np_random(seed)
        self._rollout = await self._games.begin(self._random, options)
        self.agents = [*self.possible_agents]
        self._scores, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        await self._update()

    async def _step(self, action: object) -> None:
        agent = self.agent_selection
        await self._game.step(action)
        self._cumulative_rewards[agent] = 0.0
        await self._update()

    async def _update(self) -> None:
        game, before = self._game, self._scores
        self._scores = {agent: game.score(agent) for agent in self.agents}
        self.rewards = {agent: self._scores[agent] - before[agent] for agent in self.agents}
        self._accumulate_rewards()
        self.terminations = dict.fromkeys(self.agents, game.outcome is not None)
        self.truncations = dict.fromkeys(self.agents, False)  # running out of time is a loss like any other
        self.infos = await game.infos()


class SeatEnv(_Copyable, gymnasium.Env[Observation, str]):
    """A Gymnasium environment for one seat. Any partner takes their turns inside `step`."""

    metadata = _METADATA

    def __init__(self, games: Games) -> None:
        self._games, self._score = games, 0.0
        (self.role,) = games.agents
        self.observation_space, self.action_space = _observations(), AnyText()

    def reset(self, *, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[Observation, Info]:
        """Begin a game. `options` may name its `mission` and its `rules`."""
        super().reset(seed=seed)
        return self._games.seating.wait_for(self._reset(options))

    def step(self, action: str) -> tuple[Observation, float, bool, bool, Info]:
        """Give the agent's reply. The last observation is its last request, and then its reply."""
        return self._games.seating.wait_for(self._step(action))

    async def _reset(self, options: Mapping[str, Any] | None) -> tuple[Observation, Info]:
        self._rollout, self._score = await self._games.begin(self.np_random, options), 0.0
        return {"messages": self._game.messages(self.role)}, await self._game.info(self.role)

    async def _step(self, action: object) -> tuple[Observation, float, bool, bool, Info]:
        game, before = self._game, self._score
        await game.step(action)
        self._score = game.score(self.role)
        observation, is_over = {"messages": game.messages(self.role)}, game.outcome is not None
        return observation, self._score - before, is_over, False, await game.info(self.role)

"""The seat of a model that someone else calls, such as a trainer. It is asked and read just as in a run."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Self

from gptnt_ray.config.errors import InputError
from gptnt_ray.game.chat import SentMessage
from gptnt_ray.game.record import TurnRecord, Usage
from gptnt_ray.game.seat import Reply, Turn
from gptnt_ray.models.dialects.unsent import Wording
from gptnt_ray.models.request import Completion, Request, tokens_in
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.policy import Call, HistoryPolicy
from gptnt_ray.players.seat import PlayerSeat


class Sampled(str):
    """A reply's text, with what its sampler knows of it. As in a run, one that was cut off costs the turn."""

    input_tokens: int | None
    output_tokens: int | None
    reasoning: str | None
    """What a server gave apart from the text."""
    is_cut_off: bool

    def __new__(
        cls,
        text: str,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        *,
        reasoning: str | None = None,
        is_cut_off: bool = False,
    ) -> Self:
        if not isinstance(text, str):
            raise InputError(f"an action is the text of a model's reply, and this is {text!r:.200}.")
        if not isinstance(reasoning, str | None):
            raise InputError(f"reasoning: expected text, found {reasoning!r:.200}.")
        if is_cut_off not in (False, True):
            raise InputError(f"is_cut_off: expected True or False, found {is_cut_off!r:.200}.")
        sampled = super().__new__(cls, text)
        sampled.input_tokens, sampled.output_tokens = _count(input_tokens), _count(output_tokens)
        sampled.reasoning, sampled.is_cut_off = reasoning, bool(is_cut_off)
        return sampled


def _count(tokens: object) -> int | None:
    if tokens is None:
        return None
    if not isinstance(tokens, Integral) or int(tokens) < 0:
        raise InputError(f"a count of tokens is a whole number from 0, and this is {tokens!r:.200}.")
    return int(tokens)


class _GivenPolicy(HistoryPolicy):
    """A model's history, whose next reply is given to it."""

    given: Call

    async def _complete(self, build: Callable[[], Request], record: TurnRecord, *, is_live: bool = False) -> Call:
        return self.given


class OutsideSeat:
    """Takes a turn in two halves: `ask` gives the request, and `answer` takes the model's text."""

    def __init__(self, config: PlayerConfig, wording: Wording) -> None:
        self.config, self._wording, self._policy = config, wording, _GivenPolicy(config)
        self.seat = PlayerSeat(config, self._policy)
        self._sent: list[SentMessage] = []
        self._completion: Completion | None = None
        self.records: dict[int, TurnRecord] = {}
        """What the user's parts gave at each step. Those that are here before their step are used again."""
        self._turn, self._request = Turn(), Request("")

    @property
    def conversation(self) -> list[SentMessage]:
        """The latest request, and its reply once that has been given."""
        return [*self._sent, self._wording.reply(self._completion)] if self._completion else self._sent

    async def ask(self, turn: Turn) -> Turn:
        """Begin a turn, and give it as the model sees it. Raises SeatError if one of the user's parts fails."""
        if turn.step in self.records:
            turn = replace(turn, record=self.records[turn.step])
        seen, self.records[turn.step] = await self.seat.begin_turn(turn)
        self._turn, self._request = turn, self._policy.request_for(seen)
        self._sent, self._completion = self._wording.messages(self._request), None
        return seen

    async def answer(self, sampled: Sampled) -> Reply:
        """End the turn. Tokens that were not counted are guessed, for the `tokens` clock and the history's limit."""
        capabilities, text, reasoning = self.config.capabilities, str(sampled), sampled.reasoning
        read, written = sampled.input_tokens, sampled.output_tokens
        if read is None and (capabilities.usage_limits.input_tokens_limit or self.config.prompts.facts.latency):
            read = self._request.size.tokens(capabilities.tokens_per_image)
        usage = Usage(read or 0, tokens_in(text + (reasoning or "")) if written is None else written)
        if reasoning is None and capabilities.thinking_method == "inner-monologue":  # its server has a parser
            text, reasoning = self._wording.split_reasoning(text)
        self._completion = self._wording.completion(text, reasoning, usage, is_cut_off=sampled.is_cut_off)
        self._policy.given = self._request, self._completion
        return await self.seat.take_turn(self._turn)


class OutsideSeats:
    """Makes such seats. Each model's wording is worked out once for all of them."""

    def __init__(self) -> None:
        self._wordings: dict[str, Wording] = {}

    def seat(self, config: PlayerConfig) -> OutsideSeat:
        """Make a seat for one game. All configs of one name must be of one model."""
        assert config.model is not None
        if config.name not in self._wordings:
            self._wordings[config.name] = Wording(config.model)
        return OutsideSeat(config, self._wordings[config.name])

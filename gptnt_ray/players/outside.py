"""The seat of a model that someone else calls, such as a trainer. It is asked and read just as in a run."""

from collections.abc import Callable

from gptnt_ray.game.chat import SentMessage
from gptnt_ray.game.record import TurnRecord, Usage
from gptnt_ray.game.seat import Reply, Turn
from gptnt_ray.models.dialects.unsent import Wording
from gptnt_ray.models.request import Completion, Request, tokens_in
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.policy import HistoryPolicy
from gptnt_ray.players.seat import PlayerSeat


class _GivenPolicy(HistoryPolicy):
    """A model's history, whose next reply is given to it."""

    given = Completion()

    async def _complete(self, build: Callable[[], Request], record: TurnRecord, *, is_live: bool = False) -> Completion:
        return self.given


class OutsideSeat:
    """Takes a turn in two halves: `ask` gives the request, and `answer` takes the model's text."""

    def __init__(self, config: PlayerConfig, wording: Wording) -> None:
        self.config, self._wording, self._policy = config, wording, _GivenPolicy(config)
        self.seat = PlayerSeat(config, self._policy)
        self.conversation: list[SentMessage] = []
        """The latest request, and its reply once that has been given."""
        self._turn, self._request = Turn(), Request("")

    async def ask(self, turn: Turn) -> Turn:
        """Begin a turn, and give it as the model sees it. Raises SeatError if one of the user's parts fails."""
        seen = await self.seat.begin_turn(turn)
        self._turn, self._request = turn, self._policy.request_for(seen)
        self.conversation = await self._wording.messages(self._request)
        return seen

    async def answer(
        self, text: str, input_tokens: int | None = None, output_tokens: int | None = None, *, is_cut_off: bool = False
    ) -> Reply:
        """End the turn. Tokens that were not counted are guessed, for the `tokens` clock and the history's limit."""
        if input_tokens is None:
            input_tokens = self._request.size.tokens(self.config.capabilities.tokens_per_image)
        usage = Usage(input_tokens, tokens_in(text) if output_tokens is None else output_tokens)
        self._policy.given = completion = self._wording.completion(text, usage, is_cut_off=is_cut_off)
        reply = await self.seat.take_turn(self._turn)
        answered = SentMessage("assistant", (completion.text,), completion.responses[-1].thinking or None)
        self.conversation = [*self.conversation, answered]
        return reply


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

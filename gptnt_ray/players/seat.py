"""A model or a script in one game. Both are given feedback, and have their commands carried out, in the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.episode import OpenSeat
from gptnt_ray.episode.events import HookEvent, RecallMode
from gptnt_ray.episode.spec import Seat
from gptnt_ray.experiments.directives import Directives
from gptnt_ray.game.actions import AIResponseErrorType as Flag
from gptnt_ray.game.actions import DoNothingAction, SendMessageAction
from gptnt_ray.game.game import Outcome
from gptnt_ray.game.record import TurnRecord, Usage
from gptnt_ray.game.seat import PlayerRole, Reply, SeatError, Turn
from gptnt_ray.models.client import ModelClient
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.facts import EndpointFacts
from gptnt_ray.models.limiter import RateLimiter
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.conversation import manual_blocks
from gptnt_ray.players.parsing.moves import OffScreenError, command_of, marks_of, move_for, named_location, reworded
from gptnt_ray.players.parsing.parsers import ParsedReply
from gptnt_ray.players.policy import ModelPolicy, Policy, Script, ScriptPolicy
from gptnt_ray.players.prompts.feedback import NaughtyOutputBehaviourFeedbackGenerator
from gptnt_ray.players.seat_parts import SeatParts

_ENDINGS: dict[Outcome, str] = {
    "solved": "The bomb was defused.",
    "timeout": "The timer ran out, and the bomb went off.",
    "strikeout": "There were too many strikes, and the bomb went off.",
}


@dataclass
class _OpenTurn:
    """How far a turn has got. It may be asked again after a provider's fault, and nothing is then done twice."""

    record: TurnRecord
    prepared: Turn | None = None
    answered: tuple[ParsedReply, Reply] | None = None


class PlayerSeat(Seat):
    """Passes each turn through the user's parts to a policy, and turns its command into a reply."""

    def __init__(self, config: PlayerConfig, policy: Policy) -> None:
        """Raises SeatError if one of the user's parts cannot be made."""
        self._config, self._policy = config, policy
        self._model = policy if isinstance(policy, ModelPolicy) else None
        self._parts = SeatParts(config, self._model.call_aside if self._model else None)
        self._format_feedback: str | None = None
        self._unread: tuple[str, ...] = ()
        self._open: _OpenTurn | None = None
        self._frames_given = set[int]()
        """Their hashes, which Python has already worked out for the request."""

    async def begin_turn(self, turn: Turn) -> tuple[Turn, TurnRecord]:
        """Give a turn as the policy will get it, and its record, which `take_turn` goes on with."""
        return self._with_feedback(await self._prepared(turn), turn.is_live), self._opened(turn).record

    async def take_turn(self, turn: Turn) -> Reply:
        so_far, reply = self._opened(turn), Reply("do_nothing")
        record = so_far.record
        try:
            prepared = await self._prepared(turn)
            asked = self._with_feedback(prepared, turn.is_live)
            parsed, reply = so_far.answered = so_far.answered or await self._policy.answer(asked, record)
            command = await self._parts.decide(parsed, prepared, record)
        except SeatError as fault:
            fault.retries, fault.record = fault.retries + reply.retries, self._finished(record, turn)
            raise
        self._open = None
        self._note_live(False)
        finished, turn = self._finished(record, turn), prepared
        location, move, flags = named_location(command), None, parsed.flags
        try:
            move = move_for(command, marks_of(turn), self._config.capabilities)
        except OffScreenError as error:
            command, flags = DoNothingAction(), [*flags, error.flag]
        self._note_errors(turn, flags)
        message = command.message if isinstance(command, SendMessageAction) else None
        errors = tuple(flag.value for flag in flags)
        return replace(
            reply, kind=command.kind, move=move, location=location, message=message, errors=errors, record=finished
        )

    async def reflect(self, outcome: Outcome) -> Reply:
        try:
            reply = await self._policy.reflect(_ENDINGS[outcome], record := TurnRecord())
        except SeatError as fault:
            fault.record = self._finished(record, Turn())
            raise
        return replace(reply, record=self._finished(record, Turn()))

    async def recall(self, turn: Turn, reply: Reply, mode: RecallMode) -> None:
        if mode == "none":
            return
        if mode == "exact" and (self._model is None or (turn.record and turn.record.call)):
            await self.take_turn(turn)
            return
        turn, capabilities = await self._parts.observe(turn, TurnRecord()), self._config.capabilities
        flags = [Flag(error) for error in reply.errors]
        if Flag.guardrail_violation not in flags:
            if mode != "reworded":
                self._policy.recall(self._with_feedback(turn), reply.raw_output or "", reply.usage)
            else:  # in this player's form, and without the other's faults
                self._policy.recall(self._with_feedback(turn), reworded(reply, marks_of(turn), capabilities), Usage())
                flags = []
        self._note_errors(turn, flags)
        self._parts.remember(turn, reply.thoughts, command_of(reply, marks_of(turn), capabilities))

    async def notify(self, events: Sequence[HookEvent]) -> None:
        await self._parts.notify(events)

    async def admit(self, wait: bool) -> bool:
        return self._model is None or await self._model.admit(wait)

    def close(self) -> None:
        """Stop a model's calls, once its game has ended."""
        if self._model:
            self._model.session.close()

    def _opened(self, turn: Turn) -> _OpenTurn:
        self._open = self._open or _OpenTurn(turn.record.model_copy(deep=True) if turn.record else TurnRecord())
        self._note_live(turn.is_live)
        return self._open

    def _note_live(self, is_live: bool) -> None:
        if self._model:
            self._model.is_live = is_live

    async def _prepared(self, turn: Turn) -> Turn:
        so_far = self._opened(turn)
        so_far.prepared = so_far.prepared or await self._parts.prepare(turn, so_far.record)
        return so_far.prepared

    def _with_feedback(self, turn: Turn, is_live: bool = False) -> Turn:
        if not self._unread and (turn.format_feedback, turn.is_live) == (self._format_feedback, is_live):
            return turn
        messages = (*self._unread, *turn.messages)
        return replace(turn, messages=messages, format_feedback=self._format_feedback, is_live=is_live)

    def _finished(self, record: TurnRecord, turn: Turn) -> TurnRecord | None:
        """Give a record to send back, if it holds anything. The game keeps its own frames."""
        if turn.observation:
            self._frames_given.update(map(hash, turn.observation.frames))
        blocks = {name: block for name, block in record.blocks.items() if hash(block) not in self._frames_given}
        is_empty = not (record.call or record.returned or record.halvings or record.part_calls or record.discarded)
        return None if is_empty else record.model_copy(update={"blocks": blocks})

    def _note_errors(self, turn: Turn, flags: list[Flag]) -> None:
        # Messages of a blocked turn get one more chance, and no more, since they may be what was blocked.
        self._unread = turn.messages if Flag.guardrail_violation in flags else ()
        if self._config.capabilities.enable_nobf_generation:
            self._format_feedback = NaughtyOutputBehaviourFeedbackGenerator().remarks_on(flags)


class SeatFactory:
    """Makes seats in this process. Each model's client, and each script's maker, is built once for all of them."""

    def __init__(
        self,
        limiter: RateLimiter | None = None,
        needs_tokens_for: str | None = None,
        facts: EndpointFacts | None = None,
    ) -> None:
        """`limiter` and `facts` are for a factory whose seats are all one player's."""
        self._client_terms = limiter, needs_tokens_for, facts
        self._clients: dict[ModelConfig, ModelClient] = {}
        self._script_makers: dict[tuple[str, str], Any] = {}

    def client(self, model: ModelConfig) -> ModelClient:
        """Give a model's client, or raise InputError, as for want of a key."""
        if model not in self._clients:
            self._clients[model] = ModelClient(model, *self._client_terms)
        return self._clients[model]

    def prepare(self, config: PlayerConfig) -> None:
        """Build a player and print its manual now, so that neither delays a request in flight. Raises InputError."""
        if config.model:
            self.client(config.model)
            if config.manual:
                manual_blocks(config.manual, config.capabilities)
        elif config.script is None:
            raise InputError(f"the {config.protocol.role} is a person, and a person's seat needs `run`.")
        elif (key := _maker_key(config)) not in self._script_makers:
            self._script_makers[key] = config.targets.instantiate(config.script, config.source)

    def seat(self, config: PlayerConfig, episode_id: str = "") -> PlayerSeat:
        """Make a seat for one game."""
        self.prepare(config)
        if config.model:
            return PlayerSeat(config, ModelPolicy(config, self.client(config.model), episode_id))
        return PlayerSeat(config, ScriptPolicy(config, self._script(config)))

    def opener(self, players: Mapping[PlayerRole, PlayerConfig]) -> OpenSeat:
        """Give what `run_episode` needs to seat these players. Raises InputError if one cannot be built."""
        for config in players.values():
            self.prepare(config)

        async def open_seat(role: PlayerRole) -> Seat:
            return self.seat(players[role])

        return open_seat

    def _script(self, config: PlayerConfig) -> Script:
        arguments: list[object] = [config.protocol, config.rules]
        if config.directives != Directives():  # a user's script need not take any
            arguments.append(config.directives)
        script: Script = self._script_makers[_maker_key(config)].script(*arguments)
        return script


def _maker_key(config: PlayerConfig) -> tuple[str, str]:
    return config.source, repr(config.script)

"""The commands that a protocol offers: their schema, and reading one from JSON."""

from dataclasses import dataclass
from typing import Any

from gptnt_ray.game.actions import (
    DoNothingAction,
    GameActionType,
    InteractGameAction,
    LotteryGameAction,
    MagicGameAction,
    PlayerOutputType,
    SendMessageAction,
    SingleAlphabetLetter,
)
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.models.request import encodable
from gptnt_ray.players.capabilities import PlayerDeps

Schema = dict[str, Any]
_KIND_OF_ACTION = {"magic": MagicGameAction.kind, "lottery": LotteryGameAction.kind}


def _object(properties: Schema, *optional: str) -> Schema:
    required = [key for key in properties if key not in optional]
    return {"type": "object", "properties": properties, "required": required}


def _closed(properties: Schema) -> Schema:
    return {**_object(properties), "additionalProperties": False}


def _constant(value: str) -> Schema:
    return {"type": "string", "const": value}


@dataclass(frozen=True)
class _Command:
    model: type[PlayerOutputType]
    data: Schema


class Commands:
    """The commands that one player may give."""

    def __init__(self, deps: PlayerDeps) -> None:
        self._by_kind = _offered(deps)

    def schema(self) -> Schema:
        """Build the JSON schema of a reply."""
        variants = [_closed({"kind": _constant(kind), "data": each.data}) for kind, each in self._by_kind.items()]
        return _closed({"result": {"anyOf": variants}})

    def read(self, value: object, *, bare_data: bool) -> PlayerOutputType:
        """Read the command that `value` names, or raise ValueError. `bare_data` also takes `data` alone."""
        match value:
            case {"result": {"kind": str(kind), **rest}}:
                data = rest.get("data") or {}
            case {"message": _, **rest} if bare_data and "action" not in rest:
                kind, data = SendMessageAction.kind, value
            case {"action": str(action), **rest} if bare_data and "message" not in rest:
                kind, data = _KIND_OF_ACTION.get(action, InteractGameAction.kind), value
            case _:
                raise ValueError("no command was found.")
        if kind not in self._by_kind:
            raise ValueError("this player has no command of that kind.")
        if isinstance(data, dict) and isinstance(data.get("message"), str):
            data = {**data, "message": encodable(data["message"])}
        return self._by_kind[kind].model.model_validate(data)


_known: dict[str, dict[str, _Command]] = {}


def _offered(deps: PlayerDeps) -> dict[str, _Command]:
    if deps.command_terms not in _known:
        _known[deps.command_terms] = _commands(deps.protocol, deps.capabilities.interact_location_type)
    return _known[deps.command_terms]


def _commands(protocol: PlayerProtocol, location_type: Any) -> dict[str, _Command]:
    axis = {"type": "integer", "minimum": 0}
    uses_marks = location_type is SingleAlphabetLetter
    location = {"type": "string", "pattern": "^[A-Za-z]$"} if uses_marks else _object({"x": axis, "y": axis})
    interaction = {
        "action": {"type": "string", "enum": [action.value for action in GameActionType]},
        "location": {"anyOf": [location, {"type": "null"}]},
    }
    interact: Any = InteractGameAction.__class_getitem__(location_type)
    is_defuser = protocol.role == "defuser"
    offers = [
        (True, _Command(DoNothingAction, _object({}))),
        (
            protocol.allow_message_output,
            _Command(SendMessageAction, _object({"message": {"type": "string"}})),
        ),
        (is_defuser, _Command(interact, _object(interaction, "location"))),
        (
            protocol.allow_magic_actions,
            _Command(MagicGameAction, _object({"action": _constant("magic")})),
        ),
        (
            protocol.allow_lottery_actions,
            _Command(LotteryGameAction, _object({"action": _constant("lottery")})),
        ),
    ]
    return {command.model.kind: command for offered, command in offers if offered}

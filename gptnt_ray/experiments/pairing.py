from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from gptnt_ray.project.errors import unknown

PairingType = Literal["with_self", "pairwise", "no_expert", "with_best_defuser", "with_best_expert"]


class Pairing(NamedTuple):
    defuser: str
    expert: str | None


@dataclass(frozen=True, kw_only=True)
class PairingGenerator:
    pairing_type: PairingType
    all_players: Sequence[str]
    best_model: str | None = None

    def __post_init__(self) -> None:
        if self.pairing_type not in get_args(PairingType):
            raise ValueError(unknown("pairing type", self.pairing_type, get_args(PairingType)))
        if self.pairing_type.startswith("with_best") and not self.best_model:
            raise ValueError(f"{self.pairing_type} needs a best_model.")

    def generate(self) -> Iterator[Pairing]:
        for player in self.all_players:
            match self.pairing_type:
                case "with_self":
                    yield Pairing(player, player)
                case "pairwise":
                    yield from (Pairing(player, expert) for expert in self.all_players)
                case "no_expert":
                    yield Pairing(player, None)
                case "with_best_defuser" if self.best_model and player != self.best_model:
                    yield Pairing(self.best_model, player)
                case "with_best_expert" if player != self.best_model:
                    yield Pairing(player, self.best_model)

"""Find swept values and conditions that make no difference to the games, so that no setup is paid for twice."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from gptnt_ray.config.digest import digest
from gptnt_ray.experiments.sweep import label
from gptnt_ray.models.sample_body import sample_body
from gptnt_ray.plan.setup import ResolvedSetup
from gptnt_ray.players.config import PlayerConfig


class Effects:
    """Compares a team's setups under each condition, by what its players would really be sent."""

    def __init__(self) -> None:
        self._bodies: dict[Hashable, Any] = {}

    def idle_values(self, swept: Mapping[str, Mapping[str, Any]], setups: Sequence[ResolvedSetup]) -> Iterator[str]:
        """Say which keys change none of these setups, and which values of a key make the same ones."""
        contents = self._as_sent(setups)
        for key in dict.fromkeys(key for values in swept.values() for key in values):
            by_value = defaultdict[str, list[int]](list)
            for number, setup in enumerate(setups):
                if key in (values := swept.get(setup.record.condition or "", {})):
                    by_value[json.dumps(values[key])].append(number)
            alike = defaultdict[tuple[str, ...], list[str]](list)
            for value, numbers in by_value.items():
                alike[tuple(contents[number] for number in numbers)].append(value)
            for same in (same for same in alike.values() if len(same) > 1):
                stated = {_content(setups[by_value[value][0]], {}) for value in same}
                cause = (
                    ", since the model's client does not send it (extra_body is always sent)."
                    if len(stated) > 1
                    else "."
                )
                if len(alike) == 1:
                    yield f"{key} affects no player: all of its values make the same setup{cause}"
                else:
                    yield f"{key}: {' and '.join(label(json.loads(each)) for each in same)} make the same setup{cause}"

    def unsent_differences(self, setups: Sequence[ResolvedSetup]) -> Iterator[str]:
        """Say which conditions differ only in model settings that are not sent."""
        alike = defaultdict[str, dict[str, str]](dict)
        for setup, content in zip(setups, self._as_sent(setups), strict=True):
            alike[content].setdefault(_content(setup, {}), str(setup.record.condition))
        for names in (names for names in alike.values() if len(names) > 1):
            yield f"{' and '.join(names.values())} differ only in settings that the model's client does not send."

    def _as_sent(self, setups: Sequence[ResolvedSetup]) -> list[str]:
        """Hash each setup, with a sample request in place of the model settings of each role in which they vary."""
        stated = {(role, digest(each.ingredients[role].get("settings"))) for each in setups for role in each.players}
        varied = {role for role, _ in stated if sum(other == role for other, _ in stated) > 1}
        return [
            _content(setup, {role: self._body(config) for role, config in setup.players.items() if role in varied})
            for setup in setups
        ]

    def _body(self, config: PlayerConfig) -> Any:
        key = (config.name, digest(config.model_settings), config.output)
        if config.model and key not in self._bodies:
            self._bodies[key] = sample_body(config.model, config.output)
        return self._bodies.get(key)


def _content(setup: ResolvedSetup, bodies: Mapping[str, Any]) -> str:
    sent = {role: {**setup.ingredients[role], "settings": body} for role, body in bodies.items() if body}
    return digest({**setup.ingredients, **sent, "condition": None})

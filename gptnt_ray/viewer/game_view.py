"""One stored game or fork, as the viewer's page shows it."""

import re
from typing import Self

from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.events import Step, TurnId
from gptnt_ray.game.chat import data_url
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.results.calls import GameCalls, Json
from gptnt_ray.results.diagnosis import LOSS_REASONS, PROVIDER_ERRORS
from gptnt_ray.results.folder import Archive
from gptnt_ray.results.records import StoredFork, StoredGame
from gptnt_ray.results.replay import Replay, redrawing_caveat, replay, rules_of, steps_before
from gptnt_ray.results.rows import game_row
from gptnt_ray.simulator.pictures import observation
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.viewer.moments import Moment, Moments


class GameView:
    """One version of a game's file, with all that a replay adds to it."""

    def __init__(self, game: StoredGame, archive: Archive, version: str, replayed: Replay, caveat: str | None) -> None:
        self.game, self.version, self.calls = game, version, GameCalls(game, archive)
        self._archive, self._result, self._caveat = archive, game.plays[-1], caveat
        self._sight, self._moments = replayed.observation, Moments(game, replayed.films)
        self._records = {(each.role, each.step): each for each in self._result.records}

    @classmethod
    async def of(cls, game: StoredGame, archive: Archive, version: str) -> Self:
        """Replay a game. If that cannot be done, the view has only what the record holds, and says why."""
        try:
            replayed = await replay(game, archive.record)
        except InputError as error:
            return cls(game, archive, version, Replay(ObservationConfig()), f"Only the record is shown: {error}")
        if replayed.mismatch:
            caveat = f"Only the record is shown from where the replay differs, at {replayed.mismatch}"
            return cls(game, archive, version, replayed, caveat)
        view = cls(game, archive, version, replayed, redrawing_caveat(game, archive.record))
        await view._moments.fill_in(Simulator(game.mission, rules_of(game, archive.record)))
        return view

    def summary(self) -> Json:
        """Give the game's row of the games table, and what else the page says of it as a whole."""
        row, failure = game_row(self.game), self._result.failure
        return {
            **{key: value for key, value in row.items() if key not in ("started_at", "final_state")},
            **self.game.model_dump(include={"parent_id", "from_step"}),
            "error": self._providers_words(row.get("error")),
            "version": self.version,
            "loss_meaning": LOSS_REASONS.get(row.get("loss_reason") or ""),
            "failed_role": failure.role if failure else None,
            "caveat": self._caveat,
            "is_remote": self._archive.folder.remote is not None,
        }

    def steps(self) -> Json:
        """Give its steps, each with who played it and the strikes that came with it."""
        strikes, parents = self._moments.strikes(), self._parents_turns()

        def shown(step: Step) -> Json:
            record = self._records.get((step.role, step.step))
            return {
                **step.model_dump(mode="json", exclude={"state", "correct_moves"}),
                "raw_output": step.raw_output
                if PROVIDER_ERRORS.isdisjoint(step.errors)
                else self._providers_words(step.raw_output),
                "player": parents.get(step.turn_id, getattr(self.game.setup, step.role)),
                "is_parents": step.turn_id in parents,
                "strikes": strikes.get(step.turn_id, []),
                "has_request": bool(record and record.record and record.record.call),
            }

        return {"steps": [*map(shown, self._result.steps)]}

    def moments_of(self, role: str, number: int) -> Json:
        """Give the bomb when a step's player looked and when the reply landed, as far as that is known."""
        step = next((each for each in self._result.steps if (each.role, each.step) == (role, number)), None)
        if step is None:
            raise InputError(f"game {self.game.game_id} has no step {role}/{number}.")
        if step.is_reflection:
            return self.last_moment()
        record, moments = self._records.get(step.turn_id), self._moments
        looked, landed = moments.looked.get(step.turn_id), moments.landed.get(step.turn_id)
        if role == "expert":  # it makes no move, and watches no film
            looked, landed = (
                each and Moment(each.state, film=each.film and each.film[-1:]) for each in (looked, landed)
            )
        return {"looked": self._shown(looked, record.frames if record else ()), "landed": self._shown(landed)}

    def last_moment(self) -> Json:
        """Give the bomb at the end, or as it last stood."""
        return {"looked": self._shown(self._moments.last), "landed": None}

    def picture(self, name: str) -> bytes:
        """Give a picture that the record names."""
        if not re.fullmatch("[0-9a-f]{32}", name):
            raise InputError(f"game {self.game.game_id} has no picture {name}.")
        return self.calls.blocks([name])[name]

    def _providers_words(self, error: str | None) -> str | None:
        """Give an error. In a folder that is not yet cleaned it may repeat a key, so only our own words are kept."""
        return error if not error or self._archive.record.is_free_of_secrets else error.partition(": ")[0]

    def _shown(self, moment: Moment | None, stored: tuple[str, ...] = ()) -> Json | None:
        """Describe a moment. If its frames cannot be drawn, it has the addresses of the `stored` ones."""
        if moment is None:
            return None
        frames = observation(moment.film, self._sight).frames if moment.film else ()
        drawn = [*map(data_url, frames)]
        addresses = [f"api/games/{self.game.game_id}/pictures/{name}" for name in stored]
        return {"state": moment.state, "correct_moves": moment.correct_moves, "frames": drawn or addresses}

    def _parents_turns(self) -> dict[TurnId, str | None]:
        """Name the player of each turn that a fork took from its game. It is unknown if that game is gone."""
        if not isinstance(fork := self.game, StoredFork):
            return {}
        try:
            parent = self._archive.find(fork.parent_id)
        except InputError:
            return {step.turn_id: None for step in steps_before(fork, fork.from_step)}
        return {step.turn_id: getattr(parent.setup, step.role) for step in steps_before(parent, fork.from_step)}

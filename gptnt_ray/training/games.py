"""The games that an environment draws from: their missions, rules and players."""

import inspect
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from numpy.random import Generator

from gptnt_ray.config.errors import InputError, blamed, needing, unknown
from gptnt_ray.config.validation import listed, validated
from gptnt_ray.episode.oracle import ORACLE
from gptnt_ray.experiments.mission_files import find_mission
from gptnt_ray.experiments.official import is_official
from gptnt_ray.experiments.overrides import Ablation, Overrides
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.plan.roster import with_limits
from gptnt_ray.plan.setup import ResolvedSetup, SetupResolver, lone_spec
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.player import Player
from gptnt_ray.players.profile import PlayerProfile
from gptnt_ray.rules.rule_file import rules_named
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.sdk.playing import play_settings
from gptnt_ray.sdk.running import Arguments, Entry, warn_of
from gptnt_ray.training.rewards import Weights
from gptnt_ray.training.rollout import Rollout, Seating
from gptnt_ray.usercode.constants import called_by_script

if TYPE_CHECKING:
    from gptnt_ray.training.envs import SeatEnv, TeamEnv

Mission = KtaneMissionSpec | str | Path
_SOURCE = "gptnt_ray.make_env"
_Rules = RuleSet | Literal["fresh"] | None
_ADVICE = "A model that is trained on a mission cannot be tested on it. See training_missions."
_FRESH_NUMBERS = 10**9, 10**18  # far from any that someone would type to test on
_MOST_SETUPS = 32


@called_by_script()
def make_env(missions: Mission | Iterable[Mission], **options: Any) -> "TeamEnv | SeatEnv":
    """Make an environment whose observations are a run's requests, and whose actions are a model's replies.

    With two agents it is PettingZoo's, and with one Gymnasium's. `defuser` or `expert` gives that seat to a player,
    and the agents are asked as `player` would be. The other options are `capabilities`, `ablation`, `rules`, `clock`,
    `rewards`, `prompts`, `manual`, `manual_rules` and `limits`.
    """
    _check_keys(options, inspect.signature(Games).parameters, _SOURCE)
    with needing("pettingzoo", "make_env"):
        from gptnt_ray.training.envs import SeatEnv, TeamEnv

    games = Games(missions, **options)
    warn_of(games.notes)
    return TeamEnv(games) if len(games.agents) > 1 else SeatEnv(games)


class Games:
    """Begins games, each on one of the missions. Copies of an environment share it."""

    def __init__(
        self,
        missions: Mission | Iterable[Mission],
        *,
        defuser: Entry | None = None,
        expert: Entry | None = None,
        player: Entry | None = None,
        capabilities: Mapping[str, Any] | None = None,
        ablation: Ablation | Sequence[Ablation] | None = None,
        rules: str | Sequence[str] | None = None,
        clock: str | Mapping[str, Any] = "step",
        rewards: Mapping[str, float] | None = None,
        prompts: str | Path | None = None,
        manual: str | Path | None = None,
        manual_rules: int | str | None = None,
        limits: Mapping[str, Any] | None = None,
    ) -> None:
        self.missions = _missions(missions)
        ablations = listed(ablation or [])
        if defuser == ORACLE:
            raise InputError(f"{_SOURCE}: defuser: the oracle is an Expert. The scripted Defuser is 'reference'.")
        if expert == ORACLE:
            ablations, expert = [*ablations, "oracle-expert"], None
        self._style = "sync" if clock == "step" else "async"
        stated = {"prompts": prompts, "manual": manual, "limits": limits, "clock": _clock(clock)}
        self._settings = play_settings(_SOURCE, ablations, manual_rules=manual_rules, **stated)
        self._resolver = SetupResolver(self._settings, _SOURCE)

        seats: dict[PlayerRole, Entry | None] = {"defuser": defuser, "expert": expert}
        if {"solo", "oracle-expert"} & {*ablations} and seats.pop("expert") is not None:
            raise InputError(f"{_SOURCE}: expert: this ablation takes the Expert away, so there is no seat to give.")
        self.agents = tuple(role for role, entry in seats.items() if entry is None)
        if not self.agents:
            raise InputError(f"{_SOURCE}: every seat is taken, so no agent is left. To watch a game, use `play`.")
        self._profiles = self._read_players(seats, player, capabilities)
        weights = validated(Weights, {} if rewards is None else rewards, _SOURCE, "rewards")
        calls_a_model = any(self._profiles[role].kind == "model" for role in seats if role not in self.agents)
        has_parts = any(profile.user_objects for profile in self._profiles.values())
        self.seating = Seating(self.agents, weights, needs_loop=calls_a_model or has_parts)

        with blamed(_SOURCE, "rules"):
            self._rules = [*map(_rules, listed(rules))]
            if not self._rules:
                raise InputError("the list is empty.")
            if manual and "fresh" in self._rules:
                raise InputError("new rules at each reset need the built-in manual. Remove `manual`.")
        self._setups: dict[Hashable, ResolvedSetup] = {}
        self._by_terms = {_terms(mission): mission for mission in self.missions}
        self._check(self.missions)
        if manual:  # so that no later reset finds it to be the wrong one
            for mission, each in product({each.rule_seed: each for each in self.missions}.values(), self._rules):
                self._setup(mission, _drawn(each, _FRESH_NUMBERS[0]))
        first = self._setup(self.missions[0], _drawn(self._rules[0], _FRESH_NUMBERS[0]))
        for role in (role for role in first.players if role not in self.agents):
            with blamed(_SOURCE, role):
                self.seating.partners.prepare(first.players[role])
        self.model_settings = {role: first.players[role].model_settings for role in self.agents}
        with blamed(_SOURCE, "missions"):
            first.check_partners(self.missions)
        self.notes = [*dict.fromkeys(first.notes(self.missions))]
        if official := sum(map(is_official, self.missions)):
            self.notes.append(f"{official} of these {len(self.missions)} missions are official. {_ADVICE}")
        self._by_key = {mission.mission_key: mission for mission in self.missions}

    async def begin(self, random: Generator, options: Mapping[str, Any] | None = None) -> Rollout:
        """Begin a game. Its mission and its rules are drawn, unless `options` has a `mission` or `rules`."""
        if not isinstance(options := {} if options is None else options, Mapping):
            raise InputError(f"reset: options: expected a mapping, found {options!r}.")
        _check_keys(options.keys() - {"options"}, ("mission", "rules"), "reset")  # PettingZoo's own test gives that key
        mission = self.missions[random.integers(len(self.missions))]
        rules, number = self._rules[random.integers(len(self._rules))], int(random.integers(*_FRESH_NUMBERS))
        if (given := options.get("mission")) is not None:
            self._check([mission := (isinstance(given, str) and self._by_key.get(given)) or find_mission(given)])
            if is_official(mission) and mission.mission_key not in self._by_key:
                warn_of([f"reset was given an official mission. {_ADVICE}"], depth=1)
        if options.get("rules") is not None:
            rules = _rules(options["rules"])
        setup = self._setup(mission, _drawn(rules, number))
        with blamed("reset", "mission"):
            setup.check_partners([mission])
        return await Rollout.begin(self.seating, setup, mission)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _read_players(
        self, seats: Mapping[PlayerRole, Entry | None], player: Entry | None, capabilities: Mapping[str, Any] | None
    ) -> dict[PlayerRole, PlayerProfile]:
        arguments = Arguments()
        if player is None:
            player = Player.create("policy", base_url="http://127.0.0.1:9/v1")  # it is never called
        own = arguments.profile(player, _SOURCE, "player")
        changes = validated(Overrides, {"capabilities": capabilities}, _SOURCE)
        with blamed(_SOURCE, "player"):
            own = own.called_from_outside()
        with blamed(_SOURCE):
            own = own.with_settings([changes])
        return {
            role: with_limits(own if entry is None else arguments.profile(entry, _SOURCE, role), self._settings)
            for role, entry in seats.items()
        }

    def _check(self, missions: Sequence[KtaneMissionSpec]) -> None:
        with blamed(_SOURCE, "missions"):
            self._resolver.check_missions(lone_spec(missions[0], self._style), missions)

    def _setup(self, mission: KtaneMissionSpec, rules: RuleSet | None) -> ResolvedSetup:
        """Resolve a setup as a run would, were these missions a suite."""
        suite = self._by_terms if _terms(mission) in self._by_terms else {**self._by_terms, _terms(mission): mission}
        if (setup := self._setups.get(key := (mission.rule_seed, rules.digest if rules else None, *suite))) is None:
            condition = replace(self._resolver.conditions[0], rules=rules)
            with blamed(_SOURCE):
                spec = lone_spec(mission, self._style)
                setup = self._resolver.resolve_setup(spec, self._profiles, condition, suite.values())
            setup = replace(setup, players={role: _with_own_parts(each) for role, each in setup.players.items()})
            self._setups = dict([*self._setups.items(), (key, setup)][-_MOST_SETUPS:])
        return setup


def _with_own_parts(config: PlayerConfig) -> PlayerConfig:
    """Have each game copy a part that is an instance, as in a run. One that only watches stays the user's own."""
    copied = {part: replace(part, original=None) for part in config.parts.by_slot.values() if part.pickled}
    by_slot = {slot: copied.get(part, part) for slot, part in config.parts.by_slot.items()}
    hooks = tuple(copied.get(hook, hook) for hook in config.parts.hooks)
    return replace(config, parts=replace(config.parts, by_slot=by_slot, hooks=hooks))


def _check_keys(given: Iterable[object], valid: Collection[str], source: str) -> None:
    for key in given:
        if key not in valid:
            raise InputError(f"{source}: {unknown('option', key, valid)}")


def _rules(name: object) -> _Rules:
    return None if name is None else "fresh" if name == "fresh" else rules_named(str(name))


def _drawn(rules: _Rules, number: int) -> RuleSet | None:
    return rules_named(f"fresh-{number}") if rules == "fresh" else rules


def _missions(given: Mission | Iterable[Mission]) -> list[KtaneMissionSpec]:
    is_one = isinstance(given, KtaneMissionSpec | str | Path) or not isinstance(given, Iterable)
    with blamed(_SOURCE):
        missions = [*map(find_mission, [given] if is_one else given)]  # type: ignore[arg-type]
    if not missions:
        raise InputError(f"{_SOURCE}: missions: the list is empty.")
    return missions


def _terms(mission: KtaneMissionSpec) -> Hashable:
    """Give all of a mission that the instructions and the manual depend on."""
    return mission.time_step_size, mission.num_strikes_allowed, frozenset(mission.components).difference(MODULE_IDS)


def _clock(clock: str | Mapping[str, Any]) -> Any:
    """Give a manifest's `clock`. Nothing here is timed, so an async game is on the `tokens` clock."""
    stated = {"kind": "tokens", **clock} if isinstance(clock, Mapping) else {"kind": clock}
    if clock != "step" and stated["kind"] != "tokens":
        raise InputError(f"{_SOURCE}: clock: {unknown('clock', stated['kind'], ('step', 'tokens'))}")
    return "tokens" if clock == "step" else stated

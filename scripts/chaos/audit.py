"""Check a run folder against the mock's log of what it was asked and what it answered."""

import base64
import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import gptnt_ray
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.spending import checked_spending
from scripts.chaos.model import NUMBER, Call
from scripts.chaos.storm import Storm

LAST_SECOND_S = 1
_MOST_IN_FLIGHT = 32  # two calls in each of 16 rooms
_CENT_FRACTION = 1e-6


class Check(NamedTuple):
    """Something that must be so, and what was found."""

    claim: str
    holds: bool
    found: str


class _Seat(NamedTuple):
    game: StoredGame
    role: str
    numbers: tuple[int, ...]
    """Of its stored replies, in order."""


class Audit:
    """Reads the folder of a storm that has played all of its games."""

    def __init__(self, storm: Storm, last_second_s: float = LAST_SECOND_S) -> None:
        self._storm, self._replies, self._last_second_s = storm, storm.model.replies, last_second_s
        self._folder, self._tables = RunFolder(storm.folder), gptnt_ray.load(storm.folder)
        self._rows = self._tables.games.collect()
        self._games = list(self._folder.read(self._folder.files(finished=True).values()))
        self._seats = [_Seat(g, role, _numbers(g, role)) for g in self._games for role in ("defuser", "expert")]
        self._uses = Counter(number for seat in self._seats for number in seat.numbers)
        unused = [call for number, call in self._replies.items() if number not in self._uses]
        self._rewound = self._taken_back(unused)
        self._missing = [call for call in unused if call.number not in self._rewound]
        self.missing_usd = sum(call.usd for call in self._missing)

    def checks(self, games: int) -> Iterator[Check]:
        """Give every check, for a batch of so many games."""
        rows, files = self._rows, len(list(self._storm.folder.glob("*/*.json*")))
        outcomes = dict(rows["outcome"].value_counts().rows())
        is_once = rows["status"].to_list() == ["finished"] * games and files == games
        yield Check("Every game is finished, and stored once", is_once, f"{files} files: {outcomes}")
        counts = ", ".join(f"{rows[name].sum()} {name}" for name in ("replays", "resumes", "retries"))
        yield Check("No game is counted as restarted", not rows["replays"].sum(), counts)
        twice = [number for number, uses in self._uses.items() if uses > 1]
        yield Check("Every stored reply is used once", not twice, f"{len(self._uses)} stored, {len(twice)} twice")
        yield from self._histories()
        yield self._kept_requests()
        yield self._missing_replies()
        yield self._spending()

    def _histories(self) -> Iterator[Check]:
        histories = {number: seat.numbers[:n] for seat in self._seats for n, number in enumerate(seat.numbers)}
        wrong = [number for number, history in histories.items() if self._replies[number].history != history]
        yield Check("Each was asked for with all of its seat's earlier replies", not wrong, f"{len(wrong)} were not")
        followers = {history: self._replies[number] for number, history in histories.items() if history}
        calls = (call for call in self._storm.model.calls if call.history in followers)
        again = [call for call in calls if call.asked_at > followers[call.history].sent_at]
        found = f"{len(again)} of {len(self._storm.model.calls)} do"
        yield Check("No request lacks a reply that its game had stored", not again, found)
        seen = self._storm.once_stored
        gone = seen - self._uses.keys() - self._rewound
        found = f"{len(seen)} seen, {len(gone)} gone. {len(self._rewound)} were taken back with a wall clock"
        yield Check("A reply that was once in a journal stays in its game", not gone, found)

    def _kept_requests(self) -> Check:
        resumed = (seat for seat in self._seats if seat.game.plays[-1].resumes)
        steps = [(seat, step) for seat in resumed for step in range(1, len(seat.numbers) + 1)]
        wrong = [step for step in steps if not self._is_kept(*step)]
        claim = "A resumed game keeps the history and pictures of each request"
        return Check(claim, not wrong, f"{len(steps)} read, {len(wrong)} differ")

    def _is_kept(self, seat: _Seat, step: int) -> bool:
        messages = self._tables.request(seat.game.game_id, seat.role, step)
        parts = (part for message in messages if message["role"] == "user" for part in message["content"])
        urls = (part["image_url"]["url"] for part in parts if part["type"] == "image_url")
        pictures = zlib.crc32(b"".join(base64.b64decode(url.partition(",")[2]) for url in urls))
        call = self._replies[seat.numbers[step - 1]]
        return (tuple(map(int, NUMBER.findall(json.dumps(messages)))), pictures) == (call.history, call.pictures)

    def _missing_replies(self) -> Check:
        by_victim, stray = defaultdict[str, list[tuple[float, float]]](list), []
        for call in self._missing:
            if kill := self._kill_of(call):
                by_victim[kill[1]].append((kill[0] - call.sent_at, call.asked_at - kill[0]))
            else:
                stray.append(call)
        lines = [f"{len(self._missing)} of {len(self._replies)}, after {len(self._storm.kills)} kills"]
        for victim, each in sorted(by_victim.items()):
            ages, delays = [age for age, _ in each if age > 0], [delay for _, delay in each if delay > 0]
            lines.append(
                f"{victim}: {len(ages)} given up to {max(ages, default=0):.2f} s before, "
                f"{len(each) - len(ages) - len(delays)} in flight, "
                f"{len(delays)} asked for up to {max(delays, default=0):.2f} s after"
            )
        for call in stray:
            nearest = min(self._storm.kills, key=lambda kill: abs(kill[0] - call.sent_at), default=(0, "the start"))
            lines.append(f"reply {call.number} was given {call.sent_at - nearest[0]:+.2f} s from {nearest[1]}")
        return Check("Only replies within a second of a kill are missing", not stray, "\n    ".join(lines))

    def _spending(self) -> Check:
        model = self._storm.model
        bill, missing = model.billed_usd, self.missing_usd
        in_games = self._rows["cost_usd"].sum() + self._rows["abandoned_cost_usd"].sum()
        spent = checked_spending(self._folder)
        holds = (
            abs(bill - model.preflights_usd - missing - in_games) < _CENT_FRACTION
            and in_games <= spent + _CENT_FRACTION
        )
        found = f"billed ${bill:.4f}, noted ${spent:.4f}, in games ${in_games:.4f}, missing ${missing:.4f}"
        # A call that hangs or is in flight at a kill counts like the calls before it.
        lost = model.faults["hang"] + len(self._storm.kills) * _MOST_IN_FLIGHT
        most = bill + lost * max(call.usd for call in self._replies.values())
        return Check("Spending is the bill, but for those", holds and spent <= most + _CENT_FRACTION, found)

    def _kill_of(self, call: Call) -> tuple[float, str] | None:
        def distance(kill: tuple[float, str]) -> float:
            return max(0, kill[0] - call.sent_at, call.asked_at - kill[0])

        kill = min(self._storm.kills, key=distance, default=None)
        return kill if kill and distance(kill) <= self._last_second_s else None

    def _taken_back(self, unused: list[Call]) -> set[int | None]:
        """Find the replies of which a game keeps only the bill, since its wall clock was set back to before them."""
        left = Counter(usage.input_tokens for game in self._games for usage in game.plays[-1].abandoned)
        found = set[int | None]()
        for call in sorted(
            unused, key=lambda call: (call.number not in self._storm.once_stored, bool(self._kill_of(call)))
        ):
            if left[call.input_tokens]:
                left[call.input_tokens] -= 1
                found.add(call.number)
        return found


def _numbers(game: StoredGame, role: str) -> tuple[int, ...]:
    texts = (step.raw_output or "" for step in game.plays[-1].steps if step.role == role)
    return tuple(int(number) for text in texts for number in NUMBER.findall(text))

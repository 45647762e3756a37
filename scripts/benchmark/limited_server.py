"""A mock server with a batch limit and a finite prefix cache, or with a rate limit."""

import argparse
import asyncio
import math
import random
import re
import time
from collections import OrderedDict
from itertools import count

from scripts.benchmark.formats import Format
from scripts.benchmark.mock_server import MockServer, http_reply, listen

_CONVERSATION = re.compile(rb"Notebook (\d+)\.")
_TURN_TOKENS = 200
"""What each turn adds. The rest is the instructions and the manual, which all games send and so keep in the cache."""
_PREFILL_TOKENS = 1000
"""Reading this many that are not cached takes as long as writing a reply."""
_SPREAD = 0.25
"""The standard deviation of the logarithm of a call's time."""


class LimitedServer(MockServer):
    def __init__(self, latency: float, slots: int | None, cache: int | None, rate: float | None) -> None:
        super().__init__(latency, None, is_patient=True, slots=slots)
        self._cache_size, self._cache = cache, OrderedDict[int, int]()
        self._rate, self._allowance, self._as_of = rate, rate or 0, time.monotonic()
        self._numbers, self._dice = count(), random.Random(0)

    async def respond(self, wire_format: Format, body: bytes) -> bytes:
        if wait_s := self._wait_s():
            error = {"message": "Rate limit reached for requests.", "type": "requests", "code": "rate_limit_exceeded"}
            return http_reply({"error": error}, "429 Too Many Requests", f"Retry-After: {math.ceil(wait_s)}")
        known, reply = _CONVERSATION.search(body), self.completion(wire_format, body)
        conversation, usage = int(known[1]) if known else next(self._numbers), reply["usage"]
        message = reply["choices"][0]["message"]
        message["content"] = message["content"].replace("<thought>", f"<thought>Notebook {conversation}. ")
        async with self._slot:
            seconds = self._latency * self._dice.lognormvariate(0, _SPREAD)
            if self._cache_size:
                own = _TURN_TOKENS * (1 + body.count(wire_format.own_role))
                missed = own - self._read(conversation, own)
                usage["prompt_tokens_details"] = {"cached_tokens": usage["prompt_tokens"] - missed}
                seconds += self._latency * missed / _PREFILL_TOKENS
            await asyncio.sleep(seconds)
        return http_reply(reply)

    def _wait_s(self) -> float:
        """Take a call from a bucket that holds a second's worth, or say when there will be one."""
        if not self._rate:
            return 0
        now = time.monotonic()
        self._allowance, self._as_of = min(self._rate, self._allowance + (now - self._as_of) * self._rate), now
        if self._allowance < 1:
            return (1 - self._allowance) / self._rate
        self._allowance -= 1
        return 0

    def _read(self, conversation: int, tokens: int) -> int:
        """Say how many of a conversation's own tokens were cached. The least recently used make room for them."""
        assert self._cache_size
        cached, self._cache[conversation] = self._cache.pop(conversation, 0), tokens
        while sum(self._cache.values()) > self._cache_size:
            self._cache.popitem(last=False)
        return min(cached, tokens)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, required=True, help="seconds per call, apart from its prefill")
    parser.add_argument("--slots", type=int, help="how many calls it serves at a time, while the others queue")
    parser.add_argument("--cache", type=int, help="how many tokens its prefix cache holds")
    parser.add_argument("--rate", type=float, help="calls a second, beyond which it answers 429")
    await listen(LimitedServer(**vars(parser.parse_args())))


if __name__ == "__main__":
    asyncio.run(main())

import asyncio
import pickle
import random

import pytest

from gptnt_ray.cluster.actors.channel import CallError, Channel, Receiver


class Peer:
    """A receiver whose calls end when the test says so, and the exchanges that have reached it."""

    def __init__(self):
        self.begun = asyncio.Queue()
        self.exchanges = []
        self.waiting = 0
        self.broken = asyncio.get_running_loop().create_future()
        self._receiver = Receiver(self)

    async def shout(self, call):
        self.begun.put_nowait((call, end := asyncio.Event()))
        await end.wait()
        return call.upper()

    async def exchange(self, name, calls):
        """As with Ray, the receiver knows nothing of a failure or a cancellation on the way."""
        self.exchanges.append([pickle.loads(call)[1] for _, call in calls])
        self.waiting += 1
        replies = asyncio.create_task(self._receiver.exchange(name, calls))
        done, _ = await asyncio.wait([replies, self.broken], return_when=asyncio.FIRST_COMPLETED)
        self.waiting -= 1
        return done.pop().result()

    async def ends(self, count):
        return dict([await self.begun.get() for _ in range(count)])


def run(test):
    async def with_a_peer():
        async with asyncio.timeout(30):
            await test(Peer())

    asyncio.run(with_a_peer())


def begin(channel, *calls):
    return [asyncio.create_task(channel.call(pickle.dumps(("shout", call)))) for call in calls]


def test_calls_that_are_due_together_travel_together_and_no_reply_waits_for_another():
    async def test(peer):
        slow, quick = begin(Channel(peer.exchange), b"slow", b"quick")
        ends = await peer.ends(2)
        ends[b"quick"].set()
        assert (await quick, slow.done()) == (b"QUICK", False)
        ends[b"slow"].set()
        assert await slow == b"SLOW"
        assert peer.exchanges == [[b"slow", b"quick"], []]

    run(test)


def test_a_lone_game_makes_one_ray_call_for_each_turn_and_waits_for_no_gap():
    async def test(peer):
        channel = Channel(peer.exchange, gap_s=3600)
        for call in (b"a", b"b", b"c"):
            [reply] = begin(channel, call)
            (await peer.ends(1))[call].set()
            await reply
        assert peer.exchanges == [[b"a"], [b"b"], [b"c"]]

    run(test)


def test_a_cancelled_call_is_dropped_unless_it_has_been_sent_and_harms_no_other():
    async def test(peer):
        channel = Channel(peer.exchange)
        unsent, sent, other = begin(channel, b"unsent", b"sent", b"other")
        asyncio.get_running_loop().call_soon(unsent.cancel)
        ends = await peer.ends(2)
        sent.cancel()
        for end in ends.values():
            end.set()
        assert await other == b"OTHER"
        assert peer.exchanges == [[b"sent", b"other"]]

    run(test)


def test_a_failed_exchange_fails_every_sent_call_and_swallows_no_later_reply():
    async def test(peer):
        channel, lost = Channel(peer.exchange), []
        for call in (b"a", b"b"):
            lost += begin(channel, call)
            await peer.ends(1)
        peer.broken.set_exception(ConnectionError())
        for reply in lost:
            with pytest.raises(ConnectionError):
                await reply
        peer.broken = asyncio.get_running_loop().create_future()
        [later] = begin(channel, b"c")
        (await peer.ends(1))[b"c"].set()
        assert await later == b"C"

    run(test)


def test_an_exception_reaches_only_its_own_caller():
    async def test(peer):
        broken, sound = begin(Channel(peer.exchange), 7, b"a")
        for end in (await peer.ends(2)).values():
            end.set()
        with pytest.raises(CallError, match="'int' object has no attribute 'upper'"):
            await broken
        assert await sound == b"A"

    run(test)


def test_large_calls_are_spread_over_ray_calls():
    async def test(peer):
        calls = [b"a" * 400_000, b"b" * 400_000, b"c" * 400_000, b"d" * 2_000_000, b"e"]
        replies = begin(Channel(peer.exchange), *calls)
        for end in (await peer.ends(5)).values():
            end.set()
        assert await asyncio.gather(*replies) == [call.upper() for call in calls]
        assert [len(batch) for batch in peer.exchanges] == [2, 1, 1, 1]

    run(test)


@pytest.mark.parametrize("gap_s", [0, 0.001])
def test_each_caller_gets_its_own_reply_whatever_the_order_and_few_exchanges_wait(gap_s):
    async def test(peer):
        dice, channels, replies, ends = random.Random(1), [Channel(peer.exchange, gap_s) for _ in range(2)], {}, {}
        for number in range(200):
            call = b"call %d" % number
            [replies[call]] = begin(dice.choice(channels), call)
            ends |= await peer.ends(1)
            for call in dice.sample(sorted(ends), len(ends) if number == 199 else dice.randrange(2) * (number % 3 > 0)):
                ends.pop(call).set()
                assert await replies[call] == call.upper()
            assert peer.waiting <= 20
        assert all(reply.done() for reply in replies.values())

    run(test)

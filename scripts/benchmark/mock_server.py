"""A model server that plays blind. It searches a request's bytes, and parses them only to record them.

Its Defuser looks at the edges, zooms in, and then talks and now and then clicks, so games last about as
long as those of real models. `GET /` gives the calls since the last one.
"""

import argparse
import asyncio
import json
import random
import re
import time
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Any

from scripts.benchmark.formats import FORMATS, Answer, Format
from scripts.benchmark.recording import Recorder

_OPENING = ("right", "left", "left", "right", "up", "down", "down", "up")
_TURNS_PER_CLICK = 5
_WORDS = ("the", "second", "wire", "button", "serial", "flashes", "press", "is", "and", "blue", "label", "module")
_CONVERSATION = re.compile(rb"Notebook (\d+)\.")
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def http_reply(body: Any, status: str = "200 OK", *headers: str) -> bytes:
    content = json.dumps(body).encode()
    lines = (f"HTTP/1.1 {status}", "Content-Type: application/json", f"Content-Length: {len(content)}", *headers)
    return "\r\n".join((*lines, "", "")).encode() + content


class MockServer:
    def __init__(self, latency: float, recorder: Recorder | None, *, is_patient: bool, slots: int | None) -> None:
        self._slot = asyncio.Semaphore(slots) if slots else nullcontext()
        self._latency = latency
        self._recorder = recorder
        self._is_patient = is_patient
        self._conversations = count()
        self._calls: list[tuple[Any, ...]] = []

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                if length := _LENGTH.search(head):
                    wire_format = next(each for each in FORMATS.values() if each.route in head)
                    writer.write(await self.respond(wire_format, await reader.readexactly(int(length[1]))))
                elif b"/models" in head:
                    writer.write(http_reply({}))
                else:
                    writer.write(http_reply(self._calls))
                    self._calls = []
        writer.close()

    async def respond(self, wire_format: Format, body: bytes) -> bytes:
        """Give the HTTP reply to a call, once it is due."""
        async with self._slot:
            due = time.monotonic() + self._latency
            reply = self.completion(wire_format, body)
            del body
            await asyncio.sleep(due - time.monotonic())
        return http_reply(reply)

    def completion(self, wire_format: Format, body: bytes) -> Any:
        """Note a call, and give its reply."""
        turn, role = body.count(wire_format.own_role), "expert" if b"You are the Expert." in body else "defuser"
        is_reflection = b"The game is over, and no more moves" in body
        images = body.count(b"image/png")
        is_preflight = not turn and b"I am ready. Tell me what you need." in body
        if not is_preflight:
            self._calls.append((time.monotonic(), role, turn, is_reflection, images))
        words = random.Random(f"{role} {turn}")
        thought = " ".join(words.choices(_WORDS, k=50))
        if self._recorder and not is_preflight:
            known = _CONVERSATION.search(body)
            conversation = int(known[1]) if known else next(self._conversations)
            self._recorder.add(conversation, json.loads(body)["messages"])
            thought = thought if known else f"Notebook {conversation}. {thought}"
        move = None if role == "expert" or is_reflection else self._move(turn, words)
        kind, data = (
            ("interact_game", move) if move else ("send_message", {"message": " ".join(words.choices(_WORDS, k=30))})
        )
        text = f"<thought>{thought}</thought><action>{json.dumps({'result': {'kind': kind, 'data': data}})}</action>"
        return wire_format.reply(Answer(wire_format.model, text, 2000 + 200 * turn + 300 * images))

    def _move(self, turn: int, dice: random.Random) -> dict[str, str] | None:
        since_opening = turn - len(_OPENING)
        if since_opening < 0:
            return {"action": _OPENING[turn]}
        if since_opening == 0:
            return {"action": "click", "location": "A"}
        if since_opening % _TURNS_PER_CLICK or self._is_patient:
            return None
        return {"action": "click", "location": dice.choice("ABC")}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0, help="seconds per call")
    parser.add_argument("--slots", type=int, help="how many calls it serves at a time, while the others queue")
    parser.add_argument("--record", type=Path, help="a file for the conversations")
    parser.add_argument("--patient", action="store_true", help="touch nothing, so that every game runs out of time")
    flags = parser.parse_args()
    recorder = flags.record and Recorder(flags.record)
    await listen(MockServer(flags.latency, recorder, is_patient=flags.patient, slots=flags.slots))


async def listen(mock: MockServer) -> None:
    """Print the port, and serve for ever."""
    server = await asyncio.start_server(mock.serve, "127.0.0.1", 0, backlog=4096, limit=2**22)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())

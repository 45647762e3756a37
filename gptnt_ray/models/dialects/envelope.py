"""An HTTP request of the stock client's, into which any conversation can be put."""

from collections.abc import AsyncIterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import httpx2
from pydantic_core import from_json, to_json

from gptnt_ray.models.httpx_internals import runs_user_code

_SHARED_BYTES = 2**16


class Envelope:
    """The address, headers and settings of one kind of request, and any instructions among its messages."""

    def __init__(self, stock: httpx2.Request, key: str, count: int, client: httpx2.AsyncClient) -> None:
        """The conversation in `stock` is the last `count` messages of the list that `key` names."""
        self.fields: dict[str, Any] = from_json(stock.content)
        instructions = self.fields.pop(key)[:-count]
        self._head = b'{"%b":[%b' % (key.encode(), b"".join(to_json(each) + b"," for each in instructions))
        self._tail = _tail(self.fields)
        self._url, self._extensions, self._headers = stock.url, stock.extensions, stock.headers.copy()
        del self._headers["Content-Length"]
        cookies = {pair.partition("=")[0] for pair in self._headers.get("Cookie", "").split("; ")}
        if cookies <= set(client.cookies):  # they are the server's, which may change them with any reply
            del self._headers["Cookie"]

    def around(
        self, messages: Sequence[bytes], changes: Mapping[str, Any], client: httpx2.AsyncClient
    ) -> httpx2.Request:
        """Make the request for these pieces of JSON. `changes` are fields of the body that differ in this one."""
        pieces = [self._head, *messages, _tail({**self.fields, **changes}) if changes else self._tail]
        # A user's code may read `request.content`, which a body in pieces does not have.
        body: dict[str, Any] = {"content": b"".join(pieces)} if runs_user_code(client) else {"stream": Body(pieces)}
        request = httpx2.Request(
            "POST", self._url, headers=self._headers, cookies=client.cookies, extensions=self._extensions, **body
        )
        request.headers["Content-Length"] = str(sum(map(len, pieces)))
        return request


class Body(httpx2.AsyncByteStream):
    """A body that is never joined whole, so that a thousand requests in flight share one copy of the manual."""

    def __init__(self, pieces: Sequence[bytes]) -> None:
        self.pieces = pieces

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for is_shared, run in groupby(self.pieces, lambda piece: len(piece) > _SHARED_BYTES):
            for chunk in run if is_shared else [b"".join(run)]:
                yield chunk


def _tail(fields: Mapping[str, Any]) -> bytes:
    return b"]," + to_json(fields)[1:] if fields else b"]}"

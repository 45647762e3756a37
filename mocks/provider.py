"""A model provider on loopback that speaks the wire formats of OpenAI, Anthropic and Google."""

import base64
import json
import re
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS_PER_IMAGE = 100
SIGNATURE = "c2lnbmVk"
REFUSED = (401, {}, {"error": "Unauthorized"})


def command(kind, **data):
    return {"result": {"kind": kind, "data": data}}


WAIT = command("do_nothing")


def click(location):
    return command("interact_game", action="click_release", location=location)


def say(message):
    return command("send_message", message=message)


def tagged(value):
    return f"<thought>I have thought.</thought><action>{json.dumps(value)}</action>"


@dataclass
class Text:
    text: str
    finish: str = "stop"
    thinking: str | None = None
    cached_tokens: int = 0
    logprobs: list | None = None
    changes: dict = field(default_factory=dict)
    """Top-level fields of the reply, in place of the usual ones."""


@dataclass
class Raw:
    """Any reply at all. A body that is text is sent as it stands."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Fault:
    status: int
    message: str = "The server is unwell."
    code: str | None = None
    headers: dict = field(default_factory=lambda: {"Retry-After": "0"})


@dataclass
class Drip:
    """A reply that begins at once, and then comes a space at a time until the client gives up."""


_NOT_CONTENT = {
    *("role", "type", "id", "status", "mimeType", "mime_type", "media_type", "detail", "mode", "ttl"),
    *("signature", "thoughtSignature", "encrypted_content"),
}


def _strings(value):
    if isinstance(value, dict):
        for key, inner in value.items():
            if key not in _NOT_CONTENT:
                yield from _strings(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner)
    elif isinstance(value, str):
        yield value


@dataclass
class Request:
    path: str
    headers: Message
    raw: bytes

    def __post_init__(self):
        self.body = json.loads(self.raw)
        self.messages = next(self.body[key] for key in ("messages", "input", "contents") if key in self.body)
        prompt = [self.body.get(key) for key in ("system", "instructions", "systemInstruction")] + self.messages
        strings = [re.sub(r"^data:image/png;base64,", "", text) for text in _strings(prompt)]
        self.images = [base64.urlsafe_b64decode(text + "==") for text in strings if text.startswith("iVBORw0KGgo")]
        self.texts = [text for text in strings if not text.startswith("iVBORw0KGgo")]
        self.text = "\n".join(self.texts)
        self.newest = "\n".join(text for text in _strings(self.messages[-1]) if "iVBORw0KGgo" not in text)
        self.turn = sum(message.get("role") in ("assistant", "model") for message in self.messages)
        self.is_expert = "You are the Expert." in self.text
        self.is_reflection = "The game is over" in self.newest
        self.is_preflight = "I am ready. Tell me what you need." in self.newest
        self.max_tokens = self.body.get("max_tokens") or self.body.get("max_completion_tokens")
        # Denser than the four characters a token that the product assumes, as real tokenizers can be.
        self.tokens = int(len(self.text) / 3.7) + TOKENS_PER_IMAGE * len(self.images)


def _chat(request, text, tool):
    message = {"role": "assistant", "content": text.text, "reasoning": text.thinking}
    if tool:
        call = {"id": "call", "type": "function", "function": {"name": tool, "arguments": text.text}}
        message |= {"content": None, "tool_calls": [call]}
    written = request.max_tokens if text.finish == "length" else 20
    usage = {"prompt_tokens": request.tokens, "completion_tokens": written, "total_tokens": request.tokens + written}
    logprobs = text.logprobs and {"content": text.logprobs}
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 1,
        "provider": "Mock",
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": text.finish, "logprobs": logprobs}],
        "usage": usage | {"prompt_tokens_details": {"cached_tokens": text.cached_tokens}},
    }


def _responses(request, text, tool):
    content = [{"type": "output_text", "text": text.text, "annotations": []}]
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
    if tool:
        item = {"type": "function_call", "id": "fc_1", "call_id": "call", "name": tool, "arguments": text.text}
    usage = {"input_tokens": request.tokens, "output_tokens": 20, "total_tokens": request.tokens + 20}
    details = {"input_tokens_details": {"cached_tokens": text.cached_tokens}, "output_tokens_details": {}}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "status": "completed"}
    summary = [{"type": "summary_text", "text": text.thinking}]
    thought = [{"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE}] * bool(
        text.thinking
    )
    return head | {"model": request.body["model"], "output": [*thought, item], "usage": usage | details}


def _anthropic(request, text, tool):
    block = {"type": "text", "text": text.text}
    if tool:
        block = {"type": "tool_use", "id": "toolu_1", "name": tool, "input": json.loads(text.text)}
    usage = {"input_tokens": request.tokens - text.cached_tokens, "cache_read_input_tokens": text.cached_tokens}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "stop_reason": "tool_use" if tool else "end_turn"}
    thought = [{"type": "thinking", "thinking": text.thinking, "signature": SIGNATURE}] * bool(text.thinking)
    return head | {"model": request.body["model"], "content": [*thought, block], "usage": usage | {"output_tokens": 20}}


def _google(request, text, tool):
    part = {"functionCall": {"name": tool, "args": json.loads(text.text)}} if tool else {"text": text.text}
    parts = (
        [{"text": text.thinking, "thought": True}, part | {"thoughtSignature": SIGNATURE}] if text.thinking else [part]
    )
    usage = {"promptTokenCount": request.tokens, "cachedContentTokenCount": text.cached_tokens}
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "modelVersion": re.search(r"models/(.+):", request.path)[1],
        "usageMetadata": usage | {"candidatesTokenCount": 20},
    }


_FORMATS = {
    "/chat/completions": _chat,
    "/invocations": _chat,
    "/responses": _responses,
    "/messages": _anthropic,
    ":generate": _google,
}


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, *details):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(*details)


class Provider:
    """`answer(request)` gives a command, a `Text`, a `Fault`, a `Raw` or a `Drip`.

    A command is put in the form asked for. Preflights are listed apart, and `answer_preflight` answers them.
    `models` is what `/v1/models` lists, and `get(path)` may give any other reply to a GET. As in vLLM, `key` guards
    only `/v1`.
    """

    def __init__(self, address=("127.0.0.1", 0), key=None):
        self.requests, self.preflights, self.models = [], [], []
        self.closed = threading.Event()
        self.answer = self.answer_preflight = lambda request: WAIT
        self.get = lambda path: None
        provider = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                reply = provider.get(self.path) or (200, {}, {"data": provider.models})
                self.send_json(*(REFUSED if self.is_locked_out() else reply))

            def do_POST(self):
                raw = self.rfile.read(length := int(self.headers["Content-Length"]))
                if len(raw) < length:  # its client was ended
                    return
                request = Request(self.path, self.headers, raw)
                (provider.preflights if request.is_preflight else provider.requests).append(request)
                reply = REFUSED if self.is_locked_out() else provider.reply_to(request)
                self.drip() if isinstance(reply, Drip) else self.send_json(*reply)

            def is_locked_out(self):
                return key and self.path.startswith("/v1") and self.headers["Authorization"] != f"Bearer {key}"

            def drip(self):
                self.close_connection = True
                with suppress(ConnectionError):
                    self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n")
                    while not provider.closed.wait(0.05):
                        self.wfile.write(b" ")

            def send_json(self, status, headers, body):
                content = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(status)
                for name, value in {
                    "Content-Type": "text/html" if isinstance(body, str) else "application/json",
                    **headers,
                    "Content-Length": len(content),
                }.items():
                    self.send_header(name, value)
                with suppress(ConnectionError):  # some tests end a client in mid-request
                    self.end_headers()
                    self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = _Server(address, Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def everything(self):
        return [*self.preflights, *self.requests]

    def reply_to(self, request):
        answer = (self.answer_preflight if request.is_preflight else self.answer)(request)
        if isinstance(answer, Drip):
            return answer
        if isinstance(answer, Raw):
            return answer.status, answer.headers, answer.body
        if isinstance(answer, Fault):
            return answer.status, answer.headers, {"error": {"message": answer.message, "code": answer.code}}
        if isinstance(answer, dict):
            answer = Text(tagged(answer) if "<thought>" in request.text else json.dumps(answer))
        tool = re.search(r'"name": "(\w+)"', json.dumps(request.body.get("tools")))
        write = next(write for path, write in _FORMATS.items() if path in request.path)
        return 200, {}, write(request, answer, tool and tool[1]) | answer.changes

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


def cuts_wires_234(zoom="A", wire="D"):
    """Wins the mission Wires 234 under rule seed 1. In a team, the Expert has to speak first."""

    def answer(request):
        if request.is_reflection:
            return say("It went well.")
        if request.is_expert:
            return say("Cut the fourth wire.")
        return click(wire if request.turn else zoom)

    return answer

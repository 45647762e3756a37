"""An OTLP receiver and a W&B server on loopback, and a reader of what W&B's client writes offline."""

import gzip
import json
import re
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

HANG = "hang"


class _Tracker:
    """It keeps each request. `fault(path, body)` may give a status to answer with, or HANG."""

    def __init__(self):
        self.requests, self.closed = [], threading.Event()
        self.fault = lambda path, body: None
        tracker = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
                tracker.requests.append((self.path, self.headers, body))
                if (status := tracker.fault(self.path, body)) == HANG:
                    tracker.closed.wait()
                    return
                # Real servers repeat the key that they refuse.
                reply = (
                    f"Refused: {self.headers['Authorization']}".encode() if status else tracker.take(self.path, body)
                )
                with suppress(ConnectionError):
                    self.send_response(status or 200, reply.decode() if status else None)
                    self.send_header("Content-Length", len(reply))
                    self.end_headers()
                    self.wfile.write(reply)

            def do_PUT(self):
                self.do_POST()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def received(self):
        """Every byte of every request."""
        return b"\n".join(f"{path}\n{headers}".encode() + body for path, headers, body in self.requests)

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


@dataclass
class Span:
    name: str
    trace: bytes
    id: bytes
    parent: bytes
    start: float
    end: float
    attributes: dict
    events: list
    error: str | None
    resource: dict


def _plain(value):
    inner = getattr(value, value.WhichOneof("value"))
    return [*map(_plain, inner.values)] if value.HasField("array_value") else inner


def _attributes(owner):
    return {each.key: _plain(each.value) for each in owner.attributes}


def spans_in(request):
    """Give the spans of an ExportTraceServiceRequest."""
    return [
        Span(
            span.name,
            span.trace_id,
            span.span_id,
            span.parent_span_id,
            span.start_time_unix_nano / 1e9,
            span.end_time_unix_nano / 1e9,
            _attributes(span),
            [(event.name, _attributes(event)) for event in span.events],
            span.status.message if span.status.code == span.status.STATUS_CODE_ERROR else None,
            _attributes(group.resource),
        )
        for group in request.resource_spans
        for scope in group.scope_spans
        for span in scope.spans
    ]


class SpanReceiver(_Tracker):
    def __init__(self):
        self.spans = []
        super().__init__()

    def take(self, path, body):
        self.spans += spans_in(ExportTraceServiceRequest.FromString(body))
        return b""


class WandbServer(_Tracker):
    """As much of W&B's API as logging and resuming a run take. `history` has each run's rows, by its id."""

    def __init__(self):
        self.history, self.files, self.exit_codes = {}, {}, []
        super().__init__()

    def take(self, path, body):
        if path.startswith("/upload/"):
            self.files[path.removeprefix("/upload/")] = body
            return b""
        sent = json.loads(body)
        if found := re.search(r"/([^/]+)/file_stream", path):
            if lines := sent.get("files", {}).get("wandb-history.jsonl"):
                self.history[found[1]][lines["offset"] :] = map(json.loads, lines["content"])
            self.exit_codes += [sent["exitcode"]] if "exitcode" in sent else []
            return b"{}"
        operation = re.search(r"(?:query|mutation) +(\w+)", sent["query"])[1]
        return json.dumps({"data": self._answer(operation, sent.get("variables") or {})}).encode()

    def _answer(self, operation, given):
        artifact = {"id": "artifact", "digest": "", "state": "COMMITTED", "artifactSequence": {"latestArtifact": None}}
        match operation:
            case "RunResumeStatus" if rows := self.history.get(given["name"]):
                tails = {"historyTail": json.dumps([json.dumps(rows[-1])]), "eventsTail": "[]"}
                counts = {"historyLineCount": len(rows), "eventsLineCount": 0, "logLineCount": 0}
                state = {"summaryMetrics": "{}", "config": "{}", "wandbConfig": '{"t": 1}', "tags": []}
                return {"model": {"bucket": {"id": "run", "name": given["name"], **tails, **counts, **state}}}
            case "UpsertBucket":
                self.history.setdefault(name := given.get("name") or "", [])
                project = {"id": "project", "name": given.get("project"), "entity": {"id": "team", "name": "team"}}
                bucket = {"id": "run", "name": name, "displayName": given.get("displayName"), "project": project}
                return {"upsertBucket": {"bucket": bucket, "inserted": True}}
            case "CreateRunFiles":
                files = [{"name": name, "uploadUrl": f"{self.url}/upload/{name}"} for name in given["files"]]
                return {"createRunFiles": {"runID": "run", "uploadHeaders": [], "files": files}}
            case "ArtifactType":
                return {"project": {"artifact": None}}
            case "CreateArtifact":  # one that is known to the server needs no upload
                return {"createArtifact": {"artifact": artifact}}
        return {"viewer": {"id": "user", "entity": "team", "username": "user", "flags": "{}", "teams": {"edges": []}}}


def offline_records(run: Path):
    """Read the records of an offline run's folder. Its log is in LevelDB's format, after a header of 7 bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    [log] = run.glob("*.wandb")
    content, position, pieces = log.read_bytes(), 7, b""
    while position + 7 <= len(content):
        if (left := -position % 2**15) in range(1, 7):
            position += left
            continue
        _, length, kind = struct.unpack_from("<IHB", content, position)
        pieces += content[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):  # a whole record, or its last piece
            yield Record.FromString(pieces)
            pieces = b""


class OfflineRun:
    """What W&B's client has recorded in one offline folder."""

    def __init__(self, folder: Path):
        self.folder, self.records = folder, list(offline_records(folder))
        self.kinds = {record.WhichOneof("record_type") for record in self.records}
        self.run = next(record.run for record in self.records if record.HasField("run"))
        self.history = [self._values(each.history.item) for each in self.records if each.HasField("history")]
        self.summary = self._values(item for each in self.records for item in each.summary.update)

    def table(self, name):
        path = next(row[f"{name}/path"] for row in reversed(self.history) if f"{name}/path" in row)
        table = json.loads((self.folder / "files" / path).read_text())
        return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]

    @staticmethod
    def _values(items):
        return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


def written_in(folder: Path):
    """Every byte of every file under a folder."""
    return b"\n".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())

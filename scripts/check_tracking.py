"""Track real runs on Ray: with W&B offline and against a mock, with a real OTLP receiver, and with trackers that fail.

    python -m venv /tmp/phoenix && /tmp/phoenix/bin/pip install arize-phoenix==20.26.1 'opentelemetry-sdk<1.45'
    unshare --net sh -c 'ip link set lo up && .venv/bin/python -m scripts.check_tracking /tmp/phoenix/bin/phoenix'

It needs root and strace, and refuses to run where there is a network. Further arguments choose trials by name.
The trial `grpc` needs opentelemetry-exporter-otlp-proto-grpc as well. All of them take about ten minutes.
"""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import chdir, closing, contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import psutil

from mocks.planted_keys import KEYS, OVERRIDE, SAID, keys_in, plant_keys
from mocks.projects import games_in, write, write_manifest, write_player
from mocks.provider import WAIT, Provider, click, cuts_wires_234, say
from mocks.trackers import HANG, OfflineRun, SpanReceiver, WandbServer, written_in

COMMAND = [sys.executable, "-m", "gptnt_ray", "run", "batch.yaml"]
PHOENIX = "http://127.0.0.1:6006"
FOLDER = Path("output/batch")
BOTH = {"track": "wandb", "observability": "full"}
TOLD = "may miss some of this run"


def run(*arguments, before=(), **variables):
    done = subprocess.run([*before, *COMMAND, *arguments], env=os.environ | variables, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def traced_run(*arguments, **variables):
    """Run under strace. Check that only loopback was contacted, and also give the ports and the trace."""
    tracing = ["strace", "-f", "--seccomp-bpf", "-qq", "-o", "../trace", "-e", "trace=connect,sendto,sendmmsg,openat"]
    status, output = run(*arguments, before=tracing, **variables)
    trace = Path("../trace").read_text(errors="replace")
    found = re.findall(r'sin6?_port=htons\((\d+)\)[^}]*?"([^"]+)"', trace)
    assert found, "strace saw no socket"
    assert {host.removeprefix("::ffff:") for _, host in found} <= {"127.0.0.1", "::1"}, set(found)
    ports = {int(port) for port, _ in found}
    assert 53 not in ports, "a name was looked up"
    return status, output, ports, trace


def trackers_of(parent):
    found = []
    for each in psutil.Process(parent.pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [each] if re.search(r"gptnt_ray\.tracking|wandb-core", " ".join(each.cmdline())) else []
    return found


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != "zombie"
    return False


def until(is_so, seconds=180):
    deadline = time.monotonic() + seconds
    while not is_so():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.1)


@contextmanager
def phoenix():
    def is_up():
        assert server.poll() is None, Path("../phoenix.log").read_text()
        with suppress(OSError):
            return urlopen(f"{PHOENIX}/healthz").status == 200

    variables = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_WORKING_DIR": str(Path("../phoenix").resolve()),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    }
    with Path("../phoenix.log").open("w") as log:
        server = subprocess.Popen([sys.argv[1], "serve"], env=variables, cwd="..", stdout=log, stderr=log)
    try:
        until(is_up)
        yield lambda: json.load(urlopen(f"{PHOENIX}/v1/projects/default/spans?limit=1000"))["data"]
    finally:
        server.kill()
        server.wait()


def check_spans(stored, requests):
    """Check that Phoenix has a span for each answered request, inside a turn's, inside a game's."""
    until(lambda: sum(span["name"].startswith("chat") for span in stored()) >= requests)
    until(lambda: {span["parent_id"] for span in stored()} <= {None, *(s["context"]["span_id"] for s in stored())})
    spans = {span["context"]["span_id"]: span for span in stored()}
    calls = [span for span in spans.values() if span["name"].startswith("chat")]
    assert len(calls) == requests
    for call in calls:
        game = spans[(turn := spans[call["parent_id"]])["parent_id"]]
        times = [each["start_time"] for each in (game, turn, call)] + [each["end_time"] for each in (call, turn, game)]
        assert game["name"] == "game"
        assert times == sorted(times)
    assert keys_in(json.dumps(spans).encode()) == set()
    print(" ", dict(Counter(f"{span['name']} ({span['span_kind']})" for span in spans.values())))


def offline_and_phoenix(provider):
    with phoenix() as stored:
        plant_keys(provider)
        write_manifest(players=["mock", "broken"], **BOTH)
        own = set(Path().iterdir())
        status, output, ports, _ = traced_run(OVERRIDE, WANDB_MODE="offline", OTEL_EXPORTER_OTLP_ENDPOINT=PHOENIX)
        assert (status, TOLD in output, 6006 in ports) == (1, False, True), output
        assert set(Path().iterdir()) - own == {Path("output")}
        assert list(Path.home().iterdir()) == []
        check_spans(stored, sum(not (each.is_expert and each.body["model"] == "broken") for each in provider.requests))
    [recorded] = map(OfflineRun, FOLDER.glob("wandb/offline-*"))
    assert {row["defuser"]: row["rate"] for row in recorded.table("results")} == {"mock": 1, "broken": None}
    assert any(SAID in (row["message"] or "") for row in recorded.table("samples"))
    assert keys_in(written_in(FOLDER / "wandb")) == set()
    print("  W&B recorded:", sorted(recorded.kinds))


def grpc(provider):
    with phoenix() as stored:
        write_manifest(observability="limited")
        status, output = run(OTEL_EXPORTER_OTLP_ENDPOINT="http://127.0.0.1:4317", OTEL_EXPORTER_OTLP_PROTOCOL="grpc")
        assert (status, "no spans" in output) == (0, False), output
        check_spans(stored, len(provider.requests))


def online_and_resumed(provider):
    plant_keys(provider)
    write_manifest(players=["mock", "broken"], source="wandb")
    with closing(WandbServer()) as server:
        status, output, _, trace = traced_run(OVERRIDE, WANDB_BASE_URL=server.url)
        assert (status, TOLD in output) == (1, False), output
        assert not re.search(r'(config-defaults\.yaml|\.git/config)", .*= \d', trace)
        provider.answer = cuts_wires_234()
        status, output = run(OVERRIDE, WANDB_BASE_URL=server.url)
        assert (status, TOLD in output) == (0, False), output
    [rows] = server.history.values()
    assert [row["_step"] for row in rows] == list(range(len(rows)))
    assert [row["progress/finished"] for row in rows if "progress/finished" in row][-1] == 2
    assert server.exit_codes == [1, 0]
    assert keys_in(server.received) == {"wandb"}
    assert keys_in(b"".join(body for _, _, body in server.requests)) == set()
    assert (list(Path().rglob("wandb")), list(Path.home().iterdir())) == ([], [])
    print("  paths:", sorted({re.sub(r"/upload/media/.*", "/upload/media/", each[0]) for each in server.requests}))


def not_asked_for(provider):
    with closing(SpanReceiver()) as receiver:
        for keys, variables in (
            ({}, {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}),
            ({"observability": "limited"}, {}),
        ):
            write_manifest(**keys)
            status, output, ports, trace = traced_run("--output", f"output/{len(keys)}", **variables)
            assert (status, receiver.requests, {4317, 4318} & ports) == (0, [], set()), output
            assert not re.findall(
                r"site-packages/(?:wandb/|opentelemetry/sdk/|opentelemetry/exporter/)\S*\.pyc?", trace
            )


def _failing(provider, fault, act=None, tracker_count=2, **variables):
    """Play while both trackers meet a fault. `act` is given the driver, with a game held in the middle."""
    write_manifest(**BOTH)
    wins, is_held, may_go_on = cuts_wires_234(), threading.Event(), threading.Event()

    def answer(request):
        if request.is_expert and act:
            is_held.set()
            may_go_on.wait()
        return wins(request)

    provider.answer = answer
    with closing(WandbServer()) as server, closing(SpanReceiver()) as receiver, Path("../log").open("w+") as log:
        server.fault = receiver.fault = fault
        usual = {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": KEYS["wandb"]}
        usual |= {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
        usual |= {"OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{KEYS['otlp_header']}"}
        driver = subprocess.Popen(
            COMMAND, env=os.environ | usual | variables, stdout=log, stderr=log, start_new_session=True
        )
        until(lambda: provider.requests)
        if act:
            until(lambda: is_held.is_set() and server.requests)
        children, began = trackers_of(driver), time.monotonic()
        if act:
            act(driver, children)
        may_go_on.set()
        status, seconds = driver.wait(), time.monotonic() - began
        until(lambda: not any(map(is_alive, children)), seconds=30)
        output = Path("../log").read_text()
    told = [line for line in output.splitlines() if TOLD in line]
    print(f"  status {status}, {seconds:.0f} s after the first turn", *told, sep="\n  ")
    assert len({line.partition(TOLD)[0] for line in told}) == len(told) == tracker_count, output
    assert keys_in(output.encode() + written_in(FOLDER)) == set()
    assert "Traceback" not in output, output
    return status


def _plays_through(provider, fault, act=None, **options):
    assert _failing(provider, fault, act, **options) == 0
    assert games_in()["outcome"].to_list() == ["solved"]


def unreachable(provider):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        _plays_through(provider, lambda *_: None, WANDB_BASE_URL=url, OTEL_EXPORTER_OTLP_ENDPOINT=url)


def hanging(provider):
    _plays_through(provider, lambda *_: HANG)


def server_errors(provider):
    _plays_through(provider, lambda *_: 500)


def refused_key(provider):
    _plays_through(provider, lambda *_: 401)


def refused_later(provider):
    _plays_through(provider, lambda path, _: None if path == "/graphql" else 401)


def no_key(provider):
    _plays_through(provider, lambda *_: None, tracker_count=1, WANDB_API_KEY="")


def service_killed(provider):
    def kill(_, children):
        for each in children:
            with suppress(psutil.NoSuchProcess):
                if "gptnt_ray.tracking.wandb_run" not in each.cmdline():
                    each.kill()

    _plays_through(provider, lambda *_: None, kill)


def ctrl_c_while_hanging(provider):
    assert _failing(provider, lambda *_: HANG, lambda driver, _: os.killpg(driver.pid, signal.SIGINT)) == 130


def driver_killed(provider):
    assert _failing(provider, lambda *_: HANG, lambda driver, _: driver.kill(), tracker_count=0) == -9


def offline_and_synced(provider):
    write("wandb/settings", "[default]\nmode = offline\n")  # as `wandb offline` writes it
    write_manifest(track="wandb")
    with closing(WandbServer()) as server:
        os.environ |= {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": KEYS["wandb"]}
        for attempts in (1, 2):
            status, output = run(f"attempts_per_mission={attempts}")
            assert (status, server.requests) == (0, []), output
        parts = [OfflineRun(each) for each in sorted(FOLDER.glob("wandb/offline-*"))]
        assert [part.summary["rate"] for part in parts] == [1, 1]
        for part in parts:
            variables = os.environ | {"WANDB_ERROR_REPORTING": "false"}
            subprocess.run([sys.executable, "-m", "wandb", "sync", part.folder], env=variables, check=True)
    [rows] = server.history.values()
    assert [row["_step"] for row in rows] == list(range(sum(len(part.history) for part in parts)))


def wall_clock_interrupted(provider):
    def answer(request):
        time.sleep(0.5)
        if request.is_expert or request.is_reflection:
            return say("Go on.")
        return click("AD"[request.turn % 2]) if request.turn >= 6 else WAIT

    provider.answer = answer
    write_manifest(suites=["single-self-async@1"], clock="wall", observability="limited")
    with closing(SpanReceiver()) as receiver:
        os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = receiver.url
        driver = subprocess.Popen(COMMAND, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        until(lambda: len(provider.requests) > 5)
        driver.send_signal(signal.SIGINT)
        assert (driver.wait(), run()[0]) == (130, 0)
    spans = {span.id: span for span in receiver.spans}
    calls = [span for span in spans.values() if span.name == "chat mock"]
    assert len(calls) == len(provider.requests)
    assert [span.attributes["gptnt.is_paused"] for span in spans.values() if span.name == "game"] == [True, False]
    for call in calls:
        game = spans[(turn := spans[call.parent]).parent]
        assert game.start <= turn.start <= call.start <= call.end - 0.49 <= turn.end <= game.end
    print(f"  {len(calls)} calls of 0.5 s have spans of up to {max(call.end - call.start for call in calls):.2f} s")


TRIALS = (
    *(offline_and_phoenix, grpc, online_and_resumed, not_asked_for, offline_and_synced),
    *(unreachable, hanging, server_errors, refused_key, refused_later, no_key, service_killed),
    *(ctrl_c_while_hanging, driver_killed, wall_clock_interrupted),
)


def main():
    if any(name != "lo" and each.isup for name, each in psutil.net_if_stats().items()):
        sys.exit(__doc__)
    usual = {name: value for name, value in os.environ.items() if not re.match("(?i)WANDB_|OTEL_|.*_PROXY", name)}
    for trial in (each for each in TRIALS if each.__name__ in sys.argv[2:] or not sys.argv[2:]):
        print(trial.__name__, flush=True)
        with tempfile.TemporaryDirectory() as scratch, closing(Provider()) as provider:
            for name in ("home", "project"):
                Path(scratch, name).mkdir()
            os.environ.clear()
            os.environ |= usual | {"HOME": f"{scratch}/home"}
            with chdir(f"{scratch}/project"):
                provider.answer = cuts_wires_234()
                write_player(provider)
                trial(provider)
    print("All passed.")


if __name__ == "__main__":
    main()

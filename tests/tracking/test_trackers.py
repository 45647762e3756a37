"""Which trackers a run starts, and what it does when one fails. Small programs stand in for their libraries."""

import os
import re
import sys
from base64 import b64encode
from importlib.metadata import PackageNotFoundError
from pathlib import Path
from queue import SimpleQueue
from threading import current_thread, main_thread
from types import SimpleNamespace

import psutil
import pytest

from gptnt_ray.config import secrets
from gptnt_ray.config.secrets import HIDDEN, hide, load_env_file
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.tracking import process, trackers
from gptnt_ray.tracking.messages import Lines
from gptnt_ray.tracking.process import TrackerProcess
from gptnt_ray.tracking.wandb_tables import FolderTables
from mocks.planted_keys import KEYS
from mocks.projects import cli, games_in, plan_of, stored_run, write, write_manifest

ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:9"}
HANGS = "import os, signal; print('note', os.getpid(), flush=True); signal.pause()"


@pytest.fixture
def stand_in(monkeypatch):
    """Every tracker runs the program `stand_in.py`. This lists the modules that they would have run."""
    modules = []

    def start(name, module, *more):
        modules.append(module.rpartition(".")[2])
        return TrackerProcess(name, "stand_in", *more)

    write("stand_in.py", "")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(trackers, "TrackerProcess", start)
    return modules


def run(**keys):
    return cli("run", write_manifest(players=["reference"], keep_frames=False, **keys))


def followed(notes, interruptions=None, **keys):
    """A block that a manifest's trackers follow, with no games."""
    folder = SimpleNamespace(path=Path(), remote=None)
    interruptions = interruptions or SimpleNamespace(happened=False, was_repeated=False)
    return trackers.Trackers(plan_of(players=["reference"], **keys)).following(folder, dict, notes, interruptions)


def not_installed(name):
    raise PackageNotFoundError(name)


@pytest.mark.parametrize(
    ("level", "variables", "is_started", "note"),
    [
        (None, ENDPOINT, False, ""),
        ("off", ENDPOINT, False, ""),
        ("limited", {}, False, ""),
        ("limited", ENDPOINT, True, ""),
        ("full", {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:9/v1/traces"}, True, ""),
        ("full", {"OTEL_EXPORTER_OTLP_ENDPOINT": " "}, False, "OTEL_EXPORTER_OTLP_ENDPOINT is not set"),
        ("full", ENDPOINT | {"OTEL_SDK_DISABLED": "True"}, False, ""),
        ("full", ENDPOINT | {"OTEL_TRACES_EXPORTER": "none"}, False, ""),
        ("limited", ENDPOINT | {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, False, "Set it to http/protobuf or grpc"),
    ],
)
def test_spans_need_both_the_manifests_word_and_an_endpoint(stand_in, level, variables, is_started, note):
    os.environ |= variables
    with followed((notes := []).append, **({"observability": level} if level else {})):
        assert stand_in == (["otlp"] if is_started else [])
    assert [note in each for each in notes] == ([True] if note else [])


def test_the_command_starts_no_tracker_for_a_manifest_that_names_none(stand_in):
    os.environ |= ENDPOINT | {"WANDB_PROJECT": "lab"}
    assert (run().exit_code, stand_in) == (0, [])


def test_a_missing_extra_refuses_wandb_before_any_game_but_only_notes_spans(stand_in, monkeypatch):
    os.environ |= ENDPOINT
    monkeypatch.setattr(trackers, "version", not_installed)
    refused = run(track="wandb")
    assert (refused.exit_code, Path("output").exists()) == (2, False)
    assert "track: W&B needs one more package. Run: pip install wandb" in refused.stderr
    noted = run(observability="limited")
    assert (noted.exit_code, stand_in) == (0, [])
    assert "pip install opentelemetry-exporter-otlp-proto-http" in noted.stderr


def test_a_folder_keeps_its_wandb_run_and_its_games_whether_or_not_a_run_tracks_it(stand_in):
    os.environ |= ENDPOINT
    ids = []
    for keys in ({}, {"track": "wandb", "observability": "full"}, {}, {"source": "wandb"}):
        assert run(**keys).exit_code == 0
        ids.append(RunFolder(Path("output/batch")).record().provenance.get("wandb_run"))
    assert ids[0] is None is not ids[1] == ids[2] == ids[3]
    assert (len(games_in()), stand_in) == (1, ["otlp", "wandb_run", "wandb_run"])


def test_a_tracker_has_only_its_own_variables_and_its_crash_is_told_once(stand_in):
    os.environ |= ENDPOINT | {"LAB_SECRET": "planted", "WANDB_PROJECT": "lab", "WANDB_RUN_ID": "a-trainers"}
    write("stand_in.py", "import os; print('note', *os.environ); print('fault one'); print('fault two'); exit(3)")
    result = run(track="wandb")
    [variables] = [set(line.split()) for line in result.stderr.splitlines() if "WANDB_PROJECT" in line]
    assert variables.isdisjoint({"LAB_SECRET", "WANDB_RUN_ID", *ENDPOINT})
    assert re.findall(r"W&B may miss some of this run: (\w+)", result.stderr) == ["one"]
    assert result.exit_code == 0


@pytest.mark.parametrize(("python", "cause"), [("/no/python", "did not start"), (sys.executable, "No module named")])
def test_a_tracker_that_cannot_start_says_why(stand_in, monkeypatch, python, cause):
    os.environ |= ENDPOINT
    write("stand_in.py", "import not_installed")
    monkeypatch.setattr(sys, "executable", python)
    with followed((notes := []).append, observability="limited"):
        pass
    assert [cause in note for note in notes] == [True]


def test_a_killed_tracker_is_told_of_with_no_secret_while_the_environment_changes(stand_in, monkeypatch):
    def changing(*_, **__):
        if current_thread() is not main_thread():
            raise KeyError("a variable that the main thread has just removed")
        return False

    secrets.remember(KEYS["wandb"], "WANDB_API_KEY")
    monkeypatch.setattr(secrets, "_is_secret_variable", changing)
    write(
        "stand_in.py",
        f"import os; print('note hi\\nlast words\\n{KEYS['wandb']}', flush=True); os.kill(os.getpid(), 9)",
    )
    assert TrackerProcess("It", "stand_in", {}, (notes := []).append).has_ended.wait(60)
    assert [notes[0], notes[1].split(": ")[1]] == [
        "hi",
        "its process ended with status -9 (last words). The run folder is not affected.",
    ]


def test_ctrl_c_while_one_tracker_starts_ends_the_other(stand_in, monkeypatch):
    def interrupted(*_):
        hanging.append(psutil.Process(int(notes.get())))
        raise KeyboardInterrupt

    os.environ |= ENDPOINT
    write("stand_in.py", HANGS)
    monkeypatch.setattr(trackers.Trackers, "_start_wandb", interrupted)
    notes, hanging, twice = SimpleQueue(), [], SimpleNamespace(happened=True, was_repeated=True)
    with pytest.raises(KeyboardInterrupt), followed(notes.put, twice, observability="limited", track="wandb"):
        pass
    assert psutil.wait_procs(hanging, timeout=60)[1] == []


def test_the_tables_say_which_rules_and_swept_values_a_figure_is_of():
    stored_run(players=["reference"], rules="fresh-7", sweep={"capabilities.tokens_per_image": [1, 2]})
    tables = dict(FolderTables(Path("run")).tables())
    for name in ("results", "by_module", "games"):
        stated = {(row["rules"], row["capabilities.tokens_per_image"]) for row in tables[name]}
        assert stated == {("fresh-7", 1), ("fresh-7", 2)}
    assert [row["setup_owed"] for row in tables["by_module"]] == [0, 0]


@pytest.mark.parametrize(
    ("limit", "happened", "was_repeated"),
    [("_END_S", False, False), ("_END_IF_INTERRUPTED_S", True, False), (None, True, True)],
)
def test_a_tracker_that_hangs_is_ended_at_the_limit(stand_in, monkeypatch, limit, happened, was_repeated):
    os.environ |= ENDPOINT
    write("stand_in.py", HANGS)
    for name in ("_END_S", "_END_IF_INTERRUPTED_S"):
        monkeypatch.setattr(trackers, name, 0 if name == limit else 10**6)
    notes, interruptions = SimpleQueue(), SimpleNamespace(happened=happened, was_repeated=was_repeated)
    with followed(notes.put, interruptions, observability="limited"):
        hanging = psutil.Process(int(notes.get()))
    assert "it had not taken everything" in notes.get()
    assert psutil.wait_procs([hanging], timeout=60)[1] == []


def test_a_tracker_that_takes_nothing_neither_blocks_the_driver_nor_fills_its_memory(stand_in, monkeypatch):
    write("stand_in.py", HANGS)
    monkeypatch.setattr(process, "_MOST_WAITING_BYTES", 2**22)
    tracker = TrackerProcess("It", "stand_in", {}, (notes := SimpleQueue()).put)
    notes.get()
    for _ in range(8):
        tracker.send(Lines("game", bytes(2**20), None))
    assert tracker.has_ended.is_set()
    assert "too far behind" in notes.get()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "x-project=defusing, x-team={}"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://defusing.test/?t={}"),
        ("WANDB_BASE_URL", "http://me:{}@defusing.test"),
        ("WANDB__EXTRA_HTTP_HEADERS", '{{"x-project": "defusing", "x-team": "{}"}}'),
    ],
)
def test_a_trackers_own_credentials_are_secrets_and_its_labels_are_not(name, value):
    os.environ[name] = value.format(KEYS["url"])
    write(".env", "WANDB_PROJECT=single-self-sync")
    load_env_file()
    assert hide(f"defusing single-self-sync {KEYS['url']}") == f"defusing single-self-sync {HIDDEN}"


def test_a_key_that_a_client_has_encoded_is_hidden_though_we_never_saw_it():
    encoded = b64encode(f"api:{KEYS['wandb']}".encode()).decode()
    assert hide(f"Basic internationalisation: Basic {encoded}") == f"Basic internationalisation: Basic {HIDDEN}"

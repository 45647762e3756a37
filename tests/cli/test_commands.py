"""The commands around a run."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from gptnt_ray.players.profile import find_profile, read_profile
from mocks.projects import KEY, cli, play_here, write, write_manifest, write_player
from mocks.provider import TOKENS_PER_IMAGE, Fault, Text, cuts_wires_234


def edit(path, *replacements):
    text = Path(path).read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    write(path, text)


def doctor(*arguments):
    result = cli("doctor", *arguments, "--json")
    report = json.loads(result.stdout)
    boxes = {row["label"]: (row["exists"], row["instantiates"], row["live"]) for row in report["players"]}
    return result.exit_code, boxes, [(check["name"], check["verdict"]) for check in report["checks"]]


@pytest.mark.usefixtures("ray_instance")
def test_adding_a_model_from_an_empty_folder(provider):
    assert cli("new", "player", "mine").exit_code == cli("new", "provider", "box").exit_code == 0
    manifest = write_manifest(players=[{"player": "mine", "provider": "box"}])
    assert doctor(manifest, "--config-only")[:2] == (1, {"mine@box": ("pass", "fail", "skip")})

    model = "model: {_target_: pydantic_ai.models.openai.OpenAIChatModel, model_name: served}"
    edit("configs/player/mine.yaml", ("model: ???", model), ("name: ???", "name: Mine"), ("tion: ???", "tion: Us"))
    edit(
        "configs/player/provider/box.yaml",
        ("http://127.0.0.1:8000", provider.url),
        ("key: none", "key: ${oc.env:BOX_KEY}"),
    )
    Path(".env").write_bytes(f"BOX_KEY={KEY}\r\n".encode("utf-8-sig"))
    status, _, checks = doctor(manifest, "--config-only")
    assert (status, checks[0], provider.requests) == (1, ("Image tokens", "fail"), [])
    assert ("Run plan", "warn") not in checks
    assert "measure-tokens-per-image mine --provider box" in cli("run", manifest, "--dry-run").stderr

    assert cli("measure-tokens-per-image", "mine", "--provider", "box").exit_code == 0
    assert read_profile(find_profile("mine")).capabilities.tokens_per_image == TOKENS_PER_IMAGE
    assert "# its name in results" in Path("configs/player/mine.yaml").read_text()
    assert doctor(manifest, "--live") == (
        0,
        {"mine@box": ("pass", "pass", "pass")},
        [("Run plan", "pass"), ("Game", "pass"), ("Ray", "pass")],
    )
    assert provider.preflights[-1].headers["Authorization"] == f"Bearer {KEY}"
    provider.answer = cuts_wires_234()
    assert cli("run", manifest).exit_code == 0


@pytest.mark.usefixtures("ray_instance")
def test_one_broken_profile_hides_no_other(provider):
    write_player(provider)
    write_player(provider, "locked-out")
    write("configs/player/broken.yaml", "a: [")
    provider.answer_preflight = lambda request: Text("OK") if request.body["model"] == "mock" else Fault(401)
    status, boxes, _ = doctor("--live")
    assert (status, len(provider.preflights)) == (1, 2)
    assert [boxes[name] for name in ("broken", "locked-out", "mock", "gpt-6-luna", "reference")] == [
        ("fail", "skip", "skip"),
        ("pass", "pass", "fail"),
        ("pass", "pass", "pass"),
        ("pass", "warn", "skip"),
        ("pass", "pass", "skip"),
    ]
    table = cli("doctor", "players=mock", "--config-only").stdout.splitlines()
    assert (table[0].split()[1:4], table[1].split()[1:4]) == (["Exists", "Inst.", "Live"], ["✓", "✓", "⊘"])


def test_doctor_says_when_a_setting_would_be_dropped(provider):
    write_player(provider, model={"model_name": "gpt-6.2-sol"})
    result = cli("doctor", "players=mock", "--live", "--config-only")
    assert (result.exit_code, "⚠" in result.stdout, "['temperature']" in result.stdout) == (0, True, True)


def test_new_never_overwrites():
    write("configs/player/mine.yml", "kept")
    assert cli("new", "player", "mine").exit_code == 2
    assert [path.read_text() for path in Path("configs/player").iterdir()] == ["kept"]


def test_list_shows_the_projects_files_with_the_shipped_ones():
    write("configs/player/mine.yaml", "")
    write("configs/player/_template.yaml", "")
    names = json.loads(cli("list", "--json").stdout)
    assert {"mine", "reference"} <= set(names["players"])
    assert "_template" not in names["players"]
    assert names["providers"] == ["azure", "openrouter", "vllm"]
    assert "  multi-self-sync@2\n" in cli("list", "suites").stdout


@pytest.mark.slow
def test_measuring_a_shipped_profile_writes_a_copy_into_the_project(provider, monkeypatch):
    monkeypatch.setenv("VLLM_BASE_URL", f"{provider.url}/v1")
    shipped = find_profile("qwen3-5-27b")["player"]
    before = shipped.read_text()
    assert cli("measure-tokens-per-image", "qwen3-5-27b").exit_code == 0
    assert shipped.read_text() == before
    assert f"tokens_per_image: {TOKENS_PER_IMAGE}" in Path("configs/player/qwen3-5-27b.yaml").read_text()


@pytest.mark.slow
def test_a_server_that_counts_no_picture_changes_nothing(provider):
    before = write_player(provider).read_text()

    def answer(request):
        request.tokens = 10
        return Text("OK")

    provider.answer = answer
    result = cli("measure-tokens-per-image", "mock")
    assert (result.exit_code, "may not see pictures" in result.stderr) == (1, True)
    assert Path("configs/player/mock.yaml").read_text() == before


@pytest.mark.parametrize(
    ("name", "variables", "address"),
    [
        ("vllm", {}, "http://127.0.0.1:8000/v1"),
        ("openrouter", {"OPENROUTER_API_KEY": KEY}, "https://openrouter.ai/api/v1"),
        (
            "azure",
            {"AZURE_OPENAI_API_KEY": KEY, "AZURE_OPENAI_ENDPOINT": "http://127.0.0.1:9/openai/v1"},
            "http://127.0.0.1:9/openai/v1",
        ),
    ],
)
def test_shipped_providers_build(monkeypatch, name, variables, address):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    agent = read_profile(find_profile("qwen3-5-27b", name)).model.build_agent()
    assert agent.model.base_url.rstrip("/") == address


@pytest.mark.slow
def test_a_key_that_looks_like_an_interpolation_is_sent_as_it_is(provider, monkeypatch):
    monkeypatch.setenv("ODD_KEY", "a${b}c\\${d} \n")
    write_player(provider, model={"provider": {"api_key": "${oc.env:ODD_KEY}"}})
    provider.answer = cuts_wires_234()
    play_here()
    assert provider.requests[0].headers["Authorization"] == "Bearer a${b}c\\${d}"


def test_a_dry_run_plans_and_writes_nothing():
    result = cli(
        "run",
        "only.modules=[Wires,Maze]",
        "only.seeds=null",
        "only.limit=3",
        "attempts_per_mission=2",
        "--dry-run",
        "--json",
    )
    assert [row["planned"] for row in json.loads(result.stdout)["setups"]] == [6]
    assert list(Path().iterdir()) == []


def test_help_loads_no_heavy_library():
    code = "import sys, gptnt_ray.cli.main; print({'ray', 'polars', 'pydantic', 'numpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_verbose_logs_on_standard_error_wherever_it_stands_and_only_for_that_command():
    runs = [("-v", "run", "--dry-run"), ("run", "--dry-run", "--verbose"), ("run", "--dry-run")]
    before, after, quiet = (cli(*arguments) for arguments in runs)
    assert [each.stderr.count("plan.plan: Planned 11 games") for each in (before, after, quiet)] == [1, 1, 0]
    assert before.stdout == after.stdout == quiet.stdout

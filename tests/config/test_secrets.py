"""A different made-up key is planted in every place that can hold one, and then looked for in all that we write."""

import gzip
import json
import os
import shutil
import sys
import zipfile
from base64 import b64encode
from pathlib import Path

import polars as pl
import pytest

from gptnt_ray import Player, check_player
from gptnt_ray.config.secrets import HIDDEN, hide, is_secret_name, masked, without_secrets
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.runner.run import Run
from gptnt_ray.usercode.content import Content
from mocks.projects import cli, freeze_suite, games_in, plan_of, write, write_manifest, write_player
from mocks.provider import Fault, cuts_wires_234
from tests.support.bench import mission
from tests.support.shared import ROOT

IN_THE_FILE = ("api-key", "variable", "odd-variable", "dotenv", "body", "header", "cookie", "user", "path", "query")
IN_THE_MANIFEST = ("roster", "condition", "override", "flag", "joined-flag", "assignment", "argument", "nested")
IN_THE_MANIFEST += ("engine-variable", "engine-proxy")
PLANTED = {place: f"planted-{place}-qzxwvkjq" for place in (*IN_THE_FILE, *IN_THE_MANIFEST)}


def leaks(*outputs, planted=PLANTED):
    """Where a planted key is found, in these texts or in any file but the user's own."""
    texts = {f"output {number}": text for number, text in enumerate(outputs)}
    for path in Path().rglob("*"):
        if path.is_dir() or path.parts[0] in ("configs", "batch.yaml", ".env", "events.jsonl"):
            continue
        if path.suffix == ".parquet":
            texts[path] = pl.read_parquet(path).write_json()
        elif path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                texts[path] = str([archive.read(name) for name in archive.namelist()])
        else:
            texts[path] = str(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    forms = {**planted, "basic": b64encode(f"me:{PLANTED['user']}".encode()).decode()}
    return [(place, str(where)) for place, key in forms.items() for where, text in texts.items() if key in text]


def plant_in_a_player_file(provider, keys=PLANTED):
    os.environ.update(HF_TOKEN=keys["variable"], LAB_THING=keys["odd-variable"])
    os.environ.pop("TENANT", None)
    write(".env", f"TENANT={keys['dotenv']}\n")
    address = provider.url.replace("//", f"//me:{keys['user']}@") + f"/{keys['path']}/v1"
    client = {"_target_": "openai.AsyncOpenAI", "base_url": address, "api_key": keys["api-key"]}
    client["default_query"] = {"code": keys["query"]}
    body = {"hf_token": "${oc.env:HF_TOKEN}", "lab": "${oc.env:LAB_THING}", "tenant": "${oc.env:TENANT}"}
    write_player(
        provider,
        capabilities={"image_dimensions": {"width": 160, "height": 120}},
        model={"provider": {"base_url": None, "api_key": None, "openai_client": client}},
        settings={
            "extra_body": {**body, "gateway": {"key": keys["body"]}},
            "extra_headers": {"X-Lab-Door": keys["header"], "Cookie": f"theme=dark; sid={keys['cookie']}"},
        },
    )


def echo(request):
    """Every value bare, with no name beside it that would give it away."""
    cookies = [pair.partition("=")[2] for pair in request.headers["Cookie"].split(";")]
    settings = {key: value for key, value in request.body.items() if key != "messages"}
    values = [request.path, *request.headers.values(), *cookies, *settings.values()]
    return Fault(401, " ".join(str(value) for value in values if "plant" in str(value) or "Basic" in str(value)))


@pytest.mark.usefixtures("ray_instance", "no_actor_is_left")
def test_no_planted_key_is_in_anything_that_we_write(provider):
    plant_in_a_player_file(provider)
    freeze_suite([mission("Wires", time_limit=15)], expert={"include_manual": False})
    entry = {"player": "mock", "name": "mine", "model_settings": {"extra_body": {"api_key": PLANTED["roster"]}}}
    batch = [write_manifest(suites=["mine"], only=None, players=[entry])]
    batch.append(f"players.0.model_settings.extra_body.access_token={PLANTED['override']}")
    condition = f"conditions.a.model_settings.extra_body.password={PLANTED['condition']}"

    provider.answer = echo
    failed = [cli("run", *batch, condition, "--output", "failed")]
    provider.answer_preflight = echo
    failed += [cli("doctor", *batch, "--live", "--config-only")]
    failed += [cli("status", "failed"), cli("run", *batch, "rooms=none")]
    assert [result.exit_code for result in failed] == [1, 1, 1, 2]
    assert HIDDEN in games_in("failed")["error"][0]
    sent = str([(each.path, each.headers.items(), each.raw) for each in provider.requests])
    # The credentials of the address travel in base64, in the header that the key would take.
    assert [place for place in (*IN_THE_FILE, *IN_THE_MANIFEST[:3]) if PLANTED[place] not in sent] == [
        "api-key",
        "user",
    ]

    provider.answer = provider.answer_preflight = cuts_wires_234()
    done = [
        cli("run", *batch),
        cli("generate", *batch),
        cli("report", "output/batch", "failed"),
        cli("results", "output/batch", "--export", "rates.json"),
        cli("submission", "new", "output/batch", "--submitter.name", "Tests", "--submitter.contact", "none"),
        cli("package", "mine", "--from", "batch.yaml"),
    ]
    assert [result.exit_code for result in done] == [0] * 6
    assert leaks(*(result.output for result in failed + done)) == []

    fork = ["replay", "output/batch", games_in()["game_id"][0], "--from-step", 1]
    assert "set the environment variable GPTNT_MINE_API_KEY" in cli(*fork).stderr
    os.environ.update(GPTNT_MINE_API_KEY=PLANTED["roster"], GPTNT_MINE_ACCESS_TOKEN=PLANTED["override"])
    provider.answer = echo
    forked = cli(*fork)
    assert (forked.exit_code, provider.requests[-1].body["api_key"], leaks(forked.output)) == (1, PLANTED["roster"], [])


def serving(keys=PLANTED, model="org/mock"):
    command = ["env", f"HF_TOKEN={keys['assignment']}", sys.executable, str(ROOT / "mocks/engine.py"), "."]
    command += ["{model}", "--host", "{host}", "--port", "{port}", "--hf-token", keys["flag"]]
    arguments = {"wandb_api_key": keys["argument"], "loader": {"s3_secret_access_key": keys["nested"]}}
    command.append(f"--auth-token={keys['joined-flag']}")
    env = {"LAB_TOKEN": keys["engine-variable"], "LAB_PROXY": f"me:{keys['engine-proxy']}@proxy:3128"}
    return {"mock": {"model": model, "command": command, "args": arguments, "env": env}}


@pytest.mark.usefixtures("ray_instance", "no_actor_is_left")
def test_no_key_of_an_engine_is_in_anything_that_we_write(provider):
    write_player(provider)
    manifest = write_manifest(suites=["single-parametric-sync@1"], serving=serving(model="broken"))
    results = [cli("run", manifest), cli("generate", manifest, "--output-dir", "specs"), cli("run", "specs")]
    assert [result.exit_code for result in results] == [1, 0, 2]
    assert f"--hf-token {HIDDEN}" in results[0].stderr
    assert "a secret was not stored" in results[2].stderr
    log = Path(results[0].stderr.partition("Its log is ")[2].partition(" on ")[0])
    assert f"'LAB_TOKEN': '{HIDDEN}'" in log.read_text()
    assert leaks(log.read_text(), *(result.output for result in results)) == []


def test_new_keys_make_no_new_player(provider):
    def ids(keys):
        plant_in_a_player_file(provider, keys)
        cli("list")  # which reads .env
        entry = {"player": "mock", "model_settings": {"seed": 1, "extra_body": {"api_key": keys["roster"]}}}
        return set(plan_of(players=[entry]).games), set(plan_of(serving=serving(keys)).games)

    assert ids(PLANTED) == ids({place: f"{key}-rotated" for place, key in PLANTED.items()})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["password_hint", "eos_token", "token_budget", "adapter_path", "effort"])
def test_a_setting_that_is_no_secret_is_in_the_identity(provider, monkeypatch, name):
    def ids(value):
        monkeypatch.setenv("CHOICE", value * (9 if name.endswith(("hint", "path")) else 1))
        write_player(provider, settings={"extra_body": {name: "${oc.env:CHOICE}"}})
        return set(plan_of().games)

    assert ids("minimal") != ids("adaptive")


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("eot_token", "[END_OF_TURN]", "[END_OF_TEXT]"),
        ("two_pass", "yes!", "no!"),
        ("token_healing_strategy", "greedy-longest-prefix", "greedy-shortest-prefix"),
        ("command", "serve --api-key $LAB_KEY", "serve --api-key {key}"),
        ("search_query", {"mode": "a"}, {"mode": "b"}),
        ("lora", "org/mistral-sk-7b-instruct-lora-v1", "org/mistral-sk-7b-instruct-lora-v2"),
    ],
)
def test_a_value_that_only_resembles_a_secret_is_in_the_identity(name, one, other):
    write(".env", f"ONE={one}\nOTHER={other}\n" if name == "lora" else "")
    assert [without_secrets({name: value}) for value in (one, other)] == [{name: one}, {name: other}]


def test_a_guess_is_named_and_a_key_that_python_or_an_address_carries_is_not_stored(provider):
    keys = {name: f"planted-{name}-qzxwvkjq" for name in ("named", "saved", "address")}
    os.environ.update(GATEWAY_API_KEY=keys["named"], HOOK_TOKEN=keys["address"])
    write(".env", f"TENANT={keys['saved']}\n")
    write_player(provider, settings={"extra_body": {"callback_url": "https://hooks.example/${oc.env:HOOK_TOKEN}/x"}})
    body = {"gateway": keys["named"], "tenant": keys["saved"], "api_key": "a-plain-one"}
    plan = plan_of(players=[{"player": "mock", "model_settings": {"extra_body": body}}])
    folder = RunFolder(Path("run"))
    folder.write_record(Run(plan, folder.path)._record())
    assert leaks(planted=keys) == []
    guessed = [note.rpartition("extra_body.")[2].split()[0] for note in plan.notes() if "taken for a secret" in note]
    assert guessed == ["callback_url", "gateway", "tenant"]


def test_a_scripts_part_keeps_a_saved_value_that_is_no_key_in_its_identity():
    values = ["the-first-of-two-judges", "the-second-of-two-judges", "a-key-0001", "a-key-0002"]
    write(".env", f"JUDGE={values[0]}\nOTHER_JUDGE={values[1]}\n")
    os.environ.update(ONE_API_KEY=values[2], OTHER_API_KEY=values[3])
    assert len({Content().of(value) for value in values}) == 3


@pytest.mark.parametrize(
    "word",
    [
        "--env=WANDB_API_KEY=planted",
        "--export=ALL,AWS_SECRET_ACCESS_KEY=planted",
        '{"bucket": "mine", "s3_secret_access_key": "planted"}',
    ],
)
def test_a_key_inside_a_flag_or_json_text_is_found(word):
    assert masked([word]) == [word.replace("planted", HIDDEN)]


@pytest.mark.slow
def test_the_contract_check_replaces_keys_and_nothing_else():
    write(".env", "TOKENIZER_PATH=organisation/a-long-tokenizer\nLAB_KEY=a-real-key\n")

    def speaker(message, situation):
        assert os.environ["TOKENIZER_PATH"] == "organisation/a-long-tokenizer"
        assert not os.environ["LAB_KEY"].endswith("real-key")
        return message

    assert {each.verdict for each in check_player(Player.create(speaker=speaker))} == {"pass"}


def test_names():
    secret = ["api_key", "apiKey", "X-Api-Key", "HF_TOKEN", "OPENAI_API_KEY_2", "client_secret", "Authorization"]
    public = ["max_tokens", "TOKENIZER_PATH", "password_hint", "KEYPAD", "stop_token_ids", "prompt_cache_key", ""]
    assert [name for name in secret + public if is_secret_name(name)] == secret


def test_a_header_is_a_secret_unless_it_chooses_a_feature():
    names = ("X-Lab-Beta", "X-Api-Version", "X-Beta-Key", "X-Key-Version", "X-Beta-Door")
    headers = masked({"extra_headers": dict.fromkeys(names, "planted")})["extra_headers"]
    assert [name for name in names if headers[name] != HIDDEN] == ["X-Lab-Beta", "X-Api-Version"]


def test_only_the_secret_is_taken_out_of_a_command_an_address_or_a_message():
    shell = ["sh", "-c", "TOKEN=abc serve --api-key 'abcd' --max-tokens 5"]
    assert masked(shell) == ["sh", "-c", f"TOKEN={HIDDEN} serve --api-key '{HIDDEN}' --max-tokens 5"]
    address = "https://me:pw@example.org/a?api-version=2024-10-21&sig=x&code=abcdefgh"
    assert masked(address) == f"https://{HIDDEN}@example.org/a?api-version=2024-10-21&sig={HIDDEN}&code={HIDDEN}"
    assert hide("{'x-auth': 'never0seen', 'n': 'never1seen'}") == f"{{'x-auth': '{HIDDEN}', 'n': 'never1seen'}}"


LEAKED = {place: f"leaked-{place}-qzxwvkjq" for place in ("variable", "roster", "header", "flag")}


def old_project(provider):
    """The first release played these files, and wrote tests/stored/with-secrets."""
    os.environ["HF_TOKEN"] = LEAKED["variable"]
    settings = {"extra_body": {"hf_token": "${oc.env:HF_TOKEN}"}, "extra_headers": {"X-Lab-Door": LEAKED["header"]}}
    write_player(provider, settings=settings, capabilities={"image_dimensions": {"width": 160, "height": 120}})
    freeze_suite([mission("Wires", time_limit=15)], pairing="no_expert")
    entry = {"player": "mock", "name": "refused", "model_settings": {"extra_body": {"api_key": LEAKED["roster"]}}}
    command = [sys.executable.rpartition("/")[2], "-c", "pass", "--hf-token", LEAKED["flag"]]
    players = ["mock", entry, {"player": "mock", "name": "served"}]
    return write_manifest(
        suites=["mine"], only=None, players=players, serving={"served": {"model": "m", "gpus": 0, "command": command}}
    )


@pytest.mark.slow
def test_an_old_folder_is_cleaned_and_its_games_are_kept(provider):
    manifest = old_project(provider)
    shutil.copytree(ROOT / "tests/stored/with-secrets", "old")
    assert {place for place, _ in leaks(planted=LEAKED)} == set(LEAKED)

    made = cli(
        "submission", "new", "old", "--model", "mock", "--submitter.name", "Tests", "--submitter.contact", "none"
    )
    assert [made.exit_code, cli("submission", "validate").exit_code, cli("report", "old").exit_code] == [0, 0, 0]
    assert {Path(where).parts[0] for _, where in leaks(planted=LEAKED)} == {"old"}

    arguments = [manifest, "players=[mock]", "serving=null", "--output", "old"]
    first, second = cli("run", *arguments), cli("run", *arguments)
    assert leaks(first.output, planted=LEAKED) == []
    assert all(name in first.stderr.partition("Rotate them")[2] for name in ("api_key", "hf-token", "X-Lab-Door"))
    assert "Rotate" not in second.stderr
    assert (first.exit_code, second.exit_code, provider.requests) == (0, 0, [])
    assert games_in("old").filter(defuser="mock")["outcome"].to_list() == ["solved"]
    assert json.loads(Path("old/run.json").read_text())["format_version"] == 1
